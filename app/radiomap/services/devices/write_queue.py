"""Group commit of position updates: a request waits for a transaction that it shares with concurrent ones.

Each site has one transaction in progress, and the batches that arrive meanwhile form the next. The wait is
the backpressure. While the database is unavailable nothing waits, and batches are retained in memory.
"""

import asyncio
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from radiomap.domain.errors import RadiomapError, Unavailable
from radiomap.domain.sites.site import Site
from radiomap.services.access.metadata_cache import MetadataCache
from radiomap.services.background import log_failure
from radiomap.services.devices.position_update import UpdateBatch
from radiomap.services.devices.state_writer import DeviceStateWriter
from radiomap.services.notifier import ChangeNotifier
from radiomap.storage.database import Database

# A transaction takes no further batch once it has this many updates, which bounds how long it holds locks.
MAX_TRANSACTION_UPDATES = 2_000
RETRY_DELAY_S = 0.5
# The database is unavailable if a lock that this process does not hold blocks all commits for this long.
STALL_TIMEOUT_S = 4.0
# Longer than the notifier's poll interval.
STALL_CHECK_INTERVAL_S = 0.25
# A site's task, and with it the cache of its devices, ends after this long without updates.
IDLE_TIMEOUT_S = 30.0
# Per site, while the database is unavailable. Above it the oldest are dropped.
MAX_RETAINED_UPDATES = 60_000
# Older retained updates are dropped, so that an erased device's tombstone outlives them.
RETAINED_UPDATE_TTL_S = 600
CLOSE_TIMEOUT_S = 5.0
# Well below the size of the connection pool.
MAX_CONCURRENT_TRANSACTIONS = 6

type _BatchErrors = list[Exception | None]


class _QueuedBatch(NamedTuple):
    """`outcome` is whether `batch` was recorded. It is done early if the batch is retained."""

    batch: UpdateBatch
    outcome: asyncio.Future[bool]


@dataclass
class _SiteQueue:
    site: Site
    writer: DeviceStateWriter
    pending: deque[_QueuedBatch] = field(default_factory=deque)
    pending_update_count: int = 0
    in_progress: list[_QueuedBatch] = field(default_factory=list)
    # Ends the idle wait, and the retry delay if a request is waiting.
    should_write: asyncio.Event = field(default_factory=asyncio.Event)
    is_stalled: bool = False

    def pop_batch(self) -> _QueuedBatch:
        entry = self.pending.popleft()
        self.pending_update_count -= len(entry.batch.updates)
        return entry

    def release_waiters(self) -> None:
        """Report each waiting batch as not recorded, and retain it within the limits."""
        for entry in (*self.in_progress, *self.pending):
            if not entry.outcome.done():
                entry.outcome.set_result(False)
        self.drop_excess_batches()

    def drop_excess_batches(self) -> None:
        min_received_at = time.time() - RETAINED_UPDATE_TTL_S
        while (
            self.pending
            and self.pending[0].outcome.done()
            and (
                self.pending_update_count > MAX_RETAINED_UPDATES
                or self.pending[0].batch.received_at < min_received_at
            )
        ):
            self.pop_batch()


class UpdateWriteQueue:
    """Writes the position updates of all sites. Its methods must be called on the event loop."""

    def __init__(
        self, database: Database, notifier: ChangeNotifier, metadata_cache: MetadataCache, ttl_s: float
    ) -> None:
        self._database = database
        self._notifier = notifier
        self._metadata_cache = metadata_cache
        self._ttl_s = ttl_s
        # When this process began accepting requests. See `PresenceStateMachine.accepting_since`.
        self.accepting_since = 0.0
        self._queues: dict[int, _SiteQueue] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._executor = ThreadPoolExecutor(MAX_CONCURRENT_TRANSACTIONS, "updates")
        self._is_failing = False

    def record_batch(self, site: Site, batch: UpdateBatch) -> asyncio.Future[bool]:
        """Return a future that is True once `batch` is committed, or False if the database is unavailable.

        The future has an exception if the batch is rejected.
        """
        queue = self._queues.get(site.id) or self._start_queue(site)
        outcome: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        queue.pending.append(_QueuedBatch(batch, outcome))
        queue.pending_update_count += len(batch.updates)
        is_unavailable = self._notifier.database_error or (queue.is_stalled and not queue.writer.has_lock)
        if not is_unavailable or len(queue.pending) == 1:
            queue.should_write.set()
        if is_unavailable:
            outcome.set_result(False)
            queue.drop_excess_batches()
        return outcome

    def get_written_until(self, site: Site) -> float:
        """Return the epoch time before which this process has no unwritten update of `site`."""
        queue = self._queues.get(site.id)
        entries = queue and (queue.in_progress or queue.pending)
        return entries[0].batch.received_at if entries else time.time()

    async def close(self) -> None:
        """Write the remaining batches if the database is available, and stop."""
        with suppress(TimeoutError):
            async with asyncio.timeout(CLOSE_TIMEOUT_S):
                while (
                    not self._notifier.database_error
                    and not self._is_failing
                    and any(queue.in_progress or queue.pending for queue in self._queues.values())
                ):
                    await asyncio.sleep(0.01)
        for task in self._tasks:
            task.cancel()
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _start_queue(self, site: Site) -> _SiteQueue:
        writer = DeviceStateWriter(self._database, self._ttl_s, self.accepting_since)
        queue = self._queues[site.id] = _SiteQueue(site, writer)
        task = asyncio.create_task(self._run_queue(queue))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return queue

    async def _run_queue(self, queue: _SiteQueue) -> None:
        while queue.pending:
            try:
                await self._write_next_group(queue)
            except Unavailable as error:
                if not self._is_failing:
                    log_failure("storing positions", error)
                self._is_failing = True
                queue.should_write.clear()
                await _wait_for_event(queue.should_write, RETRY_DELAY_S)
            else:
                self._is_failing = False
            if not queue.pending:
                queue.should_write.clear()
                await _wait_for_event(queue.should_write, IDLE_TIMEOUT_S)
        del self._queues[queue.site.id]

    async def _write_next_group(self, queue: _SiteQueue) -> None:
        """Write the oldest batches in one transaction. On `Unavailable` they remain in the queue."""
        if self._metadata_cache.has_site(queue.site):
            queue.site = self._metadata_cache.sites[queue.site.slug]
        queue.drop_excess_batches()
        group, initial_count = queue.in_progress, queue.pending_update_count
        while queue.pending and initial_count - queue.pending_update_count < MAX_TRANSACTION_UPDATES:
            group.append(queue.pop_batch())
        if not group:
            return
        write = asyncio.get_running_loop().run_in_executor(
            self._executor, queue.writer.write_batches, queue.site, [entry.batch for entry in group]
        )
        try:
            await self._detect_stall(queue, write)
            errors = await write
        except Unavailable:
            queue.pending.extendleft(reversed(group))
            queue.pending_update_count += sum(len(entry.batch.updates) for entry in group)
            queue.release_waiters()
            raise
        finally:
            write.cancel()
            queue.in_progress, queue.is_stalled = [], False
        for (_, outcome), error in zip(group, errors, strict=True):
            if outcome.done():
                if error and not isinstance(error, RadiomapError):
                    log_failure("storing positions", error)
            elif error:
                outcome.set_exception(error)
            else:
                outcome.set_result(True)

    async def _detect_stall(self, queue: _SiteQueue, write: asyncio.Future[_BatchErrors]) -> None:
        """Wait for `write`. Release the waiters of `queue` if something other than our writes blocks it."""
        last_progress_at = time.monotonic()
        if await _wait_for_write(write):
            return
        with self._notifier.watch_log_positions():
            await _wait_for_write(write)
            commit_token = self._get_commit_token(queue.site)
            while not await _wait_for_write(write):
                previous_token, commit_token = commit_token, self._get_commit_token(queue.site)
                if (
                    queue.writer.has_lock
                    or self._database.has_exclusive_lock
                    or commit_token != previous_token
                ):
                    last_progress_at = time.monotonic()
                elif time.monotonic() - last_progress_at >= STALL_TIMEOUT_S:
                    queue.is_stalled = True
                    queue.release_waiters()
                    return

    def _get_commit_token(self, site: Site) -> object:
        """Return a value that changes with each commit that competes for the lock of `site`."""
        notifier = self._notifier
        return notifier.token.devices if self._database.is_sqlite else notifier.get_log_position(site.id)


async def _wait_for_write(write: asyncio.Future[_BatchErrors]) -> bool:
    """Return whether `write` is done within `STALL_CHECK_INTERVAL_S`."""
    await asyncio.wait([write], timeout=STALL_CHECK_INTERVAL_S)
    return write.done()


async def _wait_for_event(event: asyncio.Event, timeout_s: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout_s):
            await event.wait()

"""Concurrency limits: queues in which requests wait without holding memory, a thread or a connection."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager
from weakref import WeakValueDictionary

from radiomap.domain.errors import RateLimited, Unavailable
from radiomap.domain.limits import MAX_BATCH_BYTES, MAX_IMPORT_BYTES, MAX_SMALL_BODY_BYTES, MEGABYTE

# Long enough for the largest import to be stored.
QUEUE_TIMEOUT_S = 120
MAX_QUEUED_PER_PRINCIPAL = 64
# Request bodies as transmitted, most of which are spooled to temporary files.
MAX_RECEIVED_BYTES = 4 * MAX_IMPORT_BYTES
MAX_RECEIVED_BYTES_PER_PRINCIPAL = 2 * MAX_IMPORT_BYTES
# One writer holds the site's lock while the others validate scans. Well below the connection pool size.
MAX_WRITERS_PER_SITE = 4


@asynccontextmanager
async def _limit_queue_time(blocker: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(QUEUE_TIMEOUT_S):
            yield
    except TimeoutError:
        raise Unavailable(
            f"the server is busy: timed out after {QUEUE_TIMEOUT_S} s queued behind {blocker}"
        ) from None


class WeightedSemaphore:
    """A semaphore of `capacity` bytes that serves principals round-robin, each in FIFO order."""

    def __init__(self, capacity: int) -> None:
        self._capacity = self._available_bytes = capacity
        self._released = asyncio.Event()
        self._head_of_queue = asyncio.Lock()
        self._principal_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._queued_counts: Counter[str] = Counter()

    @asynccontextmanager
    async def acquire(self, principal_id: str, size_bytes: int) -> AsyncIterator[None]:
        """Hold `size_bytes`, capped at the capacity. Raises if the queue is full or the wait times out."""
        size_bytes = min(size_bytes, self._capacity)
        if self._queued_counts[principal_id] >= MAX_QUEUED_PER_PRINCIPAL:
            raise RateLimited(
                f"too many large requests queued for this key: limit is {MAX_QUEUED_PER_PRINCIPAL}"
            )
        with _add_count_temporarily(self._queued_counts, principal_id, 1):
            principal_lock = self._principal_locks.setdefault(principal_id, asyncio.Lock())
            async with (
                _limit_queue_time("other requests with large bodies"),
                principal_lock,
                self._head_of_queue,
            ):
                while self._available_bytes < size_bytes:
                    self._released.clear()
                    await self._released.wait()
                self._available_bytes -= size_bytes
        try:
            yield
        finally:
            self._available_bytes += size_bytes
            self._released.set()


class RequestBodyBudget:
    """Bounds the bytes of request bodies: those received, and those decompressed and being processed."""

    def __init__(self) -> None:
        self.received_bytes = 0
        self._received_by_principal: Counter[str] = Counter()
        # A body takes several times its size once parsed. Two queues, so that a small body never waits
        # behind a large one.
        self._small_bodies = WeightedSemaphore(8 * MAX_SMALL_BODY_BYTES)
        self._large_bodies = WeightedSemaphore(MAX_BATCH_BYTES)

    def reserve_received_bytes(self, principal_id: str, size_bytes: int) -> None:
        """Charge `size_bytes` to the principal and to the process, or raise if either limit is exceeded."""
        if self._received_by_principal[principal_id] + size_bytes > MAX_RECEIVED_BYTES_PER_PRINCIPAL:
            raise RateLimited(
                "too many concurrent uploads for this key: "
                f"limit is {MAX_RECEIVED_BYTES_PER_PRINCIPAL // MEGABYTE} MB of request bodies"
            )
        if self.received_bytes + size_bytes > MAX_RECEIVED_BYTES:
            raise Unavailable(
                f"too many concurrent uploads: the server's limit is {MAX_RECEIVED_BYTES // MEGABYTE} MB"
            )
        self.received_bytes += size_bytes
        _add_count(self._received_by_principal, principal_id, size_bytes)

    def release_received_bytes(self, principal_id: str, size_bytes: int) -> None:
        """Undo `reserve_received_bytes`."""
        self.received_bytes -= size_bytes
        _add_count(self._received_by_principal, principal_id, -size_bytes)

    def acquire_processing_slot(
        self, principal_id: str, decompressed_bytes: int
    ) -> AbstractAsyncContextManager[None]:
        """Return a context that waits until a body of `decompressed_bytes` may be held in memory."""
        semaphore = (
            self._small_bodies if decompressed_bytes <= 2 * MAX_SMALL_BODY_BYTES else self._large_bodies
        )
        return semaphore.acquire(principal_id, decompressed_bytes)


class _SiteWriteQueue:
    def __init__(self) -> None:
        self.slots = asyncio.Semaphore(MAX_WRITERS_PER_SITE)
        self.failure_message = ""
        self.failed_at = 0.0


class SiteWriteLimiter:
    """Limits concurrent writes per site, so that one blocked site cannot exhaust the connection pool."""

    def __init__(self) -> None:
        self._queues: WeakValueDictionary[str, _SiteWriteQueue] = WeakValueDictionary()

    @asynccontextmanager
    async def acquire_write_slot(self, slug: str) -> AsyncIterator[None]:
        """Hold one of the site's slots. If a write fails with `Unavailable`, so do those queued behind it."""
        queue, queued_at = self._queues.setdefault(slug, _SiteWriteQueue()), time.monotonic()
        async with _limit_queue_time("other writes to this site"):
            await queue.slots.acquire()
        try:
            # Otherwise each queued write would wait for the same database timeout in sequence.
            if queue.failed_at > queued_at:
                raise Unavailable(queue.failure_message)
            try:
                yield
            except Unavailable as error:
                queue.failure_message, queue.failed_at = str(error), time.monotonic()
                raise
        finally:
            queue.slots.release()


def _add_count(counts: Counter[str], principal_id: str, amount: int) -> None:
    counts[principal_id] += amount
    if not counts[principal_id]:
        del counts[principal_id]


@contextmanager
def _add_count_temporarily(counts: Counter[str], principal_id: str, amount: int) -> Iterator[None]:
    _add_count(counts, principal_id, amount)
    try:
        yield
    finally:
        _add_count(counts, principal_id, -amount)

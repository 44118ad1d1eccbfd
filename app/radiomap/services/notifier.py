"""The change notifier: the only part of a process that polls the database for changes.

It polls, rather than using LISTEN, because SQLite has no notifications and PgBouncer in transaction mode
does not relay them. Notification is level-triggered: a subscriber records the token before it reads, and
then waits until the token differs from that value. A change that is committed during the read or during
an outage therefore still wakes it, and many changes coalesce into one wake-up.
"""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from radiomap.domain.errors import Unavailable
from radiomap.services import metrics
from radiomap.services.background import run_periodically
from radiomap.storage import changes
from radiomap.storage.changes import ChangeToken, SiteLogPosition
from radiomap.storage.database import SHORT_QUERY_TIMEOUT_S, Connection, Database

# Bounds the time for which a revoked key works and another process's write goes undetected.
POLL_INTERVAL_S = 0.1
# Longer, because each poll during an outage is a connection attempt.
OUTAGE_POLL_INTERVAL_S = 0.4

# Differs from the token of every database.
INITIAL_TOKEN = ChangeToken(-1, (), (), (), (), has_webhooks=False, has_sightings=False)
_EMPTY_LOG_POSITION = SiteLogPosition()


class ChangeNotifier:
    """Polls the database at `database_url` with one query, and wakes the subscribers to what changed.

    `token` is the result of the last successful poll. `database_error` is the failure of the last poll, or
    None. The poll is also the health check: its query is short, so a timeout means that the database hangs
    and not that it has long work. While it fails, transactions on `shared_database` fail immediately.
    """

    def __init__(self, database_url: str, shared_database: Database) -> None:
        # A dedicated connection and thread, so that queued writers cannot delay a key's revocation.
        self._database = Database(database_url, statement_timeout_s=SHORT_QUERY_TIMEOUT_S)
        self._executor = ThreadPoolExecutor(1, "notifier")
        self._shared_database = shared_database
        self.token = INITIAL_TOKEN
        self.database_error: Unavailable | None = None
        self._loaders: list[Callable[[Connection, ChangeToken], None]] = []
        self._listeners: list[Callable[[], None]] = []
        self._waiters: dict[asyncio.Future[None], Callable[[], bool]] = {}
        self._log_positions: dict[int, SiteLogPosition] = {}
        self._log_positions_token = INITIAL_TOKEN.devices
        self._log_watcher_count = 0
        self._poll_lock = asyncio.Lock()
        self._last_started_poll = 0
        self._last_finished_poll = 0

    def add_loader(self, loader: Callable[[Connection, ChangeToken], None]) -> None:
        """Call `loader` in each poll's thread and transaction, before any subscriber sees the new token."""
        self._loaders.append(loader)

    def add_listener(self, listener: Callable[[], None]) -> None:
        """Call `listener` on the event loop after each successful poll."""
        self._listeners.append(listener)

    @contextmanager
    def watch_log_positions(self) -> Iterator[None]:
        """Keep `get_log_position` current, from the next poll until the block ends.

        That reads a row per site after each device write, so it is done only while a subscriber needs it.
        """
        self._log_watcher_count += 1
        try:
            yield
        finally:
            self._log_watcher_count -= 1

    def get_log_position(self, site_id: int) -> SiteLogPosition:
        """Return the site's last polled log position. Use it inside `watch_log_positions`."""
        return self._log_positions.get(site_id, _EMPTY_LOG_POSITION)

    async def wait_until(self, condition: Callable[[], bool], timeout_s: float | None = None) -> None:
        """Wait for the next successful poll after which `condition()` is true, or for `timeout_s`.

        `condition` runs on the event loop after each poll, so it must only read memory. It is not checked
        on entry: a loop around this call runs at most once per poll, even while its own reads fail.
        """
        waiter: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiters[waiter] = condition
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    await waiter
        finally:
            del self._waiters[waiter]

    async def refresh(self) -> None:
        """Poll now, so that everything committed before this call is visible. Raises `Unavailable`.

        Concurrent callers share one poll.
        """
        # A poll that is already running may have missed the caller's commit.
        required_poll = self._last_started_poll + 1
        async with self._poll_lock:
            if self._last_finished_poll < required_poll:
                self._last_started_poll += 1
                await self._poll_database()
                self._last_finished_poll = self._last_started_poll
            if self.database_error:
                raise Unavailable(str(self.database_error))

    async def run(self) -> None:
        """Poll until cancelled."""
        await run_periodically("polling the database", self.refresh, POLL_INTERVAL_S, OUTAGE_POLL_INTERVAL_S)

    def close(self) -> None:
        self._executor.shutdown()
        self._database.close()

    async def _poll_database(self) -> None:
        try:
            self.token = await asyncio.get_running_loop().run_in_executor(self._executor, self._read_changes)
        except Unavailable as error:
            self._set_database_error(error)
            return
        self._set_database_error(None)
        for listener in self._listeners:
            listener()
        self._wake_waiters()

    def _read_changes(self) -> ChangeToken:
        with self._database.read() as connection:
            token = changes.get_change_token(connection)
            if self._log_watcher_count and token.devices != self._log_positions_token:
                self._log_positions = changes.get_log_positions(connection)
                self._log_positions_token = token.devices
            for loader in self._loaders:
                loader(connection, token)
        return token

    def _set_database_error(self, error: Unavailable | None) -> None:
        self.database_error = error
        self._shared_database.set_outage(str(error) if error else None)
        metrics.database_up.set(error is None)

    def _wake_waiters(self) -> None:
        for waiter, condition in self._waiters.items():
            try:
                if not waiter.done() and condition():
                    waiter.set_result(None)
            except Exception as error:
                # Raised in the subscriber that owns the condition, so that the others are still woken.
                waiter.set_exception(error)

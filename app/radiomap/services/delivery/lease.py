"""Leader election by a database lease, so that one process at a time runs a delivery job."""

import asyncio
import secrets
import time
from contextlib import suppress

from radiomap.domain.errors import Unavailable
from radiomap.storage import leases
from radiomap.storage.database import Database

# The failover time after the holder is killed.
LEASE_DURATION_S = 12.0
_RENEWAL_INTERVAL_S = 4.0
_RETRY_INTERVAL_S = 2.0
# Shutdown does not wait longer for a busy or unreachable database: the lease expires anyway.
_RELEASE_TIMEOUT_S = 2.0


class Lease:
    """This process's claim on the lease called `name`."""

    def __init__(self, database: Database, name: str) -> None:
        self._database = database
        self._name = name
        self._holder_id = secrets.token_hex(8)
        self._is_held = False
        self._next_attempt_at = 0.0

    @property
    def next_attempt_delay_s(self) -> float:
        """The time until `try_acquire` must be called again, to renew the lease or to retry it."""
        return max(self._next_attempt_at - time.monotonic(), 0)

    async def try_acquire(self) -> bool:
        """Return whether this process holds the lease. It writes only when a renewal or retry is due."""
        now = time.monotonic()
        if now >= self._next_attempt_at:
            self._is_held = await asyncio.to_thread(self._acquire_in_database)
            self._next_attempt_at = now + (_RENEWAL_INTERVAL_S if self._is_held else _RETRY_INTERVAL_S)
        return self._is_held

    async def release(self) -> None:
        """Release the lease if it is held, so that another process need not wait for it to expire."""
        if self._is_held:
            self._is_held, self._next_attempt_at = False, 0.0
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(_RELEASE_TIMEOUT_S):
                    await asyncio.to_thread(self._release_in_database)

    def _acquire_in_database(self) -> bool:
        with self._database.write() as connection:
            return leases.acquire_lease(connection, self._name, self._holder_id, LEASE_DURATION_S)

    def _release_in_database(self) -> None:
        with self._database.write() as connection:
            leases.release_lease(connection, self._name, self._holder_id)

"""Tracks each key's last use in memory, and stores it with at most one write per key and minute."""

import asyncio
import math
import time
from collections.abc import Mapping

from radiomap.services.access.keyring import OPERATOR_KEY_ID
from radiomap.storage import keys
from radiomap.storage.database import Database

FLUSH_INTERVAL_S = 1.0
_MIN_WRITE_INTERVAL_S = 60.0


class KeyUsageTracker:
    """The epoch times of the uses in this process, by key id. Use it on the event loop only."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._used_at: dict[str, float] = {}
        self._stored_use_at: dict[str, float] = {}
        self._written_at: dict[str, float] = {}

    def record_use(self, key_id: str) -> float | None:
        """Record a use now, and return the time of the previous one in this process."""
        previous_use_at = self._used_at.get(key_id)
        self._used_at[key_id] = time.time()
        return previous_use_at

    def get_last_use(self, key_id: str) -> float | None:
        return self._used_at.get(key_id)

    async def flush(self, min_write_interval_s: float = _MIN_WRITE_INTERVAL_S) -> None:
        """Store the new uses of the keys that were last written at least `min_write_interval_s` ago."""
        now = time.monotonic()
        due_uses = {
            key_id: used_at
            for key_id, used_at in self._used_at.items()
            if key_id != OPERATOR_KEY_ID
            and used_at != self._stored_use_at.get(key_id)
            and now - self._written_at.get(key_id, -math.inf) >= min_write_interval_s
        }
        if due_uses:
            await asyncio.to_thread(self._store_uses, due_uses)
            self._stored_use_at |= due_uses
            self._written_at |= dict.fromkeys(due_uses, now)

    def _store_uses(self, uses: Mapping[str, float]) -> None:
        with self._database.write() as connection:
            keys.update_last_uses(connection, uses)

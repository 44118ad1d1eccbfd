"""Buffers access point detection counts from live scans, and periodically adds them to the stored counts."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from radiomap.domain.access import Key
from radiomap.domain.scans.signals import Signals
from radiomap.domain.signal_count import SignalCount
from radiomap.positioning.estimator import BatchResult, Estimator
from radiomap.positioning.health.live_counts import LiveScanCounter
from radiomap.storage import map_health
from radiomap.storage.database import Database

FLUSH_INTERVAL_S = 10.0
# A mall has 10,000 rows of counts, so flushes are spaced to take at most 1% of the time.
FLUSH_INTERVAL_FACTOR, MAX_FLUSH_INTERVAL_S = 100, 120.0
RETENTION_DAYS = 14
# A key can be extracted from an app and used to send forged scans. The first limit keeps one request from
# causing a health finding, which needs at least five scans. The second bounds one key's influence.
MAX_SCANS_PER_BATCH = 4
MAX_SCANS_PER_FLUSH = 4000


def get_counted_scan_limit(key: Key, scan_count: int) -> int:
    """Return how many of a batch's scans to count. A key that may modify the survey is trusted with all."""
    return scan_count if key.has_scope("survey") else MAX_SCANS_PER_BATCH


def get_epoch_day() -> int:
    return int(time.time() // 86_400)


class SignalCountBuffer:
    """A write-behind buffer of the signal counts of all sites."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._counters: defaultdict[int, LiveScanCounter] = defaultdict(LiveScanCounter)
        self._scan_counts: Counter[tuple[int, str]] = Counter()
        self._flush_lock = asyncio.Lock()
        self._next_flush_at = 0.0

    def add_scans(
        self,
        site_id: int,
        key_id: str,
        estimator: Estimator,
        scans: Sequence[Signals],
        batch_result: BatchResult,
    ) -> None:
        """Count `scans`, the first scans of `batch_result`, unless `key_id` has reached its limit."""
        if self._scan_counts[site_id, key_id] < MAX_SCANS_PER_FLUSH:
            self._scan_counts[site_id, key_id] += len(scans)
            self._counters[site_id].count_scans(key_id, estimator, scans, batch_result)

    async def flush_if_due(self) -> None:
        """Reset the per-key limits, and flush unless the last flush was too recent for its duration."""
        self._scan_counts.clear()
        if (started_at := time.monotonic()) >= self._next_flush_at:
            await self.flush()
            self._next_flush_at = started_at + min(
                FLUSH_INTERVAL_FACTOR * (time.monotonic() - started_at), MAX_FLUSH_INTERVAL_S
            )

    async def flush(self) -> None:
        """Add the buffered counts to the database."""
        async with self._flush_lock:
            self._scan_counts.clear()
            counts_by_site = {
                site_id: counter.drain_counts(get_epoch_day())
                for site_id, counter in self._counters.items()
                if counter.has_pending_counts
            }
            for site_id in [site_id for site_id, counter in self._counters.items() if counter.is_idle]:
                del self._counters[site_id]
            if counts_by_site:
                await asyncio.to_thread(self._write_counts, counts_by_site)

    def _write_counts(self, counts_by_site: Mapping[int, Iterable[SignalCount]]) -> None:
        for site_id, counts in counts_by_site.items():
            count_rows = list(counts)
            with self._database.write() as connection:
                map_health.add_signal_counts(connection, site_id, count_rows)

    def delete_expired_counts(self) -> None:
        with self._database.write() as connection:
            map_health.delete_expired_signal_counts(connection, get_epoch_day() - RETENTION_DAYS)

"""Locates the scans that stored sightings form. One process at a time does so, and sees all replicas'."""

import asyncio
import math
import time
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import batched, groupby

from radiomap.domain.access import Key
from radiomap.domain.devices.device import hash_device_name
from radiomap.domain.errors import Unavailable
from radiomap.domain.scans.observation import Observation
from radiomap.domain.scans.signals import Signals
from radiomap.domain.sighting import RECEIVER_PREFIX
from radiomap.domain.sites.site import Site
from radiomap.services.access.metadata_cache import MetadataCache
from radiomap.services.background import log_failure, run_periodically
from radiomap.services.delivery.lease import Lease
from radiomap.services.devices.position_update import RECEIVERS_KEY_ID
from radiomap.services.maps.cache import RadioMapCache
from radiomap.services.maps.locating import LocateRequestOptions, Locator
from radiomap.services.notifier import ChangeNotifier
from radiomap.services.receivers.intake import decode_batch
from radiomap.services.receivers.joiner import JoinedScan, SightingJoiner
from radiomap.services.receivers.partial_maps import PartialMapCache
from radiomap.storage import receivers
from radiomap.storage.database import Database
from radiomap.storage.devices import last_fixes
from radiomap.storage.receivers import StoredBatch

JOIN_INTERVAL_S = 0.2
RETRY_DELAY_S = 1.0
# Bounds how long one group of scans delays the reports that share its commit.
MAX_SCANS_PER_BATCH = 2_000
# Stored sightings that could not be located for this long are dropped.
BATCH_TTL_S = 600.0

# The sightings were authorized when they were stored.
_PRINCIPAL = Key(RECEIVERS_KEY_ID, "receivers", ("report",))


@dataclass
class _SiteState:
    joiner: SightingJoiner = field(default_factory=SightingJoiner)
    maps: PartialMapCache = field(default_factory=PartialMapCache)
    # The arrival time of each stored batch that `joiner` has been given, by id.
    batch_times: dict[int, float] = field(default_factory=dict)
    # Joined, but not yet recorded.
    scans: list[JoinedScan] = field(default_factory=list)
    task: asyncio.Task[None] | None = None
    is_failing: bool = False


class SightingWorker:
    """A stored batch is deleted only after its scans are recorded, so another process can take over."""

    def __init__(
        self,
        database: Database,
        notifier: ChangeNotifier,
        metadata_cache: MetadataCache,
        map_cache: RadioMapCache,
        locator: Locator,
    ) -> None:
        self._database = database
        self._notifier = notifier
        self._metadata_cache = metadata_cache
        self._map_cache = map_cache
        self._locator = locator
        self._lease = Lease(database, "sightings")
        self._sites: dict[int, _SiteState] = defaultdict(_SiteState)

    async def run(self) -> None:
        """Join sightings until cancelled. It runs no query while there are none."""
        try:
            await run_periodically("joining sightings", self._join_sightings, JOIN_INTERVAL_S, RETRY_DELAY_S)
        finally:
            self._discard_state()
            await self._lease.release()

    def _discard_state(self) -> None:
        for state in self._sites.values():
            if state.task:
                state.task.cancel()
        self._sites.clear()

    async def _join_sightings(self) -> None:
        if not self._sites and not self._notifier.token.has_sightings:
            await self._lease.release()
            await self._notifier.wait_until(lambda: self._notifier.token.has_sightings)
        if not await self._lease.try_acquire():
            self._discard_state()
            return
        known_ids = {batch_id for state in self._sites.values() for batch_id in state.batch_times}
        # Windows close by the time before the read, so that a slow read closes none prematurely.
        now = time.time()
        if self._notifier.token.has_sightings or known_ids:
            for batch in await asyncio.to_thread(self._read_batches, known_ids):
                state = self._sites[batch.site_id]
                state.batch_times[batch.id] = batch.received_at
                state.joiner.add_batch(
                    batch.id, decode_batch(batch.sightings), batch.received_at, time.time()
                )
                await asyncio.sleep(0)
        sites_by_id = {site.id: site for site in self._metadata_cache.sites.values()} if self._sites else {}
        for site_id, state in list(self._sites.items()):
            await self._advance_site(sites_by_id.get(site_id), state, now)
            if state.joiner.is_empty and not state.batch_times and not state.scans:
                del self._sites[site_id]

    async def _advance_site(self, site: Site | None, state: _SiteState, now: float) -> None:
        """Delete the batches that are recorded, and start recording the scans that are complete."""
        # A site has a task of its own, so that loading its radio map delays no other site.
        if state.task and not state.task.done():
            return
        state.task = None
        if not state.scans:
            oldest_open_id = state.joiner.get_oldest_open_batch_id()
            await self._delete_batches(
                state, [batch_id for batch_id in state.batch_times if batch_id < oldest_open_id]
            )
        elif min(state.batch_times.values(), default=math.inf) < now - BATCH_TTL_S:
            state.scans = []
        state.scans += state.joiner.pop_scans(now)
        if site and state.scans:
            state.task = asyncio.create_task(self._record_scans(site, state))

    async def _delete_batches(self, state: _SiteState, batch_ids: list[int]) -> None:
        def delete_rows() -> None:
            with self._database.write() as connection:
                receivers.delete_batches(connection, batch_ids)

        if batch_ids:
            await asyncio.to_thread(delete_rows)
            for batch_id in batch_ids:
                del state.batch_times[batch_id]

    def _read_batches(self, known_ids: set[int]) -> list[StoredBatch]:
        with self._database.read() as connection:
            return receivers.list_other_batches(connection, known_ids)

    def _drop_erased_scans(self, site: Site, scans: list[JoinedScan]) -> list[JoinedScan]:
        """Return `scans` without those whose sightings arrived before their device was erased."""
        with self._database.read() as connection:
            erasure_times = last_fixes.get_erasure_times(
                connection, site.id, min(scan.received_at for scan in scans)
            )
        if not erasure_times:
            return scans
        return [
            scan for scan in scans if scan.received_at > erasure_times.get(hash_device_name(scan.device), 0)
        ]

    async def _record_scans(self, site: Site, state: _SiteState) -> None:
        """Locate and record `state.scans`, removing each once it is committed."""
        try:
            full_map = await self._map_cache.wait_for_estimator(site)
            state.scans = await asyncio.to_thread(self._drop_erased_scans, site, state.scans)
            for offline_receivers, group in groupby(
                list(state.scans),
                key=lambda scan: state.maps.list_offline_receivers(full_map, scan.online_receivers),
            ):
                estimator = await state.maps.get_map(full_map, offline_receivers)
                for scans in batched(group, MAX_SCANS_PER_BATCH, strict=False):
                    observations = [_make_observation(scan, offline_receivers) for scan in scans]
                    options = LocateRequestOptions(skip_statistics=estimator is not full_map)
                    results = await self._locator.ingest_observations(
                        _PRINCIPAL, site.slug, observations, options, estimator=estimator
                    )
                    if not results[0].recorded:
                        raise Unavailable("the database is unavailable")
                    del state.scans[: len(scans)]
        except Exception as error:
            if not state.is_failing:
                log_failure("locating sightings", error)
            state.is_failing = True
            await asyncio.sleep(RETRY_DELAY_S)
        else:
            state.is_failing = False


def _make_observation(scan: JoinedScan, offline_receivers: frozenset[str]) -> Observation:
    rssi = {name: value for name, value in scan.rssi.items() if name not in offline_receivers} or scan.rssi
    signals = Signals([RECEIVER_PREFIX + name for name in rssi], list(rssi.values()))
    return Observation(signals, scan.time, device=scan.device)

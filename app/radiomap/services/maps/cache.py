"""The cache of live radio maps: loaded on demand, and evicted under a memory budget."""

import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from radiomap.domain.sites.site import Site
from radiomap.positioning.estimator import Estimator
from radiomap.services import metrics
from radiomap.services.maps.live_map import LiveMap, MapBuilder
from radiomap.services.warm_up import EstimatorWarmUp
from radiomap.storage.database import Database


class RadioMapCache:
    """A least-recently-used cache of `LiveMap`s whose total size is limited to `budget_bytes`."""

    def __init__(
        self, database: Database, budget_bytes: float, warm_up: EstimatorWarmUp | None = None
    ) -> None:
        self._database = database
        self._warm_up = warm_up
        self._budget_bytes = budget_bytes
        self._live_maps: dict[int, LiveMap] = {}
        self._map_sizes_bytes: dict[int, int] = {}
        # Two threads, so that a small site need not wait for a large one.
        self._build_executor = ThreadPoolExecutor(2, "build")
        self._calibration_executor = ThreadPoolExecutor(1, "calibrate")

    def get_loaded_map(self, site: Site) -> LiveMap | None:
        return self._live_maps.get(site.id)

    def get_ready_estimator(
        self, site: Site, revision: int = 0, calibrated: bool = False
    ) -> Estimator | None:
        """Return the site's estimator if one of at least `revision` is loaded, and calibrated if required."""
        live_map = self._live_maps.get(site.id)
        if live_map is None:
            return None
        live_map.last_used_at = time.monotonic()
        estimator = live_map.calibrated_estimator if calibrated else live_map.estimator
        if estimator is None or estimator.revision < _get_required_revision(site, estimator, revision):
            return None
        return estimator

    async def wait_for_estimator(self, site: Site, revision: int = 0, calibrated: bool = False) -> Estimator:
        """Return what `get_ready_estimator` would, after loading or rebuilding the map if necessary."""
        if self._warm_up:
            # No build starts earlier, so the compilation does not count toward the build's timeout.
            await self._warm_up.wait_until_ready()
        if estimator := self.get_ready_estimator(site, revision, calibrated):
            return estimator
        live_map = self._live_maps.get(site.id)
        if live_map is None:
            builder = MapBuilder(self._database, site)
            live_map = self._live_maps[site.id] = LiveMap(
                site, builder, self._build_executor, self._calibration_executor, self._record_map_size
            )
        live_map.update_site(site)
        return await live_map.wait_for_estimator(
            _get_required_revision(site, live_map.estimator, revision), calibrated
        )

    def sync_sites(self, sites: Mapping[str, Site]) -> None:
        """Rebuild the maps of changed sites, unload those not in `sites` (by slug), and update the gauges."""
        oldest_stale_since = now = time.monotonic()
        for live_map in list(self._live_maps.values()):
            site = sites.get(live_map.site.slug)
            if site is None or site.id != live_map.site.id:
                self._unload_map(live_map)
            elif site is not live_map.site or live_map.stale_since:
                live_map.update_site(site)
                oldest_stale_since = min(oldest_stale_since, live_map.stale_since or now)
        self._evict_over_budget()
        metrics.map_age.set(now - oldest_stale_since)
        metrics.maps_loaded.set(len(self._map_sizes_bytes))
        metrics.map_memory.set(sum(self._map_sizes_bytes.values()))

    def _record_map_size(self, live_map: LiveMap) -> None:
        self._map_sizes_bytes[live_map.site.id] = live_map.nbytes
        self._evict_over_budget()

    def _evict_over_budget(self) -> None:
        """Evict maps, except the most recently used one and any that a request is waiting for."""
        excess_bytes = sum(self._map_sizes_bytes.values()) - self._budget_bytes
        if excess_bytes <= 0:
            return
        for live_map in sorted(self._live_maps.values(), key=lambda live_map: live_map.last_used_at)[:-1]:
            if excess_bytes > 0 and not live_map.waiter_count:
                excess_bytes -= self._map_sizes_bytes.get(live_map.site.id, 0)
                self._unload_map(live_map)

    def _unload_map(self, live_map: LiveMap) -> None:
        live_map.close()
        del self._live_maps[live_map.site.id]
        self._map_sizes_bytes.pop(live_map.site.id, None)

    def close(self) -> None:
        for live_map in list(self._live_maps.values()):
            self._unload_map(live_map)
        self._build_executor.shutdown(cancel_futures=True)
        self._calibration_executor.shutdown(cancel_futures=True)


def _get_required_revision(site: Site, estimator: Estimator | None, requested_revision: int) -> int:
    """Return `requested_revision`, or the site's if the map is empty: the site may have scans by now."""
    return (
        max(requested_revision, site.revision)
        if estimator and estimator.model is None
        else requested_revision
    )

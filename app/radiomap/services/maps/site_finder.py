"""Finds the sites that a scan may come from, for protocols whose requests name none."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Sequence

from radiomap.domain.access import Key
from radiomap.domain.sites.site import Site
from radiomap.services.access.metadata_cache import MetadataCache
from radiomap.storage import access_point_locations, rules, scan_access_points
from radiomap.storage.database import Database

MAX_CANDIDATES = 3


class SiteFinder:
    """An inverted index from access point to sites, far smaller than the radio maps it avoids loading."""

    def __init__(self, database: Database, metadata_cache: MetadataCache) -> None:
        self._database = database
        self._metadata_cache = metadata_cache
        self._site_ids_by_access_point: defaultdict[str, tuple[int, ...]] = defaultdict(tuple)
        # Site id -> (the site when it was indexed, its access points).
        self._indexed_sites: dict[int, tuple[Site, set[str]]] = {}
        self._sites_snapshot: dict[str, Site] | None = None
        self._update_lock = asyncio.Lock()

    async def find_candidate_sites(self, principal: Key, access_points: Sequence[str]) -> list[Site]:
        """Return the sites with an origin that `principal` may access, most `access_points` matched first."""
        if principal.site is not None:
            site = self._metadata_cache.sites.get(principal.site)
            return [site] if site and site.origin else []
        if self._sites_snapshot is None or not (
            self._sites_snapshot is self._metadata_cache.sites or self._update_lock.locked()
        ):
            await self._refresh_index()
        match_counts = Counter(
            site_id for name in access_points for site_id in self._site_ids_by_access_point.get(name, ())
        )
        ranked_ids = sorted(match_counts, key=lambda site_id: (-match_counts[site_id], site_id))
        return [
            entry[0] for site_id in ranked_ids[:MAX_CANDIDATES] if (entry := self._indexed_sites.get(site_id))
        ]

    async def _refresh_index(self) -> None:
        async with self._update_lock:
            sites = self._metadata_cache.sites
            if sites is not self._sites_snapshot and (
                self._sites_snapshot is None or self._metadata_cache.database_error is None
            ):
                await asyncio.to_thread(self._index_sites, [site for site in sites.values() if site.origin])
                self._sites_snapshot = sites

    def _index_sites(self, sites: list[Site]) -> None:
        for site_id in self._indexed_sites.keys() - {site.id for site in sites}:
            self._replace_site_entries(site_id, self._indexed_sites.pop(site_id)[1], set())
        for site in sites:
            indexed_site, old_names = self._indexed_sites.get(site.id, (None, set()))
            if indexed_site and indexed_site.revision == site.revision:
                continue
            with self._database.read() as connection:
                names = set(scan_access_points.list_names(connection, site.id))
                names.update(rules.get_rules(connection, site.id))
                names.update(access_point_locations.get_locations(connection, site.id))
            self._replace_site_entries(site.id, old_names, names)
            self._indexed_sites[site.id] = site, names

    def _replace_site_entries(self, site_id: int, old_names: set[str], new_names: set[str]) -> None:
        for name in new_names - old_names:
            self._site_ids_by_access_point[name] += (site_id,)
        for name in old_names - new_names:
            self._site_ids_by_access_point[name] = tuple(
                other_id for other_id in self._site_ids_by_access_point[name] if other_id != site_id
            )
            if not self._site_ids_by_access_point[name]:
                del self._site_ids_by_access_point[name]

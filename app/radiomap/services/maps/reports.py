"""Reports on a stored site: its accuracy, its access points, and its health, including mislabeled scans."""

import asyncio
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from typing import Any, TypedDict
from weakref import WeakKeyDictionary

from radiomap.domain.errors import NotFound, Unavailable
from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.scans.walk import WalkStatus
from radiomap.domain.signal_count import SignalCount
from radiomap.domain.sites.location import Location, Origin
from radiomap.domain.sites.site import Site
from radiomap.domain.validation import sanitize_text
from radiomap.positioning.compiled import IntArray
from radiomap.positioning.estimator import Estimator
from radiomap.positioning.evaluation.accuracy import Report, evaluate_held_out
from radiomap.positioning.evaluation.holdout import Holdout
from radiomap.positioning.health import access_points
from radiomap.positioning.health.access_points import AccessPoint, MovingAccessPoint, SignalPoint
from radiomap.positioning.health.drift import Drift, find_drift, find_relocated_access_points
from radiomap.positioning.health.mislabels import Mislabel, find_mislabels
from radiomap.services.maps.cache import RadioMapCache
from radiomap.services.maps.signal_counts import SignalCountBuffer
from radiomap.services.surveys.rules import is_excluded
from radiomap.storage import map_health, rules, scans, sites
from radiomap.storage.database import Connection, Database

MAX_LISTED_SUSPECTS = 1000
PLACEMENT_TIMEOUT_S = 1.0


class SuspectScan(TypedDict):
    """`x` and `y` are `location` in the site's metres."""

    id: str | None
    survey: str | None
    device: str | None
    location: dict[str, Any]
    x: float | None
    y: float | None
    sounds_like: dict[str, Any]


class SuspectScanReport(TypedDict):
    """Each list is limited to `MAX_LISTED_SUSPECTS`. The count excludes dismissed scans."""

    suspect_scan_count: int
    suspect_scans: list[SuspectScan]
    dismissed_scans: list[SuspectScan]


def list_suspect_scans(
    connection: Connection, site: Site, mislabels: Sequence[Mislabel]
) -> SuspectScanReport:
    """Split `mislabels` into suspect scans and those whose current location an operator has confirmed."""
    predicted_locations = dict(mislabels)
    confirmed_locations = map_health.get_dismissals(connection, site.id)
    candidates = scans.iter_scans_by_row(
        connection, list(confirmed_locations.keys() & predicted_locations.keys())
    )
    dismissed_rows = {row for row, scan in candidates if scan.location == confirmed_locations[row]}

    def describe_rows(rows: set[int]) -> list[SuspectScan]:
        scans_by_row = dict(scans.iter_scans_by_row(connection, sorted(rows)[:MAX_LISTED_SUSPECTS]))
        return [
            _describe_suspect_scan(scans_by_row[row], predicted_locations[row], site.origin)
            for row in sorted(scans_by_row)
        ]

    suspect_rows = predicted_locations.keys() - dismissed_rows
    return SuspectScanReport(
        suspect_scan_count=len(suspect_rows),
        suspect_scans=describe_rows(suspect_rows),
        dismissed_scans=describe_rows(dismissed_rows),
    )


def _describe_suspect_scan(
    scan: SurveyScan, predicted_location: Location, origin: Origin | None
) -> SuspectScan:
    x, y = scan.location.to_meters(origin) or (None, None)
    return SuspectScan(
        id=scan.id,
        survey=scan.survey,
        device=scan.device,
        location=scan.location.to_json(),
        x=x,
        y=y,
        sounds_like=predicted_location.to_json(),
    )


def set_suspect_dismissed(database: Database, slug: str, scan_id: str, is_dismissed: bool) -> None:
    """Set whether the location of `scan_id` is confirmed. The map and the site's revision do not change."""
    with database.write() as connection:
        site = sites.get_site(connection, slug, lock=True)
        matches = list(scans.iter_scans(connection, site.id, ScanSelection(id=[scan_id])))
        if not matches:
            raise NotFound(f"scan '{sanitize_text(scan_id)}' does not exist")
        [(row, scan)] = matches
        map_health.delete_dismissal(connection, row)
        if is_dismissed:
            map_health.insert_dismissal(connection, row, scan.location)


class Health(Drift, SuspectScanReport):
    """The live findings rest on `live_fixes` recent fixes."""

    revision: int
    moving_access_points: list[MovingAccessPoint]


class SiteReportService:
    """Computes reports in worker threads, from the radio map of the site's current revision."""

    def __init__(self, database: Database, map_cache: RadioMapCache, count_buffer: SignalCountBuffer) -> None:
        self._database = database
        self._map_cache = map_cache
        self._count_buffer = count_buffer
        # Few threads, so that reports queue instead of taking CPU time from location queries.
        self._executor = ThreadPoolExecutor(2, "report")
        # Keyed weakly by survey, so a result is freed with the revision that it was computed from.
        self._results: WeakKeyDictionary[Any, dict[Hashable, asyncio.Future[Any]]] = WeakKeyDictionary()

    async def _compute_cached[T](
        self, estimator: Estimator, cache_key: Hashable, compute: Callable[[], T]
    ) -> T:
        results = self._results.setdefault(estimator.survey, {})
        if cache_key not in results:
            results[cache_key] = asyncio.get_running_loop().run_in_executor(self._executor, compute)
        try:
            result: T = await asyncio.shield(results[cache_key])
        except Exception:
            results.pop(cache_key, None)
            raise
        return result

    async def evaluate_accuracy(self, site: Site, holdout: Holdout | None) -> Report:
        """Cross-validate the site's survey, grouping the held-out scans by `holdout`."""
        estimator = await self._map_cache.wait_for_estimator(site, site.revision)
        if estimator.unplaced_survey is not None:
            estimator = await self._map_cache.wait_for_estimator(site, site.revision, calibrated=True)
        return await self._compute_cached(
            estimator, holdout, lambda: evaluate_held_out(estimator.survey, holdout)
        )

    async def get_walk_statuses(self, site: Site, *, wait: bool) -> Mapping[str, WalkStatus] | None:
        """Return the status of each walk without waypoints, by name.

        Unless `wait`, the result is None if placing them fails or takes longer than `PLACEMENT_TIMEOUT_S`.
        """
        with nullcontext() if wait else suppress(TimeoutError, Unavailable):
            async with asyncio.timeout(None if wait else PLACEMENT_TIMEOUT_S):
                estimator = await self._map_cache.wait_for_estimator(site, site.revision, calibrated=True)
                return estimator.placement.statuses if estimator.placement else {}
        return None

    async def list_holdouts(self, site: Site) -> list[Holdout]:
        """Return the holdout groupings that the site's survey supports."""
        survey = (
            await self._map_cache.wait_for_estimator(site, site.revision)
        ).survey.select_measured_scans()
        groups_by_holdout: dict[Holdout, IntArray] = {
            "walks": survey.walk_indices,
            "devices": survey.device_indices,
        }
        return [
            "places",
            *(
                holdout
                for holdout, group_indices in groups_by_holdout.items()
                if (group_indices != group_indices[:1]).any()
            ),
        ]

    async def list_access_points(self, site: Site) -> list[AccessPoint]:
        estimator = await self._map_cache.wait_for_estimator(site, site.revision)
        return await self._compute_cached(
            estimator, "access points", lambda: access_points.list_access_points(estimator.survey)
        )

    async def get_signal_map(self, site: Site, name: str) -> list[SignalPoint]:
        """Return the signal map of the access point `name`. Raises `NotFound` if the radio map lacks it."""
        estimator = await self._map_cache.wait_for_estimator(site, site.revision)
        if estimator.model is None or name not in estimator.survey.access_point_index_by_name:
            replacements = await asyncio.to_thread(self._read_rules, site)
            cause = "is excluded" if is_excluded(name, replacements) else "is not in the radio map"
            raise NotFound(f"access point '{sanitize_text(name)}' {cause}")
        return await asyncio.to_thread(
            access_points.build_signal_map,
            estimator.survey,
            estimator.model,
            estimator.survey.access_point_index_by_name[name],
        )

    def _read_rules(self, site: Site) -> dict[str, str | None]:
        with self._database.read() as connection:
            return rules.get_rules(connection, site.id)

    async def get_health(self, site: Site) -> Health:
        """Combine the anomalies in the survey with the drift that live scans show."""
        estimator = await self._map_cache.wait_for_estimator(site, site.revision)
        mislabels, moving_access_points = await self._compute_cached(
            estimator, "health", lambda: _find_survey_anomalies(estimator)
        )
        # On a full disk the buffered counts are lost, but the stored ones are still reported.
        with suppress(Unavailable):
            await self._count_buffer.flush()
        return await asyncio.to_thread(self._build_health, site, estimator, mislabels, moving_access_points)

    def _build_health(
        self,
        site: Site,
        estimator: Estimator,
        mislabels: list[Mislabel],
        moving_access_points: list[MovingAccessPoint],
    ) -> Health:
        with self._database.read() as connection:
            counts = map_health.list_signal_counts(connection, site.id)
            replacements = rules.get_rules(connection, site.id)
            suspects = list_suspect_scans(connection, site, mislabels)
        return Health(
            revision=estimator.revision,
            moving_access_points=[
                *moving_access_points,
                *_list_relocated_access_points(estimator, counts, moving_access_points),
            ],
            **suspects,
            **find_drift(counts, estimator.survey.access_point_index_by_name, replacements),
        )

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)


def _list_relocated_access_points(
    estimator: Estimator, counts: Sequence[SignalCount], moving_access_points: Sequence[MovingAccessPoint]
) -> list[MovingAccessPoint]:
    """Return the access points that moved according to live scans and are not already listed."""
    if estimator.model is None:
        return []
    relocated = find_relocated_access_points(counts, estimator.survey.access_point_index_by_name)
    listed_names = {access_point["bssid"] for access_point in moving_access_points}
    return [
        MovingAccessPoint(
            bssid=name,
            far_places=scan_count,
            usual_location=access_points.find_strongest_location(
                estimator.model, estimator.survey.access_point_index_by_name[name]
            ).to_json(),
            far_location={key: value for key, value in floor.items() if value is not None},
        )
        for name, (scan_count, floor) in relocated.items()
        if name not in listed_names
    ]


def _find_survey_anomalies(estimator: Estimator) -> tuple[list[Mislabel], list[MovingAccessPoint]]:
    if estimator.model is None:
        return [], []
    return find_mislabels(estimator.survey, estimator.model), access_points.find_moving_access_points(
        estimator.model
    )

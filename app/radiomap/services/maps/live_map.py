"""Keeps one site's radio map built and calibrated, and lets requests wait for a revision of it."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import replace
from typing import Literal, NamedTuple

from radiomap.domain.errors import NotFound, Unavailable
from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.sites.site import Site, make_site_not_found_error
from radiomap.positioning.estimator import Estimator
from radiomap.positioning.evaluation.calibration import calibrate_survey
from radiomap.positioning.lateration import AccessPointLocator
from radiomap.positioning.mapping.placement import WalkPlacement
from radiomap.positioning.survey.collector import SurveyCollector
from radiomap.positioning.uncertainty.confidence import Calibration
from radiomap.services import metrics
from radiomap.services.background import describe_failure, log_failure
from radiomap.services.sites.access_point_locations import read_canonical_locations
from radiomap.storage import rules, scan_edits, scans, sites, zones
from radiomap.storage.database import Connection, Database

BUILD_TIMEOUT_S = 60.0
# Unless a request is waiting, rebuilds are separated by this interval or by the factor times the last
# build's duration, whichever is longer, so that continuous writes use a fraction of a core.
MIN_REBUILD_INTERVAL_S = 1.0
REBUILD_INTERVAL_FACTOR = 4
RETRY_DELAY_S = 2.0
# Calibration costs several builds, so it is debounced, up to a maximum delay.
CALIBRATION_DEBOUNCE_S = 2.0
MAX_CALIBRATION_DELAY_S = 60.0


class MapBuilder:
    """Builds a site's estimator incrementally: it reads only new scans and relabeled ones."""

    def __init__(self, database: Database, site: Site) -> None:
        self._database = database
        self._site = site
        self._collector = SurveyCollector(site.origin)
        self._last_scan_row = 0

    def build(self, previous: Estimator | None, placement: WalkPlacement | None = None) -> Estimator:
        """Build the current revision, reusing the calibration and the still valid parts of `previous`.

        Walks without waypoints stay where `placement` has them, until calibration places them again.
        """
        with self._database.read() as connection:
            site = sites.get_site(connection, self._site.slug)
            if site.id != self._site.id:
                raise make_site_not_found_error(site.slug)
            if site.rewritten_at_revision > self._site.revision:
                self._apply_edits(connection, site)
            self._site = site
            for row, scan in scans.iter_scans(connection, site.id, ScanSelection(), self._last_scan_row):
                self._collector.add_scan(scan, row)
                self._last_scan_row = row
            canonical_names = _resolve_replacement_chains(rules.get_rules(connection, site.id))
            site_zones = zones.list_zones(connection, site)
            locations = read_canonical_locations(connection, site.id)
        survey = self._collector.build_survey(canonical_names)
        calibration, model = (previous.calibration, previous.model) if previous else (Calibration(), None)
        locator = (
            AccessPointLocator(locations, canonical_names, site.origin, site_zones) if locations else None
        )
        return Estimator.build(
            survey,
            calibration,
            site.origin,
            site.revision,
            zones=site_zones,
            previous=model,
            access_point_locator=locator,
            placement=placement,
        )

    def _apply_edits(self, connection: Connection, site: Site) -> None:
        """Update the collected scans to the revision of `site`, or discard them all to read them again.

        It is idempotent, so a build that fails here can be retried.
        """
        edited_rows = scan_edits.get_edited_rows(connection, site, after_revision=self._site.revision)
        # Reloading frees the readings of removed scans. Once they are the majority, its cost is amortized.
        if edited_rows is None or len(edited_rows) + self._collector.removed_scan_count > site.scan_count:
            self._collector, self._last_scan_row = SurveyCollector(site.origin), 0
            return
        collected_rows = sorted(row for row in edited_rows if row <= self._last_scan_row)
        self._collector.remove_scans(collected_rows)
        for row, scan in scans.iter_scans_by_row(connection, collected_rows):
            self._collector.add_scan(scan, row)


def _resolve_replacement_chains(replacements: dict[str, str | None]) -> dict[str, str | None]:
    """Map each access point to the root of its chain: if C replaced B and B replaced A, C maps to A.

    None means excluded. Stored rules contain no cycle.
    """

    def resolve_name(name: str | None) -> str | None:
        while name is not None and name in replacements:
            name = replacements[name]
        return name

    return {name: resolve_name(name) for name in replacements}


def _place_and_calibrate(estimator: Estimator) -> Estimator:
    estimator = estimator.place_walks()
    return replace(estimator, calibration=calibrate_survey(estimator.survey))


_Stage = Literal["building", "calibrating"]


class _StageFailure(NamedTuple):
    cause: str
    started_at: float


class LiveMap:
    """A site's current estimator, with one task that rebuilds it and one that calibrates it.

    `estimator` is the latest build, which may use an earlier revision's calibration. `calibrated_estimator`
    was calibrated on its own revision. `stale_since` is the monotonic time since which the map has been
    behind its site, or None. `on_built` is called after each build.
    """

    def __init__(
        self,
        site: Site,
        builder: MapBuilder,
        build_executor: Executor,
        calibration_executor: Executor,
        on_built: Callable[[LiveMap], None],
    ) -> None:
        self.site = site
        self.estimator: Estimator | None = None
        self.calibrated_estimator: Estimator | None = None
        self.stale_since: float | None = time.monotonic()
        self.last_used_at = time.monotonic()
        self.waiter_count = 0
        self._builder = builder
        self._on_built = on_built
        self._failures: dict[_Stage, _StageFailure] = {}
        self._calibration_waiter_count = 0
        self._calibration: Calibration | None = None
        self._placement: WalkPlacement | None = None
        self._is_closed = False
        self._state_changed = asyncio.Event()
        self._tasks = [
            asyncio.create_task(self._run_build_loop(build_executor)),
            asyncio.create_task(self._run_calibration_loop(calibration_executor)),
        ]

    @property
    def nbytes(self) -> int:
        return self.estimator.nbytes if self.estimator else 0

    @property
    def error_message(self) -> str | None:
        return next((failure.cause for failure in self._failures.values()), None)

    def update_site(self, site: Site) -> None:
        """Schedule a rebuild if `site` has a newer revision."""
        if site.revision > self.site.revision:
            self.site = site
            if not self._is_built():
                self.stale_since = self.stale_since or time.monotonic()
            self._notify_waiters()

    def close(self) -> None:
        self._is_closed = True
        # A cancelled task references this object. Keeping it would hold the map until a full GC pass.
        while self._tasks:
            self._tasks.pop().cancel()
        self._notify_waiters()

    async def wait_for_estimator(self, revision: int, calibrated: bool) -> Estimator:
        """Wait for an estimator of at least `revision`, calibrated on that revision if `calibrated`.

        Raises `Unavailable` after a failure or `BUILD_TIMEOUT_S`, and `NotFound` if the site is deleted.
        """

        def get_ready_estimator() -> Estimator | None:
            estimator = self.calibrated_estimator if calibrated else self.estimator
            return estimator if estimator and estimator.revision >= revision else None

        def get_failure_cause() -> str | None:
            """Ignore attempts that began before this wait, because their cause may have been fixed."""
            for stage, failure in self._failures.items():
                if failure.started_at >= requested_at and (calibrated or stage == "building"):
                    return failure.cause
            return None

        requested_at = time.monotonic()
        self.waiter_count += 1
        self._calibration_waiter_count += calibrated
        self._notify_waiters()
        try:
            await self._wait_until(
                lambda: bool(get_ready_estimator() or get_failure_cause() or self._is_closed), BUILD_TIMEOUT_S
            )
        finally:
            self.waiter_count -= 1
            self._calibration_waiter_count -= calibrated
        if estimator := get_ready_estimator():
            return estimator
        if self._is_closed:
            raise make_site_not_found_error(self.site.slug)
        cause = get_failure_cause() or f"it is taking too long (the timeout is {BUILD_TIMEOUT_S:g} s)"
        raise Unavailable(f"the radio map could not be built: {cause}")

    def _notify_waiters(self) -> None:
        self._state_changed.set()
        self._state_changed = asyncio.Event()

    async def _wait_until(self, condition: Callable[[], bool], timeout_s: float | None = None) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                while not condition():
                    await self._state_changed.wait()

    def _is_built(self) -> bool:
        return self.estimator is not None and self.estimator.revision >= self.site.revision

    async def _run_build_loop(self, executor: Executor) -> None:
        while True:
            await self._wait_until(lambda: not self._is_built())
            started_at = time.monotonic()
            try:
                self.estimator = await asyncio.get_running_loop().run_in_executor(
                    executor, self._builder.build, self.estimator, self._placement
                )
            except Exception as error:
                await self._handle_failure("building", started_at, error)
                continue
            duration_s = time.monotonic() - started_at
            metrics.rebuild_duration.observe(duration_s)
            if self._calibration:
                self.estimator = replace(self.estimator, calibration=self._calibration)
            if not self._calibration_waiter_count:
                # Frees a whole map's memory: no later request can use the outdated calibrated estimator.
                self.calibrated_estimator = None
            self._failures.pop("building", None)
            self.stale_since = None if self._is_built() else started_at
            self._notify_waiters()
            self._on_built(self)
            # Lets this build's waiters return, so that they are not counted as waiting for the next build.
            await asyncio.sleep(0.001)
            await self._wait_until(
                lambda: self.waiter_count > 0,
                max(MIN_REBUILD_INTERVAL_S, REBUILD_INTERVAL_FACTOR * duration_s),
            )

    async def _run_calibration_loop(self, executor: Executor) -> None:
        while True:
            await self._wait_until(lambda: self.estimator is not self.calibrated_estimator)
            if self._calibration:
                await self._wait_for_write_pause()
            await self._update_calibration(executor)
            await asyncio.sleep(0.001)

    async def _update_calibration(self, executor: Executor) -> None:
        assert self.estimator is not None
        estimator, started_at = self.estimator, time.monotonic()
        try:
            calibrated_estimator = await self._compute_calibration(executor, estimator)
        except Exception as error:
            await self._handle_failure("calibrating", started_at, error)
            return
        self.calibrated_estimator, calibration = calibrated_estimator, calibrated_estimator.calibration
        self._placement = calibrated_estimator.placement
        # An empty survey's calibration is not kept, so the first scans are calibrated without debouncing.
        self._calibration = calibration if len(calibrated_estimator.survey) else None
        if self.estimator.revision == estimator.revision:
            self.estimator = self.calibrated_estimator
        else:
            self.estimator = replace(self.estimator, calibration=calibration)
        self._failures.pop("calibrating", None)
        self._notify_waiters()
        if self._placement:
            self._on_built(self)

    async def _compute_calibration(self, executor: Executor, estimator: Estimator) -> Estimator:
        """Calibrate in `executor`, or bypass its queue if a request waits: it may hold a thousand sites."""
        queued_future = executor.submit(_place_and_calibrate, estimator)
        result = asyncio.wrap_future(queued_future)
        result.add_done_callback(lambda _: self._notify_waiters())
        try:
            await self._wait_until(lambda: result.done() or self._calibration_waiter_count > 0)
        finally:
            was_dequeued = queued_future.cancel()
        return await (asyncio.to_thread(_place_and_calibrate, estimator) if was_dequeued else result)

    async def _wait_for_write_pause(self) -> None:
        deadline = time.monotonic() + MAX_CALIBRATION_DELAY_S
        last_revision = -1
        while (
            last_revision != self.site.revision
            and time.monotonic() < deadline
            and not self._calibration_waiter_count
        ):
            last_revision = self.site.revision
            await self._wait_until(lambda: self._calibration_waiter_count > 0, CALIBRATION_DEBOUNCE_S)

    async def _handle_failure(self, stage: _Stage, started_at: float, error: Exception) -> None:
        """Record the failure, and sleep before the retry. The last good map stays in service."""
        if not isinstance(error, NotFound):
            metrics.rebuild_failure_counter.inc()
            if stage not in self._failures:
                log_failure(f"{stage} the radio map of site {self.site.slug!r}", error)
            self._failures[stage] = _StageFailure(describe_failure(error), started_at)
            self._notify_waiters()
        await asyncio.sleep(RETRY_DELAY_S)

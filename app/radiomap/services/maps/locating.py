"""Ingestion of observations: `Locator.ingest_observations`, and the stages that it calls.

An input adapter parses its format into `Observation` values, calls that method and formats the results.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import NamedTuple

from radiomap.domain.access import Key
from radiomap.domain.errors import InvalidInput
from radiomap.domain.fix import LocateResult
from radiomap.domain.scans.observation import Observation
from radiomap.domain.sites.site import Site
from radiomap.domain.validation import normalize_label
from radiomap.positioning.estimator import BatchResult, Estimator, LocateOptions
from radiomap.positioning.tracking.batch import (
    EMPTY_SIGNALS,
    TrackedObservation,
    locate_observations,
    locate_path,
)
from radiomap.services import metrics
from radiomap.services.access.metadata_cache import MetadataCache
from radiomap.services.devices.captures import CaptureRecorder
from radiomap.services.devices.position_update import PositionUpdate, UpdateBatch
from radiomap.services.devices.write_queue import UpdateWriteQueue
from radiomap.services.maps.cache import RadioMapCache
from radiomap.services.maps.signal_counts import SignalCountBuffer, get_counted_scan_limit
from radiomap.services.maps.track_tokens import get_track_token_codec

# A large batch yields to the event loop after about this many readings, which take 2 to 3 ms.
READINGS_PER_SLICE = 6000
# The fixed cost of one scan, expressed in readings.
SCAN_OVERHEAD_READINGS = 40
CLASSIC_SCANS_PER_SLICE = 2
RESULTS_PER_SLICE = 500
# At this size the fixed cost of an estimator call is amortized, so waiting for more requests gains nothing.
MAX_MICRO_BATCH_SIZE = 32


class LocateRequestOptions(NamedTuple):
    """Options that apply to all observations of a request.

    The request waits for a radio map of at least `min_revision` and, if `calibrated`, for the calibration
    of the site's current revision. `skip_statistics` excludes its scans from the map health statistics.
    """

    min_revision: int = 0
    calibrated: bool = False
    estimator_options: LocateOptions = LocateOptions()
    skip_statistics: bool = False


DEFAULT_REQUEST_OPTIONS = LocateRequestOptions()


# The result of an observation, and its position update if it names a device.
type _Located = tuple[LocateResult, PositionUpdate | None]


class _BatchKey(NamedTuple):
    """What observations must have in common to share one estimator call."""

    site_id: int
    estimator: Estimator
    key_id: str
    options: LocateRequestOptions


class Locator:
    """The service behind every input format that locates scans."""

    def __init__(
        self,
        metadata_cache: MetadataCache,
        map_cache: RadioMapCache,
        write_queue: UpdateWriteQueue,
        capture_recorder: CaptureRecorder,
        signal_count_buffer: SignalCountBuffer,
    ) -> None:
        self._resolver = _EstimatorResolver(metadata_cache, map_cache)
        self._metadata_cache = metadata_cache
        self._write_queue = write_queue
        self._capture_recorder = capture_recorder
        self._statistics = _StatisticsRecorder(signal_count_buffer)
        self._batcher = _MicroBatcher(self._locate_micro_batch)

    async def ingest_observations(
        self,
        principal: Key,
        site_name: str,
        observations: Sequence[Observation],
        options: LocateRequestOptions = DEFAULT_REQUEST_OPTIONS,
        *,
        is_path: bool = False,
        on_results: Callable[[list[LocateResult]], None] | None = None,
        estimator: Estimator | None = None,
    ) -> list[LocateResult]:
        """Authorize and locate `observations`, and record the position of each that names a device.

        It returns after the positions are committed, or with `recorded` false if the database is unavailable.
        There is one result per observation, in order, all from one revision of the site. With `is_path`,
        the observations are one device's finished walk, each with `measured_at`, and are smoothed jointly.
        Otherwise, if `on_results` is given, it receives the results slice by slice and the returned list
        is empty, so that a large batch's results need not be in memory together. `estimator` replaces the
        site's own.
        """
        devices = [observation.device for observation in observations if observation.device is not None]
        if is_path and len(set(map(normalize_label, devices))) > 1:
            raise InvalidInput("scans: a path belongs to one device, but these scans name several devices")
        _authorize_observations(principal, site_name, devices, options)
        site, site_estimator = self._resolver.get_ready_estimator(
            site_name, options
        ) or await self._resolver.wait_for_estimator(site_name, options)
        estimator, received_at = estimator or site_estimator, time.time()
        if devices and self._metadata_cache.captures:
            await self._capture_recorder.record_scans(site, observations, received_at)

        batch_key = _BatchKey(site.id, estimator, principal.id, options)
        if is_path:
            located = await self._locate_path(batch_key, observations)
        elif len(observations) == 1:
            located = [await self._batcher.submit_observation(site, batch_key, observations[0])]
        else:
            located = []
            async for located_slice in self._locate_in_slices(site, batch_key, principal, observations):
                if on_results and not devices:
                    on_results([result for result, _ in located_slice])
                else:
                    located += located_slice
        if devices:
            updates = [update for _, update in located if update]
            batch = UpdateBatch(updates, received_at, principal.id, estimator)
            is_recorded = await self._write_queue.record_batch(site, batch)
            for result, update in located:
                if update:
                    result.recorded = is_recorded
        results = [result for result, _ in located]
        if on_results is None:
            return results
        for start in range(0, len(results), RESULTS_PER_SLICE):
            on_results(results[start : start + RESULTS_PER_SLICE])
            await asyncio.sleep(0)
        return []

    def _locate_micro_batch(
        self, site: Site, batch_key: _BatchKey, observations: Sequence[Observation]
    ) -> list[_Located]:
        return self._locate_slice(site, batch_key, observations, time.time(), len(observations))

    async def _locate_in_slices(
        self, site: Site, batch_key: _BatchKey, principal: Key, observations: Sequence[Observation]
    ) -> AsyncIterator[list[_Located]]:
        received_at, sample_limit = time.time(), get_counted_scan_limit(principal, len(observations))
        slice_size = _compute_slice_size(observations, batch_key.options.estimator_options)
        for start in range(0, len(observations), slice_size):
            yield self._locate_slice(
                site, batch_key, observations[start : start + slice_size], received_at, sample_limit - start
            )
            await asyncio.sleep(0)

    async def _locate_path(self, batch_key: _BatchKey, observations: Sequence[Observation]) -> list[_Located]:
        estimator = batch_key.estimator
        tracker_inputs = [
            TrackedObservation(observation.measured_at or 0.0, observation.signals, observation.steps)
            for observation in observations
        ]
        results = await asyncio.to_thread(
            locate_path, estimator, tracker_inputs, batch_key.options.estimator_options
        )
        self._statistics.count_results(results)
        return [
            (result, _make_update(observation, result, estimator, is_tracked=True))
            for observation, result in zip(observations, results, strict=True)
        ]

    def _locate_slice(
        self,
        site: Site,
        batch_key: _BatchKey,
        observations: Sequence[Observation],
        received_at: float,
        sample_limit: int,
    ) -> list[_Located]:
        """Make one estimator call. The first `sample_limit` scans may enter the map health statistics."""
        estimator, options = batch_key.estimator, batch_key.options
        codec = get_track_token_codec(site.track_secret, estimator.origin)
        tracker_inputs = [
            TrackedObservation(
                received_at if observation.measured_at is None else observation.measured_at,
                observation.signals,
                observation.steps,
                codec.decode(observation.track) if observation.track else None,
            )
            for observation in observations
        ]
        batch_result, tracks = locate_observations(estimator, tracker_inputs, options.estimator_options)
        if sample_limit > 0 and not options.skip_statistics:
            self._statistics.sample_signals(batch_key, observations[:sample_limit], batch_result)
        results, located = batch_result.answers, []
        self._statistics.count_results(results)
        for observation, entry, result, track in zip(
            observations, tracker_inputs, results, tracks, strict=True
        ):
            is_tracked = track is not None and entry.track is not None
            located.append((result, _make_update(observation, result, estimator, is_tracked)))
            result.track = codec.encode(track) if track else None
        return located


def _make_update(
    observation: Observation, result: LocateResult, estimator: Estimator, is_tracked: bool
) -> PositionUpdate | None:
    if observation.device is None:
        return None
    return PositionUpdate.from_observation(observation, result, estimator, is_tracked)


def _authorize_observations(
    principal: Key, site_name: str, devices: Sequence[str], options: LocateRequestOptions
) -> None:
    """Check the permissions that depend on the request's content, which a route's policy cannot see."""
    principal.require_scope("report" if devices else "locate")
    if principal.site is not None:
        principal.require_site(site_name)
    if principal.device is not None:
        for device in set(devices):
            principal.require_device(device)
    if options.estimator_options.explain:
        principal.require_scope("read")
        # An explanation lists reference points, which are the positions of every device's survey scans.
        principal.require_no_device_binding("explain")


def _compute_slice_size(observations: Sequence[Observation], options: LocateOptions) -> int:
    """Return how many observations to locate between two yields to the event loop."""
    if options.classic_k:
        return CLASSIC_SCANS_PER_SLICE
    total_cost = sum(
        SCAN_OVERHEAD_READINGS + len((observation.signals or EMPTY_SIGNALS).rssi)
        for observation in observations
    )
    return 1 + READINGS_PER_SLICE * len(observations) // (total_cost + 1)


class _EstimatorResolver:
    """Resolves a site name to the site and an estimator of the revision that the options require."""

    def __init__(self, metadata_cache: MetadataCache, map_cache: RadioMapCache) -> None:
        self._metadata_cache = metadata_cache
        self._map_cache = map_cache

    def get_ready_estimator(
        self, site_name: str, options: LocateRequestOptions
    ) -> tuple[Site, Estimator] | None:
        """Return None if the database must be queried or a radio map built first."""
        site = self._metadata_cache.sites.get(normalize_label(site_name))
        if site is None or (options.calibrated and not options.min_revision):
            return None
        revision = max(options.min_revision, site.revision) if options.calibrated else options.min_revision
        estimator = self._map_cache.get_ready_estimator(site, revision, options.calibrated)
        return None if estimator is None else (site, estimator)

    async def wait_for_estimator(
        self, site_name: str, options: LocateRequestOptions
    ) -> tuple[Site, Estimator]:
        """Refresh the site's metadata if it may be stale, and wait until its radio map is built."""
        site = await self._metadata_cache.get_site(site_name)
        if options.min_revision > site.revision:
            await self._metadata_cache.refresh()
        elif options.calibrated:
            await self._metadata_cache.try_refresh()
        site = await self._metadata_cache.get_site(site_name)
        if options.min_revision > site.revision:
            raise InvalidInput(f"min_revision: must not exceed the site's current revision {site.revision}")
        revision = site.revision if options.calibrated else options.min_revision
        return site, await self._map_cache.wait_for_estimator(site, revision, options.calibrated)


class _MicroBatcher:
    """Groups concurrent single-scan requests into one call of `locate_batch`, to share its fixed cost.

    No timer is involved: a batch closes when an event loop iteration adds nothing to it.
    """

    def __init__(self, locate_batch: Callable[[Site, _BatchKey, list[Observation]], list[_Located]]) -> None:
        self._locate_batch = locate_batch
        self._pending: dict[_BatchKey, tuple[Site, list[Observation], list[asyncio.Future[_Located]]]] = {}
        self._pending_count = 0

    def submit_observation(
        self, site: Site, batch_key: _BatchKey, observation: Observation
    ) -> asyncio.Future[_Located]:
        """Add `observation` to the open batch for `batch_key`, and return the future of its result."""
        loop = asyncio.get_running_loop()
        if not self._pending:
            loop.call_soon(self._flush_when_idle, 0)
        _, observations, futures = self._pending.get(batch_key) or self._pending.setdefault(
            batch_key, (site, [], [])
        )
        observations.append(observation)
        self._pending_count += 1
        future: asyncio.Future[_Located] = loop.create_future()
        futures.append(future)
        return future

    def _flush_when_idle(self, previous_count: int) -> None:
        if previous_count < self._pending_count < MAX_MICRO_BATCH_SIZE:
            asyncio.get_running_loop().call_soon(self._flush_when_idle, self._pending_count)
        else:
            self._flush_batches()

    def _flush_batches(self) -> None:
        batches, self._pending, self._pending_count = self._pending, {}, 0
        for batch_key, (site, observations, futures) in batches.items():
            try:
                results = self._locate_batch(site, batch_key, observations)
            except Exception as error:
                for future in futures:
                    if not future.cancelled():
                        future.set_exception(error)
            else:
                for future, result in zip(futures, results, strict=True):
                    if not future.cancelled():
                        future.set_result(result)


class _StatisticsRecorder:
    """Updates the Prometheus counters, and the signal counts from which map health is computed."""

    def __init__(self, signal_count_buffer: SignalCountBuffer) -> None:
        self._signal_count_buffer = signal_count_buffer

    def sample_signals(
        self, batch_key: _BatchKey, observations: Sequence[Observation], batch_result: BatchResult
    ) -> None:
        """Count the signals of `observations`, which are a prefix of those in `batch_result`."""
        scans = [observation.signals or EMPTY_SIGNALS for observation in observations]
        self._signal_count_buffer.add_scans(
            batch_key.site_id, batch_key.key_id, batch_key.estimator, scans, batch_result
        )

    def count_results(self, results: Sequence[LocateResult]) -> None:
        """Count the fixes, and the no-fixes by reason."""
        reasons = [result.reason for result in results if not result]
        metrics.fix_counter.inc(len(results) - len(reasons))
        for reason in reasons:
            metrics.no_fix_counter.labels(reason).inc()

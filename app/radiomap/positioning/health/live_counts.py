"""Counts of expected, missed and unknown access points in live scans. No scan is retained.

`LiveScanCounter` accumulates the counts in memory and drains them as `SignalCount` rows, which `drift`
analyzes.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from radiomap.domain.scans.signals import Signals
from radiomap.domain.signal_count import SignalCount
from radiomap.positioning.compiled import BoolArray, FloatArray, IntArray, compiled, fast_max
from radiomap.positioning.estimator import BatchResult, Estimator
from radiomap.positioning.health.drift import MIN_CONSECUTIVE_MISSES, FloorKey
from radiomap.positioning.matching.posterior import Posterior
from radiomap.positioning.radio_map.model import RadioMapModel
from radiomap.positioning.radio_map.reference_points import FingerprintMatrix
from radiomap.positioning.survey.readings import UNKNOWN_ACCESS_POINT, Readings
from radiomap.positioning.uncertainty.rejection import ACCEPTED

# Every device detects this RSSI. A weaker access point is neither expected nor counted as new.
MIN_RELIABLE_RSSI_DBM = -78.0
MIN_DETECTION_RATE = 0.5
# An access point is expected if this weighted fraction of the neighbors agree. Posterior weights are
# overconfident, so they are first raised to AGREEMENT_EXPONENT.
MIN_AGREEMENT, AGREEMENT_EXPONENT = 0.6, 0.5
# An unknown access point is stored only after this many detections, which excludes passing hotspots.
MIN_DETECTION_COUNT = 5
# Limits per source of scans, so that a source that sends random names cannot displace those of others.
MAX_UNKNOWN_ACCESS_POINTS = 5000
MAX_NEW_NAMES_PER_DAY = 2000
# A scan may be truncated, so only access points this far above its weakest reading are expected in it.
DETECTION_THRESHOLD_MARGIN_DB = 10.0
# Replacement candidates are ranked on an unknown access point's first detections since the last drain.
MAX_RSSI_SAMPLES, MAX_REPLACEMENT_CANDIDATES = 40, 3
# Standard deviation of a reading around its reference point's mean, from noise, device and position error.
RSSI_RESIDUAL_STD_DB = 10.0
# A reading of at least MIN_STRONG_RSSI_DBM is unexpected if it exceeds that access point's RSSI at every
# neighbor by UNEXPECTED_MARGIN_DB.
MIN_STRONG_RSSI_DBM, UNEXPECTED_MARGIN_DB = -72.0, 12.0
_UNDETECTED_DBM = -100.0

# A floor and an access point name.
_CountKey = tuple[FloorKey, str]


class _CountArrays(NamedTuple):
    """The counters that the compiled loops update. Scans are numbered from 1, and 0 means never.

    Per reference point: `fix_counts`.

    Per access point: `last_detection_scan` is the number of the last scan that detected it. `net_unexpected`
    is its unexpected minus its expected strong readings, and `last_unexpected_point` the reference point of
    the last unexpected one.

    Per entry of the fingerprint matrix: `expected` counts the scans that should have detected the access
    point, and `missed` those that did not, starting at scan number `miss_run_start`.
    """

    fix_counts: IntArray
    last_detection_scan: IntArray
    net_unexpected: IntArray
    last_unexpected_point: IntArray
    expected: IntArray
    missed: IntArray
    miss_run_start: IntArray


class _ModelCounts:
    """The counts for one radio map, whose reference point and access point indices they use."""

    def __init__(self, model: RadioMapModel) -> None:
        # No reference to `model` is kept, so that it is freed when a newer one replaces it.
        self._points, self._fingerprints = model.reference_points, model.fingerprints
        self._labels, self.access_points = model.labels, model.access_points
        sizes = (
            len(self._points.x),
            *[len(self.access_points)] * 3,
            *[len(self._fingerprints.access_point_indices)] * 3,
        )
        self.counts = _CountArrays(*(np.zeros(size, np.int32) for size in sizes))
        self.scan_count = 0
        self.samples: dict[_CountKey, list[tuple[int, float]]] = {}

    def get_floor(self, point_index: int) -> FloorKey:
        building, floor, _ = self._labels[self._points.label_indices[point_index]]
        return building or "", floor or ""

    def iter_fix_counts(self) -> Iterator[tuple[FloorKey, int]]:
        return (
            (self.get_floor(point_index), int(self.counts.fix_counts[point_index]))
            for point_index in np.flatnonzero(self.counts.fix_counts).tolist()
        )

    def iter_expected_counts(self) -> Iterator[tuple[FloorKey, str, float, float]]:
        """Yield (floor, access point, expected detections, misses since its last detection).

        Both counts are weighted by the detection rate at the reference point.
        """
        counts, fingerprints = self.counts, self._fingerprints
        point_indices = np.flatnonzero(counts.fix_counts)
        readings, entries = fingerprints.to_readings().select_scans(point_indices)
        entry_points = point_indices[readings.compute_scan_indices()]
        detection_rates = fingerprints.detection_rate[entries]
        is_current_run = (
            counts.miss_run_start[entries] > counts.last_detection_scan[readings.access_point_indices]
        )
        pair_keys = (
            self._points.floor_indices[entry_points].astype(np.int64) * len(self.access_points)
            + readings.access_point_indices
        )
        _, first_entries, pair_indices = np.unique(pair_keys, return_index=True, return_inverse=True)
        expected = np.bincount(pair_indices, detection_rates * counts.expected[entries])
        missed = np.bincount(pair_indices, detection_rates * counts.missed[entries] * is_current_run)
        for pair_index in np.flatnonzero(expected).tolist():
            name = self.access_points[readings.access_point_indices[first_entries[pair_index]]]
            floor = self.get_floor(entry_points[first_entries[pair_index]])
            yield floor, name, float(expected[pair_index]), float(missed[pair_index])

    def add_sample(self, key: _CountKey, point_index: int, rssi: float) -> None:
        """Record the reference point and RSSI (dBm) of a detection of the unknown access point `key`."""
        if key in self.samples or len(self.samples) < MAX_UNKNOWN_ACCESS_POINTS:
            samples = self.samples.setdefault(key, [])
            if len(samples) < MAX_RSSI_SAMPLES:
                samples.append((point_index, rssi))

    def find_replacement_candidates(self, key: _CountKey) -> Iterator[tuple[str, float]]:
        """Yield the undetected surveyed access points that best match the samples of `key`.

        Each comes with a similarity from 0 to 1: the mean Gaussian kernel of the RSSI differences.
        """
        point_indices, rssi = map(np.array, zip(*self.samples[key], strict=True))
        fingerprints, _ = self._fingerprints.to_readings().select_scans(point_indices)
        residuals_db = fingerprints.rssi - rssi[fingerprints.compute_scan_indices()]
        similarity = np.exp(-0.5 * (residuals_db / RSSI_RESIDUAL_STD_DB) ** 2)
        mean_similarities = np.bincount(
            fingerprints.access_point_indices,
            similarity * (self.counts.last_detection_scan[fingerprints.access_point_indices] == 0),
        ) / len(point_indices)
        best_indices = np.argsort(-mean_similarities)[:MAX_REPLACEMENT_CANDIDATES]
        return (
            (self.access_points[access_point_index], float(mean_similarities[access_point_index]))
            for access_point_index in best_indices
            if mean_similarities[access_point_index]
        )


class LiveScanCounter:
    """Accumulates one site's counts between calls of `drain_counts`."""

    def __init__(self) -> None:
        self._model_counts: dict[int, _ModelCounts] = {}
        self._unknown_counts: defaultdict[str, Counter[_CountKey]] = defaultdict(Counter)
        self._stored_today: defaultdict[str, set[_CountKey]] = defaultdict(set)
        self._day = 0

    @property
    def has_pending_counts(self) -> bool:
        return bool(self._model_counts)

    @property
    def is_idle(self) -> bool:
        """Whether the counter holds no state and can be discarded."""
        return not (
            self._model_counts or any(self._unknown_counts.values()) or any(self._stored_today.values())
        )

    def count_scans(
        self,
        source: str,
        estimator: Estimator,
        scans: Sequence[Signals],
        batch: BatchResult,
    ) -> None:
        """Count `scans`, whose results are the first `len(scans)` of `batch`.

        `source` identifies the sender, for the limits on unknown access points.
        """
        model = estimator.model
        if model is None or batch.matches is None or batch.uncertainties is None:
            return
        model_counts = self._model_counts.get(id(model.reference_points))
        if model_counts is None:
            model_counts = self._model_counts[id(model.reference_points)] = _ModelCounts(model)
        readings, posterior, estimates = batch.matches
        is_accepted = batch.uncertainties["decision"] == ACCEPTED
        point_indices = np.where(is_accepted, estimates["floor_point_index"], -1)[: len(scans)]
        _count_unexpected_readings(
            readings,
            point_indices,
            posterior,
            model.fingerprints,
            model.is_in_every_layer,
            model_counts.counts,
        )
        unknown_readings = _count_detections(
            readings,
            point_indices,
            posterior,
            model.access_point_bands,
            model.fingerprints,
            model_counts.scan_count,
            model_counts.counts,
        )
        model_counts.scan_count += len(scans)
        pending_counts = self._unknown_counts[source]
        capacity = max(MAX_UNKNOWN_ACCESS_POINTS - len(pending_counts), 0)
        for scan_index, reading_index, point_index in unknown_readings[:capacity].tolist():
            key = model_counts.get_floor(point_index), scans[scan_index].access_points[reading_index]
            pending_counts[key] += 1
            model_counts.add_sample(key, point_index, scans[scan_index].rssi[reading_index])

    def drain_counts(self, day: int) -> Iterable[SignalCount]:
        """Reset the counter and return its counts as rows for `day` (days since 1970, UTC).

        The reset is immediate. The rows are computed lazily, so another thread may consume them.
        """
        all_model_counts, self._model_counts = list(self._model_counts.values()), {}
        if day != self._day:
            self._day, self._stored_today = day, defaultdict(set)
        frequent_counts: Counter[_CountKey] = Counter()
        for source, pending_counts in self._unknown_counts.items():
            stored_keys = self._stored_today[source]
            for key in [key for key, count in pending_counts.items() if count >= MIN_DETECTION_COUNT]:
                count = pending_counts.pop(key)
                if key in stored_keys or len(stored_keys) < MAX_NEW_NAMES_PER_DAY:
                    stored_keys.add(key)
                    frequent_counts[key] += count
            if len(pending_counts) > MAX_UNKNOWN_ACCESS_POINTS // 2:
                pending_counts.clear()
        return chain(
            _generate_detection_rows(day, all_model_counts, frequent_counts),
            _generate_replacement_rows(day, all_model_counts, frequent_counts),
            _generate_relocation_rows(day, all_model_counts),
        )


def _generate_relocation_rows(day: int, all_model_counts: list[_ModelCounts]) -> Iterator[SignalCount]:
    """Yield each access point's unexpected minus expected strong readings. A negative count has no floor."""
    net_counts: Counter[_CountKey] = Counter()
    for model_counts in all_model_counts:
        for access_point_index in np.flatnonzero(model_counts.counts.net_unexpected).tolist():
            net_count = int(model_counts.counts.net_unexpected[access_point_index])
            floor = (
                model_counts.get_floor(model_counts.counts.last_unexpected_point[access_point_index])
                if net_count > 0
                else ("", "")
            )
            net_counts[floor, model_counts.access_points[access_point_index]] += net_count
    for (floor, name), net_count in net_counts.items():
        yield SignalCount(day, *floor, name, heard=net_count, instead_of=name)


def _generate_replacement_rows(
    day: int, all_model_counts: list[_ModelCounts], unknown_counts: dict[_CountKey, int]
) -> Iterator[SignalCount]:
    """Yield each unknown access point's detection count, weighted by its similarity to each candidate."""
    for key, count in unknown_counts.items():
        floor, name = key
        model_counts = next((counts for counts in all_model_counts if key in counts.samples), None)
        candidates = model_counts.find_replacement_candidates(key) if model_counts else ()
        for surveyed_name, similarity in candidates:
            yield SignalCount(day, *floor, name, heard=count * similarity, instead_of=surveyed_name)


def _generate_detection_rows(
    day: int, all_model_counts: list[_ModelCounts], unknown_counts: dict[_CountKey, int]
) -> Iterator[SignalCount]:
    """Yield detected, expected and missed counts by floor and access point. The name "" counts fixes."""
    detected: Counter[_CountKey] = Counter(unknown_counts)
    expected: defaultdict[_CountKey, float] = defaultdict(float)
    missed: defaultdict[str, defaultdict[FloorKey, float]] = defaultdict(lambda: defaultdict(float))
    detected_names: set[str] = set()
    for model_counts in all_model_counts:
        for floor, fix_count in model_counts.iter_fix_counts():
            detected[floor, ""] += fix_count
        last_detection_scan = model_counts.counts.last_detection_scan
        for access_point_index in np.flatnonzero(last_detection_scan).tolist():
            detected_names.add(model_counts.access_points[access_point_index])
            missed.pop(model_counts.access_points[access_point_index], None)
        for floor, name, expected_count, missed_count in model_counts.iter_expected_counts():
            expected[floor, name] += expected_count
            missed[name][floor] += missed_count
    for floor, name in expected.keys() | detected.keys():
        # Stored miss counts are summed over drains, so a short run after a detection is stored as 0.
        is_run_stored = name not in detected_names or sum(missed[name].values()) >= MIN_CONSECUTIVE_MISSES
        run_length = float(missed[name][floor]) if is_run_stored else 0
        yield SignalCount(day, *floor, name, detected[floor, name], expected[floor, name], run_length)


@compiled
def _count_detections(
    readings: Readings,
    point_indices: IntArray,
    posterior: Posterior,
    access_point_bands: IntArray,
    fingerprints: FingerprintMatrix,
    previous_scan_count: int,
    counts: _CountArrays,
) -> IntArray:
    """Add a batch's fixes, detections and misses to `counts`.

    `point_indices`, shape (scan_count,), is each fix's reference point, or -1 for a rejected scan. Returns
    shape (n, 3): the scan index, reading index and reference point index of each reliable reading of an
    unknown access point in an accepted scan.
    """
    unknown_readings = np.empty((len(readings.access_point_indices), 3), np.int64)
    unknown_count, agreement = 0, np.zeros(len(access_point_bands), np.float32)
    for scan_index, point_index in enumerate(point_indices):
        scan_number = previous_scan_count + scan_index + 1
        for entry in range(readings.row_offsets[scan_index], readings.row_offsets[scan_index + 1]):
            if readings.access_point_indices[entry] >= 0:
                counts.last_detection_scan[readings.access_point_indices[entry]] = scan_number
            elif (
                point_index >= 0
                and readings.access_point_indices[entry] == UNKNOWN_ACCESS_POINT
                and readings.rssi[entry] >= MIN_RELIABLE_RSSI_DBM
            ):
                unknown_readings[unknown_count] = (
                    scan_index,
                    entry - readings.row_offsets[scan_index],
                    point_index,
                )
                unknown_count += 1
        if point_index >= 0:
            counts.fix_counts[point_index] += 1
            entries = range(fingerprints.row_offsets[point_index], fingerprints.row_offsets[point_index + 1])
            _compute_agreement(entries, posterior, scan_index, access_point_bands, fingerprints, agreement)
            _count_expected(entries, scan_number, agreement, fingerprints, counts)
    return unknown_readings[:unknown_count]


@compiled
def _count_unexpected_readings(
    readings: Readings,
    point_indices: IntArray,
    posterior: Posterior,
    fingerprints: FingerprintMatrix,
    is_countable: BoolArray,
    counts: _CountArrays,
) -> None:
    """Add 1 to `counts.net_unexpected` for each unexpected strong reading, and -1 for each expected one.

    `is_countable`, shape (access_point_count,), is False for the access points to skip.
    """
    max_rssi = np.zeros(len(counts.net_unexpected), np.float32)
    row_offsets, access_points, fingerprint_rssi = (
        fingerprints.row_offsets,
        fingerprints.access_point_indices,
        fingerprints.rssi,
    )
    for scan_index, point_index in enumerate(point_indices):
        if point_index < 0 or posterior.features[scan_index]["is_constant_rssi"]:
            continue
        entries = range(readings.row_offsets[scan_index], readings.row_offsets[scan_index + 1])
        for entry in entries:
            max_rssi[max(readings.access_point_indices[entry], 0)] = _UNDETECTED_DBM
        for neighbor in posterior.reference_point_indices[scan_index]:
            for entry in range(np.uint64(row_offsets[neighbor]), np.uint64(row_offsets[neighbor + 1])):
                access_point = np.uint32(access_points[entry])
                max_rssi[access_point] = fast_max(max_rssi[access_point], fingerprint_rssi[entry])
        for entry in entries:
            access_point_index = readings.access_point_indices[entry]
            rssi = readings.rssi[entry] - posterior.features[scan_index]["rssi_offset_db"]
            if access_point_index >= 0 and is_countable[access_point_index] and rssi >= MIN_STRONG_RSSI_DBM:
                if rssi >= max_rssi[access_point_index] + UNEXPECTED_MARGIN_DB:
                    counts.net_unexpected[access_point_index] += 1
                    counts.last_unexpected_point[access_point_index] = point_index
                else:
                    counts.net_unexpected[access_point_index] -= 1


@compiled
def _compute_agreement(
    entries: range,
    posterior: Posterior,
    scan_index: int,
    access_point_bands: IntArray,
    fingerprints: FingerprintMatrix,
    agreement: FloatArray,
) -> None:
    """Set `agreement` to the weighted fraction of neighbors at which the scan would list an access point.

    Only the values for the access points in `entries` are valid. The best reference point alone is not
    enough, because a scan with few readings often matches the wrong one.
    """
    for entry in entries:
        agreement[fingerprints.access_point_indices[entry]] = 0
    weights = posterior.weights[scan_index] ** AGREEMENT_EXPONENT
    weights /= weights.sum()
    min_rssi = np.maximum(
        posterior.detection_threshold_dbm[scan_index]
        + DETECTION_THRESHOLD_MARGIN_DB
        - min(posterior.features[scan_index]["rssi_offset_db"], 0.0),
        MIN_RELIABLE_RSSI_DBM,
    )
    row_offsets, access_points, rssi = (
        fingerprints.row_offsets,
        fingerprints.access_point_indices,
        fingerprints.rssi,
    )
    for rank, neighbor in enumerate(posterior.reference_point_indices[scan_index]):
        weight = np.float32(weights[rank])
        for entry in range(np.uint64(row_offsets[neighbor]), np.uint64(row_offsets[neighbor + 1])):
            access_point = np.uint32(access_points[entry])
            agreement[access_point] += weight * np.float32(
                rssi[entry] >= min_rssi[access_point_bands[access_point]]
            )


@compiled
def _count_expected(
    entries: range,
    scan_number: int,
    agreement: FloatArray,
    fingerprints: FingerprintMatrix,
    counts: _CountArrays,
) -> None:
    """Count the access points in `entries` that scan `scan_number` should detect, and those it missed."""
    for entry in entries:
        access_point_index = fingerprints.access_point_indices[entry]
        if (
            fingerprints.detection_rate[entry] >= MIN_DETECTION_RATE
            and agreement[access_point_index] >= MIN_AGREEMENT
        ):
            counts.expected[entry] += 1
            if counts.miss_run_start[entry] <= counts.last_detection_scan[access_point_index]:
                counts.missed[entry], counts.miss_run_start[entry] = 0, scan_number
            counts.missed[entry] += counts.last_detection_scan[access_point_index] < scan_number

"""Scans as CSR arrays of readings, the bands of access points, and the marking of unusable readings."""

import struct
from array import array
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radiomap.domain.scans.access_point import BEACON_PREFIX
from radiomap.domain.scans.sentinels import (
    MAX_LIKELY_SENTINEL_DBM,
    MAX_POSSIBLE_SENTINEL_DBM,
    MIN_IMPLAUSIBLE_RSSI_DBM,
    MIN_SENTINEL_SAMPLE_SIZE,
    find_scan_sentinels,
)
from radiomap.domain.scans.signals import Signals
from radiomap.positioning.compiled import BoolArray, FloatArray, IntArray, compiled
from radiomap.positioning.survey.packing import AccessPointNameIndex, pack_doubles

# Wi-Fi of unknown frequency, the three Wi-Fi bands, and Bluetooth beacons. Bands matter because a device that
# reports nothing in one band may be unable to receive it.
UNKNOWN_WIFI_BAND, WIFI_2_4_GHZ, WIFI_5_GHZ, WIFI_6_GHZ, BEACON = range(5)
BAND_COUNT = BEACON + 1

_BAND_START_FREQUENCIES_MHZ = (2000, 4900, 5925)


def classify_bands(names: list[str], frequencies_mhz: list[float]) -> IntArray:
    """Return the band of each access point in `names`. A frequency of 0 means unknown."""
    is_beacon = np.array([name.startswith(BEACON_PREFIX) for name in names], bool)
    return np.where(
        is_beacon, BEACON, np.searchsorted(_BAND_START_FREQUENCIES_MHZ, frequencies_mhz, "right")
    ).astype(np.uint8)


# Phones add cached readings from earlier positions to a scan. The window starts at the fifth freshest
# reading, so a scan that is old as a whole, or except for its connected network, loses no reading.
FRESH_WINDOW_MS = 5000.0
MIN_FRESH_READING_COUNT = 5
# If no fresh reading is of a surveyed access point, the window is one scan interval of a throttled phone.
FALLBACK_WINDOW_MS = 30_000.0
# An older reading is always ignored, whatever else the scan holds.
MAX_READING_AGE_MS = 300_000.0

# The index of an access point that the survey lacks, and of a stale or sentinel reading.
UNKNOWN_ACCESS_POINT, IGNORED_READING = -1, -2


class Readings(NamedTuple):
    """A CSR matrix of RSSI in dBm. Scan i has the entries `row_offsets[i]:row_offsets[i + 1]`."""

    row_offsets: IntArray
    access_point_indices: IntArray
    rssi: FloatArray

    def select_scans(self, scan_indices: IntArray) -> tuple[Readings, IntArray]:
        """Return the scans `scan_indices`, and the indices of their entries in this matrix."""
        lengths = self.row_offsets[scan_indices + 1] - self.row_offsets[scan_indices]
        row_offsets = compute_row_offsets(lengths)
        entries = np.arange(row_offsets[-1]) + np.repeat(
            self.row_offsets[scan_indices] - row_offsets[:-1], lengths
        )
        return Readings(row_offsets, self.access_point_indices[entries], self.rssi[entries]), entries

    def filter_entries(self, mask: BoolArray) -> Readings:
        """Keep the entries where `mask` is True. A scan may become empty."""
        if mask.all():
            return self
        return Readings(
            compute_row_offsets(mask)[self.row_offsets], self.access_point_indices[mask], self.rssi[mask]
        )

    def drop_duplicates(self) -> Readings:
        """Keep a scan's first entry per access point. An alias shares the index of its access point."""
        pairs = (
            self.compute_scan_indices() * (int(self.access_point_indices.max(initial=0)) + 2)
            + self.access_point_indices
        )
        is_first = np.zeros(len(pairs), bool)
        is_first[np.unique(pairs, return_index=True)[1]] = True
        return self.filter_entries(is_first)

    def mask_strongest(self, count: int) -> BoolArray:
        """Return True at each scan's `count` strongest entries, to simulate a device that truncates scans."""
        scan_indices = self.compute_scan_indices()
        ranks = np.empty(len(scan_indices), np.int64)
        ranks[np.lexsort((-self.rssi, scan_indices))] = (
            np.arange(len(scan_indices)) - self.row_offsets[scan_indices]
        )
        return ranks < count

    def compute_scan_indices(self) -> IntArray:
        """Return the scan index of each entry."""
        return np.repeat(np.arange(len(self.row_offsets) - 1), np.diff(self.row_offsets))


def compute_row_offsets(lengths: IntArray | BoolArray | Sequence[int]) -> IntArray:
    """Return the CSR row offsets of rows with these `lengths`, with shape (len(lengths) + 1,)."""
    row_offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=row_offsets[1:])
    return row_offsets


def encode_scans(scans: Sequence[Signals], index: AccessPointNameIndex) -> Readings:
    """Convert `scans` to `Readings`, with access point indices from `index`."""
    return Readings(
        compute_row_offsets([len(signals.rssi) for signals in scans]),
        index.look_up_indices([signals.access_points for signals in scans]),
        _concatenate_buffers([pack_doubles(signals.rssi) for signals in scans]).astype(np.float32),
    )


def encode_usable_readings(
    scans: Sequence[Signals], index: AccessPointNameIndex, windows_ms: Sequence[float]
) -> Readings:
    """Like `encode_scans`, with sentinel and stale readings marked as `IGNORED_READING`."""
    readings = encode_scans(scans, index)
    mark_sentinel_readings(scans, readings)
    mark_stale_readings(scans, readings.row_offsets, readings.access_point_indices, windows_ms)
    return readings


def encode_distances(scans: Sequence[Signals]) -> FloatArray:
    """Return the range in meters of each reading of `scans`, concatenated, with NaN where there is none."""
    rows = [
        np.array(signals.distances_m, float) if signals.distances_m else np.full(len(signals.rssi), np.nan)
        for signals in scans
    ]
    return np.concatenate([np.zeros(0), *rows])


def encode_ranges(scans: Sequence[Signals], readings: Readings) -> Readings:
    """Return the ranges of the known access points in `readings`, with meters in place of RSSI."""
    distances_m = encode_distances(scans).astype(np.float32)
    return readings._replace(rssi=distances_m).filter_entries(
        (readings.access_point_indices >= 0) & ~np.isnan(distances_m)
    )


def _concatenate_buffers(buffers: Sequence[array[float]]) -> FloatArray:
    return np.frombuffer(bytearray().join(buffers))


def _pack_ages(ages_ms: Sequence[float | None]) -> array[float]:
    try:
        return pack_doubles(ages_ms)
    except struct.error:
        return pack_doubles([age or 0.0 for age in ages_ms])


def mark_stale_readings(
    scans: Sequence[Signals],
    row_offsets: IntArray,
    access_point_indices: IntArray,
    windows_ms: Sequence[float] = (),
    max_age_ms: float = MAX_READING_AGE_MS,
) -> None:
    """Set `access_point_indices` to `IGNORED_READING` at each scan's cached readings.

    `windows_ms` optionally replaces `FRESH_WINDOW_MS` for each scan. A scan without ages is unchanged.
    """
    if scans_with_ages := [index for index, signals in enumerate(scans) if signals.ages_ms]:
        packed_ages_ms = _concatenate_buffers(
            [_pack_ages(scans[index].ages_ms or ()) for index in scans_with_ages]
        )
        windows = np.array(windows_ms or [FRESH_WINDOW_MS] * len(scans), float)
        _mark_stale_scans(
            np.array(scans_with_ages), packed_ages_ms, row_offsets, access_point_indices, windows, max_age_ms
        )


@compiled
def _mark_stale_scans(
    scans_with_ages: IntArray,
    packed_ages_ms: FloatArray,
    row_offsets: IntArray,
    access_point_indices: IntArray,
    windows_ms: FloatArray,
    max_age_ms: float,
) -> None:
    for scan in scans_with_ages:
        scan_access_points = access_point_indices[row_offsets[scan] : row_offsets[scan + 1]]
        _mark_stale_entries(
            packed_ages_ms[: len(scan_access_points)], scan_access_points, windows_ms[scan], max_age_ms
        )
        packed_ages_ms = packed_ages_ms[len(scan_access_points) :]


@compiled
def _mark_stale_entries(
    packed_ages_ms: FloatArray, access_point_indices: IntArray, window_ms: float, max_age_ms: float
) -> None:
    freshest = np.full(MIN_FRESH_READING_COUNT, np.inf)
    for age in packed_ages_ms:
        if age < freshest[-1]:
            displaced = age
            for rank in range(MIN_FRESH_READING_COUNT):
                displaced, freshest[rank] = max(displaced, freshest[rank]), min(displaced, freshest[rank])
    limit_ms = min(freshest[-1] + window_ms, max_age_ms)
    known_count = 0
    for entry in range(len(packed_ages_ms)):
        known_count += (packed_ages_ms[entry] <= limit_ms) & (access_point_indices[entry] >= 0)
    if not known_count:
        limit_ms = min(max(limit_ms, freshest[-1] + FALLBACK_WINDOW_MS), max_age_ms)
    for entry in range(len(packed_ages_ms)):
        if packed_ages_ms[entry] > limit_ms:
            access_point_indices[entry] = IGNORED_READING


# `find_scan_sentinels` never takes a weak value for a sentinel if it is a smaller fraction of the scan.
_MIN_SENTINEL_FRACTION = 0.1


def mark_sentinel_readings(scans: Sequence[Signals], readings: Readings) -> None:
    """Mark missing-value sentinels in `readings` as `IGNORED_READING`, as an import does for a survey.

    A client may send a whole table row, with a sentinel for each undetected access point.
    """
    for scan in _may_contain_sentinels(readings).nonzero()[0].tolist():
        if sentinels := find_scan_sentinels(scans[scan]):
            entries = slice(readings.row_offsets[scan], readings.row_offsets[scan + 1])
            readings.access_point_indices[entries][
                np.isin(readings.rssi[entries], np.array(sentinels, np.float32))
            ] = IGNORED_READING


@compiled
def _may_contain_sentinels(scans: Readings) -> BoolArray:
    """Prefilter scans, with no false negatives: `find_scan_sentinels` costs as much as locating a scan."""
    is_candidate = np.zeros(len(scans.row_offsets) - 1, np.bool_)
    for scan in range(len(is_candidate)):
        rssi = scans.rssi[scans.row_offsets[scan] : scans.row_offsets[scan + 1]]
        min_count = max(2, _MIN_SENTINEL_FRACTION * len(rssi))
        implausible_count = likely_count = possible_count = min_rssi_count = 0
        for value in rssi:
            implausible_count = implausible_count + (value >= MIN_IMPLAUSIBLE_RSSI_DBM)
            likely_count = likely_count + (value <= MAX_LIKELY_SENTINEL_DBM)
            possible_count += value <= MAX_POSSIBLE_SENTINEL_DBM
        if possible_count >= MIN_SENTINEL_SAMPLE_SIZE:
            min_rssi = rssi.min()
            for value in rssi:
                min_rssi_count += value == min_rssi
        is_candidate[scan] = (
            implausible_count
            or likely_count >= min_count
            or min_rssi_count >= max(min_count, MIN_SENTINEL_SAMPLE_SIZE)
        )
    return is_candidate

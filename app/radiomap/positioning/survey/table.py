"""The survey as a table with one array per scan attribute, and the append-only log of its readings."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from radiomap.domain.sites.location import Location
from radiomap.positioning.compiled import BoolArray, ComplexArray, FloatArray, IntArray, compiled
from radiomap.positioning.survey.readings import UNKNOWN_ACCESS_POINT, Readings

# Spare capacity uses no physical memory until it is written to.
BUFFER_GROWTH_FACTOR = 1.5


class ReadingLog(NamedTuple):
    """Readings and access point indices in order of arrival, so that a write copies no reading.

    `frequencies_mhz` is 0 where unknown. It ends early if the last readings have no frequency.
    """

    readings: Readings
    is_fresh: BoolArray
    frequencies_mhz: IntArray


class ScanSummaries(NamedTuple):
    """For each scan: its reading count, its fresh reading count and its maximum RSSI in dBm.

    `content_hashes` is a hash of the scan's readings that is independent of their order.
    """

    reading_counts: IntArray
    fresh_reading_counts: IntArray
    max_rssi: FloatArray
    content_hashes: IntArray


class AccessPointUsage(NamedTuple):
    """For each access point of a log: whether a scan has it, and its last known frequency or 0.

    `frequency_row_ids` has the row id of the scan that gave the frequency.
    """

    is_used: BoolArray
    frequencies_mhz: IntArray
    frequency_row_ids: IntArray


class ReadingLogWriter:
    """Appends to growing buffers. A `ReadingLog` that it has returned never changes."""

    def __init__(self) -> None:
        dtypes = (np.int64, np.int32, np.float32, bool, np.uint16)
        self._buffers: list[Any] = [np.zeros(1, dtype) for dtype in dtypes]
        self._frequencies_mhz = np.zeros(0, np.uint16)
        self.scan_count = 0

    def append(
        self, readings: Readings, is_fresh: BoolArray, frequencies_mhz: Sequence[int] = ()
    ) -> ReadingLog:
        """Append the scans in `readings`, and return the whole log. The other arguments are per reading."""
        entry_count = self._buffers[0][self.scan_count]
        row_offsets = self._write_buffer(0, self.scan_count, readings.row_offsets + entry_count)
        access_points = self._write_buffer(1, entry_count, readings.access_point_indices)
        rssi = self._write_buffer(2, entry_count, readings.rssi)
        if frequencies_mhz:
            self._frequencies_mhz = self._write_buffer(4, entry_count, frequencies_mhz)
        self.scan_count = len(row_offsets) - 1
        return ReadingLog(
            Readings(row_offsets, access_points, rssi),
            self._write_buffer(3, entry_count, is_fresh),
            self._frequencies_mhz,
        )

    def _write_buffer(self, buffer_index: int, start: int, values: Any) -> Any:
        """Write `values` at `start`, and return the buffer up to their end. Unwritten entries are 0."""
        end, old_buffer = start + len(values), self._buffers[buffer_index]
        if end > len(old_buffer):
            old_values = old_buffer[:start]
            self._buffers[buffer_index] = np.zeros(int(BUFFER_GROWTH_FACTOR * end), old_buffer.dtype)
            self._buffers[buffer_index][: len(old_values)] = old_values
        self._buffers[buffer_index][start:end] = values
        return self._buffers[buffer_index][:end]


@compiled
def record_access_point_usage(
    log: ReadingLog, scan_indices: IntArray, row_ids: IntArray, usage: AccessPointUsage
) -> None:
    """Update `usage` with the scans `scan_indices` of `log`. The frequency of the highest row id is kept."""
    log_offsets, log_access_points, _ = log.readings
    for index, scan in enumerate(scan_indices):
        for entry in range(log_offsets[scan], log_offsets[scan + 1]):
            access_point = log_access_points[entry]
            usage.is_used[access_point] = True
            if (
                entry < len(log.frequencies_mhz)
                and log.frequencies_mhz[entry]
                and row_ids[index] >= usage.frequency_row_ids[access_point]
            ):
                usage.frequencies_mhz[access_point] = log.frequencies_mhz[entry]
                usage.frequency_row_ids[access_point] = row_ids[index]


@compiled
def gather_readings(
    log: ReadingLog, scan_indices: IntArray, index_map: IntArray, capacity: int, only_fresh: bool
) -> Readings:
    """Copy the scans `scan_indices` out of `log`, which have at most `capacity` readings in all.

    Access point index i becomes `index_map[i]`, and a reading that maps to `UNKNOWN_ACCESS_POINT` is dropped.
    """
    log_offsets, log_access_points, log_rssi = log.readings
    row_offsets, end = np.zeros(len(scan_indices) + 1, np.int64), np.uint64(0)
    access_points, rssi = np.empty(capacity, np.int32), np.empty(capacity, np.float32)
    for index, scan in enumerate(scan_indices):
        for entry in range(np.uint64(log_offsets[scan]), np.uint64(log_offsets[scan + 1])):
            if index_map[log_access_points[entry]] != UNKNOWN_ACCESS_POINT and (
                log.is_fresh[entry] or not only_fresh
            ):
                access_points[end], rssi[end] = index_map[log_access_points[entry]], log_rssi[entry]
                end += np.uint64(1)
        row_offsets[index + 1] = end
    return Readings(row_offsets, access_points[:end], rssi[:end])


@compiled
def summarize_scans(
    log: ReadingLog, scan_indices: IntArray, index_map: IntArray, name_hashes: IntArray
) -> ScanSummaries:
    """Summarize the scans that `gather_readings` would return. `name_hashes` uses the mapped indices."""
    log_offsets, log_access_points, log_rssi = log.readings
    reading_counts = np.zeros(len(scan_indices), np.int32)
    fresh_counts = np.zeros(len(scan_indices), np.int32)
    max_rssi = np.full(len(scan_indices), -np.inf, np.float32)
    content_hashes = np.zeros(len(scan_indices), np.int64)
    for index, scan in enumerate(scan_indices):
        for entry in range(np.uint64(log_offsets[scan]), np.uint64(log_offsets[scan + 1])):
            access_point = index_map[log_access_points[entry]]
            if access_point != UNKNOWN_ACCESS_POINT:
                reading_counts[index] += 1
                fresh_counts[index] += log.is_fresh[entry]
                max_rssi[index] = max(max_rssi[index], log_rssi[entry])
                content_hashes[index] += name_hashes[access_point] * (
                    2 * int(log_rssi[entry] * 1000) - 2 + log.is_fresh[entry]
                )
    return ScanSummaries(reading_counts, fresh_counts, max_rssi, content_hashes)


PER_SCAN_FIELDS = (
    "label_indices",
    "x",
    "y",
    "walk_indices",
    "device_indices",
    "timestamps",
    "row_ids",
    "log_indices",
    "reading_counts",
    "max_rssi",
    "content_hashes",
    "is_duplicate",
    "source",
    "sample_weights",
    "displacements",
    "step_counts",
    "step_durations_s",
    "has_erratic_steps",
)


class PositionSource(IntEnum):
    """How a scan's location was obtained. Calibration and accuracy reports use only `MEASURED` scans."""

    MEASURED = 0
    ESTIMATED = 1


class LocationLabels(NamedTuple):
    building: str | None
    floor: str | None
    room: str | None


@dataclass(frozen=True, eq=False)
class Survey:
    """A site's scans, with one array entry per scan, sorted by labels, position and content.

    The order is independent of arrival, so the same scans always give the same answers. `access_points` and
    `labels` are sorted too. `x` and `y` are in meters, and NaN unless `has_coordinates`. `timestamps` are
    Unix seconds, or 0 if unknown. `row_ids` are the caller's identifiers.
    """

    access_points: list[str]
    access_point_index_by_name: dict[str, int]
    access_point_bands: IntArray
    labels: list[LocationLabels]
    reading_log: ReadingLog
    # Maps the log's access point indices to this survey's, or to UNKNOWN_ACCESS_POINT if it has none.
    log_to_survey_indices: IntArray
    label_indices: IntArray
    x: FloatArray
    y: FloatArray
    walk_indices: IntArray
    device_indices: IntArray
    timestamps: FloatArray
    row_ids: IntArray
    # The scan's index in `reading_log`, and three fields of its `ScanSummaries`.
    log_indices: IntArray
    reading_counts: IntArray
    max_rssi: FloatArray
    content_hashes: IntArray
    # True if another scan with the same location, source and readings takes precedence.
    is_duplicate: BoolArray
    # `PositionSource` values, and each scan's positive weight in the radio map: 1 by default.
    source: IntArray
    sample_weights: FloatArray
    # The sum (x + iy in meters) and count of the steps since the walk's previous scan. -1 if not counted.
    displacements: ComplexArray
    step_counts: IntArray
    step_durations_s: FloatArray
    has_erratic_steps: BoolArray
    # Like `reading_log`, with round-trip-time ranges in meters in place of RSSI.
    range_log: ReadingLog
    # The names that `walk_indices` and `device_indices` refer to.
    tags: Sequence[str] = ()
    # Places the survey's walks without waypoints again, against a subset of its measured scans.
    add_estimated_scans: Callable[[Survey], Survey] | None = None
    # Whether scans were given in degrees, so that x and y move with the origin.
    has_geographic_coordinates: bool = False
    # The access points that a rule excludes.
    excluded_access_points: frozenset[str] = frozenset()

    def __len__(self) -> int:
        return len(self.label_indices)

    @property
    def nbytes(self) -> int:
        return (
            9 * (len(self.reading_log.is_fresh) + len(self.range_log.is_fresh))
            + self.reading_log.frequencies_mhz.nbytes
            + 110 * len(self)
            + 150 * len(self.access_points)
        )

    @property
    def has_coordinates(self) -> BoolArray:
        """Shape (scan_count,): False for a scan that has only a room label."""
        return ~np.isnan(self.x)

    @property
    def is_unplaced(self) -> BoolArray:
        """Shape (scan_count,): True for a scan of a walk whose position has not been estimated yet."""
        is_estimated: BoolArray = self.source == PositionSource.ESTIMATED
        return is_estimated & ~self.has_coordinates

    @property
    def total_reading_count(self) -> int:
        return int(self.reading_counts.sum())

    def gather_readings(self, *, only_fresh: bool = False) -> Readings:
        """Copy the scans' readings out of the log, without the stale ones if `only_fresh`."""
        return gather_readings(
            self.reading_log,
            self.log_indices,
            self.log_to_survey_indices,
            self.total_reading_count,
            only_fresh,
        )

    def gather_ranges(self) -> Readings:
        """Copy the scans' fresh ranges out of the log, with meters in place of RSSI."""
        capacity = int(np.diff(self.range_log.readings.row_offsets)[self.log_indices].sum())
        return gather_readings(self.range_log, self.log_indices, self.log_to_survey_indices, capacity, True)

    def select_scans(self, scan_indices: IntArray) -> Survey:
        """Return the scans `scan_indices`, with the label and access point indices unchanged."""
        fields: dict[str, Any] = {name: getattr(self, name)[scan_indices] for name in PER_SCAN_FIELDS}
        return replace(self, **fields)

    def select_measured_scans(self) -> Survey:
        """Return the scans whose `source` is `PositionSource.MEASURED`."""
        is_measured = self.source == PositionSource.MEASURED
        return self if is_measured.all() else self.select_scans(np.flatnonzero(is_measured))

    def drop_duplicates(self) -> Survey:
        return self.select_scans(np.flatnonzero(~self.is_duplicate)) if self.is_duplicate.any() else self

    def get_location(self, scan_index: int) -> Location:
        return make_location(
            self.labels[self.label_indices[scan_index]], self.x[scan_index], self.y[scan_index]
        )

    def embed_positions(self, gap_m: float) -> FloatArray:
        """Apply the function `embed_positions` to the scans, giving shape (scan_count, 3)."""
        return embed_positions(
            self.x, self.y, self.label_indices, self.compute_floor_indices()[self.label_indices], gap_m
        )

    def compute_floor_indices(self) -> IntArray:
        """Return the index of each label's (building, floor) pair, with shape (label_count,)."""
        index_by_floor: dict[tuple[str | None, ...], int] = {}
        return np.array(
            [index_by_floor.setdefault(labels[:2], len(index_by_floor)) for labels in self.labels], np.int32
        )

    def compute_building_indices(self) -> IntArray:
        """Return the index of each label's building, with shape (label_count,)."""
        return np.unique([labels.building or "" for labels in self.labels], return_inverse=True)[1]

    def mask_room_labels(self) -> BoolArray:
        """Return whether each label names a room, with shape (label_count,)."""
        return np.array([labels.room is not None for labels in self.labels], bool)

    def mask_location_starts(self) -> BoolArray:
        """Return True at each scan whose labels, position or source differ from the previous scan's."""
        x, y = np.nan_to_num(self.x, nan=np.inf), np.nan_to_num(self.y, nan=np.inf)
        is_start = np.ones(len(self), bool)
        is_start[1:] = (
            (self.label_indices[1:] != self.label_indices[:-1]) | (x[1:] != x[:-1]) | (y[1:] != y[:-1])
        )
        is_start[1:] |= self.source[1:] != self.source[:-1]
        return is_start


def make_location(labels: LocationLabels, x: float, y: float) -> Location:
    """Build a `Location` rounded to millimeters, or without coordinates if `x` is NaN."""
    if math.isnan(x):
        return Location(None, None, None, None, *labels)
    return Location(round(float(x), 3), round(float(y), 3), None, None, *labels)


def embed_positions(
    x: FloatArray, y: FloatArray, label_indices: IntArray, floor_indices: IntArray, gap_m: float
) -> FloatArray:
    """Return positions of shape (n, 3), whose third axis separates floors and room-only labels by `gap_m`."""
    layer = np.where(np.isnan(x), -1 - label_indices, floor_indices) * gap_m
    return np.column_stack([np.nan_to_num(x), np.nan_to_num(y), layer])

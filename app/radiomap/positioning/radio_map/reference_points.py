"""Reference points, each the merged survey scans of one location, and a spatial index over them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radiomap.positioning.compiled import BoolArray, FloatArray, IntArray, compiled
from radiomap.positioning.survey.readings import Readings
from radiomap.positioning.survey.table import LocationLabels, Survey

# RSSI varies within a room, so a room-only location's scans are split by time into up to this many reference
# points.
MAX_POINTS_PER_ROOM = 24
NO_ROOM = -1
# RSSI is clipped here. A higher value means only contact with the access point, or a driver fault.
MAX_RSSI_DBM = -20.0
ZERO_STRENGTH_DBM = -100.0


class ReferencePoints(NamedTuple):
    """Attributes of the reference points. Every array has shape (point_count,).

    `label_indices` index `Survey.labels`, `floor_indices` number the (building, floor) pairs, and
    `room_indices` number the room names, with `NO_ROOM` for none. `x` and `y` are in meters, and valid only
    where `has_coordinates`. `matches_any_floor` is True for a point without a floor, or without a building
    where other points have one.

    `source` holds `PositionSource` values. `sample_weights` is the mean weight of each point's scans, which
    scales the point's prior and its contribution to the signal model.
    """

    label_indices: IntArray
    floor_indices: IntArray
    x: FloatArray
    y: FloatArray
    room_indices: IntArray
    matches_any_floor: BoolArray
    has_coordinates: BoolArray
    source: IntArray
    sample_weights: FloatArray


class FingerprintMatrix(NamedTuple):
    """A CSR matrix with a row per reference point, and an entry per access point detected there.

    `detection_rate` is the fraction of the point's scans that detect the access point, `rssi` is the mean
    over those scans in dBm, and `strength` is the mean of `rssi_to_strength` over all of the point's scans,
    with 0 where undetected. Scans count by their sample weights.
    """

    row_offsets: IntArray
    access_point_indices: IntArray
    detection_rate: FloatArray
    rssi: FloatArray
    strength: FloatArray

    def to_readings(self) -> Readings:
        """View each reference point as one scan of its mean RSSI values."""
        return Readings(self.row_offsets, self.access_point_indices, self.rssi)


def make_reference_points(first_scans: Survey, sample_weights: FloatArray) -> ReferencePoints:
    """Take each point's location and source from `first_scans`, which holds one scan per point."""
    all_labels, label_indices = first_scans.labels, first_scans.label_indices
    index_by_room: dict[str, int] = {}
    room_indices = [
        NO_ROOM if labels.room is None else index_by_room.setdefault(labels.room, len(index_by_room))
        for labels in all_labels
    ]
    lacks_floor = np.array([labels.floor is None for labels in all_labels])[label_indices]
    lacks_building = np.array([labels.building is None for labels in all_labels])[label_indices]
    return ReferencePoints(
        label_indices=label_indices,
        floor_indices=first_scans.compute_floor_indices()[label_indices],
        x=first_scans.x,
        y=first_scans.y,
        room_indices=np.array(room_indices, np.int32)[label_indices],
        matches_any_floor=lacks_floor | (lacks_building & ~lacks_building.all()),
        has_coordinates=first_scans.has_coordinates,
        source=first_scans.source,
        sample_weights=sample_weights,
    )


def average_fingerprints(survey: Survey, scan_offsets: IntArray) -> FingerprintMatrix:
    """Average the fresh readings of scans `scan_offsets[i]:scan_offsets[i + 1]` into row i."""
    readings = survey.gather_readings(only_fresh=True)
    size = len(readings.access_point_indices)
    value_arrays = (np.empty(size, np.float32) for _ in range(3))
    fingerprints = FingerprintMatrix(
        np.zeros(len(scan_offsets), np.int64), np.empty(size, np.int32), *value_arrays
    )
    _fill_fingerprints(readings, survey.sample_weights, scan_offsets, len(survey.access_points), fingerprints)
    return FingerprintMatrix(
        fingerprints.row_offsets,
        *(values[: fingerprints.row_offsets[-1]].copy() for values in fingerprints[1:]),  # type: ignore[arg-type]
    )


def find_first_scan_indices(survey: Survey) -> IntArray:
    """Return the index in `survey` of each reference point's first scan."""
    is_first = survey.mask_location_starts()
    scan_offsets = np.append(np.flatnonzero(is_first), len(survey))
    for location in np.flatnonzero(~survey.has_coordinates[scan_offsets[:-1]]):
        is_first[
            np.linspace(
                scan_offsets[location], scan_offsets[location + 1], MAX_POINTS_PER_ROOM, False, dtype=int
            )
        ] = True
    return np.flatnonzero(is_first)


@compiled
def rssi_to_strength(rssi: float) -> float:
    """Convert dBm to the "powed" representation that the Sørensen distance compares.

    Both are from Torres-Sospedra et al., Expert Systems with Applications 42(23), 2015.
    It is ((rssi - ZERO_STRENGTH_DBM) / 60) ^ 1.5, with the difference at least 1 dB.
    """
    normalized = max(min(rssi, MAX_RSSI_DBM) - ZERO_STRENGTH_DBM, 1.0) / 60
    return normalized * math.sqrt(normalized)


@compiled
def convert_to_strengths(rssi: FloatArray) -> FloatArray:
    """Apply `rssi_to_strength` to each of `rssi`, with 0 for -inf."""
    return np.array([rssi_to_strength(value) if value > -np.inf else 0.0 for value in rssi], np.float32)


@compiled
def _fill_fingerprints(
    readings: Readings,
    scan_weights: FloatArray,
    scan_offsets: IntArray,
    access_point_count: int,
    out: FingerprintMatrix,
) -> None:
    # By access point: weighted sums over one reference point's scans, and the last scan that was counted.
    weight_sums, rssi_sums = np.zeros(access_point_count), np.zeros(access_point_count)
    strength_sums, last_scans = np.zeros(access_point_count), np.full(access_point_count, -1)
    end = 0
    for point in range(len(scan_offsets) - 1):
        total_weight = 0.0
        for scan in range(scan_offsets[point], scan_offsets[point + 1]):
            weight = scan_weights[scan]
            total_weight += weight
            for entry in range(readings.row_offsets[scan], readings.row_offsets[scan + 1]):
                access_point, rssi = readings.access_point_indices[entry], readings.rssi[entry]
                # An access point and its declared replacement may both be in one scan.
                if last_scans[access_point] == scan:
                    continue
                if weight_sums[access_point] == 0:
                    out.access_point_indices[end] = access_point
                    end += 1
                weight_sums[access_point] += weight
                rssi_sums[access_point] += weight * rssi
                strength_sums[access_point] += weight * rssi_to_strength(rssi)
                last_scans[access_point] = scan
        for entry in range(out.row_offsets[point], end):
            access_point = out.access_point_indices[entry]
            out.detection_rate[entry] = weight_sums[access_point] / total_weight
            out.rssi[entry] = rssi_sums[access_point] / weight_sums[access_point]
            out.strength[entry] = strength_sums[access_point] / total_weight
            weight_sums[access_point] = rssi_sums[access_point] = strength_sums[access_point] = 0
        out.row_offsets[point + 1] = end


SEARCH_RADIUS_SIGMAS = 3.0
# The standard deviation of the area that one reference point represents.
REFERENCE_POINT_STD_M = 1.0


class NearbyReferencePoints(NamedTuple):
    """The reference points near a position, with weights that sum to 1."""

    reference_point_indices: IntArray
    weights: FloatArray


class ReferencePointSpatialIndex:
    """A range query over reference points, which gives a track its room and zones between scans."""

    def __init__(
        self, points: ReferencePoints, labels: Sequence[LocationLabels], log_prior: FloatArray
    ) -> None:
        order = np.lexsort((points.x, points.floor_indices))
        order = order[points.has_coordinates[order]]
        # One row per reference point, sorted by floor and then by x: x, y, prior and index.
        table = np.column_stack([points.x, points.y, np.exp(log_prior), np.arange(len(points.x))])[order]
        floor_starts = np.unique(points.floor_indices[order], return_index=True)[1]
        self._table_by_floor = {
            labels[points.label_indices[order[start]]][:2]: floor_table
            for start, floor_table in zip(floor_starts, np.split(table, floor_starts[1:]), strict=False)
        }

    def find_nearby_points(
        self, building: str | None, floor: str | None, x: float, y: float, radius_m: float
    ) -> NearbyReferencePoints:
        """Weight the points of one floor around (`x`, `y`), whose 68% accuracy radius is `radius_m`."""
        return NearbyReferencePoints(
            *_compute_nearby_weights(
                self._table_by_floor.get((building, floor), _EMPTY_TABLE), x, y, radius_m
            )
        )


_EMPTY_TABLE = np.zeros((0, 4))


@compiled
def _compute_nearby_weights(
    table: FloatArray, x: float, y: float, radius_m: float
) -> tuple[IntArray, FloatArray]:
    """Weight each point by its prior times the overlap of its Gaussian with the position's Gaussian."""
    variance = (radius_m / 1.5) ** 2 + REFERENCE_POINT_STD_M**2
    search_radius = SEARCH_RADIUS_SIGMAS * math.sqrt(variance)
    start = np.searchsorted(table[:, 0], x - search_radius)
    end = np.searchsorted(table[:, 0], x + search_radius)
    point_indices, weights, count = np.empty(end - start, np.int64), np.empty(end - start), 0
    for row in range(start, end):
        squared_distance = (table[row, 0] - x) ** 2 + (table[row, 1] - y) ** 2
        if squared_distance < search_radius**2:
            point_indices[count] = table[row, 3]
            weights[count] = table[row, 2] * math.exp(-squared_distance / (2 * variance))
            count += 1
    return point_indices[:count], weights[:count] / weights[:count].sum()

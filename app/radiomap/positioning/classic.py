"""Textbook kNN, exact: Euclidean distance in dBm to every survey scan."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy import sparse

from radiomap.positioning.compiled import FloatArray, IntArray, compiled
from radiomap.positioning.survey.packing import AccessPointNameIndex
from radiomap.positioning.survey.readings import UNKNOWN_ACCESS_POINT, Readings
from radiomap.positioning.survey.table import LocationLabels, Survey

MISSING_RSSI_DBM = -105.0
# The search skips survey scans in blocks of this size, if none of them can be among the nearest.
SEARCH_BLOCK_SIZE = 256


class MajorityVote(NamedTuple):
    """The kNN result. `x` and `y` are in meters, and NaN unless `has_coordinates`."""

    labels: LocationLabels
    x: float
    y: float
    floor_vote_fraction: float
    room_vote_fraction: float
    has_coordinates: bool


class ClassicKnn:
    """Brute-force kNN over survey scans. Ties go to the first by building, floor, room, x, y and time."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._has_coordinates = survey.has_coordinates
        self.name_index = AccessPointNameIndex(survey.access_point_index_by_name, UNKNOWN_ACCESS_POINT)
        row_offsets, access_points, rssi = self._normalize_readings(survey.gather_readings())
        shape = (len(survey), len(survey.access_points))
        inverted_index = sparse.csr_array(
            (rssi - MISSING_RSSI_DBM, access_points, row_offsets), shape
        ).tocsc()
        # The transposed survey: a row per access point, whose `access_point_indices` hold scan indices.
        self._inverted_index = Readings(
            inverted_index.indptr.astype(np.int64),
            inverted_index.indices.astype(np.int32),
            inverted_index.data,
        )
        self._squared_norms = np.bincount(inverted_index.indices, inverted_index.data**2, len(survey)).astype(
            float
        )

    def _normalize_readings(self, readings: Readings) -> Readings:
        has_replacements = len(self._survey.access_point_index_by_name) > len(self._survey.access_points)
        # Rounding removes the float32 representation error, so that equal distances stay equal.
        readings = readings._replace(rssi=readings.rssi.astype(np.float64).round(4))
        return readings.drop_duplicates() if has_replacements else readings

    def find_nearest_scans(
        self, scans: Readings, k: int, searched_indices: IntArray | None = None
    ) -> tuple[IntArray, FloatArray]:
        """Return the indices of the `k` nearest survey scans and their distances in dB, in ascending order.

        Only the survey scans `searched_indices` are searched, by default all. Both results have shape
        (scan_count, min(k, searched scan count)).
        """
        squared_norms, searched_count = self._squared_norms, len(self._survey)
        if searched_indices is not None:
            squared_norms, searched_count = np.full(len(self._survey), np.inf), len(searched_indices)
            squared_norms[searched_indices] = self._squared_norms[searched_indices]
        shape = (len(scans.row_offsets) - 1, min(k, searched_count))
        nearest, squared_distances = np.zeros(shape, np.int64), np.full(shape, np.inf)
        _search_nearest(
            self._normalize_readings(scans),
            self._inverted_index,
            squared_norms,
            nearest,
            squared_distances,
        )
        return nearest, np.sqrt(squared_distances / 1e6)

    def compute_majority_vote(self, scan_indices: IntArray) -> MajorityVote:
        """Vote on each label separately. `scan_indices` is nearest first, and the nearer wins a tie."""
        labels = [self._survey.labels[label] for label in self._survey.label_indices[scan_indices].tolist()]
        building, floor, room = (Counter(votes).most_common(1)[0] for votes in zip(*labels, strict=True))
        with_coordinates = scan_indices[self._has_coordinates[scan_indices]]
        x, y = (_compute_mean(axis[with_coordinates].tolist()) for axis in (self._survey.x, self._survey.y))
        return MajorityVote(
            LocationLabels(building[0], floor[0], room[0]),
            x,
            y,
            floor[1] / len(labels),
            room[1] / len(labels),
            len(with_coordinates) > 0,
        )


def _compute_mean(values: list[float]) -> float:
    return sum(values) / len(values) if values else math.nan


@compiled
def _search_nearest(
    scans: Readings,
    inverted_index: Readings,
    squared_norms: FloatArray,
    nearest: IntArray,
    squared_distances: FloatArray,
) -> None:
    """Fill `nearest` and `squared_distances`, using |s - q|² = |s|² + |q|² - 2 s·q.

    Squared distances are rounded to integer multiples of 1e-6, so that rounding errors cannot break a tie.
    """
    survey_scan_count, last_rank = len(squared_norms), nearest.shape[1] - 1
    block_count = -(-survey_scan_count // SEARCH_BLOCK_SIZE)
    # By block: the minimum of `squared_norms`, and whether a scan may share an access point with the query.
    min_squared_norms, is_modified = np.full(block_count, np.inf), np.zeros(block_count, np.bool_)
    for survey_scan, squared_norm in enumerate(squared_norms):
        block = survey_scan // SEARCH_BLOCK_SIZE
        min_squared_norms[block] = min(min_squared_norms[block], squared_norm)
    partial_sums = squared_norms.copy()
    row_offsets, survey_scans, survey_values = inverted_index
    for scan in range(len(nearest)):
        query_squared_norm = 0.0
        for entry in range(scans.row_offsets[scan], scans.row_offsets[scan + 1]):
            access_point, value = scans.access_point_indices[entry], scans.rssi[entry] - MISSING_RSSI_DBM
            if access_point >= 0:
                query_squared_norm += value * value
                first, end = row_offsets[access_point], row_offsets[access_point + 1]
                for index in range(np.uint64(first), np.uint64(end)):
                    partial_sums[np.uint32(survey_scans[index])] -= 2 * value * survey_values[index]
                if first < end:
                    # A row's scan indices are in ascending order.
                    first_block = survey_scans[first] // SEARCH_BLOCK_SIZE
                    is_modified[first_block : survey_scans[end - 1] // SEARCH_BLOCK_SIZE + 1] = True
        for block in range(block_count):
            min_squared_distance = _round_squared_distance(min_squared_norms[block] + query_squared_norm)
            if not is_modified[block] and min_squared_distance >= squared_distances[scan, last_rank]:
                continue
            is_modified[block], start = False, block * SEARCH_BLOCK_SIZE
            for survey_scan in range(start, min(start + SEARCH_BLOCK_SIZE, survey_scan_count)):
                squared_distance = _round_squared_distance(partial_sums[survey_scan] + query_squared_norm)
                partial_sums[survey_scan] = squared_norms[survey_scan]
                if squared_distance < squared_distances[scan, last_rank]:
                    rank = last_rank
                    while rank and squared_distance < squared_distances[scan, rank - 1]:
                        nearest[scan, rank] = nearest[scan, rank - 1]
                        squared_distances[scan, rank] = squared_distances[scan, rank - 1]
                        rank -= 1
                    nearest[scan, rank], squared_distances[scan, rank] = survey_scan, squared_distance


@compiled
def _round_squared_distance(squared_distance: float) -> float:
    """Return `squared_distance` as a nonnegative integer multiple of 1e-6."""
    return max(float(np.rint(squared_distance * 1e6)), 0.0)

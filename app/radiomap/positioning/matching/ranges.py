"""Round-trip-time ranges as part of the fingerprint.

A range has a bias of its own at each access point and behind each wall, so it is compared with the ranges
that the survey measured, not with a geometric distance. RSSI still decides the floor and outlier rejection.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from radiomap.positioning.compiled import FloatArray, IntArray, Record, RecordArray, compiled
from radiomap.positioning.matching.posterior import Posterior, select_top_k
from radiomap.positioning.radio_map.reference_points import ReferencePoints
from radiomap.positioning.survey.readings import Readings, compute_row_offsets
from radiomap.positioning.survey.table import Survey

# The scale of a range's Student's t error. It grows by this fraction of the spacing of reference points.
RANGE_SCALE_M, SPACING_FACTOR, DEGREES_OF_FREEDOM = 0.75, 0.4, 3.0
MAX_SPACING_M = 10.0
# A range that a reference point lacks costs as much as a residual of this many scales.
MISSING_RANGE_RESIDUAL = 4.0
# The median ranges are smoothed by local linear regression with this Gaussian bandwidth and ridge.
SMOOTHING_NEIGHBOR_COUNT, SMOOTHING_BANDWIDTH_M, SLOPE_RIDGE = 16, 1.2, 0.1
# The RSSI estimate is a heavy-tailed prior of this many times its spread, cut off at SEARCH_RADIUS_SCALES.
PRIOR_SPREAD_FACTOR, SEARCH_RADIUS_SCALES = 2.5, 4.0
# Ranges are used if reference points with this much of the RSSI posterior have one in common with the scan.
MIN_RANGED_WEIGHT = 0.3


class RangeMap(NamedTuple):
    """`ranges` has a row per reference point, with meters in place of RSSI. `scales_m` is by point.

    `sorted_points` lists the points with coordinates by ascending x, and `sorted_x` their x.
    """

    ranges: Readings
    scales_m: FloatArray
    sorted_points: IntArray
    sorted_x: FloatArray


def build_range_map(survey: Survey, first_scan_indices: IntArray, points: ReferencePoints) -> RangeMap | None:
    """Return each reference point's smoothed median ranges, or None if no scan with coordinates has one."""
    if not len(survey.range_log.is_fresh):
        return None
    # Scans that are duplicates by RSSI still have ranges of their own.
    location_indices = np.cumsum(survey.mask_location_starts()) - 1
    point_by_location = np.full(location_indices[-1] + 1, -1)
    located_points = np.flatnonzero(points.has_coordinates)
    point_by_location[location_indices[first_scan_indices[located_points]]] = located_points
    ranges = survey.gather_ranges()
    entry_points = point_by_location[location_indices[ranges.compute_scan_indices()]]
    ranges, entry_points = ranges.filter_entries(entry_points >= 0), entry_points[entry_points >= 0]
    if not len(entry_points):
        return None
    keys = entry_points * len(survey.access_points) + ranges.access_point_indices
    values = ranges.rssi[np.lexsort((ranges.rssi, keys))]
    keys, counts = np.unique(keys, return_counts=True)
    starts = np.cumsum(counts) - counts
    medians = (values[starts + (counts - 1) // 2] + values[starts + counts // 2]) / 2
    rows, access_points = np.divmod(keys, len(survey.access_points))

    positions = np.column_stack([points.x, points.y, points.floor_indices * 2 * MAX_SPACING_M])[
        located_points
    ]
    distances_m, nearest = KDTree(positions).query(
        positions, SMOOTHING_NEIGHBOR_COUNT, distance_upper_bound=MAX_SPACING_M
    )
    scales_m = np.full(len(points.x), RANGE_SCALE_M)
    scales_m[located_points] = np.hypot(
        RANGE_SCALE_M, SPACING_FACTOR * np.minimum(distances_m[:, 2], MAX_SPACING_M)
    )
    neighbors = np.append(located_points, -1)[nearest][np.searchsorted(located_points, rows)]
    neighbor_keys = neighbors * len(survey.access_points) + access_points[:, None]
    entries = np.minimum(np.searchsorted(keys, neighbor_keys), len(keys) - 1)
    offsets = np.nan_to_num(
        [points.x[neighbors] - points.x[rows, None], points.y[neighbors] - points.y[rows, None]]
    )
    smoothed = _regress_locally(offsets, medians[entries], keys[entries] == neighbor_keys)

    row_offsets = compute_row_offsets(np.bincount(rows, minlength=len(points.x)))
    sorted_points = located_points[np.argsort(points.x[located_points], kind="stable")]
    return RangeMap(
        Readings(row_offsets, access_points.astype(np.int32), smoothed.astype(np.float32)),
        scales_m,
        sorted_points,
        points.x[sorted_points],
    )


def _regress_locally(offsets: FloatArray, values: FloatArray, is_present: np.ndarray) -> FloatArray:
    """Return the intercept of each row's kernel-weighted plane. `offsets` has shape (2, n, k)."""
    weights = (
        np.exp(-0.5 * (offsets**2).sum(axis=0) / SMOOTHING_BANDWIDTH_M**2) * is_present + 1e-12 * is_present
    )
    terms = np.concatenate([np.ones_like(offsets[:1]), offsets])
    normal_matrices = np.einsum("ink,jnk,nk->nij", terms, terms, weights) + np.diag(
        [1e-12, SLOPE_RIDGE, SLOPE_RIDGE]
    )
    moments = np.einsum("ink,nk->ni", terms, weights * values)
    return np.linalg.solve(normal_matrices, moments[:, :, None])[:, 0, 0]


@compiled
def apply_ranges(
    scans: Readings,
    range_map: RangeMap,
    points: ReferencePoints,
    log_prior: FloatArray,
    estimates: RecordArray,
    posterior: Posterior,
) -> None:
    """Replace the rows of `posterior` whose scan has usable ranges. `estimates` are those from RSSI alone.

    The new neighbors are the best reference points on the estimated floor, by range likelihood times prior.
    """
    for scan in range(len(estimates)):
        entries = slice(scans.row_offsets[scan], scans.row_offsets[scan + 1])
        access_points, ranges_m = scans.access_point_indices[entries], scans.rssi[entries]
        neighbors, weights = posterior.reference_point_indices[scan], posterior.weights[scan]
        if not len(ranges_m) or not estimates[scan]["has_coordinates"]:
            continue
        ranged_weight = 0.0
        for rank, point in enumerate(neighbors):
            ranged_weight += weights[rank] * (_fit_point(access_points, ranges_m, range_map, point)[1] > 0)
        if ranged_weight < MIN_RANGED_WEIGHT:
            continue
        candidates, scores = _score_nearby_points(
            access_points, ranges_m, range_map, points, log_prior, estimates[scan]
        )
        if not len(candidates):
            continue
        rssi_neighbors, rssi_distances = neighbors.copy(), posterior.distances[scan].copy()
        neighbors[:], weights[:] = candidates[0], -np.inf
        select_top_k(candidates, scores, neighbors, weights)
        weights[:] = np.exp(weights - weights[0])
        weights /= weights.sum()
        for rank, point in enumerate(neighbors):
            # A new neighbor fits the RSSI no better than the worst of the old ones.
            posterior.distances[scan, rank] = np.where(
                rssi_neighbors == point, rssi_distances, rssi_distances.max()
            ).min()
        loss, count = _fit_point(access_points, ranges_m, range_map, neighbors[0])
        posterior.features[scan]["range_count"] = count
        posterior.features[scan]["range_residual_m"] = range_map.scales_m[neighbors[0]] * math.sqrt(
            DEGREES_OF_FREEDOM * math.expm1(loss / len(ranges_m))
        )


@compiled
def _score_nearby_points(
    access_points: IntArray,
    ranges_m: FloatArray,
    range_map: RangeMap,
    points: ReferencePoints,
    log_prior: FloatArray,
    estimate: Record,
) -> tuple[IntArray, FloatArray]:
    """Return the reference points around `estimate` on its floor, and their log posteriors."""
    prior_scale_m = PRIOR_SPREAD_FACTOR * math.hypot(estimate["spread_m"], 1.0)
    radius_m, floor_index = (
        SEARCH_RADIUS_SCALES * prior_scale_m,
        points.floor_indices[estimate["floor_point_index"]],
    )
    start = np.searchsorted(range_map.sorted_x, estimate["x"] - radius_m)
    end = np.searchsorted(range_map.sorted_x, estimate["x"] + radius_m)
    candidates, scores, count = np.empty(end - start, np.int64), np.empty(end - start), 0
    for point in range_map.sorted_points[start:end]:
        distance_m = math.hypot(points.x[point] - estimate["x"], points.y[point] - estimate["y"])
        if points.floor_indices[point] == floor_index and distance_m < radius_m:
            loss = _fit_point(access_points, ranges_m, range_map, point)[0]
            candidates[count] = point
            scores[count] = (
                log_prior[point]
                - (DEGREES_OF_FREEDOM + 1) / 2 * loss
                - 2 * math.log1p((distance_m / prior_scale_m) ** 2 / 2)
            )
            count += 1
    return candidates[:count], scores[:count]


@compiled
def _fit_point(
    access_points: IntArray, ranges_m: FloatArray, range_map: RangeMap, point: int
) -> tuple[float, int]:
    """Return Σ log(1 + residual² / degrees of freedom) at `point`, and how many of the ranges it has."""
    row_offsets, point_access_points, point_ranges_m = range_map.ranges
    loss, count = 0.0, 0
    for index, access_point in enumerate(access_points):
        residual = MISSING_RANGE_RESIDUAL
        for entry in range(row_offsets[point], row_offsets[point + 1]):
            if point_access_points[entry] == access_point:
                residual, count = (
                    (ranges_m[index] - point_ranges_m[entry]) / range_map.scales_m[point],
                    count + 1,
                )
        loss += math.log1p(residual**2 / DEGREES_OF_FREEDOM)
    return loss, count

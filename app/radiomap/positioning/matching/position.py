"""Estimate floor, position and room from a `Posterior`."""

import math

import numpy as np

from radiomap.positioning.compiled import FloatArray, IntArray, Record, RecordArray, compiled
from radiomap.positioning.matching.posterior import Posterior
from radiomap.positioning.radio_map.reference_points import NO_ROOM, ReferencePoints

# `floor_point_index` is the neighbor of largest weight on the estimated floor, and `room_point_index` that in
# the estimated room. `x`, `y` and `spread_m` are in meters, and NaN unless `has_coordinates`.
ESTIMATE_DTYPE = np.dtype(
    [
        *((name, np.int64) for name in ("floor_point_index", "room_point_index")),
        *((name, np.float64) for name in ("x", "y", "spread_m", "floor_log_odds", "room_log_odds")),
        ("has_coordinates", np.bool_),
    ],
    align=True,
)

# Neighbor weights are overconfident, so log-odds use sqrt(weight). This value times sqrt(total weight) is
# added to both sides to keep the ratio finite.
ODDS_SMOOTHING = 1e-3
# For the same reason, the spread uses this power of the weights.
SPREAD_EXPONENT = 0.7
# Added to every weight, so that a scan with no known access point causes no division by zero.
WEIGHT_EPSILON = 1e-300


def estimate_locations(posterior: Posterior, points: ReferencePoints) -> RecordArray:
    """Return one `ESTIMATE_DTYPE` record per scan of `posterior`.

    The floor is the one with the largest total weight, and the position is the weighted mean on it. The room
    is the one with the largest total weight on that floor.
    """
    estimates = np.empty(len(posterior.weights), ESTIMATE_DTYPE)
    _fill_estimates(posterior, points, estimates)
    return estimates


@compiled
def _fill_estimates(posterior: Posterior, points: ReferencePoints, estimates: RecordArray) -> None:
    neighbor_count = posterior.weights.shape[1]
    # Scratch arrays by neighbor.
    groups = np.empty(neighbor_count, np.int32)
    weights, floor_weights = np.empty(neighbor_count), np.empty(neighbor_count)
    for scan in range(len(estimates)):
        neighbors, estimate = posterior.reference_point_indices[scan], estimates[scan]
        estimate["floor_point_index"], estimate["floor_log_odds"] = _estimate_floor(
            neighbors, posterior.weights[scan], points.floor_indices, groups, weights, floor_weights
        )
        estimate["has_coordinates"] = points.has_coordinates[estimate["floor_point_index"]]
        _estimate_position(neighbors, floor_weights, points.x, points.y, estimate)
        if posterior.features[scan]["has_room_neighbors"]:
            neighbors = posterior.room_point_indices[scan]
            _estimate_floor(
                neighbors, posterior.room_weights[scan], points.floor_indices, groups, weights, floor_weights
            )
        estimate["room_point_index"], estimate["room_log_odds"] = _estimate_room(
            neighbors, weights, floor_weights, points.room_indices, groups
        )


@compiled
def _estimate_floor(
    neighbors: IntArray,
    posterior_weights: FloatArray,
    floor_indices: IntArray,
    groups: IntArray,
    weights: FloatArray,
    floor_weights: FloatArray,
) -> tuple[int, float]:
    """Return the best reference point on the floor of largest total weight, and that floor's log-odds.

    Fills `weights` with strictly positive weights, and `floor_weights` with the same, but 0 on other floors.
    """
    for rank, point in enumerate(neighbors):
        groups[rank], weights[rank] = floor_indices[point], posterior_weights[rank] + WEIGHT_EPSILON
    best = _find_weighted_mode(groups, weights)
    for rank in range(len(neighbors)):
        floor_weights[rank] = weights[rank] if groups[rank] == groups[best] else 0.0
    return neighbors[best], _compute_log_odds(groups, best, weights)


@compiled
def _estimate_position(
    neighbors: IntArray, weights: FloatArray, x: FloatArray, y: FloatArray, estimate: Record
) -> None:
    """Set the weighted mean position of `neighbors` in `estimate`, and their RMS distance from it."""
    total = sum_x = sum_y = 0.0
    for rank, point in enumerate(neighbors):
        if weights[rank] > 0:
            total += weights[rank]
            sum_x += weights[rank] * x[point]
            sum_y += weights[rank] * y[point]
    estimate["x"], estimate["y"] = sum_x / total, sum_y / total
    total = sum_squares = 0.0
    for rank, point in enumerate(neighbors):
        if weights[rank] > 0:
            tempered_weight = weights[rank] ** SPREAD_EXPONENT
            total += tempered_weight
            sum_squares += tempered_weight * (
                (x[point] - estimate["x"]) ** 2 + (y[point] - estimate["y"]) ** 2
            )
    estimate["spread_m"] = math.sqrt(sum_squares / total)


@compiled
def _estimate_room(
    neighbors: IntArray,
    weights: FloatArray,
    floor_weights: FloatArray,
    room_indices: IntArray,
    groups: IntArray,
) -> tuple[int, float]:
    """Return the best reference point in the room of largest `floor_weights`, and that room's log-odds."""
    for rank, point in enumerate(neighbors):
        # A neighbor on another floor counts against the room even if its room has the same name.
        groups[rank] = room_indices[point] if floor_weights[rank] > 0 else NO_ROOM - 1 - rank
    best = _find_weighted_mode(groups, floor_weights)
    return neighbors[best], _compute_log_odds(groups, best, weights)


@compiled
def _find_weighted_mode(groups: IntArray, weights: FloatArray) -> int:
    """Return the index of the largest weight within the group of largest total weight."""
    best, max_total = 0, -1.0
    for index in range(len(groups)):
        total = 0.0
        for other in range(len(groups)):
            total += weights[other] * (groups[other] == groups[index])
        if total > max_total or (total == max_total and weights[index] > weights[best]):
            best, max_total = index, total
    return best


@compiled
def _compute_log_odds(groups: IntArray, best: int, weights: FloatArray) -> float:
    """Return the log-odds of group `groups[best]` against all others, from the roots of `weights`."""
    inside = outside = ODDS_SMOOTHING * math.sqrt(weights.sum())
    for index in range(len(groups)):
        inside += math.sqrt(weights[index]) * (groups[index] == groups[best])
        outside += math.sqrt(weights[index]) * (groups[index] != groups[best])
    return math.log(inside / outside)

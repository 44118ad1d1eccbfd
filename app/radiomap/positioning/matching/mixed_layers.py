"""Merge a scan's two posteriors in a mixed survey: over points with coordinates, and over room-only points.

Room-only scans are often months newer and from another phone, so they fit a query better than the points
with coordinates do, even where both cover the same area. Fit alone therefore cannot decide whether a
query has a position. A cycle consistency check can: the best point with coordinates is itself located among
the room-only points, and if it lies where the query does, the two find the same neighbors.
"""

from typing import NamedTuple

import numpy as np

from radiomap.positioning.compiled import BoolArray, FloatArray, RecordArray
from radiomap.positioning.matching.position import estimate_locations
from radiomap.positioning.matching.posterior import Posterior
from radiomap.positioning.parameters import CoverageCoefficients
from radiomap.positioning.radio_map.reference_points import NO_ROOM, ReferencePoints
from radiomap.positioning.uncertainty.rejection import MAX_OUTLIER_SCORE, MIN_KNOWN_FRACTION

# Where points with coordinates name no room, room-only points may be this much further in Sørensen distance.
ROOM_DISTANCE_MARGIN = 0.1
MIN_OVERLAP = 1e-3
# Up to this fraction of a scan's strength, access points that only room-only points detect indicate a newer
# survey, not another area.
MAX_UNKNOWN_FRACTION = 0.6
# The features that the fixed rules in `classify_scan` read.
_DETECTION_FIELDS = ["known_count", "unknown_count", "max_known_rssi", "max_unknown_rssi", "unknown_fraction"]


class LayerPosteriors(NamedTuple):
    """Each layer's posterior. `cycle` locates the best point of `with_coordinates` in the room-only layer."""

    with_coordinates: Posterior
    room_only: Posterior
    cycle: Posterior


def compute_overlaps(layers: LayerPosteriors) -> FloatArray:
    """Return each scan's Bhattacharyya coefficient between its `room_only` and `cycle` weights."""
    query, cycle = layers.room_only, layers.cycle
    is_same_point = query.reference_point_indices[:, :, None] == cycle.reference_point_indices[:, None, :]
    overlaps: FloatArray = np.einsum(
        "si,sij,sj->s", np.sqrt(query.weights), is_same_point, np.sqrt(cycle.weights)
    )
    return overlaps


def compute_coverage_terms(layers: LayerPosteriors, mean_overlap: float) -> FloatArray:
    """Return the regression terms of `CoverageCoefficients`, with shape (scan_count, term_count).

    `mean_overlap` is the mean overlap of the room-only points themselves. It is high if points with
    coordinates cover most of them.
    """
    overlaps = compute_overlaps(layers)
    return np.column_stack(
        [
            np.ones(len(overlaps)),
            np.log(overlaps + MIN_OVERLAP),
            np.full(len(overlaps), np.log(mean_overlap + MIN_OVERLAP)),
            layers.with_coordinates.features["outlier_score"],
            np.minimum(layers.with_coordinates.features["unknown_fraction"], MAX_UNKNOWN_FRACTION),
        ]
    )


def merge_layers(
    layers: LayerPosteriors, points: ReferencePoints, mean_overlap: float, coefficients: CoverageCoefficients
) -> Posterior:
    """Select each scan's layer for floor, position and zones, and its layer for the room."""
    with_coordinates, room_only = layers.with_coordinates, layers.room_only
    coordinate_score = with_coordinates.features["outlier_score"]
    room_score = room_only.features["outlier_score"]
    coordinate_estimates = estimate_locations(with_coordinates, points)
    floor_point = coordinate_estimates["floor_point_index"]
    room_point = estimate_locations(room_only, points)["room_point_index"]
    is_same_floor = points.matches_any_floor[room_point] | points.matches_any_floor[floor_point]
    is_same_floor |= points.floor_indices[room_point] == points.floor_indices[floor_point]

    is_covered = compute_coverage_terms(layers, mean_overlap) @ coefficients > 0
    is_covered &= is_same_floor & (with_coordinates.features["unknown_fraction"] < 1 - MIN_KNOWN_FRACTION)
    fits_rooms_better = room_score < coordinate_score
    has_position = is_covered | ~fits_rooms_better

    margin = ROOM_DISTANCE_MARGIN * (points.room_indices[coordinate_estimates["room_point_index"]] == NO_ROOM)
    is_nearer = room_only.features["min_distance"] < with_coordinates.features["min_distance"] + margin
    has_room_neighbors = has_position & is_same_floor & is_nearer & (room_score < MAX_OUTLIER_SCORE)

    neighbor_count = max(with_coordinates.weights.shape[1], room_only.weights.shape[1])
    with_coordinates, room_only = (
        _pad_neighbors(layer, neighbor_count) for layer in (with_coordinates, room_only)
    )
    merged = Posterior._make(
        _select_rows(has_position, *pair) for pair in zip(with_coordinates, room_only, strict=True)
    )
    merged.room_point_indices[has_room_neighbors] = room_only.reference_point_indices[has_room_neighbors]
    merged.room_weights[has_room_neighbors] = room_only.weights[has_room_neighbors]
    merged.features["has_room_neighbors"] = has_room_neighbors
    merged.features["room_outlier_score"][has_room_neighbors] = room_score[has_room_neighbors]
    # A scan is inside the surveyed area if either layer accepts it.
    merged.features["outlier_score"] = np.minimum(coordinate_score, room_score)
    for field in _DETECTION_FIELDS:
        merged.features[field][fits_rooms_better] = room_only.features[field][fits_rooms_better]
    return merged


def _pad_neighbors(posterior: Posterior, neighbor_count: int) -> Posterior:
    """Widen the rows of a layer with few points to `neighbor_count`, repeating a neighbor with weight 0."""
    if posterior.weights.shape[1] == neighbor_count:
        return posterior
    padding = ((0, 0), (0, neighbor_count - posterior.weights.shape[1]))
    point_indices = np.pad(posterior.reference_point_indices, padding, "edge")
    weights = np.pad(posterior.weights, padding)
    return posterior._replace(
        reference_point_indices=point_indices,
        weights=weights,
        distances=np.pad(posterior.distances, padding),
        room_point_indices=point_indices,
        room_weights=weights,
    )


def _select_rows(condition: BoolArray, if_true: RecordArray, if_false: RecordArray) -> RecordArray:
    selected = if_false.copy()
    selected[condition] = if_true[condition]
    return selected

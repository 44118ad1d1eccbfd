"""Places the walks without waypoints: finds their floors, rejects unusable ones and estimates positions."""

import cmath
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from radiomap.domain.scans.walk import WalkStatus
from radiomap.positioning.compiled import BoolArray, ComplexArray, FloatArray, IntArray
from radiomap.positioning.mapping.pose_graph import solve_positions
from radiomap.positioning.mapping.walk_graph import WalkGraph, build_walk_graph
from radiomap.positioning.survey.collector import add_floor_labels
from radiomap.positioning.survey.table import LocationLabels, PositionSource, Survey

# Two scans overlap if their fingerprints have this cosine similarity.
MIN_OVERLAP_SIMILARITY = 0.6
# Floors are propagated between chunks of this many scans, over edges that weigh similarity to this power.
FLOOR_CHUNK_SIZE, FLOOR_EDGE_EXPONENT, FLOOR_ODOMETRY_WEIGHT = 4, 16, 50.0
# A scan's radio position is the mean of its neighbors', with softmax weights of this temperature.
SIMILARITY_TEMPERATURE = 0.05
# Headings are testable where the radio positions have this RMS extent, and are wrong below this correlation.
MIN_TESTABLE_EXTENT_M, MIN_HEADING_CORRELATION = 3.0, 0.3
# Headings are also wrong if they are erratic for more than this fraction of a segment's steps.
MAX_ERRATIC_FRACTION = 0.5
# If this many walks agree on a larger angle than this, it is the survey's y axis that does not point north.
MIN_ROTATION_VOTE_COUNT, MIN_ROTATION_RAD, MIN_ROTATION_AGREEMENT = 3, math.radians(15), 0.55
# An estimated position is no better than the map, so it is used only this far from any measured one.
MIN_MEASURED_DISTANCE_M = 3.0

# In descending precedence: a walk has the status of its best segment.
_STATUSES = (
    WalkStatus("estimated"),
    WalkStatus("rejected", "wrong_compass"),
    WalkStatus("pending", "no_overlap"),
    WalkStatus("rejected", "no_common_access_points"),
    WalkStatus("rejected", "no_steps"),
)
_ESTIMATED, _WRONG_COMPASS, _NO_OVERLAP, _NO_COMMON_ACCESS_POINTS, _NO_STEPS = range(len(_STATUSES))


class WalkPlacement(NamedTuple):
    """Each walk's status by name, and the floor and position (x + iy) of each placed scan by row id."""

    statuses: Mapping[str, WalkStatus]
    locations: Mapping[int, tuple[LocationLabels, complex]]


def place_walks(survey: Survey) -> tuple[Survey, WalkPlacement]:
    """Return `survey` with estimated scans in place of its unplaced ones, and the outcome for each walk."""
    survey = add_floor_labels(survey)
    graph = build_walk_graph(survey)
    nodes = survey.select_scans(graph.scan_indices)
    positions = nodes.x + 1j * nodes.y
    outcomes = _classify_segments(graph)
    erratic_step_counts = graph.sum_by_segment(graph.step_counts * nodes.has_erratic_steps)
    is_erratic = erratic_step_counts > MAX_ERRATIC_FRACTION * graph.sum_by_segment(graph.step_counts)
    outcomes[(outcomes == _ESTIMATED) & is_erratic] = _WRONG_COMPASS
    label_indices = _propagate_floors(graph, nodes)
    outcomes[(outcomes == _ESTIMATED) & (graph.sum_by_segment(label_indices < 0) > 0)] = _NO_OVERLAP

    rotation = 1 + 0j
    if (outcomes == _ESTIMATED).any():
        rotation = _estimate_site_rotation(graph, positions)
        positions = solve_positions(graph, positions, outcomes == _ESTIMATED, rotation)
        correlations = _correlate_headings(graph, positions)
        outcomes[(outcomes == _ESTIMATED) & ((correlations / rotation).real < MIN_HEADING_CORRELATION)] = (
            _WRONG_COMPASS
        )
    placer = _WalkPlacer(survey, graph, label_indices, outcomes == _ESTIMATED, rotation, positions)
    placed = replace(
        placer.add_estimated_scans(survey.select_measured_scans()),
        add_estimated_scans=placer.add_estimated_scans,
    )

    walk_outcomes = np.full(len(survey.tags), len(_STATUSES))
    np.minimum.at(
        walk_outcomes,
        nodes.walk_indices[~graph.is_measured],
        outcomes[graph.segment_indices[~graph.is_measured]],
    )
    statuses = {
        name: _STATUSES[outcome]
        for name, outcome in zip(survey.tags, walk_outcomes, strict=True)
        if outcome < len(_STATUSES)
    }
    estimated = placed.select_scans(np.flatnonzero(placed.source == PositionSource.ESTIMATED))
    rows = zip(
        estimated.row_ids.tolist(),
        estimated.label_indices,
        (estimated.x + 1j * estimated.y).tolist(),
        strict=True,
    )
    return placed, WalkPlacement(
        statuses, {row: (placed.labels[label], position) for row, label, position in rows}
    )


def reuse_placement(survey: Survey, placement: WalkPlacement | None) -> Survey:
    """Return `survey` with an earlier revision's `placement`, and without the other unplaced scans."""
    survey, locations = add_floor_labels(survey), placement.locations if placement else {}
    index_by_labels = {labels: index for index, labels in enumerate(survey.labels)}
    scan_indices = [
        scan
        for scan in np.flatnonzero(survey.is_unplaced).tolist()
        if (location := locations.get(int(survey.row_ids[scan]))) and location[0] in index_by_labels
    ]
    reused = [locations[row] for row in survey.row_ids[scan_indices].tolist()]
    return _merge_estimated_scans(
        survey,
        np.flatnonzero(survey.source == PositionSource.MEASURED),
        np.array(scan_indices, np.int64),
        np.array([index_by_labels[labels] for labels, _ in reused], np.int32),
        np.array([position for _, position in reused], complex),
    )


@dataclass(frozen=True, eq=False)
class _WalkPlacer:
    """The floor (`label_indices`) of each node of `graph`, and whether each segment `is_accepted`."""

    survey: Survey
    graph: WalkGraph
    label_indices: IntArray
    is_accepted: BoolArray
    rotation: complex
    # A first estimate for every node.
    positions: ComplexArray

    def add_estimated_scans(self, measured: Survey) -> Survey:
        """Return `measured`, a subset of the measured scans, plus the walks as placed against it alone."""
        survey, graph = self.survey, self.graph
        is_included = np.isin(survey.log_indices, measured.log_indices)
        is_anchor = is_included[graph.scan_indices]
        # Cross-validation of a campus samples whole buildings. The others stay fixed, and are left out.
        buildings = survey.compute_building_indices()[self.label_indices]
        is_sampled = np.isin(buildings, buildings[is_anchor])
        is_accepted = self.is_accepted & (graph.sum_by_segment(is_sampled) > 0)
        nodes = np.flatnonzero(~graph.is_measured & is_accepted[graph.segment_indices])
        is_free = ~is_anchor & (is_sampled | is_accepted[graph.segment_indices] | (self.label_indices < 0))
        positions = np.where(is_free, np.nan, self.positions)
        if len(nodes):
            positions = solve_positions(graph, positions, is_accepted, self.rotation)
            floors = survey.compute_floor_indices()[self.label_indices] * 2 * MIN_MEASURED_DISTANCE_M
            points = np.column_stack([positions.real, positions.imag, floors])
            distances_m = KDTree(points[is_anchor]).query(
                points[nodes], distance_upper_bound=MIN_MEASURED_DISTANCE_M
            )[0]
            nodes = nodes[np.isinf(distances_m)]
        return _merge_estimated_scans(
            survey,
            np.flatnonzero(is_included),
            graph.scan_indices[nodes],
            self.label_indices[nodes],
            positions[nodes],
        )


def _merge_estimated_scans(
    survey: Survey,
    measured_indices: IntArray,
    scan_indices: IntArray,
    label_indices: IntArray,
    positions: ComplexArray,
) -> Survey:
    """Return the scans `measured_indices`, and `scan_indices` at their new locations, in canonical order."""
    merged = survey.select_scans(np.concatenate([measured_indices, scan_indices]))
    estimated = slice(len(measured_indices), None)
    merged.label_indices[estimated] = label_indices
    merged.x[estimated], merged.y[estimated] = positions.real.round(2), positions.imag.round(2)
    merged.is_duplicate[estimated] = False
    return merged.select_scans(np.lexsort((merged.source, merged.y, merged.x, merged.label_indices)))


def _classify_segments(graph: WalkGraph) -> IntArray:
    """Return each segment's outcome, by its steps and its connection to a measured scan."""
    is_anchored = graph.sum_by_segment(graph.is_measured) > 0
    sources = np.broadcast_to(graph.segment_indices[:, None], graph.neighbors.shape)
    has_steps = graph.sum_by_segment(graph.step_counts) > 0

    def mask_connected(is_edge: BoolArray) -> BoolArray:
        edges = sources[is_edge], graph.segment_indices[graph.neighbors[is_edge]]
        matrix = sparse.coo_array((np.ones(len(edges[0])), edges), (graph.segment_count,) * 2)
        components = connected_components(matrix, directed=False)[1]
        return np.isin(components, components[is_anchored])

    return np.select(
        [
            ~has_steps,
            mask_connected(graph.similarities >= MIN_OVERLAP_SIMILARITY),
            mask_connected(graph.similarities > 0) | ~is_anchored.any(),
        ],
        [_NO_STEPS, _ESTIMATED, _NO_OVERLAP],
        _NO_COMMON_ACCESS_POINTS,
    )


def _propagate_floors(graph: WalkGraph, nodes: Survey) -> IntArray:
    """Return the index of each node's floor label, or -1 if no measured floor matches its walk's labels.

    This is the harmonic solution of Zhu, Ghahramani and Lafferty (2003), with measured scans as the boundary.
    """
    index_by_labels = {labels: index for index, labels in enumerate(nodes.labels)}
    floor_labels = np.array(
        [index_by_labels[labels._replace(room=None)] for labels in nodes.labels], np.int32
    )
    label_indices = floor_labels[nodes.label_indices]
    floors, measured_floors = np.unique(label_indices[graph.is_measured], return_inverse=True)
    unplaced = np.flatnonzero(~graph.is_measured)
    if not len(floors):
        return np.full(len(nodes), -1)
    # The vertices are the floors, each with all its measured scans, and then the chunks of unplaced scans.
    ranks = unplaced - np.searchsorted(graph.segment_indices, graph.segment_indices[unplaced])
    chunks = np.unique(unplaced - ranks % FLOOR_CHUNK_SIZE, return_inverse=True)[1]
    vertices = np.empty(len(nodes), np.int64)
    vertices[graph.is_measured], vertices[unplaced] = measured_floors, len(floors) + chunks
    odometry_weights = FLOOR_ODOMETRY_WEIGHT * graph.continues_segment
    weights = np.column_stack([graph.similarities**FLOOR_EDGE_EXPONENT, odometry_weights])
    targets = np.column_stack([vertices[graph.neighbors], np.roll(vertices, 1)])
    adjacency = sparse.coo_array(
        (weights.ravel(), (np.repeat(vertices, weights.shape[1]), targets.ravel())),
        (int(vertices.max()) + 1,) * 2,
    ).tocsr()
    adjacency = (adjacency + adjacency.T)[len(floors) :]
    laplacian = sparse.diags_array(adjacency.sum(axis=1) + 1e-6) - adjacency[:, len(floors) :]
    scores = splu(laplacian.tocsc()).solve(adjacency[:, : len(floors)].toarray())[chunks]

    given_labels, given_indices = np.unique(label_indices[unplaced], return_inverse=True)
    is_compatible = np.array(
        [
            [_are_compatible(nodes.labels[given], nodes.labels[floor]) for floor in floors]
            for given in given_labels
        ]
    )[given_indices]
    best_floors = floors[np.where(is_compatible, scores, -1).argmax(axis=1)]
    label_indices[unplaced] = np.where(is_compatible.any(axis=1), best_floors, -1)
    return label_indices


def _are_compatible(first: LocationLabels, second: LocationLabels) -> bool:
    return all(None in pair or pair[0] == pair[1] for pair in zip(first, second, strict=True))


def _correlate_headings(graph: WalkGraph, positions: ComplexArray) -> ComplexArray:
    """Return each segment's complex correlation of its radio positions with its dead-reckoned path.

    Its angle is the compass error. It is NaN if the radio positions are too close together to tell. Only
    other segments' overlapping scans with a position in `positions` contribute.
    """
    neighbor_positions = positions[graph.neighbors]
    is_usable = (graph.similarities >= MIN_OVERLAP_SIMILARITY) & ~np.isnan(neighbor_positions)
    is_usable &= graph.segment_indices[graph.neighbors] != graph.segment_indices[:, None]
    weights = np.exp((graph.similarities - 1) / SIMILARITY_TEMPERATURE) * is_usable
    is_located = is_usable.any(axis=1)
    radio_positions = (weights * np.nan_to_num(neighbor_positions)).sum(axis=1) / np.maximum(
        weights.sum(axis=1), 1e-300
    )
    counts = np.maximum(graph.sum_by_segment(is_located), 1)

    def center_by_segment(values: ComplexArray) -> ComplexArray:
        centered: ComplexArray = (
            values - (graph.sum_by_segment(values * is_located) / counts)[graph.segment_indices]
        )
        return centered * is_located

    def compute_extents(values: ComplexArray) -> FloatArray:
        extents_m: FloatArray = np.sqrt(graph.sum_by_segment(np.abs(values) ** 2) / counts)
        return extents_m

    path, radio_path = center_by_segment(np.cumsum(graph.displacements)), center_by_segment(radio_positions)
    radio_extents_m = compute_extents(radio_path)
    covariances = graph.sum_by_segment(path.conj() * radio_path) / counts
    correlations = covariances / np.maximum(compute_extents(path) * radio_extents_m, 1e-9)
    return np.where(radio_extents_m >= MIN_TESTABLE_EXTENT_M, correlations, np.nan)


def _estimate_site_rotation(graph: WalkGraph, positions: ComplexArray) -> complex:
    """Return the unit factor from the steps' frame to the survey's: 1 unless the walks agree on another."""
    correlations = _correlate_headings(graph, positions)
    votes = correlations[~np.isnan(correlations) & (graph.sum_by_segment(graph.step_counts) > 0)]
    if len(votes) < MIN_ROTATION_VOTE_COUNT:
        return 1 + 0j
    agreement, angle_rad = cmath.polar(votes.mean())
    is_rotated = agreement >= MIN_ROTATION_AGREEMENT and abs(angle_rad) >= MIN_ROTATION_RAD
    return cmath.rect(1, angle_rad if is_rotated else 0)

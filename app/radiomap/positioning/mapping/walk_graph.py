"""A graph of scans: odometry edges along each walk, and radio edges between similar fingerprints."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize

from radiomap.positioning.compiled import BoolArray, ComplexArray, FloatArray, IntArray
from radiomap.positioning.radio_map.candidate_index import (
    compute_centroids,
    drop_empty_columns,
    expand_partitions,
    partition_by_principal_direction,
)
from radiomap.positioning.radio_map.reference_points import convert_to_strengths
from radiomap.positioning.survey.table import Survey

NEIGHBOR_COUNT = 32
# Scans of one walk share their errors, so neighbors are drawn from this many candidates, with at most
# MAX_NEIGHBORS_PER_RUN from one run of up to MAX_RUN_LENGTH consecutive scans.
CANDIDATE_COUNT, MAX_NEIGHBORS_PER_RUN, MAX_RUN_LENGTH = 128, 6, 64
# Scans this close in a walk share cached readings, and are not each other's neighbors.
MIN_SCAN_SEPARATION = 4
# A fingerprint is averaged with those up to this much before and after it, at this weight.
MAX_SMOOTHING_INTERVAL_S, SMOOTHING_WEIGHT = 5.0, 0.5
# More time than this without steps may be a deleted scan or another day, so it ends a segment.
MAX_UNEXPLAINED_INTERVAL_S = 5.0
MIN_CLUSTER_SIZE = 600
# The ridge penalty on the reconstruction weights, relative to the mean squared distance of the neighbors.
RIDGE = 0.1


class WalkGraph(NamedTuple):
    """One node per scan, ordered by walk and time. `scan_indices` are the nodes' indices in the survey.

    A segment is a maximal sequence of nodes joined by odometry. `displacements` (x + iy in meters) and
    `step_counts` lead from the previous node, and are 0 at the start of a segment.

    `neighbors`, `similarities` (cosine) and `weights` have shape (node_count, NEIGHBOR_COUNT). A row of
    `weights` sums to 1, or is 0 for a node without neighbors, and reconstructs the node's fingerprint from
    its neighbors' with the squared error `residuals`.
    """

    scan_indices: IntArray
    is_measured: BoolArray
    segment_indices: IntArray
    displacements: ComplexArray
    step_counts: IntArray
    neighbors: IntArray
    similarities: FloatArray
    weights: FloatArray
    residuals: FloatArray

    @property
    def segment_count(self) -> int:
        return int(self.segment_indices[-1]) + 1

    @property
    def continues_segment(self) -> BoolArray:
        """Shape (node_count,): True where odometry joins a node to the previous one."""
        is_same_segment: BoolArray = np.diff(self.segment_indices, prepend=-1) == 0
        return is_same_segment

    def sum_by_segment(self, values: np.ndarray) -> np.ndarray:
        """Return the sum of the per-node `values` for each segment."""
        starts = np.flatnonzero(~self.continues_segment)
        return np.add.reduceat(values.astype(np.result_type(values, np.float64)), starts)


def build_walk_graph(survey: Survey) -> WalkGraph:
    """Link the unplaced scans of `survey` and its distinct scans with coordinates."""
    is_unplaced = survey.is_unplaced
    scan_indices = np.flatnonzero(is_unplaced | (survey.has_coordinates & ~survey.is_duplicate))
    sort_keys = survey.timestamps, survey.device_indices, survey.walk_indices
    scan_indices = scan_indices[np.lexsort([values[scan_indices] for values in sort_keys])]
    nodes, is_measured = survey.select_scans(scan_indices), ~is_unplaced[scan_indices]

    is_same_walk = (np.diff(nodes.walk_indices, prepend=-1) == 0) & (
        np.diff(nodes.device_indices, prepend=-1) == 0
    )
    intervals_s = np.diff(nodes.timestamps, prepend=0)
    has_odometry = is_same_walk & (nodes.step_counts >= 0)
    has_odometry &= intervals_s <= nodes.step_durations_s + MAX_UNEXPLAINED_INTERVAL_S
    is_consecutive = is_same_walk & (intervals_s > 0) & (intervals_s <= MAX_SMOOTHING_INTERVAL_S)
    sequence_indices = np.cumsum(~(has_odometry | is_consecutive))
    return WalkGraph(
        scan_indices,
        is_measured,
        np.cumsum(~has_odometry) - 1,
        np.where(has_odometry, nodes.displacements, 0j).astype(complex),
        np.where(has_odometry, nodes.step_counts, 0),
        *_link_fingerprints(_compute_vectors(nodes, is_consecutive), sequence_indices, nodes.content_hashes),
    )


def _compute_vectors(nodes: Survey, is_consecutive: BoolArray) -> sparse.csr_array:
    """Return the nodes' smoothed strength vectors of unit length, one row each."""
    readings = nodes.gather_readings(only_fresh=True).drop_duplicates()
    vectors = sparse.csr_array(
        (convert_to_strengths(readings.rssi), readings.access_point_indices, readings.row_offsets),
        (len(nodes), len(nodes.access_points)),
    )
    links = SMOOTHING_WEIGHT * is_consecutive[1:]
    smoothing = sparse.diags_array([links, np.ones(len(nodes)), links], offsets=(-1, 0, 1), format="csr")
    smoothing.eliminate_zeros()
    return normalize((smoothing @ normalize(vectors)).sorted_indices())


def _link_fingerprints(
    vectors: sparse.csr_array, sequence_indices: IntArray, content_hashes: IntArray
) -> tuple[IntArray, FloatArray, FloatArray, FloatArray]:
    """Return the last four fields of `WalkGraph`. Searching within clusters keeps the cost linear."""
    node_count = vectors.shape[0]
    shape = node_count, min(NEIGHBOR_COUNT, node_count)
    neighbors, similarities = np.repeat(np.arange(node_count)[:, None], shape[1], axis=1), np.zeros(shape)
    weights, residuals = np.zeros(shape), np.zeros(node_count)
    ranks = np.arange(node_count) - np.searchsorted(sequence_indices, sequence_indices)
    run_indices = np.cumsum(ranks % MAX_RUN_LENGTH == 0)
    partitions = partition_by_principal_direction(vectors)
    clusters = expand_partitions(
        vectors, partitions, compute_centroids(vectors, partitions), MIN_CLUSTER_SIZE
    )
    for partition, cluster in zip(partitions, clusters, strict=True):
        dense = drop_empty_columns(vectors[cluster])[1].astype(np.float32).toarray()
        gram = dense @ dense.T
        partition_similarities = gram[np.searchsorted(cluster, partition)]
        is_adjacent = (sequence_indices[partition, None] == sequence_indices[cluster]) & (
            np.abs(partition[:, None] - cluster) < MIN_SCAN_SEPARATION
        )
        # A walk that was sent twice under different names must not locate itself.
        is_copy = (content_hashes[partition, None] == content_hashes[cluster]) & (
            partition_similarities > 0.9999
        )
        scores = np.where(is_adjacent | is_copy, 0, partition_similarities)
        selected = _select_neighbors(scores, run_indices[cluster])[:, : shape[1]]
        columns = slice(selected.shape[1])
        neighbors[partition, columns] = cluster[selected]
        similarities[partition, columns] = np.take_along_axis(scores, selected, axis=1)
        weights[partition, columns], residuals[partition] = _compute_reconstruction_weights(
            similarities[partition, columns], gram[selected[:, :, None], selected[:, None, :]]
        )
    return neighbors, similarities, weights, residuals


def _select_neighbors(scores: FloatArray, run_indices: IntArray) -> IntArray:
    """Return each row's best columns by descending score, with those beyond their run's quota last."""
    best = np.argsort(-scores, axis=1, kind="stable")[:, :CANDIDATE_COUNT]
    runs = run_indices[best]
    earlier_counts = ((runs[:, :, None] == runs[:, None, :]) & np.tri(best.shape[1], k=-1, dtype=bool)).sum(
        axis=2
    )
    is_surplus = (earlier_counts >= MAX_NEIGHBORS_PER_RUN) | (np.take_along_axis(scores, best, axis=1) <= 0)
    return np.take_along_axis(best, np.argsort(is_surplus, axis=1, kind="stable"), axis=1)


def _compute_reconstruction_weights(
    similarities: FloatArray, gram: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the weights of locally linear embedding (Roweis and Saul, 2000), and their squared errors.

    `similarities` has shape (n, k), and `gram` (n, k, k) holds the neighbors' similarities to each other.
    Weights may be negative, so that they extrapolate beyond the neighbors.
    """
    is_valid = similarities > 0
    covariance = (1 - similarities[:, :, None] - similarities[:, None, :] + gram) * (
        is_valid[:, :, None] & is_valid[:, None, :]
    )
    ridges = RIDGE * np.einsum("nkk->n", covariance) / np.maximum(is_valid.sum(axis=1), 1) + 1e-5
    regularized = covariance + ridges[:, None, None] * np.eye(similarities.shape[1])
    weights = np.linalg.solve(regularized, is_valid[:, :, None].astype(float))[:, :, 0]
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-12)
    return weights, np.maximum(np.einsum("nj,njk,nk->n", weights, covariance, weights), 0)

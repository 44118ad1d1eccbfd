"""Approximate nearest-neighbor search for the candidate reference points of a scan.

One linear projection cannot describe a whole campus, and a KD-tree is slow in many dimensions. So the
fingerprints are partitioned, each partition is expanded into an overlapping cluster, and each cluster is
embedded by its own truncated SVD. All clusters share one KD-tree, separated by a last coordinate that holds
the cluster index. A query is embedded in the cluster of the most similar centroid.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.neighbors import KDTree
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from radiomap.positioning.compiled import SIMD_LANE_COUNT, FloatArray, IntArray, compiled
from radiomap.positioning.radio_map.floor_maps import hash_arrays
from radiomap.positioning.radio_map.reference_points import MAX_RSSI_DBM, FingerprintMatrix
from radiomap.positioning.survey.collector import hash_access_point_names
from radiomap.positioning.survey.readings import Readings, compute_row_offsets
from radiomap.positioning.survey.table import Survey

MAX_PARTITION_SIZE = 250
# A cluster adds outside points whose similarity to its centroid is at least this fraction of their best, so
# that a scan at a boundary finds candidates on both sides.
MIN_OVERLAP_SIMILARITY_RATIO = 0.5
# Only this many partitions are searched for such points. Otherwise an access point that is detected
# everywhere would make the cost quadratic.
NEARBY_PARTITION_COUNT = 24


def group_by_building(building_indices: IntArray) -> Iterator[IntArray]:
    """Yield the point indices of each building, with all small buildings as one group.

    Groups are partitioned separately, so that a write to one building leaves the others' partitions valid.
    """
    groups = np.where(
        np.bincount(building_indices)[building_indices] < MAX_PARTITION_SIZE // 2, -1, building_indices
    )
    order = np.argsort(groups, kind="stable")
    yield from np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)


def drop_empty_columns(vectors: sparse.csr_array) -> tuple[IntArray, sparse.csr_array]:
    """Return the indices of the nonempty columns of `vectors`, and the matrix of only those."""
    is_used = np.zeros(vectors.shape[1], bool)
    is_used[vectors.indices] = True
    used_columns = np.flatnonzero(is_used)
    new_indices = np.empty(vectors.shape[1], vectors.indices.dtype)
    new_indices[used_columns] = np.arange(len(used_columns))
    column_indices = new_indices[vectors.indices]
    return used_columns, sparse.csr_array(
        (vectors.data, column_indices, vectors.indptr), (vectors.shape[0], len(used_columns))
    )


def partition_by_principal_direction(vectors: sparse.csr_array) -> list[IntArray]:
    """Split the rows of `vectors` into partitions of at most `MAX_PARTITION_SIZE` row indices.

    This is principal direction divisive partitioning, with the direction found by power iteration.
    """
    pending, partitions = [(np.arange(vectors.shape[0]), drop_empty_columns(vectors)[1])], []
    while pending:
        points, submatrix = pending.pop()
        if len(points) <= MAX_PARTITION_SIZE:
            partitions.append(points)
            continue
        projection, transposed = np.linspace(-1, 1, len(points)), submatrix.T
        for _ in range(8):
            projection = submatrix @ (transposed @ projection)
            projection -= projection.mean()
            projection /= np.linalg.norm(projection) or 1
        order = np.argsort(projection, kind="stable")
        # Maximize the between-group variance, with at least a fifth of the points on each side.
        sizes = np.arange(1, len(order))
        separation = np.cumsum(projection[order])[:-1] ** 2 / (sizes * sizes[::-1])
        min_size = len(order) // 5
        split_index = min_size + int(np.argmax(separation[min_size:-min_size])) + 1
        pending += [(points[half], submatrix[half]) for half in (order[:split_index], order[split_index:])]
    return partitions


def compute_centroids(vectors: sparse.csr_array, partitions: Sequence[IntArray]) -> sparse.csr_array:
    """Return the normalized mean of each partition's `vectors`, one row per partition."""
    points = np.concatenate(partitions)
    membership = sparse.csr_array(
        (np.ones(len(points)), points, compute_row_offsets(list(map(len, partitions))))
    )
    return normalize((membership @ vectors).sorted_indices())


def expand_partitions(
    vectors: sparse.csr_array, partitions: Sequence[IntArray], centroids: sparse.csr_array, min_size: int
) -> Iterator[IntArray]:
    """Yield each partition plus the points most similar to its centroid, `min_size` or more if possible."""
    centroid_similarities = (centroids @ centroids.T).toarray()
    np.fill_diagonal(centroid_similarities, np.inf)
    max_similarities, dense_centroid, pools = np.full(vectors.shape[0], 1e-12), np.zeros(vectors.shape[1]), []
    for cluster, nearby_partitions in enumerate(
        np.argsort(-centroid_similarities, kind="stable")[:, :NEARBY_PARTITION_COUNT]
    ):
        pool = np.concatenate(
            [
                partitions[other]
                for other in nearby_partitions
                if centroid_similarities[cluster, other] or len(partitions[cluster]) < min_size
            ]
        )
        entries = slice(*centroids.indptr[cluster : cluster + 2])
        dense_centroid[centroids.indices[entries]] = centroids.data[entries]
        pools.append(
            (pool, _multiply_rows(vectors.indptr, vectors.indices, vectors.data, pool, dense_centroid))
        )
        dense_centroid[centroids.indices[entries]] = 0
        max_similarities[pool] = np.maximum(max_similarities[pool], pools[-1][1])
    for partition, (pool, similarity) in zip(partitions, pools, strict=True):
        relative_similarity = similarity / max_similarities[pool]
        nearest_count = min(int((relative_similarity > 0.9999).sum()), 2 * MAX_PARTITION_SIZE)
        size = min(
            int((relative_similarity >= MIN_OVERLAP_SIMILARITY_RATIO).sum()),
            nearest_count + 2 * MAX_PARTITION_SIZE,
        )
        yield np.union1d(
            partition, pool[np.argsort(-relative_similarity, kind="stable")[: max(size, min_size)]]
        )


@compiled
def _multiply_rows(
    row_offsets: IntArray, column_indices: IntArray, values: FloatArray, rows: IntArray, vector: FloatArray
) -> FloatArray:
    """Return the dot product of `vector` with each of `rows` of a CSR matrix."""
    products = np.zeros(len(rows))
    for index, row in enumerate(rows):
        for entry in range(np.uint64(row_offsets[row]), np.uint64(row_offsets[row + 1])):
            products[index] += values[entry] * vector[np.uint32(column_indices[entry])]
    return products


DEFAULT_CANDIDATE_COUNT = 56
# A scan of few readings is more ambiguous, and cheaper to score.
MAX_SHORT_SCAN_READINGS, SHORT_SCAN_CANDIDATE_COUNT = 10, 144
# A scan of many readings is less ambiguous, and more expensive to score.
MIN_LONG_SCAN_READINGS, LONG_SCAN_CANDIDATE_COUNT = 70, 40
EMBEDDING_DIMENSIONS = 16
# Embedded points are at most 2 apart, so any point of the scan's cluster is nearer than all others.
CLUSTER_SPACING = 4.0
# In scikit-learn, visiting a node costs as much as dozens of distance computations.
LEAF_SIZE = 80
# Well below the noise floor, so that a weak receiver's scan keeps its direction.
EMBEDDING_ZERO_DBM = -108.0


class ClusterProjections(NamedTuple):
    """A CSR matrix with a row per access point, and an entry per cluster that detects it.

    An entry holds the access point's component of the cluster's centroid, and of its projection `axes`, which
    has shape (entry_count, EMBEDDING_DIMENSIONS).
    """

    row_offsets: IntArray
    cluster_indices: IntArray
    centroid_values: FloatArray
    axes: FloatArray
    cluster_count: int


class Candidates(NamedTuple):
    """Scan i has the candidates `reference_point_indices[i, :counts[i]]`, in no particular order."""

    reference_point_indices: IntArray
    counts: IntArray


class _FittedCluster(NamedTuple):
    """A cluster's access point names, their axes from a truncated SVD, and its embedded points."""

    names: list[str]
    axes: FloatArray
    embeddings: FloatArray


class CandidateIndex:
    """A KD-tree over the embedded fingerprints of one layer's reference points."""

    def __init__(
        self,
        fingerprints: FingerprintMatrix,
        survey: Survey,
        label_indices: IntArray,
        point_indices: IntArray,
        previous: CandidateIndex | None,
    ) -> None:
        """Index the rows `point_indices` of `fingerprints`, reusing the unchanged clusters of `previous`."""
        names = survey.access_points
        values = fingerprints.detection_rate * _rssi_to_features(fingerprints.rssi)
        vectors = sparse.csr_array(
            (values, fingerprints.access_point_indices, fingerprints.row_offsets),
            (len(label_indices), len(names)),
        )
        vectors = normalize(vectors[point_indices].sorted_indices(), copy=False)
        # Partitions and projections are cached for the next build, under a hash of their points.
        signatures = vectors @ hash_access_point_names(names)
        self._partitions_by_hash: dict[bytes, list[IntArray]] = {}
        self._projection_by_hash: dict[bytes, _FittedCluster] = {}
        partitions: list[IntArray] = []
        for group in group_by_building(survey.compute_building_indices()[label_indices[point_indices]]):
            key = hash_arrays(signatures[group])
            self._partitions_by_hash[key] = (
                previous and previous._partitions_by_hash.get(key)
            ) or partition_by_principal_direction(vectors[group])
            partitions += [group[partition] for partition in self._partitions_by_hash[key]]
        centroids = compute_centroids(vectors, partitions)
        clusters = list(expand_partitions(vectors, partitions, centroids, SHORT_SCAN_CANDIDATE_COUNT))
        projections = []
        for cluster_points in clusters:
            key = hash_arrays(signatures[cluster_points])
            self._projection_by_hash[key] = (
                previous and previous._projection_by_hash.get(key)
            ) or _fit_projection(vectors[cluster_points], names)
            projections.append(self._projection_by_hash[key])
        self._projections = _index_by_access_point(projections, centroids, survey.access_point_index_by_name)
        self._point_indices, self._point_count = point_indices[np.concatenate(clusters)], len(point_indices)
        cluster_indices = np.repeat(np.arange(len(clusters)), list(map(len, clusters)))
        embeddings = np.column_stack(
            [
                np.concatenate([projection.embeddings for projection in projections]),
                cluster_indices * CLUSTER_SPACING,
            ]
        )
        self._tree = KDTree(embeddings, leaf_size=LEAF_SIZE)
        self.nbytes: int = 3 * self._projections.axes.nbytes + 2 * embeddings.nbytes

    def find_candidates(self, scans: Readings) -> Candidates:
        """Return each scan's nearest reference points in the embedding: more of them for a shorter scan."""
        embeddings = np.zeros((len(scans.row_offsets) - 1, EMBEDDING_DIMENSIONS + 1))
        count_options = np.minimum(
            [SHORT_SCAN_CANDIDATE_COUNT, DEFAULT_CANDIDATE_COUNT, LONG_SCAN_CANDIDATE_COUNT],
            self._point_count,
        )
        candidates = Candidates(
            np.empty((len(embeddings), count_options[0]), np.int64), np.empty(len(embeddings), np.int64)
        )
        _embed_scans(scans, self._projections, embeddings, count_options, candidates.counts)
        for count in set(candidates.counts.tolist()):
            (rows,) = (candidates.counts == count).nonzero()
            nearest = self._tree.query(embeddings[rows], count, return_distance=False, sort_results=False)
            # Sorted, so that scoring reads the signal model in memory order.
            candidates.reference_point_indices[rows, :count] = np.sort(self._point_indices[nearest])
        return candidates


def _fit_projection(vectors: sparse.csr_array, names: list[str]) -> _FittedCluster:
    used_columns, submatrix = drop_empty_columns(vectors)
    dense = submatrix.astype(np.float32).toarray()
    components = randomized_svd(
        dense,
        EMBEDDING_DIMENSIONS,
        n_oversamples=EMBEDDING_DIMENSIONS,
        n_iter=2,
        flip_sign=False,
        random_state=0,
    )[2]
    axes = np.zeros((len(used_columns), EMBEDDING_DIMENSIONS), np.float32)
    axes[:, : len(components)] = components.T
    return _FittedCluster([names[column] for column in used_columns.tolist()], axes, normalize(dense @ axes))


def _index_by_access_point(
    projections: list[_FittedCluster], centroids: sparse.csr_array, index_by_name: dict[str, int]
) -> ClusterProjections:
    access_points = np.array([index_by_name[name] for projection in projections for name in projection.names])
    cluster_indices = np.repeat(
        np.arange(len(projections)), [len(projection.names) for projection in projections]
    )
    order = np.argsort(access_points, kind="stable")
    access_points = access_points[order]
    cluster_indices = cluster_indices[order]
    axes = np.concatenate([projection.axes for projection in projections])
    row_offsets = np.searchsorted(access_points, np.arange(centroids.shape[1] + 1))
    centroid_values = centroids[cluster_indices, access_points].astype(np.float32)
    return ClusterProjections(
        row_offsets, cluster_indices.astype(np.uint32), centroid_values, axes[order], len(projections)
    )


@compiled
def _rssi_to_features(rssi: FloatArray) -> FloatArray:
    values = np.empty(len(rssi))
    for entry in range(len(rssi)):
        # The power 1.25, as two square roots, which vectorize whereas `pow` does not.
        margin_db = max(min(rssi[entry], MAX_RSSI_DBM) - EMBEDDING_ZERO_DBM, 1.0)
        values[entry] = margin_db * math.sqrt(math.sqrt(margin_db))
    return values


@compiled
def _embed_scans(
    scans: Readings,
    projections: ClusterProjections,
    embeddings: FloatArray,
    count_options: IntArray,
    candidate_counts: IntArray,
) -> None:
    """Fill `embeddings` with each scan's unit-length projection in its most similar cluster.

    Fills `candidate_counts` from `count_options`, which are the counts for short, medium and long scans.
    """
    row_offsets, cluster_indices, centroid_values, axes, cluster_count = projections
    values, similarities = _rssi_to_features(scans.rssi), np.zeros(cluster_count, np.float32)
    for scan in range(len(embeddings)):
        readings = slice(scans.row_offsets[scan], scans.row_offsets[scan + 1])
        entries, entry_values, known_count = _gather_entries(
            scans.access_point_indices[readings], values[readings], row_offsets
        )
        candidate_counts[scan] = count_options[
            int(not 0 < known_count <= MAX_SHORT_SCAN_READINGS) + int(known_count >= MIN_LONG_SCAN_READINGS)
        ]
        similarities[:] = 0
        for index in range(len(entries)):
            similarities[cluster_indices[entries[index]]] += (
                entry_values[index] * centroid_values[entries[index]]
            )
        cluster, entry_count = similarities.argmax(), np.uint64(0)
        for index in range(len(entries)):
            entries[entry_count], entry_values[entry_count] = entries[index], entry_values[index]
            entry_count += np.uint64(cluster_indices[entries[index]] == cluster)
        for index in range(entry_count):
            entry, weight = entries[index], entry_values[index]
            for axis in range(EMBEDDING_DIMENSIONS):
                embeddings[scan, axis] += weight * axes[entry, axis]
        squared_norm = 1e-12
        for axis in range(EMBEDDING_DIMENSIONS):
            squared_norm += embeddings[scan, axis] ** 2
        for axis in range(EMBEDDING_DIMENSIONS):
            embeddings[scan, axis] /= math.sqrt(squared_norm)
        embeddings[scan, EMBEDDING_DIMENSIONS] = cluster * CLUSTER_SPACING


@compiled
def _gather_entries(
    access_points: IntArray, values: FloatArray, row_offsets: IntArray
) -> tuple[IntArray, FloatArray, int]:
    """Return the projection entries of a scan's access points, their `values`, and the known count.

    One long loop over these entries stalls on memory far less than a short loop per access point.
    """
    entry_count = known_count = 0
    for access_point in access_points:
        known_count += access_point >= 0
        entry_count += (
            row_offsets[np.uint32(max(access_point, 0)) + 1] - row_offsets[np.uint32(max(access_point, 0))]
        ) * (access_point >= 0)
    entries = np.empty(entry_count + SIMD_LANE_COUNT, np.uint32)
    entry_values = np.empty(entry_count + SIMD_LANE_COUNT, np.float32)
    end = 0
    for reading, access_point in enumerate(access_points):
        if access_point >= 0:
            start = row_offsets[access_point]
            count = row_offsets[access_point + 1] - row_offsets[access_point]
            value = np.float32(values[reading])
            # Writes whole SIMD vectors. The next access point overwrites the excess.
            for offset in range((count + SIMD_LANE_COUNT - 1) // SIMD_LANE_COUNT * SIMD_LANE_COUNT):
                entries[np.uint64(end + offset)] = start + offset
                entry_values[np.uint64(end + offset)] = value
            end += count
    return entries[:entry_count], entry_values[:entry_count], known_count

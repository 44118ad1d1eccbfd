"""The signal model: the RSSI distribution and detection probability at each reference point.

Both are kernel regressions (Nadaraya-Watson) of the fingerprints of nearby points on the same floor.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from radiomap.positioning.compiled import FloatArray, IntArray, RecordArray, compiled
from radiomap.positioning.parameters import SignalModelParameters
from radiomap.positioning.radio_map.reference_points import FingerprintMatrix
from radiomap.positioning.survey.readings import compute_row_offsets
from radiomap.positioning.survey.table import Survey, embed_positions

SPATIAL_NEIGHBOR_COUNT = 20
MAX_NEIGHBOR_DISTANCE_M = 12.0
# Reference points of one room without coordinates are taken to be this far apart.
INTRA_ROOM_DISTANCE_M = 3.0


class SpatialNeighbors(NamedTuple):
    """One row per reference point: itself, then its nearest others, padded with infinite distances."""

    reference_point_indices: IntArray
    distances_m: FloatArray


def find_spatial_neighbors(points: Survey) -> SpatialNeighbors:
    """Find each reference point's nearest others. `points` holds one scan per point of one floor."""
    own_indices = np.arange(len(points))
    floor_indices = np.zeros_like(points.label_indices)
    positions = embed_positions(
        points.x, points.y, points.label_indices, floor_indices, 2 * MAX_NEIGHBOR_DISTANCE_M
    )
    distances_m, neighbors = KDTree(positions).query(
        positions, SPATIAL_NEIGHBOR_COUNT, distance_upper_bound=MAX_NEIGHBOR_DISTANCE_M
    )
    distances_m[neighbors == own_indices[:, None]] = np.inf
    distances_m[~points.has_coordinates] += INTRA_ROOM_DISTANCE_M
    neighbors = np.where(np.isinf(distances_m), own_indices[:, None], neighbors)
    return SpatialNeighbors(
        np.column_stack([own_indices, neighbors]), np.column_stack([np.zeros(len(points)), distances_m])
    )


MIN_DETECTION_PROBABILITY = 0.0002
UNDETECTED_DBM = -105.0
# The missed-detection penalty considers up to this many of a point's strongest access points, among those
# with at least this detection probability.
MAX_EXPECTED_ACCESS_POINTS, MIN_EXPECTED_DETECTION_PROBABILITY = 24, 0.15

# Scoring is memory-bound, so a cell's values are stored as 16-bit multiples of these units.
MEAN_UNIT_DB, PRECISION_UNIT, NEG_LOG_PROBABILITY_UNIT = -1 / 256, 1e-5, 1 / 4096

# An access point that a reference point should detect, its mean RSSI in dBm, and the penalty for missing it
# well above the detection threshold.
EXPECTED_DETECTION_DTYPE = np.dtype(
    [("access_point_index", np.uint32), ("rssi", np.float32), ("cost", np.float32)]
)


class SignalModel(NamedTuple):
    """A CSR matrix with a row per reference point, and a cell per access point detected near it.

    A cell holds `mean_rssi`, `precision` (1 / variance) and `neg_log_detection_probability`, quantized.
    `undetected_cell` holds the same three values, unquantized, for any access point without a cell.
    `expected_detections` has shape (point_count, MAX_EXPECTED_ACCESS_POINTS), and `log_prior` has shape
    (point_count,).
    """

    row_offsets: IntArray
    access_point_indices: IntArray
    mean_rssi: IntArray
    precision: IntArray
    neg_log_detection_probability: IntArray
    undetected_cell: FloatArray
    expected_detections: RecordArray
    log_prior: FloatArray


def fit_signal_model(
    spatial_neighbors: SpatialNeighbors,
    fingerprints: FingerprintMatrix,
    sample_weights: FloatArray,
    access_point_count: int,
    parameters: SignalModelParameters,
) -> SignalModel:
    """Fit the signal model and the prior of one floor's reference points.

    `sample_weights`, of shape (point_count,), multiplies each point's kernel weight in the regression. The
    prior is a point's sample weight over the weighted kernel density of points around it.
    """
    neighbors, distances_m = spatial_neighbors
    weights = parameters.neighbor_weight / (1 + (distances_m / parameters.kernel_bandwidth_m) ** 2) ** 2
    weights[:, 0] = 1
    weights *= sample_weights[neighbors]
    density_kernel = np.exp(-0.5 * (distances_m / parameters.density_bandwidth_m) ** 2)
    density = (density_kernel * sample_weights[neighbors]).sum(axis=1)
    cell_counts = _count_cells(fingerprints, neighbors, np.full(access_point_count, -1))
    row_offsets = compute_row_offsets(cell_counts)
    model = SignalModel(
        row_offsets=row_offsets,
        access_point_indices=np.empty(row_offsets[-1], np.uint32),
        mean_rssi=np.empty(row_offsets[-1], np.uint16),
        precision=np.empty(row_offsets[-1], np.uint16),
        neg_log_detection_probability=np.empty(row_offsets[-1], np.uint16),
        undetected_cell=np.array(_estimate_cell(0.0, 0.0, 1.0, parameters), np.float32),
        expected_detections=np.zeros((len(neighbors), MAX_EXPECTED_ACCESS_POINTS), EXPECTED_DETECTION_DTYPE),
        log_prior=np.log(sample_weights) - np.log(density),
    )
    cell_indices, sums = np.full(access_point_count, -1), np.empty((cell_counts.max(), 2))
    _fill_cells(fingerprints, neighbors, weights, cell_indices, sums, model, parameters)
    _fill_expected_detections(model)
    return model


@compiled
def _count_cells(fingerprints: FingerprintMatrix, neighbors: IntArray, last_points: IntArray) -> IntArray:
    """Count the distinct access points of each point's `neighbors`. `last_points` is scratch, all -1."""
    counts = np.zeros(len(neighbors), np.int64)
    for point in range(len(neighbors)):
        for rank, neighbor in enumerate(neighbors[point]):
            if rank == 0 or neighbor != point:
                for entry in range(
                    np.uint64(fingerprints.row_offsets[neighbor]),
                    np.uint64(fingerprints.row_offsets[neighbor + 1]),
                ):
                    access_point = np.uint32(fingerprints.access_point_indices[entry])
                    counts[point] += last_points[access_point] != point
                    last_points[access_point] = point
    return counts


@compiled
def _fill_cells(
    fingerprints: FingerprintMatrix,
    neighbors: IntArray,
    weights: FloatArray,
    cell_indices: IntArray,
    sums: FloatArray,
    model: SignalModel,
    parameters: SignalModelParameters,
) -> None:
    """Fill the cells of `model` by kernel regression with `weights`.

    `cell_indices` is scratch by access point, all -1. `sums` is scratch for one point's cells: the weighted
    sum of RSSI, and the sum of weights.
    """
    for point in range(len(neighbors)):
        end = start = model.row_offsets[point]
        sums[: model.row_offsets[point + 1] - start] = 0
        for rank, neighbor in enumerate(neighbors[point]):
            if rank == 0 or neighbor != point:
                for entry in range(
                    np.uint64(fingerprints.row_offsets[neighbor]),
                    np.uint64(fingerprints.row_offsets[neighbor + 1]),
                ):
                    access_point = np.uint32(fingerprints.access_point_indices[entry])
                    if cell_indices[access_point] < start:
                        cell_indices[access_point], model.access_point_indices[end] = end, access_point
                        end += 1
                    detection_weight = weights[point, rank] * fingerprints.detection_rate[entry]
                    row = np.uint64(cell_indices[access_point] - start)
                    sums[row, 0] += detection_weight * fingerprints.rssi[entry]
                    sums[row, 1] += detection_weight
        total_weight = weights[point].sum()
        for cell in range(start, end):
            mean, precision, neg_log_probability = _estimate_cell(
                sums[cell - start, 0], sums[cell - start, 1], total_weight, parameters
            )
            model.mean_rssi[cell] = min(max(mean / MEAN_UNIT_DB, 0), 65_535)
            model.precision[cell] = min(precision / PRECISION_UNIT, 65_535)
            model.neg_log_detection_probability[cell] = max(neg_log_probability / NEG_LOG_PROBABILITY_UNIT, 0)


@compiled
def _estimate_cell(
    rssi_sum: float, detection_weight: float, total_weight: float, parameters: SignalModelParameters
) -> tuple[float, float, float]:
    """Return the mean RSSI in dBm, the precision and the negative log detection probability."""
    mean = (rssi_sum + parameters.undetected_prior_weight * UNDETECTED_DBM) / (
        detection_weight + parameters.undetected_prior_weight
    )
    shrinkage = detection_weight / (detection_weight + parameters.precision_shrinkage) + 0.05
    precision = (
        shrinkage * math.exp(-2 * parameters.rssi_std_growth_per_db * (mean + 75)) / parameters.rssi_std_db**2
    )
    return mean, precision, -math.log(detection_weight / total_weight + MIN_DETECTION_PROBABILITY)


@compiled
def _fill_expected_detections(model: SignalModel) -> None:
    """List each point's strongest access points that it is likely to detect, in descending RSSI."""
    strongest_cells = np.empty(MAX_EXPECTED_ACCESS_POINTS + 1, np.int64)
    max_neg_log_probability = -math.log(MIN_EXPECTED_DETECTION_PROBABILITY) / NEG_LOG_PROBABILITY_UNIT
    for point in range(len(model.expected_detections)):
        count = 0
        for cell in range(model.row_offsets[point], model.row_offsets[point + 1]):
            if model.neg_log_detection_probability[cell] < max_neg_log_probability:
                rank = count
                while rank and model.mean_rssi[strongest_cells[rank - 1]] > model.mean_rssi[cell]:
                    strongest_cells[rank], rank = strongest_cells[rank - 1], rank - 1
                strongest_cells[rank], count = cell, min(count + 1, MAX_EXPECTED_ACCESS_POINTS)
        for rank in range(count):
            cell, detection = strongest_cells[rank], model.expected_detections[point, rank]
            detection["access_point_index"] = model.access_point_indices[cell]
            detection["rssi"] = model.mean_rssi[cell] * MEAN_UNIT_DB
            detection["cost"] = -math.log(
                1 - 0.9 * math.exp(-NEG_LOG_PROBABILITY_UNIT * model.neg_log_detection_probability[cell])
            )

"""Reweight a scan's neighbors by kriging in signal space, which discounts redundant neighbors.

Reference: Cressie, Statistics for Spatial Data (1993), chapter 3.
"""

import math

import numpy as np

from radiomap.positioning.compiled import FloatArray, IntArray, compiled, fast_min
from radiomap.positioning.parameters import KrigingParameters
from radiomap.positioning.radio_map.reference_points import ReferencePoints

# The k of kNN. `_compute_pairwise_overlaps` requires a multiple of 4.
NEIGHBOR_COUNT = 24
# The factor on the support kernel between neighbors on different floors.
OTHER_FLOOR_SUPPORT = 0.6
# A large constant in the covariance makes the coefficients sum to nearly 1, as in ordinary kriging.
KRIGING_OFFSET = 10.0
# Keeps the logarithm of the support finite.
MIN_SUPPORT = 0.01


@compiled
def compute_kriging_weights(
    strengths: FloatArray,
    points: ReferencePoints,
    neighbors: IntArray,
    distances: FloatArray,
    scores: FloatArray,
    parameters: KrigingParameters,
) -> None:
    """Convert `scores`, the log scores of `neighbors` in descending order, in place to weights of sum 1.

    With Sørensen distances D between the rows of `strengths`, `distances` d to the scan and c =
    KRIGING_OFFSET + 1, the kriging coefficients a solve (c - D + nugget I) a = c - d. Neighbors with similar
    fingerprints share one coefficient, so ten of them count no more than one. Then

        weight ∝ exp(score) × (support + MIN_SUPPORT) ^ support_exponent,

    where a neighbor's support is the spatial kernel sum of the coefficients.
    """
    size = len(neighbors)
    overlaps = _compute_pairwise_overlaps(strengths)
    covariance, coefficients = np.empty((size, size)), np.empty(size)
    for row in range(size):
        for column in range(row + 1):
            similarity = 2 * overlaps[row, column] / (overlaps[row, row] + overlaps[column, column])
            covariance[row, column] = KRIGING_OFFSET + similarity
        covariance[row, row] += parameters.nugget
        coefficients[row] = KRIGING_OFFSET + 1 - distances[row]
    _solve_cholesky(covariance, coefficients)

    support = _compute_support(points, neighbors, scores, coefficients, parameters)
    total, max_score = 0.0, scores[0]
    for row in range(size):
        scores[row] = math.exp(
            scores[row]
            - max_score
            + parameters.support_exponent * math.log(max(support[row], 0) + MIN_SUPPORT)
        )
        total += scores[row]
    for row in range(size):
        scores[row] /= total


@compiled
def _compute_pairwise_overlaps(strengths: FloatArray) -> FloatArray:
    """Return Σ min(row i, row j) of `strengths`, in the lower triangle. Each pass computes four sums."""
    overlaps = np.empty((NEIGHBOR_COUNT, NEIGHBOR_COUNT), np.float32)
    for row in range(NEIGHBOR_COUNT):
        for column in range(0, row + 1, 4):
            sum_0 = sum_1 = sum_2 = sum_3 = np.float32(0)
            for slot in range(strengths.shape[1]):
                value = strengths[row, slot]
                sum_0 += fast_min(value, strengths[column, slot])
                sum_1 += fast_min(value, strengths[column + 1, slot])
                sum_2 += fast_min(value, strengths[column + 2, slot])
                sum_3 += fast_min(value, strengths[column + 3, slot])
            overlaps[row, column], overlaps[row, column + 1] = sum_0, sum_1
            overlaps[row, column + 2], overlaps[row, column + 3] = sum_2, sum_3
    return overlaps


@compiled
def _solve_cholesky(matrix: FloatArray, vector: FloatArray) -> None:
    """Solve `matrix` x = `vector` by Cholesky decomposition, overwriting `vector` with x.

    Reads and overwrites only the lower triangle of `matrix`. At this size, the overhead of a LAPACK call
    exceeds the computation.
    """
    size = len(vector)
    # Column by column, because the entries of one column have no data dependency.
    for column in range(size):
        for row in range(column, size):
            residual = matrix[row, column]
            for index in range(column):
                residual -= matrix[row, index] * matrix[column, index]
            # The diagonal stores its reciprocal.
            matrix[row, column] = (
                residual * matrix[column, column] if column < row else 1 / math.sqrt(max(residual, 1e-3))
            )
    for row in range(size):
        for index in range(row):
            vector[row] -= matrix[row, index] * vector[index]
        vector[row] *= matrix[row, row]
    for row in range(size - 1, -1, -1):
        vector[row] *= matrix[row, row]
        for index in range(row):
            vector[index] -= matrix[row, index] * vector[row]


@compiled
def _compute_support(
    points: ReferencePoints,
    neighbors: IntArray,
    scores: FloatArray,
    coefficients: FloatArray,
    parameters: KrigingParameters,
) -> FloatArray:
    """Return the kernel sum of `coefficients` at each neighbor's position.

    The kernel is (1 + distance² / bandwidth²)^-2, and the bandwidth grows with the neighbors' spread.
    """
    size = len(neighbors)
    x, y, floors, support = np.empty(size), np.empty(size), np.empty(size), np.zeros(size)
    total = sum_x = sum_y = sum_squares = 0.0
    for rank in range(size):
        point = neighbors[rank]
        if not points.has_coordinates[point]:
            # Room-only points get synthetic positions: equal within a room, and far apart otherwise.
            x[rank], y[rank], floors[rank] = 1e9 * (1 + points.room_indices[point]), 0.0, -1.0
            continue
        x[rank], y[rank], floors[rank] = points.x[point], points.y[point], points.floor_indices[point]
        tempered_weight = math.exp(0.5 * (scores[rank] - scores[0]))
        total += tempered_weight
        sum_x += tempered_weight * x[rank]
        sum_y += tempered_weight * y[rank]
        sum_squares += tempered_weight * (x[rank] ** 2 + y[rank] ** 2)
    variance = max(sum_squares / total - (sum_x**2 + sum_y**2) / total**2, 0.0) if total > 0 else 0.0
    squared_bandwidth = parameters.support_bandwidth * (variance + 1)
    for other in range(size):
        for rank in range(size):
            kernel_root = squared_bandwidth / (
                squared_bandwidth + (x[rank] - x[other]) ** 2 + (y[rank] - y[other]) ** 2
            )
            floor_factor = 1.0 if floors[rank] == floors[other] else OTHER_FLOOR_SUPPORT
            support[rank] += coefficients[other] * kernel_root * kernel_root * floor_factor
    return support

"""Sørensen distances, kriging and its Cholesky solver, against SciPy."""

import numpy as np
import pytest
from scipy import linalg
from scipy.spatial.distance import cdist
from scipy.special import softmax

from radiomap.positioning.matching import kriging
from radiomap.positioning.parameters import DEFAULT_PARAMETERS
from tests.positioning.reference import (
    QUERIES,
    build_rssi_matrix,
    compute_detection_thresholds,
    compute_scores,
    compute_strength,
    to_dense_matrix,
)

KRIGING = DEFAULT_PARAMETERS.kriging


def compute_sorensen_distances(model, rssi, neighbor_indices, offset_db):
    """Distances from the query to its neighbors, and between the neighbors.

    All strength that the query missed above its detection threshold is pooled in one extra dimension.
    """
    strengths, is_detected = (
        to_dense_matrix(model, model.fingerprints, model.fingerprints.strength),
        ~np.isnan(rssi),
    )
    thresholds = compute_detection_thresholds(model, rssi)
    above_threshold = np.maximum(strengths - compute_strength(thresholds - offset_db), 0)
    missed = above_threshold[:, ~is_detected & np.isfinite(thresholds)].sum(axis=1)
    vectors = np.column_stack([missed + 1e-4, strengths[:, is_detected]])
    query = np.append(0, compute_strength(rssi[is_detected] - offset_db))
    neighbors = vectors[neighbor_indices]
    return cdist([query], neighbors, "braycurtis")[0], cdist(neighbors, neighbors, "braycurtis")


def iterate_queries(model, matches):
    result = matches.posterior
    return zip(
        build_rssi_matrix(model, QUERIES),
        result.reference_point_indices,
        result.features["rssi_offset_db"],
        strict=True,
    )


def test_neighbor_distances_are_sorensen_distances_censored_at_the_detection_threshold(model, matches):
    expected = [compute_sorensen_distances(model, *query)[0] for query in iterate_queries(model, matches)]
    np.testing.assert_allclose(matches.posterior.distances, expected, atol=1e-4)


def test_neighbor_weights_are_scaled_by_the_kernel_sum_of_the_kriging_weights(model, matches):
    points, expected, without_kriging = model.reference_points, [], []
    for rssi, indices, offset_db in iterate_queries(model, matches):
        to_query, pairwise = compute_sorensen_distances(model, rssi, indices, offset_db)
        sill = kriging.KRIGING_OFFSET + 1
        covariance = sill - pairwise + KRIGING.nugget * np.eye(len(indices))
        kriging_weights = linalg.solve(covariance, sill - to_query, assume_a="pos")

        log_scores = compute_scores(model, rssi).log_score[indices]
        positions, floors = np.column_stack([points.x, points.y])[indices], points.floor_indices[indices]
        variance = np.cov(positions.T, aweights=softmax(log_scores / 2), ddof=0).trace()
        bandwidth_m2 = KRIGING.support_bandwidth * (variance + 1)
        kernel = (1 + cdist(positions, positions, "sqeuclidean") / bandwidth_m2) ** -2
        kernel[floors[:, None] != floors] *= kriging.OTHER_FLOOR_SUPPORT
        support = np.maximum(kernel @ kriging_weights, 0) + kriging.MIN_SUPPORT
        expected.append(softmax(log_scores + KRIGING.support_exponent * np.log(support)))
        without_kriging.append(softmax(log_scores))

    assert np.abs(np.subtract(expected, without_kriging)).max() > 0.05
    np.testing.assert_allclose(matches.posterior.weights, expected, rtol=5e-3, atol=1e-6)


@pytest.mark.parametrize("size", [1, 2, 7, kriging.NEIGHBOR_COUNT])
def test_the_cholesky_solver_equals_scipy_and_reads_only_the_lower_triangle(size):
    random = np.random.default_rng(size)
    factor, vector = random.normal(size=(size, size)), random.normal(size=size)
    matrix = factor @ factor.T + KRIGING.nugget * np.eye(size)
    expected = linalg.cho_solve(linalg.cho_factor(matrix), vector)
    matrix[np.triu_indices(size, 1)] = np.nan
    kriging._solve_cholesky(matrix, vector)
    np.testing.assert_allclose(vector, expected, rtol=1e-8)


def test_the_cholesky_solver_returns_a_solution_of_a_singular_system():
    solution = np.ones(4)
    kriging._solve_cholesky(np.ones((4, 4)), solution)
    np.testing.assert_allclose(np.ones((4, 4)) @ solution, 1)

"""Log scores, the device's RSSI offset and top-k selection, against NumPy."""

import numpy as np
import pytest
from scipy.special import log_softmax, softmax

from radiomap.positioning.matching.kriging import NEIGHBOR_COUNT
from radiomap.positioning.parameters import DEFAULT_PARAMETERS
from tests.positioning.reference import (
    QUERIES,
    build_estimator,
    build_rssi_matrix,
    compute_scores,
    match_queries,
)


@pytest.fixture(scope="module")
def scores(model):
    return [compute_scores(model, rssi) for rssi in build_rssi_matrix(model, QUERIES)]


def assert_weights_are_softmax(log_scores, **likelihood_overrides):
    """With a `support_exponent` of 0, kriging leaves the neighbors' scores unchanged."""
    parameters = DEFAULT_PARAMETERS._replace(
        kriging=DEFAULT_PARAMETERS.kriging._replace(support_exponent=0.0),
        likelihood=DEFAULT_PARAMETERS.likelihood._replace(**likelihood_overrides),
    )
    neighbors = match_queries(build_estimator(parameters=parameters).model).posterior
    expected = log_softmax(
        np.take_along_axis(np.array(log_scores), neighbors.reference_point_indices, axis=1), axis=1
    )
    np.testing.assert_allclose(np.log(neighbors.weights), expected, atol=2e-3)


def test_log_score_combines_prior_robust_loss_and_offset_penalty(scores):
    log_scores = [score.log_score + score.missed_detection_penalty for score in scores]
    assert_weights_are_softmax(log_scores, missed_detection_weight=0.0)


def test_undetected_access_points_above_the_detection_threshold_are_penalized(scores):
    assert max(np.ptp(score.missed_detection_penalty) for score in scores) > 0.5
    assert_weights_are_softmax([score.log_score for score in scores])


def test_rssi_offset_is_posterior_mean_of_candidate_offsets(scores, matches):
    expected = [softmax(score.log_score) @ score.rssi_offset_db for score in scores]
    assert np.ptp(expected) > 5
    np.testing.assert_allclose(matches.posterior.features["rssi_offset_db"], expected, atol=0.01)


def test_the_neighbors_are_the_top_scoring_candidates_in_descending_order(scores, matches):
    log_scores = np.array([score.log_score for score in scores])
    assert log_scores.shape[1] > NEIGHBOR_COUNT
    # Scores are compared, not indices, because float32 rounding may swap near ties.
    selected = np.take_along_axis(log_scores, matches.posterior.reference_point_indices, axis=1)
    np.testing.assert_allclose(selected, -np.sort(-log_scores, axis=1)[:, :NEIGHBOR_COUNT], atol=2e-3)

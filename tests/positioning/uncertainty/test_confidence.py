"""Outlier scores, the site's tolerance, radii and confidences, against NumPy."""

import numpy as np
import pytest
from scipy.special import expit

from radiomap.positioning.parameters import DEFAULT_PARAMETERS
from radiomap.positioning.uncertainty import confidence, rejection
from radiomap.positioning.uncertainty.confidence import Calibration, ErrorQuantiles, estimate_uncertainty
from tests.positioning.reference import QUERIES, build_rssi_matrix, compute_strength, to_dense_matrix

REJECTION, UNCERTAINTY = DEFAULT_PARAMETERS.uncertainty.rejection, DEFAULT_PARAMETERS.uncertainty
CALIBRATION = Calibration(
    full=ErrorQuantiles(1.0, 1.1, 0.6, 1.0),
    top_k_only=ErrorQuantiles(1.6, 1.4, 0.9, 3.0),
    constant_rssi=ErrorQuantiles(1.8, 1.5, 0.7, 4.0),
    constant_rssi_pair=ErrorQuantiles(2.4, 1.9, 1.0, 7.0),
    log_scans_per_point=0.5,
    floor_log_odds_shift=0.3,
)


def test_survey_excess_is_strength_above_each_access_points_maximum(model, matches):
    features = matches.posterior.features
    max_rssi = to_dense_matrix(model, model.fingerprints, model.fingerprints.rssi, -np.inf).max(axis=0)
    strengths = compute_strength(build_rssi_matrix(model, QUERIES) - features["rssi_offset_db"][:, None])
    expected = np.nansum(np.maximum(strengths - compute_strength(max_rssi), 0), 1) / np.nansum(strengths, 1)
    assert expected.max() > 0.01
    np.testing.assert_allclose(features["survey_excess"], expected, atol=1e-5)


def test_outlier_score_is_linear_in_root_excess_log_loss_and_distance(matches):
    features = matches.posterior.features
    expected = (
        REJECTION.intercept
        + REJECTION.root_excess * np.sqrt(features["survey_excess"])
        + REJECTION.log_loss * np.log(features["mean_loss"] + rejection.LOSS_EPSILON)
        + REJECTION.distance * matches.posterior.distances.min(axis=1)
    )
    np.testing.assert_allclose(features["outlier_score"], expected)


def test_perfect_cross_validation_never_tightens_rejection(matches):
    held_out = np.zeros(100, matches.posterior.features.dtype)
    assert rejection.compute_tolerance(held_out, np.full(100, -9.0), 10_000, REJECTION) == 0
    assert rejection.compute_tolerance(held_out, np.full(100, -9.0), 50, REJECTION) > 1
    assert rejection.compute_tolerance(held_out, np.full(100, 2.5), 10_000, REJECTION) == 2.5


def test_radii_and_floor_confidence_follow_their_regressions(model, matches):
    features, estimates = matches.posterior.features, matches.estimates
    is_constant_rssi = features["is_constant_rssi"] > 0
    assert is_constant_rssi.any() and not is_constant_rssi.all()
    truncation = np.where(
        is_constant_rssi, np.minimum(2 / features["known_count"], 1), features["censored_fraction"]
    )
    full = np.where(is_constant_rssi[:, None], CALIBRATION.constant_rssi, CALIBRATION.full)
    truncated = np.where(is_constant_rssi[:, None], CALIBRATION.constant_rssi_pair, CALIBRATION.top_k_only)
    log_error, log_spread, tail, _ = (full + truncation[:, None] * (truncated - full)).T
    margin = confidence.TRUNCATED_SCAN_TOLERANCE * (
        features["known_count"] <= confidence.MAX_TRUNCATED_READING_COUNT
    )
    tolerance = full[:, 3] + np.minimum(2 * truncation, 1) ** 2 * ((truncated - full)[:, 3] + margin)
    outlier_probability = expit(
        confidence.OUTLIER_PROBABILITY_SLOPE * (features["outlier_score"] - tolerance)
        + confidence.OUTLIER_PROBABILITY_INTERCEPT
    )
    ones = np.ones(len(estimates))
    radius_terms = [
        ones,
        np.log1p(estimates["spread_m"]),
        log_error,
        log_spread,
        truncation,
        CALIBRATION.log_scans_per_point * ones,
    ]
    radius = np.exp(np.dot(UNCERTAINTY.radius, radius_terms)) * (1 + outlier_probability)
    ratio = np.maximum(
        np.exp(np.dot(UNCERTAINTY.tail, [ones, tail, is_constant_rssi])), confidence.MIN_RADIUS_RATIO
    )
    log_odds = (
        np.dot(UNCERTAINTY.confidence, [ones, estimates["floor_log_odds"], features["min_distance"]])
        + CALIBRATION.floor_log_odds_shift
    )
    max_log_odds = confidence.TIED_LOG_ODDS + confidence.TIE_SLOPE * np.maximum(
        estimates["floor_log_odds"], 0
    )
    expected_confidence = np.minimum(expit(np.minimum(log_odds, max_log_odds)), 0.999) * (
        1 - outlier_probability
    )

    result = estimate_uncertainty(features, estimates, model.scan_statistics, CALIBRATION, UNCERTAINTY)
    np.testing.assert_allclose(result["radius_m"], radius, rtol=1e-4)
    np.testing.assert_allclose(result["radius_95_m"], radius * ratio, rtol=1e-4)
    assert result["floor_confidence"] == pytest.approx(expected_confidence, abs=1e-4)

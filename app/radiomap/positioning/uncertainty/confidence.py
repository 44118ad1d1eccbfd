"""The accuracy radii, floor and room confidences and rejection decision of a location estimate."""

import math
from typing import NamedTuple

import numpy as np

from radiomap.positioning.compiled import FloatArray, Record, RecordArray, compiled
from radiomap.positioning.parameters import (
    ConfidenceCoefficients,
    RadiusCoefficients,
    TailCoefficients,
    UncertaintyParameters,
)
from radiomap.positioning.uncertainty.rejection import MAX_OUTLIER_SCORE, SurveyScanStatistics, classify_scan

# `decision` is the result of `classify_scan`. `radius_m` and `radius_95_m` are the 68% and 95% accuracy
# radii. `outlier_log_odds` is the log-odds that the scan is from an unsurveyed area.
UNCERTAINTY_DTYPE = np.dtype(
    [
        ("decision", np.int64),
        *(
            (name, np.float64)
            for name in ("radius_m", "radius_95_m", "floor_confidence", "room_confidence", "outlier_log_odds")
        ),
    ]
)

# A logistic map from outlier log-odds to the probability that widens radii and lowers confidences.
OUTLIER_PROBABILITY_SLOPE, OUTLIER_PROBABILITY_INTERCEPT = 1.5, 0.5
# A confidence's log-odds are capped at TIED_LOG_ODDS + TIE_SLOPE × the posterior's log-odds.
TIED_LOG_ODDS, TIE_SLOPE = 0.5, 3.0
# The minimum of the 95% radius over the 68% radius.
MIN_RADIUS_RATIO = 1.4
# One changed access point dominates the outlier score of a truncated scan, so that gets extra tolerance.
TRUNCATED_SCAN_TOLERANCE, MAX_TRUNCATED_READING_COUNT = 3.0, 6
# With ranges, the posterior's spread and the range residual give the 68% radius without calibration.
RANGE_RADIUS_FACTOR, MIN_RANGE_RADIUS_M = 0.66, 0.3


class ErrorQuantiles(NamedTuple):
    """Statistics of held-out scans, with lengths in meters.

    `log_error` is the log of the error's 68th percentile, `log_spread` the mean of log(spread + 1), and
    `log_tail_ratio` the log of the 95th percentile over the 68th.
    """

    log_error: float = 1.7
    log_spread: float = 1.6
    log_tail_ratio: float = 0.8
    # Subtracted from a scan's outlier score. Never negative: calibration can only loosen rejection.
    outlier_tolerance: float = 6.0


class Calibration(NamedTuple):
    """The site-specific values that cross-validation fits. The defaults reject few scans."""

    # One for each variant of held-out scan in `FoldResults`.
    full: ErrorQuantiles = ErrorQuantiles()
    without_ages: ErrorQuantiles = ErrorQuantiles()
    top_k_only: ErrorQuantiles = ErrorQuantiles(2.1, 1.9)
    constant_rssi: ErrorQuantiles = ErrorQuantiles(2.2, 1.9)
    constant_rssi_pair: ErrorQuantiles = ErrorQuantiles(2.7, 2.2)
    log_scans_per_point: float = 0.0
    # The minimum tolerance that held-out room-only scans need. See `_compute_outlier_log_odds`.
    room_tolerance: float = 0.0
    # The same for held-out scans that are cut to their Bluetooth beacons.
    beacon_tolerance: float = 0.0
    # Added to the log-odds of the floor and room confidences.
    floor_log_odds_shift: float = 0.0
    room_log_odds_shift: float = 0.0


class UncertaintyTerms(NamedTuple):
    """The terms of the radius, tail and confidence regressions, each of shape (scan_count, term_count)."""

    radius: FloatArray
    tail: FloatArray
    floor: FloatArray
    room: FloatArray


def estimate_uncertainty(
    features: RecordArray,
    estimates: RecordArray,
    statistics: SurveyScanStatistics,
    calibration: Calibration,
    parameters: UncertaintyParameters,
) -> RecordArray:
    """Return one `UNCERTAINTY_DTYPE` record per scan, from its match `features` and location `estimates`."""
    uncertainties = np.empty(len(estimates), UNCERTAINTY_DTYPE)
    _fill_uncertainties(features, estimates, statistics, calibration, parameters, uncertainties)
    return uncertainties


@compiled
def compute_uncertainty_terms(
    features: RecordArray, estimates: RecordArray, calibration: Calibration
) -> UncertaintyTerms:
    """Return the regression terms, in the field order of the corresponding coefficient classes."""
    scan_count = len(estimates)
    radius_term_count, tail_term_count, confidence_term_count = _TERM_COUNTS
    terms = UncertaintyTerms(
        np.empty((scan_count, radius_term_count)),
        np.empty((scan_count, tail_term_count)),
        np.empty((scan_count, confidence_term_count)),
        np.empty((scan_count, confidence_term_count)),
    )
    for scan in range(scan_count):
        radius, tail = _get_radius_terms(features[scan], estimates[scan], calibration)
        _copy_terms(radius, terms.radius[scan])
        _copy_terms(tail, terms.tail[scan])
        _copy_terms(
            ConfidenceCoefficients(1.0, estimates[scan]["floor_log_odds"], features[scan]["min_distance"]),
            terms.floor[scan],
        )
        _copy_terms(
            ConfidenceCoefficients(1.0, estimates[scan]["room_log_odds"], features[scan]["min_distance"]),
            terms.room[scan],
        )
    return terms


_TERM_COUNTS = (
    len(RadiusCoefficients._fields),
    len(TailCoefficients._fields),
    len(ConfidenceCoefficients._fields),
)


@compiled
def _copy_terms(values: tuple[float, ...], row: FloatArray) -> None:
    for index in range(len(values)):
        row[index] = values[index]


@compiled
def _compute_dot_product(coefficients: tuple[float, ...], row: FloatArray) -> float:
    total = 0.0
    for index in range(len(coefficients)):
        total += coefficients[index] * row[index]
    return total


@compiled
def _interpolate_calibration(features: Record, calibration: Calibration) -> tuple[ErrorQuantiles, float]:
    """Interpolate between the quantiles of full and truncated scans, by this scan's truncation.

    Returns the quantiles, and the truncation from 0 to 1.
    """
    truncation = features["censored_fraction"]
    full = calibration.without_ages if features["lacks_ages"] else calibration.full
    truncated = calibration.top_k_only
    if features["is_constant_rssi"]:
        full = calibration.constant_rssi
        truncated = calibration.constant_rssi_pair
        truncation = min(2 / max(features["known_count"], 1.0), 1.0)
    # The truncated held-out scans themselves have a censored fraction of about 0.5.
    tolerance_weight = min(2 * truncation, 1.0) ** 2
    tolerance = full.outlier_tolerance + tolerance_weight * max(
        truncated.outlier_tolerance - full.outlier_tolerance, 0.0
    )
    tolerance += (
        tolerance_weight * TRUNCATED_SCAN_TOLERANCE * (features["known_count"] <= MAX_TRUNCATED_READING_COUNT)
    )
    quantiles = ErrorQuantiles(
        full.log_error + truncation * (truncated.log_error - full.log_error),
        full.log_spread + truncation * (truncated.log_spread - full.log_spread),
        full.log_tail_ratio + truncation * (truncated.log_tail_ratio - full.log_tail_ratio),
        max(tolerance, calibration.beacon_tolerance) if features["has_only_beacons"] else tolerance,
    )
    return quantiles, truncation


@compiled
def _get_radius_terms(
    features: Record, estimate: Record, calibration: Calibration
) -> tuple[RadiusCoefficients, TailCoefficients]:
    quantiles, truncation = _interpolate_calibration(features, calibration)
    radius = RadiusCoefficients(
        intercept=1.0,
        log_spread=math.log(estimate["spread_m"] + 1),
        site_log_error=quantiles.log_error,
        site_log_spread=quantiles.log_spread,
        truncated_fraction=truncation,
        log_scans_per_point=calibration.log_scans_per_point,
    )
    return radius, TailCoefficients(1.0, quantiles.log_tail_ratio, features["is_constant_rssi"])


@compiled
def _fill_uncertainties(
    features: RecordArray,
    estimates: RecordArray,
    statistics: SurveyScanStatistics,
    calibration: Calibration,
    parameters: UncertaintyParameters,
    out: RecordArray,
) -> None:
    terms = compute_uncertainty_terms(features, estimates, calibration)
    for scan, uncertainty in enumerate(out):
        outlier_log_odds, room_outlier_log_odds = _compute_outlier_log_odds(features[scan], calibration)
        uncertainty["outlier_log_odds"] = outlier_log_odds
        uncertainty["decision"] = classify_scan(features[scan], statistics, outlier_log_odds)
        outlier_probability = _compute_outlier_probability(outlier_log_odds)
        radius_m = math.exp(_compute_dot_product(parameters.radius, terms.radius[scan])) * (
            1 + outlier_probability
        )
        if features[scan]["range_count"]:
            radius_m = _compute_range_radius(features[scan], estimates[scan]) * (1 + outlier_probability)
        tail_ratio = max(math.exp(_compute_dot_product(parameters.tail, terms.tail[scan])), MIN_RADIUS_RATIO)
        uncertainty["radius_m"], uncertainty["radius_95_m"] = radius_m, radius_m * tail_ratio
        floor_log_odds = (
            _compute_dot_product(parameters.confidence, terms.floor[scan]) + calibration.floor_log_odds_shift
        )
        room_log_odds = (
            _compute_dot_product(parameters.confidence, terms.room[scan]) + calibration.room_log_odds_shift
        )
        floor_confidence = min(_compute_confidence(floor_log_odds, estimates[scan]["floor_log_odds"]), 0.999)
        room_confidence = min(
            _compute_confidence(room_log_odds, estimates[scan]["room_log_odds"]), floor_confidence
        )
        uncertainty["floor_confidence"] = floor_confidence * (1 - outlier_probability)
        uncertainty["room_confidence"] = room_confidence * (
            1 - _compute_outlier_probability(room_outlier_log_odds)
        )


@compiled
def _compute_range_radius(features: Record, estimate: Record) -> float:
    """A single range fits some point exactly, so its residual understates the error, and it gets a margin."""
    margin = 1 + 0.4 / features["range_count"] ** 2
    error_m = math.hypot(estimate["spread_m"], features["range_residual_m"])
    return float(max(RANGE_RADIUS_FACTOR * margin * error_m, MIN_RANGE_RADIUS_M))


@compiled
def _compute_outlier_log_odds(features: Record, calibration: Calibration) -> tuple[float, float]:
    """Return the log-odds that the scan is from an unsurveyed area, and from an unsurveyed room.

    The tolerance is largest for small surveys, where it would accept an unsurveyed room as a surveyed one. A
    lower confidence rejects no fix, so a room without coordinates gets only `room_tolerance`, unless the scan
    has constant RSSI, which raises every score.
    """
    outlier_log_odds = (
        features["outlier_score"] - _interpolate_calibration(features, calibration)[0].outlier_tolerance
    )
    if features["room_outlier_score"] == -MAX_OUTLIER_SCORE or features["is_constant_rssi"]:
        return outlier_log_odds, outlier_log_odds
    room_outlier_log_odds = features["room_outlier_score"] - calibration.room_tolerance
    return min(outlier_log_odds, room_outlier_log_odds), room_outlier_log_odds


@compiled
def _compute_outlier_probability(outlier_log_odds: float) -> float:
    return _compute_sigmoid(OUTLIER_PROBABILITY_SLOPE * outlier_log_odds + OUTLIER_PROBABILITY_INTERCEPT)


@compiled
def _compute_confidence(log_odds: float, vote_log_odds: float) -> float:
    """Convert `log_odds` to a probability, capped so that a tie stays uncertain however good the match."""
    return _compute_sigmoid(min(log_odds, TIED_LOG_ODDS + TIE_SLOPE * max(vote_log_odds, 0.0)))


@compiled
def _compute_sigmoid(log_odds: float) -> float:
    return 1 / (1 + math.exp(-min(max(log_odds, -30.0), 12.0)))

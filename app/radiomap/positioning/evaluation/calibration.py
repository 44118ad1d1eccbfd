"""Fit a site's radii, confidences and outlier tolerances to its cross-validation results."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_expit, logit

from radiomap.positioning.compiled import BoolArray, FloatArray
from radiomap.positioning.evaluation.holdout import Fold, choose_folds, subsample_buildings
from radiomap.positioning.evaluation.predictions import (
    HoldoutResults,
    build_training_model,
    concatenate_results,
    evaluate_readings,
)
from radiomap.positioning.parameters import DEFAULT_PARAMETERS, EstimatorParameters, UncertaintyParameters
from radiomap.positioning.survey.readings import BEACON
from radiomap.positioning.survey.table import Survey
from radiomap.positioning.uncertainty.confidence import Calibration, ErrorQuantiles
from radiomap.positioning.uncertainty.rejection import (
    MAX_OUTLIER_SCORE,
    compute_min_tolerance,
    compute_tolerance,
)

MAX_CALIBRATION_SCANS_PER_FOLD = 300
# Each fold costs a model build, so folds are evaluated only up to this many readings in all, but at least 3.
CROSS_VALIDATION_READING_BUDGET = 6_000_000
TOP_K_READING_COUNT = 4
CONSTANT_RSSI_DBM = -80.0

# For a survey that cannot be cross-validated, such as a single location. It gives a radius of about a room.
FALLBACK_ERROR_QUANTILES = ErrorQuantiles(log_error=2.4, log_spread=0.0)
# A lower bound, for a survey with unrealistically small errors, such as one of a few identical scans.
MIN_ERROR_QUANTILE_M = 0.3
# The default tail ratio is a prior with the weight of this many scans.
PRIOR_SCAN_COUNT = 12

# The precision of the Gaussian prior on a confidence shift, and the most scans that count as independent.
SHIFT_PRIOR_PRECISION = 4.0
MAX_EFFECTIVE_SAMPLE_SIZE = 400


class FoldResults(NamedTuple):
    """One fold's results for each variant of its test scans.

    The variants are: fresh readings; all readings, as from a client that sends no ages; the
    `TOP_K_READING_COUNT` strongest; constant RSSI; constant RSSI for the two strongest; beacons only. Only
    `with_ranges`, which is otherwise `full`, has the scans' ranges.
    """

    full: HoldoutResults
    without_ages: HoldoutResults
    top_k_only: HoldoutResults
    constant_rssi: HoldoutResults
    constant_rssi_pair: HoldoutResults
    beacons_only: HoldoutResults
    with_ranges: HoldoutResults


def cross_validate_fold(
    survey: Survey, fold: Fold, parameters: EstimatorParameters = DEFAULT_PARAMETERS
) -> FoldResults:
    """Locate each variant of the test scans of `fold` on a model of its training scans."""
    model = build_training_model(survey, fold, parameters)
    test_scans = survey.select_scans(fold.test_indices)
    readings = test_scans.gather_readings(only_fresh=True)
    full = evaluate_readings(model, survey, fold.test_indices, readings)
    is_all_fresh = len(readings.rssi) == test_scans.total_reading_count
    without_ages = (
        full
        if is_all_fresh
        else evaluate_readings(model, survey, fold.test_indices, test_scans.gather_readings())
    )
    top_k_only = readings.filter_entries(readings.mask_strongest(TOP_K_READING_COUNT))
    constant_rssi = readings._replace(rssi=np.full_like(readings.rssi, CONSTANT_RSSI_DBM))
    constant_rssi_pair = constant_rssi.filter_entries(readings.mask_strongest(2))
    beacons = readings.filter_entries(survey.access_point_bands[readings.access_point_indices] == BEACON)
    variants = [
        evaluate_readings(model, survey, fold.test_indices, variant)
        for variant in (top_k_only, constant_rssi, constant_rssi_pair, beacons)
    ]
    with_ranges = full
    if model.range_map:
        with_ranges = evaluate_readings(
            model, survey, fold.test_indices, readings, test_scans.gather_ranges()
        )
    return FoldResults._make([full, without_ages, *variants, with_ranges])


def cross_validate_survey(
    survey: Survey, parameters: EstimatorParameters = DEFAULT_PARAMETERS
) -> tuple[Survey, list[FoldResults]]:
    """Cross-validate the measured scans of `survey`. Return the scans used, and each fold's results.

    Scans with estimated positions are never tested, since they are no ground truth. For training they are
    placed again without the test scans. A very large survey is subsampled.

    A mixed survey's two layers are tested separately, so that room-only scans change no radius. Only the
    scans with coordinates are returned, unless they are too few to test.
    """
    if (has_coordinates := survey.has_coordinates).any() and not has_coordinates.all():
        tested_survey, fold_results = cross_validate_survey(
            survey.select_scans(np.flatnonzero(has_coordinates)), parameters
        )
        room_survey, room_results = cross_validate_survey(
            survey.select_scans(np.flatnonzero(~has_coordinates)), parameters
        )
        return (tested_survey, fold_results + room_results) if fold_results else (room_survey, room_results)
    survey = subsample_buildings(survey).drop_duplicates()
    max_fold_count = max(3, CROSS_VALIDATION_READING_BUDGET // max(survey.total_reading_count, 1))
    survey, folds = survey.select_measured_scans(), choose_folds(survey)[1] if len(survey) else []
    return survey, [
        cross_validate_fold(survey, fold.subsample_test_set(MAX_CALIBRATION_SCANS_PER_FOLD), parameters)
        for fold in folds[:max_fold_count]
    ]


def calibrate_survey(survey: Survey, parameters: EstimatorParameters = DEFAULT_PARAMETERS) -> Calibration:
    """Cross-validate `survey`, and fit its `Calibration`."""
    return fit_calibration(*cross_validate_survey(survey, parameters), parameters.uncertainty)


def fit_calibration(
    survey: Survey,
    fold_results: Sequence[FoldResults],
    parameters: UncertaintyParameters = DEFAULT_PARAMETERS.uncertainty,
) -> Calibration:
    """Fit a `Calibration` to the `survey` and `fold_results` that `cross_validate_survey` returned."""
    room_scores = np.concatenate(
        [[], *(result.full.features["room_outlier_score"] for result in fold_results)]
    )
    if survey.has_coordinates.any():
        fold_results = [result for result in fold_results if result.full.estimates["has_coordinates"].any()]
    if not any(len(result.full.estimates) for result in fold_results):
        return Calibration(
            FALLBACK_ERROR_QUANTILES,
            FALLBACK_ERROR_QUANTILES,
            FALLBACK_ERROR_QUANTILES,
            FALLBACK_ERROR_QUANTILES,
            FALLBACK_ERROR_QUANTILES,
        )
    *variants, beacons, _ = map(concatenate_results, zip(*fold_results, strict=True))
    full, without_ages, top_k_only, constant_rssi, constant_rssi_pair = (
        _summarize_results(survey, results, parameters) for results in variants
    )
    location_labels = survey.label_indices[survey.mask_location_starts()]
    calibration = Calibration(
        full,
        without_ages,
        top_k_only,
        constant_rssi,
        constant_rssi_pair,
        log_scans_per_point=min(float(np.log(len(survey) / len(location_labels))), 1.0),
        room_tolerance=compute_min_tolerance(room_scores[room_scores > -MAX_OUTLIER_SCORE]),
        beacon_tolerance=compute_min_tolerance(beacons.features["outlier_score"]),
    )
    predictions = variants[0].predictions
    # The shifts are fitted to the confidences before the outlier probability lowers them.
    inlier_features = variants[0].features.copy()
    inlier_features["outlier_score"] = inlier_features["room_outlier_score"] = -MAX_OUTLIER_SCORE
    uncertainties = (
        variants[0]._replace(features=inlier_features).estimate_uncertainty(calibration, parameters)
    )
    # A room's only location cannot be predicted while held out, which says nothing about the full map.
    has_several_locations = np.bincount(location_labels, minlength=len(survey.labels)) > 1
    is_counted = (
        survey.mask_room_labels()[predictions.label_indices]
        & (has_several_locations[survey.label_indices] | ~survey.has_coordinates)[predictions.scan_indices]
    )
    return calibration._replace(
        floor_log_odds_shift=_fit_log_odds_shift(
            uncertainties["floor_confidence"], predictions.is_floor_correct
        ),
        room_log_odds_shift=_fit_log_odds_shift(
            uncertainties["room_confidence"][is_counted], predictions.is_room_correct[is_counted]
        ),
    )


def _summarize_results(
    survey: Survey, results: HoldoutResults, parameters: UncertaintyParameters
) -> ErrorQuantiles:
    if not len(results.estimates):
        return FALLBACK_ERROR_QUANTILES
    tolerance = compute_tolerance(
        results.features, results.features["outlier_score"], len(survey), parameters.rejection
    )
    return _compute_error_quantiles(results)._replace(outlier_tolerance=tolerance)


def _compute_error_quantiles(results: HoldoutResults) -> ErrorQuantiles:
    has_error = ~np.isnan(results.predictions.errors_m)
    if not has_error.any():
        return FALLBACK_ERROR_QUANTILES
    log_p68, log_p95 = np.log(
        np.maximum(np.quantile(results.predictions.errors_m[has_error], [0.68, 0.95]), MIN_ERROR_QUANTILE_M)
    )
    log_tail_ratio = (
        has_error.sum() * (log_p95 - log_p68) + PRIOR_SCAN_COUNT * ErrorQuantiles().log_tail_ratio
    ) / (has_error.sum() + PRIOR_SCAN_COUNT)
    return ErrorQuantiles(
        float(log_p68),
        float(np.log(results.estimates["spread_m"][has_error] + 1).mean()),
        float(log_tail_ratio),
    )


def _fit_log_odds_shift(confidence: FloatArray, is_correct: BoolArray) -> float:
    """Return the maximum a posteriori shift of logit(`confidence`), given the outcomes `is_correct`."""
    weight = min(1.0, MAX_EFFECTIVE_SAMPLE_SIZE / max(len(is_correct), 1))
    log_odds, sign = logit(confidence), np.where(is_correct, 1, -1)

    def compute_loss(shift: float) -> float:
        return float(
            SHIFT_PRIOR_PRECISION * shift**2 / 2 - weight * log_expit(sign * (log_odds + shift)).sum()
        )

    return float(minimize_scalar(compute_loss, bounds=(-3, 3)).x)

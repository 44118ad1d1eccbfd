"""The accuracy report of a survey, measured on a test set or by cross-validation.

The docstrings of the report's `TypedDict` classes are published in the OpenAPI schema.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from radiomap.domain.errors import InvalidInput
from radiomap.domain.scans.scan import SurveyScan
from radiomap.positioning.classic import ClassicKnn
from radiomap.positioning.compiled import BoolArray, FloatArray, IntArray, RecordArray
from radiomap.positioning.evaluation.calibration import calibrate_survey, cross_validate_fold, fit_calibration
from radiomap.positioning.evaluation.holdout import Fold, Holdout, choose_folds, is_independent, make_folds
from radiomap.positioning.evaluation.predictions import (
    HoldoutResults,
    Predictions,
    concatenate_predictions,
    evaluate_fold,
    score_predictions,
)
from radiomap.positioning.mapping.placement import place_walks
from radiomap.positioning.parameters import DEFAULT_PARAMETERS, EstimatorParameters
from radiomap.positioning.survey.collector import SurveyCollector, add_floor_labels
from radiomap.positioning.survey.table import Survey, make_location
from radiomap.positioning.uncertainty.rejection import ACCEPTED, REJECTION_REASONS

MAX_LISTED_RESULTS = 10
# The grid cell width of the areas in `survey_next`.
AREA_WIDTH_M = 10.0


class Errors(TypedDict):
    """Horizontal errors, with refused scans answered as by `best_effort`. Rates run from 0 to 1.

    `error_percentiles_m` has the 0th to the 100th. A floor counts as right only in the right building.
    """

    mean_error_m: float | None
    median_error_m: float | None
    p75_error_m: float | None
    p95_error_m: float | None
    floor_hit_rate: float | None
    room_hit_rate: float | None
    error_percentiles_m: list[float]


class ConfusedRooms(TypedDict):
    location: dict[str, Any]
    taken_for: dict[str, Any]
    scans: int


class PlaceResult(TypedDict):
    """`miss_rate` is the share of its scans that got another building, floor or room."""

    location: dict[str, Any]
    scans: int
    mean_error_m: float | None
    miss_rate: float


class Report(Errors):
    """`tested_on` is "test file", or what was held out. The coverages should be near 0.68 and 0.95.

    `caveat` is a sentence for the user if the survey cannot test itself, and else null.
    """

    tested_on: str
    caveat: str | None
    survey_scans: int
    tested_scans: int
    unmatched_scans: int
    refusal_rate: float
    refusals: dict[str, int]
    accuracy_coverage: float | None
    accuracy95_coverage: float | None
    classic_k: int
    classic: Errors
    confused_rooms: list[ConfusedRooms]
    worst_places: list[PlaceResult]
    survey_next: list[PlaceResult]
    places: list[PlaceResult]


def compute_rounded_mean(values: FloatArray | BoolArray) -> float | None:
    """Return the mean of the non-NaN `values` to 4 decimals, or None if there are none."""
    valid_values = values[~np.isnan(values)]
    return round(float(valid_values.mean()), 4) if len(valid_values) else None


def compute_error_metrics(survey: Survey, predictions: Predictions) -> Errors:
    """Compute error percentiles, and hit rates over the scans that have a floor or room label."""
    errors_m = predictions.errors_m[~np.isnan(predictions.errors_m)]
    percentiles = np.percentile(errors_m, range(101)).round(3).tolist() if len(errors_m) else []
    median, p75, p95 = (percentiles[index] if percentiles else None for index in (50, 75, 95))
    true_labels = survey.label_indices[predictions.scan_indices]
    has_floor = np.array([labels[:2] != (None, None) for labels in survey.labels], bool)
    return Errors(
        mean_error_m=compute_rounded_mean(errors_m),
        median_error_m=median,
        p75_error_m=p75,
        p95_error_m=p95,
        floor_hit_rate=compute_rounded_mean(predictions.is_floor_correct[has_floor[true_labels]]),
        room_hit_rate=compute_rounded_mean(
            predictions.is_room_correct[survey.mask_room_labels()[true_labels]]
        ),
        error_percentiles_m=percentiles,
    )


def list_confused_rooms(survey: Survey, predictions: Predictions) -> list[ConfusedRooms]:
    """Return the most frequent pairs of true room and incorrectly predicted room."""
    pair_counts = Counter(
        zip(
            survey.label_indices[predictions.scan_indices].tolist(),
            predictions.label_indices.tolist(),
            strict=True,
        )
    )
    locations = [make_location(labels, np.nan, np.nan).to_json() for labels in survey.labels]
    return [
        ConfusedRooms(location=locations[truth], taken_for=locations[predicted], scans=scan_count)
        for (truth, predicted), scan_count in pair_counts.most_common()
        if truth != predicted and "room" in locations[truth] and "room" in locations[predicted]
    ][:MAX_LISTED_RESULTS]


def summarize_by_location(survey: Survey, predictions: Predictions) -> list[PlaceResult]:
    """Summarize `predictions` for each distinct true location."""
    return _summarize_groups(
        survey, predictions, [survey.get_location(scan) for scan in predictions.scan_indices]
    )


def summarize_by_area(survey: Survey, predictions: Predictions) -> list[PlaceResult]:
    """Summarize `predictions` by room or, for scans without one, by grid cell of `AREA_WIDTH_M`."""
    cells = np.column_stack([survey.x, survey.y])[predictions.scan_indices] // AREA_WIDTH_M
    labels = [survey.labels[label] for label in survey.label_indices[predictions.scan_indices]]
    return _summarize_groups(
        survey,
        predictions,
        [(label, *(() if label.room else cell)) for label, cell in zip(labels, cells.tolist(), strict=True)],
    )


def _summarize_groups(
    survey: Survey, predictions: Predictions, keys: Iterable[Hashable]
) -> list[PlaceResult]:
    groups = defaultdict(list)
    for index, key in enumerate(keys):
        groups[key].append(index)
    return [_summarize_group(survey, predictions, np.array(members)) for members in groups.values()]


def _summarize_group(survey: Survey, predictions: Predictions, members: IntArray) -> PlaceResult:
    scan_indices = predictions.scan_indices[members]
    location = make_location(
        survey.labels[survey.label_indices[scan_indices[0]]],
        float(survey.x[scan_indices].mean()),
        float(survey.y[scan_indices].mean()),
    )
    return PlaceResult(
        location=location.to_json(),
        scans=len(members),
        mean_error_m=compute_rounded_mean(predictions.errors_m[members]),
        miss_rate=round(1 - float(predictions.is_room_correct[members].mean()), 3),
    )


def select_worst_results(results: list[PlaceResult], site_error_m: float | None) -> list[PlaceResult]:
    """Return the `results` worse than the site's mean, worst first. A wrong label costs `site_error_m`."""
    scale_m = site_error_m or 1.0

    def compute_excess(result: PlaceResult) -> float:
        error = result["mean_error_m"]
        return (0 if error is None else error / scale_m - 1) + result["miss_rate"]

    return sorted(
        (result for result in results if compute_excess(result) > 0), key=compute_excess, reverse=True
    )[:MAX_LISTED_RESULTS]


CLASSIC_K = 3
MAX_TEST_SCANS_PER_FOLD = 500
SINGLE_SESSION_CAVEAT = (
    "This survey cannot test itself: no other walk, device or day covers the tested places, so the figures "
    "do not show how another phone or a later visit fares. Add a second, named walk, or use a test file."
)


def evaluate_held_out(
    survey: Survey,
    holdout: Holdout | None = None,
    parameters: EstimatorParameters = DEFAULT_PARAMETERS,
    thread_count: int = 1,
) -> Report:
    """Cross-validate the measured scans of `survey`. Without `holdout`, `choose_folds` selects the split.

    `thread_count` folds are evaluated at once, each with a model in memory. The report does not depend on it.
    """
    if survey.is_unplaced.any():
        survey = place_walks(survey)[0]
    scan_count, distinct = len(survey), survey.drop_duplicates()
    survey = distinct.select_measured_scans()
    holdout, folds = (holdout, make_folds(survey, holdout)) if holdout else choose_folds(distinct)
    if not folds:
        raise InvalidInput(
            "cross-validation needs survey scans from at least two places; add scans or use a test file"
        )
    folds = [fold.subsample_test_set(MAX_TEST_SCANS_PER_FOLD) for fold in folds]
    with ThreadPoolExecutor(thread_count, "fold") as executor:
        # A single thread is the caller's own, which keeps the limits of the caller's thread pool.
        map_folds = executor.map if thread_count > 1 else map
        fold_results = list(map_folds(lambda fold: cross_validate_fold(survey, fold, parameters), folds))
    # Radii and rejections are evaluated on folds that they were not fitted to.
    calibrations = (
        fit_calibration(survey, fold_results[1::2], parameters.uncertainty),
        fit_calibration(survey, fold_results[::2], parameters.uncertainty),
    )
    results_by_fold = [result.with_ranges for result in fold_results]
    uncertainties = [
        results.estimate_uncertainty(calibrations[index % 2], parameters.uncertainty)
        for index, results in enumerate(results_by_fold)
    ]
    caveat = (
        None
        if is_independent(survey, folds)
        or (holdout == "walks" and len(survey) < len(distinct) and survey.add_estimated_scans)
        else SINGLE_SESSION_CAVEAT
    )
    return _build_report(
        survey,
        f"held-out {holdout}",
        scan_count,
        folds,
        results_by_fold,
        np.concatenate(uncertainties),
        caveat,
    )


def evaluate_test_set(survey_scans: Iterable[SurveyScan], test_scans: Iterable[SurveyScan]) -> Report:
    """Locate `test_scans` on the calibrated radio map of `survey_scans`, and report the accuracy."""
    # A single collector gives both sets the same label and access point indices, and the same origin.
    collector = SurveyCollector()
    for is_test, scans in enumerate((survey_scans, test_scans)):
        for scan in scans:
            collector.add_scan(scan, is_test)
    combined = add_floor_labels(collector.build_survey())
    training = combined.select_scans(np.flatnonzero(combined.row_ids == 0))
    if training.is_unplaced.any():
        training = place_walks(training)[0]
    combined = replace(combined.select_measured_scans(), add_estimated_scans=training.add_estimated_scans)
    train_indices, test_indices = np.flatnonzero(combined.row_ids == 0), np.flatnonzero(combined.row_ids)
    if not len(train_indices):
        raise InvalidInput("the survey has no scan with a location")
    results = evaluate_fold(combined, Fold(train_indices, test_indices))
    uncertainties = results.estimate_uncertainty(calibrate_survey(training))
    return _build_report(
        combined,
        "test file",
        len(training),
        [Fold(train_indices, test_indices)],
        [results],
        uncertainties,
        None,
    )


def _predict_with_classic_knn(
    classic: ClassicKnn, survey: Survey, train_indices: IntArray, scan_indices: IntArray
) -> Predictions:
    readings = survey.select_scans(scan_indices).gather_readings()
    nearest_indices, _ = classic.find_nearest_scans(readings, CLASSIC_K, train_indices)
    votes = [classic.compute_majority_vote(row) for row in nearest_indices]
    x, y = np.array([(vote.x, vote.y) for vote in votes]).reshape(-1, 2).T
    # Each label has its own vote, so the three together need not be a label of the survey's.
    pairs = [
        (vote.labels, survey.labels[truth])
        for vote, truth in zip(votes, survey.label_indices[scan_indices], strict=True)
    ]
    return score_predictions(survey, scan_indices, survey.label_indices[scan_indices], x, y)._replace(
        is_floor_correct=np.array([predicted[:2] == truth[:2] for predicted, truth in pairs], bool),
        is_room_correct=np.array([predicted == truth for predicted, truth in pairs], bool),
    )


def _build_report(
    survey: Survey,
    tested_on: str,
    survey_scan_count: int,
    folds: Sequence[Fold],
    results_by_fold: Sequence[HoldoutResults],
    uncertainties: RecordArray,
    caveat: str | None,
) -> Report:
    predictions = concatenate_predictions([results.predictions for results in results_by_fold])
    tested_count = sum(len(test_indices) for _, test_indices in folds)
    if not len(predictions.scan_indices):
        raise InvalidInput(
            "no test scan has an access point in common with the training scans; "
            "check that both are from the same site"
        )
    classic_knn = ClassicKnn(survey)
    classic = [
        _predict_with_classic_knn(classic_knn, survey, train_indices, results.predictions.scan_indices)
        for (train_indices, _), results in zip(folds, results_by_fold, strict=True)
    ]
    rejection_counts = Counter(
        REJECTION_REASONS[decision] for decision in uncertainties["decision"] if decision != ACCEPTED
    )
    rejection_counts += Counter({"too_few_access_points": tested_count - len(predictions.scan_indices)})
    is_answered = (uncertainties["decision"] == ACCEPTED) & ~np.isnan(predictions.errors_m)
    metrics = compute_error_metrics(survey, predictions)
    location_results = summarize_by_location(survey, predictions)
    return Report(
        **metrics,
        tested_on=tested_on,
        caveat=caveat,
        survey_scans=survey_scan_count,
        tested_scans=tested_count,
        unmatched_scans=tested_count - len(predictions.scan_indices),
        refusal_rate=round(rejection_counts.total() / tested_count, 4),
        refusals={str(reason): count for reason, count in rejection_counts.items()},
        accuracy_coverage=compute_rounded_mean(
            (predictions.errors_m <= uncertainties["radius_m"])[is_answered]
        ),
        accuracy95_coverage=compute_rounded_mean(
            (predictions.errors_m <= uncertainties["radius_95_m"])[is_answered]
        ),
        classic_k=CLASSIC_K,
        classic=compute_error_metrics(survey, concatenate_predictions(classic)),
        confused_rooms=list_confused_rooms(survey, predictions),
        worst_places=select_worst_results(location_results, metrics["mean_error_m"]),
        survey_next=select_worst_results(summarize_by_area(survey, predictions), metrics["mean_error_m"]),
        places=location_results,
    )

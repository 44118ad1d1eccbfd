"""Detection of survey scans whose fingerprints contradict their labels.

Cross-validation finds suspects. Each is then tested against a model of the unsuspected scans, which clears
the correct scans that had matched a mislabeled one. `screening` selects the scans to cross-validate.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from radiomap.domain.sites.location import Location
from radiomap.positioning.compiled import BoolArray, FloatArray, IntArray
from radiomap.positioning.evaluation.calibration import CROSS_VALIDATION_READING_BUDGET
from radiomap.positioning.evaluation.holdout import FOLD_COUNT, Fold, make_folds
from radiomap.positioning.evaluation.predictions import (
    HoldoutResults,
    concatenate_results,
    evaluate_readings,
)
from radiomap.positioning.health.screening import VisitSampler
from radiomap.positioning.matching.kriging import NEIGHBOR_COUNT
from radiomap.positioning.radio_map.model import RadioMapModel
from radiomap.positioning.survey.table import Survey, embed_positions, make_location
from radiomap.positioning.uncertainty.rejection import compute_outlier_terms

# Each fold costs a model build, so the fold count is reduced to fit `CROSS_VALIDATION_READING_BUDGET`, down
# to this minimum. Smaller training sets give more suspects, most of which the retest clears.
MIN_FOLD_COUNT = 4
# The site's typical error and match distance are estimated from at most this many scans of each fold.
MAX_BASELINE_SCANS_PER_FOLD = 500
# A scan is a suspect if fewer of its neighbors than this are on its own floor.
MIN_SAME_FLOOR_FRACTION = 0.5
# Cleared suspects rejoin the survey, and can then confirm or clear others.
RETEST_ROUND_COUNT = 3
# Minimum error of a suspect: in meters, as a multiple of the site's median error, and in meters if the
# predicted room differs.
MIN_ERROR_M, MIN_ERROR_RATIO, MIN_ROOM_ERROR_M = 12.0, 5.0, 6.0
# The reference points within this distance of a scan's label show what its fingerprint should be.
LOCAL_RADIUS_M = 8.0
# Minimum log ratio of the robust loss near the label to that at the best match, for a match on the labeled
# floor and on another floor.
MIN_LOG_LOSS_RATIO, MIN_LOG_LOSS_RATIO_ACROSS_FLOORS = 0.9, 0.3
MIN_FLOOR_LOG_ODDS = 2.0
# With no reference point near its label, a scan's best match distance must be within this quantile of the
# held-out scans' distances.
CLOSE_MATCH_QUANTILE = 0.9
# If this fraction of a visit's scans is confirmed as mislabeled, so are its other suspects.
MIN_CONFIRMED_VISIT_FRACTION = 1 / 3


class Mislabel(NamedTuple):
    """A scan's database row, and the location that its fingerprint matches."""

    row_id: int
    predicted_location: Location


def find_mislabels(survey: Survey, site_model: RadioMapModel | None = None) -> list[Mislabel]:
    """Return the scans of `survey` whose fingerprints clearly match another floor, room or position.

    `site_model`, a model of `survey` with the default parameters, saves a build and changes no result.
    """
    survey = replace(survey.select_measured_scans().drop_duplicates(), add_estimated_scans=None)
    fold_count = CROSS_VALIDATION_READING_BUDGET // max(survey.total_reading_count, 1)
    fold_count = min(max(fold_count, MIN_FOLD_COUNT), FOLD_COUNT)
    if not (folds := make_folds(survey, "places", fold_count)):
        return []
    sampler = VisitSampler(survey)
    baselines, screened_results = zip(*(_screen_fold(survey, fold, sampler) for fold in folds), strict=True)
    holdout_results = concatenate_results(baselines)
    if not len(holdout_results.estimates):
        return []
    errors_m = holdout_results.predictions.errors_m[~np.isnan(holdout_results.predictions.errors_m)]
    min_error_m = max(MIN_ERROR_M, MIN_ERROR_RATIO * float(np.median(errors_m)) if len(errors_m) else 0)
    is_suspect = np.zeros(len(survey), bool)
    walk_results = (_screen_fold(survey, fold, sampler)[1] for fold in _make_walk_folds(survey, fold_count))
    for results in (*screened_results, *walk_results):
        is_suspect[results.predictions.scan_indices[_mask_contradicted(survey, results, min_error_m)]] = True
    model = RadioMapModel(survey, previous=site_model)
    is_suspect[
        sampler.find_positives(np.arange(len(survey)), partial(_find_floor_outliers, model, survey))
    ] = True
    for _ in range(RETEST_ROUND_COUNT):
        suspect_indices, trusted_indices = np.flatnonzero(is_suspect), np.flatnonzero(~is_suspect)
        if not len(suspect_indices) or not len(trusted_indices):
            return []
        model = RadioMapModel(survey.select_scans(trusted_indices), previous=model)
        results = _evaluate_scans(model, survey, suspect_indices)
        scan_indices = results.predictions.scan_indices
        is_contradicted = _mask_contradicted(survey, results, min_error_m)
        if is_contradicted.all():
            break
        is_suspect[scan_indices[~is_contradicted]] = False

    is_confirmed = is_contradicted & _mask_conclusive(model, survey, results, holdout_results)
    visit_indices = sampler.visit_indices
    confirmed_fractions = np.bincount(
        visit_indices[scan_indices], is_confirmed, visit_indices.max() + 1
    ) / np.bincount(visit_indices)
    is_confirmed |= (
        confirmed_fractions[visit_indices[scan_indices]] >= MIN_CONFIRMED_VISIT_FRACTION
    ) & is_contradicted
    return [
        Mislabel(
            int(survey.row_ids[scan_indices[index]]),
            make_location(
                survey.labels[results.predictions.label_indices[index]],
                results.estimates["x"][index],
                results.estimates["y"][index],
            ),
        )
        for index in np.flatnonzero(is_confirmed)
    ]


def _evaluate_scans(model: RadioMapModel, survey: Survey, scan_indices: IntArray) -> HoldoutResults:
    readings = survey.select_scans(scan_indices).gather_readings(only_fresh=True)
    return evaluate_readings(model, survey, scan_indices, readings)


def _screen_fold(survey: Survey, fold: Fold, sampler: VisitSampler) -> tuple[HoldoutResults, HoldoutResults]:
    """Return the results of an evenly spaced sample of the test scans of `fold`, and of all scans tested.

    The site's minimum error is not known yet, so the second stage uses its lower bound, `MIN_ERROR_M`.
    """
    model = RadioMapModel(survey.select_scans(fold.train_indices))
    stage_results: list[HoldoutResults] = []

    def find_contradicted_scans(scan_indices: IntArray) -> IntArray:
        stage_results.append(results := _evaluate_scans(model, survey, scan_indices))
        return results.predictions.scan_indices[_mask_contradicted(survey, results, MIN_ERROR_M)]

    baseline_indices = fold.subsample_test_set(MAX_BASELINE_SCANS_PER_FOLD).test_indices
    sampler.find_positives(fold.test_indices, find_contradicted_scans, baseline_indices)
    results = concatenate_results(stage_results)
    is_baseline = np.isin(results.predictions.scan_indices, baseline_indices)
    return results.select_rows(np.flatnonzero(is_baseline)), results


def _find_floor_outliers(model: RadioMapModel, survey: Survey, scan_indices: IntArray) -> IntArray:
    """Return those of `scan_indices` that have most of their neighbors in `model` on other floors.

    This finds scans that were mislabeled together, which confirm each other in cross-validation.
    """
    scans = survey.select_scans(scan_indices)
    posterior = model.match(scans.gather_readings(only_fresh=True))
    floor_indices, is_neighbor = scans.compute_floor_indices()[scans.label_indices], posterior.weights > 0
    same_floor_counts = (
        (model.reference_points.floor_indices[posterior.reference_point_indices] == floor_indices[:, None])
        & is_neighbor
    ).sum(axis=1)
    point_counts = np.bincount(model.reference_points.floor_indices, model.reference_points.has_coordinates)
    # A small floor cannot supply all the neighbors.
    max_counts = np.minimum(is_neighbor.sum(axis=1), point_counts[floor_indices])
    is_outlier: BoolArray = same_floor_counts < MIN_SAME_FLOOR_FRACTION * max_counts
    return scan_indices[is_outlier & scans.has_coordinates]


def _make_walk_folds(survey: Survey, fold_count: int) -> Iterator[Fold]:
    """Hold out walks. Scans of a room that only the held-out walks cover are skipped, because every
    prediction for them would be wrong.
    """
    if len(np.unique(survey.walk_indices)) > 1:
        for train_indices, test_indices in make_folds(survey, "walks", fold_count):
            is_testable = survey.has_coordinates[test_indices] | np.isin(
                survey.label_indices[test_indices], survey.label_indices[train_indices]
            )
            if is_testable.any():
                yield Fold(train_indices, test_indices[is_testable])


def _mask_contradicted(survey: Survey, results: HoldoutResults, min_error_m: float) -> BoolArray:
    """Return True for each prediction that differs from its label in floor, position or room."""
    predictions, has_room = results.predictions, survey.mask_room_labels()
    is_other_room = (
        has_room[predictions.label_indices]
        & has_room[survey.label_indices[predictions.scan_indices]]
        & ~predictions.is_room_correct
    )
    is_contradicted: BoolArray = (
        ~predictions.is_floor_correct
        | (predictions.errors_m > min_error_m)
        | (is_other_room & ~(predictions.errors_m < MIN_ROOM_ERROR_M))
    )
    return is_contradicted


def _mask_conclusive(
    model: RadioMapModel, survey: Survey, results: HoldoutResults, holdout_results: HoldoutResults
) -> BoolArray:
    """Return True for each scan that fits its best match clearly better than its labeled area."""
    log_losses = compute_outlier_terms(results.features)[:, 1]
    log_ratios = (
        _compute_local_log_losses(model, survey.select_scans(results.predictions.scan_indices)) - log_losses
    )
    is_same_floor = results.predictions.is_floor_correct
    min_log_ratios = np.where(is_same_floor, MIN_LOG_LOSS_RATIO, MIN_LOG_LOSS_RATIO_ACROSS_FLOORS)
    is_close = results.features["min_distance"] <= np.quantile(
        holdout_results.features["min_distance"], CLOSE_MATCH_QUANTILE
    )
    is_conclusive: BoolArray = np.where(np.isnan(log_ratios), is_close, log_ratios >= min_log_ratios)
    is_conclusive &= is_same_floor | (results.estimates["floor_log_odds"] >= MIN_FLOOR_LOG_ODDS)
    return is_conclusive


def _compute_local_log_losses(model: RadioMapModel, scans: Survey) -> FloatArray:
    """Return each scan's log robust loss at the reference points near its label or in its room.

    The shape is (scan_count,), with NaN for a scan that has no such point.
    """
    points, gap_m = model.reference_points, 2 * LOCAL_RADIUS_M
    tree = KDTree(embed_positions(points.x, points.y, points.label_indices, points.floor_indices, gap_m))
    distances, nearest_indices = tree.query(
        scans.embed_positions(gap_m), NEIGHBOR_COUNT, distance_upper_bound=LOCAL_RADIUS_M
    )
    has_points = np.isfinite(distances[:, 0])
    candidates: IntArray = np.where(
        np.isfinite(distances), nearest_indices, np.where(has_points, nearest_indices[:, 0], 0)[:, None]
    )
    features = model.compute_match_features(
        model.mask_unsurveyed_readings(scans.gather_readings(only_fresh=True)), candidates
    )
    return np.where(has_points, compute_outlier_terms(features)[:, 1], np.nan)

"""Locate scans of known location, and compare the predictions with the ground truth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from radiomap.positioning.compiled import BoolArray, FloatArray, IntArray, RecordArray
from radiomap.positioning.evaluation.holdout import Fold
from radiomap.positioning.parameters import DEFAULT_PARAMETERS, EstimatorParameters, UncertaintyParameters
from radiomap.positioning.radio_map.model import RadioMapModel
from radiomap.positioning.survey.readings import Readings
from radiomap.positioning.survey.table import Survey
from radiomap.positioning.uncertainty.confidence import Calibration, estimate_uncertainty
from radiomap.positioning.uncertainty.rejection import SurveyScanStatistics


class Predictions(NamedTuple):
    """One entry per tested scan. `scan_indices` index the tested survey.

    `label_indices` are the predicted labels. `errors_m` is the horizontal error, and NaN if the scan or its
    prediction has no coordinates.
    """

    scan_indices: IntArray
    label_indices: IntArray
    errors_m: FloatArray
    is_floor_correct: BoolArray
    is_room_correct: BoolArray


def score_predictions(
    survey: Survey, scan_indices: IntArray, label_indices: IntArray, x: FloatArray, y: FloatArray
) -> Predictions:
    """Compare the predicted `label_indices`, `x` and `y` with the scans `scan_indices` of `survey`."""
    floor_indices, true_labels = survey.compute_floor_indices(), survey.label_indices[scan_indices]
    errors_m = np.hypot(x - survey.x[scan_indices], y - survey.y[scan_indices])
    return Predictions(
        scan_indices,
        label_indices,
        errors_m,
        floor_indices[label_indices] == floor_indices[true_labels],
        label_indices == true_labels,
    )


def concatenate_predictions(parts: Sequence[Predictions]) -> Predictions:
    return Predictions(*map(np.concatenate, zip(*parts, strict=True)))


class HoldoutResults(NamedTuple):
    """Predictions, match features and location estimates of the tested scans with a known access point."""

    predictions: Predictions
    features: RecordArray
    estimates: RecordArray
    scan_statistics: SurveyScanStatistics

    def select_rows(self, rows: IntArray) -> HoldoutResults:
        predictions = Predictions._make(values[rows] for values in self.predictions)
        return HoldoutResults(predictions, self.features[rows], self.estimates[rows], self.scan_statistics)

    def estimate_uncertainty(
        self, calibration: Calibration, parameters: UncertaintyParameters = DEFAULT_PARAMETERS.uncertainty
    ) -> RecordArray:
        return estimate_uncertainty(
            self.features, self.estimates, self.scan_statistics, calibration, parameters
        )


def concatenate_results(parts: Sequence[HoldoutResults]) -> HoldoutResults:
    predictions, features, estimates, statistics = zip(*parts, strict=True)
    return HoldoutResults(
        concatenate_predictions(predictions),
        np.concatenate(features),
        np.concatenate(estimates),
        min(statistics),
    )


def evaluate_readings(
    model: RadioMapModel,
    survey: Survey,
    scan_indices: IntArray,
    readings: Readings,
    ranges: Readings | None = None,
) -> HoldoutResults:
    """Locate `readings`, and score them against the scans `scan_indices` of `survey`.

    `survey` and `model` must use the same label and access point indices.
    """
    _, posterior, estimates = model.locate(model.mask_unsurveyed_readings(readings), ranges)
    is_matched = posterior.features["known_count"] > 0
    scan_indices, estimates = scan_indices[is_matched], estimates[is_matched]
    # In a mixed survey, a scan with coordinates is scored against the labels of a point with coordinates.
    uses_room_point = model.reference_points.has_coordinates[estimates["room_point_index"]]
    uses_room_point |= ~(survey.has_coordinates[scan_indices] & estimates["has_coordinates"])
    label_indices = model.reference_points.label_indices[
        np.where(uses_room_point, estimates["room_point_index"], estimates["floor_point_index"])
    ]
    return HoldoutResults(
        score_predictions(survey, scan_indices, label_indices, estimates["x"], estimates["y"]),
        posterior.features[is_matched],
        estimates,
        model.scan_statistics,
    )


def build_training_model(survey: Survey, fold: Fold, parameters: EstimatorParameters) -> RadioMapModel:
    """Build the model of the training scans of `fold`, with any walks placed against those scans alone."""
    training = survey.select_scans(fold.train_indices)
    if survey.add_estimated_scans and training.has_coordinates.any():
        training = survey.add_estimated_scans(training)
    return RadioMapModel(training, parameters)


def evaluate_fold(
    survey: Survey, fold: Fold, parameters: EstimatorParameters = DEFAULT_PARAMETERS
) -> HoldoutResults:
    """Locate the test scans of `fold` on a model of its training scans."""
    test_scans = survey.select_scans(fold.test_indices)
    readings = test_scans.gather_readings(only_fresh=True)
    model = build_training_model(survey, fold, parameters)
    return evaluate_readings(model, survey, fold.test_indices, readings, test_scans.gather_ranges())

"""The source and sample weight of survey scans, in the radio map and in calibration."""

import math

import numpy as np
import pytest

from radiomap.positioning.estimator import Estimator
from radiomap.positioning.evaluation.accuracy import evaluate_held_out
from radiomap.positioning.evaluation.calibration import calibrate_survey, cross_validate_survey
from radiomap.positioning.parameters import DEFAULT_PARAMETERS
from radiomap.positioning.radio_map import signal_model
from radiomap.positioning.radio_map.model import RadioMapModel
from radiomap.positioning.survey.collector import SurveyCollector
from radiomap.positioning.survey.table import PositionSource
from radiomap.positioning.uncertainty.confidence import Calibration
from tests.positioning.reference import (
    SURVEY_SCANS,
    compute_neighbor_distances,
    decode_signal_model,
    to_dense_matrix,
)
from tests.positioning.scans import locate_signals, make_numbered_signals, make_survey_scan

PARAMETERS = DEFAULT_PARAMETERS.signal_model


def build_weighted_survey(scans, weights):
    collector = SurveyCollector()
    for scan, weight in zip(scans, weights, strict=True):
        collector.add_scan(scan, sample_weight=weight)
    return collector.build_survey()


def test_scans_are_measured_and_have_weight_one_by_default(model):
    assert (model.reference_points.source == PositionSource.MEASURED).all()
    assert (model.reference_points.sample_weights == 1).all()


def test_estimated_scan_at_measured_position_is_separate_reference_point():
    collector, scan = SurveyCollector(), make_survey_scan(-50, -60, x=0, y=0)
    collector.add_scan(scan, 0, source=PositionSource.ESTIMATED, sample_weight=0.25)
    collector.add_scan(scan, 1)
    points = RadioMapModel(collector.build_survey()).reference_points
    assert points.source.tolist() == [PositionSource.MEASURED, PositionSource.ESTIMATED]
    assert points.sample_weights.tolist() == [1, 0.25]


def test_fingerprint_is_weighted_mean_of_scans():
    scans = [make_survey_scan(-50, -70, x=0, y=0), make_survey_scan(-60, x=0, y=0)]
    model = RadioMapModel(build_weighted_survey(scans, [3, 1]))
    assert model.fingerprints.rssi.tolist() == [-52.5, -70]
    assert model.fingerprints.detection_rate.tolist() == [1, 0.75]
    assert model.reference_points.sample_weights.tolist() == [2]


@pytest.mark.parametrize("weights", [(1, 0.5), (0.5, 1)])
def test_duplicate_scan_of_largest_weight_is_kept(weights):
    model = RadioMapModel(build_weighted_survey([make_survey_scan(-50, x=0, y=0)] * 2, weights))
    assert model.reference_points.sample_weights.tolist() == [1]


def test_sample_weights_scale_kernel_regression_and_prior():
    model = RadioMapModel(
        build_weighted_survey(SURVEY_SCANS, np.random.default_rng(0).uniform(0.1, 3, len(SURVEY_SCANS)))
    )
    weights, table = model.reference_points.sample_weights, model.fingerprints
    distances = compute_neighbor_distances(model.reference_points)
    kernel = PARAMETERS.neighbor_weight / (1 + (distances / PARAMETERS.kernel_bandwidth_m) ** 2) ** 2
    np.fill_diagonal(kernel, 1)
    counts = kernel * weights @ to_dense_matrix(model, table, table.detection_rate)
    totals = kernel * weights @ to_dense_matrix(model, table, table.detection_rate * table.rssi)
    prior_weight = PARAMETERS.undetected_prior_weight
    expected_mean = (totals + prior_weight * signal_model.UNDETECTED_DBM) / (counts + prior_weight)
    np.testing.assert_allclose(decode_signal_model(model)[0], expected_mean, atol=0.01)
    density = np.exp(-0.5 * (distances / PARAMETERS.density_bandwidth_m) ** 2) @ weights
    np.testing.assert_allclose(model.signal_model.log_prior, np.log(weights / density), atol=1e-6)


def test_lower_sample_weight_moves_fix_away_from_point():
    scans = [make_survey_scan(-50, -60, -70, x=x, y=0) for x in (0, 4)]

    def locate_x(weights):
        estimator = Estimator.build(build_weighted_survey(scans, weights), Calibration())
        return locate_signals(estimator, make_numbered_signals(-50, -60, -70)).x

    assert locate_x([1, 1]) == pytest.approx(2)
    assert locate_x([1, 0.1]) < 1.5


def test_rebuild_refits_floor_whose_weights_changed():
    previous = RadioMapModel(build_weighted_survey(SURVEY_SCANS, [1] * len(SURVEY_SCANS)))
    survey = build_weighted_survey(SURVEY_SCANS, [0.5] * len(SURVEY_SCANS))
    rebuilt = RadioMapModel(survey, previous=previous)
    assert np.array_equal(rebuilt.signal_model.precision, RadioMapModel(survey).signal_model.precision)
    assert not np.array_equal(rebuilt.signal_model.precision, previous.signal_model.precision)


@pytest.mark.parametrize("weight", [0, -1, math.inf, math.nan])
def test_invalid_sample_weight_is_rejected(weight):
    with pytest.raises(ValueError, match="sample_weight must be positive and finite"):
        SurveyCollector().add_scan(SURVEY_SCANS[0], sample_weight=weight)


def test_calibration_and_report_test_only_measured_scans():
    collector = SurveyCollector().add_scans(SURVEY_SCANS)
    measured = collector.build_survey()
    for scan in SURVEY_SCANS:
        shifted = scan._replace(location=scan.location._replace(x=scan.location.x + 7))
        collector.add_scan(shifted, source=PositionSource.ESTIMATED)
    combined = collector.build_survey()
    tested, fold_results = cross_validate_survey(combined)
    assert fold_results and len(tested) == len(measured) < len(combined)
    assert calibrate_survey(combined) == calibrate_survey(measured) != Calibration()
    assert evaluate_held_out(combined) == evaluate_held_out(measured) | {"survey_scans": len(combined)}

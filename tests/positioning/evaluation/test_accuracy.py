import numpy as np
import pytest

from radiomap.domain.errors import InvalidInput
from radiomap.domain.sites.location import Location
from radiomap.positioning.evaluation.accuracy import evaluate_held_out, evaluate_test_set
from radiomap.positioning.evaluation.holdout import make_folds
from radiomap.positioning.survey.collector import SurveyCollector
from tests.positioning.scans import make_survey_scan, simulate_test_scans
from tests.support.estimators import evaluate_scans


def cross_validate_scans(scans, holdout=None):
    return evaluate_held_out(SurveyCollector().add_scans(scans).build_survey(), holdout)


def test_report_matches_production_estimator(estimator, survey_scans, building):
    scans = simulate_test_scans(building, 300)
    report, evaluation = evaluate_test_set(survey_scans, scans), evaluate_scans(estimator, scans)
    assert report["mean_error_m"] == pytest.approx(evaluation.errors_m.mean(), abs=0.001)
    assert report["room_hit_rate"] == pytest.approx(evaluation.match_labels("room").mean(), abs=0.001)
    assert report["accuracy_coverage"] == pytest.approx(evaluation.compute_coverage("accuracy_m"), abs=0.02)
    assert report["median_error_m"] < report["p75_error_m"] < report["p95_error_m"]
    assert report["classic"]["mean_error_m"] > report["mean_error_m"]


@pytest.mark.parametrize("holdout", [None, "walks", "devices"])
def test_cross_validation_predicts_test_error(estimator, survey_scans, building, holdout):
    ratio = (
        cross_validate_scans(survey_scans, holdout)["mean_error_m"]
        / evaluate_scans(estimator, simulate_test_scans(building, 300)).errors_m.mean()
    )
    assert 1 / 1.5 < ratio < 1.5


def test_duplicate_scans_do_not_lower_reported_error(survey_scans):
    distinct_scans = [scan._replace(survey=None) for scan in survey_scans[:280]]
    assert (
        cross_validate_scans(distinct_scans * 5)["mean_error_m"]
        > 0.9 * cross_validate_scans(distinct_scans)["mean_error_m"]
    )


def test_concurrent_room_scans_are_excluded_from_training():
    def make_visit_scans(x):
        locations = [{"x": x, "y": 0}, {"x": x, "y": 0}, {"room": "hall"}]
        scans = [make_survey_scan(-40 - x - index, **location) for index, location in enumerate(locations)]
        return [scan._replace(measured_at=1e9 + 60 * x + 3 * index) for index, scan in enumerate(scans)]

    survey = (
        SurveyCollector().add_scans(scan for x in range(20) for scan in make_visit_scans(x)).build_survey()
    )
    folds = list(make_folds(survey, "places"))
    assert sum((survey.x[test_indices] >= 0).sum() for _, test_indices in folds) == 40
    for train_indices, test_indices in folds:
        with_coordinates = test_indices[survey.x[test_indices] >= 0]
        assert len(train_indices)
        assert (abs(survey.timestamps[train_indices, None] - survey.timestamps[with_coordinates]) > 30).all()


def test_room_only_report_has_no_position_error(survey_scans):
    report = cross_validate_scans(
        [scan._replace(location=Location(room=scan.location.room)) for scan in survey_scans]
    )
    assert report["mean_error_m"] is None
    assert report["room_hit_rate"] > 0.7
    assert report["confused_rooms"][0]["location"] != report["confused_rooms"][0]["taken_for"]


def test_untestable_survey_raises_invalid_input():
    with pytest.raises(InvalidInput, match="two places"):
        cross_validate_scans([make_survey_scan(-50, x=0, y=0)])
    with pytest.raises(InvalidInput, match="two devices"):
        cross_validate_scans([make_survey_scan(-50, x=0, y=0), make_survey_scan(-60, x=1, y=0)], "devices")


def test_overlapping_walks_are_held_out_by_walk(survey_scans):
    assert (
        cross_validate_scans([scan for scan in survey_scans if scan.location.floor == "1"])["tested_on"]
        == "held-out walks"
    )


def test_single_session_report_has_caveat(survey_scans):
    floor_scans = [scan for scan in survey_scans if scan.location.floor == "1"]
    first_walk = [scan for scan in floor_scans if scan.survey == floor_scans[0].survey]
    assert "cannot test itself" in cross_validate_scans(first_walk)["caveat"]
    assert cross_validate_scans(floor_scans)["caveat"] is None
    assert evaluate_test_set(first_walk, floor_scans[-50:])["caveat"] is None


def test_adjacent_locations_are_held_out_together():
    survey = (
        SurveyCollector()
        .add_scans(make_survey_scan(-40 - step / 2, x=step / 2, y=0) for step in range(100))
        .build_survey()
    )
    gaps_m = [
        abs(survey.x[train_indices, None] - survey.x[test_indices]).min(axis=0)
        for train_indices, test_indices in make_folds(survey, "places")
    ]
    assert np.concatenate(gaps_m).mean() >= 0.9


def test_report_is_independent_of_thread_count(survey_scans):
    survey = SurveyCollector().add_scans(survey_scans).build_survey()
    assert evaluate_held_out(survey, thread_count=3) == evaluate_held_out(survey)

"""Old readings never locate a device."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomap.domain.scans.signals import Signals
from radiomap.positioning.survey.readings import MAX_READING_AGE_MS
from tests.positioning.scans import locate_signals
from tests.support.estimators import build_calibrated_estimator

MINUTE_MS = 60_000
LOCATE_OPTIONS = [{}, {"best_effort": True}, {"classic_k": 3}]


def set_ages(signals, age_ms, unknown_count=0):
    """Give every reading that age, and add fresh readings of unsurveyed access points."""
    return Signals(
        [*signals.access_points, *(f"unknown-{index}" for index in range(unknown_count))],
        [*signals.rssi, *(-60.0 - index for index in range(unknown_count))],
        [age_ms] * len(signals.rssi) + [200] * unknown_count,
    )


@given(st.floats(MAX_READING_AGE_MS + 1, 1e12), st.integers(0, 12), st.sampled_from(LOCATE_OPTIONS))
def test_readings_past_the_maximum_age_give_no_fix(estimator, survey_scans, age_ms, unknown_count, options):
    answer = locate_signals(
        estimator, set_ages(survey_scans[0].signals, age_ms, unknown_count), explain=True, **options
    )
    assert answer.reason == "too_few_access_points"
    assert (survey_scans[0].signals.access_points[0], "stale") in answer.explanation.ignored


def test_fresh_unknown_readings_make_minute_old_known_readings_stale(estimator, survey_scans):
    assert not locate_signals(estimator, set_ages(survey_scans[0].signals, MINUTE_MS, 12), best_effort=True)
    assert locate_signals(estimator, set_ages(survey_scans[0].signals, 20_000, 12), best_effort=True)


@pytest.mark.parametrize("options", LOCATE_OPTIONS)
def test_uniformly_old_scan_is_located(estimator, survey_scans, options):
    signals = survey_scans[0].signals
    assert (
        locate_signals(estimator, set_ages(signals, 2 * MINUTE_MS), **options).x
        == locate_signals(estimator, signals, **options).x
    )


def test_survey_scans_of_old_readings_stay_in_map(survey_scans):
    scans = survey_scans[:40]
    aged = [scan._replace(signals=set_ages(scan.signals, 60 * MINUTE_MS)) for scan in scans]
    fixes = [locate_signals(build_calibrated_estimator(survey), scans[7].signals) for survey in (scans, aged)]
    assert fixes[0].x == fixes[1].x

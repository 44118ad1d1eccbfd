import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.positioning.scans import locate_signals, make_numbered_signals, make_survey_scan
from tests.support.estimators import build_calibrated_estimator


def test_empty_survey_gives_empty_survey_reason():
    assert (
        locate_signals(build_calibrated_estimator([]), make_numbered_signals(-50), best_effort=True).reason
        == "empty_survey"
    )


def test_single_scan_survey_gives_its_location_and_wide_radius():
    fix = locate_signals(
        build_calibrated_estimator([make_survey_scan(-50, -60, -70, x=3, y=4, floor="1")]),
        make_numbered_signals(-52, -58, -73),
    )
    assert (fix.x, fix.y, fix.floor, fix.room) == (3, 4, "1", None)
    assert fix.accuracy95_m > fix.accuracy_m >= 3


def test_one_room_gives_no_coordinates():
    estimator = build_calibrated_estimator(
        make_survey_scan(-50 - step, -60, -70 + step, room="hall") for step in range(5)
    )
    fix = locate_signals(estimator, make_numbered_signals(-53, -62, -69))
    assert (fix.room, fix.x, fix.accuracy_m) == ("hall", None, None)


def test_two_access_points_and_one_scan_per_location_suffice():
    estimator = build_calibrated_estimator(
        make_survey_scan(-40 - 4 * x, -80 + 4 * x, x=x, y=0) for x in range(11)
    )
    for x in (1, 5, 9):
        assert locate_signals(estimator, make_numbered_signals(-41 - 4 * x, -79 + 4 * x)).x == pytest.approx(
            x, abs=1
        )


def test_identical_fingerprints_give_midpoint_with_low_confidence():
    identical_scans = [
        make_survey_scan(-50, -60, -70, x=0, y=0, room="a"),
        make_survey_scan(-50, -60, -70, x=10, y=0, room="b"),
    ]
    fix = locate_signals(build_calibrated_estimator(identical_scans), make_numbered_signals(-50, -60, -70))
    assert fix.x == pytest.approx(5)
    assert fix.accuracy95_m >= 5
    assert fix.room_confidence < 0.7


def test_mixed_survey_answers_from_matching_layer():
    estimator = build_calibrated_estimator(
        [make_survey_scan(-40, -80, -85, x=1, y=2), make_survey_scan(-85, -45, -50, room="cellar")]
    )
    coordinate_fix = locate_signals(estimator, make_numbered_signals(-42, -79, -86))
    room_fix = locate_signals(estimator, make_numbered_signals(-84, -47, -50))
    assert (coordinate_fix.x, coordinate_fix.room) == (1, None)
    assert (room_fix.x, room_fix.room) == (None, "cellar")


readings = st.lists(st.floats(-126, -0.5), min_size=1, max_size=5)
locations = st.sampled_from([{"room": "a"}, {"room": "b", "floor": "1"}]) | st.fixed_dictionaries(
    {"x": st.floats(-1e7, 1e7), "y": st.floats(-50, 50), "floor": st.sampled_from([None, "1", "2"])}
)


@given(st.lists(st.tuples(readings, locations), min_size=1, max_size=10), readings, st.randoms())
def test_any_survey_gives_finite_answer_independent_of_scan_order(survey, query, random):
    scans = [make_survey_scan(*rssi, **location) for rssi, location in survey]
    fix = locate_signals(build_calibrated_estimator(scans), make_numbered_signals(*query), best_effort=True)
    assert all(math.isfinite(value) for value in fix.to_json().values() if isinstance(value, float))
    assert fix.x is not None or fix.room is not None
    if fix.x is not None:
        xs = [location["x"] for _, location in survey if "x" in location]
        assert min(xs) - 0.001 <= fix.x <= max(xs) + 0.001
    random.shuffle(scans)
    assert (
        locate_signals(build_calibrated_estimator(scans), make_numbered_signals(*query), best_effort=True)
        == fix
    )

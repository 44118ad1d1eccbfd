"""Placing walks without waypoints, through the library."""

import math
import pickle
import random

import numpy as np
import pytest

from radiomap import RadioMap
from radiomap.simulation.building import SimulatedBuilding, SimulatedPosition
from radiomap.simulation.walks import make_walk_json
from tests.support.walks import simulate_end_surveys, simulate_walks_json


@pytest.fixture
def building():
    return SimulatedBuilding(3, floor_count=2)


def measure_gap(building, radio_map):
    """Return the mean error, floor hit rate and 68% coverage in the unsurveyed middle of the corridors."""
    positions = [SimulatedPosition(x, 10, floor) for floor in (0, 1) for x in range(20, 37)]
    fixes = radio_map.locate_many(map(building.simulate_scan, positions), best_effort=True)
    rows = [
        (error := math.hypot(fix.x - x, fix.y - y), fix.floor == str(floor + 1), error <= fix.accuracy_m)
        for fix, (x, y, floor) in zip(fixes, positions, strict=True)
    ]
    return np.mean(rows, axis=0)


@pytest.mark.parametrize("north_deg", [0, 120])
def test_walks_extend_the_map_into_an_unsurveyed_area(building, north_deg):
    survey = simulate_end_surveys(building)
    walks = [
        walk for floor in (0, 1) for walk in simulate_walks_json(building, 10, floor, north_deg=north_deg)
    ]
    radio_map = RadioMap(survey + walks)
    error_m, floor_hit_rate, coverage = measure_gap(building, radio_map)
    assert error_m < 0.5 * measure_gap(building, RadioMap(survey))[0]
    assert floor_hit_rate == 1 and coverage >= 0.5
    assert sum(status.placement == "estimated" for status in radio_map.walk_statuses.values()) >= 19


def test_placement_is_independent_of_order_and_survives_pickling(building):
    items = simulate_end_surveys(building) + simulate_walks_json(building, 6)
    scan = building.simulate_scan(SimulatedPosition(28, 10, 0))
    shuffled = pickle.loads(pickle.dumps(RadioMap(random.Random(0).sample(items, len(items)))))
    assert shuffled.locate(scan, best_effort=True) == RadioMap(items).locate(scan, best_effort=True)


def test_unusable_walks_get_their_reason_and_change_no_position(building):
    survey, corridor = simulate_end_surveys(building), [SimulatedPosition(x, 10, 0) for x in range(1, 55, 2)]
    good = [make_walk_json(building, f"good {index}", corridor) for index in range(4)]
    without_steps = make_walk_json(building, "no steps", corridor)
    for scan in without_steps["scans"]:
        del scan["steps"]
    swinging = make_walk_json(building, "swinging", [SimulatedPosition(x, 10, 0) for x in range(1, 55, 3)])
    for scan in swinging["scans"]:
        for index, step in enumerate(scan["steps"]):
            step["heading_deg"] += 50 * (-1) ** index
    bad = [
        swinging,
        without_steps,
        make_walk_json(building, "reversed", corridor, north_deg=180),
        make_walk_json(SimulatedBuilding(4), "elsewhere", corridor),
        make_walk_json(building, "roof", corridor) | {"floor": "9"},
    ]
    radio_map = RadioMap(survey + good + bad, calibrated=False)
    assert radio_map.walk_statuses == {walk["survey"]: ("estimated", None) for walk in good} | {
        "no steps": ("rejected", "no_steps"),
        "swinging": ("rejected", "wrong_compass"),
        "reversed": ("rejected", "wrong_compass"),
        "elsewhere": ("rejected", "no_common_access_points"),
        "roof": ("pending", "no_overlap"),
    }
    assert measure_gap(building, radio_map)[0] < 1.1 * measure_gap(building, RadioMap(survey + good))[0] + 0.5


def test_walk_that_changes_floor_is_placed_on_both(building):
    outward = [SimulatedPosition(x, 10, 0) for x in range(1, 55, 2)]
    path = outward + [position._replace(floor=1) for position in reversed(outward)]
    walks = [make_walk_json(building, str(index), path) for index in range(3)]
    assert measure_gap(building, RadioMap(simulate_end_surveys(building) + walks))[1] == 1


def test_walks_leave_a_complete_survey_unchanged(building):
    survey = building.simulate_survey(rounds=1)
    scans = [building.simulate_scan(building.sample_position()) for _ in range(30)]
    with_walks = RadioMap([*survey, *simulate_walks_json(building, 3)]).locate_many(scans, best_effort=True)
    expected = RadioMap(survey).locate_many(scans, best_effort=True)
    assert [fix.x for fix in with_walks] == pytest.approx([fix.x for fix in expected], abs=0.3)


def test_single_waypoint_anchors_a_site_without_other_survey(building):
    corridor = [SimulatedPosition(x, 10, 0) for x in range(1, 55, 2)]
    walk = make_walk_json(building, "first", corridor)
    assert RadioMap([walk]).walk_statuses == {"first": ("pending", "no_overlap")}
    waypoint = {"x": 3, "y": 10, "at": walk["scans"][0]["measured_at"]}
    radio_map = RadioMap([walk | {"floor": "1", "waypoints": [waypoint]}])
    fix = radio_map.locate(building.simulate_scan(SimulatedPosition(30, 10, 0)), best_effort=True)
    assert (fix.floor, fix.x, fix.y) == ("1", pytest.approx(30, abs=7), pytest.approx(10, abs=5))


def test_steps_do_not_bridge_a_deleted_part_of_a_walk(building):
    walk = make_walk_json(building, "w", [SimulatedPosition(x, 10, 0) for x in range(1, 55, 2)])
    del walk["scans"][10:17]
    radio_map = RadioMap([*simulate_end_surveys(building), walk])
    for x in 19, 39:
        scans = [building.simulate_scan(SimulatedPosition(x, 10, 0)) for _ in range(10)]
        assert np.mean([fix.x for fix in radio_map.locate_many(scans, best_effort=True)]) == pytest.approx(
            x, abs=3.5
        )

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomap.domain.scans.signals import Signals
from radiomap.domain.scans.step import Step
from radiomap.domain.scans.walk import Walk, WalkScan, Waypoint, interpolate_walk
from radiomap.domain.sites.location import Location


def interpolate_positions(timed_points, *scans):
    waypoints = [Waypoint(time_s, Location(x, y)) for time_s, x, y in timed_points]
    walk_scans = [
        WalkScan(time_s, Signals([f"ap{index}"], [-50]), steps) for index, (time_s, steps) in enumerate(scans)
    ]
    return [scan.location[:2] for scan in interpolate_walk(Walk(waypoints, walk_scans), None).scans]


def make_steps(count, heading, length=1):
    return [Step(500 * number, heading, length) for number in range(count)]


@pytest.mark.parametrize(("compass_error", "length"), [(0, 1), (25, 0.7)])
def test_interpolation_follows_turn_despite_heading_and_step_length_bias(compass_error, length):
    east, north = (make_steps(10, heading + compass_error, length) for heading in (90, 0))
    assert interpolate_positions([(0, 0, 0), (10, 10, 10)], (5, east), (10, north)) == [(10, 0), (10, 10)]


def test_stationary_walker_stays_at_waypoint():
    assert interpolate_positions([(0, 0, 0), (30, 10, 0)], (20, []), (30, make_steps(10, 90))) == [
        (0, 0),
        (10, 0),
    ]


def test_interval_without_step_counting_gets_proportional_displacement():
    ((x, y),) = interpolate_positions([(0, 0, 0), (10, 20, 0)], (5, make_steps(10, 90)))
    assert (x, y) == pytest.approx((10, 0), abs=0.2)


def test_scans_between_floors_are_skipped():
    waypoints = [
        Waypoint(time_s, Location(time_s, 0, floor=floor))
        for time_s, floor in ((0, "1"), (10, "1"), (20, "2"))
    ]
    scans = [WalkScan(time_s, Signals(["ap"], [-time_s])) for time_s in (5, 15)]
    interpolated = interpolate_walk(Walk(waypoints, scans), None)
    assert ([scan.location for scan in interpolated.scans], interpolated.skipped_count) == (
        [Location(5, 0, floor="1")],
        1,
    )


STEPS = st.lists(st.builds(Step, st.floats(0, 30_000), st.floats(0, 360), st.floats(0, 2)), max_size=6)


@given(st.lists(st.tuples(st.integers(-5, 25), st.none() | STEPS), max_size=6), st.none() | STEPS)
def test_scan_at_waypoint_time_gets_waypoint_position_for_any_steps(scans, last_steps):
    positions = interpolate_positions(
        [(0, 0, 0), (10, 3, 4), (20, 8, 4)], (0, None), *scans, (20, last_steps)
    )
    assert (positions[0], positions[-1]) == ((0, 0), (8, 4))
    assert all(math.isfinite(x + y) for x, y in positions)

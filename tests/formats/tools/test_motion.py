"""Steps from the motion sensors in logs of walks."""

import gzip
import io
import math
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomap.domain.errors import InvalidInput, MalformedInput, TooLarge
from radiomap.domain.scans.step import compute_step_offset
from radiomap.domain.sites.location import Origin
from radiomap.formats.options import ReadOptions, ReadSummary
from radiomap.formats.tools import competition
from tests.formats.reading import FAST_HYPOTHESIS_SETTINGS, read_external_data_file, read_with_summary

ORIGIN = Origin(47.3, 8.5)
# 10 steps north in the first 5 s, then 10 steps east, with a scan at the corner.
LEG_LENGTH_M = 6.8
SAMPLES = [
    (time_s, 9.8 - 2 * math.cos(4 * math.pi * time_s), 0 if time_s < 5 else -math.sqrt(0.5))
    for time_s in (index / 25 for index in range(251))
]


def make_competition_trace(samples):
    lines = [(0, "TYPE_WAYPOINT\t0\t0"), (10, f"TYPE_WAYPOINT\t{LEG_LENGTH_M}\t{LEG_LENGTH_M}")]
    lines.append((5, "TYPE_WIFI\tLarch\ta4:11:22:33:44:01\t-55\t2437\t1700000005000"))
    for time_s, acceleration, rotation_z in samples:
        lines.append((time_s, f"TYPE_ACCELEROMETER\t0\t0\t{acceleration}\t3"))
        lines.append((time_s, f"TYPE_ROTATION_VECTOR\t0\t0\t{rotation_z}\t3"))
    return "".join(f"{1700000000000 + round(1000 * time_s)}\t{record}\n" for time_s, record in lines)


@pytest.mark.parametrize(
    ("samples", "expected_position"),
    [
        (SAMPLES, (0, LEG_LENGTH_M)),
        ([(time_s, 9.8, rotation_z) for time_s, _, rotation_z in SAMPLES], (3.4, 3.4)),
        (SAMPLES[::5], (3.4, 3.4)),
    ],
    ids=["steps", "no steps", "low sample rate"],
)
def test_competition_scan_follows_steps_or_else_a_straight_line(samples, expected_position):
    (scan,), summary = read_with_summary(make_competition_trace(samples))
    assert (scan.location.x, scan.location.y) == pytest.approx(expected_position, abs=0.5)
    assert not summary.skipped


def test_getsensordata_scan_follows_steps():
    latitude, longitude = ORIGIN.to_degrees(LEG_LENGTH_M, LEG_LENGTH_M)
    log = f"POSI;0.0;1;47.3;8.5;1;1\nPOSI;10.0;2;{latitude};{longitude};1;1\n"
    log += "WIFI;5.0;5.0;Larch;a4:11:22:33:44:01;-55\n"
    for time_s, acceleration, rotation_z in SAMPLES:
        log += (
            f"ACCE;{time_s};{time_s};0;0;{acceleration};3\nAHRS;{time_s};{time_s};0;0;0;0;0;{rotation_z};3\n"
        )
    (scan,), _ = read_with_summary(log + "ACCE;10.1;1")
    assert scan.location.to_meters(ORIGIN) == pytest.approx((0, LEG_LENGTH_M), abs=0.5)


@pytest.mark.outside_data
def test_steps_of_published_trace_agree_with_its_waypoints():
    trace = gzip.decompress(read_external_data_file("real-files/competition-trace.txt.gz")).decode()
    walk = competition.read_log(io.StringIO(trace), ReadOptions(), ReadSummary())
    steps = [(scan.time_s - step.age_ms / 1000, step) for scan in walk.scans for step in scan.steps or ()]
    assert len(walk.waypoints) == 4
    for (start_s, start), (end_s, end) in pairwise(walk.waypoints):
        offset = sum(compute_step_offset(step, 0) for time_s, step in steps if start_s < time_s <= end_s)
        expected = complex(end.x - start.x, end.y - start.y)
        assert abs(offset - expected) < 0.35 * abs(expected)


@FAST_HYPOTHESIS_SETTINGS
@given(st.lists(st.tuples(st.floats(-1e9, 1e9), st.floats(), st.floats()), max_size=5), st.integers(0, 251))
def test_corrupt_motion_samples_raise_only_input_errors(corrupt_samples, sample_count):
    with suppress(InvalidInput, MalformedInput, TooLarge):
        (scan,), _ = read_with_summary(make_competition_trace(SAMPLES[:sample_count] + corrupt_samples))
        assert math.isfinite(scan.location.x)

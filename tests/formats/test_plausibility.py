"""Checks across scans, in each of the wide, long and JSON Lines formats."""

import json
import random

import pytest

from radiomap.domain.errors import InvalidInput
from tests.formats.reading import read_scans_as_json, read_with_summary


def format_wide_csv(points, rows):
    names = ",".join(f"ap{index}" for index in range(len(rows[0])))
    lines = (",".join(map(str, (*point, *row))) for point, row in zip(points, rows, strict=True))
    return "\n".join([f"x,y,{names}", *lines])


def format_long_csv(points, rows):
    lines = (
        f"{scan_number},{x},{y},ap{index},{rssi}"
        for scan_number, ((x, y), row) in enumerate(zip(points, rows, strict=True))
        for index, rssi in enumerate(row)
    )
    return "\n".join(["scan,x,y,bssid,rssi", *lines])


def format_json_lines(points, rows):
    return "\n".join(
        json.dumps(
            {"location": {"x": x, "y": y}, "signals": {f"ap{index}": rssi for index, rssi in enumerate(row)}}
        )
        for (x, y), row in zip(points, rows, strict=True)
    )


parametrize_formats = pytest.mark.parametrize(
    "format_survey", [format_wide_csv, format_long_csv, format_json_lines]
)
ROOM_POINTS = [(1, 1), (2, 1), (3, 2), (4, 2), (9, 9)]


@parametrize_formats
@pytest.mark.parametrize("sentinel", [0, -1, -99, -100, -105, -110, -120, -200, 100])
def test_sentinel_readings_are_removed(format_survey, sentinel):
    rows = [(-51, -67, sentinel), (-54, sentinel, sentinel), (sentinel, -49, -97), (sentinel,) * 3]
    assert [scan["signals"] for scan in read_scans_as_json(format_survey(ROOM_POINTS[:4], rows))] == [
        {"ap0": -51, "ap1": -67},
        {"ap0": -54},
        {"ap1": -49, "ap2": -97},
    ]


@parametrize_formats
def test_weak_readings_are_not_detected_as_sentinels(format_survey):
    rng = random.Random(1)
    rows = [[min(round(rng.gauss(-88, 8)), -30) for _ in range(6)] for _ in range(150)]
    _, summary = read_with_summary(format_survey([(index, 0) for index in range(150)], rows))
    assert (summary.not_heard, summary.readings) == ([], 900)


@parametrize_formats
def test_sentinel_is_reported_and_can_be_overridden(format_survey):
    content = format_survey(ROOM_POINTS[:2], [(-51, -100, -80), (-100, -60, -70)])
    assert read_with_summary(content)[1].not_heard == [-100]
    assert read_scans_as_json(content, not_heard="none")[0]["signals"] == {
        "ap0": -51,
        "ap1": -100,
        "ap2": -80,
    }
    assert read_scans_as_json(content, not_heard=-80)[0]["signals"] == {"ap0": -51, "ap1": -100}


@parametrize_formats
def test_unsigned_rssi_requires_unsigned_option(format_survey):
    content = format_survey(ROOM_POINTS[:2], [(41, 63), (48, 100)])
    with pytest.raises(InvalidInput, match="unsigned=True"):
        read_scans_as_json(content)
    assert [scan["signals"] for scan in read_scans_as_json(content, unsigned=True)] == [
        {"ap0": -41, "ap1": -63},
        {"ap0": -48},
    ]


@parametrize_formats
def test_scaled_rssi_is_rejected(format_survey):
    with pytest.raises(InvalidInput, match="dBm"):
        read_scans_as_json(format_survey(ROOM_POINTS[:2], [(0, -1, 0.25), (0.1, -1, 0)]))


@parametrize_formats
def test_degrees_in_x_and_y_require_unit_option(format_survey):
    content = format_survey([(9.70021, 52.40011), (9.70026, 52.40019)], [(-50,), (-60,)])
    with pytest.raises(InvalidInput, match=r"look like degrees.*unit='lon-lat'"):
        read_scans_as_json(content)
    assert read_scans_as_json(content, unit="lon-lat")[0]["location"] == {
        "latitude": 52.40011,
        "longitude": 9.70021,
    }
    assert read_scans_as_json(content, unit="cm")[0]["location"] == {"x": 0.0970021, "y": 0.5240011}


@parametrize_formats
@pytest.mark.parametrize(
    "points",
    [
        [*ROOM_POINTS, (4317, 2)],
        [(500_000, 4e6), (0, 0)],
        [*ROOM_POINTS, *((x + 1e5, y) for x, y in ROOM_POINTS[:4])],
    ],
)
def test_coordinate_outlier_is_rejected_unless_keep_far(format_survey, points):
    content = format_survey(points, [(-50,)] * len(points))
    first_outlier_number = min(len(points), 6) + (format_survey is not format_json_lines)
    with pytest.raises(InvalidInput, match=rf"^(row|line) {first_outlier_number}: the location is .* km"):
        read_scans_as_json(content)
    assert len(read_scans_as_json(content, keep_far=True)) == len(points)


@pytest.mark.parametrize(
    "points",
    [
        [*ROOM_POINTS, *((x + 3000, y) for x, y in ROOM_POINTS)],
        [*ROOM_POINTS * 9, *((index * 300, 0) for index in range(200))],
    ],
)
def test_large_survey_extent_is_not_an_outlier(points):
    assert len(read_scans_as_json(format_wide_csv(points, [(-50,)] * len(points)))) == len(points)

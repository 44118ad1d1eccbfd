import json

import pytest

from tests.support.sites import (
    ATTIC_SIGNALS,
    KITCHEN_SIGNALS,
    ORIGIN,
    STUDY_SIGNALS,
    assert_problem,
    assert_status,
)


def make_timestamp(seconds):
    return f"2027-01-04T10:00:{seconds:02}Z"


def make_walk_scan(seconds, signals, **fields):
    return {"measured_at": make_timestamp(seconds), "signals": signals, **fields}


WALK = {
    "survey": "hall",
    "floor": "1",
    "device": "phone",
    "waypoints": [{"x": 0, "y": 0, "at": make_timestamp(10)}, {"x": 10, "y": 0, "at": make_timestamp(20)}],
    "scans": [
        make_walk_scan(5, ATTIC_SIGNALS),
        make_walk_scan(12, KITCHEN_SIGNALS),
        make_walk_scan(14, KITCHEN_SIGNALS),
        make_walk_scan(20, STUDY_SIGNALS),
        make_walk_scan(24, ATTIC_SIGNALS),
    ],
}


def get_counts(response):
    result = assert_status(response, 201)
    return result["stored"], result["duplicates"], result["skipped"]


def list_positions(site):
    return [(scan["location"]["x"], scan["location"]["y"]) for scan in site.list_scans()]


@pytest.mark.parametrize("padding", [0, 2**20], ids=["short", "long"])
def test_scans_are_interpolated_and_cached_repeats_count_as_duplicates(empty_site, padding):
    assert get_counts(empty_site.post("/walks", content=json.dumps(WALK) + " " * padding)) == (2, 1, 2)
    assert list_positions(empty_site) == [(2, 0), (10, 0)]
    first = empty_site.list_scans(survey="hall", device="phone", floor="1")[0]
    assert (first["measured_at"], first["signals"]) == (make_timestamp(12), KITCHEN_SIGNALS)
    assert get_counts(empty_site.post("/walks", WALK)) == (0, 3, 2)


def test_extended_walk_is_accepted_but_moved_waypoints_conflict(empty_site):
    assert_status(empty_site.post("/walks", WALK), 201)
    extended_walk = WALK | {"waypoints": [*WALK["waypoints"], {"x": 10, "y": 5, "at": make_timestamp(25)}]}
    assert get_counts(empty_site.post("/walks", extended_walk)) == (1, 3, 1)
    assert list_positions(empty_site) == [(2, 0), (10, 0), (10, 4)]
    moved_walk = WALK | {"waypoints": [WALK["waypoints"][0], {"x": 12, "y": 0, "at": make_timestamp(20)}]}
    assert_problem(empty_site.post("/walks", moved_walk), 409, "delete")


def test_headings_are_rotated_by_site_origin(empty_site):
    assert_status(empty_site.put(json={"origin": ORIGIN | {"rotation_deg": 90}}))
    outbound_steps, return_steps = (
        [{"age_ms": 500 * index, "heading_deg": heading, "length_m": 0.5} for index in range(8)]
        for heading in (90, 270)
    )
    round_trip = {
        "waypoints": [{"x": 0, "y": 0, "at": make_timestamp(10)}, {"x": 0, "y": 0, "at": make_timestamp(20)}],
        "scans": [
            make_walk_scan(15, KITCHEN_SIGNALS, steps=outbound_steps),
            make_walk_scan(20, STUDY_SIGNALS, steps=return_steps),
        ],
    }
    assert_status(empty_site.post("/walks", WALK | round_trip), 201)
    assert list_positions(empty_site) == [(0, 4), (0, 0)]


def test_waypoints_in_degrees_give_locations_in_degrees(empty_site):
    waypoints = [
        {"latitude": 52.5 + index / 1e4, "longitude": 13.4, "at": make_timestamp(10 + 10 * index)}
        for index in range(2)
    ]
    assert_status(empty_site.post("/walks", WALK | {"waypoints": waypoints}), 201)
    assert empty_site.list_scans()[0]["location"] == {"latitude": 52.50002, "longitude": 13.4, "floor": "1"}


def test_invalid_walk_names_field_and_stores_nothing(empty_site):
    start, end = WALK["waypoints"]
    geographic_waypoint = {"latitude": 52.5, "longitude": 13.4, "at": make_timestamp(20)}
    for change, expected_detail in [
        ({"survey": None}, "survey"),
        ({"typo": 1}, "typo"),
        ({"waypoints": [start], "room": "hall"}, "two or more"),
        ({"waypoints": [start, {"at": make_timestamp(20)}]}, "waypoints[1]: needs x and y"),
        ({"waypoints": [start, end | {"at": make_timestamp(10)}]}, "waypoints[1].at"),
        ({"waypoints": [start, geographic_waypoint]}, "origin"),
        (
            {"waypoints": [{"latitude": 0, "longitude": 0, "at": make_timestamp(10)}, geographic_waypoint]},
            "waypoints[0]: latitude 0",
        ),
        (
            {"waypoints": [start | {"x": 52.50001, "y": 13.4}, end | {"x": 52.50011, "y": 13.4}]},
            "unit=lat-lon",
        ),
        ({"scans": [{"signals": KITCHEN_SIGNALS}]}, "scans[0].measured_at"),
        (
            {"scans": [make_walk_scan(12, KITCHEN_SIGNALS, steps=[{"age_ms": 1}])]},
            "scans[0].steps[0].heading_deg",
        ),
        ({"scans": {}}, "scans"),
    ]:
        assert_problem(empty_site.post("/walks", WALK | change), 422, expected_detail)
    assert_problem(empty_site.post("/walks", [WALK]), 422, "waypoints")
    assert empty_site.list_scans() == []


def test_device_bound_key_stores_only_walks_of_its_device(empty_site):
    bound_client = empty_site.with_new_key("survey", device="Phone")
    assert_problem(bound_client.post("/walks", WALK | {"device": "laptop"}), 403, "device")
    assert get_counts(bound_client.post("/walks", WALK)) == (2, 1, 2)

from itertools import islice, pairwise
from math import dist
from statistics import fmean

import pytest

from radiomap.domain.scans.signals import signals_to_json
from radiomap.domain.sites.location import Origin
from radiomap.domain.validation import format_time
from radiomap.simulation.building import SimulatedBuilding
from tests.support.sites import (
    ATTIC_SIGNALS,
    KITCHEN_SIGNALS,
    ORIGIN,
    SiteClient,
    assert_problem,
    assert_status,
)

START_TIME_S = 1_767_258_000
ROTATED_ORIGIN = ORIGIN | {"rotation_deg": 70}


@pytest.fixture(scope="module")
def simulated_walk(sqlite_server):
    """A site with a rotated origin, the requests of a walk with steps, and its true positions."""
    building = SimulatedBuilding(floor_count=1)
    site = SiteClient.create(
        sqlite_server, building.simulate_survey(spacing_m=3, rounds=1), origin=ROTATED_ORIGIN
    )
    positions = list(islice(building.simulate_walk(0, 2), 81))
    requests = [
        {
            "signals": signals_to_json(building.simulate_scan(position)),
            "steps": [
                step._asdict()
                for step in building.simulate_steps(
                    previous_position, position, 2, ROTATED_ORIGIN["rotation_deg"]
                )
            ],
            "measured_at": format_time(START_TIME_S + 2 * number),
        }
        for number, (previous_position, position) in enumerate(pairwise(positions))
    ]
    return site, requests, positions[1:]


def throttle_scans(requests):
    """Keep the signals of every tenth request only, as on a phone whose scans are throttled."""
    return [item if index % 10 == 0 else {**item, "signals": None} for index, item in enumerate(requests)]


def track_requests(site, requests):
    """Send `requests` in order, each with the previous track token, and return the results."""
    results = [{}]
    for request in requests:
        results.append(
            site.post("/location", request | {"track": results[-1].get("track")}, settled=True).json()
        )
    return results[1:]


def compute_mean_error(fixes, positions):
    return fmean(
        dist((fix["x"], fix["y"]), position[:2]) for fix, position in zip(fixes, positions, strict=True)
    )


def test_dead_reckoning_updates_position_and_grows_accuracy_radius(simulated_walk):
    site, requests, positions = simulated_walk
    fixes = track_requests(site, throttle_scans(requests))
    assert compute_mean_error(fixes, positions) < 0.5 * compute_mean_error(
        [fixes[index - index % 10] for index in range(len(fixes))], positions
    )
    assert fixes[0]["accuracy_m"] < fixes[9]["accuracy_m"] > fixes[10]["accuracy_m"]
    rooms = [SimulatedBuilding(floor_count=1).get_location(position).room for position in positions]
    hit_count = sum(fix["room"] == room for fix, room in zip(fixes, rooms, strict=True))
    assert hit_count > sum(fixes[index - index % 10]["room"] == room for index, room in enumerate(rooms))
    assert any(
        len({fix["room"] for fix in fixes[index + 1 : index + 10]}) > 1 for index in range(0, len(fixes), 10)
    )
    assert max(len(fix["track"]) for fix in fixes) < 500


def test_smoothed_path_error_is_below_live_track_and_single_scan_error(simulated_walk):
    site, requests, positions = simulated_walk
    path = assert_status(site.post("/path", {"scans": requests[::-1]}, settled=True))["results"][::-1]
    assert (
        compute_mean_error(path, positions)
        < compute_mean_error(track_requests(site, requests), positions)
        < compute_mean_error(site.locate_batch(requests), positions)
    )


def test_degrees_match_meters_for_path_track_and_batch_fixes(simulated_walk):
    site, requests, _ = simulated_walk
    origin = Origin(**assert_status(site.get(""))["origin"])
    path = assert_status(site.post("/path", {"scans": requests}))["results"]
    for fix in (
        *path,
        *track_requests(site, requests),
        *filter(lambda item: "x" in item, site.locate_batch(requests)),
    ):
        assert (fix["latitude"], fix["longitude"]) == pytest.approx(
            origin.to_degrees(fix["x"], fix["y"]), abs=1e-7
        )


def test_track_is_lost_after_timeout_without_scans(simulated_walk):
    site, requests, _ = simulated_walk
    stationary_requests = [
        {"steps": [], "measured_at": format_time(START_TIME_S + 40 * index)} for index in range(1, 6)
    ]
    results = track_requests(site, [requests[0], *stationary_requests])
    assert [result.get("reason") for result in results] == [None] * 4 + ["track_lost"] * 2


def test_path_changes_floor_and_updates_device_position(site):
    scans = [
        {"signals": signals, "device": "tag", "measured_at": format_time(START_TIME_S + 5 * index)}
        for index, signals in enumerate(
            [
                KITCHEN_SIGNALS,
                {},
                KITCHEN_SIGNALS,
                KITCHEN_SIGNALS,
                ATTIC_SIGNALS,
                ATTIC_SIGNALS,
                ATTIC_SIGNALS,
            ]
        )
    ]
    results = assert_status(site.post("/path", {"scans": scans}, settled=True))["results"]
    assert [fix["room"] for fix in results] == ["kitchen"] * 4 + ["attic"] * 3
    assert site.get_device_rooms() == {"tag": "attic"}
    assert assert_status(site.post("/path", {"scans": []})) == {"results": []}


def test_invalid_tracking_request_names_field(site):
    assert_problem(site.post("/location", {"track": "opaque"}), 422, "signals")
    assert_problem(site.post("/location", {"steps": [{"age_ms": 1}]}), 422, "steps[0].heading_deg")
    assert_problem(site.post("/path", {"scans": [{"signals": KITCHEN_SIGNALS}]}), 422, "scans[0].measured_at")
    two_device_scans = [
        {"signals": KITCHEN_SIGNALS, "device": name, "measured_at": format_time(START_TIME_S)}
        for name in "ab"
    ]
    assert_problem(site.post("/path", {"scans": two_device_scans}), 422, "several devices")
    for mistyped in ({"best_efort": "true"}, {"floor": "1"}):
        assert_problem(site.request_location(**mistyped), 422, next(iter(mistyped)))


def test_location_and_path_support_geojson(simulated_walk):
    site, requests, _ = simulated_walk
    feature = assert_status(site.post("/location", requests[0], format="geojson"))
    assert feature["geometry"]["coordinates"] == [
        feature["properties"][name] for name in ("longitude", "latitude")
    ]
    assert len(assert_status(site.post("/path", {"scans": requests}, format="geojson"))["features"]) == len(
        requests
    )

from contextlib import closing

import pytest

from radiomap.storage import sites
from radiomap.storage.database import Database
from tests.support.device_scans import format_time_ago
from tests.support.server import wait_until
from tests.support.sites import ATTIC_SIGNALS, KITCHEN_SIGNALS, STUDY_SIGNALS, assert_problem, assert_status

LOCATION = {"x": 3, "y": 4, "room": "hall"}


def start_capture(site, **fields):
    created = assert_status(
        site.post("/captures", {"device": "walker", "location": LOCATION, "seconds": 100, **fields}), 201
    )
    return f"/captures/{created['id']}"


def list_collected_signals(site, capture_path, **query):
    return [scan["signals"] for scan in assert_status(site.get(f"{capture_path}/scans", **query))["scans"]]


def test_capture_stores_only_new_scans_of_its_device_until_stopped(empty_site):
    capture_path = start_capture(empty_site)
    for signals in (KITCHEN_SIGNALS, KITCHEN_SIGNALS, STUDY_SIGNALS, {}):
        empty_site.request_location(signals, device="walker")
    empty_site.request_location(ATTIC_SIGNALS)
    empty_site.request_location(ATTIC_SIGNALS, device="another")
    empty_site.request_location(ATTIC_SIGNALS, device="walker", measured_at="2020-01-01T00:00:00Z")
    state = assert_status(empty_site.get(capture_path))
    assert_status(empty_site.delete(capture_path), 204)
    empty_site.request_location(ATTIC_SIGNALS, device="walker")
    assert state["stored"] == 2
    assert [(scan["signals"], scan["location"], scan["survey"]) for scan in empty_site.list_scans()] == [
        (signals, LOCATION, state["survey"]) for signals in (KITCHEN_SIGNALS, STUDY_SIGNALS)
    ]


def test_capture_drops_sentinel_readings(empty_site):
    capture_path = start_capture(empty_site)
    empty_site.request_location(
        KITCHEN_SIGNALS | {"undetected-1": -100, "undetected-2": -100}, device="walker"
    )
    assert assert_status(empty_site.get(capture_path))["stored"] == 1
    assert [scan["signals"] for scan in empty_site.list_scans()] == [KITCHEN_SIGNALS]


def test_capture_expires_after_its_duration(empty_site):
    capture_path = start_capture(empty_site, seconds=1)
    wait_until(lambda: assert_status(empty_site.get(capture_path))["seconds_left"] == 0)
    empty_site.post("/locations", {"scans": [{"signals": KITCHEN_SIGNALS, "device": "walker"}]})
    assert empty_site.list_scans() == []


def test_new_capture_or_erasure_ends_capture(empty_site):
    first, second = start_capture(empty_site), start_capture(empty_site)
    assert_problem(empty_site.get(first), 404, "capture")
    assert_status(empty_site.delete("/devices/walker"), 204)
    assert_problem(empty_site.get(second), 404, "capture")


def test_capture_is_restricted_to_its_site_and_device(site, empty_site):
    capture_path, other_device_client = (
        start_capture(site),
        site.with_new_key("survey", "read", device="another"),
    )
    assert_problem(empty_site.delete(capture_path), 404, "capture")
    for response in (
        other_device_client.post("/captures", {"device": "walker", "location": LOCATION}),
        other_device_client.get(capture_path),
        other_device_client.delete(capture_path),
    ):
        assert_problem(response, 403, "device")


def test_cached_scan_is_not_stored_at_next_location(empty_site):
    start_capture(empty_site)
    empty_site.request_location(KITCHEN_SIGNALS, device="walker")
    start_capture(empty_site, location={"room": "next"})
    for signals in (KITCHEN_SIGNALS, STUDY_SIGNALS):
        empty_site.request_location(signals, device="Walker")
    assert wait_until(lambda: empty_site.list_scans(room="next"))[0]["signals"] == STUDY_SIGNALS
    assert len(empty_site.list_scans()) == 2


@pytest.mark.parametrize("clock_lag_s", [-120, 20, 300])
def test_capture_uses_estimated_clock_lag_to_reject_old_scans(site, clock_lag_s):
    site.get_calibrated_fix(device="walker", measured_at=format_time_ago(clock_lag_s))
    site.get_device_rooms()
    start_capture(site)
    site.request_location(ATTIC_SIGNALS, device="walker", measured_at=format_time_ago(clock_lag_s + 30))
    site.request_location(STUDY_SIGNALS, device="walker", measured_at=format_time_ago(clock_lag_s))
    assert [scan["signals"] for scan in wait_until(lambda: site.list_scans(room="hall"))] == [STUDY_SIGNALS]


def test_capture_tolerates_slow_clock_on_first_scan(empty_site):
    start_capture(empty_site)
    empty_site.request_location(STUDY_SIGNALS, device="walker", measured_at=format_time_ago(20))
    assert wait_until(empty_site.list_scans)


def test_capture_without_location_only_collects_scans(empty_site):
    capture_path = start_capture(empty_site, location=None, seconds=1000)
    for signals in (KITCHEN_SIGNALS, KITCHEN_SIGNALS, STUDY_SIGNALS):
        empty_site.post("/location", {"signals": signals, "device": "walker", "steps": []})
    (active,) = wait_until(
        lambda: [
            active_capture
            for active_capture in assert_status(empty_site.get("/captures"))["captures"]
            if active_capture["stored"] == 2
        ]
    )
    (second,) = assert_status(empty_site.get(f"{capture_path}/scans", after=1))["scans"]
    assert (active["location"], second["signals"], second["steps"]) == (None, STUDY_SIGNALS, [])
    assert empty_site.list_scans() == []
    assert_problem(
        empty_site.post("/captures", {"device": "walker", "location": LOCATION, "seconds": 1000}), 422, "120"
    )


@pytest.mark.parametrize("location", [LOCATION, None])
@pytest.mark.parametrize("device", ["walker", "Walker"])
def test_walk_keeps_collecting_while_another_capture_starts_and_stops(empty_site, location, device):
    walk_path = start_capture(empty_site, location=None)
    empty_site.request_location(KITCHEN_SIGNALS, device="walker")
    other_path = start_capture(empty_site, location=location, device=device)
    empty_site.request_location(STUDY_SIGNALS, device="walker")
    wait_until(lambda: assert_status(empty_site.get(other_path))["stored"] == 1)
    assert_status(empty_site.delete(other_path), 204)
    empty_site.request_location(ATTIC_SIGNALS, device="walker")
    wait_until(lambda: assert_status(empty_site.get(walk_path))["stored"] == 3)
    assert list_collected_signals(empty_site, walk_path) == [KITCHEN_SIGNALS, STUDY_SIGNALS, ATTIC_SIGNALS]
    assert list_collected_signals(empty_site, walk_path, after=1, limit=1) == [STUDY_SIGNALS]
    assert [scan["signals"] for scan in empty_site.list_scans()] == ([STUDY_SIGNALS] if location else [])


def test_walk_replaces_capture_at_location(empty_site):
    capture_path = start_capture(empty_site)
    start_capture(empty_site, location=None)
    assert_problem(empty_site.get(capture_path), 404, "capture")


def test_walks_per_device_are_limited_and_erased_together(empty_site):
    for _ in range(10):
        start_capture(empty_site, location=None)
    assert_problem(empty_site.post("/captures", {"device": "walker", "location": None}), 409, "10 walks")
    start_capture(empty_site)
    assert len(assert_status(empty_site.get("/captures"))["captures"]) == 11
    assert_status(empty_site.delete("/devices/walker"), 204)
    assert assert_status(empty_site.get("/captures"))["captures"] == []


def test_captured_device_is_located_while_site_is_locked(site):
    start_capture(site)
    site.get_calibrated_fix()
    with closing(Database(site.server.database_url)) as database, database.write() as connection:
        sites.get_site(connection, site.name, lock=True)
        assert assert_status(site.request_location(STUDY_SIGNALS, device="walker"))["room"] == "study"
    assert wait_until(lambda: site.list_scans(room="hall"))

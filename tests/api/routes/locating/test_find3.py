import json
import time

import pytest
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from tests.support.sites import KITCHEN_SIGNALS, STUDY_SIGNALS, SiteClient, assert_status


def post_find3_scan(site, **fields):
    body = {"f": site.name, "d": "phone", "s": {"wifi": KITCHEN_SIGNALS, "bluetooth": {"tag": -40}}, **fields}
    return site.server.admin_client.post(f"/find3/{site.key}/data", json=body)


def test_scan_with_room_is_stored_and_scan_without_room_is_located(empty_site):
    scanner = empty_site.with_new_key("survey", "report", site=empty_site.name)
    assert assert_status(post_find3_scan(scanner)) == {"success": True, "message": "no fix: empty_survey"}
    assert assert_status(post_find3_scan(scanner, l="kitchen", gps={"lat": 0}))["success"]
    assert assert_status(post_find3_scan(scanner, l="study", s={"wifi": STUDY_SIGNALS}))["success"]
    assert [scan["signals"] for scan in empty_site.list_scans(device="phone")] == [
        KITCHEN_SIGNALS | {"ble:tag": -40},
        STUDY_SIGNALS,
    ]
    empty_site.get_calibrated_fix()
    assert (
        assert_status(post_find3_scan(scanner, l="", t=0, s={"wifi": STUDY_SIGNALS}))["message"]
        == "located in study"
    )
    assert empty_site.get_device_rooms() == {"phone": "study"}


def test_sentinel_readings_are_not_stored(empty_site):
    assert_status(
        post_find3_scan(
            empty_site,
            l="kitchen",
            s={"wifi": KITCHEN_SIGNALS | {"undetected-1": -100, "undetected-2": -100}},
        )
    )
    assert [scan["signals"] for scan in empty_site.list_scans()] == [KITCHEN_SIGNALS]


def test_timestamp_accepts_milliseconds_seconds_or_none(empty_site):
    for timestamp in (1_767_225_600_000, 1_767_225_600_000, 1_767_225_600, 0, 5000, None):
        assert_status(post_find3_scan(empty_site, l="kitchen", t=timestamp))
    times = [scan.get("measured_at") for scan in empty_site.list_scans()]
    assert times == ["2026-01-01T00:00:00Z"] * 3 + [None] * 3


def test_errors_use_find3_format_and_store_nothing(empty_site):
    site, room = empty_site, {"l": "kitchen"}
    for response, status in [
        (post_find3_scan(SiteClient(site.server, site.name, "unknown")), 401),
        (post_find3_scan(site.with_new_key("locate")), 403),
        (post_find3_scan(site.with_new_key("report"), **room), 403),
        (post_find3_scan(site.with_new_key("survey", site="elsewhere"), **room), 403),
        (post_find3_scan(site.with_new_key("survey", device="another"), **room), 403),
        (post_find3_scan(site.with_new_key("survey"), f="missing", **room), 404),
        (post_find3_scan(site, s={"wifi": {"a": 70}}, **room), 422),
        (post_find3_scan(site, d="\0", **room), 422),
    ]:
        assert assert_status(response, status)["success"] is False
    assert site.list_scans() == []


def test_websocket_requires_valid_key(server):
    url = f"ws://127.0.0.1:{server.port}/find3/%s/ws?family=home&device=phone"
    with connect(url % server.create_key("report"), proxy=None) as socket:
        socket.send("hello")
        assert socket.ping().wait(20)
    with pytest.raises(InvalidStatus, match="403"):
        connect(url % "unknown", proxy=None).__enter__()


def test_cached_scan_is_not_stored_under_next_room(empty_site):
    for room, signals in (("kitchen", KITCHEN_SIGNALS), ("study", KITCHEN_SIGNALS), ("study", STUDY_SIGNALS)):
        assert assert_status(post_find3_scan(empty_site, l=room, s={"wifi": signals}))["success"]
    assert [scan["signals"] for scan in empty_site.list_scans(room="study")] == [STUDY_SIGNALS]


def test_lowercase_names_match_key_device_and_site_room(empty_site):
    empty_site.store_scans({"location": {"room": "Lab 104"}, "signals": STUDY_SIGNALS})
    scanner = empty_site.with_new_key("survey", "report", device="Pump-7")
    assert_status(post_find3_scan(scanner, d="pump-7", l="lab 104"))
    empty_site.get_calibrated_fix()
    assert_status(post_find3_scan(scanner, d="pump-7"))
    assert empty_site.get_device_rooms() == {"Pump-7": "Lab 104"}
    assert {scan["location"]["room"] for scan in empty_site.list_scans()} == {"Lab 104"}


@pytest.mark.parametrize(("key_binding", "expected_room"), [({"device": "phone"}, "study"), ({}, "")])
def test_websocket_notifies_each_scan_and_hides_room_from_unbound_key(site, key_binding, expected_room):
    scanner = site.with_new_key("survey", "report", **key_binding)
    url = f"ws://127.0.0.1:{site.server.port}/find3/{scanner.key}/ws?family={site.name}&device=phone"
    with connect(url, proxy=None) as socket:
        assert_status(post_find3_scan(site, l="by another key"))
        assert_status(
            post_find3_scan(scanner, l="hall", s={"wifi": {"ap1": -50}, "bluetooth": {"a": -60, "b": -70}})
        )
        survey_message = json.loads(socket.recv(20))["sensors"]
        assert_status(post_find3_scan(scanner, s={"wifi": STUDY_SIGNALS}))
        tracking_message = json.loads(socket.recv(20))["sensors"]
    assert (survey_message["l"], len(survey_message["s"]["wifi"]), len(survey_message["s"]["bluetooth"])) == (
        "hall",
        1,
        2,
    )
    assert survey_message["t"] == pytest.approx(time.time() * 1000, abs=60_000)
    assert tracking_message["l"] == expected_room
    assert not tracking_message["s"]["wifi"].keys() & STUDY_SIGNALS.keys()

"""Registration of devices, and the filters on attributes, zones, silence and distance."""

import math

import pytest

from tests.support.device_scans import make_device_scans
from tests.support.events import fetch_events, list_event_summaries, open_sse_stream
from tests.support.server import wait_until
from tests.support.sites import (
    ATTIC_SIGNALS,
    KITCHEN_SIGNALS,
    ORIGIN,
    STUDY_SIGNALS,
    SiteClient,
    assert_problem,
    assert_status,
    make_scan_json,
)
from tests.support.zones import make_feature_collection, make_rectangle_ring, make_zone_feature


def register_device(site, device, expected_status=201, **attributes):
    return assert_status(site.put(f"/devices/{device}", {"attributes": attributes}), expected_status)


def list_devices(site, **filters):
    return assert_status(site.get("/devices", **filters))["devices"]


def list_names(site, **filters):
    return [device["device"] for device in list_devices(site, **filters)]


def report_scans(site, device, *scans):
    site.locate_batch(make_device_scans(*scans, device=device))


@pytest.fixture
def ward(server):
    """A site with history, the zone "Ward 7" around the kitchen, two pumps, a bed and a phone."""
    site = SiteClient.create(server, history_days=1)
    zone = make_zone_feature("Ward 7", make_rectangle_ring(-3, -3, 3, 6), floor="1")
    assert_status(site.put("/zones", make_feature_collection(zone), coordinates="metres"))
    register_device(site, "pump-1", Type="Pump", status="in use")
    register_device(site, "pump-2", type="pump", status="free")
    register_device(site, "bed", type="bed", status="free")
    locations = {
        "pump-1": KITCHEN_SIGNALS,
        "pump-2": STUDY_SIGNALS,
        "bed": KITCHEN_SIGNALS,
        "phone": ATTIC_SIGNALS,
    }
    for device, signals in locations.items():
        report_scans(site, device, signals, signals)
    return site


def test_put_replaces_given_attributes_and_keeps_omitted_ones(site):
    device = assert_status(site.put("/devices/Pump"), 201)
    assert (device["registered"], device["present"], device["attributes"]) == (True, False, {})
    assert {device[name] for name in ("x", "source", "measured_at", "age_s", "last_report_at")} == {None}
    assert list_devices(site) == [device]
    assert_problem(site.get("/devices/pump/location"), 404, "no fix")
    attributes = {"type": "pump", "bay": "7", "free": "true"}
    assert register_device(site, "pump", 200, type="pump", bay=7, free=True)["attributes"] == attributes
    assert assert_status(site.put("/devices/PUMP", {}))["attributes"] == attributes
    assert register_device(site, "pump", 200, owner="a:b")["attributes"] == {"owner": "a:b"}
    assert list_names(site, attribute="type:pump") == []
    assert list_names(site, attribute="owner:a:b") == ["Pump"]


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"a:b": "c"}, "colon"),
        ({"a": "1", "A": "2"}, "twice"),
        ({"a": ["b"]}, "must be text"),
        ({"a": "b" * 201}, "200 characters"),
        (dict.fromkeys(map(str, range(33)), "x"), "limit is 32"),
    ],
)
def test_invalid_attributes_are_rejected(empty_site, attributes, message):
    assert_problem(empty_site.put("/devices/pump", {"attributes": attributes}), 422, message)
    assert list_names(empty_site) == []


def test_registering_and_unregistering_keep_tracked_state(site):
    fix = site.get_calibrated_fix(device="pump")
    events = list_event_summaries(site)
    assert register_device(site, "pump", type="pump")["x"] == fix["x"]
    site.get_calibrated_fix(device="pump")
    assert list_names(site, registered=True) == ["pump"]
    register_device(site, "unseen")
    for device in ("pump", "unseen"):
        assert_status(site.delete(f"/registrations/{device}"), 204)
    (device,) = list_devices(site, registered=False)
    assert (device["room"], device["attributes"]) == ("kitchen", {})
    assert (list_names(site), list_names(site, attribute="type:pump")) == (["pump"], [])
    assert list_event_summaries(site) == events
    assert_problem(site.delete("/registrations/pump"), 404, "not registered")


def test_erasure_removes_registration_and_attributes(site):
    register_device(site, "pump", type="pump")
    assert_status(site.delete("/devices/pump"), 204)
    assert list_names(site) == []
    assert assert_status(site.put("/devices/pump"), 201)["attributes"] == {}
    assert list_names(site, attribute="type:pump") == []


def test_no_fix_report_ends_silence_without_giving_position(site):
    register_device(site, "mute")
    register_device(site, "tag")
    assert list_names(site, silent_for_s=60) == []
    wait_until(lambda: list_names(site, silent_for_s=1.5) == ["mute", "tag"])
    assert_problem(site.request_location({"00:11:22:33:44:55": -50}, device="tag"), 404)
    assert list_names(site, silent_for_s=1.5) == ["mute"]
    (tag,) = list_devices(site, device="tag")
    assert tag["last_report_at"] is not None
    assert (tag["measured_at"], fetch_events(site)) == (None, [])


def test_device_filters_combine(ward):
    assert list_names(ward, attribute="TYPE:pump") == ["pump-1", "pump-2"]
    assert list_names(ward, attribute=["type:pump", "status:free"]) == ["pump-2"]
    assert list_names(ward, zone="ward 7") == ["bed", "pump-1"]
    assert list_names(ward, zone="ward 7", attribute="type:pump", near="9,2", floor=1) == ["pump-1"]
    collection = assert_status(ward.get("/devices", near="9,2", floor=1, limit=1, format="geojson"))
    assert [feature["properties"]["device"] for feature in collection["features"]] == ["pump-2"]
    for name, value in (("attribute", "pump"), ("near", "1"), ("near", "nan,1"), ("silent_for_s", "-1")):
        assert_problem(ward.get("/devices", floor=1, **{name: value}), 422, name)
    assert_problem(ward.get("/devices", near="1,2"), 422, "requires floor")


def test_device_contains_matches_literal_substring_in_any_case(empty_site):
    names = ["50% load", "500 load", "a/b", "a\\b", "a_b", "axb", "KÜCHE-Straße"]
    assert_status(empty_site.post("/devices", content="\n".join(["device", *names]).encode()))
    expected_names = {
        "LOAD": ["50% load", "500 load"],
        "0%": ["50% load"],
        "_": ["a_b"],
        "/": ["a/b"],
        "\\": ["a\\b"],
        "üche-STRASS": ["KÜCHE-Straße"],
        "pump": [],
    }
    for substring, expected in expected_names.items():
        assert sorted(list_names(empty_site, device_contains=substring)) == expected


def test_device_contains_combines_with_paging_near_and_device_binding(ward):
    assert list_names(ward, device_contains="ump", cursor="pump-1") == ["pump-2"]
    assert list_names(ward, device_contains="ump", near="9,2", floor=1) == ["pump-2", "pump-1"]
    bound_client = ward.with_new_key("devices", site=ward.name, device="pump-1")
    assert list_names(bound_client, device_contains="ump") == ["pump-1"]
    assert list_names(bound_client, device_contains="bed") == []


def test_near_pages_by_distance_and_then_name(ward):
    devices, cursor = [], {}
    for _ in range(3):
        page = assert_status(ward.get("/devices", near="9,2", floor=1, limit=1, **cursor))
        devices += page["devices"]
        cursor = {"cursor": page["next_cursor"]}
    assert ([device["device"] for device in devices], page["next_cursor"]) == (
        ["pump-2", "bed", "pump-1"],
        None,
    )
    for device in devices:
        assert device["distance_m"] == pytest.approx(math.dist((device["x"], device["y"]), (9, 2)), abs=0.01)
    assert_problem(ward.get("/devices", near="9,2", floor=1, cursor="bed"), 422, "cursor")


def test_near_converts_positions_stored_in_degrees(server):
    survey = [
        make_scan_json(signals, location={"latitude": 52.5 + offset, "longitude": 13.4})
        for signals, offset in ((KITCHEN_SIGNALS, 0), (STUDY_SIGNALS, 0.0002))
    ]
    site = SiteClient.create(server, survey, origin=ORIGIN)
    report_scans(site, "a", KITCHEN_SIGNALS)
    report_scans(site, "b", STUDY_SIGNALS)
    distances = {device["device"]: device["distance_m"] for device in list_devices(site, near="0,30")}
    assert list(distances) == ["b", "a"]
    assert distances == pytest.approx({"b": 7.7, "a": 30}, abs=2)


def test_events_visits_occupancy_and_history_are_filtered(ward):
    def list_row_devices(path, name, **filters):
        page = assert_status(ward.get(path, **filters))
        assert page.get("total", len(page[name])) == len(page[name])
        return {row["device"] for row in page[name]}

    for route in (("/events", "events"), ("/visits", "visits"), ("/history", "fixes")):
        assert list_row_devices(*route, zone="WARD 7") == {"bed", "pump-1"}
        assert list_row_devices(*route, zone="Ward") == set()
        assert list_row_devices(*route, floor=2) == list_row_devices(*route, building="ANNEX") == {"phone"}
        assert list_row_devices(*route, attribute="type:pump") == {"pump-1", "pump-2"}
        assert list_row_devices(*route, attribute="type:pump", zone="Ward 7", floor=1) == {"pump-1"}
    assert list_row_devices("/devices/pump-2/history", "fixes", zone="Ward 7") == set()
    page = assert_status(ward.get("/history", zone="Ward 7", limit=3))
    assert len(assert_status(ward.get("/history", zone="Ward 7", cursor=page["next_cursor"]))["fixes"]) == 1
    (row,) = assert_status(ward.get("/occupancy", zone="Ward 7", attribute="type:bed"))["occupancy"]
    assert (row["name"], row["count"]) == ("Ward 7", 1)
    assert list_event_summaries(ward, zone="Ward 7", type="enter") == ["enter Ward 7"] * 2
    assert list_event_summaries(ward, type="exit") == []
    assert_problem(ward.get("/events", type="pump"), 422, "attribute=type:")


def test_streams_apply_filters_and_omit_devices_without_fix(ward):
    register_device(ward, "unseen", type="pump")
    with open_sse_stream(ward, "/device-stream", attribute="type:pump", zone="Ward 7") as messages:
        assert next(messages)[1]["device"] == "pump-1"
        register_device(ward, "pump-1", 200, type="scrap")
        event, fix = next(messages)
        assert (event, fix["attributes"]) == ("left", {"type": "scrap"})
    with open_sse_stream(ward, "/device-stream") as messages:
        assert [next(messages)[1]["device"] for _ in range(4)] == ["pump-2", "bed", "phone", "pump-1"]
    with open_sse_stream(ward, "/event-stream", after=0, attribute="type:bed", zone="Ward 7") as messages:
        _, event = next(messages)
        assert (event["device"], event["name"]) == ("bed", "Ward 7")
    assert_problem(ward.get("/device-stream", silent_for_s=1), 422, "silent_for_s")


def test_sheet_registers_all_devices_or_none(site):
    register_device(site, "007", type="bed")
    register_device(site, "same", type="bed")
    sheet = "Device;type\n007;pump\nsame;bed\nnew;pump\n"
    assert_problem(
        site.post("/devices", content=sheet + "NEW;bed\n"), 422, "row 5: device 'NEW' is also in row 4"
    )
    for dry_run, expected_names in ((True, []), (False, ["007", "new"])):
        result = assert_status(site.post("/devices", content=sheet, dry_run=dry_run))
        assert (result["created"], result["updated"], result["unchanged"]) == (1, 1, 1)
        assert list_names(site, attribute="type:pump") == expected_names

import pytest

from tests.support.device_scans import format_time_ago, make_device_scans
from tests.support.events import fetch_events, list_event_summaries, open_sse_stream
from tests.support.server import wait_until
from tests.support.sites import (
    ATTIC_SIGNALS,
    KITCHEN_SIGNALS,
    STUDY_SIGNALS,
    SiteClient,
    assert_problem,
    assert_status,
)


def make_rectangle_zone(name, left, right, **properties):
    ring = [[left, 0], [right, 0], [right, 4], [left, 4], [left, 0]]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "geometry": geometry, "properties": {"name": name, **properties}}


def test_unordered_batch_emits_floor_and_room_events_in_time_order(site):
    batch = make_device_scans(*[KITCHEN_SIGNALS] * 3, *[STUDY_SIGNALS] * 3, *[ATTIC_SIGNALS] * 3)
    site.locate_batch(batch[::-1])
    assert list_event_summaries(site) == [
        *(f"enter {site.name}", "enter 1", "enter kitchen", "exit kitchen", "enter study"),
        *("exit study", "exit 1", "enter 2", "enter attic"),
    ]
    events = fetch_events(site)
    assert events[2] | {"id": ""} == {
        "id": "",
        "type": "enter",
        "kind": "room",
        "name": "kitchen",
        "floor": "1",
        "building": "house",
        "device": "pump",
        "at": batch[0]["measured_at"],
    }
    assert [event["id"] for event in events] == sorted({event["id"] for event in events})
    assert fetch_events(site, after=events[2]["id"], limit=2) == events[3:5]
    assert fetch_events(site, latest=True, limit=2) == events[-2:]
    assert list_event_summaries(site, kind="room", name="STUDY", device="Pump") == [
        "enter study",
        "exit study",
    ]
    site.locate_batch(batch)
    assert fetch_events(site) == events


def test_device_exits_after_three_consecutive_no_fixes_and_reenters(site):
    site.locate_batch(make_device_scans(KITCHEN_SIGNALS, {}, {}, KITCHEN_SIGNALS, {}, {}))
    assert site.get_device_rooms(room="kitchen") == {"pump": "kitchen"}
    site.request_location({}, device="pump")
    assert assert_status(site.get("/devices/pump/location"))["present"] is False
    assert site.get_device_rooms(room="kitchen") == site.get_device_rooms(present=True) == {}
    assert list_event_summaries(site)[3:] == ["exit kitchen", "exit 1", f"exit {site.name}"]
    assert assert_status(site.get("/occupancy")) == {"occupancy": []}
    site.get_calibrated_fix(STUDY_SIGNALS, device="PUMP")
    assert site.get_device_rooms(floor="1") == {"pump": "study"}


def test_steps_without_track_do_not_mark_device_absent(site):
    site.get_calibrated_fix(device="phone")
    for _ in range(4):
        assert_problem(site.post("/location", {"device": "phone", "steps": []}), 404, "`track`")
    assert site.get_device_rooms(present=True) == {"phone": "kitchen"}


def test_silent_device_exits_after_presence_timeout(site):
    site.get_calibrated_fix(device="pump")
    assert_status(site.put("", {"away_after_s": 0.5}))
    assert wait_until(lambda: list_event_summaries(site, kind="site")[1:]) == [f"exit {site.name}"]
    assert site.get_device_rooms(present=False) == {"pump": "kitchen"}


def test_fix_lists_zones_and_single_outlier_enters_no_zone(site):
    zones = [
        make_rectangle_zone("left", -2, 2),
        make_rectangle_zone("both", -2, 12, floor="1"),
        make_rectangle_zone("upstairs", -2, 22, floor="2"),
    ]
    assert_status(site.put("/zones", {"type": "FeatureCollection", "features": zones}, coordinates="metres"))
    assert {zone["name"] for zone in site.get_calibrated_fix()["zones"]} == {"left", "both"}
    site.locate_batch(
        make_device_scans(
            STUDY_SIGNALS,
            STUDY_SIGNALS,
            KITCHEN_SIGNALS,
            STUDY_SIGNALS,
            STUDY_SIGNALS,
            KITCHEN_SIGNALS,
            KITCHEN_SIGNALS,
            ATTIC_SIGNALS,
            ATTIC_SIGNALS,
            ATTIC_SIGNALS,
        )
    )
    events = list_event_summaries(site, kind="zone")
    assert events[:2] == ["enter both", "enter left"]
    assert sorted(events[2:]) == ["enter upstairs", "exit both", "exit left"]


def test_event_stream_starts_at_present_resumes_and_reports_erasure(site):
    site.get_calibrated_fix(device="earlier")
    first, *_ = fetch_events(site)
    with open_sse_stream(site, "/event-stream", kind="room") as messages:
        site.get_calibrated_fix(STUDY_SIGNALS, device="pump")
        assert next(messages) == (None, fetch_events(site, device="pump", kind="room")[0])
        assert_status(site.delete("/devices/pump"), 204)
        assert next(messages) == ("removed", {"type": "removed", "device": "pump"})
    with open_sse_stream(site, "/event-stream", {"Last-Event-ID": first["id"]}) as messages:
        assert [next(messages)[1] for _ in range(2)] == fetch_events(site)[1:]
    assert_problem(site.get("/event-stream", after="yesterday"), 422, "after")


def test_filtered_device_stream_reports_left_and_removed_devices(site):
    with open_sse_stream(site, "/device-stream", room="Kitchen") as messages:
        for device in "ab":
            site.get_calibrated_fix(device=device)
            assert next(messages)[1]["device"] == device
        site.locate_batch([{"signals": ATTIC_SIGNALS, "device": "a"}] * 3)
        event, fix = next(messages)
        assert (event, fix["device"], fix["room"]) == ("left", "a", "attic")
        assert_status(site.delete("/devices/b"), 204)
        event, fix = next(messages)
        assert (event, fix["device"], fix["room"], fix["present"]) == ("removed", "b", None, False)


def test_device_bound_key_reads_no_other_device(site):
    assert_status(site.put("", {"history_days": 1}))
    site.locate_batch(
        make_device_scans(KITCHEN_SIGNALS, device="own") + make_device_scans(STUDY_SIGNALS, device="other")
    )
    bound_client = site.with_new_key("read", device="Own")
    for path in ("/events", "/visits", "/history", "/devices", "/occupancy"):
        assert "kitchen" in bound_client.get(path).text
        assert "study" not in bound_client.get(path).text
        assert_problem(bound_client.get(path, device="other"), 403, "device")
    for path in ("/event-stream?device=other", "/device-stream?device=other", "/devices/other/history"):
        assert_problem(bound_client.get(path), 403, "device")


def test_erasing_unknown_device_returns_404(site):
    assert_problem(site.delete("/devices/nobody"), 404, "nobody")


def test_device_list_supports_pagination_and_geojson(server):
    site = SiteClient.create(server, origin={"latitude": 52.5, "longitude": 13.4})
    site.locate_batch([{"signals": KITCHEN_SIGNALS, "device": name} for name in "cAb"])
    first = assert_status(site.get("/devices", limit=2))
    second_page = assert_status(site.get("/devices", cursor=first["next_cursor"], format="geojson"))
    assert [fix["device"] for fix in first["devices"]] == ["A", "b"]
    (feature,) = second_page["features"]
    assert (feature["properties"]["device"], second_page["next_cursor"]) == ("c", None)
    assert feature["geometry"]["coordinates"] == pytest.approx([13.4, 52.5], abs=1e-3)


def test_fast_clock_neither_reorders_scans_nor_blocks_corrected_clock(site):
    site.get_calibrated_fix(STUDY_SIGNALS, device="a", measured_at=format_time_ago(-120))
    site.locate_batch(
        [
            {"signals": ATTIC_SIGNALS, "device": "a", "measured_at": format_time_ago(-110 + index)}
            for index in range(3)
        ]
    )
    assert site.get_device_rooms() == {"a": "study"}
    site.locate_batch(
        [
            {"signals": ATTIC_SIGNALS, "device": "a", "measured_at": format_time_ago(2 - index)}
            for index in range(3)
        ]
    )
    assert site.get_device_rooms() == {"a": "attic"}


@pytest.mark.parametrize("in_degrees", [False, True])
def test_origin_change_transforms_last_fixes_and_resets_tracks(server, in_degrees):
    locations = [
        {"latitude": 52.5 + index / 1e4, "longitude": 13.4} if in_degrees else {"x": 10 * index, "y": 0}
        for index in range(2)
    ]
    scans = [
        {"location": location, "signals": signals}
        for location, signals in zip(locations, (KITCHEN_SIGNALS, STUDY_SIGNALS), strict=True)
    ]
    site = SiteClient.create(server, scans, origin={"latitude": 52.5, "longitude": 13.4})
    track = site.get_calibrated_fix(device="a")["track"]
    assert_status(site.put("", {"origin": {"latitude": 52.5005, "longitude": 13.4005, "rotation_deg": 30}}))
    new_fix, last_fix = site.get_calibrated_fix(), assert_status(site.get("/devices/a/location"))
    for fix in (last_fix, site.get_calibrated_fix(track=track)):
        assert (fix["x"], fix["y"]) == pytest.approx((new_fix["x"], new_fix["y"]), abs=0.01)
        assert (fix["latitude"], fix["longitude"]) == pytest.approx(
            (new_fix["latitude"], new_fix["longitude"]), abs=1e-7
        )


@pytest.mark.parametrize("tracking", ["server", "client", "path"])
@pytest.mark.parametrize("upstairs_x", [0, 400], ids=["above", "outside gate"])
def test_overruled_wrong_floor_scans_emit_no_events(server, tracking, upstairs_x):
    survey = [
        {"location": {"x": x, "y": 2, "floor": floor, "room": room}, "signals": signals}
        for x, floor, room, signals in (
            (0, "1", "kitchen", KITCHEN_SIGNALS),
            (400, "1", "study", STUDY_SIGNALS),
            (upstairs_x, "2", "attic", ATTIC_SIGNALS),
        )
    ]
    site = SiteClient.create(server, survey, history_days=1)
    zones = [make_rectangle_zone("ward", -2, 2, floor="1")]
    assert_status(site.put("/zones", {"type": "FeatureCollection", "features": zones}, coordinates="metres"))
    # The first blend that matches floor 2 is ambiguous enough for the track to overrule it twice.
    blends = [
        {name: rssi + (ATTIC_SIGNALS[name] - rssi) * percent / 100 for name, rssi in KITCHEN_SIGNALS.items()}
        for percent in range(100)
    ]
    batch = {"scans": [{"signals": blend} for blend in blends]}
    results = assert_status(site.post("/locations", batch, settled=True, best_effort=True))["results"]
    ambiguous = blends[[result["floor"] for result in results].index("2")]
    scans = make_device_scans(
        *[KITCHEN_SIGNALS] * 3, ambiguous, ambiguous, *[KITCHEN_SIGNALS] * 3, interval_s=1
    )
    if tracking == "client":
        track = None
        for scan in scans:
            track = assert_status(site.post("/location", scan | {"track": track}, best_effort=True))["track"]
    else:
        route = "/path" if tracking == "path" else "/locations"
        assert_status(site.post(route, {"scans": scans}, best_effort=True))
    fixes = assert_status(site.get("/history"))["fixes"]
    assert [fix["floor"] for fix in fixes] == ["1"] * len(scans)
    assert list_event_summaries(site) == [f"enter {site.name}", "enter 1", "enter kitchen", "enter ward"]
    if upstairs_x == 0:
        assert all(fix["zones"][0]["name"] == "ward" for fix in fixes)

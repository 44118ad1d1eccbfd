"""Events that must not be raised, the reasons of exits, and visits after late uploads and site changes."""

import pytest

from tests.api.routes.devices.test_events import make_rectangle_zone
from tests.support.device_scans import format_time_ago, make_device_scans
from tests.support.events import fetch_events
from tests.support.server import wait_until
from tests.support.sites import (
    ACCESS_POINTS,
    ATTIC_SIGNALS,
    HOME_SURVEY,
    KITCHEN_SIGNALS,
    STUDY_SIGNALS,
    SiteClient,
    assert_status,
    make_scan_json,
)

UNKNOWN_SIGNALS = {f"02:00:00:00:01:0{index}": -45 - 4 * index for index in range(8)}


def list_exits(site):
    return [(event["name"], event["reason"]) for event in fetch_events(site) if event["type"] == "exit"]


def get_last_fix(site, device="pump"):
    return assert_status(site.get(f"/devices/{device}/location"))


def list_visits(site, **filters):
    return assert_status(site.get("/visits", **filters))["visits"]


def get_occupancy(site, **filters):
    return {
        row["name"]: row["count"] for row in assert_status(site.get("/occupancy", **filters))["occupancy"]
    }


def put_zones(site, *zones):
    assert_status(site.put("/zones", {"type": "FeatureCollection", "features": zones}, coordinates="metres"))


def test_only_replies_to_reports_have_recorded(site):
    scans = [{"signals": KITCHEN_SIGNALS}, *make_device_scans(KITCHEN_SIGNALS, {})]
    results = assert_status(site.post("/locations", {"scans": scans}))["results"]
    assert [result.get("recorded") for result in results] == [None, True, True]
    assert "recorded" not in site.get_calibrated_fix()
    assert site.get_calibrated_fix(device="pump")["recorded"] is True


def test_report_sent_three_times_counts_once(site):
    for scan in make_device_scans(KITCHEN_SIGNALS, UNKNOWN_SIGNALS, STUDY_SIGNALS):
        for _ in range(3):
            assert site.post("/location", scan).json()["recorded"] is True
    assert site.name not in dict(list_exits(site))
    assert get_last_fix(site)["present"] is True


def test_exit_reasons_and_last_seen_times(server):
    site = SiteClient.create(server, history_days=1)
    scans = make_device_scans(
        *[KITCHEN_SIGNALS] * 2, *[STUDY_SIGNALS] * 3, *[UNKNOWN_SIGNALS] * 3, STUDY_SIGNALS
    )
    site.locate_batch(scans)
    assert list_exits(site) == [
        ("kitchen", "moved"),
        ("study", "no_fix"),
        ("1", "no_fix"),
        (site.name, "no_fix"),
    ]
    assert [(visit["last_seen_at"], visit["left_at"]) for visit in list_visits(site, kind="site")] == [
        (scans[4]["measured_at"], scans[7]["measured_at"]),
        (scans[8]["measured_at"], None),
    ]
    assert_status(site.put("", {"away_after_s": 0.2}))
    assert wait_until(lambda: list_exits(site)[4:])[-1] == (site.name, "silent")


def test_late_upload_corrects_visits_and_occupancy_but_not_events(server):
    site = SiteClient.create(server, history_days=1)
    scans = make_device_scans(KITCHEN_SIGNALS, *[STUDY_SIGNALS] * 5, KITCHEN_SIGNALS, interval_s=1800)
    site.locate_batch([scans[0], scans[-1]])
    events = fetch_events(site)
    for _ in range(2):
        site.locate_batch(scans[1:-1])
        assert [
            (visit["name"], visit["entered_at"], visit["left_at"]) for visit in list_visits(site, kind="room")
        ] == [
            ("kitchen", scans[0]["measured_at"], scans[1]["measured_at"]),
            ("study", scans[1]["measured_at"], scans[-1]["measured_at"]),
            ("kitchen", scans[-1]["measured_at"], None),
        ]
    assert get_occupancy(site, kind="room", since=scans[2]["measured_at"], until=scans[4]["measured_at"]) == {
        "study": 1
    }
    assert (fetch_events(site), get_occupancy(site, kind="room")) == (events, {"kitchen": 1})
    site.locate_batch(make_device_scans(*[ATTIC_SIGNALS] * 3))
    assert get_occupancy(site, kind="room") == {"attic": 1}


def test_cached_termux_scan_does_not_refresh_the_device(server):
    site = SiteClient.create(server, history_days=1)

    def post_scan(timestamp_us):
        networks = [
            {"bssid": name, "rssi": rssi, "timestamp": timestamp_us} for name, rssi in KITCHEN_SIGNALS.items()
        ]
        assert assert_status(site.post("/location", networks, format="termux", device="pump"))["recorded"]
        return get_last_fix(site)["measured_at"]

    first, cached, new = map(post_scan, (5_000_000, 5_000_000, 9_000_000))
    assert first == cached != new
    assert assert_status(site.get("/history"))["total"] == 2


def test_readings_that_only_age_do_not_refresh_the_device(site):
    for age_s in (60, 120, 180):
        signals = [
            {"bssid": name, "rssi": rssi, "age_ms": 1000 * age_s} for name, rssi in KITCHEN_SIGNALS.items()
        ]
        scan = {"signals": signals, "device": "pump", "measured_at": format_time_ago(180 - age_s)}
        assert_status(site.post("/location", scan))
        assert get_last_fix(site)["age_s"] >= 179


@pytest.fixture
def flat(server):
    """A site with one strong router, and weak access points of neighbors."""
    neighbors = {f"02:00:00:00:02:0{index}": -78 - index for index in range(4)}
    rooms = {"kitchen": {ACCESS_POINTS[0]: -40, **neighbors}, "study": {ACCESS_POINTS[0]: -55, **neighbors}}
    site = SiteClient.create(server, [make_scan_json(signals, room) for room, signals in rooms.items()])
    return site, rooms["kitchen"], neighbors


def test_device_that_detects_the_own_router_is_in_an_unknown_room(flat):
    site, kitchen_signals, _ = flat
    unsurveyed_signals = UNKNOWN_SIGNALS | {ACCESS_POINTS[0]: -72}
    results = site.locate_batch(make_device_scans(kitchen_signals, *[unsurveyed_signals] * 9, interval_s=60))
    assert all("reason" in result for result in results[1:])
    assert (get_last_fix(site)["present"], get_last_fix(site)["room"]) == (True, None)
    assert (list_exits(site), get_occupancy(site)) == ([("kitchen", "no_fix")], {site.name: 1})
    site.locate_batch([{"signals": UNKNOWN_SIGNALS | {ACCESS_POINTS[0]: -90}, "device": "pump"}] * 3)
    assert get_last_fix(site)["present"] is False
    site.request_location(unsurveyed_signals, device="pump")
    assert site.get_device_rooms(present=True) == {"pump": None}


@pytest.mark.parametrize(("interval_s", "is_present"), [(10, True), (60, False)])
def test_router_restart_is_no_absence_until_it_times_out(flat, interval_s, is_present):
    site, kitchen_signals, neighbors = flat
    one_neighbor = dict(list(neighbors.items())[:1])
    results = site.locate_batch(
        make_device_scans(kitchen_signals, *[one_neighbor] * 12, interval_s=interval_s)
    )
    assert all("reason" in result for result in results[1:])
    assert (get_last_fix(site)["present"], not list_exits(site)) == (is_present, is_present)


def test_empty_scans_are_no_absence_where_the_survey_detects_one_router(server):
    signals = {ACCESS_POINTS[0]: -40, ACCESS_POINTS[1]: -48}
    site = SiteClient.create(server, [make_scan_json(signals)])
    site.locate_batch(make_device_scans(signals, *[{}] * 12))
    assert site.get_device_rooms(present=True) == {"pump": "kitchen"}


def test_renamed_zone_raises_no_event_and_deleted_zone_exits_at_once(server):
    site = SiteClient.create(server, history_days=1)
    put_zones(site, make_rectangle_zone("ward", -2, 2), make_rectangle_zone("wing", -2, 12, floor="1"))
    site.locate_batch(make_device_scans(*[KITCHEN_SIGNALS] * 2))
    events, (visit,) = fetch_events(site), list_visits(site, name="ward")
    put_zones(site, make_rectangle_zone("clinic", -2, 2))
    assert [zone["name"] for zone in get_last_fix(site)["zones"]] == ["clinic"]
    assert get_occupancy(site, kind="zone") == {"clinic": 1}
    site.locate_batch([{"signals": KITCHEN_SIGNALS, "device": "pump"}] * 3)
    assert [item["entered_at"] for item in list_visits(site, name="clinic")] == [visit["entered_at"]]
    assert (len(fetch_events(site)), list_exits(site)) == (len(events) + 1, [("wing", "site_changed")])


@pytest.mark.parametrize(
    ("field", "old", "new"),
    [
        ("room", "kitchen", "galley"),
        ("room", "kitchen", "Kitchen"),
        ("floor", "1", "G"),
        ("building", "house", "main"),
    ],
)
def test_renamed_label_raises_no_event(site, field, old, new):
    track = site.get_calibrated_fix(device="pump")["track"]
    events = fetch_events(site)
    assert_status(site.patch("/scans", {field: new}, **{field: old}))
    assert get_last_fix(site)[field] == new
    assert list(site.get_device_rooms(**{field: new})) == ["pump"]
    assert_status(site.request_location(device="pump"))
    assert site.get_calibrated_fix(device="pump", track=track)[field] == new
    assert fetch_events(site) == events
    assert len(get_occupancy(site)) == 3
    assert (field == "building") != (new in get_occupancy(site))


def test_deleted_room_exits_with_site_changed(site):
    site.get_calibrated_fix(device="pump")
    assert_status(site.delete("/scans", room="kitchen"))
    assert (list_exits(site), get_last_fix(site)["room"]) == ([("kitchen", "site_changed")], None)


def test_late_upload_after_a_rename_splits_no_visit(server):
    site = SiteClient.create(server, history_days=1)
    put_zones(site, make_rectangle_zone("ward", -2, 2))
    scans = make_device_scans(*[KITCHEN_SIGNALS] * 9, interval_s=600)
    site.locate_batch(scans[:4] + scans[5:])
    put_zones(site, make_rectangle_zone("clinic", -2, 2))
    assert_status(site.patch("/scans", {"room": "galley"}, room="kitchen"))
    site.locate_batch(scans[4:5])
    assert [(visit["name"], visit["entered_at"], visit["left_at"]) for visit in list_visits(site)] == [
        (name, scans[0]["measured_at"], None) for name in (site.name, "1", "galley", "clinic")
    ]


def test_archive_that_lacks_a_room_and_a_zone_ends_their_visits(server, site):
    archive = SiteClient.create(server, HOME_SURVEY[1:]).get("/export", format="site").content
    put_zones(site, make_rectangle_zone("ward", -2, 2))
    site.locate_batch(make_device_scans(*[KITCHEN_SIGNALS] * 2))
    assert site.post("/imports", content=archive, replace=True).is_success
    assert list_exits(site) == [("ward", "site_changed")]
    site.locate_batch([{"signals": STUDY_SIGNALS, "device": "pump"}] * 3)
    assert list_exits(site)[1:] == [("kitchen", "site_changed")]

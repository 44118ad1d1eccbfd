from contextlib import closing
from datetime import UTC, datetime

import pytest

from radiomap.storage import sites
from radiomap.storage.database import Database
from tests.support.device_scans import make_device_scans
from tests.support.events import open_device_stream
from tests.support.server import wait_until
from tests.support.sites import (
    ATTIC_SIGNALS,
    KITCHEN_SIGNALS,
    STUDY_SIGNALS,
    SiteClient,
    assert_problem,
    assert_status,
)


def test_only_fix_with_device_name_is_recorded(site):
    site.get_calibrated_fix(ATTIC_SIGNALS)
    fix = site.with_new_key("report").get_calibrated_fix(device="cart/7", measured_at="2026-01-01T10:00:00Z")
    assert_problem(site.request_location({}, device="cart/7"), 404)
    last_fix = assert_status(site.get("/devices/cart/7/location"))
    assert last_fix.pop("age_s") > 0
    assert last_fix.pop("last_report_at") > last_fix["measured_at"]
    assert (last_fix.pop("registered"), last_fix.pop("attributes")) == (False, {})
    del fix["track"], fix["recorded"]
    assert last_fix == fix | {"device": "cart/7", "measured_at": "2026-01-01T10:00:00Z", "present": True}
    assert site.get_device_rooms() == {"cart/7": "kitchen"}
    assert_problem(site.get("/devices/unseen/location"), 404, "unseen")


def test_classic_fixes_are_recorded_without_losing_other_devices_updates(site):
    site.get_calibrated_fix(ATTIC_SIGNALS, device="b")
    for _ in range(2):
        assert (
            site.get_calibrated_fix(STUDY_SIGNALS, device="a", method="classic", k=1)["floor_confidence"] == 1
        )
    assert site.get_device_rooms() == {"a": "study", "b": "attic"}


def test_device_list_filters_by_label_and_name(site):
    site.locate_batch([{"signals": STUDY_SIGNALS, "device": "a"}, {"signals": ATTIC_SIGNALS, "device": "b"}])
    assert site.get_device_rooms() == {"a": "study", "b": "attic"}
    assert site.get_device_rooms(floor=2) == site.get_device_rooms(building="annex") == {"b": "attic"}
    assert site.get_device_rooms(room="study") == site.get_device_rooms(device="a") == {"a": "study"}
    assert_problem(site.get("/devices", flor=2), 422, "flor")


def test_older_scan_does_not_replace_buffered_or_stored_fix(site):
    site.get_calibrated_fix(STUDY_SIGNALS, device="a", measured_at="2026-01-02T00:00:00Z")
    for _ in range(2):
        site.get_calibrated_fix(ATTIC_SIGNALS, device="a", measured_at="2026-01-01T00:00:00Z")
        assert site.get_device_rooms() == {"a": "study"}


def test_future_timestamp_is_clamped_and_does_not_block_later_fix(site):
    site.get_calibrated_fix(STUDY_SIGNALS, device="a", measured_at="2190-01-01T00:00:00Z")
    assert datetime.fromisoformat(
        assert_status(site.get("/devices/a/location"))["measured_at"]
    ) <= datetime.now(UTC)
    site.get_calibrated_fix(ATTIC_SIGNALS, device="a")
    assert site.get_device_rooms() == {"a": "attic"}


def test_locate_scope_cannot_report_device(site):
    locate_client = site.with_new_key("locate")
    assert_problem(locate_client.request_location(device="a"), 403, "report")
    assert_problem(
        locate_client.post("/location", {"signals": KITCHEN_SIGNALS, "device": "a"}), 403, "report"
    )
    assert_problem(
        locate_client.post("/locations", {"scans": [{"signals": KITCHEN_SIGNALS, "device": "a"}]}),
        403,
        "report",
    )
    assert site.get_device_rooms() == {}


def test_device_bound_key_reports_and_reads_only_its_device(site):
    bound_client = site.with_new_key("report", "read", device="a")
    site.get_calibrated_fix(ATTIC_SIGNALS, device="b")
    bound_client.get_calibrated_fix(STUDY_SIGNALS, device="a")
    batch = {"scans": [{"signals": KITCHEN_SIGNALS, "device": name} for name in "ab"]}
    for response in (
        bound_client.request_location(device="b"),
        bound_client.post("/locations", batch),
        bound_client.get("/devices/b/location"),
    ):
        assert_problem(response, 403, "device")
    assert (bound_client.get_device_rooms(), site.get_device_rooms()) == (
        {"a": "study"},
        {"a": "study", "b": "attic"},
    )


def test_erasure_removes_fix_and_name_but_keeps_survey_scans(site):
    site.get_calibrated_fix(device="laptop")
    assert_status(site.delete("/devices/laptop"), 204)
    assert site.get_device_rooms() == {}
    assert [scan.get("device") for scan in site.list_scans()] == ["phone", None, None]
    site.get_calibrated_fix(device="laptop")
    assert site.get_device_rooms() == {"laptop": "kitchen"}


def test_device_stream_sends_last_fixes_then_new_fixes(site):
    site.get_calibrated_fix(device="a")
    with open_device_stream(site, floor=1) as events:
        assert next(events) == ("a", "kitchen")
        site.get_calibrated_fix(ATTIC_SIGNALS, device="b")
        site.get_calibrated_fix(STUDY_SIGNALS, device="c")
        assert next(events) == ("c", "study")


def test_device_stream_ends_when_key_is_revoked(site):
    reader = site.with_new_key("read")
    key_id = assert_status(site.server.admin_client.get("/v1/keys/self", headers=reader.headers))["id"]
    with open_device_stream(reader) as events:
        assert_status(site.server.admin_client.delete(f"/v1/keys/{key_id}"), 204)
        assert list(events) == []


def test_positions_are_stored_and_read_while_import_locks_site(postgresql_server):
    site = SiteClient.create(postgresql_server)
    with closing(Database(postgresql_server.database_url)) as database, database.write() as connection:
        sites.get_site(connection, site.name, lock=True)
        site.get_calibrated_fix(device="cart")
        assert wait_until(site.get_device_rooms) == {"cart": "kitchen"}


@pytest.mark.parametrize("route", ["/locations", "/path"])
def test_classic_fix_replaces_position_of_tracked_device(site, route):
    scans = make_device_scans(KITCHEN_SIGNALS, KITCHEN_SIGNALS, STUDY_SIGNALS, ATTIC_SIGNALS, STUDY_SIGNALS)
    site.locate_batch(scans[:2])
    for scan in scans[2:4]:
        (fix,) = assert_status(site.post(route, {"scans": [scan]}, method="classic", k=1))["results"]
        last_fix = assert_status(site.get("/devices/pump/location"))
        assert [last_fix[name] for name in ("x", "room", "accuracy_m")] == [fix["x"], fix["room"], None]
    (fix,) = site.locate_batch(scans[4:])
    assert assert_status(site.get("/devices/pump/location"))["x"] == fix["x"]


def test_server_track_matches_client_held_track_on_scans_and_steps(site):
    steps = [{"age_ms": 500, "heading_deg": 90}] * 4
    scans = make_device_scans(
        KITCHEN_SIGNALS, KITCHEN_SIGNALS, None, None, STUDY_SIGNALS, ATTIC_SIGNALS, None
    )
    track = None
    for scan in scans:
        site.post("/location", scan | {"steps": steps}, settled=True)
        fix = assert_status(site.post("/location", scan | {"steps": steps, "device": None, "track": track}))
        track = fix.pop("track")
        assert assert_status(site.get("/devices/pump/location")).items() >= fix.items()

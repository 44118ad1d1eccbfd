"""Changes of `history_days` neither restore expired history nor delete history implicitly."""

import time
from contextlib import closing

import pytest

from radiomap.domain.devices.device import StoredFix, StoredPosition
from radiomap.domain.devices.event import Area, Event
from radiomap.storage import sites
from radiomap.storage.database import Database
from radiomap.storage.devices import events, history, write_log
from tests.support.device_scans import make_device_scans
from tests.support.events import fetch_events, list_event_summaries, open_sse_stream
from tests.support.sites import ATTIC_SIGNALS, KITCHEN_SIGNALS, STUDY_SIGNALS, SiteClient, assert_status

DAY_S = 86_400
ROOMS = ["kitchen", "study", "attic"]


@pytest.fixture
def site(server):
    """A site with 30 days of history, and fixes in `ROOMS` that are 6, 4 and 2 days old."""
    site = SiteClient.create(server, history_days=30)
    site.locate_batch(make_device_scans(KITCHEN_SIGNALS, STUDY_SIGNALS, ATTIC_SIGNALS, interval_s=2 * DAY_S))
    assert list_history_rooms(site) == list_visited_rooms(site) == ROOMS
    return site


def list_history_rooms(site):
    return [fix["room"] for fix in assert_status(site.get("/history"))["fixes"]]


def list_visited_rooms(site):
    return [visit["name"] for visit in assert_status(site.get("/visits", kind="room"))["visits"]]


def set_history_days(site, history_days):
    assert_status(site.put(json={"history_days": history_days}))


def replace_from_archive(site, history_days, **options):
    archive = SiteClient.create(site.server, history_days=history_days).get("/export", format="site").content
    return assert_status(site.post("/imports", content=archive, replace=True, **options), 201)


@pytest.mark.parametrize("raise_history_days", [set_history_days, replace_from_archive])
@pytest.mark.parametrize(
    ("lowered_days", "expected_fix_rooms", "expected_visit_rooms"),
    [(0, [], ["attic"]), (3, ["attic"], ["study", "attic"])],
)
def test_raising_history_days_does_not_restore_expired_history(
    site, raise_history_days, lowered_days, expected_fix_rooms, expected_visit_rooms
):
    set_history_days(site, lowered_days)
    raise_history_days(site, 30)
    assert site.get_details()["history_days"] == 30
    assert (list_history_rooms(site), list_visited_rooms(site)) == (expected_fix_rooms, expected_visit_rooms)

    site.locate_batch(make_device_scans(KITCHEN_SIGNALS, device="late", interval_s=10 * DAY_S))
    assert list_history_rooms(site) == ["kitchen", *expected_fix_rooms]


def test_merged_archive_does_not_restore_expired_history(site):
    archive = site.get("/export", format="site").content
    assert_status(site.delete("/scans", device=["phone", "laptop"]))
    set_history_days(site, 0)
    assert_status(site.post("/imports", content=archive), 201)
    assert (site.get_details()["history_days"], list_history_rooms(site)) == (30, [])


def test_raising_history_days_deletes_more_than_one_batch_of_fixes(site):
    fixes = [StoredFix("tag", time.time() - index, StoredPosition(room="hall")) for index in range(45_000)]
    with closing(Database(site.server.database_url)) as database, database.write() as connection:
        history.insert_fixes(connection, sites.get_site(connection, site.name).id, fixes)
    set_history_days(site, 0)
    set_history_days(site, 30)
    assert list_history_rooms(site) == []


@pytest.mark.parametrize(("has_reader", "expected_devices"), [(False, ["recent"]), (True, ["old", "recent"])])
def test_raising_history_days_keeps_only_recent_and_undelivered_events(server, has_reader, expected_devices):
    site = SiteClient.create(server, history_days=30)
    times = {"delivered": time.time() - 9000, "old": time.time() - 7200, "recent": time.time() - 60}
    area = Area("room", "hall", None, None)
    logged_events = [Event(int(at * 1e6), "enter", area, device, at, None) for device, at in times.items()]
    with closing(Database(server.database_url)) as database, database.write() as connection:
        site_id = sites.get_site(connection, site.name).id
        write_log.lock_site_log(connection, site_id)
        events.append_events(connection, site_id, logged_events)
        if has_reader:
            events.set_cursor(connection, site_id, "test", logged_events[0].id)
    set_history_days(site, 0)
    set_history_days(site, 30)
    assert [event["device"] for event in fetch_events(site, after=1)] == expected_devices
    assert fetch_events(site) == []


@pytest.mark.parametrize(
    ("lowered_days", "expected_summaries"), [(0, []), (3, ["exit study", "enter attic"])]
)
def test_lowering_history_days_hides_expired_events_except_after_cursor(
    site, lowered_days, expected_summaries
):
    first_event, *later_events = fetch_events(site)
    for history_days in (lowered_days, 30, 29):
        set_history_days(site, history_days)
        assert list_event_summaries(site, kind="room") == expected_summaries
        assert list_event_summaries(site, kind="room", latest=True) == expected_summaries
    assert fetch_events(site, after=first_event["id"]) == later_events

    site.get_calibrated_fix(device="cart")
    assert list_event_summaries(site, kind="room") == [*expected_summaries, "enter kitchen"]


def test_event_stream_replays_deleted_history_only_to_resuming_reader(site):
    first_event = fetch_events(site)[0]
    set_history_days(site, 0)
    site.get_calibrated_fix(device="cart")
    with open_sse_stream(site, "/event-stream", after=0) as messages:
        assert next(messages)[1]["device"] == "cart"
    # A stream that opened before the site's first event has the id 0.
    with open_sse_stream(site, "/event-stream", {"Last-Event-ID": "0"}) as messages:
        assert next(messages)[1] == first_event


def test_lowering_history_days_does_not_retain_later_events(server):
    site = SiteClient.create(server, history_days=30)
    set_history_days(site, 0)
    at = time.time() - 7200
    with closing(Database(server.database_url)) as database, database.write() as connection:
        site_id = sites.get_site(connection, site.name).id
        write_log.lock_site_log(connection, site_id)
        events.append_events(
            connection, site_id, [Event(int(at * 1e6), "enter", Area("room", "hall"), "old", at)]
        )
    set_history_days(site, 30)
    assert fetch_events(site, after=1) == []


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    ("archived_days", "expected_kept"), [(0, ["history_days"]), (3, ["history_days"]), (30, [])]
)
def test_replacing_site_keeps_longer_history_days(site, archived_days, expected_kept, dry_run):
    assert replace_from_archive(site, archived_days, dry_run=dry_run)["archive"]["kept"] == expected_kept
    assert (site.get_details()["history_days"], list_history_rooms(site)) == (30, ROOMS)

import csv
import io

import pytest

from tests.support.device_scans import format_time_ago, make_device_scans
from tests.support.events import fetch_events
from tests.support.sites import (
    ATTIC_SIGNALS,
    KITCHEN_SIGNALS,
    STUDY_SIGNALS,
    SiteClient,
    assert_problem,
    assert_status,
)
from tests.support.zones import make_zone_feature


@pytest.fixture
def site(server):
    return SiteClient.create(server, history_days=1)


def parse_csv_rows(response):
    assert response.headers["content-type"].startswith("text/csv")
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"))))


def test_history_is_paginated_includes_late_fixes_and_ignores_duplicates(site):
    batch = make_device_scans(
        KITCHEN_SIGNALS, KITCHEN_SIGNALS, STUDY_SIGNALS, STUDY_SIGNALS, STUDY_SIGNALS, interval_s=200
    )
    site.locate_batch(batch[1:] + make_device_scans(ATTIC_SIGNALS, device="other"))
    site.get_device_rooms()
    site.locate_batch(batch)
    first_page = assert_status(site.get("/devices/Pump/history", limit=3))
    second_page = assert_status(site.get("/devices/pump/history", cursor=first_page["next_cursor"]))
    assert (first_page["total"], second_page["next_cursor"]) == (5, None)
    fixes = first_page["fixes"] + second_page["fixes"]
    assert [fix["measured_at"] for fix in fixes] == [scan["measured_at"] for scan in batch]
    assert [fix["room"] for fix in fixes] == ["kitchen"] * 2 + ["study"] * 3
    assert (
        assert_status(
            site.get("/devices/pump/history", since=batch[1]["measured_at"], until=batch[2]["measured_at"])
        )["total"]
        == 2
    )
    assert assert_status(site.get("/history"))["total"] == 6


def test_visits_have_durations_and_occupancy_counts_each_device_once(site):
    site.locate_batch(
        make_device_scans(KITCHEN_SIGNALS, STUDY_SIGNALS, KITCHEN_SIGNALS, interval_s=600)
        + make_device_scans(KITCHEN_SIGNALS, device="=cart", interval_s=300)
    )
    visits = assert_status(site.get("/visits", device="pump", kind="room"))["visits"]
    assert [(visit["name"], visit["left_at"] is None) for visit in visits] == [
        ("kitchen", False),
        ("study", False),
        ("kitchen", True),
    ]
    assert [visit["duration_s"] for visit in visits] == pytest.approx([600] * 3, abs=30)
    (current,) = assert_status(site.get("/occupancy", kind="room"))["occupancy"]
    assert (current["name"], current["count"]) == ("kitchen", 2)
    series = parse_csv_rows(
        site.get("/occupancy", name="kitchen", since=format_time_ago(2100), interval_s=1600, format="csv")
    )
    assert [row["count"] for row in series] == ["1", "2"]
    assert {row["device"] for row in parse_csv_rows(site.get("/visits", format="csv"))} == {"pump", "'=cart"}
    assert [row["room"] for row in parse_csv_rows(site.get("/devices/pump/history", format="csv"))] == [
        "kitchen",
        "study",
        "kitchen",
    ]


def test_csv_row_lists_only_likely_zones(site):
    zones = [
        make_zone_feature(name, [[x, -9], [x + 9, -9], [x + 9, 9], [x, 9], [x, -9]])
        for name, x in (("west", -4), ("east", 5))
    ]
    assert_status(site.put("/zones", {"type": "FeatureCollection", "features": zones}, coordinates="metres"))
    ambiguous_signals = {
        name: 0.56 * KITCHEN_SIGNALS.get(name, -90) + 0.44 * STUDY_SIGNALS.get(name, -90)
        for name in KITCHEN_SIGNALS | STUDY_SIGNALS
    }
    likely_zone, unlikely_zone = assert_status(
        site.post(
            "/location", {"signals": ambiguous_signals, "device": "pump"}, settled=True, best_effort=True
        )
    )["zones"]
    assert unlikely_zone["confidence"] < 0.5
    assert [row["zones"] for row in parse_csv_rows(site.get("/history", format="csv"))] == [
        likely_zone["name"]
    ]


def test_site_without_history_keeps_only_open_visits(server):
    site = SiteClient.create(server)
    site.locate_batch(make_device_scans(KITCHEN_SIGNALS, STUDY_SIGNALS, interval_s=600))
    assert assert_status(site.get("/devices/pump/history"))["fixes"] == []
    assert [visit["name"] for visit in assert_status(site.get("/visits", kind="room"))["visits"]] == ["study"]
    assert_problem(site.get("/occupancy", since=format_time_ago(3600)), 409, "history_days")


def test_expired_history_is_hidden_and_erasure_deletes_all_history(site):
    site.locate_batch(make_device_scans(KITCHEN_SIGNALS, STUDY_SIGNALS, interval_s=60_000))
    assert [fix["room"] for fix in assert_status(site.get("/history"))["fixes"]] == ["study"]
    assert_status(site.delete("/devices/pump"), 204)
    assert (
        assert_status(site.get("/history"))["fixes"]
        == assert_status(site.get("/visits"))["visits"]
        == fetch_events(site)
        == []
    )

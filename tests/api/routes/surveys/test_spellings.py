"""Spellings that look the same and must mean the same, in new and in stored data."""

from contextlib import closing

import pytest
from sqlalchemy import text

from radiomap.storage.database import Database
from tests.storage.test_releases import load_dump
from tests.support.server import ServerProcess
from tests.support.sites import (
    ACCESS_POINTS,
    KITCHEN_SIGNALS,
    ORIGIN,
    STUDY_SIGNALS,
    SiteClient,
    assert_problem,
    assert_status,
    make_scan_json,
)


def test_special_spaces_make_no_second_room(empty_site):
    empty_site.store_scans(
        *(make_scan_json(room=room) for room in ("Ward\xa07", "Ward 7", "Ward\u202f7\u200b"))
    )
    assert {scan["location"]["room"] for scan in empty_site.list_scans()} == {"Ward 7"}


def test_stored_trailing_colons_and_no_break_spaces_keep_matching(database_url, tmp_path):
    load_dump("0.2.0", database_url)
    with closing(Database(database_url)) as database, database.write() as connection:
        for statement in (
            "UPDATE scans SET access_points = replace(access_points, :newline, :separator) || :colon",
            "UPDATE scans SET room = :room WHERE room = 'kitchen'",
            "UPDATE labels SET folded = :room, spelling = :room WHERE spelling = 'kitchen'",
            "UPDATE access_point_rules SET access_point = :address",
        ):
            connection.execute(
                text(statement),
                {
                    "newline": "\n",
                    "separator": ":\n",
                    "colon": ":",
                    "address": "a4:2b:8c:10:22:ff:",
                    "room": "tea\xa0room",
                },
            )
    with ServerProcess(tmp_path, database_url) as server:
        site = SiteClient(server, "clinic")
        for suffix in ("", ":"):
            signals = {name + suffix: rssi for name, rssi in KITCHEN_SIGNALS.items()}
            assert (
                assert_status(site.post("/location", {"signals": signals}, settled=True))["room"]
                == "tea\xa0room"
            )
        rules = assert_status(site.get("/access-point-rules"))["rules"]
        assert [rule["bssid"] for rule in rules] == ["a4:2b:8c:10:22:ff"]
        site.store_scans(make_scan_json(room="Tea room", id="new"))
        assert site.list_scans(id="new")[0]["location"]["room"] == "tea\xa0room"


def test_replaced_access_point_cannot_be_excluded_before_its_replacement(site):
    old_path, new_path = f"/access-point-rules/{ACCESS_POINTS[0]}", "/access-point-rules/new"
    assert_status(site.put(new_path, {"replaces": ACCESS_POINTS[0]}))
    assert_problem(site.put(old_path, {"excluded": True}), 409, "'new' replaces")
    for path in (new_path, old_path):
        assert_status(site.put(path, {"excluded": True}))


@pytest.mark.parametrize("file_format", ["jsonl", "csv", "xlsx"])
def test_export_with_meters_and_degrees_imports_into_a_new_site_and_its_own(server, empty_site, file_format):
    scans = [
        {"location": {"x": 3, "y": 4}, "signals": KITCHEN_SIGNALS},
        {"location": {"latitude": 52.5001, "longitude": 13.4001}, "signals": STUDY_SIGNALS},
    ]
    site = SiteClient.create(server, scans, origin=ORIGIN | {"rotation_deg": 30})
    content = site.get("/export", format=file_format).content
    assert assert_status(empty_site.post("/imports", content=content), 201)["stored"] == 2
    assert empty_site.list_scans() == site.list_scans()
    assert empty_site.get_details()["origin"] == site.get_details()["origin"]
    assert site.post("/imports", content=content).json()["duplicates"] == 2

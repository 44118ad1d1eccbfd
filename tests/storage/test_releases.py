"""A database written by an earlier release opens with all its data.

The dumps in releases/ are never edited or regenerated: a schema change needs a migration.
"""

import json
import sqlite3
from base64 import urlsafe_b64encode
from contextlib import closing
from hashlib import blake2b

import psycopg
import pytest
from msgspec import msgpack
from sqlalchemy import text

from radiomap.domain.sites.location import Origin
from radiomap.domain.validation import format_time
from radiomap.storage.database import Database
from tests.storage.record_release import ARCHIVED_PATHS, RELEASES_DIRECTORY, RETENTION_SETTINGS, fetch_replies
from tests.support.server import ServerProcess, wait_until
from tests.support.sites import (
    HOME_SURVEY,
    KITCHEN_SIGNALS,
    ORIGIN,
    SiteClient,
    assert_problem,
    assert_status,
)

KEY = "rm_written_by_release_0_1_0"
SIGNALS = {"a4:2b:8c:10:22:f1": -42, "wap2": -60.5, "wap3": -71, "hotspot": -50}
SCANS = [
    {
        "id": "metres",
        "location": {"x": 2, "y": 1.5, "building": "A", "floor": "1", "room": "Küche"},
        "survey": "first walk",
        "device": "phone",
        "measured_at": "2026-01-01T10:00:00.250000Z",
        "signals": SIGNALS,
    },
    {
        "id": "degrees",
        "location": {"latitude": 52.5002, "longitude": 13.4001},
        "signals": [
            {"bssid": "wap3", "rssi": -45, "age_ms": 420, "frequency": 5180},
            {"bssid": "wap4", "rssi": -50},
        ],
    },
]
SHEET = b"room,wap5,wap6\nshed,-40,-50\nshed,-40,-50\n"


def load_dump(release, database_url):
    dump = (RELEASES_DIRECTORY / f"{release}.{database_url.partition(':')[0]}.sql").read_text(
        encoding="utf-8"
    )
    if database_url.startswith("sqlite"):
        with closing(sqlite3.connect(database_url.removeprefix("sqlite:///"))) as connection:
            connection.executescript(dump)
    else:
        with psycopg.connect(database_url) as connection:
            connection.execute(dump)
    return dump


def test_database_of_release_0_1_0_opens_with_all_data(database_url, tmp_path):
    load_dump("0.1.0", database_url)
    with ServerProcess(tmp_path, database_url, fix_ttl_s=1e10) as server:
        site, device_client = SiteClient(server, "clinic"), SiteClient(server, "clinic", KEY)
        origin = {"latitude": 52.5, "longitude": 13.4, "rotation_deg": 30}
        assert site.get_details().items() >= {"name": "Clinic", "origin": origin, "revision": 4}.items()
        assert site.list_scans()[:2] == SCANS
        assert site.store_scans(*SCANS)["duplicates"] == 2
        assert assert_status(site.post("/imports", content=SHEET), 201)["duplicates"] == 2
        assert assert_status(site.get("/access-point-rules"))["rules"] == [
            {"bssid": "hotspot", "excluded": True, "replaces": None},
            {"bssid": "wap9", "excluded": False, "replaces": "wap2"},
        ]
        (plan,) = assert_status(site.get("/plans"))["plans"]
        assert (plan["floor"], plan["metres_per_pixel"]) == ("1", 0.25)
        assert site.get(f"/plans/{plan['id']}/image").content.startswith(b"\x89PNG")
        assert assert_status(site.get("/health"))["live_fixes"] == 1
        assert assert_status(site.get("/captures/0123456789ab"))["location"] == {"room": "hall"}

        site.get_calibrated_fix(SIGNALS, device="erased")
        assert site.get_device_rooms() == {"cart": "Küche"}
        assert device_client.get_calibrated_fix(SIGNALS, device="cart")["room"] == "Küche"
        assert_problem(device_client.request_location(SIGNALS, device="another"), 403, "device")
        assert site.store_scans(SCANS[0] | {"id": "later"})["revision"] == 5
        assert assert_status(SiteClient(server, "deleted").put(), 201)["revision"] == 1


def test_database_of_release_0_2_0_opens_with_all_data(database_url, tmp_path):
    key = load_dump("0.2.0", database_url).partition("\n")[0].split()[-1]
    with ServerProcess(tmp_path, database_url, fix_ttl_s=1e10) as server:
        site, device_client = SiteClient(server, "clinic"), SiteClient(server, "clinic", key)
        assert (
            site.get_details().items() >= {"name": "Clinic", "origin": ORIGIN, "history_days": 3660}.items()
        )
        assert site.list_scans()[:3] == HOME_SURVEY
        assert site.store_scans(*HOME_SURVEY)["duplicates"] == 3
        assert assert_status(site.post("/imports", content=SHEET), 201)["duplicates"] == 2
        assert [rule["bssid"] for rule in assert_status(site.get("/access-point-rules"))["rules"]] == [
            "hotspot"
        ]
        (plan,) = assert_status(site.get("/plans"))["plans"]
        assert (plan["floor"], plan["metres_per_pixel"], plan["rotation_deg"]) == ("1", 0.25, 30)
        assert site.get(f"/plans/{plan['id']}/image").content.startswith(b"\x89PNG")
        assert {floor["floor"]: floor["level"] for floor in assert_status(site.get("/floors"))["floors"]}[
            "2"
        ] == 7
        (zone,) = assert_status(site.get("/zones"))["features"]
        assert zone["properties"].items() >= {"name": "Küche", "floor": "1", "colour": "red"}.items()
        assert [webhook["device"] for webhook in assert_status(site.get("/webhooks"))["webhooks"]] == [
            "never-reports"
        ]

        def list_room_events():
            return [
                (event["type"], event["name"])
                for event in assert_status(site.get("/events", kind="room"))["events"]
            ]

        stored_events = [("enter", "kitchen"), ("exit", "kitchen"), ("enter", "study")]
        assert list_room_events() == stored_events
        assert {visit["name"] for visit in assert_status(site.get("/visits", kind="room"))["visits"]} == {
            "kitchen",
            "study",
        }
        assert len(assert_status(site.get("/devices/cart/history"))["fixes"]) == 7
        assert site.get_device_rooms() == {"cart": "study"}

        device_client.get_calibrated_fix(KITCHEN_SIGNALS, device="cart")
        wait_until(lambda: list_room_events() == [*stored_events, ("exit", "study"), ("enter", "kitchen")])
        assert_problem(device_client.request_location(KITCHEN_SIGNALS, device="another"), 403, "device")


# The fields of a history entry in 0.2.0's order, with the values that stand for an omitted one.
EMPTY_POSITION = dict.fromkeys(
    (
        *("x", "y", "floor", "building", "room", "latitude", "longitude"),
        *("accuracy_m", "accuracy95_m", "floor_confidence", "room_confidence"),
    )
) | {"zones": [], "revision": 0}
# Forms of `history.position` that 0.2.0 wrote but that its dump lacks.
EXTRA_POSITIONS = [
    {"latitude": 52.50012345, "longitude": 13.40009876, "accuracy_m": 0.01, "zones": [], "revision": 2**40},
    {"room": "Küche \\ 'A' 50%", "floor": "007", "room_confidence": 1.0, "zones": [], "revision": 1},
    {"x": 0.0, "y": -1234.5678, "accuracy_m": None, "zones": [], "revision": 0},
    {
        "x": 1.0,
        "y": 2.0,
        "zones": [{"name": "b; \u2028c", "confidence": 0.667}, {"name": "1", "confidence": 0.1}],
        "revision": 7,
    },
]


def build_expected_entry(device, measured_at, position_json):
    """The history entry that 0.2.0 returned for a stored row, plus its `source`."""
    entry, origin = EMPTY_POSITION | json.loads(position_json), Origin(**ORIGIN)
    if entry["x"] is not None:
        entry["latitude"], entry["longitude"] = origin.to_degrees(entry["x"], entry["y"])
    elif entry["latitude"] is not None:
        entry["x"], entry["y"] = (
            round(value, 4) for value in origin.to_meters(entry["latitude"], entry["longitude"])
        )
    return entry | {"source": "survey", "device": device, "measured_at": format_time(measured_at)}


def test_history_of_release_0_2_0_reads_back_identically(database_url, tmp_path):
    load_dump("0.2.0", database_url)
    # More rows than one batch of the migration, with equal times across devices.
    extra_rows = [
        {
            "key": f"tag {index % 7}",
            "device": f"Tag {index % 7}",
            "time": 1_799_000_000 + index // 7 / 3,
            "position": json.dumps(EXTRA_POSITIONS[index % len(EXTRA_POSITIONS)], ensure_ascii=False),
        }
        for index in range(5100)
    ]
    with closing(Database(database_url)) as database, database.write() as connection:
        connection.execute(
            text("INSERT INTO history VALUES (1, :key, :time, :device, :position)"), extra_rows
        )
        query = text("SELECT device, measured_at, position FROM history ORDER BY measured_at, device_key")
        expected = [build_expected_entry(*row) for row in connection.execute(query)]
    with ServerProcess(tmp_path, database_url, fix_ttl_s=1e10) as server:
        actual = assert_status(SiteClient(server, "clinic").get("/history", limit=10_000))["fixes"]
    assert len(actual) == len(extra_rows) + 7
    # Compared as text, which also checks the order of fields and the types of numbers.
    assert list(map(json.dumps, actual)) == list(map(json.dumps, expected))


def test_track_token_state_and_deferred_update_of_release_0_2_0_are_continued(database_url, tmp_path):
    load_dump("0.2.0", database_url)
    with closing(Database(database_url)) as database, database.write() as connection:
        state = msgpack.decode(connection.scalar(text("SELECT state FROM devices")))
        secret = connection.scalar(text("SELECT track_secret FROM sites WHERE slug = 'clinic'"))
        fix = [1.0, 2.0, "1", "house", "kitchen", None, None, 3.0, 6.0, 0.9, 0.9, [], 7, None, None]
        # The last three values are `readings_age_s`, `in_degrees` and `key_id`.
        update = ["deferred", state["time"], state["time"], fix, False, None, 1.5, False, "environment"]
        connection.execute(
            text("INSERT INTO waiting_reports VALUES (1, :updates)"), {"updates": msgpack.encode([update])}
        )
    content = msgpack.encode(state["track"])
    signature = blake2b(f"(2, {state['frame']})".encode() + content, key=secret, digest_size=12).digest()
    token = urlsafe_b64encode(signature + content).rstrip(b"=").decode()
    query = {"signals": KITCHEN_SIGNALS, "measured_at": format_time(state["time"] + 1)}
    with ServerProcess(tmp_path, database_url, fix_ttl_s=1e10) as server:
        site = SiteClient(server, "clinic")
        untracked_fix = assert_status(site.post("/location", query | {"device": "cart"}, settled=True))
        tracked_fix = assert_status(site.post("/location", query | {"track": token}))
        assert tracked_fix["x"] > untracked_fix["x"] + 1
        assert assert_status(site.get("/devices/cart/location"))["x"] == tracked_fix["x"]
        assert site.get_device_rooms(device="deferred") == {"deferred": "kitchen"}


# The releases whose fixtures `record_release.py` wrote.
RECORDED_RELEASES = ["0.3.0"]


def read_recorded_replies(release, engine):
    return json.loads((RELEASES_DIRECTORY / f"{release}.{engine}.json").read_text(encoding="utf-8"))


def select_recorded_parts(actual, recorded):
    """Return `actual` without the fields that `recorded` lacks, which a later release may add."""
    if isinstance(recorded, dict):
        return {name: select_recorded_parts(actual[name], value) for name, value in recorded.items()}
    if isinstance(recorded, list) and len(actual) == len(recorded):
        return list(map(select_recorded_parts, actual, recorded, strict=True))
    return actual


@pytest.mark.parametrize("release", RECORDED_RELEASES)
def test_database_of_recorded_release_gives_the_same_replies(release, database_url, tmp_path):
    key = load_dump(release, database_url).partition("\n")[0].split()[-1]
    recorded = read_recorded_replies(release, database_url.partition(":")[0])
    for receiver in recorded["/receivers"]["receivers"]:
        # It expires after 30 days, whatever the settings.
        del receiver["last_seen_at"]
    with ServerProcess(tmp_path, database_url, **RETENTION_SETTINGS) as server:
        site = SiteClient(server, "clinic")
        actual = fetch_replies(site)
        # Reads add entries to the log.
        del actual["/v1/audit-log"]["entries"][recorded["/v1/audit-log"].pop("total") :]
        assert select_recorded_parts(actual, recorded) == recorded
        assert site.store_scans(*HOME_SURVEY)["duplicates"] == 3
        fix = SiteClient(server, "clinic", key).get_calibrated_fix(KITCHEN_SIGNALS, device="cart")
        assert (fix["room"], fix["recorded"]) == ("kitchen", True)


@pytest.mark.parametrize("release", RECORDED_RELEASES)
def test_archive_of_recorded_release_gives_the_same_replies(release, server):
    site = SiteClient.create(server, [], name="Clinic")
    archive = (RELEASES_DIRECTORY / f"{release}.site.zip").read_bytes()
    assert_status(site.post("/imports", content=archive), 201)
    replies = read_recorded_replies(release, "sqlite")
    for path in ARCHIVED_PATHS:
        recorded = {name: value for name, value in replies[path].items() if name != "revision"}
        assert select_recorded_parts(assert_status(site.get(path)), recorded) == recorded

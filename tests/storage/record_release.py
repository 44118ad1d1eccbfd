"""Writes this release's fixtures to releases/: `python -m tests.storage.record_release`.

For each engine it fills a site through the API, and stores a dump and the replies that the data gave.
"""

import json
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from radiomap import __version__
from radiomap.simulation.building import SimulatedBuilding, SimulatedPosition
from radiomap.simulation.walks import make_walk_json
from tests.support.images import make_image
from tests.support.postgres import PostgresServer
from tests.support.server import ServerProcess
from tests.support.sites import HOME_SURVEY, KITCHEN_SIGNALS, ORIGIN, STUDY_SIGNALS, SiteClient, assert_status

RELEASES_DIRECTORY = Path(__file__).with_name("releases")
# These keep a fixture's data from expiring, except its history, which lasts the maximum of ten years.
RETENTION_SETTINGS = {"fix_ttl_s": 1e10, "audit_days": 36_600}
ARCHIVED_PATHS = ("/scans", "/imports", "/access-point-rules", "/access-point-locations", "/zones")
SITE_PATHS = (
    "",
    *ARCHIVED_PATHS,
    "/floors",
    "/plans",
    "/webhooks",
    "/receivers",
    "/devices",
    "/events",
    "/visits",
    "/history",
)
# These depend on the time of the request, or on the state of the process.
_VOLATILE_FIELDS = {"age_s", "duration_s", "map", "online", "present", "last_used_at"}


def remove_volatile_fields(value):
    if isinstance(value, dict):
        return {
            name: remove_volatile_fields(item) for name, item in value.items() if name not in _VOLATILE_FIELDS
        }
    return list(map(remove_volatile_fields, value)) if isinstance(value, list) else value


def fetch_replies(site):
    replies = {path: assert_status(site.get(path)) for path in SITE_PATHS}
    for path in ("/v1/keys", "/v1/audit-log"):
        replies[path] = assert_status(site.server.admin_client.get(path))
    return remove_volatile_fields(replies)


def populate_site(site):
    """Store every kind of data, and return the secret of a key that is bound to the device "cart"."""
    ring = [[-2, 0], [2, 0], [2, 4], [-2, 4], [-2, 0]]
    zone = {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": [ring]},
        "properties": {"name": "Küche", "floor": "1", "color": "red"},
    }
    ranged_scan = {
        "location": {"room": "lab"},
        "signals": [{"bssid": "rtt1", "rssi": -50, "distance_m": -0.5}],
    }
    walk = make_walk_json(
        SimulatedBuilding(3, 1, 1, 3), "no waypoints", [SimulatedPosition(x, 10, 0) for x in range(4)]
    )
    locations = [
        {"bssid": "rx:door", "x": 1, "y": 2, "building": "house", "floor": "1"},
        {"bssid": "wap8", "room": "shed"},
    ]
    for response in (
        site.put(json={"name": "Clinic", "origin": ORIGIN, "history_days": 3660}),
        site.post("/scans", {"scans": [*HOME_SURVEY, ranged_scan]}),
        site.post("/imports", content=b"room,wap5,wap6\nshed,-40,-50\nloft,-60,-45\n", file_name="shed.csv"),
        site.delete("/scans", room="loft"),
        site.patch("/scans", {"room": "Labor"}, room="lab"),
        site.post("/walks", walk),
        site.put("/access-point-rules/hotspot", {"excluded": True}),
        site.put("/access-point-locations", {"access_points": locations}),
        site.put("/zones", {"type": "FeatureCollection", "features": [zone]}, coordinates="metres"),
        site.post("/plans", content=make_image(), building="house", floor="1"),
        site.post("/webhooks", {"url": "http://127.0.0.1:9/hook", "device": "never-reports"}),
        site.put("/devices/pump-7", {"attributes": {"type": "pump"}}),
        site.post("/sightings", {"sightings": [], "receivers": ["door"]}),
    ):
        assert response.is_success, response.text
    client = site.with_new_key("report", site=site.name, device="cart", expires_at="2199-01-01T00:00:00Z")
    start_time = time.time() - 10
    for second, signals in enumerate([KITCHEN_SIGNALS] * 3 + [STUDY_SIGNALS] * 4):
        client.get_calibrated_fix(signals, device="cart", measured_at=start_time + second)
    return client.key


def dump_database(url, postgres):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            return "\n".join(connection.iterdump())
    command = [postgres.bin_directory / "pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
    lines = subprocess.check_output(command, text=True).splitlines()
    # Comments, psql's own commands, and settings that other versions of PostgreSQL lack are left out.
    return "\n".join(line for line in lines if line and not line.startswith(("--", "\\", "SET ")))


def record_engine(url, postgres, working_directory):
    with ServerProcess(
        working_directory, url, webhook_networks="127.0.0.1/32", **RETENTION_SETTINGS
    ) as server:
        site = SiteClient(server, "clinic")
        key = populate_site(site)
        replies = fetch_replies(site)
        archive = site.get("/export", format="site").content
    stem = f"{__version__}.{url.partition(':')[0]}"
    header = f"-- Written by radiomap {__version__}. Its one key, made for this file alone, is {key}\n"
    (RELEASES_DIRECTORY / f"{stem}.sql").write_text(header + dump_database(url, postgres) + "\n", "utf-8")
    (RELEASES_DIRECTORY / f"{stem}.json").write_text(json.dumps(replies, ensure_ascii=False) + "\n", "utf-8")
    if url.startswith("sqlite"):
        (RELEASES_DIRECTORY / f"{__version__}.site.zip").write_bytes(archive)


if __name__ == "__main__":
    postgres_server = PostgresServer()
    try:
        with tempfile.TemporaryDirectory() as directory:
            for database_url in f"sqlite:///{directory}/release.db", postgres_server.create_database():
                record_engine(database_url, postgres_server, Path(directory))
    finally:
        postgres_server.destroy_cluster()

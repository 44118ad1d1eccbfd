"""Latency of listing and filtering registered devices: `python -m benchmarks.registry`."""

import random
import time
from contextlib import closing
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from benchmarks import servers
from benchmarks.servers import BenchmarkServer
from radiomap.cli.output import print_table
from radiomap.domain.fix import Fix, ZoneProbability
from radiomap.services.devices.position_update import PositionUpdate, UpdateBatch
from radiomap.services.devices.state_writer import DeviceStateWriter
from radiomap.storage import sites
from radiomap.storage.database import Database

SITE_PATH = "/v1/sites/hospital"
REPEAT_COUNT = 5
QUERIES = (
    "devices",
    "devices?attribute=type:pump",
    "devices?attribute=type:pump&attribute=status:free",
    "devices?attribute=serial:7",
    "devices?zone=Ward 7",
    "devices?silent_for_s=3600",
    "devices?near=50,50&floor=1&limit=1",
    "devices?near=50,50&floor=1&limit=1&attribute=type:pump&attribute=status:free&zone=Ward 7",
    "events?attribute=type:pump&zone=Ward 7",
    "occupancy?attribute=type:pump&floor=1",
)


def _build_sheet(device_count: int) -> bytes:
    rows = (
        f"tag-{index},{('pump', 'bed', 'chair')[index % 3]},{('free', 'in use')[index % 2]},{index}"
        for index in range(device_count)
    )
    return "\n".join(["device,type,status,serial", *rows]).encode()


def _store_fixes(database_url: str, device_count: int) -> None:
    """Give every device a fix on one floor, which is the worst case for `near`. Every fifth is silent."""
    generator = random.Random(0)
    with closing(Database(database_url)) as database:
        with database.read() as connection:
            site = sites.get_site(connection, "hospital")
        batches = []
        for index in range(device_count):
            zone = ZoneProbability(f"Ward {generator.randrange(20)}", 1.0, None, "1")
            fix = Fix(generator.uniform(0, 100), generator.uniform(0, 100), "1", zones=(zone,))
            update = PositionUpdate(f"tag-{index}", None, fix, index, is_tracked=True)
            batches.append(UpdateBatch([update], time.time() - (0 if index % 5 else 7200)))
        writer = DeviceStateWriter(database, 86_400)
        for start in range(0, device_count, 2000):
            if error := next(filter(None, writer.write_batches(site, batches[start : start + 2000])), None):
                raise error


def _time_query(server: BenchmarkServer, query: str) -> tuple[float, int]:
    """Return the milliseconds and the row count of all pages of `query`, or of one page if it has a limit."""
    duration_s, row_count, suffix = 0.0, 0, ""
    while True:
        start_time = time.perf_counter()
        response = server.send_request("GET", f"{SITE_PATH}/{query}{suffix}")
        duration_s += time.perf_counter() - start_time
        page = response.json()
        row_count += len(page[query.partition("?")[0]])
        if "limit=" in query or not page.get("next_cursor"):
            return duration_s * 1000, row_count
        suffix = f"{'&' if '?' in query else '?'}cursor={page['next_cursor']}"


def main(
    device_count: int = 50_000,
    database_url: Annotated[str | None, typer.Option(help="An empty database. Default: SQLite.")] = None,
) -> None:
    with TemporaryDirectory() as temporary_directory:
        url = database_url or f"sqlite:///{temporary_directory}/registry.db"
        with servers.start_radiomap_server(RADIOMAP_DATABASE_URL=url) as server:
            server.send_request("PUT", SITE_PATH, json={})
            _store_fixes(url, device_count)
            sheet, start_time = _build_sheet(device_count), time.perf_counter()
            server.send_request("POST", f"{SITE_PATH}/devices", content=sheet)
            rows = [("register the sheet", device_count, round((time.perf_counter() - start_time) * 1000))]
            for query in QUERIES:
                durations_ms, row_counts = zip(
                    *(_time_query(server, query) for _ in range(REPEAT_COUNT)), strict=True
                )
                rows.append((query, row_counts[0], round(median(durations_ms))))
    print_table(f"{device_count:,} registered devices", ("request", "rows", "ms"), rows)


if __name__ == "__main__":
    typer.run(main)

"""Latency of reading one device's day from a small and a large history: `python -m benchmarks.history`."""

import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import typer

from benchmarks import servers
from benchmarks.servers import BenchmarkServer
from radiomap.cli.output import print_table
from radiomap.domain.devices.device import StoredFix, make_stored_position
from radiomap.domain.fix import Fix
from radiomap.domain.validation import format_time
from radiomap.storage import sites
from radiomap.storage.database import Database
from radiomap.storage.devices import history

DAY_S, REPORT_INTERVAL_S = 86_400, 60
FIXES_PER_DAY = DAY_S // REPORT_INTERVAL_S
QUERIED_DEVICE_COUNT = 30
# Days of history by fix count. The device count follows from both.
DAYS_BY_FIX_COUNT = {100_000: 1, 10_000_000: 7}


def _populate_history(url: str, device_count: int, day_count: int, end_time: float) -> None:
    """Insert fixes in time order, as reports arrive, so that one device's rows are spread over the table."""
    position = make_stored_position(
        Fix(12.5, 40.25, "2", "A", "Ward 7", None, None, 4.2, 9.1, 0.99, 0.9), False
    )
    database = Database(url)
    for day in range(day_count, 0, -1):
        with database.write() as connection:
            site = sites.get_site(connection, "ward")
            for minute in range(FIXES_PER_DAY):
                timestamp = end_time - day * DAY_S + minute * REPORT_INTERVAL_S
                fixes = [
                    StoredFix(f"tag-{index}", timestamp + index / 100, position)
                    for index in range(device_count)
                ]
                history.insert_fixes(connection, site.id, fixes)
    database.close()


def _time_day_query_ms(server: BenchmarkServer, device: int, end_time: float, response_format: str) -> float:
    period = {"since": format_time(end_time - DAY_S), "until": format_time(end_time)}
    parameters = period | ({"format": "csv"} if response_format == "CSV" else {"limit": str(FIXES_PER_DAY)})
    start_time = time.perf_counter()
    response = server.send_request("GET", f"/v1/sites/ward/devices/tag-{device}/history", params=parameters)
    duration_ms = (time.perf_counter() - start_time) * 1000
    if (fix_count := response.text.count("Ward 7")) != FIXES_PER_DAY:
        raise RuntimeError(f"the day has {fix_count} fixes, not {FIXES_PER_DAY}")
    return duration_ms


def main() -> None:
    end_time, running_servers = float(int(time.time())), []
    with TemporaryDirectory() as temporary_directory, ExitStack() as stack:
        for fix_count, day_count in DAYS_BY_FIX_COUNT.items():
            url = f"sqlite:///{Path(temporary_directory, str(fix_count))}"
            running_servers.append(
                stack.enter_context(servers.start_radiomap_server(RADIOMAP_DATABASE_URL=url))
            )
            running_servers[-1].send_request("PUT", "/v1/sites/ward", json={"history_days": 30})
            _populate_history(url, -(-fix_count // (day_count * FIXES_PER_DAY)), day_count, end_time)
        rows = []
        for index, response_format in enumerate(("JSON", "CSV")):
            # Query each device once, so that no response comes from pages that an earlier one left in
            # SQLite's cache.
            devices = range(index * QUERIED_DEVICE_COUNT, (index + 1) * QUERIED_DEVICE_COUNT)
            durations_ms = [
                [_time_day_query_ms(server, device, end_time, response_format) for server in running_servers]
                for device in devices
            ]
            small_ms, large_ms = map(median, zip(*durations_ms, strict=True))
            rows.append((response_format, f"{small_ms:.1f}", f"{large_ms:.1f}", f"{large_ms / small_ms:.2f}"))
    columns = ("", *(f"of {fix_count:,} (ms)" for fix_count in DAYS_BY_FIX_COUNT), "ratio")
    print_table(f"One device's day of {FIXES_PER_DAY:,} fixes", columns, rows)


if __name__ == "__main__":
    typer.run(main)

"""Bulk deletion and occupancy, on SQLite or at --url: `python -m benchmarks.device_data`."""

import random
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial
from tempfile import TemporaryDirectory

import typer

from radiomap.cli.output import print_table
from radiomap.domain.devices.device import StoredFix, StoredPosition
from radiomap.domain.devices.event import Area, Event, EventFilter, Visit
from radiomap.domain.sites.site import SECONDS_PER_DAY, Site
from radiomap.services.devices.device_queries import Period, compute_occupancy_series
from radiomap.services.sites import sites
from radiomap.services.sites.history_expiry import delete_expired_history
from radiomap.storage.database import Database
from radiomap.storage.devices import events, history, write_log
from radiomap.storage.migrate import migrate_database

PERIOD_S = 6 * SECONDS_PER_DAY
ROOMS = [Area("room", f"Ward {number}", "2", "A") for number in range(30)]
DEVICE_COUNT = 1000
PROBE_INTERVAL_S = 0.02
# (device count, mean duration of a visit in seconds)
OCCUPANCY_CASES = ((100, 3600), (1000, 3600), (1000, 36_000))


def _populate_events(database: Database, slug: str, event_count: int) -> None:
    """Create a site with `event_count` events, and half as many visits and fixes, in time order."""
    site, _ = sites.put_site(database, slug, {"history_days": 30})
    generator, start_time = random.Random(0), time.time() - PERIOD_S - SECONDS_PER_DAY
    with database.write() as connection:
        write_log.lock_site_log(connection, site.id)
        for start in range(0, event_count, 10_000):
            chunk = []
            for index in range(start, start + 10_000):
                at, device = start_time + PERIOD_S * index / event_count, generator.randrange(DEVICE_COUNT)
                chunk.append(Event(int(at * 1e6), "enter", generator.choice(ROOMS), f"tag-{device}", at))
            visits = [Visit(row.id, row.area, row.device, row.at, row.at + 60, row.at) for row in chunk[::2]]
            fixes = [StoredFix(row.device, row.at, StoredPosition(12.5, 40.25)) for row in chunk[::2]]
            events.append_events(connection, site.id, chunk)
            history.upsert_visits(connection, site.id, visits)
            history.insert_fixes(connection, site.id, fixes)


def _delete_site(url: str, slug: str) -> None:
    with closing(Database(url)) as database:
        sites.delete_site(database, slug)
        sites.purge_deleted_sites(database)


def _disable_history(url: str, slug: str) -> None:
    with closing(Database(url)) as database:
        sites.put_site(database, slug, {"history_days": 0})
        delete_expired_history(database, slug)


def _measure_waits(database: Database, deletion: Callable[[], None]) -> tuple[float, float]:
    """Run `deletion` in another process. Return its duration and that of another site's slowest write."""
    site, _ = sites.put_site(database, "other", {})
    with ProcessPoolExecutor(1) as executor:
        # Excludes the start of the process from the duration.
        executor.submit(int).result()
        start_time, max_wait_s, future = time.perf_counter(), 0.0, executor.submit(deletion)
        while not future.done():
            requested_at = time.perf_counter()
            with database.write() as connection:
                write_log.lock_site_log(connection, site.id)
            max_wait_s = max(max_wait_s, time.perf_counter() - requested_at)
            time.sleep(PROBE_INTERVAL_S)
        future.result()
        return time.perf_counter() - start_time, max_wait_s


def _print_deletions(database: Database, url: str, event_count: int) -> None:
    rows = []
    for name, delete in (("delete the site", _delete_site), ("set history_days to 0", _disable_history)):
        _populate_events(database, "ward", event_count)
        duration_s, max_wait_s = _measure_waits(database, partial(delete, url, "ward"))
        rows.append((name, f"{duration_s:.1f}", f"{max_wait_s:.2f}", f"{max_wait_s / duration_s:.3f}"))
    print_table(
        f"{event_count:,} events, {event_count // 2:,} visits and {event_count // 2:,} fixes",
        ("", "until purged (s)", "another site's longest wait (s)", "ratio"),
        rows,
    )


def _populate_visits(database: Database, site: Site, device_count: int, mean_s: float, period: Period) -> int:
    """Move each device among `ROOMS` throughout `period`. Return the number of visits."""
    generator, visits = random.Random(0), []
    for device in range(device_count):
        entered_at = period.since
        while entered_at < period.until:
            left_at, room = entered_at + generator.expovariate(1 / mean_s), generator.choice(ROOMS)
            visits.append(Visit(int(entered_at * 1e6) + device, room, f"tag-{device}", entered_at, left_at))
            entered_at = left_at
    with database.write() as connection:
        history.upsert_visits(connection, site.id, sorted(visits))
    return len(visits)


def _print_occupancy(database: Database) -> None:
    period, rows = Period(time.time() - PERIOD_S, time.time()), []
    for index, (device_count, mean_s) in enumerate(OCCUPANCY_CASES):
        site, _ = sites.put_site(database, f"occupancy-{index}", {"history_days": 30})
        visit_count, durations_s = _populate_visits(database, site, device_count, mean_s, period), []
        for _ in range(3):
            start_time = time.perf_counter()
            row_count = len(compute_occupancy_series(database, site, EventFilter(), period, 3600))
            durations_s.append(time.perf_counter() - start_time)
        counts = (f"{count:,}" for count in (device_count, visit_count, row_count))
        rows.append((*counts, f"{min(durations_s) * 1e3:.0f}", f"{min(durations_s) / visit_count * 1e6:.1f}"))
    print_table("Hourly occupancy over six days", ("devices", "visits", "rows", "ms", "µs per visit"), rows)


def main(event_count: int = 500_000, url: str = "") -> None:
    with TemporaryDirectory() as temporary_directory:
        url = url or f"sqlite:///{temporary_directory}/benchmark.db"
        with closing(Database(url)) as database:
            migrate_database(database)
            _print_occupancy(database)
            _print_deletions(database, url, event_count)


if __name__ == "__main__":
    typer.run(main)

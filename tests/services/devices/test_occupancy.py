"""The occupancy series that SQL computes, against a plain count of the devices in each interval."""

import random
import time
from collections import defaultdict

import pytest

from radiomap.domain.devices.event import Area, EventFilter, Visit
from radiomap.domain.errors import InvalidInput
from radiomap.services.devices import device_queries
from radiomap.services.devices.device_queries import Period, compute_occupancy_series
from radiomap.services.sites.sites import put_site
from radiomap.storage.devices import history

AREAS = [
    Area("floor", "1", "1"),
    Area("room", "Lab"),
    Area("room", "Lab", "1"),
    Area("room", "Lab", "1", "A"),
    Area("site", "home"),
]


def store_visits(database, visits, history_days=7):
    site, _ = put_site(database, "home", {"history_days": history_days})
    with database.write() as connection:
        history.upsert_visits(connection, site.id, visits)
    return site


def make_random_visits(start_time):
    """They include open, empty and overlapping visits, and ends on the boundaries of intervals."""
    generator, visits = random.Random(0), []
    for visit_id in range(400):
        entered_at = start_time + generator.randrange(-20, 220) * 30 + generator.choice((0, 0, 0.25))
        duration_s = generator.choice((0, 1, 30, 60, 90, 600))
        left_at = None if generator.random() < 0.02 else entered_at + duration_s
        device = f"tag-{generator.randrange(8)}"
        visits.append(Visit(visit_id, generator.choice(AREAS), device, entered_at, left_at, entered_at))
    return visits


def count_devices(visits, period, interval_s):
    devices = defaultdict(set)
    for index in range(int((period.until - period.since) / interval_s) + 1):
        at = period.since + index * interval_s
        for visit in visits:
            start, end = max(visit.entered_at, period.since), min(visit.left_at or period.until, period.until)
            if start <= end and start < at + interval_s and (end > at or start >= at):
                devices[at, AREAS.index(visit.area)].add(visit.device)
    return [(at, AREAS[area_index], len(names)) for (at, area_index), names in sorted(devices.items())]


def test_series_equals_plain_count(database):
    start_time = int(time.time()) - 10_000.0
    visits, period = make_random_visits(start_time), Period(start_time, start_time + 6000)
    site = store_visits(database, visits)
    for interval_s in (7.5, 60, 77, 3600, 1e9):
        rows = compute_occupancy_series(database, site, EventFilter(), period, interval_s)
        assert rows == count_devices(visits, period, interval_s)
    matches = [visit for visit in visits if visit.device == "tag-1" and visit.area.kind == "room"]
    rows = compute_occupancy_series(database, site, EventFilter("tag-1", "room"), period, 60)
    assert rows == count_devices(matches, period, 60)


def test_expired_visits_are_not_counted(database):
    start_time = int(time.time()) - 2 * 86_400.0
    visits = [
        Visit(1, AREAS[0], "old", start_time, start_time + 9, 0),
        Visit(2, AREAS[0], "open", start_time),
    ]
    site, period = store_visits(database, visits, history_days=1), Period(start_time, start_time + 60)
    assert compute_occupancy_series(database, site, EventFilter(), period, 60) == [(start_time, AREAS[0], 1)]


def test_row_limit_is_exact(database, monkeypatch):
    start_time = int(time.time()) - 10_000.0
    visits, period = make_random_visits(start_time), Period(start_time, start_time + 6000)
    site, row_count = store_visits(database, visits), len(count_devices(visits, period, 60))
    monkeypatch.setattr(device_queries, "MAX_OCCUPANCY_ROWS", row_count)
    assert len(compute_occupancy_series(database, site, EventFilter(), period, 60)) == row_count
    for limit in (row_count - 1, 3):
        monkeypatch.setattr(device_queries, "MAX_OCCUPANCY_ROWS", limit)
        with pytest.raises(InvalidInput, match="exceeds the limit"):
            compute_occupancy_series(database, site, EventFilter(), period, 60)

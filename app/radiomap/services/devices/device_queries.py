"""Read queries on devices: last fixes, events, history, visits and occupancy."""

import time
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from radiomap.domain.devices.device import DeviceFilter, HistoryFilter, StoredFix
from radiomap.domain.devices.event import Area, Event, EventFilter, Visit
from radiomap.domain.errors import Conflict, InvalidInput
from radiomap.domain.sites.site import Site
from radiomap.storage.database import Database
from radiomap.storage.devices import events, history, last_fixes, occupancy
from radiomap.storage.devices.history import Period

__all__ = ["Period"]


MAX_INTERVALS = 10_000
MAX_OCCUPANCY_ROWS = 500_000


class ResultPage[T](NamedTuple):
    items: list[T]
    total: int
    is_last: bool


class AreaOccupancy(NamedTuple):
    at: float
    area: Area
    device_count: int


def list_last_fixes(
    database: Database, site: Site, ttl_s: float, device_filter: DeviceFilter, after: str, limit: int
) -> list[StoredFix]:
    """Return the devices that are registered or have a fix within `ttl_s`, by name, after `after`."""
    with database.read() as connection:
        return last_fixes.list_last_fixes(
            connection, site.id, time.time() - ttl_s, device_filter, after, limit
        )


def list_nearest_fixes(
    database: Database,
    site: Site,
    ttl_s: float,
    device_filter: DeviceFilter,
    point: tuple[float, float],
    after: tuple[float, str],
    limit: int,
) -> list[tuple[float, StoredFix]]:
    """Return (distance in meters, last fix) of the present devices, nearest to `point` first.

    `after` is the distance and name of the previous page's last device.
    """
    with database.read() as connection:
        # A horizontal distance to a device on another floor would mislead.
        if device_filter.floor is None and last_fixes.has_device_on_floor(connection, site.id):
            raise InvalidInput("near: requires floor, because this site has floors")
        return last_fixes.list_nearest_fixes(
            connection, site.id, time.time() - ttl_s, device_filter, point, site.origin, after, limit
        )


def list_events(
    database: Database, site: Site, event_filter: EventFilter, after_id: int, limit: int, latest: bool
) -> list[Event]:
    """Return the first `limit` matching events after `after_id`, or with `latest` the last ones."""
    with database.read() as connection:
        return events.list_events_after(connection, site.id, after_id, event_filter, limit, latest=latest)


def get_last_event_id(database: Database, site: Site) -> int:
    with database.read() as connection:
        return events.get_last_event_id(connection, site.id)


def _clamp_to_retention(site: Site, period: Period) -> Period:
    """Exclude expired history from `period`, since it is deleted only periodically."""
    return period._replace(since=max(period.since, site.get_history_cutoff(time.time())))


def get_history_page(
    database: Database,
    site: Site,
    history_filter: HistoryFilter,
    period: Period,
    after: tuple[float, str],
    limit: int,
    *,
    include_total: bool = True,
) -> ResultPage[StoredFix]:
    """Return a page of fixes in `period`. `after` is the time and device of the previous page's last fix."""
    period = _clamp_to_retention(site, period)
    remaining_period = period._replace(since=max(period.since, after[0]))
    with database.read() as connection:
        items = history.list_fixes(
            connection,
            site.id,
            history_filter,
            remaining_period,
            after[1] if remaining_period.since == after[0] else "",
            limit + 1,
        )
        total = history.count_fixes(connection, site.id, history_filter, period) if include_total else 0
    return ResultPage(items[:limit], total, len(items) <= limit)


def get_visit_page(
    database: Database,
    site: Site,
    event_filter: EventFilter,
    period: Period,
    after: tuple[float, int],
    limit: int,
    *,
    include_total: bool = True,
) -> ResultPage[Visit]:
    """Return a page of the visits that overlap `period` and follow the entry time and id `after`."""
    period = _clamp_to_retention(site, period)
    with database.read() as connection:
        items = list(history.iter_visits(connection, site.id, event_filter, period, after, limit + 1))
        total = history.count_visits(connection, site.id, event_filter, period) if include_total else 0
    return ResultPage(items[:limit], total, len(items) <= limit)


def get_current_occupancy(database: Database, site: Site, event_filter: EventFilter) -> list[AreaOccupancy]:
    """Return the number of open visits in each occupied area."""
    with database.read() as connection:
        counts, now = occupancy.count_open_visits_by_area(connection, site.id, event_filter), time.time()
    return [AreaOccupancy(now, area, counts[area]) for area in _sort_areas(counts)]


def compute_occupancy_series(
    database: Database, site: Site, event_filter: EventFilter, period: Period, interval_s: float
) -> list[AreaOccupancy]:
    """Return, for each interval of `interval_s` in `period` and each area, the number of distinct devices."""
    if not site.history_days:
        raise Conflict("since: the site stores no history; set its history_days above 0")
    period = period._replace(until=min(period.until, time.time()))
    if (period.until - period.since) / interval_s > MAX_INTERVALS:
        raise InvalidInput(
            f"interval_s: {interval_s:g} divides the period into more than {MAX_INTERVALS:,} intervals; "
            "increase interval_s or shorten the period"
        )
    # A row of the result accounts for at most two changes: one at its interval, and one at the next.
    max_change_count = 2 * MAX_OCCUPANCY_ROWS
    retained_period = _clamp_to_retention(site, period)
    with database.read() as connection:
        changes = occupancy.list_count_changes(
            connection, site.id, event_filter, period, interval_s, retained_period, max_change_count + 1
        )
    _check_occupancy_row_count((len(changes) + 1) // 2)
    differences_by_area: defaultdict[Area, dict[int, int]] = defaultdict(dict)
    for area, interval_index, difference in changes:
        differences_by_area[area][interval_index] = difference
    rows: list[AreaOccupancy] = []
    for area in _sort_areas(differences_by_area):
        differences, count = differences_by_area[area], 0
        for start_index, stop_index in pairwise(sorted(differences)):
            count += differences[start_index]
            if count:
                indices = range(start_index, stop_index)
                rows += [AreaOccupancy(period.since + index * interval_s, area, count) for index in indices]
        _check_occupancy_row_count(len(rows))
    return sorted(rows, key=lambda row: row.at)


def _check_occupancy_row_count(row_count: int) -> None:
    if row_count > MAX_OCCUPANCY_ROWS:
        raise InvalidInput(
            f"interval_s: the result exceeds the limit of {MAX_OCCUPANCY_ROWS:,} rows; "
            "increase interval_s, or filter by kind or name"
        )


def _sort_areas(areas: Iterable[Area]) -> list[Area]:
    return sorted(areas, key=lambda area: [part or "" for part in area])

"""Queries that count the devices in each area, from their visits."""

from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Connection,
    Subquery,
    case,
    cast,
    func,
    literal,
    select,
    union_all,
)

from radiomap.domain.devices.event import Area, EventFilter
from radiomap.storage.devices.events import build_filter_conditions, decode_area
from radiomap.storage.devices.history import Period, build_visit_conditions
from radiomap.storage.tables import visits


class CountChange(NamedTuple):
    """The device count of `area` in interval `interval_index`, minus that in the previous interval."""

    area: Area
    interval_index: int
    difference: int


def count_open_visits_by_area(
    connection: Connection, site_id: int, event_filter: EventFilter
) -> dict[Area, int]:
    area = visits.c[Area._fields]
    query = select(*area, func.count().label("devices")).where(
        *build_filter_conditions(visits, site_id, event_filter), visits.c.left_at.is_(None)
    )
    return {decode_area(row): row.devices for row in connection.execute(query.group_by(*area))}


def list_count_changes(
    connection: Connection,
    site_id: int,
    event_filter: EventFilter,
    period: Period,
    interval_s: float,
    retained_period: Period,
    limit: int,
) -> list[CountChange]:
    """Return up to `limit` nonzero changes of the number of distinct devices, in no particular order.

    `period` is divided into intervals of `interval_s`. Only the visits that overlap `retained_period` count.
    Each adds 1 at its first interval and subtracts 1 after its last, so its length adds no cost.
    """
    conditions = build_visit_conditions(site_id, event_filter, retained_period)
    spans = _remove_overlaps(connection, _select_spans(connection, conditions, period, interval_s))
    area, bounds = spans.c[Area._fields], spans.c["start_index", "stop_index"]
    span_counts = (
        select(*area, *bounds, func.count().label("span_count")).group_by(*bounds, *area).cte("span_counts")
    )
    counted = span_counts.c
    changes = union_all(
        *(
            select(*counted[Area._fields], index.label("interval_index"), count.label("difference")).where(
                counted.start_index < counted.stop_index
            )
            for index, count in (
                (counted.start_index, counted.span_count),
                (counted.stop_index, -counted.span_count),
            )
        )
    ).subquery()
    key, difference = changes.c[(*Area._fields, "interval_index")], func.sum(changes.c.difference)
    query = select(*key, cast(difference, BigInteger)).group_by(*key).having(difference != 0).limit(limit)
    return [CountChange(Area._make(row[:-2]), *row[-2:]) for row in connection.execute(query).all()]


def _select_spans(
    connection: Connection, conditions: list[ColumnElement[bool]], period: Period, interval_s: float
) -> Subquery:
    """Select each visit with the half-open range of the indices of the intervals that it overlaps."""
    left_at = case((visits.c.left_at < period.until, visits.c.left_at), else_=period.until)
    start = (
        _build_maximum(connection, visits.c.entered_at, literal(period.since)) - period.since
    ) / interval_s
    end = (left_at - period.since) / interval_s
    start_index, end_index = _build_truncation(connection, start), _build_truncation(connection, end)
    # A visit that ends exactly at the start of an interval does not overlap it.
    stop_index = _build_maximum(connection, start_index + 1, end_index + case((end > end_index, 1), else_=0))
    columns = visits.c[("device_key", *Area._fields)]
    query = select(*columns, start_index.label("start_index"), stop_index.label("stop_index"))
    return query.where(*conditions).subquery()


def _remove_overlaps(connection: Connection, spans: Subquery) -> Subquery:
    """Start each span after the device's earlier spans in its area. It may then be empty or inverted."""
    area = spans.c[Area._fields]
    previous_stop_index = func.max(spans.c.stop_index).over(
        partition_by=[spans.c.device_key, *area], order_by=spans.c.start_index, rows=(None, -1)
    )
    start_index = _build_maximum(connection, spans.c.start_index, func.coalesce(previous_stop_index, 0))
    return select(*area, start_index.label("start_index"), spans.c.stop_index).subquery()


def _build_maximum(connection: Connection, *values: ColumnElement[Any]) -> ColumnElement[Any]:
    return func.max(*values) if connection.dialect.name == "sqlite" else func.greatest(*values)


def _build_truncation(connection: Connection, value: ColumnElement[Any]) -> ColumnElement[int]:
    """SQLite's cast to an integer truncates, whereas PostgreSQL's rounds."""
    return cast(value if connection.dialect.name == "sqlite" else func.trunc(value), BigInteger)

"""Queries on the history of devices: their fixes and their visits."""

import struct
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

from msgspec.structs import astuple
from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    Select,
    bindparam,
    delete,
    func,
    or_,
    select,
    tuple_,
    update,
)

from radiomap.domain.devices.device import MIN_ZONE_CONFIDENCE, HistoryFilter, StoredFix, StoredPosition
from radiomap.domain.devices.event import Area, EventFilter, Visit
from radiomap.domain.validation import normalize_label
from radiomap.storage.bulk_deletion import delete_chunk
from radiomap.storage.database import CHUNK_SIZE, build_upsert_clause, insert_rows
from radiomap.storage.devices.conditions import build_attribute_conditions, build_label_conditions
from radiomap.storage.devices.events import build_filter_conditions, decode_area, encode_area_row
from radiomap.storage.tables import devices, history, visits

_UPSERT_VISITS = build_upsert_clause(visits, "left_at", "last_seen_at")


class Period(NamedTuple):
    """A closed interval in epoch seconds."""

    since: float
    until: float


def insert_fixes(connection: Connection, site_id: int, fixes: Sequence[StoredFix]) -> None:
    """Insert `fixes`, except where the device has one at that time, so a resent batch adds nothing."""
    insert_rows(connection, history, [_encode_fix(site_id, fix) for fix in fixes], "ON CONFLICT DO NOTHING")


def _encode_fix(site_id: int, fix: StoredFix) -> tuple[Any, ...]:
    *scalars, zones, revision, source = astuple(fix.position)
    names = confidences = None
    if zones:
        names = "\n".join(zone["name"] for zone in zones)
        confidences = struct.pack(f"<{len(zones)}d", *(zone["confidence"] for zone in zones))
    device_key = normalize_label(fix.device)
    return site_id, device_key, fix.measured_at, fix.device, *scalars, names, confidences, revision, source


def _decode_fix(row: Sequence[Any]) -> StoredFix:
    _, _, measured_at, device, *scalars, names, confidences, revision, source = row
    position = StoredPosition(*scalars)
    position.revision, position.source = revision, source
    if names is not None:
        position.zones = [
            {"name": name, "confidence": confidence} for name, confidence in _decode_zones(names, confidences)
        ]
    return StoredFix(device, measured_at, position)


def _decode_zones(names: str, confidences: bytes) -> Iterator[tuple[str, float]]:
    return zip(names.split("\n"), struct.unpack(f"<{len(confidences) // 8}d", confidences), strict=True)


def _build_fix_conditions(
    site_id: int, history_filter: HistoryFilter, period: Period
) -> list[ColumnElement[bool]]:
    """For `history_filter.zone` these only preselect rows, because SQL cannot read the confidences."""
    conditions = [
        history.c.site_id == site_id,
        history.c.measured_at.between(*period),
        *build_label_conditions(
            history, site_id, building=history_filter.building, floor=history_filter.floor
        ),
        *build_attribute_conditions(history, site_id, history_filter.attributes),
    ]
    if history_filter.device:
        conditions.append(history.c.device_key == normalize_label(history_filter.device))
    if zone := history_filter.zone:
        # SQLite ignores the letter case only of ASCII.
        names = history.c.zone_names
        conditions.append(names.icontains(zone, autoescape=True) if zone.isascii() else names.is_not(None))
    return conditions


def _iter_rows_in_zone(
    connection: Connection, query: Select[*tuple[Any, ...]], zone: str
) -> Generator[Row[*tuple[Any, ...]]]:
    """Yield the rows of `query` whose confidence for `zone` is above `MIN_ZONE_CONFIDENCE`."""
    zone_key = normalize_label(zone)
    with connection.execute(query, execution_options={"yield_per": CHUNK_SIZE}) as rows:
        for row in rows:
            if any(
                confidence > MIN_ZONE_CONFIDENCE and normalize_label(name) == zone_key
                for name, confidence in _decode_zones(row.zone_names, row.zone_confidences)
            ):
                yield row


def count_fixes(connection: Connection, site_id: int, history_filter: HistoryFilter, period: Period) -> int:
    conditions = _build_fix_conditions(site_id, history_filter, period)
    if history_filter.zone:
        query = select(*history.c["zone_names", "zone_confidences"]).where(*conditions)
        return sum(1 for _ in _iter_rows_in_zone(connection, query, history_filter.zone))
    return connection.scalar(select(func.count()).where(*conditions)) or 0


def list_fixes(
    connection: Connection,
    site_id: int,
    history_filter: HistoryFilter,
    period: Period,
    after_device: str,
    limit: int,
) -> list[StoredFix]:
    """Return fixes by time and device. At exactly `period.since`, only devices after `after_device`."""
    measured_at, device_key = history.c.measured_at, history.c.device_key
    query = select(history).where(
        *_build_fix_conditions(site_id, history_filter, period),
        (measured_at > period.since) | (device_key > normalize_label(after_device)),
    )
    query = query.order_by(measured_at) if history_filter.device else query.order_by(measured_at, device_key)
    if history_filter.zone:
        with closing(_iter_rows_in_zone(connection, query, history_filter.zone)) as rows:
            return list(map(_decode_fix, islice(rows, limit)))
    return [_decode_fix(row) for row in connection.execute(query.limit(limit)).all()]


def list_fixes_around(
    connection: Connection, site_id: int, device: str, period: Period, context_count: int
) -> list[StoredFix]:
    """Return the fixes of `device` in `period` and up to `context_count` on each side, by time."""
    measured_at = history.c.measured_at
    query = select(history).where(
        history.c.site_id == site_id, history.c.device_key == normalize_label(device)
    )
    queries = (
        query.where(measured_at < period.since).order_by(measured_at.desc()).limit(context_count),
        query.where(measured_at.between(*period)),
        query.where(measured_at > period.until).order_by(measured_at).limit(context_count),
    )
    fixes = [_decode_fix(row) for part in queries for row in connection.execute(part).all()]
    return sorted(fixes, key=lambda fix: fix.measured_at)


_SELECT_LATEST_TIME = select(func.max(history.c.measured_at)).where(
    history.c.site_id == bindparam("site_id"), history.c.device_key == bindparam("key")
)


def get_latest_fix_time(connection: Connection, site_id: int, device_key: str) -> float:
    """Return the time of the device's latest fix, or 0 if it has no history."""
    return connection.scalar(_SELECT_LATEST_TIME, {"site_id": site_id, "key": device_key}) or 0.0


def delete_expired_fixes(connection: Connection, site_id: int, before: float) -> bool:
    """Delete one chunk of the fixes measured before `before`. Return whether more may remain."""
    measured_at = history.c.measured_at
    return delete_chunk(connection, measured_at, history.c.site_id == site_id, measured_at < before)


def upsert_visits(connection: Connection, site_id: int, changed_visits: Collection[Visit]) -> None:
    rows = [
        (*encode_area_row(site_id, visit_id, device, area), entered_at, left_at, left_at and last_seen_at)
        for visit_id, area, device, entered_at, left_at, last_seen_at in changed_visits
    ]
    insert_rows(connection, visits, rows, _UPSERT_VISITS)


def rename_visit_areas(connection: Connection, site_id: int, renames: Mapping[Area, Area]) -> None:
    """Give each visit to an old area in `renames` the new one."""
    old_name_keys = list({normalize_label(area.name) for area in renames})
    rows = []
    for start in range(0, len(old_name_keys), CHUNK_SIZE):
        query = select(*visits.c[("id", *Area._fields)]).where(
            visits.c.site_id == site_id, visits.c.name_key.in_(old_name_keys[start : start + CHUNK_SIZE])
        )
        rows += [
            {"visit_id": row.id, "name_key": normalize_label(area.name), **area._asdict()}
            for row in connection.execute(query)
            if (area := renames.get(decode_area(row)))
        ]
    if rows:
        statement = update(visits).where(visits.c.site_id == site_id, visits.c.id == bindparam("visit_id"))
        connection.execute(statement, rows)


def delete_visits(connection: Connection, site_id: int, ids: Sequence[int]) -> None:
    for start in range(0, len(ids), CHUNK_SIZE):
        connection.execute(
            delete(visits).where(
                visits.c.site_id == site_id, visits.c.id.in_(ids[start : start + CHUNK_SIZE])
            )
        )


def delete_expired_visits(connection: Connection, site_id: int, left_before: float) -> bool:
    """Delete one chunk of the visits that ended before `left_before`. Return whether more may remain."""
    return delete_chunk(
        connection, visits.c.left_at, visits.c.site_id == site_id, visits.c.left_at < left_before
    )


def build_visit_conditions(
    site_id: int, event_filter: EventFilter, period: Period
) -> list[ColumnElement[bool]]:
    ends_after_start = or_(visits.c.left_at.is_(None), visits.c.left_at >= period.since)
    return [
        *build_filter_conditions(visits, site_id, event_filter),
        ends_after_start,
        visits.c.entered_at <= period.until,
    ]


def count_visits(connection: Connection, site_id: int, event_filter: EventFilter, period: Period) -> int:
    return (
        connection.scalar(select(func.count()).where(*build_visit_conditions(site_id, event_filter, period)))
        or 0
    )


def iter_visits(
    connection: Connection,
    site_id: int,
    event_filter: EventFilter,
    period: Period,
    after: tuple[float, int] | None = None,
    limit: int | None = None,
) -> Iterator[Visit]:
    """Yield the matching visits that overlap `period`, ordered by `entered_at` and id, from `after` on."""
    last_fix_time = (
        select(devices.c.measured_at)
        .where(devices.c.site_id == site_id, devices.c.device_key == visits.c.device_key)
        .scalar_subquery()
    )
    last_seen_at = func.coalesce(visits.c.last_seen_at, visits.c.left_at, last_fix_time, 0)
    query = select(visits, last_seen_at.label("seen_at")).where(
        *build_visit_conditions(site_id, event_filter, period)
    )
    order = visits.c.entered_at, visits.c.id
    if after:
        query = query.where(tuple_(*order) > after)
    with connection.execute(
        query.order_by(*order).limit(limit), execution_options={"yield_per": CHUNK_SIZE}
    ) as rows:
        for row in rows:
            seen_at = max(row.seen_at, row.entered_at)
            yield Visit(row.id, decode_area(row), row.device, row.entered_at, row.left_at, seen_at)


def delete_device_history(connection: Connection, site_id: int, device: str) -> int:
    statements = (
        delete(table).where(table.c.site_id == site_id, table.c.device_key == normalize_label(device))
        for table in (history, visits)
    )
    return sum(connection.execute(statement).rowcount for statement in statements)

"""Queries on a site's event log and on the cursors of its readers."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Table, and_, delete, func, select, update

from radiomap.domain.devices.event import Area, Event, EventFilter
from radiomap.domain.validation import normalize_label
from radiomap.storage.bulk_deletion import delete_chunk
from radiomap.storage.database import build_dialect_insert, insert_rows
from radiomap.storage.devices.conditions import (
    build_attribute_conditions,
    build_label_conditions,
    build_zone_conditions,
)
from radiomap.storage.tables import devices, event_cursors, events, fix_sequences

_IS_REMOVAL = events.c.type == "removed"
# The cursor of the clients that pass none. It is no reader's, so it retains no event.
_DEFAULT_CURSOR = "default"


class Backlog(NamedTuple):
    """The events after a cursor. `first_id` is None if there are none."""

    event_count: int
    first_id: int | None


def encode_area_row(site_id: int, row_id: int, device: str, area: Area) -> tuple[Any, ...]:
    """Return the values of the leading columns that `events` and `visits` share."""
    return site_id, row_id, normalize_label(device), normalize_label(area.name), device, *area


def decode_area(row: Row[*tuple[Any, ...]]) -> Area:
    return Area(row.kind, row.name, row.floor, row.building)


def build_filter_conditions(
    table: Table, site_id: int, event_filter: EventFilter
) -> list[ColumnElement[bool]]:
    values_by_column = {
        "device_key": event_filter.device,
        "kind": event_filter.kind,
        "name_key": event_filter.name,
        "type": event_filter.type,
    }
    return [
        table.c.site_id == site_id,
        *(table.c[name] == normalize_label(value) for name, value in values_by_column.items() if value),
        *build_label_conditions(table, site_id, building=event_filter.building, floor=event_filter.floor),
        *(build_zone_conditions(table, event_filter.zone) if event_filter.zone else ()),
        *build_attribute_conditions(table, site_id, event_filter.attributes),
    ]


def _build_event_conditions(
    site_id: int, after_id: int, event_filter: EventFilter, include_removals: bool
) -> list[ColumnElement[bool]]:
    """With `include_removals`, a "removed" event matches if it matches the filter's `device`."""
    conditions = [
        *build_filter_conditions(events, site_id, EventFilter(event_filter.device)),
        events.c.id > after_id,
    ]
    matches_area = and_(*build_filter_conditions(events, site_id, event_filter._replace(device=None)))
    return [*conditions, matches_area | _IS_REMOVAL if include_removals else matches_area & ~_IS_REMOVAL]


def append_events(connection: Connection, site_id: int, new_events: Sequence[Event]) -> None:
    """Insert `new_events`. The caller must lock the site's `fix_sequences` row, so ids commit in order."""
    if new_events:
        rows = [
            (
                *encode_area_row(site_id, event.id, event.device, event.area),
                event.type,
                event.at,
                event.reason,
            )
            for event in new_events
        ]
        insert_rows(connection, events, rows)
        connection.execute(
            update(fix_sequences)
            .where(fix_sequences.c.site_id == site_id)
            .values(last_event=new_events[-1].id)
        )


def get_last_event_id(connection: Connection, site_id: int) -> int:
    return (
        connection.scalar(select(fix_sequences.c.last_event).where(fix_sequences.c.site_id == site_id)) or 0
    )


def list_events_after(
    connection: Connection,
    site_id: int,
    after_id: int,
    event_filter: EventFilter,
    limit: int,
    *,
    latest: bool = False,
    include_removals: bool = False,
) -> list[Event]:
    """Return the first `limit` matching events after `after_id`, or with `latest` the last, in id order."""
    columns = events.c[("id", "type", "device", "at", "reason", *Area._fields)]
    query = select(*columns).where(
        *_build_event_conditions(site_id, after_id, event_filter, include_removals)
    )
    rows = connection.execute(query.order_by(events.c.id.desc() if latest else events.c.id).limit(limit))
    matches = [
        Event(event_id, event_type, Area._make(area), device, at, reason)
        for event_id, event_type, device, at, reason, *area in rows.all()
    ]
    return matches[::-1] if latest else matches


def get_backlog(
    connection: Connection,
    site_id: int,
    after_id: int,
    event_filter: EventFilter,
    *,
    include_removals: bool = False,
) -> Backlog:
    conditions = _build_event_conditions(site_id, after_id, event_filter, include_removals)
    return Backlog(*connection.execute(select(func.count(), func.min(events.c.id)).where(*conditions)).one())


def get_device_spelling(connection: Connection, site_id: int, device: str) -> str:
    """Return the name of `device` as its events or its state spell it, or else `device` itself."""
    event_query, state_query = (
        select(table.c.device).where(*build_filter_conditions(table, site_id, EventFilter(device))).limit(1)
        for table in (events, devices)
    )
    return connection.scalar(state_query) or connection.scalar(event_query) or device


def lock_removals(connection: Connection, site_id: int, after_id: int, up_to_id: int) -> dict[int, str]:
    """Lock the "removed" events after `after_id` and up to `up_to_id`. Return their devices by event id."""
    query = select(events.c.id, events.c.device).where(
        events.c.site_id == site_id, events.c.id.between(after_id + 1, up_to_id), _IS_REMOVAL
    )
    return {row.id: row.device for row in connection.execute(query.order_by(events.c.id).with_for_update())}


def delete_event(connection: Connection, site_id: int, event_id: int) -> None:
    connection.execute(delete(events).where(events.c.site_id == site_id, events.c.id == event_id))


def get_device_keys_after(
    connection: Connection, site_id: int, after_id: int, device_keys: Collection[str]
) -> set[str]:
    """Return those of `device_keys` that have an event after `after_id`."""
    query = select(events.c.device_key).where(
        events.c.site_id == site_id, events.c.device_key.in_(device_keys), events.c.id > after_id
    )
    return set(connection.scalars(query.distinct()))


def delete_device_events(connection: Connection, site_id: int, device_keys: Collection[str]) -> int:
    """Delete the events of `device_keys`, except the "removed" events that webhooks have yet to receive."""
    return connection.execute(
        delete(events).where(events.c.site_id == site_id, events.c.device_key.in_(device_keys), ~_IS_REMOVAL)
    ).rowcount


def _build_expiry_conditions(site_id: int, up_to_id: int, at_before: float) -> list[ColumnElement[bool]]:
    """Select the events up to `up_to_id` that occurred before `at_before` or have type "removed"."""
    return [events.c.site_id == site_id, events.c.id <= up_to_id, (events.c.at < at_before) | _IS_REMOVAL]


def find_last_expired_id(connection: Connection, site_id: int, up_to_id: int, at_before: float) -> int:
    """Return the id of the last expired event, or 0 if there is none."""
    query = select(func.max(events.c.id)).where(*_build_expiry_conditions(site_id, up_to_id, at_before))
    return connection.scalar(query) or 0


def delete_expired_events(connection: Connection, site_id: int, up_to_id: int, at_before: float) -> bool:
    """Delete one chunk of the expired events. Return whether more may remain."""
    return delete_chunk(connection, events.c.id, *_build_expiry_conditions(site_id, up_to_id, at_before))


def set_cursor(connection: Connection, site_id: int, reader: str, event_id: int) -> None:
    insert = build_dialect_insert(connection, event_cursors).values(
        site_id=site_id, reader=reader, event_id=event_id
    )
    connection.execute(
        insert.on_conflict_do_update(index_elements=["site_id", "reader"], set_={"event_id": event_id})
    )


def delete_cursor(connection: Connection, site_id: int, reader: str) -> None:
    connection.execute(
        delete(event_cursors).where(event_cursors.c.site_id == site_id, event_cursors.c.reader == reader)
    )


def list_cursors(connection: Connection, reader_prefix: str) -> list[tuple[int, str, int, int]]:
    """Return (site id, reader, cursor, site's last event id) for each reader with `reader_prefix`."""
    query = select(event_cursors, func.coalesce(fix_sequences.c.last_event, 0)).outerjoin(
        fix_sequences, fix_sequences.c.site_id == event_cursors.c.site_id
    )
    rows = connection.execute(query.where(event_cursors.c.reader.startswith(reader_prefix)))
    return [(site_id, reader, event_id, last_event_id) for site_id, reader, event_id, last_event_id in rows]


def get_min_cursor(connection: Connection, site_id: int) -> int | None:
    """Return the lowest cursor of the site's readers, or None if it has none."""
    query = select(func.min(event_cursors.c.event_id)).where(
        event_cursors.c.site_id == site_id, event_cursors.c.reader != _DEFAULT_CURSOR
    )
    event_id: int | None = connection.scalar(query)
    return event_id


def get_default_cursor(connection: Connection, site_id: int) -> int:
    """Return the id after which events are listed to a client that passes no cursor."""
    query = select(event_cursors.c.event_id).where(
        event_cursors.c.site_id == site_id, event_cursors.c.reader == _DEFAULT_CURSOR
    )
    return connection.scalar(query) or 0


def advance_default_cursor(connection: Connection, site_id: int, at_before: float) -> None:
    """Move the default cursor past the leading events that occurred before `at_before`."""
    last_id = get_last_event_id(connection, site_id)
    query = select(func.min(events.c.id)).where(
        events.c.site_id == site_id,
        events.c.id > get_default_cursor(connection, site_id),
        events.c.at >= at_before,
        ~_IS_REMOVAL,
    )
    first_retained_id = connection.scalar(query)
    set_cursor(connection, site_id, _DEFAULT_CURSOR, first_retained_id - 1 if first_retained_id else last_id)

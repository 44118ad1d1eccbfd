"""Queries on devices and their last fixes, and on the tombstones of erased devices."""

import heapq
import math
from collections.abc import Collection, Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

import orjson
from sqlalchemy import ColumnElement, Connection, bindparam, case, delete, func, select, update

from radiomap.domain.devices.device import DeviceFilter, StoredFix, StoredPosition, hash_device_name
from radiomap.domain.sites.location import Origin
from radiomap.domain.validation import normalize_label
from radiomap.storage.database import CHUNK_SIZE, build_upsert_clause, insert_rows
from radiomap.storage.devices.conditions import (
    build_attribute_conditions,
    build_membership_condition,
    select_zone_members,
)
from radiomap.storage.tables import devices, erasures, fix_sequences, registrations, visits, waiting_reports

# The `key_id` of a registered device, which therefore counts toward no key's quota. It also spares the
# queries on `devices` a join with `registrations`.
REGISTERED_KEY_ID = "(registered)"


class DeviceRow(NamedTuple):
    """A row of `devices`, in the table's order."""

    site_id: int
    device_key: str
    device: str
    key_id: str
    sequence: int
    measured_at: float
    fixed_at: float
    heard_at: float
    present: bool
    building_key: str | None
    floor_key: str | None
    room_key: str | None
    position: str
    state: bytes | None


_IS_REGISTERED = devices.c.key_id == REGISTERED_KEY_ID
_HAS_FIX = devices.c.fixed_at > 0
# Until a registered device reports, it has no `state`, and `heard_at` is the time of its registration.
_LAST_REPORT_AT = case((_HAS_FIX | devices.c.state.is_not(None), devices.c.heard_at))
# A subquery is one index lookup per returned row, whereas the plan of a join would depend on statistics.
_SELECT_ATTRIBUTES = select(registrations.c.attributes).where(
    registrations.c.site_id == devices.c.site_id, registrations.c.device_key == devices.c.device_key
)
_FIX_COLUMNS = [
    *devices.c["device", "measured_at", "position", "present"],
    _LAST_REPORT_AT,
    case((_IS_REGISTERED, _SELECT_ATTRIBUTES.scalar_subquery())),
]
# An update that assigns `key_id` would rewrite its index entry on SQLite.
_UPSERT_DEVICES = build_upsert_clause(devices, *(name for name in DeviceRow._fields if name != "key_id"))
_SELECT_BY_KEY = select(devices).where(
    devices.c.site_id == bindparam("site_id"), devices.c.device_key.in_(bindparam("keys", expanding=True))
)


def _decode_fix(row: Sequence[Any]) -> StoredFix:
    device, measured_at, position, present, last_report_at, encoded_attributes = row
    attributes = orjson.loads(encoded_attributes) if encoded_attributes else None
    return StoredFix(
        device, measured_at, StoredPosition.decode_json(position), present, last_report_at, attributes
    )


def _select_device_rows(
    connection: Connection, site_id: int, *conditions: ColumnElement[bool]
) -> list[DeviceRow]:
    query = select(devices).where(devices.c.site_id == site_id, *conditions).order_by(devices.c.device_key)
    return list(map(DeviceRow._make, connection.execute(query.limit(CHUNK_SIZE)).all()))


def iter_devices(connection: Connection, site_id: int) -> Iterator[DeviceRow]:
    after_key = ""
    while rows := _select_device_rows(connection, site_id, devices.c.device_key > after_key):
        yield from rows
        after_key = rows[-1].device_key


def iter_devices_by_key(
    connection: Connection, site_id: int, device_keys: Sequence[str]
) -> Iterator[DeviceRow]:
    for start in range(0, len(device_keys), CHUNK_SIZE):
        parameters = {"site_id": site_id, "keys": device_keys[start : start + CHUNK_SIZE]}
        yield from map(DeviceRow._make, connection.execute(_SELECT_BY_KEY, parameters).all())


def list_timed_out_devices(
    connection: Connection, site_id: int, updated_before: float, fixed_before: float
) -> list[DeviceRow]:
    """Return up to `CHUNK_SIZE` present devices whose last update or last fix arrived before those times."""
    is_timed_out = (devices.c.heard_at < updated_before) | (devices.c.fixed_at < fixed_before)
    return _select_device_rows(connection, site_id, devices.c.present, is_timed_out)


def get_expired_device_keys(connection: Connection, site_id: int, fixed_before: float) -> set[str]:
    """Return up to `CHUNK_SIZE` keys of absent, unregistered devices with no fix since `fixed_before`."""
    query = select(devices.c.device_key).where(
        devices.c.site_id == site_id, ~devices.c.present, ~_IS_REGISTERED, devices.c.fixed_at < fixed_before
    )
    return set(connection.scalars(query.limit(CHUNK_SIZE)))


def upsert_devices(connection: Connection, rows: Sequence[DeviceRow]) -> None:
    insert_rows(connection, devices, rows, _UPSERT_DEVICES)


def mark_registered(
    connection: Connection, site_id: int, names: Sequence[str], sequence: int, now: float
) -> None:
    """Mark the devices `names` as registered and changed. An unknown one gets a row without a fix."""
    position = StoredPosition().encode_json()
    rows = [
        DeviceRow(
            site_id,
            normalize_label(name),
            name,
            REGISTERED_KEY_ID,
            sequence,
            0.0,
            0.0,
            now,
            False,
            None,
            None,
            None,
            position,
            None,
        )
        for name in names
    ]
    insert_rows(connection, devices, rows, build_upsert_clause(devices, "key_id", "sequence"))


def mark_unregistered(connection: Connection, site_id: int, device_key: str, sequence: int) -> None:
    """Mark a device as unregistered and changed, or delete its row if it has had no fix."""
    conditions = devices.c.site_id == site_id, devices.c.device_key == device_key
    connection.execute(delete(devices).where(*conditions, ~_HAS_FIX))
    connection.execute(update(devices).where(*conditions).values(key_id="", sequence=sequence))


def count_devices_for_key(connection: Connection, site_id: int, key_id: str) -> int:
    return (
        connection.scalar(
            select(func.count()).where(devices.c.site_id == site_id, devices.c.key_id == key_id)
        )
        or 0
    )


def _build_conditions(
    site_id: int, fixed_since: float, device_filter: DeviceFilter
) -> list[ColumnElement[bool]]:
    """Select the devices that match `device_filter` and are registered or have a fix since `fixed_since`."""
    conditions = [
        devices.c.site_id == site_id,
        (devices.c.fixed_at >= fixed_since) | _IS_REGISTERED,
        *build_attribute_conditions(devices, site_id, device_filter.attributes),
    ]
    for name in ("device", "building", "floor", "room"):
        if label := getattr(device_filter, name):
            conditions.append(devices.c[f"{name}_key"] == normalize_label(label))
    if substring := device_filter.device_contains:
        conditions.append(devices.c.device_key.contains(normalize_label(substring), autoescape=True))
    if device_filter.present is not None:
        conditions.append(devices.c.present == device_filter.present)
    if device_filter.registered is not None:
        conditions.append(_IS_REGISTERED.is_(device_filter.registered))
    if device_filter.silent_since is not None:
        conditions.append(devices.c.heard_at <= device_filter.silent_since)
    if device_filter.zone:
        conditions.append(
            build_membership_condition(devices, select_zone_members(site_id, device_filter.zone))
        )
    return conditions


def list_last_fixes(
    connection: Connection,
    site_id: int,
    fixed_since: float,
    device_filter: DeviceFilter,
    after: str,
    limit: int,
) -> list[StoredFix]:
    """Return the matching last fixes of the devices after the name `after`, ordered by name."""
    query = select(*_FIX_COLUMNS).where(
        *_build_conditions(site_id, fixed_since, device_filter), devices.c.device_key > normalize_label(after)
    )
    rows = connection.execute(query.order_by(devices.c.device_key).limit(limit)).all()
    return list(map(_decode_fix, rows))


def list_nearest_fixes(
    connection: Connection,
    site_id: int,
    fixed_since: float,
    device_filter: DeviceFilter,
    point: tuple[float, float],
    origin: Origin | None,
    after: tuple[float, str],
    limit: int,
) -> list[tuple[float, StoredFix]]:
    """Return the matching present devices that have coordinates, each after its distance from `point`.

    They are ordered by (distance in meters, name), and follow `after` in that order.
    """
    device_key = devices.c.device_key
    query = select(device_key, devices.c.position).where(
        *_build_conditions(site_id, fixed_since, device_filter), devices.c.present
    )
    candidates = (
        (math.dist(coordinates, point), key)
        for key, position in connection.execute(query).all()
        if (coordinates := StoredPosition.decode_json(position).to_meters(origin))
    )
    cursor = after[0], normalize_label(after[1])
    nearest = heapq.nsmallest(limit, (candidate for candidate in candidates if candidate > cursor))
    fix_query = select(device_key, *_FIX_COLUMNS).where(devices.c.site_id == site_id)
    fixes = {
        row[0]: _decode_fix(row[1:])
        for keys in batched((key for _, key in nearest), CHUNK_SIZE, strict=False)
        for row in connection.execute(fix_query.where(device_key.in_(keys))).all()
    }
    return [(distance_m, fixes[key]) for distance_m, key in nearest]


def has_device_on_floor(connection: Connection, site_id: int) -> bool:
    """Return whether any present device of the site has a floor."""
    query = select(devices.c.site_id).where(devices.c.site_id == site_id, devices.c.floor_key.is_not(None))
    return connection.scalar(query.limit(1)) is not None


def get_zone_member_keys(
    connection: Connection, site_id: int, zone: str, device_keys: Collection[str]
) -> set[str]:
    """Return those of up to `CHUNK_SIZE` `device_keys` that have an open visit to `zone`."""
    query = select_zone_members(site_id, zone).where(visits.c.device_key.in_(device_keys))
    return set(connection.scalars(query))


def list_fixes_changed_after(
    connection: Connection,
    site_id: int,
    fixed_since: float,
    device: str | None,
    cursor: tuple[int, str],
    limit: int,
) -> tuple[list[StoredFix], tuple[int, str]]:
    """Return the last fixes after `cursor` in (sequence, device key) order, and the next cursor."""
    sequence, device_key = devices.c.sequence, devices.c.device_key
    query = select(sequence, device_key, *_FIX_COLUMNS).where(
        *_build_conditions(site_id, fixed_since, DeviceFilter(device)),
        _HAS_FIX,
        sequence >= cursor[0],
        (sequence > cursor[0]) | (device_key > cursor[1]),
    )
    rows = connection.execute(query.order_by(sequence, device_key).limit(limit)).all()
    next_cursor = (rows[-1].sequence, rows[-1].device_key) if rows else cursor
    return [_decode_fix(row[2:]) for row in rows], next_cursor


def delete_devices(
    connection: Connection, site_id: int, erasure_times: dict[str, float], sequence: int
) -> int:
    """Delete the devices in `erasure_times` and write their tombstones. Return the number deleted.

    A tombstone discards the updates of its device that were received until its erasure time.
    """
    rows = [
        (site_id, hash_device_name(device), erased_at, sequence)
        for device, erased_at in erasure_times.items()
    ]
    insert_rows(connection, erasures, rows, build_upsert_clause(erasures))
    latest_erasure = max(erasure_times.values())
    connection.execute(
        update(fix_sequences)
        .where(fix_sequences.c.site_id == site_id, fix_sequences.c.last_erased_at < latest_erasure)
        .values(last_erased_at=latest_erasure)
    )
    statement = delete(devices).where(
        devices.c.site_id == site_id, devices.c.device_key.in_(map(normalize_label, erasure_times))
    )
    return connection.execute(statement).rowcount


def get_erasure_times(connection: Connection, site_id: int, since: float) -> dict[bytes, float]:
    """Return the erasure times from `since` on, by `hash_device_name`."""
    query = select(erasures.c.device_hash, erasures.c.erased_at)
    rows = connection.execute(query.where(erasures.c.site_id == site_id, erasures.c.erased_at >= since))
    return {bytes(device_hash): erased_at for device_hash, erased_at in rows}


def list_tombstones_after(
    connection: Connection, site_id: int, sequence: int
) -> tuple[Collection[bytes], int]:
    """Return the name hashes of the devices deleted after `sequence`, and the next sequence to pass."""
    query = select(erasures.c.device_hash, erasures.c.sequence)
    rows = connection.execute(
        query.where(erasures.c.site_id == site_id, erasures.c.sequence > sequence)
    ).all()
    return [bytes(row.device_hash) for row in rows], max((row.sequence for row in rows), default=sequence)


def delete_expired_tombstones(connection: Connection, before: float) -> None:
    connection.execute(delete(erasures).where(erasures.c.erased_at < before))


def get_site_sequences(connection: Connection) -> dict[int, int]:
    """Return, by site id, a sequence number that increases whenever one of the site's devices changes."""
    rows = connection.execute(select(fix_sequences.c.site_id, fix_sequences.c.sequence))
    return {site_id: sequence for site_id, sequence in rows}  # noqa: C416


def list_stored_updates(connection: Connection) -> list[tuple[int, bytes]]:
    return [(row.site_id, row.reports) for row in connection.execute(select(waiting_reports))]


def delete_stored_updates(connection: Connection, site_id: int) -> None:
    connection.execute(delete(waiting_reports).where(waiting_reports.c.site_id == site_id))

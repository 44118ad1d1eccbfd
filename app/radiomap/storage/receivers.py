"""Queries on fixed receivers, and on the sightings that await joining."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import batched
from typing import NamedTuple

from sqlalchemy import Column, Connection, delete, func, insert, select

from radiomap.domain.sighting import RECEIVER_PREFIX, Receiver
from radiomap.storage.database import CHUNK_SIZE, insert_rows
from radiomap.storage.tables import access_point_locations, receivers, registrations, sighting_batches

# A last will is repeated on each subscription, and is no sign of life.
_UPSERT_RECEIVERS = """ON CONFLICT (site_id, receiver) DO UPDATE SET
    has_disconnected = excluded.has_disconnected,
    last_seen_at = CASE WHEN excluded.has_disconnected
        THEN receivers.last_seen_at ELSE excluded.last_seen_at END"""


class StoredBatch(NamedTuple):
    """A row of `sighting_batches`."""

    id: int
    site_id: int
    received_at: float
    sightings: bytes


def _find_sites(
    connection: Connection, column: Column[str], values: Collection[str], site_ids: Collection[int]
) -> dict[str, set[int]]:
    """Return those of `site_ids` that have each of `values` in `column`."""
    site_id, sites_by_value = column.table.c.site_id, defaultdict(set)
    for site_chunk in batched(site_ids, CHUNK_SIZE, strict=False):
        for chunk in batched(values, CHUNK_SIZE, strict=False):
            query = select(column, site_id).where(site_id.in_(site_chunk), column.in_(chunk))
            for value, found_site_id in connection.execute(query).all():
                sites_by_value[value].add(found_site_id)
    return sites_by_value


def find_registering_sites(
    connection: Connection, device_keys: Collection[str], site_ids: Collection[int]
) -> dict[str, set[int]]:
    """Return, for each of `device_keys` that is registered in some of `site_ids`, those sites."""
    return _find_sites(connection, registrations.c.device_key, device_keys, site_ids)


def find_receiver_sites(
    connection: Connection, names: Collection[str], site_ids: Collection[int]
) -> dict[str, set[int]]:
    """Return, for each of `names`, those of `site_ids` to which it has reported or where it is located."""
    reporting = _find_sites(connection, receivers.c.receiver, names, site_ids)
    access_points = [RECEIVER_PREFIX + name for name in names]
    located = _find_sites(connection, access_point_locations.c.access_point, access_points, site_ids)
    return {name: reporting[name] | located[RECEIVER_PREFIX + name] for name in names}


def count_other_receivers(connection: Connection, site_id: int, names: Collection[str]) -> int:
    """Return how many receivers the site has besides `names`, or 0 if none of `names` is new."""
    known_count = len(_find_sites(connection, receivers.c.receiver, names, [site_id]))
    if known_count == len(names):
        return 0
    return (
        connection.execute(select(func.count()).where(receivers.c.site_id == site_id)).scalar_one()
        - known_count
    )


def upsert_receivers(connection: Connection, site_id: int, changed: Collection[Receiver]) -> None:
    # Sorted, so that concurrent transactions lock the rows in the same order.
    rows = sorted((site_id, *receiver) for receiver in changed)
    insert_rows(connection, receivers, rows, _UPSERT_RECEIVERS)


def list_receivers(connection: Connection, site_id: int) -> list[Receiver]:
    """Return the receivers that have reported or have a location, ordered by name."""
    access_point = access_point_locations.c.access_point
    located_query = select(access_point).where(
        access_point_locations.c.site_id == site_id, access_point.startswith(RECEIVER_PREFIX)
    )
    names = (name.removeprefix(RECEIVER_PREFIX) for name in connection.scalars(located_query).all())
    rows = connection.execute(select(receivers).where(receivers.c.site_id == site_id)).all()
    by_name = {name: Receiver(name) for name in names} | {row.receiver: Receiver(*row[1:]) for row in rows}
    return [by_name[name] for name in sorted(by_name)]


def delete_expired_receivers(connection: Connection, seen_before: float) -> None:
    connection.execute(delete(receivers).where(receivers.c.last_seen_at < seen_before))


def insert_batch(connection: Connection, site_id: int, received_at: float, encoded: bytes) -> None:
    connection.execute(
        insert(sighting_batches), {"site_id": site_id, "received_at": received_at, "sightings": encoded}
    )


def get_oldest_batch_time(connection: Connection, site_id: int) -> float | None:
    query = select(sighting_batches.c.received_at).where(sighting_batches.c.site_id == site_id)
    received_at: float | None = connection.scalar(query.order_by(sighting_batches.c.id).limit(1))
    return received_at


def list_other_batches(connection: Connection, known_ids: Collection[int]) -> list[StoredBatch]:
    """Return the batches other than `known_ids`. PostgreSQL commits ids out of order, so all are compared."""
    ids = [
        batch_id
        for batch_id in connection.scalars(select(sighting_batches.c.id))
        if batch_id not in known_ids
    ]
    return [
        StoredBatch._make(row)
        for chunk in batched(sorted(ids), CHUNK_SIZE, strict=False)
        for row in connection.execute(
            select(sighting_batches).where(sighting_batches.c.id.in_(chunk)).order_by(sighting_batches.c.id)
        )
    ]


def delete_batches(connection: Connection, ids: Sequence[int]) -> None:
    for chunk in batched(ids, CHUNK_SIZE, strict=False):
        connection.execute(delete(sighting_batches).where(sighting_batches.c.id.in_(chunk)))

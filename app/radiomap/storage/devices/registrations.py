"""Queries on registered devices and their attributes. Writers must hold `write_log.lock_site_log`."""

from collections.abc import Iterable, Mapping
from itertools import batched

import orjson
from sqlalchemy import Connection, delete, func, select

from radiomap.domain.devices.registration import normalize_attributes
from radiomap.storage.database import insert_rows
from radiomap.storage.tables import device_attributes, registrations

# PostgreSQL scans the site's rows for each list of keys, so lists are long. SQLite allows 32,766 parameters.
_KEYS_PER_STATEMENT = 10_000


def get_attributes(
    connection: Connection, site_id: int, device_keys: Iterable[str]
) -> dict[str, dict[str, str]]:
    """Return the attributes of those of `device_keys` that are registered, by device key."""
    attributes_by_key: dict[str, dict[str, str]] = {}
    for chunk in batched(device_keys, _KEYS_PER_STATEMENT, strict=False):
        query = select(registrations.c.device_key, registrations.c.attributes).where(
            registrations.c.site_id == site_id, registrations.c.device_key.in_(chunk)
        )
        attributes_by_key |= {key: orjson.loads(text) for key, text in connection.execute(query).all()}
    return attributes_by_key


def count_registrations(connection: Connection, site_id: int) -> int:
    return connection.scalar(select(func.count()).where(registrations.c.site_id == site_id)) or 0


def insert_registrations(
    connection: Connection, site_id: int, attributes_by_key: Mapping[str, Mapping[str, str]]
) -> None:
    """Register the devices in `attributes_by_key`, none of which may be registered."""
    rows = [(site_id, key, orjson.dumps(values).decode()) for key, values in attributes_by_key.items()]
    insert_rows(connection, registrations, rows)
    attribute_rows = [
        (site_id, key, *pair)
        for key, attributes in attributes_by_key.items()
        for pair in normalize_attributes(attributes)
    ]
    insert_rows(connection, device_attributes, attribute_rows)


def delete_registrations(connection: Connection, site_id: int, device_keys: Iterable[str]) -> int:
    """Delete the registrations and attributes of `device_keys`. Return the number of deleted rows."""
    return sum(
        connection.execute(
            delete(table).where(table.c.site_id == site_id, table.c.device_key.in_(chunk))
        ).rowcount
        for chunk in batched(device_keys, _KEYS_PER_STATEMENT, strict=False)
        for table in (registrations, device_attributes)
    )

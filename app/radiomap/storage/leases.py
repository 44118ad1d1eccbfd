"""Queries on leases: named locks that expire unless their holder renews them."""

import time

from sqlalchemy import Connection, delete

from radiomap.storage.database import build_dialect_insert
from radiomap.storage.tables import leases


def acquire_lease(connection: Connection, name: str, holder: str, duration_s: float) -> bool:
    """Acquire or renew the lease `name` for `duration_s`. Return False if another holder has it."""
    now = time.time()
    values = {"holder": holder, "expires_at": now + duration_s}
    is_available = (leases.c.holder == holder) | (leases.c.expires_at < now)
    insert = build_dialect_insert(connection, leases).values(name=name, **values)
    upsert = insert.on_conflict_do_update(index_elements=["name"], set_=values, where=is_available)
    return connection.scalar(upsert.returning(leases.c.name)) is not None


def release_lease(connection: Connection, name: str, holder: str) -> None:
    connection.execute(delete(leases).where(leases.c.name == name, leases.c.holder == holder))


def delete_expired_leases(connection: Connection) -> None:
    connection.execute(delete(leases).where(leases.c.expires_at < time.time()))

"""Queries on API keys."""

from collections.abc import Mapping
from dataclasses import asdict

from sqlalchemy import Connection, delete, func, insert, select, update

from radiomap.domain.access import Key, StoredKey
from radiomap.storage.tables import changes, keys


def increment_keys_version(connection: Connection) -> None:
    """Increment the counter of key changes. Its row lock serializes transactions that change keys."""
    connection.execute(update(changes).values(keys=changes.c["keys"] + 1))


def list_stored_keys(connection: Connection) -> list[StoredKey]:
    """Return all keys in order of creation."""
    rows = connection.execute(select(keys).order_by(keys.c.created_at))
    return [
        StoredKey(Key(key_id, name, tuple(scopes.split()), *rest), secret_hash, public_key)
        for key_id, secret_hash, name, scopes, *rest, public_key in rows
    ]


def insert_key(connection: Connection, stored_key: StoredKey) -> None:
    key, secret_hash, public_key = stored_key
    connection.execute(
        insert(keys),
        {**asdict(key), "scopes": " ".join(key.scopes), "secret_hash": secret_hash, "public_key": public_key},
    )


def set_public_key(connection: Connection, key_id: str, public_key: bytes) -> None:
    connection.execute(update(keys).where(keys.c.id == key_id).values(public_key=public_key))


def update_last_uses(connection: Connection, uses: Mapping[str, float]) -> None:
    """Advance `last_used_at` to the times in `uses`, by key id. The keys' version does not change."""
    # Sorted, so that concurrent replicas lock the rows in the same order.
    for key_id, used_at in sorted(uses.items()):
        is_later = func.coalesce(keys.c.last_used_at, 0) < used_at
        connection.execute(update(keys).where(keys.c.id == key_id, is_later).values(last_used_at=used_at))


def delete_key(connection: Connection, key_id: str) -> None:
    connection.execute(delete(keys).where(keys.c.id == key_id))


def delete_site_keys(connection: Connection, slug: str) -> None:
    connection.execute(delete(keys).where(keys.c.site == slug))

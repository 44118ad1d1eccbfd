"""Creates, lists and revokes stored keys.

With `is_command`, a change is written to the audit log here, because no route logs it.
"""

import secrets
import time

from radiomap.domain.access import Key, KeyFields, StoredKey, generate_key_secret, hash_secret
from radiomap.domain.errors import Forbidden, InvalidInput, NotFound
from radiomap.domain.sites.site import make_site_slug
from radiomap.domain.validation import format_time, sanitize_text
from radiomap.services.access.audit_log import record_command
from radiomap.services.access.keyring import derive_public_key
from radiomap.storage import audit_log, keys
from radiomap.storage.database import Connection, Database


def _resolve_expiry(fields: KeyFields, max_expires_at: float | None) -> float | None:
    if fields.expires_at is None:
        return max_expires_at
    expires_at = fields.expires_at.timestamp()
    if expires_at <= time.time():
        raise InvalidInput("expires_at: must be in the future")
    if max_expires_at is not None and expires_at > max_expires_at:
        raise Forbidden(f"expires_at: must not be after the calling key's, {format_time(max_expires_at)}")
    return expires_at


def _generate_key(fields: KeyFields, max_expires_at: float | None = None) -> tuple[Key, str]:
    if fields.device and "admin" in fields.scopes:
        raise InvalidInput("device: an admin key can create other keys, so it cannot be bound to a device")
    key = Key(
        id=secrets.token_hex(6),
        name=fields.name,
        scopes=tuple(dict.fromkeys(fields.scopes)),
        site=None if fields.site is None else make_site_slug(fields.site),
        device=fields.device,
        rate_limit=fields.rate_limit,
        created_at=time.time(),
        expires_at=_resolve_expiry(fields, max_expires_at),
    )
    return key, generate_key_secret()


def _insert_key(connection: Connection, key: Key, secret: str, *, is_command: bool) -> None:
    keys.insert_key(
        connection, StoredKey(key, hash_secret(secret.encode()), derive_public_key(secret.encode()))
    )
    if is_command:
        record_command(connection, "create_key", key.site, key.id)


def create_key(
    database: Database, fields: KeyFields, max_expires_at: float | None = None, *, is_command: bool = False
) -> tuple[Key, str]:
    """Store a new key. Returns it and its secret, which is not stored.

    `max_expires_at`, the creating key's expiry, is the default and the maximum of the new key's.
    """
    key, secret = _generate_key(fields, max_expires_at)
    with database.write() as connection:
        keys.increment_keys_version(connection)
        _insert_key(connection, key, secret, is_command=is_command)
    return key, secret


def create_first_admin_key(database: Database) -> str | None:
    """Create an admin key and return its secret, or None if an unexpired one exists. Safe across replicas."""
    key, secret = _generate_key(KeyFields(name="first admin key", scopes=["admin"]))
    with database.write() as connection:
        keys.increment_keys_version(connection)
        if any(
            existing_key.has_scope("admin")
            and existing_key.site is None
            and (existing_key.expires_at is None or existing_key.expires_at > time.time())
            for existing_key, *_ in keys.list_stored_keys(connection)
        ):
            return None
        _insert_key(connection, key, secret, is_command=True)
    return secret


def store_public_key(database: Database, key_id: str, secret: bytes) -> None:
    """Store the public key of a key of release 0.2.0 or earlier, and notify every process."""
    with database.write() as connection:
        keys.increment_keys_version(connection)
        keys.set_public_key(connection, key_id, derive_public_key(secret))


def list_keys(database: Database, only_site: str | None = None) -> list[Key]:
    """Return the stored keys: all of them, or those bound to the slug `only_site`."""
    with database.read() as connection:
        return [key for key, *_ in keys.list_stored_keys(connection) if only_site in (None, key.site)]


def revoke_key(
    database: Database, key_id: str, only_site: str | None = None, *, is_command: bool = False
) -> Key:
    """Delete a key and return it. Raises `NotFound` unless `list_keys(database, only_site)` includes it."""
    key = next((key for key in list_keys(database, only_site) if key.id == key_id), None)
    if key is None:
        raise NotFound(f"key '{sanitize_text(key_id)}' does not exist")
    with database.write() as connection:
        keys.increment_keys_version(connection)
        keys.delete_key(connection, key_id)
        if key.device is not None:
            # Without the key's row, an erasure of its device could no longer find these entries.
            audit_log.redact_key_name(connection, key_id)
        if is_command:
            record_command(connection, "revoke_key", key.site, key.id)
    return key

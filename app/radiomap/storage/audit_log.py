"""Queries on the audit log. Only a redaction updates an entry, and only retention deletes one."""

from sqlalchemy import Connection, delete, exists, func, insert, inspect, or_, select, update

from radiomap.domain.audit import SITE_DELETION_ACTION, AuditEntry, AuditFilter, AuditPage
from radiomap.domain.devices.device import hash_device_name
from radiomap.domain.validation import normalize_label
from radiomap.storage.tables import audit_log, devices, erasures, history, keys, registrations, sites

_ADVISORY_LOCK_ID = int.from_bytes(b"rm_audit")


def lock_log(connection: Connection) -> None:
    """Serialize the log's writers, so that ids commit in order and no insert races with a redaction."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK_ID)))


def _get_device_key(entry: AuditEntry) -> str | None:
    return normalize_label(entry.target) if entry.target and entry.is_device_target else None


def insert_entry(connection: Connection, entry: AuditEntry) -> None:
    """Append `entry`. The caller has called `lock_log`."""
    # Rounded as the API formats it, so that an entry matches its own `at` as `since` or `until`.
    values = entry._replace(at=round(entry.at, 6))._asdict()
    del values["is_device_target"], values["is_bound_key"]
    connection.execute(insert(audit_log), {**values, "device_key": _get_device_key(entry)})


def has_equivalent_entry(connection: Connection, entry: AuditEntry, since: float) -> bool:
    """Return whether an entry after `since` has the key, action, site and target of `entry`."""
    columns, device_key = audit_log.c, _get_device_key(entry)
    query = exists().where(
        columns.at > since,
        columns.key_id == entry.key_id,
        columns.action == entry.action,
        columns.site == entry.site,
        columns.device_key == device_key if device_key else columns.target == entry.target,
    )
    return bool(connection.scalar(select(query)))


def is_device_stored(connection: Connection, slug: str | None, device: str) -> bool:
    """Return whether the site has a state, a registration or a history of `device`."""
    site_id = select(sites.c.id).where(sites.c.slug == slug).scalar_subquery()
    conditions = (
        exists().where(table.c.site_id == site_id, table.c.device_key == normalize_label(device))
        for table in (devices, registrations, history)
    )
    return bool(connection.scalar(select(or_(*conditions))))


def is_key_stored(connection: Connection, key_id: str | None) -> bool:
    return bool(connection.scalar(select(exists().where(keys.c.id == key_id))))


def get_erasure_time(connection: Connection, slug: str | None, device: str) -> float | None:
    """Return the time in the tombstone of `device`, if it has one."""
    query = select(erasures.c.erased_at).join(sites)
    erased_at: float | None = connection.scalar(
        query.where(sites.c.slug == slug, erasures.c.device_hash == hash_device_name(device))
    )
    return erased_at


def redact_device(connection: Connection, slug: str, device: str) -> int:
    """Clear `device` as a target in site `slug`, and the names of the keys that are bound to it.

    Returns the number of changes. Call it last in the transaction that writes the device's tombstone, which
    redacts later inserts.
    """
    lock_log(connection)
    columns, device_key = audit_log.c, normalize_label(device)
    bound_keys = connection.execute(
        select(keys.c.id, keys.c.device).where(
            keys.c.device.is_not(None), func.coalesce(keys.c.site, slug) == slug
        )
    )
    key_ids = [key.id for key in bound_keys if normalize_label(key.device) == device_key]
    statements = (
        update(audit_log)
        .where(columns.site == slug, columns.device_key == device_key)
        .values(target=None, device_key=None),
        update(audit_log)
        .where(columns.key_id.in_(key_ids), columns.key_name.is_not(None))
        .values(key_name=None),
    )
    return sum(connection.execute(statement).rowcount for statement in statements)


def redact_key_name(connection: Connection, key_id: str) -> None:
    """Clear the name of key `key_id` from its entries."""
    lock_log(connection)
    connection.execute(update(audit_log).where(audit_log.c.key_id == key_id).values(key_name=None))


def list_entries(
    connection: Connection, selection: AuditFilter, cursor: int, limit: int, *, descending: bool = False
) -> AuditPage:
    """Return up to `limit` entries after the id `cursor` (0 at first), in the order stored or its reverse."""
    columns = audit_log.c
    conditions = [columns.at >= selection.since]
    if selection.until is not None:
        conditions.append(columns.at <= selection.until)
    for name in ("site", "key_id", "action"):
        if (value := getattr(selection, name)) is not None:
            conditions.append(columns[name] == value)
    if selection.is_site_bound:
        last_deletion = select(func.max(columns.id)).where(
            columns.site == selection.site, columns.action == SITE_DELETION_ACTION
        )
        conditions.append(columns.id > (connection.scalar(last_deletion) or 0))
    total = connection.execute(select(func.count()).select_from(audit_log).where(*conditions)).scalar_one()
    if cursor:
        conditions.append(columns.id < cursor if descending else columns.id > cursor)
    query = select(audit_log).where(*conditions).order_by(columns.id.desc() if descending else columns.id)
    rows = connection.execute(query.limit(limit + 1)).all()
    entries = [
        AuditEntry(row.at, row.key_id, row.key_name, row.action, row.site, row.target, bool(row.device_key))
        for row in rows[:limit]
    ]
    return AuditPage(entries, total, rows[limit - 1].id if len(rows) > limit else None)


def has_entries_before(connection: Connection, before: float) -> bool:
    return bool(connection.scalar(select(exists().where(audit_log.c.at < before))))


def delete_entries_before(connection: Connection, before: float) -> None:
    lock_log(connection)
    connection.execute(delete(audit_log).where(audit_log.c.at < before))


def has_log_table(connection: Connection) -> bool:
    """Return False for a database that has not been migrated to a schema with the log."""
    return inspect(connection).has_table(audit_log.name)

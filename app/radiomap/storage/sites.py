"""Queries on sites.

Deleting a site replaces its slug with one that no site can have, which hides its row from the queries here
and frees the name. The row remains, as the parent of the site's data, until that has been purged.
"""

import secrets
from typing import Any

from sqlalchemy import Connection, Row, delete, select, update

from radiomap.domain.sites.location import Origin
from radiomap.domain.sites.site import Site, make_site_not_found_error
from radiomap.storage import tables
from radiomap.storage.bulk_deletion import delete_chunk
from radiomap.storage.database import build_dialect_insert
from radiomap.storage.tables import deleted_sites, sites

_DELETED_SLUG_PREFIX = "/deleted/"
IS_DELETED = sites.c.slug.startswith(_DELETED_SLUG_PREFIX)

# The tables that can be large, each with the column by which it is purged. Only queries by the id of an
# existing site may read them. All other tables are cleared when the site is deleted.
_PURGE_ORDER_COLUMNS = (
    tables.devices.c.device_key,
    tables.registrations.c.device_key,
    tables.device_attributes.c.device_key,
    tables.erasures.c.device_hash,
    tables.history.c.measured_at,
    tables.visits.c.id,
    tables.events.c.id,
    tables.scans.c.row,
    tables.scan_access_points.c.access_point,
    tables.signal_counts.c.day,
    tables.plans.c.id,
)
# A scan can have many kilobytes, and a plan many megabytes.
_CHUNK_LIMITS = {tables.scans.name: 1000, tables.plans.name: 1}


def _row_to_site(row: Row[*tuple[Any, ...]]) -> Site:
    values = row._asdict()
    origin = [values.pop(name) for name in ("latitude", "longitude", "rotation_deg")]
    return Site(origin=None if None in origin else Origin(*origin), **values)


def get_site(connection: Connection, slug: str, *, lock: bool = False) -> Site:
    """Return the site `slug`, or raise `NotFound`.

    Every write first takes the row `lock`, which serializes the site's commits across replicas.
    """
    query = select(sites).where(sites.c.slug == slug, ~IS_DELETED)
    row = connection.execute(query.with_for_update(key_share=True) if lock else query).first()
    if row is None:
        raise make_site_not_found_error(slug)
    return _row_to_site(row)


def list_sites(connection: Connection) -> list[Site]:
    query = select(sites).where(~IS_DELETED).order_by(sites.c.slug)
    return [_row_to_site(row) for row in connection.execute(query)]


_REVISIONS_QUERY = select(sites.c.id, sites.c.revision).where(~IS_DELETED)


def get_revisions(connection: Connection) -> dict[int, int]:
    """Return the revision of each site, keyed by id."""
    return {site_id: revision for site_id, revision in connection.execute(_REVISIONS_QUERY).all()}  # noqa: C416


def get_site_by_id(connection: Connection, site_id: int) -> Site:
    return _row_to_site(connection.execute(select(sites).where(sites.c.id == site_id)).one())


def create_site(connection: Connection, slug: str, name: str) -> bool:
    """Insert an empty site, and return False if `slug` already exists.

    The site continues from the revision of a deleted site with the same slug.
    """
    counters = dict.fromkeys(("revision", "rewritten_at_revision", "scan_count"), 0)
    insert = build_dialect_insert(connection, sites).values(
        slug=slug, name=name, track_secret=secrets.token_bytes(32), **counters
    )
    if connection.scalar(insert.on_conflict_do_nothing().returning(sites.c.id)) is None:
        return False
    delete_tombstone = delete(deleted_sites).where(deleted_sites.c.slug == slug)
    if revision := connection.scalar(delete_tombstone.returning(deleted_sites.c.revision)):
        connection.execute(update(sites).where(sites.c.slug == slug).values(revision=revision))
    return True


def lock_site_shared(connection: Connection, site_id: int) -> bool:
    """Lock the site's row FOR KEY SHARE, which blocks only its deletion. False if it does not exist."""
    query = select(sites.c.id).where(sites.c.id == site_id, ~IS_DELETED)
    return connection.scalar(query.with_for_update(read=True, key_share=True)) is not None


def update_site(connection: Connection, site: Site) -> None:
    origin = site.origin
    connection.execute(
        update(sites).where(sites.c.id == site.id),
        {
            "name": site.name,
            "latitude": origin and origin.latitude,
            "longitude": origin and origin.longitude,
            "rotation_deg": origin and origin.rotation_deg,
            "revision": site.revision,
            "rewritten_at_revision": site.rewritten_at_revision,
            "scan_count": site.scan_count,
            "away_after_s": site.away_after_s,
            "history_days": site.history_days,
            "home_assistant_discovery": site.home_assistant_discovery,
        },
    )


def mark_site_deleted(connection: Connection, site: Site) -> None:
    """Hide the site, clear its small tables, and keep a tombstone with its slug and revision."""
    # On PostgreSQL, updating a unique column conflicts with `lock_site_shared`, as a DELETE does.
    connection.execute(
        update(sites).where(sites.c.id == site.id).values(slug=f"{_DELETED_SLUG_PREFIX}{site.id}")
    )
    purged_tables = {column.table for column in _PURGE_ORDER_COLUMNS}
    for table in reversed(tables.metadata.sorted_tables):
        if "site_id" in table.c and table not in purged_tables:
            connection.execute(delete(table).where(table.c.site_id == site.id))
    connection.execute(deleted_sites.insert().values(slug=site.slug, revision=site.revision))


def list_unpurged_site_ids(connection: Connection) -> list[int]:
    """Return the ids of the deleted sites that still have rows."""
    return list(connection.scalars(select(sites.c.id).where(IS_DELETED).order_by(sites.c.id)))


def purge_site_chunk(connection: Connection, site_id: int) -> bool:
    """Delete a chunk of a deleted site's rows, and finally its own row. Return whether more may remain."""
    for column in _PURGE_ORDER_COLUMNS:
        limit = _CHUNK_LIMITS.get(column.table.name)
        if delete_chunk(connection, column, column.table.c.site_id == site_id, limit=limit):
            return True
    connection.execute(delete(sites).where(sites.c.id == site_id))
    return False


def list_deleted_slugs(connection: Connection) -> list[str]:
    return list(connection.scalars(select(deleted_sites.c.slug)))

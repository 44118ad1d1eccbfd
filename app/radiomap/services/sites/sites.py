"""Use cases for sites: creation, update, deletion, revisions and per-revision caching."""

import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial, wraps
from typing import Any

from radiomap.domain.errors import Conflict
from radiomap.domain.precondition import UNCONDITIONAL, Precondition
from radiomap.domain.sites.access_point_locations import find_geographic_location
from radiomap.domain.sites.site import Site, make_site_slug
from radiomap.domain.validation import sanitize_text
from radiomap.services.background import logger
from radiomap.services.bulk_deletion import delete_batch, delete_in_batches
from radiomap.services.sites.history_expiry import delete_expired_history, prepare_history_days_change
from radiomap.storage import access_point_locations, keys, scans, sites, zones
from radiomap.storage.database import Connection, Database


def increment_revision(site: Site, *, append_only: bool = False, **changes: Any) -> Site:
    """Return `site` at its next revision, with `changes` applied.

    `append_only` means that no stored scan was modified or deleted. Otherwise radio maps reload all scans,
    unless the change was recorded with `scan_edits.log_edit`.
    """
    revision = site.revision + 1
    rewritten_at = site.rewritten_at_revision if append_only else revision
    return replace(site, revision=revision, rewritten_at_revision=rewritten_at, **changes)


def save_next_revision(
    connection: Connection, site: Site, *, append_only: bool = False, **changes: Any
) -> Site:
    """Apply `increment_revision`, store the site and return it. The caller holds the site's lock."""
    site = increment_revision(site, append_only=append_only, **changes)
    sites.update_site(connection, site)
    return site


def put_site(
    database: Database, name: str, changes: Mapping[str, Any], precondition: Precondition = UNCONDITIONAL
) -> tuple[Site, bool]:
    """Create the site if it does not exist, and apply `changes`. Returns (site, whether it was created)."""
    slug = make_site_slug(name)
    if history_days := changes.get("history_days"):
        delete_expired_history(database, slug, if_days_below=history_days)
    with database.write() as connection:
        created = sites.create_site(connection, slug, name)
        precondition.check_resource(f"site '{sanitize_text(slug)}'", exists=not created)
        old_site = sites.get_site(connection, slug, lock=True)
        site = replace(old_site, **changes)
        if old_site.origin and not site.origin:
            _require_no_geographic_coordinates(connection, site)
        if site != old_site and not created:
            prepare_history_days_change(connection, old_site, site.history_days)
            # Processes detect changes by revision, so even a rename increments it.
            site = increment_revision(site, append_only=site.origin == old_site.origin)
        sites.update_site(connection, site)
    return site, created


def _require_no_geographic_coordinates(connection: Connection, site: Site) -> None:
    if scans.has_geographic_coordinates(connection, site.id):
        raise Conflict("origin: the site has scans in degrees, which require an origin")
    if find_geographic_location(access_point_locations.get_locations(connection, site.id)):
        raise Conflict("origin: the site has access point locations in degrees, which require an origin")
    if zones.has_geographic_coordinates(connection, site.id):
        raise Conflict(
            "origin: the site has zones in degrees, which require an origin; store them in metres first"
        )


def get_site(database: Database, slug: str) -> Site:
    with database.read() as connection:
        return sites.get_site(connection, slug)


def list_sites(database: Database) -> list[Site]:
    with database.read() as connection:
        return sites.list_sites(connection)


def delete_site(database: Database, slug: str) -> None:
    """Delete the site and its keys, which would otherwise grant access to a new site of the same name.

    The rows that exceed one batch are unreachable from now on, and `purge_deleted_sites` deletes them.
    """
    with database.write() as connection:
        site = sites.get_site(connection, slug, lock=True)
        sites.mark_site_deleted(connection, site)
        delete_batch(connection, partial(sites.purge_site_chunk, site_id=site.id))
        keys.increment_keys_version(connection)
        keys.delete_site_keys(connection, slug)


def purge_deleted_sites(database: Database) -> None:
    """Delete the remaining rows of all deleted sites, unless another process is doing so."""
    with database.read() as connection:
        site_ids = sites.list_unpurged_site_ids(connection)
    for site_id in site_ids:
        if not delete_in_batches(database, partial(sites.purge_site_chunk, site_id=site_id), "site purge"):
            return
        logger.info("purged the data of a deleted site; its id was %d", site_id)


MAX_CACHED_SITES = 64


def cache_per_revision[T](compute: Callable[[Connection, Site], T]) -> Callable[[Connection, Site], T]:
    """Decorator that caches `compute(connection, site)` until the site's revision changes.

    Clients request floors and zones at every start, which must not read all scans each time. Use it only in
    read transactions: a write may be rolled back and its revision number reused.
    """
    cache: dict[bytes, tuple[int, T]] = {}
    lock = threading.Lock()

    @wraps(compute)
    def get_cached_value(connection: Connection, site: Site) -> T:
        # Unlike the id, the secret is also unique across databases.
        entry = cache.get(site.track_secret)
        if entry is None or entry[0] != site.revision:
            entry = site.revision, compute(connection, site)
            with lock:
                cache[site.track_secret] = entry
                if len(cache) > MAX_CACHED_SITES:
                    del cache[next(iter(cache))]
        return entry[1]

    return get_cached_value

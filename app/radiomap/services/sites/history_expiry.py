"""Deletion of the fixes, visits and events that a site's `history_days` has expired.

Queries hide expired rows, and a periodic task deletes them. Raising `history_days` would expose the rows
that still exist, so they are deleted first, under the old value.

Recent and undelivered events outlast `history_days`, so that a reader with a cursor misses none. Lowering
`history_days` hides them from the clients that pass no cursor.
"""

import math
import time
from contextlib import suppress
from dataclasses import replace

from radiomap.domain.errors import NotFound
from radiomap.domain.sites.site import SECONDS_PER_DAY, Site
from radiomap.services.bulk_deletion import delete_in_batches
from radiomap.storage import sites
from radiomap.storage.database import Connection, Database
from radiomap.storage.devices import events, history, write_log

EVENT_TTL_S = 3600
UNDELIVERED_EVENT_TTL_S = 7 * SECONDS_PER_DAY


def get_delivered_event_id(connection: Connection, site_id: int) -> int:
    """Return the id up to which each event has reached all readers or exceeded `UNDELIVERED_EVENT_TTL_S`."""
    min_cursor = events.get_min_cursor(connection, site_id)
    if min_cursor is None:
        return events.get_last_event_id(connection, site_id)
    return max(min_cursor, _get_event_id_at_age(UNDELIVERED_EVENT_TTL_S))


def get_default_event_cursor(database: Database, site: Site) -> int:
    """Return the id after which the events of `site` are listed to a client that passes no cursor."""
    with database.read() as connection:
        return events.get_default_cursor(connection, site.id)


def _get_event_id_at_age(age_s: float) -> int:
    """Event ids are epoch times in microseconds."""
    return int((time.time() - age_s) * 1e6)


def delete_expired_history(database: Database, slug: str, *, if_days_below: float = math.inf) -> None:
    """Delete the expired history of site `slug`, if it exists and `history_days` < `if_days_below`.

    Without `if_days_below`, it returns early if another process is doing the same.
    """
    with suppress(NotFound):
        # This scans all of the site's events, so it must not hold the write lock.
        with database.read() as connection:
            site = sites.get_site(connection, slug)
            if site.history_days >= if_days_below:
                return
            site_id, last_event_id = site.id, _find_last_expired_event_id(connection, site)

        def delete_chunk(connection: Connection) -> bool:
            # Raising `history_days` takes this lock too. The site's own lock would wait for an import.
            if write_log.lock_site_log(connection, site_id) is None:
                return False
            # Read again, because `history_days` may have been raised.
            site = sites.get_site_by_id(connection, site_id)
            return site.history_days < if_days_below and _delete_expired_chunk(
                connection, site, last_event_id
            )

        lease_name = f"history expiry {site_id}" if if_days_below == math.inf else None
        delete_in_batches(database, delete_chunk, lease_name)


def prepare_history_days_change(connection: Connection, site: Site, new_days: float) -> None:
    """If `new_days` exceeds `site.history_days`, delete all expired history of `site`.

    If it is lower, hide the events that it expires.

    Call it with the site's lock, in the transaction that stores `new_days`. To keep that transaction short,
    call `delete_expired_history` before it begins.
    """
    if new_days != site.history_days:
        write_log.lock_site_log(connection, site.id)
    if new_days < site.history_days:
        new_cutoff = replace(site, history_days=new_days).get_history_cutoff(time.time())
        events.advance_default_cursor(connection, site.id, new_cutoff)
    if new_days > site.history_days:
        last_event_id = _find_last_expired_event_id(connection, site)
        while _delete_expired_chunk(connection, site, last_event_id):
            pass


def _find_last_expired_event_id(connection: Connection, site: Site) -> int:
    max_event_id = min(get_delivered_event_id(connection, site.id), _get_event_id_at_age(EVENT_TTL_S))
    return events.find_last_expired_id(
        connection, site.id, max_event_id, site.get_history_cutoff(time.time())
    )


def _delete_expired_chunk(connection: Connection, site: Site, last_event_id: int) -> bool:
    """Delete a chunk of fixes, visits or events up to `last_event_id`. Return whether more may remain."""
    cutoff = site.get_history_cutoff(time.time())
    return (
        history.delete_expired_fixes(connection, site.id, cutoff)
        or history.delete_expired_visits(connection, site.id, cutoff)
        or events.delete_expired_events(connection, site.id, last_event_id, cutoff)
    )

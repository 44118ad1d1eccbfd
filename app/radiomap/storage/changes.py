"""Queries that detect changes to the database, for the change notifier."""

import time
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select, true

from radiomap.storage.sites import IS_DELETED
from radiomap.storage.tables import captures, changes, fix_sequences, sighting_batches, sites, webhooks


class ChangeToken(NamedTuple):
    """A summary of the database. Each tuple is opaque, and is only compared with an earlier value."""

    keys_version: int
    # Changes when a site is created or deleted, or gets a new revision.
    sites: tuple[object, ...]
    # Changes with the device states or the event log of any site.
    devices: tuple[object, ...]
    # Changes when a capture starts, is updated, is stopped or expires.
    captures: tuple[object, ...]
    # Changes when a webhook is added or removed.
    webhooks: tuple[object, ...]
    has_webhooks: bool
    has_sightings: bool
    # Whether a deleted site still has rows.
    has_unpurged_sites: bool = False


class SiteLogPosition(NamedTuple):
    """`sequence` increases with each write to a site's device states or event log."""

    sequence: int = 0
    last_event_id: int = 0


# Each subquery returns one row, so the result is one row for any number of sites. Event ids are not summed:
# they are microsecond timestamps, and about 5,000 of them overflow SQLite's 64-bit sum.
_SITES = (
    select(
        func.count().label("site_count"),
        func.max(sites.c.id).label("max_site_id"),
        # PostgreSQL commits ids out of order, so a new site does not always raise the maximum.
        func.sum(sites.c.id).label("site_id_sum"),
        func.sum(sites.c.revision).label("revision_sum"),
    )
    .where(~IS_DELETED)
    .subquery()
)
# Captures and webhooks have no version counter. The sum of their creation times detects a replaced row.
_CAPTURES = (
    select(
        func.count().label("capture_count"),
        func.sum(captures.c.started_at).label("capture_time_sum"),
        func.sum(captures.c.clock_lag_s).label("clock_lag_sum"),
    )
    .where(captures.c.ends_at > bindparam("now"))
    .subquery()
)
_WEBHOOKS = select(
    func.count().label("webhook_count"), func.sum(webhooks.c.created_at).label("webhook_time_sum")
).subquery()
_CHANGE_TOKEN_QUERY = select(
    _SITES,
    _CAPTURES,
    _WEBHOOKS,
    select(changes.c["keys"]).scalar_subquery().label("keys_version"),
    select(func.sum(fix_sequences.c.sequence)).scalar_subquery().label("sequence_sum"),
    select(sighting_batches.c.id).exists().label("has_sightings"),
    select(sites.c.id).where(IS_DELETED).exists().label("has_unpurged_sites"),
).select_from(_SITES.join(_CAPTURES, true()).join(_WEBHOOKS, true()))
_LOG_POSITIONS_QUERY = select(fix_sequences.c.site_id, fix_sequences.c.sequence, fix_sequences.c.last_event)


def get_change_token(connection: Connection) -> ChangeToken:
    """Return the current change token, using one statement."""
    row = connection.execute(_CHANGE_TOKEN_QUERY, {"now": time.time()}).one()
    # Revisions and sequences only increase, so their sums detect every write while the set of sites is
    # constant. Deleting a site can cancel out an increase, so both tokens also identify that set.
    site_set = row.site_count, row.max_site_id, row.site_id_sum
    return ChangeToken(
        keys_version=row.keys_version,
        sites=(*site_set, row.revision_sum),
        devices=(*site_set, row.sequence_sum),
        captures=(row.capture_count, row.capture_time_sum, row.clock_lag_sum),
        webhooks=(row.webhook_count, row.webhook_time_sum),
        has_webhooks=row.webhook_count > 0,
        has_sightings=row.has_sightings,
        has_unpurged_sites=row.has_unpurged_sites,
    )


def get_log_positions(connection: Connection) -> dict[int, SiteLogPosition]:
    """Return the log position by site id, for the sites that have had a device."""
    return {
        site_id: SiteLogPosition(sequence, last_event_id)
        for site_id, sequence, last_event_id in connection.execute(_LOG_POSITIONS_QUERY).all()
    }

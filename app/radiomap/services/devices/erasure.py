"""Erasure of a device with everything that is stored about it."""

import time

from radiomap.domain.devices.event import Area, Event
from radiomap.domain.errors import NotFound
from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.sites.site import Site
from radiomap.domain.validation import normalize_label, sanitize_text
from radiomap.services.sites.sites import save_next_revision
from radiomap.storage import audit_log, scan_edits, scans, sites
from radiomap.storage.database import Connection, Database
from radiomap.storage.devices import captures, events, history, last_fixes, registrations, webhooks, write_log


def erase_device(database: Database, slug: str, device: str) -> None:
    """Delete the registration, state, events, history and captures of `device`, and its name in scans.

    The webhooks that match `device` get a "removed" event. Raises `NotFound` if nothing was stored.
    """
    with database.write() as connection:
        site = sites.get_site(connection, slug, lock=True)
        log_state = write_log.lock_site_log(connection, site.id)
        assert log_state is not None
        stored_name = events.get_device_spelling(connection, site.id, device)
        deleted_row_count = (
            last_fixes.delete_devices(connection, site.id, {device: time.time()}, log_state.sequence)
            + events.delete_device_events(connection, site.id, [normalize_label(device)])
            + registrations.delete_registrations(connection, site.id, [normalize_label(device)])
            + history.delete_device_history(connection, site.id, device)
            + captures.delete_device_captures(connection, site.id, device)
        )
        selection = ScanSelection(device=[device])
        scan_edits.log_edit(connection, site, selection)
        relabeled_count = scans.relabel_scans(
            connection, site.id, selection, {"device": None}, site.revision + 1
        )
        if relabeled_count:
            scans.rebuild_device_index(connection)
            save_next_revision(connection, site)
        if deleted_row_count or relabeled_count:
            _log_removal(connection, site, stored_name, log_state.get_next_event_id())
        # A redaction makes the request succeed, so that it is logged in turn.
        deleted_row_count += audit_log.redact_device(connection, slug, device)
    # Raised after the commit: the tombstone must persist in case the device's first update is still queued.
    if not deleted_row_count and not relabeled_count:
        raise NotFound(f"device '{sanitize_text(device)}' is not known, so there is nothing to erase")


def _log_removal(connection: Connection, site: Site, device: str, event_id: int) -> None:
    """Log a "removed" event if a webhook will receive it. It stores the name, so none is logged otherwise."""
    if any(
        webhook.matches_device(device) for webhook in webhooks.list_webhooks(connection, site.id, lock=True)
    ):
        events.append_events(
            connection, site.id, [Event(event_id, "removed", Area("site", site.slug), device, time.time())]
        )

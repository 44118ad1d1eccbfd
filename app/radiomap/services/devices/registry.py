"""Registration of devices. A registered device has attributes and a row in `devices`, and never expires."""

import time
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

from radiomap.domain.devices.device import DeviceFilter, StoredFix
from radiomap.domain.devices.registration import MAX_REGISTRATIONS_PER_SITE, Registration
from radiomap.domain.errors import Conflict, NotFound
from radiomap.domain.sites.site import Site, make_site_not_found_error
from radiomap.domain.validation import normalize_label, sanitize_text
from radiomap.formats.device_sheet import read_device_sheet
from radiomap.formats.options import ReadOptions
from radiomap.storage.database import Connection, Database
from radiomap.storage.devices import last_fixes, registrations, write_log


class RegistrationCounts(NamedTuple):
    """The numbers of devices that were newly registered, got other attributes, or neither."""

    created: int
    updated: int
    unchanged: int


class SheetResult(NamedTuple):
    counts: RegistrationCounts
    device_column: str
    attribute_columns: list[str]


def register_device(database: Database, site: Site, registration: Registration) -> tuple[StoredFix, bool]:
    """Apply `registration`. Return the device, and whether it was not registered before."""
    with database.write() as connection:
        counts = _apply_registrations(connection, site, [registration], _lock_site_log(connection, site))
        (fix,) = last_fixes.list_last_fixes(connection, site.id, 0, DeviceFilter(registration.device), "", 1)
    return fix, counts.created > 0


def register_sheet(
    database: Database,
    site: Site,
    file: BinaryIO,
    options: ReadOptions,
    device_column: str | None,
    dry_run: bool,
) -> SheetResult:
    """Register all devices of the sheet in `file`, or on any error none. `dry_run` only counts them."""
    sheet = read_device_sheet(file, options, device_column)
    with database.read() if dry_run else database.write() as connection:
        sequence = None if dry_run else _lock_site_log(connection, site)
        counts = _apply_registrations(connection, site, sheet.registrations, sequence)
    return SheetResult(counts, sheet.device_column, sheet.attribute_columns)


def unregister_device(database: Database, site: Site, device: str) -> None:
    """Delete the registration and attributes of `device`, which can then expire. Raises `NotFound`."""
    with database.write() as connection:
        sequence, device_key = _lock_site_log(connection, site), normalize_label(device)
        if not registrations.delete_registrations(connection, site.id, [device_key]):
            raise NotFound(f"device '{sanitize_text(device)}' is not registered")
        last_fixes.mark_unregistered(connection, site.id, device_key, sequence)


def _lock_site_log(connection: Connection, site: Site) -> int:
    """Lock the site's devices and return the new sequence number, which invalidates the writers' caches."""
    if (log_state := write_log.lock_site_log(connection, site.id)) is None:
        raise make_site_not_found_error(site.slug)
    return log_state.sequence


def _apply_registrations(
    connection: Connection, site: Site, requested: Sequence[Registration], sequence: int | None
) -> RegistrationCounts:
    """Store those of `requested` that change anything. If `sequence` is None, only count them."""
    requested_by_key = {normalize_label(entry.device): entry for entry in requested}
    stored = registrations.get_attributes(connection, site.id, requested_by_key)
    changed = {
        key: entry
        for key, entry in requested_by_key.items()
        if key not in stored or entry.attributes not in (None, stored[key])
    }
    updated_keys = changed.keys() & stored.keys()
    created_count = len(changed) - len(updated_keys)
    if created_count:
        total_count = registrations.count_registrations(connection, site.id) + created_count
        if total_count > MAX_REGISTRATIONS_PER_SITE:
            raise Conflict(
                f"the site would have {total_count:,} registered devices, and the limit is "
                f"{MAX_REGISTRATIONS_PER_SITE:,}; unregister unused devices"
            )
    if sequence is not None:
        registrations.delete_registrations(connection, site.id, updated_keys)
        registrations.insert_registrations(
            connection, site.id, {key: entry.attributes or {} for key, entry in changed.items()}
        )
        names = [entry.device for entry in changed.values()]
        last_fixes.mark_registered(connection, site.id, names, sequence, time.time())
    return RegistrationCounts(created_count, len(updated_keys), len(requested_by_key) - len(changed))

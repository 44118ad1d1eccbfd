"""Presence timeouts, and the expiry of devices with their events and history."""

import asyncio
import math
import time
from functools import partial

from radiomap.domain.sites.site import SECONDS_PER_DAY, Site
from radiomap.services.access.metadata_cache import MetadataCache
from radiomap.services.bulk_deletion import delete_in_batches
from radiomap.services.devices.device_state import decode_device_row
from radiomap.services.devices.state_writer import create_state_machine, save_presence_changes
from radiomap.services.devices.write_queue import RETAINED_UPDATE_TTL_S, UpdateWriteQueue
from radiomap.services.notifier import ChangeNotifier
from radiomap.services.sites.history_expiry import delete_expired_history, get_delivered_event_id
from radiomap.services.sites.sites import purge_deleted_sites
from radiomap.storage import leases, receivers
from radiomap.storage.database import CHUNK_SIZE, Connection, Database
from radiomap.storage.devices import captures, events, last_fixes, write_log

TOMBSTONE_TTL_S = 2 * RETAINED_UPDATE_TTL_S
# Covers the updates that another process has received but not yet committed.
WRITE_DELAY_MARGIN_S = 0.6
RECEIVER_TTL_S = 30 * SECONDS_PER_DAY
PRESENCE_INTERVAL_S = 0.5
EXPIRY_INTERVAL_S = 60.0
PURGE_INTERVAL_S = 1.0
# Presence timeouts are suspended this long after an outage: other processes may still retain updates.
OUTAGE_GRACE_PERIOD_S = 3.0


def mark_inactive_devices_absent(
    database: Database, site: Site, ttl_s: float, accepting_since: float = 0, written_until: float = math.inf
) -> None:
    """Mark absent each device with no update for `site.away_after_s`, or with a fix older than `ttl_s`.

    Only the time between `accepting_since` and `written_until` counts as inactivity: see `UpdateWriteQueue`.
    """
    now = min(time.time(), written_until)
    inactive_since = now - (site.away_after_s or now) - WRITE_DELAY_MARGIN_S
    cutoffs = inactive_since if inactive_since >= accepting_since else 0, now - ttl_s
    while True:
        with database.read() as connection:
            if not last_fixes.list_timed_out_devices(connection, site.id, *cutoffs):
                return
        requested_at = time.monotonic()
        with database.write() as connection:
            log_state = write_log.lock_site_log(connection, site.id)
            # What delayed this transaction may have delayed the updates of other processes too.
            if log_state is None or time.monotonic() - requested_at > WRITE_DELAY_MARGIN_S:
                return
            state_machine = create_state_machine(site, log_state)
            timed_out_devices = {
                row.device_key: decode_device_row(row)
                for row in last_fixes.list_timed_out_devices(connection, site.id, *cutoffs)
            }
            for device in timed_out_devices.values():
                state_machine.mark_absent(device, "silent")
            save_presence_changes(connection, state_machine, timed_out_devices, log_state.sequence)


def delete_expired_site_data(database: Database, site: Site, ttl_s: float) -> None:
    """Delete the expired devices, events and history of `site`.

    A device whose last fix is older than `ttl_s` is deleted only once it is absent. It is marked absent after
    this call, so that open streams receive its exit event before the next.
    """
    fix_cutoff = time.time() - ttl_s
    delete_chunk = partial(_delete_expired_devices, site=site, fix_cutoff=fix_cutoff)
    delete_in_batches(database, delete_chunk, f"device expiry {site.id}")
    with database.write() as connection:
        oldest_fix_time = min(site.get_history_cutoff(time.time()), time.time()) - TOMBSTONE_TTL_S
        write_log.delete_expired_area_changes(connection, site.id, oldest_fix_time)
    delete_expired_history(database, site.slug)


def _delete_expired_devices(connection: Connection, site: Site, fix_cutoff: float) -> bool:
    """Delete one chunk of the absent devices with no fix since `fix_cutoff`. Return whether more may remain.

    Their undelivered events remain.
    """
    if (log_state := write_log.lock_site_log(connection, site.id)) is None:
        return False
    device_keys = last_fixes.get_expired_device_keys(connection, site.id, fix_cutoff)
    if not device_keys:
        return False
    # This tombstone only notifies streams. It is backdated so that it rejects no queued update.
    erasure_times = dict.fromkeys(device_keys, time.time() - RETAINED_UPDATE_TTL_S)
    last_fixes.delete_devices(connection, site.id, erasure_times, log_state.sequence)
    if not site.history_days:
        delivered_id = get_delivered_event_id(connection, site.id)
        undelivered_keys = events.get_device_keys_after(connection, site.id, delivered_id, device_keys)
        events.delete_device_events(connection, site.id, device_keys - undelivered_keys)
    return len(device_keys) == CHUNK_SIZE


def delete_expired_metadata(database: Database) -> None:
    """Delete the expired tombstones, captures, receivers and leases of all sites."""
    with database.write() as connection:
        last_fixes.delete_expired_tombstones(connection, time.time() - TOMBSTONE_TTL_S)
        captures.delete_expired_captures(connection, time.time() - TOMBSTONE_TTL_S)
        receivers.delete_expired_receivers(connection, time.time() - RECEIVER_TTL_S)
        leases.delete_expired_leases(connection)


class DeviceMaintenance:
    """The timer-driven work on devices: presence timeouts, and expiry after `ttl_s`."""

    def __init__(
        self,
        database: Database,
        notifier: ChangeNotifier,
        metadata_cache: MetadataCache,
        write_queue: UpdateWriteQueue,
        ttl_s: float,
    ) -> None:
        self._database = database
        self._notifier = notifier
        self._metadata_cache = metadata_cache
        self._write_queue = write_queue
        self._ttl_s = ttl_s
        self._last_check_times: dict[int, float] = {}
        self._last_outage_at = time.monotonic()

    async def check_presence(self) -> None:
        """Apply the presence timeouts that are due."""
        now = time.monotonic()
        if self._notifier.database_error:
            self._last_outage_at = now
            return
        for site in self._metadata_cache.sites.values():
            if site.away_after_s and self._start_check_if_due(site.id, site.away_after_s, now):
                await self._mark_devices_absent(site)

    async def delete_expired_data(self) -> None:
        """Delete the expired data of all sites."""
        await asyncio.to_thread(delete_expired_metadata, self._database)
        for site in await asyncio.to_thread(self._list_sites_with_devices):
            await asyncio.to_thread(delete_expired_site_data, self._database, site, self._ttl_s)
            await self._mark_devices_absent(site)

    async def purge_deleted_sites(self) -> None:
        """Delete the rows that deleted sites have left, including those from before a restart."""
        if self._notifier.token.has_unpurged_sites and not self._notifier.database_error:
            await asyncio.to_thread(purge_deleted_sites, self._database)

    async def _mark_devices_absent(self, site: Site) -> None:
        period = self._write_queue.accepting_since, self._write_queue.get_written_until(site)
        await asyncio.to_thread(mark_inactive_devices_absent, self._database, site, self._ttl_s, *period)

    def _start_check_if_due(self, site_id: int, presence_timeout_s: float, now: float) -> bool:
        """Return whether the site's presence check is due, and if so record `now` as its time."""
        check_interval_s = min(presence_timeout_s / 20, EXPIRY_INTERVAL_S)
        due_at = self._last_check_times.get(site_id, 0.0) + check_interval_s
        if now < max(due_at, self._last_outage_at + OUTAGE_GRACE_PERIOD_S):
            return False
        self._last_check_times[site_id] = now
        return True

    def _list_sites_with_devices(self) -> list[Site]:
        with self._database.read() as connection:
            sequences = last_fixes.get_site_sequences(connection)
        return [site for site in self._metadata_cache.sites.values() if site.id in sequences]

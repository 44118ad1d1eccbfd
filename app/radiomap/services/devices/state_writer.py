"""Applies batches of a site's position updates and stores the results, in one transaction.

The transaction begins by incrementing the site's row in `fix_sequences`. That row lock serializes the
writers of all replicas, so each continues from the state that the previous one committed.
"""

import math
import time
from collections.abc import Mapping, Sequence

from radiomap.domain.devices.device import hash_device_name
from radiomap.domain.errors import Conflict, Unavailable
from radiomap.domain.sites.site import Site, make_site_not_found_error
from radiomap.domain.validation import normalize_label
from radiomap.services.devices.area_changes import AreaChange
from radiomap.services.devices.device_state import (
    PresenceState,
    TrackedDevice,
    decode_device_row,
    encode_device_row,
)
from radiomap.services.devices.late_updates import LateUpdateMerger
from radiomap.services.devices.position_update import RECEIVERS_KEY_ID, UpdateBatch
from radiomap.services.devices.presence import PresenceStateMachine
from radiomap.storage.database import Connection, Database
from radiomap.storage.devices import events, history, last_fixes, write_log
from radiomap.storage.devices.write_log import LogState

# Per API key and site, so that a key that generates device names cannot displace another key's devices.
MAX_DEVICES_PER_KEY = 50_000


class DeviceStateWriter:
    """The writer of one site. It caches decoded devices until another writer changes the site.

    `ttl_s` is how long a last fix is retained. `accepting_since` is as in `PresenceStateMachine`.
    """

    def __init__(self, database: Database, ttl_s: float, accepting_since: float = 0) -> None:
        self._database = database
        self._ttl_s = ttl_s
        self._accepting_since = accepting_since
        self._devices: dict[str, TrackedDevice] = {}
        # The number of the site's devices by API key id, for the keys that have added one.
        self._device_counts: dict[str, int] = {}
        # The site's sequence number at which both caches are valid.
        self._cached_sequence: int | None = None
        # Whether a transaction is past its wait for the site's lock. Other threads may read it.
        self.has_lock = False

    def write_batches(self, site: Site, batches: Sequence[UpdateBatch]) -> list[Exception | None]:
        """Store `batches`, and return for each None or the error that rejected it.

        Raises `Unavailable`, after which all of them can be written again.
        """
        try:
            return self._write_transaction(site, batches)
        except Unavailable:
            raise
        except Exception as error:
            if len(batches) == 1:
                return [error]
        # Bisection finds the batch that the database rejects, so that the others are stored.
        middle = len(batches) // 2
        return self.write_batches(site, batches[:middle]) + self.write_batches(site, batches[middle:])

    def _write_transaction(self, site: Site, batches: Sequence[UpdateBatch]) -> list[Exception | None]:
        # Reset until the commit, so that a failed transaction invalidates the caches.
        cached_sequence, self._cached_sequence = self._cached_sequence, None
        try:
            with self._database.write() as connection:
                log_state = write_log.lock_site_log(connection, site.id)
                self.has_lock = True
                if log_state is None:
                    return [make_site_not_found_error(site.slug) for _ in batches]
                if log_state.sequence - 1 != cached_sequence:
                    self._devices, self._device_counts = {}, {}
                errors = self._apply_batches(connection, site, log_state, batches)
        finally:
            self.has_lock = False
        self._cached_sequence = log_state.sequence
        return errors

    def _apply_batches(
        self, connection: Connection, site: Site, log_state: LogState, batches: Sequence[UpdateBatch]
    ) -> list[Exception | None]:
        batches = _drop_erased_updates(connection, site, log_state, batches)
        device_keys = {normalize_label(update.device) for batch in batches for update in batch.updates}
        self._devices |= {
            row.device_key: decode_device_row(row)
            for row in last_fixes.iter_devices_by_key(
                connection, site.id, [key for key in device_keys if key not in self._devices]
            )
        }
        state_machine = create_state_machine(site, log_state, self._accepting_since)
        oldest_revision = min(batch.estimator.revision if batch.estimator else 0 for batch in batches)
        if oldest_revision < log_state.area_revision:
            rows = write_log.list_area_changes(connection, site.id, oldest_revision)
            state_machine.area_changes = [AreaChange.decode(*row) for row in rows]
        errors: list[Exception | None] = []
        changed_devices: dict[str, TrackedDevice] = {}
        for batch in batches:
            try:
                self._add_new_devices(connection, site, batch)
            except Conflict as error:
                errors.append(error)
            else:
                errors.append(None)
                self._resume_from_history(connection, site, batch)
                changed_devices |= state_machine.apply_batch(self._devices, batch)
        # A new device whose fixes were all late has no last fix to store.
        # A registered one is stored regardless, for the time of its report.
        for key in [key for key, device in changed_devices.items() if not device.fix_received_at]:
            if not changed_devices[key].is_registered:
                del changed_devices[key], self._devices[key]
                self._device_counts = {}
        save_presence_changes(connection, state_machine, changed_devices, log_state.sequence)
        if state_machine.late_updates:
            merger = LateUpdateMerger(connection, state_machine, self._ttl_s)
            merger.merge_updates(site.get_history_cutoff(state_machine.now))
        return errors

    def _add_new_devices(self, connection: Connection, site: Site, batch: UpdateBatch) -> None:
        """Cache each unknown device that has a fix in `batch`. Raises `Conflict` above the key's quota."""
        new_devices: dict[str, TrackedDevice] = {}
        for update in batch.updates:
            if update.fix and (key := normalize_label(update.device)) not in self._devices:
                new_devices.setdefault(key, TrackedDevice(update.device, batch.key_id, PresenceState()))
        if not new_devices or batch.key_id == RECEIVERS_KEY_ID:
            return
        if batch.key_id not in self._device_counts:
            self._device_counts[batch.key_id] = last_fixes.count_devices_for_key(
                connection, site.id, batch.key_id
            )
        if self._device_counts[batch.key_id] + len(new_devices) > MAX_DEVICES_PER_KEY:
            raise Conflict(
                f"device: this key would exceed the limit of {MAX_DEVICES_PER_KEY:,} devices in this "
                "site; erase unused devices or use another key"
            )
        self._device_counts[batch.key_id] += len(new_devices)
        self._devices |= new_devices

    def _resume_from_history(self, connection: Connection, site: Site, batch: UpdateBatch) -> None:
        """Start each device whose first updates in `batch` are older than `ttl_s` at its latest stored fix.

        An expired device keeps its history, relative to which such updates can be late.
        """
        if not site.history_days:
            return
        expired_keys = {
            normalize_label(update.device)
            for update in batch.updates
            if (update.measured_at or math.inf) < batch.received_at - self._ttl_s
        }
        for key in expired_keys:
            if (device := self._devices.get(key)) and not device.state.time:
                device.state.time = history.get_latest_fix_time(connection, site.id, key)


def _drop_erased_updates(
    connection: Connection, site: Site, log_state: LogState, batches: Sequence[UpdateBatch]
) -> Sequence[UpdateBatch]:
    """Return `batches` without the updates that were received before their device was erased."""
    oldest_received_at = min(batch.received_at for batch in batches)
    if log_state.last_erased_at < oldest_received_at:
        return batches
    erasure_times = last_fixes.get_erasure_times(connection, site.id, oldest_received_at)
    return [
        batch._replace(
            updates=[
                update
                for update in batch.updates
                if batch.received_at > erasure_times.get(hash_device_name(update.device), 0)
            ]
        )
        for batch in batches
    ]


def create_state_machine(
    site: Site, log_state: LogState, accepting_since: float = 0.0
) -> PresenceStateMachine:
    """Return a state machine whose event ids continue the site's log. The caller holds the site's lock."""
    return PresenceStateMachine(site, log_state.get_next_event_id(), time.time(), accepting_since)


def save_presence_changes(
    connection: Connection,
    state_machine: PresenceStateMachine,
    changed_devices: Mapping[str, TrackedDevice],
    sequence: int,
) -> None:
    """Store `changed_devices`, keyed by normalized name, and the outputs of `state_machine`."""
    site, visits = state_machine.site, state_machine.visits
    last_fixes.upsert_devices(
        connection,
        [encode_device_row(site.id, key, device, sequence) for key, device in changed_devices.items()],
    )
    events.append_events(connection, site.id, state_machine.events)
    history.insert_fixes(connection, site.id, state_machine.fixes)
    # A site without history stores only open visits.
    ended_ids = (
        [] if site.history_days else [visit.id for visit in visits.values() if visit.left_at is not None]
    )
    history.delete_visits(connection, site.id, ended_ids)
    history.upsert_visits(connection, site.id, [visits[visit_id] for visit_id in visits.keys() - ended_ids])

"""The presence state machine: turns position updates into device state, events, visits and history."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from radiomap.domain.devices.device import StoredFix, StoredPosition, make_stored_position
from radiomap.domain.devices.event import Area, Event, EventType, ExitReason, Visit
from radiomap.domain.fix import Fix, NoFix
from radiomap.domain.sites.site import Site
from radiomap.domain.validation import normalize_label
from radiomap.positioning.estimator import Estimator
from radiomap.positioning.tracking.track import TRACK_TIMEOUT_S
from radiomap.positioning.tracking.tracker import OverruledFix, Tracker, TrackerInput
from radiomap.services.devices.area_changes import AreaChange
from radiomap.services.devices.device_state import OpenVisit, PresenceState, TrackedDevice
from radiomap.services.devices.geofences import (
    SPARSE_UPDATE_INTERVAL_S,
    contradicts_geofences,
    update_geofence_states,
)
from radiomap.services.devices.position_update import PositionUpdate, UpdateBatch
from radiomap.services.devices.rest_detection import RestState
from radiomap.services.devices.timeline import TimedUpdate, Timeline, assign_times, drop_retries

# A device leaves its areas after this many consecutive no-fixes. One or two can be a bad scan or an elevator.
NO_FIX_EXIT_THRESHOLD = 3
# Inconclusive no-fixes change nothing for this long, which is longer than a router takes to restart.
INCONCLUSIVE_TIMEOUT_S = 300.0
# A scan with no newer reading than this was cached, so its fix is dated by its readings.
MAX_SCAN_AGE_S = 30.0
# Maximum growth of the estimated clock lag, in seconds per second, so that a delayed upload is not
# mistaken for a slow clock.
MAX_CLOCK_DRIFT_RATE = 0.1


class LateUpdates(NamedTuple):
    """The updates of one batch that precede the current state of `device`, in time order."""

    device: TrackedDevice
    entries: list[TimedUpdate]
    estimator: Estimator | None


@dataclass
class PresenceStateMachine:
    """Applies the position updates of one site to its devices.

    It reads no clock and does no I/O: equal arguments, device state and updates give equal results. The
    results are the devices' new state, written to each `TrackedDevice`, and the last four fields.
    """

    site: Site
    next_event_id: int
    # The server's clock.
    now: float = math.inf
    # When the server began accepting updates. Silence before then does not count toward `away_after_s`.
    accepting_since: float = 0.0
    # In revision order. They apply to the fixes of radio maps that were built before them.
    area_changes: Sequence[AreaChange] = ()
    events: list[Event] = field(default_factory=list)
    # The visits that began or ended, by id.
    visits: dict[int, Visit] = field(default_factory=dict)
    # New history rows.
    fixes: list[StoredFix] = field(default_factory=list)
    late_updates: list[LateUpdates] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._tracker = Tracker(self.site.origin)
        self._origin_repr = repr(self.site.origin)

    def set_estimator(self, estimator: Estimator | None) -> None:
        """Set the source of the room and zones of a fix that the tracker derives from its position."""
        is_outdated = estimator and self.area_changes and estimator.revision < self.area_changes[-1].revision
        self._tracker.estimator = None if is_outdated else estimator

    def apply_batch(
        self, devices: Mapping[str, TrackedDevice], batch: UpdateBatch
    ) -> dict[str, TrackedDevice]:
        """Apply the updates of `batch` whose normalized name is in `devices`. Return the changed devices."""
        self.set_estimator(batch.estimator)
        updates_by_key = defaultdict(list)
        for update in batch.updates:
            updates_by_key[normalize_label(update.device)].append(update)
        changed_devices, live_entries = {}, []
        for key, updates in updates_by_key.items():
            if device := devices.get(key):
                live, late = self._order_updates(device, updates, batch.received_at)
                live_entries += [(entry, device) for entry in live]
                if late:
                    self.late_updates.append(LateUpdates(device, late, batch.estimator))
                    device.update_received_at = max(device.update_received_at, batch.received_at)
                if live or late:
                    changed_devices[key] = device
        for entry, device in sorted(live_entries, key=lambda pair: pair[0].time):
            self.apply_update(device, entry, batch.received_at)
        return changed_devices

    def _order_updates(
        self, device: TrackedDevice, updates: list[PositionUpdate], received_at: float
    ) -> tuple[list[TimedUpdate], list[TimedUpdate]]:
        state = device.state
        if state.timeline is None:
            state.timeline = Timeline(watermark=min(state.time, received_at))
        new_updates = drop_retries(state.timeline, updates)
        # An arrival in the future is by another replica's clock, which is no evidence of order.
        is_overtaken = received_at < device.update_received_at <= self.now
        return assign_times(state.timeline, new_updates, received_at, state.time, is_overtaken)

    def apply_update(self, device: TrackedDevice, entry: TimedUpdate, received_at: float) -> None:
        """Apply `entry`, which is the newest update of `device`."""
        state, (time, update) = device.state, entry
        if _repeats_cached_scan(state, update):
            return
        silence_s = interval_s = time - state.time
        if device.update_received_at < self.accepting_since:
            silence_s = min(silence_s, received_at - self.accepting_since)
        _record_arrival(device, update, received_at)
        if device.is_present and silence_s > (self.site.away_after_s or math.inf):
            self.mark_absent(device, "silent")
        state.time, state.readings_checksum, state.scan_age_s = (
            time,
            update.readings_checksum,
            update.scan_age_s,
        )
        if fix := self._update_track(state, update):
            self._apply_fix(device, update, fix, interval_s)
            device.measured_at = min(time, received_at)
            if update.scan_age_s > MAX_SCAN_AGE_S and update.steps is None:
                device.measured_at -= update.scan_age_s
        elif device.is_registered and not device.fix_received_at:
            # As for an unregistered device, presence begins with the first fix.
            return
        else:
            self._apply_no_fix(device, update)
        if fix or update.site_evidence == "inside":
            device.fix_received_at = received_at

    def mark_absent(self, device: TrackedDevice, reason: ExitReason) -> None:
        """End all visits of `device` at the time of its last update, and discard its track."""
        self.set_areas(device, [], device.state.time, reason)
        device.is_present = False
        device.state.discard_location()

    def apply_area_change(self, device: TrackedDevice, change: AreaChange) -> None:
        """Rename the areas of `device` without events, and exit those that no longer exist."""
        state = device.state
        device.position = change.convert_position(device.position)
        state.track = state.track and change.convert_track(state.track)
        state.geofences = change.convert_geofences(state.geofences, device.position)
        for visit in state.open_visits:
            visit.area = change.renames.get(visit.area, visit.area)
        if device.is_present:
            self.set_areas(device, self._list_areas(device), max(self.now, state.time), "site_changed")

    def _update_track(self, state: PresenceState, update: PositionUpdate) -> Fix | NoFix:
        """Return the tracked result of `update`. An already tracked fix restarts the server's track."""
        track = None if update.is_tracked or state.origin_repr != self._origin_repr else state.track
        fix, estimator = update.fix, self._tracker.estimator
        for change in self.area_changes:
            if fix and update.fix and update.fix.revision < change.revision:
                fix = change.convert_fix(fix)
        # An update stores no reason for a no-fix. The tracker replaces the first of these, never the second.
        scan_result = fix or NoFix(
            "track_lost" if update.has_only_steps else "outside_survey",
            estimator.revision if estimator else 0,
        )
        track, result = self._tracker.update(track, TrackerInput(state.time, scan_result, update.steps))
        # A no-fix that does not advance the track leaves it in place.
        if track or result:
            state.track, state.origin_repr = track, self._origin_repr
        return result

    def _apply_fix(self, device: TrackedDevice, update: PositionUpdate, fix: Fix, interval_s: float) -> None:
        state, previous = device.state, device.position
        device.position = make_stored_position(fix, update.in_degrees)
        has_moved, is_outlier = _update_rest_state(device, previous, update, fix, interval_s)
        position = device.position
        is_overruled = type(fix) is OverruledFix and not update.is_overruled
        # Zones that the tracker derives from the position are unknown without an estimator.
        has_unknown_zones = self._tracker.estimator is None and (is_overruled or update.fix is None)
        if has_unknown_zones or is_outlier:
            position.zones, position.revision = previous.zones, position.revision or previous.revision
        # A scan on another floor is no evidence for or against a zone, although it can move the position.
        elif (fix.zones or state.geofences) and not is_overruled and not update.is_overruled:
            state.geofences = update_geofence_states(state.geofences, fix, interval_s, has_moved)
        if self.site.history_days:
            self.fixes.append(StoredFix(device.name, state.time, position))
        self.set_areas(device, self._list_areas(device), state.time, self._get_exit_reason(previous))
        device.is_present, state.no_fix_count, state.outside_count = True, 0, 0

    def _get_exit_reason(self, previous: StoredPosition) -> ExitReason:
        """Return the reason for leaving the areas of `previous` after a new fix."""
        # Replacing the survey can remove a room or floor without an `AreaChange`.
        estimator, labels = self._tracker.estimator, previous.labels
        return "site_changed" if estimator and any(labels) and not estimator.has_labels(*labels) else "moved"

    def _apply_no_fix(self, device: TrackedDevice, update: PositionUpdate) -> None:
        state = device.state
        if update.has_only_steps and not state.track and state.time - device.measured_at <= TRACK_TIMEOUT_S:
            # The last fix started no track, as with classic kNN. Steps alone do not contradict it.
            return
        if state.rest and update.tag_scan and state.rest.matches_scan(update.tag_scan):
            return
        state.no_fix_count += 1
        if update.site_evidence == "inside":
            state.outside_count, state.last_inside_time = 0, state.time
            if not device.is_present or state.no_fix_count >= NO_FIX_EXIT_THRESHOLD:
                self._enter_unknown_room(device)
            return
        state.outside_count += update.site_evidence == "outside"
        has_timed_out = (
            state.no_fix_count >= NO_FIX_EXIT_THRESHOLD
            and state.time - max(device.measured_at, state.last_inside_time) > INCONCLUSIVE_TIMEOUT_S
        )
        if device.is_present and (state.outside_count >= NO_FIX_EXIT_THRESHOLD or has_timed_out):
            self.mark_absent(device, "no_fix")

    def _enter_unknown_room(self, device: TrackedDevice) -> None:
        """Make `device` present in no room or zone. It keeps its last floor unless it has been absent."""
        if device.is_present:
            device.position = replace(device.position, room=None, room_confidence=None, zones=[])
        else:
            device.position = StoredPosition(revision=device.position.revision)
            device.measured_at = device.state.time
        device.is_present = True
        device.state.discard_location()
        self.set_areas(device, self._list_areas(device), device.state.time, "no_fix")

    def _list_areas(self, device: TrackedDevice) -> list[Area]:
        """Return the areas that the present `device` is in, from the outermost to the innermost."""
        building, floor, room = device.position.labels
        areas = [Area("site", self.site.slug)]
        if floor:
            areas.append(Area("floor", floor, floor, building))
        if room:
            areas.append(Area("room", room, floor, building))
        areas += [geofence.area for geofence in device.state.geofences if geofence.is_inside]
        return areas

    def set_areas(self, device: TrackedDevice, areas: list[Area], at: float, reason: ExitReason) -> None:
        """End the visits that are not in `areas`, innermost first, then begin the new ones."""
        open_visits = {visit.area: visit for visit in device.state.open_visits}
        for area, visit in reversed(open_visits.items()):
            if area not in areas:
                self._emit_event("exit", area, device, at, reason)
                left_at = max(at, visit.entered_at)
                last_seen_at = min(max(device.measured_at, visit.entered_at), left_at)
                self.visits[visit.visit_id] = Visit(
                    visit.visit_id, area, device.name, visit.entered_at, left_at, last_seen_at
                )
        for area in areas:
            if area not in open_visits:
                open_visits[area] = OpenVisit(area, self.next_event_id, at)
                self.visits[self.next_event_id] = Visit(self.next_event_id, area, device.name, at)
                self._emit_event("enter", area, device, at)
        device.state.open_visits = [open_visits[area] for area in areas]

    def _emit_event(
        self,
        event_type: EventType,
        area: Area,
        device: TrackedDevice,
        at: float,
        reason: ExitReason | None = None,
    ) -> None:
        self.events.append(Event(self.next_event_id, event_type, area, device.name, at, reason))
        self.next_event_id += 1


def _update_rest_state(
    device: TrackedDevice, previous: StoredPosition, update: PositionUpdate, fix: Fix, interval_s: float
) -> tuple[bool, bool]:
    """Add a sparse tag scan to the rest state. Return (whether the tag moved, whether `fix` is an outlier).

    An outlier on another floor resets `device.position` to `previous`, and discards the track.
    """
    state = device.state
    if update.tag_scan is None or interval_s <= SPARSE_UPDATE_INTERVAL_S:
        state.rest = None
        return False, False
    if state.rest is None:
        state.rest = RestState([update.tag_scan.readings])
        return False, False
    is_same_floor = device.position.labels[:2] == previous.labels[:2]
    contradicts_areas = not is_same_floor or contradicts_geofences(state.geofences, fix)
    has_moved = state.rest.add_scan(update.tag_scan, contradicts_areas)
    is_outlier = contradicts_areas and not has_moved
    if is_outlier and not is_same_floor:
        device.position, state.track = replace(previous), None
    return has_moved, is_outlier


def _repeats_cached_scan(state: PresenceState, update: PositionUpdate) -> bool:
    """Return whether `update` has only the readings of the previous one, which have aged since."""
    return (
        update.scan_age_s > state.scan_age_s
        and update.readings_checksum == state.readings_checksum
        and update.steps is None
    )


def _record_arrival(device: TrackedDevice, update: PositionUpdate, received_at: float) -> None:
    """Update the device's last arrival time and its estimated clock lag."""
    if update.measured_at is not None:
        lag_s, previous_lag_s = received_at - update.measured_at, device.state.clock_lag_s
        elapsed_s = max(received_at - device.update_received_at, 0)
        device.state.clock_lag_s = (
            lag_s if previous_lag_s is None else min(lag_s, previous_lag_s + MAX_CLOCK_DRIFT_RATE * elapsed_s)
        )
    device.update_received_at = max(device.update_received_at, received_at)

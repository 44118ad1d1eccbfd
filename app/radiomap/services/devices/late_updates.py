"""Merges late updates into a device's history, and recomputes its visits over the period that they cover.

A second state machine replays the period's stored fixes together with the late updates. Its visits replace
the stored ones, and its events are discarded: the log records what was known at the time.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import count

from radiomap.domain.devices.device import StoredFix, StoredPosition
from radiomap.domain.devices.event import Area, EventFilter, Visit
from radiomap.domain.fix import Fix, ZoneProbability
from radiomap.domain.sites.floor import FloorId
from radiomap.services.devices.area_changes import AreaChange
from radiomap.services.devices.device_state import PresenceState, TrackedDevice
from radiomap.services.devices.geofences import GeofenceState
from radiomap.services.devices.position_update import PositionUpdate
from radiomap.services.devices.presence import LateUpdates, PresenceStateMachine
from radiomap.services.devices.timeline import TimedUpdate
from radiomap.storage import zones
from radiomap.storage.database import Connection
from radiomap.storage.devices import history, write_log
from radiomap.storage.devices.history import Period

# The stored fixes that are replayed on each side of the late ones, so that debouncing has converged.
CONTEXT_FIX_COUNT = 4
# Late updates further apart are merged separately, so that the history between them is not replayed.
MAX_RUN_GAP_S = 3600.0


class LateUpdateMerger:
    """Merges the late updates of `state_machine`, whose own results are already stored.

    A device is absent after `ttl_s` without a fix, whatever the site's presence timeout.
    """

    def __init__(self, connection: Connection, state_machine: PresenceStateMachine, ttl_s: float) -> None:
        self._connection = connection
        self._state_machine = state_machine
        site = state_machine.site
        self._site = replace(site, away_after_s=min(site.away_after_s or ttl_s, ttl_s))
        self._visit_ids = count(state_machine.next_event_id)

    def merge_updates(self, history_cutoff: float) -> None:
        """Merge the late updates from the epoch time `history_cutoff` on."""
        for late in self._state_machine.late_updates:
            for run in _split_runs([entry for entry in late.entries if entry.time >= history_cutoff]):
                self._merge_run(late._replace(entries=run))
        if (last_id := next(self._visit_ids) - 1) >= self._state_machine.next_event_id:
            write_log.reserve_ids(self._connection, self._site.id, last_id)

    def _merge_run(self, late: LateUpdates) -> None:
        connection, site_id, name = self._connection, self._site.id, late.device.name
        stored_fixes = history.list_fixes_around(
            connection, site_id, name, Period(late.entries[0].time, late.entries[-1].time), CONTEXT_FIX_COUNT
        )
        stored_times = {fix.measured_at for fix in stored_fixes}
        entries = [entry for entry in late.entries if entry.time not in stored_times]
        if not entries:
            return
        first_time, last_time = entries[0].time, entries[-1].time
        start = max((time for time in stored_times if time < first_time), default=first_time)
        end = max([last_time, *stored_times])
        if end == last_time:
            end = max(end, late.device.state.time)
        replay_period = Period(min([start, *stored_times]), end)
        old_visits = list(history.iter_visits(connection, site_id, EventFilter(name), replay_period))
        entries += map(self._convert_stored_fix, stored_fixes)
        replay = self._replay_updates(late._replace(entries=entries), old_visits, replay_period)
        history.insert_fixes(
            connection, site_id, [fix for fix in replay.fixes if fix.measured_at not in stored_times]
        )
        history.delete_visits(connection, site_id, [visit.id for visit in old_visits])
        new_visits = splice_visits(
            old_visits, list(replay.visits.values()), Period(start, end), self._visit_ids
        )
        history.upsert_visits(connection, site_id, new_visits)

    def _replay_updates(
        self, late: LateUpdates, old_visits: list[Visit], period: Period
    ) -> PresenceStateMachine:
        """Return a new state machine that has applied `late.entries`, which span `period`."""
        replay = PresenceStateMachine(self._site, 0, area_changes=self._state_machine.area_changes)
        replay.set_estimator(late.estimator)
        geofences = [
            GeofenceState(visit.area.name, visit.area.building, visit.area.floor, True, False)
            for visit in old_visits
            if visit.area.kind == "zone" and _covers(visit, period.since)
        ]
        device = TrackedDevice(late.device.name, "", PresenceState(time=period.since, geofences=geofences))
        # No-fixes are not stored, so visits supply their exits and entries, and the gaps that they filled.
        fix_times = {time for time, update in late.entries if update.fix}
        exits = [
            (visit.left_at, visit.area)
            for visit in old_visits
            if visit.left_at is not None and visit.left_at <= period.until and visit.left_at not in fix_times
        ]
        site_visits = [visit for visit in old_visits if visit.area.kind == "site"]
        site_without_timeout = replace(self._site, away_after_s=None)
        items: list[tuple[float, PositionUpdate | Area]] = [*late.entries, *exits]
        inside_no_fix = PositionUpdate(device.name, None, None, 0, site_evidence="inside")
        items += [
            (visit.entered_at, inside_no_fix)
            for visit in site_visits
            if visit.entered_at > period.since and visit.entered_at not in fix_times
        ]
        for time, item in sorted(items, key=lambda pair: pair[0]):
            if isinstance(item, Area):
                _replay_exit(replay, device, item, time)
                continue
            index = bisect_right(site_visits, device.state.time, key=lambda visit: visit.entered_at)
            was_present = index > 0 and time <= (site_visits[index - 1].left_at or math.inf)
            replay.site = site_without_timeout if was_present else self._site
            replay.apply_update(device, TimedUpdate(time, item), time)
        return replay

    def _convert_stored_fix(self, stored_fix: StoredFix) -> TimedUpdate:
        revision = stored_fix.position.revision
        for change in self._area_changes:
            if revision < change.revision:
                stored_fix = stored_fix._replace(position=change.convert_position(stored_fix.position))
        fields = stored_fix.to_timed_json(self._site.origin)
        fix = Fix(**{name: fields[name] for name in StoredPosition.__struct_fields__})  # type: ignore[literal-required]
        floor = FloorId(fix.building, fix.floor)
        fix.zones = tuple(
            ZoneProbability(zone["name"], zone["confidence"], *zone_floor)
            for zone in stored_fix.position.zones
            for zone_floor in self._zone_floors.get(zone["name"], ())
            if zone_floor.covers(floor)
        )
        return TimedUpdate(stored_fix.measured_at, PositionUpdate(stored_fix.device, None, fix, 0, True))

    @cached_property
    def _area_changes(self) -> list[AreaChange]:
        """All that are retained, since history rows keep the names under which they were stored."""
        return [
            AreaChange.decode(*row) for row in write_log.list_area_changes(self._connection, self._site.id, 0)
        ]

    @cached_property
    def _zone_floors(self) -> dict[str, list[FloorId]]:
        """The floors of the site's zones by name, which a history row does not store."""
        return zones.get_floors_by_zone_name(self._connection, self._site.id)


def _replay_exit(replay: PresenceStateMachine, device: TrackedDevice, area: Area, time: float) -> None:
    state = device.state
    state.time = time
    if area.kind == "site":
        replay.mark_absent(device, "no_fix")
    else:
        state.geofences = [geofence for geofence in state.geofences if geofence.area != area]
        replay.set_areas(
            device, [visit.area for visit in state.open_visits if visit.area != area], time, "no_fix"
        )


def _split_runs(entries: Sequence[TimedUpdate]) -> list[list[TimedUpdate]]:
    runs: list[list[TimedUpdate]] = []
    for entry in entries:
        if not runs or entry.time - runs[-1][-1].time > MAX_RUN_GAP_S:
            runs.append([])
        runs[-1].append(entry)
    return runs


def _covers(visit: Visit, time: float) -> bool:
    """Return whether the device was in the area of `visit` once its update at `time` was applied."""
    return visit.entered_at <= time and (
        visit.left_at is None or visit.left_at > time or visit.last_seen_at == time
    )


def splice_visits(
    old_visits: Sequence[Visit], replayed_visits: Sequence[Visit], period: Period, visit_ids: Iterator[int]
) -> list[Visit]:
    """Return one device's `old_visits` outside `period`, joined to its `replayed_visits` inside it.

    The part of a visit after `period` keeps its id, to which the device's state refers while it is open.
    """
    start, end = period
    heads: dict[Area, Visit] = {visit.area: visit for visit in old_visits if _covers(visit, start)}
    tails: dict[Area, Visit] = {visit.area: visit for visit in old_visits if _covers(visit, end)}
    visits = [visit for visit in old_visits if visit.entered_at <= start and not _covers(visit, start)]
    for visit in replayed_visits:
        if visit.entered_at <= start:
            if not _covers(visit, start):
                continue
            head = heads.pop(visit.area, None)
            visit = visit._replace(entered_at=head.entered_at if head else start)
        if visit.left_at is not None:
            visits.append(visit._replace(id=next(visit_ids)))
        elif tail := tails.pop(visit.area, None):
            visits.append(tail._replace(entered_at=visit.entered_at))
        else:
            visits.append(visit._replace(id=next(visit_ids), left_at=end, last_seen_at=end))
    visits += [
        head._replace(id=next(visit_ids), left_at=start, last_seen_at=start)
        for head in heads.values()
        if head.entered_at < start
    ]
    return visits + [tail._replace(entered_at=end) for tail in tails.values()]

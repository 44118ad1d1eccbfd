"""Properties of the presence state machine, and the agreement of server tracks with client-held tracks."""

import random
from copy import deepcopy
from dataclasses import replace
from itertools import islice, pairwise

import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from msgspec import msgpack

from radiomap.domain.devices.device import make_stored_position
from radiomap.domain.fix import Fix, ZoneProbability
from radiomap.domain.scans.observation import Observation
from radiomap.domain.scans.signals import Signals
from radiomap.domain.sites.site import Site
from radiomap.domain.sites.zone import Zone
from radiomap.positioning.estimator import Estimator, LocateOptions
from radiomap.positioning.survey.collector import SurveyCollector
from radiomap.positioning.tracking.batch import TrackedObservation, locate_observations
from radiomap.positioning.tracking.track import TRACK_TIMEOUT_S
from radiomap.positioning.uncertainty.confidence import Calibration
from radiomap.services.devices.device_state import PresenceState, TrackedDevice
from radiomap.services.devices.position_update import PositionUpdate, UpdateBatch
from radiomap.services.devices.presence import PresenceStateMachine
from radiomap.simulation.building import SimulatedBuilding, SimulatedPosition
from tests.support.position_updates import make_update

SITE = Site(1, "home", "Home", None, 0, 0, 0, b"", away_after_s=1000, history_days=1)
START_TIME, RECEIVED_AT = 1.7e9, 1.8e9

optional_fixes = st.none() | st.builds(
    Fix,
    floor=st.sampled_from([None, "1", "2"]),
    room=st.sampled_from([None, "a", "b"]),
    floor_confidence=st.floats(0.01, 0.999),
    room_confidence=st.floats(0.01, 0.999),
    zones=st.lists(st.builds(ZoneProbability, st.sampled_from("yz"), st.floats(0.1, 0.999)), max_size=2).map(
        tuple
    ),
)
timed_fixes = st.lists(st.tuples(st.floats(-50, 200), optional_fixes), max_size=30)


def make_device():
    return TrackedDevice("phone", "key", PresenceState())


def make_updates(entries):
    time = START_TIME
    return [make_update(fix, time := time + gap_s) for gap_s, fix in entries]


def apply_update(state_machine, device, update, estimator=None):
    state_machine.apply_batch({"phone": device}, UpdateBatch([update], RECEIVED_AT, "key", estimator))


@given(timed_fixes)
def test_entries_and_exits_of_each_area_alternate(entries):
    state_machine, device = PresenceStateMachine(replace(SITE, away_after_s=100), 1), make_device()
    for update in make_updates(entries):
        apply_update(state_machine, device, update)
    state_machine.mark_absent(device, "silent")
    events = state_machine.events
    if entries and entries[0][1]:
        assert events
    entered_areas = set()
    for event in events:
        assert (event.area in entered_areas) == (event.type == "exit") == (event.reason is not None)
        entered_areas ^= {event.area}
    assert not entered_areas
    assert [event.at for event in events] == sorted(event.at for event in events)
    assert all(
        visit.entered_at <= visit.last_seen_at <= visit.left_at for visit in state_machine.visits.values()
    )


@given(timed_fixes)
def test_results_depend_only_on_serialized_state_and_updates(entries):
    updates, state_machine, device = make_updates(entries), PresenceStateMachine(SITE, 1), make_device()
    original_updates = deepcopy(updates)
    for update in updates:
        apply_update(state_machine, device, update)
    assert updates == original_updates
    replayed_device, events, fixes = make_device(), [], []
    for update in updates:
        new_machine = PresenceStateMachine(SITE, len(events) + 1)
        replayed_device.state = msgpack.decode(msgpack.encode(replayed_device.state), type=PresenceState)
        apply_update(new_machine, replayed_device, update)
        events, fixes = events + new_machine.events, fixes + new_machine.fixes
    assert (events, fixes) == (state_machine.events, state_machine.fixes)
    # Compared as bytes, because a track without coordinates holds NaN.
    assert msgpack.encode(replayed_device) == msgpack.encode(device)


@pytest.fixture(scope="module")
def estimator():
    survey = SurveyCollector().add_scans(SimulatedBuilding(7).simulate_survey(3, rounds=1)).build_survey()
    zones = [Zone(f"x{x}", None, None, shapely.box(x, -9, x + 10, 99)) for x in range(0, 60, 10)]
    return Estimator.build(survey, Calibration(), revision=3, zones=zones)


def select_strongest_readings(signals, count):
    readings = sorted(zip(signals.rssi, signals.access_points, strict=True), reverse=True)[:count]
    return Signals([name for _, name in readings], [rssi for rssi, _ in readings])


def simulate_queries(seed):
    """A walk with steps-only entries, wrong floors, jumps, rejected scans and gaps that expire the track."""
    building, generator, time = SimulatedBuilding(7), random.Random(seed), START_TIME
    for previous, position in pairwise(
        islice(building.simulate_walk(seed % 3, 2), 40 * seed, 40 * seed + 150)
    ):
        scan = building.simulate_scan(position)
        wrong_floor = position._replace(floor=(position.floor + 1) % building.floor_count)
        candidates = [
            scan,
            None,
            building.simulate_scan(wrong_floor),
            # A scan of two readings has a low floor confidence, so the track overrules it.
            select_strongest_readings(building.simulate_scan(wrong_floor), 2),
            building.simulate_scan(building.sample_position(position.floor)),
            Signals(["unknown"], [-50.0]),
            Signals(scan.access_points, generator.sample(list(scan.rssi), len(scan.rssi))),
        ]
        (signals,) = generator.choices(candidates, [10, 4, 1, 3, 1, 1, 1])
        # With steps, only a client-held track replaces a scan of too few access points by a fix.
        has_steps = signals is None or (generator.random() < 0.7 and len(signals.rssi) > 1)
        time += generator.choices([2, 30, TRACK_TIMEOUT_S + 1], [40, 2, 1])[0]
        steps = building.simulate_steps(previous, position, 2) if has_steps else None
        yield Observation(signals, time, None, "phone", steps)


def locate_query(estimator, query, track=None):
    """Return the result, the new client-held track and the position update, as the service does."""
    observation = TrackedObservation(query.measured_at, query.signals, query.steps, track)
    batch, (new_track,) = locate_observations(estimator, [observation], LocateOptions())
    (result,) = batch.answers
    is_tracked = bool(track and new_track)
    query = query._replace(track=track and "token")
    return (
        result,
        new_track,
        PositionUpdate.from_observation(query, result, estimator, is_tracked),
    )


@pytest.mark.parametrize("seed", range(6))
def test_server_track_agrees_with_client_held_track(estimator, seed):
    client_machine, server_machine = (PresenceStateMachine(SITE, 1) for _ in range(2))
    client_device, server_device, track, overruled_count = make_device(), make_device(), None, 0
    for query in simulate_queries(seed):
        result, new_track, update = locate_query(estimator, query, track)
        apply_update(client_machine, client_device, update, estimator)
        apply_update(server_machine, server_device, locate_query(estimator, query)[2], estimator)
        if result:
            assert server_device.position == make_stored_position(result, in_degrees=False)
        overruled_count += update.is_overruled
        # The server discards the track of a device that has left.
        track = (new_track or track) if client_device.is_present else None
    assert overruled_count
    assert {event.area.kind for event in server_machine.events} == {"site", "floor", "room", "zone"}
    assert (server_machine.events, server_machine.fixes) == (client_machine.events, client_machine.fixes)


def test_zones_are_retained_without_estimator_while_no_scan_is_on_the_tracked_floor():
    zones = (ZoneProbability("ward", 0.9, None, "1"),)
    fix = Fix(0, 0, "1", accuracy_m=2, floor_confidence=0.99, zones=zones, revision=3)
    wrong_floor_fix = Fix(0, 0, "2", accuracy_m=2, floor_confidence=0.6, revision=3)
    updates = make_updates((2, fix) for fix in (fix, fix, wrong_floor_fix, wrong_floor_fix, None, None))
    for update in updates[-2:]:
        update.steps, update.has_only_steps = [], True
    state_machine, device = PresenceStateMachine(SITE, 1), make_device()
    for update in updates:
        apply_update(state_machine, device, update)
        assert (device.position.zones, device.position.revision) == ([{"name": "ward", "confidence": 0.9}], 3)
    assert [event.type for event in state_machine.events if event.area.kind == "zone"] == ["enter"]


def apply_observations(estimator, entries):
    """Apply (signals, steps, classic_k) entries 2 s apart to a server-tracked device, and return it."""
    state_machine, device = PresenceStateMachine(SITE, 1), make_device()
    for index, (signals, steps, classic_k) in enumerate(entries):
        time = START_TIME + 2 * index
        batch, _ = locate_observations(
            estimator, [TrackedObservation(time, signals, steps)], LocateOptions(classic_k=classic_k)
        )
        observation = Observation(signals, time, None, "phone", steps)
        update = PositionUpdate.from_observation(observation, batch.answers[0], estimator, False)
        apply_update(state_machine, device, update, estimator)
    return device


def test_three_rejected_scans_with_steps_mark_device_absent(estimator):
    inside = SimulatedBuilding(7).simulate_scan(SimulatedPosition(5, 4, 0)), [], 0
    outside = Signals(["a", "b", "c"], [-50.0, -60.0, -70.0]), [], 0
    assert apply_observations(estimator, [inside] * 2 + [outside] * 2).is_present
    assert not apply_observations(estimator, [inside] * 2 + [outside] * 3).is_present


def test_steps_after_classic_fix_keep_device_present_until_track_timeout(estimator):
    classic = SimulatedBuilding(7).simulate_scan(SimulatedPosition(5, 4, 0)), None, 3
    assert apply_observations(estimator, [classic] + [(None, [], 0)] * 5).is_present
    assert not apply_observations(estimator, [classic] + [(None, [], 0)] * 80).is_present

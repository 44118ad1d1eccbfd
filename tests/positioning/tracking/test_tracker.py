from copy import copy
from itertools import chain, islice

import pytest

from radiomap.domain.fix import Fix, NoFix
from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.step import Step
from radiomap.positioning.estimator import LocateOptions
from radiomap.positioning.tracking import kalman
from radiomap.positioning.tracking.batch import TrackedObservation, locate_observations, locate_path
from radiomap.positioning.tracking.track import TRACK_TIMEOUT_S, start_track
from radiomap.positioning.tracking.tracker import Tracker, TrackerInput
from radiomap.simulation.building import DEVICE_PROFILES, SimulatedBuilding, SimulatedPosition
from tests.support.estimators import FixEvaluation, build_calibrated_estimator, evaluate_scans

SCAN_INTERVAL_S = 2.0


def simulate_walks(building, walk_count, scan_count):
    return [
        [
            SurveyScan(
                building.get_location(position),
                building.simulate_scan(position, DEVICE_PROFILES[index % len(DEVICE_PROFILES)]),
            )
            for position in islice(
                building.simulate_walk(index % building.floor_count, SCAN_INTERVAL_S), scan_count
            )
        ]
        for index in range(walk_count)
    ]


def evaluate_tracks(estimator, walks):
    """Replay walks of equal length, each with its own track."""
    tracks, answers_by_time = [None] * len(walks), []
    for index, scans in enumerate(zip(*walks, strict=True)):
        observations = [
            TrackedObservation(index * SCAN_INTERVAL_S, scan.signals, None, track)
            for scan, track in zip(scans, tracks, strict=True)
        ]
        result, updated_tracks = locate_observations(estimator, observations, LocateOptions())
        tracks = [updated or track for updated, track in zip(updated_tracks, tracks, strict=True)]
        answers_by_time.append(result.answers)
    return FixEvaluation(list(chain(*walks)), list(chain(*zip(*answers_by_time, strict=True))))


def simulate_stationary_scans(building, position, scan_count):
    return [
        SurveyScan(building.get_location(position), building.simulate_scan(position))
        for _ in range(scan_count)
    ]


def test_tracking_reduces_walk_error_and_preserves_radius_coverage(estimator, building):
    walks = simulate_walks(building, 12, 60)
    single, tracked = evaluate_scans(estimator, list(chain(*walks))), evaluate_tracks(estimator, walks)
    assert tracked.errors_m.mean() < 0.97 * single.errors_m.mean()
    assert tracked.compute_coverage("accuracy_m") == pytest.approx(
        single.compute_coverage("accuracy_m"), abs=0.1
    )


def test_tracking_reduces_error_of_stationary_device(estimator, building):
    stationary_walks = [
        simulate_stationary_scans(building, building.sample_position(), 20) for _ in range(80)
    ]
    single, tracked = (
        evaluate_scans(estimator, list(chain(*stationary_walks))),
        evaluate_tracks(estimator, stationary_walks),
    )
    assert tracked.errors_m.mean() < 0.95 * single.errors_m.mean()


def test_tracking_halves_false_floor_and_room_transitions():
    building = SimulatedBuilding(seed=3, access_points_per_floor=5)
    estimator, walks = (
        build_calibrated_estimator(building.simulate_survey(3, rounds=1)),
        simulate_walks(building, 20, 80),
    )
    single, tracked = evaluate_scans(estimator, list(chain(*walks))), evaluate_tracks(estimator, walks)
    for label in ("floor", "room"):
        assert tracked.count_false_transitions(label) < single.count_false_transitions(label) / 2


@pytest.mark.parametrize(
    "destination",
    [SimulatedPosition(5, 4, 2), SimulatedPosition(50, 16, 0)],
    ids=["other floor", "same floor"],
)
def test_track_follows_jump_by_third_scan(estimator, building, destination):
    walk = simulate_stationary_scans(building, SimulatedPosition(5, 4, 0), 30) + simulate_stationary_scans(
        building, destination, 3
    )
    tracked = evaluate_tracks(estimator, [walk])
    assert tracked.match_labels("floor", "room")[-1]
    assert tracked.errors_m[-1] < 5


def test_overruled_scan_without_coordinates_keeps_position():
    track = start_track(Fix(3, 4, "1", accuracy_m=2, floor_confidence=0.99), 0)
    other_floor_fix = Fix(floor="2", room="loft", floor_confidence=0.6, room_confidence=0.6)
    _, fix = Tracker().update(track, TrackerInput(2, other_floor_fix))
    assert (fix.x, fix.y, fix.floor, fix.room) == (3, 4, "1", None)


def test_track_restarts_after_timeout(estimator, survey_scans):
    def locate_at(time, track):
        return locate_observations(
            estimator, [TrackedObservation(time, survey_scans[40].signals, None, track)], LocateOptions()
        )

    _, (track,) = locate_observations(
        estimator, [TrackedObservation(0, survey_scans[0].signals)], LocateOptions()
    )
    assert locate_at(2, track)[1] != locate_at(2, None)[1]
    assert locate_at(TRACK_TIMEOUT_S + 1, track)[1] == locate_at(TRACK_TIMEOUT_S + 1, None)[1]


@pytest.mark.parametrize(
    "interruption", [None, Fix(floor="2", room="b", floor_confidence=0.6, room_confidence=0.6)]
)
def test_repeated_uncertain_scans_do_not_raise_confidence(interruption):
    uncertain = Fix(floor="1", room="a", floor_confidence=0.4, room_confidence=0.2)
    track = start_track(uncertain, 0)
    for time in range(1, 20):
        track, _ = Tracker().update(track, TrackerInput(time, uncertain))
    _, fix = Tracker().update(track, TrackerInput(20, interruption or NoFix("track_lost"), []))
    assert (fix.room, fix.floor_confidence, fix.room_confidence) == ("a", 0.4, 0.2)


def test_track_of_another_state_version_restarts():
    first, second = (Fix(x, 0, "1", accuracy_m=2, floor_confidence=0.99) for x in (0, 3))
    track = start_track(first, 0)
    assert Tracker().update(track, TrackerInput(2, second))[1].x < 3
    track.version += 1
    assert Tracker().update(track, TrackerInput(2, second)) == (start_track(second, 2), second)


def test_update_and_predict_do_not_modify_their_arguments():
    scan_fix = Fix(1, 0, "2", accuracy_m=2, floor_confidence=0.6)
    track = start_track(Fix(0, 0, "1", accuracy_m=2, floor_confidence=0.99), 0)
    expected = copy(track), copy(scan_fix)
    Tracker().update(track, TrackerInput(2, scan_fix))
    Tracker().predict(track, 2, [Step(0, 90)])
    assert (track, scan_fix) == expected


def locate_simulated_path(estimator, building, positions):
    """Smooth one scan per position. None is a steps-only entry."""
    observations = [
        TrackedObservation(index * SCAN_INTERVAL_S, building.simulate_scan(position))
        if position
        else TrackedObservation(index * SCAN_INTERVAL_S, None, [])
        for index, position in enumerate(positions)
    ]
    return locate_path(estimator, observations, LocateOptions(best_effort=True))


@pytest.mark.parametrize("gap", [[], [None]], ids=["scans only", "after steps-only entry"])
def test_path_detects_jump_back_to_first_position_on_another_floor(estimator, building, gap):
    walk = [SimulatedPosition(x, 10, 0) for x in range(5, 50, 3)]
    upstairs = [SimulatedPosition(5, 10, 2)] * 4
    fixes = locate_simulated_path(estimator, building, walk + gap + upstairs)
    assert fixes[len(walk) - 1].x == pytest.approx(walk[-1].x, abs=5)
    assert fixes[-len(upstairs)].x == pytest.approx(5, abs=5)


def test_path_does_not_reset_at_floor_change_far_from_first_position(estimator, building, monkeypatch):
    controls, smooth_positions = [], kalman.smooth_positions
    monkeypatch.setattr(
        kalman, "smooth_positions", lambda *args: controls.extend(args[0]) or smooth_positions(*args)
    )
    walk = [SimulatedPosition(x, 10, 0) for x in range(5, 50, 3)]
    fixes = locate_simulated_path(estimator, building, [*walk, None, *[walk[-1]._replace(floor=2)] * 4])
    assert fixes[0].floor != fixes[-1].floor
    assert not any(control.resets_position for control in controls)


def test_path_follows_jump_on_one_floor_from_its_first_scan(estimator, building):
    positions = [SimulatedPosition(5, 4, 0)] * 20 + [SimulatedPosition(55, 16, 0)] * 3
    fixes = locate_simulated_path(estimator, building, positions)
    assert [fix.x for fix in fixes[-4:]] == pytest.approx([5, 55, 55, 55], abs=5)


@pytest.mark.parametrize("floor", ["1", "2"])
def test_path_ignores_two_consecutive_outliers(floor):
    correct = Fix(5, 4, "1", accuracy_m=2, floor_confidence=0.99)
    outlier = Fix(50, 16, floor, accuracy_m=4, floor_confidence=0.6)
    results = [correct] * 10 + [outlier] * 2 + [correct] * 10
    fixes = Tracker().smooth([TrackerInput(2 * index, result) for index, result in enumerate(results)])
    assert [fix.x for fix in fixes] == pytest.approx([5] * len(results), abs=3)


def test_overruled_scans_outside_the_gate_do_not_move_the_track():
    correct = Fix(5, 4, "1", accuracy_m=2, floor_confidence=0.99)
    outlier = Fix(50, 16, "2", accuracy_m=4, floor_confidence=0.6)
    track = None
    for index, result in enumerate([correct] * 8 + [outlier] * 2):
        track, fix = Tracker().update(track, TrackerInput(2 * index, result))
    assert (fix.floor, fix.x) == ("1", pytest.approx(5))

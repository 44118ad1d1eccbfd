import math

import pytest

from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.signals import Signals, signals_to_json
from radiomap.domain.sites.location import Location
from radiomap.positioning.estimator import Estimator
from radiomap.positioning.health.access_points import find_moving_access_points
from radiomap.positioning.health.drift import find_drift, find_relocated_access_points
from radiomap.positioning.health.live_counts import LiveScanCounter
from radiomap.positioning.health.mislabels import find_mislabels
from radiomap.positioning.radio_map.model import RadioMapModel
from radiomap.positioning.survey.collector import SurveyCollector
from radiomap.positioning.uncertainty.confidence import Calibration
from radiomap.simulation.building import DEVICE_PROFILES, SimulatedBuilding, SimulatedPosition
from tests.positioning.scans import make_survey_scan, map_readings, simulate_test_scans
from tests.support.estimators import build_calibrated_estimator


def assert_detected(flagged, injected, total_count):
    """Require a recall of at least 85% and a false positive rate of at most 1%."""
    flagged, injected = set(flagged), set(injected)
    assert len(flagged & injected) >= 0.85 * len(injected) > 0
    assert len(flagged - injected) <= 0.01 * (total_count - len(injected))


@pytest.mark.parametrize("seed", [1, 2])
def test_find_mislabels_detects_injected_label_errors(seed):
    """20 scans get another floor or an x offset of 20 m, and 5 are added with a distant room's label."""
    building = SimulatedBuilding(seed)
    scans = building.simulate_survey()
    rows = building.rng.choice(len(scans), 20, replace=False).tolist()
    for row in rows:
        x, y, *_, floor, _ = scans[row].location
        other_floor = SimulatedPosition(x, y, int(floor) % building.floor_count)
        shifted = SimulatedPosition((x + 20) % building.width_m, y, int(floor) - 1)
        scans[row] = scans[row]._replace(location=building.get_location(shifted if row % 2 else other_floor))
    for x in range(10, 15):
        rows.append(len(scans))
        location, signals = (
            building.get_location(SimulatedPosition(x + 32, 3, 0)),
            building.simulate_scan(SimulatedPosition(x, 3, 0)),
        )
        scans.append(scans[0]._replace(location=location, signals=signals))
    mislabels = find_mislabels(SurveyCollector().add_scans(scans).build_survey())
    assert_detected([mislabel.row_id for mislabel in mislabels], rows, len(scans))


@pytest.mark.parametrize("seed", [1, 2])
def test_find_moving_access_points_detects_injected_hotspots(seed):
    """One hotspot moves with the surveyor, and the other is at a different position on each floor."""
    building = SimulatedBuilding(seed)
    scans = building.simulate_survey()
    positions = [(8 + 20 * floor, building.sample_position(floor).y) for floor in range(building.floor_count)]
    for row, scan in enumerate(scans):
        readings = dict(zip(*scan.signals[:2], strict=True))
        if scan.survey == scans[0].survey:
            readings["carried"] = round(building.rng.normal(-42, 4))
        distance_m = math.dist(scan.location[:2], positions[int(scan.location.floor) - 1])
        if distance_m < 15:
            readings["relocated"] = round(building.rng.normal(-42 - 1.8 * distance_m, 3))
        scans[row] = scan._replace(signals=Signals(list(readings), list(readings.values())))
    flagged = [
        entry["bssid"]
        for entry in find_moving_access_points(
            RadioMapModel(SurveyCollector().add_scans(scans).build_survey())
        )
    ]
    assert_detected(flagged, ["carried", "relocated"], len(building.access_points) + 2)


@pytest.mark.parametrize("seed", [1, 2])
def test_find_drift_detects_injected_changes(seed):
    """Half of the top floor's access points are replaced, one is removed, and transient ones appear."""
    building, counter = SimulatedBuilding(seed), LiveScanCounter()
    estimator = build_calibrated_estimator(building.simulate_survey())
    renamed = {name: f"new-{name}" for name in building.access_points[-14::2]}
    removed, queries = building.access_points[3], []
    for index, scan in enumerate(simulate_test_scans(building, 900)):
        changed = map_readings(scan, lambda name, rssi: name != removed and (renamed.get(name, name), rssi))
        names, rssi, *_ = changed.signals
        queries.append(Signals([*names, f"transient-{index // 8}"], [*rssi, -65.0]))
    queries = [building.simulate_scan(building.sample_position()) for _ in range(100)] + queries
    counter.count_scans("phones", estimator, queries, estimator.locate(queries))

    drift = find_drift(list(counter.drain_counts(0)), estimator.survey.access_point_index_by_name, {})
    silent = [entry["bssid"] for entry in drift["silent_access_points"]]
    new = [entry["bssid"] for entry in drift["new_access_points"]]
    floors = [entry["floor"] for entry in drift["floors_to_resurvey"]]
    assert_detected(silent, [removed, *renamed], len(building.access_points))
    assert_detected(new, renamed.values(), len(renamed) + 900 // 8)
    assert_detected(floors, [str(building.floor_count)], building.floor_count)


def test_correct_survey_has_no_findings(estimator):
    assert find_mislabels(estimator.survey) == []
    assert find_moving_access_points(estimator.model) == []


def test_find_mislabels_detects_wrong_room_without_coordinates():
    scans = [make_survey_scan(-40 - step % 5, -70 + step % 3, -80, room="kitchen") for step in range(30)]
    scans += [make_survey_scan(-75 - step % 4, -45 - step % 3, -60, room="study") for step in range(30)]
    scans[7] = scans[7]._replace(location=Location(room="study"))
    assert find_mislabels(SurveyCollector().add_scans(scans).build_survey()) == [
        (7, Location(room="kitchen"))
    ]


def test_find_mislabels_detects_whole_visit_with_wrong_room(building):
    def simulate_visit(x, room, walk):
        positions = [
            SimulatedPosition(x + building.rng.uniform(-2, 2), building.rng.uniform(2, 6), 0)
            for _ in range(8)
        ]
        return [
            SurveyScan(Location(room=room), building.simulate_scan(position), survey=walk)
            for position in positions
        ]

    scans = [
        scan
        for x, room in zip(range(4, 40, 8), "abcde", strict=True)
        for scan in simulate_visit(x, room, room)
    ]
    assert find_mislabels(SurveyCollector().add_scans(scans).build_survey()) == []
    mislabels = find_mislabels(
        SurveyCollector().add_scans(scans + simulate_visit(4, "d", "wrong")).build_survey()
    )
    assert len(mislabels) >= 5
    assert all(row >= len(scans) and predicted_location.room == "a" for row, predicted_location in mislabels)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_find_drift_matches_silent_access_points_to_their_replacements(seed):
    building = SimulatedBuilding(seed)
    *swapped, removed, added = building.rng.choice(building.access_points, 6, replace=False).tolist()
    estimator = Estimator.build(
        SurveyCollector().add_scans(building.simulate_survey()).build_survey({added: None}), Calibration()
    )
    renamed = {name: f"new-{name}" for name in (*swapped, added)}
    scans = []
    for index in range(600):
        readings = signals_to_json(
            building.simulate_scan(building.sample_position(), DEVICE_PROFILES[index % len(DEVICE_PROFILES)])
        )
        readings = {renamed.get(name, name): rssi for name, rssi in readings.items() if name != removed}
        scans.append(Signals(list(readings), list(readings.values())))
    counter = LiveScanCounter()
    counter.count_scans("app", estimator, scans, estimator.locate(scans))

    drift = find_drift(list(counter.drain_counts(0)), estimator.survey.access_point_index_by_name, {})
    successors = {entry["bssid"]: entry["likely_successor"] for entry in drift["silent_access_points"]}
    assert successors == {name: renamed[name] for name in swapped} | {removed: None}


def test_find_mislabels_detects_area_mislabeled_together(survey_scans):
    scans = list(survey_scans)
    rows = [
        row
        for row, scan in enumerate(scans)
        if scan.survey == scans[0].survey and scan.location.x < 12 and row % 3
    ]
    for row in rows:
        scans[row] = scans[row]._replace(location=scans[row].location._replace(floor="3"))
    mislabels = find_mislabels(SurveyCollector().add_scans(scans).build_survey())
    assert_detected([mislabel.row_id for mislabel in mislabels], rows, len(scans))


def test_relocation_is_detected_after_days_of_normal_counts(building):
    moved, target = building.access_points[0], building.access_points[-1]
    survey = SurveyCollector().add_scans(building.simulate_survey()).build_survey({target: None})
    estimator, counter, counts = Estimator.build(survey, Calibration()), LiveScanCounter(), []
    for day, renamed in enumerate([{}, {}, {}, {moved: None, target: moved}]):
        assert find_relocated_access_points(counts, survey.access_point_index_by_name) == {}
        scans = [
            map_readings(
                scan, lambda name, rssi, renamed=renamed: (new := renamed.get(name, name)) and (new, rssi)
            ).signals
            for scan in simulate_test_scans(building, 600)
        ]
        counter.count_scans("app", estimator, scans, estimator.locate(scans))
        counts += counter.drain_counts(day)
    ((name, (_, floor)),) = find_relocated_access_points(counts, survey.access_point_index_by_name).items()
    assert (name, floor["floor"]) == (moved, "3")


def test_access_point_detected_only_by_room_scans_is_not_relocated(survey_scans, building):
    def simulate_later_scans(count):
        return [
            map_readings(scan, lambda name, rssi: (name + "b" * (name == building.access_points[3]), rssi))
            for scan in simulate_test_scans(building, count)
        ]

    rooms = [scan._replace(location=Location(room=scan.location.room)) for scan in simulate_later_scans(1000)]
    estimator = Estimator.build(
        SurveyCollector().add_scans(survey_scans + rooms).build_survey(), Calibration()
    )
    queries, counter = [scan.signals for scan in simulate_later_scans(600)], LiveScanCounter()
    counter.count_scans("app", estimator, queries, estimator.locate(queries))
    assert (
        find_relocated_access_points(
            list(counter.drain_counts(0)), estimator.survey.access_point_index_by_name
        )
        == {}
    )


def test_find_mislabels_detects_wrong_floor_when_all_floors_are_small(building):
    positions = [SimulatedPosition(2 + 1.5 * index, 4, floor) for floor in range(3) for index in range(9)]
    scans = [
        SurveyScan(building.get_location(position), building.simulate_scan(position))
        for position in positions
    ]
    scans.append(
        SurveyScan(
            building.get_location(SimulatedPosition(6, 4, 2)),
            building.simulate_scan(SimulatedPosition(6, 4, 0)),
        )
    )
    assert [
        mislabel.row_id for mislabel in find_mislabels(SurveyCollector().add_scans(scans).build_survey())
    ] == [27]

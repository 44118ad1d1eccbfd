"""Irregular surveys: a single walk, duplicate imports, and scattered room-only scans."""

from itertools import islice

import numpy as np
import pytest
from scipy.spatial import KDTree

from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.sites.location import Location
from radiomap.simulation.building import SURVEY_START_TIME, SimulatedPosition
from tests.positioning.scans import locate_signals, map_readings, simulate_test_scans
from tests.support.estimators import build_calibrated_estimator, evaluate_scans


def test_single_walk_survey_is_calibrated(building):
    def simulate_walk_scans(count):
        return [
            SurveyScan(
                building.get_location(position),
                building.simulate_scan(position),
                measured_at=SURVEY_START_TIME + 2 * step,
            )
            for step, position in enumerate(islice(building.simulate_walk(0, 2), count))
        ]

    survey = simulate_walk_scans(400)
    survey_tree = KDTree([scan.location[:2] for scan in survey])
    covered_scans = [
        scan for scan in simulate_walk_scans(800) if survey_tree.query(scan.location[:2])[0] <= 3
    ]
    evaluation = evaluate_scans(build_calibrated_estimator(survey), covered_scans, best_effort=False)
    assert evaluation.rejection_rate <= 0.02
    assert 0.55 <= evaluation.compute_coverage("accuracy_m") <= 0.85


def test_duplicates_under_another_walk_name_change_no_answer(estimator, survey_scans, building):
    duplicated_estimator = build_calibrated_estimator(
        survey_scans + [scan._replace(survey="again") for scan in survey_scans]
    )
    scans = [scan.signals for scan in simulate_test_scans(building, 100)]
    assert duplicated_estimator.locate(scans).answers == estimator.locate(scans).answers


def test_room_only_scans_remove_no_position(survey_scans, building):
    mixed = [
        scan if index % 10 else scan._replace(location=Location(room=scan.location.room))
        for index, scan in enumerate(survey_scans)
    ]
    evaluation = evaluate_scans(
        build_calibrated_estimator(mixed), simulate_test_scans(building, 300), best_effort=False
    )
    assert evaluation.rejection_rate <= 0.02
    assert not np.isnan(evaluation.get_values("x")).any()


def test_room_scans_after_access_point_replacement_remove_few_positions(survey_scans, building):
    replaced = set(building.access_points[::3])

    def simulate_later_scans(count):
        scans = simulate_test_scans(building, count)
        return [
            map_readings(scan, lambda name, rssi: (name + "b" * (name in replaced), rssi)) for scan in scans
        ]

    rooms = [
        scan._replace(location=Location(room=f"{scan.location.room} {index % 9}"))
        for index, scan in enumerate(simulate_later_scans(4000))
    ]
    evaluation = evaluate_scans(
        build_calibrated_estimator(survey_scans + rooms), simulate_later_scans(300), best_effort=False
    )
    assert np.isnan(evaluation.get_values("x")).mean() < 0.05


@pytest.mark.parametrize("differing_label", ["floor", "building"])
def test_room_is_not_confused_with_same_name_on_other_floor_or_building(
    survey_scans, building, differing_label
):
    def relabel_scan(scan):
        x, y, floor = scan.location.x, scan.location.y, scan.location.floor
        labels = {differing_label: floor, "room": "corridor"}
        location = Location(x, y, **labels) if floor == first_floor else Location(**labels)
        name_suffix = floor if differing_label == "building" else ""
        return map_readings(scan, lambda name, rssi: (name + name_suffix, rssi))._replace(location=location)

    first_floor = survey_scans[0].location.floor
    estimator = build_calibrated_estimator(map(relabel_scan, survey_scans))
    queries = [
        relabel_scan(scan)
        for scan in simulate_test_scans(building, 300)
        if scan.location.floor != first_floor
    ]
    fixes = [locate_signals(estimator, scan.signals) for scan in queries]
    assert np.mean([bool(fix) and getattr(fix, differing_label) != first_floor for fix in fixes]) > 0.95


def test_room_scans_without_building_remove_no_position(survey_scans, building):
    mixed = [
        scan._replace(
            location=scan.location._replace(
                **{"building": "A"} if index % 5 else {"x": None, "y": None, "building": None}
            )
        )
        for index, scan in enumerate(survey_scans)
    ]
    evaluation = evaluate_scans(
        build_calibrated_estimator(mixed), simulate_test_scans(building, 300), best_effort=False
    )
    assert not np.isnan(evaluation.get_values("x")).any()


def test_unsurveyed_room_is_rejected_or_has_low_confidence(building):
    def simulate_room_scans(x, count):
        positions = [
            SimulatedPosition(x + building.rng.uniform(-1, 1), building.rng.uniform(3, 5), 0)
            for _ in range(count)
        ]
        return list(map(building.simulate_scan, positions))

    estimator = build_calibrated_estimator(
        SurveyScan(Location(room=str(x)), signals)
        for x in (4, 12, 28, 36)
        for signals in simulate_room_scans(x, 30)
    )
    inside, outside = (
        [locate_signals(estimator, signals) for signals in simulate_room_scans(x, 50)] for x in (12, 20)
    )
    assert sum(bool(fix) and fix.room == "12" and fix.room_confidence > 0.5 for fix in inside) >= 48
    assert sum(not fix or fix.room_confidence < 0.5 for fix in outside) >= 40

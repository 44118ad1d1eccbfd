"""Partial scans: a reading that a device could not or did not report is censored, not absent."""

import pytest

from radiomap.domain.scans.signals import Signals
from radiomap.positioning.health.drift import find_drift
from radiomap.positioning.health.live_counts import LiveScanCounter
from radiomap.simulation.building import SimulatedBuilding
from tests.positioning.scans import keep_strongest_readings, map_readings, simulate_test_scans
from tests.support.estimators import build_calibrated_estimator, evaluate_scans


def assert_calibrated(evaluation):
    assert evaluation.rejection_rate <= 0.05
    assert 0.55 <= evaluation.compute_coverage("accuracy_m") <= 0.9
    assert evaluation.compute_coverage("accuracy95_m") >= 0.88


@pytest.mark.parametrize("count", [2, 3, 6])
def test_truncated_scans_are_calibrated(estimator, building, count):
    assert_calibrated(
        evaluate_scans(
            estimator,
            [keep_strongest_readings(scan, count) for scan in simulate_test_scans(building, 400)],
            best_effort=False,
        )
    )


def test_constant_rssi_scans_are_within_95_percent_radius(estimator, building):
    scans = [map_readings(scan, lambda name, _: (name, -80)) for scan in simulate_test_scans(building, 400)]
    evaluation = evaluate_scans(estimator, scans, best_effort=False)
    assert evaluation.rejection_rate <= 0.05
    assert evaluation.compute_coverage("accuracy95_m") >= 0.93


@pytest.mark.parametrize("prefix", ["", "ble:"], ids=["2.4 GHz", "beacons"])
def test_single_band_device_is_as_accurate_as_on_single_band_survey(building, survey_scans, prefix):
    detectable_names = {name: prefix + name for name in building.access_points[::2]}

    def assign_bands(scan):
        names, rssi, *_ = scan.signals
        frequencies = [2412 if name in detectable_names else 5180 for name in names]
        return scan._replace(
            signals=Signals([detectable_names.get(name, name) for name in names], rssi, None, frequencies)
        )

    def keep_detectable_readings(scan):
        return map_readings(
            scan, lambda name, rssi: name in detectable_names and (detectable_names[name], rssi)
        )

    scans = list(map(keep_detectable_readings, simulate_test_scans(building, 400)))
    evaluation = evaluate_scans(
        build_calibrated_estimator(map(assign_bands, survey_scans)), scans, best_effort=False
    )
    assert_calibrated(evaluation)
    assert (
        evaluation.errors_m.mean()
        < 1.1
        * evaluate_scans(
            build_calibrated_estimator(map(keep_detectable_readings, survey_scans)), scans
        ).errors_m.mean()
    )


def test_scans_without_ages_are_accepted_on_survey_with_ages():
    building = SimulatedBuilding(3, floor_count=1, rooms_per_row=16, access_points_per_floor=50)

    def add_cached_readings(scan):
        """Add stale readings from a random position."""
        cached_readings = dict(zip(*building.simulate_scan(building.sample_position())[:2], strict=True))
        readings = cached_readings | dict(zip(*scan.signals[:2], strict=True))
        ages = [100 if name in scan.signals.access_points else 30_000 for name in readings]
        return scan._replace(signals=Signals(list(readings), list(readings.values()), ages))

    estimator = build_calibrated_estimator(map(add_cached_readings, building.simulate_survey(spacing_m=3)))
    scans = [
        map_readings(add_cached_readings(scan), lambda *reading: reading)
        for scan in simulate_test_scans(building, 300)
    ]
    assert evaluate_scans(estimator, scans, best_effort=False).rejection_rate <= 0.05


@pytest.mark.parametrize("count", [3, 6])
def test_truncated_scans_raise_no_drift_finding(estimator, building, count):
    scans = [keep_strongest_readings(scan, count).signals for scan in simulate_test_scans(building, 1500)]
    counter = LiveScanCounter()
    counter.count_scans("tags", estimator, scans, estimator.locate(scans))
    drift = find_drift(list(counter.drain_counts(0)), estimator.survey.access_point_index_by_name, {})
    assert drift["live_fixes"] > 1400
    assert drift["silent_access_points"] == drift["floors_to_resurvey"] == []


def test_truncated_scans_reveal_failed_access_point(estimator, building):
    failed_name, counter = building.access_points[5], LiveScanCounter()
    remaining_scans = (
        map_readings(scan, lambda name, rssi: name != failed_name and (name, rssi))
        for scan in simulate_test_scans(building, 3000)
    )
    scans = [keep_strongest_readings(scan, 6).signals for scan in remaining_scans]
    counter.count_scans("tags", estimator, scans, estimator.locate(scans))
    drift = find_drift(list(counter.drain_counts(0)), estimator.survey.access_point_index_by_name, {})
    assert [entry["bssid"] for entry in drift["silent_access_points"]] == [failed_name]

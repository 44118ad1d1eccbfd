import pytest

from radiomap.domain.scans.signals import Signals
from radiomap.simulation.building import DeviceProfile, SimulatedPosition
from tests.positioning.scans import locate_signals, simulate_test_scans
from tests.support.estimators import build_calibrated_estimator, evaluate_scans

UNKNOWN_NAMES = [f"unknown-{index}" for index in range(12)]


@pytest.mark.parametrize("known_count", [0, 1, 2])
def test_scan_dominated_by_unknown_access_points_is_rejected(estimator, building, known_count):
    signals = Signals(
        [*UNKNOWN_NAMES, *building.access_points[:known_count]], [-60] * 12 + [-88] * known_count
    )
    assert locate_signals(estimator, signals).reason == "too_few_access_points"
    assert bool(locate_signals(estimator, signals, best_effort=True)) == (known_count > 0)


def test_added_access_points_alone_cause_no_rejection(estimator, building):
    scans = [
        scan._replace(
            signals=Signals([*scan.signals[0], *UNKNOWN_NAMES], [*scan.signals[1], *range(-55, -91, -3)])
        )
        for scan in simulate_test_scans(building, 300)
    ]
    assert evaluate_scans(estimator, scans, best_effort=False).rejection_rate <= 0.02


def test_most_scans_from_unsurveyed_floor_are_rejected(survey_scans, building):
    estimator = build_calibrated_estimator(scan for scan in survey_scans if scan.location.floor != "3")
    answers = [
        locate_signals(estimator, scan.signals) for scan in simulate_test_scans(building, 200, floor=2)
    ]
    assert sum(not answer and answer.reason == "outside_survey" for answer in answers) >= 100
    assert (
        evaluate_scans(
            estimator, simulate_test_scans(building, 200, floor=1), best_effort=False
        ).rejection_rate
        <= 0.02
    )


def test_scans_are_accepted_after_a_third_of_access_points_is_replaced(estimator, building):
    replaced_names = set(building.access_points[::3])
    scans = simulate_test_scans(building, 300)
    for index, scan in enumerate(scans):
        names, rssi, *_ = scan.signals
        scans[index] = scan._replace(
            signals=Signals([name + "-new" * (name in replaced_names) for name in names], rssi)
        )
    assert evaluate_scans(estimator, scans, best_effort=False).rejection_rate <= 0.02


def test_outdoor_scans_are_rejected_but_attenuated_device_is_accepted(estimator, building):
    def attenuate_scans(scans, attenuation_db):
        return [
            scan._replace(
                signals=Signals(scan.signals[0], [rssi - attenuation_db for rssi in scan.signals[1]])
            )
            for scan in scans
        ]

    assert (
        evaluate_scans(
            estimator, attenuate_scans(simulate_test_scans(building, 200), 10), best_effort=False
        ).rejection_rate
        <= 0.02
    )
    attenuated_profile = DeviceProfile("phone", rssi_offset_db=-12, sensitivity_dbm=-92)
    outdoor_scans = [
        building.simulate_scan(SimulatedPosition(x, -30, 0), attenuated_profile) for x in range(0, 56, 2)
    ]
    assert sum(not locate_signals(estimator, signals) for signals in outdoor_scans) >= 0.9 * len(
        outdoor_scans
    )


def test_best_effort_on_unsurveyed_floor_has_low_floor_confidence(survey_scans, building):
    estimator = build_calibrated_estimator(scan for scan in survey_scans if scan.location.floor != "3")
    assert (
        evaluate_scans(estimator, simulate_test_scans(building, 200, floor=2))
        .get_values("floor_confidence")
        .mean()
        < 0.5
    )

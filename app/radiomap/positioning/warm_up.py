"""Compile or load the Numba functions before the first request needs them."""

import shapely
from sklearn import set_config

from radiomap.domain.sites.zone import Zone
from radiomap.positioning.estimator import Estimator, LocateOptions
from radiomap.positioning.health.live_counts import LiveScanCounter
from radiomap.positioning.lateration import AccessPointLocator
from radiomap.positioning.survey.collector import SurveyCollector
from radiomap.positioning.survey.packing import MIN_PACKED_READING_COUNT, pack_signals
from radiomap.positioning.tracking.batch import TrackedObservation, locate_observations, locate_path
from radiomap.positioning.uncertainty.confidence import Calibration
from radiomap.simulation.building import SimulatedBuilding


def disable_finite_checks() -> None:
    """In the calling thread, skip scikit-learn's check for NaN, which costs more than a tree search."""
    set_config(assume_finite=True)


def warm_up_estimator() -> None:
    """Call every compiled path once. Compiles on an installation's first run, then loads the disk cache."""
    scans = SimulatedBuilding(floor_count=1, rooms_per_row=1).simulate_survey(spacing_m=4, rounds=1)
    scans = [
        scan._replace(signals=scan.signals._replace(distances_m=[5.0] * len(scan.signals.rssi)))
        for scan in scans
    ]
    survey = SurveyCollector().add_scans(scans).build_survey()
    zones = [Zone("all", None, None, shapely.box(0, 0, 9, 9))]
    locator = AccessPointLocator({scans[0].signals.access_points[0]: scans[0].location}, {}, None, zones)
    locator.locate(locator.select_readings([scans[0].signals], ())[0], 0, best_effort=True)
    estimator = Estimator.build(survey, Calibration(), zones=zones)
    names = [f"06:00:00:00:00:{index:02x}" for index in range(MIN_PACKED_READING_COUNT)]
    pack_signals(names, [-50.0] * len(names))
    signals = scans[0].signals._replace(ages_ms=[0.0] * len(scans[0].signals.rssi))
    estimator.locate([signals], LocateOptions(classic_k=1))
    result, (track,) = locate_observations(
        estimator, [TrackedObservation(0.0, signals)], LocateOptions(best_effort=True)
    )
    LiveScanCounter().count_scans("", estimator, [signals], result)
    locate_observations(estimator, [TrackedObservation(1.0, None, [], track)], LocateOptions())
    locate_path(
        estimator,
        [TrackedObservation(0.0, signals), TrackedObservation(1.0, signals)],
        LocateOptions(best_effort=True),
    )

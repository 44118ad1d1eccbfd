"""An incremental rebuild gives the same radio map as a full build."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from radiomap.positioning.estimator import Estimator, LocateOptions
from radiomap.positioning.radio_map import floor_maps
from radiomap.positioning.radio_map.model import RadioMapModel
from radiomap.positioning.survey.collector import SurveyCollector
from radiomap.positioning.uncertainty.confidence import Calibration
from radiomap.simulation.building import SimulatedBuilding
from tests.positioning.scans import make_survey_scan, map_readings, simulate_test_scans

BUILDINGS = [
    SimulatedBuilding(seed, floor_count=2, rooms_per_row=4, access_points_per_floor=6) for seed in range(2)
]
SCANS = [
    scan._replace(location=scan.location._replace(building=str(index)))
    for index, building in enumerate(BUILDINGS)
    for scan in building.simulate_survey(spacing_m=3, rounds=1)
]
QUERIES = [scan.signals for building in BUILDINGS for scan in simulate_test_scans(building, 20)]
# Each sorts before existing entries, so that reused floors must be reindexed.
ADDED_SCANS = [
    map_readings(SCANS[0], lambda name, rssi: ("00" + name[2:], rssi)),
    SCANS[1]._replace(location=SCANS[1].location._replace(floor="0")),
    SCANS[-1]._replace(location=SCANS[-1].location._replace(room="A cupboard"), survey="another"),
    SCANS[200],
]


def build_and_locate(survey, previous=None):
    estimator = Estimator.build(survey, Calibration(), previous=previous)
    return estimator.model, estimator.locate(QUERIES, LocateOptions(best_effort=True)).answers


@settings(max_examples=12)
@given(st.permutations(ADDED_SCANS), st.integers(1, len(SCANS)), st.booleans())
def test_incremental_build_gives_answers_of_full_build(added_scans, initial_count, has_exclusion):
    rules = {BUILDINGS[0].access_points[0]: None} if has_exclusion else {}
    collector, model = SurveyCollector(), None
    for batch in (SCANS[:initial_count], SCANS[initial_count:], *([scan] for scan in added_scans)):
        model, _ = build_and_locate(collector.add_scans(batch).build_survey(), model)
    fresh = SurveyCollector().add_scans((SCANS + ADDED_SCANS)[::-1]).build_survey(rules)
    assert build_and_locate(collector.build_survey(rules), model)[1] == build_and_locate(fresh)[1]


def test_write_refits_only_its_own_floor(monkeypatch):
    collector = SurveyCollector().add_scans(SCANS)
    fit_signal_model = floor_maps.fit_signal_model
    fit_calls = []
    model = RadioMapModel(collector.build_survey())
    monkeypatch.setattr(
        floor_maps, "fit_signal_model", lambda *arguments: fit_calls.append(1) or fit_signal_model(*arguments)
    )
    RadioMapModel(collector.add_scans(ADDED_SCANS[:1]).build_survey(), previous=model)
    assert len(fit_calls) == 1


def test_model_size_is_linear_for_identical_fingerprints():
    def compute_model_size(point_count):
        scans = (
            make_survey_scan(-50, -60, -70, x=index % 100, y=index // 100) for index in range(point_count)
        )
        return RadioMapModel(SurveyCollector().add_scans(scans).build_survey()).nbytes

    assert compute_model_size(16_000) < 4.5 * compute_model_size(4000)


def test_write_copies_no_readings_and_leaves_previous_survey_unchanged():
    collector = SurveyCollector().add_scans(SCANS)
    before = collector.build_survey()
    readings = before.gather_readings()
    after = collector.add_scans(ADDED_SCANS).build_survey({BUILDINGS[0].access_points[0]: None})
    assert np.shares_memory(before.reading_log.readings.rssi, after.reading_log.readings.rssi)
    assert all(map(np.array_equal, before.gather_readings(), readings, strict=True))

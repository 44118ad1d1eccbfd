import numpy as np
import pytest

from radiomap.domain.scans.signals import Signals
from radiomap.positioning.health import mislabels, screening
from radiomap.positioning.health.mislabels import find_mislabels
from radiomap.positioning.health.screening import VisitSampler
from radiomap.positioning.radio_map.model import RadioMapModel
from radiomap.positioning.survey.collector import SurveyCollector
from radiomap.simulation.building import SimulatedBuilding

VISIT_COUNT, VISIT_SIZE = 150, 20
# The first scans of these visits are recorded on another floor: one scan, a minority, a majority and all.
MISLABELED_COUNT_BY_VISIT = {0: 1, 1: 8, 2: 14, 3: VISIT_SIZE}
MISLABELED_ROWS = {
    visit * VISIT_SIZE + index for visit, count in MISLABELED_COUNT_BY_VISIT.items() for index in range(count)
}


@pytest.fixture(scope="module")
def survey():
    building = SimulatedBuilding(3)
    template, scans = building.simulate_survey()[0], []
    for _ in range(VISIT_COUNT):
        position = building.sample_position()
        other_position = position._replace(
            x=(position.x + building.width_m / 2) % building.width_m,
            floor=(position.floor + 1) % building.floor_count,
        )
        for _ in range(VISIT_SIZE):
            signals = building.simulate_scan(other_position if len(scans) in MISLABELED_ROWS else position)
            scans.append(template._replace(location=building.get_location(position), signals=signals))
    return SurveyCollector().add_scans(scans).build_survey()


def test_sampler_finds_all_positives_and_tests_few_scans(survey):
    tested_indices = []

    def find_mislabeled_scans(scan_indices):
        tested_indices.extend(scan_indices)
        return scan_indices[np.isin(survey.row_ids[scan_indices], list(MISLABELED_ROWS))]

    required_indices = np.arange(100, 120)
    positives = VisitSampler(survey).find_positives(
        np.arange(len(survey)), find_mislabeled_scans, required_indices
    )
    assert set(survey.row_ids[positives]) == MISLABELED_ROWS
    assert set(required_indices) <= set(tested_indices)
    assert len(set(tested_indices)) == len(tested_indices) < len(survey) / 3


def test_incomplete_scans_do_not_displace_mislabeled_scan_from_sample():
    """Each visit has one scan from another floor, then 4 with a quarter of their readings."""
    building = SimulatedBuilding(3)
    template, scans = building.simulate_survey()[0], []
    for _ in range(30):
        position = building.sample_position()
        other_position = position._replace(floor=(position.floor + 1) % building.floor_count)
        for index in range(VISIT_SIZE):
            names, rssi, *_ = building.simulate_scan(position if index else other_position)
            step = 4 if 1 <= index <= 4 else 1
            signals = Signals(names[::step], rssi[::step])
            scans.append(template._replace(location=building.get_location(position), signals=signals))
    survey = SurveyCollector().add_scans(scans).build_survey()
    positives = VisitSampler(survey).find_positives(
        np.arange(len(survey)), lambda indices: indices[survey.row_ids[indices] % VISIT_SIZE == 0]
    )
    assert len(positives) == 30


def test_screening_finds_same_mislabels_as_testing_every_scan(survey, monkeypatch):
    monkeypatch.setattr(mislabels, "MAX_BASELINE_SCANS_PER_FOLD", 30)
    screened_rows = {mislabel.row_id for mislabel in find_mislabels(survey)}
    monkeypatch.setattr(screening, "MIN_ATYPICAL_COUNT", VISIT_SIZE)
    assert screened_rows == {mislabel.row_id for mislabel in find_mislabels(survey)}
    assert len(screened_rows & MISLABELED_ROWS) >= 0.85 * len(MISLABELED_ROWS)


def test_minimum_fold_count_finds_mislabels(survey, monkeypatch):
    monkeypatch.setattr(mislabels, "CROSS_VALIDATION_READING_BUDGET", 0)
    flagged_rows = {mislabel.row_id for mislabel in find_mislabels(survey)}
    assert len(flagged_rows & MISLABELED_ROWS) >= 0.85 * len(MISLABELED_ROWS)
    assert len(flagged_rows - MISLABELED_ROWS) <= 0.01 * len(survey)


def test_site_model_changes_no_result(survey):
    assert find_mislabels(survey, RadioMapModel(survey)) == find_mislabels(survey)

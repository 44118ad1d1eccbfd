import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomap.positioning.classic import SEARCH_BLOCK_SIZE, ClassicKnn
from radiomap.positioning.estimator import Estimator
from radiomap.positioning.survey.collector import SurveyCollector
from radiomap.positioning.uncertainty.confidence import Calibration
from tests.positioning.scans import locate_signals, make_numbered_signals, make_survey_scan
from tests.support.estimators import build_calibrated_estimator


def test_distances_are_euclidean_in_dbm():
    estimator = build_calibrated_estimator(
        [make_survey_scan(-80, -80, x=0, y=0), make_survey_scan(-95, -85, x=4, y=2)]
    )
    fix = locate_signals(estimator, make_numbered_signals(-85, -75), classic_k=2, explain=True)
    assert [round(neighbor.distance, 2) for neighbor in fix.explanation.neighbors] == [7.07, 14.14]
    assert (fix.x, fix.y) == (2, 1)


@pytest.mark.parametrize(("k", "room"), [(1, "red"), (2, "red"), (5, "green"), (100, "green")])
def test_majority_wins_and_tie_goes_to_nearer_scan(k, room):
    scans = [
        make_survey_scan(-50, room="red"),
        *(make_survey_scan(-55 - step, room="green") for step in range(4)),
    ]
    assert (
        locate_signals(build_calibrated_estimator(scans), make_numbered_signals(-50), classic_k=k).room
        == room
    )


def test_equidistant_scans_are_ordered_by_label():
    scans = [make_survey_scan(-60, room="b"), make_survey_scan(-40, room="a")]
    for order in (scans, scans[::-1]):
        assert (
            locate_signals(build_calibrated_estimator(order), make_numbered_signals(-50), classic_k=1).room
            == "a"
        )


rssi_vectors = st.lists(st.none() | st.integers(-110, -20), min_size=4, max_size=4).map(
    lambda rest: [-70, *rest]
)


@given(st.lists(rssi_vectors, min_size=1, max_size=12), rssi_vectors, st.integers(1, 6))
def test_search_equals_brute_force(survey, query, k):
    known_indices = [index for index in range(5) if any(vector[index] for vector in survey)]
    expected = sorted(
        math.dist(*([rssi[index] or -105 for index in known_indices] for rssi in (vector, query)))
        for vector in survey
    )
    estimator = build_calibrated_estimator(
        make_survey_scan(*vector, x=x, y=0) for x, vector in enumerate(survey)
    )
    fix = locate_signals(estimator, make_numbered_signals(*query), classic_k=k, explain=True)
    assert [neighbor.distance for neighbor in fix.explanation.neighbors] == pytest.approx(
        expected[:k], abs=1e-5
    )


def test_an_access_point_and_its_replacement_count_once():
    scans = [make_survey_scan(-50, -50, -60, room="a"), make_survey_scan(-80, None, -90, room="b")]
    estimator = Estimator.build(
        SurveyCollector().add_scans(scans).build_survey({"ap1": "ap0"}), Calibration()
    )
    fix = locate_signals(estimator, make_numbered_signals(-50, -50, -63), classic_k=2, explain=True)
    assert [neighbor.distance for neighbor in fix.explanation.neighbors] == pytest.approx(
        [3, math.hypot(30, 27)]
    )


def test_search_of_subset_equals_brute_force_across_blocks():
    """Each of 4 areas has its own access points, so a query shares none with most blocks."""
    rng = np.random.default_rng(0)
    vectors = np.full((4 * SEARCH_BLOCK_SIZE + 40, 12), -105)
    for row, vector in enumerate(vectors):
        area = 4 * row // len(vectors)
        vector[3 * area : 3 * area + 3] = rng.integers(-104, -95 if area else -60, 3)
    scans = (
        make_survey_scan(*(None if rssi == -105 else rssi for rssi in vector), x=x, y=0)
        for x, vector in enumerate(vectors.tolist())
    )
    survey = SurveyCollector().add_scans(scans).build_survey()
    searched_indices = np.flatnonzero(rng.random(len(vectors)) < 0.1)
    nearest_indices, _ = ClassicKnn(survey).find_nearest_scans(survey.gather_readings(), 30, searched_indices)
    squared_distances = ((vectors[:, None] - vectors[searched_indices]) ** 2).sum(axis=2)
    assert (nearest_indices == searched_indices[np.argsort(squared_distances, kind="stable")[:, :30]]).all()

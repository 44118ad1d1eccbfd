"""Accuracy on the public data sets, with default settings."""

import os
from pathlib import Path

import numpy as np
import pytest

from benchmarks import mapping
from radiomap.formats.options import ReadOptions, ReadSummary
from radiomap.formats.survey_file import read_scans
from tests.support.estimators import build_calibrated_estimator, evaluate_scans

pytestmark = pytest.mark.outside_data

# About 3% above each set's measured mean 3D error.
MAX_ERRORS_M = {
    "aged": 2.59,
    "cetc": 2.29,
    "corridor": 1.64,
    "csu_engr0": 0.92,
    "dsi1": 3.00,
    "lib1": 2.42,
    "mall": 5.00,
    "office": 1.43,
    "tetam": 2.30,
    "tut1": 4.24,
    "tut3": 7.06,
    "tut4": 4.73,
    "tut5": 5.23,
    "tut6": 1.81,
    "uji1": 6.03,
}
# These are tested at surveyed positions, where the error is smaller than cross-validation predicts.
MAX_COVERAGES = {"csu_engr0": 0.93, "tut6": 0.87}


def read_split(dataset, split):
    with Path(os.environ["RADIOMAP_TEST_DATA"], "datasets", dataset, f"{split}.jsonl.gz").open("rb") as file:
        return list(read_scans(file, ReadOptions(), ReadSummary()))


@pytest.mark.parametrize("dataset", MAX_ERRORS_M)
def test_errors_rejections_and_radii_are_within_their_limits(dataset):
    estimator, scans = build_calibrated_estimator(read_split(dataset, "survey")), read_split(dataset, "test")
    assert evaluate_scans(estimator, scans).mean_3d_error_m <= MAX_ERRORS_M[dataset]
    evaluation = evaluate_scans(estimator, scans, best_effort=False)
    assert evaluation.rejection_rate <= (0.03 if dataset == "aged" else 0.02)
    assert 0.55 <= evaluation.compute_coverage("accuracy_m") <= MAX_COVERAGES.get(dataset, 0.85)
    assert evaluation.compute_coverage("accuracy95_m") >= 0.88


def test_eight_scans_a_room_identify_surveyed_rooms_and_no_others():
    survey, queries = read_split("home", "survey"), read_split("home", "test")
    rooms = sorted({scan.location.room for scan in survey})
    scans_by_room = {room: [scan for scan in survey if scan.location.room == room][:8] for room in rooms}

    def list_confident_rooms(surveyed_rooms, scans):
        estimator = build_calibrated_estimator(
            scan for room in surveyed_rooms for scan in scans_by_room[room]
        )
        answers = estimator.locate([scan.signals for scan in scans]).answers
        return [fix.room if fix and fix.room_confidence >= 0.5 else None for fix in answers]

    true_rooms = [scan.location.room for scan in queries]
    assert np.equal(list_confident_rooms(rooms, queries), true_rooms).mean() >= 0.95
    unsurveyed_answers = [
        answer
        for room in set(true_rooms)
        for answer in list_confident_rooms(
            set(rooms) - {room}, [scan for scan in queries if scan.location.room == room]
        )
    ]
    assert unsurveyed_answers.count(None) >= 0.7 * len(queries)


@pytest.mark.outside_data
def test_mapping_inputs_stay_below_their_error_ceilings():
    directory = Path(os.environ["RADIOMAP_TEST_DATA"], "datasets")
    ceilings_m = {
        "cetc, locations alone": 4.7,
        "tetam, locations alone": 2.7,
        "office_rtt, locations alone": 1.0,
        "office_rtt": 0.57,
        "corridor_rtt": 0.70,
    }
    cases = [
        case
        for case in (*mapping.iter_location_cases(directory), *mapping.iter_range_cases(directory))
        if case[0] in ceilings_m
    ]
    _, with_walks, *_ = mapping.iter_walk_cases(directory)
    for case in (*cases, with_walks):
        assert mapping.measure_case(*case).error_m <= ceilings_m.pop(case[0], 7.2), case[0]
    assert not ceilings_m

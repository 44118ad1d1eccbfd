"""Surveys that have scans with coordinates and scans with only a room."""

import numpy as np
import pytest
import shapely

from radiomap.domain.sites.location import Location
from radiomap.domain.sites.zone import Zone
from radiomap.positioning.estimator import Estimator
from radiomap.positioning.evaluation.calibration import calibrate_survey
from radiomap.positioning.survey.collector import SurveyCollector
from tests.positioning.reference import build_estimator
from tests.positioning.scans import make_numbered_signals, make_survey_scan, simulate_test_scans

ZONES = [Zone("everywhere", None, None, shapely.box(-1, -1, 99, 99))]


def locate_all(survey_scans, queries):
    survey = SurveyCollector().add_scans(survey_scans).build_survey()
    estimator = Estimator.build(survey, calibrate_survey(survey), zones=ZONES)
    return estimator.locate([scan.signals for scan in queries]).answers


def drop_coordinates(scan):
    return scan._replace(location=Location(floor=scan.location.floor, room=scan.location.room))


def test_added_room_scans_change_no_position_radius_or_zone(survey_scans, building):
    added = list(map(drop_coordinates, simulate_test_scans(building, 1500)))
    queries = simulate_test_scans(building, 200)
    before, after = locate_all(survey_scans, queries), locate_all(survey_scans + added, queries)
    pairs = [(old, new) for old, new in zip(before, after, strict=True) if old and new and new.x is not None]
    assert len(pairs) >= 0.95 * len(queries)
    # Not exactly 0, because equally distant points of the survey's grid are smoothed in another order.
    assert np.mean([np.hypot(new.x - old.x, new.y - old.y) for old, new in pairs]) < 0.1
    assert all(new.zones[0].confidence == pytest.approx(1, abs=0.01) for _, new in pairs)
    assert np.median([new.accuracy_m / old.accuracy_m for old, new in pairs]) == pytest.approx(1, abs=0.01)


def test_a_room_only_wing_gets_rooms_and_no_coordinates(survey_scans, building):
    mixed = [scan if scan.location.x < 32 else drop_coordinates(scan) for scan in survey_scans]
    queries = [scan for scan in simulate_test_scans(building, 800) if not 29 < scan.location.x < 42]
    pairs = [
        (scan.location, fix) for scan, fix in zip(queries, locate_all(mixed, queries), strict=True) if fix
    ]
    assert len(pairs) >= 0.98 * len(queries)
    assert np.mean([fix.x is None and not fix.zones for truth, fix in pairs if truth.x > 32]) >= 0.95
    assert np.mean([fix.room == truth.room for truth, fix in pairs if truth.x > 32]) >= 0.85
    assert np.mean([fix.x is not None for truth, fix in pairs if truth.x < 32]) >= 0.98


def test_room_follows_room_weights_and_position_follows_weights_in_layers_of_unequal_size():
    scans = [make_survey_scan(-50 - x, -70 + x, -60, x=x, y=0, room="z") for x in (0, 10)]
    scans += [
        make_survey_scan(-52 - step, -68, -61, room="a")._replace(measured_at=1e9 + step) for step in range(5)
    ]
    estimator = build_estimator(scans)
    result = estimator.locate([make_numbered_signals(-52, -68, -61)])
    (fix,), posterior, points = result.answers, result.matches.posterior, estimator.model.reference_points
    assert fix.room == "a"
    assert not points.has_coordinates[posterior.room_point_indices].any()
    assert fix.x == pytest.approx(posterior.weights[0] @ points.x[posterior.reference_point_indices[0]])

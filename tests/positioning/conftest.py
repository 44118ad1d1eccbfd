import pytest

from radiomap.simulation.building import SimulatedBuilding
from tests.positioning.reference import build_estimator, match_queries
from tests.support.estimators import build_calibrated_estimator

SEED = 7


@pytest.fixture
def building():
    return SimulatedBuilding(SEED)


@pytest.fixture(scope="session")
def survey_scans():
    return SimulatedBuilding(SEED).simulate_survey()


@pytest.fixture(scope="session")
def estimator(survey_scans):
    return build_calibrated_estimator(survey_scans)


@pytest.fixture(scope="session")
def model():
    return build_estimator().model


@pytest.fixture(scope="session")
def matches(model):
    return match_queries(model)

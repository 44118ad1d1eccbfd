"""The candidate index, against brute-force search."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import cosine_similarity

from radiomap.domain.scans.signals import Signals
from radiomap.positioning.radio_map import candidate_index
from radiomap.positioning.radio_map.candidate_index import MAX_PARTITION_SIZE
from radiomap.positioning.radio_map.reference_points import MAX_RSSI_DBM
from radiomap.positioning.survey.readings import encode_scans
from radiomap.simulation.building import SimulatedBuilding
from tests.positioning.reference import build_estimator, build_rssi_matrix, to_dense_matrix
from tests.positioning.scans import simulate_test_scans


@pytest.fixture(scope="module")
def large_model():
    building = SimulatedBuilding(11, access_points_per_floor=30)
    return build_estimator(simulate_test_scans(building, 4 * MAX_PARTITION_SIZE)).model


def find_candidates(model, queries):
    (layer,) = model._layers.values()
    indices, counts = layer.candidate_index.find_candidates(encode_scans(queries, model.name_index))
    return [set(row[:count].tolist()) for row, count in zip(indices, counts, strict=True)]


def compute_features(rssi):
    return np.nan_to_num(
        np.maximum(np.minimum(rssi, MAX_RSSI_DBM) - candidate_index.EMBEDDING_ZERO_DBM, 1) ** 1.25
    )


def test_the_candidates_include_the_nearest_points_by_cosine_similarity(large_model):
    building, table = SimulatedBuilding(11, access_points_per_floor=30), large_model.fingerprints
    # The first scans of this seed are the survey's.
    queries = [scan.signals for scan in simulate_test_scans(building, 4 * MAX_PARTITION_SIZE + 100)[-100:]]
    similarities = cosine_similarity(
        compute_features(build_rssi_matrix(large_model, queries)),
        to_dense_matrix(large_model, table, table.detection_rate * compute_features(table.rssi)),
    )
    nearest = np.argsort(-similarities, axis=1)[:, :5]
    pairs = zip(nearest.tolist(), find_candidates(large_model, queries), strict=True)
    recall = np.mean([[index in candidates for index in indices] for indices, candidates in pairs])
    assert recall > 0.95


@pytest.mark.parametrize(
    ("reading_count", "candidate_count"),
    [
        (candidate_index.MAX_SHORT_SCAN_READINGS, candidate_index.SHORT_SCAN_CANDIDATE_COUNT),
        (candidate_index.MAX_SHORT_SCAN_READINGS + 1, candidate_index.DEFAULT_CANDIDATE_COUNT),
        (candidate_index.MIN_LONG_SCAN_READINGS - 1, candidate_index.DEFAULT_CANDIDATE_COUNT),
        (candidate_index.MIN_LONG_SCAN_READINGS, candidate_index.LONG_SCAN_CANDIDATE_COUNT),
    ],
)
def test_the_candidate_count_depends_on_the_reading_count(large_model, reading_count, candidate_count):
    query = Signals(large_model.access_points[:reading_count], [-60.0] * reading_count)
    assert len(find_candidates(large_model, [query])[0]) == candidate_count

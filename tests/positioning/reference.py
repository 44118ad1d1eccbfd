"""A small survey, and dense NumPy implementations of the stages that several test modules need."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.signals import Signals
from radiomap.positioning.estimator import Estimator
from radiomap.positioning.matching import likelihood
from radiomap.positioning.parameters import DEFAULT_PARAMETERS
from radiomap.positioning.radio_map import signal_model
from radiomap.positioning.radio_map.reference_points import MAX_RSSI_DBM, ZERO_STRENGTH_DBM
from radiomap.positioning.survey.collector import SurveyCollector
from radiomap.positioning.survey.readings import encode_scans
from radiomap.positioning.uncertainty.confidence import Calibration
from radiomap.simulation.building import DEVICE_PROFILES, SimulatedBuilding
from tests.positioning.scans import keep_strongest_readings, map_readings, simulate_test_scans

_BUILDING = SimulatedBuilding(5, floor_count=2, rooms_per_row=2, access_points_per_floor=16)
FREQUENCIES_MHZ = {name: (2412, 5180)[index % 2] for index, name in enumerate(_BUILDING.access_points)}


def _simulate_survey():
    """40 reference points of 1 to 3 scans: more than NEIGHBOR_COUNT, but all of them are candidates."""
    scans = []
    for index in range(40):
        position = _BUILDING.sample_position(int(index >= 30))
        for repeat in range(1 + index % 3):
            names, rssi, *_ = _BUILDING.simulate_scan(
                position, DEVICE_PROFILES[(index + repeat) % len(DEVICE_PROFILES)]
            )
            signals = Signals(names, rssi, None, [FREQUENCIES_MHZ[name] for name in names])
            scans.append(SurveyScan(_BUILDING.get_location(position), signals))
    return scans


def _simulate_queries():
    """Complete scans, then variants: truncated, 2.4 GHz only, attenuated, and with constant RSSI."""
    scans = simulate_test_scans(_BUILDING, 6)
    transforms = (
        lambda scan: keep_strongest_readings(scan, 5),
        lambda scan: map_readings(scan, lambda name, rssi: FREQUENCIES_MHZ[name] == 2412 and (name, rssi)),
        lambda scan: map_readings(scan, lambda name, rssi: (name, rssi - 8)),
        lambda scan: map_readings(scan, lambda name, _: (name, -70)),
    )
    variants = [transform(scan) for transform in transforms for scan in scans]
    return [Signals(*scan.signals[:2]) for scan in scans + variants]


SURVEY_SCANS, QUERIES = _simulate_survey(), _simulate_queries()


def build_estimator(scans=SURVEY_SCANS, parameters=DEFAULT_PARAMETERS, zones=()):
    survey = SurveyCollector().add_scans(scans).build_survey()
    return Estimator.build(survey, Calibration(), parameters=parameters, zones=zones)


def match_queries(model):
    return model.locate(encode_scans(QUERIES, model.name_index))


def to_dense_matrix(model, table, values, missing=0.0):
    """A CSR `table` as a matrix with one column for each access point."""
    rows = np.full((len(table.row_offsets) - 1, len(model.access_points)), missing, float)
    rows[np.repeat(np.arange(len(rows)), np.diff(table.row_offsets)), table.access_point_indices] = values
    return rows


def build_rssi_matrix(model, scans):
    """One row for each `Signals`, with NaN for an access point that was not detected."""
    readings = [dict(zip(*signals[:2], strict=True)) for signals in scans]
    return np.array([[row.get(name, np.nan) for name in model.access_points] for row in readings], float)


def decode_signal_model(model):
    """The mean RSSI, precision and negative log detection probability, by point and access point."""
    table = model.signal_model
    units = signal_model.MEAN_UNIT_DB, signal_model.PRECISION_UNIT, signal_model.NEG_LOG_PROBABILITY_UNIT
    return [
        to_dense_matrix(model, table, values * unit, default)
        for values, unit, default in zip(table[2:5], units, table.undetected_cell, strict=True)
    ]


def compute_strength(rssi):
    return (np.maximum(np.minimum(rssi, MAX_RSSI_DBM) - ZERO_STRENGTH_DBM, 1) / 60) ** 1.5


def compute_neighbor_distances(points):
    """Pairwise distances, infinite except to the nearest points in range on the same floor."""
    positions = np.column_stack([points.x, points.y])
    distances = cdist(positions, positions)
    distances[
        (points.floor_indices[:, None] != points.floor_indices)
        | (distances >= signal_model.MAX_NEIGHBOR_DISTANCE_M)
    ] = np.inf
    distances[distances.argsort(axis=1).argsort(axis=1) >= signal_model.SPATIAL_NEIGHBOR_COUNT] = np.inf
    return distances


def compute_detection_thresholds(model, rssi):
    """For each access point: the query's weakest RSSI, or infinity if it has no reading in that band."""
    frequencies = np.array([FREQUENCIES_MHZ[name] for name in model.access_points])
    return np.where(np.isin(frequencies, frequencies[~np.isnan(rssi)]), np.nanmin(rssi), np.inf)


class ReferenceScores(NamedTuple):
    """One query's values at each reference point. `log_score` includes the penalty."""

    log_score: np.ndarray
    rssi_offset_db: np.ndarray
    missed_detection_penalty: np.ndarray


def compute_scores(model, rssi):
    parameters, is_detected = DEFAULT_PARAMETERS.likelihood, ~np.isnan(rssi)
    all_means, _, all_neg_log_probabilities = tables = decode_signal_model(model)
    mean, precision, neg_log_probability = (table[:, is_detected] for table in tables)
    has_cell = to_dense_matrix(model, model.signal_model, 1)[:, is_detected]
    relative_size = is_detected.sum() / likelihood.TYPICAL_READING_COUNT

    residual, weight = rssi[is_detected] - mean, has_cell * precision
    offset_db = (weight * residual).sum(axis=1) / (weight.sum(axis=1) + parameters.device_offset_shrinkage)

    knee = likelihood.LOSS_KNEE * (
        likelihood.CONSTANT_RSSI_KNEE_FACTOR if np.ptp(rssi[is_detected]) == 0 else 1
    )
    z2 = (residual - has_cell * offset_db[:, None]) ** 2 * precision
    loss = (z2 / (knee + z2)).sum(axis=1) + parameters.detection_weight * neg_log_probability.mean(axis=1)

    probability = np.exp(-all_neg_log_probabilities)
    is_expected = probability > signal_model.MIN_EXPECTED_DETECTION_PROBABILITY
    ranks = np.where(is_expected, -all_means, np.inf).argsort(axis=1).argsort(axis=1)
    cost = -np.log1p(-0.9 * probability) * (
        is_expected & (ranks < signal_model.MAX_EXPECTED_ACCESS_POINTS) & ~is_detected
    )
    margin_db = all_means + offset_db[:, None] - compute_detection_thresholds(model, rssi)
    penalty = (cost * np.clip(margin_db / likelihood.DETECTION_RAMP_DB, 0, 1)).sum(axis=1)
    penalty *= parameters.missed_detection_weight

    log_score = (
        np.sqrt(relative_size) * model.signal_model.log_prior
        - parameters.loss_exponent * np.log(loss + parameters.loss_prior)
        - parameters.device_offset_penalty_weight
        * np.log1p((offset_db / likelihood.DEVICE_OFFSET_SCALE_DB) ** 2)
        - penalty
    )
    return ReferenceScores(log_score, offset_db, penalty)

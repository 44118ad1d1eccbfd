"""Compute the posterior over reference points for each query scan.

`_compute_posteriors` runs the stages: query preparation, log scores, top-k selection, Sørensen distances,
kriging and match features.
"""

import math
from typing import NamedTuple

import numpy as np

from radiomap.positioning.compiled import (
    SIMD_LANE_COUNT,
    FloatArray,
    IntArray,
    Record,
    RecordArray,
    compiled,
    fast_max,
    fast_min,
)
from radiomap.positioning.matching.kriging import NEIGHBOR_COUNT, compute_kriging_weights
from radiomap.positioning.matching.likelihood import QueryScan, compute_log_scores
from radiomap.positioning.parameters import (
    EstimatorParameters,
    KrigingParameters,
    LikelihoodParameters,
    RejectionCoefficients,
)
from radiomap.positioning.radio_map.candidate_index import Candidates
from radiomap.positioning.radio_map.reference_points import (
    FingerprintMatrix,
    ReferencePoints,
    rssi_to_strength,
)
from radiomap.positioning.radio_map.signal_model import SignalModel
from radiomap.positioning.survey.readings import (
    BAND_COUNT,
    BEACON,
    IGNORED_READING,
    UNKNOWN_ACCESS_POINT,
    UNKNOWN_WIFI_BAND,
    Readings,
)
from radiomap.positioning.uncertainty.rejection import MAX_OUTLIER_SCORE, compute_outlier_score

# Match-quality features of one scan: the inputs of outlier rejection and of the uncertainty regressions.
# "Known" access points are those in the survey. "Strength" is the result of `rssi_to_strength`.
MATCH_FEATURES_DTYPE = np.dtype(
    [
        (name, np.float64)
        for name in (
            # The number of known and unknown access points, and the maximum RSSI of each group in dBm.
            "known_count",
            "unknown_count",
            "max_known_rssi",
            "max_unknown_rssi",
            # The fraction of the scan's strength that is from unknown access points.
            "unknown_fraction",
            # 1 if all RSSI values are equal, as they are filled in for a client that sends none.
            "is_constant_rssi",
            # 1 if the readings have no ages, so that cached readings cannot be filtered out.
            "lacks_ages",
            # 1 if all known access points are Bluetooth beacons.
            "has_only_beacons",
            # The best candidate's robust loss per reading, and the device's estimated RSSI offset.
            "mean_loss",
            "rssi_offset_db",
            # The Sørensen distance to the nearest neighbor.
            "min_distance",
            # The fraction of the scan's strength above each access point's maximum in the survey.
            "survey_excess",
            # The fraction of the best neighbor's strength that is below the scan's detection thresholds.
            "censored_fraction",
            # See `compute_outlier_score`.
            "outlier_score",
            # The score among room-only points if they determine the room, and else -MAX_OUTLIER_SCORE.
            "room_outlier_score",
            # 1 if the room has other neighbors than the position, which occurs only in a mixed survey.
            "has_room_neighbors",
            # How many ranges the best neighbor has in common with the scan, and their typical residual.
            "range_count",
            "range_residual_m",
        )
    ]
)


class Posterior(NamedTuple):
    """The final weights over reference points, from which position, floor, room and zones all follow.

    Each array has one row per scan. `reference_point_indices`, `weights` and `distances` (Sørensen) have
    shape (scan_count, neighbor_count). A row of `weights` sums to 1, or is all 0 if the scan has no known
    access point. `features` has dtype `MATCH_FEATURES_DTYPE`, and `detection_threshold_dbm` has shape
    (scan_count, BAND_COUNT).

    `room_point_indices` and `room_weights` determine the room. They equal `reference_point_indices` and
    `weights`, except where a mixed survey takes the room from its room-only points.
    """

    reference_point_indices: IntArray
    weights: FloatArray
    distances: FloatArray
    features: RecordArray
    detection_threshold_dbm: FloatArray
    room_point_indices: IntArray
    room_weights: FloatArray

    @property
    def best_point_indices(self) -> IntArray:
        """Shape (scan_count,): the reference point with the largest weight."""
        return self.reference_point_indices[np.arange(len(self.weights)), self.weights.argmax(axis=1)]


def compute_posterior(
    scans: Readings,
    candidates: Candidates,
    points: ReferencePoints,
    fingerprints: FingerprintMatrix,
    signal_model: SignalModel,
    access_point_bands: IntArray,
    max_strength: FloatArray,
    parameters: EstimatorParameters,
) -> Posterior:
    """Select up to `NEIGHBOR_COUNT` neighbors among each scan's `candidates`, and compute their weights.

    `access_point_bands` and `max_strength` have shape (access_point_count,). `max_strength` is the maximum
    over all reference points that were searched.
    """
    scan_count = len(candidates.counts)
    shape = (scan_count, min(NEIGHBOR_COUNT, candidates.reference_point_indices.shape[1]))
    point_indices, weights = np.zeros(shape, np.int64), np.zeros(shape)
    posterior = Posterior(
        reference_point_indices=point_indices,
        weights=weights,
        distances=np.zeros(shape),
        features=np.zeros(scan_count, MATCH_FEATURES_DTYPE),
        detection_threshold_dbm=np.empty((scan_count, BAND_COUNT)),
        room_point_indices=point_indices,
        room_weights=weights,
    )
    _compute_posteriors(
        scans,
        candidates,
        points,
        fingerprints,
        signal_model,
        access_point_bands,
        max_strength,
        parameters.likelihood,
        parameters.kriging,
        parameters.uncertainty.rejection,
        posterior,
    )
    return posterior


@compiled
def _compute_posteriors(
    scans: Readings,
    candidates: Candidates,
    points: ReferencePoints,
    fingerprints: FingerprintMatrix,
    signal_model: SignalModel,
    access_point_bands: IntArray,
    max_strength: FloatArray,
    likelihood: LikelihoodParameters,
    kriging: KrigingParameters,
    rejection: RejectionCoefficients,
    out: Posterior,
) -> None:
    """Fill `out`, scan by scan. Each stage writes the match features that it computes along the way."""
    # Scratch arrays by access point, which are all 0 between scans.
    dense_rssi = np.zeros(len(access_point_bands), np.float32)
    slots = np.zeros(len(access_point_bands), np.uint16)
    for scan in range(len(candidates.counts)):
        entries = slice(scans.row_offsets[scan], scans.row_offsets[scan + 1])
        access_points, rssi = scans.access_point_indices[entries], scans.rssi[entries]
        neighbors, features = out.reference_point_indices[scan], out.features[scan]
        empty_query = QueryScan(
            dense_rssi[:0], dense_rssi, access_point_bands, out.detection_threshold_dbm[scan]
        )
        query = _prepare_query(access_points, rssi, empty_query, slots, features)
        if len(query.rssi):
            scan_candidates = candidates.reference_point_indices[scan, : candidates.counts[scan]]
            weights, distances = out.weights[scan], out.distances[scan]
            log_scores = compute_log_scores(query, scan_candidates, signal_model, features, likelihood)
            # `weights` holds the neighbors' log scores until kriging converts them.
            select_top_k(scan_candidates, log_scores, neighbors, weights)
            strengths = _compute_sorensen_distances(
                query, slots, neighbors, fingerprints, distances, features
            )
            compute_kriging_weights(strengths, points, neighbors, distances, weights, kriging)
            features["survey_excess"] = _compute_survey_excess(
                access_points, rssi, features["rssi_offset_db"], max_strength
            )
            _clear_query(access_points, dense_rssi, slots)
        _set_outlier_scores(features, points.has_coordinates[neighbors[0]], rejection)


@compiled
def _prepare_query(
    access_points: IntArray, raw_rssi: FloatArray, query: QueryScan, slots: IntArray, features: Record
) -> QueryScan:
    """Scatter one scan into the arrays of the empty `query`, and return it with its known readings.

    Numbers the known access points from 1 in `slots`, and sets the `features` that need no reference point.
    """
    known_rssi, thresholds = np.empty(len(access_points), np.float32), query.detection_threshold_dbm
    known_count = unknown_count = 0
    known_strength = unknown_strength = 0.0
    max_known_rssi = max_unknown_rssi = -math.inf
    thresholds[:] = min_unknown_rssi = math.inf
    for entry, access_point in enumerate(access_points):
        # 0 is reserved for "not detected".
        rssi = min(raw_rssi[entry], -0.01)
        if access_point == UNKNOWN_ACCESS_POINT:
            unknown_count, unknown_strength = unknown_count + 1, unknown_strength + rssi_to_strength(rssi)
            max_unknown_rssi, min_unknown_rssi = max(max_unknown_rssi, rssi), min(min_unknown_rssi, rssi)
        elif access_point != IGNORED_READING and slots[access_point] == 0:
            known_rssi[known_count] = query.dense_rssi[access_point] = rssi
            known_count, known_strength = known_count + 1, known_strength + rssi_to_strength(rssi)
            slots[access_point], max_known_rssi = known_count, max(max_known_rssi, rssi)
            thresholds[query.access_point_bands[access_point]] = min(
                thresholds[query.access_point_bands[access_point]], rssi
            )
    min_wifi_rssi = thresholds[:BEACON].min()
    features["known_count"], features["unknown_count"] = known_count, unknown_count
    features["max_known_rssi"], features["max_unknown_rssi"] = max_known_rssi, max_unknown_rssi
    features["unknown_fraction"] = unknown_strength / (known_strength + unknown_strength + 1e-9)
    features["is_constant_rssi"] = known_count + unknown_count > 1 and min(
        thresholds.min(), min_unknown_rssi
    ) == max(max_known_rssi, max_unknown_rssi)
    features["has_only_beacons"] = min_wifi_rssi == math.inf
    # One radio has the same detection threshold in all Wi-Fi bands that it reports.
    for band in range(BEACON):
        if thresholds[band] < math.inf or (band == UNKNOWN_WIFI_BAND and min_wifi_rssi < math.inf):
            thresholds[band] = fast_min(min_wifi_rssi, min_unknown_rssi)
    return QueryScan(known_rssi[:known_count], query.dense_rssi, query.access_point_bands, thresholds)


@compiled
def select_top_k(
    candidates: IntArray, scores: FloatArray, neighbors: IntArray, neighbor_scores: FloatArray
) -> None:
    """Fill `neighbors` and `neighbor_scores` with the top-scoring `candidates`, in descending order."""
    ranks = _compute_ranks(scores)
    for index in range(len(candidates)):
        if ranks[index] < len(neighbors):
            neighbors[ranks[index]], neighbor_scores[ranks[index]] = candidates[index], scores[index]


@compiled
def _compute_ranks(scores: FloatArray) -> IntArray:
    """Rank `scores`, with 0 for the highest. At this size, SIMD counting is faster than sorting."""
    ranks = np.empty(len(scores), np.int64)
    for index in range(len(scores)):
        rank, score = 0, scores[index]
        for other in range(len(scores)):
            rank += (scores[other] > score) | ((scores[other] == score) & (other < index))
        ranks[index] = rank
    return ranks


@compiled
def _compute_sorensen_distances(
    query: QueryScan,
    slots: IntArray,
    neighbors: IntArray,
    fingerprints: FingerprintMatrix,
    distances: FloatArray,
    features: Record,
) -> FloatArray:
    """Fill `distances` with each neighbor's Sørensen (Bray-Curtis) distance to `query`.

    Returns the neighbors' strengths, with shape (NEIGHBOR_COUNT, slot_count). Slot i > 0 is the query's i-th
    known access point. Slot 0 pools the strength of the access points that the query lacks, as far as it
    exceeds the detection threshold of their band: below that, a missing reading is censored, not absent.
    """
    slot_count = (len(query.rssi) // SIMD_LANE_COUNT + 1) * SIMD_LANE_COUNT
    vectors = np.zeros((NEIGHBOR_COUNT, slot_count), np.float32)
    threshold_strengths = np.full(2 * BAND_COUNT, 1e3, np.float32)
    for band in range(BAND_COUNT):
        if query.detection_threshold_dbm[band] < 1:
            threshold_strengths[band] = rssi_to_strength(
                query.detection_threshold_dbm[band] - features["rssi_offset_db"]
            )
    row_offsets = fingerprints.row_offsets
    access_points = fingerprints.access_point_indices
    strengths = fingerprints.strength
    bands = query.access_point_bands
    for rank, point in enumerate(neighbors):
        missed_strength = np.float32(0)
        for entry in range(np.uint64(row_offsets[point]), np.uint64(row_offsets[point + 1])):
            access_point, strength = np.uint32(access_points[entry]), strengths[entry]
            slot = slots[access_point]
            vectors[rank, slot] = strength
            # A table lookup, because a branch would serialize the iterations. The upper half of the table is
            # so large that a detected access point adds nothing.
            threshold = threshold_strengths[np.uint32(bands[access_point] + BAND_COUNT * (slot != 0))]
            missed_strength += fast_max(strength - threshold, np.float32(0))
        if rank == 0:
            total = strengths[row_offsets[point] : row_offsets[point + 1]].sum()
            features["censored_fraction"] = max(1 - (missed_strength + vectors[0, 1:].sum()) / total, 0.0)
        vectors[rank, 0] = missed_strength + 1e-4
    query_vector = np.zeros(slot_count, np.float32)
    for slot, rssi in enumerate(query.rssi):
        query_vector[slot + 1] = rssi_to_strength(rssi - features["rssi_offset_db"])
    query_total = query_vector.sum()
    for rank in range(len(neighbors)):
        overlap = neighbor_total = np.float32(0)
        for slot in range(slot_count):
            strength = vectors[rank, slot]
            overlap = overlap + fast_min(query_vector[slot], strength)
            neighbor_total = neighbor_total + strength
        distances[rank] = fast_max(1 - 2 * overlap / (query_total + neighbor_total), 0.0)
    features["min_distance"] = distances.min()
    return vectors


@compiled
def _compute_survey_excess(
    access_points: IntArray, rssi: FloatArray, rssi_offset_db: float, max_strength: FloatArray
) -> float:
    """Return Σ max(strength - max_strength, 0) / Σ strength of the known readings, less `rssi_offset_db`."""
    excess = total = 0.0
    for entry in range(len(access_points)):
        strength = rssi_to_strength(rssi[entry] - rssi_offset_db) * (access_points[entry] >= 0)
        excess += fast_max(strength - max_strength[np.uint32(max(access_points[entry], 0))], 0.0)
        total += strength
    return excess / total


@compiled
def _set_outlier_scores(features: Record, has_coordinates: bool, rejection: RejectionCoefficients) -> None:
    """Set both outlier scores from the other features. `has_coordinates` describes the neighbors."""
    features["outlier_score"] = compute_outlier_score(features, rejection)
    features["room_outlier_score"] = -MAX_OUTLIER_SCORE if has_coordinates else features["outlier_score"]


@compiled
def _clear_query(access_points: IntArray, dense_rssi: FloatArray, slots: IntArray) -> None:
    """Reset only the entries that `_prepare_query` set, so that the cost is independent of the map's size."""
    for access_point in access_points:
        dense_rssi[max(access_point, 0)] = slots[max(access_point, 0)] = 0

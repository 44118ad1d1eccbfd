"""The log score of each candidate reference point for a scan, under the signal model.

    z     = (RSSI - mean RSSI - device offset) / standard deviation
    loss  = Σ z² / (knee + z²) + detection_weight × mean(-log detection probability)
    score = log prior - loss_exponent × log(loss + loss_prior) - missed-detection penalty - offset penalty

The sum is a Geman-McClure loss. The likelihood is a power of the loss, not an exponential, so a scan that
fits no candidate well gets a broad posterior.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from radiomap.positioning.compiled import (
    SIMD_LANE_COUNT,
    Float32,
    FloatArray,
    IntArray,
    Record,
    RecordArray,
    compiled,
    fast_max,
    fast_min,
)
from radiomap.positioning.parameters import LikelihoodParameters
from radiomap.positioning.radio_map.signal_model import (
    MEAN_UNIT_DB,
    NEG_LOG_PROBABILITY_UNIT,
    PRECISION_UNIT,
    SignalModel,
)

# The prior's weight grows with the root of the reading count, and is 1 at this count.
TYPICAL_READING_COUNT = 25
# A squared residual of this many variances costs half of the maximum loss.
LOSS_KNEE = 8.0
# The missed-detection penalty rises from 0 to its full value over this range above the detection threshold.
DETECTION_RAMP_DB = 3.0
# The scale of the Cauchy penalty on the device's RSSI offset.
DEVICE_OFFSET_SCALE_DB = 5.0
# The knee is multiplied by this for a scan of constant RSSI, whose values are placeholders.
CONSTANT_RSSI_KNEE_FACTOR = 8.0

# Single-precision copies, because a double would halve the SIMD width of the loops.
_MEAN_UNIT = np.float32(MEAN_UNIT_DB)
_PRECISION_UNIT = np.float32(PRECISION_UNIT)
_NEG_LOG_PROBABILITY_UNIT = np.float32(NEG_LOG_PROBABILITY_UNIT)
_ZERO: Float32 = np.float32(0)


class QueryScan(NamedTuple):
    """One scan's readings of known access points, in dBm.

    `rssi` has shape (known_count,). `dense_rssi` has shape (access_point_count,), with 0 for "not detected".
    `detection_threshold_dbm` is the weakest reported RSSI for each band, and infinite if the scan has no
    reading in that band.
    """

    rssi: FloatArray
    dense_rssi: FloatArray
    access_point_bands: IntArray
    detection_threshold_dbm: FloatArray


@compiled
def compute_log_scores(
    query: QueryScan,
    candidates: IntArray,
    signal_model: SignalModel,
    features: Record,
    parameters: LikelihoodParameters,
) -> FloatArray:
    """Return the log-likelihood plus log prior of each reference point in `candidates`.

    Sets `mean_loss` in `features` to the best candidate's loss per reading, and `rssi_offset_db` to the
    posterior mean of the device offset.
    """
    known_count, max_cell_count = len(query.rssi), 0
    for point in candidates:
        max_cell_count = max(
            max_cell_count, signal_model.row_offsets[point + 1] - signal_model.row_offsets[point]
        )
    scores = np.empty(len(candidates))
    offsets_db = np.empty(len(candidates))
    cell_rssi = np.empty(max_cell_count + SIMD_LANE_COUNT, np.float32)
    knee = np.float32(LOSS_KNEE * (CONSTANT_RSSI_KNEE_FACTOR if features["is_constant_rssi"] else 1))
    detection_weight = np.float32(parameters.detection_weight / known_count)
    prior_exponent, undetected_loss = math.sqrt(known_count / TYPICAL_READING_COUNT), _ZERO
    for rssi in query.rssi:
        undetected_loss += (
            _compute_geman_mcclure_loss(
                rssi - signal_model.undetected_cell[0], signal_model.undetected_cell[1], knee
            )
            + detection_weight * signal_model.undetected_cell[2]
        )
    # Unpacked once, because each tuple access or slice costs an atomic reference count update.
    (
        row_offsets,
        access_points,
        mean_rssi,
        precision,
        neg_log_probability,
        undetected_cell,
        expected_detections,
        log_prior,
    ) = signal_model
    _, dense_rssi, bands, thresholds_dbm = query
    best_index = 0
    for index, point in enumerate(candidates):
        offset_db, loss_change = _fit_candidate(
            dense_rssi,
            cell_rssi,
            np.uint64(row_offsets[point]),
            np.uint64(row_offsets[point + 1]),
            access_points,
            mean_rssi,
            precision,
            neg_log_probability,
            undetected_cell,
            knee,
            detection_weight,
            np.float32(parameters.device_offset_shrinkage),
        )
        loss, offsets_db[index] = max(undetected_loss + loss_change, 0.0), offset_db
        scores[index] = (
            prior_exponent * log_prior[point]
            - parameters.loss_exponent * math.log(loss + parameters.loss_prior)
            - parameters.missed_detection_weight
            * _compute_missed_detection_penalty(
                dense_rssi, bands, thresholds_dbm, expected_detections, point, offset_db
            )
            - parameters.device_offset_penalty_weight
            * math.log(1 + (offset_db / DEVICE_OFFSET_SCALE_DB) ** 2)
        )
        if scores[index] >= scores[best_index]:
            best_index, features["mean_loss"] = index, loss / known_count
    total = offset_sum = 0.0
    for index in range(len(candidates)):
        weight = math.exp(scores[index] - scores[best_index])
        total, offset_sum = total + weight, offset_sum + weight * offsets_db[index]
    features["rssi_offset_db"] = offset_sum / total
    return scores


@compiled
def _compute_geman_mcclure_loss(residual: Float32, precision: Float32, knee: Float32) -> Float32:
    z2 = residual * residual * precision
    return z2 / (knee + z2)


@compiled
def _fit_candidate(
    dense_rssi: FloatArray,
    cell_rssi: FloatArray,
    start: Any,
    end: Any,
    access_points: IntArray,
    mean_rssi: IntArray,
    precision: IntArray,
    neg_log_probability: IntArray,
    undetected_cell: FloatArray,
    knee: Float32,
    detection_weight: Float32,
    offset_shrinkage: Float32,
) -> tuple[Float32, Float32]:
    """Return the device offset in dB and the change in loss for the candidate with cells `start:end`.

    The change is relative to a point that detects none of the scan's access points. `cell_rssi` is scratch.
    The loops are branch-free, so that they vectorize.
    """
    for cell in range(start, end):
        cell_rssi[cell - start] = dense_rssi[access_points[cell]]
    # The next row's cells, masked as undetected, fill the last vector, so that no scalar loop remains.
    for lane in range(SIMD_LANE_COUNT):
        cell_rssi[end - start + np.uint64(lane)] = 0
    end = min(end + (start - end) % np.uint64(SIMD_LANE_COUNT), np.uint64(len(mean_rssi)))
    residual_sum, weight_sum = _ZERO, _ZERO
    for cell in range(start, end):
        # A product, because a conditional 16-bit load has no AVX2 instruction and would make the loop scalar.
        weight = np.float32(precision[cell]) * np.float32(cell_rssi[cell - start] != 0)
        residual_sum += weight * (cell_rssi[cell - start] - np.float32(mean_rssi[cell]) * _MEAN_UNIT)
        weight_sum += weight
    offset_db = residual_sum * _PRECISION_UNIT / (weight_sum * _PRECISION_UNIT + offset_shrinkage)
    loss_change = _ZERO
    undetected_mean = undetected_cell[0]
    undetected_precision = undetected_cell[1]
    undetected_neg_log_probability = undetected_cell[2]
    for cell in range(start, end):
        rssi = cell_rssi[cell - start]
        z2 = (
            (rssi - np.float32(mean_rssi[cell]) * _MEAN_UNIT - offset_db) ** 2
            * np.float32(precision[cell])
            * _PRECISION_UNIT
        )
        undetected_z2 = (rssi - undetected_mean) ** 2 * undetected_precision
        # The difference of the two Geman-McClure losses, with a single division.
        difference = knee * (z2 - undetected_z2) / ((knee + z2) * (knee + undetected_z2))
        difference += detection_weight * (
            np.float32(neg_log_probability[cell]) * _NEG_LOG_PROBABILITY_UNIT - undetected_neg_log_probability
        )
        loss_change += difference if rssi != 0 else _ZERO
    return offset_db, loss_change


@compiled
def _compute_missed_detection_penalty(
    dense_rssi: FloatArray,
    bands: IntArray,
    thresholds_dbm: FloatArray,
    expected_detections: RecordArray,
    point: int,
    offset_db: float,
) -> float:
    """Sum the costs of the access points that `point` expects above the threshold, but the scan lacks."""
    total = 0.0
    for index in range(expected_detections.shape[1]):
        detection = expected_detections[point, index]
        ramp = (
            detection["rssi"] + offset_db - thresholds_dbm[bands[detection["access_point_index"]]]
        ) / DETECTION_RAMP_DB
        total += (
            detection["cost"]
            * fast_min(fast_max(ramp, 0.0), 1.0)
            * (dense_rssi[detection["access_point_index"]] == 0)
        )
    return total

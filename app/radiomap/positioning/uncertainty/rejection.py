"""Outlier rejection: whether a scan comes from a surveyed area at all."""

import math
from typing import NamedTuple

import numpy as np

from radiomap.domain.fix import NoFixReason
from radiomap.positioning.compiled import FloatArray, Record, RecordArray, compiled
from radiomap.positioning.parameters import RejectionCoefficients

ACCEPTED, TOO_FEW_ACCESS_POINTS, OUTSIDE_SURVEY = range(3)
REJECTION_REASONS: dict[int, NoFixReason] = {
    TOO_FEW_ACCESS_POINTS: "too_few_access_points",
    OUTSIDE_SURVEY: "outside_survey",
}

# A scan with this many unknown access points is not truncated, so its few known ones are not its strongest.
LONG_SCAN_UNKNOWN_COUNT = 6
# Unknown access points alone cause rejection only if the known ones are below this fraction of the strength.
MIN_KNOWN_FRACTION = 0.15
# Another device may report this much less than the survey device. A reading of NEARBY_RSSI_DBM or more
# implies a nearby access point.
MAX_DEVICE_OFFSET_DB, NEARBY_RSSI_DBM = 12.0, -72.0
WEAK_RSSI_DBM = -80.0
# A scan from an adjacent building: this many unknown access points with this fraction of its strength, and
# the surveyed ones all below this level.
ADJACENT_BUILDING_UNKNOWN_COUNT, ADJACENT_BUILDING_UNKNOWN_FRACTION, ADJACENT_BUILDING_DBM = 4, 0.7, -75.0
# Keeps the logarithm of a perfect match's loss finite.
LOSS_EPSILON = 0.02
# The score of a scan with no surveyed access point.
MAX_OUTLIER_SCORE = 100.0
# The tolerance is at least so large that no more than this fraction of held-out scans is rejected.
MAX_HELD_OUT_REJECTION_RATE = 0.015
# A smaller survey covers too few devices and days to show the variance of its scans.
LARGE_SURVEY_SCAN_COUNT = 1000


class SurveyScanStatistics(NamedTuple):
    """Quantiles over the survey's scans.

    `min_reading_count` is the 1st percentile of readings per scan, capped at 2. `max_rssi_p1_dbm` is the 1st
    percentile of each scan's maximum RSSI. `median_reading_count` is the median of readings per scan.
    """

    min_reading_count: int
    max_rssi_p1_dbm: float
    median_reading_count: float


@compiled
def _get_outlier_terms(features: Record) -> tuple[float, float, float]:
    return (
        math.sqrt(features["survey_excess"]),
        math.log(features["mean_loss"] + LOSS_EPSILON),
        features["min_distance"],
    )


def compute_outlier_terms(features: RecordArray) -> FloatArray:
    """Return the terms of the first three `RejectionCoefficients`, with shape (scan_count, 3)."""
    terms = np.empty((len(features), 3))
    _fill_outlier_terms(features, terms)
    return terms


@compiled
def _fill_outlier_terms(features: RecordArray, terms: FloatArray) -> None:
    for scan in range(len(features)):
        terms[scan, 0], terms[scan, 1], terms[scan, 2] = _get_outlier_terms(features[scan])


@compiled
def compute_outlier_score(features: Record, parameters: RejectionCoefficients) -> float:
    """Return the log-odds that a scan is from an unsurveyed area, before subtracting the site's tolerance."""
    if features["known_count"] == 0:
        return MAX_OUTLIER_SCORE
    root_excess, log_loss, distance = _get_outlier_terms(features)
    return (
        parameters.root_excess * root_excess
        + parameters.log_loss * log_loss
        + parameters.distance * distance
        + parameters.intercept
    )


def compute_site_statistics(held_out_features: RecordArray) -> FloatArray:
    """Return the held-out scans' 90th percentile of root survey excess, and their median log loss."""
    root_excess, log_loss, _ = compute_outlier_terms(held_out_features).T
    return np.array([np.quantile(root_excess, 0.9), np.median(log_loss)])


def compute_site_terms(
    held_out_features: RecordArray, scan_count: int, typical_statistics: FloatArray
) -> FloatArray:
    """Return the three terms of the `site_` fields of `RejectionCoefficients`, clipped to be nonnegative."""
    differences = compute_site_statistics(held_out_features) - typical_statistics
    terms: FloatArray = np.maximum([*differences, math.log(LARGE_SURVEY_SCAN_COUNT / scan_count)], 0)
    return terms


def compute_tolerance(
    held_out_features: RecordArray,
    outlier_scores: FloatArray,
    scan_count: int,
    parameters: RejectionCoefficients,
) -> float:
    """Return the offset to subtract from outlier scores, for a survey of `scan_count` scans.

    It is the regression on `compute_site_terms`, or `compute_min_tolerance` of the held-out `outlier_scores`
    if that is larger.
    """
    typical_statistics = np.array([parameters.typical_root_excess, parameters.typical_log_loss])
    weights = parameters.site_root_excess, parameters.site_log_loss, parameters.site_log_size_ratio
    predicted = compute_site_terms(held_out_features, scan_count, typical_statistics) @ weights
    return max(float(predicted), compute_min_tolerance(outlier_scores))


def compute_min_tolerance(outlier_scores: FloatArray) -> float:
    """Return the least nonnegative tolerance that rejects at most `MAX_HELD_OUT_REJECTION_RATE` of scans."""
    if not len(outlier_scores):
        return 0.0
    return max(float(np.quantile(outlier_scores, 1 - MAX_HELD_OUT_REJECTION_RATE)), 0.0)


@compiled
def classify_scan(features: Record, statistics: SurveyScanStatistics, outlier_log_odds: float) -> int:
    """Return `ACCEPTED` or a key of `REJECTION_REASONS`, by fixed rules and `outlier_log_odds`."""
    known_count = features["known_count"]
    max_known_rssi = features["max_known_rssi"]
    max_unknown_rssi = features["max_unknown_rssi"]
    # A single beacon is sufficient, because its range is only a few meters.
    if known_count == 0 or (
        known_count + features["unknown_count"] < statistics.min_reading_count
        and not features["has_only_beacons"]
    ):
        return TOO_FEW_ACCESS_POINTS
    is_long = features["unknown_count"] >= LONG_SCAN_UNKNOWN_COUNT
    is_dominated = max_known_rssi < min(WEAK_RSSI_DBM, max_unknown_rssi - MAX_DEVICE_OFFSET_DB)
    if known_count <= 2 and (is_dominated or (is_long and features["unknown_fraction"] > 0.5)):
        return TOO_FEW_ACCESS_POINTS
    # A scan from outdoors resembles one at the windows, but is attenuated by more than any device offset. A
    # scan of few readings, where the survey's scans have many, is allowed half that offset.
    max_offset_db = (
        MAX_DEVICE_OFFSET_DB / 2
        if known_count <= min(5, statistics.median_reading_count / 3)
        else MAX_DEVICE_OFFSET_DB
    )
    is_attenuated = (
        max_known_rssi < min(statistics.max_rssi_p1_dbm - max_offset_db, NEARBY_RSSI_DBM)
        and max_unknown_rssi < statistics.max_rssi_p1_dbm
        and not (
            features["has_only_beacons"] or (features["is_constant_rssi"] and max_known_rssi >= WEAK_RSSI_DBM)
        )
    )
    is_mostly_unknown = is_long and features["unknown_fraction"] > 1 - MIN_KNOWN_FRACTION
    is_adjacent_building = (
        features["unknown_count"] >= ADJACENT_BUILDING_UNKNOWN_COUNT
        and features["unknown_fraction"] > ADJACENT_BUILDING_UNKNOWN_FRACTION
        and max_known_rssi < ADJACENT_BUILDING_DBM
        and not (features["has_only_beacons"] or features["is_constant_rssi"])
    )
    return (
        OUTSIDE_SURVEY
        if outlier_log_odds > 0 or is_attenuated or is_mostly_unknown or is_adjacent_building
        else ACCEPTED
    )

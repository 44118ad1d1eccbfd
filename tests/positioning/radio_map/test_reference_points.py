"""Merging of scans into reference points, against NumPy."""

import numpy as np
import pytest

from radiomap.positioning.radio_map.reference_points import MAX_POINTS_PER_ROOM
from tests.positioning.reference import (
    SURVEY_SCANS,
    build_estimator,
    build_rssi_matrix,
    compute_strength,
    to_dense_matrix,
)
from tests.positioning.scans import make_survey_scan


def group_survey_scans(model):
    """The survey's RSSI matrix, and the index of each scan's reference point."""
    positions = np.column_stack([model.reference_points.x, model.reference_points.y])
    indices = [np.abs(positions - scan.location[:2]).sum(axis=1).argmin() for scan in SURVEY_SCANS]
    return build_rssi_matrix(model, [scan.signals for scan in SURVEY_SCANS]), np.array(indices)


def merge_scans(rssi, point_indices):
    """Each reference point's detection rate, mean RSSI of detections, and mean strength of all scans."""
    membership = (np.unique(point_indices)[:, None] == point_indices).astype(float)
    scan_counts, detection_counts = membership.sum(axis=1, keepdims=True), membership @ ~np.isnan(rssi)
    return (
        detection_counts / scan_counts,
        membership @ np.nan_to_num(rssi) / np.maximum(detection_counts, 1),
        membership @ np.nan_to_num(compute_strength(rssi)) / scan_counts,
    )


def assert_fingerprints_equal(model, expected):
    table = model.fingerprints
    for values, expected_values in zip(
        (table.detection_rate, table.rssi, table.strength), expected, strict=True
    ):
        np.testing.assert_allclose(to_dense_matrix(model, table, values), expected_values, atol=1e-3)


@pytest.mark.parametrize("duplicates", [[], SURVEY_SCANS[::2]], ids=["distinct", "duplicated"])
def test_distinct_scans_at_one_position_are_averaged(duplicates):
    model = build_estimator(SURVEY_SCANS + duplicates).model
    assert len(model.reference_points.x) == len({scan.location for scan in SURVEY_SCANS}) < len(SURVEY_SCANS)
    assert_fingerprints_equal(model, merge_scans(*group_survey_scans(model)))


def test_a_room_without_coordinates_is_split_into_reference_points_by_time():
    rssi = np.random.default_rng(0).permutation(np.linspace(-85, -35, 3 * MAX_POINTS_PER_ROOM))
    scans = [
        make_survey_scan(value, room="hall")._replace(measured_at=1e9 + index)
        for index, value in enumerate(rssi.tolist())
    ]
    model = build_estimator(scans[::-1]).model
    np.testing.assert_allclose(model.fingerprints.rssi, rssi.reshape(-1, 3).mean(axis=1), atol=1e-3)

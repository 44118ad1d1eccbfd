"""Fit reference points floor by floor, so that a rebuild reuses the floors whose scans are unchanged."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any, NamedTuple

import numpy as np

from radiomap.positioning.compiled import FloatArray, IntArray
from radiomap.positioning.parameters import SignalModelParameters
from radiomap.positioning.radio_map.reference_points import (
    FingerprintMatrix,
    average_fingerprints,
    find_first_scan_indices,
)
from radiomap.positioning.radio_map.signal_model import SignalModel, find_spatial_neighbors, fit_signal_model
from radiomap.positioning.survey.readings import UNKNOWN_ACCESS_POINT, compute_row_offsets
from radiomap.positioning.survey.table import Survey


class FittedPoints(NamedTuple):
    """The sample weights, fingerprints and signal model of a sequence of reference points."""

    sample_weights: FloatArray
    fingerprints: FingerprintMatrix
    signal_model: SignalModel


class FloorMaps(NamedTuple):
    """All floors' points, with the survey index of each point's first scan.

    `point_range_by_hash` maps the hash of a floor's scans to its points, and `access_points` names the
    access point indices. The next build needs both to reuse a floor.
    """

    points: FittedPoints
    first_scan_indices: IntArray
    point_range_by_hash: dict[bytes, range]
    access_points: list[str]


def hash_arrays(*arrays: Any) -> bytes:
    """Return a 128-bit hash of the bytes of `arrays`, for use as a cache key."""
    return blake2b(b"".join(values.tobytes() for values in arrays), digest_size=16).digest()


def build_floor_maps(
    survey: Survey, parameters: SignalModelParameters, previous: FloorMaps | None = None
) -> FloorMaps:
    """Fit every floor of `survey` that is not in `previous`, which must have the same `parameters`."""
    previous_names = previous.access_points if previous else []
    index_map = np.array(
        [survey.access_point_index_by_name.get(name, UNKNOWN_ACCESS_POINT) for name in previous_names],
        np.int32,
    )
    floors, first_scan_indices, point_range_by_hash, end = [], [], {}, 0
    for scan_indices in _group_scans_by_floor(survey):
        floor = survey.select_scans(scan_indices)
        first_scans = find_first_scan_indices(floor)
        relative_labels = floor.label_indices - floor.label_indices[0]
        key = hash_arrays(
            floor.content_hashes, floor.x, floor.y, relative_labels, floor.source, floor.sample_weights
        )
        if previous and key in previous.point_range_by_hash:
            floors.append(_reuse_points(previous.points, previous.point_range_by_hash[key], index_map))
        else:
            floors.append(_fit_floor(floor, first_scans, parameters))
        first_scan_indices.append(scan_indices[first_scans])
        point_range_by_hash[key] = range(end, end := end + len(first_scans))
    return FloorMaps(
        _concatenate_points(floors),
        np.concatenate(first_scan_indices),
        point_range_by_hash,
        survey.access_points,
    )


def _group_scans_by_floor(survey: Survey) -> list[IntArray]:
    """Return each floor's scan indices, without duplicate scans."""
    scan_indices = np.flatnonzero(~survey.is_duplicate)
    floor_indices = survey.compute_floor_indices()[survey.label_indices[scan_indices]]
    return np.split(scan_indices, np.flatnonzero(np.diff(floor_indices)) + 1)


def _fit_floor(floor: Survey, first_scans: IntArray, parameters: SignalModelParameters) -> FittedPoints:
    scan_offsets = np.append(first_scans, len(floor))
    sample_weights = np.add.reduceat(floor.sample_weights, first_scans) / np.diff(scan_offsets)
    fingerprints = average_fingerprints(floor, scan_offsets)
    neighbors = find_spatial_neighbors(floor.select_scans(first_scans))
    signal_model = fit_signal_model(
        neighbors, fingerprints, sample_weights, len(floor.access_points), parameters
    )
    return FittedPoints(sample_weights, fingerprints, signal_model)


def _reuse_points(points: FittedPoints, point_range: range, index_map: IntArray) -> FittedPoints:
    """Return `point_range` of `points`, with access point index i replaced by `index_map[i]`."""
    rows, model = slice(point_range.start, point_range.stop), points.signal_model

    def slice_csr(row_offsets: IntArray, access_points: IntArray, *value_arrays: Any) -> list[Any]:
        entries = slice(row_offsets[rows.start], row_offsets[rows.stop])
        return [
            row_offsets[rows.start : rows.stop + 1] - entries.start,
            index_map[access_points[entries]].astype(access_points.dtype, copy=False),
            *(values[entries] for values in value_arrays),
        ]

    expected = model.expected_detections[rows].copy()
    # Entries of cost 0 are padding.
    expected["access_point_index"] = np.where(
        expected["cost"] > 0, index_map[expected["access_point_index"]], 0
    )
    return FittedPoints(
        points.sample_weights[rows],
        FingerprintMatrix._make(slice_csr(*points.fingerprints)),
        SignalModel._make([*slice_csr(*model[:5]), model.undetected_cell, expected, model.log_prior[rows]]),
    )


def _concatenate_points(floors: Sequence[FittedPoints]) -> FittedPoints:
    def concatenate_csr(matrices: Sequence[Any]) -> list[Any]:
        row_offsets, *other_fields = zip(*matrices, strict=True)
        row_lengths = np.concatenate(list(map(np.diff, row_offsets)))
        return [compute_row_offsets(row_lengths), *map(np.concatenate, other_fields)]

    sample_weights, fingerprints, models = zip(*floors, strict=True)
    return FittedPoints(
        np.concatenate(sample_weights),
        FingerprintMatrix._make(concatenate_csr(fingerprints)),
        SignalModel._make(concatenate_csr(models))._replace(undetected_cell=models[0].undetected_cell),
    )

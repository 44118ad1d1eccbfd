"""Split a survey into cross-validation folds.

Scans from one location or one minute of a walk share cached readings, a device and a crowd, so a random split
underestimates the error. Whole groups are held out instead.
"""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from radiomap.domain.errors import InvalidInput
from radiomap.positioning.compiled import BoolArray, FloatArray, IntArray
from radiomap.positioning.survey.table import PositionSource, Survey

Holdout = Literal["places", "walks", "devices"]

FOLD_COUNT = 10
# A room without coordinates cannot be held out whole, so it is split into this many time blocks.
ROOM_TIME_BLOCK_COUNT = 4
# Locations are held out in squares of this width (spatial block cross-validation). Scans taken a step apart
# have correlated fading, so holding out single locations underestimates the error.
BLOCK_WIDTH_M = 2.5
# A test scan measures accuracy only if a training scan lies within this distance.
COVERAGE_RADIUS_M = 3.0
MIN_COVERED_FRACTION, MIN_COVERED_SCAN_COUNT = 0.7, 60
# A survey is continuous (recorded while walking) if its median interval between locations is below this.
MAX_CONTINUOUS_SURVEY_INTERVAL_S = 8.0
# A continuous survey is held out in time blocks of this length, with a gap on both sides.
TIME_BLOCK_S, TIME_BLOCK_GAP_S = 90.0, 15.0
# If its walks never overlap, locations are held out, with this gap before and after.
LOCATION_GAP_S = 3.0
MIN_FRACTION_COVERED_BY_ESTIMATES = 0.3
MAX_TESTED_READINGS = 2_000_000
INDEPENDENCE_SAMPLE_SIZE = 500
# Shuffling spreads a fold's groups over the whole site.
_SHUFFLE_SEED = 0


class Fold(NamedTuple):
    """The survey indices of the scans to build a model from, and of those to test."""

    train_indices: IntArray
    test_indices: IntArray

    def subsample_test_set(self, max_count: int) -> Fold:
        """Keep at most `max_count` evenly spaced test scans."""
        return Fold(self.train_indices, self.test_indices[:: -(-len(self.test_indices) // max_count)])


def subsample_buildings(survey: Survey) -> Survey:
    """Return `survey`, or a random sample of whole buildings if it exceeds `MAX_TESTED_READINGS`."""
    if survey.total_reading_count <= MAX_TESTED_READINGS:
        return survey
    building_indices = survey.compute_building_indices()
    ranks = np.random.RandomState(_SHUFFLE_SEED).permutation(building_indices.max() + 1)[building_indices][
        survey.label_indices
    ]
    cumulative_reading_counts = np.cumsum(np.bincount(ranks, survey.reading_counts))
    return survey.select_scans(
        np.flatnonzero(ranks <= np.searchsorted(cumulative_reading_counts, MAX_TESTED_READINGS / 2))
    )


def choose_folds(survey: Survey) -> tuple[Holdout, list[Fold]]:
    """Hold out walks or time blocks if they overlap enough, even only at crossings, and else locations.

    The folds index the measured scans of `survey`. Estimated scans only help to cover those.
    """
    measured = survey.select_measured_scans()
    has_estimates = survey.add_estimated_scans and len(measured) < len(survey)
    if has_estimates and (folds := _split_walks_covered_by_estimates(survey, measured)):
        return "walks", folds
    survey = measured
    is_continuous = _is_continuous_survey(survey)
    if len(np.unique(survey.walk_indices)) > 1:
        folds, covered_count = _restrict_to_covered_scans(survey, _split_by_group(survey.walk_indices))
        if covered_count >= (MIN_COVERED_SCAN_COUNT if is_continuous else MIN_COVERED_FRACTION * len(survey)):
            return "walks", folds
    if is_continuous:
        time_blocks = (_compute_timeline(survey) // TIME_BLOCK_S).astype(np.int64)
        folds, covered_count = _restrict_to_covered_scans(
            survey,
            (_exclude_time_gap(survey, fold, TIME_BLOCK_GAP_S) for fold in _split_by_group(time_blocks)),
        )
        if covered_count >= MIN_COVERED_SCAN_COUNT:
            return "walks", folds
    return "places", make_folds(survey, "places")


def _split_walks_covered_by_estimates(survey: Survey, measured: Survey) -> list[Fold]:
    """Hold out the `measured` walks if `survey` has enough scans near them, and else return no folds."""
    is_measured = survey.source == PositionSource.MEASURED
    measured_indices, estimated_indices = np.flatnonzero(is_measured), np.flatnonzero(~is_measured)
    folds = []
    for train_indices, test_indices in _split_by_group(measured.walk_indices):
        others = np.concatenate([measured_indices[train_indices], estimated_indices])
        is_covered = mask_covered_scans(survey, measured_indices[test_indices], others, 2 * COVERAGE_RADIUS_M)
        if is_covered.any() and len(train_indices) >= len(test_indices):
            folds.append(Fold(train_indices, test_indices[is_covered]))
    covered_count = sum(len(fold.test_indices) for fold in folds)
    return (
        folds
        if covered_count >= max(MIN_COVERED_SCAN_COUNT, MIN_FRACTION_COVERED_BY_ESTIMATES * len(measured))
        else []
    )


def make_folds(survey: Survey, holdout: Holdout, fold_count: int = FOLD_COUNT) -> list[Fold]:
    """Split `survey` into up to `fold_count` folds by walk, by device, or by spatial block ("places")."""
    if holdout != "places":
        tags = survey.walk_indices if holdout == "walks" else survey.device_indices
        if len(np.unique(tags)) < 2:
            raise InvalidInput(
                f"holdout={holdout} needs scans from at least two {holdout}; use holdout=places"
            )
        return list(_split_by_group(tags, fold_count))
    is_first = survey.mask_location_starts()
    location_indices = np.cumsum(is_first) - 1
    rank_in_location = np.arange(len(survey)) - np.flatnonzero(is_first)[location_indices]
    time_blocks = rank_in_location * ROOM_TIME_BLOCK_COUNT // np.bincount(location_indices)[location_indices]
    cells = np.nan_to_num(np.column_stack([survey.x, survey.y])[is_first] // BLOCK_WIDTH_M)
    spatial_blocks = np.unique(
        np.column_stack([survey.compute_floor_indices()[survey.label_indices[is_first]], cells]),
        axis=0,
        return_inverse=True,
    )[1][location_indices]
    # A survey within one block is split by location instead.
    groups = spatial_blocks if spatial_blocks.any() else location_indices
    folds = list(
        _split_by_group(
            np.where(
                survey.has_coordinates, groups, -1 - location_indices * ROOM_TIME_BLOCK_COUNT - time_blocks
            ),
            fold_count,
        )
    )
    if not survey.has_coordinates.all():
        folds = [_exclude_concurrent_room_scans(survey, fold) for fold in folds]
    if _is_continuous_survey(survey):
        folds = [_exclude_time_gap(survey, fold, LOCATION_GAP_S) for fold in folds]
    return [fold for fold in folds if len(fold.train_indices)]


def _split_by_group(groups: IntArray, fold_count: int = FOLD_COUNT) -> Iterator[Fold]:
    unique_groups, group_indices = np.unique(groups, return_inverse=True)
    fold_indices = (np.random.RandomState(_SHUFFLE_SEED).permutation(len(unique_groups)) % fold_count)[
        group_indices
    ]
    for fold_index in range(min(fold_count, len(unique_groups)) if len(unique_groups) > 1 else 0):
        yield Fold(np.flatnonzero(fold_indices != fold_index), np.flatnonzero(fold_indices == fold_index))


def _compute_timeline(survey: Survey) -> FloatArray:
    """Return the timestamps, offset so that different devices' scans are never close in time."""
    timeline: FloatArray = survey.timestamps + 1e10 * survey.device_indices
    return timeline


def _is_continuous_survey(survey: Survey) -> bool:
    arrival_times = np.sort(
        _compute_timeline(survey)[
            survey.mask_location_starts() & (survey.timestamps > 0) & survey.has_coordinates
        ]
    )
    return (
        len(arrival_times) > FOLD_COUNT
        and 0 < float(np.median(np.diff(arrival_times))) < MAX_CONTINUOUS_SURVEY_INTERVAL_S
    )


def _exclude_time_gap(survey: Survey, fold: Fold, gap_s: float) -> Fold:
    """Remove the training scans within `gap_s` of a test scan from the same device."""
    timeline = _compute_timeline(survey)
    test_times, train_times = np.sort(timeline[fold.test_indices]), timeline[fold.train_indices]
    is_near = np.searchsorted(test_times, train_times + gap_s, "right") > np.searchsorted(
        test_times, train_times - gap_s
    )
    return Fold(
        fold.train_indices[~is_near | (survey.timestamps[fold.train_indices] == 0)], fold.test_indices
    )


def _exclude_concurrent_room_scans(survey: Survey, fold: Fold) -> Fold:
    """Remove room-only training scans close in time to a test scan, whose position they may share."""
    is_room_only, (train_indices, test_indices) = ~survey.has_coordinates, fold
    room_indices = _exclude_time_gap(
        survey,
        Fold(train_indices[is_room_only[train_indices]], test_indices[~is_room_only[test_indices]]),
        TIME_BLOCK_GAP_S,
    ).train_indices
    return Fold(np.union1d(train_indices[~is_room_only[train_indices]], room_indices), test_indices)


def _restrict_to_covered_scans(survey: Survey, folds: Iterator[Fold]) -> tuple[list[Fold], int]:
    """Return `folds` with only the test scans that their training scans cover, and the count of those."""
    covered_folds = [
        Fold(train_indices, test_indices[mask_covered_scans(survey, test_indices, train_indices)])
        for train_indices, test_indices in folds
    ]
    return [fold for fold in covered_folds if len(fold.test_indices)], sum(
        len(fold.test_indices) for fold in covered_folds
    )


def is_independent(survey: Survey, folds: Sequence[Fold]) -> bool:
    """Return whether another session (walk, device or day) covers at least half of the test scans."""
    session_keys = np.column_stack([survey.walk_indices, survey.device_indices, survey.timestamps // 86_400])
    test_indices = np.concatenate([fold.test_indices for fold in folds])
    positions = survey.embed_positions(2 * COVERAGE_RADIUS_M)
    sample = test_indices[:: -(-len(test_indices) // INDEPENDENCE_SAMPLE_SIZE)]
    nearby = KDTree(positions, balanced_tree=False).query_ball_point(positions[sample], COVERAGE_RADIUS_M)
    has_other_session = [
        (session_keys[other_indices] != session_keys[scan]).any()
        for scan, other_indices in zip(sample, nearby, strict=True)
    ]
    return bool(np.mean(has_other_session) >= 0.5)


def mask_covered_scans(
    survey: Survey, scan_indices: IntArray, other_indices: IntArray, radius_m: float = COVERAGE_RADIUS_M
) -> BoolArray:
    """Return whether each of `scan_indices` has one of `other_indices` within `radius_m`, or in its room."""
    positions = survey.embed_positions(2 * radius_m)
    tree = KDTree(positions[other_indices], balanced_tree=False)
    distances_m: FloatArray = tree.query(positions[scan_indices], distance_upper_bound=radius_m)[0]
    return np.isfinite(distances_m)

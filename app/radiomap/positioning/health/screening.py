"""Two-stage sampling of a survey's scans, so that a search for mislabels need not test every scan.

A visit is one walk's scans at one location, which share a label. If its label is wrong, its most typical scan
shows that. If only some of its scans are from elsewhere, they are its least typical ones. The first stage
tests those two kinds, and the second stage tests the other scans of the visits that had a positive result.
Incomplete scans are also atypical and can outnumber the sample, so it includes the scan with the largest
fraction of its strength in excess of the visit's mean, a measure that ignores missing readings.
"""

from collections.abc import Callable

import numpy as np

from radiomap.positioning.compiled import FloatArray, IntArray, compiled
from radiomap.positioning.radio_map.reference_points import rssi_to_strength
from radiomap.positioning.survey.readings import Readings, compute_row_offsets
from radiomap.positioning.survey.table import Survey

# The first stage tests this many of a visit's least typical scans, plus this fraction of the visit.
MIN_ATYPICAL_COUNT, ATYPICAL_FRACTION = 2, 0.05


class VisitSampler:
    """Selects the scans of `survey` to test. `visit_indices` has shape (scan_count,)."""

    def __init__(self, survey: Survey) -> None:
        location_indices = np.cumsum(survey.mask_location_starts())
        _, self.visit_indices, scan_counts = np.unique(
            location_indices * (survey.walk_indices.max(initial=0) + 1) + survey.walk_indices,
            return_inverse=True,
            return_counts=True,
        )
        scan_offsets, order = compute_row_offsets(scan_counts), np.argsort(self.visit_indices, kind="stable")
        similarities, excess_fractions = _compare_with_visit_means(
            survey.select_scans(order).gather_readings(only_fresh=True),
            scan_offsets,
            len(survey.access_points),
        )
        max_excess_indices = order[
            np.lexsort((-excess_fractions, self.visit_indices[order]))[scan_offsets[:-1]]
        ]
        order = order[np.lexsort((similarities, self.visit_indices[order]))]
        ranks, visit_sizes = (
            np.argsort(order) - scan_offsets[self.visit_indices],
            scan_counts[self.visit_indices],
        )
        self._is_first_stage = (
            (ranks < MIN_ATYPICAL_COUNT + (ATYPICAL_FRACTION * visit_sizes).astype(int))
            | (ranks == visit_sizes - 1)
            # The scans of a room are from many positions, so none represents the others.
            | ~survey.has_coordinates
        )
        self._is_first_stage[max_excess_indices] = True

    def find_positives(
        self,
        scan_indices: IntArray,
        test_scans: Callable[[IntArray], IntArray],
        required_indices: IntArray | None = None,
    ) -> IntArray:
        """Return the positives among `scan_indices`. `test_scans` returns those among the indices given.

        The first stage also includes `required_indices`. No scan is tested twice.
        """
        is_first_stage = self._is_first_stage[scan_indices]
        if required_indices is not None:
            is_first_stage |= np.isin(scan_indices, required_indices)
        positives = test_scans(scan_indices[is_first_stage])
        remaining = scan_indices[~is_first_stage]
        remaining = remaining[np.isin(self.visit_indices[remaining], self.visit_indices[positives])]
        return np.concatenate([positives, test_scans(remaining)]) if len(remaining) else positives


@compiled
def _compare_with_visit_means(
    readings: Readings, scan_offsets: IntArray, access_point_count: int
) -> tuple[FloatArray, FloatArray]:
    """Return each scan's Sørensen similarity to its visit's mean, and the fraction of its strength above it.

    `scan_offsets` delimits the visits.
    """
    row_offsets, access_points, rssi = readings
    similarities, mean_strengths = np.empty(len(row_offsets) - 1), np.zeros(access_point_count)
    excess_fractions = np.empty_like(similarities)
    for visit in range(len(scan_offsets) - 1):
        start, end, mean_total = scan_offsets[visit], scan_offsets[visit + 1], 0.0
        for entry in range(row_offsets[start], row_offsets[end]):
            strength = rssi_to_strength(rssi[entry]) / (end - start)
            mean_strengths[access_points[entry]] += strength
            mean_total += strength
        for scan in range(start, end):
            overlap = total = 0.0
            for entry in range(row_offsets[scan], row_offsets[scan + 1]):
                strength = rssi_to_strength(rssi[entry])
                overlap += min(strength, mean_strengths[access_points[entry]])
                total += strength
            similarities[scan] = 2 * overlap / (total + mean_total)
            excess_fractions[scan] = 1 - overlap / total if total else 0.0
        for entry in range(row_offsets[start], row_offsets[end]):
            mean_strengths[access_points[entry]] = 0
    return similarities, excess_fractions

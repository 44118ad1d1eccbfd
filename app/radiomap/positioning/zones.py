"""Zone probabilities: the sum of a posterior's weights over the reference points inside each zone.

A point-in-polygon test of the fix alone would put a device in a corridor into every adjacent zone that its
position error reaches.
"""

from collections.abc import Sequence

import numpy as np
import shapely

from radiomap.domain.fix import Fix, LocateResult, ZoneProbability
from radiomap.domain.sites.floor import FloorId
from radiomap.domain.sites.zone import Zone
from radiomap.positioning.compiled import FloatArray, IntArray, compiled
from radiomap.positioning.radio_map.model import RadioMapModel

MIN_ZONE_PROBABILITY = 0.1
# Bounds the size of a response, however many zones overlap.
MAX_ZONES_PER_FIX = 32


class ZoneIndex:
    """The zones that contain each reference point of a model."""

    def __init__(self, model: RadioMapModel, zones: Sequence[Zone]) -> None:
        points = model.reference_points
        with_coordinates = np.flatnonzero(points.has_coordinates)
        geometries = np.asarray(shapely.points(points.x[with_coordinates], points.y[with_coordinates]))
        zone_indices, geometry_indices = shapely.STRtree(geometries).query(
            [zone.shape for zone in zones], predicate="intersects"
        )
        point_indices = with_coordinates[geometry_indices]
        pairs, pair_indices = np.unique(
            zone_indices * len(model.labels) + points.label_indices[point_indices], return_inverse=True
        )
        is_on_floor = [
            zones[zone_index].is_on_floor(FloorId(*model.labels[label][:2]))
            for zone_index, label in zip(*np.divmod(pairs, len(model.labels)), strict=True)
        ]
        inside = np.flatnonzero(np.array(is_on_floor, bool)[pair_indices])
        inside = inside[np.argsort(point_indices[inside], kind="stable")]
        # Reference point i lies in the zones `_zone_indices[_row_offsets[i]:_row_offsets[i + 1]]`.
        self._row_offsets = np.searchsorted(point_indices[inside], np.arange(len(points.x) + 1))
        self._zone_indices = zone_indices[inside]
        self._labels = [(zone.name, zone.building, zone.floor) for zone in zones]

    def assign_zone_probabilities(
        self, answers: Sequence[LocateResult], point_indices: IntArray, weights: FloatArray
    ) -> None:
        """Append to the `zones` of each fix in `answers`, in descending probability.

        `point_indices` and `weights` have shape (len(answers), neighbor_count).
        """
        rows = _sum_by_zone(
            point_indices, weights, self._row_offsets, self._zone_indices, np.zeros(len(self._labels))
        )
        for scan, zone_index, probability in rows.tolist():
            if isinstance(fix := answers[int(scan)], Fix):
                name, building, floor = self._labels[int(zone_index)]
                fix.zones += (ZoneProbability(name, probability, building, floor),)


@compiled
def _sum_by_zone(
    point_indices: IntArray,
    weights: FloatArray,
    row_offsets: IntArray,
    zone_indices: IntArray,
    sums: FloatArray,
) -> FloatArray:
    """Return rows of scan index, zone index and probability. `sums` is scratch by zone, all 0."""
    rows, row_count = np.empty((len(point_indices) * MAX_ZONES_PER_FIX, 3)), 0
    for scan in range(len(point_indices)):
        for rank, point in enumerate(point_indices[scan]):
            for entry in range(row_offsets[point], row_offsets[point + 1]):
                sums[zone_indices[entry]] += weights[scan, rank]
        for _ in range(MAX_ZONES_PER_FIX):
            best_zone, max_probability = -1, MIN_ZONE_PROBABILITY
            for point in point_indices[scan]:
                for entry in range(row_offsets[point], row_offsets[point + 1]):
                    if sums[zone_indices[entry]] > max_probability:
                        best_zone, max_probability = zone_indices[entry], sums[zone_indices[entry]]
            if best_zone < 0:
                break
            rows[row_count, 0] = scan
            rows[row_count, 1] = best_zone
            rows[row_count, 2] = min(max_probability, 0.999)
            row_count, sums[best_zone] = row_count + 1, 0.0
        for point in point_indices[scan]:
            for entry in range(row_offsets[point], row_offsets[point + 1]):
                sums[zone_indices[entry]] = 0.0
    return rows[:row_count]

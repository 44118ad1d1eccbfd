"""Locates scans from the known locations of access points, where there is no survey.

The centroid of the access points, weighted by their power, is the prior. On a grid around it, a log-distance
path-loss model with unknown transmit power, and any round-trip-time ranges, give the likelihood.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from radiomap.domain.fix import Fix, LocateResult, NoFix, ZoneProbability
from radiomap.domain.scans.signals import Signals
from radiomap.domain.sites.floor import FloorId
from radiomap.domain.sites.location import Location, Origin
from radiomap.domain.sites.zone import Zone
from radiomap.positioning.compiled import FloatArray, IntArray, compiled
from radiomap.positioning.survey.packing import AccessPointNameIndex
from radiomap.positioning.survey.readings import (
    UNKNOWN_ACCESS_POINT,
    encode_distances,
    encode_usable_readings,
)
from radiomap.positioning.zones import MAX_ZONES_PER_FIX, MIN_ZONE_PROBABILITY

# A scan is from elsewhere if its strongest located access point is below MIN_RSSI_DBM, or is below
# NEARBY_RSSI_DBM and either alone or this far below an unknown one.
MIN_RSSI_DBM, NEARBY_RSSI_DBM, MAX_UNKNOWN_EXCESS_DB = -85.0, -72.0, 10.0
MAX_USED_READING_COUNT = 16
# An access point's weight in the centroid, and in the votes for floor and room, is 10 ^ (RSSI / this).
CENTROID_SCALE_DB, VOTE_SCALE_DB = 14.0, 7.0
MAX_FLOOR_CONFIDENCE, MAX_ROOM_CONFIDENCE = 0.99, 0.8
# The spacing at an access point is its mean distance to the nearest three other locations on its floor.
DEFAULT_SPACING_M, MIN_SPACING_M, MAX_SPACING_M = 25.0, 4.0, 40.0
# The standard deviation of the prior relative to that spacing, without and with ranges.
PRIOR_FACTOR, RANGING_PRIOR_FACTOR = 0.35, 0.8
PATH_LOSS_EXPONENT, RSSI_SCALE_DB, RSSI_HEIGHT_M = 2.5, 3.5, 1.5
# Ranges have an uncalibrated bias, so their scale exceeds their noise. Beside them, RSSI has a small weight.
RANGE_SCALE_M, RANGE_HEIGHT_M, RANGING_RSSI_WEIGHT = 1.3, 1.0, 0.2
# Of the Student's t distribution of both errors.
DEGREES_OF_FREEDOM = 4.0
# The grid has this many points per axis, and spans this many standard deviations to each side.
GRID_SIZE, GRID_EXTENT = 17, 3.2
# The 68% radius relative to the posterior's major axis, which spans a mirror image if there is one.
RADIUS_FACTOR, RANGING_RADIUS_FACTOR, RADIUS_95_RATIO = 2.3, 1.2, 2.2
# Zones are tested at points of equal probability of a Gaussian whose 68% radius is 1, on a Fermat spiral.
_SAMPLE_QUANTILES = (np.arange(24) + 0.5) / 24
_ZONE_SAMPLES = np.sqrt(np.log1p(-_SAMPLE_QUANTILES) / math.log(0.32)) * np.exp(2.39996j * np.arange(24))


class LocatedReadings(NamedTuple):
    """A scan's strongest readings of located access points, by descending RSSI. A missing range is NaN."""

    access_point_indices: IntArray
    rssi: FloatArray
    distances_m: FloatArray
    max_unknown_rssi: float


class AccessPointLocator:
    """An immutable table of access point locations. `names` and `locations` are parallel."""

    def __init__(
        self,
        locations: Mapping[str, Location],
        aliases: Mapping[str, str | None],
        origin: Origin | None,
        zones: Sequence[Zone],
    ) -> None:
        """A name in `aliases` is excluded if it maps to None, and else inherits a location that it lacks."""
        inherited = {
            name: locations[other] for name, other in aliases.items() if other and other in locations
        }
        located = {
            name: location
            for name, location in (inherited | dict(locations)).items()
            if aliases.get(name, "") is not None
        }
        self.names, self.locations = list(located), list(located.values())
        self._origin, self._zones = origin, zones
        self._zone_tree = shapely.STRtree([zone.shape for zone in zones])
        self._name_index = AccessPointNameIndex(
            {name: index for index, name in enumerate(self.names)}, UNKNOWN_ACCESS_POINT
        )
        self._positions = np.array(
            [location.to_meters(origin) or (math.nan, math.nan) for location in self.locations], float
        ).reshape(-1, 2)
        self._floor_indices = _number_labels([location[4:6] for location in self.locations])
        self._room_indices = _number_labels([location[4:] for location in self.locations])
        self._spacings_m = _compute_spacings(self._positions, self._floor_indices)
        self.nbytes = 400 * len(self.names)

    def select_readings(self, scans: Sequence[Signals], windows_ms: Sequence[float]) -> list[LocatedReadings]:
        """Return the fresh readings that `locate` uses for each of `scans`."""
        readings = encode_usable_readings(scans, self._name_index, windows_ms)
        distances_m, selections = encode_distances(scans), []
        for start, end in zip(readings.row_offsets, readings.row_offsets[1:], strict=False):
            indices, rssi = readings.access_point_indices[start:end], readings.rssi[start:end]
            known = np.flatnonzero(indices >= 0)
            known = known[np.lexsort((indices[known], -rssi[known]))[:MAX_USED_READING_COUNT]]
            max_unknown_rssi = float(rssi[indices == UNKNOWN_ACCESS_POINT].max(initial=-np.inf))
            selections.append(
                LocatedReadings(
                    indices[known], rssi[known].astype(float), distances_m[start:end][known], max_unknown_rssi
                )
            )
        return selections

    def locate(self, readings: LocatedReadings, revision: int, best_effort: bool) -> LocateResult:
        """Return the fix for `readings`, without zones. With `best_effort`, one reading is enough."""
        indices, rssi, distances_m, max_unknown_rssi = readings
        if not len(indices) or (not best_effort and len(indices) == 1 and rssi[0] < NEARBY_RSSI_DBM):
            return NoFix("too_few_access_points", revision)
        if not best_effort and rssi[0] < max(
            MIN_RSSI_DBM, min(NEARBY_RSSI_DBM, max_unknown_rssi - MAX_UNKNOWN_EXCESS_DB)
        ):
            return NoFix("outside_survey", revision)
        votes, floors = 10 ** ((rssi - rssi[0]) / VOTE_SCALE_DB), self._floor_indices[indices]
        floor_votes = (floors[:, None] == floors) @ votes
        best = int(floor_votes.argmax())
        location = self.locations[indices[best]]
        fix = Fix(
            floor=location.floor,
            building=location.building,
            room=location.room,
            revision=revision,
            source="access_point_locations",
        )
        floor_confidence = min(float(floor_votes[best] / votes.sum()), MAX_FLOOR_CONFIDENCE)
        if fix.floor is not None:
            fix.floor_confidence = floor_confidence
        if fix.room is not None:
            # The device may as well be in an adjacent room that has no access point.
            room_votes = votes[self._room_indices[indices] == self._room_indices[indices[best]]].sum()
            fix.room_confidence = MAX_ROOM_CONFIDENCE * float(room_votes / votes.sum())
        if not math.isnan(self._positions[indices[best], 0]):
            is_used = (floors == floors[best]) & ~np.isnan(self._positions[indices, 0])
            x, y, radius_m = _estimate_position(
                self._positions[indices[is_used]],
                rssi[is_used],
                distances_m[is_used],
                self._spacings_m[indices[best]],
            )
            fix.set_position(x, y, self._origin)
            fix.accuracy_m, fix.accuracy95_m = radius_m, RADIUS_95_RATIO * radius_m
        return fix

    def assign_zones(self, fix: Fix) -> None:
        """Set the zones of `fix` to the part of its error distribution that lies in each."""
        if not self._zones or fix.x is None or fix.y is None or fix.accuracy_m is None:
            return
        samples = complex(fix.x, fix.y) + fix.accuracy_m * _ZONE_SAMPLES
        hits = self._zone_tree.query(shapely.points(samples.real, samples.imag), predicate="intersects")[1]
        indices, counts = np.unique(hits, return_counts=True)
        zones = [
            ZoneProbability(zone.name, min(probability, 0.999), zone.building, zone.floor)
            for index, count in sorted(
                zip(indices.tolist(), counts.tolist(), strict=True), key=lambda pair: -pair[1]
            )
            if (probability := count / len(samples)) > MIN_ZONE_PROBABILITY
            and (zone := self._zones[index]).is_on_floor(FloorId(fix.building, fix.floor))
        ]
        fix.zones = tuple(zones[:MAX_ZONES_PER_FIX])


def _number_labels(labels: Sequence[object]) -> IntArray:
    index_by_label: dict[object, int] = {}
    return np.array([index_by_label.setdefault(label, len(index_by_label)) for label in labels], np.int64)


def _compute_spacings(positions: FloatArray, floor_indices: IntArray) -> FloatArray:
    """Return the spacing at each access point in meters. The radios of one device count as one location."""
    spacings_m = np.full(len(positions), DEFAULT_SPACING_M)
    has_position = ~np.isnan(positions[:, 0])
    if has_position.any():
        points = np.column_stack([positions, floor_indices * 1e9])[has_position]
        distinct_points, point_indices = np.unique(points, axis=0, return_inverse=True)
        distances_m = KDTree(distinct_points).query(distinct_points, 4, distance_upper_bound=1e8)[0][:, 1:]
        is_found = np.isfinite(distances_m)
        means_m = np.where(is_found, distances_m, 0).sum(axis=1) / np.maximum(is_found.sum(axis=1), 1)
        spacings_m[has_position] = np.where(is_found[:, 0], means_m, DEFAULT_SPACING_M)[point_indices]
    return spacings_m.clip(MIN_SPACING_M, MAX_SPACING_M)


@compiled
def _estimate_position(
    positions: FloatArray, rssi: FloatArray, distances_m: FloatArray, spacing_m: float
) -> tuple[float, float, float]:
    """Return the posterior mean x and y, and the 68% radius. `positions` has shape (len(rssi), 2)."""
    center_x = center_y = total = 0.0
    range_count = 0
    for index in range(len(rssi)):
        weight = 10 ** ((rssi[index] - rssi[0]) / CENTROID_SCALE_DB)
        center_x, center_y, total = (
            center_x + weight * positions[index, 0],
            center_y + weight * positions[index, 1],
            total + weight,
        )
        range_count += not math.isnan(distances_m[index])
    prior = (
        center_x / total,
        center_y / total,
        spacing_m * (RANGING_PRIOR_FACTOR if range_count else PRIOR_FACTOR),
    )
    rssi_weight = RANGING_RSSI_WEIGHT if range_count > 1 else 1.0
    x, y, std_m = prior
    # Ranges give a narrow posterior, which a second, finer grid resolves.
    for _ in range(2 if range_count else 1):
        x, y, std_m = _integrate_posterior(
            positions, rssi, distances_m, rssi_weight, prior, x, y, GRID_EXTENT * std_m
        )
    return x, y, std_m * (RANGING_RADIUS_FACTOR if range_count > 1 else RADIUS_FACTOR)


@compiled
def _integrate_posterior(
    positions: FloatArray,
    rssi: FloatArray,
    distances_m: FloatArray,
    rssi_weight: float,
    prior: tuple[float, float, float],
    center_x: float,
    center_y: float,
    half_width_m: float,
) -> tuple[float, float, float]:
    """Return the posterior's mean x and y on a square grid, and its major axis's standard deviation."""
    cell_m = 2 * half_width_m / (GRID_SIZE - 1)
    log_weights, residuals_db = np.empty((GRID_SIZE, GRID_SIZE)), np.empty(len(rssi))
    # A likelihood narrower than a cell could fall between the grid points.
    range_variance = DEGREES_OF_FREEDOM * max(RANGE_SCALE_M, cell_m / 2) ** 2
    for row in range(GRID_SIZE):
        for column in range(GRID_SIZE):
            x, y = center_x + row * cell_m - half_width_m, center_y + column * cell_m - half_width_m
            range_product, rssi_product, mean_residual_db = 1.0, 1.0, 0.0
            for index in range(len(rssi)):
                squared_distance = (x - positions[index, 0]) ** 2 + (y - positions[index, 1]) ** 2
                residuals_db[index] = rssi[index] + 5 * PATH_LOSS_EXPONENT * math.log10(
                    squared_distance + RSSI_HEIGHT_M**2
                )
                mean_residual_db += residuals_db[index] / len(rssi)
                if not math.isnan(distances_m[index]):
                    residual_m = distances_m[index] - math.sqrt(squared_distance + RANGE_HEIGHT_M**2)
                    range_product *= 1 + residual_m**2 / range_variance
            for residual_db in residuals_db:
                rssi_product *= (
                    1 + ((residual_db - mean_residual_db) / RSSI_SCALE_DB) ** 2 / DEGREES_OF_FREEDOM
                )
            loss = math.log(range_product) + rssi_weight * math.log(rssi_product)
            squared_offset = ((x - prior[0]) ** 2 + (y - prior[1]) ** 2) / prior[2] ** 2
            log_weights[row, column] = -(DEGREES_OF_FREEDOM + 1) / 2 * loss - squared_offset / 2
    max_log_weight = log_weights.max()
    total = sum_x = sum_y = sum_xx = sum_yy = sum_xy = 0.0
    for row in range(GRID_SIZE):
        for column in range(GRID_SIZE):
            weight = math.exp(log_weights[row, column] - max_log_weight)
            x, y = row * cell_m - half_width_m, column * cell_m - half_width_m
            total, sum_x, sum_y = total + weight, sum_x + weight * x, sum_y + weight * y
            sum_xx, sum_yy, sum_xy = sum_xx + weight * x * x, sum_yy + weight * y * y, sum_xy + weight * x * y
    x, y = sum_x / total, sum_y / total
    variance_x, variance_y, covariance = (
        sum_xx / total - x * x,
        sum_yy / total - y * y,
        sum_xy / total - x * y,
    )
    major_variance = (variance_x + variance_y) / 2 + math.hypot((variance_x - variance_y) / 2, covariance)
    return center_x + x, center_y + y, math.sqrt(major_variance + cell_m**2 / 12)

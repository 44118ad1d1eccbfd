"""The spatial extent of a survey, and heuristics that detect implausible coordinates."""

import math
from collections.abc import Callable, Collection, Mapping
from itertools import pairwise
from statistics import median
from typing import NamedTuple

from radiomap.domain.sites.location import Location, Origin

Point2D = tuple[float, float]

# A point this far from the center, beyond a gap, is an outlier on any site.
_OUTLIER_DISTANCE_M = 20_000
# A campus may have a gap this wide, but not with only a few isolated points beyond it.
_ISOLATED_OUTLIER_DISTANCE_M = 2_000
_MAX_ISOLATED_FRACTION = 0.05
_MIN_POINTS_FOR_ISOLATION = 5
# A gap counts only if the distance grows by this factor across it, so that a long drive has none.
_MIN_GAP_RATIO = 20
# 0.1 degrees is 11 km, while no survey spans only 0.1 m.
_GEOGRAPHIC_SPAN_DEG = 0.1
_MAX_SAMPLE_SIZE = 2048


class CoordinateSample:
    """A bounded systematic sample of a stream of points, plus the extremes on each axis.

    Each point has its source position, such as "row 3", for error messages.
    """

    def __init__(self) -> None:
        self._sample: dict[Point2D, str] = {}
        self._extremes: list[tuple[float, Point2D, str]] = []
        self._point_count = 0
        self._stride = 1

    def add_point(self, point: Point2D, source_position: str) -> None:
        if point in self._sample:
            return
        x, y = point
        extremes = self._extremes
        if not extremes:
            extremes += [(projection, point, source_position) for projection in (-x, x, -y, y)]
        elif not (-extremes[0][0] <= x <= extremes[1][0] and -extremes[2][0] <= y <= extremes[3][0]):
            for index, projection in enumerate((-x, x, -y, y)):
                if projection > extremes[index][0]:
                    extremes[index] = projection, point, source_position
        self._point_count += 1
        if self._point_count % self._stride == 0:
            self._sample[point] = source_position
        if len(self._sample) > _MAX_SAMPLE_SIZE:
            self._sample = dict(list(self._sample.items())[::2])
            self._stride *= 2

    def get_points(self) -> dict[Point2D, str]:
        """Return the source position of each sampled or extreme point."""
        return self._sample | {point: source_position for _, point, source_position in self._extremes}

    def compute_ranges(self, first_axis: str, second_axis: str) -> dict[str, list[float]]:
        """Return [minimum, maximum] of each axis under its name, or {} if there are no points."""
        columns = zip((first_axis, second_axis), zip(*self.get_points(), strict=True), strict=False)
        return {name: [min(values), max(values)] for name, values in columns}


class SurveyExtent:
    """Samples of scan coordinates: (x, y) in meters, and (latitude, longitude) of scans without x and y."""

    def __init__(self) -> None:
        self.meter_sample = CoordinateSample()
        self.degree_sample = CoordinateSample()

    def add_location(self, location: Location, source_position: str) -> None:
        if location.x is not None and location.y is not None:
            self.meter_sample.add_point((location.x, location.y), source_position)
        elif location.latitude is not None and location.longitude is not None:
            self.degree_sample.add_point((location.latitude, location.longitude), source_position)

    def to_meters(self, origin: Origin | None) -> dict[Point2D, str]:
        """Return the source position of each point in meters. Points in degrees require `origin`."""
        converted = (
            {
                origin.to_meters(*point): source_position
                for point, source_position in self.degree_sample.get_points().items()
            }
            if origin
            else {}
        )
        return self.meter_sample.get_points() | converted


class CoordinateOutlier(NamedTuple):
    """An outlier's source position, and its distance from the center of the other points."""

    source_position: str
    distance_m: float


def find_coordinate_outlier(
    points: Mapping[Point2D, str], site_points: Collection[Point2D] = ()
) -> CoordinateOutlier | None:
    """Find one of `points` that a wide gap separates from `site_points`, or else from most of `points`.

    Coordinates are in meters. `points` maps each point to its source position.
    """
    if not points:
        return None
    distance_to_center = _make_center_distance(site_points or points)
    distances = sorted(map(distance_to_center, {*points, *site_points}))
    median_index = (len(site_points or points) - 1) // 2
    for index, (inner_m, outer_m) in enumerate(pairwise(distances[median_index:]), median_index + 1):
        is_isolated = len(distances) - index <= max(1, _MAX_ISOLATED_FRACTION * len(distances))
        threshold_m = (
            _ISOLATED_OUTLIER_DISTANCE_M
            if is_isolated and not site_points and len(points) >= _MIN_POINTS_FOR_ISOLATION
            else _OUTLIER_DISTANCE_M
        )
        if outer_m > max(threshold_m, _MIN_GAP_RATIO * inner_m):
            outliers = (
                point for point in points if distance_to_center(point) >= outer_m and point not in site_points
            )
            return next(
                (CoordinateOutlier(points[point], distance_to_center(point)) for point in outliers), None
            )
    return None


def _make_center_distance(points: Collection[Point2D]) -> Callable[[Point2D], float]:
    """Return a function that gives the distance to the point nearest the median of `points`."""
    median_point = median(x for x, _ in points), median(y for _, y in points)
    # Break ties against (0, 0), which is more likely to be a missing value.
    center = min(points, key=lambda point: (round(math.dist(point, median_point)), point == (0, 0)))
    return lambda point: math.dist(point, center)


def is_possibly_geographic(point: Point2D) -> bool:
    """Return whether `point` is in the range of degrees and has more than three decimals.

    Coordinates in meters are not measured more precisely than to a millimeter.
    """
    smaller, larger = sorted(map(abs, point))
    return smaller <= 90 and 1 < larger <= 180 and any(round(value, 3) != value for value in point)


def is_likely_geographic(points: Collection[Point2D], origin: Origin | None = None) -> bool:
    """Return whether `points`, declared as meters, are probably degrees.

    At least half must be `is_possibly_geographic`. They must also lie within `_GEOGRAPHIC_SPAN_DEG` of the
    latitude and longitude of `origin`, or more than 90% of them within that span of their center.
    """
    nonzero_points = [point for point in points if point != (0, 0)]
    if 2 * sum(map(is_possibly_geographic, nonzero_points)) < max(len(nonzero_points), 1):
        return False
    if origin:
        for origin_point in (origin.latitude, origin.longitude), (origin.longitude, origin.latitude):
            if all(math.dist(point, origin_point) < _GEOGRAPHIC_SPAN_DEG for point in nonzero_points):
                return True
    distance_to_center = _make_center_distance(nonzero_points)
    clustered_count = sum(distance_to_center(point) < _GEOGRAPHIC_SPAN_DEG for point in nonzero_points)
    return clustered_count > max(1, 0.9 * len(nonzero_points))

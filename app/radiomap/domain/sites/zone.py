"""Zones: named polygons used as geofences."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple, cast

import numpy as np
import shapely
from shapely import MultiPolygon, Polygon

from radiomap.domain.limits import MEGABYTE
from radiomap.domain.sites.floor import FloorId
from radiomap.domain.sites.location import Origin
from radiomap.domain.validation import normalize_label

# A large shopping mall has 1,300 shops, with up to 60 vertices each.
MAX_ZONE_FEATURES = 20_000
MAX_ZONE_VERTICES = 10_000
MAX_ZONES_BYTES = 16 * MEGABYTE

ZoneGeometry = Polygon | MultiPolygon


class Zone(NamedTuple):
    """A geofence with its `shape` in meters. A missing `building` or `floor` is a wildcard."""

    name: str
    building: str | None
    floor: str | None
    shape: ZoneGeometry

    @property
    def floor_id(self) -> FloorId:
        return FloorId(self.building, self.floor)

    def is_on_floor(self, floor: FloorId) -> bool:
        return self.floor_id.covers(floor)


class ZoneFeature(NamedTuple):
    """One GeoJSON feature of a zone, in its original coordinates.

    A shape `in_degrees` keeps its geodetic position when the site's origin changes. `extras` is the JSON of
    the feature's other properties, such as a color, which are stored and returned but not interpreted.
    """

    name: str
    building: str | None
    floor: str | None
    shape: ZoneGeometry
    in_degrees: bool
    extras: str = "{}"

    @property
    def floor_id(self) -> FloorId:
        return FloorId(self.building, self.floor)

    def to_meters(self, origin: Origin | None) -> ZoneGeometry:
        """Return the shape in meters. `origin` is required if the feature is `in_degrees`."""
        if not self.in_degrees:
            return self.shape
        assert origin is not None
        return _transform_shape(self.shape, lambda longitude, latitude: origin.to_meters(latitude, longitude))

    def to_degrees(self, origin: Origin) -> ZoneGeometry:
        """Return the shape in GeoJSON's axis order, (longitude, latitude)."""
        return (
            self.shape
            if self.in_degrees
            else _transform_shape(self.shape, lambda x, y: origin.to_geodetic(x, y)[::-1])
        )


def _transform_shape(
    shape: ZoneGeometry, transform: Callable[[float, float], tuple[float, float]]
) -> ZoneGeometry:
    return shapely.transform(
        shape, lambda vertices: np.array([transform(*vertex) for vertex in vertices.tolist()])
    )


def build_zones(features: Iterable[ZoneFeature], origin: Origin | None) -> list[Zone]:
    """Merge the `features` with the same name and floor into one zone each, with the first spelling."""
    features_by_zone = defaultdict(list)
    for feature in features:
        features_by_zone[normalize_label(feature.name), feature.floor_id.key].append(feature)
    return [
        Zone(
            first.name,
            first.building,
            first.floor,
            _compute_union([part.to_meters(origin) for part in (first, *rest)]),
        )
        for first, *rest in features_by_zone.values()
    ]


def _compute_union(shapes: list[ZoneGeometry]) -> ZoneGeometry:
    if len(shapes) == 1 and shapes[0].is_valid:
        return shapes[0]
    # Parts may overlap, and a hole that touches its shell in degrees may cross it after conversion to meters.
    valid_parts = shapely.make_valid(shapely.get_parts(shapes), method="structure", keep_collapsed=False)
    return cast(ZoneGeometry, shapely.union_all(valid_parts))

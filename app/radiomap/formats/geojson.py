"""GeoJSON (RFC 7946) point features, whose positions are [longitude, latitude]."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, TypedDict

from pydantic import Field

MEDIA_TYPE = "application/geo+json"

# A list, because many OpenAPI tools cannot read the JSON Schema of a tuple.
GeoJsonPosition = Annotated[list[float], Field(min_length=2, max_length=2)]


class PointGeometry(TypedDict):
    type: Literal["Point"]
    coordinates: GeoJsonPosition


class PointFeature(TypedDict):
    """`geometry` is null where the place on the globe is not known."""

    type: Literal["Feature"]
    geometry: PointGeometry | None
    properties: dict[str, Any]


class PointCollection(TypedDict):
    type: Literal["FeatureCollection"]
    features: list[PointFeature]


def make_point_feature(fields: Mapping[str, Any]) -> PointFeature:
    """Convert a serialized fix or reference point to a Feature with all of its `fields` as properties.

    The geometry is None unless `fields` has both `latitude` and `longitude`.
    """
    latitude, longitude = fields.get("latitude"), fields.get("longitude")
    geometry = None
    if latitude is not None and longitude is not None:
        geometry = PointGeometry(type="Point", coordinates=[longitude, latitude])
    return PointFeature(type="Feature", geometry=geometry, properties=dict(fields))


def make_point_collection(points: Iterable[Mapping[str, Any]]) -> PointCollection:
    """Return a FeatureCollection with the result of `make_point_feature` for each of `points`."""
    return PointCollection(type="FeatureCollection", features=[make_point_feature(point) for point in points])

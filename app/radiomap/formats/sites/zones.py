"""Parsing, validation and serialization of zones as GeoJSON (RFC 7946)."""

import io
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, Literal, TypedDict, TypeGuard

import orjson
import shapely
from pydantic import AfterValidator, Field, TypeAdapter
from shapely import MultiPolygon, Polygon
from shapely.geometry import mapping

from radiomap.domain.errors import InvalidInput, MalformedInput, RadiomapError, TooLarge
from radiomap.domain.limits import MEGABYTE
from radiomap.domain.sites.location import Meters, Origin
from radiomap.domain.sites.zone import (
    MAX_ZONE_FEATURES,
    MAX_ZONE_VERTICES,
    MAX_ZONES_BYTES,
    ZoneFeature,
    ZoneGeometry,
)
from radiomap.domain.validation import Label, OptionalLabel, load_json, sanitize_text, validate_input
from radiomap.formats.options import ReadOptions
from radiomap.formats.sites.zone_properties import (
    UnresolvedLevel,
    apply_default_floor,
    index_level_floors,
    translate_feature,
)
from radiomap.formats.source import open_text

CoordinateSystem = Literal["degrees", "metres"]

# Meters read as degrees, and swapped latitude and longitude, produce distances far above this.
MAX_ORIGIN_DISTANCE_M = 100_000
# Degrees read as meters produce areas far below this.
MIN_ZONE_AREA_M2 = 0.001

_REPROJECTION_HINT = "export the layer again in WGS 84 (EPSG:4326), as longitude and latitude"
_ENCODING_ERROR = "the GeoJSON is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8"
# How an error message tells the client to declare each coordinate system.
PARAMETER_HINTS: Mapping[CoordinateSystem, str] = {
    "metres": "set coordinates=metres",
    "degrees": "omit coordinates=metres",
}
IMPORT_HINTS: Mapping[CoordinateSystem, str] = {
    "metres": "import them as metres",
    "degrees": "import them as longitude and latitude",
}


def _validate_ring(positions: list[list[float]]) -> list[list[float]]:
    """Return the ring without altitudes. Raises ValueError unless it is closed."""
    ring = [position[:2] for position in positions]
    if ring[0] != ring[-1]:
        raise ValueError("a ring must end at its first position")
    return ring


_Position = Annotated[list[Meters], Field(min_length=2, max_length=4)]
_Ring = Annotated[
    list[_Position],
    Field(min_length=4, max_length=MAX_ZONE_VERTICES, fail_fast=True),
    AfterValidator(_validate_ring),
]
_Rings = Annotated[list[_Ring], Field(min_length=1, max_length=MAX_ZONE_VERTICES, fail_fast=True)]


class _ZoneLabels(TypedDict):
    name: Label
    building: OptionalLabel
    floor: OptionalLabel


_LABELS_ADAPTER: TypeAdapter[Any] = TypeAdapter(_ZoneLabels)
_POLYGON_ADAPTER: TypeAdapter[Any] = TypeAdapter(_Rings)
_MULTIPOLYGON_ADAPTER: TypeAdapter[Any] = TypeAdapter(
    Annotated[list[_Rings], Field(min_length=1, fail_fast=True)]
)


def decode_zone_document(content: bytes) -> str:
    """Decode the GeoJSON file `content` from UTF-8, or UTF-16 with a byte order mark."""
    try:
        with open_text(io.BytesIO(content), ReadOptions()) as file:
            text = file.read()
    except MalformedInput:
        # The original message suggests an `encoding` option, which zones do not have.
        raise MalformedInput(_ENCODING_ERROR) from None
    if "\0" in text[:4]:
        raise MalformedInput(_ENCODING_ERROR)
    return text


def normalize_zone_document(content: bytes, default_floor: str | None = None) -> bytes:
    """Return the GeoJSON file `content` as UTF-8, with `default_floor` on features that have no floor."""
    text = decode_zone_document(content)
    if default_floor is not None:
        collection = load_json(text)
        features = apply_default_floor(_get_features(collection), default_floor)
        # Unlike orjson, json preserves NaN, so that validation can name its field.
        text = json.dumps(collection | {"features": features})
    return text.encode()


def _get_features(collection: object) -> list[Any]:
    """Return the features of `collection`. Raises unless it is a FeatureCollection within the limit."""
    is_collection = isinstance(collection, dict) and collection.get("type") == "FeatureCollection"
    features = collection.get("features") if isinstance(collection, dict) and is_collection else None
    if not isinstance(features, list):
        raise InvalidInput('zones must be GeoJSON: {"type": "FeatureCollection", "features": [...]}')
    if len(features) > MAX_ZONE_FEATURES:
        raise TooLarge(
            f"features: a site can have at most {MAX_ZONE_FEATURES:,} zones; got {len(features):,}"
        )
    return features


def parse_zone_features(
    collection: object, coordinates: CoordinateSystem, *, translate: bool = True
) -> list[ZoneFeature]:
    """Parse the FeatureCollection `collection`, with positions in `coordinates`. Errors name the zone.

    With `translate`, the properties of OpenStreetMap and IMDF are translated to a zone's labels.
    """
    features = _get_features(collection)
    source_positions = (f"features[{index}]" for index in range(len(features)))
    zones = parse_features(features, source_positions, translate=translate)
    if coordinates == "metres":
        return zones
    reject_projected_zones(zones, collection.get("crs") if isinstance(collection, dict) else None)
    return [zone._replace(in_degrees=True) for zone in zones]


def parse_features(
    features: list[Any],
    source_positions: Iterable[str],
    *,
    translate: bool = True,
    on_invalid: Callable[[str, object, RadiomapError], None] | None = None,
) -> list[ZoneFeature]:
    """Parse `features`, with `in_degrees` false. `source_positions` identifies each one in error messages.

    An invalid feature raises, or is passed to `on_invalid` with its source position and error, and skipped.
    """
    level_floors = index_level_floors(features)
    zones: list[ZoneFeature] = []
    copied_bytes = 0
    for source_position, feature in zip(source_positions, features, strict=True):
        try:
            variants = _translate_feature(feature, source_position, level_floors) if translate else [feature]
            first = _parse_feature(variants[0], source_position)
            copied_bytes += (len(variants) - 1) * (len(first.shape.wkb) + len(first.extras))
            if copied_bytes > MAX_ZONES_BYTES:
                break
            zones += [first, *(_parse_feature(other, source_position) for other in variants[1:])]
        except (InvalidInput, TooLarge) as error:
            if on_invalid is None:
                raise
            on_invalid(source_position, feature, error)
        if len(zones) > MAX_ZONE_FEATURES:
            raise TooLarge(f"features: with one for each level, there are over {MAX_ZONE_FEATURES:,} zones")
    if copied_bytes > MAX_ZONES_BYTES:
        raise TooLarge(f"features: with one for each level, they exceed {MAX_ZONES_BYTES // MEGABYTE} MB")
    return zones


def _translate_feature(
    feature: object, source_position: str, level_floors: Mapping[str, object]
) -> list[Any]:
    try:
        return translate_feature(feature, level_floors)
    except UnresolvedLevel as error:
        raise UnresolvedLevel(f"{source_position}: {error}") from None


def reject_projected_zones(zones: list[ZoneFeature], crs: object) -> None:
    """Raise InvalidInput if `zones` exceed the range of degrees, which a projected `crs` explains."""
    if crs and any(max(map(abs, zone.shape.bounds)) > 180 for zone in zones):
        properties = crs.get("properties") if isinstance(crs, dict) else None
        name = properties.get("name", "") if isinstance(properties, dict) else crs
        raise InvalidInput(f"crs: '{sanitize_text(name)}' is projected; {_REPROJECTION_HINT}")


def _parse_feature(feature: object, source_position: str) -> ZoneFeature:
    if not isinstance(feature, dict) or not isinstance(feature.get("properties"), dict):
        raise InvalidInput(f"{source_position}: must be a Feature with a name in its properties")
    labels, extra_properties = dict.fromkeys(_ZoneLabels.__annotations__), {}
    for name, value in feature["properties"].items():
        # Google Earth and many GIS files write Name or NAME.
        if name in labels or (name.lower() in labels and name.lower() not in feature["properties"]):
            labels[name.lower()] = value
        else:
            extra_properties[name] = value
    if labels["name"] is not None:
        source_position = f"zone '{sanitize_text(labels['name'])}' ({source_position})"
    try:
        return ZoneFeature(
            **validate_input(_LABELS_ADAPTER, labels, "properties"),
            shape=_parse_geometry(feature.get("geometry")),
            in_degrees=False,
            extras=_encode_extras(feature.get("id"), extra_properties),
        )
    except (InvalidInput, TooLarge) as error:
        raise type(error)(f"{source_position}: {error}") from None


def _encode_extras(feature_id: object, properties: dict[str, Any]) -> str:
    """Encode the id and the uninterpreted properties of a feature as JSON, for round-tripping."""
    extras = {"properties": properties} | ({} if feature_id is None else {"id": feature_id})
    try:
        # Check orjson's depth limit at the nesting depth that the extras have in a response.
        orjson.dumps([[[[extras]]]])
    except orjson.JSONEncodeError as error:
        raise InvalidInput(f"properties: cannot be stored ({error})") from None
    return orjson.dumps(extras).decode()


def is_polygonal(geometry: object) -> TypeGuard[dict[str, Any]]:
    """Return whether `geometry` declares the type Polygon or MultiPolygon."""
    return isinstance(geometry, dict) and geometry.get("type") in ("Polygon", "MultiPolygon")


def _parse_geometry(geometry: object) -> ZoneGeometry:
    if not is_polygonal(geometry):
        raise InvalidInput("geometry: must be a Polygon or a MultiPolygon")
    is_polygon = geometry["type"] == "Polygon"
    coordinates = validate_input(
        _POLYGON_ADAPTER if is_polygon else _MULTIPOLYGON_ADAPTER,
        geometry.get("coordinates"),
        "geometry.coordinates",
    )
    polygons = [coordinates] if is_polygon else coordinates
    if sum(len(ring) for rings in polygons for ring in rings) > MAX_ZONE_VERTICES:
        raise TooLarge(f"geometry: has more than {MAX_ZONE_VERTICES:,} vertices")
    parts = [Polygon(shell, holes) for shell, *holes in polygons]
    for part in parts:
        if not part.is_valid:
            raise InvalidInput(f"geometry: is not a valid polygon: {shapely.is_valid_reason(part)}")
    return parts[0] if is_polygon else MultiPolygon(parts)


def validate_zone_coordinates(
    zones: Iterable[ZoneFeature], origin: Origin | None, hints: Mapping[CoordinateSystem, str]
) -> None:
    """Raise InvalidInput if a zone appears to be in meters but is declared in degrees, or vice versa."""
    for zone in zones:
        if cause := _find_coordinate_error(zone, origin, hints):
            raise InvalidInput(f"zone '{sanitize_text(zone.name)}': {cause}")


def _find_coordinate_error(
    zone: ZoneFeature, origin: Origin | None, hints: Mapping[CoordinateSystem, str]
) -> str | None:
    if not zone.in_degrees:
        if zone.shape.area < MIN_ZONE_AREA_M2:
            return f"the area is below {MIN_ZONE_AREA_M2} m²; if the values are degrees, {hints['degrees']}"
        if origin and max(map(abs, zone.shape.bounds)) > MAX_ORIGIN_DISTANCE_M:
            return (
                f"is over {MAX_ORIGIN_DISTANCE_M // 1000} km from the site's origin, so its values are not "
                f"the site's x and y; if they are in a projected crs, {_REPROJECTION_HINT}"
            )
        return None
    meters_hint = f"if the values are the site's x and y, {hints['metres']}"
    west, south, east, north = zone.shape.bounds
    if max(-west, east) > 180 or max(-south, north) > 90:
        return f"positions must be [longitude, latitude] in degrees, within ±180 and ±90; {meters_hint}"
    if origin is None:
        return f"coordinates in degrees require a site origin; {meters_hint}"
    distance_m = max(map(abs, zone.to_meters(origin).bounds))
    if distance_m > MAX_ORIGIN_DISTANCE_M:
        return (
            f"is {distance_m / 1000:,.0f} km from the site's origin; limit is "
            f"{MAX_ORIGIN_DISTANCE_M // 1000} km. Positions are [longitude, latitude]; {meters_hint}"
        )
    return None


def zone_feature_to_geojson(zone: ZoneFeature, shape: ZoneGeometry) -> dict[str, Any]:
    """Serialize `zone` as a GeoJSON Feature. `shape` is its geometry in the output coordinate system."""
    extras = orjson.loads(zone.extras)
    labels = {name: label for name in _ZoneLabels.__annotations__ if (label := getattr(zone, name))}
    properties = labels | extras.pop("properties", {})
    return {"type": "Feature", **extras, "geometry": mapping(shape), "properties": properties}

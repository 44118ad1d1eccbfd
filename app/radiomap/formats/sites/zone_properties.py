"""Translates the properties of OpenStreetMap and IMDF features into a zone's name, floor and building."""

import re
from collections.abc import Mapping
from typing import Any

from radiomap.domain.errors import InvalidInput
from radiomap.domain.validation import sanitize_text

MAX_LEVELS_PER_FEATURE = 200
_LEVEL_RANGE_PATTERN = re.compile(r"(-?\d{1,3})\s*-\s*(-?\d{1,3})")
# In OpenStreetMap, `building` is the kind of building and not its name.
_BOOLEAN_VALUES = ("yes", "no", "true", "false")
_LOCATION_KEYS = {"building", "floor", "level", "level_id", "display_point"}
_OSM_KEYS = {"@id", "osm_id", "osm_way_id", "building:levels"}
_OSM_INDOOR_VALUES = ("room", "area", "corridor", "level", "wall")
_OSM_ID_PATTERN = re.compile(r"(way|relation)/\d+")
_OSM_VALUE_PATTERN = re.compile(r"[a-z_]{4,}")


class UnresolvedLevel(InvalidInput):
    """The floor of an IMDF feature cannot be determined from its FeatureCollection."""


def translate_feature(feature: Any, level_floors: Mapping[str, object]) -> list[Any]:
    """Return `feature` with a zone's labels, once for each of its levels. Invalid input is unchanged.

    `level_floors` is the result of `index_level_floors`. Raises UnresolvedLevel if it lacks a `level_id`.
    """
    if not _has_properties(feature):
        return [feature]
    properties = dict(feature["properties"])
    keys = {key.lower(): key for key in properties}
    name_key, building_key = (
        key if key in properties else keys.get(key, key) for key in ("name", "building")
    )
    if name_key in properties:
        properties[name_key] = _select_language(properties[name_key])
    if _is_building_type(feature, properties.get(building_key)):
        properties["building:type"] = properties.pop(building_key)
    feature = feature | {"properties": properties}
    return [_replace_property(feature, "floor", floor) for floor in _list_floors(feature, level_floors)] or [
        feature
    ]


def index_level_floors(features: list[Any]) -> dict[str, object]:
    """Map the id of each IMDF level in `features` to its `floor` property, or else its `ordinal`."""
    level_floors: dict[str, object] = {}
    for feature in filter(_has_properties, features):
        if _is_imdf_level(feature):
            properties = _normalize_properties(feature)
            # GIS tools move the feature's id into its properties.
            level_ids = [value for value in (feature.get("id"), properties.get("id")) if value is not None]
            if (floor := properties.get("floor", properties.get("ordinal"))) is not None:
                level_floors |= dict.fromkeys(map(str, level_ids), floor)
    return level_floors


def apply_default_floor(features: list[Any], default_floor: str) -> list[Any]:
    """Return `features` with `default_floor` as the floor of those whose floor is absent or unresolved."""
    level_floors = index_level_floors(features)

    def has_floor(feature: dict[str, Any]) -> bool:
        try:
            return bool(_list_floors(feature, level_floors))
        except UnresolvedLevel:
            return False

    return [
        _replace_property(feature, "floor", default_floor)
        if _has_properties(feature) and not has_floor(feature)
        else feature
        for feature in features
    ]


def get_feature_name(feature: Any) -> object:
    """Return the unvalidated name of `feature`, or None if it is absent or blank."""
    return _select_language(_normalize_properties(feature).get("name")) if _has_properties(feature) else None


def list_name_candidates(feature: Any) -> list[str]:
    """Return the lowercase keys of the properties that could name `feature`, or [] if it has a name."""
    if not _has_properties(feature) or get_feature_name(feature) is not None:
        return []
    return [
        key
        for key, value in _normalize_properties(feature).items()
        if key not in _LOCATION_KEYS and type(_select_language(value)) in (str, int)
    ]


def apply_default_name(feature: Any, name_property: str) -> Any:
    """Return `feature` with the value of `name_property` as its name, if it has no name of its own."""
    if name_property.lower() not in list_name_candidates(feature):
        return feature
    return _replace_property(feature, "name", _normalize_properties(feature)[name_property.lower()])


def _select_language(value: object) -> object:
    """Return the English or else the first text of an IMDF label, which maps languages to texts."""
    if not isinstance(value, dict) or not value:
        return value
    return next(
        (text for language, text in value.items() if language.lower().partition("-")[0] == "en"),
        next(iter(value.values())),
    )


def _has_properties(feature: object) -> bool:
    return isinstance(feature, dict) and isinstance(feature.get("properties"), dict)


def _normalize_properties(feature: dict[str, Any]) -> dict[str, Any]:
    """Return the properties of `feature` with lowercase keys, and without null or blank values."""
    # GIS tools write null for each property that any feature of the layer has.
    properties = {
        key: value
        for key, value in feature["properties"].items()
        if value is not None and (not isinstance(value, str) or value.strip())
    }
    # A key that is already lowercase takes precedence over its other spellings.
    return {key.lower(): properties.get(key.lower(), value) for key, value in properties.items()}


def _replace_property(feature: dict[str, Any], name: str, new_value: object) -> dict[str, Any]:
    properties = {key: value for key, value in feature["properties"].items() if key.lower() != name}
    return feature | {"properties": properties | {name: new_value}}


def _is_imdf_level(feature: dict[str, Any]) -> bool:
    # GIS tools that merge layers drop `feature_type`. Only levels have both of these properties.
    return feature.get("feature_type") == "level" or (
        _normalize_properties(feature).keys() >= {"ordinal", "short_name"}
    )


def _list_floors(feature: dict[str, Any], level_floors: Mapping[str, object]) -> list[object]:
    """Return the floors of `feature`, or [] if it specifies none. May raise UnresolvedLevel."""
    properties = _normalize_properties(feature)
    if "floor" in properties:
        return [properties["floor"]]
    if "level" in properties:
        return _list_levels(properties["level"])
    if _is_imdf_level(feature):
        if "ordinal" not in properties:
            raise UnresolvedLevel("properties.ordinal: is required for an IMDF level")
        return [properties["ordinal"]]
    # A geofence has a list of levels.
    key = "level_id" if "level_id" in properties else "level_ids"
    value = properties.get(key, [])
    floors = {}
    for level_id in map(str, value if isinstance(value, list) else [value]):
        if level_id not in level_floors:
            raise UnresolvedLevel(
                f"properties.{key}: '{sanitize_text(level_id)}' is not the id of an IMDF level with an "
                "ordinal in this FeatureCollection, so the floor is unknown; add the features of "
                "level.geojson, add a floor property, or set floor= if the zones are all on one floor"
            )
        floors[str(level_floors[level_id])] = level_floors[level_id]
    return list(floors.values())[:MAX_LEVELS_PER_FEATURE]


def _is_building_type(feature: dict[str, Any], value: object) -> bool:
    if isinstance(value, bool) or str(value).lower() in _BOOLEAN_VALUES:
        return True
    properties = _normalize_properties(feature)
    is_from_osm = (
        properties.get("indoor") in _OSM_INDOOR_VALUES
        or {key.lower() for key in feature["properties"]} & _OSM_KEYS
        or _OSM_ID_PATTERN.fullmatch(str(feature.get("id")))
    )
    return bool(is_from_osm and isinstance(value, str) and _OSM_VALUE_PATTERN.fullmatch(value))


def _list_levels(level: object) -> list[object]:
    """Expand a `level` such as "0;1" or "-1-3"."""
    if not isinstance(level, str):
        return [level]
    levels: list[object] = []
    for part in filter(None, map(str.strip, level.split(";")[:MAX_LEVELS_PER_FEATURE])):
        if match := _LEVEL_RANGE_PATTERN.fullmatch(part):
            lowest, highest = sorted(map(int, match.groups()))
            levels += map(str, range(lowest, highest + 1))
        else:
            levels.append(part)
    return list(dict.fromkeys(levels))[:MAX_LEVELS_PER_FEATURE]

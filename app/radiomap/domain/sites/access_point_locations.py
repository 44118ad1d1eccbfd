"""The known locations of access points, from which scans are located without a survey."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypedDict

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, with_config

from radiomap.domain.errors import InvalidInput, TooLarge
from radiomap.domain.limits import MAX_ACCESS_POINT_LOCATIONS
from radiomap.domain.scans.access_point import normalize_access_point_name
from radiomap.domain.sites.location import Location, LocationFields, Origin, make_location
from radiomap.domain.validation import normalize_label, sanitize_text, validate_input

LOCATION_LABEL_FIELDS = ("building", "floor", "room")


@with_config(ConfigDict(extra="forbid"))
class AccessPointLocationFields(LocationFields):
    """An access point with coordinates (metres, or degrees), a room, or both."""

    bssid: Annotated[str, Field(strict=True), AfterValidator(normalize_access_point_name)]


@with_config(ConfigDict(extra="forbid"))
class AccessPointLocationList(TypedDict):
    access_points: Annotated[list[AccessPointLocationFields], Field(max_length=MAX_ACCESS_POINT_LOCATIONS)]


def _make_entry(fields: Any) -> tuple[str, Location]:
    return fields.pop("bssid"), make_location(fields)


_ENTRY_ADAPTER: TypeAdapter[Any] = TypeAdapter(
    Annotated[AccessPointLocationFields, AfterValidator(_make_entry)]
)

# The source position for error messages, such as "row 3", the access point's name, and its location.
SourcedLocation = tuple[str, str, Location]


def parse_access_point_location(value: object, json_path: str) -> SourcedLocation:
    """Validate `value` as `AccessPointLocationFields`. `json_path` starts the field path in errors."""
    name, location = validate_input(_ENTRY_ADAPTER, value, json_path)
    return json_path, name, location


def collect_locations(entries: Iterable[SourcedLocation]) -> dict[str, Location]:
    """Return the locations by sorted name, with each label in its first spelling.

    Raises `InvalidInput` if an access point has two different locations.
    """
    locations: dict[str, Location] = {}
    spellings: dict[tuple[str, str], str] = {}
    for index, (source_position, name, location) in enumerate(entries):
        if index == MAX_ACCESS_POINT_LOCATIONS:
            raise TooLarge(f"a site can have at most {MAX_ACCESS_POINT_LOCATIONS:,} access point locations")
        labels: dict[str, Any] = {
            field: spellings.setdefault((field, normalize_label(label)), label)
            for field in LOCATION_LABEL_FIELDS
            if (label := getattr(location, field))
        }
        location = location._replace(**labels)
        if locations.setdefault(name, location) != location:
            raise InvalidInput(
                f"{source_position}: access point '{sanitize_text(name)}' has two different locations"
            )
    return dict(sorted(locations.items()))


def parse_access_point_locations(values: Iterable[object]) -> dict[str, Location]:
    """Validate the items of an `access_points` list, and return them as `collect_locations` does."""
    return collect_locations(
        parse_access_point_location(value, f"access_points[{index}]") for index, value in enumerate(values)
    )


def serialize_locations(locations: Mapping[str, Location]) -> list[dict[str, Any]]:
    """Return `locations` as a list in the shape of `AccessPointLocationFields`."""
    return [{"bssid": name, **location.to_json()} for name, location in locations.items()]


def find_geographic_location(locations: Mapping[str, Location]) -> Location | None:
    """Return the first of `locations` that has degrees but no meters, which requires an origin."""
    return next((item for item in locations.values() if item.x is None and item.latitude is not None), None)


def infer_origin(locations: Mapping[str, Location], survey_has_meters: bool) -> Origin | None:
    """Return the origin for a site without one: as with scans, the first of `locations` in degrees."""
    if (geographic := find_geographic_location(locations)) is None:
        return None
    if survey_has_meters or any(location.x is not None for location in locations.values()):
        raise InvalidInput("access_points: metres and degrees cannot be mixed until the site has an origin")
    return Origin(geographic.latitude or 0.0, geographic.longitude or 0.0)

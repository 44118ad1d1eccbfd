"""Locations of survey scans, and conversion between a site's local frame and WGS 84."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self, TypedDict, cast

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, with_config
from pymap3d import rcurve

from radiomap.domain.limits import MAX_COORDINATE_M
from radiomap.domain.validation import FiniteNumber, OptionalLabel, normalize_spaces, validate_input


@dataclass(frozen=True)
class Origin:
    """The geodetic position and rotation of a site's local frame.

    The y axis points `rotation_deg` clockwise from north, and the x axis 90° clockwise from y. The projection
    is equirectangular: its error is about 15 cm at 1 km from the origin, and it is exactly invertible.
    """

    latitude: float
    longitude: float
    rotation_deg: float = 0.0

    @cached_property
    def _frame(self) -> tuple[float, float, float, float]:
        """Meters per degree of latitude and of longitude, and the cosine and sine of the rotation."""
        rotation_rad = math.radians(self.rotation_deg)
        north_m_per_deg = math.radians(rcurve.meridian(self.latitude))
        east_m_per_deg = math.radians(rcurve.parallel(self.latitude))
        return north_m_per_deg, east_m_per_deg, math.cos(rotation_rad), math.sin(rotation_rad)

    def to_meters(self, latitude: float, longitude: float) -> tuple[float, float]:
        """Convert degrees to local (x, y) in meters."""
        north_m_per_deg, east_m_per_deg, cos, sin = self._frame
        north = (latitude - self.latitude) * north_m_per_deg
        east = math.remainder(longitude - self.longitude, 360) * east_m_per_deg
        return east * cos - north * sin, east * sin + north * cos

    def to_geodetic(self, x: float, y: float) -> tuple[float, float]:
        """Convert meters to unrounded (latitude, longitude). The latitude may exceed ±90°."""
        north_m_per_deg, east_m_per_deg, cos, sin = self._frame
        latitude = self.latitude + (y * cos - x * sin) / north_m_per_deg
        return latitude, math.remainder(self.longitude + (x * cos + y * sin) / east_m_per_deg, 360)

    def to_degrees(self, x: float, y: float) -> tuple[float, float] | tuple[None, None]:
        """Convert meters to (latitude, longitude) rounded to about 1 mm, or (None, None) beyond a pole."""
        latitude, longitude = self.to_geodetic(x, y)
        if abs(latitude) > 90:
            return None, None
        return round(latitude, 8), round(longitude, 8)


Meters = Annotated[FiniteNumber, Field(ge=-MAX_COORDINATE_M, le=MAX_COORDINATE_M)]
Latitude = Annotated[FiniteNumber, Field(ge=-90, le=90)]
Longitude = Annotated[FiniteNumber, Field(ge=-180, le=180)]


RotationDegrees = Annotated[FiniteNumber, Field(ge=-360, le=360)]


class OriginFields(BaseModel):
    """The point (0, 0). y points `rotation_deg` clockwise from north, and x to its right."""

    model_config = ConfigDict(extra="forbid", from_attributes=True)

    latitude: Latitude
    longitude: Longitude
    rotation_deg: RotationDegrees = 0.0

    @classmethod
    def from_origin(cls, origin: Origin | None) -> Self | None:
        return None if origin is None else cls.model_validate(origin)

    def to_origin(self) -> Origin:
        return Origin(self.latitude, self.longitude, self.rotation_deg)


class Location(NamedTuple):
    """Where a survey scan was taken: x and y in meters, or degrees, or a room, or a combination."""

    x: float | None = None
    y: float | None = None
    latitude: float | None = None
    longitude: float | None = None
    building: str | None = None
    floor: str | None = None
    room: str | None = None

    @property
    def is_known(self) -> bool:
        """Whether it has coordinates or a room, and not only a building or floor."""
        return not (self.x is None and self.latitude is None and self.room is None)

    def to_meters(self, origin: Origin | None) -> tuple[float, float] | None:
        """Return (x, y), converting degrees with `origin`, or None if neither is possible."""
        if self.x is not None and self.y is not None:
            return self.x, self.y
        if origin is None or self.latitude is None or self.longitude is None:
            return None
        return origin.to_meters(self.latitude, self.longitude)

    def with_defaults(self, defaults: Mapping[str, Any]) -> Location:
        """Return a copy whose None fields are filled from `defaults`."""
        return self._replace(
            **{name: value for name, value in defaults.items() if getattr(self, name) is None}
        )

    def to_json(self) -> dict[str, Any]:
        return {field: value for field, value in zip(self._fields, self, strict=True) if value is not None}


@with_config(ConfigDict(extra="forbid"))
class LocationFields(TypedDict, total=False):
    """Coordinates (metres, or degrees), a room, or both."""

    x: Meters | None
    y: Meters | None
    latitude: Latitude | None
    longitude: Longitude | None
    building: OptionalLabel
    floor: OptionalLabel
    room: OptionalLabel


def make_partial_location(fields: LocationFields) -> Location:
    """Build a `Location` that need not be known. Raises ValueError for half a coordinate pair."""
    location = Location(**fields)
    if not "".join(filter(None, labels := location[4:])).isascii():
        building, floor, room = ((label and normalize_spaces(label)) or None for label in labels)
        location = location._replace(building=building, floor=floor, room=room)
    if (location.x is None) != (location.y is None):
        raise ValueError("x and y must be given together")
    if (location.latitude is None) != (location.longitude is None):
        raise ValueError("latitude and longitude must be given together")
    return location


def make_location(fields: LocationFields) -> Location:
    """Build a `Location`. Raises ValueError unless it has a room or complete coordinate pairs."""
    location = make_partial_location(fields)
    if not location.is_known:
        raise ValueError("needs x and y, latitude and longitude, or a room")
    return location


# Accepts `LocationFields`, and validates to `Location`.
WireLocation = Annotated[LocationFields, AfterValidator(make_location)]


def parse_location(value: object) -> Location:
    """Validate `value` as `LocationFields`. Raises `InvalidInput`."""
    return cast(Location, validate_input(TypeAdapter(WireLocation), value, "location"))

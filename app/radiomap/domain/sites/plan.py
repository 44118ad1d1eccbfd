"""Floor plan images and their placement in the site's frame."""

import math
from typing import Annotated, NamedTuple, TypedDict

from pydantic import ConfigDict, Field, with_config

from radiomap.domain.sites.floor import FloorId
from radiomap.domain.sites.location import Meters, RotationDegrees
from radiomap.domain.validation import FiniteNumber, OptionalLabel

# An unscaled plan is displayed at about the width of an office building.
DEFAULT_PLAN_WIDTH_M = 50.0


class PlanImage(NamedTuple):
    media_type: str
    width_px: int
    height_px: int
    content: bytes


class Plan(NamedTuple):
    """A floor plan's metadata and placement.

    The image's bottom left corner is at (x, y) in meters, and the image is rotated clockwise about that
    corner by `rotation_deg`.
    """

    id: int
    building: str | None
    floor: str | None
    media_type: str
    width_px: int
    height_px: int
    metres_per_pixel: float
    x: float = 0.0
    y: float = 0.0
    rotation_deg: float = 0.0

    @property
    def floor_id(self) -> FloorId:
        return FloorId(self.building, self.floor)

    @property
    def width_m(self) -> float:
        return self.width_px * self.metres_per_pixel

    @property
    def height_m(self) -> float:
        return self.height_px * self.metres_per_pixel

    def compute_corners(self) -> list[tuple[float, float]]:
        """Return the corners in meters, clockwise from the top left, as a MapLibre image source expects."""
        rotation_rad = math.radians(self.rotation_deg)
        cos, sin = math.cos(rotation_rad), math.sin(rotation_rad)
        return [
            (self.x + right * cos + up * sin, self.y - right * sin + up * cos)
            for right, up in ((0, self.height_m), (self.width_m, self.height_m), (self.width_m, 0), (0, 0))
        ]


def make_unscaled_plan(image: PlanImage, floor: FloorId) -> Plan:
    """Return an unsaved plan (id 0) of `image` at the origin, `DEFAULT_PLAN_WIDTH_M` wide."""
    scale = DEFAULT_PLAN_WIDTH_M / image.width_px
    return Plan(0, floor.building, floor.floor, image.media_type, image.width_px, image.height_px, scale)


@with_config(ConfigDict(extra="forbid"))
class Placement(TypedDict, total=False):
    """Where a plan lies. Omitted fields are kept."""

    building: OptionalLabel
    floor: OptionalLabel
    metres_per_pixel: Annotated[FiniteNumber, Field(ge=1e-5, le=1000)]
    x: Meters
    y: Meters
    rotation_deg: RotationDegrees

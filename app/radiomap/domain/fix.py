"""The result of locating a scan: a `Fix`, or a `NoFix` with the reason."""

from typing import Literal, NamedTuple, TypedDict

from msgspec import Struct

from radiomap.domain.sites.location import Location, Origin

NoFixReason = Literal["too_few_access_points", "outside_survey", "empty_survey", "track_lost"]
FixSource = Literal["survey", "access_point_locations"]

_DETAILS: dict[NoFixReason, str] = {
    "too_few_access_points": "the scan has too few access points that occur in the survey",
    "outside_survey": "the scan matches no surveyed location",
    "empty_survey": "the site has no survey scans yet",
    "track_lost": "`steps` without `signals` require the `track` token of a recent fix; send either",
}


class Neighbor(NamedTuple):
    """One of the k nearest reference points. `distance` is Sørensen distance, or dBm for classic kNN."""

    location: Location
    distance: float
    weight: float


class Explanation(NamedTuple):
    """Diagnostics of a result: its neighbors, and the access points that were used or ignored.

    Each entry of `ignored` is (access point, reason).
    """

    neighbors: list[Neighbor]
    used: list[str]
    ignored: list[tuple[str, str]]


class ZoneProbability(Struct, frozen=True, array_like=True, gc=False):
    """The probability (`confidence`) that a scan was taken in a zone.

    `building` and `floor` are those of the zone, not of the fix. Stored by field position.
    """

    name: str
    confidence: float
    building: str | None = None
    floor: str | None = None


class ZoneConfidence(TypedDict):
    name: str
    confidence: float


class EstimateFields(TypedDict):
    """`PositionFields` without `source`, which is nullable for a device."""

    x: float | None
    y: float | None
    floor: str | None
    building: str | None
    room: str | None
    latitude: float | None
    longitude: float | None
    accuracy_m: float | None
    accuracy95_m: float | None
    floor_confidence: float | None
    room_confidence: float | None
    zones: list[ZoneConfidence]
    revision: int


class PositionFields(EstimateFields):
    """The JSON form of a `Fix`. Fields that the survey cannot provide are null."""

    source: FixSource


class Fix(Struct, array_like=True):
    """The estimated position of a scan. Fields that the survey cannot provide are None.

    `x` and `y` are in meters. `accuracy_m` and `accuracy95_m` are the 68% and 95% error radii around (x, y).
    Stored by field position.
    """

    x: float | None = None
    y: float | None = None
    floor: str | None = None
    building: str | None = None
    room: str | None = None
    latitude: float | None = None
    longitude: float | None = None
    accuracy_m: float | None = None
    accuracy95_m: float | None = None
    floor_confidence: float | None = None
    room_confidence: float | None = None
    zones: tuple[ZoneProbability, ...] = ()
    revision: int = 0
    track: str | None = None
    explanation: Explanation | None = None
    source: FixSource = "survey"
    # For a scan with a device: whether the service has committed it.
    recorded: bool | None = None

    def __bool__(self) -> Literal[True]:
        return True

    def set_position(self, x: float, y: float, origin: Origin | None) -> None:
        """Set `x` and `y` in meters, and derive `latitude` and `longitude` from `origin`."""
        self.x, self.y = x, y
        self.latitude, self.longitude = origin.to_degrees(x, y) if origin else (None, None)

    def to_json(self) -> PositionFields:
        """Return the JSON fields: x and y rounded to 0.1 mm, radii to 1 cm, confidences to 0.001."""
        # `round(value, ndigits)` is several times slower than scaling and `round(value)`.
        return {
            "x": self.x and round(self.x * 1e4) / 1e4,
            "y": self.y and round(self.y * 1e4) / 1e4,
            "floor": self.floor,
            "building": self.building,
            "room": self.room,
            "latitude": self.latitude,
            "longitude": self.longitude,
            "accuracy_m": self.accuracy_m and round(self.accuracy_m * 100) / 100,
            "accuracy95_m": self.accuracy95_m and round(self.accuracy95_m * 100) / 100,
            "floor_confidence": self.floor_confidence and round(self.floor_confidence * 1000) / 1000,
            "room_confidence": self.room_confidence and round(self.room_confidence * 1000) / 1000,
            "zones": [
                {"name": zone.name, "confidence": round(zone.confidence * 1000) / 1000} for zone in self.zones
            ]
            if self.zones
            else [],
            "revision": self.revision,
            "source": self.source,
        }


class NoFix(Struct):
    """The result for a scan that cannot be located. Its truth value is False."""

    reason: NoFixReason
    revision: int = 0
    track: str | None = None
    explanation: Explanation | None = None
    recorded: bool | None = None

    @property
    def detail(self) -> str:
        return _DETAILS[self.reason]

    def __bool__(self) -> Literal[False]:
        return False


LocateResult = Fix | NoFix

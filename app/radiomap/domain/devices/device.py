"""Stored fixes, filters and captures of the devices that report their scans."""

import hashlib
from typing import Any, NamedTuple, NotRequired, cast

from msgspec import Struct, json
from msgspec.structs import asdict

from radiomap.domain.devices.registration import normalize_attributes
from radiomap.domain.fix import EstimateFields, Fix, FixSource, PositionFields, ZoneConfidence
from radiomap.domain.sites.location import Location, Origin
from radiomap.domain.validation import format_time, normalize_label

# A fix counts as inside a zone if its confidence for the zone is above this.
MIN_ZONE_CONFIDENCE = 0.5


class TimedPosition(PositionFields):
    device: str
    measured_at: str


class DevicePosition(EstimateFields):
    """A device's last fix. `present` is false once it has left the site.

    A registered device that has had no fix has a null position, `source`, `measured_at` and `age_s`.
    `last_report_at` is the arrival of its last report, with or without a fix. `distance_m` is given only with
    `near`.
    """

    source: FixSource | None
    device: str
    measured_at: str | None
    age_s: float | None
    present: bool
    registered: bool
    attributes: dict[str, str]
    last_report_at: str | None
    distance_m: NotRequired[float]


def hash_device_name(device: str) -> bytes:
    """Return the SHA-256 of the normalized name, which identifies an erased device without storing it."""
    return hashlib.sha256(normalize_label(device).encode()).digest()


class StoredPosition(Struct, omit_defaults=True):
    """The `PositionFields` of a fix, rounded as in a response.

    It holds either x and y or latitude and longitude: the pair that remains valid when the site's origin
    changes. The other pair is derived on reading.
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
    zones: list[ZoneConfidence] = []
    revision: int = 0
    source: FixSource = "survey"

    @property
    def labels(self) -> tuple[str | None, str | None, str | None]:
        return self.building, self.floor, self.room

    def to_meters(self, origin: Origin | None) -> tuple[float, float] | None:
        """Return (x, y), converting degrees with `origin`, or None if neither is possible."""
        return Location(self.x, self.y, self.latitude, self.longitude).to_meters(origin)

    def encode_json(self) -> str:
        """Return the value of the column `devices.position`."""
        return _encode_json(self).decode()

    @staticmethod
    def decode_json(text: str) -> StoredPosition:
        return _decode_position(text)


# `enc_hook` converts the NumPy scalars of smoothed paths.
_encode_json = json.Encoder(enc_hook=float).encode
_decode_position = json.Decoder(StoredPosition).decode


def make_stored_position(fix: Fix, in_degrees: bool) -> StoredPosition:
    """Return the stored form of `fix`: with latitude and longitude if `in_degrees`, else with x and y."""
    position = StoredPosition(**fix.to_json())
    if in_degrees and fix.latitude is not None:
        position.x = position.y = None
    else:
        position.latitude = position.longitude = None
    return position


class StoredFix(NamedTuple):
    """A device's last fix, or one row of its history, to which the fields from `present` on do not apply."""

    device: str
    # 0 for a registered device that has had no fix.
    measured_at: float
    position: StoredPosition
    present: bool = True
    last_report_at: float | None = None
    # None if the device is not registered.
    attributes: dict[str, str] | None = None

    def to_timed_json(self, origin: Origin | None) -> TimedPosition:
        """Return the response fields, with the missing coordinate pair derived from `origin`."""
        fields: Any = asdict(self.position)
        if fields["x"] is not None:
            degrees = origin.to_degrees(fields["x"], fields["y"]) if origin else (None, None)
            fields["latitude"], fields["longitude"] = degrees
        elif origin and fields["latitude"] is not None:
            x, y = origin.to_meters(fields["latitude"], fields["longitude"])
            fields["x"], fields["y"] = round(x, 4), round(y, 4)
        fields["device"], fields["measured_at"] = self.device, format_time(self.measured_at)
        return cast(TimedPosition, fields)

    def to_json(self, origin: Origin | None, now: float) -> DevicePosition:
        fields: Any = self.to_timed_json(origin)
        if self.measured_at:
            fields["age_s"] = round(max(now - self.measured_at, 0), 1)
        else:
            fields["source"] = fields["measured_at"] = fields["age_s"] = None
        fields["present"], fields["registered"] = self.present, self.attributes is not None
        fields["attributes"] = self.attributes or {}
        fields["last_report_at"] = format_time(self.last_report_at) if self.last_report_at else None
        return cast(DevicePosition, fields)


class DeviceFilter(NamedTuple):
    """A filter on last fixes. Labels are case-insensitive, and an absent device matches no label."""

    device: str | None = None
    building: str | None = None
    floor: str | None = None
    room: str | None = None
    present: bool | None = None
    registered: bool | None = None
    # Pairs as `normalize_attributes` returns, all of which the device must have.
    attributes: tuple[tuple[str, str], ...] = ()
    # The device must have an open visit to this zone.
    zone: str | None = None
    # The device's last report, or its registration if it has sent none, must be no later than this time.
    silent_since: float | None = None
    # A literal substring of the device's name.
    device_contains: str | None = None

    def matches(self, fix: DevicePosition) -> bool:
        """Return whether `fix` matches `present`, `registered`, `attributes` and the location labels."""
        labels = {"building": self.building, "floor": self.floor, "room": self.room}
        return (
            self.present in (None, fix["present"])
            and self.registered in (None, fix["registered"])
            and all(pair in normalize_attributes(fix["attributes"]) for pair in self.attributes)
            and all(
                fix["present"] and normalize_label(str(fix.get(name) or "")) == normalize_label(expected)
                for name, expected in labels.items()
                if expected
            )
        )


class HistoryFilter(NamedTuple):
    """A filter on history rows. `zone` matches above `MIN_ZONE_CONFIDENCE`. Labels are case-insensitive."""

    device: str | None = None
    building: str | None = None
    floor: str | None = None
    zone: str | None = None
    attributes: tuple[tuple[str, str], ...] = ()


class Capture(NamedTuple):
    """Until `ends_at`, the scans that `device` reports are stored as survey scans at `location`.

    Without a location they are only collected, to be positioned along a walk later. `clock_lag_s` is how far
    the device's clock is behind the server's, or None if unknown.
    """

    id: str
    site_id: int
    device: str
    location: Location | None
    survey: str
    started_at: float
    ends_at: float
    clock_lag_s: float | None = None

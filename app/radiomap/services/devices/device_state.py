"""The state that a device's next update is applied to, and its conversion to and from a database row."""

from dataclasses import dataclass, field

import msgspec
from msgspec import Struct, msgpack

from radiomap.domain.devices.device import StoredPosition
from radiomap.domain.devices.event import Area
from radiomap.domain.validation import normalize_label
from radiomap.positioning.tracking.track import Track
from radiomap.services.devices.geofences import GeofenceState
from radiomap.services.devices.rest_detection import RestState
from radiomap.services.devices.timeline import Timeline
from radiomap.storage.devices.last_fixes import REGISTERED_KEY_ID, DeviceRow


class OpenVisit(Struct, array_like=True):
    area: Area
    visit_id: int
    entered_at: float


class PresenceState(Struct, omit_defaults=True):
    """The part of a device's state that only `PresenceStateMachine` interprets.

    It is serialized by field name in `devices.state`: a new field needs a default, and a renamed one must
    keep its serialized `name`.
    """

    # The time of the latest live update.
    time: float = 0.0
    # None until the first update is ordered.
    timeline: Timeline | None = None
    # How far the device's clock is behind the server's. None if the device has sent no timestamp.
    clock_lag_s: float | None = None
    track: Track | None = None
    # The `repr` of the site's origin when `track` was last updated. Another origin invalidates the track.
    origin_repr: str = msgspec.field(default="", name="frame")
    # From the outermost area to the innermost.
    open_visits: list[OpenVisit] = msgspec.field(default_factory=list, name="stays")
    # Only the zones that the device is inside or about to enter.
    geofences: list[GeofenceState] = msgspec.field(default_factory=list, name="zones")
    # The no-fixes since the device was last known to be at the site, except the inconclusive ones.
    outside_count: int = msgspec.field(default=0, name="no_fixes")
    # All no-fixes since the last fix.
    no_fix_count: int = 0
    # The time of the last no-fix that was inside the site.
    last_inside_time: float = 0.0
    # Those of the last live update, which identify a cached scan that is sent again.
    readings_checksum: int = 0
    scan_age_s: float = 0.0
    # Only for a tag that reports rarely.
    rest: RestState | None = None

    def discard_location(self) -> None:
        """Discard what earlier fixes have established, so that the next fix counts as the first."""
        self.track, self.geofences, self.rest = None, [], None


@dataclass(slots=True)
class TrackedDevice:
    """A decoded row of `devices`. `position` and `measured_at` describe its last fix.

    `fix_received_at`, from which the device expires, is the arrival of the last update at the site.
    It is 0 until the first fix.
    """

    name: str
    key_id: str
    state: PresenceState
    measured_at: float = 0.0
    fix_received_at: float = 0.0
    update_received_at: float = 0.0
    is_present: bool = False
    position: StoredPosition = field(default_factory=StoredPosition)

    @property
    def is_registered(self) -> bool:
        return self.key_id == REGISTERED_KEY_ID


_encode_state, _decode_state = msgpack.Encoder().encode, msgpack.Decoder(PresenceState).decode


def decode_device_row(row: DeviceRow) -> TrackedDevice:
    """Decode `row`, whose `state` is NULL if it was migrated from 0.1.0 or was only registered."""
    return TrackedDevice(
        row.device,
        row.key_id,
        _decode_state(row.state) if row.state else PresenceState(time=row.measured_at),
        row.measured_at,
        row.fixed_at,
        row.heard_at,
        row.present,
        StoredPosition.decode_json(row.position),
    )


def encode_device_row(site_id: int, device_key: str, device: TrackedDevice, sequence: int) -> DeviceRow:
    # An absent device matches no label filter.
    building, floor, room = device.position.labels if device.is_present else (None, None, None)
    return DeviceRow(
        site_id,
        device_key,
        device.name,
        device.key_id,
        sequence,
        device.measured_at,
        device.fix_received_at,
        device.update_received_at,
        device.is_present,
        building and normalize_label(building),
        floor and normalize_label(floor),
        room and normalize_label(room),
        device.position.encode_json(),
        _encode_state(device.state),
    )

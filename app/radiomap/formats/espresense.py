"""ESPresense's MQTT messages. A node, which ESPresense calls a room, is a fixed receiver."""

from contextlib import suppress
from typing import NamedTuple

import msgspec

from radiomap.domain.sighting import normalize_receiver_name
from radiomap.domain.validation import parse_optional_label

TOPIC_FILTERS = ("espresense/devices/+/+", "espresense/rooms/+/status", "espresense/rooms/+/telemetry")


class NodeMessage(NamedTuple):
    """A sign of life of `receiver`, or its last will. A sighting has `rssi`, and a device's id and MAC."""

    receiver: str
    is_online: bool = True
    device_names: tuple[str, ...] = ()
    rssi: float = 0.0


class _DevicePayload(msgspec.Struct):
    rssi: float
    mac: str | None = None


_decode_device_payload = msgspec.json.Decoder(_DevicePayload, strict=False).decode


def parse_message(topic: str, payload: bytes, is_retained: bool) -> NodeMessage | None:
    """Return the content of a message that matches `TOPIC_FILTERS`, or None if it is invalid or outdated."""
    with suppress(ValueError, msgspec.DecodeError, RecursionError):
        match topic.split("/")[1:]:
            case ["rooms", room, "status"] if payload in (b"online", b"offline"):
                return NodeMessage(normalize_receiver_name(room), payload == b"online")
            case ["rooms", room, "telemetry"] if not is_retained:
                return NodeMessage(normalize_receiver_name(room))
            case ["devices", device_id, room] if not is_retained:
                fields = _decode_device_payload(payload)
                names = tuple(filter(None, map(parse_optional_label, (device_id, fields.mac))))
                return NodeMessage(normalize_receiver_name(room), True, names, fields.rssi)
    return None

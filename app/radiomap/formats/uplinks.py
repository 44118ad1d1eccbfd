"""Parses the webhooks of ChirpStack (v3 and v4) and The Things Stack into observations."""

import re
import struct
from base64 import b64decode
from hashlib import blake2b
from typing import Any, NamedTuple

from radiomap.domain.errors import InvalidInput, MalformedInput
from radiomap.domain.scans.observation import Observation
from radiomap.domain.scans.signals import DEFAULT_RSSI_DBM, Signals, make_signals
from radiomap.domain.validation import load_json
from radiomap.formats.decoded_payloads import WifiReading, WifiScan, find_wifi_scans, parse_timestamp

LR1110_WIFI_PORT = 197
# A LoRaWAN frame has at most 242 bytes of payload.
MAX_SCANS = 100
MAX_AGE_S = 3600

_JSON_SETTINGS = (
    'set "Payload encoding" in ChirpStack\'s HTTP integration, or "Webhook format" in The Things Stack, '
    "to JSON instead of Protobuf"
)


class _Uplink(NamedTuple):
    """The unvalidated fields that both network servers send. `session` changes with each join."""

    dev_eui: object
    received_at: object
    session: object
    frame_counter: object
    port: object
    raw_payload: object
    decoded_payload: object


def parse_uplink(body: bytes, event_type: str | None = None) -> list[Observation]:
    """Return an observation for each Wi-Fi scan in the webhook `body`, and none for other kinds of event.

    `event_type` is ChirpStack's `event` query parameter. Raises `MalformedInput` or `InvalidInput`.
    """
    uplink = _read_envelope(body, event_type)
    if uplink is None:
        return []
    scans = find_wifi_scans(uplink.decoded_payload) or _decode_lr1110_frame(uplink)
    if len(scans) > MAX_SCANS:
        raise InvalidInput(f"an uplink may have at most {MAX_SCANS} scans, got {len(scans)}")
    observations = [
        Observation(
            signals,
            scan.measured_at or _compute_scan_time(uplink),
            device=_parse_dev_eui(uplink.dev_eui),
            scan_id=_compute_scan_id(uplink, scan, index),
        )
        for index, scan in enumerate(scans)
        if (signals := _build_signals(scan.readings)).rssi
    ]
    return sorted(observations, key=lambda observation: observation.measured_at or 0)


def _compute_scan_time(uplink: _Uplink) -> float | None:
    """Return the time of reception, less the `age` in seconds that Abeeway's trackers send."""
    received_at, age_s = parse_timestamp(uplink.received_at), _as_object(uplink.decoded_payload).get("age")
    if received_at and isinstance(age_s, int | float) and 0 < age_s <= MAX_AGE_S:
        return received_at - age_s
    return received_at


def _read_envelope(body: bytes, event_type: str | None) -> _Uplink | None:
    try:
        event = _as_object(load_json(body))
    except MalformedInput as error:
        raise MalformedInput(f"{error}; {_JSON_SETTINGS}") from None
    if "end_device_ids" in event:
        return _read_things_stack_event(event)
    # An integration event has an `object` too, which is not from the device.
    if event_type not in (None, "up") or "integrationName" in event:
        return None
    if "deviceInfo" in event or "devEUI" in event:
        return _read_chirpstack_event(event)
    raise InvalidInput(
        "expected a JSON object with `deviceInfo` (ChirpStack) or `end_device_ids` (The Things Stack)"
    )


def _read_things_stack_event(event: dict[str, Any]) -> _Uplink:
    ids, message = _as_object(event["end_device_ids"]), _as_object(event.get("uplink_message"))
    return _Uplink(
        dev_eui=ids.get("dev_eui"),
        received_at=message.get("received_at") or event.get("received_at"),
        session=(ids.get("dev_addr"), message.get("session_key_id")),
        # A counter of 0 is omitted. It identifies a frame only if each join starts a new session.
        frame_counter=message.get("f_cnt", 0 if "session_key_id" in message else None),
        port=message.get("f_port"),
        raw_payload=message.get("frm_payload"),
        decoded_payload=message.get("decoded_payload"),
    )


def _read_chirpstack_event(event: dict[str, Any]) -> _Uplink:
    """`devEUI`, `publishedAt` and `objectJSON` are the names in version 3."""
    decoded_payload = event.get("object") or event.get("objectJSON")
    if decoded_payload and isinstance(decoded_payload, str):
        try:
            decoded_payload = load_json(decoded_payload)
        except MalformedInput:
            decoded_payload = None
    return _Uplink(
        dev_eui=_as_object(event.get("deviceInfo")).get("devEui") or event.get("devEUI"),
        received_at=event.get("time") or event.get("publishedAt"),
        session=event.get("devAddr"),
        frame_counter=event.get("fCnt", event.get("deduplicationId")),
        port=event.get("fPort"),
        raw_payload=event.get("data"),
        decoded_payload=decoded_payload,
    )


def _as_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _decode_base64(value: object) -> bytes:
    """Return the bytes that `value` encodes, or none if it is not base64 text."""
    try:
        return b64decode(value + "==") if isinstance(value, str) else b""
    except ValueError:
        return b""


def _parse_dev_eui(value: object) -> str:
    """Return the DevEUI `value`, which ChirpStack v3 encodes as base64, in lower-case hex."""
    if isinstance(value, str) and re.fullmatch("[0-9a-f]{16}", digits := re.sub("[:-]", "", value.lower())):
        return digits
    if len(octets := _decode_base64(value)) == 8:
        return octets.hex()
    raise InvalidInput("the uplink must have a DevEUI of 16 hex digits")


def _decode_lr1110_frame(uplink: _Uplink) -> list[WifiScan]:
    """Decode tag 0 and MAC addresses, or tag 1 and pairs of a signed RSSI byte and a MAC address.

    The order of the addresses is ignored: LoRa Basics Modem sorts them only when it has to drop some.
    """
    frame = _decode_base64(uplink.raw_payload) if uplink.port == LR1110_WIFI_PORT else b""
    tag, entries = frame[:1], frame[1:]
    if tag == b"\x00" and len(entries) % 6 == 0:
        return [WifiScan([WifiReading(mac.hex(":"), None) for (mac,) in struct.iter_unpack("6s", entries)])]
    if tag == b"\x01" and len(entries) % 7 == 0:
        pairs = struct.iter_unpack("b6s", entries)
        return [WifiScan([WifiReading(mac.hex(":"), -abs(rssi) or None) for rssi, mac in pairs])]
    return []


def _build_signals(readings: list[WifiReading]) -> Signals:
    """A reading without a strength gets `DEFAULT_RSSI_DBM`."""
    try:
        return make_signals(
            [reading.bssid for reading in readings],
            [reading.rssi or DEFAULT_RSSI_DBM for reading in readings],
        )
    except ValueError as error:
        raise InvalidInput(f"payload: {error}") from None


def _compute_scan_id(uplink: _Uplink, scan: WifiScan, index: int) -> int:
    """Return an id that is equal for each delivery of `scan`, which is number `index` in `uplink`.

    A tracker may resend a timestamped scan in a new frame. Otherwise the frame identifies the scan. The time
    of reception can differ between deliveries, so it only replaces a missing frame counter.
    """
    frame_id = uplink.received_at if uplink.frame_counter is None else uplink.frame_counter
    origin = scan.measured_at or (uplink.session, frame_id, uplink.raw_payload, index)
    # ChirpStack does not preserve the order of an object's fields.
    identity = ascii((origin, sorted(map(str, scan.readings))))
    return int.from_bytes(blake2b(identity.encode(), digest_size=7).digest())

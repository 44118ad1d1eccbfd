"""Finds the Wi-Fi scans in the output of a tracker's payload codec, by structure and field names."""

import re
from collections import defaultdict
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from radiomap.domain.scans.access_point import is_opted_out, parse_mac_address
from radiomap.domain.validation import to_epoch_seconds

MAX_DEPTH = 12
# From 2001 to 2200. A smaller number is an uptime, or the time of a clock that was never set.
_MIN_TIMESTAMP, _MAX_TIMESTAMP = 1e9, 7.2e9
_MAX_NAME_LENGTH = 80

# These patterns match the output of `_to_snake_case`.
_WIFI_PATTERN = re.compile(r"wi_?fi|wlan|access_?point|(?<![a-z])aps?(?![a-z])")
_BLUETOOTH_PATTERN = re.compile(r"(?<![a-z])(ble|bt(le)?(?![a-z]))|bluetooth|beacon|eddystone")
_EXCLUDED_PATTERN = re.compile(
    r"gateway|rx_?(info|metadata)|eui|serial|(?<![a-z])gw(?![a-z])|lora_?rssi|(dev|device|own|tag)_?(mac|id|addr)"
)
_ADDRESS_PATTERN = re.compile(r"mac|bssid|addr")
_RSSI_PATTERN = re.compile(r"rss|signal|strength|dbm|level")
_SSID_PATTERN = re.compile(r"(?<![a-z])e?ssid")
_TYPE_PATTERN = re.compile(r"type|tech|source|kind|method")
_TIME_PATTERN = re.compile(r"time_?stamp|(^|_)(time|ts|date|datetime|utc|epoch|at)(_ms|_s)?$")
_OTHER_TIME_PATTERN = re.compile(r"last|prev|next|gps|gnss|boot|join|build")

_NUMBER_PATTERN = re.compile(r"\s*([-+]?\d{1,20}(?:\.\d+)?)\s*(?:dbm)?\s*", re.IGNORECASE)
# SenseCAP's codecs identify a Bluetooth scan by this `measurementId`, and do not always name its type.
_SENSECAP_BLUETOOTH_ID = 5002


class WifiReading(NamedTuple):
    bssid: str
    rssi: float | None


class WifiScan(NamedTuple):
    """`measured_at` is the tracker's own Unix time in seconds, if it sent a plausible one."""

    readings: list[WifiReading]
    measured_at: float | None = None


class _Context(NamedTuple):
    """What a value inherits from the objects and arrays that contain it."""

    depth: int = 0
    measured_at: float | None = None
    is_bluetooth: bool = False
    # Whether a field name announces addresses, so that 12 bare hex digits are one.
    expects_addresses: bool = False
    is_in_array: bool = False


def find_wifi_scans(payload: object) -> list[WifiScan]:
    """Return the scans in the decoded JSON `payload`, down to `MAX_DEPTH` levels."""
    scans: list[WifiScan] = []
    if readings := _collect_readings(payload, _Context(), scans):
        scans.append(WifiScan(readings))
    return scans


def parse_timestamp(value: object) -> float | None:
    """Convert ISO 8601 text, or Unix time in any unit, to seconds. Returns None if it is implausible."""
    timestamp = _parse_number(value)
    if timestamp is None and isinstance(value, str):
        with suppress(ValueError):
            parsed = datetime.fromisoformat(value)
            timestamp = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    timestamp = to_epoch_seconds(timestamp or 0)
    return timestamp if _MIN_TIMESTAMP <= timestamp < _MAX_TIMESTAMP else None


def _collect_readings(value: object, context: _Context, scans: list[WifiScan]) -> list[WifiReading]:
    """Append the complete scans in `value` to `scans`, and return the readings that belong to none yet."""
    if context.depth < MAX_DEPTH:
        context = context._replace(depth=context.depth + 1)
        if isinstance(value, dict):
            return _collect_from_object(value, context, scans)
        if isinstance(value, list):
            return _collect_from_array(value, context._replace(is_in_array=True), scans)
    return []


def _collect_from_array(items: list[Any], context: _Context, scans: list[WifiScan]) -> list[WifiReading]:
    """Read addresses, `[address, rssi]` pairs, readings, and items that are whole scans."""
    readings = []
    is_pair = len(items) == 2 and not _parse_address(items[1], True)
    for item in items:
        if bssid := _parse_address(item, context.expects_addresses):
            if not context.is_bluetooth:
                readings.append(WifiReading(bssid, _parse_rssi(items[1]) if is_pair else None))
        elif len(item_readings := _collect_readings(item, context, scans)) > 1:
            scans.append(WifiScan(item_readings, context.measured_at))
        else:
            readings += item_readings
    return readings


def _collect_from_object(
    value: dict[str, Any], context: _Context, scans: list[WifiScan]
) -> list[WifiReading]:
    fields = {
        name: item for key, item in value.items() if not _EXCLUDED_PATTERN.search(name := _to_snake_case(key))
    }
    times = (
        parse_timestamp(item)
        for name, item in fields.items()
        if _TIME_PATTERN.search(name) and not _OTHER_TIME_PATTERN.search(name)
    )
    own_time = next(filter(None, times), None)
    context = _apply_type_fields(context, fields)._replace(measured_at=own_time or context.measured_at)

    nested_readings = []
    for name, item in fields.items():
        if isinstance(item, dict | list) and not _parse_address(item, True):
            nested_readings += _collect_readings(item, _apply_name(context, name), scans)
    own_readings = _read_fields(fields, context)
    if not context.is_bluetooth:
        own_readings += [
            WifiReading(bssid, _parse_rssi(item.get("rssi") if isinstance(item, dict) else item))
            for key, item in value.items()
            if (bssid := _parse_address(key, True))
        ]
    has_wifi_rssi = any(_WIFI_PATTERN.search(name) and "rss" in name for name in fields)
    is_scan = context.is_in_array or context.expects_addresses or has_wifi_rssi
    # A single address beside a scan, or outside any, is the tracker's own.
    if len(own_readings) == 1 and (nested_readings or not is_scan):
        own_readings = []
    # An array of addresses with a parallel array of strengths is in both lists.
    own_bssids = {reading.bssid for reading in own_readings}
    readings = own_readings + [reading for reading in nested_readings if reading.bssid not in own_bssids]
    # The time of a single reading does not make it a scan.
    if own_time and (nested_readings or len(readings) > 1):
        scans.append(WifiScan(readings, own_time))
        return []
    return readings


def _read_fields(fields: dict[str, Any], context: _Context) -> list[WifiReading]:
    """Pair the address and RSSI fields that have the same number in their names, or the same array index."""
    groups: defaultdict[tuple[int, ...], dict[str, Any]] = defaultdict(dict)
    for name, item in fields.items():
        field_context = _apply_name(context, name)
        if field_context.is_bluetooth:
            continue
        numbers = tuple(map(int, re.findall(r"\d+", name)))
        # Six RSSI magnitudes are not the octets of an address.
        is_array = isinstance(item, list) and not _parse_address(item, not _RSSI_PATTERN.search(name))
        for index, element in enumerate(item) if is_array else [(-1, item)]:
            key = (*numbers, index)
            if _SSID_PATTERN.search(name) and not _ADDRESS_PATTERN.search(name):
                groups[key]["ssid"] = element
            elif bssid := _parse_address(element, field_context.expects_addresses):
                groups[key].setdefault("bssid", bssid)
                groups[key]["is_element"] = is_array
            elif _RSSI_PATTERN.search(name) and ("rss" in name or "rssi" not in groups[key]):
                groups[key]["rssi"] = _parse_rssi(element)
    return [
        WifiReading(group["bssid"], group.get("rssi"))
        for group in groups.values()
        if "bssid" in group
        and ("rssi" in group or not group["is_element"])
        and not is_opted_out(group.get("ssid"))
    ]


def _apply_type_fields(context: _Context, fields: dict[str, Any]) -> _Context:
    """Update `context` from the fields that state an object's radio, such as `"type": "BLE Scan"`."""
    for name, item in fields.items():
        if isinstance(item, str) and _TYPE_PATTERN.search(name):
            context = _apply_name(context, _to_snake_case(item))
    is_ibeacon = "major" in fields and "minor" in fields
    if is_ibeacon or _parse_number(fields.get("measurement_id")) == _SENSECAP_BLUETOOTH_ID:
        return context._replace(is_bluetooth=True)
    return context


def _apply_name(context: _Context, name: str) -> _Context:
    """Update `context` from the field or type `name`. The innermost name of a radio takes precedence."""
    if _WIFI_PATTERN.search(name):
        return context._replace(is_bluetooth=False, expects_addresses=True)
    if _BLUETOOTH_PATTERN.search(name):
        return context._replace(is_bluetooth=True)
    return context._replace(expects_addresses=True) if _ADDRESS_PATTERN.search(name) else context


def _to_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[ .-]", "_", name[:_MAX_NAME_LENGTH]).lower()


def _parse_address(value: object, expects_address: bool) -> str | None:
    """Parse a MAC address. Bare hex digits and arrays of octets count only if `expects_address`."""
    if isinstance(value, str) and (expects_address or not value.isalnum()):
        return parse_mac_address(value.lower().removeprefix("0x"))
    if expects_address and isinstance(value, list) and len(value) == 6:
        # ChirpStack serializes every decoded number as a float.
        octets = [int(octet) for octet in value if type(octet) in (int, float) and 0 <= octet <= 255]
        return bytes(octets).hex(":") if len(octets) == 6 else None
    return None


def _parse_number(value: object) -> float | None:
    if isinstance(value, str):
        return float(match[1]) if (match := _NUMBER_PATTERN.fullmatch(value)) else None
    if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e20:
        return float(value)
    return None


def _parse_rssi(value: object) -> float | None:
    """Convert dBm, its magnitude or its unsigned byte to dBm. Zero means unknown."""
    if not (number := _parse_number(value)):
        return None
    return number - 256 if 128 <= number <= 255 else -abs(number)

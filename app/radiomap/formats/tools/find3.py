"""Conversion of FIND3 records (scanner requests and server dumps), and of records of the older FIND."""

from typing import Any

from radiomap.domain.scans.access_point import BEACON_PREFIX


def is_record(value: object) -> bool:
    """Return whether the parsed JSON `value` is a FIND3 or FIND record rather than a native scan."""
    return (
        isinstance(value, dict) and "signals" not in value and ("s" in value or "wifi-fingerprint" in value)
    )


def sensors_to_signals(sensors: Any) -> Any:
    """Convert a record's `s` field to a scan's `signals`, with `BEACON_PREFIX` before Bluetooth names.

    Malformed input does not raise here: it produces a value that scan validation rejects.
    """
    if not isinstance(sensors, dict):
        return sensors
    wifi, beacons = sensors.get("wifi") or {}, sensors.get("bluetooth") or {}
    if not isinstance(wifi, dict) or not isinstance(beacons, dict):
        return None
    return wifi | {BEACON_PREFIX + name: rssi for name, rssi in beacons.items()}


def record_to_scan_json(record: dict[str, Any]) -> dict[str, Any]:
    """Convert `record` to an unvalidated scan. `gps` is ignored: indoors it is not ground truth."""
    if "s" in record:
        room, device, timestamp, signals = (
            record.get("l"),
            record.get("d"),
            record.get("t"),
            sensors_to_signals(record["s"]),
        )
    else:
        room, device, timestamp = record.get("location"), record.get("username"), record.get("timestamp")
        entries = record["wifi-fingerprint"] or []
        signals = list(map(_convert_reading, entries)) if isinstance(entries, list) else None
    return {
        "location": {"room": room},
        "device": device,
        "measured_at": timestamp or None,
        "signals": signals,
    }


def _convert_reading(entry: Any) -> Any:
    return {"bssid": entry.get("mac"), "rssi": entry.get("rssi")} if isinstance(entry, dict) else entry

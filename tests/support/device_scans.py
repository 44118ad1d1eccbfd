"""Builders of timestamped scans that name a device."""

import time
from datetime import UTC, datetime


def format_time_ago(seconds_ago):
    return datetime.fromtimestamp(round(time.time() - seconds_ago), UTC).isoformat().replace("+00:00", "Z")


def make_device_scans(*scans, device="pump", interval_s=5):
    """Return a query for each signals dict in `scans`, `interval_s` apart and ending that long ago."""
    return [
        {
            "signals": signals,
            "device": device,
            "measured_at": format_time_ago(interval_s * (len(scans) - index)),
        }
        for index, signals in enumerate(scans)
    ]

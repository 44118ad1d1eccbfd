"""Parser for logs of the GetSensorData app (IPIN competitions). Times are seconds since the log started.

WIFI;time;sensor time;SSID;BSSID;frequency;RSSI      (older versions omit the frequency)
POSI;time;counter;latitude;longitude;floor;building
ACCE;time;sensor time;x;y;z;accuracy
AHRS;time;sensor time;pitch;roll;yaw;rotation vector x;y;z;accuracy

The sensor time of a WIFI record is when the access point was last detected, in seconds since boot.
"""

import re
from statistics import median_low
from typing import TextIO

from radiomap.domain.limits import MAX_BATCH_SCANS
from radiomap.domain.scans.access_point import parse_mac_address
from radiomap.domain.scans.signals import Reading
from radiomap.domain.scans.walk import Walk
from radiomap.formats.options import ReadOptions, ReadSummary
from radiomap.formats.sheets.cells import try_parse_number
from radiomap.formats.source import iter_nonblank_lines
from radiomap.formats.tools.logs import WalkBuilder, annotate_line_errors, parse_required_number

FORMAT_NAME = "GetSensorData"

_LOG_START_PATTERN = re.compile(r"\A(?:\s*%.*\n)*\s*[A-Z][A-Z0-9]{3};\d+[.,]\d+;")
_KNOWN_RECORD_PATTERN = re.compile(r"^(ACCE|WIFI|POSI);\d", re.MULTILINE)
_MAX_CLOCK_SAMPLES = 1000
# The plausible age of a scan's newest reading. It can be negative, because motion samples arrive late.
_MIN_NEWEST_AGE_S, _MAX_NEWEST_AGE_S = -1.0, 30.0


def is_log(leading_text: str) -> bool:
    """Return whether the text starts with a record, after any comments, and has a known record type."""
    return bool(_LOG_START_PATTERN.match(leading_text) and _KNOWN_RECORD_PATTERN.search(leading_text))


def read_log(text: TextIO, options: ReadOptions, summary: ReadSummary) -> Walk:
    """Parse the Wi-Fi, waypoint and motion records of the seekable `text` into a walk with relative times."""
    clock_offset_s = _estimate_clock_offset(text)
    text.seek(0)
    builder, line_number = WalkBuilder(summary), 0
    for line_number, line in iter_nonblank_lines(text):
        if line.startswith(("WIFI;", "POSI;")):
            with annotate_line_errors(line_number):
                _add_record(builder, line.strip().rstrip(";").split(";"), clock_offset_s, summary)
        elif line.startswith("ACCE;"):
            fields = line.split(";")
            builder.motion.add_acceleration(fields[1], fields[3:6])
        elif line.startswith("AHRS;"):
            fields = line.split(";")
            builder.motion.add_rotation_vector(fields[1], fields[6:9])
    return builder.build_walk(options.survey, line_number, has_absolute_time=False)


def _estimate_clock_offset(text: TextIO) -> float | None:
    """Return the Wi-Fi sensor time at app time 0, or None if no WIFI record has a sensor time.

    The accelerometer's records give it, except on phones whose motion sensors use another clock. There,
    the newest reading of a typical scan is taken to have age 0.
    """
    motion_offsets: list[float] = []
    newest_offset_by_scan_time: dict[float, float] = {}
    for _, line in iter_nonblank_lines(text):
        is_wifi = line.startswith("WIFI;") and len(newest_offset_by_scan_time) < MAX_BATCH_SCANS
        if not is_wifi and not (line.startswith("ACCE;") and len(motion_offsets) < _MAX_CLOCK_SAMPLES):
            continue
        time_s, sensor_time_s = map(try_parse_number, (line + ";").split(";", 3)[1:3])
        if time_s is None or not sensor_time_s:
            continue
        offset = sensor_time_s - time_s
        if is_wifi:
            newest_offset_by_scan_time[time_s] = max(offset, newest_offset_by_scan_time.get(time_s, offset))
        else:
            motion_offsets.append(offset)
    if not newest_offset_by_scan_time:
        return None
    wifi_offset = median_low(newest_offset_by_scan_time.values())
    motion_offset = median_low(motion_offsets or [wifi_offset])
    has_common_clock = _MIN_NEWEST_AGE_S <= motion_offset - wifi_offset <= _MAX_NEWEST_AGE_S
    return motion_offset if has_common_clock else wifi_offset


def _add_record(
    builder: WalkBuilder, fields: list[str], clock_offset_s: float | None, summary: ReadSummary
) -> None:
    time_s = parse_required_number(fields[1])
    if fields[0] == "WIFI":
        # Index from the end, because an SSID can contain semicolons.
        bssid_index = -2 if parse_mac_address(fields[-2]) else -3
        if not parse_mac_address(fields[bssid_index]):
            raise ValueError("expected WIFI;time;time;SSID;BSSID;frequency;RSSI")
        frequency = parse_required_number(fields[-2]) if bssid_index == -3 else None
        reading = Reading(fields[bssid_index], parse_required_number(fields[-1]), frequency=frequency)
        if clock_offset_s is not None and (sensor_time_s := try_parse_number(fields[2])):
            reading.age_ms = round(max(1000 * (time_s + clock_offset_s - sensor_time_s), 0.0), 0)
        builder.add_reading(time_s, fields[bssid_index - 1], reading)
        return
    latitude, longitude = parse_required_number(fields[3]), parse_required_number(fields[4])
    if latitude == longitude == 0:
        summary.record_skipped("waypoints without coordinates")
    else:
        labels = dict(zip(("floor", "building"), fields[5:], strict=False))
        builder.add_waypoint(time_s, latitude=latitude, longitude=longitude, **labels)

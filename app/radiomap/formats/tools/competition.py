"""Parser for Indoor Location Competition 2.0 traces: tab-separated records with Unix times in ms.

time  TYPE_WAYPOINT  x  y
time  TYPE_WIFI  SSID  BSSID  RSSI  frequency  time last seen
time  TYPE_ACCELEROMETER  x  y  z  accuracy
time  TYPE_ROTATION_VECTOR  x  y  z  accuracy
"""

import re
from typing import TextIO

from radiomap.domain.scans.signals import Reading
from radiomap.domain.scans.walk import Walk
from radiomap.formats.options import ReadOptions, ReadSummary
from radiomap.formats.source import iter_nonblank_lines
from radiomap.formats.tools.logs import WalkBuilder, annotate_line_errors, parse_required_number

FORMAT_NAME = "indoor location competition"

_LOG_START_PATTERN = re.compile(r"\A(?:\s*#.*\n)*\s*\d+\tTYPE_[A-Z0-9_]+\t")
# Some published traces omit the line ending between two records.
_RECORD_START_PATTERN = re.compile(r"(?=\d{13}\tTYPE_)")
_USED_RECORD_PATTERN = re.compile(r"\tTYPE_(?:WIFI|WAYPOINT|ACCELEROMETER|ROTATION_VECTOR)\t")
_FLOOR_NAME_PATTERN = re.compile(r"\tFloorName:([^\t\n]+)")


def is_log(leading_text: str) -> bool:
    """Return whether the first line after any comments is a trace record."""
    return _LOG_START_PATTERN.match(leading_text) is not None


def read_log(text: TextIO, options: ReadOptions, summary: ReadSummary) -> Walk:
    """Parse the waypoint, Wi-Fi and motion records of `text` into a walk. A comment names its floor."""
    builder, floor, line_number = WalkBuilder(summary), None, 0
    for line_number, line in iter_nonblank_lines(text):
        if line.startswith("#"):
            floor = match[1] if (match := _FLOOR_NAME_PATTERN.search(line)) else floor
        elif _USED_RECORD_PATTERN.search(line):
            with annotate_line_errors(line_number):
                for record in filter(str.strip, _RECORD_START_PATTERN.split(line)):
                    _add_record(builder, record.strip().split("\t"), floor)
    return builder.build_walk(options.survey, line_number, has_absolute_time=True)


def _add_record(builder: WalkBuilder, fields: list[str], floor: str | None) -> None:
    if fields[1] == "TYPE_ACCELEROMETER":
        builder.motion.add_acceleration(fields[0], fields[2:5], seconds_per_unit=0.001)
    elif fields[1] == "TYPE_ROTATION_VECTOR":
        builder.motion.add_rotation_vector(fields[0], fields[2:5], seconds_per_unit=0.001)
    if fields[1] not in ("TYPE_WAYPOINT", "TYPE_WIFI"):
        return
    time_ms = parse_required_number(fields[0])
    if not 0 <= time_ms < 7e12:
        raise ValueError(f"the timestamp {time_ms:g} is out of range; expected Unix time in milliseconds")
    if fields[1] == "TYPE_WAYPOINT":
        builder.add_waypoint(
            time_ms / 1000,
            x=parse_required_number(fields[2]),
            y=parse_required_number(fields[3]),
            floor=floor,
        )
    else:
        age_ms = max(time_ms - parse_required_number(fields[6]), 0.0)
        reading = Reading(
            bssid=fields[3],
            rssi=parse_required_number(fields[4]),
            frequency=parse_required_number(fields[5]),
            age_ms=age_ms,
        )
        builder.add_reading(time_ms / 1000, fields[2], reading)

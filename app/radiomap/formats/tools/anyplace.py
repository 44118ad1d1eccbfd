"""Parser for the files of Anyplace and its predecessor Airplace. In Anyplace, X and Y are in degrees.

A log has one line per reading:  time X Y heading BSSID RSSI [SSID ...] [floor [building]]
A radio map is a wide sheet whose header starts with #, below a sentinel declaration such as `# NaN -110`.
"""

import re
import sys
from array import array
from collections import OrderedDict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TextIO

from radiomap.domain.limits import MAX_READINGS
from radiomap.domain.scans.access_point import is_opted_out
from radiomap.domain.scans.extent import is_possibly_geographic
from radiomap.domain.validation import format_time, to_epoch_seconds
from radiomap.formats.options import OPT_OUT_SKIP_REASON, ReadOptions, ReadSummary
from radiomap.formats.raw_scan import NumberedScans, build_scan
from radiomap.formats.sheets.table import Table
from radiomap.formats.source import check_scan_count, iter_nonblank_lines
from radiomap.formats.tools.logs import annotate_line_errors, parse_required_number

_LOG_START_PATTERN = re.compile(
    r"\A(?:\s*#.*\n)*\s*\d{9,13}(?:,? +-?[\d.E-]+){3},? +(?:\w\w:){5}\w\w,? +-?\d"
)
_SENTINEL_DECLARATION_PATTERN = re.compile(r"#\s*NaN\s+(-?\d+(?:\.\d+)?)")
_MAX_FIELDS_WITHOUT_SSID = 8


def is_log(leading_text: str) -> bool:
    """Return whether the first line after any comments is an Anyplace log record."""
    return _LOG_START_PATTERN.match(leading_text) is not None


@dataclass(slots=True)
class _PartialScan:
    """The lines of one scan read so far. Compact, because a shuffled log buffers all its scans."""

    first_line_number: int
    first_line_fields: list[str]
    bssids: list[str] = field(default_factory=list)
    rssi: array[float] = field(default_factory=lambda: array("d"))


def read_log(text: TextIO, options: ReadOptions, summary: ReadSummary) -> NumberedScans:
    """Yield (first line number, scan) for each time, X and Y in the seekable `text`, by first line."""
    axes: tuple[str, str] | None = None
    for partial_scan in _group_lines(text, summary):
        fields = partial_scan.first_line_fields
        readings = [
            {"bssid": bssid, "rssi": rssi}
            for bssid, rssi in zip(partial_scan.bssids, partial_scan.rssi, strict=True)
        ]
        with annotate_line_errors(partial_scan.first_line_number):
            point = parse_required_number(fields[1]), parse_required_number(fields[2])
            axes = axes or (("latitude", "longitude") if _is_geographic_point(point, options) else ("x", "y"))
            location = dict(zip((*axes, "floor", "building"), (*point, *fields[6:]), strict=False))
            measured_at = format_time(to_epoch_seconds(parse_required_number(fields[0])))
            scan = build_scan(
                {"location": location, "measured_at": measured_at, "signals": readings}, options
            )
        yield partial_scan.first_line_number, scan


def _iter_records(text: TextIO) -> Iterator[tuple[int, str, list[str]]]:
    """Rewind `text`, and yield (line number, scan key, fields) for each line that is not a comment."""
    text.seek(0)
    for line_number, line in iter_nonblank_lines(text):
        if line.lstrip()[0] != "#":
            fields = line.replace(", ", " ").split()
            yield line_number, " ".join(fields[:3]), fields


def _group_lines(text: TextIO, summary: ReadSummary) -> Iterator[_PartialScan]:
    """Yield complete scans. A server's export interleaves their lines, so a first pass finds their ends."""
    last_line_by_key_hash: dict[int, int] = {}
    for line_number, key, _ in _iter_records(text):
        last_line_by_key_hash[hash(key)] = line_number
        check_scan_count(len(last_line_by_key_hash))
    scans: OrderedDict[str, _PartialScan] = OrderedDict()
    for line_number, key, fields in _iter_records(text):
        if key not in scans:
            labels = fields[6:] if len(fields) <= _MAX_FIELDS_WITHOUT_SSID else fields[-2:]
            scans[key] = _PartialScan(line_number, fields[:6] + labels)
        if any(map(is_opted_out, fields[6:])):
            summary.record_skipped(OPT_OUT_SKIP_REASON)
        else:
            with annotate_line_errors(line_number):
                if len(scans[key].bssids) == MAX_READINGS:
                    raise ValueError(f"a scan can have at most {MAX_READINGS} readings")
                scans[key].rssi.append(parse_required_number(fields[5]))
                scans[key].bssids.append(sys.intern(fields[4]))
        while scans and last_line_by_key_hash[hash(next(iter(scans)))] <= line_number:
            yield scans.popitem(last=False)[1]


def _is_geographic_point(point: tuple[float, float], options: ReadOptions) -> bool:
    return options.unit is None and is_possibly_geographic(point)


def is_radio_map(table: Table) -> bool:
    """Return whether the header of `table` starts with `# X, Y`."""
    return [name.replace(" ", "").upper() for name in table.column_names[:2]] == ["#X", "Y"]


def infer_radio_map_options(table: Table, options: ReadOptions) -> ReadOptions:
    """Return `options` with the declared sentinel and a mapping of X and Y to degrees, unless overridden."""
    for _, row in islice(table.iter_rows(), table.header_row_number):
        if options.not_heard is None and (declaration := _SENTINEL_DECLARATION_PATTERN.match(" ".join(row))):
            options = replace(options, not_heard=float(declaration[1]))
    for line_number, row in islice(table.iter_data_rows(), 1):
        with annotate_line_errors(line_number):
            if _is_geographic_point((parse_required_number(row[0]), parse_required_number(row[1])), options):
                degree_columns = {table.column_names[0]: "latitude", table.column_names[1]: "longitude"}
                options = replace(options, columns=degree_columns | dict(options.columns))
    return options

"""The second pass over a sheet: converts its rows to validated scans, according to a `SheetLayout`.

A wide sheet has one row per scan and one column per access point. A long sheet has one row per reading.
Validation errors are translated to name the row and the column.
"""

import math
import re
from array import array
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from itertools import compress
from typing import Any

import orjson

from radiomap.domain.errors import InvalidInput
from radiomap.domain.limits import MAX_RANGE_M, MAX_READINGS
from radiomap.domain.scans.access_point import is_opted_out, normalize_access_point_name
from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.sites.location import Location
from radiomap.domain.validation import normalize_label, normalize_spaces, parse_optional_label, sanitize_text
from radiomap.formats.options import OPT_OUT_SKIP_REASON, ReadSummary
from radiomap.formats.raw_scan import (
    COORDINATE_FIELDS,
    DEFAULT_SENTINEL_DBM,
    NumberedScans,
    build_scan,
    convert_to_dbm,
)
from radiomap.formats.sheets.cells import (
    AmbiguousDateOrderError,
    is_blank,
    parse_numeric_label,
    parse_rssi,
    parse_time_cell,
    try_parse_number,
    unescape_label,
)
from radiomap.formats.sheets.layout import TIME_FIELDS, SheetLayout
from radiomap.formats.sheets.table import Row, Table, make_cell_getter

_LABEL_FIELDS = ("building", "floor", "room", "id", "survey", "device")
_MAX_CACHED_CELLS = 20_000
# Matches a time of day with seconds, or a Unix timestamp.
_SECONDS_PRECISION_PATTERN = re.compile(r":\d\d:\d\d|\d{9}")
# What operating systems and anonymizers write instead of a BSSID.
REDACTED_ADDRESSES = frozenset({"<redacted>", "[redacted]", "redacted", "<unknown>", "xx:xx:xx:xx:xx:xx"})
# For readings with their own times: an access point sends about ten beacons in the minimum duration, and
# a sweep of all channels takes less than the maximum.
_MIN_SCAN_DURATION_S, _MAX_SCAN_DURATION_S = 1.0, 10.0


# A cell of "null", which unlike a blank cell marks a scan of a walk.
_UNCOUNTED_STEPS = object()


def _parse_boolean_cell(cell: str) -> bool:
    """Return whether `cell` is true as exports write it, or as a spreadsheet saves it in its language."""
    return cell.strip().lower() in (
        "true",
        "1",
        "wahr",
        "vrai",
        "verdadero",
        "verdadeiro",
        "vero",
        "waar",
        "prawda",
    )


def _parse_steps_cell(cell: str) -> object:
    steps = orjson.loads(cell)
    return _UNCOUNTED_STEPS if steps is None else steps


class RowParser:
    """Parses the scan-level fields of a row and validates scans, for both wide and long sheets."""

    def __init__(self, table: Table, layout: SheetLayout) -> None:
        self._layout = layout
        self._header = header = layout.header
        self._is_headerless = not table.has_header
        # Only delimited text is escaped against formula injection; workbook cells are typed.
        self.unescape_text: Callable[[str], str] = unescape_label if table.separator else str
        self._parse_numeric_label: Callable[[str], str] = parse_numeric_label if table.separator else str
        self._field_parsers: list[tuple[str, int, Callable[[str], object]]] = [
            (
                name,
                column,
                partial(self._parse_label, name)
                if name in _LABEL_FIELDS
                else layout.make_number_parser(name),
            )
            for name, column in header.field_columns.items()
            if name in _LABEL_FIELDS or name in COORDINATE_FIELDS
        ]
        if "steps" in header.field_columns:
            self._field_parsers.append(("steps", header.field_columns["steps"], _parse_steps_cell))
        if "origin" in header.field_columns:
            self._field_parsers.append(("origin", header.field_columns["origin"], orjson.loads))
        if "skip_checks" in header.field_columns:
            self._field_parsers.append(
                ("skip_checks", header.field_columns["skip_checks"], _parse_boolean_cell)
            )
        self._time_columns = header.get_column_indices(*TIME_FIELDS)
        self.get_time_text = layout.make_time_text_getter()
        self._numeric_label_fields = {"building", "floor"} | (set() if layout.has_decimal_rooms else {"room"})

    def _parse_label(self, field_name: str, cell: str) -> str | None:
        if self._is_headerless and "." in cell and (number := try_parse_number(cell)) is not None:
            # A numeric matrix formats floor 2 like any other float: 2.000 or 2.0e+00.
            return parse_optional_label(number)
        # Normalize before scan validation, because the labels of a long sheet's rows are compared.
        if field_name in Location._fields:
            cell = normalize_spaces(cell)
        return parse_optional_label(
            self._parse_numeric_label(cell)
            if field_name in self._numeric_label_fields
            else self.unescape_text(cell)
        )

    def parse_fields(self, row_number: int, row: Row) -> dict[str, Any]:
        """Return the labels, coordinates and time in `row`, by field name."""
        fields = {}
        column = 0
        try:
            for name, column, parse_cell in self._field_parsers:
                if (cell := row[column].strip()) and (value := parse_cell(cell)) is not None:
                    fields[name] = None if value is _UNCOUNTED_STEPS else value
            if self._time_columns:
                column = self._time_columns[0]
                fields["measured_at"] = parse_time_cell(self.get_time_text(row), self._layout.date_order)
        except ValueError as error:
            raise self._header.make_cell_error(
                row_number, column, f"{error}{self._format_option_hint(column, error)}"
            ) from None
        return fields

    def _format_option_hint(self, column: int, error: ValueError) -> str:
        header = self._header
        if isinstance(error, AmbiguousDateOrderError):
            hints = (header.options.format_option("date_order", order) for order in ("dmy", "mdy"))
            return f"; set {' or '.join(hints)}"
        if column in self._time_columns:
            return f", or set {header.format_column_hint('ignore', header.column_names[column])}"
        return ""

    def build_scan(
        self,
        row_number: int,
        fields: dict[str, Any],
        signals: object,
        get_reading_cell: Callable[[int, str], tuple[int, int]],
    ) -> SurveyScan | None:
        """Validate `fields` and `signals` as a scan. Returns None if no reading is usable.

        `get_reading_cell(reading_index, field_name)` returns the (row number, column index) for an error.
        """
        header = self._header
        location = {name: fields.pop(name) for name in Location._fields if name in fields}
        try:
            return build_scan({**fields, "location": location, "signals": signals}, header.options)
        except InvalidInput as error:
            path, cause = error.path, error.cause
        match path:
            case ("signals", int(reading_index), str(reading_field)):
                raise header.make_cell_error(*get_reading_cell(reading_index, reading_field), cause)
            case ("signals", *_):
                raise header.make_cell_error(*get_reading_cell(0, "rssi"), cause)
        field_name = next((name for name in ("steps", "origin") if name in path), str(path[-1]))
        if not header.get_column_indices(*COORDINATE_FIELDS, "room"):
            raise InvalidInput(f"{field_name}: {cause}")
        degree_columns = header.get_column_indices("longitude", "latitude")
        if field_name in ("latitude", "longitude") and len(degree_columns) == 2:
            overrides = {
                header.column_names[column]: axis for column, axis in zip(degree_columns, "xy", strict=True)
            }
            cause += f"; if the values are meters, set {header.options.format_column_options(overrides)}"
        elif not location:
            cause += "; if the location is the same as in the previous row, fill it down"
        raise header.make_cell_error(row_number, self._find_error_column(field_name, location), cause)

    def _find_error_column(self, field_name: str, location: dict[str, Any]) -> int:
        """Return the column of `field_name`, or else the first location column that is blank in the row."""
        columns = self._header.field_columns
        if field_name in columns:
            return columns[field_name]
        if field_name == "measured_at":
            return self._time_columns[0]
        location_fields = [name for name in (*COORDINATE_FIELDS, "room") if name in columns]
        return columns[next((name for name in location_fields if name not in location), location_fields[0])]


def read_wide_sheet(table: Table, layout: SheetLayout, summary: ReadSummary) -> NumberedScans:
    """Yield (row number, scan) for each data row of `table`, without its sentinel readings."""
    row_parser = RowParser(table, layout)
    columns = list(layout.header.access_point_columns)
    get_rssi_cells, cell_cache = make_cell_getter(columns), _RssiCellCache(layout)
    range_parsers = {
        layout.header.access_point_columns[rssi_column]: (column, layout.make_range_parser(column))
        for rssi_column, column in layout.header.range_columns.items()
    }
    summary.not_heard = sorted({*summary.not_heard, *layout.sentinels})
    for row_number, row in table.iter_data_rows(summary):
        if row_number == layout.totals_row_number:
            summary.record_skipped("rows of totals")
            continue
        cells = get_rssi_cells(row)
        reading_columns = list(compress(columns, map(cell_cache.__getitem__, cells)))
        if cell_cache.sentinel_cells:
            summary.dropped_readings += sum(map(cell_cache.sentinel_cells.__contains__, cells))
        if reading_columns:
            signals: Any = _parse_wide_readings(layout, row_number, row, reading_columns)
            if range_parsers:
                signals = _add_wide_ranges(layout, row_number, row, signals, range_parsers)
            fields = row_parser.parse_fields(row_number, row)
            get_reading_cell = partial(_get_first_reading_cell, row_number, reading_columns)
            yield row_number, row_parser.build_scan(row_number, fields, signals, get_reading_cell)
        else:
            yield row_number, None


class _RssiCellCache(dict[str, bool]):
    """Maps cell text to whether it is a reading. A sheet has millions of cells but few distinct values."""

    def __init__(self, layout: SheetLayout) -> None:
        self._layout = layout
        self.sentinel_cells: set[str] = set()

    def __missing__(self, cell: str) -> bool:
        try:
            value = parse_rssi(cell)
        except ValueError:
            # `_parse_wide_readings` raises the error, because it can name the column.
            return True
        dbm = None if value is None else convert_to_dbm(value, self._layout.header.options)
        is_sentinel = dbm in self._layout.sentinels
        is_reading = dbm is not None and not is_sentinel
        if len(self) < _MAX_CACHED_CELLS:
            self[cell] = is_reading
            if is_sentinel:
                self.sentinel_cells.add(cell)
        return is_reading


def _parse_wide_readings(
    layout: SheetLayout, row_number: int, row: Row, reading_columns: list[int]
) -> dict[str, float | None]:
    signals = {}
    for column in reading_columns:
        try:
            signals[layout.header.access_point_columns[column]] = parse_rssi(row[column])
        except ValueError as error:
            raise layout.header.make_cell_error(row_number, column, error) from None
    return signals


def _add_wide_ranges(
    layout: SheetLayout,
    row_number: int,
    row: Row,
    signals: dict[str, float | None],
    range_parsers: dict[str, tuple[int, Callable[[str], float | None]]],
) -> list[dict[str, Any]]:
    """Return `signals` as a list of readings. `range_parsers` has each access point's range column."""
    readings: list[dict[str, Any]] = [{"bssid": name, "rssi": rssi} for name, rssi in signals.items()]
    for reading in readings:
        if reading["bssid"] in range_parsers:
            column, parse_cell = range_parsers[reading["bssid"]]
            try:
                reading["distance_m"] = parse_cell(row[column])
                if abs(reading["distance_m"] or 0) > MAX_RANGE_M:
                    raise ValueError(f"a range can be at most {MAX_RANGE_M:,} m; check the header's unit")
            except ValueError as error:
                raise layout.header.make_cell_error(row_number, column, error) from None
    return readings


def _get_first_reading_cell(
    row_number: int, reading_columns: list[int], _reading_index: int, _field_name: str
) -> tuple[int, int]:
    return row_number, reading_columns[0]


@dataclass(slots=True)
class _PartialScan:
    """The rows of one scan read so far. Compact, because a sheet sorted by BSSID buffers all its scans."""

    first_row_number: int
    ends_at_duplicate: bool
    fields: dict[str, Any] = field(default_factory=dict)
    access_points: list[str] = field(default_factory=list)
    row_numbers: array[int] = field(default_factory=lambda: array("I"))
    # Per reading: the RSSI, then those optional fields that the sheet has. NaN where blank.
    values: array[float] = field(default_factory=lambda: array("d"))


def read_long_sheet(table: Table, layout: SheetLayout, summary: ReadSummary) -> NumberedScans:
    """Group the rows of `table` by scan key, and yield (first row number, scan) as each scan ends."""
    parser = _LongSheetParser(table, layout, summary)
    get_context = make_cell_getter(layout.get_context_columns())
    make_scan_key = layout.make_scan_key_function()
    partial_scans: dict[tuple[str, ...], _PartialScan] = {}
    previous_context: tuple[str, ...] | None = None
    key: tuple[str, ...] = ()
    for row_number, row in table.iter_data_rows(summary):
        context = get_context(row)
        if context != previous_context:
            previous_key, key = key, make_scan_key(context)
            # Without an id or time column, only consecutive rows with the same location form a scan.
            if previous_key != key and previous_key in partial_scans and not parser.has_id_or_time_column:
                yield parser.finish_scan(partial_scans.pop(previous_key))
        reading = parser.parse_reading(row_number, row)
        scan = partial_scans.get(key)
        if scan and reading and layout.has_reading_times:
            elapsed_s = parser.compute_elapsed_seconds(scan, row_number, row)
            is_repeat = reading[0] in scan.access_points
            if is_repeat and elapsed_s is not None and elapsed_s < _MIN_SCAN_DURATION_S:
                summary.record_skipped("repeats of a reading within a second")
                reading = None
            elif is_repeat or (elapsed_s or 0) > _MAX_SCAN_DURATION_S:
                yield parser.finish_scan(scan)
                scan = None
        elif scan and reading and scan.ends_at_duplicate and reading[0] in scan.access_points:
            yield parser.finish_scan(scan)
            scan = None
        if scan is None:
            scan = partial_scans[key] = _PartialScan(row_number, parser.should_end_at_duplicate(row))
        if context != previous_context or not scan.access_points:
            parser.merge_fields(scan, row_number, row, has_reading=reading is not None)
            previous_context = context
        if reading:
            parser.add_reading(scan, row_number, *reading)
        if layout.last_row_by_scan_hash.get(hash(key)) == row_number:
            yield parser.finish_scan(partial_scans.pop(key))
    yield from map(parser.finish_scan, partial_scans.values())


class _LongSheetParser:
    """Parses the rows of a long sheet into `_PartialScan` objects, and validates the completed ones."""

    def __init__(self, table: Table, layout: SheetLayout, summary: ReadSummary) -> None:
        self._summary = summary
        self._header = header = layout.header
        self._row_parser = RowParser(table, layout)
        self._bssid_column, self._rssi_column = header.get_column_indices("bssid", "rssi")
        self._optional_fields = [
            name for name in ("age_ms", "frequency", "distance_m") if name in header.field_columns
        ]
        self._optional_field_parsers = [
            (header.field_columns[name], layout.make_number_parser(name)) for name in self._optional_fields
        ]
        self._ssid_column = header.field_columns.get("ssid")
        self._id_columns = header.get_column_indices("id", "scan")
        self.has_id_or_time_column = bool(header.get_column_indices("id", "scan", *TIME_FIELDS))

    def should_end_at_duplicate(self, row: Row) -> bool:
        """Return whether a duplicate access point ends the scan that starts at `row`.

        It does if the key can be shared by several scans: `row` has no id, and no time with seconds.
        """
        has_id = any(row[column].strip() for column in self._id_columns)
        return not has_id and not _SECONDS_PRECISION_PATTERN.search(self._row_parser.get_time_text(row))

    def compute_elapsed_seconds(self, scan: _PartialScan, row_number: int, row: Row) -> float | None:
        """Return the absolute difference of the times of `scan` and `row`; None unless both have seconds."""
        start: datetime | None = scan.fields.get("measured_at")
        end: datetime | None = self._row_parser.parse_fields(row_number, row)["measured_at"]
        if start is None or end is None or scan.ends_at_duplicate:
            return None
        start, end = (time if time.tzinfo else time.replace(tzinfo=UTC) for time in (start, end))
        return abs((end - start).total_seconds())

    def parse_reading(self, row_number: int, row: Row) -> tuple[str, list[float]] | None:
        """Return (access point, values as in `_PartialScan.values`), or None if `row` has no reading."""
        column = self._rssi_column
        try:
            if (
                (rssi := parse_rssi(row[column])) is None
                or rssi == DEFAULT_SENTINEL_DBM
                or self._skip_excluded_network(row)
            ):
                return None
            values = [rssi]
            for column, parse_cell in self._optional_field_parsers:
                value = parse_cell(row[column])
                values.append(math.nan if value is None else value)
            column = self._bssid_column
            access_point = normalize_access_point_name(self._row_parser.unescape_text(row[column].strip()))
        except ValueError as error:
            raise self._header.make_cell_error(row_number, column, error) from None
        if access_point in REDACTED_ADDRESSES and not self._header.is_export:
            self._summary.record_skipped("readings with a redacted address")
            return None
        return access_point, values

    def _skip_excluded_network(self, row: Row) -> bool:
        """Return True, and count `row` as skipped, if its network opts out or has no identifier."""
        if self._ssid_column is None:
            return False
        if is_opted_out(row[self._ssid_column]):
            self._summary.record_skipped(OPT_OUT_SKIP_REASON)
        elif self._ssid_column == self._bssid_column and not row[self._ssid_column].strip():
            self._summary.record_skipped("readings of networks with neither name nor address")
        else:
            return False
        return True

    def merge_fields(self, scan: _PartialScan, row_number: int, row: Row, has_reading: bool) -> None:
        """Merge the location and labels of `row` into `scan`. Blank cells are allowed; conflicts raise."""
        if not has_reading and is_blank(row[self._bssid_column]):
            return
        for name, value in self._row_parser.parse_fields(row_number, row).items():
            if (existing := scan.fields.get(name)) is None:
                scan.fields[name] = value
            # Some scanners timestamp each reading; the scan keeps the first timestamp.
            elif name != "measured_at" and normalize_label(str(existing)) != normalize_label(str(value)):
                cause = (
                    f"differs from row {scan.first_row_number}, which belongs to the same scan: "
                    f"expected '{sanitize_text(existing)}', got '{sanitize_text(value)}'"
                )
                raise self._header.make_cell_error(row_number, self._header.field_columns[name], cause)

    def add_reading(
        self, scan: _PartialScan, row_number: int, access_point: str, values: list[float]
    ) -> None:
        """Append a result of `parse_reading` to `scan`. Raises InvalidInput past `MAX_READINGS`."""
        if len(scan.access_points) == MAX_READINGS:
            cause = (
                f"the scan that starts in row {scan.first_row_number} has more than {MAX_READINGS} readings"
            )
            raise self._header.make_cell_error(row_number, self._bssid_column, cause)
        scan.access_points.append(access_point)
        scan.row_numbers.append(row_number)
        scan.values.extend(values)

    def finish_scan(self, scan: _PartialScan) -> tuple[int, SurveyScan | None]:
        """Return the first row number and the validated scan, which is None if no reading is usable."""
        if not scan.access_points:
            return scan.first_row_number, None

        def get_reading_cell(reading_index: int, field_name: str) -> tuple[int, int]:
            return scan.row_numbers[reading_index], self._header.field_columns[field_name]

        return scan.first_row_number, self._row_parser.build_scan(
            scan.first_row_number, scan.fields, self._build_raw_signals(scan), get_reading_cell
        )

    def _build_raw_signals(self, scan: _PartialScan) -> object:
        stride = 1 + len(self._optional_fields)
        pairs = list(zip(scan.access_points, scan.values[::stride], strict=True))
        if not self._optional_fields and len(rssi_by_access_point := dict(pairs)) == len(pairs):
            return rssi_by_access_point
        readings = [{"bssid": access_point, "rssi": rssi} for access_point, rssi in pairs]
        for offset, name in enumerate(self._optional_fields, 1):
            for reading, value in zip(readings, scan.values[offset::stride], strict=True):
                if not math.isnan(value):
                    reading[name] = _convert_to_mhz(value) if name == "frequency" else value
        return readings


def _convert_to_mhz(frequency: float) -> float:
    """Infer the unit from the magnitude, as Wi-Fi spans 2.4 to 7.2 GHz. A small integer is a channel."""
    if 2.4 <= frequency <= 7.2 and not frequency.is_integer():
        return round(frequency * 1000, 3)
    while frequency > 1e6:
        frequency /= 1000
    return frequency

"""The first pass over a sheet: detects the properties that no single row determines.

These are the number format, the date order, the access point columns and sentinels of a wide sheet, and the
last row of each scan in a long sheet.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC
from itertools import islice, pairwise
from statistics import median_low
from unicodedata import normalize

from radiomap.domain.errors import InvalidInput
from radiomap.domain.scans.sentinels import has_scaled_values
from radiomap.domain.scans.signals import MIN_RSSI_DBM
from radiomap.domain.validation import normalize_label
from radiomap.formats.options import DateOrder, ReadOptions
from radiomap.formats.plausibility import SCALED_RSSI_MESSAGE, resolve_sentinels
from radiomap.formats.raw_scan import COORDINATE_FIELDS, DEFAULT_SENTINEL_DBM, convert_to_dbm
from radiomap.formats.sheets.cells import (
    MAX_TYPICAL_RSSI_DBM,
    NumberFormatDetector,
    convert_serial_date,
    detect_date_order,
    is_blank,
    parse_number,
    parse_position_cell,
    parse_time_cell,
    parse_time_of_day,
    try_parse_number,
)
from radiomap.formats.sheets.column_names import ACCESS_POINT, POSITION, is_reading_name
from radiomap.formats.sheets.header import SheetHeader, read_header
from radiomap.formats.sheets.table import Row, Table, make_cell_getter
from radiomap.formats.source import check_scan_count

_MAX_SAMPLED_VALUES_PER_COLUMN = 200
_MAX_SAMPLED_ROWS = 200
_MAX_SAMPLED_CELL_LENGTH = 32
_STANDALONE_X_PATTERN = re.compile(r"(?<![a-z])x(?![a-z])")


class AccessPointColumnDetector:
    """Detects the access point columns and the sentinels of a wide sheet from a sample of its values."""

    def __init__(self, header: SheetHeader) -> None:
        self._header = header
        specs = list(enumerate(header.column_specs))
        self._named_columns = [column for column, spec in specs if spec.field == ACCESS_POINT]
        unclassified_columns = {
            column for column, spec in specs if spec.field is None
        } - self._find_axis_columns()
        if header.options.unsigned and any(map(is_reading_name, header.column_specs)):
            # Unsigned RSSI resembles any other measurement, so rely on the column names.
            unclassified_columns = {
                column for column in unclassified_columns if is_reading_name(header.column_specs[column])
            }
        self._values_by_unclassified_column: dict[int, set[str]] = {
            column: set() for column in sorted(unclassified_columns)
        }
        self._sampled_rows: list[Row] = []

    def _find_axis_columns(self) -> set[int]:
        """Return the pairs of columns whose names differ only in x and y: they are positions or vectors."""
        specs = enumerate(self._header.column_specs)
        columns = {spec.stem: column for column, spec in specs if not is_reading_name(spec)}
        stem_pairs = (
            (stem, _STANDALONE_X_PATTERN.sub("y", stem))
            for stem in columns
            if _STANDALONE_X_PATTERN.search(stem)
        )
        return {columns[stem] for pair in stem_pairs if pair[1] in columns for stem in pair}

    def observe_row(self, row: Row) -> None:
        """Add `row` to the bounded samples of rows and of distinct values per unclassified column."""
        for column, cells in self._values_by_unclassified_column.items():
            if len(cells) < _MAX_SAMPLED_VALUES_PER_COLUMN:
                cells.add(row[column][:_MAX_SAMPLED_CELL_LENGTH])
        if len(self._sampled_rows) < _MAX_SAMPLED_ROWS:
            self._sampled_rows.append([cell[:_MAX_SAMPLED_CELL_LENGTH] for cell in row])

    def detect_columns(self) -> list[int]:
        """Return the columns that are access points by name, then those whose values resemble dBm."""
        named_cells = {row[column] for row in self._sampled_rows for column in self._named_columns}
        named_values = [value for value in map(try_parse_number, named_cells) if value]
        expect_integers = (
            len(self._named_columns) > 1 and bool(named_values) and all(map(float.is_integer, named_values))
        )
        return self._named_columns + [
            column
            for column, cells in self._values_by_unclassified_column.items()
            if self._is_rssi_column(cells, expect_integers)
        ]

    def _parse_dbm(self, cell: str) -> float | None:
        value = try_parse_number(cell)
        return None if value is None else convert_to_dbm(value, self._header.options)

    def _is_rssi_column(self, cells: set[str], expect_integers: bool) -> bool:
        """Only half of `cells` must be typical RSSI, so that a typo raises instead of hiding a column."""
        nonblank_cells = [
            cell
            for cell in cells
            if not is_blank(cell) and try_parse_number(cell) not in (0, DEFAULT_SENTINEL_DBM)
        ]
        typical_values = [
            value
            for value in map(self._parse_dbm, nonblank_cells)
            if value and MIN_RSSI_DBM <= value <= MAX_TYPICAL_RSSI_DBM
        ]
        if expect_integers and 2 * sum(map(float.is_integer, typical_values)) <= len(typical_values):
            # The named access points have integer RSSI, so a mostly fractional column is another quantity.
            return False
        return bool(typical_values) and 2 * len(typical_values) >= len(nonblank_cells)

    def count_sampled_cells(self) -> Counter[str]:
        """Count the sampled cells of the access point columns by text. Call after `set_access_points`."""
        return Counter(
            row[column] for row in self._sampled_rows for column in self._header.access_point_columns
        )

    def detect_sentinels(self, cells: Counter[str]) -> list[float]:
        """Return the sentinels among the counted `cells`. Raises InvalidInput if the rest are scaled."""
        rssi_counts: Counter[float] = Counter()
        for cell, count in cells.items():
            if (value := self._parse_dbm(cell)) is not None:
                rssi_counts[value] += count
        options = self._header.options
        sentinels = resolve_sentinels(rssi_counts, options, has_gaps=rssi_counts.total() < cells.total())
        if options.not_heard != "none" and has_scaled_values(
            {value: rssi_counts[value] for value in rssi_counts.keys() - sentinels}
        ):
            raise InvalidInput(f"row {self._header.row_number}: {SCALED_RSSI_MESSAGE}")
        if DEFAULT_SENTINEL_DBM in map(try_parse_number, cells):
            sentinels.append(DEFAULT_SENTINEL_DBM)
        return sentinels


SCAN_CONTEXT_FIELDS = ("x", "y", "latitude", "longitude", "building", "floor", "room", "survey", "device")
TIME_FIELDS = ("date", "measured_at")

# Published data sets use this for an access point that returned no range.
RANGE_SENTINEL = 100_000

_TOTALS_LABEL_PATTERN = re.compile(r"((grand )?totals?|summe|sum|average|mean):?", re.IGNORECASE)
_DECIMAL_LABEL_PATTERN = re.compile(r"\d[.,](?!0\s*$)\d")
# Fewer rows do not show whether each reading has its own time.
MIN_EVIDENCE_ROWS = 4
# Readings with their own times share one only by coincidence.
_MAX_ROWS_PER_READING_TIME = 1.5
# An access point sends a beacon every 0.1024 s, so packets have shorter intervals, and scans longer ones.
_MAX_PACKET_INTERVAL_S = 0.15
_MIN_SCAN_REPEAT_FRACTION = 0.25
_MAX_SAMPLED_TIME_ROWS = 10_000
# No convention for degrees exceeds this, even with latitude and longitude swapped.
_MAX_DEGREES = 360
# The extent of Web Mercator. Larger values are more likely degrees that lost their decimal separator.
_MAX_PROJECTED_COORDINATE_M = 2.1e7


@dataclass
class SheetLayout:
    """The result of the first pass, which determines how each row is parsed."""

    header: SheetHeader
    date_order: DateOrder | None
    number_format: NumberFormatDetector
    # Wide sheets: the RSSI values that mean an access point was not detected.
    sentinels: list[float] = field(default_factory=list)
    # Wide sheets: a final row of totals or averages, which is skipped.
    totals_row_number: int | None = None
    # Long sheets: the last row number of each scan, by the hash of its key, which is smaller than the key.
    last_row_by_scan_hash: dict[int, int] = field(default_factory=dict)
    # Long sheets: the number of data rows.
    row_count: int = 0
    # Long sheets: each reading has its own time, as in a packet capture, so equal times do not define scans.
    has_reading_times: bool = False
    # Rooms are numbered like 4.1 and 4.2, so 4.0 is not the integer 4 written as a float.
    has_decimal_rooms: bool = False

    def make_scan_key_function(self) -> Callable[[Iterable[str]], tuple[str, ...]]:
        """Return a function from the cells of `get_context_columns` to the key that groups rows by scan."""
        header = self.header
        context_columns = self.get_context_columns()
        time_fields = () if self.has_reading_times else TIME_FIELDS
        location_and_time_columns = header.get_column_indices(*SCAN_CONTEXT_FIELDS, *time_fields)
        key_columns = (
            header.get_column_indices("scan", "id", *SCAN_CONTEXT_FIELDS)
            if "scan" in header.field_columns
            else location_and_time_columns
        )
        get_key_cells = make_cell_getter([context_columns.index(column) for column in key_columns])
        is_keyed_by_id = "id" in header.field_columns and "scan" not in header.field_columns

        def make_scan_key(cells: Iterable[str]) -> tuple[str, ...]:
            normalized_cells = [normalize("NFKC", cell.strip()) for cell in cells]
            if is_keyed_by_id and normalized_cells[0]:
                return normalized_cells[0], "", "id"
            return get_key_cells(list(map(normalize_label, normalized_cells)))

        return make_scan_key

    def make_time_text_getter(self) -> Callable[[Row], str]:
        """Return a getter of a row's timestamp cell, or its date and time of day joined; "" if blank."""
        columns = self.header.get_column_indices(*TIME_FIELDS)
        has_time_unit = any(self.header.column_specs[column].unit in ("s", "ms") for column in columns)
        convert_date: Callable[[str], str] = str if has_time_unit else convert_serial_date

        def get_time_text(row: Row) -> str:
            cells = [row[column].strip() for column in columns if not is_blank(row[column])]
            if len(cells) == 2 and (time_of_day := parse_time_of_day(cells[1])):
                date = convert_date(cells[0]).removesuffix("T00:00:00").removesuffix(" 00:00:00")
                return f"{date} {time_of_day}"
            return convert_date(cells[-1]) if cells else ""

        return get_time_text

    def make_number_parser(self, field_name: str) -> Callable[[str], float | None]:
        """Return a parser for the cells of `field_name` that also applies the header's unit."""
        if field_name == "distance_m":
            return self.make_range_parser(self.header.field_columns[field_name])
        scale = self.header.get_scale_factor(field_name)
        if POSITION in self.header.field_columns and field_name in COORDINATE_FIELDS:
            axis = [name for name in self.header.field_columns if name in COORDINATE_FIELDS].index(field_name)
            return lambda cell: None if (point := parse_position_cell(cell)) is None else point[axis] * scale
        parse_cell = self.number_format.make_parser(field_name, self.header.get_unit(field_name))
        return lambda cell: None if (value := parse_cell(cell)) is None else value * scale

    def make_range_parser(self, column: int) -> Callable[[str], float | None]:
        """Return a parser of the cells of `column` to meters, or to None for a missing range."""
        parse_cell = self.number_format.make_parser("distance_m", self.header.column_specs[column].unit)
        scale = self.header.get_meters_per_unit(column)
        return lambda cell: (
            None if (value := parse_cell(cell)) in (None, RANGE_SENTINEL) else round((value or 0) * scale, 9)
        )

    def get_context_columns(self) -> list[int]:
        """Return the columns of scan-level fields, as opposed to per-reading fields, with `id` first."""
        return self.header.get_column_indices("id", "scan", *SCAN_CONTEXT_FIELDS, *TIME_FIELDS)


def detect_layout(table: Table, options: ReadOptions) -> SheetLayout:
    """Read the header and all data rows of `table`, and return its layout.

    Latitude and longitude columns whose values are projected coordinates are remapped to y and x.
    """
    layout = SheetLayout(
        read_header(table, options), options.date_order, NumberFormatDetector(table.separator)
    )
    header = layout.header
    convention_detector = _ConventionDetector(layout)
    if header.is_long_format:
        _analyze_long_sheet(table, layout, convention_detector)
    else:
        _analyze_wide_sheet(table, layout, convention_detector)
    if convention_detector.has_meters_in_degree_columns():
        header.field_columns["x"], header.field_columns["y"] = (
            header.field_columns.pop("longitude"),
            header.field_columns.pop("latitude"),
        )
    return layout


def detect_location_layout(table: Table, header: SheetHeader) -> SheetLayout:
    """Return the layout of a sheet that has only the location fields of `header`."""
    layout = SheetLayout(header, None, NumberFormatDetector(table.separator))
    convention_detector = _ConventionDetector(layout)
    for _, row in table.iter_data_rows():
        convention_detector.observe_row(row)
    return layout


class _ConventionDetector:
    """Detects the decimal separators, the date order, and projected coordinates in degree columns."""

    def __init__(self, layout: SheetLayout) -> None:
        header = layout.header
        self._layout = layout
        self._coordinate_columns = header.get_column_indices("x", "y", "latitude", "longitude")
        self._time_columns = header.get_column_indices(*TIME_FIELDS)
        self._room_column = header.field_columns.get("room")
        self._degree_columns = header.get_column_indices("latitude", "longitude")
        self._may_be_meters = len(self._degree_columns) == len(self._coordinate_columns) == 2
        self._out_of_range_values: set[float] = set()

    def observe_row(self, row: Row) -> None:
        layout = self._layout
        for column in self._coordinate_columns:
            layout.number_format.observe_cell(row[column], is_coordinate=True)
        for column in self._time_columns:
            layout.date_order = layout.date_order or detect_date_order(row[column])
        if self._room_column is not None and _DECIMAL_LABEL_PATTERN.search(row[self._room_column]):
            layout.has_decimal_rooms, self._room_column = True, None
        if self._may_be_meters:
            # The second pass reports cells that are not numbers.
            with suppress(ValueError):
                self._observe_point([parse_number(row[column]) for column in self._degree_columns])

    def _observe_point(self, point: list[float | None]) -> None:
        magnitudes = [abs(value) for value in point if value is not None]
        if magnitudes and not _MAX_DEGREES < max(magnitudes) < _MAX_PROJECTED_COORDINATE_M:
            self._may_be_meters = False
        elif len(self._out_of_range_values) < 2:
            self._out_of_range_values.update(
                magnitude for magnitude in magnitudes if magnitude > _MAX_DEGREES
            )

    def has_meters_in_degree_columns(self) -> bool:
        """True if no row can be in degrees. Requires two distinct values, because one can be a typo."""
        return self._may_be_meters and len(self._out_of_range_values) > 1


def _analyze_long_sheet(table: Table, layout: SheetLayout, convention_detector: _ConventionDetector) -> None:
    get_context = make_cell_getter(layout.get_context_columns())
    make_scan_key = layout.make_scan_key_function()
    numeric_columns = layout.header.get_column_indices("rssi", "age_ms", "frequency", "distance_m")
    previous_context, key_hash, row_count = None, 0, 0
    for row_number, row in table.iter_data_rows():
        row_count += 1
        for column in numeric_columns:
            layout.number_format.observe_cell(row[column])
        if (context := get_context(row)) != previous_context:
            previous_context, key_hash = context, hash(make_scan_key(context))
            convention_detector.observe_row(row)
            check_scan_count(len(layout.last_row_by_scan_hash))
        layout.last_row_by_scan_hash[key_hash] = row_number
    layout.row_count = row_count
    if len(layout.last_row_by_scan_hash) == row_count > 1 and _may_have_row_id_column(layout.header):
        del layout.header.field_columns["id"]
    elif not layout.has_reading_times and _has_reading_times(table, layout):
        layout.has_reading_times = True
    else:
        return
    layout.last_row_by_scan_hash.clear()
    _analyze_long_sheet(table, layout, convention_detector)


def _has_reading_times(table: Table, layout: SheetLayout) -> bool:
    """Return whether grouping by time leaves most rows alone, and those are not sparse scans."""
    header = layout.header
    if (
        not MIN_EVIDENCE_ROWS
        <= layout.row_count
        < _MAX_ROWS_PER_READING_TIME * len(layout.last_row_by_scan_hash)
        or header.get_column_indices("id", "scan")
        or "measured_at" not in header.field_columns
        or header.lists_first_sightings
    ):
        return False
    if _resembles_sparse_scans(table, layout):
        return False
    return len({row[header.field_columns["bssid"]] for _, row in table.iter_data_rows()}) > 1


def _resembles_sparse_scans(table: Table, layout: SheetLayout) -> bool:
    """Return whether successive times of a location and device are far apart and have addresses in common.

    A capture that hops channels can be as slow, but its next row is then of another access point.
    """
    get_context = make_cell_getter(layout.header.get_column_indices(*SCAN_CONTEXT_FIELDS))
    get_time_text, address_column = layout.make_time_text_getter(), layout.header.field_columns["bssid"]
    addresses_by_context: defaultdict[int, dict[float, set[str]]] = defaultdict(dict)
    for _, row in islice(table.iter_data_rows(), _MAX_SAMPLED_TIME_ROWS):
        if (time_s := try_parse_epoch_seconds(get_time_text(row), layout.date_order)) is not None:
            addresses_by_context[hash(get_context(row))].setdefault(time_s, set()).add(row[address_column])
    intervals_s, repeat_count = [], 0
    for addresses_by_time in addresses_by_context.values():
        for start_s, end_s in pairwise(sorted(addresses_by_time)):
            intervals_s.append(end_s - start_s)
            repeat_count += not addresses_by_time[start_s].isdisjoint(addresses_by_time[end_s])
    return not intervals_s or (
        median_low(intervals_s) > _MAX_PACKET_INTERVAL_S
        and repeat_count >= _MIN_SCAN_REPEAT_FRACTION * len(intervals_s)
    )


def try_parse_epoch_seconds(text: str, date_order: DateOrder | None) -> float | None:
    """Return the time in `text`, or None if it is blank or invalid. For intervals; the second pass raises.

    Without `date_order` the day is taken to be first, which does not affect intervals within a day.
    """
    try:
        time = parse_time_cell(text, date_order or detect_date_order(text) or "dmy")
    except ValueError:
        return None
    return None if time is None else time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _may_have_row_id_column(header: SheetHeader) -> bool:
    """Return whether the id column can be a per-reading primary key, as "id" is in a database dump."""
    if "id" not in header.field_columns or "scan" in header.field_columns or header.is_user_mapped("id"):
        return False
    return header.column_specs[header.field_columns["id"]].stem == "id"


def _analyze_wide_sheet(table: Table, layout: SheetLayout, convention_detector: _ConventionDetector) -> None:
    column_detector = AccessPointColumnDetector(layout.header)
    last_row_number, last_row = 0, []
    for row_number, row in table.iter_data_rows():
        convention_detector.observe_row(row)
        column_detector.observe_row(row)
        last_row_number, last_row = row_number, row
    if any(_TOTALS_LABEL_PATTERN.fullmatch(cell.strip()) for cell in last_row):
        layout.totals_row_number = last_row_number
    layout.header.set_access_points(column_detector.detect_columns())
    cells = column_detector.count_sampled_cells()
    layout.sentinels = column_detector.detect_sentinels(cells)
    for cell in cells:
        layout.number_format.observe_cell(cell)

"""Classification of a sheet's columns by their leading values, where the name is not conclusive."""

import re
from collections import Counter
from itertools import groupby, pairwise

from radiomap.domain.scans.access_point import parse_mac_address
from radiomap.domain.validation import normalize_spaces
from radiomap.formats.raw_scan import DEFAULT_SENTINEL_DBM
from radiomap.formats.sheets.cells import (
    convert_serial_date,
    is_blank,
    is_typical_rssi,
    parse_position_cell,
    parse_time_of_day,
    try_parse_number,
)
from radiomap.formats.sheets.column_names import IGNORE, MIN_TRANSLATED_RANK, ColumnSpec
from radiomap.formats.sheets.table import Row, Table

_SAMPLED_ROW_COUNT = 50
_DATE_PATTERN = re.compile(r"\d[./-] ?\d\d?[./-] ?\d\d|^[1-9]\d{7,18}(?:[.,]\d+)?$|\d [a-zA-Z]{3,9} \d{4}")
_FIVE_DIGIT_NUMBER_PATTERN = re.compile(r"\d{5}([.,]\d+)?")
POSITION_NAME_PATTERN = re.compile(r"pos|[ck]o?ord|loca|place|truth|label|point|geom|xy|lat.*lo?n")
_SENSOR_NAME_PATTERN = re.compile(r"acc|gyr|mag|grav|orient|rot|veloc")
_LOCATION_AND_TIME_FIELDS = ("scan", "measured_at", "room", "x", "y", "latitude", "longitude")
# Without brackets or decimal points, "2,5" is one number, and "2 5" can be a label.
_POSITION_CELL_PATTERN = re.compile(r"[(\[].*[)\]]$|\d\.\d+[,; ]+-?\d+\.\d|\d,\d+; ?-?\d+,\d")


def get_nonblank_cells(rows: list[Row], column: int) -> list[str]:
    """Return the stripped cells of `column` that are neither empty nor null markers."""
    return [row[column].strip() for row in rows if not is_blank(row[column])]


def has_date(cell: str) -> bool:
    """Return whether `cell` resembles a date, a serial date or a Unix timestamp."""
    return _DATE_PATTERN.search(convert_serial_date(cell)) is not None


def reject_unconfirmed_names(table: Table, specs: list[ColumnSpec], *, is_unsigned: bool) -> list[ColumnSpec]:
    """Return `specs` without the field of each translated name that the column's values contradict."""
    columns = [column for column, spec in enumerate(specs) if spec.rank >= MIN_TRANSLATED_RANK]
    if not columns:
        return specs
    specs, rows = list(specs), table.read_leading_rows(_SAMPLED_ROW_COUNT)
    field_counts = Counter(spec.field for spec in specs)
    # Beside columns that are named by address, a small positive number is a label.
    may_be_unsigned = is_unsigned and not (
        field_counts["bssid"] or any(map(parse_mac_address, table.column_names))
    )
    # Dates come first, because a time of day is usable only with a date.
    for column in sorted(columns, key=lambda column: specs[column].field != "date"):
        field, cells = specs[column].field, get_nonblank_cells(rows, column)
        if field in ("date", "measured_at"):
            is_time_of_day = (
                field == "measured_at" and any(map(parse_time_of_day, cells)) and field_counts["date"] > 0
            )
            # A serial date outside the accepted years must reach the parser, which refuses it.
            is_serial_date = field == "date" and any(map(_FIVE_DIGIT_NUMBER_PATTERN.fullmatch, cells))
            is_confirmed = is_time_of_day or is_serial_date or 2 * sum(map(has_date, cells)) > len(cells)
        elif field == "rssi":
            is_confirmed = field_counts["bssid"] + field_counts["ssid"] > 0
        elif field == "bssid":
            is_confirmed = field_counts["rssi"] > 0 or any(spec.stem == "level" for spec in specs)
        elif field in ("building", "floor", "room", "device"):
            is_confirmed = not (
                _has_rssi_values(table, column, cells, may_be_unsigned)
                or (field != "room" and _describes_readings(rows, specs, column))
            )
        else:
            continue
        if not is_confirmed:
            field_counts[field] -= 1
            specs[column] = specs[column]._replace(field=None, rank=0)
    return specs


def _has_rssi_values(table: Table, column: int, cells: list[str], is_unsigned: bool) -> bool:
    """Return whether `column`, whose leading nonblank cells are `cells`, is an access point's."""
    if all(try_parse_number(cell) == DEFAULT_SENTINEL_DBM for cell in cells):
        # An access point can be out of range for the whole sample.
        cells = list({row[column].strip() for _, row in table.iter_data_rows()})
    return any(map(is_typical_rssi, cells)) or (
        is_unsigned and all(is_typical_rssi(f"-{cell}") for cell in cells if cell)
    )


def _describes_readings(rows: list[Row], specs: list[ColumnSpec], column: int) -> bool:
    """Return whether `column` of a long sheet is an attribute of readings, such as a signal quality.

    Both an attribute and a label can vary among the rows of one location and time. Only under a label, as
    for two floors or two phones, do the same addresses recur with each value.
    """
    key_columns = [index for index, spec in enumerate(specs) if spec.field in _LOCATION_AND_TIME_FIELDS]
    address_column = next((index for index, spec in enumerate(specs) if spec.field == "bssid"), None)
    if address_column is None or not key_columns:
        return False
    recurrences, changes, is_run_varying = [], [], []
    for _, run in groupby(rows, lambda row: [normalize_spaces(row[index]) for index in key_columns]):
        cells = [(row[column], row[address_column]) for row in run]
        first_addresses = {address for value, address in cells if value == cells[0][0]}
        recurrences += [address in first_addresses for value, address in cells if value != cells[0][0]]
        changes += [first[0] != second[0] for first, second in pairwise(cells)]
        is_run_varying.append(any(value != cells[0][0] for value, _ in cells))
    # Two buildings or floors may share no address, but they then seldom meet within one location's rows.
    is_text = any(try_parse_number(cell) is None for cell in get_nonblank_cells(rows, column))
    varies_often = 2 * sum(changes) > len(changes) or (
        is_text and len(is_run_varying) > 1 and all(is_run_varying)
    )
    return varies_often and 2 * sum(recurrences) < len(recurrences)


def find_position_column(
    table: Table, specs: list[ColumnSpec], *, requires_position_name: bool
) -> int | None:
    """Return the only column whose cells are pairs of coordinates, preferring one named as a position."""
    columns = [
        column
        for column, spec in enumerate(specs)
        if spec.field in (None, IGNORE, "room")
        and spec.rank >= 0
        and (POSITION_NAME_PATTERN.search(spec.stem) or not _SENSOR_NAME_PATTERN.search(spec.stem))
    ]
    named_columns = [column for column in columns if POSITION_NAME_PATTERN.search(specs[column].stem)]
    for candidates in named_columns, [] if requires_position_name else columns:
        rows = table.read_leading_rows(_SAMPLED_ROW_COUNT) if candidates else []
        matches = [column for column in candidates if _are_positions(get_nonblank_cells(rows, column))]
        if len(matches) == 1:
            return matches[0]
    return None


def _are_positions(cells: list[str]) -> bool:
    try:
        return all(map(parse_position_cell, cells)) and any(map(_POSITION_CELL_PATTERN.search, cells))
    except ValueError:
        return False

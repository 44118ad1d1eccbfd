"""Checks for a column mapping under which a sheet parses without error, but not as its author meant."""

from collections.abc import Sequence
from itertools import islice, pairwise
from statistics import median

from radiomap.domain.errors import InvalidInput
from radiomap.domain.scans.access_point import PLACEHOLDER_MAC_ADDRESSES, parse_mac_address
from radiomap.formats.options import ReadSummary
from radiomap.formats.sheets.cells import (
    convert_serial_date,
    is_blank,
    is_row_number_sequence,
    try_parse_number,
)
from radiomap.formats.sheets.column_names import ACCESS_POINT, IGNORE
from radiomap.formats.sheets.column_values import get_nonblank_cells
from radiomap.formats.sheets.header import SheetHeader
from radiomap.formats.sheets.layout import MIN_EVIDENCE_ROWS, SheetLayout
from radiomap.formats.sheets.scans import REDACTED_ADDRESSES, read_long_sheet
from radiomap.formats.sheets.table import Row, Table

_SAMPLED_ROW_COUNT = 200
_MAX_SINGLE_READING_FRACTION = 0.9
# As seconds, this is the shortest interval between scans. As days, it is far longer than any.
_MIN_COUNTER_STEP = 0.09


class MisreadError(InvalidInput):
    """Raised for an implausible result.

    `corrections` are untested additions to `ReadOptions.columns`, best first. `advice` needs no test.
    """

    def __init__(self, message: str, corrections: Sequence[dict[str, str]] = (), advice: str = "") -> None:
        super().__init__(message)
        self.corrections, self.advice = corrections, advice


def reject_misreads(table: Table, layout: SheetLayout) -> None:
    """Raise MisreadError if the leading rows of `table` are implausible under `layout`."""
    header, rows = layout.header, table.read_leading_rows(_SAMPLED_ROW_COUNT)
    _reject_row_numbers_as_x(header, rows)
    _reject_fractional_floors(header, rows)
    _reject_counter_as_serial_dates(header, rows)
    if header.is_long_format:
        if not header.is_export:
            _reject_redacted_addresses(table, header, rows)
        _reject_single_reading_scans(table, layout)
    else:
        _reject_long_sheet_as_wide(header, rows)


def _format_message(header: SheetHeader, column: int, cause: str) -> str:
    return str(header.make_cell_error(header.row_number, column, cause))


def _parse_column(rows: list[Row], column: int) -> list[float | None]:
    return [try_parse_number(row[column]) for row in rows]


def _reject_row_numbers_as_x(header: SheetHeader, rows: list[Row]) -> None:
    """A column that the header itself names x is trusted, as is a straight line of points."""
    fields = header.field_columns
    if "x" not in fields or "y" not in fields or not header.is_user_mapped("x") or header.options.unit:
        return
    if is_row_number_sequence(_parse_column(rows, fields["x"])) and (
        len(set(_parse_column(rows, fields["y"]))) > 1
    ):
        raise MisreadError(
            _format_message(header, fields["x"], "is read as x, but its values are row numbers"),
            advice=f"if they are meters, set {header.options.format_option('unit', 'm')}",
        )


def _reject_fractional_floors(header: SheetHeader, rows: list[Row]) -> None:
    """A column that the header itself names floor is trusted, and a mezzanine can be floor 1.5."""
    if "floor" not in header.field_columns or not header.is_user_mapped("floor"):
        return
    column = header.field_columns["floor"]
    if fractions := [value for value in _parse_column(rows, column) if value and value % 0.5]:
        cause = (
            f"is read as floor, but has fractions such as {fractions[0]:g}, as a coordinate or a height has"
        )
        raise MisreadError(
            _format_message(header, column, cause),
            [{header.column_names[column]: IGNORE}],
            "if these are the floors' names, name the column floor in a header row",
        )


def _reject_counter_as_serial_dates(header: SheetHeader, rows: list[Row]) -> None:
    """Seconds since midnight or since boot can be in the range of serial dates. A date column is trusted."""
    if (
        "measured_at" not in header.field_columns
        or header.column_specs[header.field_columns["measured_at"]].unit
    ):
        return
    column = header.field_columns["measured_at"]
    cells = set(get_nonblank_cells(rows, column))
    if len(cells) < MIN_EVIDENCE_ROWS or any(convert_serial_date(cell) == cell for cell in cells):
        return
    days = sorted(try_parse_number(cell) or 0 for cell in cells)
    if median(later - earlier for earlier, later in pairwise(days)) >= _MIN_COUNTER_STEP:
        name = header.column_names[column]
        raise MisreadError(
            _format_message(
                header, column, "is a counter, or has spreadsheet dates that lie hours or days apart"
            ),
            [{name: IGNORE}],
            f"if they are dates, set {header.format_column_hint('date', name)}",
        )


def _is_missing_address(cell: str) -> bool:
    address = parse_mac_address(cell) or cell.strip().lower()
    return is_blank(cell) or address in REDACTED_ADDRESSES or address in PLACEHOLDER_MAC_ADDRESSES


def _reject_redacted_addresses(table: Table, header: SheetHeader, rows: list[Row]) -> None:
    column, names = header.field_columns["bssid"], header.column_names
    if not rows or not all(_is_missing_address(row[column]) for _, row in table.iter_data_rows()):
        return
    name_columns = header.get_column_indices("ssid") or _find_text_columns(header, rows)
    raise MisreadError(
        _format_message(header, column, "the sheet has no addresses: every cell is blank or redacted"),
        [{names[column]: IGNORE, names[name_column]: "ssid"} for name_column in name_columns],
        "live scans must then use network names too. To record addresses, grant the scanner the location "
        "permission",
    )


def _find_text_columns(header: SheetHeader, rows: list[Row]) -> list[int]:
    """Return the unmapped columns with several distinct texts, those with MAC addresses first."""
    cells_by_column = {
        column: cells
        for column, spec in enumerate(header.column_specs)
        if spec.field is None
        and len(set(cells := get_nonblank_cells(rows, column))) > 1
        and try_parse_number(cells[0]) is None
    }
    return sorted(cells_by_column, key=lambda column: not parse_mac_address(cells_by_column[column][0]))


def _reject_single_reading_scans(table: Table, layout: SheetLayout) -> None:
    """A column that the header itself names scan is trusted, because exports have one."""
    header = layout.header
    if header.lists_first_sightings or any(
        header.column_specs[column].stem == "scan" for column in header.get_column_indices("scan")
    ):
        return
    is_keyed = header.get_column_indices("id", "scan", "measured_at") and not layout.has_reading_times
    if is_keyed and layout.row_count >= 2 * len(layout.last_row_by_scan_hash):
        # The first pass has shown enough rows per key. A sample would parse all of a sheet sorted by BSSID.
        return
    numbered_scans = islice(read_long_sheet(table, layout, ReadSummary()), _SAMPLED_ROW_COUNT)
    access_points = [scan.signals.access_points for _, scan in numbered_scans if scan]
    singles = [names[0] for names in access_points if len(names) == 1]
    if (
        len(singles) < max(MIN_EVIDENCE_ROWS, _MAX_SINGLE_READING_FRACTION * len(access_points))
        or len(set(singles)) < 2
    ):
        return
    key_columns = header.get_column_indices("scan", "id", "measured_at", "device", "survey")
    raise MisreadError(
        f"row {header.row_number + 1}: {len(singles)} of the first {len(access_points)} scans have only one "
        "reading, so the rows are not grouped into scans correctly",
        [{header.column_names[column]: IGNORE} for column in key_columns],
        "to group them yourself, add a column named scan that numbers the scans, and give the rows of each "
        "scan the same location",
    )


def _reject_long_sheet_as_wide(header: SheetHeader, rows: list[Row]) -> None:
    """The RSSI column of a long sheet with unknown column names resembles a single access point."""
    column, *other_columns = header.access_point_columns
    if other_columns or header.column_specs[column].field == ACCESS_POINT or len(rows) < MIN_EVIDENCE_ROWS:
        return
    names = header.column_names
    raise MisreadError(
        _format_message(header, column, "is the only column in dBm, so each scan would have one reading"),
        [{names[other]: "bssid", names[column]: "rssi"} for other in _find_text_columns(header, rows)],
        f"if the survey has only one access point, "
        f"set {header.format_column_hint(ACCESS_POINT, names[column])}",
    )

"""Reader for WiGLE CSV, a long sheet with non-Wi-Fi rows that many other scanners also write.

Some of them, such as ESP32 Marauder, write the SSID unquoted, and an SSID can contain any byte. Rows are
therefore delimited by lines and by the header's column count, not by quotes.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import BinaryIO, NamedTuple, TextIO
from unicodedata import normalize

from radiomap.formats.options import ReadOptions
from radiomap.formats.sheets.cells import is_zero
from radiomap.formats.sheets.table import MAX_HEADER_SEARCH_ROWS, NumberedRows, Row, Table
from radiomap.formats.source import iter_nonblank_lines, open_text

INCOMPLETE_SCANS_WARNING = (
    "WiGLE rows are not complete scans: the loggers omit most networks that they have already written, "
    "and the positions come from GPS. Expect coarse positions, and survey with complete scans to find rooms."
)

_WIGLE_COLUMNS = ("currentlatitude", "currentlongitude", "type")
_TITLE_PREFIX = "WigleWifi"
_MAX_HEADER_LENGTH = 2000
# 32 bytes, and a pair of quotes.
_MAX_SSID_LENGTH = 34
_ROW_START_PATTERN = re.compile(rf"\W*(?:(?:[0-9a-fA-F]{{2}}:){{5}}|\d+_\d+_|{_TITLE_PREFIX})")
# Replaces the cells of a row that was cut off, as by a power loss.
_TRUNCATED_ROW_MARKER = "\0truncated"


class Header(NamedTuple):
    """The header of a WiGLE text file. `line_number` is 1-based."""

    line_number: int
    column_names: Row
    separator: str


def _extract_letters(cell: str) -> str:
    return "".join(filter(str.isalpha, normalize("NFKD", cell))).lower()


def _has_wigle_columns(column_names: Row) -> bool:
    return set(_WIGLE_COLUMNS) <= set(map(_extract_letters, column_names))


def is_wigle_table(table: Table) -> bool:
    """Return whether `table` has the WiGLE-specific columns, ignoring case and punctuation."""
    return _has_wigle_columns(table.column_names)


def find_header(leading_text: str) -> Header | None:
    """Return the header if it has the WiGLE-specific columns and, as the format defines, the SSID second."""
    lines = leading_text.split("\n", MAX_HEADER_SEARCH_ROWS)[:MAX_HEADER_SEARCH_ROWS]
    for line_number, line in enumerate(lines, 1):
        if len(line) > _MAX_HEADER_LENGTH or "current" not in line.lower():
            continue
        separator = max(",;\t|", key=line.count)
        names = [name.strip(' "') for name in line.split(separator)]
        if _has_wigle_columns(names) and _extract_letters(names[1]) == "ssid":
            return Header(line_number, names, separator)
    return None


def read_table(file: BinaryIO, header: Header, options: ReadOptions) -> Table:
    """Return `file` as a table whose row numbers are line numbers."""
    iter_rows = partial(_iter_rows, file, header, options)
    return Table("csv", iter_rows, header.line_number, header.column_names, header.separator)


def _iter_rows(file: BinaryIO, header: Header, options: ReadOptions) -> NumberedRows:
    # Only an SSID can be in another encoding, and none is stored.
    with open_text(file, options, "replace") as text:
        for line_number, record in _iter_records(text, header):
            yield line_number, _split_record(record, header)


def _iter_records(text: TextIO, header: Header) -> Iterator[tuple[int, str]]:
    """Yield (line number, text) for each row, joining the lines of an SSID that contains line breaks."""
    first_line_number, record = 0, ""
    for line_number, line in iter_nonblank_lines(text):
        ssid = record.partition(header.separator)[2]
        is_in_ssid = len(ssid) <= _MAX_SSID_LENGTH and _ROW_START_PATTERN.match(record)
        if is_in_ssid and first_line_number > header.line_number and not _ROW_START_PATTERN.match(line):
            record += line
            continue
        if record:
            yield first_line_number, record.rstrip("\n")
        first_line_number, record = line_number, line
    if record:
        yield first_line_number, record.rstrip("\n")


def _split_record(record: str, header: Header) -> Row:
    """Split `record` as CSV if that gives the header's width, and else give the excess cells to the SSID."""
    separator, width = header.separator, len(header.column_names)
    if '"' in record:
        with suppress(csv.Error):
            cells = next(csv.reader([record], delimiter=separator, skipinitialspace=True, strict=True))
            cells = _pad_optional_cells(cells, header)
            if len(cells) >= width and not "".join(cells[width:]).strip():
                return cells[:width]
    cells = record.split(separator)
    while len(cells) > width and not cells[-1].strip():
        cells.pop()
    if _TITLE_PREFIX in cells[0] or not "".join(cells).strip():
        return cells[:1]
    cells = _pad_optional_cells(cells, header)
    ssid_end = len(cells) - width + 2
    ssid = separator.join(cells[1:ssid_end])
    # An overlong SSID is the remainder of a truncated row, followed by the start of the next.
    if len(cells) < width or (len(cells) > width and len(ssid) > _MAX_SSID_LENGTH):
        is_row = _ROW_START_PATTERN.match(record) is not None
        return [_TRUNCATED_ROW_MARKER] if is_row else cells
    return [cell.strip(' "') for cell in (cells[0], ssid, *cells[ssid_end:])]


def _pad_optional_cells(cells: Row, header: Header) -> Row:
    """Extend `cells` to the header's width if they reach the type. Some writers omit what follows it."""
    missing_count = len(header.column_names) - len(cells)
    if missing_count <= 0:
        return cells
    type_column = list(map(_extract_letters, header.column_names)).index("type")
    has_type = type_column < len(cells) and cells[type_column].strip().isalpha()
    return cells + [""] * missing_count if has_type else cells


def filter_wifi_rows(table: Table) -> Table:
    """Return `table` restricted to the Wi-Fi rows that have a position.

    Bluetooth rows are skipped too, because in wardriving data they are mostly mobile devices.
    """
    normalized_names = list(map(_extract_letters, table.column_names))
    latitude_column, longitude_column, type_column = map(normalized_names.index, _WIGLE_COLUMNS)

    def get_skip_reason(row: Row) -> str | None:
        if _TITLE_PREFIX in row[0]:
            return "title lines of joined files"
        if row[0] == _TRUNCATED_ROW_MARKER:
            return "truncated rows"
        if _extract_letters(row[type_column]) not in ("wifi", ""):
            return "readings of cell towers and Bluetooth"
        coordinates = row[latitude_column], row[longitude_column]
        if all(not cell.strip() or is_zero(cell) for cell in coordinates):
            return "readings without a position"
        return None

    return replace(table, get_skip_reason=get_skip_reason)

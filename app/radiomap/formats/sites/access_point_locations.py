"""Reader of access point locations in JSON, JSON Lines, delimited text or a workbook."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from radiomap.domain.errors import InvalidInput
from radiomap.domain.scans.access_point import parse_mac_address
from radiomap.domain.sites.access_point_locations import (
    SourcedLocation,
    collect_locations,
    parse_access_point_location,
)
from radiomap.domain.sites.location import Location
from radiomap.domain.validation import load_json
from radiomap.formats.json.scans import is_likely_json
from radiomap.formats.options import ReadOptions
from radiomap.formats.plausibility import LocationValidator
from radiomap.formats.sheets.cells import is_blank
from radiomap.formats.sheets.delimited import read_delimited_table
from radiomap.formats.sheets.header import SheetHeader, read_location_header
from radiomap.formats.sheets.layout import detect_location_layout
from radiomap.formats.sheets.scans import RowParser
from radiomap.formats.sheets.table import Table
from radiomap.formats.sheets.workbook import read_workbook_table
from radiomap.formats.source import (
    ZIP_SIGNATURE,
    decompress_file,
    iter_nonblank_lines,
    open_text,
    read_leading_bytes,
    read_leading_text,
)

_JSON_LINE_PATTERN = re.compile(r'\s*\{[^\[{\n]*"bssid"[^\[{\n]*\}')
_ADDRESS_HEADER_PATTERN = re.compile(r"bssid|(?<![a-z])mac")
_OTHER_DEVICE_PATTERN = re.compile(r"switch|gateway|controller|uplink|client")
_NAME_PREFIX_PATTERN = re.compile(r"^(ble|rx):", re.IGNORECASE)
_ADDRESS_SEPARATOR_PATTERN = re.compile(r"[\s,;/|]+")


def read_location_file(file: BinaryIO, options: ReadOptions) -> dict[str, Location]:
    """Return the locations in the seekable `file` by access point. The content determines the format."""
    validator = LocationValidator(options)
    locations = collect_locations(
        (source_position, name, validator.convert_location(location, source_position))
        for source_position, name, location in _iter_entries(decompress_file(file), options)
    )
    validator.validate_extent()
    return locations


def _iter_entries(file: BinaryIO, options: ReadOptions) -> Iterator[SourcedLocation]:
    if read_leading_bytes(file, 4) == ZIP_SIGNATURE:
        return _read_sheet(read_workbook_table(file, options, lists_access_points=True), options)
    leading_text = read_leading_text(file, options)
    if is_likely_json(leading_text):
        return _read_json(file, leading_text, options)
    return _read_sheet(read_delimited_table(file, leading_text, options), options)


def _read_json(file: BinaryIO, leading_text: str, options: ReadOptions) -> Iterator[SourcedLocation]:
    with open_text(file, options) as text:
        if _JSON_LINE_PATTERN.match(leading_text):
            for line_number, line in iter_nonblank_lines(text):
                yield parse_access_point_location(
                    load_json(line.encode(errors="replace")), f"line {line_number}"
                )
            return
        document = load_json(text.read().encode(errors="replace"))
    # A response of GET can be sent back.
    if isinstance(document, dict) and document.keys() <= {"access_points", "revision"}:
        document = document.get("access_points")
    if not isinstance(document, list):
        raise InvalidInput('access_points: expected {"access_points": [{"bssid": ..., "x": ..., "y": ...}]}')
    for index, value in enumerate(document):
        yield parse_access_point_location(value, f"access_points[{index}]")


def _read_sheet(table: Table, options: ReadOptions) -> Iterator[SourcedLocation]:
    header = read_location_header(table, options)
    address_columns = _find_address_columns(table, header)
    name_column = address_columns[0] if address_columns else _find_name_column(header)
    parser, row_number = RowParser(table, detect_location_layout(table, header)), None
    for row_number, row in table.iter_data_rows():
        fields = parser.parse_fields(row_number, row)
        if address_columns:
            names = [address for column in address_columns for address in _extract_addresses(row[column])]
        else:
            names = list(filter(None, [parser.unescape_text(row[name_column].strip())]))
        # A row without an address or coordinates is a heading or a footer.
        if not names and fields.keys() & {"x", "latitude"}:
            raise header.make_cell_error(
                row_number, name_column, "has no address, but the row has coordinates"
            )
        for name in names:
            try:
                _, name, location = parse_access_point_location({"bssid": name, **fields}, "")
            except InvalidInput as error:
                cause = str(error).removeprefix("input: ")
                raise InvalidInput(f"row {row_number}: {cause}; complete the row or delete it") from None
            yield f"row {row_number}", name, location
    if row_number is None:
        raise InvalidInput('the sheet lists no access points; to remove all, send {"access_points": []}')


def _find_address_columns(table: Table, header: SheetHeader) -> list[int]:
    """Return the columns that list the access points' MAC addresses. There may be one for each band."""
    specs = dict(enumerate(header.column_specs))
    mapped = [column for column, spec in specs.items() if spec.field == "bssid" and spec.rank < 0]
    candidates = mapped or [
        column
        for column, spec in specs.items()
        if spec.rank >= 0
        and (spec.field == "bssid" or _ADDRESS_HEADER_PATTERN.search(spec.stem))
        and not _OTHER_DEVICE_PATTERN.search(spec.stem)
    ]
    rows = [[row[column] for column in candidates] for _, row in table.iter_data_rows()]
    columns = [
        column
        for column, *cells in zip(candidates, *rows, strict=True)
        if (values := [cell for cell in cells if not is_blank(cell)])
        and 2 * sum(bool(_extract_addresses(value)) for value in values) >= len(values)
    ]
    return [column for column in columns if "bssid" in specs[column].stem] or columns


def _find_name_column(header: SheetHeader) -> int:
    """Return the best `bssid` column of a sheet whose access points have other names than MAC addresses."""
    ranks = {column: spec.rank for column, spec in enumerate(header.column_specs) if spec.field == "bssid"}
    if not ranks:
        raise InvalidInput(
            f"row {header.row_number}: no BSSID column among {header.format_column_names()}; "
            f"if it has another name, map it, as in {header.format_column_hint('bssid')}"
        )
    return min(ranks, key=ranks.__getitem__)


def _extract_addresses(cell: str) -> list[str]:
    """Return the MAC addresses in `cell`, with any prefix such as `ble:`, and without annotations."""
    if parse_mac_address(cell.strip()):
        return [cell.strip()]
    parts = _ADDRESS_SEPARATOR_PATTERN.split(cell)
    return [part for part in parts if parse_mac_address(_NAME_PREFIX_PATTERN.sub("", part))]

"""Reader of a sheet of devices to register: one column names the device, and the others are attributes."""

import re
from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import BinaryIO, NamedTuple

from radiomap.domain.devices.registration import (
    MAX_ATTRIBUTES_PER_DEVICE,
    MAX_REGISTRATIONS_PER_SITE,
    Registration,
    parse_attribute_name,
)
from radiomap.domain.errors import InvalidInput, TooLarge
from radiomap.domain.validation import (
    format_quoted_names,
    normalize_label,
    parse_required_label,
    sanitize_text,
)
from radiomap.formats.options import ReadOptions
from radiomap.formats.sheets.column_names import ColumnClassifier
from radiomap.formats.sheets.delimited import read_delimited_table
from radiomap.formats.sheets.table import Row, Table
from radiomap.formats.sheets.workbook import read_worksheets
from radiomap.formats.source import ZIP_SIGNATURE, decompress_file, read_leading_bytes, read_leading_text

# Names of the device column, compared without case, spaces and punctuation. An earlier group wins.
_EUI_ALIASES = {"deveui", "deviceeui", "eui"}
_DEVICE_COLUMN_ALIASES = (
    {"device"},
    _EUI_ALIASES,
    {"deviceid", "tag", "tagid", "trackerid", "mac", "macaddress"},
    {"devicename"},
    {"asset", "assetid", "assettag", "id"},
    {"name"},
)
# How Excel saves a long number in CSV, having discarded its last digits.
_ROUNDED_NUMBER_PATTERN = re.compile(r"\d[.,]\d+E\+\d+")


class DeviceSheet(NamedTuple):
    registrations: list[Registration]
    device_column: str
    attribute_columns: list[str]


def _normalize_column_name(name: str) -> str:
    return re.sub(r"[\W_]", "", normalize_label(name))


def _count_nonblank_cells(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


class _DeviceColumnClassifier(ColumnClassifier):
    """Recognizes a header by its device column, which is `device_column` or else has a usual name."""

    def __init__(self, device_column: str | None) -> None:
        super().__init__({})
        self.device_column = device_column

    def find_device_columns(self, row: Sequence[str]) -> list[int]:
        """Return the indices of the best candidates for the device column."""
        if self.device_column:
            expected = normalize_label(self.device_column)
            return [index for index, cell in enumerate(row) if normalize_label(cell.strip()) == expected]
        names = list(map(_normalize_column_name, row))
        matches = (
            [index for index, name in enumerate(names) if name in aliases]
            for aliases in _DEVICE_COLUMN_ALIASES
        )
        return next(filter(None, matches), [])

    def score_header(self, row: Sequence[str]) -> tuple[int, ...]:
        return bool(self.find_device_columns(row)), _count_nonblank_cells(row)


def read_device_sheet(file: BinaryIO, options: ReadOptions, device_column: str | None = None) -> DeviceSheet:
    """Return the devices in the seekable `file`, which is delimited text or a workbook.

    Cells are read as text. If the sheet has no attribute columns, each registration's `attributes` is None.
    """
    classifier = _DeviceColumnClassifier(device_column)
    table = _read_table(decompress_file(file), options, classifier)
    device_index = _select_device_column(table, classifier, options)
    attribute_names = _parse_attribute_names(table, device_index)
    is_eui_column = _normalize_column_name(table.column_names[device_index]) in _EUI_ALIASES
    parse_device = _parse_eui if is_eui_column else _parse_device_name
    registrations: list[Registration] = []
    row_numbers_by_key: dict[str, int] = {}
    for row_number, row in table.iter_data_rows():
        if len(registrations) == MAX_REGISTRATIONS_PER_SITE:
            raise TooLarge(f"row {row_number}: the limit is {MAX_REGISTRATIONS_PER_SITE:,} devices")
        device = _parse_cell(parse_device, table, row_number, row, device_index)
        first_row_number = row_numbers_by_key.setdefault(normalize_label(device), row_number)
        if first_row_number != row_number:
            raise InvalidInput(
                f"row {row_number}: device '{sanitize_text(device)}' is also in row {first_row_number}; "
                "names are case-insensitive"
            )
        attributes = {}
        for index, cell in enumerate(row):
            if index != device_index and cell.strip():
                if index not in attribute_names:
                    raise InvalidInput(f"row {row_number}, column {index + 1}: has a value, but no header")
                attributes[attribute_names[index]] = _parse_cell(_parse_text, table, row_number, row, index)
        registrations.append(Registration(device, attributes if attribute_names else None))
    if not registrations:
        raise InvalidInput(f"the sheet has no devices below its header in row {table.header_row_number}")
    return DeviceSheet(registrations, table.column_names[device_index].strip(), [*attribute_names.values()])


def _read_table(file: BinaryIO, options: ReadOptions, classifier: _DeviceColumnClassifier) -> Table:
    leading_bytes = read_leading_bytes(file, len(ZIP_SIGNATURE))
    if not leading_bytes:
        raise InvalidInput("the file contains no devices: it is empty")
    if leading_bytes != ZIP_SIGNATURE:
        leading_text = read_leading_text(file, options)
        table = read_delimited_table(file, leading_text, options, classifier)
        # A file with one column has no separator, and its header and names may contain spaces.
        if table.separator == " ":
            unsplit_table = read_delimited_table(
                file, leading_text, options, classifier, default_separator=","
            )
            if classifier.find_device_columns(unsplit_table.column_names):
                return unsplit_table
        return table
    tables = read_worksheets(file, options, classifier)
    names = [name for name, table in tables.items() if classifier.find_device_columns(table.column_names)]
    if len(names) > 1:
        raise InvalidInput(
            f"sheets {format_quoted_names(names)} each have a device column; "
            f"select one, as in {options.format_option('sheet', sanitize_text(names[0]))}"
        )
    if not tables:
        raise InvalidInput("the file contains no devices: the workbook has no visible sheet")
    return tables[next(iter(names or tables))]


def _select_device_column(table: Table, classifier: _DeviceColumnClassifier, options: ReadOptions) -> int:
    header, prefix = table.column_names, f"row {table.header_row_number or 1}"
    indices = classifier.find_device_columns(header)
    hint = (
        f"select the column that names the devices, as in {options.format_option('device_column', 'HEADER')}"
    )
    if not indices:
        raise InvalidInput(f"{prefix}: no device column among {format_quoted_names(header)}; {hint}")
    if len(indices) > 1:
        names = format_quoted_names([header[index] for index in indices])
        raise InvalidInput(f"{prefix}: columns {names} could each name the device; {hint}")
    if not classifier.device_column:
        # A data row with a value such as "tag" must not be taken for the header.
        for row_number, row in takewhile(lambda entry: entry[0] < table.header_row_number, table.iter_rows()):
            cell_count = _count_nonblank_cells(row)
            is_as_wide = indices[0] > 0 and cell_count >= _count_nonblank_cells(header)
            if cell_count > 1 and (is_as_wide or classifier.find_device_columns(row)):
                raise InvalidInput(f"{prefix}: either this row or row {row_number} is the header; {hint}")
    return indices[0]


def _parse_attribute_names(table: Table, device_index: int) -> dict[int, str]:
    """Return the names of the attribute columns by index."""
    row_number, header = table.header_row_number, table.column_names
    names: dict[int, str] = {}
    for index, cell in enumerate(header):
        if index == device_index or not cell.strip():
            continue
        name = _parse_cell(_parse_header_cell, table, row_number, header, index)
        if normalize_label(name) in map(normalize_label, names.values()):
            raise InvalidInput(f"row {row_number}: column '{sanitize_text(name)}' occurs twice; rename one")
        if len(names) == MAX_ATTRIBUTES_PER_DEVICE:
            raise InvalidInput(
                f"row {row_number}: the limit is {MAX_ATTRIBUTES_PER_DEVICE} attribute columns"
            )
        names[index] = name
    return names


def _parse_cell(parse: Callable[[str], str], table: Table, row_number: int, row: Row, index: int) -> str:
    try:
        return parse(row[index])
    except ValueError as error:
        column_name = sanitize_text(table.column_names[index])
        raise InvalidInput(f"row {row_number}, column '{column_name}': {error}") from None


def _parse_device_name(cell: str) -> str:
    if _ROUNDED_NUMBER_PATTERN.fullmatch(cell.strip()):
        raise ValueError("is a rounded number; format the column as text, and enter the names again")
    return parse_required_label(cell)


def _parse_eui(cell: str) -> str:
    """Return the hex digits of `cell` in lower case, which is how uplinks name a device."""
    return parse_required_label(re.sub("[ :-]", "", _parse_device_name(cell).lower()))


def _parse_text(cell: str) -> str:
    """Return `cell` as a label, with a space for each line break of a wrapped cell."""
    return parse_required_label(" ".join(cell.splitlines()))


def _parse_header_cell(cell: str) -> str:
    return parse_attribute_name(_parse_text(cell))

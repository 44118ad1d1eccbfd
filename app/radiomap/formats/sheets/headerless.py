"""Candidate column mappings for a headerless sheet, inferred from its values. They must be tested."""

from collections.abc import Iterator
from itertools import pairwise

from radiomap.domain.scans.access_point import parse_mac_address
from radiomap.formats.raw_scan import DEFAULT_SENTINEL_DBM
from radiomap.formats.sheets.cells import (
    MAX_TYPICAL_RSSI_DBM,
    is_row_number_sequence,
    is_typical_rssi,
    try_parse_number,
)
from radiomap.formats.sheets.column_names import IGNORE
from radiomap.formats.sheets.column_values import get_nonblank_cells, has_date
from radiomap.formats.sheets.table import Table

_SAMPLED_ROW_COUNT = 2000
_SENTINELS = (0, -1, -200, DEFAULT_SENTINEL_DBM)
_MAX_FLOOR_NUMBER = 200


class _ColumnSample:
    """The nonblank leading cells of one column. `name` is its 1-based number."""

    def __init__(self, name: str, cells: list[str]) -> None:
        self.name, self.cells = name, cells
        numbers = {cell: try_parse_number(cell) for cell in set(cells)}
        self.values = [value for value in numbers.values() if value is not None]
        self.is_numeric = len(self.values) == len(numbers)
        self.has_fractions = any(value % 1 for value in self.values)
        self.is_constant = len(numbers) < 2
        readings = [cell for cell, value in numbers.items() if value not in _SENTINELS]
        self.has_only_sentinels = not readings
        self.is_rssi = sum(map(is_typical_rssi, readings)) > len(readings) / 2
        self.is_row_number = is_row_number_sequence([numbers[cell] for cell in cells])
        self.is_time = bool(cells) and all(map(has_date, numbers))
        self.is_address = bool(cells) and all(map(parse_mac_address, numbers))
        self.changes_on_most_rows = 2 * sum(first != second for first, second in pairwise(cells)) > len(cells)
        has_repeating_names = not self.values and self.changes_on_most_rows and len(numbers) < len(cells)
        self.may_name_access_points = not self.is_constant and (self.is_address or has_repeating_names)


def has_rssi_values(table: Table) -> bool:
    """Return whether a leading cell of the headerless `table` can be a reading in dBm."""
    rows = table.read_leading_rows(_SAMPLED_ROW_COUNT)
    return any((try_parse_number(cell) or 0) <= MAX_TYPICAL_RSSI_DBM for row in rows for cell in row)


def iter_candidate_mappings(table: Table) -> Iterator[dict[str, str]]:
    """Yield values of `ReadOptions.columns` for the headerless `table`, the most complete first."""
    rows = table.read_leading_rows(_SAMPLED_ROW_COUNT)
    columns = [
        _ColumnSample(name, get_nonblank_cells(rows, index)) for index, name in enumerate(table.column_names)
    ]
    if not (rssi_columns := _find_rssi_columns(columns)):
        return
    rssi_names = {column.name for column in rssi_columns}
    others = [column for column in columns if column.name not in rssi_names and column.cells]
    if len(others) == 2 and others[1].is_constant and others[1].values:
        # Along a corridor, x can count the rows while y is constant.
        others[0].is_row_number = False
    address = max(
        (column for column in others if column.may_name_access_points),
        key=lambda column: column.is_address,
        default=None,
    )
    is_long = address is not None and len(rssi_columns) == 1
    if address and is_long:
        mapping = {address.name: "bssid", rssi_columns[0].name: "rssi"}
    else:
        # An unmapped column would take an access point's number.
        mapping = {column.name: IGNORE for column in others}
    mapping |= _map_location_columns(
        [
            column
            for column in others
            if not (column.is_row_number or column.is_time or column.is_address)
            and not (is_long and column.changes_on_most_rows)
        ]
    )
    time_mapping = {column.name: "measured_at" for column in others if column.is_time}
    for axes in {}, {"x": "latitude", "y": "longitude"}, {"x": "longitude", "y": "latitude"}:
        for candidate in mapping | dict(list(time_mapping.items())[:1]), mapping:
            yield {name: axes.get(candidate[name], candidate[name]) for name in sorted(candidate, key=int)}


def _find_rssi_columns(columns: list[_ColumnSample]) -> list[_ColumnSample]:
    """Return the columns in dBm, with the adjacent columns of access points that were never detected."""
    matches = [column for column in columns if column.is_rssi]
    # A constant column can be an integer sentinel among averaged readings.
    fraction_flags = [column.has_fractions for column in matches if not column.is_constant]
    if fraction_flags and sum(fraction_flags) <= len(fraction_flags) / 2:
        # Beside integer readings, negative fractions are coordinates.
        matches = [column for column in matches if not column.has_fractions]
    if not matches:
        return []
    sentinels = {value for column in matches for value in column.values if value in _SENTINELS}
    sentinels.add(DEFAULT_SENTINEL_DBM)
    match_names = {column.name for column in matches}
    first, last = int(matches[0].name), int(matches[-1].name)
    return [
        column
        for column in columns
        if column.name in match_names
        or (column.has_only_sentinels and first < int(column.name) < last)
        or (column.has_only_sentinels and sentinels.issuperset(column.values) and len(matches) > 1)
    ]


def _map_location_columns(columns: list[_ColumnSample]) -> dict[str, str]:
    """Map two adjacent numeric columns to x and y and a later integer to floor, or else a label to room."""
    numeric_pairs = [
        (first, second)
        for first, second in pairwise(columns)
        if first.is_numeric and second.is_numeric and int(second.name) == int(first.name) + 1
    ]
    if numeric_pairs:
        x, y = max(numeric_pairs, key=lambda pair: pair[0].has_fractions + pair[1].has_fractions)
        floors = [
            column.name
            for column in columns[columns.index(y) + 1 :]
            if column.is_numeric
            and not column.has_fractions
            and max(map(abs, column.values)) < _MAX_FLOOR_NUMBER
        ]
        return {x.name: "x", y.name: "y"} | dict.fromkeys(floors[:1], "floor")
    labels = [column for column in columns if not column.has_fractions]
    return {min(labels, key=lambda column: column.is_constant).name: "room"} if labels else {}

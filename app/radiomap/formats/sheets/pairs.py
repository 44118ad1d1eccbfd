"""Row-by-row join of a headerless location file and a headerless RSSI file."""

from dataclasses import replace
from itertools import zip_longest

from radiomap.domain.errors import InvalidInput
from radiomap.formats.options import ReadOptions
from radiomap.formats.raw_scan import DEFAULT_SENTINEL_DBM
from radiomap.formats.sheets.cells import MAX_TYPICAL_RSSI_DBM, is_row_number_sequence, try_parse_number
from radiomap.formats.sheets.column_names import IGNORE
from radiomap.formats.sheets.header import JOIN_FILES_HINT, is_data_row
from radiomap.formats.sheets.table import NumberedRows, Table

# The fields of a headerless location file in published data sets, by its column count.
_LOCATION_FIELDS_BY_WIDTH = {
    1: ("room",),
    2: ("x", "y"),
    3: ("x", "y", "floor"),
    4: ("x", "y", IGNORE, "floor"),
    5: ("x", "y", IGNORE, "floor", "building"),
}
_SAMPLED_ROW_COUNT = 200


def join_table_pair(first: Table, second: Table, options: ReadOptions) -> tuple[Table, ReadOptions] | None:
    """Join a headerless location table and a headerless RSSI table, given in either order, row by row.

    Returns the joined table, with the location columns first, and `options` with those columns mapped.
    Returns None if the tables are not such a pair.
    """
    locations, readings = sorted(
        (first, second), key=lambda table: (len(table.column_names) > 5, _compute_rssi_cell_fraction(table))
    )
    is_pair = is_data_row(readings.column_names) and (
        is_data_row(locations.column_names) or len(locations.column_names) == 1
    )
    # Headerless tables of equal width are two complete surveys, not a pair.
    if not is_pair or (options.no_header and len(locations.column_names) == len(readings.column_names)):
        return None
    locations, readings = locations.to_headerless(), readings.to_headerless()
    fields = [IGNORE if field in options.columns.values() else field for field in _list_fields(locations)]
    columns = dict(zip_longest(locations.column_names, fields, fillvalue=IGNORE))

    def iter_joined_rows() -> NumberedRows:
        for location_row, rssi_row in zip_longest(locations.iter_data_rows(), readings.iter_data_rows()):
            if location_row is None or rssi_row is None:
                raise InvalidInput(
                    f"row {(location_row or rssi_row)[0]}: the two files differ in row count; "
                    f"unless their rows correspond one to one, {JOIN_FILES_HINT}"
                )
            yield rssi_row[0], location_row[1] + rssi_row[1]

    joined = replace(readings, iter_rows=iter_joined_rows).to_headerless()
    return joined, replace(options, columns=columns | dict(options.columns))


def _list_fields(locations: Table) -> tuple[str, ...]:
    """Return the field of each leading column. A row number is ignored if two coordinates follow it."""
    width = len(locations.column_names)
    rows = [list(map(try_parse_number, row[:3])) for row in locations.read_leading_rows(_SAMPLED_ROW_COUNT)]
    has_row_numbers = (
        width > 2
        and is_row_number_sequence([row[0] for row in rows])
        and any((row[2] or 0) % 1 for row in rows)
        and all(len({row[index] for row in rows}) > 1 for index in (1, 2))
    )
    fields = _LOCATION_FIELDS_BY_WIDTH[min(width - has_row_numbers, len(_LOCATION_FIELDS_BY_WIDTH))]
    return (IGNORE, *fields) if has_row_numbers else fields


def _compute_rssi_cell_fraction(table: Table) -> float:
    values = [try_parse_number(cell) or 0 for cell in table.column_names]
    rssi_count = sum(value <= MAX_TYPICAL_RSSI_DBM or value == DEFAULT_SENTINEL_DBM for value in values)
    return rssi_count / max(len(values), 1)

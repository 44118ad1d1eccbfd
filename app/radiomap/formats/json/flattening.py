"""Presentation of JSON of any shape as a `Table`, so that the sheet reader detects and maps its columns."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryFile
from typing import IO, Any, BinaryIO

import orjson

from radiomap.domain.errors import InvalidInput, MalformedInput, TooLarge
from radiomap.domain.limits import MAX_LABEL_LENGTH, MEGABYTE
from radiomap.domain.validation import load_json
from radiomap.formats.json.records import (
    KEY_PATH,
    POINT_COORDINATES,
    READING_DEPTH,
    SCAN_COLUMN,
    Cells,
    Column,
    JsonFlattener,
    convert_table_to_objects,
    is_scan_result,
    iter_object_rows,
)
from radiomap.formats.json.scans import is_json_lines, iter_line_records
from radiomap.formats.json.stream import JsonStream
from radiomap.formats.options import OPT_OUT_SKIP_REASON, ReadOptions, ReadSummary
from radiomap.formats.sheets.column_names import ACCESS_POINT, IGNORE, ColumnClassifier
from radiomap.formats.sheets.table import NumberedRows, Table
from radiomap.formats.source import MAX_RECORD_LENGTH, check_import_size, open_text

# In characters. A document up to this length is parsed whole, which can take 25 times as much memory.
MAX_DOCUMENT_LENGTH = 32 * MEGABYTE
MAX_COLUMNS = 2000

_READING_FIELDS = frozenset({"bssid", "ssid", "rssi", "age_ms", "frequency", "distance_m"})
_LABEL_FIELDS = frozenset({"building", "floor", "room", "survey", "device"})
_COORDINATE_FIELDS = frozenset({"x", "y", "latitude", "longitude"})
_POSITION_NAME_PATTERN = re.compile(r"pos|loc|coord|point|place|truth|xy", re.IGNORECASE)
_SENSOR_NAME_PATTERN = re.compile(
    r"acc|gyr|mag|grav|orient|rotat|compass|veloc|sensor|imu|size", re.IGNORECASE
)


@contextmanager
def open_json_table(
    file: BinaryIO, leading_text: str, options: ReadOptions, summary: ReadSummary
) -> Iterator[tuple[Table, ReadOptions]]:
    """Flatten the JSON `file`, and return its table with `options` extended by the columns' fields.

    The rows are written to a temporary file, because the sheet reader makes several passes.
    """
    with TemporaryFile() as row_file:
        spool = _RowSpool(row_file)
        flattener = JsonFlattener(options, summary)
        spool.write_rows(_iter_values(file, leading_text, options), flattener.iter_reading_rows)
        if not spool.row_count:
            if OPT_OUT_SKIP_REASON in summary.skipped:
                raise InvalidInput(f"the file contains no scans: it has only {OPT_OUT_SKIP_REASON}")
            spool.write_rows(_iter_values(file, leading_text, options), iter_object_rows)
        if not (columns := spool.get_columns()):
            raise InvalidInput("the file contains no scans: the JSON has no objects with values")
        names = _name_columns(columns)
        table = Table("json", lambda: spool.iter_rows(names), 1, list(names.values()))
        fields = _map_columns(names, options) | dict(options.columns)
        yield table, replace(options, columns=fields, no_header=False)


def _iter_values(file: BinaryIO, leading_text: str, options: ReadOptions) -> Iterator[Any]:
    """Yield the top-level values of `file`, with the items of a top-level array in place of the array."""
    with open_text(file, options) as text:
        if is_json_lines(leading_text) and "\n" in leading_text.strip():
            yield from (value for _, _, value in iter_line_records(text, ReadSummary()))
            return
        if len(document := text.read(MAX_DOCUMENT_LENGTH + 1)) <= MAX_DOCUMENT_LENGTH:
            try:
                value = convert_table_to_objects(load_json(document))
            except MalformedInput:
                # Several lines can be concatenated documents. The stream reads those, or names the bad line.
                if is_json_lines(leading_text):
                    raise
            else:
                yield from value if isinstance(value, list) else [value]
                return
        del document
        text.seek(0)
        stream = JsonStream(text)
        try:
            for members in stream.iter_documents():
                yield from _iter_streamed_values(members)
        except TooLarge as error:
            raise TooLarge(
                f"{error}. JSON of this shape is limited to {MAX_DOCUMENT_LENGTH:,} characters, unless it is "
                f"an array or JSON Lines with at most {MAX_RECORD_LENGTH:,} characters in each item"
            ) from None


def _iter_streamed_values(members: Iterable[tuple[str | None, Any]]) -> Iterator[Any]:
    fields: dict[str, Any] = {}
    for name, value in members:
        if isinstance(value, Iterator):
            for item in value:
                yield item if name is None else fields | {name: [item]}
        elif name is not None:
            fields[name] = value
    if fields:
        yield fields


class _RowSpool:
    """Stores rows in a file, and collects their columns in the order of first occurrence."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._index_by_column: dict[Column, int] = {}
        self._keys_by_column: defaultdict[Column, set[str]] = defaultdict(set)
        self._size_bytes = 0
        self.row_count = 0

    def write_rows(self, values: Iterable[Any], iter_rows: Callable[[Any], Iterator[Cells]]) -> None:
        """Append the rows of each of `values`. Raises TooLarge past `MAX_COLUMNS` or the size limit."""
        indices = self._index_by_column
        for value in values:
            for cells in iter_rows(value) if isinstance(value, dict | list) else ():
                row = [(indices.setdefault(column, len(indices)), cell) for column, cell in cells.items()]
                if len(indices) > MAX_COLUMNS:
                    raise TooLarge(
                        f"the JSON has more than {MAX_COLUMNS:,} distinct member names; save it as CSV"
                    )
                for column, cell in cells.items():
                    if column.path == KEY_PATH and len(self._keys_by_column[column]) < 2:
                        self._keys_by_column[column].add(cell)
                self._size_bytes += self._file.write(orjson.dumps(row, option=orjson.OPT_APPEND_NEWLINE))
                check_import_size(self._size_bytes)
                self.row_count += 1

    def get_columns(self) -> list[Column]:
        """Return the columns, except keys that never vary: those are structure, not data."""
        return [column for column in self._index_by_column if len(self._keys_by_column.get(column, ())) != 1]

    def iter_rows(self, names: dict[Column, str]) -> NumberedRows:
        """Yield the header, and then each row's cells in the columns that `names` has."""
        yield 1, list(names.values())
        indices = [self._index_by_column[column] for column in names]
        offset = 0
        for row_number in range(2, self.row_count + 2):
            # Several iterators can be open at once.
            self._file.seek(offset)
            offset += len(line := self._file.readline())
            cells = dict(orjson.loads(line))
            yield row_number, [cells.get(index, "") for index in indices]


def _name_columns(columns: list[Column]) -> dict[Column, str]:
    """Name each column by its dotted path. Of equal names, the outer ones get the prefix "parent."."""
    names, name_counts = {}, Counter[str]()
    for column in sorted(columns, key=lambda column: -column.depth):
        name = ".".join(column.path).strip()[-MAX_LABEL_LENGTH // 2 :] or "unnamed"
        names[column] = "parent." * name_counts[name.casefold()] + name
        name_counts[name.casefold()] += 1
    return {column: names[column] for column in columns}


def _map_columns(names: dict[Column, str], options: ReadOptions) -> dict[str, str]:
    """Return the column mapping that corrects what the sheet reader would conclude from `names` alone."""
    classifier = ColumnClassifier(options.columns)
    specs = {column: classifier.classify_column(name) for column, name in names.items()}
    user_fields = {spec.field for spec in specs.values() if spec.rank < 0}
    candidates: defaultdict[str, list[tuple[tuple[int, ...], Column]]] = defaultdict(list)
    for column in names:
        field, rank = _classify_path(column, names, classifier)
        if field and field not in user_fields and specs[column].rank >= 0:
            is_position = len(column.path) == 1 or _POSITION_NAME_PATTERN.search(column.path[-2])
            # The innermost record wins, except that a scan's own time precedes those of its readings.
            depth = -1 if column.depth == READING_DEPTH and field == "measured_at" else column.depth
            priority = column != SCAN_COLUMN, field in _COORDINATE_FIELDS and not is_position, -depth, rank
            candidates[field].append(((*priority, len(column.path)), column))
    # Columns of equal priority are all mapped, so that the sheet reader reports the ambiguity.
    fields = {
        column: field
        for field, ranked_columns in candidates.items()
        for priority, column in ranked_columns
        if priority == min(ranked_columns)[0]
    }
    has_readings = any(column.depth == READING_DEPTH for column in names)
    return {
        name: fields.get(column, IGNORE)
        for column, name in names.items()
        if specs[column].rank >= 0
        and fields.get(column) != specs[column].field
        and (has_readings or column in fields or specs[column].field != ACCESS_POINT)
    }


def _classify_path(
    column: Column, names: dict[Column, str], classifier: ColumnClassifier
) -> tuple[str | None, int]:
    """Return the field that the last two names in the path of `column` imply, and its alias's rank."""
    parent, name = ("", *column.path)[-2:]
    spec = classifier.classify_column(f"{parent} {name}")
    if spec.field in (None, IGNORE):
        spec = classifier.classify_column(name)
    field, is_reading = spec.field, column.depth == READING_DEPTH
    parent_field = classifier.classify_column(parent).field
    if name in ("1", "2") and _POSITION_NAME_PATTERN.search(parent):
        is_geojson = "geometry" in column.path or parent == POINT_COORDINATES
        axes = ("longitude", "latitude") if is_geojson else ("x", "y")
        return axes[int(name) - 1], 0
    if name == "name" and parent_field in _LABEL_FIELDS:
        return parent_field, 0
    if is_reading and not parent and _is_rssi_column(column, field, names, classifier):
        return "rssi", spec.rank
    is_excluded = (
        field in (IGNORE, ACCESS_POINT)
        or (field in _COORDINATE_FIELDS and _SENSOR_NAME_PATTERN.search(parent))
        or (
            field in _READING_FIELDS
            and not is_reading
            and any(other.depth == READING_DEPTH for other in names)
        )
        # The id of an enclosing record can span several scans.
        or (field == "id" and (SCAN_COLUMN in names or not is_reading or parent))
        or (field == "measured_at" and is_reading and SCAN_COLUMN in names and _has_scan_results(names))
    )
    return None if is_excluded else field, spec.rank


def _is_rssi_column(
    column: Column, field: str | None, names: dict[Column, str], classifier: ColumnClassifier
) -> bool:
    """Android names the RSSI "level", which is otherwise an alias of floor."""
    return field == "rssi" or (
        column.path[-1].lower() == "level"
        and all(
            classifier.classify_column(other.path[-1]).field != "rssi"
            for other in names
            if other.depth == READING_DEPTH
        )
    )


def _has_scan_results(columns: Iterable[Column]) -> bool:
    return is_scan_result(column.path[-1] for column in columns if column.depth == READING_DEPTH)

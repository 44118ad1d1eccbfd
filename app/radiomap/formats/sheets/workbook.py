"""Reader for xlsx workbooks: checks their memory cost, selects a worksheet and returns it as a `Table`."""

import copy
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, time
from functools import lru_cache, partial
from itertools import islice
from typing import BinaryIO
from xml.parsers import expat
from zipfile import ZipFile, ZipInfo

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from radiomap.domain import limits
from radiomap.domain.errors import InvalidInput, MalformedInput, RadiomapError, TooLarge
from radiomap.domain.validation import format_quoted_names, sanitize_text
from radiomap.formats.options import ReadOptions
from radiomap.formats.sheets.column_names import ColumnClassifier
from radiomap.formats.sheets.table import MAX_HEADER_SEARCH_ROWS, NumberedRows, Row, Table, find_header_row
from radiomap.formats.source import READ_CHUNK_BYTES, check_import_size

# Excel's row limit times the column count of an export, rounded up.
MAX_CELLS = 17_000_000


def check_workbook_size(file: BinaryIO) -> None:
    """Raise TooLarge if loading the workbook would exceed `MAX_CELLS` or `MAX_IMPORT_BYTES`.

    calamine allocates the bounding rectangle of a sheet's values, and copies a shared string into each cell
    that uses it. A failed allocation aborts the process, so a file of a few kilobytes could stop the server.
    """
    with ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise MalformedInput("this file is not an xlsx workbook; save it as xlsx or CSV")
        parts = sorted(archive.infolist(), key=lambda part: "sharedstrings" not in part.filename.lower())
        check_import_size(sum(part.file_size for part in parts))
        estimator = _WorkbookSizeEstimator()
        for part in parts:
            estimator.add_part(_iter_part_chunks(archive, part), part.filename.lower().endswith(".xml"))


def _iter_part_chunks(archive: ZipFile, part: ZipInfo) -> Iterator[bytes]:
    # zipfile stops at the declared size and calamine does not, so read beyond it.
    unbounded_part = copy.copy(part)
    unbounded_part.file_size = limits.MAX_IMPORT_BYTES + READ_CHUNK_BYTES
    with archive.open(unbounded_part) as content:
        while chunk := content.read(READ_CHUNK_BYTES):
            yield chunk


@lru_cache(maxsize=1024)
def _parse_column_letters(letters: str) -> int:
    number = 0
    for letter in letters.upper()[:8]:
        number = number * 26 + ord(letter) - ord("A") + 1
    return number


def _reject_doctype(*_: object) -> None:
    raise MalformedInput("not a readable xlsx workbook: it declares a document type")


class _WorkbookSizeEstimator:
    """Accumulates the byte count, with shared strings expanded, and the cell count of a workbook's parts."""

    def __init__(self) -> None:
        self._byte_count = self._previous_sheets_cell_count = 0
        self._shared_string_offsets: list[int] = []
        self._row = self._column = self._height = self._width = 0
        self._parser = expat.ParserCreate()

    def add_part(self, chunks: Iterator[bytes], is_xml: bool) -> None:
        """Add one zip member to the totals. The shared strings must be added before the sheets."""
        self._previous_sheets_cell_count += self._height * self._width
        self._row = self._column = self._height = self._width = 0
        self._parser = expat.ParserCreate()
        self._parser.buffer_text = True
        self._parser.StartElementHandler = self._handle_start_element
        self._parser.StartDoctypeDeclHandler = _reject_doctype
        for chunk in chunks:
            self._byte_count += len(chunk)
            if is_xml:
                self._parser.Parse(chunk)
            elif b"sheetData" in chunk:
                raise MalformedInput("not a readable xlsx workbook: a sheet is not stored as XML")
            check_import_size(self._byte_count)
            self._check_cell_count(self._previous_sheets_cell_count + self._height * self._width)
        if self._shared_string_offsets and self._parser.CurrentByteIndex > self._shared_string_offsets[-1]:
            self._shared_string_offsets.append(self._parser.CurrentByteIndex)

    def _check_cell_count(self, cell_count: int) -> None:
        if cell_count > MAX_CELLS:
            raise TooLarge(
                f"the workbook spans more than {MAX_CELLS:,} cells (a sheet reaches row {self._height}, "
                f"column {self._width}); delete the cells outside the data, or save it as CSV"
            )

    def _handle_start_element(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        if tag == "c":
            self._handle_cell(attributes)
        elif tag in ("v", "is"):
            self._height = max(self._height, self._row)
            self._width = max(self._width, self._column)
        elif tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 1)), 0
        elif tag == "si":
            self._shared_string_offsets.append(self._parser.CurrentByteIndex)
        elif tag == "sst":
            self._check_cell_count(int(attributes.get("uniqueCount", 0)))

    def _handle_cell(self, attributes: dict[str, str]) -> None:
        self._parser.CharacterDataHandler = self._count_shared_string if attributes.get("t") == "s" else None
        if reference := attributes.get("r"):
            letters = reference.rstrip("0123456789")
            self._row, self._column = int(reference[len(letters) :]), _parse_column_letters(letters)
        else:
            self._column += 1

    def _count_shared_string(self, text: str) -> None:
        if (
            text.strip().isdecimal()
            and len(bounds := self._shared_string_offsets[int(text) : int(text) + 2]) == 2
        ):
            self._byte_count += bounds[1] - bounds[0]


@contextmanager
def _translate_workbook_errors() -> Iterator[None]:
    try:
        yield
    except RadiomapError, KeyboardInterrupt, SystemExit, GeneratorExit:
        raise
    except BaseException as error:
        # zipfile, expat and calamine raise different types, and a Rust panic is not an Exception subclass.
        raise MalformedInput(f"not a readable xlsx workbook: {sanitize_text(error)}") from None


def read_worksheets(file: BinaryIO, options: ReadOptions, classifier: ColumnClassifier) -> dict[str, Table]:
    """Return the sheet `options.sheet`, or else all visible sheets, by name. `classifier` scores headers."""
    with _translate_workbook_errors():
        check_workbook_size(file)
        file.seek(0)
        with CalamineWorkbook.from_filelike(file) as workbook:
            return {
                name: _build_table(workbook.get_sheet_by_name(name, load_merged_cells=True), classifier)
                for name in _list_candidate_sheets(workbook, options)
            }


def read_workbook_table(file: BinaryIO, options: ReadOptions, *, lists_access_points: bool = False) -> Table:
    """Return the sheet `options.sheet`, or else the visible sheet with a survey header, or else the first.

    With `lists_access_points`, a sheet with a BSSID column is preferred to one with readings. Raises
    InvalidInput if several sheets qualify.
    """
    classifier = ColumnClassifier(options.columns)
    tables = read_worksheets(file, options, classifier)
    survey_sheets = [name for name, table in tables.items() if classifier.score_header(table.column_names)[0]]
    # A legend or a room list can have a location column too, so prefer sheets with RSSI columns.
    predicates = (
        [classifier.has_bssid_column]
        if lists_access_points
        else [classifier.has_reading_columns, classifier.may_have_reading_columns]
    )
    for has_readings in predicates:
        if sheets_with_readings := [
            name for name in survey_sheets if has_readings(tables[name].column_names)
        ]:
            survey_sheets = sheets_with_readings
            break
    if len(survey_sheets) > 1:
        sheet_option = options.format_option("sheet", sanitize_text(survey_sheets[0]))
        raise InvalidInput(
            f"sheets {format_quoted_names(survey_sheets)} each have a survey header; "
            f"select one, as in {sheet_option}"
        )
    if not tables:
        raise InvalidInput("the file contains no scans: the workbook has no visible sheet")
    return tables[next(iter(survey_sheets or tables))]


def _list_candidate_sheets(workbook: CalamineWorkbook, options: ReadOptions) -> list[str]:
    sheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if options.sheet is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    requested_name = options.sheet.strip().casefold()
    if matching_names := [sheet.name for sheet in sheets if sheet.name.strip().casefold() == requested_name]:
        return matching_names[:1]
    raise InvalidInput(
        f"sheet: '{sanitize_text(options.sheet)}' is not in the workbook; "
        f"its sheets are {format_quoted_names(workbook.sheet_names)}"
    )


def _build_table(sheet: CalamineSheet, classifier: ColumnClassifier) -> Table:
    iter_rows = partial(_iter_rows, sheet)
    _, header_row_number, header = find_header_row(islice(iter_rows(), MAX_HEADER_SEARCH_ROWS), classifier)
    return Table("xlsx", iter_rows, header_row_number, header)


def _iter_rows(sheet: CalamineSheet) -> NumberedRows:
    if sheet.start is None:
        return
    with _translate_workbook_errors():
        rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
        text_rows = ([cell if type(cell) is str else _format_cell(cell) for cell in row] for row in rows)
        yield from enumerate(_fill_merged_cells(text_rows, sheet), 1)


def _fill_merged_cells(rows: Iterator[Row], sheet: CalamineSheet) -> Iterator[Row]:
    """Copy the value of a vertically merged range, which only its first row stores, to its other rows."""
    first_column = sheet.start[1] if sheet.start else 0
    merges_by_top_row: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        if 0 <= left - first_column < sheet.width:
            merges_by_top_row[top].append((left - first_column, bottom))
    active_merges: dict[int, tuple[int, str]] = {}
    for index, row in enumerate(rows):
        active_merges = {column: merge for column, merge in active_merges.items() if merge[0] >= index}
        for column, (_, text) in active_merges.items():
            row[column] = text
        active_merges.update(
            (column, (bottom, row[column])) for column, bottom in merges_by_top_row.get(index, ())
        )
        yield row


def _format_cell(cell: object) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else repr(cell)
    if isinstance(cell, date | time):
        return cell.isoformat()
    return cell.value if isinstance(cell, CellError) else str(cell)

"""`Table`, the common representation of delimited text and worksheets: numbered rows of strings."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from operator import itemgetter

from radiomap.domain.errors import InvalidInput, TooLarge
from radiomap.formats.options import ReadSummary
from radiomap.formats.sheets.column_names import ColumnClassifier
from radiomap.formats.source import MAX_BLANK_ROWS, MAX_ROWS_PER_NONBLANK_ROW, check_import_size

Row = list[str]
# Pairs of a 1-based row number and its cells.
NumberedRows = Iterator[tuple[int, Row]]

MAX_HEADER_SEARCH_ROWS = 50
MAX_COLUMNS = 50_000
MAX_SAMPLED_CELLS = 500_000


@dataclass(frozen=True)
class Table:
    """A sheet that can be iterated repeatedly: once to detect its layout, and once to parse its scans."""

    format: str
    # Each call restarts at row 1.
    iter_rows: Callable[[], NumberedRows]
    # 1-based, or 0 if there is no header.
    header_row_number: int
    column_names: Row
    # None for a worksheet.
    separator: str | None = None
    # Returns a key of `ReadSummary.skipped` for a row to skip, and None for a row to keep.
    get_skip_reason: Callable[[Row], str | None] | None = None

    @property
    def has_header(self) -> bool:
        return self.header_row_number > 0

    def to_headerless(self) -> Table:
        """Return a table in which every row is data, and the columns are named "1", "2", "3" and so on."""
        leading_rows = islice(self.iter_rows(), MAX_HEADER_SEARCH_ROWS)
        width = max(
            (len(_validate_row_width(row_number, row)) for row_number, row in leading_rows), default=0
        )
        column_names = [str(column + 1) for column in range(max(width, 1))]
        return replace(self, header_row_number=0, column_names=column_names)

    def iter_data_rows(self, summary: ReadSummary | None = None) -> NumberedRows:
        """Yield the nonblank rows below the header, padded to its width, without repeated headers.

        Rows with a skip reason are omitted and counted in `summary`.
        """
        width = len(self.column_names)
        nonblank_count = 0
        for row_number, row in self.iter_rows():
            if not (row and row[0].strip()) and not "".join(row).strip():
                if row_number > MAX_BLANK_ROWS + MAX_ROWS_PER_NONBLANK_ROW * nonblank_count:
                    raise TooLarge(f"row {row_number}: the file has more than {MAX_BLANK_ROWS:,} blank rows")
                continue
            nonblank_count += 1
            # Padding a short row costs as much as parsing its separators, so each cell counts as a byte.
            check_import_size(nonblank_count * width)
            if row_number <= self.header_row_number or (self.has_header and self._is_repeated_header(row)):
                continue
            if len(row) != width:
                row = _pad_row(row_number, row, width)
            if not self.get_skip_reason or not (skip_reason := self.get_skip_reason(row)):
                yield row_number, row
            elif summary:
                summary.record_skipped(skip_reason)

    def read_leading_rows(self, row_count: int) -> list[Row]:
        """Return the first `row_count` data rows, or fewer if they would exceed `MAX_SAMPLED_CELLS`."""
        row_count = min(row_count, MAX_SAMPLED_CELLS // max(len(self.column_names), 1))
        return [row for _, row in islice(self.iter_data_rows(), row_count)]

    def _is_repeated_header(self, row: Row) -> bool:
        """Concatenated files repeat the header, possibly with a prefix such as a byte order mark."""
        names = self.column_names
        return row[-1:] == names[-1:] and row[1:] == names[1:] and names[0] in row[0]


def _pad_row(row_number: int, row: Row, width: int) -> Row:
    if "".join(row[width:]).strip():
        raise InvalidInput(
            f"row {row_number}, column {width + 1}: "
            f"the row has {len(row)} cells, but the header has {width}; "
            "if two rows ran together, split or delete this row; if all rows are longer, add the missing "
            "names to the header; otherwise check for a separator inside a value"
        )
    return row + [""] * (width - len(row))


def find_header_row(
    rows: Iterable[tuple[int, Row]], classifier: ColumnClassifier
) -> tuple[tuple[int, ...], int, Row]:
    """Return (score, row number, cells) of the first of `rows` with the highest `score_header`."""
    scored_rows = (
        (classifier.score_header(_validate_row_width(row_number, row)), row_number, row)
        for row_number, row in rows
    )
    return max(scored_rows, key=itemgetter(0), default=((), 0, []))


def _validate_row_width(row_number: int, row: Row) -> Row:
    if len(row) > MAX_COLUMNS:
        raise TooLarge(f"row {row_number} has more than {MAX_COLUMNS:,} columns; use one row per reading")
    return row


def make_cell_getter(indices: Sequence[int]) -> Callable[[Row], tuple[str, ...]]:
    """Like `itemgetter(*indices)`, but the getter returns a tuple for zero or one index too."""
    if len(indices) > 1:
        return itemgetter(*indices)
    return lambda row: tuple([row[index] for index in indices])

"""Reader for delimited text whose separator is a comma, semicolon, tab, vertical bar or space."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import BinaryIO, TextIO

from radiomap.domain.errors import MalformedInput, TooLarge
from radiomap.formats.options import ReadOptions
from radiomap.formats.sheets.cells import try_parse_number
from radiomap.formats.sheets.column_names import ColumnClassifier
from radiomap.formats.sheets.table import MAX_HEADER_SEARCH_ROWS, NumberedRows, Table, find_header_row
from radiomap.formats.source import MAX_RECORD_LENGTH, open_text

_SEPARATORS = ",;\t|"
_SEPARATOR_DECLARATION_PATTERN = re.compile(r'"?sep=([^\w"\n])', re.IGNORECASE)


def read_delimited_table(
    file: BinaryIO,
    leading_text: str,
    options: ReadOptions,
    classifier: ColumnClassifier | None = None,
    default_separator: str = " ",
) -> Table:
    """Return `file` as a table, with the separator that produces the best header in `leading_text`.

    A `sep=` declaration takes precedence. csv.Sniffer is not used: it fails on title rows and ragged rows.
    `classifier` scores the headers, by default as those of a survey.
    """
    classifier = classifier or ColumnClassifier(options.columns)
    lines = [
        line + "\n" for line in leading_text.split("\n", MAX_HEADER_SEARCH_ROWS)[:MAX_HEADER_SEARCH_ROWS]
    ]
    declaration = _SEPARATOR_DECLARATION_PATTERN.match(leading_text)
    # The default is a candidate only if no other separator occurs, because labels contain spaces.
    candidates = (
        declaration[1]
        if declaration
        else [character for character in _SEPARATORS if character in "".join(lines)] or default_separator
    )
    headers = {
        separator: find_header_row(_iter_leading_rows(lines, separator), classifier)
        for separator in candidates
    }

    def score_separator(separator: str) -> tuple[tuple[int, ...], int]:
        score, _, header = headers[separator]
        numeric_cell_count = sum(try_parse_number(cell) is not None for cell in header)
        return () if options.no_header else score, numeric_cell_count

    separator = max(headers, key=score_separator)
    score, header_row_number, header = headers[separator]
    iter_rows = partial(_iter_rows, file, options, separator)
    if not score or not score[0]:
        # An oversized or undecodable first row is a more specific error than a missing header, so raise it.
        next(iter_rows(), None)
    return Table("tsv" if separator == "\t" else "csv", iter_rows, header_row_number, header, separator)


def _iter_leading_rows(lines: list[str], separator: str) -> NumberedRows:
    with suppress(csv.Error):
        yield from enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1)


class _BoundedLineIterator:
    """Line iterator for csv.reader that limits the length of a row, including multiline quoted cells."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self.row_number = 1
        self.row_length = 0

    def __iter__(self) -> Iterator[str]:
        for line in iter(partial(self._text.readline, MAX_RECORD_LENGTH + 1), ""):
            self.row_length += len(line)
            if self.row_length > MAX_RECORD_LENGTH:
                raise TooLarge(f"row {self.row_number} is longer than {MAX_RECORD_LENGTH:,} characters")
            yield line
        if self.row_length:
            raise MalformedInput(f"row {self.row_number}: a quoted cell has no closing quote")


def _iter_rows(file: BinaryIO, options: ReadOptions, separator: str) -> NumberedRows:
    with open_text(file, options) as text:
        lines = _BoundedLineIterator(text)
        try:
            for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
                yield lines.row_number, row
                lines.row_number += 1
                lines.row_length = 0
        except csv.Error as error:
            raise MalformedInput(f"row {lines.row_number}: {error}; check for an unclosed quote") from None

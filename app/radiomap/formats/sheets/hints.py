"""Layout detection whose errors suggest a column mapping only after parsing the sheet with it."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, islice

from radiomap.domain.errors import InvalidInput
from radiomap.formats.options import ReadOptions, ReadSummary
from radiomap.formats.plausibility import validate_scan_coordinates
from radiomap.formats.raw_scan import format_unsigned_hint
from radiomap.formats.sheets.header import JOIN_FILES_HINT, MissingHeaderError
from radiomap.formats.sheets.headerless import has_rssi_values, iter_candidate_mappings
from radiomap.formats.sheets.layout import SheetLayout, detect_layout
from radiomap.formats.sheets.misreads import MisreadError, reject_misreads
from radiomap.formats.sheets.scans import read_long_sheet, read_wide_sheet
from radiomap.formats.sheets.table import Table

# Each trial can cost as much as an import.
_MAX_TRIALS = 6
_MAX_HINT_COLUMNS = 40


def detect_plausible_layout(table: Table, options: ReadOptions) -> SheetLayout:
    """Like `detect_layout`, but also raise InvalidInput for a likely misread, with a tested correction."""
    try:
        layout = detect_layout(table, options)
        reject_misreads(table, layout)
    except MissingHeaderError as error:
        raise InvalidInput(f"{error}; {_format_headerless_hint(table.to_headerless(), options)}") from None
    except MisreadError as error:
        candidates: Iterable[dict[str, str]] = (
            dict(options.columns) | correction for correction in error.corrections
        )
        if not table.has_header:
            candidates = chain(iter_candidate_mappings(table), candidates)
        columns = _find_working_mapping(table, options, candidates)
        hint = f"set {options.format_column_options(columns)}" if columns else "check the column mapping"
        raise InvalidInput(f"{error}; {hint}; {error.advice}") from None
    return layout


def _format_headerless_hint(table: Table, options: ReadOptions) -> str:
    bundle_hint = (
        "pass both files to one import" if options.wording == "command" else "put both files in one zip file"
    )
    pair_hint = f"{bundle_hint} if their rows correspond one to one; otherwise {JOIN_FILES_HINT}"
    if not (has_rssi_values(table) or options.unsigned):
        return (
            f"it also has no readings in dBm, such as -67. If they are in a second file, {pair_hint}. "
            f"If they are in this file, add a header row; {format_unsigned_hint(options)}"
        )
    options = replace(options, no_header=True)
    if columns := _find_working_mapping(table, options, iter_candidate_mappings(table)):
        return (
            "map its columns by number and check the result, as in "
            f"{options.format_column_options(columns, no_header=True)}"
        )
    hint = f"add a header row, such as x,y,ap1,ap2. If the locations are in a second file, {pair_hint}"
    located_options = replace(options, room="hall")
    columns = _find_working_mapping(table, located_options, islice(iter_candidate_mappings(table), 1))
    if columns is None:
        return hint
    no_header_hint = (
        options.format_column_options(columns, no_header=True)
        if columns
        else options.format_option("no_header")
    )
    return (
        f"{hint}. If all rows have the same location, set {no_header_hint} and the location, "
        f"as in {options.format_option('room', 'hall')}"
    )


def _find_working_mapping(
    table: Table, options: ReadOptions, candidates: Iterable[dict[str, str]]
) -> dict[str, str] | None:
    """Return the first of `candidates` with which all of `table` parses plausibly."""
    rejected: list[dict[str, str]] = []
    for columns in candidates:
        if columns in rejected or len(columns) > _MAX_HINT_COLUMNS:
            continue
        if _parses_plausibly(table, replace(options, columns=columns)):
            return columns
        rejected.append(columns)
        if len(rejected) == _MAX_TRIALS:
            break
    return None


def _parses_plausibly(table: Table, options: ReadOptions) -> bool:
    try:
        layout = detect_layout(table, options)
        reject_misreads(table, layout)
        read_sheet = read_long_sheet if layout.header.is_long_format else read_wide_sheet
        scans = (("", scan) for _, scan in read_sheet(table, layout, ReadSummary()) if scan)
        return sum(1 for _ in validate_scan_coordinates(scans, options)) > 0
    except InvalidInput:
        return False

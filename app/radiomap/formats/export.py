"""Serializers for exports: scans as JSON Lines, CSV or xlsx, and flat records as CSV.

`read_scans` parses every scan export back to the same scans. CSV text is escaped against formula injection.
"""

import csv
import io
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice, repeat
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, Literal

import orjson
import xlsxwriter

from radiomap.domain.errors import TooLarge
from radiomap.domain.scans.scan import SurveyScan
from radiomap.domain.scans.signals import signals_to_readings
from radiomap.domain.sites.location import Location
from radiomap.domain.validation import format_time
from radiomap.formats.sheets.cells import escape_label

# `scan` is a sequence number, which groups the rows of a scan that has no `id`.
EXPORT_COLUMNS = (
    *("scan", "id", *Location._fields, "survey", "device", "measured_at"),
    *("bssid", "rssi", "age_ms", "frequency", "distance_m", "walk_steps"),
)
# These follow only in an export whose scans need them.
OptionalColumn = Literal["site_origin", "skip_checks"]
MAX_EXCEL_CELL_LENGTH = 32_767
MAX_EXCEL_ROWS = 1_048_576

_SCANS_PER_CHUNK = 200
_LINE_TERMINATOR = csv.excel.lineterminator

Cell = str | float | None


def encode_scans_jsonl(scans: Iterable[SurveyScan]) -> Iterator[bytes]:
    """Yield chunks of a JSON Lines file with one line per scan."""
    lines = (orjson.dumps(scan.to_json(), option=orjson.OPT_APPEND_NEWLINE) for scan in scans)
    while chunk := b"".join(islice(lines, _SCANS_PER_CHUNK)):
        yield chunk


def encode_scans_csv(
    scans: Iterable[SurveyScan], optional_columns: Sequence[OptionalColumn] = ()
) -> Iterator[bytes]:
    """Yield chunks of a CSV file with `EXPORT_COLUMNS` and one row per reading."""
    yield encode_csv_header((*EXPORT_COLUMNS, *optional_columns))
    formatted_scans = (
        _format_scan_rows(number, scan, optional_columns) for number, scan in enumerate(scans, 1)
    )
    while chunk := "".join(islice(formatted_scans, _SCANS_PER_CHUNK)):
        yield chunk.encode()


def encode_csv_header(columns: Sequence[str]) -> bytes:
    """Encode the header row with a byte order mark, without which Excel does not detect UTF-8."""
    return _format_csv_rows([columns]).encode("utf-8-sig")


def encode_csv_rows(columns: Sequence[str], records: Iterable[Mapping[str, Any]]) -> bytes:
    """Encode one UTF-8 row per record, with its values for `columns` and with text escaped."""
    rows = ([record[name] for name in columns] for record in records)
    return _format_csv_rows(
        [escape_label(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    ).encode()


def _format_csv_rows(rows: Iterable[Iterable[Any]]) -> str:
    buffer = io.StringIO()
    csv.writer(buffer).writerows(rows)
    return buffer.getvalue()


def _format_csv_cells(cells: Iterable[Cell]) -> str:
    return _format_csv_rows([cells]).removesuffix(_LINE_TERMINATOR)


@lru_cache(maxsize=65_536)
def _format_csv_cell(value: Cell) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return _format_csv_cells([escape_label(value)])
    return repr(value).removesuffix(".0")


def _format_scan_rows(scan_number: int, scan: SurveyScan, optional_columns: Sequence[OptionalColumn]) -> str:
    """A scan has up to hundreds of rows, so their prefix is formatted once and reading cells are cached."""
    signals = scan.signals
    prefix = _format_csv_cells(_build_scan_cells(scan_number, scan, escape_label)) + ","
    columns = (signals.access_points, signals.rssi, signals.ages_ms, signals.frequencies, signals.distances_m)
    cells = (map(_format_csv_cell, column) if column else repeat("") for column in columns)
    readings = map(",".join, zip(*cells, strict=False))
    suffix = _format_csv_rows([[None, *_build_json_cells(scan, optional_columns)]])
    return prefix + (suffix + prefix).join(readings) + suffix


def _build_json_cells(scan: SurveyScan, optional_columns: Sequence[OptionalColumn]) -> list[str | None]:
    """Return the trailing cells of `scan` as JSON text: its `steps`, then the `optional_columns`."""
    cells = {
        "site_origin": orjson.dumps(scan.serialize_origin()).decode() if scan.origin else None,
        "skip_checks": "true" if scan.skip_checks else None,
    }
    steps = orjson.dumps(scan.serialize_steps()).decode() if scan.has_steps_field else None
    return [steps, *(cells[column] for column in optional_columns)]


def _build_scan_cells(scan_number: int, scan: SurveyScan, escape_text: Callable[[str], str]) -> list[Cell]:
    """Return the leading cells that all rows of `scan` have in common."""
    measured_at = None if scan.measured_at is None else format_time(scan.measured_at)
    cells = (scan_number, scan.id, *scan.location, scan.survey, scan.device, measured_at)
    return [escape_text(cell) if isinstance(cell, str) else cell for cell in cells]


def write_xlsx(
    scans: Iterable[SurveyScan], file: BinaryIO, optional_columns: Sequence[OptionalColumn] = ()
) -> None:
    """Write a workbook with `EXPORT_COLUMNS` and one row per reading to `file`.

    Raises TooLarge if the rows exceed `MAX_EXCEL_ROWS`; the caller must then discard `file`.
    """
    with (
        TemporaryDirectory() as temporary_directory,
        xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": temporary_directory}) as workbook,
    ):
        sheet = workbook.add_worksheet("Scans")
        sheet.freeze_panes(1, 0)
        for row_index, cells in enumerate(_iter_xlsx_rows(scans, optional_columns)):
            if row_index == MAX_EXCEL_ROWS:
                raise TooLarge(
                    f"the export exceeds the xlsx limit of {MAX_EXCEL_ROWS - 1:,} readings; "
                    "export as csv or jsonl"
                )
            _write_xlsx_row(sheet, row_index, cells)


def _iter_xlsx_rows(
    scans: Iterable[SurveyScan], optional_columns: Sequence[OptionalColumn]
) -> Iterator[tuple[Cell, ...]]:
    yield (*EXPORT_COLUMNS, *optional_columns)
    for scan_number, scan in enumerate(scans, 1):
        scan_cells = _build_scan_cells(scan_number, scan, _escape_rich_text)
        json_cells = _build_json_cells(scan, optional_columns)
        if len(json_cells[0] or "") > MAX_EXCEL_CELL_LENGTH:
            raise TooLarge("the steps of a scan exceed the xlsx limit for a cell; export as csv or jsonl")
        for reading in signals_to_readings(scan.signals):
            bssid = _escape_rich_text(reading["bssid"])
            yield (
                *scan_cells,
                bssid,
                *map(reading.get, ("rssi", "age_ms", "frequency", "distance_m")),
                *json_cells,
            )


def _escape_rich_text(label: str) -> str:
    """xlsxwriter emits a string of the form <r>...</r> as raw XML. The importer strips the added space."""
    return label + " " if label.startswith("<r>") else label


def _write_xlsx_row(sheet: Any, row_index: int, cells: tuple[Cell, ...]) -> None:
    for column, cell in enumerate(cells):
        if cell is None:
            continue
        # xlsxwriter writes 16 significant digits. A float that needs 17 is written as text to round-trip.
        if isinstance(cell, str) or float(f"{cell:.16G}") != cell:
            sheet.write_string(row_index, column, str(cell))
        else:
            sheet.write_number(row_index, column, cell)

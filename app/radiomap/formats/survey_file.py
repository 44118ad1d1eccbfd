"""Entry point for reading a survey file: detects the format from the content and runs its parser."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import BinaryIO

from radiomap.domain.errors import InvalidInput, MalformedInput, TooLarge
from radiomap.domain.scans.scan import SurveyScan, canonicalize_labels
from radiomap.domain.scans.walk import Walk, Waypoint
from radiomap.domain.sites.location import Origin
from radiomap.domain.validation import parse_optional_label, sanitize_text
from radiomap.formats.json.flattening import open_json_table
from radiomap.formats.json.scans import (
    has_native_scans,
    has_walks,
    is_likely_json,
    read_json_scans,
    read_json_walks,
)
from radiomap.formats.options import ReadOptions, ReadSummary
from radiomap.formats.plausibility import (
    SourcedScan,
    filter_sentinel_readings,
    validate_and_interpolate_walk,
    validate_scan_coordinates,
)
from radiomap.formats.raw_scan import NumberedScans
from radiomap.formats.sheets.delimited import read_delimited_table
from radiomap.formats.sheets.hints import detect_plausible_layout
from radiomap.formats.sheets.pairs import join_table_pair
from radiomap.formats.sheets.scans import read_long_sheet, read_wide_sheet
from radiomap.formats.sheets.table import Table
from radiomap.formats.sheets.workbook import read_workbook_table
from radiomap.formats.source import (
    ZIP_SIGNATURE,
    ZipReader,
    check_scan_count,
    decompress_file,
    make_encoding_error,
    open_text,
    read_leading_bytes,
    read_leading_text,
)
from radiomap.formats.tools import anyplace, competition, getsensordata, wigle
from radiomap.formats.unsupported import find_unsupported_format_error

MAX_REPORTED_EMPTY_ROWS = 20


def read_scans(file: BinaryIO, options: ReadOptions, summary: ReadSummary) -> Iterator[SurveyScan]:
    """Stream the scans of the seekable `file` with canonical labels, and fill in `summary`.

    Raises InvalidInput, MalformedInput or TooLarge, possibly after the last scan has been yielded.
    """
    return canonicalize_labels(scan for _, scan in read_sourced_scans(file, options, summary))


def read_sourced_scans(
    file: BinaryIO, options: ReadOptions, summary: ReadSummary, origin: Origin | None = None
) -> Iterator[SourcedScan]:
    """Like `read_scans`, but yield (source position, scan) and leave the case of labels unchanged.

    `origin` is the site's. Walks need it to rotate headings and to mix waypoints in meters and degrees.
    """
    reader = _SurveyFileReader(options, summary, origin)
    for source_position, scan in reader.read_file_or_bundle(decompress_file(file)):
        summary.scans += 1
        summary.readings += len(scan.signals.rssi)
        summary.dropped_readings += len(scan.signals.discarded)
        check_scan_count(summary.scans + summary.empty_rows)
        yield source_position, scan
    if not summary.scans:
        if summary.empty_rows:
            raise InvalidInput("the file contains no scans: no row has a usable reading in dBm")
        skipped = " and ".join(f"{count:,} {reason}" for reason, count in summary.skipped.items())
        raise InvalidInput("the file contains no scans" + (f"; skipped {skipped}" if skipped else ""))


class _SurveyFileReader:
    """Dispatches a file to the parser for its format, and applies the plausibility checks to the result."""

    def __init__(self, options: ReadOptions, summary: ReadSummary, origin: Origin | None) -> None:
        self._options, self._summary, self._origin = options, summary, origin

    def read_file_or_bundle(self, file: BinaryIO) -> Iterator[SourcedScan]:
        """Read `file`, or each of its members if it is a zip file other than an office document."""
        if read_leading_bytes(file, 4) != ZIP_SIGNATURE or (bundle := ZipReader(file)).is_office_document:
            return self._read_file(file)
        return self._read_bundle(bundle)

    def _read_bundle(self, bundle: ZipReader) -> Iterator[SourcedScan]:
        with ExitStack() as stack:
            if len(bundle.members) == 2:
                first, second = (stack.enter_context(bundle.open_member(member)) for member in bundle.members)
                if joined := self._join_file_pair(first, second):
                    yield from self._read_table(*joined)
                    return
        for member in bundle.members:
            filename = sanitize_text(member.filename)
            try:
                with bundle.open_member(member) as file:
                    for source_position, scan in self._read_file(file):
                        yield f"{filename}, {source_position}", scan
            except (InvalidInput, MalformedInput, TooLarge) as error:
                raise type(error)(f"{filename}: {error}") from None

    def _join_file_pair(self, first: BinaryIO, second: BinaryIO) -> tuple[Table, ReadOptions] | None:
        """Return the result of `join_table_pair`, or None unless both files are delimited text."""
        tables = []
        for file in first, second:
            if read_leading_bytes(file, 4) == ZIP_SIGNATURE or find_unsupported_format_error(file):
                return None
            leading_text = read_leading_text(file, self._options)
            is_log = any(tool.is_log(leading_text) for tool in (anyplace, competition, getsensordata))
            if is_log or is_likely_json(leading_text) or wigle.find_header(leading_text):
                return None
            tables.append(read_delimited_table(file, leading_text, replace(self._options, columns={})))
        return join_table_pair(tables[0], tables[1], self._options)

    def _read_file(self, file: BinaryIO) -> Iterator[SourcedScan]:
        if error := find_unsupported_format_error(file):
            raise error
        if read_leading_bytes(file, 4) == ZIP_SIGNATURE:
            return self._read_table(read_workbook_table(file, self._options), self._options)
        return self._read_text_file(file, read_leading_text(file, self._options))

    def _read_text_file(self, file: BinaryIO, leading_text: str) -> Iterator[SourcedScan]:
        options, summary = self._options, self._summary
        # Logs are decoded with "replace": only their SSIDs can be in another encoding, and none is stored.
        for tool in getsensordata, competition:
            if tool.is_log(leading_text):
                summary.format = tool.FORMAT_NAME
                with open_text(file, options, "replace") as text:
                    walk = tool.read_log(text, options, summary)
                yield from self._interpolate_walks([walk], is_log=True)
                return
        if anyplace.is_log(leading_text):
            summary.format = "Anyplace log"
            with open_text(file, options, "replace") as text:
                yield from self._validate_scans(anyplace.read_log(text, options, summary), "line", options)
        elif not is_likely_json(leading_text) and (header := wigle.find_header(leading_text)):
            yield from self._read_table(wigle.read_table(file, header, options), options)
        elif "\0" in leading_text:
            raise MalformedInput(f"{make_encoding_error(options)}; if it is a binary file, save it as CSV")
        elif not is_likely_json(leading_text):
            yield from self._read_table(read_delimited_table(file, leading_text, options), options)
        elif has_walks(leading_text):
            summary.format = "walk"
            yield from self._interpolate_walks(read_json_walks(file, options))
        elif has_native_scans(leading_text, options):
            scans = read_json_scans(file, leading_text, options, summary)
            yield from self._validate_scans(scans, "line", options)
        else:
            with open_json_table(file, leading_text, options, summary) as (table, table_options):
                yield from self._read_table(table, table_options)

    def _read_table(self, table: Table, options: ReadOptions) -> Iterator[SourcedScan]:
        summary, tool_format = self._summary, None
        if options.no_header:
            table = table.to_headerless()
        elif wigle.is_wigle_table(table):
            tool_format, table = "WiGLE", wigle.filter_wifi_rows(table)
            if wigle.INCOMPLETE_SCANS_WARNING not in summary.warnings:
                summary.warnings.append(wigle.INCOMPLETE_SCANS_WARNING)
        elif anyplace.is_radio_map(table):
            tool_format, options = "Anyplace radio map", anyplace.infer_radio_map_options(table, options)
        layout = detect_plausible_layout(table, options)
        header = layout.header
        summary.format = tool_format or f"{'long' if header.is_long_format else 'wide'} {table.format}"
        summary.columns = {header.column_names[index]: field for field, index in header.field_columns.items()}
        summary.access_point_columns = len(header.access_point_columns)
        used_columns = {
            *header.field_columns.values(),
            *header.access_point_columns,
            *header.range_columns.values(),
        }
        summary.ignored_columns = [
            name for index, name in enumerate(header.column_names) if name and index not in used_columns
        ]
        if header.is_long_format:
            return self._validate_scans(read_long_sheet(table, layout, summary), "row", options)
        # `read_wide_sheet` removes the sentinels itself, because they could exceed `MAX_READINGS` per row.
        return self._validate_scans(
            read_wide_sheet(table, layout, summary), "row", replace(options, not_heard="none")
        )

    def _validate_scans(
        self, numbered_scans: NumberedScans, record_type: str, options: ReadOptions
    ) -> Iterator[SourcedScan]:
        """Apply the plausibility checks. `record_type` is "row" or "line", for source positions."""

        def iter_sourced_scans() -> Iterator[SourcedScan]:
            for record_number, scan in numbered_scans:
                if scan:
                    yield f"{record_type} {record_number}", scan
                else:
                    self._record_empty_row(record_number)

        return validate_scan_coordinates(self._filter_sentinels(iter_sourced_scans(), options), options)

    def _filter_sentinels(self, scans: Iterable[SourcedScan], options: ReadOptions) -> Iterator[SourcedScan]:
        """Remove sentinel readings, and skip the scans that have no other readings."""
        for source_position, scan in filter_sentinel_readings(scans, options, self._summary):
            if scan.signals.rssi:
                yield source_position, scan
            else:
                self._summary.record_skipped("scans that heard nothing")

    def _record_empty_row(self, row_number: int) -> None:
        summary = self._summary
        summary.empty_rows += 1
        check_scan_count(summary.empty_rows)
        if len(summary.first_empty_rows) < MAX_REPORTED_EMPTY_ROWS:
            summary.first_empty_rows.append(row_number)

    def _interpolate_walks(self, walks: Iterable[Walk], *, is_log: bool = False) -> Iterator[SourcedScan]:
        options = self._options
        default_labels = {
            name: parse_optional_label(getattr(options, name)) for name in ("building", "floor", "room")
        }
        for walk in walks:
            waypoints = [
                Waypoint(time_s, location.with_defaults(default_labels))
                for time_s, location in walk.waypoints
            ]
            walk = walk._replace(
                waypoints=waypoints,
                labels=walk.labels and walk.labels.with_defaults(default_labels),
                device=walk.device or parse_optional_label(options.device),
            )
            interpolated = validate_and_interpolate_walk(walk, options, self._origin)
            # The entry that only carries a log's last steps is not one of its scans.
            step_entry_count = sum(is_log and not scan.signals.rssi for scan in walk.scans)
            self._summary.record_skipped(
                "scans outside the waypoints", interpolated.skipped_count - step_entry_count
            )
            self._summary.record_skipped("cached repeats of a scan", interpolated.cached_repeat_count)
            yield from self._filter_sentinels((("waypoints", scan) for scan in interpolated.scans), options)

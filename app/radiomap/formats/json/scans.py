"""Parsers for survey scans and walks in JSON and JSON Lines, from a file or a request body."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any, BinaryIO, TextIO

from pydantic import TypeAdapter

from radiomap.domain.errors import InvalidInput, MalformedInput, TooLarge
from radiomap.domain.limits import MAX_BATCH_SCANS
from radiomap.domain.scans.scan import SurveyScan, parse_survey_scan
from radiomap.domain.scans.signals import Reading
from radiomap.domain.scans.walk import Walk, WalkFields, WalkScan, Waypoint, WireWalkScan
from radiomap.domain.sites.location import Location
from radiomap.domain.validation import load_json, validate_input
from radiomap.formats.json.stream import JsonMembers, JsonStream
from radiomap.formats.options import ReadOptions, ReadSummary
from radiomap.formats.raw_scan import NumberedScans, build_scan
from radiomap.formats.source import iter_nonblank_lines, open_text
from radiomap.formats.tools import find3

_WALK_ADAPTER: TypeAdapter[Any] = TypeAdapter(WalkFields)
_WALK_SCAN_ADAPTER: TypeAdapter[Any] = TypeAdapter(WireWalkScan)

# A leading bracket alone is not sufficient: the title row of a sheet can start with one.
_JSON_START_PATTERN = re.compile(r"\s*(\{|\[\s*([\[{\]]|$))")
_MULTIPLE_SCANS_PATTERN = re.compile(r'"scans"\s*:|\}\s*\{')
_WAYPOINTS_PATTERN = re.compile(r'"waypoints"\s*:\s*\[')
_WALK_MEMBER_PATTERN = re.compile(r'"(scans|signals|survey)"\s*:')
_NATIVE_MEMBER_PATTERN = re.compile(r'"(signals|s|wifi-fingerprint)"\s*:')
_LEADING_SURVEY_PATTERN = re.compile(r'\s*\{[^\[{]*"survey"\s*:')
_SAMPLED_RECORD_COUNT = 10
_EXAMPLE_SCAN = '{"location": {"x": 1.5, "y": 2.5}, "signals": [{"bssid": "a4:2b:8c:10:22:f1", "rssi": -48}]}'

# Tuples of a line number, a JSON path such as `scans[3]` (empty at the top level), and an unvalidated scan.
_ScanRecords = Iterator[tuple[int, str, Any]]


def is_likely_json(leading_text: str) -> bool:
    """Return whether the text starts like a JSON object, or like an array of objects or arrays."""
    return _JSON_START_PATTERN.match(leading_text) is not None


def has_walks(leading_text: str) -> bool:
    """Return whether the JSON text has `waypoints`, or `scans` with a `survey` or `steps` but no location."""
    return bool(_WAYPOINTS_PATTERN.search(leading_text) and _WALK_MEMBER_PATTERN.search(leading_text)) or (
        '"scans"' in leading_text
        and '"location"' not in leading_text
        and ('"steps"' in leading_text or _LEADING_SURVEY_PATTERN.match(leading_text) is not None)
    )


def has_native_scans(leading_text: str, options: ReadOptions) -> bool:
    """Return whether the first record of the JSON text is meant as a native scan or as a FIND3 record.

    It need not be valid: a mistake in such a file must be reported, not read as another shape.
    """
    records = _iter_leading_records(leading_text)
    try:
        record = next(records, None)
    except InvalidInput, MalformedInput, TooLarge:
        return _NATIVE_MEMBER_PATTERN.search(leading_text) is not None
    # The mistake may be in the first record. The text may end within any later one.
    with suppress(InvalidInput, MalformedInput, TooLarge):
        if any(map(_is_valid_scan, islice(records, _SAMPLED_RECORD_COUNT))):
            return True
    if not isinstance(record, dict):
        return not isinstance(record, list)
    if find3.is_record(record):
        return True
    location, signals = record.get("location"), record.get("signals")
    if isinstance(location, str) or _has_foreign_readings(signals):
        return False
    if record.keys() <= set(SurveyScan._fields):
        return True
    return "signals" in record and isinstance(location, dict) and not options.columns


def _iter_leading_records(leading_text: str) -> Iterator[Any]:
    """Yield the items of a top-level or `scans` array, or else the top-level objects."""
    for members in JsonStream(io.StringIO(leading_text)).iter_documents():
        fields = {}
        for name, value in members:
            if isinstance(value, Iterator):
                yield from value
                return
            fields[name] = value
        yield fields


def _is_valid_scan(record: Any) -> bool:
    try:
        parse_survey_scan(record)
    except InvalidInput:
        return False
    return True


def _has_foreign_readings(signals: Any) -> bool:
    """Return whether all of `signals` have other names in place of `bssid` or `rssi`."""
    return (
        isinstance(signals, list)
        and bool(signals)
        and all(
            isinstance(reading, dict)
            and not reading.keys() >= {"bssid", "rssi"}
            and not reading.keys() <= set(Reading.__struct_fields__)
            for reading in signals
        )
    )


def read_walk(members: JsonMembers, default_survey: str | None = None) -> Walk:
    """Validate the `members` of one walk object. `default_survey` applies if it has no `survey`."""
    fields: dict[str, Any] = {"survey": default_survey} if default_survey else {}
    scans: list[WalkScan] = []
    for name, value in members:
        if name is None:
            raise InvalidInput(
                'a walk must be an object: {"survey": ..., "waypoints": [...], "scans": [...]}'
            )
        if isinstance(value, Iterator):
            # Validate while streaming, because a validated scan takes far less memory than its JSON.
            scans = [
                validate_input(_WALK_SCAN_ADAPTER, raw_scan, f"scans[{index}]")
                for index, raw_scan in enumerate(islice(value, MAX_BATCH_SCANS + 1))
            ]
            if len(scans) > MAX_BATCH_SCANS:
                raise TooLarge(f"scans: a walk can have at most {MAX_BATCH_SCANS} scans; split it")
            value = []
        fields[name] = value
    walk = validate_input(_WALK_ADAPTER, fields)
    labels = {name: walk.get(name) for name in ("building", "floor", "room")}
    waypoints = [
        Waypoint(time_s, location.with_defaults(labels)) for time_s, location in walk.get("waypoints") or ()
    ]
    return Walk(waypoints, scans, walk["survey"], walk.get("device"), labels=Location(**labels))


def read_json_walks(file: BinaryIO, options: ReadOptions) -> Iterator[Walk]:
    """Yield one walk per top-level JSON value in `file`."""
    with open_text(file, options) as text:
        stream = JsonStream(text)
        for members in stream.iter_documents():
            try:
                yield read_walk(members, options.survey)
            except InvalidInput as error:
                raise InvalidInput(f"line {stream.line_number}: {error}") from None


def iter_batch_scans(members: JsonMembers, *, allow_bare_list: bool = False) -> Iterator[tuple[Any, str]]:
    """Yield (unvalidated scan, JSON path) for each item of `{"scans": [...]}`.

    Any other object is a single scan with an empty path. `allow_bare_list` also accepts a top-level array.
    """
    fields: dict[str | None, Any] = {}
    for name, value in members:
        fields[name] = value
        if name is None and not (allow_bare_list and isinstance(value, Iterator)):
            raise InvalidInput('scans: expected {"scans": [...]}')
        if name in ("scans", None):
            if not isinstance(value, Iterator):
                raise InvalidInput("scans: must be a list")
            if len(fields) == 1:
                yield from ((scan, f"scans[{index}]") for index, scan in enumerate(value))
            if len(fields) > 1 or next(members, None):
                raise InvalidInput("scans: must be the only field of a batch; set other fields in each scan")
            return
    yield fields, ""


def read_json_scans(
    file: BinaryIO, leading_text: str, options: ReadOptions, summary: ReadSummary
) -> NumberedScans:
    """Yield (line number, scan) from JSON or JSON Lines, converting FIND3 records. Sets `summary.format`."""
    iter_records = iter_line_records if is_json_lines(leading_text) else _iter_document_records
    with open_text(file, options) as text:
        for line_number, path, raw_scan in iter_records(text, summary):
            if find3.is_record(raw_scan):
                summary.format, raw_scan = "FIND3", find3.record_to_scan_json(raw_scan)
                if not (raw_scan["location"]["room"] or options.has_default_location):
                    summary.record_skipped("scans that name no room")
                    continue
            try:
                yield line_number, build_scan(raw_scan, options, path)
            except InvalidInput as error:
                hint = _format_scan_hint(raw_scan, options)
                raise InvalidInput(f"line {line_number}: {error}{hint}") from None


def _format_scan_hint(raw_scan: Any, options: ReadOptions) -> str:
    if not isinstance(raw_scan, dict) or "signals" not in raw_scan or raw_scan.keys() - SurveyScan._fields:
        return f"; expected a scan such as {_EXAMPLE_SCAN}"
    if "location" not in raw_scan and not options.has_default_location:
        return f"; if all scans have the same location, set it, as in {options.format_option('room', 'hall')}"
    return ""


def is_json_lines(leading_text: str) -> bool:
    """Return whether the first nonblank line is exactly one scan object."""
    line = leading_text.lstrip().partition("\n")[0].rstrip()
    is_complete_object = line.startswith("{") and line.endswith("}") and line.count("{") == line.count("}")
    return is_complete_object and not _MULTIPLE_SCANS_PATTERN.search(line)


def iter_line_records(text: TextIO, summary: ReadSummary) -> _ScanRecords:
    """Yield the value on each nonblank line of `text`. Sets `summary.format`."""
    for index, (line_number, line) in enumerate(iter_nonblank_lines(text)):
        summary.format = "jsonl" if index else "json"
        # `load_json` strips a byte order mark only from bytes. In concatenated files any line can have one.
        document = line.rstrip() if line.isascii() else line.rstrip().encode(errors="replace")
        try:
            yield line_number, "", load_json(document)
        except MalformedInput as error:
            message = f"line {line_number}: {error}".replace(" line 1 column", " column")
            raise MalformedInput(message) from None


def _iter_document_records(text: TextIO, summary: ReadSummary) -> _ScanRecords:
    stream = JsonStream(text)
    for index, members in enumerate(stream.iter_documents()):
        summary.format = "jsonl" if index else "json"
        for raw_scan, path in iter_batch_scans(members, allow_bare_list=True):
            yield stream.line_number, path, raw_scan

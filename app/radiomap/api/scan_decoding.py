"""Decodes scans from request bodies: one JSON scan, a batch `{"scans": [...]}`, or a scanner's raw output."""

import asyncio
from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from fastapi import Request

from radiomap.api.admission import read_body
from radiomap.domain.errors import InvalidInput, TooLarge
from radiomap.domain.limits import MAX_BATCH_READINGS, MAX_BATCH_SCANS, MAX_SMALL_BODY_BYTES, MEGABYTE
from radiomap.domain.scans.observation import Observation, QueryFields, build_observation, parse_observation
from radiomap.domain.scans.signals import WireReadings, signals_to_readings, split_readings
from radiomap.domain.validation import load_json
from radiomap.formats.json.scans import iter_batch_scans
from radiomap.formats.json.stream import iter_body_members
from radiomap.formats.scan_text import read_scan_text
from radiomap.formats.scanner_output import ScannerName, read_scan_id, read_scanner_output
from radiomap.positioning.survey.packing import pack_signals

# "auto" detects the format.
BodyFormat = Literal[ScannerName, "auto"]

# iw prints up to 3 KB for each of a shopping mall's 700 access points.
MAX_SCANNER_OUTPUT_BYTES = 4 * MEGABYTE
# Up to this many JSON values, allocating an object for each takes little memory.
_MAX_UNCOUNTED_VALUES = 500_000

# Only the readings are validated during decoding.
_FIELD_TYPES: dict[str, Any] = dict.fromkeys(QueryFields.__annotations__, Any) | {
    "signals": WireReadings | None
}
_EMPTY_OPTIONAL_FIELDS = dict.fromkeys(_FIELD_TYPES.keys() - {"signals"})
_decode_query_struct = msgspec.json.Decoder(
    msgspec.defstruct(
        "Query",
        [(name, field_type, None) for name, field_type in _FIELD_TYPES.items()],
        forbid_unknown_fields=True,
    )
).decode


class _SkippedObject(msgspec.Struct, gc=False):
    pass


class _BatchOutline(msgspec.Struct, forbid_unknown_fields=True):
    scans: list[_SkippedObject]


class _RawBatch(msgspec.Struct, forbid_unknown_fields=True):
    scans: list[msgspec.Raw]


def decode_observation(document: bytes | msgspec.Raw, json_path: str = "") -> Observation:
    """Decode JSON text to the same result as `parse_observation`, without allocating a dict per reading.

    Frequencies are retained only if the scan names a device, since no other scan can be stored.
    `json_path` prefixes the field names in error messages.
    """
    try:
        fields = msgspec.structs.asdict(_decode_query_struct(document))
        readings, has_device = fields.pop("signals"), fields["device"] is not None
        signals = None if readings is None else pack_signals(*split_readings(readings, has_device))
    except ValueError, RecursionError:
        # The general parser names the invalid field, and accepts a byte order mark.
        return parse_observation(load_json(bytes(document)), json_path)
    if signals and fields == _EMPTY_OPTIONAL_FIELDS:
        return Observation(signals)
    return build_observation(signals, fields, json_path)


def decode_batch_observations(body: bytes, *, require_time: bool) -> Iterator[Observation]:
    """Yield the queries of a batch, within the batch limits. `require_time` makes `measured_at` mandatory."""
    item_count = 0
    for query, json_path in _iter_batch_observations(body):
        if require_time and query.measured_at is None:
            raise InvalidInput(f"{json_path}.measured_at: is required for each scan of a path")
        item_count += len(query.signals.rssi if query.signals else ()) + len(query.steps or ())
        if item_count > MAX_BATCH_READINGS:
            raise TooLarge(f"scans: a batch holds at most {MAX_BATCH_READINGS:,} readings and steps")
        yield query


def _iter_batch_observations(body: bytes) -> Iterator[tuple[Observation, str]]:
    if documents := _split_batch(body):
        for index, document in enumerate(documents):
            yield decode_observation(document, json_path := f"scans[{index}]"), json_path
    else:
        yield from (
            (parse_observation(item, json_path), json_path) for item, json_path in iter_batch_items(body)
        )


def _split_batch(body: bytes) -> list[msgspec.Raw]:
    """Return each scan's JSON text, or [] for an invalid batch, which `iter_batch_items` diagnoses."""
    try:
        if body.count(b",") > _MAX_UNCOUNTED_VALUES and not _is_within_scan_limit(body):
            return []
        documents = msgspec.json.decode(body, type=_RawBatch).scans
    except ValueError, RecursionError:
        return []
    if len(documents) > MAX_BATCH_SCANS:
        return []
    return documents if max(map(len, documents), default=0) <= MAX_SMALL_BODY_BYTES else []


def _is_within_scan_limit(body: bytes) -> bool:
    """Count the scans without allocating an object per value: an invalid body may have tens of millions."""
    return (
        body.count(b"{") <= MAX_BATCH_READINGS + MAX_BATCH_SCANS
        and len(msgspec.json.decode(body, type=_BatchOutline).scans) <= MAX_BATCH_SCANS
    )


def iter_batch_items(body: bytes, *, allow_single_scan: bool = False) -> Iterator[tuple[Any, str]]:
    """Yield each scan's parsed JSON and its path for error messages, such as `scans[3]`, incrementally."""
    for index, (item, json_path) in enumerate(iter_batch_scans(iter_body_members(body))):
        if index == MAX_BATCH_SCANS:
            raise TooLarge(f"scans: a batch holds at most {MAX_BATCH_SCANS} scans")
        if not json_path and not allow_single_scan:
            raise InvalidInput('scans: the body must be {"scans": [...]}')
        yield item, json_path


async def read_scanner_body(
    request: Request, scanner: BodyFormat, fields: dict[str, Any]
) -> tuple[dict[str, Any], int | None]:
    """Parse the body as `scanner`'s output. Return it with `fields` as an unvalidated scan, and its id."""
    output = await read_body(request, MAX_SCANNER_OUTPUT_BYTES)
    signals, scan_id = await asyncio.to_thread(
        lambda: (
            read_scan_text(output)
            if scanner == "auto"
            else (read_scanner_output(output, scanner), read_scan_id(output, scanner))
        )
    )
    return {**fields, "signals": signals_to_readings(signals)}, scan_id

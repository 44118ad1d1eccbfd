"""Incremental JSON parser that decodes one scan at a time, so that memory use is bounded."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import ijson

from radiomap.domain.errors import MalformedInput, RadiomapError, TooLarge
from radiomap.domain.limits import MAX_SMALL_BODY_BYTES
from radiomap.domain.validation import load_json, make_field_error, sanitize_text
from radiomap.formats.options import ReadOptions
from radiomap.formats.source import MAX_RECORD_LENGTH, open_text

# The (name, value) pairs of a JSON object. A document that is not an object is one pair with the name None.
# A `scans` array or top-level array is an iterator, which must be exhausted before the next pair is read.
JsonMembers = Iterator[tuple[str | None, Any]]

MAX_DEPTH = 200
_CHUNK_LENGTH = 16_384
_CONTAINER_START_EVENTS = frozenset({"start_map", "start_array"})
# Matches ijson's error message, which quotes the text around the error.
_NON_FINITE_PATTERN = re.compile(r"[:,\[]\s*-?(NaN|Infinity)\b|error: .* overflow")


def iter_body_members(body: bytes) -> JsonMembers:
    """Yield the members of the JSON request `body`.

    A body above `MAX_SMALL_BODY_BYTES` is streamed, because its parsed form can take 25 times its size.
    """
    if len(body) <= MAX_SMALL_BODY_BYTES:
        yield from iter_members(load_json(body))
        return
    with open_text(io.BytesIO(body), ReadOptions(wording="http"), "surrogateescape") as text:
        yield from JsonStream(text).read_single_document()


def iter_members(value: object) -> JsonMembers:
    """Yield the members of the already parsed `value`, in the same form as `JsonStream`."""
    for name, member in value.items() if isinstance(value, dict) else [(None, value)]:
        yield name, iter(member) if name in ("scans", None) and isinstance(member, list) else member


class JsonStream:
    """Builds JSON values from ijson's events, because ijson's own builder limits neither depth nor size.

    `line_number` is the 1-based line that the parser is reading.
    """

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._events: Iterator[tuple[str, Any]] = iter(())
        self._record_length = 0
        self._newline_count = 0
        self._path: list[str | int] = []
        self.line_number = 1

    def read(self, size: int) -> bytes:
        """File protocol for ijson. Returns at most one line per call, to keep `line_number` accurate."""
        chunk = self._text.readline(size)
        self.line_number = self._newline_count + 1
        self._newline_count += chunk.endswith("\n")
        if len(chunk) == _CHUNK_LENGTH and chunk.isspace():
            return b" "
        self._record_length += len(chunk)
        if self._record_length > MAX_RECORD_LENGTH:
            raise TooLarge(f"line {self.line_number}: a scan is longer than {MAX_RECORD_LENGTH:,} characters")
        return chunk.encode(errors="surrogateescape")

    def iter_documents(self) -> Iterator[JsonMembers]:
        """Yield the members of each of the concatenated top-level values in the text."""
        with self._translate_parser_errors():
            for event, value in self._start_parser(multiple_values=True):
                yield self._iter_document_members(event, value)

    def read_single_document(self) -> JsonMembers:
        """Yield the members of the only top-level value. Raises MalformedInput for trailing content."""
        with self._translate_parser_errors():
            for event, value in self._start_parser(multiple_values=False):
                yield from self._iter_document_members(event, value)

    def _start_parser(self, multiple_values: bool) -> Iterator[tuple[str, Any]]:
        self._events = ijson.basic_parse(self, _CHUNK_LENGTH, use_float=True, multiple_values=multiple_values)
        return self._events

    def _iter_document_members(self, event: str, value: Any) -> JsonMembers:
        self._record_length = 0
        if event != "start_map":
            yield None, self._iter_scans() if event == "start_array" else value
            return
        with self._translate_parser_errors():
            for event, name in self._events:
                if event == "end_map":
                    return
                self._path = [name]
                event, value = next(self._events)
                is_scans_array = name == "scans" and event == "start_array"
                yield name, self._iter_scans() if is_scans_array else self._build_value(event, value)

    def _iter_scans(self) -> Iterator[Any]:
        with self._translate_parser_errors():
            for index, (event, value) in enumerate(self._events):
                if event == "end_array":
                    return
                self._path, self._record_length = ["scans", index], 0
                yield self._build_value(event, value)

    def _build_value(self, event: str, value: Any) -> Any:
        if event not in _CONTAINER_START_EVENTS:
            return value
        events, path = self._events, self._path
        if len(path) > MAX_DEPTH:
            raise MalformedInput(
                f"line {self.line_number}: the JSON is nested deeper than {MAX_DEPTH} levels"
            )
        path.append(0)
        container: Any = {} if event == "start_map" else []
        for event, value in events:
            if event == "map_key":
                path[-1] = name = value
                event, value = next(events)
                container[name] = (
                    self._build_value(event, value) if event in _CONTAINER_START_EVENTS else value
                )
            elif event in ("end_map", "end_array"):
                break
            else:
                container.append(self._build_value(event, value))
                path[-1] = len(container)
        path.pop()
        return container

    @contextmanager
    def _translate_parser_errors(self) -> Iterator[None]:
        try:
            yield
        except ijson.JSONError as error:
            raise self._convert_parser_error(error) from None
        except UnicodeDecodeError as error:
            # ijson raises this for a lone surrogate escape (lead byte 0xED); `open_text` handles the rest.
            if error.object[error.start] != 0xED:
                raise
            raise MalformedInput(f"line {self.line_number}: not valid JSON: a lone surrogate") from None

    def _convert_parser_error(self, error: Exception) -> RadiomapError:
        message = error.args[0]
        text = message.decode(errors="replace") if isinstance(message, bytes) else str(message)
        if _NON_FINITE_PATTERN.search(text):
            return make_field_error(tuple(self._path), "must be a finite number")
        cause = text.partition("\n")[0].rpartition("error: ")[2]
        return MalformedInput(f"line {self.line_number}: not valid JSON: {sanitize_text(cause)}")

"""Field types and parsers shared by all inputs, and errors that name a field without echoing its value."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any

import orjson
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
)
from pydantic_core import from_json

from radiomap.domain.errors import InvalidInput, MalformedInput
from radiomap.domain.limits import MAX_LABEL_LENGTH

# Control characters, and lone surrogates, which no database can store.
UNPRINTABLE_PATTERN = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")
_MIN_TIMESTAMP, _MAX_TIMESTAMP = (datetime(year, 1, 1, tzinfo=UTC) for year in (1970, 2200))
# In seconds this is the year 5138, so a larger timestamp is in a smaller unit.
_MAX_EPOCH_S = 1e11
_PLAIN_SPACES = dict.fromkeys((0xA0, *range(0x2000, 0x200B), 0x202F, 0x205F), " ") | dict.fromkeys(
    (0x200B, 0x2060, 0xFEFF), ""
)


@lru_cache(maxsize=4096)
def _clean_text(text: str) -> str:
    label = unicodedata.normalize("NFC", text.strip()) if len(text) <= MAX_LABEL_LENGTH else text
    # NFC normalization can lengthen a label, and a stored label must be valid as input again.
    if len(label) > MAX_LABEL_LENGTH:
        raise ValueError(f"is longer than {MAX_LABEL_LENGTH} characters")
    if UNPRINTABLE_PATTERN.search(label):
        raise ValueError("contains a control character or a lone surrogate")
    return label


def normalize_label(name: str) -> str:
    """Return the case-folded form by which names and labels are compared."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name.casefold())


def normalize_spaces(label: str) -> str:
    """Return `label` with a plain space for each no-break or other wide one, and without zero-width ones."""
    return label if label.isascii() else label.translate(_PLAIN_SPACES).strip()


def parse_optional_label(value: object) -> str | None:
    """Convert `value` to a label: 2, 2.0 and " 2" all give "2". None and blank text give None.

    Raises ValueError for other types, non-finite numbers, control characters and excess length.
    """
    if value is None:
        return None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if type(value) not in (str, int, float) or (isinstance(value, float) and value - value != 0):
        raise ValueError("must be text or a finite number")
    return _clean_text(str(value)) or None


def parse_required_label(value: object) -> str:
    """As `parse_optional_label`, but raise ValueError instead of returning None."""
    label = parse_optional_label(value)
    if label is None:
        raise ValueError("must not be empty")
    return label


def _validate_timestamp(timestamp: datetime) -> datetime:
    """Assume UTC for a naive `timestamp`, and check its range."""
    timestamp = timestamp if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
    if not _MIN_TIMESTAMP <= timestamp < _MAX_TIMESTAMP:
        raise ValueError("must be between the years 1970 and 2200")
    return timestamp


def _parse_url_timestamp(value: object) -> object:
    """Require an ISO 8601 date: parsed as Unix time, `since=2027` would select every scan."""
    if isinstance(value, str) and not re.match(r"\d{4}-\d\d-\d\d", value):
        raise ValueError("must be a time such as 2027-01-02 or 2027-01-02T10:15:00Z")
    # URL decoding turns the unescaped "+" of a UTC offset into a space.
    return re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", value) if isinstance(value, str) else value


_TEXT_SCHEMA = {"type": "string", "maxLength": MAX_LABEL_LENGTH}
Label = Annotated[str, PlainValidator(parse_required_label), WithJsonSchema({**_TEXT_SCHEMA, "minLength": 1})]
OptionalLabel = Annotated[
    str | None,
    PlainValidator(parse_optional_label),
    WithJsonSchema({"anyOf": [_TEXT_SCHEMA, {"type": "number"}, {"type": "null"}]}),
]
FiniteNumber = Annotated[float, Field(strict=True, allow_inf_nan=False)]
Timestamp = Annotated[datetime, AfterValidator(_validate_timestamp)]
FilterTimestamp = Annotated[Timestamp, BeforeValidator(_parse_url_timestamp)]


def format_time(epoch_s: float) -> str:
    """Format the Unix time `epoch_s` as RFC 3339 in UTC, with the suffix "Z"."""
    return orjson.dumps(datetime.fromtimestamp(epoch_s, UTC), option=orjson.OPT_UTC_Z)[1:-1].decode()


def to_epoch_seconds(timestamp: float) -> float:
    """Convert a Unix `timestamp` in s, ms, µs or ns to seconds, inferring the unit from its size."""
    while _MAX_EPOCH_S <= timestamp < math.inf:
        timestamp /= 1000
    return timestamp


def sanitize_text(text: object) -> str:
    """Truncate user input to 80 characters and mask unprintable ones, for use in a message."""
    return UNPRINTABLE_PATTERN.sub("?", str(text)[:80])


def format_quoted_names(names: Sequence[str]) -> str:
    """Return the first 20 of `names`, sanitized and quoted, for use in a message."""
    return ", ".join(f"'{sanitize_text(name)}'" for name in names[:20])


def make_field_error(path: tuple[str | int, ...], cause: str, prefix: str = "") -> InvalidInput:
    """Build an error that reads `scans[3].location.x: cause`, where `prefix` is `scans[3]`."""
    segments = (
        f"[{segment}]" if isinstance(segment, int) else f".{sanitize_text(segment)}" for segment in path
    )
    return InvalidInput(f"{(prefix + ''.join(segments)).lstrip('.') or 'input'}: {cause}", path, cause)


def _convert_first_error(errors: Iterable[Mapping[str, Any]], prefix: str) -> InvalidInput:
    error = next(iter(errors))
    # A custom validator's error may have a `path` to the invalid item inside the field's value.
    path = (*error["loc"], *getattr(error.get("ctx", {}).get("error"), "path", ()))
    cause = "is not a known field" if error["type"] == "extra_forbidden" else error["msg"]
    return make_field_error(path, sanitize_message(cause), prefix)


def format_validation_error(errors: Iterable[Mapping[str, Any]]) -> str:
    """Format the first of pydantic's `errors` as `location.x: cause`."""
    return str(_convert_first_error(errors, ""))


def sanitize_message(message: str) -> str:
    """Remove pydantic's "Value error, " prefix from `message`, and mask unprintable characters."""
    return UNPRINTABLE_PATTERN.sub("?", message.removeprefix("Value error, "))


def validate_input[T](adapter: TypeAdapter[T], value: object, prefix: str = "") -> T:
    """Validate `value` with `adapter`. Raises `InvalidInput`, with `prefix` before the field's path."""
    try:
        validated: T = adapter.validator.validate_python(value)
    except ValidationError as error:
        raise _convert_first_error(error.errors(include_input=False), prefix) from None
    return validated


def load_json(document: bytes | str) -> Any:
    """Parse JSON, or raise `MalformedInput`. NaN is accepted so that validation can name its field."""
    try:
        return from_json(document if isinstance(document, str) else document.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise MalformedInput("not valid JSON: it is not UTF-8 text") from None
    except ValueError as error:
        raise MalformedInput(f"not valid JSON: {sanitize_message(str(error))}") from None

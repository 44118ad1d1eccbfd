"""Locale-tolerant parsers for the text of a cell: numbers, labels, dates and times.

They raise ValueError with a message that quotes the value; the caller adds the row and the column.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Container, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial

from dateutil import parser

from radiomap.domain.limits import MAX_LABEL_LENGTH
from radiomap.domain.scans.signals import MIN_RSSI_DBM
from radiomap.domain.validation import sanitize_text, to_epoch_seconds
from radiomap.formats.options import DateOrder

# Small negative numbers are more often floors or offsets than readings.
MAX_TYPICAL_RSSI_DBM = -20

_NULL_MARKERS = frozenset(
    {"", "-", "--", "?", "na", "n/a", "#n/a", "#nv", "<na>", "nan", "null", "none", "\\n"}
)
_PUNCTUATION_TABLE = str.maketrans(
    dict.fromkeys("−–\u2010\u2011\u2012\u2014", "-") | {"’": "'", "\u200b": None}
)
_UNIT_SUFFIX_PATTERN = re.compile(r" ?(dbm|db|mhz|ms|m|°)$")
_GROUPED_NUMBER_PATTERN = re.compile(r"[+-]?[1-9]\d{0,2}([,. '])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_AMBIGUOUS_NUMBER_PATTERN = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}")
_NUMBER_PATTERN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_INTEGRAL_FLOAT_PATTERN = re.compile(r"(-?\d+)[.,]0")
# Text that a spreadsheet would evaluate as a formula, or that `parse_numeric_label` would shorten.
_NEEDS_ESCAPE_PATTERN = re.compile(r"'*([=+\-@]|\d+[.,]0$)")
_MAX_NUMBER_LENGTH = 64


def _normalize_cell(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).translate(_PUNCTUATION_TABLE).strip().lower().lstrip("'")


def is_blank(cell: str) -> bool:
    """Return whether `cell` is empty or a null marker such as "NA" or "-"."""
    return _normalize_cell(cell) in _NULL_MARKERS


@lru_cache(maxsize=4096)
def parse_number(cell: str) -> float | None:
    """Parse `cell`, ignoring a unit suffix; None if blank. A single comma or point is a decimal separator."""
    text = _normalize_cell(cell)
    if text in _NULL_MARKERS:
        return None
    text = _UNIT_SUFFIX_PATTERN.sub("", text)
    if not _AMBIGUOUS_NUMBER_PATTERN.fullmatch(text) and (grouped := _GROUPED_NUMBER_PATTERN.fullmatch(text)):
        text = text.replace(grouped[1], "")
    text = text.replace(",", ".")
    if (
        len(text) > _MAX_NUMBER_LENGTH
        or not _NUMBER_PATTERN.fullmatch(text)
        or not math.isfinite(float(text))
    ):
        raise ValueError(f"'{sanitize_text(cell.strip())}' is not a number")
    return float(text)


@lru_cache(maxsize=4096)
def parse_rssi(cell: str) -> float | None:
    """Like `parse_number`, with a specific error for a percentage."""
    if "%" in cell:
        raise ValueError(f"RSSI must be in dBm, such as -67; '{sanitize_text(cell.strip())}' is a percentage")
    return parse_number(cell)


def try_parse_number(cell: str) -> float | None:
    """Like `parse_number`, but return None for invalid text. For detection; the second pass raises."""
    try:
        return parse_number(cell)
    except ValueError:
        return None


def is_typical_rssi(cell: str) -> bool:
    """Return whether `cell` is a number in the usual range of RSSI in dBm."""
    return MIN_RSSI_DBM <= (try_parse_number(cell) or 0) <= MAX_TYPICAL_RSSI_DBM


def is_row_number_sequence(values: Sequence[float | None]) -> bool:
    """Return whether three or more `values` count up from 0 or 1."""
    return len(values) > 2 and any(
        list(values) == list(range(start, start + len(values))) for start in (0, 1)
    )


def is_zero(cell: str) -> bool:
    """Return whether `cell` is the number 0 in any notation."""
    return try_parse_number(cell) == 0


def detect_decimal_separator(cell: str) -> str | None:
    """Return the decimal separator of `cell`, or None if it has none or is ambiguous, as 1,234 is."""
    text = _UNIT_SUFFIX_PATTERN.sub("", _normalize_cell(cell))
    separator = text[max(text.rfind("."), text.rfind(","), 0) :][:1]
    is_decimal = (
        separator in _NUMBER_SEPARATORS
        and text.count(separator) == 1
        and not _AMBIGUOUS_NUMBER_PATTERN.fullmatch(text)
    )
    return separator if is_decimal else None


def parse_localized_number(
    cell: str, decimal_separators: Container[str], thousands_separators: Container[str]
) -> float | None:
    """Like `parse_number`, but resolve the ambiguous forms 1,234 and 1.234 by the given separators.

    Raises ValueError if the separator is in neither `thousands_separators` nor `decimal_separators`.
    """
    ambiguous = _AMBIGUOUS_NUMBER_PATTERN.fullmatch(_UNIT_SUFFIX_PATTERN.sub("", _normalize_cell(cell)))
    if ambiguous and ambiguous[1] in thousands_separators:
        return parse_number(ambiguous[0].replace(ambiguous[1], ""))
    if ambiguous and ambiguous[1] not in decimal_separators:
        raise ValueError(
            f"the '{ambiguous[1]}' in '{ambiguous[0]}' may separate decimals or thousands; "
            "use one decimal separator throughout, and no thousands separator"
        )
    return parse_number(cell)


def parse_position_cell(cell: str) -> tuple[float, float] | None:
    """Parse two coordinates, as in "[2.5, 7.25]", "2,5; 7,25" or "POINT (2.5 7.25)"; None if blank.

    A third coordinate is a height, and is dropped.
    """
    if is_blank(cell):
        return None
    if len(cell) > MAX_LABEL_LENGTH:
        raise ValueError(f"is longer than {MAX_LABEL_LENGTH} characters, so it is not a pair of coordinates")
    text = _normalize_cell(cell).removeprefix("point").strip("()[] ")
    parts = re.split(r";" if ";" in text else r",? +" if " " in text else ",", text, maxsplit=3)
    match list(map(try_parse_number, parts)):
        case [float(first), float(second)] | [float(first), float(second), float()]:
            return first, second
    raise ValueError(f"'{sanitize_text(cell.strip())}' is not a pair of coordinates, such as [2.5, 7.25]")


def escape_label(label: str) -> str:
    """Prefix an apostrophe if `label` would not round-trip as text. Negative integers need no escape."""
    return "'" + label if _NEEDS_ESCAPE_PATTERN.match(label) and not re.fullmatch(r"-\d+", label) else label


def unescape_label(cell: str) -> str:
    """Remove the apostrophe that `escape_label` adds."""
    return cell[1:] if cell.startswith("'") and _NEEDS_ESCAPE_PATTERN.match(cell) else cell


def parse_numeric_label(cell: str) -> str:
    """Unescape `cell` and convert "2.0" to "2": pandas writes integers as floats in a column with nulls."""
    return match[1] if (match := _INTEGRAL_FLOAT_PATTERN.fullmatch(cell)) else unescape_label(cell)


_NUMBER_SEPARATORS = frozenset(".,")
# Values in these units do not have three decimals in practice, so 1,234 has a thousands separator.
_INTEGER_UNITS = ("mm", "ms", "mhz")


class NumberFormatDetector:
    """Infers the decimal and thousands separators of a sheet from its unambiguous cells.

    `delimiter` is the cell separator of delimited text, or None for a worksheet.
    """

    def __init__(self, delimiter: str | None) -> None:
        self._delimiter = delimiter
        # The numeric cells of a worksheet are converted to text with a decimal point.
        self._coordinate_separators: set[str] = set() if delimiter else {"."}
        self._other_separators: set[str] = set()

    def observe_cell(self, cell: str, *, is_coordinate: bool = False) -> None:
        """Record the decimal separator of `cell`. Evidence from coordinate columns takes precedence."""
        observed = self._coordinate_separators if is_coordinate else self._other_separators
        has_new_separator = ("." in cell and "." not in observed) or ("," in cell and "," not in observed)
        if has_new_separator and (separator := detect_decimal_separator(cell)):
            observed.add(separator)

    def make_parser(self, field: str, unit: str) -> Callable[[str], float | None]:
        """Return a cached parser for the column of `field` in `unit`. Call after observing all cells."""
        observed = self._coordinate_separators or self._other_separators
        # Spreadsheets delimit cells with semicolons in locales that have a decimal comma.
        has_semicolons = self._delimiter == ";"
        decimal_separators = observed or (_NUMBER_SEPARATORS if has_semicolons else {"."})
        thousands_separators: frozenset[str] = frozenset()
        if field in ("latitude", "longitude"):
            decimal_separators = _NUMBER_SEPARATORS
        elif unit in _INTEGER_UNITS:
            thousands_separators = _NUMBER_SEPARATORS - (observed or (set() if has_semicolons else {"."}))
        elif field not in ("x", "y"):
            decimal_separators = _NUMBER_SEPARATORS
        elif self._other_separators and not self._coordinate_separators:
            # Not if other coordinates have a decimal separator: among those, 1,234 may be a typo.
            thousands_separators = _NUMBER_SEPARATORS - self._other_separators
        return lru_cache(maxsize=4096)(
            partial(
                parse_localized_number,
                decimal_separators=decimal_separators,
                thousands_separators=thousands_separators,
            )
        )


_YEAR_LAST_PATTERN = re.compile(r"(?<![\d:./-])(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d)")
_CJK_DATE_PATTERN = re.compile(r"(\d{4})\s*[年년]\s*(\d{1,2})\s*[月월]\s*(\d{1,2})\s*[日일]")
_LEADING_YEAR_OR_MONTH_NAME_PATTERN = re.compile(r"^\D*\d{4}|[a-z]{3}", re.IGNORECASE)
_UNIX_TIME_PATTERN = re.compile(r"\d{9,19}([.,]\d+)?")
_COMPACT_DATE_PATTERN = re.compile(r"(19|20)\d{6}(\d{6})?")
# dateutil follows POSIX, where UTC+2 is two hours behind UTC. Users mean two hours ahead.
_UTC_PREFIX_PATTERN = re.compile(r"(?:UTC|GMT)\s*(?=[+-]\d)")
_MAX_TIME_LENGTH = 80
# Days since `_SERIAL_EPOCH`, for the years 2009 to 2036. Other numbers are more likely counters.
_SERIAL_DATE_PATTERN = re.compile(r"(4\d{4})(?:[.,](\d+))?")
_SERIAL_EPOCH = datetime(1899, 12, 30)
_DAY_FRACTION_PATTERN = re.compile(r"0[.,](\d{3,}|5|[27]5)")
_CLOCK_TIME_PATTERN = re.compile(r"(\d{1,2}) ?[.h] ?(\d\d)(?:\.(\d\d))?")
# With fewer decimals, a fraction of a day does not resolve milliseconds.
_MIN_MILLISECOND_DECIMALS = 8


class AmbiguousDateOrderError(ValueError):
    """Raised for a date such as 01/02/2024 when the date order is neither set nor detected."""


def detect_date_order(cell: str) -> DateOrder | None:
    """Return the order of a date whose day is above 12, or None if `cell` does not determine the order."""
    match = _YEAR_LAST_PATTERN.search(cell)
    # 24-01-02 can also be year-month-day.
    if not match or (match[2] == "-" and len(match[4]) == 2):
        return None
    first, second = int(match[1]), int(match[3])
    if first > 12 >= second:
        return "dmy"
    return "mdy" if second > 12 >= first else None


def _convert_day_fraction(decimals: str) -> timedelta:
    seconds = float(f"0.{decimals}") * 86_400
    return timedelta(seconds=round(seconds, 3 if len(decimals) >= _MIN_MILLISECOND_DECIMALS else 0))


def convert_serial_date(cell: str) -> str:
    """Return a spreadsheet's serial date, such as 46392.5, in ISO 8601, and any other `cell` unchanged."""
    if not (match := _SERIAL_DATE_PATTERN.fullmatch(cell)):
        return cell
    timestamp = _SERIAL_EPOCH + timedelta(days=int(match[1])) + _convert_day_fraction(match[2] or "")
    return timestamp.isoformat().removesuffix("T00:00:00")


def parse_time_of_day(cell: str) -> str | None:
    """Return 10:15, 10.15, 10h15 or a fraction of a day with colons; None if `cell` is no time of day."""
    text = cell.removesuffix("Uhr").rstrip()
    if ":" in text[1:3]:
        return text
    if match := _DAY_FRACTION_PATTERN.fullmatch(text):
        return (_SERIAL_EPOCH + _convert_day_fraction(match[1])).time().isoformat()
    match = _CLOCK_TIME_PATTERN.fullmatch(text)
    return ":".join(filter(None, match.groups())) if match else None


def parse_time_cell(cell: str, order: DateOrder | None) -> datetime | None:
    """Parse a Unix timestamp, an ISO 8601 time or a free-form date; None if `cell` is blank.

    `order` resolves dates such as 01/02/2024. The result is naive if the text has no UTC offset.
    """
    text = " ".join(cell.split())
    if is_blank(text):
        return None
    if _UNIX_TIME_PATTERN.fullmatch(text) and not _COMPACT_DATE_PATTERN.fullmatch(text):
        return datetime.fromtimestamp(to_epoch_seconds(float(text.replace(",", "."))), UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    year_first_text = _YEAR_LAST_PATTERN.sub(lambda match: _format_year_first(match, order), text, count=1)
    try:
        return _parse_free_form_time(_CJK_DATE_PATTERN.sub(r"\1-\2-\3 ", year_first_text))
    except ValueError, ArithmeticError:
        order_clause = f" in the order {order}" if order and year_first_text != text else ""
        raise ValueError(
            f"'{sanitize_text(text)}' is not a date{order_clause}; "
            "use a format such as 2027-01-31 14:05:00+01:00"
        ) from None


def _format_year_first(match: re.Match[str], order: DateOrder | None) -> str:
    first, second, year = int(match[1]), int(match[3]), int(match[4])
    if order is None and match[2] == ".":
        # No locale writes the month first with dots.
        order = "dmy"
    if order is None and first != second and min(first, second) <= 12:
        raise AmbiguousDateOrderError(f"'{match[0]}' is ambiguous: it can be day-first or month-first")
    day, month = (first, second) if order == "dmy" else (second, first)
    if month > 12:
        raise ValueError(f"'{match[0]}' is not a date in the order {order or 'dmy or mdy'}")
    if year < 100:
        year += 2000 if year < 70 else 1900
    return f"{year}-{month:02}-{day:02}"


def _parse_free_form_time(text: str) -> datetime:
    """dateutil takes missing components from a default, so parse with two to detect an incomplete date."""
    if len(text) > _MAX_TIME_LENGTH or not _LEADING_YEAR_OR_MONTH_NAME_PATTERN.search(text):
        raise ValueError(text)
    text = _UTC_PREFIX_PATTERN.sub("", text)
    parsed, parsed_with_other_default = (
        parser.parse(text, default=default, tzinfos=_get_utc_offset)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
    )
    if parsed != parsed_with_other_default:
        raise ValueError(text)
    parsed.utcoffset()  # Raises for an offset of a day or more.
    return parsed


def _get_utc_offset(name: str | None, offset: int | None) -> int | None:
    if name and offset is None:
        # Abbreviations such as CST and IST are ambiguous between time zones.
        raise ValueError(name)
    return offset

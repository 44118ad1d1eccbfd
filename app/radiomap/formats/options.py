"""Input options and output summary of the survey file reader."""

import math
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, cast, get_args
from urllib.parse import quote

from radiomap.domain.errors import InvalidInput

DateOrder = Literal["dmy", "mdy"]
NamedUnit = Literal["m", "cm", "mm", "km", "ft", "lat-lon", "lon-lat"]
# A number is a scale in meters per unit, as for the pixels of a floor plan.
CoordinateUnit = NamedUnit | float
ErrorStyle = Literal["python", "command", "http", "console"]

OPT_OUT_SKIP_REASON = "readings of networks named _nomap"
METERS_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "km": 1000.0, "ft": 0.3048}


@dataclass(frozen=True)
class ReadOptions:
    """Settings that cannot be detected from a file. The fields are the keywords of `read_survey`."""

    # Maps a column name in the file to a scan field, "access_point" or "ignore".
    columns: Mapping[str, str] = field(default_factory=dict)
    date_order: DateOrder | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None
    # Defaults for scans that lack the field.
    survey: str | None = None
    device: str | None = None
    building: str | None = None
    floor: str | None = None
    room: str | None = None
    x: float | None = None
    y: float | None = None
    latitude: float | None = None
    longitude: float | None = None
    # The unit of x and y in the file.
    unit: CoordinateUnit | None = None
    # The RSSI sentinel for an undetected access point. "none" disables sentinels; None detects them.
    not_heard: float | Literal["none"] | None = None
    no_header: bool = False
    # RSSI values are dBm without the minus sign.
    unsigned: bool = False
    # Disables the coordinate outlier check.
    keep_far: bool = False
    # The client whose option syntax error messages use.
    wording: ErrorStyle = "python"

    def __post_init__(self) -> None:
        # The library passes its keywords through unchecked.
        object.__setattr__(self, "unit", parse_unit_option(self.unit))

    @cached_property
    def defaults(self) -> dict[str, str | float]:
        """The scan field defaults that are set, by field name."""
        names = ("survey", "device", "building", "floor", "room", "x", "y", "latitude", "longitude")
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    @property
    def has_default_location(self) -> bool:
        """Whether the defaults include a room or coordinates."""
        return not self.defaults.keys().isdisjoint(("room", "x", "latitude"))

    def format_option(self, option: str, value: object = True) -> str:
        """Format `option` set to `value` in the syntax of the `wording` client, for an error message."""
        if self.wording == "python":
            return f"{option}={value!r}"
        if self.wording == "http":
            return f"{option}={'true' if value is True else quote(str(value), safe='=')}"
        if self.wording == "command":
            flag = "--" + option.replace("_", "-")
            return flag if value is True else f"{flag} {shlex.quote(str(value))}"
        label = option.replace("_", " ").capitalize()
        return f"“{label}”" if value is True else f"“{label}: {value}”"

    def format_column_options(self, columns: Mapping[str, str], **other_options: object) -> str:
        """Format `other_options`, followed by the mapping `columns`, as `format_option` does."""
        formatted_options = [self.format_option(option, value) for option, value in other_options.items()]
        if self.wording == "python":
            formatted_options.append(self.format_option("columns", dict(columns)))
        else:
            formatted_options += [
                self.format_option("column", f"{header}={name}") for header, name in columns.items()
            ]
        return {"command": " ", "http": "&"}.get(self.wording, ", ").join(formatted_options)


@dataclass
class ReadSummary:
    """Statistics of one file read. They are complete once the scan iterator is exhausted."""

    format: str = ""
    scans: int = 0
    readings: int = 0
    dropped_readings: int = 0
    empty_rows: int = 0
    first_empty_rows: list[int] = field(default_factory=list)
    columns: dict[str, str] = field(default_factory=dict)
    access_point_columns: int = 0
    ignored_columns: list[str] = field(default_factory=list)
    # The RSSI values that were treated as missing-value sentinels.
    not_heard: list[float] = field(default_factory=list)
    # Counts of skipped items by reason. The reasons are keys in HTTP responses and `--json` output.
    skipped: dict[str, int] = field(default_factory=dict)
    # Sentences about limitations of the scans that were read.
    warnings: list[str] = field(default_factory=list)

    def record_skipped(self, reason: str, count: int = 1) -> None:
        """Add `count` to `skipped[reason]`. A count of 0 creates no entry."""
        if count:
            self.skipped[reason] = self.skipped.get(reason, 0) + count


def parse_column_pairs(pairs: Iterable[str]) -> dict[str, str]:
    """Parse `HEADER=FIELD` strings into `ReadOptions.columns`, splitting each at its last "="."""
    columns = {}
    for pair in pairs:
        header, _, name = pair.rpartition("=")
        if not header.strip() or not name.strip():
            raise InvalidInput(f"column: {pair[:80]!r} must have the form HEADER=FIELD")
        columns[header.strip()] = name.strip()
    return columns


def parse_unit_option(value: str | float | None) -> CoordinateUnit | None:
    """Parse `value` as `ReadOptions.unit`: a unit name or a positive number. None passes through."""
    if value is None:
        return None
    text = str(value).strip().lower()
    if text in get_args(NamedUnit):
        return cast(NamedUnit, text)
    with suppress(ValueError):
        if 0 < (meters_per_unit := float(text.replace(",", "."))) < math.inf:
            return meters_per_unit
    raise InvalidInput(
        f"unit: must be one of {', '.join(get_args(NamedUnit))}, or a positive number of meters per unit, "
        f"such as 0.05; got {text[:80]!r}"
    )


def parse_sentinel_option(text: str | None) -> float | Literal["none"] | None:
    """Parse `text` as `ReadOptions.not_heard`: a finite number or "none". None passes through."""
    if text is None:
        return None
    if text.strip().lower() == "none":
        return "none"
    with suppress(ValueError):
        if math.isfinite(value := float(text.replace("−", "-"))):
            return value
    raise InvalidInput(f"not_heard: must be a number such as -100, or none; got {text[:80]!r}")

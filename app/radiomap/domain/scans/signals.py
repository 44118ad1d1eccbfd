"""The readings of one scan: validation, normalization and serialization.

JSON has two shapes, `{"AP": RSSI}` and a list of `Reading`; URLs have `AP:RSSI,AP:RSSI`. Readings are most of
every request, so msgspec validates them: it is several times faster than pydantic.
"""

import math
import re
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any, NamedTuple, cast

import msgspec
from msgspec import Meta, Struct
from pydantic import PlainValidator, WithJsonSchema

from radiomap.domain.errors import InvalidInput
from radiomap.domain.limits import MAX_AGE_MS, MAX_RANGE_M, MAX_READINGS
from radiomap.domain.scans.access_point import (
    PLACEHOLDER_MAC_ADDRESSES,
    is_opted_out,
    may_contain_opt_out,
    normalize_access_point_names,
)
from radiomap.domain.validation import sanitize_text

# For a reading without a strength. The estimator recognizes equal values, and is calibrated for this one.
DEFAULT_RSSI_DBM = -80.0
_FiniteFloat = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
# Parses a msgspec error such as "Expected `float`, got `str` - at `$[0][3].rssi`".
_MSGSPEC_ERROR_PATTERN = re.compile(
    r"(?P<cause>.*?)(?: - at `\$\[0\](?:\[(?P<index>\d+)\])?(?:\.(?P<field>\w+))?.*)?", re.DOTALL
)


class Reading(Struct, gc=False):
    """One access point in one scan: dBm, milliseconds since its detection, MHz, and its RTT range."""

    bssid: str
    rssi: _FiniteFloat
    age_ms: Annotated[float, Meta(ge=0, le=MAX_AGE_MS)] | None = None
    frequency: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    distance_m: Annotated[float, Meta(ge=-MAX_RANGE_M, le=MAX_RANGE_M)] | None = None
    ssid: Annotated[Any, Meta(description="Not stored. A name that ends in `_nomap` drops the reading.")] = (
        None
    )


WireReadings = (
    Annotated[dict[str, _FiniteFloat], Meta(max_length=MAX_READINGS)]
    | Annotated[list[Reading], Meta(max_length=MAX_READINGS)]
)


class _ReadingsWrapper(Struct, array_like=True):
    """msgspec caches the type information of a struct, but analyzes a bare union on every call."""

    readings: WireReadings


class InvalidReadingError(ValueError):
    """A reading is invalid. `path` locates the value within the scan's signals."""

    def __init__(self, cause: str, *path: str | int) -> None:
        super().__init__(cause)
        self.path = path


def validate_readings(value: object) -> WireReadings:
    """Validate decoded JSON as either shape of readings. Raises ValueError."""
    try:
        return msgspec.convert((value,), _ReadingsWrapper).readings
    except msgspec.ValidationError as error:
        raise _convert_msgspec_error(str(error), value) from None


def _convert_msgspec_error(message: str, value: Any) -> ValueError:
    """Convert msgspec's `message` about `value` to an error that locates the invalid reading."""
    if not isinstance(value, dict | list):
        return ValueError('must be {"AP": RSSI} or a list of readings')
    if len(value) > MAX_READINGS:
        return ValueError(f"a scan may have at most {MAX_READINGS} readings, got {len(value)}")
    if isinstance(value, dict):
        # msgspec's message does not name the key.
        name = next(name for name, rssi in value.items() if not _are_readings_valid({name: rssi}))
        return InvalidReadingError("must be a finite number with a string key", name)
    cause, index, field = cast(re.Match[str], _MSGSPEC_ERROR_PATTERN.fullmatch(message)).groups()
    if missing := re.search(r"required field `(\w+)`", cause):
        return InvalidReadingError("is required", int(index), missing[1])
    if field is None:
        return InvalidReadingError("must be an object with bssid and rssi", int(index))
    field_value = value[int(index)][field]
    if field == "bssid":
        cause = "must be text"
    elif not (type(field_value) in (int, float) and abs(field_value) < math.inf):
        cause = "must be a finite number"
    return InvalidReadingError(cause.replace("Expected `float`", "must be"), int(index), field)


def _are_readings_valid(value: object) -> bool:
    try:
        msgspec.convert(value, WireReadings)
    except msgspec.ValidationError:
        return False
    return True


def build_readings_schema() -> dict[str, Any]:
    """Return the JSON Schema of `WireReadings`, with `Reading` inlined so that it can be embedded."""
    schema = msgspec.json.schema(WireReadings)
    reading = schema.pop("$defs")["Reading"]
    return {"anyOf": [shape | {"items": reading} if "items" in shape else shape for shape in schema["anyOf"]]}


# Far below any receiver's noise floor; drivers use -127 and less for "unknown".
MIN_RSSI_DBM = -126.0
MAX_RSSI_DBM = 0.0


class DiscardedReading(NamedTuple):
    """A reading removed from a scan, with a `reason` such as "placeholder" or "repeated"."""

    access_point: str
    reason: str


class Signals(NamedTuple):
    """Normalized readings as parallel sequences, with one entry per distinct access point.

    `rssi` is in dBm, `frequencies` in MHz, and `distances_m` are round-trip-time ranges. An optional sequence
    is None if no reading has a value.
    """

    access_points: Sequence[str]
    rssi: Sequence[float]
    ages_ms: Sequence[float | None] | None = None
    frequencies: Sequence[float | None] | None = None
    discarded: tuple[DiscardedReading, ...] = ()
    distances_m: Sequence[float | None] | None = None

    def select_readings(self, indices: Sequence[int], discarded: tuple[DiscardedReading, ...]) -> Signals:
        """Return only the readings at `indices`, with `discarded` as the record of the others."""

        def select_values(values: Sequence[Any] | None) -> Sequence[Any] | None:
            return collapse_missing_values(values and [values[index] for index in indices])

        return Signals(
            [self.access_points[index] for index in indices],
            [self.rssi[index] for index in indices],
            select_values(self.ages_ms),
            select_values(self.frequencies),
            discarded,
            select_values(self.distances_m),
        )


def make_signals(
    names: Sequence[str],
    rssi: Sequence[float],
    ages_ms: Sequence[float | None] | None = None,
    frequencies: Sequence[float | None] | None = None,
    distances_m: Sequence[float | None] | None = None,
) -> Signals:
    """Build `Signals` from parallel sequences, normalizing `names` and dropping unusable readings.

    Raises ValueError for too many readings, an invalid name, or `rssi` that is not in dBm.
    """
    if len(rssi) > MAX_READINGS:
        raise ValueError(f"a scan may have at most {MAX_READINGS} readings, got {len(rssi)}")
    access_points = normalize_access_point_names(names)
    signals = Signals(
        access_points,
        rssi,
        collapse_missing_values(ages_ms),
        collapse_missing_values(frequencies),
        (),
        collapse_missing_values(distances_m),
    )
    distinct_names = set(access_points)
    # Faster than min() plus max(), because most scans arrive sorted.
    sorted_rssi = sorted(rssi)
    if not rssi or (
        len(distinct_names) == len(rssi)
        and sorted_rssi[0] >= MIN_RSSI_DBM
        and sorted_rssi[-1] < MAX_RSSI_DBM
        and distinct_names.isdisjoint(PLACEHOLDER_MAC_ADDRESSES)
    ):
        return signals
    if not any(MIN_RSSI_DBM <= value < MAX_RSSI_DBM for value in rssi) and max(rssi) >= 0:
        raise ValueError("RSSI must be in dBm, such as -67; these values look like percentages")
    return _drop_unusable_readings(signals)


def collapse_missing_values(values: Sequence[float | None] | None) -> Sequence[float | None] | None:
    """Return `values`, or None if it is empty or contains only None."""
    return values if values and (values[0] is not None or values.count(None) < len(values)) else None


def _drop_unusable_readings(signals: Signals) -> Signals:
    """Drop placeholders and out-of-range RSSI. Of duplicates, keep the newest, then the strongest."""
    names, rssi, ages = signals[:3]
    index_by_name: dict[str, int] = {}
    dropped = []

    def rank_reading(index: int) -> tuple[float, float]:
        return -((ages and ages[index]) or 0), rssi[index]

    for index, name in enumerate(names):
        if name in PLACEHOLDER_MAC_ADDRESSES:
            dropped.append(DiscardedReading(name, "placeholder"))
        elif not MIN_RSSI_DBM <= rssi[index] <= MAX_RSSI_DBM:
            dropped.append(DiscardedReading(name, "impossible_rssi"))
        elif name in index_by_name:
            dropped.append(DiscardedReading(name, "repeated"))
            index_by_name[name] = max(index_by_name[name], index, key=rank_reading)
        else:
            index_by_name[name] = index
    return signals.select_readings(list(index_by_name.values()), tuple(dropped))


def split_readings(readings: WireReadings, with_frequencies: bool = True) -> tuple[list[Any], ...]:
    """Return the arguments of `make_signals` for `readings`, omitting networks that opt out."""
    if isinstance(readings, dict):
        return list(readings), list(readings.values())
    # One pass finds the readings with either of the rare fields.
    annotated = [reading for reading in readings if reading.ssid or reading.distance_m is not None]
    has_ranges = bool([reading for reading in annotated if reading.distance_m is not None])
    if may_contain_opt_out([reading.ssid for reading in annotated if reading.ssid]):
        readings = [reading for reading in readings if not is_opted_out(reading.ssid)]
    return (
        [reading.bssid for reading in readings],
        [reading.rssi for reading in readings],
        [reading.age_ms for reading in readings],
        [reading.frequency for reading in readings] if with_frequencies else [],
        [reading.distance_m for reading in readings] if has_ranges else [],
    )


def readings_to_signals(readings: WireReadings) -> Signals:
    """Normalize validated `readings` with `make_signals`."""
    return make_signals(*split_readings(readings))


# Accepts either JSON shape, and validates to `Signals`.
WireSignals = Annotated[
    Signals,
    PlainValidator(lambda value: readings_to_signals(validate_readings(value))),
    WithJsonSchema(build_readings_schema()),
]


def parse_signal_pairs(text: str, factory: Callable[..., Signals] = make_signals) -> Signals:
    """Parse the URL form `AP:RSSI,AP:RSSI@AGE_MS`. Raises `InvalidInput`.

    `factory(names, rssi, ages_ms)` builds the result.
    """
    names = []
    rssi = []
    ages: list[float | None] | None = [] if "@" in text else None
    for pair in filter(None, text.split(",")):
        name, _, value = pair.rpartition(":")
        names.append(name)
        try:
            if ages is not None:
                value, has_age, age = value.partition("@")
                ages.append(float(age) if has_age else None)
            rssi.append(float(value))
        except ValueError:
            raise InvalidInput(f"signals: '{sanitize_text(pair)}' is not AP:RSSI or AP:RSSI@AGE_MS") from None
    if not math.isfinite(sum(rssi)):
        raise InvalidInput("signals: each RSSI must be a finite number")
    if ages and not all(0 <= age <= MAX_AGE_MS for age in ages if age):
        raise InvalidInput(f"signals: AGE_MS must be between 0 and {MAX_AGE_MS:g} milliseconds")
    try:
        return factory(names, rssi, ages)
    except ValueError as error:
        raise InvalidInput(f"signals: {error}") from None


def _narrow_to_int(number: float) -> float:
    """Return a whole `number` as an int, so that JSON has -60 instead of -60.0."""
    integer = int(number)
    return integer if integer == number else number


def signals_to_readings(signals: Signals) -> list[dict[str, Any]]:
    """Serialize `signals` in the list shape, omitting missing values."""
    readings: list[dict[str, Any]] = [
        {"bssid": name, "rssi": _narrow_to_int(rssi)}
        for name, rssi in zip(signals.access_points, signals.rssi, strict=True)
    ]
    optional_fields = {
        "age_ms": signals.ages_ms,
        "frequency": signals.frequencies,
        "distance_m": signals.distances_m,
    }
    for field, values in optional_fields.items():
        for reading, value in zip(readings, values or (), strict=False):
            if value is not None:
                reading[field] = _narrow_to_int(value)
    return readings


def signals_to_json(signals: Signals) -> dict[str, float] | list[dict[str, Any]]:
    """Serialize `signals` as `{"AP": RSSI}`, or as a list if a reading has more than its RSSI."""
    if signals.ages_ms or signals.frequencies or signals.distances_m:
        return signals_to_readings(signals)
    return dict(zip(signals.access_points, map(_narrow_to_int, signals.rssi), strict=True))

"""Conversion of an unvalidated scan in its JSON shape to a `SurveyScan`, with `ReadOptions` applied."""

from collections.abc import Iterator
from typing import Any

from radiomap.domain.errors import InvalidInput
from radiomap.domain.scans.scan import EmptyScanError, SurveyScan, parse_survey_scan
from radiomap.domain.sites.location import Location
from radiomap.formats.options import ReadOptions

# Pairs of a 1-based row or line number and its scan, or None if it has no usable reading.
NumberedScans = Iterator[tuple[int, SurveyScan | None]]

# Public data sets use 100 for an access point that was not detected.
DEFAULT_SENTINEL_DBM = 100.0

COORDINATE_FIELDS = ("x", "y", "latitude", "longitude")


def build_scan(raw_scan: Any, options: ReadOptions, path_prefix: str = "") -> SurveyScan | None:
    """Apply the defaults and RSSI conventions of `options` to `raw_scan`, and validate it.

    Returns None if no reading is usable. `path_prefix`, such as `scans[3]`, precedes field paths in errors.
    """
    if isinstance(raw_scan, dict):
        if options.defaults:
            raw_scan = _apply_defaults(raw_scan, options)
        if options.unsigned or isinstance(options.not_heard, float | int):
            raw_scan = raw_scan | {"signals": _convert_signals_to_dbm(raw_scan.get("signals"), options)}
    try:
        return parse_survey_scan(raw_scan, path_prefix)
    except EmptyScanError:
        return None
    except InvalidInput as error:
        is_signals_error = error.path == ("signals",) and "signals" in raw_scan
        rssi_values = _extract_rssi_values(raw_scan["signals"]) if is_signals_error else []
        if not rssi_values or min(rssi_values) < 0:
            raise
        if set(rssi_values) <= {0, DEFAULT_SENTINEL_DBM}:
            return None
        hint = f"; {format_unsigned_hint(options)}"
        raise InvalidInput(f"{error}{hint}", error.path, error.cause + hint) from None


def format_unsigned_hint(options: ReadOptions) -> str:
    """Return the clause of an error message that suggests the `unsigned` option."""
    return f"if the values are dBm without the minus sign, set {options.format_option('unsigned')}"


def convert_to_dbm(value: float, options: ReadOptions) -> float | None:
    """Return `value` in dBm, negated if `options.unsigned`, or None if it is a positive sentinel."""
    if value == DEFAULT_SENTINEL_DBM or (value > 0 and value == options.not_heard):
        return None
    return 0 - abs(value) if options.unsigned else value


def _apply_defaults(raw_scan: dict[str, Any], options: ReadOptions) -> dict[str, Any]:
    """Return a copy with empty fields filled in. Default coordinates never mix with the scan's own."""
    location = raw_scan.get("location") or {}
    if not isinstance(location, dict):
        return raw_scan
    raw_scan = raw_scan | {"location": (location := dict(location))}
    has_coordinates = any(location.get(name) is not None for name in COORDINATE_FIELDS)
    for name, value in options.defaults.items():
        fields = location if name in Location._fields else raw_scan
        if fields.get(name) in (None, "") and not (has_coordinates and name in COORDINATE_FIELDS):
            fields[name] = value
    return raw_scan


def _extract_rssi_values(signals: Any) -> list[float]:
    values: list[Any]
    if isinstance(signals, list):
        values = [reading.get("rssi") for reading in signals if isinstance(reading, dict)]
    else:
        values = list(signals.values()) if isinstance(signals, dict) else []
    return [value for value in values if type(value) in (int, float)]


def _convert_signals_to_dbm(signals: Any, options: ReadOptions) -> Any:
    """Values of an unexpected type pass through unchanged, so that validation reports them."""

    def convert_rssi(value: Any) -> Any:
        if type(value) not in (int, float):
            return value
        dbm = convert_to_dbm(value, options)
        return DEFAULT_SENTINEL_DBM if dbm is None else dbm

    if isinstance(signals, dict):
        return {name: convert_rssi(value) for name, value in signals.items()}
    if isinstance(signals, list):
        return [
            reading | {"rssi": convert_rssi(reading.get("rssi"))} if isinstance(reading, dict) else reading
            for reading in signals
        ]
    return signals

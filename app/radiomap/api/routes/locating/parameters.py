"""Parses and documents the query string of the locate routes, without FastAPI, which is slower."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal, get_args
from urllib.parse import unquote_plus

from pydantic import BaseModel, Field, TypeAdapter

from radiomap.api.scan_decoding import BodyFormat
from radiomap.domain.errors import InvalidInput
from radiomap.domain.limits import MAX_CLASSIC_K
from radiomap.domain.scans.observation import Observation, parse_observation
from radiomap.domain.scans.signals import parse_signal_pairs
from radiomap.domain.validation import sanitize_text, validate_input
from radiomap.positioning.estimator import LocateOptions
from radiomap.positioning.survey.packing import pack_signals
from radiomap.services.maps.locating import DEFAULT_REQUEST_OPTIONS, LocateRequestOptions

_SCAN_PARAMETERS = {
    "signals": "`AP:RSSI,AP:RSSI`, in dBm. `AP:RSSI@AGE_MS` adds a reading's age.",
    "track": "The token from the previous fix.",
    "device": "Record this fix as that device's last. Needs the `report` scope.",
    "measured_at": "When the scan was taken; now, if absent.",
}


class _OptionFields(BaseModel):
    min_revision: int = Field(0, ge=0, description="Wait until the radio map holds that write.")
    settled: bool = Field(
        False, description="Also wait for the calibration of radii, confidences and refusals."
    )
    best_effort: bool = Field(False, description="Guess whenever one surveyed access point is heard.")
    explain: bool = Field(
        False, description="Add the neighbours, and the readings used and ignored. Needs `read`."
    )
    trial: bool = Field(False, description="Leave the scan out of the counts that map health rests on.")
    method: Literal["default", "classic"] = Field("default", description="`classic` is exact textbook kNN.")
    k: int = Field(3, ge=1, le=MAX_CLASSIC_K, description="The neighbours of `method=classic`.")


_OPTION_FIELDS_ADAPTER = TypeAdapter(_OptionFields)
_OPTION_NAMES = tuple(_OptionFields.model_fields)
_BODY_FORMAT_ADAPTER: TypeAdapter[Any] = TypeAdapter(BodyFormat)
# The fields of a scan that are parameters when the body is a scanner's raw output.
_SCANNER_PARAMETERS = ("device", "track", "measured_at")


def parse_query_string(query_string: bytes) -> dict[str, str]:
    """Return the percent-decoded parameters by name. A repeated parameter is rejected."""
    fields: dict[str, str] = {}
    text = query_string.decode(errors="replace")
    if "%" in text:
        # General unquoting is slow, and most clients escape each colon and comma.
        text = text.replace("%3A", ":").replace("%2C", ",").replace("%40", "@")
    for pair in filter(None, text.split("&")):
        name, _, value = pair.partition("=")
        if name in fields:
            raise InvalidInput(f"{sanitize_text(name)}: give this parameter once")
        # Invalid UTF-8 becomes lone surrogates, which each field's validator rejects by name.
        fields[name] = (
            unquote_plus(value, errors="surrogateescape") if "%" in value or "+" in value else value
        )
    return fields


def pop_geojson_flag(fields: dict[str, str]) -> bool:
    """Remove `format=geojson` from `fields`, and return whether it was present."""
    return fields.get("format") == "geojson" and bool(fields.pop("format"))


def pop_query(fields: dict[str, str]) -> Observation:
    """Remove the scan's parameters from `fields`, and return them as a query."""
    if "signals" not in fields:
        raise InvalidInput("signals: this parameter is required, as AP:RSSI,AP:RSSI")
    signals = parse_signal_pairs(fields.pop("signals"), pack_signals)
    track = fields.pop("track", None)
    if "device" not in fields and "measured_at" not in fields:
        return Observation(signals, track=track)
    metadata = parse_observation(
        {"signals": {}, **{name: fields.pop(name, None) for name in ("device", "measured_at")}}
    )
    return Observation(signals, metadata.measured_at, track, metadata.device)


def pop_scanner_fields(fields: dict[str, str]) -> tuple[BodyFormat, dict[str, str]]:
    """Remove and return the scanner that `format` names, and the scan's fields that accompany it."""
    scanner = validate_input(_BODY_FORMAT_ADAPTER, fields.pop("format"), "format")
    return scanner, {name: fields.pop(name) for name in _SCANNER_PARAMETERS if name in fields}


def parse_options(fields: Mapping[str, str]) -> LocateRequestOptions:
    """Validate the parameters that remain after the `pop_` functions, all of which must be options."""
    if not fields:
        return DEFAULT_REQUEST_OPTIONS
    if misplaced := fields.keys() & _SCAN_PARAMETERS:
        raise InvalidInput(f"{min(misplaced)}: in a POST this belongs in the body")
    if unknown := fields.keys() - _OPTION_NAMES:
        raise InvalidInput(f"{sanitize_text(min(unknown))}: is not a parameter of this route")
    return _parse_option_values(*map(fields.get, _OPTION_NAMES))


@lru_cache(maxsize=256)
def _parse_option_values(*values: str | None) -> LocateRequestOptions:
    provided = {name: value for name, value in zip(_OPTION_NAMES, values, strict=True) if value is not None}
    fields = validate_input(_OPTION_FIELDS_ADAPTER, provided)
    if "k" in provided and fields.method != "classic":
        raise InvalidInput("k: requires method=classic")
    classic_k = fields.k if fields.method == "classic" else 0
    return LocateRequestOptions(
        fields.min_revision,
        fields.settled,
        LocateOptions(fields.best_effort, fields.explain, classic_k),
        fields.trial,
    )


def describe_parameters(
    *, with_scan: bool = False, with_scanners: bool = False, example: str = ""
) -> list[dict[str, Any]]:
    """Return a locate route's OpenAPI parameters, optionally with those of a scan or of scanner output."""
    string_schema = {"type": "string"}
    parameters: list[dict[str, Any]] = [
        {"name": "site", "in": "path", "required": True, "schema": string_schema, "example": "demo"}
    ]
    if with_scan:
        parameters += [
            {"name": name, "in": "query", "schema": string_schema, "description": description}
            for name, description in _SCAN_PARAMETERS.items()
        ]
        parameters[1] |= {"required": True, "example": example}
    format_schema = {"type": "string", "enum": ["geojson", *(get_args(BodyFormat) if with_scanners else ())]}
    format_description = "`geojson` answers in GeoJSON."
    if with_scanners:
        format_description += (
            " A scanner's name: the body is its raw output. `auto` detects the body's format."
        )
    parameters.append(
        {"name": "format", "in": "query", "schema": format_schema, "description": format_description}
    )
    if with_scanners:
        parameters += [
            {"name": name, "in": "query", "schema": string_schema, "description": "Only with `format`."}
            for name in _SCANNER_PARAMETERS
        ]
    for name, schema in _OptionFields.model_json_schema()["properties"].items():
        # Generated clients send a schema's default, and `k` without `method=classic` is rejected.
        default = schema.pop("default")
        description = f"{schema.pop('description')} Default: {str(default).lower()}."
        parameters.append({"name": name, "in": "query", "description": description, "schema": schema})
    return parameters

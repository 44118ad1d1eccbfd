"""Observations, which every input format is parsed into, and their validation."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict, cast

from pydantic import Field, TypeAdapter

from radiomap.domain.errors import InvalidInput
from radiomap.domain.scans.signals import Signals, WireSignals
from radiomap.domain.scans.step import Step, WireSteps
from radiomap.domain.validation import OptionalLabel, Timestamp, validate_input


class Observation(NamedTuple):
    """A validated scan to locate. `measured_at` is Unix time in seconds, and `track` a track token.

    If `signals` is None, `steps` alone advance the track by dead reckoning. `scan_id` is set by a scanner
    that identifies its scans, and is equal when it repeats one from its cache.
    """

    signals: Signals | None
    measured_at: float | None = None
    track: str | None = None
    device: str | None = None
    steps: Sequence[Step] | None = None
    scan_id: int | None = None


class QueryFields(TypedDict):
    """A scan to locate. `track` is the previous fix's token; `device` records this fix under that name.

    `steps` are those since the previous request: none says that the phone stood still. With them and a
    `track`, `signals` may be left out.
    """

    signals: NotRequired[WireSignals | None]
    measured_at: NotRequired[Timestamp | None]
    track: NotRequired[Annotated[str, Field(strict=True)] | None]
    device: NotRequired[OptionalLabel]
    steps: NotRequired[WireSteps | None]


_SIGNALS_ADAPTER: TypeAdapter[Any] = TypeAdapter(WireSignals)
_OBSERVATION_ADAPTER: TypeAdapter[Any] = TypeAdapter(QueryFields)


def parse_signals(value: object, prefix: str = "signals") -> Signals:
    """Validate readings in either JSON shape. `prefix` starts the field path in errors."""
    return cast(Signals, validate_input(_SIGNALS_ADAPTER, value, prefix))


def parse_observation(value: object, prefix: str = "") -> Observation:
    """Validate `value` as `QueryFields`. `prefix` starts the field path in errors."""
    fields = validate_input(_OBSERVATION_ADAPTER, value, prefix)
    return _make_observation(fields.get("signals"), fields, prefix)


def build_observation(signals: Signals | None, other_fields: dict[str, Any], prefix: str = "") -> Observation:
    """Build an observation from already validated `signals` and unvalidated `other_fields`."""
    return _make_observation(signals, validate_input(_OBSERVATION_ADAPTER, other_fields, prefix), prefix)


def _make_observation(signals: Signals | None, fields: dict[str, Any], prefix: str) -> Observation:
    measured_at, steps = fields.get("measured_at"), fields.get("steps")
    if signals is None and steps is None:
        raise InvalidInput(f"{prefix}.signals: is required unless `steps` is given".lstrip("."))
    return Observation(
        signals, measured_at and measured_at.timestamp(), fields.get("track"), fields.get("device"), steps
    )

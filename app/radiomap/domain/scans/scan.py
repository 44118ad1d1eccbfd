"""Survey scans: validation, content digests and label canonicalization.

Labels are compared case-insensitively. The first spelling seen is the canonical one.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

import orjson
from pydantic import AfterValidator, ConfigDict, TypeAdapter, with_config

from radiomap.domain.errors import InvalidInput
from radiomap.domain.scans.signals import Signals, WireSignals, signals_to_json
from radiomap.domain.scans.step import Step, WireSteps
from radiomap.domain.sites.location import (
    Location,
    LocationFields,
    Origin,
    OriginFields,
    WireLocation,
    make_partial_location,
)
from radiomap.domain.validation import (
    OptionalLabel,
    Timestamp,
    format_time,
    normalize_label,
    validate_input,
)


class SurveyScan(NamedTuple):
    """The readings measured at a location. `measured_at` is Unix time in seconds.

    In a walk without waypoints the location is not known, and the radio map estimates it. `steps` are then
    those since the walk's previous scan, or None if they were not counted.
    """

    location: Location
    signals: Signals
    id: str | None = None
    survey: str | None = None
    device: str | None = None
    measured_at: float | None = None
    steps: Sequence[Step] | None = None
    # Relates its degrees to the meters of other scans in its file. It is not stored with the scan.
    origin: Origin | None = None
    # Exempts it from the plausibility checks, so that an export imports back unchanged. Not stored either.
    skip_checks: bool = False

    @property
    def has_steps_field(self) -> bool:
        """Whether its JSON form has `steps`, which is what permits a location that is not known."""
        return self.steps is not None or not self.location.is_known

    def serialize_steps(self) -> list[dict[str, float]] | None:
        return None if self.steps is None else [step._asdict() for step in self.steps]

    def serialize_origin(self) -> dict[str, float] | None:
        return None if self.origin is None else OriginFields.model_validate(self.origin).model_dump()

    def to_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "id": self.id,
            "location": self.location.to_json(),
            "survey": self.survey,
            "device": self.device,
            "measured_at": None if self.measured_at is None else format_time(self.measured_at),
            "signals": signals_to_json(self.signals),
            "origin": self.serialize_origin(),
            "skip_checks": self.skip_checks or None,
        }
        fields = {name: value for name, value in fields.items() if value is not None}
        return fields | {"steps": self.serialize_steps()} if self.has_steps_field else fields

    def compute_digest(self) -> bytes:
        """Return a 16-byte BLAKE2b hash of the content, independent of `id` and of reading order.

        Digests are stored, and imports derive ids from them, so the hashed bytes are a storage format.
        """
        readings = sorted(zip(*filter(None, self.signals[:4]), strict=True))
        content: list[Any] = [tuple(self.location), self.survey, self.device, self.measured_at, readings]
        if self.signals.distances_m or self.steps is not None:
            ranges = sorted(zip(self.signals.access_points, self.signals.distances_m or (), strict=False))
            content += [ranges, self.steps and list(map(tuple, self.steps))]
        return blake2b(orjson.dumps(content), digest_size=16).digest()


def hash_readings(signals: Signals) -> str:
    """Hash `signals` without ages and frequencies, so that a scan and its cached repeats match."""
    return (
        SurveyScan(Location(), signals._replace(ages_ms=None, frequencies=None)).compute_digest()[:10].hex()
    )


@with_config(ConfigDict(extra="forbid"))
class SurveyScanFields(TypedDict):
    """What was heard at a known place. `survey` names the walk or batch.

    Only a scan of a walk without waypoints needs no coordinates or room. It has `measured_at` and `steps`,
    which is null if they were not counted. `origin` becomes that of a site which has none. `skip_checks`
    exempts the scan from the checks for fillers, degrees given as metres, and places far from the rest.
    """

    location: WireLocation
    signals: WireSignals
    id: NotRequired[OptionalLabel]
    survey: NotRequired[OptionalLabel]
    device: NotRequired[OptionalLabel]
    measured_at: NotRequired[Timestamp | None]
    steps: NotRequired[WireSteps | None]
    origin: NotRequired[Annotated[OriginFields, AfterValidator(OriginFields.to_origin)] | None]
    skip_checks: NotRequired[bool]


@with_config(ConfigDict(extra="forbid"))
class _WalkScanRecordFields(TypedDict):
    location: Annotated[LocationFields, AfterValidator(make_partial_location)]
    signals: WireSignals
    id: NotRequired[OptionalLabel]
    survey: NotRequired[OptionalLabel]
    device: NotRequired[OptionalLabel]
    measured_at: Timestamp
    steps: WireSteps | None
    skip_checks: NotRequired[bool]


_SURVEY_SCAN_ADAPTER: TypeAdapter[Any] = TypeAdapter(SurveyScanFields)
_WALK_SCAN_RECORD_ADAPTER: TypeAdapter[Any] = TypeAdapter(_WalkScanRecordFields)


class EmptyScanError(InvalidInput):
    """A survey scan has no usable reading. File imports may skip such scans; a POST is rejected."""


def parse_survey_scan(value: object, prefix: str = "") -> SurveyScan:
    """Validate `value` as `SurveyScanFields`. `prefix`, such as `scans[3]`, starts the path in errors."""
    is_walk_scan = isinstance(value, dict) and value.keys() >= {"steps", "measured_at"}
    fields = validate_input(
        _WALK_SCAN_RECORD_ADAPTER if is_walk_scan else _SURVEY_SCAN_ADAPTER, value, prefix
    )
    if not fields["signals"].rssi:
        raise EmptyScanError(f"{prefix}.signals: a survey scan needs a usable reading".lstrip("."))
    if measured_at := fields.get("measured_at"):
        fields["measured_at"] = measured_at.timestamp()
    return SurveyScan(**fields)


LABEL_FIELDS = ("building", "floor", "room", "survey", "device")
# The values of `LABEL_FIELDS`.
_Labels = tuple[str | None, ...]
_MAX_CACHED_LABEL_COMBINATIONS = 4096


def map_scan_labels(scan: SurveyScan, transform: Callable[[str, str], str]) -> SurveyScan:
    """Return `scan` with each label replaced by `transform(field, label)`."""
    labels = _get_labels(scan)
    new_labels = _map_labels(labels, transform)
    return scan if new_labels == labels else _replace_labels(scan, new_labels)


def _get_labels(scan: SurveyScan) -> _Labels:
    location = scan.location
    return location.building, location.floor, location.room, scan.survey, scan.device


def _map_labels(labels: _Labels, transform: Callable[[str, str], str]) -> _Labels:
    return tuple(label and transform(field, label) for field, label in zip(LABEL_FIELDS, labels, strict=True))


def _replace_labels(scan: SurveyScan, labels: _Labels) -> SurveyScan:
    building, floor, room, survey, device = labels
    location = scan.location._replace(building=building, floor=floor, room=room)
    return scan._replace(location=location, survey=survey, device=device)


def canonicalize_labels(scans: Iterable[SurveyScan]) -> Iterator[SurveyScan]:
    """Yield `scans` with each label replaced by its first spelling among them."""
    first_spellings: dict[tuple[str, str], str] = {}

    @lru_cache(_MAX_CACHED_LABEL_COMBINATIONS)
    def get_first_spellings(labels: _Labels) -> _Labels:
        return _map_labels(
            labels, lambda field, label: first_spellings.setdefault((field, normalize_label(label)), label)
        )

    for scan in scans:
        labels = _get_labels(scan)
        new_labels = get_first_spellings(labels)
        yield scan if new_labels == labels else _replace_labels(scan, new_labels)


def compute_case_insensitive_digest(scan: SurveyScan) -> bytes:
    """Return the digest of `scan` with its labels case-folded."""
    return map_scan_labels(scan, lambda _, label: normalize_label(label)).compute_digest()

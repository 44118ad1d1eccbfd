"""Sightings: what fixed receivers report about the devices that they detect."""

from typing import Annotated, Any, NamedTuple, NotRequired, TypedDict

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, with_config

from radiomap.domain.errors import InvalidInput
from radiomap.domain.limits import MAX_ACCESS_POINT_NAME_LENGTH, MEGABYTE
from radiomap.domain.scans.access_point import normalize_access_point_name
from radiomap.domain.validation import FiniteNumber, Label, Timestamp, validate_input

# The receiver named R is the access point "rx:R".
RECEIVER_PREFIX = "rx:"
MAX_SIGHTINGS_PER_REQUEST = 100_000
MAX_SIGHTINGS_BYTES = 16 * MEGABYTE
MAX_RECEIVERS_PER_SITE = 10_000
# A receiver that has sent nothing for this long is offline.
RECEIVER_TIMEOUT_S = 60.0


class Sighting(NamedTuple):
    """`receiver`, a normalized name, detected `device` at `rssi` dBm. `at` is in epoch seconds."""

    receiver: str
    device: str
    rssi: float
    at: float | None = None


class Receiver(NamedTuple):
    """A fixed receiver. `last_seen_at` is None if it has only a location."""

    name: str
    last_seen_at: float | None = None
    has_disconnected: bool = False

    def is_online(self, now: float) -> bool:
        return not self.has_disconnected and now - (self.last_seen_at or 0) <= RECEIVER_TIMEOUT_S


def normalize_receiver_name(name: str) -> str:
    """Return `name` as in its access point, without `RECEIVER_PREFIX`. Raises ValueError if it is invalid."""
    name = name.strip().lower().removeprefix(RECEIVER_PREFIX)
    max_length = MAX_ACCESS_POINT_NAME_LENGTH - len(RECEIVER_PREFIX)
    if not 0 < len(name) <= max_length:
        raise ValueError(f"a receiver's name must have 1 to {max_length} characters")
    return normalize_access_point_name(RECEIVER_PREFIX + name).removeprefix(RECEIVER_PREFIX)


ReceiverName = Annotated[Label, AfterValidator(normalize_receiver_name)]


@with_config(ConfigDict(extra="forbid"))
class SightingFields(TypedDict):
    """`rssi` is in dBm. Without `at`, the sighting is dated by its arrival."""

    receiver: ReceiverName
    device: Label
    rssi: FiniteNumber
    at: NotRequired[Timestamp | None]


@with_config(ConfigDict(extra="forbid"))
class SightingBatchFields(TypedDict):
    """`receivers` names those that are online although they have no sighting to send."""

    sightings: Annotated[list[SightingFields], Field(max_length=MAX_SIGHTINGS_PER_REQUEST)]
    receivers: NotRequired[Annotated[list[ReceiverName], Field(max_length=MAX_RECEIVERS_PER_SITE)]]


_BATCH_ADAPTER: TypeAdapter[Any] = TypeAdapter(SightingBatchFields)


def parse_sighting_batch(value: object) -> tuple[list[Sighting], list[str]]:
    """Validate `value` as `SightingBatchFields`, and return its sightings and its `receivers`."""
    fields = validate_input(_BATCH_ADAPTER, value)
    sightings = [
        Sighting(item["receiver"], item["device"], item["rssi"], (at := item.get("at")) and at.timestamp())
        for item in fields["sightings"]
    ]
    if sightings and all(sighting.rssi > 0 for sighting in sightings):
        raise InvalidInput("sightings: rssi must be in dBm, such as -67, but all values are positive")
    return sightings, fields.get("receivers", [])

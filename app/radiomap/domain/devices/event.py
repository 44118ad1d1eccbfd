"""Events and visits: a device entering, staying in and leaving a site, a floor, a room or a zone."""

from typing import Literal, NamedTuple, NotRequired, TypedDict, cast

from radiomap.domain.validation import format_time

EventType = Literal["enter", "exit"]
EventKind = Literal["site", "floor", "room", "zone"]
ExitReason = Literal["moved", "silent", "no_fix", "site_changed"]


class Area(NamedTuple):
    """A site, floor, room or zone. `name` is the slug of a site, and the label of the others."""

    kind: EventKind
    name: str
    floor: str | None = None
    building: str | None = None


class AreaFields(TypedDict):
    kind: EventKind
    name: str
    floor: str | None
    building: str | None


def area_to_json(area: Area) -> AreaFields:
    return {"kind": area.kind, "name": area.name, "floor": area.floor, "building": area.building}


class EventFields(AreaFields):
    """`at` is when the scan that showed it was measured. Ids rise in the order of the site's log."""

    id: str
    type: EventType
    device: str
    at: str
    reason: NotRequired[ExitReason]


class Event(NamedTuple):
    """An entry, an exit, or the erasure of a device, which has type "removed" and reaches only webhooks.

    `id` is its logging time in microseconds, so ids increase in a recreated site.
    """

    id: int
    type: EventType | Literal["removed"]
    area: Area
    device: str
    at: float
    # Only for an exit. None if the exit was logged before reasons were stored.
    reason: ExitReason | None = None

    def to_json(self) -> EventFields:
        fields: EventFields = {
            "id": str(self.id),
            # `EventFields` is the API's schema, and the API lists no "removed" events.
            "type": cast("EventType", self.type),
            "kind": self.area.kind,
            "name": self.area.name,
            "floor": self.area.floor,
            "building": self.area.building,
            "device": self.device,
            "at": format_time(self.at),
        }
        if self.reason:
            fields["reason"] = self.reason
        return fields


class EventFilter(NamedTuple):
    """Selects the events or visits that match every field that is not None, case-insensitively."""

    device: str | None = None
    kind: EventKind | None = None
    name: str | None = None
    building: str | None = None
    floor: str | None = None
    zone: str | None = None
    # Pairs as `normalize_attributes` returns, all of which the device must have now.
    attributes: tuple[tuple[str, str], ...] = ()
    # Only for events.
    type: EventType | None = None


class Visit(NamedTuple):
    """A device's time in one area. `left_at` is None while it is open. `last_seen_at` is its last fix."""

    id: int
    area: Area
    device: str
    entered_at: float
    left_at: float | None = None
    last_seen_at: float | None = None

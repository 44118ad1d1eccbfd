"""Routes for events: devices entering and leaving the site, floors, rooms and zones."""

from typing import Annotated, TypedDict, get_args

from fastapi import Depends, Header, Query, Response
from pydantic import Field, field_validator

from radiomap.api.authorization import Binding, require_access
from radiomap.api.routes.devices.filters import CommonFilterParameters
from radiomap.api.routes.devices.streaming import (
    EventStreamResponse,
    StreamSlot,
    create_sse_response,
    format_sse_message,
)
from radiomap.api.routing import CurrentPrincipal, CurrentSite, RuntimeDependency, create_router
from radiomap.domain.access import Key
from radiomap.domain.devices.event import Event, EventFields, EventFilter, EventKind, EventType
from radiomap.domain.limits import MAX_PAGE_SIZE
from radiomap.domain.validation import Label
from radiomap.services.devices import device_queries
from radiomap.services.devices.feeds import DeviceChange, EventFeed
from radiomap.services.sites.history_expiry import get_default_event_cursor

router = create_router("/v1/sites/{site}", "events")

# A client that has received no event yet sends an empty id.
_EVENT_ID_PATTERN = r"^[0-9]{0,18}$"


class EventFilterParameters(CommonFilterParameters):
    device: Label | None = None
    kind: EventKind | None = None
    name: Label | None = None

    def to_authorized_filter(self, principal: Key) -> EventFilter:
        """Return the filter, restricted to the device that `principal` is bound to."""
        return EventFilter(
            principal.resolve_device_filter(self.device),
            self.kind,
            self.name,
            self.building,
            self.floor,
            self.zone,
            tuple(self.attribute),
        )


class EventStreamParameters(EventFilterParameters):
    after: str | None = Field(
        None, pattern=_EVENT_ID_PATTERN, description="The id of the last event that you have."
    )
    type: EventType | None = Field(None, description="For a type of device, use `attribute=type:pump`.")

    @field_validator("type", mode="before")
    @classmethod
    def validate_type(cls, value: object) -> object:
        if value is not None and value not in get_args(EventType):
            raise ValueError("must be enter or exit; for a type of device, use attribute=type:VALUE")
        return value

    def to_authorized_filter(self, principal: Key) -> EventFilter:
        return super().to_authorized_filter(principal)._replace(type=self.type)


class EventPageParameters(EventStreamParameters):
    limit: int = Field(1000, ge=1, le=MAX_PAGE_SIZE)
    latest: bool = Field(False, description="The newest events, in place of the oldest.")


class EventList(TypedDict):
    events: list[EventFields]


@router.get("/events")
@require_access("devices", device=Binding.FILTERED)
async def list_events(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    site: CurrentSite,
    page: Annotated[EventPageParameters, Query()],
) -> EventList:
    """Events in the order of their ids. Pass the last id as `after` to go on: none is ever missed."""
    after_id = int(page.after or 0) or await runtime.run_read(get_default_event_cursor, site)
    events = await runtime.run_read(
        device_queries.list_events,
        site,
        page.to_authorized_filter(principal),
        after_id,
        page.limit,
        page.latest,
    )
    return {"events": [event.to_json() for event in events]}


async def _open_event_feed(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    site: CurrentSite,
    filters: Annotated[EventStreamParameters, Query()],
    last_event_id: Annotated[str | None, Header(pattern=_EVENT_ID_PATTERN)] = None,
) -> tuple[EventFeed, int]:
    """Return the feed, and the id of the event after which it starts."""
    if last_event_id:
        after_id = int(last_event_id)
    elif filters.after:
        # `after=0` is a new reader's, so it starts where the list does.
        after_id = int(filters.after) or await runtime.run_read(get_default_event_cursor, site)
    else:
        after_id = await runtime.run_read(device_queries.get_last_event_id, site)
    return EventFeed(runtime.database, filters.to_authorized_filter(principal), after_id), after_id


@router.get("/event-stream", response_class=EventStreamResponse)
@require_access("devices", device=Binding.FILTERED)
async def stream_events(
    runtime: RuntimeDependency,
    principal: CurrentPrincipal,
    site: CurrentSite,
    feed_and_start: Annotated[tuple[EventFeed, int], Depends(_open_event_feed)],
    _: StreamSlot,
) -> Response:
    """Server-sent events from now on, or from after `Last-Event-ID` or `after`.

    When a device that the stream has named is erased or expires, a `removed` event says so.
    """
    feed, after_id = feed_and_start
    # The stream opens with an id, so that a client disconnected before its first event misses none.
    return create_sse_response(
        runtime.stream_manager.stream_pages(principal, site, feed.read_page),
        _format_event_message,
        str(after_id),
    )


def _format_event_message(item: Event | DeviceChange) -> bytes:
    if isinstance(item, Event):
        return format_sse_message(item.to_json(), event_id=str(item.id))
    return format_sse_message({"type": "removed", "device": item.device}, "removed")

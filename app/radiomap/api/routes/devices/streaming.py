"""Server-sent event responses, shared by the device stream and the event stream."""

import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import Annotated, Any

import orjson
from fastapi import Depends, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import format_sse_event

from radiomap.api.routing import CurrentPrincipal, RuntimeDependency


async def _hold_stream_slot(runtime: RuntimeDependency, principal: CurrentPrincipal) -> AsyncIterator[None]:
    with runtime.stream_manager.acquire_stream_slot(principal):
        yield


# Rejects a stream above the principal's limit before its response starts.
StreamSlot = Annotated[None, Depends(_hold_stream_slot)]
# Proxies close a connection that is idle for a minute.
PING_INTERVAL_S = 15.0
_NO_BUFFERING_HEADERS = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}


class EventStreamResponse(StreamingResponse):
    media_type = "text/event-stream"


def format_sse_message(
    fields: Mapping[str, Any], event: str | None = None, event_id: str | None = None
) -> bytes:
    """Return one server-sent event whose data is `fields` as JSON."""
    return format_sse_event(data_str=orjson.dumps(fields).decode(), event=event, id=event_id)


def create_sse_response[T](
    pages: AsyncIterator[Sequence[T]], format_item: Callable[[T], bytes], first_id: str | None = None
) -> Response:
    """Stream `pages`, formatting each item with `format_item`. The opening comment carries `first_id`.

    Each page is one write: sent singly, each message would wait for an iteration of a busy event loop.
    """

    async def iter_chunks() -> AsyncIterator[bytes]:
        # Tells the client, and any proxy, that the stream is open.
        yield format_sse_event(comment="listening", id=first_id)
        sent_at = time.monotonic()
        async for page in pages:
            chunk = b"".join(map(format_item, page))
            if chunk or time.monotonic() > sent_at + PING_INTERVAL_S:
                yield chunk or format_sse_event(comment="ping")
                sent_at = time.monotonic()

    return EventStreamResponse(iter_chunks(), headers=_NO_BUFFERING_HEADERS)

"""Clients for the server-sent event streams and the event list."""

import json
import time
from contextlib import contextmanager

from tests.support.sites import assert_status

# Total deadline of a stream. Keep-alive comments reset the client's read timeout, so it never expires.
STREAM_TIMEOUT_S = 60


def _parse_sse_messages(response):
    deadline, fields = time.monotonic() + STREAM_TIMEOUT_S, {}
    for line in response.iter_lines():
        assert time.monotonic() < deadline, f"stream still open after {STREAM_TIMEOUT_S} s"
        name, _, value = line.partition(": ")
        fields[name] = value
        if not line:
            if "data" in fields:
                yield fields.get("event"), json.loads(fields["data"])
            fields = {}


@contextmanager
def open_sse_stream(site, path, headers=(), **filters):
    """Open the stream at `path`, and yield an iterator of (event name, decoded data)."""
    with site.server.admin_client.stream(
        "GET", site.path + path, params=filters, headers=site.headers | dict(headers)
    ) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        yield _parse_sse_messages(response)


@contextmanager
def open_device_stream(site, **filters):
    """Open the device stream, and yield an iterator of (device, room)."""
    with open_sse_stream(site, "/device-stream", **filters) as messages:
        yield ((fix["device"], fix["room"]) for _, fix in messages)


def fetch_events(site, **filters):
    return assert_status(site.get("/events", **filters))["events"]


def list_event_summaries(site, **filters):
    """Return the site's events as "type name" strings."""
    return [f"{event['type']} {event['name']}" for event in fetch_events(site, **filters)]

"""The transactional outbox: each webhook's next batch of events, and the result of its last attempt."""

import time
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import orjson

from radiomap.domain.devices.webhook import DeliveryFailure, Webhook, WebhookBatch, generate_message_id
from radiomap.storage.database import Connection, Database
from radiomap.storage.devices import events, webhooks
from radiomap.storage.sites import lock_site_shared

MAX_BATCH_EVENTS = 500
# Below Express's default body limit of 100 kB: an oversized batch would be rejected on every retry.
MAX_BATCH_BYTES = 64_000
_READER_PREFIX = "webhook:"


class WebhookCursor(NamedTuple):
    """A webhook's position in its site's event log: the events up to `event_id` are processed."""

    site_id: int
    webhook_id: str
    event_id: int
    has_pending_events: bool


class WebhookMessage(NamedTuple):
    """An encoded batch. `is_last` is true if no further events were pending."""

    webhook: Webhook
    batch: WebhookBatch
    body: bytes
    is_last: bool


def format_reader_name(webhook_id: str) -> str:
    return _READER_PREFIX + webhook_id


def list_cursors(connection: Connection, webhook_id: str = "") -> list[WebhookCursor]:
    """Return the cursor of `webhook_id`, or by default those of all webhooks."""
    return [
        WebhookCursor(site_id, name.removeprefix(_READER_PREFIX), cursor, cursor < last_id)
        for site_id, name, cursor, last_id in events.list_cursors(connection, format_reader_name(webhook_id))
    ]


def list_pending_cursors(database: Database) -> list[WebhookCursor]:
    """Return the cursors that are behind their site's last event."""
    with database.read() as connection:
        return [cursor for cursor in list_cursors(connection) if cursor.has_pending_events]


def encode_batch_body(documents: Iterable[bytes]) -> bytes:
    """Return the request body for `documents`, which are JSON-encoded events."""
    return b'{"events":[%b]}' % b",".join(documents)


def prepare_next_message(database: Database, site_id: int, webhook_id: str) -> WebhookMessage | None:
    """Return the unacknowledged batch without any erased events, or else a new batch, or else None."""
    with database.write() as connection:
        webhook = _lock_webhook(connection, site_id, webhook_id)
        if webhook is None:
            return None
        [cursor] = list_cursors(connection, webhook_id)
        # Read before the events, so that an event committed between the two queries is not skipped.
        last_id = events.get_last_event_id(connection, site_id)
        pending_events = events.list_events_after(
            connection,
            site_id,
            cursor.event_id,
            webhook.event_filter,
            MAX_BATCH_EVENTS,
            include_removals=True,
        )
        if not pending_events:
            _complete_batch(connection, webhook, last_id)
            return None
        batch, documents = webhook.batch, [orjson.dumps(event.to_json()) for event in pending_events]
        if batch is None or batch.last_event_id < pending_events[0].id:
            batch = WebhookBatch(
                generate_message_id(), pending_events[_count_fitting_documents(documents) - 1].id
            )
            webhooks.save_delivery_state(connection, replace(webhook, batch=batch))
    event_count = bisect_right(pending_events, batch.last_event_id, key=lambda event: event.id)
    return WebhookMessage(
        webhook,
        batch,
        encode_batch_body(documents[:event_count]),
        is_last=event_count == len(pending_events) < MAX_BATCH_EVENTS,
    )


def record_attempt(database: Database, message: WebhookMessage, failure_cause: str | None) -> None:
    """Store an attempt's result, unless another process has since advanced the webhook.

    `failure_cause` is None if `message` was delivered.
    """
    with database.write() as connection:
        webhook = _lock_webhook(connection, message.webhook.site_id, message.webhook.id)
        if webhook is None or webhook.batch != message.batch:
            return
        if failure_cause is None:
            delivered_webhook = replace(webhook, failures=0, last_delivery_at=time.time())
            _complete_batch(connection, delivered_webhook, message.batch.last_event_id)
        else:
            failed_webhook = replace(
                webhook,
                failures=webhook.failures + 1,
                last_failure=DeliveryFailure(time.time(), failure_cause),
            )
            webhooks.save_delivery_state(connection, failed_webhook)


def delete_delivered_removals(connection: Connection, site_id: int, after_id: int, up_to_id: int) -> None:
    """Delete the "removed" events after `after_id` and up to `up_to_id` that no webhook still needs."""
    # Locked before the cursors are read, so that the last of several concurrent calls sees all of them.
    devices_by_event_id = events.lock_removals(connection, site_id, after_id, up_to_id)
    if not devices_by_event_id:
        return
    site_webhooks = webhooks.list_webhooks(connection, site_id)
    cursors = {cursor.webhook_id: cursor.event_id for cursor in list_cursors(connection)}
    for event_id, device in devices_by_event_id.items():
        if not any(
            webhook.matches_device(device) and cursors.get(webhook.id, event_id) < event_id
            for webhook in site_webhooks
        ):
            events.delete_event(connection, site_id, event_id)


def _lock_webhook(connection: Connection, site_id: int, webhook_id: str) -> Webhook | None:
    """Lock the site and then the webhook. Site deletion uses the same order, which prevents a deadlock."""
    site_exists = lock_site_shared(connection, site_id)
    return webhooks.get_webhook(connection, site_id, webhook_id, lock=True) if site_exists else None


def _count_fitting_documents(documents: list[bytes]) -> int:
    cumulative_sizes = accumulate(
        (len(document) + 1 for document in documents), initial=len(encode_batch_body([]))
    )
    return bisect_right(list(cumulative_sizes), MAX_BATCH_BYTES) - 1


def _complete_batch(connection: Connection, webhook: Webhook, event_id: int) -> None:
    webhooks.save_delivery_state(connection, replace(webhook, batch=None))
    [cursor] = list_cursors(connection, webhook.id)
    events.set_cursor(connection, webhook.site_id, format_reader_name(webhook.id), event_id)
    delete_delivered_removals(connection, webhook.site_id, cursor.event_id, event_id)

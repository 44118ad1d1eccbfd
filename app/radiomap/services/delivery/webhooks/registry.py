"""Adding, listing and removing a site's webhooks."""

import secrets
import time
from typing import NamedTuple

from radiomap.domain.devices.event import EventFilter
from radiomap.domain.devices.webhook import (
    MAX_WEBHOOKS_PER_SITE,
    Webhook,
    generate_signing_secret,
    make_webhook_not_found_error,
)
from radiomap.domain.errors import Conflict
from radiomap.services.delivery.webhooks.outbox import (
    delete_delivered_removals,
    format_reader_name,
    list_cursors,
)
from radiomap.storage import sites
from radiomap.storage.database import Connection, Database
from radiomap.storage.devices import events, webhooks
from radiomap.storage.sites import lock_site_shared


class WebhookStatus(NamedTuple):
    webhook: Webhook
    pending_event_count: int


def add_webhook(database: Database, slug: str, url: str, event_filter: EventFilter) -> Webhook:
    """Register `url` for the future events of site `slug` that match `event_filter`."""
    with database.write() as connection:
        site = sites.get_site(connection, slug, lock=True)
        if len(webhooks.list_webhooks(connection, site.id)) >= MAX_WEBHOOKS_PER_SITE:
            raise Conflict(f"the limit is {MAX_WEBHOOKS_PER_SITE} webhooks per site; remove one first")
        webhook = Webhook(
            secrets.token_hex(8), site.id, url, generate_signing_secret(), event_filter, time.time()
        )
        webhooks.insert_webhook(connection, webhook)
        events.set_cursor(
            connection, site.id, format_reader_name(webhook.id), events.get_last_event_id(connection, site.id)
        )
    return webhook


def list_webhooks(database: Database, slug: str) -> list[WebhookStatus]:
    """Return the webhooks of site `slug`, each with its number of undelivered events."""
    with database.read() as connection:
        site = sites.get_site(connection, slug)
        cursors = {cursor.webhook_id: cursor.event_id for cursor in list_cursors(connection)}
        return [
            WebhookStatus(
                webhook,
                events.get_backlog(
                    connection, site.id, cursors[webhook.id], webhook.event_filter, include_removals=True
                ).event_count,
            )
            for webhook in webhooks.list_webhooks(connection, site.id)
        ]


def get_webhook(database: Database, slug: str, webhook_id: str) -> Webhook:
    with database.read() as connection:
        return _require_webhook(connection, slug, webhook_id)


def remove_webhook(database: Database, slug: str, webhook_id: str) -> None:
    with database.write() as connection:
        webhook = _require_webhook(connection, slug, webhook_id)
        lock_site_shared(connection, webhook.site_id)
        webhooks.delete_webhook(connection, webhook.id)
        # Empty if a concurrent request has removed the webhook.
        for cursor in list_cursors(connection, webhook.id):
            events.delete_cursor(connection, webhook.site_id, format_reader_name(webhook.id))
            last_id = events.get_last_event_id(connection, webhook.site_id)
            delete_delivered_removals(connection, webhook.site_id, cursor.event_id, last_id)


def _require_webhook(connection: Connection, slug: str, webhook_id: str) -> Webhook:
    site = sites.get_site(connection, slug)
    # PostgreSQL rejects a text parameter that contains NUL.
    webhook = webhooks.get_webhook(connection, site.id, webhook_id) if webhook_id.isalnum() else None
    if webhook is None:
        raise make_webhook_not_found_error(webhook_id)
    return webhook

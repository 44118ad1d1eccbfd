"""Queries on webhooks. Each webhook's offset in the event log is a cursor in `events.py`."""

from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select, update

from radiomap.domain.devices.event import EventFilter
from radiomap.domain.devices.webhook import DeliveryFailure, Webhook, WebhookBatch
from radiomap.storage.tables import webhooks


def _decode_webhook(row: Row[*tuple[Any, ...]]) -> Webhook:
    return Webhook(
        id=row.id,
        site_id=row.site_id,
        url=row.url,
        secret=row.secret,
        event_filter=EventFilter(device=row.device, kind=row.kind, name=row.name),
        created_at=row.created_at,
        batch=WebhookBatch(row.batch_id, row.batch_last_event_id) if row.batch_id else None,
        last_delivery_at=row.last_delivery_at,
        failures=row.failures,
        last_failure=DeliveryFailure(row.last_failure_at, row.last_failure_cause)
        if row.last_failure_at
        else None,
    )


def _encode_delivery_state(webhook: Webhook) -> dict[str, Any]:
    batch, failure = webhook.batch, webhook.last_failure
    return {
        "batch_id": batch and batch.id,
        "batch_last_event_id": batch and batch.last_event_id,
        "last_delivery_at": webhook.last_delivery_at,
        "failures": webhook.failures,
        "last_failure_at": failure and failure.failed_at,
        "last_failure_cause": failure and failure.cause,
    }


def insert_webhook(connection: Connection, webhook: Webhook) -> None:
    event_filter = webhook.event_filter
    connection.execute(
        insert(webhooks).values(
            id=webhook.id,
            site_id=webhook.site_id,
            url=webhook.url,
            secret=webhook.secret,
            device=event_filter.device,
            kind=event_filter.kind,
            name=event_filter.name,
            created_at=webhook.created_at,
            **_encode_delivery_state(webhook),
        )
    )


def get_webhook(
    connection: Connection, site_id: int, webhook_id: str, *, lock: bool = False
) -> Webhook | None:
    query = select(webhooks).where(webhooks.c.site_id == site_id, webhooks.c.id == webhook_id)
    row = connection.execute(query.with_for_update() if lock else query).first()
    return _decode_webhook(row) if row else None


def list_webhooks(connection: Connection, site_id: int, *, lock: bool = False) -> list[Webhook]:
    """Return the site's webhooks, oldest first. `lock` blocks their deletion until the transaction ends."""
    query = select(webhooks).where(webhooks.c.site_id == site_id).order_by(webhooks.c.created_at)
    rows = connection.execute(query.with_for_update(read=True, key_share=True) if lock else query)
    return [_decode_webhook(row) for row in rows]


def save_delivery_state(connection: Connection, webhook: Webhook) -> None:
    connection.execute(update(webhooks).where(webhooks.c.id == webhook.id), _encode_delivery_state(webhook))


def delete_webhook(connection: Connection, webhook_id: str) -> None:
    connection.execute(delete(webhooks).where(webhooks.c.id == webhook_id))

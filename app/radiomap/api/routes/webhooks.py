"""Routes that create, list, test and delete a site's webhooks."""

from typing import Annotated, TypedDict

from fastapi import Body, Request
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from radiomap.api.admission import get_admission
from radiomap.api.authorization import require_access
from radiomap.api.routing import RuntimeDependency, SiteSlug, create_router
from radiomap.domain.devices.event import EventFilter, EventKind
from radiomap.domain.devices.webhook import MAX_URL_LENGTH, Webhook, generate_message_id
from radiomap.domain.validation import Label, format_time
from radiomap.services.delivery.webhooks import outbox, registry
from radiomap.services.delivery.webhooks.sender import DeliveryError, redact_password

router = create_router("/v1/sites/{site}/webhooks", "webhooks")
routers = (router,)


class WebhookFields(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: Annotated[str, StringConstraints(strip_whitespace=True, max_length=MAX_URL_LENGTH)]
    device: Label | None = Field(None, description="Only this device's events.")
    kind: EventKind | None = Field(None, description="Only events about this kind of place.")
    name: Label | None = Field(None, description="Only events about the place of this name.")


class WebhookFailure(TypedDict):
    at: str
    cause: str


class WebhookDetails(TypedDict):
    """`waiting` counts the events not yet delivered, and `failures` the attempts that failed in a row."""

    id: str
    url: str
    device: str | None
    kind: EventKind | None
    name: str | None
    created_at: str
    waiting: int
    last_delivery_at: str | None
    failures: int
    last_failure: WebhookFailure | None


class NewWebhook(WebhookDetails):
    """`secret` signs the deliveries, and is shown this once."""

    secret: str


class WebhookList(TypedDict):
    webhooks: list[WebhookDetails]


class WebhookTest(TypedDict):
    delivered: bool
    cause: str | None


def _serialize_webhook(webhook: Webhook, pending_count: int) -> WebhookDetails:
    failure = webhook.last_failure
    return WebhookDetails(
        id=webhook.id,
        url=redact_password(webhook.url),
        device=webhook.event_filter.device,
        kind=webhook.event_filter.kind,
        name=webhook.event_filter.name,
        created_at=format_time(int(webhook.created_at)),
        waiting=pending_count,
        last_delivery_at=format_time(int(webhook.last_delivery_at)) if webhook.last_delivery_at else None,
        failures=webhook.failures,
        last_failure={"at": format_time(int(failure.failed_at)), "cause": failure.cause} if failure else None,
    )


@router.post("", status_code=201)
@require_access("admin")
async def create_webhook(
    runtime: RuntimeDependency,
    slug: SiteSlug,
    fields: Annotated[
        WebhookFields, Body(examples=[{"url": "https://backend.example/hook", "kind": "zone"}])
    ],
) -> NewWebhook:
    """From now on, post the site's events to the URL as `{"events": [...]}`, signed as Standard Webhooks."""
    await runtime.delivery.webhook_sender.validate_url(fields.url)
    event_filter = EventFilter(device=fields.device, kind=fields.kind, name=fields.name)
    webhook = await runtime.run_write(registry.add_webhook, slug, fields.url, event_filter)
    return {**_serialize_webhook(webhook, pending_count=0), "secret": webhook.secret}


@router.get("")
@require_access("admin")
async def list_webhooks(runtime: RuntimeDependency, slug: SiteSlug) -> WebhookList:
    """The site's webhooks, oldest first, and how their deliveries are going."""
    return {
        "webhooks": [
            _serialize_webhook(*status) for status in await runtime.run_read(registry.list_webhooks, slug)
        ]
    }


@router.post("/{webhook_id}/test")
@require_access("admin")
async def test_webhook(
    runtime: RuntimeDependency, slug: SiteSlug, request: Request, webhook_id: str
) -> WebhookTest:
    """Send one signed delivery with no events in it, and say how that went."""
    webhook = await runtime.run_read(registry.get_webhook, slug, webhook_id)
    await get_admission(request).release_write_slot()
    try:
        await runtime.delivery.webhook_sender.send_message(
            webhook, generate_message_id(), outbox.encode_batch_body([])
        )
    except DeliveryError as failure:
        return {"delivered": False, "cause": str(failure)}
    return {"delivered": True, "cause": None}


@router.delete("/{webhook_id}", status_code=204)
@require_access("admin")
async def delete_webhook(runtime: RuntimeDependency, slug: SiteSlug, webhook_id: str) -> None:
    """Events that were waiting for it are not sent."""
    await runtime.run_write(registry.remove_webhook, slug, webhook_id)

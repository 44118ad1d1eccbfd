"""A webhook: a URL to which a site's events are posted."""

import base64
import secrets
from dataclasses import dataclass, field
from typing import NamedTuple

from radiomap.domain.devices.event import EventFilter
from radiomap.domain.errors import NotFound
from radiomap.domain.validation import normalize_label, sanitize_text

MAX_WEBHOOKS_PER_SITE = 20
MAX_URL_LENGTH = 2_000


class DeliveryFailure(NamedTuple):
    failed_at: float
    cause: str


class WebhookBatch(NamedTuple):
    """The delivery in progress: the matching events after the webhook's cursor, up to `last_event_id`.

    It is stored before it is sent, so that each retry, by any process, repeats its id and its events.
    """

    id: str
    last_event_id: int


@dataclass(frozen=True)
class Webhook:
    """A webhook and its delivery state. `failures` counts the failed attempts since the last delivery."""

    id: str
    site_id: int
    url: str = field(repr=False)
    secret: str = field(repr=False)
    event_filter: EventFilter
    created_at: float
    batch: WebhookBatch | None = None
    last_delivery_at: float | None = None
    failures: int = 0
    last_failure: DeliveryFailure | None = None

    def matches_device(self, device: str) -> bool:
        """Return whether the `device` filter is unset or names `device`."""
        return normalize_label(self.event_filter.device or device) == normalize_label(device)


def generate_signing_secret() -> str:
    """Return a random secret in the format of the Standard Webhooks specification."""
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


def generate_message_id() -> str:
    return "msg_" + secrets.token_hex(16)


def make_webhook_not_found_error(webhook_id: str) -> NotFound:
    return NotFound(f"webhook '{sanitize_text(webhook_id)}' does not exist")

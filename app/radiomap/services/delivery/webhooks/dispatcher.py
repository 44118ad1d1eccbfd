"""Delivers each webhook's events in order, in one task per webhook so that none delays another."""

import asyncio
import random

from radiomap.domain.errors import Unavailable
from radiomap.services.background import log_failure, logger, run_periodically
from radiomap.services.delivery.lease import Lease
from radiomap.services.delivery.webhooks import outbox
from radiomap.services.delivery.webhooks.sender import DeliveryError, WebhookSender
from radiomap.services.notifier import ChangeNotifier
from radiomap.storage.database import Database

INITIAL_RETRY_DELAY_S = 0.5
# Bounds the delay for a receiver that recovers from a long outage.
MAX_RETRY_DELAY_S = 60.0
_DATABASE_RETRY_DELAY_S = 5.0
# Many busy webhooks must not exhaust the threads and connections that requests need.
_MAX_CONCURRENT_TRANSACTIONS = 2


def compute_retry_delay_s(failure_count: int, retry_after_s: float = 0) -> float:
    """Return the exponential backoff for `failure_count` consecutive failures, at least `retry_after_s`.

    The result is capped at `MAX_RETRY_DELAY_S`. Jitter spreads out webhooks that failed together.
    """
    backoff_s = min(INITIAL_RETRY_DELAY_S * 2.0 ** min(failure_count - 1, 30), MAX_RETRY_DELAY_S)
    return max(backoff_s * random.uniform(0.75, 1), min(retry_after_s, MAX_RETRY_DELAY_S))


class WebhookDispatcher:
    """Starts a delivery task for each webhook with pending events, while this process holds the lease."""

    def __init__(self, database: Database, notifier: ChangeNotifier, sender: WebhookSender) -> None:
        self._database = database
        self._notifier = notifier
        self._sender = sender
        self._lease = Lease(database, "webhooks")
        self._transaction_slots = asyncio.Semaphore(_MAX_CONCURRENT_TRANSACTIONS)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._dispatched_token: object = None
        self._has_pending_events = False

    async def run(self) -> None:
        """Dispatch until cancelled."""
        try:
            await run_periodically("sending webhooks", self._wait_and_dispatch, interval_s=0)
        finally:
            for task in self._tasks.values():
                task.cancel()
            await asyncio.gather(*self._tasks.values(), return_exceptions=True)
            await self._lease.release()

    def _get_token(self) -> object:
        """Return the parts of the change token that can make a webhook's events pending."""
        token = self._notifier.token
        return token.webhooks, token.devices if token.has_webhooks else None

    def _should_dispatch(self) -> bool:
        # A finished task may have left events that were logged while it ran.
        return self._get_token() != self._dispatched_token or any(
            map(asyncio.Task.done, self._tasks.values())
        )

    async def _wait_and_dispatch(self) -> None:
        # The lease is renewed or retried only while events are pending, so an idle server writes nothing.
        timeout_s = self._lease.next_attempt_delay_s if self._has_pending_events else None
        await self._notifier.wait_until(self._should_dispatch, timeout_s)
        token = self._get_token()
        # If a query below fails, these values make the next successful poll retry it.
        self._dispatched_token, self._has_pending_events = None, False
        cursors = await asyncio.to_thread(outbox.list_pending_cursors, self._database)
        self._update_tasks(cursors if cursors and await self._lease.try_acquire() else [])
        self._dispatched_token, self._has_pending_events = token, bool(cursors)

    def _update_tasks(self, cursors: list[outbox.WebhookCursor]) -> None:
        """Leave exactly one running task for each of `cursors`."""
        webhook_ids = {cursor.webhook_id for cursor in cursors}
        for webhook_id, task in list(self._tasks.items()):
            # A running task is cancelled if its webhook was removed, or another process has the lease.
            if task.done() or webhook_id not in webhook_ids:
                self._tasks.pop(webhook_id).cancel()
        for cursor in cursors:
            if cursor.webhook_id not in self._tasks:
                self._tasks[cursor.webhook_id] = asyncio.create_task(self._deliver_events(cursor))

    async def _deliver_events(self, cursor: outbox.WebhookCursor) -> None:
        try:
            while await self._send_next_batch(cursor):
                pass
        except Exception as error:
            log_failure("sending a webhook", error)
            await asyncio.sleep(
                _DATABASE_RETRY_DELAY_S if isinstance(error, Unavailable) else MAX_RETRY_DELAY_S
            )

    async def _send_next_batch(self, cursor: outbox.WebhookCursor) -> bool:
        """Make one attempt, and return whether events remain. Newer ones accumulate until the next poll."""
        async with self._transaction_slots:
            message = await asyncio.to_thread(
                outbox.prepare_next_message, self._database, cursor.site_id, cursor.webhook_id
            )
        if message is None:
            return False
        webhook = message.webhook
        try:
            await self._sender.send_message(webhook, message.batch.id, message.body)
        except DeliveryError as error:
            if not webhook.failures:
                logger.warning("webhook %s failed, and will be retried: %s", webhook.id, error)
            await self._record_attempt(message, str(error))
            await asyncio.sleep(compute_retry_delay_s(webhook.failures + 1, error.retry_after_s))
            return True
        if webhook.failures:
            logger.info("webhook %s works again", webhook.id)
        await self._record_attempt(message, None)
        return not message.is_last

    async def _record_attempt(self, message: outbox.WebhookMessage, failure_cause: str | None) -> None:
        async with self._transaction_slots:
            await asyncio.to_thread(outbox.record_attempt, self._database, message, failure_cause)

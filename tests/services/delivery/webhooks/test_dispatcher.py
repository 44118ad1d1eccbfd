import asyncio
from contextlib import closing, suppress

from hypothesis import given
from hypothesis import strategies as st

from radiomap.domain.devices.event import EventFilter
from radiomap.services import notifier as notifier_module
from radiomap.services.delivery.webhooks.dispatcher import WebhookDispatcher, compute_retry_delay_s
from radiomap.services.delivery.webhooks.registry import add_webhook
from radiomap.services.delivery.webhooks.sender import WebhookSender
from radiomap.services.notifier import ChangeNotifier
from radiomap.services.sites.sites import put_site
from tests.support.webhook_receiver import WebhookReceiver


@given(st.integers(1, 10**6), st.floats(min_value=0))
def test_retry_delay_honors_retry_after_up_to_one_minute(failure_count, retry_after_s):
    assert min(retry_after_s, 60) <= compute_retry_delay_s(failure_count, retry_after_s) <= 60


def test_retry_delay_grows_exponentially():
    delays = [compute_retry_delay_s(failure_count) for failure_count in range(1, 8)]
    assert delays == sorted(delays)
    assert delays[0] <= 0.5 < 20 < delays[-1]


def test_dispatcher_writes_nothing_without_pending_events(database, database_url, monkeypatch):
    async def run_idle_dispatcher(sender):
        with closing(ChangeNotifier(database_url, database)) as notifier:
            tasks = asyncio.gather(notifier.run(), WebhookDispatcher(database, notifier, sender).run())
            while not transactions:
                await asyncio.sleep(0.01)
            with suppress(TimeoutError):
                await asyncio.wait_for(tasks, 0.3)

    with WebhookReceiver() as receiver, closing(WebhookSender([])) as sender:
        put_site(database, "home", {})
        add_webhook(database, "home", receiver.url, EventFilter())
        transactions, read, write = [], database.read, database.write
        monkeypatch.setattr(notifier_module, "POLL_INTERVAL_S", 0.01)
        monkeypatch.setattr(database, "read", lambda: transactions.append("read") or read())
        monkeypatch.setattr(database, "write", lambda: transactions.append("write") or write())
        asyncio.run(asyncio.wait_for(run_idle_dispatcher(sender), 20))
    assert set(transactions) == {"read"}

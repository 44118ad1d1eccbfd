"""The change notifier and its subscribers. The `database` fixture stands for another process."""

import asyncio
import threading
import time
from contextlib import asynccontextmanager, closing, contextmanager

import pytest
from sqlalchemy import Engine, event

from radiomap.domain.access import KeyFields
from radiomap.domain.devices.event import EventFilter
from radiomap.domain.errors import Unavailable
from radiomap.services import notifier as notifier_module
from radiomap.services.access.keys import create_key, revoke_key
from radiomap.services.delivery.webhooks.registry import add_webhook, remove_webhook
from radiomap.services.devices.captures import start_capture
from radiomap.services.devices.erasure import erase_device
from radiomap.services.devices.feeds import EventFeed
from radiomap.services.devices.position_update import UpdateBatch
from radiomap.services.devices.state_writer import DeviceStateWriter
from radiomap.services.notifier import ChangeNotifier
from radiomap.services.runtime import Runtime
from radiomap.services.settings import Settings
from radiomap.services.sites.sites import delete_site, put_site
from radiomap.storage import changes, sites
from radiomap.storage.devices import events
from tests.support.mosquitto import MosquittoBroker
from tests.support.position_updates import make_update
from tests.support.server import ADMIN_KEY, wait_until
from tests.support.webhook_receiver import WebhookReceiver

TIMEOUT_S = 20


@pytest.fixture
def home(database):
    return put_site(database, "home", {})[0]


@pytest.fixture
def notifier(database, database_url):
    with closing(ChangeNotifier(database_url, database)) as notifier:
        yield notifier


def run_with_timeout(coroutine):
    return asyncio.run(asyncio.wait_for(coroutine, 3 * TIMEOUT_S))


async def wait_in_thread(condition):
    await asyncio.to_thread(wait_until, condition, TIMEOUT_S)


def report_device(database, site, device):
    batch = UpdateBatch([make_update("kitchen", device=device)], time.time(), "key")
    assert DeviceStateWriter(database, 3600).write_batches(site, [batch]) == [None]


def read_token(database):
    with database.read() as connection:
        return changes.get_change_token(connection)


def list_event_ids(database, site):
    with database.read() as connection:
        return [
            logged.id for logged in events.list_events_after(connection, site.id, 0, EventFilter(), 10_000)
        ]


@contextmanager
def record_statements():
    """Yield a list of the statements that this process executes, except BEGIN and lease renewals."""
    statements = []

    def record_statement(_connection, _cursor, statement, *_):
        if not any(word in statement for word in ("BEGIN", "set_config", "leases")):
            statements.append(statement)

    event.listen(Engine, "before_cursor_execute", record_statement)
    try:
        yield statements
    finally:
        event.remove(Engine, "before_cursor_execute", record_statement)


@asynccontextmanager
async def start_runtime(database_url, **settings):
    runtime = Runtime(
        Settings(database_url=database_url, admin_key=ADMIN_KEY, webhook_networks="127.0.0.1", **settings)
    )
    async with runtime.lifespan():
        yield runtime


@asynccontextmanager
async def open_event_streams(runtime, site, stream_count):
    """Yield one list per stream, which collects the ids of the events that the stream receives."""
    key = await runtime.metadata_cache.authenticate(ADMIN_KEY.encode())

    async def collect_ids(event_ids):
        feed = EventFeed(runtime.database, EventFilter(), 0)
        async for page in runtime.stream_manager.stream_pages(key, site, feed.read_page):
            event_ids.extend(item.id for item in page)

    streams = [[] for _ in range(stream_count)]
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(collect_ids(event_ids)) for event_ids in streams]
        yield streams
        for task in tasks:
            task.cancel()


def test_each_write_changes_only_its_part_of_the_token(database, home):
    def list_changed_fields(write, *arguments):
        old_token = read_token(database)
        write(database, *arguments)
        new_token = read_token(database)
        return [name for name in new_token._fields if getattr(old_token, name) != getattr(new_token, name)]

    key, _secret = create_key(database, KeyFields(name="app", scopes=["locate"]))
    assert list_changed_fields(read_token) == []
    assert list_changed_fields(revoke_key, key.id) == ["keys_version"]
    assert list_changed_fields(put_site, "home", {"name": "Renamed"}) == ["sites"]
    assert list_changed_fields(put_site, "office", {}) == ["sites", "devices"]
    assert list_changed_fields(report_device, home, "phone") == ["devices"]
    assert list_changed_fields(erase_device, "home", "phone") == ["devices"]
    # The second capture replaces the first, so the row count stays the same.
    for _ in range(2):
        assert list_changed_fields(start_capture, "home", "phone", None, 60) == ["captures"]
    assert list_changed_fields(add_webhook, "home", "http://a.test", EventFilter()) == [
        "webhooks",
        "has_webhooks",
    ]


def test_token_detects_changes_that_cancel_out_in_a_count_or_sum(database, home):
    office = put_site(database, "office", {})[0]
    report_device(database, office, "phone")
    webhook = add_webhook(database, "home", "http://a.test", EventFilter())
    old_token = read_token(database)
    delete_site(database, "office")
    report_device(database, home, "phone")
    remove_webhook(database, "home", webhook.id)
    add_webhook(database, "home", "http://b.test", EventFilter())
    new_token = read_token(database)
    assert new_token.devices != old_token.devices
    assert new_token.webhooks != old_token.webhooks


def test_change_committed_before_the_wait_wakes_the_subscriber(database, home, notifier):
    async def check_wake_up():
        await notifier.refresh()
        token = notifier.token
        report_device(database, home, "phone")
        await notifier.refresh()
        polling = asyncio.create_task(notifier.run())
        await notifier.wait_until(lambda: notifier.token != token)
        polling.cancel()

    run_with_timeout(check_wake_up())


def test_failing_condition_does_not_affect_other_subscribers(notifier):
    async def check_isolation():
        failing = asyncio.create_task(notifier.wait_until(lambda: 1 / 0))
        working = asyncio.create_task(notifier.wait_until(lambda: True))
        await asyncio.sleep(0)
        await notifier.refresh()
        await working
        with pytest.raises(ZeroDivisionError):
            await failing

    run_with_timeout(check_isolation())


def test_refresh_does_not_share_a_poll_that_started_earlier_or_was_cancelled(database, notifier):
    poll_started, poll_allowed = threading.Semaphore(0), threading.Semaphore(0)

    def block_poll(_connection, _token):
        poll_started.release()
        poll_allowed.acquire(timeout=TIMEOUT_S)

    async def check_refresh():
        earlier = asyncio.create_task(notifier.refresh())
        await asyncio.to_thread(poll_started.acquire, timeout=TIMEOUT_S)
        put_site(database, "office", {})
        cancelled, last = (asyncio.create_task(notifier.refresh()) for _ in range(2))
        await asyncio.sleep(0)
        poll_allowed.release()
        await earlier
        await asyncio.to_thread(poll_started.acquire, timeout=TIMEOUT_S)
        cancelled.cancel()
        poll_allowed.release(2)
        await last
        assert notifier.token == read_token(database)

    notifier.add_loader(block_poll)
    run_with_timeout(check_refresh())


def test_subscribers_receive_changes_committed_during_an_outage(database, database_url, home, monkeypatch):
    def fail_poll(_connection):
        raise Unavailable("simulated outage")

    async def check_recovery(receiver):
        async with start_runtime(database_url) as runtime, open_event_streams(runtime, home, 1) as [stream]:
            with monkeypatch.context() as patch:
                patch.setattr(changes, "get_change_token", fail_poll)
                await wait_in_thread(lambda: runtime.metadata_cache.database_error)
                report_device(database, home, "phone")
                put_site(database, "office", {})
            await wait_in_thread(lambda: stream and stream == list_event_ids(database, home))
            await wait_in_thread(lambda: len(receiver.list_accepted_events()) == len(stream))
            assert "office" in runtime.metadata_cache.sites

    with WebhookReceiver() as receiver:
        add_webhook(database, "home", receiver.url, EventFilter())
        run_with_timeout(check_recovery(receiver))


def test_event_logged_during_a_delivery_is_sent_without_a_further_change(database, database_url, home):
    async def check_delivery(receiver):
        async with start_runtime(database_url) as runtime:
            report_device(database, home, "first")
            await wait_in_thread(lambda: receiver.requests)
            report_device(database, home, "second")
            await runtime.notifier.refresh()
            await asyncio.sleep(0.3)
            receiver.response_enabled.set()
            event_count = len(list_event_ids(database, home))
            await wait_in_thread(lambda: len(receiver.list_accepted_events()) == event_count)

    with WebhookReceiver() as receiver:
        receiver.response_enabled.clear()
        add_webhook(database, "home", receiver.url, EventFilter())
        run_with_timeout(check_delivery(receiver))


def assert_subscribers_receive_every_event(database, server_url, site, tmp_path):
    def report_devices():
        for index in range(30):
            report_device(database, site, f"tag-{index}")
            time.sleep(0.02)

    async def check_subscribers(broker, receiver, messages):
        async with (
            start_runtime(server_url, mqtt_url=broker.url) as runtime,
            open_event_streams(runtime, site, 3) as streams,
        ):
            await wait_in_thread(lambda: broker.get_retained_messages("radiomap/status"))
            await asyncio.to_thread(report_devices)
            # The writer defers nothing, because the runtime holds the only process lease.
            event_ids = list_event_ids(database, site)
            assert len(event_ids) >= 30
            await wait_in_thread(lambda: streams == [event_ids] * 3)
            await wait_in_thread(
                lambda: len(receiver.list_accepted_events()) == len(messages) == len(event_ids)
            )

    with (
        MosquittoBroker(tmp_path) as broker,
        WebhookReceiver() as receiver,
        broker.record_messages("radiomap/+/+/event") as messages,
    ):
        add_webhook(database, site.slug, receiver.url, EventFilter())
        run_with_timeout(check_subscribers(broker, receiver, messages))


def test_subscribers_receive_every_event_from_another_process(database, database_url, home, tmp_path):
    assert_subscribers_receive_every_event(database, database_url, home, tmp_path)


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_subscribers_receive_every_event_through_pgbouncer(database, database_url, home, postgres, tmp_path):
    with postgres.start_pgbouncer(database_url) as pooled_url:
        assert_subscribers_receive_every_event(database, pooled_url, home, tmp_path)


@pytest.mark.parametrize(("site_count", "stream_count"), [(1, 0), (1, 50), (2000, 50)])
def test_idle_server_runs_only_the_poll_query(
    database, database_url, home, tmp_path, site_count, stream_count
):
    """With `stream_count` above 0, the server also has webhooks and MQTT."""
    window_s = 1.5

    async def record_idle_window():
        with record_statements() as statements:
            started_at = time.monotonic()
            await asyncio.sleep(window_s)
            return list(statements), time.monotonic() - started_at

    async def check_idle_queries(broker, receiver):
        async with (
            start_runtime(database_url, mqtt_url=broker.url if stream_count else None) as runtime,
            open_event_streams(runtime, home, stream_count) as streams,
        ):
            if stream_count:
                await wait_in_thread(lambda: broker.get_retained_messages("radiomap/status"))
                report_device(database, home, "phone")
                await wait_in_thread(lambda: all(streams) and len(receiver.requests) == 5)
            # The first windows may contain the last reads of the subscribers. Polling would fill them all.
            for _ in range(6):
                statements, duration_s = await record_idle_window()
                if len(set(statements)) == 1:
                    break
            [poll_query] = set(statements)
            assert "keys_version" in poll_query
            assert len(statements) <= duration_s / notifier_module.POLL_INTERVAL_S + 1

    with database.write() as connection:
        for index in range(site_count - 1):
            sites.create_site(connection, f"site-{index}", "Site")
    with MosquittoBroker(tmp_path) as broker, WebhookReceiver() as receiver:
        for _ in range(5 if stream_count else 0):
            add_webhook(database, "home", receiver.url, EventFilter())
        run_with_timeout(check_idle_queries(broker, receiver))

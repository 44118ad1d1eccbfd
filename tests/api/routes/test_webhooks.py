"""Webhooks on a real server, with receivers on loopback."""

import time
from contextlib import closing

import pytest
import standardwebhooks
from sqlalchemy import select

from radiomap.domain.devices.webhook import MAX_WEBHOOKS_PER_SITE
from radiomap.storage import tables
from radiomap.storage.database import Database
from tests.support.events import open_sse_stream
from tests.support.metrics import read_metric
from tests.support.mosquitto import MosquittoBroker
from tests.support.server import ServerProcess, wait_until
from tests.support.sites import KITCHEN_SIGNALS, STUDY_SIGNALS, SiteClient, assert_problem, assert_status
from tests.support.webhook_receiver import WebhookReceiver

LOOPBACK = {"webhook_networks": "127.0.0.1"}


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def server(request, tmp_path_factory):
    url = request.getfixturevalue("postgres").create_database() if request.param == "postgresql" else None
    with ServerProcess(tmp_path_factory.mktemp("server"), url, **LOOPBACK) as server:
        yield server


@pytest.fixture
def site(server):
    """Deleted at the end, so that no webhook outlives its receiver."""
    site = SiteClient.create(server)
    yield site
    site.delete()


@pytest.fixture
def receiver():
    with WebhookReceiver() as receiver:
        yield receiver


def add_webhook(site, url, **filters):
    return assert_status(site.post("/webhooks", {"url": url, **filters}), 201)


def list_webhooks(site):
    return assert_status(site.get("/webhooks"))["webhooks"]


def fetch_logged_events(site, **filters):
    return assert_status(site.get("/events", limit=10_000, **filters))["events"]


def report_arrivals(site, *devices, signals=KITCHEN_SIGNALS):
    """Report scans for `devices`, and wait until their events are logged."""
    site.locate_batch([{"device": device, "signals": signals} for device in devices for _ in range(3)])
    wait_until(lambda: fetch_logged_events(site, device=devices[-1], kind="room"))


def test_new_events_are_delivered_signed_ordered_and_filtered(site, receiver):
    report_arrivals(site, "early")
    initial_event_count = len(fetch_logged_events(site))
    with WebhookReceiver() as filtered_receiver:
        webhook = add_webhook(site, receiver.url)
        add_webhook(site, filtered_receiver.url, device="Pump", kind="room", name="Study")
        report_arrivals(site, "phone", "pump", signals=STUDY_SIGNALS)
        wait_until(
            lambda: (
                receiver.list_accepted_events() == fetch_logged_events(site)[initial_event_count:]
                and filtered_receiver.requests
            )
        )
        wait_until(lambda: all(row["last_delivery_at"] and not row["waiting"] for row in list_webhooks(site)))
    assert filtered_receiver.list_accepted_events() == fetch_logged_events(site, device="pump", kind="room")
    for request in receiver.requests:
        standardwebhooks.Webhook(webhook["secret"]).verify(request.body, request.headers)
    first, second = list_webhooks(site)
    assert first == {name: webhook[name] for name in webhook if name != "secret"} | {
        "last_delivery_at": first["last_delivery_at"]
    }
    assert (second["device"], second["kind"], second["name"]) == ("Pump", "room", "Study")


def test_retry_repeats_the_batch_and_backlog_is_split_by_size(site, receiver):
    receiver.status = 500
    webhook = add_webhook(site, receiver.url)
    report_arrivals(site, "first")
    wait_until(lambda: receiver.requests)
    report_arrivals(site, *(f"{'long ' * 30}{number}" for number in range(250)))
    wait_until(lambda: list_webhooks(site)[0]["failures"] >= 2)
    [row] = list_webhooks(site)
    assert (row["waiting"], row["last_delivery_at"]) == (len(fetch_logged_events(site)), None)
    assert row["last_failure"]["cause"] == "the receiver answered 500"

    receiver.status = 200
    wait_until(lambda: list_webhooks(site)[0]["waiting"] == 0)
    assert receiver.list_accepted_events() == fetch_logged_events(site)
    failed_requests = [request for request in receiver.requests if request.status == 500]
    accepted_requests = receiver.requests[len(failed_requests) :]
    assert (
        len(
            {
                (request.headers["webhook-id"], request.body)
                for request in [*failed_requests, accepted_requests[0]]
            }
        )
        == 1
    )
    assert len({request.headers["webhook-id"] for request in accepted_requests}) == len(accepted_requests) > 3
    assert max(len(request.body) for request in accepted_requests) <= 64_000
    assert list_webhooks(site)[0]["failures"] == 0
    assert f"webhook {webhook['id']} failed" in site.server.log
    assert not any(
        secret_text in site.server.log for secret_text in ("/hook", webhook["secret"], "long long")
    )


def test_pending_events_of_an_erased_device_are_not_sent(site, receiver):
    receiver.status = 503
    add_webhook(site, receiver.url)
    report_arrivals(site, "erased", "retained")
    wait_until(lambda: receiver.requests)
    assert_status(site.delete("/devices/erased"), 204)
    attempt_count = len(receiver.requests)
    wait_until(lambda: len(receiver.requests) > attempt_count)
    receiver.status = 204
    wait_until(lambda: list_webhooks(site)[0]["waiting"] == 0)
    *events, removal = receiver.list_accepted_events()
    assert events == fetch_logged_events(site, device="retained")
    assert (removal["type"], removal["device"]) == ("removed", "erased")


def list_stored_event_types(site, device):
    with closing(Database(site.server.database_url)) as database, database.read() as connection:
        return connection.scalars(select(tables.events.c.type).where(tables.events.c.device == device)).all()


@pytest.mark.parametrize("is_webhook_deleted", [False, True])
def test_erasure_is_stored_until_each_matching_webhook_has_it(site, receiver, is_webhook_deleted):
    report_arrivals(site, "Erased", "other")
    with WebhookReceiver(503) as failing_receiver, WebhookReceiver(503) as unrelated_receiver:
        add_webhook(site, receiver.url, kind="zone", name="Ward 7")
        failing_webhook = add_webhook(site, failing_receiver.url, device="ERASED")
        add_webhook(site, unrelated_receiver.url, device="other")
        report_arrivals(site, "other", signals=STUDY_SIGNALS)
        assert_status(site.delete("/devices/erased"), 204)
        assert_status(site.delete("/devices/erased"), 404)
        [removal] = wait_until(receiver.list_accepted_events)
        assert removal.keys() == fetch_logged_events(site)[0].keys()
        assert [removal[name] for name in ("type", "kind", "name", "device")] == [
            "removed",
            "site",
            site.name,
            "Erased",
        ]
        wait_until(lambda: [row["waiting"] for row in list_webhooks(site)[:2]] == [0, 1])
        assert list_stored_event_types(site, "Erased") == ["removed"]
        assert fetch_logged_events(site, device="erased") == []
        report_arrivals(site, "later")
        with open_sse_stream(site, "/event-stream", after=int(removal["id"]) - 1) as messages:
            assert next(messages)[1]["type"] != "removed"

        if is_webhook_deleted:
            assert_status(site.delete(f"/webhooks/{failing_webhook['id']}"), 204)
        else:
            failing_receiver.status = 204
            assert wait_until(failing_receiver.list_accepted_events) == [removal]
        wait_until(lambda: not list_stored_event_types(site, "Erased"))
        assert not any(removal in request.events for request in unrelated_receiver.requests)


def test_erasure_is_not_stored_without_a_matching_webhook(site, receiver):
    report_arrivals(site, "unwatched")
    add_webhook(site, receiver.url, device="other")
    assert_status(site.delete("/devices/unwatched"), 204)
    assert list_stored_event_types(site, "unwatched") == []


def test_delivery_metrics_are_the_same_from_every_worker(tmp_path, receiver):
    receiver.status = 503
    with (
        MosquittoBroker(tmp_path) as broker,
        broker.record_messages("radiomap/+/+/event") as messages,
        ServerProcess(tmp_path, workers=2, mqtt_url=broker.url, **LOOPBACK) as server,
    ):
        wait_until(lambda: read_metric(server, "mqtt_connected"))
        site = SiteClient.create(server)
        add_webhook(site, receiver.url)
        add_webhook(site, receiver.url, kind="room")
        report_arrivals(site, "phone", "tablet")
        assert_status(site.delete("/devices/tablet"), 204)
        wait_until(lambda: read_metric(server, "webhooks_failing") == 2)
        expected_count = sum(row["waiting"] for row in list_webhooks(site))
        # A new connection for each scrape, so that either worker may answer.
        server.admin_client.headers["connection"] = "close"
        for _ in range(10):
            assert read_metric(server, "webhook_backlog_events") == expected_count > 0
            assert 0 < read_metric(server, "webhook_backlog_age_seconds") < 60
            assert read_metric(server, "mqtt_connected") == 1
        metrics_text = server.admin_client.get("/metrics").text
        assert not any(name in metrics_text for name in (site.name, "phone"))
        wait_until(lambda: read_metric(server, "mqtt_backlog_events") == 0)
        assert messages
        assert not any(b"removed" in message.payload for message in messages)

        receiver.status = 204
        broker.stop()
        for name in (
            "webhook_backlog_events",
            "webhook_backlog_age_seconds",
            "webhooks_failing",
            "mqtt_connected",
        ):
            wait_until(lambda name=name: read_metric(server, name) == 0)


def test_hanging_receiver_does_not_delay_other_webhooks(site, receiver):
    with WebhookReceiver() as hanging_receiver:
        hanging_receiver.response_enabled.clear()
        add_webhook(site, hanging_receiver.url)
        add_webhook(site, receiver.url)
        report_arrivals(site, "first")
        wait_until(lambda: hanging_receiver.requests)
        report_arrivals(site, "second")
        wait_until(lambda: receiver.list_accepted_events() == fetch_logged_events(site))
        assert (len(hanging_receiver.requests), list_webhooks(site)[0]["failures"]) == (1, 0)


def test_test_route_reports_the_delivery_result(site, receiver):
    webhook = add_webhook(site, receiver.url)
    path = f"/webhooks/{webhook['id']}/test"
    assert assert_status(site.post(path)) == {"delivered": True, "cause": None}
    [request] = receiver.requests
    assert standardwebhooks.Webhook(webhook["secret"]).verify(request.body, request.headers) == {"events": []}
    receiver.status = 404
    assert assert_status(site.post(path)) == {"delivered": False, "cause": "the receiver answered 404"}


@pytest.mark.parametrize("delete_site", [False, True])
def test_removed_webhook_is_not_retried(site, receiver, delete_site):
    receiver.status = 500
    path = f"/webhooks/{add_webhook(site, receiver.url)['id']}"
    report_arrivals(site, "phone")
    wait_until(lambda: list_webhooks(site)[0]["failures"] == 1)
    assert_status(site.delete("" if delete_site else path), 204)
    attempt_count = len(receiver.requests)
    site.put()
    time.sleep(1.2)
    assert (len(receiver.requests), list_webhooks(site)) == (attempt_count, [])
    assert_problem(site.delete(path), 404, "webhook")


def test_webhook_is_not_found_through_another_site(site, receiver):
    path = f"/webhooks/{add_webhook(site, receiver.url)['id']}"
    other_site = SiteClient.create(site.server, ())
    assert_problem(other_site.post(f"{path}/test"), 404, "webhook")
    assert_problem(other_site.delete(path), 404, "webhook")
    assert (len(list_webhooks(site)), list_webhooks(other_site), receiver.requests) == (1, [], [])


def test_invalid_fields_and_exceeding_the_webhook_limit_are_rejected(site, receiver):
    assert_problem(site.post("/webhooks", {"url": "no scheme"}), 422, "url")
    assert_problem(site.post("/webhooks", {"url": receiver.url + "x" * 2000}), 422, "url")
    assert_problem(site.post("/webhooks", {"url": receiver.url, "kind": "planet"}), 422, "kind")
    assert_problem(site.post("/webhooks", {"url": receiver.url, "room": "study"}), 422, "room")
    assert_problem(site.delete("/webhooks/%00"), 404, "webhook")
    for _ in range(MAX_WEBHOOKS_PER_SITE):
        add_webhook(site, receiver.url.replace("//", "//user:secret@"))
    assert_problem(site.post("/webhooks", {"url": receiver.url}), 409, "20 webhooks")
    assert {row["url"] for row in list_webhooks(site)} == {receiver.url.replace("//", "//user:***@")}


def test_loopback_url_is_rejected_by_default(sqlite_server, receiver):
    site = SiteClient.create(sqlite_server, ())
    assert_problem(site.post("/webhooks", {"url": receiver.url}), 422, "RADIOMAP_WEBHOOK_NETWORKS")
    assert list_webhooks(site) == []


def test_delivery_fails_over_to_another_replica(postgres, tmp_path, receiver):
    url = postgres.create_database()
    with ServerProcess(tmp_path, url, **LOOPBACK) as first:
        site = SiteClient.create(first)
        add_webhook(site, receiver.url)
        receiver.status = 500
        report_arrivals(site, "before")
        wait_until(lambda: receiver.requests)
        with ServerProcess(tmp_path, url, **LOOPBACK) as second:
            site = site.with_server(second)
            report_arrivals(site, "between")
            first.kill()
            receiver.status = 204
            report_arrivals(site, "after")
            wait_until(lambda: list_webhooks(site)[0]["waiting"] == 0, 30)
            assert receiver.list_accepted_events() == fetch_logged_events(site)
    repeated_requests = [
        request for request in receiver.requests if request.body == receiver.requests[0].body
    ]
    assert repeated_requests[-1].status == 204
    assert len({request.headers["webhook-id"] for request in repeated_requests}) == 1

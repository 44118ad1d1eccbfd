"""A real server, publishing to a real Mosquitto."""

import json
import signal
import time
from contextlib import closing

import jinja2
import pytest

from radiomap.services.delivery.mqtt import publisher
from radiomap.services.devices.erasure import erase_device
from radiomap.services.devices.feeds import PAGE_SIZE
from radiomap.storage.database import Database
from tests.support.certificates import MosquittoRecipeCertificate, SelfSignedCertificate
from tests.support.metrics import read_metric
from tests.support.mosquitto import MosquittoBroker
from tests.support.server import ServerProcess, wait_until
from tests.support.sites import KITCHEN_SIGNALS, ORIGIN, STUDY_SIGNALS, SiteClient, assert_status


def report_scans(site, *devices, signals=KITCHEN_SIGNALS):
    site.locate_batch([{"device": device, "signals": signals} for device in devices for _ in range(4)])


def fetch_logged_events(site):
    return assert_status(site.get("/events", limit=10_000))["events"]


def get_retained_fixes(broker, site):
    """Return the retained last fixes, keyed by the topic's device level."""
    retained = broker.get_retained_messages(f"radiomap/{site.name}/+/location")
    return {topic.split("/")[2]: json.loads(payload) for topic, payload in retained.items()}


def get_discovery_entries(broker):
    return [
        json.loads(payload) for _, payload in sorted(broker.get_retained_messages("homeassistant/#").items())
    ]


def get_status(broker):
    return broker.get_retained_messages("radiomap/status").get("radiomap/status")


def render_home_assistant_states(broker, template="value_template"):
    """Return the tracker's and the sensor's state, rendered as Home Assistant does."""
    retained = broker.get_retained_messages()
    return [
        jinja2.Template(entry[template], undefined=jinja2.StrictUndefined).render(
            value_json=json.loads(retained[entry["state_topic"]])
        )
        for entry in get_discovery_entries(broker)
    ]


def test_device_is_published_discovered_marked_absent_and_erased(database_url, tmp_path):
    with MosquittoBroker(tmp_path) as broker:
        with ServerProcess(tmp_path, database_url, mqtt_url=broker.url) as server:
            wait_until(lambda: get_status(broker) == b"online")
            site = SiteClient.create(server)
            with broker.record_messages("radiomap/+/+/event") as messages:
                report_scans(site, "Ann/#1+\uffff")
                wait_until(
                    lambda: (
                        messages
                        and [json.loads(message.payload) for message in messages] == fetch_logged_events(site)
                    )
                )
            level = "Ann%2F%231%2B%EF%BF%BF"
            assert {message.topic for message in messages} == {f"radiomap/{site.name}/{level}/event"}
            assert broker.get_retained_messages("radiomap/+/+/event") == {}
            [fix] = assert_status(site.get("/devices"))["devices"]
            wait_until(lambda: get_retained_fixes(broker, site)[level] | {"age_s": 0} == fix | {"age_s": 0})

            tracker, sensor = get_discovery_entries(broker)
            assert tracker["device"] == sensor["device"]
            assert tracker["unique_id"] != sensor["unique_id"]
            assert tracker["availability_topic"] == sensor["availability_topic"] == "radiomap/status"
            assert render_home_assistant_states(broker) == ["home", "kitchen"]
            assert list(
                map(json.loads, render_home_assistant_states(broker, "json_attributes_template"))
            ) == [
                {"in_zones": ["zone.home"]},
                {"building": "house", "floor": "1", "zones": []},
            ]

            assert_status(site.put("", {"origin": ORIGIN}))
            wait_until(lambda: get_retained_fixes(broker, site)[level]["latitude"])
            assert_status(site.put("", {"away_after_s": 0.5}))
            wait_until(lambda: render_home_assistant_states(broker) == ["not_home", "not_home"])

            report_scans(site, "other")
            assert_status(site.delete(f"/devices/{level}"), 204)
            wait_until(
                lambda: (
                    list(get_retained_fixes(broker, site)) == ["other"]
                    and len(get_discovery_entries(broker)) == 2
                )
            )
            assert_status(site.delete(), 204)
            wait_until(lambda: broker.get_retained_messages() == {"radiomap/status": b"online"})
        assert get_status(broker) == b"offline"
        assert "ERROR" not in server.log


def test_changes_during_a_broker_outage_are_published_after_reconnect(tmp_path):
    with (
        MosquittoBroker(tmp_path, persistent=True) as broker,
        ServerProcess(tmp_path, mqtt_url=broker.url) as server,
    ):
        site, deleted_site = SiteClient.create(server), SiteClient.create(server)
        report_scans(site, "moves", "erased")
        report_scans(deleted_site, "phone")
        broker.publish_retained("radiomap/of-another-database/phone/location", b"{}")
        wait_until(lambda: len(get_discovery_entries(broker)) == 6)
        broker.stop()
        wait_until(lambda: "MQTT broker failed" in server.log)
        assert_status(site.delete("/devices/erased"), 204)
        assert_status(deleted_site.delete(), 204)
        initial_event_count = len(fetch_logged_events(site))
        report_scans(site, "moves", signals=STUDY_SIGNALS)
        missed_events = wait_until(lambda: fetch_logged_events(site)[initial_event_count:])
        # Suspend the server, so that the subscriber connects before it does.
        server.process.send_signal(signal.SIGSTOP)
        broker.start()
        with broker.record_messages("radiomap/+/+/event") as messages:
            server.process.send_signal(signal.SIGCONT)
            wait_until(
                lambda: (
                    [json.loads(message.payload) for message in messages][-len(missed_events) :]
                    == missed_events
                )
            )
        wait_until(
            lambda: (
                get_status(broker) == b"online"
                and len(broker.get_retained_messages("radiomap/+/+/location")) == 2
            )
        )
        assert {device: fix["room"] for device, fix in get_retained_fixes(broker, site).items()} == {
            "moves": "study"
        }
        assert [entry["device"]["name"] for entry in get_discovery_entries(broker)] == ["moves"] * 2
        assert "radiomap/of-another-database/phone/location" in broker.get_retained_messages()
        assert server.log.count("MQTT broker failed") == server.log.count("MQTT broker works again") == 1


def test_replica_takes_over_and_overwrites_a_late_last_will(tmp_path):
    with MosquittoBroker(tmp_path) as broker, ServerProcess(tmp_path, mqtt_url=broker.url) as first:
        wait_until(lambda: get_status(broker) == b"online")
        with (
            ServerProcess(tmp_path, mqtt_url=broker.url) as second,
            broker.record_messages("radiomap/status") as messages,
        ):
            site = SiteClient.create(second)
            report_scans(site, "before")
            wait_until(lambda: "before" in get_retained_fixes(broker, site))
            with closing(Database(first.database_url)) as database, database.write():
                # Suspended while it cannot hold the write lock. Its socket stays open, as in a partition.
                first.process.send_signal(signal.SIGSTOP)
            report_scans(site, "after")
            wait_until(lambda: "after" in get_retained_fixes(broker, site), 30)
            first.kill()
            wait_until(lambda: [message.payload for message in messages][-2:] == [b"offline", b"online"])
            second.kill()
            wait_until(lambda: get_status(broker) == b"offline")


def test_enabling_mqtt_replays_no_events_and_disabling_deletes_cursors(tmp_path):
    with ServerProcess(tmp_path) as server:
        site = SiteClient.create(server)
        report_scans(site, "phone")
        wait_until(lambda: fetch_logged_events(site))
    with MosquittoBroker(tmp_path) as broker, closing(Database(server.database_url)) as database:
        with (
            broker.record_messages("radiomap/+/+/event") as messages,
            ServerProcess(tmp_path, mqtt_url=broker.url),
        ):
            wait_until(lambda: get_status(broker) == b"online")
            assert (list(get_retained_fixes(broker, site)), messages) == (["phone"], [])
        assert publisher.read_cursors(database)
        with ServerProcess(tmp_path):
            wait_until(lambda: not publisher.read_cursors(database))


@pytest.mark.parametrize(
    ("password", "is_trusted", "expected_error"),
    [
        ("p%40ss%3Aword", True, None),
        ("wrong-password", True, "Not authorized"),
        ("p%40ss", False, "certificate"),
    ],
)
def test_login_over_tls(tmp_path, monkeypatch, password, is_trusted, expected_error):
    certificate = SelfSignedCertificate(tmp_path, "IP:127.0.0.1")
    if is_trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate.path))
    with (
        MosquittoBroker(tmp_path, credentials=("radio", "p@ss:word"), tls=certificate) as broker,
        ServerProcess(tmp_path, mqtt_url=f"mqtts://radio:{password}@127.0.0.1:{broker.port}") as server,
    ):
        wait_until(
            lambda: expected_error in server.log if expected_error else get_status(broker) == b"online"
        )
        assert password not in server.log
        assert "Traceback" not in server.log


@pytest.mark.parametrize(
    ("host", "file_name", "expected_log_text"),
    [
        ("localhost", "ca.crt", "connected to the MQTT broker"),
        ("127.0.0.1", "ca.crt", "IP address mismatch"),
        ("localhost", "missing.crt", "SSL_CERT_FILE cannot be loaded"),
    ],
)
def test_tls_with_an_authority_without_key_usage(tmp_path, monkeypatch, host, file_name, expected_log_text):
    certificate = MosquittoRecipeCertificate(tmp_path, "localhost")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / file_name))
    with (
        MosquittoBroker(tmp_path, tls=certificate) as broker,
        ServerProcess(tmp_path, mqtt_url=f"mqtts://{host}:{broker.port}") as server,
    ):
        wait_until(lambda: expected_log_text in server.log)
        assert "Traceback" not in server.log


@pytest.mark.parametrize(
    ("denied_topic", "are_events_denied", "are_locations_denied"),
    [
        ("#", True, True),
        ("radiomap/+/+/event", True, False),
        ("radiomap/+/alice/event", True, False),
        ("radiomap/+/+/location", False, True),
        ("homeassistant/#", False, False),
    ],
)
def test_denied_messages_are_kept_until_the_broker_permits_them(
    tmp_path, denied_topic, are_events_denied, are_locations_denied
):
    with (
        MosquittoBroker(tmp_path, denied_topics=[denied_topic]) as broker,
        broker.record_messages("radiomap/+/+/event") as messages,
        ServerProcess(tmp_path, mqtt_url=broker.url.replace("//", "//radiomap@")) as server,
        closing(Database(server.database_url)) as database,
    ):
        wait_until(lambda: read_metric(server, "mqtt_connected"))
        site = SiteClient.create(server)
        report_scans(site, "alice")
        wait_until(lambda: fetch_logged_events(site))
        report_scans(site, "bob", "erased")
        wait_until(lambda: read_metric(server, "mqtt_denied"))
        time.sleep(2 * publisher.DENIAL_RETRY_DELAY_S)
        assert bool(get_retained_fixes(broker, site)) != are_locations_denied
        assert (list(publisher.read_cursors(database).values()) == [0]) == are_events_denied
        backlog_count = len(fetch_logged_events(site)) if are_events_denied else 0
        assert read_metric(server, "mqtt_backlog_events") == backlog_count
        assert_status(site.delete("/devices/erased"), 204)

        broker.deny_topics([])
        wait_until(
            lambda: read_metric(server, "mqtt_denied") + read_metric(server, "mqtt_backlog_events") == 0
        )
        expected_events = fetch_logged_events(site)
        wait_until(lambda: len(messages) >= len(expected_events))
        received_events = [json.loads(message.payload) for message in messages]
        assert [event for event in received_events if event["device"] != "erased"] == expected_events
        wait_until(lambda: sorted(get_retained_fixes(broker, site)) == ["alice", "bob"])
        assert (len(get_discovery_entries(broker)), get_status(broker)) == (4, b"online")
    denials = [line.partition("broker denies")[2] for line in server.log.splitlines() if "ERROR" in line]
    assert len(denials) == len(set(denials)) == (4 if denied_topic == "#" else 1)
    assert not any(name in server.log for name in (site.name, "alice", "bob"))


@pytest.mark.parametrize("rejection", [b"\x20\x02\x00\x01", b""], ids=["connack", "close"])
def test_broker_without_mqtt5_is_supported(tmp_path, rejection):
    with (
        MosquittoBroker(tmp_path) as broker,
        broker.start_mqtt311_proxy(rejection) as url,
        broker.record_messages("radiomap/+/+/event") as messages,
        ServerProcess(tmp_path, mqtt_url=url) as server,
    ):
        wait_until(lambda: get_status(broker) == b"online")
        site = SiteClient.create(server)
        report_scans(site, "phone")
        expected_events = wait_until(lambda: fetch_logged_events(site))
        wait_until(lambda: [json.loads(message.payload) for message in messages] == expected_events)
    assert "ERROR" not in server.log


def test_restart_clears_only_erased_devices_across_multiple_pages(tmp_path):
    names = [f"tag-{number}" for number in range(2 * PAGE_SIZE + 1)]
    with MosquittoBroker(tmp_path) as broker:
        with ServerProcess(tmp_path, mqtt_url=broker.url) as server:
            site = SiteClient.create(server)
            report_scans(site, *names)
            wait_until(lambda: len(get_retained_fixes(broker, site)) == len(names))
        with closing(Database(server.database_url)) as database:
            erase_device(database, site.name, "tag-7")
        with (
            broker.record_messages("radiomap/+/+/location") as messages,
            ServerProcess(tmp_path, mqtt_url=broker.url),
        ):
            wait_until(lambda: get_status(broker) == b"online" and messages[-1].payload == b"")
            assert [message.topic.split("/")[2] for message in messages if not message.payload] == ["tag-7"]


def test_discovery_setting_clears_and_restores_configurations(tmp_path):
    with MosquittoBroker(tmp_path) as broker, ServerProcess(tmp_path, mqtt_url=broker.url) as server:
        site = SiteClient.create(server)
        report_scans(site, "first")
        wait_until(lambda: len(get_discovery_entries(broker)) == 2)
        assert_status(site.put("", {"home_assistant_discovery": False}))
        wait_until(lambda: get_discovery_entries(broker) == [])
        report_scans(site, "second")
        wait_until(lambda: get_retained_fixes(broker, site).keys() == {"first", "second"})
        assert get_discovery_entries(broker) == []
        assert_status(site.put("", {"home_assistant_discovery": True}))
        wait_until(lambda: len(get_discovery_entries(broker)) == 4)

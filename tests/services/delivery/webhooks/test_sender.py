"""Single delivery attempts to loopback receivers. DNS resolution is mocked."""

import asyncio
import base64
import socket
import time
from contextlib import closing
from ipaddress import ip_network

import pytest
import standardwebhooks

from radiomap.domain.devices.event import EventFilter
from radiomap.domain.devices.webhook import Webhook, generate_signing_secret
from radiomap.domain.errors import InvalidInput
from radiomap.services.delivery.webhooks import sender
from radiomap.services.delivery.webhooks.sender import DeliveryError, WebhookSender, parse_webhook_url
from tests.support.certificates import MosquittoRecipeCertificate, SelfSignedCertificate
from tests.support.webhook_receiver import WebhookReceiver

SECRET = generate_signing_secret()
BODY = '{"events":[{"name":"Küche"}]}'.encode()
LOOPBACK = [ip_network("127.0.0.1")]


@pytest.fixture(autouse=True)
def dns_records(monkeypatch):
    """For each host name, a queue with the addresses that each lookup returns."""
    records = {}

    def resolve_host(host, *_, **__):
        if not records.get(host):
            raise socket.gaierror
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", (address, 0)) for address in records[host].pop(0)]

    monkeypatch.setattr(socket, "getaddrinfo", resolve_host)
    return records


def send_message(url, allowed_networks=LOOPBACK):
    with closing(WebhookSender(allowed_networks)) as webhook_sender:
        asyncio.run(
            webhook_sender.send_message(Webhook("id", 1, url, SECRET, EventFilter(), 0), "msg_1", BODY)
        )


def validate_url(url, allowed_networks=()):
    with closing(WebhookSender(allowed_networks)) as webhook_sender:
        asyncio.run(webhook_sender.validate_url(url))


def test_request_is_signed_and_keeps_path_query_and_credentials():
    with WebhookReceiver() as receiver:
        send_message(f"http://us%40er:pa%2Fss@127.0.0.1:{receiver.port}/a%20b?token=1")
    [request] = receiver.requests
    assert standardwebhooks.Webhook(SECRET).verify(request.body, request.headers) == {
        "events": [{"name": "Küche"}]
    }
    assert request.path == "/a%20b?token=1"
    assert request.headers["host"] == f"127.0.0.1:{receiver.port}"
    assert request.headers["authorization"] == "Basic " + base64.b64encode(b"us@er:pa/ss").decode()


@pytest.mark.parametrize("host", ["127.0.0.1", "[::ffff:127.0.0.1]", "receiver.test"])
def test_loopback_is_rejected_at_registration_and_at_each_attempt(host, dns_records):
    dns_records["receiver.test"] = [["127.0.0.1"]] * 2
    with WebhookReceiver() as receiver:
        with pytest.raises(InvalidInput, match=r"url: .*RADIOMAP_WEBHOOK_NETWORKS"):
            validate_url(f"http://{host}:{receiver.port}")
        with pytest.raises(DeliveryError, match="RADIOMAP_WEBHOOK_NETWORKS"):
            send_message(f"http://{host}:{receiver.port}", allowed_networks=[])
    assert receiver.requests == []


def test_unresolvable_host_passes_validation_and_fails_delivery():
    validate_url("https://later.test/hook")
    with pytest.raises(DeliveryError, match="does not resolve"):
        send_message("https://later.test/hook")


def test_tls_is_verified_against_the_host_name_with_one_dns_lookup(tmp_path, dns_records, monkeypatch):
    certificate = SelfSignedCertificate(tmp_path, "DNS:receiver.test")
    dns_records.update({"receiver.test": [["127.0.0.1"]] * 2, "other.test": [["127.0.0.1"]]})
    with WebhookReceiver(tls=certificate.create_server_context()) as receiver:
        with pytest.raises(DeliveryError, match="certificate"):
            send_message(f"https://receiver.test:{receiver.port}")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate.path))
        with pytest.raises(DeliveryError, match="certificate"):
            send_message(f"https://other.test:{receiver.port}")
        send_message(f"https://receiver.test:{receiver.port}")
    assert [request.headers["host"] for request in receiver.requests] == [f"receiver.test:{receiver.port}"]


def test_authority_without_key_usage_is_trusted_and_each_tls_failure_has_its_cause(
    tmp_path, dns_records, monkeypatch
):
    certificate = MosquittoRecipeCertificate(tmp_path, "receiver.test")
    dns_records.update({"receiver.test": [["127.0.0.1"]] * 2, "other.test": [["127.0.0.1"]]})
    with WebhookReceiver(tls=certificate.create_server_context()) as receiver:
        with pytest.raises(DeliveryError, match="unable to get local issuer certificate"):
            send_message(f"https://receiver.test:{receiver.port}")
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate.authority_path))
        for host in ("other.test", "127.0.0.1"):
            with pytest.raises(DeliveryError, match=r"not valid for the URL's host$"):
                send_message(f"https://{host}:{receiver.port}")
        send_message(f"https://receiver.test:{receiver.port}")
    assert len(receiver.requests) == 1


@pytest.mark.parametrize("file_name", ["missing.pem", "invalid.pem", "."])
def test_unusable_certificate_file_fails_only_https(tmp_path, monkeypatch, file_name):
    (tmp_path / "invalid.pem").write_text("not a certificate")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / file_name))
    with WebhookReceiver() as receiver:
        send_message(receiver.url)
        with pytest.raises(DeliveryError, match="SSL_CERT_FILE cannot be loaded"):
            send_message(receiver.url.replace("http", "https"))
    assert len(receiver.requests) == 1


@pytest.mark.parametrize(
    ("date_format", "offset_s", "expected_delay_s"),
    [
        ("%a, %d %b %Y %H:%M:%S GMT", 30, 30),
        ("%A, %d-%b-%y %H:%M:%S GMT", 30, 30),
        ("%a %b %d %H:%M:%S %Y", 30, 30),
        ("%a, %d %b %Y %H:%M:%S GMT", -30, 0),
        ("%a, %d %b 99999999999999999999 %H:%M:%S GMT", 30, 0),
        ("soon", 30, 0),
    ],
)
def test_retry_after_as_an_http_date(date_format, offset_s, expected_delay_s):
    with WebhookReceiver(503) as receiver:
        receiver.headers["Retry-After"] = time.strftime(date_format, time.gmtime(time.time() + offset_s))
        with pytest.raises(DeliveryError, match="answered 503") as error_info:
            send_message(receiver.url)
    assert error_info.value.retry_after_s == pytest.approx(expected_delay_s, abs=3)


def test_redirect_is_a_failure_and_proxy_variables_are_ignored(monkeypatch):
    with (
        WebhookReceiver() as other_receiver,
        WebhookReceiver(307, {"Location": other_receiver.url}) as receiver,
    ):
        for variable in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{other_receiver.port}")
        for variable in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(variable, raising=False)
        with pytest.raises(DeliveryError, match="307, and redirects are not followed"):
            send_message(receiver.url)
    assert (len(receiver.requests), other_receiver.requests) == (1, [])


def test_infinite_response_body_is_not_read():
    with WebhookReceiver(200, has_infinite_body=True) as receiver:
        send_message(receiver.url)
    assert len(receiver.requests) == 1


def test_each_failure_type_reports_its_cause(monkeypatch):
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        with pytest.raises(DeliveryError, match="connection to the receiver failed"):
            send_message(f"http://127.0.0.1:{unlistening_socket.getsockname()[1]}")
    with WebhookReceiver(429, {"Retry-After": "7"}) as receiver:
        with pytest.raises(DeliveryError, match="answered 429") as error_info:
            send_message(receiver.url)
        assert error_info.value.retry_after_s == 7
        monkeypatch.setattr(sender, "REQUEST_TIMEOUT_S", 0.3)
        receiver.response_enabled.clear()
        with pytest.raises(DeliveryError, match="did not answer"):
            send_message(receiver.url)


@pytest.mark.parametrize(
    "url",
    [
        *("", "receiver.test/hook", "ftp://receiver.test", "http://", "http://[::1", "http://a b.test"),
        *(
            "http://receiver.test:0",
            "http://receiver.test:70000",
            "http://receiver.test:-1",
            "http://a..test",
        ),
        *("http://receiver.test/\r\nX: 1", "http://receiver.test/\ud800", f"http://{'a' * 64}.test"),
        "http://xn--.test",
    ],
)
def test_malformed_url_is_rejected(url):
    with pytest.raises(InvalidInput, match="url: must be"):
        parse_webhook_url(url)

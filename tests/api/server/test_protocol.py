"""Contract tests for the subclass of uvicorn's HTTP protocol. Run them before allowing a newer uvicorn."""

import asyncio
import socket
import threading
import time
from contextlib import closing
from http.client import HTTPResponse

import pytest
import uvicorn
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol
from websockets.sync.client import connect as connect_websocket

from radiomap.api.server.protocol import BoundedProtocol
from radiomap.domain.limits import MAX_REQUEST_HEAD_BYTES, MEGABYTE
from tests.support.server import wait_until

TIMEOUT_S = 0.5
H2C_HEADERS = b"Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AAMAAABk\r\n"


class ShortTimeoutProtocol(BoundedProtocol):
    HEADER_TIMEOUT_S = BODY_IDLE_TIMEOUT_S = WRITE_TIMEOUT_S = TIMEOUT_S
    TIMEOUT_CHECK_INTERVAL_S = 0.05


async def echo_request(scope, receive, send):
    if scope["type"] == "websocket":
        await receive()
        await send({"type": "websocket.accept"})
        await send({"type": "websocket.send", "text": (await receive())["text"]})
        return
    if scope["path"] == "/busy":
        await asyncio.sleep(2 * TIMEOUT_S)
    body, has_more = b"", scope["path"] != "/reject"
    while has_more:
        message = await receive()
        body, has_more = body + message.get("body", b""), message.get("more_body")
    body = bytes(32 * MEGABYTE) if scope["path"] == "/long" else body
    await send(
        {"type": "http.response.start", "status": 200, "headers": [(b"content-length", b"%d" % len(body))]}
    )
    await send({"type": "http.response.body", "body": body})


@pytest.fixture(scope="module")
def address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        config = uvicorn.Config(
            echo_request, http=ShortTimeoutProtocol, lifespan="off", log_config=None, timeout_keep_alive=60
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        wait_until(lambda: server.started)
        yield listener.getsockname()
        server.should_exit = True
        thread.join()


@pytest.fixture
def client(address):
    with socket.create_connection(address, timeout=10) as connection:
        yield connection


def make_request_head(path="/", length=0, extra_headers=b""):
    return b"POST %b HTTP/1.1\r\nHost: a\r\n%bContent-Length: %d\r\n\r\n" % (
        path.encode(),
        extra_headers,
        length,
    )


def read_response(connection):
    with closing(HTTPResponse(connection)) as response:
        response.begin()
        return response.status, response.read()


def test_overridden_methods_exist_in_uvicorn():
    overridden_methods = [
        name for name, value in vars(BoundedProtocol).items() if callable(value) and name[0] != "_"
    ]
    assert overridden_methods
    assert [name for name in overridden_methods if name not in vars(HttpToolsProtocol)] == []


def test_response_head_and_body_are_sent_in_one_write(client):
    client.sendall(make_request_head(length=18) + b"\r\ncontent-length:?")
    assert client.recv(1000).endswith(b"\r\n\r\n\r\ncontent-length:?")


def test_head_response_is_not_buffered(client):
    client.sendall(b"HEAD /long HTTP/1.1\r\nHost: a\r\n\r\n")
    assert client.recv(1000).startswith(b"HTTP/1.1 200")


def test_connection_without_request_is_closed(client):
    assert client.recv(1) == b""


@pytest.mark.parametrize("start", [b"", make_request_head()], ids=["first", "second"])
def test_slow_request_head_times_out(client, start):
    if start:
        client.sendall(start)
        read_response(client)
    client.sendall(b"GET / HTTP/1.1\r\nSlow: ")
    for _ in range(12):
        client.sendall(b"a")
        time.sleep(TIMEOUT_S / 5)
    client.sendall(b"\r\nHost: a\r\n\r\n")
    assert read_response(client)[0] == 408


def test_stalled_body_times_out(client):
    client.sendall(make_request_head(length=MEGABYTE) + bytes(MEGABYTE - 1))
    status, problem = read_response(client)
    assert (status, b"request_timeout" in problem) == (408, True)


def test_stalled_body_after_response_closes_connection_without_second_response(client):
    client.sendall(make_request_head("/reject", 10))
    assert read_response(client) == (200, b"")
    client.sendall(b"a")
    assert client.recv(1) == b""


def test_slow_body_above_minimum_rate_is_received(client):
    client.sendall(make_request_head(length=1200))
    for _ in range(12):
        time.sleep(TIMEOUT_S / 5)
        client.sendall(bytes(100))
    assert read_response(client) == (200, bytes(1200))


@pytest.mark.parametrize("size", [0, MEGABYTE])
def test_server_delay_and_keep_alive_idle_time_do_not_time_out(client, size):
    client.sendall(make_request_head("/busy", size) + bytes(size))
    assert read_response(client) == (200, bytes(size))
    time.sleep(2 * TIMEOUT_S)
    client.sendall(make_request_head(length=1) + b"a")
    assert read_response(client) == (200, b"a")


def test_unread_response_is_aborted(client):
    client.sendall(make_request_head("/long"))
    time.sleep(4 * TIMEOUT_S)
    received_bytes = 0
    while chunk := client.recv(MEGABYTE):
        received_bytes += len(chunk)
    assert 0 < received_bytes < 32 * MEGABYTE


@pytest.mark.parametrize(("size", "status"), [(MAX_REQUEST_HEAD_BYTES - 100, 200), (70_000, 413)])
@pytest.mark.parametrize("chunk_count", [1, 7])
def test_head_size_limit_is_independent_of_chunking(client, size, status, chunk_count):
    request = make_request_head(length=5000, extra_headers=b"Long: %b\r\n" % (b"a" * size)) + bytes(5000)
    step = len(request) // chunk_count + 1
    for start in range(0, len(request), step):
        client.sendall(request[start : start + step])
        time.sleep(0.005)
    assert read_response(client)[0] == status


@pytest.mark.parametrize(
    "chunks",
    [
        [make_request_head(length=5, extra_headers=H2C_HEADERS) + b"hello"],
        [make_request_head(length=5, extra_headers=H2C_HEADERS), b"hel", b"lo"],
        [
            b"PUT / HTTP/1.1\r\nHost: a\r\n%bTransfer-Encoding: chunked\r\n\r\n5\r\nhello\r\n0\r\n\r\n"
            % H2C_HEADERS
        ],
    ],
    ids=["whole", "split", "chunked"],
)
def test_h2c_upgrade_is_declined_and_preserves_body_and_connection(client, chunks):
    for _ in range(2):
        for chunk in chunks:
            client.sendall(chunk)
            time.sleep(0.005)
        assert read_response(client) == (200, b"hello")


@pytest.mark.parametrize("request_bytes", [b"nonsense\r\n\r\n", b"CONNECT a:1 HTTP/1.1\r\nHost: a\r\n\r\n"])
def test_malformed_and_connect_requests_are_rejected(client, request_bytes):
    client.sendall(request_bytes)
    assert read_response(client)[0] == 400


def test_websocket_is_exempt_from_http_timeouts(address):
    with connect_websocket(f"ws://127.0.0.1:{address[1]}/", proxy=None) as websocket:
        time.sleep(2 * TIMEOUT_S)
        websocket.send("still here")
        assert websocket.recv(5) == "still here"

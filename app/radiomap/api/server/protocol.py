"""Extends uvicorn's HTTP protocol with a head size limit, timeouts, and bodies after `Upgrade: h2c`.

The base class is not a stable API of uvicorn. tests/api/server/test_protocol.py checks that the
overridden methods exist, and tests each behavior over a socket.
"""

import asyncio
from http import HTTPStatus

import httptools
from fastapi import Response
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from radiomap.api.problems import build_error_response, build_problem_response
from radiomap.domain.errors import MalformedInput, TooLarge
from radiomap.domain.limits import MAX_REQUEST_HEAD_BYTES

# Closing with unread bytes resets the connection, and the client would lose the response.
LINGER_S = 2.0


class _CoalescingTransport:
    """Wraps the transport for one response, and writes its head together with the start of its body.

    Separate writes cost two system calls and two packets.
    """

    __slots__ = ("_head", "_is_first_write", "_transport")

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport, self._head, self._is_first_write = transport, b"", True

    def write(self, data: bytes) -> None:
        # A streamed response has no Content-Length, and its head must not wait for its first chunk.
        if self._is_first_write and b"\r\ncontent-length:" in data:
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""
        self._is_first_write = False

    def close(self) -> None:
        if self._head:
            self.write(b"")
        self._transport.close()

    def is_closing(self) -> bool:
        return self._transport.is_closing()


class BoundedProtocol(HttpToolsProtocol):
    """An HTTP/1.1 connection with bounds on the size of a request head and on a client's delays."""

    # For the URL and the headers, measured from the connection's start or from their first byte.
    HEADER_TIMEOUT_S = 20.0
    # A body may be idle this long. Each MIN_BODY_BYTES_PER_S bytes received restore one second of it.
    BODY_IDLE_TIMEOUT_S = 30.0
    MIN_BODY_BYTES_PER_S = 100
    # For a client that has stopped reading the response.
    WRITE_TIMEOUT_S = 60.0
    # One periodic timer per connection checks all the timeouts, so that a request schedules none.
    TIMEOUT_CHECK_INTERVAL_S = 2.5

    # Bytes since the end of the last head or body chunk, so that trailers count too.
    _head_bytes = 0
    _is_head_too_long = False
    _is_in_body = False
    _is_upgrading = False
    _is_rejected = False
    _read_idle_s = 0.0
    _unsent_bytes = 0
    _write_stall_s = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(self.TIMEOUT_CHECK_INTERVAL_S, self._check_timeouts)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        if self._is_rejected or self.parser is None:
            return
        # With nothing to parse, this only stops the timer of an idle connection.
        super().data_received(b"")
        while data:
            self._head_bytes += len(data)
            try:
                self.parser.feed_data(data)
                break
            except httptools.HttpParserUpgrade as upgrade:
                data = self._handle_upgrade(data[upgrade.args[0] :])
            except httptools.HttpParserError:
                self._reject_head()
                return
        if self._head_bytes > MAX_REQUEST_HEAD_BYTES:
            self._is_head_too_long = True
            self._reject_head()

    def on_headers_complete(self) -> None:
        head_bytes = len(self.url)
        for name, value in self.headers:
            head_bytes += len(name) + len(value) + 4
        self._is_head_too_long = head_bytes > MAX_REQUEST_HEAD_BYTES
        if self._is_head_too_long or self.parser.get_method() == b"CONNECT":
            raise httptools.HttpParserError
        self._head_bytes, self._read_idle_s = 0, 0.0
        self._is_upgrading = self.parser.should_upgrade()
        if not self._is_upgrading:
            self._is_in_body = True
            super().on_headers_complete()
            if self.scope["method"] != "HEAD":
                self.cycle.transport = _CoalescingTransport(self.transport)  # type: ignore[assignment]

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        if self._read_idle_s:
            self._read_idle_s = max(self._read_idle_s - len(body) / self.MIN_BODY_BYTES_PER_S, 0.0)
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._head_bytes, self._read_idle_s, self._is_in_body = 0, 0.0, False
        if not self._is_upgrading:
            super().on_message_complete()

    def resume_writing(self) -> None:
        self._write_stall_s = 0.0
        super().resume_writing()

    def _handle_upgrade(self, remaining: bytes | memoryview) -> bytes:
        """Return the bytes to parse next. httptools skips the body of a request with an Upgrade header."""
        method = self.parser.get_method()
        if method == b"GET" and dict(self.headers).get(b"upgrade", b"").lower() == b"websocket":
            self._timer.cancel()
            self.scope["method"] = "GET"
            self.handle_websocket_upgrade()
            return b""
        # Decline the upgrade by parsing the request again without its Upgrade header.
        lines = [b"%b %b HTTP/%b" % (method, self.url, self.parser.get_http_version().encode())]
        lines += [b"%b: %b" % (name, value) for name, value in self.headers if name != b"upgrade"]
        self.parser = httptools.HttpRequestParser(self)
        self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
        return b"\r\n".join([*lines, b"", remaining])

    def _check_timeouts(self) -> None:
        """Count timer ticks, not elapsed time, so that a stall of the server does not time out a client."""
        self._timer = self.loop.call_later(self.TIMEOUT_CHECK_INTERVAL_S, self._check_timeouts)
        unsent_bytes = self.transport.get_write_buffer_size()
        self._write_stall_s = (
            self._write_stall_s + self.TIMEOUT_CHECK_INTERVAL_S
            if 0 < self._unsent_bytes <= unsent_bytes
            else 0.0
        )
        self._unsent_bytes = unsent_bytes
        if self._write_stall_s >= self.WRITE_TIMEOUT_S:
            self.transport.abort()
        elif not self._is_rejected and self._is_awaiting_client():
            self._read_idle_s += self.TIMEOUT_CHECK_INTERVAL_S
            if self._read_idle_s > (self.BODY_IDLE_TIMEOUT_S if self._is_in_body else self.HEADER_TIMEOUT_S):
                self._handle_timeout()

    def _is_awaiting_client(self) -> bool:
        """False between requests, where uvicorn's keep-alive timer runs until the next byte arrives."""
        if self._is_in_body:
            return self.transport.is_reading()
        return self.cycle is None or (self.cycle.response_complete and self.timeout_keep_alive_task is None)

    def _handle_timeout(self) -> None:
        if self._is_in_body or self._head_bytes:
            part, timeout_s = (
                ("body", self.BODY_IDLE_TIMEOUT_S) if self._is_in_body else ("headers", self.HEADER_TIMEOUT_S)
            )
            self._reject_request(
                build_problem_response(
                    408, "request_timeout", f"timed out after {timeout_s:g} s waiting for the request {part}"
                )
            )
        else:
            self.transport.close()

    def _reject_head(self) -> None:
        self._reject_request(
            build_error_response(
                TooLarge("the URL or the headers are longer than 64 KB; send a long scan by POST")
                if self._is_head_too_long
                else MalformedInput(
                    "the request is not valid HTTP; percent-encode non-ASCII characters in the URL"
                )
            )
        )

    def _reject_request(self, response: Response) -> None:
        self._is_rejected = True
        self.loop.call_later(LINGER_S, self.transport.close)
        # A request that was rejected before its body arrived has already received a response.
        if self._is_in_body and self.cycle and self.cycle.scope is self.scope and self.cycle.response_started:
            return
        status = HTTPStatus(response.status_code)
        lines = [b"HTTP/1.1 %d %b" % (status, status.phrase.encode()), b"connection: close"]
        lines += [b"%b: %b" % header for header in response.raw_headers]
        self.transport.write(b"\r\n".join([*lines, b"", response.body]))

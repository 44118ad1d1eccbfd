"""A webhook receiver on loopback."""

import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class RecordedRequest(NamedTuple):
    path: str
    headers: dict
    body: bytes
    status: int

    @property
    def events(self):
        return json.loads(self.body)["events"]


class WebhookReceiver:
    """Records POST requests, and responds with `status` and `headers` while `response_enabled` is set.

    `tls` is an `ssl.SSLContext`. With `has_infinite_body`, the response body never ends.
    """

    def __init__(self, status=204, headers=(), tls=None, has_infinite_body=False):
        self.status, self.headers, self.has_infinite_body = status, dict(headers), has_infinite_body
        self.requests = []
        self.response_enabled = threading.Event()
        self.response_enabled.set()
        self._closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._create_handler_class())
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}/hook"

    def list_accepted_events(self):
        """Return the events of the requests that got a 2xx response, in arrival order."""
        return [event for request in self.requests if request.status < 300 for event in request.events]

    def _create_handler_class(self):
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                headers = {name.lower(): value for name, value in self.headers.items()}
                request = RecordedRequest(self.path, headers, body, receiver.status)
                receiver.requests.append(request)
                receiver.response_enabled.wait()
                with suppress(OSError):
                    self.send_response(request.status)
                    for name, value in receiver.headers.items():
                        self.send_header(name, value)
                    self.end_headers()
                    while receiver.has_infinite_body and not receiver._closed.wait(0.01):
                        self.wfile.write(b"more")

            def log_message(self, *_):
                pass

        return Handler

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closed.set()
        self.response_enabled.set()
        self._server.shutdown()
        self._server.server_close()

"""An HTTP request over a raw socket that withholds the last byte of its body."""

import json
import socket
import time
from contextlib import closing
from http.client import HTTPResponse


class PartialRequest:
    def __init__(self, server, method, path, key, body, headers=""):
        self._socket, self._last_byte = socket.create_connection(("127.0.0.1", server.port), 60), body[-1:]
        self._socket.sendall(
            f"{method} {path} HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer {key}\r\n{headers}"
            f"Expect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n".encode()
        )
        # The server sends 100 Continue once it has admitted the request.
        assert (interim_response := self._socket.recv(1000)).startswith(b"HTTP/1.1 100"), (
            path,
            interim_response,
        )
        self._socket.sendall(body[:-1])

    def send_last_byte(self):
        """Complete the request, and return the response's status and JSON body."""
        self._socket.sendall(self._last_byte)
        with self._socket, closing(HTTPResponse(self._socket)) as response:
            response.begin()
            return response.status, json.loads(response.read())

    def send_last_byte_and_disconnect(self):
        with self._socket:
            self._socket.sendall(self._last_byte)
            time.sleep(0.02)

"""Paho's MQTT client on the event loop. It reports the messages that a broker denies."""

import asyncio
import secrets
import socket
import ssl
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from radiomap.domain.errors import Unavailable
from radiomap.services.delivery.tls import create_tls_context

# A broker publishes the last will after 1.5 keep-alive intervals without a packet.
_KEEP_ALIVE_S = 15
_REPLY_TIMEOUT_S = 5
_MAX_IN_FLIGHT_MESSAGES = 100
# CONNECT has no packet id, and no other packet uses 0.
_CONNECT_PACKET_ID = 0


class MqttMessage(NamedTuple):
    """A message to publish. With `retain` and an empty `payload`, it clears the topic."""

    topic: str
    payload: bytes
    retain: bool = True


class ProtocolRejected(Unavailable):
    """The broker rejected the protocol version, or closed the connection instead of answering CONNECT."""


class MqttClient:
    """One connection to the broker at `url`. Failures raise `Unavailable`, quoting no topic or password.

    `max_in_flight` is the number of messages that one `publish` call may take.
    """

    def __init__(
        self,
        url: str,
        protocol: MQTTProtocolVersion,
        last_will: MqttMessage | None,
        handle_message: Callable[[MQTTMessage], None],
    ) -> None:
        self._url = urlsplit(url)
        self._loop = asyncio.get_running_loop()
        self._replies: dict[int, asyncio.Future[Any]] = {}
        self._failure: Unavailable | None = None
        self._is_connected = False
        self.max_in_flight = _MAX_IN_FLIGHT_MESSAGES
        client = self._client = Client(
            CallbackAPIVersion.VERSION2,
            f"radiomap{secrets.token_hex(6)}",
            protocol=protocol,
            reconnect_on_failure=False,
        )
        client.max_inflight_messages = _MAX_IN_FLIGHT_MESSAGES
        if last_will:
            client.will_set(last_will.topic, last_will.payload, qos=1, retain=last_will.retain)
        if self._url.username:
            client.username_pw_set(
                unquote(self._url.username), unquote(self._url.password) if self._url.password else None
            )
        client.on_message = lambda _client, _data, message: handle_message(message)
        client.on_publish = client.on_subscribe = client.on_unsubscribe = self._handle_reply

    async def connect(self) -> None:
        """Open the connection and log in. Call `close` afterwards, also after a failure."""
        try:
            await asyncio.to_thread(self._open_socket)
        except OSError as error:
            raise Unavailable(str(error)) from None
        client, connected_socket = self._client, self._client.socket()
        if connected_socket is None:
            raise Unavailable("the broker closed the connection")
        # Paho's own thread is not used: its select() fails for file descriptors above 1023.
        descriptor = connected_socket.fileno()
        client.on_connect = self._handle_connack
        client.on_disconnect = self._handle_disconnect
        client.on_socket_register_write = lambda *_: self._loop.add_writer(descriptor, client.loop_write)
        client.on_socket_unregister_write = lambda *_: self._unregister_writer(descriptor)
        client.on_socket_close = lambda *_: self._unregister_socket(descriptor)
        self._loop.add_reader(descriptor, self._read_packets)
        if client.want_write():
            self._loop.add_writer(descriptor, client.loop_write)
        await self._wait_for_replies([_CONNECT_PACKET_ID])

    def close(self) -> None:
        """Send DISCONNECT if the socket accepts it at once, and close the socket."""
        # `connect` failed or was cancelled before it registered the socket. Paho's finalizer closes it.
        if self._client.on_disconnect is None:
            return
        self._client.disconnect()
        self._client.loop_write()
        if open_socket := self._client.socket():
            self._unregister_socket(open_socket.fileno())
            open_socket.close()
        self._client.on_socket_close = self._client.on_socket_unregister_write = None

    async def publish(self, messages: Sequence[MqttMessage]) -> list[bool]:
        """Publish `messages` with QoS 1, and return if each was accepted (always, in MQTT 3.1.1)."""
        packet_ids = [
            self._client.publish(message.topic, message.payload, qos=1, retain=message.retain).mid
            for message in messages
        ]
        return [not reason.is_failure for reason in await self._wait_for_replies(packet_ids)]

    async def subscribe(self, topic_filter: str, qos: int = 0) -> None:
        _, packet_id = self._client.subscribe(topic_filter, qos)
        await self._wait_for_replies([packet_id or 0])

    async def unsubscribe(self, topic_filter: str) -> None:
        _, packet_id = self._client.unsubscribe(topic_filter)
        await self._wait_for_replies([packet_id or 0])

    async def keep_alive(self) -> None:
        """Send pings until the connection breaks, then raise `Unavailable`."""
        while self._failure is None:
            self._client.loop_misc()
            await asyncio.sleep(0.25)
        raise self._failure

    def _open_socket(self) -> None:
        use_tls = self._url.scheme == "mqtts"
        if use_tls:
            self._client.tls_set_context(create_tls_context())
        self._client.on_socket_open = _disable_nagle_algorithm
        port = self._url.port or (8883 if use_tls else 1883)
        self._client.connect(self._url.hostname or "", port, _KEEP_ALIVE_S)

    def _unregister_writer(self, descriptor: int) -> None:
        self._loop.remove_writer(descriptor)

    def _unregister_socket(self, descriptor: int) -> None:
        self._loop.remove_reader(descriptor)
        self._loop.remove_writer(descriptor)

    def _read_packets(self) -> None:
        try:
            self._client.loop_read()
            # A TLS socket buffers decrypted bytes, for which its descriptor does not become readable.
            while isinstance(tls_socket := self._client.socket(), ssl.SSLSocket) and tls_socket.pending():
                self._client.loop_read()
        except Exception as error:
            self._set_failure(Unavailable(f"the broker sent an invalid packet ({type(error).__name__})"))

    async def _wait_for_replies(self, packet_ids: Sequence[int]) -> list[Any]:
        if self._failure is None:
            replies = {packet_id: self._loop.create_future() for packet_id in packet_ids}
            self._replies |= replies
            _, unanswered = await asyncio.wait(replies.values(), timeout=_REPLY_TIMEOUT_S)
            if unanswered:
                self._set_failure(Unavailable(f"the broker did not answer within {_REPLY_TIMEOUT_S} seconds"))
        if self._failure:
            raise self._failure
        return [reply.result() for reply in replies.values()]

    def _set_failure(self, failure: Unavailable) -> None:
        self._failure = self._failure or failure
        while self._replies:
            self._replies.popitem()[1].cancel()

    def _handle_reply(self, _client: Client, _data: object, packet_id: int, reason: Any, _: object) -> None:
        if reply := self._replies.pop(packet_id, None):
            reply.set_result(reason)

    def _handle_connack(
        self, client: Client, _data: object, _flags: object, reason: ReasonCode, properties: Properties | None
    ) -> None:
        if reason.is_failure:
            error_type = ProtocolRejected if reason == "Unsupported protocol version" else Unavailable
            self._set_failure(error_type(f"the broker refused the connection: {reason}"))
            return
        self._is_connected = True
        self.max_in_flight = min(
            self.max_in_flight, getattr(properties, "ReceiveMaximum", self.max_in_flight)
        )
        self._handle_reply(client, None, _CONNECT_PACKET_ID, reason, None)

    def _handle_disconnect(
        self, _client: Client, _data: object, _flags: object, reason: ReasonCode, _: object
    ) -> None:
        error_type = Unavailable if self._is_connected else ProtocolRejected
        self._set_failure(error_type(f"the connection to the broker was closed: {reason}"))


def _disable_nagle_algorithm(_client: Client, _data: object, open_socket: Any) -> None:
    open_socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

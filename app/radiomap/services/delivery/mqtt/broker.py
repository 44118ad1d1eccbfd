"""A connection to the MQTT broker, which maintains the status topic and retries denied retained messages."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, suppress
from itertools import batched, islice

from paho.mqtt.client import MQTTMessage
from paho.mqtt.enums import MQTTProtocolVersion

from radiomap.domain.errors import Unavailable
from radiomap.services.delivery.mqtt import topics
from radiomap.services.delivery.mqtt.client import MqttClient, MqttMessage, ProtocolRejected

_OFFLINE_STATUS_TIMEOUT_S = 1
_OFFLINE_MESSAGE = MqttMessage(topics.STATUS_TOPIC, topics.OFFLINE_PAYLOAD)


class BrokerConnection:
    """A connection to the broker at `url`.

    `is_status_online` is whether the status topic is believed to hold "online". `denied_messages` has the
    last retained message of each topic for which the broker denied it.
    """

    def __init__(self, url: str, protocol: MQTTProtocolVersion) -> None:
        self.client = MqttClient(url, protocol, _OFFLINE_MESSAGE, self._handle_message)
        self.is_status_online = False
        self.denied_messages: dict[str, MqttMessage] = {}
        self._retained_topics: list[str] = []

    @property
    def has_retained_topics(self) -> bool:
        """Whether `drain_retained_topics` would return any."""
        return bool(self._retained_topics)

    async def publish_retained(self, messages: Sequence[MqttMessage]) -> None:
        """Publish `messages` in order, and add those that are denied to `denied_messages`."""
        for batch in batched(messages, self.client.max_in_flight, strict=False):
            for message, is_accepted in zip(batch, await self.client.publish(batch), strict=True):
                self.denied_messages.pop(message.topic, None)
                if not is_accepted:
                    self.denied_messages[message.topic] = message

    async def retry_denied_messages(self) -> None:
        """Publish `denied_messages` in batches, least recently tried first, until a whole batch is denied."""
        while denied_count := len(self.denied_messages):
            await self.publish_retained(
                list(islice(self.denied_messages.values(), self.client.max_in_flight))
            )
            if len(self.denied_messages) == denied_count:
                return

    async def publish_until_denied(self, messages: Sequence[MqttMessage]) -> int:
        """Publish `messages` in order, and return how many were accepted before the first denial."""
        accepted_count = 0
        for batch in batched(messages, self.client.max_in_flight, strict=False):
            results = await self.client.publish(batch)
            if not all(results):
                return accepted_count + results.index(False)
            accepted_count += len(batch)
        return accepted_count

    async def ensure_online_status(self) -> None:
        """Publish "online" initially, and again if a previous process's late last will has overwritten it."""
        if not self.is_status_online:
            self.is_status_online = True
            await self.publish_retained([MqttMessage(topics.STATUS_TOPIC, topics.ONLINE_PAYLOAD)])

    def drain_retained_topics(self) -> list[str]:
        """Return the retained topics that subscriptions have delivered since the last call."""
        retained_topics, self._retained_topics = self._retained_topics, []
        return retained_topics

    def _handle_message(self, message: MQTTMessage) -> None:
        if message.topic == topics.STATUS_TOPIC:
            self.is_status_online &= message.payload == topics.ONLINE_PAYLOAD
        elif message.retain:
            self._retained_topics.append(message.topic)


@asynccontextmanager
async def connect_to_broker(url: str) -> AsyncIterator[BrokerConnection]:
    """Yield a connection to the broker at `url`, and publish "offline" on exit.

    MQTT 5 is tried first, because a broker cannot report a denied message in MQTT 3.1.1.
    """
    try:
        broker = await _open_connection(url, MQTTProtocolVersion.MQTTv5)
    except ProtocolRejected:
        broker = await _open_connection(url, MQTTProtocolVersion.MQTTv311)
    with closing(broker.client):
        try:
            await broker.client.subscribe(topics.STATUS_TOPIC, qos=1)
            yield broker
        finally:
            # A broker discards the last will after a clean disconnect.
            with suppress(Unavailable, TimeoutError):
                async with asyncio.timeout(_OFFLINE_STATUS_TIMEOUT_S):
                    await broker.client.publish([_OFFLINE_MESSAGE])


async def _open_connection(url: str, protocol: MQTTProtocolVersion) -> BrokerConnection:
    broker = BrokerConnection(url, protocol)
    try:
        await broker.client.connect()
    except BaseException:
        broker.client.close()
        raise
    return broker

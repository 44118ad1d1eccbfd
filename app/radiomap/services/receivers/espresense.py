"""Subscribes to ESPresense's topics, and stores its nodes' sightings in the sites that they concern."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from contextlib import closing, suppress

from paho.mqtt.client import MQTTMessage
from paho.mqtt.enums import MQTTProtocolVersion

from radiomap.domain.errors import Conflict, InvalidInput, Unavailable
from radiomap.formats import espresense
from radiomap.formats.espresense import NodeMessage
from radiomap.services import metrics
from radiomap.services.access.metadata_cache import MetadataCache
from radiomap.services.background import run_periodically
from radiomap.services.delivery.lease import Lease
from radiomap.services.delivery.mqtt.client import MqttClient
from radiomap.services.receivers.intake import BacklogExceeded, list_device_keys, store_sightings
from radiomap.storage import receivers, sites
from radiomap.storage.database import Database

STORE_INTERVAL_S = 0.25
RECONNECT_DELAY_S = 2.0
# ESPresense publishes with QoS 0, so there is no backpressure. Above this, the oldest messages are dropped.
MAX_BUFFERED_MESSAGES = 100_000


class EspresenseSubscriber:
    """Stays subscribed at the broker at `url` while it holds the lease, and reconnects after failures."""

    def __init__(self, url: str, database: Database, metadata_cache: MetadataCache) -> None:
        self._url = url
        self._database = database
        self._metadata_cache = metadata_cache
        self._lease = Lease(database, "espresense")
        self._messages: deque[tuple[NodeMessage, float]] = deque(maxlen=MAX_BUFFERED_MESSAGES)

    async def run(self) -> None:
        """Subscribe until cancelled."""
        try:
            await run_periodically("reading ESPresense's topics", self._run_session, 0, RECONNECT_DELAY_S)
        finally:
            await self._lease.release()

    async def _run_session(self) -> None:
        if not await self._lease.try_acquire():
            await asyncio.sleep(self._lease.next_attempt_delay_s)
            return
        try:
            with closing(
                MqttClient(self._url, MQTTProtocolVersion.MQTTv311, None, self._handle_message)
            ) as client:
                await client.connect()
                for topic_filter in espresense.TOPIC_FILTERS:
                    await client.subscribe(topic_filter)
                while await self._lease.try_acquire():
                    with suppress(TimeoutError):
                        await asyncio.wait_for(client.keep_alive(), STORE_INTERVAL_S)
                    if self._messages:
                        messages = list(self._messages)
                        self._messages.clear()
                        site_ids = [site.id for site in self._metadata_cache.sites.values()]
                        await asyncio.to_thread(store_messages, self._database, site_ids, messages)
        except Unavailable:
            # Another replica may be able to reach the broker.
            await self._lease.release()
            raise

    def _handle_message(self, message: MQTTMessage) -> None:
        if parsed := espresense.parse_message(message.topic, bytes(message.payload), bool(message.retain)):
            self._messages.append((parsed, time.time()))


def store_messages(
    database: Database, site_ids: Collection[int], messages: Sequence[tuple[NodeMessage, float]]
) -> None:
    """Store `messages`, each with its arrival time. Topics name no site, so registrations determine it.

    A receiver that no site has yet joins that of a device which only one site has registered.
    """
    keys_by_names = {
        names: [key for name in names for key in list_device_keys(name)]
        for names in {message.device_names for message, _ in messages}
    }
    with database.read() as connection:
        candidates = {key for keys in keys_by_names.values() for key in keys}
        sites_by_key = receivers.find_registering_sites(connection, candidates, site_ids)
        sites_by_receiver = receivers.find_receiver_sites(
            connection, {message.receiver for message, _ in messages}, site_ids
        )
    sightings: dict[int, list[tuple[str, str, float, float]]] = defaultdict(list)
    receiver_states: dict[int, dict[str, bool]] = defaultdict(dict)
    for message, received_at in messages:
        keys = reversed(keys_by_names[message.device_names])
        key_by_site = {site_id: key for key in keys for site_id in sites_by_key.get(key, ())}
        receiver_sites = sites_by_receiver[message.receiver]
        if len(key_by_site) == 1 and not receiver_sites:
            receiver_sites.update(key_by_site)
        for site_id in receiver_sites:
            receiver_states[site_id][message.receiver] = message.is_online
            if key := key_by_site.get(site_id):
                sightings[site_id].append((message.receiver, key, message.rssi, received_at))
    for site_id, states in receiver_states.items():
        try:
            with database.write() as connection:
                if sites.lock_site_shared(connection, site_id):
                    store_sightings(connection, site_id, sightings[site_id], states)
        except Conflict, InvalidInput, BacklogExceeded:
            # A site that is over a limit must not end the subscription of the others.
            metrics.dropped_sighting_counter.inc(len(sightings[site_id]))

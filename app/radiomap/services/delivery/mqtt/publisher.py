"""Publishes every site's last fixes and events to the MQTT broker, from one process at a time.

Last fixes are retained messages that mirror the database. Events are read from the event log after a
stored cursor per site, so those that are logged during a broker outage are published afterwards.
"""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress

import orjson

from radiomap.domain.devices.event import Event, EventFilter
from radiomap.domain.errors import Unavailable
from radiomap.domain.sites.site import Site
from radiomap.domain.validation import normalize_label
from radiomap.services import metrics
from radiomap.services.access.metadata_cache import MetadataCache
from radiomap.services.background import log_failure, logger
from radiomap.services.delivery.lease import LEASE_DURATION_S, Lease
from radiomap.services.delivery.mqtt import topics
from radiomap.services.delivery.mqtt.broker import BrokerConnection, connect_to_broker
from radiomap.services.delivery.mqtt.client import MqttMessage
from radiomap.services.devices.feeds import PAGE_SIZE, DeviceChange, DeviceFeed
from radiomap.services.notifier import ChangeNotifier
from radiomap.storage import sites
from radiomap.storage.database import Database
from radiomap.storage.devices import events

EVENT_PAGE_SIZE = 500
RECONNECT_DELAY_S = 2.0
DENIAL_RETRY_DELAY_S = 2.0
# MQTT does not signal when a subscription has delivered all its retained messages.
_RETAINED_MESSAGE_WAIT_S = 10
READER_NAME = "mqtt"
_LEASE_NAME = "mqtt"


class MqttPublisher:
    """Stays connected to the broker at `url` while it holds the lease, and reconnects after failures."""

    def __init__(
        self,
        url: str,
        ttl_s: float,
        database: Database,
        notifier: ChangeNotifier,
        metadata_cache: MetadataCache,
    ) -> None:
        self._url = url
        self._ttl_s = ttl_s
        self._database = database
        self._notifier = notifier
        self._metadata_cache = metadata_cache
        self._lease = Lease(database, _LEASE_NAME)
        self._is_first_session = True
        self._is_failing = False
        self._denied_topic_types: set[str] = set()

    async def run(self) -> None:
        """Publish until cancelled."""
        try:
            while True:
                try:
                    if await self._lease.try_acquire():
                        with self._notifier.watch_log_positions():
                            await self._run_session()
                except Exception as error:
                    self._log_first_failure(error)
                    # Another replica may be able to reach the broker.
                    await self._lease.release()
                await asyncio.sleep(RECONNECT_DELAY_S)
        finally:
            await self._lease.release()

    async def _run_session(self) -> None:
        """Publish over one connection until the lease is lost or an operation fails."""
        # When MQTT is first enabled, old events are not replayed: they would trigger automations.
        from_now = self._is_first_session and not await asyncio.to_thread(read_cursors, self._database)
        await asyncio.to_thread(create_missing_cursors, self._database, from_now=from_now)
        self._is_first_session = False
        try:
            async with connect_to_broker(self._url) as broker:
                metrics.mqtt_connected.set(1)
                await self._relay_changes(broker)
        finally:
            metrics.mqtt_connected.set(0)
            metrics.mqtt_denied.set(0)

    async def _relay_changes(self, broker: BrokerConnection) -> None:
        async with asyncio.TaskGroup() as group:
            # Loads the log positions. Without them, every site would appear to have no devices.
            await self._notifier.refresh()
            relay = MqttRelay(self._database, self._notifier, self._metadata_cache, broker, self._ttl_s)
            tasks = [
                group.create_task(broker.client.keep_alive()),
                group.create_task(relay.discover_retained_topics()),
            ]
            if not self._is_failing:
                logger.info("connected to the MQTT broker")
            while await self._lease.try_acquire():
                if relay.has_pending_work():
                    await relay.publish_pending()
                    self._report_denials(relay.denied_topic_types)
                    if self._is_failing:
                        logger.info("publishing to the MQTT broker works again")
                        self._is_failing = False
                if not relay.has_backlog:
                    await self._notifier.wait_until(relay.has_pending_work, self._lease.next_attempt_delay_s)
            for task in tasks:
                task.cancel()

    def _report_denials(self, topic_types: set[str]) -> None:
        """Update the metric, and log each of `topic_types` once until it is accepted again."""
        metrics.mqtt_denied.set(bool(topic_types))
        for topic_type in sorted(topic_types - self._denied_topic_types):
            logger.error(
                "the MQTT broker denies publishing to %s; the messages are kept and retried", topic_type
            )
        for topic_type in sorted(self._denied_topic_types - topic_types):
            logger.info("the MQTT broker no longer denies publishing to %s", topic_type)
        self._denied_topic_types = topic_types

    def _log_first_failure(self, error: BaseException) -> None:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if not self._is_failing:
            log_failure("publishing to the MQTT broker", error)
        self._is_failing = True


class MqttRelay:
    """Copies changes from the database to one broker connection.

    `has_backlog` is true if the last `publish_pending` stopped at a page limit. `denied_topic_types` has the
    patterns of the topics that the broker denied, as of the last retry or the first denial.
    """

    def __init__(
        self,
        database: Database,
        notifier: ChangeNotifier,
        metadata_cache: MetadataCache,
        broker: BrokerConnection,
        ttl_s: float,
    ) -> None:
        self._database = database
        self._notifier = notifier
        self._metadata_cache = metadata_cache
        self._broker = broker
        self._ttl_s = ttl_s
        self._mirrors: dict[int, RetainedTopicMirror] = {}
        self._published_sites: dict[str, Site] | None = None
        self._published_devices_token: object = None
        self._is_initial_sync_done = False
        self._denied_site_ids: set[int] = set()
        self._next_retry_at = 0.0
        self.has_backlog = False
        self.denied_topic_types: set[str] = set()

    async def discover_retained_topics(self) -> None:
        """Request the retained location topics: their devices or sites may have been deleted meanwhile.

        It subscribes only for this database's current and deleted sites, and for one site at a time,
        because a broker drops the messages that it cannot queue.
        """
        slugs = await asyncio.to_thread(self._list_current_and_deleted_slugs)
        topic_filters = list(map(topics.format_location_filter, slugs))
        for topic_filter in topic_filters:
            await self._broker.client.subscribe(topic_filter)
        await asyncio.sleep(_RETAINED_MESSAGE_WAIT_S)
        for topic_filter in topic_filters:
            await self._broker.client.unsubscribe(topic_filter)

    def has_pending_work(self) -> bool:
        """Return whether `publish_pending` may have anything to do. It reads only memory."""
        return (
            self.has_backlog
            or self._metadata_cache.sites is not self._published_sites
            or self._notifier.token.devices != self._published_devices_token
            or self._broker.has_retained_topics
            or not self._broker.is_status_online
            or (bool(self.denied_topic_types) and time.monotonic() >= self._next_retry_at)
        )

    async def publish_pending(self) -> None:
        """Publish up to one page of changed fixes and one page of events for each site."""
        self._published_devices_token = self._notifier.token.devices
        cursors = await asyncio.to_thread(read_cursors, self._database)
        # Compared by identity, because creating and then deleting a site restores the earlier sites token.
        sites_by_slug = self._published_sites = self._metadata_cache.sites
        await self._sync_mirrors(sites_by_slug)
        if self._mirrors.keys() - cursors.keys():
            await asyncio.to_thread(create_missing_cursors, self._database, from_now=False)
        is_retry_due = time.monotonic() >= self._next_retry_at
        has_backlog, new_cursors = False, {}
        for site in sites_by_slug.values():
            mirror = self._mirrors[site.id]
            # Both come from one row, so the fix that caused an event is published before the event.
            sequence, last_event_id = self._notifier.get_log_position(site.id)
            await self._broker.publish_retained(await mirror.read_messages(site, sequence))
            cursor = cursors.get(site.id, 0)
            if cursor < last_event_id and (is_retry_due or site.id not in self._denied_site_ids):
                new_cursor = await self._publish_events(site, cursor, last_event_id)
                if new_cursor != cursor:
                    cursor = new_cursors[site.id] = new_cursor
            has_backlog |= mirror.has_backlog or (
                cursor < last_event_id and site.id not in self._denied_site_ids
            )
        await asyncio.to_thread(advance_cursors, self._database, new_cursors)
        self.has_backlog = has_backlog
        # "online" waits for the initial sync, or Home Assistant would treat stale retained fixes as current.
        self._is_initial_sync_done |= all(mirror.is_complete for mirror in self._mirrors.values())
        if self._is_initial_sync_done:
            await self._broker.ensure_online_status()
        if is_retry_due:
            await self._broker.retry_denied_messages()
        # It iterates over all denied topics, so it does not run for each change while there are any.
        if is_retry_due or not self.denied_topic_types:
            self.denied_topic_types = set(map(topics.get_topic_type, self._broker.denied_messages))
            if self._denied_site_ids & self._mirrors.keys():
                self.denied_topic_types.add(topics.EVENT_TOPIC_TYPE)
            self._next_retry_at = time.monotonic() + DENIAL_RETRY_DELAY_S

    async def _sync_mirrors(self, sites_by_slug: dict[str, Site]) -> None:
        """Create mirrors for new sites, clear deleted sites, and assign the discovered retained topics."""
        for site_id in self._mirrors.keys() - {site.id for site in sites_by_slug.values()}:
            await self._broker.publish_retained(self._mirrors.pop(site_id).build_site_removal_messages())
        for site in sites_by_slug.values():
            if site.id not in self._mirrors:
                self._mirrors[site.id] = RetainedTopicMirror(self._database, site, self._ttl_s)
        removal_messages = []
        for topic in self._broker.drain_retained_topics():
            slug, _device = topics.parse_location_topic(topic)
            if slug in sites_by_slug:
                self._mirrors[sites_by_slug[slug].id].mark_topic_stale(topic)
            else:
                removal_messages += build_removal_messages(topic)
        await self._broker.publish_retained(removal_messages)

    async def _publish_events(self, site: Site, cursor: int, last_event_id: int) -> int:
        """Publish one page of the events after `cursor`, up to `last_event_id`. Return the new cursor.

        The cursor stops before a denied event. Only that event is retried, until the broker accepts it.
        """
        limit = 1 if site.id in self._denied_site_ids else EVENT_PAGE_SIZE
        page = await asyncio.to_thread(read_event_page, self._database, site.id, cursor, limit)
        due_events = [event for event in page if event.id <= last_event_id]
        accepted_count = await self._broker.publish_until_denied(
            [
                MqttMessage(
                    topics.format_event_topic(site.slug, event.device),
                    orjson.dumps(event.to_json()),
                    retain=False,
                )
                for event in due_events
            ]
        )
        if accepted_count < len(due_events):
            self._denied_site_ids.add(site.id)
            return page[accepted_count - 1].id if accepted_count else cursor
        self._denied_site_ids.discard(site.id)
        return min(page[-1].id, last_event_id) if page else last_event_id

    def _list_current_and_deleted_slugs(self) -> list[str]:
        with self._database.read() as connection:
            return [site.slug for site in sites.list_sites(connection)] + sites.list_deleted_slugs(connection)


class RetainedTopicMirror:
    """Builds the messages that keep one site's retained topics equal to its devices' last fixes.

    It lives as long as one connection. `is_complete` is true once it has returned every device.
    """

    def __init__(self, database: Database, site: Site, ttl_s: float) -> None:
        self._database = database
        self._ttl_s = ttl_s
        self._stale_topics: set[str] = set()
        self._reset_feed(site)

    def _reset_feed(self, site: Site) -> None:
        self._site = site
        self._feed = DeviceFeed(self._database, site, self._ttl_s)
        self._location_topics: dict[str, str] = {}
        self._drained_sequence: int | None = 0
        self.is_complete = False

    @property
    def has_backlog(self) -> bool:
        return self._drained_sequence is None

    def mark_topic_stale(self, location_topic: str) -> None:
        """Schedule a retained topic to be cleared, unless its device still exists."""
        self._stale_topics.add(location_topic)

    async def read_messages(self, site: Site, sequence: int) -> list[MqttMessage]:
        """Return the messages for the next page of changes. No query runs while `sequence` is unchanged."""
        if (
            site.origin != self._site.origin
            or site.home_assistant_discovery != self._site.home_assistant_discovery
        ):
            self._stale_topics.update(self._location_topics.values())
            self._reset_feed(site)
        changes: list[DeviceChange] = []
        if sequence != self._drained_sequence:
            changes = await asyncio.to_thread(self._feed.read_page, site)
            self._drained_sequence = sequence if len(changes) < PAGE_SIZE else None
        messages = [message for change in changes for message in self._apply_change(change)]
        self.is_complete |= not self.has_backlog
        return messages + self._clear_stale_topics() if self.is_complete else messages

    def build_site_removal_messages(self) -> list[MqttMessage]:
        """Return the messages that clear all retained topics of the site, after its deletion."""
        retained_topics = self._stale_topics.union(self._location_topics.values())
        return [message for topic in retained_topics for message in build_removal_messages(topic)]

    def _apply_change(self, change: DeviceChange) -> list[MqttMessage]:
        device_key = normalize_label(change.device)
        previous_topic = self._location_topics.pop(device_key, None)
        if change.fix is None:
            return build_removal_messages(previous_topic) if previous_topic else []
        topic = topics.format_location_topic(self._site.slug, change.device)
        self._location_topics[device_key] = topic
        messages = [MqttMessage(topic, orjson.dumps(change.fix))]
        if topic != previous_topic:
            messages += self._build_discovery_messages(change.device)
            if previous_topic:
                self.mark_topic_stale(previous_topic)
        return messages

    def _build_discovery_messages(self, device: str) -> list[MqttMessage]:
        if self._site.home_assistant_discovery:
            payloads = topics.build_discovery_payloads(self._site.slug, device)
            return [MqttMessage(*entry) for entry in payloads.items()]
        if self.is_complete:
            return []
        # Only a device of the initial sync can have configurations from before discovery was turned off.
        return [MqttMessage(topic, b"") for topic in topics.list_discovery_topics(self._site.slug, device)]

    def _clear_stale_topics(self) -> list[MqttMessage]:
        messages = []
        while self._stale_topics:
            topic = self._stale_topics.pop()
            _site, device = topics.parse_location_topic(topic)
            current_topic = self._location_topics.get(normalize_label(device))
            if current_topic is None:
                messages += build_removal_messages(topic)
            elif current_topic != topic:
                # The same device in another letter case, so its discovery topics must stay.
                messages.append(MqttMessage(topic, b""))
        return messages


def build_removal_messages(location_topic: str) -> list[MqttMessage]:
    """Return the messages that clear a device's discovery topics and its `location_topic`.

    A location is published before its discovery topics and cleared after them, so any topic that an
    interruption leaves behind can be found through the location.
    """
    discovery_topics = topics.list_discovery_topics(*topics.parse_location_topic(location_topic))
    return [MqttMessage(topic, b"") for topic in (*discovery_topics, location_topic)]


def read_cursors(database: Database) -> dict[int, int]:
    """Return the id of the last published event, by site id."""
    with database.read() as connection:
        return {site_id: cursor for site_id, _, cursor, _ in events.list_cursors(connection, READER_NAME)}


def create_missing_cursors(database: Database, *, from_now: bool) -> None:
    """Give each site without a cursor one: at the end of its log if `from_now`, else at the start."""
    with database.read() as connection:
        ids_with_cursor = {site_id for site_id, *_ in events.list_cursors(connection, READER_NAME)}
        cursors = {
            site_id: events.get_last_event_id(connection, site_id) if from_now else 0
            for site_id in sites.get_revisions(connection).keys() - ids_with_cursor
        }
    advance_cursors(database, cursors)


def read_event_page(database: Database, site_id: int, cursor: int, limit: int) -> list[Event]:
    with database.read() as connection:
        return events.list_events_after(connection, site_id, cursor, EventFilter(), limit)


def advance_cursors(database: Database, cursors: Mapping[int, int]) -> None:
    """Store `cursors`, which maps site ids to event ids, skipping deleted sites."""
    if cursors:
        with database.write() as connection:
            for site_id, event_id in cursors.items():
                if sites.lock_site_shared(connection, site_id):
                    events.set_cursor(connection, site_id, READER_NAME, event_id)


def delete_cursors(database: Database) -> None:
    with database.write() as connection:
        for site_id, *_ in events.list_cursors(connection, READER_NAME):
            events.delete_cursor(connection, site_id, READER_NAME)


async def delete_unused_cursors(database: Database) -> None:
    """Delete the cursors after MQTT has been disabled, so that they no longer keep events from expiring."""
    lease = Lease(database, _LEASE_NAME)
    while True:
        with suppress(Unavailable):
            if not await asyncio.to_thread(read_cursors, database):
                return
            # A replica that still publishes holds the lease.
            if await lease.try_acquire():
                await asyncio.to_thread(delete_cursors, database)
                await lease.release()
                return
        await asyncio.sleep(LEASE_DURATION_S)

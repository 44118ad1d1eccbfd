"""Live feeds of a site's device states and events, and the streams that send them to clients.

The feeds read the database, because any replica may receive a position update.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from radiomap.domain.access import Key
from radiomap.domain.devices.device import DeviceFilter, DevicePosition, hash_device_name
from radiomap.domain.devices.event import Event, EventFilter
from radiomap.domain.errors import RateLimited, Unavailable
from radiomap.domain.sites.site import Site
from radiomap.domain.validation import normalize_label
from radiomap.services.access.metadata_cache import MetadataCache
from radiomap.services.notifier import ChangeNotifier
from radiomap.storage.database import Connection, Database
from radiomap.storage.devices import events, last_fixes

# Bounds the memory held for a client that has stopped reading.
PAGE_SIZE = 200
MAX_STREAMS_PER_PRINCIPAL = 100
MAX_STREAMS = 1000
# An idle stream yields an empty page this often, so that it can send pings, and can end during an outage.
STREAM_HEARTBEAT_INTERVAL_S = 1.0
# A `LocalPubSub` subscriber with this many unread messages misses newer ones.
MAX_SUBSCRIBER_BACKLOG = 8


class DeviceChange(NamedTuple):
    """A device's new last fix. `fix` is None if the device was erased or has expired."""

    device: str
    fix: DevicePosition | None


class _TombstoneReader:
    """Resolves tombstones, which store only a hash of the name, to the devices that a feed has returned."""

    def __init__(self) -> None:
        self._devices_by_hash: dict[bytes, str] = {}
        self._sequence = 0

    def add_device(self, device: str) -> None:
        self._devices_by_hash[hash_device_name(device)] = device

    def read_removals(self, connection: Connection, site_id: int) -> list[DeviceChange]:
        device_hashes, self._sequence = last_fixes.list_tombstones_after(connection, site_id, self._sequence)
        return [
            DeviceChange(self._devices_by_hash.pop(device_hash), None)
            for device_hash in device_hashes
            if device_hash in self._devices_by_hash
        ]


class DeviceFeed:
    """Each device's last fix, then each change. A fix that is replaced before it is read is skipped.

    Devices without a fix are omitted, as are unregistered ones whose fix is older than `ttl_s`. `device`
    restricts the feed to one device.
    """

    def __init__(self, database: Database, site: Site, ttl_s: float, device: str | None = None) -> None:
        self._database = database
        self._site_id = site.id
        self._ttl_s = ttl_s
        self._device = device and normalize_label(device)
        self._cursor = (0, "")
        self._tombstones = _TombstoneReader()

    def read_page(self, site: Site) -> list[DeviceChange]:
        """Return the new removals and up to `PAGE_SIZE` new fixes. `site` gives the current origin."""
        now = time.time()
        with self._database.read() as connection:
            fixes, cursor = last_fixes.list_fixes_changed_after(
                connection, self._site_id, now - self._ttl_s, self._device, self._cursor, PAGE_SIZE
            )
            removals = self._tombstones.read_removals(connection, self._site_id)
        self._cursor = cursor
        for fix in fixes:
            self._tombstones.add_device(fix.device)
        return removals + [DeviceChange(fix.device, fix.to_json(site.origin, now)) for fix in fixes]


class FilteredDeviceFeed:
    """The changes of a `DeviceFeed`, each with whether its device now matches `device_filter`."""

    def __init__(self, database: Database, site: Site, ttl_s: float, device_filter: DeviceFilter) -> None:
        self._database = database
        self._filter = device_filter
        self._feed = DeviceFeed(database, site, ttl_s, device_filter.device)
        # The feed has advanced past these, so they are kept if the query for the zone fails.
        self._pending_changes: list[DeviceChange] = []

    def read_page(self, site: Site) -> list[tuple[DeviceChange, bool]]:
        changes = self._pending_changes = self._pending_changes or self._feed.read_page(site)
        matching_keys = {
            normalize_label(device) for device, fix in changes if fix and self._filter.matches(fix)
        }
        if self._filter.zone and matching_keys:
            with self._database.read() as connection:
                matching_keys = last_fixes.get_zone_member_keys(
                    connection, site.id, self._filter.zone, matching_keys
                )
        self._pending_changes = []
        return [
            (change, change.fix is not None and normalize_label(change.device) in matching_keys)
            for change in changes
        ]


class EventFeed:
    """The events after `after_id` that match `event_filter`, and the removals of their devices."""

    def __init__(self, database: Database, event_filter: EventFilter, after_id: int) -> None:
        self._database = database
        self._event_filter = event_filter
        self._after_id = after_id
        self._tombstones = _TombstoneReader()

    def read_page(self, site: Site) -> list[DeviceChange | Event]:
        """Return the new removals and up to `PAGE_SIZE` new events of `site`."""
        with self._database.read() as connection:
            last_id = events.get_last_event_id(connection, site.id)
            page = events.list_events_after(
                connection, site.id, self._after_id, self._event_filter, PAGE_SIZE
            )
            removals = self._tombstones.read_removals(connection, site.id)
        self._after_id = page[-1].id if len(page) == PAGE_SIZE else max(last_id, self._after_id)
        for event in page:
            self._tombstones.add_device(event.device)
        return [*removals, *page]


class StreamManager:
    """Limits the number of open streams, and reads a stream's feed only when its site has changed."""

    def __init__(
        self, notifier: ChangeNotifier, metadata_cache: MetadataCache, is_stopping: Callable[[], bool]
    ) -> None:
        self._notifier = notifier
        self._metadata_cache = metadata_cache
        self._is_stopping = is_stopping
        self._stream_counts: Counter[str] = Counter()

    @contextmanager
    def acquire_stream_slot(self, key: Key) -> Iterator[None]:
        """Count one open stream for `key`. At a limit, raise `RateLimited` or `Unavailable`."""
        if self._stream_counts[key.principal_id] >= MAX_STREAMS_PER_PRINCIPAL:
            raise RateLimited(f"too many open streams for this key: the limit is {MAX_STREAMS_PER_PRINCIPAL}")
        if self._stream_counts.total() >= MAX_STREAMS:
            raise Unavailable(f"too many open streams in this server process: the limit is {MAX_STREAMS}")
        self._stream_counts += Counter([key.principal_id])
        try:
            yield
        finally:
            self._stream_counts -= Counter([key.principal_id])

    async def stream_pages[T](
        self, key: Key, site: Site, read_page: Callable[[Site], Sequence[T]]
    ) -> AsyncIterator[Sequence[T]]:
        """Yield the pages of `read_page`, which runs in a worker thread, and empty pages as heartbeats.

        The stream ends when `key` becomes invalid, `site` is deleted or the server stops.
        """
        # The site's sequence before the last read that returned nothing.
        drained_sequence: int | None = None

        def is_open() -> bool:
            cache = self._metadata_cache
            return not self._is_stopping() and cache.is_key_valid(key) and cache.has_site(site)

        def get_sequence() -> int:
            return self._notifier.get_log_position(site.id).sequence

        def should_wake() -> bool:
            return get_sequence() != drained_sequence or not is_open()

        with self._notifier.watch_log_positions():
            while is_open():
                if (sequence := get_sequence()) != drained_sequence:
                    with suppress(Unavailable):
                        current_site = self._metadata_cache.sites.get(site.slug, site)
                        if page := await asyncio.to_thread(read_page, current_site):
                            yield page
                            continue
                        drained_sequence = sequence
                yield ()
                await self._notifier.wait_until(should_wake, STREAM_HEARTBEAT_INTERVAL_S)


class LocalPubSub:
    """Publish-subscribe within this process. Messages do not reach other workers or replicas."""

    def __init__(self) -> None:
        self._queues: dict[Hashable, set[asyncio.Queue[str]]] = {}

    @contextmanager
    def subscribe(self, channel: Hashable) -> Iterator[asyncio.Queue[str]]:
        """Yield a queue that receives the messages published to `channel` until the block ends."""
        queue: asyncio.Queue[str] = asyncio.Queue(MAX_SUBSCRIBER_BACKLOG)
        self._queues.setdefault(channel, set()).add(queue)
        try:
            yield queue
        finally:
            self._queues[channel].remove(queue)
            if not self._queues[channel]:
                del self._queues[channel]

    def publish(self, channel: Hashable, message: str) -> None:
        """Add `message` to each queue of `channel` that is not full."""
        for queue in self._queues.get(channel, ()):
            if not queue.full():
                queue.put_nowait(message)

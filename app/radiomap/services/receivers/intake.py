"""Stores the sightings of registered devices until they are joined, and the activity of receivers."""

import time
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct, msgpack

from radiomap.domain.access import Key
from radiomap.domain.errors import Conflict, Unavailable
from radiomap.domain.scans.access_point import parse_mac_address
from radiomap.domain.scans.signals import MAX_RSSI_DBM, MIN_RSSI_DBM
from radiomap.domain.sighting import MAX_RECEIVERS_PER_SITE, Receiver, Sighting
from radiomap.domain.sites.site import Site, make_site_not_found_error
from radiomap.domain.validation import UNPRINTABLE_PATTERN, normalize_label
from radiomap.services.devices.timeline import is_plausible_timestamp
from radiomap.storage import receivers, sites
from radiomap.storage.database import Connection, Database

# The resolution at which the activity of receivers is recorded.
ACTIVITY_PERIOD_S = 10
# Further sightings are refused while a site's oldest has waited this long to be joined.
MAX_BACKLOG_AGE_S = 60.0


class BacklogExceeded(Unavailable):
    """The site's sightings arrive faster than they are located."""


class SightingBatch(Struct, array_like=True):
    """The stored form of one request. Each sighting has a time, and the key of a registered device."""

    sightings: list[tuple[str, str, float, float]]
    # Each receiver with each index of `ACTIVITY_PERIOD_S` in which it was online.
    activity: list[tuple[str, int]]
    disconnected_receivers: list[str] = []


decode_batch = msgpack.Decoder(SightingBatch).decode


def list_device_keys(name: str) -> list[str]:
    """Return the keys under which `name` may be registered: itself, and the spellings of a MAC address."""
    # A passer-by can advertise any name, even one that the database cannot compare.
    if UNPRINTABLE_PATTERN.search(name):
        return []
    address = parse_mac_address(name)
    spellings = [address.replace(":", separator) for separator in (":", "", "-")] if address else []
    return [normalize_label(name), *spellings]


def ingest_sightings(
    database: Database,
    principal: Key,
    site: Site,
    sightings: Sequence[Sighting],
    online_receivers: Collection[str] = (),
) -> int:
    """Authorize and store the `sightings` of registered devices, and return their number."""
    principal.require_scope("report")
    principal.require_site(site.slug)
    keys_by_name = {name: list_device_keys(name) for name in {sighting.device for sighting in sightings}}
    for name in keys_by_name:
        principal.require_device(name)
    with database.write() as connection:
        if not sites.lock_site_shared(connection, site.id):
            raise make_site_not_found_error(site.slug)
        candidates = {key for keys in keys_by_name.values() for key in keys}
        registered = receivers.find_registering_sites(connection, candidates, [site.id])
        key_by_name = {
            name: next((key for key in keys if key in registered), "") for name, keys in keys_by_name.items()
        }
        resolved = [(receiver, key_by_name[device], rssi, at) for receiver, device, rssi, at in sightings]
        return store_sightings(connection, site.id, resolved, dict.fromkeys(online_receivers, True))


def store_sightings(
    connection: Connection,
    site_id: int,
    sightings: Iterable[tuple[str, str, float, float | None]],
    receiver_states: dict[str, bool],
) -> int:
    """Store `sightings` whose device is a registered key, or '' to count only for the receiver's activity.

    `receiver_states` says whether receivers are online now. Returns the number of stored sightings.
    """
    now = time.time()
    if now - (receivers.get_oldest_batch_time(connection, site_id) or now) > MAX_BACKLOG_AGE_S:
        raise BacklogExceeded(
            f"sightings: earlier ones have waited over {MAX_BACKLOG_AGE_S:g} s to be located; retry later"
        )
    accepted = []
    activity = {
        (name, int(now // ACTIVITY_PERIOD_S)) for name, is_online in receiver_states.items() if is_online
    }
    for receiver, device_key, rssi, at in sightings:
        sighting_time = at if at is not None and is_plausible_timestamp(at, now) else now
        activity.add((receiver, int(sighting_time // ACTIVITY_PERIOD_S)))
        if device_key and MIN_RSSI_DBM <= rssi < MAX_RSSI_DBM:
            accepted.append((receiver, device_key, rssi, sighting_time))
    states = {name: True for name, _ in activity} | receiver_states
    if not states:
        return 0
    if receivers.count_other_receivers(connection, site_id, states) + len(states) > MAX_RECEIVERS_PER_SITE:
        raise Conflict(f"receiver: the site would exceed the limit of {MAX_RECEIVERS_PER_SITE:,} receivers")
    receivers.upsert_receivers(
        connection, site_id, [Receiver(name, now, not is_online) for name, is_online in states.items()]
    )
    batch = SightingBatch(
        accepted, list(activity), [name for name, is_online in states.items() if not is_online]
    )
    receivers.insert_batch(connection, site_id, now, msgpack.encode(batch))
    return len(accepted)


def list_receivers(database: Database, site: Site) -> list[Receiver]:
    with database.read() as connection:
        return receivers.list_receivers(connection, site.id)

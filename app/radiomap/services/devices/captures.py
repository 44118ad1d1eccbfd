"""Captures: periods in which a device's scans are stored as survey scans, or collected for a walk."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from weakref import WeakValueDictionary

from radiomap.domain.access import Key
from radiomap.domain.devices.device import Capture
from radiomap.domain.errors import Conflict, InvalidInput, NotFound
from radiomap.domain.scans.observation import Observation
from radiomap.domain.scans.scan import SurveyScan, hash_readings
from radiomap.domain.scans.selection import ScanSelection
from radiomap.domain.scans.sentinels import remove_scan_sentinels
from radiomap.domain.scans.signals import Signals, signals_to_json
from radiomap.domain.sites.location import Location
from radiomap.domain.sites.site import Site
from radiomap.domain.validation import format_time, normalize_label, sanitize_text
from radiomap.services.access.metadata_cache import MetadataCache
from radiomap.services.background import log_failure
from radiomap.services.devices.device_state import decode_device_row
from radiomap.services.surveys.ingestion import store_scans
from radiomap.storage import scans, sites
from radiomap.storage.database import Connection, Database
from radiomap.storage.devices import captures, last_fixes

# A scan taken more than this before the capture started predates the surveyor's arrival.
START_TOLERANCE_S = 5.0
# The maximum lag assumed for a device's clock until it has been estimated.
DEFAULT_CLOCK_LAG_S = 45.0
# A larger delay is that of a backlog, and no estimate of the lag.
MAX_CLOCK_LAG_S = 900.0
# How long a request waits for its scan to be stored. It is ample unless the site is locked.
STORE_TIMEOUT_S = 0.15
# Per device. Further scans are dropped.
MAX_PENDING_SCANS = 500
# One hour at one scan per second.
MAX_COLLECTED_SCANS = 3600
# Running captures without a location, per device. Each stores its own copy of every scan.
MAX_COLLECTING_CAPTURES = 10


def start_capture(
    database: Database, slug: str, device: str, location: Location | None, duration_s: float
) -> Capture:
    """Start a capture of `device` at `location` for `duration_s`.

    It replaces the device's capture at a location. Captures without one continue, because their scans are
    not stored yet. Raises `Conflict` if `location` is None and `MAX_COLLECTING_CAPTURES` of them are running.
    """
    with database.write() as connection:
        site = sites.get_site(connection, slug, lock=True)
        if location and location.x is None and location.latitude is not None and site.origin is None:
            raise InvalidInput(
                "location: latitude and longitude require a site origin; set one, or give x and y"
            )
        device_row = next(
            last_fixes.iter_devices_by_key(connection, site.id, [normalize_label(device)]), None
        )
        now, capture_id = time.time(), secrets.token_hex(6)
        survey = f"capture {format_time(int(now))} {capture_id[:4]}"
        clock_lag_s = decode_device_row(device_row).state.clock_lag_s if device_row else None
        capture = Capture(capture_id, site.id, device, location, survey, now, now + duration_s, clock_lag_s)
        previous_captures = captures.list_device_captures(connection, site.id, device)
        collecting_count = sum(other.location is None and other.ends_at > now for other in previous_captures)
        if location is None and collecting_count >= MAX_COLLECTING_CAPTURES:
            raise Conflict(f"device: is already on {collecting_count} walks; finish or discard one first")
        captures.delete_captures(
            connection, [other.id for other in previous_captures if other.location is not None]
        )
        captures.insert_capture(connection, capture)
    return capture


def _get_authorized_capture(connection: Connection, key: Key, slug: str, capture_id: str) -> Capture:
    capture = captures.get_site_captures(connection, sites.get_site(connection, slug).id).get(capture_id)
    if capture is None:
        raise NotFound(f"capture '{sanitize_text(capture_id)}' does not exist")
    key.require_device(capture.device)
    return capture


def _attach_scan_count(connection: Connection, capture: Capture) -> tuple[Capture, int]:
    if capture.location is None:
        return capture, captures.count_collected_scans(connection, capture.id)
    return capture, scans.count_scans(connection, capture.site_id, ScanSelection(survey=[capture.survey]))


def get_capture_progress(database: Database, key: Key, slug: str, capture_id: str) -> tuple[Capture, int]:
    """Return the capture and the number of scans that it has stored or collected."""
    with database.read() as connection:
        return _attach_scan_count(connection, _get_authorized_capture(connection, key, slug, capture_id))


def list_active_captures(database: Database, key: Key, slug: str) -> list[tuple[Capture, int]]:
    """Return the site's running captures that `key` may see, each with its scan count."""
    with database.read() as connection:
        return [
            _attach_scan_count(connection, capture)
            for capture in captures.get_site_captures(
                connection, sites.get_site(connection, slug).id
            ).values()
            if capture.ends_at > time.time()
            and normalize_label(key.device or capture.device) == normalize_label(capture.device)
        ]


def list_collected_scans(
    database: Database, key: Key, slug: str, capture_id: str, offset: int, limit: int
) -> list[dict[str, Any]]:
    """Return up to `limit` scans of a capture without a location, as JSON, skipping the first `offset`."""
    with database.read() as connection:
        return captures.list_collected_scans(
            connection, _get_authorized_capture(connection, key, slug, capture_id).id, offset, limit
        )


def stop_capture(database: Database, key: Key, slug: str, capture_id: str) -> None:
    """Delete the capture and its collected scans. The survey scans that it stored remain."""
    with database.write() as connection:
        captures.delete_captures(connection, [_get_authorized_capture(connection, key, slug, capture_id).id])


class CaptureRecorder:
    """Stores captured scans in background tasks, so that a slow database does not delay their fixes."""

    def __init__(self, database: Database, metadata_cache: MetadataCache) -> None:
        self._database = database
        self._metadata_cache = metadata_cache
        self._site_locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self._pending_counts: Counter[tuple[int, str]] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()

    async def record_scans(self, site: Site, observations: Sequence[Observation], received_at: float) -> None:
        """Store the `observations` whose devices have a running capture. Wait at most `STORE_TIMEOUT_S`."""
        captured_devices = {
            normalize_label(capture.device)
            for capture in self._metadata_cache.captures.values()
            if capture.site_id == site.id
        }
        tasks = []
        for device in captured_devices:
            device_observations = [
                observation
                for observation in observations
                if normalize_label(observation.device or "") == device
            ][: MAX_PENDING_SCANS - self._pending_counts[site.id, device]]
            if device_observations:
                self._pending_counts += Counter({(site.id, device): len(device_observations)})
                task = asyncio.create_task(
                    self._store_in_background(site, device, device_observations, received_at)
                )
                tasks.append(task)
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
        if tasks:
            await asyncio.wait(tasks, timeout=STORE_TIMEOUT_S)

    async def _store_in_background(
        self, site: Site, device: str, observations: list[Observation], received_at: float
    ) -> None:
        try:
            # Serialized per site, so that a locked site occupies only one connection.
            async with self._site_locks.setdefault(site.id, asyncio.Lock()):
                await asyncio.to_thread(
                    _store_in_device_captures, self._database, site, device, observations, received_at
                )
        except Exception as error:
            log_failure("storing a captured scan", error)
        finally:
            self._pending_counts -= Counter({(site.id, device): len(observations)})


def _store_in_device_captures(
    database: Database, site: Site, device: str, observations: list[Observation], received_at: float
) -> None:
    """Store `observations` in each capture of `device` that was running at `received_at`."""
    with database.read() as connection:
        device_captures = captures.list_device_captures(connection, site.id, device)
    for capture in device_captures:
        if capture.started_at <= received_at <= capture.ends_at:
            _store_captured_scans(database, site, capture.id, observations, received_at)


def _store_captured_scans(
    database: Database, site: Site, capture_id: str, observations: list[Observation], received_at: float
) -> None:
    def require_capture(connection: Connection) -> Capture:
        """Read the capture in the write transaction, since a stop or an erasure may have deleted it."""
        if capture := captures.get_site_captures(connection, site.id).get(capture_id):
            return capture
        raise Conflict("the capture has ended")

    def check_capture(connection: Connection) -> None:
        require_capture(connection)

    with suppress(Conflict, NotFound):
        with database.write() as connection:
            capture = require_capture(connection)
            timed_scans = _select_scans_in_capture(connection, capture, observations, received_at)
            if capture.location is None:
                return _collect_scans(connection, capture, timed_scans)
            previous_scan = scans.get_last_scan(connection, site.id, ScanSelection(device=[capture.device]))
        # A throttled phone resends its cached scan, which belongs to the previous location.
        seen_hashes = {hash_readings(previous_scan.signals)} if previous_scan else set()
        for measured_at, signals, _ in timed_scans:
            if (readings_hash := hash_readings(signals)) not in seen_hashes:
                seen_hashes.add(readings_hash)
                scan = SurveyScan(
                    capture.location,
                    signals,
                    f"{capture.id}-{readings_hash}",
                    capture.survey,
                    capture.device,
                    measured_at,
                )
                with suppress(Conflict):
                    store_scans(database, site.slug, [scan], precondition=check_capture)
    return None


def _select_scans_in_capture(
    connection: Connection, capture: Capture, observations: list[Observation], received_at: float
) -> list[tuple[float, Signals, Observation]]:
    """Return the scans taken during `capture`, each with its time by the server's clock.

    Also lowers the capture's stored clock lag if `observations` show a smaller one.
    """
    lags_s = [
        received_at - observation.measured_at
        for observation in observations
        if observation.measured_at is not None
    ]
    min_lag_s = min(lags_s, default=0.0)
    # The delay of a scan is clock lag plus upload delay, so the smallest delay bounds the clock lag.
    # The stored bound may rise by 1 s per batch, so that it follows a drifting clock.
    clock_lag_s = min(
        min_lag_s, DEFAULT_CLOCK_LAG_S if capture.clock_lag_s is None else capture.clock_lag_s + 1
    )
    if lags_s and min_lag_s < (MAX_CLOCK_LAG_S if capture.clock_lag_s is None else capture.clock_lag_s):
        captures.set_clock_lag(connection, capture.id, min_lag_s)
    timed_scans = []
    for observation in observations:
        signals = observation.signals and remove_scan_sentinels(observation.signals)
        if signals and signals.rssi:
            measured_at = observation.measured_at + clock_lag_s if observation.measured_at else received_at
            age_s = min((age or 0 for age in signals.ages_ms or ()), default=0) / 1000
            if capture.started_at - START_TOLERANCE_S + age_s <= measured_at <= capture.ends_at:
                timed_scans.append((measured_at, signals, observation))
    return timed_scans


def _collect_scans(
    connection: Connection, capture: Capture, timed_scans: list[tuple[float, Signals, Observation]]
) -> None:
    for measured_at, signals, observation in timed_scans:
        scan_count = captures.count_collected_scans(connection, capture.id)
        scan = {"measured_at": format_time(measured_at), "signals": signals_to_json(signals)}
        steps = {} if observation.steps is None else {"steps": [step._asdict() for step in observation.steps]}
        if scan_count < MAX_COLLECTED_SCANS:
            captures.insert_collected_scan(
                connection, capture.id, hash_readings(signals), scan_count, scan | steps
            )

"""Joins the sightings of one site into scans. It reads no clock and does no I/O.

Sightings fall into windows of `WINDOW_S` by their time, and each window of a device yields one scan.
Receivers do not report in step, so that scan also has each receiver's latest earlier reading, for as long
as the device's usual interval between sightings suggests that it is current.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from statistics import median
from typing import NamedTuple

from radiomap.domain.sighting import RECEIVER_TIMEOUT_S
from radiomap.services.receivers.intake import ACTIVITY_PERIOD_S, SightingBatch

WINDOW_S = 1.0
# A window closes once no sighting has been added to it for this long, and no earlier than it can have ended.
SETTLE_S = 0.6
# After a sighting has missed its window, the site's windows stay open for its delay, up to this.
MAX_DELAY_S = 15.0
# After an outage, receivers upload their backlogs in turn. An old window that only one has contributed to
# waits this long for the others, and then twice as long as its contributions have been apart.
BACKLOG_SETTLE_S = 5.0
# The time constant of the exponential average of a receiver's RSSI, which suppresses fast fading.
SMOOTHING_TIME_CONSTANT_S = 1.5
# A reading is current for this factor times the interval between sightings, plus this margin.
HOLD_FACTOR, HOLD_MARGIN_S, DEFAULT_INTERVAL_S = 1.5, 2.0, 3.0
# A sighting older than this on arrival belongs to a backlog, which is joined apart from live sightings.
MAX_LIVE_AGE_S = 60.0
# Longer than the slowest receivers' scan cycle. State that is unused for this long is discarded.
STATE_TTL_S = 120.0


class JoinedScan(NamedTuple):
    """`rssi` is by receiver. `online_receivers` are all that would have reported the device at `time`."""

    device: str
    time: float
    rssi: dict[str, float]
    online_receivers: frozenset[str]
    # The arrival time of its first sighting.
    received_at: float


@dataclass(slots=True)
class _Window:
    # The id of the stored batch that opened it, its arrival time, and when it was added.
    batch_id: int
    received_at: float
    opened_at: float
    updated_at: float
    # Whether that batch came from a single receiver, rather than from a gateway for all of them.
    is_from_one_receiver: bool
    # A set of (receiver, time, RSSI), so that a retry adds nothing.
    sightings: set[tuple[str, float, float]] = field(default_factory=set)

    def get_closing_time(self, index: int, delay_s: float) -> float:
        """Return when the window closes unless it is added to. `delay_s` is the site's expected delay."""
        ends_at, settle_s = (index + 1) * WINDOW_S, SETTLE_S
        if self.received_at - ends_at > BACKLOG_SETTLE_S:
            has_one_receiver = (
                self.is_from_one_receiver and len({receiver for receiver, _, _ in self.sightings}) == 1
            )
            spread_s = min(2 * (self.updated_at - self.opened_at), MAX_DELAY_S)
            settle_s = max(settle_s, BACKLOG_SETTLE_S if has_one_receiver else spread_s)
        return max(min(ends_at, self.opened_at + WINDOW_S) + delay_s + SETTLE_S, self.updated_at + settle_s)


@dataclass(slots=True)
class _Reading:
    """A receiver's average RSSI of one device. `interval_s` is between the windows in which it reports."""

    rssi: float
    weight: float
    time: float
    interval_s: float | None = None

    def add_sightings(self, time: float, rssi_values: list[float]) -> None:
        elapsed_s = max(time - self.time, 0.0)
        old_weight = self.weight * math.exp(-elapsed_s / SMOOTHING_TIME_CONSTANT_S)
        self.weight = old_weight + len(rssi_values)
        self.rssi, self.time = (self.rssi * old_weight + sum(rssi_values)) / self.weight, time
        if elapsed_s:
            self.interval_s = (elapsed_s + (self.interval_s or elapsed_s)) / 2


@dataclass(slots=True)
class _DeviceState:
    windows: dict[int, _Window] = field(default_factory=dict)
    readings: dict[str, _Reading] = field(default_factory=dict)
    # The first and the last window that were closed.
    first_closed_index: int = 0
    closed_index: int = 0
    updated_at: float = 0.0

    def close_window(self, index: int) -> tuple[float, dict[str, float]]:
        """Return the time and the readings of the scan that ends with window `index`."""
        sightings, self.closed_index = sorted(self.windows.pop(index).sightings), index
        self.first_closed_index = self.first_closed_index or index
        time, rssi_by_receiver = max(time for _, time, _ in sightings), defaultdict(list)
        for receiver, _, rssi in sightings:
            rssi_by_receiver[receiver].append(rssi)
        self.readings = {
            receiver: reading
            for receiver, reading in self.readings.items()
            if time - reading.time < STATE_TTL_S
        }
        for receiver, rssi_values in rssi_by_receiver.items():
            self.add_readings(receiver, time, rssi_values)
        intervals_s = [reading.interval_s for reading in self.readings.values() if reading.interval_s]
        hold_s = HOLD_FACTOR * median(intervals_s or [DEFAULT_INTERVAL_S]) + HOLD_MARGIN_S
        return time, {
            receiver: round(reading.rssi, 1)
            for receiver, reading in self.readings.items()
            if time - reading.time <= hold_s
        }

    def add_readings(self, receiver: str, time: float, rssi_values: list[float]) -> None:
        self.readings.setdefault(receiver, _Reading(0.0, 0.0, time)).add_sightings(time, rssi_values)


class SightingJoiner:
    """The open windows and recent readings of a site's devices. Each `now` is in epoch seconds."""

    def __init__(self) -> None:
        # By device key, and whether the sightings are a backlog.
        self._devices: dict[tuple[str, bool], _DeviceState] = defaultdict(_DeviceState)
        self._open_keys: set[tuple[str, bool]] = set()
        # By index of `ACTIVITY_PERIOD_S`: the receivers that were online, and when that was last extended.
        self._activity: dict[int, set[str]] = defaultdict(set)
        self._activity_updated_at: dict[int, float] = {}
        self._disconnected_receivers: set[str] = set()
        self._delay_s = self._delay_expires_at = self._next_expiry_at = 0.0

    @property
    def is_empty(self) -> bool:
        return not self._devices and not self._activity

    def get_oldest_open_batch_id(self) -> float:
        """Return the lowest id of a batch that opened a window which is still open, or infinity."""
        windows = (window for key in self._open_keys for window in self._devices[key].windows.values())
        return min((window.batch_id for window in windows), default=math.inf)

    def add_batch(self, batch_id: int, batch: SightingBatch, received_at: float, now: float) -> None:
        for receiver, period in batch.activity:
            self._activity[period].add(receiver)
            self._activity_updated_at[period] = now
            self._disconnected_receivers.discard(receiver)
        self._disconnected_receivers.update(batch.disconnected_receivers)
        is_from_one_receiver = len({receiver for receiver, _ in batch.activity}) == 1
        for receiver, device_key, rssi, time in batch.sightings:
            age_s, index = received_at - time, int(time // WINDOW_S)
            key = device_key, age_s > MAX_LIVE_AGE_S
            device = self._devices[key]
            device.updated_at = now
            if (device.first_closed_index - index) * WINDOW_S > MAX_LIVE_AGE_S:
                # An earlier backlog begins.
                device.first_closed_index, device.closed_index, device.readings = 0, 0, {}
            if index <= device.closed_index:
                # It missed its scan, so it counts as the receiver's latest reading if it is recent.
                if (device.closed_index - index) * WINDOW_S <= MAX_DELAY_S:
                    device.add_readings(receiver, (device.closed_index + 1) * WINDOW_S, [rssi])
                if age_s <= MAX_DELAY_S and (age_s >= self._delay_s or now > self._delay_expires_at):
                    self._delay_s, self._delay_expires_at = age_s, now + STATE_TTL_S
                continue
            if (window := device.windows.get(index)) is None:
                window = device.windows[index] = _Window(
                    batch_id, received_at, now, now, is_from_one_receiver
                )
                self._open_keys.add(key)
            window.sightings.add((receiver, time, rssi))
            window.updated_at = now

    def pop_scans(self, now: float) -> list[JoinedScan]:
        """Close the windows that are complete at `now`, and return their scans in time order."""
        delay_s = self._delay_s if now <= self._delay_expires_at else 0.0
        scans, online_by_period = [], dict[int, frozenset[str]]()
        for key in list(self._open_keys):
            device = self._devices[key]
            for index, window in sorted(device.windows.items()):
                if now < window.get_closing_time(index, delay_s):
                    break
                time, rssi = device.close_window(index)
                period = int(time // ACTIVITY_PERIOD_S)
                if period not in online_by_period:
                    online_by_period[period] = self._list_online_receivers(period)
                scans.append(JoinedScan(key[0], time, rssi, online_by_period[period], window.received_at))
            if not device.windows:
                self._open_keys.remove(key)
        if now >= self._next_expiry_at:
            self._discard_unused_state(now)
        return sorted(scans, key=lambda scan: scan.time)

    def _list_online_receivers(self, period: int) -> frozenset[str]:
        periods = range(period - math.ceil(RECEIVER_TIMEOUT_S / ACTIVITY_PERIOD_S), period + 1)
        online = frozenset[str]().union(*(self._activity.get(index, ()) for index in periods))
        return online - self._disconnected_receivers

    def _discard_unused_state(self, now: float) -> None:
        self._next_expiry_at, cutoff = now + ACTIVITY_PERIOD_S, now - STATE_TTL_S
        for key in [key for key, device in self._devices.items() if device.updated_at < cutoff]:
            del self._devices[key]
        for period in [
            period for period, updated_at in self._activity_updated_at.items() if updated_at < cutoff
        ]:
            del self._activity[period], self._activity_updated_at[period]

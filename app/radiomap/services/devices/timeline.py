"""A device's timeline: which of its updates are retries, which are late, and the time of each.

This is the only module that interprets a device's timestamps. A plausible timestamp is an update's time.
Otherwise the time derives from the arrival, so that no clock can hold back a device's later updates.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from radiomap.services.devices.position_update import CHECKSUM_BYTES, PositionUpdate, compute_checksum

# A clock that was never set counts from 1970, or from 2000 on a microcontroller. This is in 2001.
MIN_PLAUSIBLE_TIMESTAMP = 1e9
# A timestamp further ahead of its arrival than this is implausible.
MAX_CLOCK_LEAD_S = 5.0
# A clock was set back, rather than a backlog uploaded, if late updates keep a constant lag for this long.
CLOCK_RESET_CONFIRMATION_S = 10.0
# The lag counts as constant within this, plus this fraction of the time since it was first observed.
LAG_TOLERANCE_S, LAG_TOLERANCE_RATE = 2.0, 0.02
# A clock restarts at a fixed date on each wake if it advances less than the first in more than the second.
MAX_STUCK_ADVANCE_S, MIN_STUCK_INTERVAL_S = 20.0, 50.0
# That date is older than any backlog, which a slow link can also send at such a rate.
MIN_STUCK_LAG_S = 30 * 86_400
# An older retry with a plausible timestamp is late, and is recognized by its time in the history.
MAX_RECENT_ID_COUNT = 64
# Separates updates with equal times, since the time is the key of a history row.
MIN_TIME_STEP_S = 1e-6


class Timeline(Struct, array_like=True):
    """The ordering state of one device, in epoch seconds. It is serialized by position."""

    # An update with a plausible timestamp before this is late.
    watermark: float = 0.0
    # The timestamp of the newest update if it was ahead of its arrival, and else 0.
    future_timestamp: float = 0.0
    # The lag of the current run of late updates, and the arrival time of its first.
    late_lag_s: float | None = None
    late_since: float = 0.0
    # The ids of the latest updates and of the latest batches of several, oldest first.
    recent_ids: bytes = b""
    recent_batch_ids: bytes = b""


class TimedUpdate(NamedTuple):
    time: float
    update: PositionUpdate


def drop_retries(timeline: Timeline, updates: Sequence[PositionUpdate]) -> list[PositionUpdate]:
    """Return those of one device's `updates` in a batch that `timeline` has not seen, and record them."""
    distinct = {(update.update_id, update.measured_at): update for update in updates}.values()
    new_updates = [update for update in distinct if _pack_id(update.update_id) not in timeline.recent_ids]
    new_ids = [_pack_id(update.update_id) for update in new_updates[-MAX_RECENT_ID_COUNT:]]
    if len(distinct) > 1 and new_ids:
        batch_id = _pack_id(compute_checksum(sorted(update.update_id for update in distinct)))
        if batch_id in timeline.recent_batch_ids:
            return []
        timeline.recent_batch_ids = _append_ids(timeline.recent_batch_ids, [batch_id])
    timeline.recent_ids = _append_ids(timeline.recent_ids, new_ids)
    return new_updates


def _append_ids(recent_ids: bytes, new_ids: list[bytes]) -> bytes:
    return b"".join([recent_ids, *new_ids])[-MAX_RECENT_ID_COUNT * CHECKSUM_BYTES :]


def _pack_id(update_id: int) -> bytes:
    return update_id.to_bytes(CHECKSUM_BYTES)


def assign_times(
    timeline: Timeline,
    updates: Sequence[PositionUpdate],
    received_at: float,
    current_time: float,
    is_overtaken: bool,
) -> tuple[list[TimedUpdate], list[TimedUpdate]]:
    """Return the live and the late ones of a device's `updates` in one batch, each in time order.

    `current_time` is the time of the device's last live update. `is_overtaken` means that a batch which
    arrived after `received_at` was applied first. `timeline` is updated in place.
    """
    timestamps = [update.measured_at for update in updates if update.measured_at is not None]
    plausible = [timestamp for timestamp in timestamps if is_plausible_timestamp(timestamp, received_at)]
    wrong = [timestamp for timestamp in timestamps if not is_plausible_timestamp(timestamp, received_at)]
    is_behind = all(timestamp < timeline.watermark for timestamp in plausible) and all(
        received_at < timestamp < timeline.future_timestamp for timestamp in wrong
    )
    if not timestamps or not is_behind:
        timeline.late_lag_s = None
    elif _confirm_clock_reset(timeline, received_at - max(timestamps), received_at):
        plausible, wrong, timeline.future_timestamp = [], timestamps, 0.0
    # A wrong clock still measures intervals, so its updates keep their spacing and end at the arrival.
    offset_s = received_at - max(wrong, default=0.0)
    earliest_wrong_time = max(plausible, default=0.0) + MIN_TIME_STEP_S
    live: list[TimedUpdate] = []
    late: list[TimedUpdate] = []
    for update in sorted(updates, key=lambda update: update.measured_at or 0.0) if timestamps else updates:
        timestamp = update.measured_at
        if timestamp is None:
            time, is_late = received_at, is_overtaken and received_at < current_time
        elif plausible and is_plausible_timestamp(timestamp, received_at):
            time, is_late = timestamp, timestamp < timeline.watermark
        elif received_at < timestamp < timeline.future_timestamp:
            time, is_late = current_time + timestamp - timeline.future_timestamp, True
        else:
            time = max(timestamp + offset_s, earliest_wrong_time)
            is_late = is_overtaken and received_at < current_time
        (late if is_late else live).append(TimedUpdate(time, update))
    late.sort(key=lambda entry: entry.time)
    live.sort(key=lambda entry: entry.time)
    return _advance_timeline(timeline, live, received_at, current_time), late


def is_plausible_timestamp(timestamp: float, received_at: float) -> bool:
    return MIN_PLAUSIBLE_TIMESTAMP <= timestamp <= received_at + MAX_CLOCK_LEAD_S


def _confirm_clock_reset(timeline: Timeline, lag_s: float, received_at: float) -> bool:
    """Record the lag of a late batch, and return whether it shows a wrong clock."""
    elapsed_s = received_at - timeline.late_since
    if timeline.late_lag_s is not None and elapsed_s > MIN_STUCK_INTERVAL_S and lag_s > MIN_STUCK_LAG_S:
        clock_advance_s = elapsed_s - (lag_s - timeline.late_lag_s)
        if abs(clock_advance_s) < MAX_STUCK_ADVANCE_S:
            timeline.late_lag_s, timeline.late_since = lag_s, received_at
            return True
    if (
        timeline.late_lag_s is None
        or abs(lag_s - timeline.late_lag_s) > LAG_TOLERANCE_S + LAG_TOLERANCE_RATE * elapsed_s
    ):
        timeline.late_lag_s, timeline.late_since = lag_s, received_at
        return False
    if elapsed_s < CLOCK_RESET_CONFIRMATION_S:
        return False
    # The tolerance must not grow with the age of the reset, or it would come to include backlogs.
    timeline.late_lag_s, timeline.late_since = lag_s, received_at - CLOCK_RESET_CONFIRMATION_S
    return True


def _advance_timeline(
    timeline: Timeline, live: list[TimedUpdate], received_at: float, current_time: float
) -> list[TimedUpdate]:
    """Return `live` with distinct times, and advance `timeline` past it."""
    entries = []
    for time, update in live:
        timestamp = update.measured_at
        if timestamp is None or timestamp == time:
            # A plausible timestamp may precede `current_time`, if that was derived from a wrong clock.
            steps_back = timestamp is not None and time < current_time - MAX_CLOCK_LEAD_S
            timeline.watermark, timeline.future_timestamp = max(timeline.watermark, time), 0.0
        else:
            # The watermark trails by one update, so that a single wrong timestamp makes no other late.
            steps_back = False
            timeline.watermark = max(timeline.watermark, current_time - MAX_CLOCK_LEAD_S)
            timeline.future_timestamp = timestamp if timestamp > received_at else 0.0
        current_time = time if steps_back else max(time, current_time + MIN_TIME_STEP_S)
        entries.append(TimedUpdate(current_time, update))
    return entries

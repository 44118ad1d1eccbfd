"""Ordering of updates under wrong clocks, retries and replicas."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from radiomap.domain.sites.site import Site
from radiomap.services.devices.device_state import PresenceState, TrackedDevice
from radiomap.services.devices.position_update import PositionUpdate, UpdateBatch, compute_checksum
from radiomap.services.devices.presence import PresenceStateMachine
from radiomap.services.devices.timeline import MAX_RECENT_ID_COUNT, Timeline, drop_retries
from tests.support.position_updates import make_update

NOW = 1.8e9
SITE = Site(1, "home", "Home", None, 0, 0, 0, b"", history_days=1)


class Reporter:
    """Applies batches of (room, timestamp) to one device. Rooms are pre-tracked, so each applies at once."""

    def __init__(self):
        self.state_machine = PresenceStateMachine(SITE, 1)
        self.device = TrackedDevice("phone", "key", PresenceState())

    def report(self, received_at, *entries, now=None):
        self.state_machine.now = now or received_at
        updates = [make_update(room, timestamp, is_tracked=True) for room, timestamp in entries]
        self.state_machine.apply_batch({"phone": self.device}, UpdateBatch(updates, received_at))
        return self.device.position.room

    @property
    def history(self):
        return [(fix.position.room, round(fix.measured_at - NOW, 3)) for fix in self.state_machine.fixes]


@pytest.mark.parametrize("wrong_timestamp", [NOW + 840, NOW + 1e9, 0.0, 12.0, 9.47e8])
@pytest.mark.parametrize("lag_s", [0, 600])
def test_one_wrong_timestamp_delays_no_later_update(wrong_timestamp, lag_s):
    reporter = Reporter()
    reporter.report(NOW, ("a", NOW - lag_s))
    assert reporter.report(NOW + 10, ("b", wrong_timestamp)) == "b"
    assert reporter.report(NOW + 20, ("c", NOW + 20 - lag_s)) == "c"
    assert reporter.history == [("a", -lag_s), ("b", 10), ("c", 20 - lag_s)]


@pytest.mark.parametrize("offset_s", [840, 86_400, 100 - NOW])
def test_batch_from_wrong_clock_keeps_its_spacing_and_its_retry_is_dropped(offset_s):
    reporter, entries = Reporter(), [(f"room {index}", NOW + offset_s + index) for index in range(20)]
    for received_at in (NOW, NOW + 30):
        assert reporter.report(received_at, *reversed(entries)) == "room 19"
        assert reporter.history == [(f"room {index}", index - 19) for index in range(20)]


@pytest.mark.parametrize("offset_s", [-60, -3600, -3e8])
def test_clock_that_is_set_back_is_followed_after_confirmation(offset_s):
    reporter = Reporter()
    reporter.report(NOW, ("a", NOW))
    rooms = [reporter.report(NOW + age, (f"b{age}", NOW + age + offset_s)) for age in (5, 10, 15, 20, 25)]
    assert rooms == ["a", "a", "b15", "b20", "b25"]
    assert reporter.device.measured_at == NOW + 25


def test_backlog_that_is_sent_scan_by_scan_is_not_a_clock_reset():
    reporter = Reporter()
    reporter.report(NOW, ("a", NOW))
    rooms = {reporter.report(NOW + index, ("old", NOW - 5000 + 5 * index)) for index in range(1, 200)}
    assert rooms == {"a"}


def test_update_without_timestamp_that_was_overtaken_is_late():
    reporter = Reporter()
    reporter.report(NOW + 1, ("second", None))
    assert reporter.report(NOW, ("first", None), now=NOW + 2) == "second"
    assert [entry.time for entry in reporter.state_machine.late_updates[0].entries] == [NOW]


def test_replica_with_slow_clock_applies_updates_in_commit_order():
    reporter = Reporter()
    reporter.report(NOW, ("first", None))
    assert reporter.report(NOW - 2, ("second", None)) == "second"
    assert reporter.report(NOW + 1, ("third", None)) == "third"


def test_distinct_scans_with_one_timestamp_are_all_applied():
    reporter = Reporter()
    assert [reporter.report(NOW, (room, NOW - 1)) for room in "abca"] == list("abcc")
    assert len({fix.measured_at for fix in reporter.state_machine.fixes}) == 3


@given(st.lists(st.none() | st.floats(0, 7e9), max_size=12), st.floats(6, 300))
def test_no_sequence_of_timestamps_freezes_a_device(timestamps, interval_s):
    reporter = Reporter()
    for index, timestamp in enumerate(timestamps):
        reporter.report(NOW + index * interval_s, ("old", timestamp))
        assert reporter.device.state.time <= NOW + index * interval_s + 5.001
    now = NOW + len(timestamps) * interval_s
    assert reporter.report(now, ("new", now)) == "new"


@pytest.mark.parametrize("offset_s", [0, 60, 100 - NOW])
def test_reports_that_are_resent_at_their_original_rate_count_once(offset_s):
    reporter = Reporter()
    for delay_s in (0, 400):
        for index in range(60):
            reporter.report(NOW + delay_s + 5 * index, (f"room {index}", NOW + offset_s + 5 * index))
    assert len(reporter.history) == 60


def test_clock_that_restarts_at_a_fixed_date_on_each_wake_is_followed():
    reporter, uptimes_s = Reporter(), [5, 3, 4, 3, 6, 2]
    rooms = [
        reporter.report(NOW + 300 * index, (f"r{index}", 1.42e9 + uptime_s))
        for index, uptime_s in enumerate(uptimes_s)
    ]
    assert rooms == ["r0", "r0", "r2", "r3", "r4", "r5"]


def test_backlog_that_is_sent_slower_than_it_was_recorded_stays_late():
    reporter = Reporter()
    reporter.report(NOW, ("a", NOW))
    assert {reporter.report(NOW + 60 * index, ("old", NOW - 3600 + 10 * index)) for index in range(1, 9)} == {
        "a"
    }


def make_batch(timestamps):
    return [PositionUpdate("tag", timestamp, None, compute_checksum(timestamp)) for timestamp in timestamps]


def test_retry_of_each_recent_batch_is_dropped():
    timeline = Timeline()
    batches = [make_batch(range(100 * index, 100 * index + 100)) for index in range(MAX_RECENT_ID_COUNT)]
    for batch in batches:
        assert drop_retries(timeline, batch) == batch
    for batch in batches:
        assert drop_retries(timeline, batch) == []


def test_ids_of_distinct_updates_do_not_collide():
    # 32-bit hashes of this many values have about 10 collisions.
    update_ids = [compute_checksum((NOW + index / 7, index)) for index in range(300_000)]
    assert len(set(update_ids)) == len(update_ids)

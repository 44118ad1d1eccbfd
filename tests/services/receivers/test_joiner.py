"""The joining of sightings into scans."""

import random

from hypothesis import given
from hypothesis import strategies as st

from radiomap.services.receivers.intake import ACTIVITY_PERIOD_S, SightingBatch
from radiomap.services.receivers.joiner import SightingJoiner

START = 1.8e9


def add_sightings(joiner, now, *sightings, **fields):
    """Add (receiver, RSSI, seconds after `START`) of one tag, as they arrive `now` seconds after `START`."""
    rows = [(receiver, "tag", rssi, START + time) for receiver, rssi, time in sightings]
    activity = [(receiver, int(time // ACTIVITY_PERIOD_S)) for receiver, _, _, time in rows]
    joiner.add_batch(int(now * 1000), SightingBatch(rows, activity, **fields), START + now, START + now)


def simulate_arrivals(arrivals, duration_s):
    """Return the scans of `arrivals`, which has the sightings that arrive in each tenth of a second."""
    joiner, scans = SightingJoiner(), []
    for tick in range(10 * duration_s):
        add_sightings(joiner, tick / 10, *arrivals.get(tick, ()))
        scans += joiner.pop_scans(START + tick / 10)
    return scans


def test_window_is_open_until_its_second_has_ended():
    joiner = SightingJoiner()
    add_sightings(joiner, 0.1, ("a", -50, 0.1))
    assert joiner.pop_scans(START + 0.9) == []
    add_sightings(joiner, 0.95, ("a", -60, 0.9), ("b", -70, 0.9))
    assert joiner.get_oldest_open_batch_id() == 100
    (scan,) = joiner.pop_scans(START + 2)
    assert (scan.time, scan.rssi) == (START + 0.9, {"a": -55, "b": -70})


@given(st.integers(0, 1000))
def test_scans_do_not_depend_on_order_or_retries(seed):
    generator, results = random.Random(seed), []
    sightings = [
        (generator.choice("abc"), generator.randint(-90, -40), generator.uniform(0, 9)) for _ in range(40)
    ]
    for arrivals in (sightings, generator.sample(sightings * 2, 80)):
        joiner = SightingJoiner()
        for sighting in arrivals:
            add_sightings(joiner, 10, sighting)
        results.append(joiner.pop_scans(START + 20))
    assert results[0] == results[1] != []


def test_receivers_that_report_in_turn_are_all_in_each_scan():
    arrivals = {100 * index: [("abcd"[index % 4], -60, 10 * index)] for index in range(16)}
    assert [len(scan.rssi) for scan in simulate_arrivals(arrivals, 160)[4:]] == [4] * 12


def test_reading_expires_when_its_receiver_no_longer_detects_the_device():
    arrivals = {10 * time: [(name, -60, time) for name in ("ab" if time < 5 else "b")] for time in range(12)}
    assert [len(scan.rssi) for scan in simulate_arrivals(arrivals, 15)] == [2] * 8 + [1] * 4


def test_windows_wait_for_receivers_that_upload_every_few_seconds():
    arrivals = {
        10 * time: [(name, -60, time - age) for age in range(6)]
        for name, phase in (("a", 0), ("b", 3))
        for time in range(6 + phase, 60, 6)
    }
    scans = [scan for scan in simulate_arrivals(arrivals, 60) if scan.time > START + 20]
    assert len(scans) > 25
    assert all(len(scan.rssi) == 2 for scan in scans)


def test_receiver_is_offline_after_its_timeout_or_its_last_will():
    joiner = SightingJoiner()
    add_sightings(joiner, 0, ("a", -50, 0), ("b", -50, 0), ("c", -50, 0))
    add_sightings(joiner, 1, disconnected_receivers=["c"])
    add_sightings(joiner, 75, ("a", -50, 75))
    assert [scan.online_receivers for scan in joiner.pop_scans(START + 80)] == [{"a", "b"}, {"a"}]


def test_backlog_is_joined_apart_from_live_sightings():
    joiner = SightingJoiner()
    add_sightings(joiner, 0, ("a", -50, 0))
    assert len(joiner.pop_scans(START + 2)) == 1
    add_sightings(joiner, 3, ("b", -70, -5000), ("a", -50, 3))
    assert [scan.rssi for scan in joiner.pop_scans(START + 5)] == [{"b": -70}, {"a": -50}]


def test_backlogs_that_receivers_upload_in_turn_are_joined_once():
    backlogs = {
        tick: [(name, -60, -400 + time) for time in range(300)]
        for tick, name in ((0, "a"), (30, "b"), (60, "c"), (300, "d"))
    }
    assert [len(scan.rssi) for scan in simulate_arrivals(backlogs, 45)] == [3] * 300


def test_sighting_that_is_long_overdue_is_no_current_reading():
    arrivals = {0: [("a", -60, 0)], 20: [("b", -30, -50), ("a", -60, 2)]}
    assert [scan.rssi for scan in simulate_arrivals(arrivals, 5)] == [{"a": -60}] * 2

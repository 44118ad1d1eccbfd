"""Two writers on one database simulate two replicas, which write in an order that the test controls."""

import random
import time
from dataclasses import replace
from itertools import pairwise

import pytest
import shapely

from radiomap.domain.devices.device import DeviceFilter, HistoryFilter
from radiomap.domain.devices.event import EventFilter
from radiomap.domain.errors import Conflict, NotFound, Unavailable
from radiomap.domain.fix import Fix, ZoneProbability
from radiomap.domain.sites.zone import ZoneFeature
from radiomap.services.devices import device_queries, erasure, retention, state_writer
from radiomap.services.devices.position_update import UpdateBatch
from radiomap.services.devices.site_edits import replace_zones
from radiomap.services.devices.state_writer import DeviceStateWriter
from radiomap.services.sites import history_expiry
from radiomap.services.sites.sites import delete_site, put_site, save_next_revision
from radiomap.storage.devices import events, history, write_log
from tests.support.position_updates import make_update

TTL_S = 86_400
ALL_TIME = history.Period(0, 1e10)


@pytest.fixture
def home(database):
    return put_site(database, "home", {})[0]


def make_batch(*updates, age_s=0):
    return UpdateBatch(updates, time.time() - age_s, "key")


def write_batches(database, site, *batches):
    return DeviceStateWriter(database, TTL_S).write_batches(site, batches)


def list_rooms(database, site, ttl_s=60):
    fixes = device_queries.list_last_fixes(database, site, ttl_s, DeviceFilter(), "", 100)
    return [fix.to_timed_json(None)["room"] for fix in fixes]


def list_events(database, site, **filters):
    return device_queries.list_events(database, site, EventFilter(**filters), 0, 10_000, False)


def list_event_summaries(database, site, kind="room"):
    return [f"{event.type} {event.area.name}" for event in list_events(database, site, kind=kind)]


def list_visits(database, site, device):
    """Return the visits of `device` without its name and their ids, in a canonical order."""
    with database.read() as connection:
        visits = list(history.iter_visits(connection, site.id, EventFilter(device), ALL_TIME))
    return sorted((visit.entered_at, visit.area[:2], visit.left_at, visit.last_seen_at) for visit in visits)


def store_zones(database, site, **shapes):
    features = [ZoneFeature(name, None, None, shape, False) for name, shape in shapes.items()]
    with database.write() as connection:
        site = save_next_revision(connection, site)
        replace_zones(connection, site, features)
    return site


def fail_next_transaction(monkeypatch, error):
    """Raise `error` once, after a transaction has written its rows."""
    save = state_writer.save_presence_changes

    def save_and_fail(*arguments):
        monkeypatch.setattr(state_writer, "save_presence_changes", save)
        save(*arguments)
        raise error

    monkeypatch.setattr(state_writer, "save_presence_changes", save_and_fail)


def simulate_rooms(generator, start_time):
    """Return (fix, time) for a walk through rooms, each of which is also a zone."""
    rooms = [room for _ in range(7) for room in generator.choice("abc") * generator.randint(1, 7)]
    # Open visits follow live events, so the last room must be confirmed by the last updates alone.
    rooms += rooms[-1:] * 2
    fixes = [Fix(room=room, zones=(ZoneProbability(room, 0.8),), revision=1) for room in rooms]
    return [(fix, start_time + 5 * index) for index, fix in enumerate(fixes)]


@pytest.fixture
def zoned_site(database):
    site = put_site(database, "home", {"history_days": 1, "away_after_s": 12})[0]
    return store_zones(database, site, **dict.fromkeys("abc", shapely.box(0, 0, 1, 1)))


def test_retries_crashes_and_replicas_change_no_event_or_visit(database, zoned_site, monkeypatch):
    for seed in range(6):
        generator, reference, device = random.Random(seed), f"reference {seed}", f"device {seed}"
        entries = [
            (fix if index < 2 or generator.random() < 0.7 else None, timestamp)
            for index, (fix, timestamp) in enumerate(simulate_rooms(generator, time.time() // 1 - 600))
        ]
        write_batches(
            database, zoned_site, make_batch(*(make_update(*entry, reference) for entry in entries))
        )
        writers = [DeviceStateWriter(database, TTL_S) for _ in range(2)]
        cuts = sorted({0, len(entries), *generator.choices(range(len(entries)), k=12)})
        sent_batches = []
        for start, end in pairwise(cuts):
            updates = [make_update(*entry, device) for entry in entries[start:end]]
            sent_batches.append(generator.sample(updates, len(updates)))
            if generator.random() < 0.3:
                fail_next_transaction(monkeypatch, Unavailable("the connection was lost"))
                with pytest.raises(Unavailable):
                    generator.choice(writers).write_batches(zoned_site, [make_batch(*updates)])
            if generator.random() < 0.2:
                writers[0] = DeviceStateWriter(database, TTL_S)
            for batch in [sent_batches[-1], *generator.choices(sent_batches, k=generator.randint(0, 3))]:
                assert generator.choice(writers).write_batches(zoned_site, [make_batch(*batch)]) == [None]
        actual, expected = (
            [
                (event.type, event.area, event.at, event.reason)
                for event in list_events(database, zoned_site, device=name)
            ]
            for name in (device, reference)
        )
        assert actual == expected != []
        assert list_visits(database, zoned_site, device) == list_visits(database, zoned_site, reference)


def test_visits_are_the_same_in_any_order_of_arrival(database, zoned_site):
    for seed in range(12):
        generator, reference, device = random.Random(seed), f"reference {seed}", f"device {seed}"
        entries = simulate_rooms(generator, time.time() // 1 - 600)
        cuts = sorted({0, len(entries), *generator.choices(range(len(entries) - 2), k=seed + 1)})
        parts = [entries[start:end] for start, end in pairwise(cuts)]
        generator.shuffle(parts)
        for name, name_parts in ((reference, [entries]), (device, parts)):
            for part in name_parts:
                updates = (make_update(*entry, name, is_tracked=True) for entry in part)
                assert write_batches(database, zoned_site, make_batch(*updates)) == [None]
        assert list_visits(database, zoned_site, device) == list_visits(database, zoned_site, reference), seed
        entered_areas = set()
        for event in list_events(database, zoned_site, device=device):
            assert (event.area in entered_areas) == (event.type == "exit")
            entered_areas ^= {event.area}


def test_late_updates_keep_an_exit_that_no_fixes_caused(database):
    site, start = put_site(database, "home", {"history_days": 1})[0], time.time() // 1 - 600
    entries = [("a", 0), ("a", 20), (None, 30), (None, 40), (None, 50), ("a", 300)]
    for part in (entries, [("a", 10)]):
        write_batches(database, site, make_batch(*(make_update(room, start + age) for room, age in part)))
    site_visits = [visit for visit in list_visits(database, site, "phone") if visit[1][0] == "site"]
    assert [(visit[0] - start, visit[2] and visit[2] - start) for visit in site_visits] == [
        (0, 50),
        (300, None),
    ]


def test_fix_of_an_outdated_radio_map_takes_the_current_zone_names(database, home):
    ward, store = shapely.box(0, 0, 1, 1), shapely.box(0, 0, 2, 2)
    site = store_zones(database, home, ward=ward, store=store)
    fix = Fix(
        room="a", zones=(ZoneProbability("ward", 0.8), ZoneProbability("store", 0.8)), revision=site.revision
    )
    write_batches(database, site, make_batch(make_update(fix), make_update(fix)))
    store_zones(database, site, clinic=ward)
    for device in ("phone", "tag"):
        write_batches(database, site, make_batch(*(make_update(fix, device=device) for _ in range(3))))
    assert list_event_summaries(database, site, "zone") == [
        "enter ward",
        "enter store",
        "exit store",
        "enter clinic",
    ]


def test_queued_update_does_not_recreate_erased_device(database, home):
    queued_batch = make_batch(make_update("a"))
    with pytest.raises(NotFound):
        erasure.erase_device(database, "home", "PHONE")
    write_batches(database, home, queued_batch)
    assert list_rooms(database, home) == []
    write_batches(database, home, make_batch(make_update("later")))
    assert list_rooms(database, home) == ["later"]


def test_expired_device_exits_and_is_deleted_while_its_events_await_delivery(database, home):
    write_batches(database, home, make_batch(make_update("old"), age_s=61))
    assert (list_rooms(database, home), list_rooms(database, home, 3600)) == ([], ["old"])
    with database.write() as connection:
        events.set_cursor(connection, home.id, "reader", events.get_last_event_id(connection, home.id))
    retention.mark_inactive_devices_absent(database, home, 60)
    retention.delete_expired_site_data(database, home, 60)
    assert list_rooms(database, home, 3600) == []
    assert list_event_summaries(database, home) == ["enter old", "exit old"]


def test_events_of_expired_device_are_deleted_with_it(database, home):
    write_batches(database, home, make_batch(make_update("old"), age_s=61))
    retention.mark_inactive_devices_absent(database, home, 60)
    retention.delete_expired_site_data(database, home, 60)
    assert list_event_summaries(database, home) == []


@pytest.mark.parametrize(("days", "expected_count"), [(2, 2), (1, 1), (0, 0)])
def test_history_and_events_are_deleted_after_retention_period(database, monkeypatch, days, expected_count):
    now, site = time.time(), put_site(database, "home", {"history_days": days})[0]
    batch = make_batch(make_update("a", now - 100_000), make_update("b", now - 10))
    write_batches(database, replace(site, history_days=2), batch)
    monkeypatch.setattr(history_expiry, "EVENT_TTL_S", -1)
    retention.delete_expired_site_data(database, site, 60)
    with database.read() as connection:
        assert history.count_fixes(connection, site.id, HistoryFilter(), ALL_TIME) == expected_count
    assert len(list_event_summaries(database, site)) == [0, 2, 3][expected_count]


def test_device_quota_rejects_only_the_batch_that_exceeds_it(database, home, monkeypatch):
    monkeypatch.setattr(state_writer, "MAX_DEVICES_PER_KEY", 2)
    batches = [
        make_batch(*(make_update(name, device=name) for name in names))
        for names in ("x", "yz", "y", "z", "x")
    ]
    for _ in range(2):
        errors = write_batches(database, home, *batches)
        assert [isinstance(error, Conflict) for error in errors] == [False, True, False, True, False]
    assert list_rooms(database, home) == ["x", "y"]


def test_batch_that_the_database_rejects_does_not_affect_the_others(database, home):
    batches = [make_batch(make_update("a", device=name)) for name in ("v", "w", "\ud800", "y", "z")]
    assert [error is None for error in write_batches(database, home, *batches)] == [
        True,
        True,
        False,
        True,
        True,
    ]
    assert list_event_summaries(database, home) == ["enter a"] * 4


def test_batch_of_deleted_site_is_rejected(database, home):
    delete_site(database, "home")
    (error,) = write_batches(database, home, make_batch(make_update("lost")))
    assert isinstance(error, NotFound)


def test_first_transaction_of_a_site_can_fail_without_losing_its_events(database, home, monkeypatch):
    writer, batch = DeviceStateWriter(database, TTL_S), make_batch(make_update("a"))
    fail_next_transaction(monkeypatch, Unavailable("the disk is full"))
    with pytest.raises(Unavailable):
        writer.write_batches(home, [batch])
    writer.write_batches(home, [batch])
    assert list_event_summaries(database, home) == ["enter a"]


def test_late_update_keeps_a_return_to_an_unknown_room(database):
    site, start = put_site(database, "home", {"history_days": 1})[0], time.time() // 1 - 600
    updates = [
        make_update(room, start + age)
        for room, age in [("a", 0), (None, 30), (None, 40), (None, 50), ("a", 300)]
    ]
    write_batches(
        database, site, make_batch(*updates, make_update(None, start + 100, site_evidence="inside"))
    )
    write_batches(database, site, make_batch(make_update("a", start + 10)))
    assert [visit[0] - start for visit in list_visits(database, site, "phone") if visit[1][0] == "site"] == [
        0,
        100,
    ]


def test_recomputed_visits_keep_their_ids_when_the_clock_is_behind_the_log(database):
    site, start = put_site(database, "home", {"history_days": 1})[0], time.time() // 1 - 600
    with database.write() as connection:
        write_log.reserve_ids(
            connection, site.id, write_log.lock_site_log(connection, site.id).get_next_event_id() + 10**9
        )
    for room, age in [("a", 0), ("a", 100), ("b", 50), ("c", 200), ("d", 300)]:
        write_batches(database, site, make_batch(make_update(room, start + age, is_tracked=True)))
    assert [visit[1][1] for visit in list_visits(database, site, "phone") if visit[1][0] == "room"] == list(
        "abacd"
    )

"""Site deletion and expiry, with chunks of a few rows and one chunk per transaction."""

import time
from collections import Counter

import pytest
from sqlalchemy import func, select

from radiomap.domain.devices.event import EventFilter
from radiomap.domain.errors import NotFound, Unavailable
from radiomap.services import bulk_deletion
from radiomap.services.devices import device_queries, retention
from radiomap.services.devices.position_update import UpdateBatch
from radiomap.services.devices.state_writer import DeviceStateWriter
from radiomap.services.sites import history_expiry
from radiomap.services.sites.sites import delete_site, get_site, list_sites, purge_deleted_sites, put_site
from radiomap.storage import changes, leases, sites, tables
from radiomap.storage.bulk_deletion import ROWS_PER_CHUNK
from radiomap.storage.devices import events, last_fixes
from tests.support.position_updates import make_update
from tests.support.server import ServerProcess, wait_until

CHUNK_ROW_COUNT = 7
DEVICE_COUNT = 20


@pytest.fixture(autouse=True)
def shrink_batches(monkeypatch):
    monkeypatch.setattr(bulk_deletion, "BATCH_DURATION_S", 0)
    monkeypatch.setattr(bulk_deletion, "BATCH_PAUSE_S", 0)
    for dialect_name in ROWS_PER_CHUNK:
        monkeypatch.setitem(ROWS_PER_CHUNK, dialect_name, CHUNK_ROW_COUNT)


def write_reports(database, site):
    updates = [make_update("kitchen", device=f"tag-{index}") for index in range(DEVICE_COUNT)]
    return DeviceStateWriter(database, 60).write_batches(site, [UpdateBatch(updates, time.time(), "key")])


def create_populated_site(database, slug):
    site, _ = put_site(database, slug, {"history_days": 7})
    assert write_reports(database, site) == [None]
    return site


def count_rows(database, site):
    """Return the number of rows of `site` in each table that has any."""
    id_columns = [table.c.site_id for table in tables.metadata.sorted_tables if "site_id" in table.c]
    with database.read() as connection:
        return +Counter(
            {
                column.table.name: connection.scalar(select(func.count()).where(column == site.id))
                for column in (tables.sites.c.id, *id_columns)
            }
        )


def call_between_batches(monkeypatch, callback):
    class Clock:
        monotonic = staticmethod(time.monotonic)
        sleep = staticmethod(lambda _: callback())

    monkeypatch.setattr(bulk_deletion, "time", Clock)


def test_deleted_site_is_unreachable_before_it_is_purged(database):
    site = create_populated_site(database, "home")
    with database.write() as connection:
        events.set_cursor(connection, site.id, "mqtt", 0)
        old_token = changes.get_change_token(connection)
    delete_site(database, "home")
    assert count_rows(database, site)["events"]
    assert list_sites(database) == []
    for slug in ("home", f"/deleted/{site.id}"):
        with pytest.raises(NotFound):
            get_site(database, slug)
    assert isinstance(write_reports(database, site)[0], NotFound)
    with database.read() as connection:
        assert changes.get_change_token(connection).sites != old_token.sites
        assert not sites.get_revisions(connection)
        assert not events.list_cursors(connection, "")
        assert not last_fixes.get_site_sequences(connection)


def test_name_is_reusable_and_purge_spares_the_new_site(database):
    old_sites = []
    for _ in range(2):
        old_sites.append(create_populated_site(database, "home"))
        delete_site(database, "home")
    site, is_created = put_site(database, "home", {})
    assert is_created
    assert device_queries.list_events(database, site, EventFilter(), 0, 10, False) == []
    write_reports(database, site)
    expected_counts = count_rows(database, site)
    purge_deleted_sites(database)
    assert [count_rows(database, old_site) for old_site in old_sites] == [{}, {}]
    assert count_rows(database, site) == expected_counts


def test_small_site_is_purged_by_its_deletion(database, monkeypatch):
    site = create_populated_site(database, "home")
    monkeypatch.setitem(ROWS_PER_CHUNK, database.engine.dialect.name, 500)
    delete_site(database, "home")
    assert count_rows(database, site) == {}


def test_purge_commits_bounded_batches_between_which_other_sites_write(database, monkeypatch):
    site, other_site = create_populated_site(database, "home"), create_populated_site(database, "office")
    delete_site(database, "home")
    counts = [count_rows(database, site)]

    def check_batch():
        assert write_reports(database, other_site) == [None]
        counts.append(count_rows(database, site))
        assert max((counts[-2] - counts[-1]).values()) == CHUNK_ROW_COUNT

    call_between_batches(monkeypatch, check_batch)
    purge_deleted_sites(database)
    assert len(counts) > 10


def test_server_resumes_an_interrupted_purge(database, database_url, tmp_path, monkeypatch):
    site = create_populated_site(database, "home")
    delete_site(database, "home")
    monkeypatch.setattr(bulk_deletion, "LEASE_DURATION_S", 0.5)
    call_between_batches(monkeypatch, lambda: database.set_outage("shutting down"))
    with pytest.raises(Unavailable):
        purge_deleted_sites(database)
    database.set_outage(None)
    assert count_rows(database, site)
    with ServerProcess(tmp_path, database_url):
        wait_until(lambda: not count_rows(database, site))


def test_only_the_lease_holder_purges(database):
    site = create_populated_site(database, "home")
    delete_site(database, "home")
    expected_counts = count_rows(database, site)
    with database.write() as connection:
        leases.acquire_lease(connection, "site purge", "other process", 60)
    purge_deleted_sites(database)
    assert count_rows(database, site) == expected_counts


def test_expiry_deletes_devices_fixes_visits_and_events_in_batches(database, monkeypatch):
    site, other_site = create_populated_site(database, "home"), create_populated_site(database, "office")
    expected_counts = count_rows(database, other_site)
    retention.mark_inactive_devices_absent(database, site, -1)
    site, _ = put_site(database, "home", {"history_days": 1e-9})
    monkeypatch.setattr(history_expiry, "EVENT_TTL_S", -1)
    for module in (retention, last_fixes):
        monkeypatch.setattr(module, "CHUNK_SIZE", CHUNK_ROW_COUNT)
    counts = [count_rows(database, site)]

    def check_batch():
        counts.append(count_rows(database, site))
        assert max((counts[-2] - counts[-1]).values()) == CHUNK_ROW_COUNT

    call_between_batches(monkeypatch, check_batch)
    retention.delete_expired_site_data(database, site, -1)
    assert len(counts) > 10
    assert count_rows(database, site).keys().isdisjoint({"devices", "history", "visits", "events"})
    assert count_rows(database, other_site) == expected_counts


def test_raising_history_days_during_expiry_exposes_no_expired_fix(database, monkeypatch):
    site = create_populated_site(database, "home")
    put_site(database, "home", {"history_days": 0})

    def raise_history_days():
        call_between_batches(monkeypatch, lambda: None)
        put_site(database, "home", {"history_days": 7})
        assert count_rows(database, site)["history"] == 0
        write_reports(database, site)

    call_between_batches(monkeypatch, raise_history_days)
    history_expiry.delete_expired_history(database, "home")
    assert count_rows(database, site)["history"] == DEVICE_COUNT

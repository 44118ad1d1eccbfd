import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import text

from radiomap.storage import sites
from radiomap.storage.database import Database
from tests.support.events import open_device_stream
from tests.support.metrics import read_metric
from tests.support.postgres import PostgresServer
from tests.support.server import ServerProcess, wait_until
from tests.support.sites import (
    ATTIC_SIGNALS,
    HOME_SURVEY,
    STUDY_SIGNALS,
    SiteClient,
    assert_problem,
    assert_status,
    make_scan_json,
    strip_volatile_fields,
)


@pytest.fixture
def dedicated_postgres():
    postgres = PostgresServer()
    yield postgres
    postgres.destroy_cluster()


def test_server_recovers_after_postgresql_restarts(dedicated_postgres, tmp_path):
    with ServerProcess(tmp_path, dedicated_postgres.create_database()) as server:
        site, unloaded_site = SiteClient.create(server), SiteClient.create(server)
        app_client = site.with_new_key("report")
        fix = strip_volatile_fields(app_client.get_calibrated_fix())
        with open_device_stream(site) as events:
            dedicated_postgres.stop()
            for reply in (
                site.post("/scans", make_scan_json()),
                site.get("/scans"),
                unloaded_site.request_location(),
            ):
                assert assert_problem(reply, 503, "database")["code"] == "unavailable"
                assert "retry-after" in reply.headers
            wait_until(lambda: server.admin_client.get("/readyz").status_code == 503)
            assert_status(server.admin_client.get("/healthz"))
            unrecorded_fix = assert_status(app_client.request_location(device="phone"))
            assert unrecorded_fix["recorded"] is False
            assert strip_volatile_fields(unrecorded_fix) == fix
            assert strip_volatile_fields(app_client.get_calibrated_fix()) == fix

            dedicated_postgres.start()
            assert next(events) == ("phone", "kitchen")
        wait_until(lambda: server.admin_client.get("/readyz").is_success)
        assert app_client.get_calibrated_fix(device="phone")["recorded"] is True
        assert unloaded_site.get_calibrated_fix()["room"] == "kitchen"
        assert (
            site.get_calibrated_fix(min_revision=site.store_scans(make_scan_json())["revision"])["revision"]
            == 2
        )
    assert (
        server.log.count("polling the database failed") == server.log.count("polling the database works") == 1
    )


def test_server_recovers_after_postgresql_hangs(dedicated_postgres, tmp_path):
    url = dedicated_postgres.create_database()
    with (
        ServerProcess(tmp_path, url) as server,
        closing(Database(url)) as database,
        ThreadPoolExecutor(9) as executor,
    ):
        site, locked_site = SiteClient.create(server), SiteClient.create(server)
        app_client = site.with_new_key("report")
        fix = strip_volatile_fields(app_client.get_calibrated_fix())
        with database.write() as lock_holder:
            # This write is in the middle of its transaction when PostgreSQL is suspended.
            sites.get_site(lock_holder, locked_site.name, lock=True)
            writes = [executor.submit(locked_site.post, "/scans", make_scan_json())]
            wait_until(lambda: count_lock_waits(lock_holder))
            with dedicated_postgres.suspend_processes():
                writes += [executor.submit(site.post, "/scans", make_scan_json()) for _ in range(8)]
                assert (
                    strip_volatile_fields(assert_status(app_client.request_location(device="phone"))) == fix
                )
                for write in writes:
                    assert_problem(write.result(30), 503, "database")
                assert_problem(server.admin_client.get("/readyz"), 503, "database")
                assert read_metric(server, "database_up") == 0
                assert strip_volatile_fields(assert_status(app_client.request_location())) == fix
                assert "polling the database failed" in server.log
            lock_holder.invalidate()
            lock_holder.rollback()
        wait_until(lambda: server.admin_client.get("/readyz").is_success)
        assert read_metric(server, "database_up") == 1
        assert (
            site.list_scans(),
            locked_site.list_scans(),
            site.store_scans(make_scan_json())["stored"],
        ) == (
            HOME_SURVEY,
            HOME_SURVEY,
            1,
        )

        with dedicated_postgres.suspend_processes():
            assert_status(app_client.request_location(device="phone"))
            server.process.terminate()
            assert server.process.wait(30) == 0


def count_lock_waits(connection):
    return connection.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted"))


def test_writes_blocked_on_one_site_do_not_block_another_site(postgresql_server):
    locked_site, other_site = SiteClient.create(postgresql_server), SiteClient.create(postgresql_server)
    with closing(Database(postgresql_server.database_url)) as database, ThreadPoolExecutor(70) as executor:
        with database.write() as frozen_import:
            sites.get_site(frozen_import, locked_site.name, lock=True)
            writes = [executor.submit(locked_site.post, "/scans", make_scan_json()) for _ in range(70)]
            wait_until(lambda: count_lock_waits(frozen_import) >= 4)
            assert [other_site.store_scans(make_scan_json())["stored"] for _ in range(20)] == [1] * 20
            assert not any(write.done() for write in writes)
        assert {write.result().status_code for write in writes} == {201}


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limiting another process needs Linux")
def test_full_disk_is_reported_and_keeps_the_last_good_map(tmp_path):
    batch = {"scans": [make_scan_json(STUDY_SIGNALS, "hall")] * 15_000}
    with ServerProcess(tmp_path) as server:
        site = SiteClient.create(server)
        fix = strip_volatile_fields(site.get_calibrated_fix(STUDY_SIGNALS))
        _, hard_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (500_000, hard_limit))
        for path in ("/scans", "/imports"):
            assert_problem(site.post(path, batch), 503, "disk")
        assert (site.list_scans(), strip_volatile_fields(site.get_calibrated_fix(STUDY_SIGNALS))) == (
            HOME_SURVEY,
            fix,
        )
        assert "a write failed: the database failed: disk" in server.log

        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (hard_limit, hard_limit))
        assert assert_status(site.post("/scans", batch), 201)["revision"] == 2


def test_failed_rebuild_is_reported_and_keeps_the_last_good_map(database_url, tmp_path):
    with ServerProcess(tmp_path, database_url) as server, closing(Database(database_url)) as database:
        site = SiteClient.create(server)
        fix = strip_volatile_fields(site.get_calibrated_fix(ATTIC_SIGNALS))
        with database.write() as connection:
            connection.execute(
                text("UPDATE scans SET rssi = :damaged WHERE id = 'study'"), {"damaged": b"odd"}
            )
        # A rebuild reads only the edited scans, so the edit must include the damaged one.
        revision = assert_status(site.patch("/scans", {"room": "loft"}, device="laptop"))["revision"]
        assert_problem(site.request_location(min_revision=revision), 503, "could not be built")
        assert strip_volatile_fields(assert_status(site.request_location(ATTIC_SIGNALS))) == fix
        assert site.get_details()["map"]["error"]
        assert read_metric(server, "rebuild_failures_total") > 0
        wait_until(lambda: read_metric(server, "map_age_seconds") > 0)
        assert server.log.count("building the radio map") == 1

        revision = assert_status(site.delete("/scans", id="study"))["revision"]
        assert site.get_calibrated_fix(ATTIC_SIGNALS, min_revision=revision)["room"] == "loft"
        assert site.get_details()["map"] == {"revision": revision, "settled": True, "error": None}
        wait_until(lambda: read_metric(server, "map_age_seconds") == 0)

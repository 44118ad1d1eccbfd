import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext

import psycopg
import pytest

from radiomap.domain.errors import InvalidInput, Unavailable
from radiomap.storage import database as database_module
from radiomap.storage import sites
from radiomap.storage.database import Database
from radiomap.storage.migrate import migrate_database


def test_read_transaction_sees_one_snapshot(database):
    with database.read() as read_connection:
        assert sites.list_sites(read_connection) == []
        with database.write() as write_connection:
            sites.create_site(write_connection, "home", "Home")
        assert sites.list_sites(read_connection) == []
    with database.read() as read_connection:
        assert sites.get_site(read_connection, "home").name == "Home"


@pytest.mark.parametrize(
    "url", ["radiomap.db", "sqlite://", "sqlite:///:memory:", "mysql://localhost/radiomap"]
)
def test_unsupported_url_is_rejected(url):
    with pytest.raises(InvalidInput, match="RADIOMAP_DATABASE_URL"):
        Database(url)


def test_connection_error_hides_host_and_user(postgres):
    with pytest.raises(Unavailable) as error_info, Database(postgres.get_database_url("missing")).read():
        pass
    assert str(error_info.value) == "the database failed: it cannot be reached"


def lock_site_and_get_name(database):
    with database.write() as connection:
        return sites.get_site(connection, "home", lock=True).name


@pytest.fixture
def database_with_site(database):
    with database.write() as connection:
        sites.create_site(connection, "home", "Home")
    return database


def test_lock_waits_time_out_and_do_not_block_startup(database_with_site, database_url, monkeypatch):
    monkeypatch.setattr(database_module, "LOCK_TIMEOUT_S", 0.2)
    with closing(Database(database_url)) as other_database, ThreadPoolExecutor(3) as executor:
        with database_with_site.write() as lock_holder:
            sites.get_site(lock_holder, "home", lock=True)
            migrate_database(other_database)
            attempts = [executor.submit(lock_site_and_get_name, other_database) for _ in range(3)]
            assert {type(attempt.exception(10)) for attempt in attempts} == {Unavailable}
        assert lock_site_and_get_name(other_database) == "Home"


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
@pytest.mark.parametrize("pipelined", [False, True])
def test_idle_writer_is_terminated_and_rolled_back(database_with_site, monkeypatch, pipelined):
    monkeypatch.setattr(database_module, "LOCK_TIMEOUT_S", 0.4)
    monkeypatch.setattr(database_module, "IDLE_WRITER_TIMEOUT_S", 0.2)
    outcomes = []
    with (
        pytest.raises((Unavailable, psycopg.OperationalError)),
        database_with_site.write() as frozen_connection,
    ):
        driver = frozen_connection.connection.driver_connection
        with driver.pipeline() if pipelined else nullcontext():
            driver.execute("UPDATE sites SET name = 'Lost' RETURNING id").fetchall()
            with pytest.raises(Unavailable, match="lock"):
                lock_site_and_get_name(database_with_site)
            outcomes.append(lock_site_and_get_name(database_with_site))
    assert [*outcomes, lock_site_and_get_name(database_with_site)] == ["Home", "Home"]


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_transaction_of_another_application_is_not_terminated(database_with_site, database_url, monkeypatch):
    monkeypatch.setattr(database_module, "LOCK_TIMEOUT_S", 0.4)
    monkeypatch.setattr(database_module, "IDLE_WRITER_TIMEOUT_S", 0.2)
    with psycopg.connect(database_url) as operator_connection:
        operator_connection.execute("UPDATE sites SET name = 'Renamed'")
        with pytest.raises(Unavailable):
            lock_site_and_get_name(database_with_site)
    assert lock_site_and_get_name(database_with_site) == "Renamed"


def test_statement_timeout_applies_per_statement(postgres):
    with closing(Database(postgres.create_database(), statement_timeout_s=0.6)) as database:
        with database.read() as connection:
            for _ in range(2):
                connection.exec_driver_sql("SELECT pg_sleep(0.2)")
                time.sleep(0.4)
        with pytest.raises(Unavailable), database.read() as connection:
            connection.exec_driver_sql("SELECT pg_sleep(10)")
        with database.disable_statement_timeout(), database.read() as connection:
            assert connection.exec_driver_sql("SELECT 1 FROM pg_sleep(1.2)").scalar() == 1


def test_character_missing_from_database_encoding_is_invalid_input(postgres):
    with closing(Database(postgres.create_database("LATIN1"))) as database:
        migrate_database(database)
        with pytest.raises(InvalidInput, match="encoding"), database.write() as connection:
            sites.create_site(connection, "home", "家")

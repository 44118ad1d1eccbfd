"""What remains of a device after its erasure: the event for webhooks, and PostgreSQL's statistics."""

import secrets
import time
from contextlib import closing

import psycopg
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import insert

from radiomap.domain.devices.event import Area, Event, EventFilter
from radiomap.services.delivery.webhooks.registry import add_webhook, list_webhooks
from radiomap.services.devices import retention
from radiomap.services.devices.erasure import erase_device
from radiomap.services.sites.sites import put_site
from radiomap.storage import sites, tables
from radiomap.storage.database import Database
from radiomap.storage.devices import events
from radiomap.storage.migrate import migrate_database

TABLES_AFTER_0009 = {tables.registrations, tables.device_attributes, tables.audit_log}
NAME_COLUMNS = [
    column
    for table in tables.metadata.sorted_tables
    for column in table.c
    if column.name.startswith("device") and table not in TABLES_AFTER_0009
]


def test_undelivered_removal_expires_after_a_week_despite_longer_history(database, monkeypatch):
    put_site(database, "home", {"history_days": 30})
    add_webhook(database, "home", "https://receiver.test", EventFilter())
    with database.write() as connection:
        site = sites.get_site(connection, "home")
        events.append_events(connection, site.id, [Event(1, "enter", Area("site", "home"), "phone", 0)])
    erase_device(database, "home", "phone")
    erased_at = time.time()
    for day_count, expected_count in ((6.9, 1), (7.1, 0)):
        monkeypatch.setattr(time, "time", lambda day_count=day_count: erased_at + day_count * 86_400)
        retention.delete_expired_site_data(database, site, 86_400)
        assert list_webhooks(database, "home")[0].pending_event_count == expected_count


@pytest.fixture
def old_database(postgres):
    """A database at revision 0009 with "alice" in its statistics, whose owner is not a superuser."""
    url, role = postgres.create_database(), f"owner_{secrets.token_hex(4)}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE {role} LOGIN")
        connection.execute(f"ALTER DATABASE {connection.info.dbname} OWNER TO {role}")
        connection.execute(f"GRANT ALL ON SCHEMA public TO {role}")
    with closing(Database(url.replace("//radiomap@", f"//{role}@"))) as database:
        with database.engine.begin() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "radiomap.migrations:.")
            command.upgrade(config, "0009")
        with database.write() as connection:
            connection.execute(insert(tables.sites), build_site_row())
            for table in {column.table for column in NAME_COLUMNS}:
                connection.execute(insert(table), [build_row(table, index) for index in range(2)])
            connection.exec_driver_sql("ANALYZE")
        yield database


def build_row(table, index):
    """Return a row of site 1 with a device name that starts with "alice", and placeholders elsewhere."""
    placeholders = {str: str(index), bytes: str(index).encode(), bool: True}
    row = {
        column.name: placeholders.get(column.type.python_type, index + 1)
        for column in table.c
        if not column.nullable
    }
    names = {name: f"alice{index}" for name in ("device", "device_key") if name in table.c}
    return row | names | ({"site_id": 1} if "site_id" in table.c else {})


def build_site_row():
    """Return site 1, without the columns that have a default: revision 0009 lacks some of them."""
    row = build_row(tables.sites, 0)
    return {name: value for name, value in row.items() if tables.sites.c[name].server_default is None}


def list_columns_with_name_in_statistics(database):
    with database.read() as connection:
        rows = connection.exec_driver_sql("SELECT tablename, attname, pg_stats::text FROM pg_stats")
        return {f"{table}.{column}" for table, column, text in rows if "alice" in text}


def test_names_are_deleted_from_statistics_and_not_collected_again(old_database):
    expected_columns = {str(column) for column in NAME_COLUMNS} - {"erasures.device_hash"}
    assert list_columns_with_name_in_statistics(old_database) == expected_columns
    with old_database.write() as connection:
        connection.exec_driver_sql("DELETE FROM history")
        file_query = (
            "SELECT relname, relfilenode FROM pg_class WHERE relname ~ 'history|events|scans' ORDER BY 1"
        )
        files = connection.exec_driver_sql(file_query).all()
    migrate_database(old_database)
    assert list_columns_with_name_in_statistics(old_database) == set()
    with old_database.write() as connection:
        for table in (tables.registrations, tables.device_attributes):
            connection.execute(insert(table), [build_row(table, index) for index in range(2)])
        connection.exec_driver_sql("ANALYZE")
        assert set(connection.exec_driver_sql(file_query)) >= set(files)
        assert connection.exec_driver_sql("SELECT count(*) FROM devices").scalar() == 2
    assert list_columns_with_name_in_statistics(old_database) == set()


def test_view_on_a_name_column_does_not_block_the_migration(old_database, caplog):
    with old_database.write() as connection:
        connection.exec_driver_sql("CREATE VIEW dashboard AS SELECT device FROM history")
    migrate_database(old_database)
    assert list_columns_with_name_in_statistics(old_database) == {"history.device"}
    assert "history.device" in caplog.text


def test_lookup_of_many_devices_uses_the_primary_key(postgres):
    with closing(Database(postgres.create_database())) as database:
        migrate_database(database)
        put_site(database, "home", {})
        with database.write() as connection:
            connection.execute(
                insert(tables.devices), [build_row(tables.devices, index) for index in range(10_000)]
            )
            connection.exec_driver_sql("ANALYZE")
            device_keys = ", ".join(f"'alice{index}'" for index in range(30))
            plan = connection.exec_driver_sql(
                f"EXPLAIN SELECT * FROM devices WHERE site_id = 1 AND device_key IN ({device_keys})"
            )
            assert "pk_devices" in "".join(plan.scalars())

from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from radiomap.domain.errors import Conflict
from radiomap.storage.database import Database
from radiomap.storage.migrate import migrate_database
from radiomap.storage.tables import metadata


def test_migrations_match_table_definitions(database):
    with database.read() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, metadata) == []


def test_newer_database_is_rejected(database):
    with database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer radiomap"):
        migrate_database(database)


def test_non_database_file_is_rejected_and_unchanged(tmp_path):
    file = tmp_path / "notes.txt"
    file.write_text("not a database\n" * 100)
    with closing(Database(f"sqlite:///{file}")) as database, pytest.raises(Conflict, match="cannot use"):
        migrate_database(database)
    assert file.read_text() == "not a database\n" * 100

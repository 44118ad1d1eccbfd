"""Schema migration, which any number of processes may attempt concurrently."""

import time

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import Connection, exc, func, select

from radiomap.domain.errors import Conflict
from radiomap.storage.database import Database, translate_database_errors
from radiomap.storage.sqlite import is_busy_error

# An arbitrary value that must be the same in every replica.
_ADVISORY_LOCK_ID = 0x7261_6469_6F6D_6170
_MIGRATION_LOCK_TIMEOUT_S = 600


def migrate_database(database: Database) -> None:
    """Upgrade `database` to the current schema. Raises `Conflict` if it is newer or unusable."""
    config = Config()
    config.set_main_option("script_location", "radiomap.migrations:.")
    try:
        # Without a lock, so that a process can start while another is in the middle of a long write.
        with database.read() as connection:
            current_revision = MigrationContext.configure(connection).get_current_revision()
            # A backup that was restored is not in WAL mode.
            if database.is_sqlite:
                connection.rollback()
                _enable_wal_mode(connection)
        if current_revision == ScriptDirectory.from_config(config).get_current_head():
            return
        with (
            translate_database_errors(),
            database.disable_statement_timeout(),
            database.engine.connect() as connection,
        ):
            _acquire_migration_lock(connection)
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
            connection.commit()
    except CommandError as error:
        raise Conflict(f"the database was written by a newer radiomap: {error}") from None
    except exc.DatabaseError as error:
        raise Conflict(f"radiomap cannot use this database: {error.orig}") from None
    finally:
        # Drops the connection that has foreign keys off.
        database.engine.dispose()


def _acquire_migration_lock(connection: Connection) -> None:
    if connection.dialect.name != "sqlite":
        connection.execute(select(func.pg_advisory_xact_lock(_ADVISORY_LOCK_ID)))
        return
    # Another process may be migrating a large database.
    connection.exec_driver_sql(f"PRAGMA busy_timeout={_MIGRATION_LOCK_TIMEOUT_S * 1000}")
    # With foreign keys on, rebuilding a parent table would delete its children.
    connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
    connection.exec_driver_sql("BEGIN IMMEDIATE")


def _enable_wal_mode(connection: Connection) -> None:
    """Switch to WAL mode, with retries: the pragma ignores the busy timeout when processes start together."""
    for attempts_left in reversed(range(100)):
        try:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            return
        except exc.OperationalError as error:
            if not attempts_left or not is_busy_error(error):
                raise
            time.sleep(0.05)

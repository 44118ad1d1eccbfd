"""Database access for the CLI commands that bypass the server."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from radiomap.domain.errors import InvalidInput, Unavailable
from radiomap.services.access.audit_log import record_command
from radiomap.services.background import log_failure
from radiomap.services.settings import Settings
from radiomap.storage.audit_log import has_log_table
from radiomap.storage.database import Database
from radiomap.storage.migrate import migrate_database
from radiomap.storage.sqlite import back_up_sqlite


@contextmanager
def open_database(settings: Settings) -> Iterator[Database]:
    """Yield the configured database, migrated to the current schema."""
    with closing(Database(settings.database_url)) as database:
        try:
            migrate_database(database)
        except Unavailable as error:
            # The operator gets the driver's error, which is hidden from HTTP clients.
            raise Unavailable(f"cannot open {database.display_url}: {error.__cause__ or error}") from None
        yield database


def back_up_database(settings: Settings, target_path: Path) -> None:
    """Copy the SQLite database to `target_path`. It is not migrated: a backup may precede an upgrade."""
    with closing(Database(settings.database_url, create=False)) as database:
        if not database.is_sqlite:
            raise InvalidInput("this command copies SQLite databases; for PostgreSQL use pg_dump")
        back_up_sqlite(database.engine.url, target_path)
        # Logged afterwards, because a full or locked database must not prevent its own backup.
        try:
            with database.write() as connection:
                if has_log_table(connection):
                    record_command(connection, "back_up_database")
        except Unavailable as error:
            log_failure("writing the audit log", error)

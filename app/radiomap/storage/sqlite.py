"""SQLite connections, the queue of this process's writers, and online backup."""

import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc

from radiomap.domain.errors import Conflict, InvalidInput, Unavailable

# Long enough for a writer of this process to store the largest import.
QUEUE_TIMEOUT_S = 120
_BULK_INSERT_CACHE_KIB = 64 * 1024


def create_sqlite_engine(url: URL, create: bool, lock_timeout_s: float, **options: Any) -> Engine:
    path = Path(str(url.database))
    if not path.exists():
        if not create:
            raise InvalidInput(f"there is no database at {path.resolve()}; see RADIOMAP_DATABASE_URL")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
    engine = create_engine(url, connect_args={"timeout": lock_timeout_s, "isolation_level": None}, **options)
    event.listen(engine, "connect", _configure_connection)
    return engine


def _configure_connection(connection: sqlite3.Connection, _record: object) -> None:
    # secure_delete: an erased device or scan must not remain in the file's free pages.
    for pragma in ("foreign_keys=ON", "synchronous=FULL", "secure_delete=ON", "journal_size_limit=67108864"):
        connection.execute(f"PRAGMA {pragma}")


@contextmanager
def enlarge_page_cache(connection: Connection) -> Iterator[None]:
    """Give an SQLite `connection` a larger page cache inside the block. Does nothing on PostgreSQL.

    Ids and checksums are inserted in random order. With the default cache, a bulk insert into a large index
    reads and writes a page for each row. Readers keep the default, because there are many of them.
    """
    if connection.dialect.name != "sqlite":
        yield
        return
    default_size = connection.exec_driver_sql("PRAGMA cache_size").scalar_one()
    connection.exec_driver_sql(f"PRAGMA cache_size=-{_BULK_INSERT_CACHE_KIB}")
    try:
        yield
    finally:
        connection.exec_driver_sql(f"PRAGMA cache_size={default_size}")


def is_busy_error(error: exc.OperationalError) -> bool:
    """Return whether `error` is SQLITE_BUSY, which means that another process holds the lock."""
    return getattr(error.orig, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY


class WriterQueue:
    """Serializes this process's writers more fairly than SQLite's busy handler, which sleeps and polls."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._last_busy_error_at = 0.0

    @contextmanager
    def acquire_write_lock(self) -> Iterator[None]:
        requested_at = time.monotonic()
        if not self._lock.acquire(timeout=QUEUE_TIMEOUT_S):
            raise Unavailable(f"the database is busy with other writes: timed out after {QUEUE_TIMEOUT_S} s")
        try:
            # A writer ahead in the queue timed out, so those that queued behind it fail without waiting.
            if self._last_busy_error_at > requested_at:
                raise Unavailable("the database is busy with another process's write")
            yield
        except exc.OperationalError as error:
            if not is_busy_error(error):
                raise
            self._last_busy_error_at = time.monotonic()
            raise Unavailable("the database is busy with another process's write") from error.orig
        finally:
            self._lock.release()


def back_up_sqlite(url: URL, target_path: Path) -> None:
    """Write a consistent copy of the live database at `url` to `target_path`, which must not exist."""
    if target_path.exists():
        raise Conflict(f"{target_path} exists already")
    # The copy is renamed only when it is complete, so a failure never leaves a partial backup.
    with tempfile.TemporaryDirectory(dir=target_path.parent) as temporary_directory:
        temporary_path = Path(temporary_directory, target_path.name)
        temporary_path.touch(0o600)
        try:
            with (
                closing(sqlite3.connect(str(url.database))) as source,
                closing(sqlite3.connect(temporary_path)) as destination,
            ):
                source.backup(destination)
                destination.execute("PRAGMA journal_mode=DELETE")
        except sqlite3.Error as error:
            raise Unavailable(f"the backup failed: {error}") from None
        temporary_path.rename(target_path)

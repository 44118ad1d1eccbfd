"""Connections, transactions and bulk inserts, for SQLite and PostgreSQL. Every wait has a timeout."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Engine, Table, exc, make_url
from sqlalchemy.dialects import postgresql, sqlite

from radiomap.domain.errors import InvalidInput, Unavailable
from radiomap.storage.postgresql import (
    SHORT_QUERY_TIMEOUT_S,
    ConnectionWatchdog,
    begin_write_with_timeouts,
    create_postgresql_engine,
)
from radiomap.storage.sqlite import WriterQueue, create_sqlite_engine

__all__ = [
    "CHUNK_SIZE",
    "SHORT_QUERY_TIMEOUT_S",
    "Connection",
    "Database",
    "build_dialect_insert",
    "translate_database_errors",
]

# Long, because one statement can relabel or delete millions of scans.
STATEMENT_TIMEOUT_S = 300.0
# For a lock that another transaction holds, and for a free connection.
LOCK_TIMEOUT_S = 20
# A replica that has sent nothing for this long in the middle of a write counts as frozen.
IDLE_WRITER_TIMEOUT_S = 15
# Keeps lists of values below SQLite's limit on bound parameters.
CHUNK_SIZE = 1000

# A few fixed sizes, so that the driver's prepared statement cache covers all bulk inserts.
_ROWS_PER_STATEMENT = (256, 32, 4, 1)
_UNTRANSLATABLE_CHARACTER = "22P05"


class Database:
    """A thread-safe connection pool for `url`. With `create`, a missing SQLite file is created."""

    def __init__(
        self, url: str, *, create: bool = True, statement_timeout_s: float = STATEMENT_TIMEOUT_S
    ) -> None:
        self.engine = _create_engine(url, create)
        self.display_url = self.engine.url.set(query={}).render_as_string(hide_password=True)
        self.is_sqlite = self.engine.dialect.name == "sqlite"
        self._statement_timeout_s = statement_timeout_s
        self._writer_queue = WriterQueue() if self.is_sqlite else None
        self._watchdog = None if self.is_sqlite else ConnectionWatchdog(self.engine, statement_timeout_s)
        self._outage_cause: str | None = None
        # Whether a transaction of this process holds SQLite's write lock.
        self.has_exclusive_lock = False

    def set_outage(self, cause: str | None) -> None:
        """While `cause` is not None, fail new transactions with it immediately, and abort hung statements."""
        self._outage_cause = cause
        self._set_watchdog_timeout(self._statement_timeout_s if cause is None else SHORT_QUERY_TIMEOUT_S)

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """Yield a connection in a transaction that reads one consistent snapshot."""
        with translate_database_errors(), self._open_connection() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """Yield a connection in a write transaction, which commits unless the block raises."""
        with translate_database_errors():
            if self._writer_queue:
                with (
                    self._writer_queue.acquire_write_lock(),
                    self._open_connection() as connection,
                    connection.begin(),
                ):
                    # A transaction that reads first and then writes would fail at once instead of waiting.
                    connection.exec_driver_sql("BEGIN IMMEDIATE")
                    self.has_exclusive_lock = True
                    try:
                        yield connection
                    finally:
                        self.has_exclusive_lock = False
            else:
                with (
                    self._open_connection() as connection,
                    begin_write_with_timeouts(
                        connection, LOCK_TIMEOUT_S, STATEMENT_TIMEOUT_S, IDLE_WRITER_TIMEOUT_S
                    ),
                ):
                    yield connection

    @contextmanager
    def disable_statement_timeout(self) -> Iterator[None]:
        """Disable the statement timeout inside the block, for a migration."""
        self._set_watchdog_timeout(float("inf"))
        try:
            yield
        finally:
            self._set_watchdog_timeout(self._statement_timeout_s)

    def close(self) -> None:
        # A thread that still waits for a reply would keep the process from exiting.
        self._set_watchdog_timeout(SHORT_QUERY_TIMEOUT_S)
        self.engine.dispose()

    def _open_connection(self) -> Connection:
        if self._outage_cause is not None:
            raise Unavailable(self._outage_cause)
        return self.engine.connect()

    def _set_watchdog_timeout(self, timeout_s: float) -> None:
        if self._watchdog:
            self._watchdog.timeout_s = timeout_s


def build_dialect_insert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """Return an INSERT in the connection's dialect, which supports ON CONFLICT."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


@contextmanager
def translate_database_errors() -> Iterator[None]:
    """Convert operational errors to `Unavailable`, and encoding errors to `InvalidInput`."""
    try:
        yield
    except exc.TimeoutError as error:
        raise Unavailable("the database is busy: all pooled connections are in use") from error
    except (exc.OperationalError, exc.InterfaceError, exc.InternalError) as error:
        cause = error.orig or error
        # PostgreSQL's messages name its host and user, which must not reach clients.
        public_message = (
            getattr(getattr(cause, "diag", None), "message_primary", None) or "it cannot be reached"
        )
        raise Unavailable(
            f"the database failed: {cause if isinstance(cause, sqlite3.Error) else public_message}"
        ) from cause
    except exc.DataError as error:
        if getattr(error.orig, "sqlstate", None) != _UNTRANSLATABLE_CHARACTER:
            raise
        raise InvalidInput("a character is missing from the database's encoding, which is not UTF8") from None


def _create_engine(url_text: str, create: bool) -> Engine:
    try:
        url = make_url(url_text)
    except exc.ArgumentError, ValueError:
        raise InvalidInput("RADIOMAP_DATABASE_URL is not a database URL") from None
    # Parameters hold scans and positions, which must not reach a log through an error.
    options = {"hide_parameters": True, "pool_size": 5, "max_overflow": 15, "pool_timeout": LOCK_TIMEOUT_S}
    if url.get_backend_name() in ("postgresql", "postgres"):
        return create_postgresql_engine(url, **options)
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InvalidInput("RADIOMAP_DATABASE_URL must name an SQLite file or a PostgreSQL database")
    return create_sqlite_engine(url, create, LOCK_TIMEOUT_S, **options)


def insert_rows(
    connection: Connection, table: Table, rows: Sequence[Sequence[Any]], on_conflict: str = ""
) -> None:
    """Insert `rows`, each with a value for every column in table order. `on_conflict` is an SQL clause.

    Multi-row statements go directly to the driver, because each statement releases and reacquires the GIL.
    """
    placeholder = "?" if connection.dialect.name == "sqlite" else "%s"
    column_names, row_placeholders = ", ".join(table.c.keys()), f"({', '.join([placeholder] * len(table.c))})"
    inserted_count = 0
    for row_count in _ROWS_PER_STATEMENT:
        while len(rows) - inserted_count >= row_count:
            values = ", ".join([row_placeholders] * row_count)
            statement = f"INSERT INTO {table.name} ({column_names}) VALUES {values} {on_conflict}"
            connection.exec_driver_sql(
                statement, tuple(chain.from_iterable(rows[inserted_count : inserted_count + row_count]))
            )
            inserted_count += row_count


def build_upsert_clause(table: Table, *column_names: str) -> str:
    """Return the ON CONFLICT clause that updates `column_names` (default: all) on a primary key conflict."""
    key_columns = table.primary_key.columns.keys()
    assignments = ", ".join(
        f"{name} = excluded.{name}" for name in column_names or table.c.keys() if name not in key_columns
    )
    return f"ON CONFLICT ({', '.join(key_columns)}) DO UPDATE SET {assignments}"

"""PostgreSQL connections, with server-side and client-side timeouts."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, text

from radiomap.domain.errors import InvalidInput

if TYPE_CHECKING:
    import psycopg

# For queries that a healthy server answers immediately, such as the ping before each transaction.
SHORT_QUERY_TIMEOUT_S = 5.0
_WATCHDOG_INTERVAL_S = 0.25

_CONNECTION_OPTIONS = {
    # Detect an unreachable server within seconds, instead of TCP's default of about 15 minutes.
    "connect_timeout": 3,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
    # Otherwise an SQL_ASCII database returns bytes for text.
    "client_encoding": "utf8",
}

_LOCK_NOT_AVAILABLE = "55P03"
# The settings are local to the transaction, because PgBouncer shares a session between clients.
_BEGIN_WRITE = text(
    "SELECT set_config('lock_timeout', :lock, true), set_config('statement_timeout', :statement, true),"
    " set_config('application_name', 'radiomap write', true)"
)
# The `application_name` filter excludes all other transactions, such as an operator's.
_TERMINATE_IDLE_WRITERS = text(
    "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
    " WHERE datname = current_database() AND usename = current_user AND application_name = 'radiomap write'"
    " AND wait_event_type = 'Client' AND state_change < clock_timestamp() - make_interval(secs => :idle_s)"
)


def create_postgresql_engine(url: URL, **options: Any) -> Engine:
    connect_args = {name: value for name, value in _CONNECTION_OPTIONS.items() if name not in url.query}
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg"),
            # Behind PgBouncer, the next transaction may run in a session without the prepared statement.
            connect_args={**connect_args, "prepare_threshold": None},
            pool_pre_ping=True,
            **options,
        )
    except ImportError:
        raise InvalidInput("PostgreSQL needs the package's 'postgres' extra") from None


@contextmanager
def begin_write_with_timeouts(
    connection: Connection, lock_timeout_s: float, statement_timeout_s: float, idle_timeout_s: float
) -> Iterator[None]:
    """Run a write transaction. After a lock timeout, terminate writers idle for over `idle_timeout_s`.

    Those belong to frozen replicas. `idle_in_transaction_session_timeout` would miss one that froze between
    the rows of a pipelined insert.
    """
    try:
        with connection.begin():
            connection.execute(
                _BEGIN_WRITE, {"lock": f"{lock_timeout_s}s", "statement": f"{statement_timeout_s}s"}
            )
            yield
    except exc.OperationalError as error:
        if getattr(error.orig, "sqlstate", None) == _LOCK_NOT_AVAILABLE:
            connection.execute(_TERMINATE_IDLE_WRITERS, {"idle_s": idle_timeout_s})
        raise


@dataclass
class _ConnectionState:
    in_use: bool = False
    waited_s: float = 0.0


class ConnectionWatchdog:
    """Aborts a connection that has waited `timeout_s` for a reply, which makes its query fail.

    A server that hangs enforces no timeout of its own, its kernel keeps TCP alive, and libpq has
    no timeout for a reply.
    """

    def __init__(self, engine: Engine, timeout_s: float) -> None:
        self.timeout_s = timeout_s
        self._states: dict[psycopg.Connection, _ConnectionState] = {}
        self._lock = threading.Lock()
        # Inserted first, because SQLAlchemy's own listener queries the server.
        event.listen(engine, "connect", self._register_connection, insert=True)
        event.listen(engine, "checkout", lambda connection, *_: self._set_in_use(connection, True))
        event.listen(engine, "checkin", lambda connection, *_: self._set_in_use(connection, False))

    def _register_connection(self, connection: psycopg.Connection, _record: object) -> None:
        with self._lock:
            if not self._states:
                threading.Thread(target=self._run_checks, name="watchdog", daemon=True).start()
            self._states[connection] = _ConnectionState()

    def _set_in_use(self, connection: psycopg.Connection, in_use: bool) -> None:
        if state := self._states.get(connection):
            state.in_use, state.waited_s = in_use, 0.0

    def _run_checks(self) -> None:
        """Check all connections periodically, until none is open."""
        while True:
            time.sleep(_WATCHDOG_INTERVAL_S)
            with self._lock:
                for connection, state in list(self._states.items()):
                    if connection.closed:
                        del self._states[connection]
                    else:
                        self._check_connection(connection, state)
                if not self._states:
                    return

    def _check_connection(self, connection: psycopg.Connection, state: _ConnectionState) -> None:
        is_waiting = connection.info.transaction_status.name == "ACTIVE"
        # Counts checks instead of clock time, so that time for which this process was suspended is excluded.
        state.waited_s = state.waited_s + _WATCHDOG_INTERVAL_S if is_waiting else 0.0
        if state.waited_s > (self.timeout_s if state.in_use else SHORT_QUERY_TIMEOUT_S):
            _abort_connection(connection)


def _abort_connection(connection: psycopg.Connection) -> None:
    import psycopg

    with (
        suppress(OSError, psycopg.OperationalError),
        socket.fromfd(connection.fileno(), socket.AF_INET, socket.SOCK_STREAM) as duplicate_socket,
    ):
        # If the connection was closed meanwhile, its file descriptor may now belong to another socket.
        if not connection.closed:
            duplicate_socket.shutdown(socket.SHUT_RDWR)

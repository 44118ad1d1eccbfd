"""Runs the application under uvicorn, with logging that records no URL."""

import logging
import os
import signal
import socket
import sys
import tempfile

import uvicorn

from radiomap.domain.errors import Conflict

GRACEFUL_SHUTDOWN_S = 60
# Longer than a reverse proxy keeps an idle connection, so that it never reuses one that was just closed.
KEEP_ALIVE_S = 130


class WebSocketLogFilter(logging.Filter):
    """Drops WebSocket records. uvicorn logs them even without an access log, and FIND3's path has a key."""

    def filter(self, record: logging.LogRecord) -> bool:
        return "WebSocket" not in str(record.msg) and not str(record.msg).startswith("connection ")


_LOGGING_CONFIG = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "filters": {"private": {"()": f"{__name__}.WebSocketLogFilter"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain", "filters": ["private"]}},
    "loggers": {
        name: {"handlers": ["stderr"], "level": "INFO", "propagate": False}
        for name in ("uvicorn", "radiomap")
    },
}


def require_free_port(host: str, port: int) -> None:
    """Raise `Conflict` if `host`:`port` cannot be bound, which uvicorn detects only after startup."""
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise Conflict(
            f"cannot listen on {host} port {port}: {error.strerror}; see --host and --port"
        ) from None


def run_server(host: str, port: int, workers: int) -> None:
    """Serve on `host`:`port` with `workers` processes until a signal stops them."""
    # uvicorn raises the signal again once it has shut down, which would leave temporary directories behind.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory(prefix="radiomap-metrics-") as metrics_directory:
        if workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = metrics_directory
        uvicorn.run(
            "radiomap.api.server.worker:create_worker",
            factory=True,
            host=host,
            port=port,
            workers=workers,
            http="radiomap.api.server.protocol:BoundedProtocol",
            lifespan="on",
            log_config=_LOGGING_CONFIG,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=KEEP_ALIVE_S,
            timeout_graceful_shutdown=GRACEFUL_SHUTDOWN_S,
            timeout_worker_healthcheck=60,
            ws_max_size=64 * 1024,
        )

"""Configures a dedicated worker process. `create_app` itself changes no process-wide state."""

import asyncio
import gc
import multiprocessing
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from radiomap.api.application import create_app
from radiomap.positioning.warm_up import disable_finite_checks
from radiomap.services.runtime import Runtime
from radiomap.services.settings import load_settings

# The event loop acquires the GIL a few times per request, and waits this long whenever a
# thread runs an import or a report. Python's default is 5 ms. Below this, switching costs 10% of a core.
GIL_SWITCH_INTERVAL_S = 0.0003
# Most of these threads only wait for the database.
REQUEST_THREAD_COUNT = 64
# Each connection takes a descriptor, and many systems start a process with 1,024.
TARGET_FILE_DESCRIPTOR_LIMIT = 65_536


def create_worker() -> ASGIApp:
    """Return the application. uvicorn calls this factory in each worker process."""
    _watch_parent_process()
    return create_app(load_settings(), on_start=_configure_process)


def _configure_process(runtime: Runtime) -> None:
    _install_shutdown_handlers(runtime)
    _raise_file_descriptor_limit()
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(REQUEST_THREAD_COUNT, "request"))
    sys.setswitchinterval(GIL_SWITCH_INTERVAL_S)
    # The matrices are small: more threads only spin, and take the core that answers queries.
    threadpool_limits(1)
    # The setting is per thread, and this thread runs the event loop, which locates the scans.
    disable_finite_checks()
    gc.set_threshold(20_000)
    # Freezing before the warm-up too shortens the collections that pause the event loop during and after it.
    _freeze_live_objects()
    runtime.warm_up.on_ready = _freeze_live_objects


def _freeze_live_objects() -> None:
    """The libraries' half a million objects are never freed, and each full collection would traverse them."""
    gc.collect()
    gc.freeze()


def _install_shutdown_handlers(runtime: Runtime) -> None:
    """Set `runtime.is_stopping` on a signal. uvicorn waits for open streams without notifying them."""
    previous_handlers: dict[int, Any] = {}

    def handle_signal(signal_number: int, frame: object) -> None:
        runtime.is_stopping = True
        if callable(previous_handlers[signal_number]):
            previous_handlers[signal_number](signal_number, frame)

    for signal_number in (signal.SIGINT, signal.SIGTERM):
        previous_handlers[signal_number] = signal.signal(signal_number, handle_signal)


def _watch_parent_process() -> None:
    """Terminate when the parent exits. Orphaned workers would hold the port against a restarted server."""
    parent = multiprocessing.parent_process()
    if parent is None:
        return

    def terminate_after_parent() -> None:
        parent.join()
        signal.raise_signal(signal.SIGTERM)

    threading.Thread(target=terminate_after_parent, name="parent", daemon=True).start()


def _raise_file_descriptor_limit() -> None:
    if sys.platform == "win32":
        return
    import resource

    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    target_limit = (
        TARGET_FILE_DESCRIPTOR_LIMIT
        if hard_limit == resource.RLIM_INFINITY
        else min(TARGET_FILE_DESCRIPTOR_LIMIT, hard_limit)
    )
    # macOS rejects some values below its reported hard limit.
    with suppress(ValueError, OSError):
        if 0 <= soft_limit < target_limit:
            resource.setrlimit(resource.RLIMIT_NOFILE, (target_limit, hard_limit))

"""Warms up the estimator in a thread, so that a server that must compile it serves other requests meanwhile.

Numba has one compiler lock per process. While `EstimatorWarmUp.is_pending`, a compiled function that is
called on the event loop would wait for that lock and stall every request, so callers await
`wait_until_ready` first.
"""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from radiomap.domain.errors import Unavailable
from radiomap.positioning.compilation import compute_compiled_fraction, watch_compilation
from radiomap.positioning.warm_up import warm_up_estimator
from radiomap.services.background import logger

PROGRESS_LOG_INTERVAL_S = 5.0


class _CompilationAborted(BaseException):
    """Not an `Exception`, which Numba's type inference would catch and report as a typing error."""


class EstimatorWarmUp:
    """One process's warm-up. It aborts the compilation once `is_stopping` returns True.

    `is_pending` is True until the warm-up has succeeded. `progress_percent` is None unless it is compiling.
    `on_ready` is called on the event loop after a successful warm-up, before the waiting requests resume.
    """

    def __init__(self, is_stopping: Callable[[], bool]) -> None:
        self.is_pending = True
        self.progress_percent: int | None = None
        self.on_ready: Callable[[], None] = lambda: None
        self._is_stopping = is_stopping
        self._is_closed = False
        self._error: Exception | None = None
        self._compilation_started = asyncio.Event()
        self._finished = asyncio.Event()

    @asynccontextmanager
    async def run_in_background(self) -> AsyncIterator[None]:
        """Enter once the estimator is loaded from the disk cache, or as soon as it has to be compiled.

        A failure before that point is raised. On exit, a compilation in progress is aborted.
        """
        warm_up_task = asyncio.create_task(self._run_warm_up())
        progress_task = asyncio.create_task(self._log_progress())
        started_task = asyncio.create_task(self._compilation_started.wait())
        try:
            await asyncio.wait((warm_up_task, started_task), return_when=asyncio.FIRST_COMPLETED)
            if self._error:
                raise self._error
            yield
        finally:
            self._is_closed = True
            progress_task.cancel()
            started_task.cancel()
            # A thread that is inside LLVM when the process exits can crash it.
            await warm_up_task

    def require_ready(self) -> None:
        """Raise `Unavailable` with the progress or the cause, unless the warm-up has succeeded."""
        if not self.is_pending:
            return
        if self._error:
            raise Unavailable("the estimator could not be compiled; see the server log for the traceback")
        if self._finished.is_set():
            raise Unavailable("the server is shutting down")
        raise Unavailable(f"the estimator is being compiled: {self.progress_percent or 0}% done")

    async def wait_until_ready(self) -> None:
        """Wait for the warm-up, with no timeout. Raises `Unavailable` if it fails or is aborted."""
        await self._finished.wait()
        self.require_ready()

    async def _run_warm_up(self) -> None:
        started_at = time.monotonic()
        try:
            await asyncio.to_thread(self._warm_up_in_thread, asyncio.get_running_loop())
            self.on_ready()
        except _CompilationAborted:
            logger.info("Stopped compiling the estimator.")
        except Exception as error:
            self._error = error
            # The warm-up uses simulated scans only, so the message contains no personal data.
            logger.exception("warming up the estimator failed")
        else:
            self.is_pending = False
            if self._compilation_started.is_set():
                logger.info("Compiled the estimator in %.0f s.", time.monotonic() - started_at)
        finally:
            self.progress_percent = None
            self._finished.set()

    def _warm_up_in_thread(self, loop: asyncio.AbstractEventLoop) -> None:
        warm_up_thread = threading.current_thread()

        def handle_compilation() -> None:
            # Another application in this process may be compiling, and must not be aborted by this one.
            if threading.current_thread() is warm_up_thread and (self._is_closed or self._is_stopping()):
                raise _CompilationAborted
            loop.call_soon_threadsafe(self._update_progress)

        with watch_compilation(handle_compilation):
            warm_up_estimator()

    def _update_progress(self) -> None:
        if not self._finished.is_set():
            self.progress_percent = int(100 * compute_compiled_fraction())
            self._compilation_started.set()

    async def _log_progress(self) -> None:
        await self._compilation_started.wait()
        logger.info(
            "Compiling the estimator, which takes about half a minute after an install. "
            "The console and writes work meanwhile; requests that locate wait for it."
        )
        while self.progress_percent is not None:
            logger.info("Compiling the estimator: %d%% done", self.progress_percent)
            await asyncio.sleep(PROGRESS_LOG_INTERVAL_S)

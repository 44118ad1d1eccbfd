"""Periodic background tasks, and logging of failures without personal data."""

import asyncio
import logging
import traceback
from collections.abc import Awaitable, Callable

from radiomap.domain.errors import RadiomapError

logger = logging.getLogger("radiomap")


def describe_failure(error: BaseException) -> str:
    """Return a `RadiomapError`'s message, or else only the type name: it may quote a scan or a key."""
    return str(error) if isinstance(error, RadiomapError) else type(error).__name__


def log_failure(operation: str, error: BaseException) -> None:
    """Log that `operation` failed, with a traceback if `error` is not a `RadiomapError`."""
    frames = (
        "" if isinstance(error, RadiomapError) else "\n" + "".join(traceback.format_tb(error.__traceback__))
    )
    logger.error("%s failed: %s%s", operation, describe_failure(error), frames)


async def run_periodically(
    operation: str, step: Callable[[], Awaitable[None]], interval_s: float, retry_delay_s: float | None = None
) -> None:
    """Await `step` every `interval_s` until cancelled, or `retry_delay_s` after a failure.

    Consecutive failures are logged once under the name `operation`, and so is the recovery.
    """
    is_failing = False
    while True:
        await asyncio.sleep(retry_delay_s if is_failing and retry_delay_s is not None else interval_s)
        try:
            await step()
        except Exception as error:
            if not is_failing:
                log_failure(operation, error)
            is_failing = True
        else:
            if is_failing:
                logger.info("%s works again", operation)
            is_failing = False

"""A parallel map over all cores, using `fork`. Linux only."""

import multiprocessing
from collections.abc import Callable, Sequence
from typing import Any

_job: tuple[Callable[[Any], Any], Sequence[Any]]


def _process_item(index: int) -> Any:
    function, items = _job
    return function(items[index])


def map_in_parallel[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """Return `function` of each item. Forked workers inherit both, because they are too large to pickle."""
    global _job
    _job = function, items
    with multiprocessing.get_context("fork").Pool() as pool:
        return pool.map(_process_item, range(len(items)), 1)

"""Observes Numba's compilation of this package's functions, to report its progress."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event
from numba.extending import is_jitted

_MODULE_PREFIX = "radiomap.positioning."


class _CompilationListener(event.Listener):  # type: ignore[misc]
    def __init__(self, callback: Callable[[], object]) -> None:
        self._callback = callback

    def on_start(self, compile_event: event.Event) -> None:
        # Numba also broadcasts the compilation of its own functions, and of the host program's.
        if compile_event.data["dispatcher"].py_func.__module__.startswith(_MODULE_PREFIX):
            self._callback()

    def on_end(self, compile_event: event.Event) -> None:
        pass


@contextmanager
def watch_compilation(callback: Callable[[], object]) -> Iterator[None]:
    """Call `callback` before each `@compiled` function is compiled, but not when it loads from the cache.

    It is called in whichever thread compiles. An exception from it aborts that compilation.
    """
    with event.install_listener("numba:compile", _CompilationListener(callback)):
        yield


def compute_compiled_fraction() -> float:
    """Return the fraction of the imported `@compiled` functions that have machine code in this process."""
    functions = {
        value
        for name, module in sys.modules.copy().items()
        if name.startswith(_MODULE_PREFIX)
        for value in vars(module).copy().values()
        if is_jitted(value)
    }
    return sum(bool(function.signatures) for function in functions) / len(functions)

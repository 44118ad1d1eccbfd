"""The Numba decorators for hot loops, and the array types that they take."""

from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
ComplexArray = NDArray[np.complexfloating[Any, Any]]
BoolArray = NDArray[np.bool_]
# A single-precision scalar. Mixing it with Python floats would promote a loop to double precision.
Float32 = Any
# A structured array, and one of its records.
RecordArray = NDArray[Any]
Record = Any

# The float32 lanes of the widest SIMD instructions. A loop over a multiple of this has no scalar remainder.
SIMD_LANE_COUNT = 16

# Sums may be reordered so that loops vectorize. NaN and infinity keep their IEEE semantics.
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def _hash_sources() -> str:
    """Hash every file that compiled code can inline: `positioning`, and `domain` for its constants."""
    package_directory, digest = Path(__file__).parents[1], blake2b(digest_size=8)
    for subpackage in ("positioning", "domain"):
        for path in sorted((package_directory / subpackage).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


_SOURCE_HASH = _hash_sources()


def compiled[F: Callable[..., Any]](function: F) -> F:
    """Compile `function` and cache it on disk. It releases the GIL, so queries run during a build."""
    return _compile_function(function, releases_gil=True)


def compiled_with_gil[F: Callable[..., Any]](function: F) -> F:
    """Like `compiled`, but keeps the GIL: reacquiring it takes longer than a call of microseconds."""
    return _compile_function(function, releases_gil=False)


def _compile_function[F: Callable[..., Any]](function: F, releases_gil: bool) -> F:
    # Numba invalidates a cache file only when the function's own source file changes, so a caller would
    # keep the old code of a callee from another file. It names cache files by `__qualname__`.
    function.__qualname__ += f"_{_SOURCE_HASH}"
    options = {"nogil": releases_gil, "fastmath": _FAST_MATH, "error_model": "numpy"}
    try:
        return cast(F, numba.njit(function, cache=True, **options))
    except RuntimeError:
        # No cache directory is writable, so each process compiles again.
        return cast(F, numba.njit(function, **options))


@compiled
def fast_min(first: Float32, second: Float32) -> Float32:
    """Return the minimum in one instruction, without the NaN handling of `min`."""
    return first if first < second else second


@compiled
def fast_max(first: Float32, second: Float32) -> Float32:
    """Return the maximum in one instruction, without the NaN handling of `max`."""
    return first if first > second else second

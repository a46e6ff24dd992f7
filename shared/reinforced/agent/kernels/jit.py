"""How the agent's functions are compiled."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])
Array = np.ndarray[Any, Any]

_PACKAGE = Path(__file__).parents[2]
_COMPILED = (
    "agent/kernels/**/*.py",
    "agent/rollouts/*.py",
    "compiled/*.py",
    "environments/spaces.py",
)
_SOURCES = sorted(path for pattern in _COMPILED for path in _PACKAGE.glob(pattern))
DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]

# No check for division by zero, and fused multiply-adds, but no reordering: NaN stays NaN.
_ARITHMETIC = {"error_model": "numpy", "fastmath": {"contract"}}
_portable: set[Callable[..., Any]] = set()


def kernel(function: F) -> F:
    """Compile for the CPU and cache on disk. A kernel cannot allocate, and so counts no references."""
    # numba's cache notices edits to the kernel's own file only, and names its entries by __qualname__.
    function.__qualname__ += f"_{DIGEST}"
    jit = numba.njit(cache=True, nogil=True, forceinline=True, _nrt=False, **_ARITHMETIC)
    return cast(F, jit(function))


def portable(function: F) -> F:
    """Leave as plain Python, and compile into whichever CPU or CUDA kernel calls it, with its arithmetic."""
    if function not in _portable:
        _portable.add(register_jitable(forceinline=True)(function))
    return function


def inlined(function: F) -> F:
    """For a helper that returns a view, which a function that counts no references cannot do."""
    return cast(F, numba.njit(inline="always")(function))

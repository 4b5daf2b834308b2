"""How the engines' functions are compiled.

numba's disk cache watches only the file of each function. After editing a function
that other files call, delete ``irt_models/engines/__pycache__``.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

F = TypeVar("F", bound=Callable[..., Any])

# Reordered sums let loops be vectorised. The flags that assume away NaN and infinity
# stay off, since a proposal that overflows must be rejected.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
}
_NOT_FROM_PYTHON: dict[str, Any] = {
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


def kernel(function: F) -> F:
    """Compile a function that releases the GIL, cached on disk where that can be."""
    options: dict[str, Any] = {**_OPTIONS, "nogil": True, "no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the install nor the user's cache can be written
        return numba.njit(**options)(function)


def inlined(function: F) -> F:
    """Compile a helper into the kernels that call it. Python cannot call it."""
    return numba.njit(forceinline=True, **_OPTIONS, **_NOT_FROM_PYTHON)(function)

"""How the engines' functions are compiled.

numba's disk cache watches only the file of each function. After editing a function
that other files call, delete ``irt_models/engines/__pycache__``.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba import types
from numba.extending import intrinsic

F = TypeVar("F", bound=Callable[..., Any])

# Reordered sums let loops be vectorised. The flags that assume away NaN and infinity
# stay off, since a proposal that overflows must be rejected.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    # A call that is left in goes to the callee's own code just after compiling, but to
    # a further optimised copy once cached. The two round differently, so the first fit
    # after installing could not be repeated from its seed.
    "forceinline": True,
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
    return numba.njit(**_OPTIONS, **_NOT_FROM_PYTHON)(function)


def _without_gathers(_typing_context: Any) -> Any:
    """Make the calling kernel's vector loops read scattered values one by one.

    LLVM would use x86's gather instructions, which the microcode of many Intel
    processors makes so slow that they double the time of a sweep. numba has no option
    for one function, so this sets LLVM's attribute.
    """

    def emit(context: Any, builder: Any, _signature: Any, _args: Any) -> Any:
        # Only speed is lost if a later numba or llvmlite is laid out differently.
        with suppress(AttributeError, TypeError, ValueError):
            triple, _, features = context.codegen().magic_tuple()
            if triple.startswith("x86_64"):
                features = f"{features},+prefer-no-gather".lstrip(",")
                # The set's own add() refuses attributes that have a value.
                set.add(builder.function.attributes, f'"target-features"="{features}"')
        return context.get_dummy_value()

    return types.none(), emit


avoid_gathers: Any = intrinsic(_without_gathers)

"""How the engines' functions are compiled and cached."""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba import types
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

from irt_models.engines.kernels import lanes

F = TypeVar("F", bound=Callable[..., Any])

# Reordered sums let loops be vectorised. The flags that assume away NaN and infinity
# stay off, since a proposal that overflows must be rejected.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    # A call that is left in goes to the callee's own code just after compiling, but to
    # a further optimised copy once cached. The two round differently, so the first fit
    # after installing could not be repeated from its seed.
    "forceinline": True,
}


def _digest(*parts: bytes) -> int:
    return int.from_bytes(hashlib.sha256(b"".join(parts)).digest()[:7])


# numba's cache watches only the file of each function, and would serve a kernel whose
# callees have changed. So the cached files are named after all that goes into them.
_PACKAGE = Path(__file__).parents[2]
_SOURCE = _digest(
    *(
        path.read_bytes()
        for folder in ("engines", "model/families")
        for path in sorted((_PACKAGE / folder).rglob("*.py"))
    )
)
_SUBJECTS: dict[int, Any] = {}


def key_of(subject: Any, *classes: type) -> int:
    """A number that stands for ``subject`` in a kernel's calls of traced functions.

    It changes with the subject's ``repr``, and with the files that define ``classes``.
    """
    files = [Path(inspect.getfile(cls)).read_bytes() for cls in classes]
    key = _digest(repr(subject).encode(), *files)
    _SUBJECTS[key] = subject
    return key


class _OptionalCache(FunctionCache):
    """numba's cache, whose faults cost a compilation and never the fit."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()  # a new index, so that the next process need not compile
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):  # a full disk, or a damaged index that had to stay
            super().save_overload(sig, data)


def kernel(function: F) -> F:
    """Compile a function that releases the GIL, cached on disk where that can be.

    A closure may hold numbers and truth values, which are compiled in as constants.
    """
    held = [cell.cell_contents for cell in function.__closure__ or ()]
    function.__qualname__ = f"{function.__name__}_{_digest(b'%a' % [_SOURCE, held]):x}"
    compiled: Any = numba.njit(nogil=True, **_OPTIONS)(function)
    # What cache=True does, with another class. It raises if no folder can be written.
    with suppress(RuntimeError):
        compiled._cache = _OptionalCache(function)
    return compiled


def inlined(function: F) -> F:
    """Compile a helper into the kernels that call it. Python cannot call it."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def traced(function: Callable[..., lanes.Value]) -> Any:
    """Let kernels call ``function(subject, *arguments)`` as ``f(key, arguments)``.

    The arguments are a tuple of arrays, numbers and named tuples of them, which the
    function gets as the stand-ins of ``lanes``. It returns a float.
    """

    def typed(_context: Any, key: Any, arguments: Any) -> Any:
        if not isinstance(key, types.IntegerLiteral):
            return None

        def emit(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
            name = f"{function.__name__}_{key.literal_value:x}"
            # One copy for all the calls in a kernel, which halves the compilation.
            if (body := builder.module.globals.get(name)) is None:
                signature = ir.FunctionType(lanes.DOUBLE, [values[1].type])
                body = ir.Function(builder.module, signature, name)
                body.linkage = "internal"
                inside = ir.IRBuilder(body.append_basic_block())
                token = lanes.BUILDER.set(inside)
                try:
                    given = _stand_in(context, inside, arguments, body.args[0])
                    inside.ret(function(_SUBJECTS[key.literal_value], *given).llvm)
                finally:
                    lanes.BUILDER.reset(token)
            return builder.call(body, [values[1]])

        return types.float64(key, arguments), emit

    return intrinsic(prefer_literal=True)(typed)  # type: ignore[call-arg]


def _stand_in(context: Any, builder: Any, kind: Any, value: ir.Value) -> Any:
    if isinstance(kind, types.BaseTuple):
        parts = [
            _stand_in(context, builder, part, builder.extract_value(value, k))
            for k, part in enumerate(kind)
        ]
        is_named = isinstance(kind, types.BaseNamedTuple)
        return kind.instance_class(*parts) if is_named else parts
    if isinstance(kind, types.Array):
        if kind.layout != "C":
            raise TypeError("A traced function takes only C-ordered arrays.")
        array = context.make_array(kind)(context, builder, value)
        shape = _stand_in(
            context, builder, types.UniTuple(types.intp, kind.ndim), array.shape
        )
        return lanes.Array(array.data, context.get_data_type(kind.dtype), shape)
    return lanes.Value(value)

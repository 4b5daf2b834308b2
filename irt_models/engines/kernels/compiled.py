"""How the engines' functions are compiled and cached."""

import ctypes
import functools
import hashlib
import inspect
import itertools
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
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


def digest_of(*sources: Any) -> int:
    """A number that changes with the files that define these classes or functions."""
    return _digest(*(Path(inspect.getfile(x)).read_bytes() for x in sources))


class _OptionalCache(FunctionCache):
    """numba's cache, whose faults cost a compilation and never the fit."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            # numba would first load all that compiling needs, which takes 0.2 s.
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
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


class Call:
    """A traced function with its arguments, which compiled code or Python can run.

    The arguments are arrays, numbers, and tuples or lists of them, for which the
    function gets the stand-ins of ``lanes``. Anything else, truth values too, reaches
    it as it is: it is compiled once for each ``repr`` of those. The arrays are read
    where they lie, so change them in place.
    """

    def __init__(self, function: Callable[..., None], *arguments: Any) -> None:
        words: list[int] = []
        self.address = _address(function, _outline(arguments, words))
        self.words, self._alive = np.array(words, np.int64), arguments

    def __call__(self) -> None:
        _FUNCTION(self.address)(self.words.ctypes.data)  # this releases the GIL


_FUNCTION = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_SIGNATURE = ir.FunctionType(ir.VoidType(), [lanes.INT64])
_KINDS = {"d": lanes.DOUBLE, "f": lanes.SINGLE, "I": lanes.INT32, "q": lanes.INT64}
_KINDS[np.dtype(np.int64).char] = lanes.INT64


@dataclass(frozen=True, eq=False)
class _Slot:
    """A number, or an array's address and shape, among a call's words."""

    kind: str
    ndim: int = 0


_slot = functools.cache(_Slot)  # one of each, which is then quick to compare


def _outline(x: Any, words: list[int]) -> Any:
    """What is compiled in of an argument. The rest of it is added to ``words``."""
    if isinstance(x, np.ndarray):
        if not x.flags.c_contiguous:
            raise TypeError("A traced function takes only C-ordered arrays.")
        words += x.ctypes.data, *x.shape
        return _slot(x.dtype.char, x.ndim)
    if isinstance(x, (tuple, list)):
        return type(x), *[_outline(part, words) for part in x]
    if isinstance(x, bool) or not isinstance(x, (float, int, np.integer)):
        return x
    words.append(int(np.float64(x).view(np.int64) if isinstance(x, float) else x))
    return _slot("d" if isinstance(x, float) else "q")


def _stand_in(outline: Any, words: Iterator[lanes.Value]) -> Any:
    if isinstance(outline, tuple):
        kind, *parts = outline
        make: Any = getattr(kind, "_make", kind)
        return make([_stand_in(x, words) for x in parts])
    if not isinstance(outline, _Slot):
        return outline
    first, *shape = itertools.islice(words, 1 + outline.ndim)
    kind = _KINDS[outline.kind]
    return lanes.Array.at(first, kind, shape) if shape else first.view(kind)


@functools.cache
def _address(function: Callable[..., None], outline: Any) -> int:
    name = repr((function.__qualname__, digest_of(function), outline))
    key = _digest(name.encode())
    _TRACED[key] = function, outline

    def address() -> int:
        return _emit(key)

    address.__name__ = function.__name__
    _KERNELS.append(compiled := kernel(address))
    return compiled()


_TRACED: dict[int, tuple[Callable[..., None], Any]] = {}
_KERNELS: list[Any] = []  # an address is good for as long as its kernel lives


def trace(module: ir.Module, key: int) -> ir.Function:
    """Write the code of a call into a module, for whatever processor that is for."""
    function, outline = _TRACED[key]
    body = ir.Function(module, _SIGNATURE, f"call_{key:x}")
    token = lanes.BUILDER.set(ir.IRBuilder(body.append_basic_block()))
    try:
        words = lanes.Array.at(lanes.Value(body.args[0]), lanes.INT64, [0])
        function(*_stand_in(outline, (words[k] for k in itertools.count())))
        lanes.BUILDER.get().ret_void()
    finally:
        lanes.BUILDER.reset(token)
    return body


def _typed(_context: Any, key: Any) -> Any:
    def emit(_context: Any, builder: Any, _signature: Any, _values: Any) -> Any:
        body = trace(builder.module, key.literal_value)
        body.linkage = "internal"
        return builder.ptrtoint(body, lanes.INT64)

    return (types.int64(key), emit) if isinstance(key, types.IntegerLiteral) else None


_emit: Any = intrinsic(prefer_literal=True)(_typed)  # type: ignore[call-arg]


def run_call(address: lanes.Value, words: lanes.Value) -> None:
    """In traced code, run a ``Call``, given the addresses of its code and its words."""
    builder = lanes.BUILDER.get()
    builder.call(builder.inttoptr(address.llvm, _SIGNATURE.as_pointer()), [words.llvm])

"""Arithmetic on many numbers at once, written as Python and compiled by numba.

The function of a ``compiled.Call`` runs once, at compile time, on the stand-ins
defined here, and each operation emits one LLVM instruction. Python's own loops, lists
and objects leave no trace, so one source serves any family and number of parameters.
LLVM maps the lanes onto whatever vector registers the processor has.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

from llvmlite import ir
from numba.core import cgutils

LANES = 16
SINGLE, DOUBLE, INT32, INT64 = (
    ir.FloatType(),
    ir.DoubleType(),
    ir.IntType(32),
    ir.IntType(64),
)
#: Where instructions go, while a function is being traced.
BUILDER: ContextVar[ir.IRBuilder] = ContextVar("builder")


def _arithmetic(name: str, swapped: bool = False) -> Any:
    def operator(self: Value, other: Any) -> Value:
        a, b = _alike(other, self) if swapped else _alike(self, other)
        if not self.is_float:
            return Value(getattr(BUILDER.get(), name)(a, b))
        # Fused multiply-adds only: NaN and infinity must survive, to be rejected.
        return Value(getattr(BUILDER.get(), f"f{name}")(a, b, flags=("contract",)))

    return operator


def _comparison(symbol: str) -> Any:
    def operator(self: Value, other: Any) -> Value:
        builder = BUILDER.get()
        compare = builder.fcmp_ordered if self.is_float else builder.icmp_signed
        return Value(compare(symbol, *_alike(self, other)))

    return operator


class Value:
    """A number, or one in each lane. A comparison with NaN is false."""

    __array_ufunc__ = None  # NumPy's scalars leave the operation to this class

    def __init__(self, llvm: ir.Value) -> None:
        self.llvm = llvm
        self.has_lanes = isinstance(llvm.type, ir.VectorType)
        self.kind = llvm.type.element if self.has_lanes else llvm.type
        self.is_float = self.kind in (SINGLE, DOUBLE)

    __add__ = __radd__ = _arithmetic("add")
    __mul__ = __rmul__ = _arithmetic("mul")
    __sub__, __rsub__ = _arithmetic("sub"), _arithmetic("sub", swapped=True)
    _divide, __rtruediv__ = _arithmetic("div"), _arithmetic("div", swapped=True)
    __and__, __or__ = _arithmetic("and_"), _arithmetic("or_")
    __floordiv__, __mod__ = _arithmetic("udiv"), _arithmetic("urem")
    __xor__ = _arithmetic("xor")
    __lshift__, __rshift__ = _arithmetic("shl"), _arithmetic("ashr")
    __lt__, __gt__, __le__, __ge__ = map(_comparison, ("<", ">", "<=", ">="))
    equals, unsigned_shift = _comparison("=="), _arithmetic("lshr")

    def __truediv__(self, other: Any) -> Value:
        return self._divide(other) if isinstance(other, Value) else self * (1 / other)

    def __neg__(self) -> Value:
        return Value(BUILDER.get().fneg(self.llvm))

    def __abs__(self) -> Value:
        return self.intrinsic("fabs")

    def __bool__(self) -> bool:
        raise TypeError("A traced value is not known yet; choose with where().")

    def intrinsic(self, name: str) -> Value:
        """Apply one of LLVM's functions of one float."""
        builder, own = BUILDER.get(), self.llvm.type
        suffix = f"v{LANES}" * self.has_lanes + self.kind.intrinsic_name
        function = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(own, [own]), f"llvm.{name}.{suffix}"
        )
        return Value(builder.call(function, [self.llvm]))

    def to(self, kind: ir.Type) -> Value:
        """Convert to another float, or an integer to a float or a narrower integer."""
        if kind == self.kind:
            return self
        if self.is_float:
            return self._cast("fpext" if kind == DOUBLE else "fptrunc", kind)
        return self._cast("trunc" if kind == INT32 else "sitofp", kind)

    def view(self, kind: ir.Type) -> Value:
        """The same bits, read as another kind of number."""
        return self._cast("bitcast", kind)

    def _cast(self, how: str, kind: ir.Type) -> Value:
        target = ir.VectorType(kind, LANES) if self.has_lanes else kind
        return Value(getattr(BUILDER.get(), how)(self.llvm, target))

    def in_lanes(self) -> Value:
        """A single number, repeated in every lane."""
        if self.has_lanes:
            return self
        empty = ir.VectorType(self.kind, LANES)(ir.Undefined)
        first = BUILDER.get().insert_element(empty, self.llvm, INT32(0))
        return Value(_shuffle(first, [0] * LANES))

    def sum(self) -> Value:
        """The sum of the lanes."""
        builder, vector, size = BUILDER.get(), self.llvm, LANES
        while size := size // 2:
            halves = (_shuffle(vector, range(k, k + size)) for k in (0, size))
            vector = builder.fadd(*halves)
        return Value(builder.extract_element(vector, INT32(0)))


def _shuffle(vector: ir.Value, order: Sequence[int]) -> ir.Value:
    mask = ir.VectorType(INT32, len(order))(list(order))
    return BUILDER.get().shuffle_vector(vector, vector, mask)


def constant(number: Any, kind: ir.Type = DOUBLE) -> Value:
    """A Python number as a traced one; a Value stays as it is."""
    if isinstance(number, Value):
        return number
    return Value(kind(float(number) if kind in (SINGLE, DOUBLE) else int(number)))


def _alike(*operands: Any, lanes: bool = False) -> list[ir.Value]:
    traced = [x for x in operands if isinstance(x, Value)]
    values = [constant(x, traced[0].kind if traced else DOUBLE) for x in operands]
    lanes = lanes or any(x.has_lanes for x in traced)
    return [(x.in_lanes() if lanes else x).llvm for x in values]


def where(condition: Value, if_true: Any, if_false: Any) -> Value:
    """Choose in each lane. Both sides are computed."""
    sides = _alike(if_true, if_false, lanes=condition.has_lanes)
    return Value(BUILDER.get().select(condition.llvm, *sides))


def minimum(a: Value, b: Any) -> Value:
    """The smaller; NaN if ``a`` is."""
    return where(a > b, b, a)


def maximum(a: Value, b: Any) -> Value:
    """The larger; NaN if ``a`` is."""
    return where(a < b, b, a)


def first_lanes(count: Value) -> Value:
    """True in the first ``count`` lanes."""
    return Value(ir.VectorType(INT32, LANES)(list(range(LANES)))) < count.to(INT32)


class Array:
    """A C-ordered array. ``a[i, k]`` is a number, and ``a[i, k:]`` the next LANES.

    Nothing checks the bounds, so an array that is read by lanes needs room at its end.
    """

    def __init__(self, data: ir.Value, kind: ir.Type, shape: Sequence[Any]) -> None:
        self.data, self.kind, self.shape = data, kind, shape

    @classmethod
    def at(cls, address: Value, kind: ir.Type, shape: Sequence[Any]) -> Array:
        """The array that starts at an address."""
        return cls(BUILDER.get().inttoptr(address.llvm, kind.as_pointer()), kind, shape)

    def _address(self, index: Any) -> tuple[ir.Value, ir.Type]:
        index = index if isinstance(index, tuple) else (index,)
        offset, kind = constant(0, INT64), self.kind
        for size, position in zip(self.shape, index, strict=True):
            if isinstance(position, slice):
                kind = ir.VectorType(kind, LANES)
                position = 0 if position.start is None else position.start
            offset = offset * size + position
        builder = BUILDER.get()
        address = builder.gep(self.data, [offset.llvm])
        return builder.bitcast(address, kind.as_pointer()), kind

    def __getitem__(self, index: Any) -> Value:
        builder = BUILDER.get()
        value = builder.load(self._address(index)[0], align=4)
        return Value(builder.zext(value, INT64) if value.type == INT32 else value)

    def __setitem__(self, index: Any, number: Any) -> None:
        address, kind = self._address(index)
        value = constant(number, self.kind).to(self.kind)
        value = value if kind == self.kind else value.in_lanes()
        BUILDER.get().store(value.llvm, address, align=4)


def local_rows(n_rows: int, kind: ir.Type = DOUBLE) -> Array:
    """Zeroed rows of LANES numbers, on the stack."""
    size = n_rows * LANES
    data = cgutils.alloca_once(BUILDER.get(), kind, size)
    data.align = 64
    rows = Array(data, kind, (n_rows, LANES))
    for row in range(n_rows):
        rows[row, :] = 0
    return rows


class Variable:
    """A value that changes within a ``loop``."""

    def __init__(self, first: Value) -> None:
        self._slot = cgutils.alloca_once_value(BUILDER.get(), first.llvm)

    @property
    def value(self) -> Value:
        return Value(BUILDER.get().load(self._slot))

    @value.setter
    def value(self, new: Value) -> None:
        BUILDER.get().store(new.llvm, self._slot)


def loop(stop: Any, step: int = 1, start: Any = 0) -> Iterator[Value]:
    """``for k in loop(n)`` compiles to a loop over ``range(start, n, step)``."""
    builder = BUILDER.get()
    bounds = (constant(x, INT64).llvm for x in (start, stop, step))
    with cgutils.for_range_slice(builder, *bounds) as (index, _):
        yield Value(index)
        last = builder.block
    # LLVM would unroll it, which takes long to compile and gains nothing here.
    module = builder.module
    option = module.add_metadata(["llvm.loop.disable_nonforced"])
    name = module.add_metadata([f"loop {len(module.metadata)}"])
    name.operands = name, option
    last.terminator.set_metadata("llvm.loop", name)


def total(addends: Iterator[Value]) -> Value:
    """``total(f(k) for k in loop(n))`` compiles to that sum."""
    found = Variable(constant(0))
    for x in addends:
        found.value += x
    return found.value


def when(condition: Value) -> AbstractContextManager[Any]:
    """``with when(c):`` compiles to ``if c:``."""
    return BUILDER.get().if_then(condition.llvm)

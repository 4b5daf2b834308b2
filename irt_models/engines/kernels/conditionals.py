"""Log-density, gradient and information of LANES blocks at a time, as traced code.

The sums over a block's cells take LANES cells at a time. What is left to do for each
block (its prior, its proposal) then takes a *group* of LANES blocks at a time.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from irt_models.engines.kernels import lanes
from irt_models.engines.kernels import vector_math as xp
from irt_models.engines.kernels.compiled import kernel, traced
from irt_models.engines.kernels.lanes import DOUBLE, LANES, Array, Value, Variable, loop
from irt_models.engines.kernels.sides import Context, Side, Terms, Values
from irt_models.engines.kernels.state import Layout, State, Target

_COPIED_AT_ONCE = 8


def make_table(side: Side, cells: Layout, n_others: int) -> np.ndarray:
    """Room for what the other side shares, and for a group's cells' copies of it."""
    counts = np.diff(cells.start)
    copied = np.sort(counts[counts < n_others])[-LANES:].sum()
    return np.zeros((side.n_shared, n_others + copied + LANES), side.dtype)


class Group:
    """Up to LANES blocks, with their cells made ready to be read in runs."""

    def __init__(
        self,
        side: Side,
        at: Context,
        cells: Any,
        table: Array,
        blocks: Array,
        first: Value,
    ) -> None:
        self.side, self.at, self.cells, self.table = side, at, cells, table
        self.first, self.count = first, lanes.minimum(blocks.shape[0] - first, LANES)
        self._block = lambda lane: blocks[first + lane]
        self._source = lanes.local_rows(1, lanes.INT64)
        n_numbers = len(side.read(at, self._block(0)))
        numbers = lanes.local_rows(n_numbers)
        for lane in loop(self.count):
            for row, x in enumerate(side.read(at, self._block(lane))):
                numbers[row, lane] = x
        if side.n_shared:
            self._gather()
        read = [numbers[row, :] for row in range(n_numbers)]
        self.position = side.recentred(at, read[: side.size], -1)
        self._prior_input = read[side.size :]

    def _gather(self) -> None:
        state = self.at.state
        n_others = (state.ability if self.side.dim == "item" else state.items).shape[-1]
        free = Variable(n_others)
        for lane in loop(self.count):
            start, length = self._extent(lane)
            # A block that met everyone on the other side reads the table as it stands.
            with lanes.when(length < n_others):
                self._copy(start, length, free.value)
                self._source[0, lane] = free.value
                free.value += length

    def _extent(self, lane: Value) -> tuple[Value, Value]:
        block = self._block(lane)
        start = self.cells.start[block]
        return start, self.cells.start[block + 1] - start

    def _copy(self, start: Value, length: Value, to: Value) -> None:
        # One by one, and once for all the steps: processors' gathers are slower.
        for k in loop(length, _COPIED_AT_ONCE):
            others = [self.cells.other[start + k + c] for c in range(_COPIED_AT_ONCE)]
            for row in range(self.side.n_shared):
                for c, x in enumerate([self.table[row, other] for other in others]):
                    self.table[row, to + k + c] = x

    def terms(self, position: Values) -> Terms:
        """The blocks' terms at ``position``. Lanes past ``count`` mean nothing."""
        side, natural = self.side, self.side.natural(position)
        inputs = lanes.local_rows(len(natural), self.table.kind)
        for row, x in enumerate(natural):
            inputs[row, :] = x
        n_shaping = side.size * (side.size + 3) // 2
        value, shaping = lanes.local_rows(1), lanes.local_rows(n_shaping, inputs.kind)
        for lane in loop(self.count):
            block = [inputs[row, lane] for row in range(len(natural))]
            value[0, lane], *sums = self._sums(lane, block, n_shaping)
            for row, x in enumerate(sums):
                shaping[row, lane] = x
        flat = [value[0, :], *(shaping[row, :].to(DOUBLE) for row in range(n_shaping))]
        likelihood = Terms.of(flat, side.size)
        return side.add_prior(self.at, position, self._prior_input, likelihood)

    def _sums(self, lane: Value, block: Values, n_shaping: int) -> Values:
        side, family = self.side, self.side.variant.family
        (start, length), source = self._extent(lane), self._source[0, lane]
        n_encoded, n_rows = family.n_encoded, family.n_encoded + side.n_per_cell
        kinds = [DOUBLE] + [self.table.kind] * n_shaping
        sums = [Variable(lanes.constant(0, kind).in_lanes()) for kind in kinds]
        for k in loop(length, LANES):
            shared = [self.table[row, source + k :] for row in range(side.n_shared)]
            rows = [self.cells.response[row, start + k :] for row in range(n_rows)]
            eta, own, paths = side.cell(block, shared + rows[n_encoded:])
            terms = family.cell_terms(xp, rows[:n_encoded], eta, *own)
            live = functools.partial(
                lanes.where, lanes.first_lanes(length - k), if_false=0
            )
            # The chain rule. Information is sum(w J J'), which is never indefinite.
            chained = Terms(
                live(terms.value).to(DOUBLE),
                [live(terms.gradient[a]) * da for a, da in paths],
                [
                    [
                        live(terms.information[a][b]) * da * db
                        for b, db in paths[: r + 1]
                    ]
                    for r, (a, da) in enumerate(paths)
                ],
            )
            for total, x in zip(sums, chained.flat(), strict=True):
                total.value += x
        return [total.value.sum() for total in sums]

    def for_each(self, values: Values, use: Callable[[Value, Values], None]) -> None:
        """Call ``use(block, numbers)`` with each block's lane of ``values``."""
        rows = lanes.local_rows(len(values))
        for row, x in enumerate(values):
            rows[row, :] = x
        for lane in loop(self.count):
            use(self._block(lane), [rows[row, lane] for row in range(len(values))])

    def move_to(self, position: Values) -> None:
        """Write the blocks' new position into the state."""
        stored = self.side.recentred(self.at, position, 1)
        self.for_each(stored, functools.partial(self.side.write, self.at))


def groups(
    side: Side, target: Any, state: Any, cells: Any, table: Array, blocks: Array
) -> Iterator[Group]:
    """A traced loop over ``blocks``, a group at a time."""
    at = Context(target, state, side.centre(state))
    side.share(at, table)
    for first in loop(blocks.shape[0], LANES):
        yield Group(side, at, cells, table, blocks, first)


@traced
def _write_terms(side: Side, out: Array, *inputs: Any) -> Value:
    def write(block: Value, numbers: Values) -> None:
        for row, x in enumerate(numbers):
            out[row, block] = x

    for group in groups(side, *inputs):
        group.for_each(group.terms(group.position).flat(), write)
    return lanes.constant(0)


@functools.cache
def _terms_kernel(side: Side) -> Callable[..., None]:
    key = side.key

    def block_terms(
        out: Any, target: Any, state: Any, cells: Any, table: Any, blocks: Any
    ) -> None:
        _write_terms(key, (out, target, state, cells, table, blocks))

    return kernel(block_terms)


def block_terms(side: Side, target: Target, cells: Layout, state: State) -> Terms:
    """The terms of every block at the state, as arrays."""
    n_blocks = len(cells.start) - 1
    n_others = len(state.ability) + state.items.shape[1] - n_blocks
    out = np.empty((1 + side.size * (side.size + 3) // 2, n_blocks))
    table = make_table(side, cells, n_others)
    _terms_kernel(side)(out, target, state, cells, table, np.arange(n_blocks))
    return Terms.of(list(out), side.size)

"""Log-density, gradient and information of LANES blocks at a time, as traced code.

The sums over a block's cells take LANES cells at a time. What is left to do for each
block (its prior, its proposal) then takes a *group* of LANES blocks at a time. Short
blocks would leave lanes empty, so their sums run *abreast*: a block in each lane.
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
_LONGEST_ABREAST = 96  # cells; their copies stay in the processor's nearest caches
_COST_OF_A_SUM = 16  # adding up a block's lanes takes as long as this many cells

#: LANES cells: what the other side shares, their own rows, and which lanes hold one.
_Run = tuple[Values, Values, Value]


def make_table(side: Side, cells: Layout, n_others: int) -> np.ndarray:
    """Room for what the other side shares, and for a group's cells' copies of it."""
    counts = np.diff(cells.start)
    copied = np.sort(counts[counts < n_others])[-LANES:].sum()
    width = n_others + max(copied, _LONGEST_ABREAST * LANES) + LANES
    return np.zeros((side.n_shared + len(cells.response), width), side.dtype)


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
        self._n_rows = side.variant.family.n_encoded + side.n_per_cell
        self._measure()
        with lanes.when(self._abreast):
            self._lay_abreast()
        if side.n_shared:
            self._gather()
        read = [numbers[row, :] for row in range(n_numbers)]
        self.position = side.recentred(at, read[: side.size], -1)
        self._prior_input = read[side.size :]

    def _measure(self) -> None:
        """Choose the quicker way to sum the cells."""
        self._lengths = lanes.local_rows(1, lanes.INT32)
        longest, cost = (Variable(lanes.constant(0, lanes.INT64)) for _ in range(2))
        for lane in loop(self.count):
            self._lengths[0, lane] = length = self._extent(lane)[1]
            longest.value = lanes.maximum(longest.value, length)
            cost.value += ((length + LANES - 1) & -LANES) + _COST_OF_A_SUM
        self._longest = longest.value
        most = lanes.minimum(cost.value, _LONGEST_ABREAST * LANES)
        self._abreast = self._longest * LANES <= most
        self._n_apart = lanes.where(self._abreast, 0, self.count)

    def _abreast_at(self, k: Value) -> Value:
        """Where the table holds each block's cell k. They are at its end."""
        return self.table.shape[1] - (k + 1) * LANES

    def _lay_abreast(self) -> None:
        n_shared = self.side.n_shared
        for lane in loop(self.count):
            start, length = self._extent(lane)
            for k in loop(length):
                other = self.cells.other[start + k]
                shared = [self.table[row, other] for row in range(n_shared)]
                own = [self.cells.response[r, start + k] for r in range(self._n_rows)]
                for row, x in enumerate(shared + own):
                    self.table[row, self._abreast_at(k) + lane] = x

    def _gather(self) -> None:
        state = self.at.state
        n_others = (state.ability if self.side.dim == "item" else state.items).shape[-1]
        free = Variable(n_others)
        for lane in loop(self._n_apart):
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
        with lanes.when(self._abreast):
            blocks = [inputs[row, :] for row in range(len(natural))]
            value[0, :], *sums = self._sums(blocks, self._runs_abreast(), n_shaping)
            for row, x in enumerate(sums):
                shaping[row, :] = x
        for lane in loop(self._n_apart):
            block = [inputs[row, lane] for row in range(len(natural))]
            first, *sums = self._sums(block, self._runs_of(lane), n_shaping)
            value[0, lane] = first.sum()
            for row, x in enumerate(sums):
                shaping[row, lane] = x.sum()
        flat = [value[0, :], *(shaping[row, :].to(DOUBLE) for row in range(n_shaping))]
        likelihood = Terms.of(flat, side.size)
        return side.add_prior(self.at, position, self._prior_input, likelihood)

    def _runs_of(self, lane: Value) -> Iterator[_Run]:
        (start, length), source = self._extent(lane), self._source[0, lane]
        for k in loop(length, LANES):
            shared = [self.table[r, source + k :] for r in range(self.side.n_shared)]
            own = [self.cells.response[r, start + k :] for r in range(self._n_rows)]
            yield shared, own, lanes.first_lanes(length - k)

    def _runs_abreast(self) -> Iterator[_Run]:
        n_shared, lengths = self.side.n_shared, self._lengths[0, :]
        for k in loop(self._longest):
            at = self._abreast_at(k)
            rows = [self.table[row, at:] for row in range(n_shared + self._n_rows)]
            yield rows[:n_shared], rows[n_shared:], lengths > k.to(lanes.INT32)

    def _sums(self, block: Values, runs: Iterator[_Run], n_shaping: int) -> Values:
        """The cells' terms, summed within each lane."""
        side, family = self.side, self.side.variant.family
        kinds = [DOUBLE] + [self.table.kind] * n_shaping
        sums = [Variable(lanes.constant(0, kind).in_lanes()) for kind in kinds]
        for shared, rows, is_cell in runs:
            eta, own, paths = side.cell(block, shared + rows[family.n_encoded :])
            terms = family.cell_terms(xp, rows[: family.n_encoded], eta, *own)
            live = functools.partial(lanes.where, is_cell, if_false=0)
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
        return [total.value for total in sums]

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

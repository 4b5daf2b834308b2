"""Log-density, gradient and information of LANES blocks at a time, as traced code.

A *block* is a few numbers of the state that are updated together, such as an item's
parameters, and its *position* is those on the real line. The blocks of one *side* share
no cell, so they are independent given the rest.

The sums over a block's cells take LANES cells at a time. What is left to do for each
block (its prior, its proposal) then takes a *group* of LANES blocks at a time. Short
blocks would leave lanes empty, so their sums run *abreast*: a block in each lane.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

from irt_models.engines.kernels import lanes
from irt_models.engines.kernels import vector_math as xp
from irt_models.engines.kernels.compiled import digest_of
from irt_models.engines.kernels.lanes import (
    DOUBLE,
    INT32,
    LANES,
    Value,
    Variable,
    loop,
    where,
)
from irt_models.engines.kernels.scales import SCALES, PriorTerms
from irt_models.engines.kernels.state import LEAN, REAL, SIGN
from irt_models.model.families.base import Family
from irt_models.model.parts import parameters
from irt_models.model.parts.parameters import POSITIVE

_COPIED_AT_ONCE = 8
LONGEST_ABREAST = 96  # cells; their copies stay in the processor's nearest caches
_RUNS_IN_SINGLE = 16  # values that are added before their sum goes on in double
_COST_OF_A_SUM = 16  # adding up a block's lanes takes as long as this many cells

Values = list[Any]
#: LANES cells: their rows of the table, their responses, and which lanes hold one.
_Run = tuple[Values, Values, Value]


class Terms(NamedTuple):
    """A log-density, its gradient, and the lower triangle of its information."""

    value: Any
    gradient: Values
    information: list[Values]

    def flat(self) -> Values:
        """All the terms, in order."""
        return [self.value, *self.gradient, *(x for r in self.information for x in r)]

    @classmethod
    def of(cls, flat: Sequence[Any], size: int) -> Terms:
        """Undo ``flat``, for a block of ``size`` parameters."""
        value, *rest = flat
        triangle = iter(rest[size:])
        information = [[next(triangle) for _ in range(r + 1)] for r in range(size)]
        return cls(value, rest[:size], information)


@dataclass(frozen=True, repr=False)
class Side:
    """How a block enters its cells. This is all that its code is compiled for.

    The predictor is the sum of the block's first numbers times their weights, plus any
    rest. The family's own parameters follow, where the block ``owns`` them. The table
    has a row for each weight that is None, for the rest, and for each own parameter
    that is not the block's.

    The data fix a sum of the first number and multiples of the others, such as
    difficulty - location * discrimination. On the real line that is a curved ridge. So
    the position has such a sum in the first number's place, with Jacobian 1. Each
    multiple is the number's LEAN, plus its mean weight if the block is ``centred``.
    """

    family: Family
    scales: tuple[str, ...]  # of the block's numbers, as keys of SCALES
    weights: tuple[float | None, ...]
    has_rest: bool
    owns: tuple[bool, ...]
    centred: bool
    single_precision: bool  # of the cells' terms; log-densities are summed in double

    def __repr__(self) -> str:
        family = type(getattr(self.family, "base", self.family))
        return f"{vars(self)} {digest_of(*family.__mro__[:-2])}"  # less ABC and object

    @property
    def size(self) -> int:
        return len(self.scales)

    @property
    def n_shared(self) -> int:
        return self.weights.count(None) + self.has_rest + self.owns.count(False)

    @property
    def leaning(self) -> list[int]:
        """The numbers with a LEAN. One for guessing would suit a part of its ridge."""
        positive = [k for k, x in enumerate(self.scales) if x == POSITIVE.normal]
        return positive if self.scales[0] == parameters.REAL.normal else []


class Layout(NamedTuple):
    """The cells, sorted by block.

    Block b has the numbers ``entries[:, b]`` of the state, and the cells ``start[b]``
    to ``start[b + 1]``. Cells that need the same of other blocks share a ``column`` of
    the table. Where a block's columns follow one another, ``first_column`` is not -1.
    ``column`` and ``response`` have LANES further cells, which are read and ignored.
    """

    entries: Any
    on_line: Any  # for each number of a block, whether its prior is normal on the line
    start: Any
    column: Any
    n_columns: Any
    first_column: Any
    response: Any  # as the family encodes it


class Work(NamedTuple):
    """What one chain evaluates a side on. ``prior`` has a state's MEAN and WEIGHT."""

    side: Side
    cells: Layout
    table: Any
    state: Any
    prior: Any


class Group:
    """Up to LANES blocks, with their cells made ready to be read in runs."""

    def __init__(
        self, work: Work, centres: dict[int, Value], blocks: Any, first: Value
    ) -> None:
        self.side, self.cells, self.table, self.state, prior = work
        self.first, self.count = first, lanes.minimum(blocks.shape[0] - first, LANES)
        self._block = lambda lane: blocks[first + lane]
        size = self.side.size
        rows = [(self.state, r) for r in (REAL, SIGN, LEAN)] + [(prior, 0), (prior, 1)]
        numbers = [lanes.local_rows(size) for _ in rows]
        for lane in loop(self.count):
            for k in range(size):
                entry = self.cells.entries[k, self._block(lane)]
                for to, (array, row) in zip(numbers, rows, strict=True):
                    to[k, lane] = array[row, entry]
        self._measure()
        with lanes.when(self._abreast):
            self._lay_abreast()
        self._gather()
        stored, self._signs, leans, self._means, self._weights = (
            [read[k, :] for k in range(size)] for read in numbers
        )
        self._centres = centres | {
            k: leans[k] + centres.get(k, 0) for k in self.side.leaning
        }
        self.position = self.recentred(stored, 1)

    def _natural(self, position: Values) -> Values:
        scales = zip(self.side.scales, position, self._signs, strict=True)
        return [
            SCALES[scale].from_real(x) * (sign if scale == POSITIVE.normal else 1)
            for scale, x, sign in scales
        ]

    def recentred(self, numbers: Values, sign: int) -> Values:
        """Stored numbers as a position (sign 1), or the other way round (sign -1)."""
        natural = self._natural(numbers)
        lean = sum(natural[k] * centre for k, centre in self._centres.items())
        return [numbers[0] + sign * lean, *numbers[1:]] if self._centres else numbers

    def _measure(self) -> None:
        """Choose the quicker way to sum the cells."""
        self._lengths = lanes.local_rows(1, INT32)
        longest, cost = (Variable(lanes.constant(0, lanes.INT64)) for _ in range(2))
        for lane in loop(self.count):
            self._lengths[0, lane] = length = self._extent(lane)[1]
            longest.value = lanes.maximum(longest.value, length)
            cost.value += ((length + LANES - 1) & -LANES) + _COST_OF_A_SUM
        self._longest = longest.value
        most = lanes.minimum(cost.value, LONGEST_ABREAST * LANES)
        self._abreast = self._longest * LANES <= most
        self._n_apart = where(self._abreast, 0, self.count)

    def _abreast_at(self, k: Value) -> Value:
        """Where the table holds each block's cell k. They are at its end."""
        return self.table.shape[1] - (k + 1) * LANES

    def _lay_abreast(self) -> None:
        n_shared, n_encoded = self.side.n_shared, self.side.family.n_encoded
        for lane in loop(self.count):
            start, length = self._extent(lane)
            for k in loop(length):
                column = self.cells.column[start + k]
                shared = [self.table[row, column] for row in range(n_shared)]
                own = [self.cells.response[row, start + k] for row in range(n_encoded)]
                for row, x in enumerate(shared + own):
                    self.table[row, self._abreast_at(k) + lane] = x

    def _gather(self) -> None:
        self._source = lanes.local_rows(1, lanes.INT64)
        free = Variable(self.cells.n_columns)
        for lane in loop(self._n_apart):
            self._source[0, lane] = first = self.cells.first_column[self._block(lane)]
            with lanes.when(first < 0):
                start, length = self._extent(lane)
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
            columns = [self.cells.column[start + k + c] for c in range(_COPIED_AT_ONCE)]
            for row in range(self.side.n_shared):
                for c, x in enumerate([self.table[row, column] for column in columns]):
                    self.table[row, to + k + c] = x

    def leading(self, n_steps: Any, turn: Value) -> Value:
        """How many of the first blocks take part in a turn. Abreast all do, for the
        others would cost nothing.
        """
        found = Variable(self.count - self._n_apart)
        for lane in loop(self._n_apart):
            with lanes.when(n_steps[self.first + lane] >= turn):
                found.value += 1
        return found.value

    def terms(
        self, position: Values, count: Any = LANES, held: Any = None
    ) -> tuple[Terms, Value]:
        """The blocks' terms at ``position``, and their log-likelihood alone.

        Lanes past ``count``, or past the group's, mean nothing. Where ``held`` has a
        block's information in its stored numbers, its cells' is not computed.
        """
        size, stored = self.side.size, self.recentred(position, -1)
        natural = self._natural(stored)
        inputs = lanes.local_rows(size, self.table.kind)
        for row, x in enumerate(natural):
            inputs[row, :] = x
        n_shaping = size * (size + 3) // 2
        value, shaping = lanes.local_rows(1), lanes.local_rows(n_shaping, inputs.kind)
        with lanes.when(self._abreast):
            blocks = [inputs[row, :] for row in range(size)]
            value[0, :], *sums = self._sums(blocks, self._runs_abreast(), n_shaping)
            for row, x in enumerate(sums):
                shaping[row, :] = x
        for lane in loop(lanes.minimum(self._n_apart, count)):
            block = [inputs[row, lane] for row in range(size)]
            informs = held and held[0, 0, self.first + lane].equals(0)
            first, *sums = self._sums(block, self._runs_of(lane), n_shaping, informs)
            value[0, lane] = first.sum()
            for row, x in enumerate(sums):
                shaping[row, lane] = x.sum()
        flat = [value[0, :], *(shaping[row, :].to(DOUBLE) for row in range(n_shaping))]
        value, gradient, information = Terms.of(flat, size)
        # From the predictor's numbers to their positions; the family's are on the line.
        n_linear = len(self.side.weights)
        rises = self.rises(position)[:n_linear] + [1] * (size - n_linear)
        for k, (own, pull, precision) in enumerate(self.priors(stored)):
            gradient[k] *= rises[k]
            information[k] = [
                x * rises[k] * rises[c] for c, x in enumerate(information[k])
            ]
            value += own
            gradient[k] += pull
            information[k][k] += precision
            for c, x in enumerate(information[k] if held else ()):
                given = held[k, c, self.first :]
                information[k][c] = where(held[0, 0, self.first :] > 0, given, x)
        return self.sheared(Terms(value, gradient, information), position, -1), flat[0]

    def priors(self, stored: Values) -> list[PriorTerms]:
        """The terms of each number's prior."""
        given = zip(
            stored, self._natural(stored), self._means, self._weights, strict=True
        )
        return [
            SCALES[self.side.scales[k]].prior(*x, self.cells.on_line[k])
            for k, x in enumerate(given)
        ]

    def rises(self, position: Values) -> Values:
        """The derivative of each number in its own position; 1 for a share."""
        pairs = zip(self._natural(position), self.side.scales, strict=True)
        return [x if scale == POSITIVE.normal else 1 for x, scale in pairs]

    def sheared(self, terms: Terms, position: Values, sign: int) -> Terms:
        """Terms in the stored numbers as those in the position (sign -1), or back."""
        gradient, matrix = list(terms.gradient), [list(x) for x in terms.information]
        rises = self.rises(position)
        for k, centre in self._centres.items():
            rate = sign * centre * rises[k]
            gradient[k] += rate * gradient[0]
            matrix[k][k] += rate * (2 * matrix[k][0] + rate * matrix[0][0])
            for r in (r for r in range(len(matrix)) if r != k):
                matrix[max(r, k)][min(r, k)] += rate * matrix[r][0]
        return Terms(terms.value, gradient, matrix)

    def _runs_of(self, lane: Value) -> Iterator[_Run]:
        (start, length), source = self._extent(lane), self._source[0, lane]
        n_encoded = self.side.family.n_encoded
        for k in loop(length, LANES):
            shared = [self.table[r, source + k :] for r in range(self.side.n_shared)]
            own = [self.cells.response[r, start + k :] for r in range(n_encoded)]
            yield shared, own, lanes.first_lanes(length - k)

    def _runs_abreast(self) -> Iterator[_Run]:
        n_shared, lengths = self.side.n_shared, self._lengths[0, :]
        n_rows = n_shared + self.side.family.n_encoded
        for k in loop(self._longest):
            rows = [self.table[row, self._abreast_at(k) :] for row in range(n_rows)]
            yield rows[:n_shared], rows[n_shared:], lengths > k.to(INT32)

    def _sums(
        self, block: Values, runs: Iterator[_Run], n_shaping: int, informs: Any = None
    ) -> Values:
        """The cells' terms, summed within each lane."""
        side, n_linear, kind = self.side, len(self.side.weights), self.table.kind
        zero = lanes.constant(0, kind).in_lanes()
        sums = [Variable(zero) for _ in range(1 + n_shaping)]
        earlier, n_runs = Variable(zero.to(DOUBLE)), Variable(lanes.constant(0, INT32))
        # The product of the cells' factors, which would underflow as one number.
        mantissa = Variable(zero + 1)
        power = Variable(lanes.constant(0, INT32).in_lanes())
        for shared, encoded, is_cell in runs:
            live = functools.partial(where, is_cell, if_false=0)
            rows, mine = iter(shared), iter(block[n_linear:])
            weights = [live(next(rows)) if w is None else w for w in side.weights]
            addends = [x * w for x, w in zip(block, weights, strict=False)]
            eta = sum(addends, next(rows) if side.has_rest else addends.pop(0))
            own = [next(mine if owned else rows) for owned in side.owns]
            terms = side.family.cell_terms(xp, encoded, eta, *own)
            value = live(terms.value)
            if terms.factor is not None:
                factor = where(is_cell, terms.factor, 1)
                mantissa.value, more = xp.frexp(mantissa.value * factor)
                power.value += more
                value += 0 * factor  # which keeps a NaN
            # For each of the block's numbers, what it moves and how fast.
            paths = [(0, w) for w in weights]
            paths += [(k + 1, 1) for k, owned in enumerate(side.owns) if owned]
            # The chain rule. Information is sum(w J J'), which is never indefinite.
            chained = Terms(
                value,
                [live(terms.gradient[a]) * da for a, da in paths],
                [
                    [
                        live(terms.information[a][b]) * da * db
                        for b, db in paths[: r + 1]
                    ]
                    for r, (a, da) in enumerate(paths)
                ],
            )
            pairs = list(zip(sums, chained.flat(), strict=True))
            for total, x in pairs[: 1 + side.size]:
                total.value += x
            with nullcontext() if informs is None else lanes.when(informs):
                for total, x in pairs[1 + side.size :]:
                    total.value += x
            n_runs.value += 1
            with lanes.when((n_runs.value % _RUNS_IN_SINGLE).equals(0)):
                earlier.value += sums[0].value.to(DOUBLE)
                sums[0].value = zero
        found = earlier.value + sums[0].value.to(DOUBLE)
        if terms.factor is not None:
            found += xp.log(mantissa.value).to(DOUBLE)
            found += power.value.to(DOUBLE) * math.log(2)
        return [found, *(total.value for total in sums[1:])]

    def for_each(self, values: Values, use: Callable[[Value, int, Value], Any]) -> None:
        """Call ``use(block, k, number)`` with each block's lane of ``values[k]``."""
        rows = lanes.local_rows(len(values))
        for row, x in enumerate(values):
            rows[row, :] = x
        for lane in loop(self.count):
            block = self._block(lane)
            for row in range(len(values)):
                use(block, row, rows[row, lane])

    def move_to(self, position: Values) -> None:
        """Write the blocks' new position into the state."""

        def write(block: Value, k: int, x: Value) -> None:
            self.state[REAL, self.cells.entries[k, block]] = x

        self.for_each(self.recentred(position, -1), write)


def groups(work: Work, blocks: Any) -> Iterator[Group]:
    """A traced loop over ``blocks``, a group at a time. It spoils the table."""
    side, table, n = work.side, work.table, work.cells.n_columns
    varying = [k for k, weight in enumerate(side.weights) if weight is None]
    centres = {}
    for row, k in enumerate(varying if side.centred else []):
        sums = Variable(lanes.constant(0, table.kind).in_lanes())
        for column in loop(n, LANES):
            sums.value += where(lanes.first_lanes(n - column), table[row, column:], 0)
        mean = sums.value.sum() / lanes.maximum(n, 1).to(table.kind)
        centres[k] = mean.to(DOUBLE) / side.weights[0]
    for first in loop(blocks.shape[0], LANES):
        yield Group(work, centres, blocks, first)


def write_likelihood(work: Work, blocks: Any, out: Any) -> None:
    """Write the blocks' log-likelihood. What it does not need is never computed."""
    out[0] = lanes.total(
        where(lanes.first_lanes(x.count), x.terms(x.position)[1], 0).sum()
        for x in groups(work, blocks)
    )


def write_terms(work: Work, blocks: Any, out: Any) -> None:
    """Write the flat terms of each block into its column of ``out``."""

    def write(block: Value, k: int, x: Value) -> None:
        out[k, block] = x

    for group in groups(work, blocks):
        group.for_each(group.terms(group.position)[0].flat(), write)

"""Correlated abilities, as traced code: their conditionals, and their correlations.

With z for the standardised residuals and R for their correlations, dimension d has the
noise t'z, where t is a row of inv(R) over the root of its diagonal element. The other
elements of t are free, and t_d^2 is 1 + t'Rt over those. If all correlation matrices
are equally likely, they have the density t_d^-(D + 1) in D dimensions.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from irt_models.engines.kernels import lanes
from irt_models.engines.kernels.compiled import Call
from irt_models.engines.kernels.lanes import (
    Array,
    Value,
    Variable,
    loop,
    total,
    when,
    where,
)
from irt_models.engines.kernels.noise import Noise, Streams
from irt_models.engines.kernels.state import (
    CORRELATION,
    MEAN,
    NATURAL,
    REAL,
    WEIGHT,
    Space,
)
from irt_models.model.design import MAX_DIMENSIONS

_FIRST, _NOW, _TRIAL, _SPARE, _SUMS = range(5)  # the rows of the scratch array
# Past each ratio of a variance to its unexplained part, a period.
_RARITIES, _RAREST = ((2.5, 4), (4.0, 1)), 16


class Correlated(NamedTuple):
    """The abilities' first entry and their shape, and the correlations' first entry."""

    first: Any
    n: Any
    size: Any
    matrix: Any

    def z(self, state: Array, i: Value, d: Value) -> Value:
        entry = self.first + i * self.size + d
        return (state[REAL, entry] - state[MEAN, entry]) * state[WEIGHT, entry]

    def at(self, a: Value, b: Value) -> Value:
        return self.matrix + a * self.size + b

    def pull(self, state: Array, i: Value, d: Value) -> Value:
        """Element d of inv(R) z."""
        each = loop(self.size)
        return total(state[NATURAL, self.at(d, e)] * self.z(state, i, e) for e in each)

    def form(self, state: Array) -> Callable[..., tuple[Value, Value]]:
        """A function of (entry, z, u), for entries in order. Times u, its two results
        sum to u' inv(R) z and u' inv(R) u; it leaves other variables' as they are.
        """
        earlier = lanes.local_rows(MAX_DIMENSIONS // lanes.LANES + 1)
        last = Variable(lanes.constant(-1, lanes.INT64))

        def joint(entry: Value, z: Value, u: Value) -> tuple[Value, Value]:
            pull, other, place = Variable(z), Variable(u), entry - self.first
            with when((place >= 0) & (place < self.n * self.size)):
                i, d = place // self.size, place % self.size
                with when(i > last.value):
                    for e in loop(self.size):
                        earlier[0, e] = 0
                last.value, earlier[0, d] = i, u
                row = (state[NATURAL, self.at(d, e)] * earlier[0, e] for e in loop(d))
                other.value = state[NATURAL, self.at(d, d)] * u + 2 * total(row)
                pull.value = self.pull(state, i, d)
            return pull.value, other.value

        return joint

    def scratch(self) -> np.ndarray:
        return np.zeros((_SUMS + self.size, self.size))


def correlated(space: Space) -> Correlated | None:
    """Those of a model, if it has any."""
    if CORRELATION not in space.entries:
        return None
    own, matrix = space.entries["ability"], space.entries[CORRELATION]
    return Correlated(own[0, 0], len(own), len(matrix), matrix[0, 0])


def write_conditionals(state: Array, c: Correlated, d: Value, prior: Array) -> None:
    """Write the mean and the weight of each ability on d, given the other ones."""
    precision = state[NATURAL, c.at(d, d)]
    for i in loop(c.n):
        entry = c.first + i * c.size + d
        weight = state[WEIGHT, entry]
        prior[0, entry] = state[REAL, entry] - c.pull(state, i, d) / (
            precision * weight
        )
        prior[1, entry] = weight * precision.intrinsic("sqrt")


def write_period(state: Array, c: Correlated, period: Array) -> None:
    """How rare the moves of all dimensions at once may be, by how much of one's
    variance the others explain. Those moves keep R, so their turns may depend on it.
    """
    period[0] = _RAREST
    for d in loop(c.size):
        inflation = state[NATURAL, c.at(d, d)]
        for least, rarity in _RARITIES:
            with when(inflation > least):
                period[0] = lanes.minimum(period[0], rarity)


class _Row:
    """One dimension's t: as it was at _FIRST, as it is _NOW, and on _TRIAL."""

    def __init__(self, state: Array, c: Correlated, d: Value, t: Array) -> None:
        self.state, self.c, self.d, self.t = state, c, d, t
        root = state[NATURAL, c.at(d, d)].intrinsic("sqrt")
        for e in loop(c.size):
            t[_FIRST, e] = t[_NOW, e] = state[NATURAL, c.at(d, e)] / root

    def _others(self) -> Iterator[Value]:
        for e in loop(self.c.size):
            with when((e < self.d) | (e > self.d)):
                yield e

    def _times_r(self, row: int, a: Value) -> Value:
        return total(
            self.state[REAL, self.c.at(a, e)] * self.t[row, e] for e in self._others()
        )

    def propose(self, lengthen: Value, step: Value, normal: Array, first: Any) -> Value:
        """Lengthen t, or turn it; return the log of the priors' ratio and Jacobian."""
        state, c, t, d = self.state, self.c, self.t, self.d
        size = c.size.to(lanes.DOUBLE)

        def partial(a: Value, b: Value) -> Value:  # the inverse of the others' R
            return state[NATURAL, c.at(a, b)] - t[_FIRST, a] * t[_FIRST, b]

        # Steps along the axes suit what the others share, and along that inverse the
        # contrasts between them.
        for e in self._others():
            t[_SPARE, e] = normal[first + c.size + e] / partial(e, e).intrinsic("sqrt")
        log_k = where(lengthen, step * normal[first + d], 0)
        reach = where(lengthen, 0, step / (2 * size - 2).intrinsic("sqrt"))
        for a in self._others():
            turn = normal[first + a] + total(
                partial(a, e) * t[_SPARE, e] for e in self._others()
            )
            t[_TRIAL, a] = t[_NOW, a] * log_k.intrinsic("exp") + reach * turn
        length = total(t[_TRIAL, a] * self._times_r(_TRIAL, a) for a in self._others())
        t[_TRIAL, d] = (1 + length).intrinsic("sqrt")
        return (size - 1) * log_k - (size + 1) * (t[_TRIAL, d] / t[_NOW, d]).intrinsic(
            "log"
        )

    def store(self, row: int) -> None:
        """Write the correlations of a t, and invert them by Gauss and Jordan."""
        state, c, d = self.state, self.c, self.d
        for a in self._others():
            r = -self._times_r(row, a) / self.t[row, d]
            state[REAL, c.at(a, d)] = state[REAL, c.at(d, a)] = r
        for entry in loop(c.matrix + c.size * c.size, start=c.matrix):
            state[NATURAL, entry] = state[REAL, entry]
        for k in loop(c.size):
            pivot, state[NATURAL, c.at(k, k)] = state[NATURAL, c.at(k, k)], 1
            for b in loop(c.size):
                state[NATURAL, c.at(k, b)] /= pivot
            for a in loop(c.size):
                with when((a < k) | (a > k)):
                    share, state[NATURAL, c.at(a, k)] = state[NATURAL, c.at(a, k)], 0
                    for b in loop(c.size):
                        state[NATURAL, c.at(a, b)] -= share * state[NATURAL, c.at(k, b)]


def calls(c: Correlated, state: np.ndarray, streams: Streams) -> list[Call]:
    """The centred move: the abilities stay."""
    n_steps = 2 * c.size + 6
    fill, noise = streams.noise(c.size * n_steps, 2 * c.size**2 * n_steps)
    return [fill, Call(_walk, state, c, n_steps, noise, c.scratch())]


def _walk(state: Array, c: Correlated, n_steps: Value, noise: Noise, t: Array) -> None:
    n = c.n.to(lanes.DOUBLE)
    for a in loop(c.size):
        for b in loop(a + 1):
            products = total(c.z(state, i, a) * c.z(state, i, b) for i in loop(c.n))
            t[_SUMS + a, b] = t[_SUMS + b, a] = products

    def log_density(row: int, d: Value) -> Value:
        pairs = ((a, b) for a in loop(c.size) for b in loop(c.size))
        squares = total(t[row, a] * t[_SUMS + a, b] * t[row, b] for a, b in pairs)
        return n * t[row, d].intrinsic("log") - squares / 2

    for d in loop(c.size):
        row = _Row(state, c, d, t)
        for k in loop((d + 1) * n_steps, start=d * n_steps):
            normal = noise.normal, 2 * c.size * k
            gain = row.propose(k % 3 < 1, 2 / n.intrinsic("sqrt"), *normal)
            gain += log_density(_TRIAL, d) - log_density(_NOW, d)
            with when(noise.uniform[k] < gain.intrinsic("exp")):
                for e in loop(c.size):
                    t[_NOW, e] = t[_TRIAL, e]
        row.store(_NOW)


def propose(
    state: Array, own: Array, noise: Noise, c: Any, d: Value, lengthen: Value, t: Array
) -> None:
    """The non-centred move: the noise stays. ``own`` has its step and its ratio."""
    row = _Row(state, c, d, t)
    own[1] += row.propose(lengthen > 0, own[0], noise.normal, 0)
    for i in loop(c.n):
        gap = total(
            (t[_NOW, e] - t[_TRIAL, e]) * c.z(state, i, e) for e in loop(c.size)
        )
        entry = c.first + i * c.size + d
        state[REAL, entry] += gap / (t[_TRIAL, d] * state[WEIGHT, entry])
    row.store(_TRIAL)

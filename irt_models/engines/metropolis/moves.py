"""Moves of many entries by one number v, whose prior density has a closed form.

A move ADDs v times some sources to entries. With k = exp(v) it may also add k - 1 times
others, which lets things GROW, or 1 / k - 1 times, which lets them SHRINK. Doing it for
v and then for w must be doing it for v + w; a step on v under the posterior times the
Jacobian is then exact (Liu and Sabatti 2000).

Each prior's standardised residual changes by a multiple of one of those three functions
of v. ``tabulate`` works out which, and the Jacobian. So a new move is only its
``Changes``, and after one pass over the residuals a step on v costs next to nothing.
A move must change each residual, and a respondent's correlated ones, by one kind alone.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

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
    MEAN,
    N_ROWS,
    NATURAL,
    ONE,
    REAL,
    WEIGHT,
    Space,
)
from irt_models.engines.metropolis.correlations import Correlated, correlated

ADD, GROW, SHRINK, N_KINDS = range(4)
_POWER = np.array([0, 1, -1])  # of k, by kind; and the kind of a power is power % 3
_N_STEPS = 6
_FEW = 5  # sets how fast Newton's steps take over from the random walk


class Changes(NamedTuple):
    """Each adds weight * source * the function of v of its kind to an entry."""

    entry: np.ndarray
    source: np.ndarray
    weight: np.ndarray
    kind: np.ndarray
    move: np.ndarray

    def take(self, chosen: np.ndarray) -> Changes:
        return Changes(*(x[chosen] for x in self))

    def through(self, matrix: sparse.csr_array) -> Changes:
        """The changes of the matrix times the entries."""
        if not matrix.nnz:
            return self.take(np.arange(0))
        size = N_ROWS * matrix.shape[1]
        keys = (self.move * N_KINDS + self.kind) * size + self.source
        _, first, column = np.unique(keys, return_index=True, return_inverse=True)
        shape = matrix.shape[1], len(first)
        found = matrix @ sparse.csr_array((self.weight, (self.entry, column)), shape)
        found = found.tocoo()
        entry = found.row.astype(np.int64)
        return self.take(first[found.col])._replace(entry=entry, weight=found.data)


def changes(
    entry: Any, source: Any = ONE, weight: Any = 1.0, kind: Any = ADD, move: Any = 0
) -> Changes:
    """Changes, from arrays that broadcast."""
    arrays = np.broadcast_arrays(entry, source, weight, kind, move)
    return Changes(*map(np.ravel, arrays))


def together(*parts: Changes) -> Changes:
    """Changes that belong to the same moves."""
    return Changes(*map(np.concatenate, zip(*parts, strict=True)))


def in_turn(parts: Iterable[Changes]) -> Changes:
    """Changes whose moves follow one another."""
    found, done = [changes(np.arange(0))], 0
    for part in parts:
        numbers, move = np.unique(part.move, return_inverse=True)
        found.append(part._replace(move=move + done))
        done += len(numbers)
    return together(*found)


def residuals(space: Space, of: Changes) -> Changes:
    """Those changes, with each entry less its prior mean as the source."""
    links = space.means[of.entry].tocoo()
    return together(
        changes(of.entry, of.entry, 1.0, of.kind, of.move),
        changes(of.entry, ONE, -space.blank[MEAN, of.entry], of.kind, of.move),
        of.take(links.row)._replace(source=links.col, weight=-links.data),
    )


class _Table(NamedTuple):
    """Sums of weight * source. Kind c of move m has the sums from ``first[3 m + c]``,
    and sum s, which belongs to ``entry[s]``, has the addends from ``start[s]``.
    """

    first: Any
    entry: Any
    start: Any
    source: Any
    weight: Any


class Moves(NamedTuple):
    """What moves do to the priors' residuals, and to the state."""

    residuals: _Table
    effects: _Table
    jacobian: Any  # by move, the coefficient of v in the log-density
    n_steps: Any  # by move; 0 where v is normal, and is drawn at once
    described: Any  # by entry, the source that its prior describes
    correlated: Correlated | None

    def scratch(self) -> np.ndarray:
        """Room for what the longest move adds."""
        return np.empty(np.diff(self.effects.first[::N_KINDS]).max(initial=0))


def _table(found: Changes, n_moves: int, size: int) -> _Table:
    keys = (found.move * N_KINDS + found.kind) * size + found.entry
    keys, row = np.unique(keys, return_inverse=True)
    sums = sparse.csr_array((found.weight, (row, found.source)), (len(keys), size))
    sums.eliminate_zeros()
    kept = np.diff(sums.indptr) > 0
    slot, entry = np.divmod(keys[kept], size)
    first = np.searchsorted(slot, np.arange(N_KINDS * n_moves + 1))
    indices = first, entry, sums.indptr[np.append(kept, True)], sums.indices
    return _Table._make([*(x.astype(np.uint32) for x in indices), sums.data * 1.0])


def tabulate(space: Space, made: Changes) -> Moves:
    """Work out what follows from the changes."""
    n_moves, width = made.move.max(initial=-1) + 1, space.width
    inherited, widened = made.through(space.means), made.through(space.spreads)
    # Adding v to a logarithm multiplies what it is the logarithm of. After any other
    # change to such an entry, the caller must bring its NATURAL row up to date.
    adds_v = (made.kind == ADD) & (made.source == ONE) & (abs(made.weight) == 1)
    logs = made.take((space.value[made.entry] != made.entry) & adds_v)
    power, natural = logs.weight.astype(int), logs.entry + NATURAL * width
    scaled = changes(logs.entry, natural, 1.0, power % N_KINDS, logs.move)
    off_line = ~space.on_line[logs.entry]
    narrowed = widened._replace(kind=-widened.weight.astype(int) % N_KINDS)
    weights = narrowed.entry + WEIGHT * width

    # With sigma times k, (r + (k - 1) d) / k is r + (1 / k - 1) (r - d).
    against = inherited._replace(weight=-inherited.weight)
    moved = together(made.take(space.on_line[made.entry]), against)
    both = np.isin(*(x.move * width + x.entry for x in (moved, widened)))
    moved.kind[both], moved.weight[both] = -moved.kind[both] % 3, -moved.weight[both]
    of_priors = [moved, scaled.take(off_line)]
    of_priors += [residuals(space, narrowed)] if len(weights) else []
    effects = together(
        made,
        inherited._replace(entry=inherited.entry + MEAN * width),
        scaled._replace(entry=natural),
        changes(weights, weights, 1.0, narrowed.kind, narrowed.move),
    )
    trace = made.weight * _POWER[made.kind] * (made.source == made.entry)
    jacobian = np.bincount(made.move, trace, n_moves) * 1.0
    jacobian += np.bincount(logs.move, power * off_line, n_moves)
    jacobian -= np.bincount(widened.move, widened.weight, n_moves)
    return Moves(
        _table(together(*of_priors), n_moves, N_ROWS * width),
        _table(effects, n_moves, N_ROWS * width),
        jacobian,
        _N_STEPS * (np.bincount(effects.move, effects.kind, n_moves) > 0),
        np.where(space.on_line, np.arange(width), space.value).astype(np.uint32),
        correlated(space),
    )


def _sums(state: Array, table: _Table, slot: Value) -> Iterator[tuple[Value, Value]]:
    for s in loop(table.first[slot + 1], start=table.first[slot]):
        addends = loop(table.start[s + 1], start=table.start[s])
        yield s, total(table.weight[a] * state[0, table.source[a]] for a in addends)


class Density:
    """The log prior density of a move's v, with the Jacobian, as traced code."""

    def __init__(self, state: Array, moves: Moves, move: Value) -> None:
        self._jacobian, found = moves.jacobian[move], lanes.local_rows(2)
        for kind in loop(N_KINDS):
            pull, stiffness = (Variable(lanes.constant(0)) for _ in range(2))
            joint = moves.correlated and moves.correlated.form(state)
            for s, change in _sums(state, moves.residuals, move * N_KINDS + kind):
                entry = moves.residuals.entry[s]
                weight, x = state[WEIGHT, entry], state[0, moves.described[entry]]
                u, z = change * weight, (x - state[MEAN, entry]) * weight
                z, other = joint(entry, z, u) if joint else (z, u)
                pull.value -= u * z
                stiffness.value += u * other
            found[0, kind], found[1, kind] = pull.value, stiffness.value
        self.pull = [found[0, kind] for kind in range(N_KINDS)]
        self.stiffness = [found[1, kind] for kind in range(N_KINDS)]

    def at(self, v: Value) -> tuple[Value, Value, Value]:
        """Its excess over that at 0, its slope, and roughly its curvature."""
        k = v.intrinsic("exp")
        value, slope = self._jacobian * v, self._jacobian
        curvature = abs(self._jacobian) + 1
        for kind, (x, rise) in enumerate([(v, 1), (k - 1, k), (1 / k - 1, -1 / k)]):
            value += x * (self.pull[kind] - self.stiffness[kind] * x / 2)
            slope += rise * (self.pull[kind] - self.stiffness[kind] * x)
            curvature += self.stiffness[kind] * rise * rise
        return value, slope, curvature


def apply(state: Array, moves: Moves, move: Value, v: Value, scratch: Array) -> None:
    """Make a move, as traced code. All its sources are read before any is changed."""
    table, factors = moves.effects, lanes.local_rows(1)
    factors[0, ADD] = v
    with when(moves.n_steps[move] > 0):
        k = v.intrinsic("exp")
        factors[0, GROW], factors[0, SHRINK] = k - 1, 1 / k - 1
    first = table.first[move * N_KINDS]
    for kind in loop(N_KINDS):
        for s, change in _sums(state, table, move * N_KINDS + kind):
            scratch[s - first] = factors[0, kind] * change
    for s in loop(table.first[(move + 1) * N_KINDS], start=first):
        state[0, table.entry[s]] += scratch[s - first]


def calls(
    moves: Moves | None, state: np.ndarray, streams: Streams, relaxation: float = 1.0
) -> list[Call]:
    """Calls that make moves which leave every cell's predictor as it is.

    Where v is all but normal, it goes ``relaxation`` times the way to its mode.
    """
    if not moves or not (count := (moves.n_steps + 1).sum()):
        return []
    fill, noise = streams.noise(count, count)
    return [fill, Call(_draw_each, state, moves, relaxation, noise, moves.scratch())]


def _draw_each(
    state: Array, moves: Moves, relaxation: Value, noise: Noise, scratch: Array
) -> None:
    used = Variable(lanes.constant(0, lanes.INT64))
    narrow = (relaxation * (2 - relaxation)).intrinsic("sqrt")
    for move in loop(moves.jacobian.shape[0]):
        density, n_steps = Density(state, moves, move), moves.n_steps[move]
        v, first = Variable(lanes.constant(0)), used.value
        with when(n_steps < 1):
            precision = density.stiffness[ADD]
            spread = narrow * precision.intrinsic("sqrt") * noise.normal[first]
            v.value = (relaxation * density.pull[ADD] + spread) / precision
        with when(n_steps > 0):
            # One of Newton's steps, or several of a random walk. The Jacobian counts
            # the numbers that v scales, and the more they are, the more normal it is.
            count = abs(moves.jacobian[move]) * (relaxation - 1)
            newton = noise.uniform[first] * (count + _FEW) < count
            e, width = where(newton, relaxation, 0), where(newton, narrow, 2.4)
            here = [Variable(x) for x in density.at(v.value)]
            for step in loop(first + 1 + where(newton, 1, n_steps), start=first + 1):
                value, slope, curvature = (x.value for x in here)
                z = noise.normal[step]
                way = e * slope / curvature + width * z / curvature.intrinsic("sqrt")
                there = new_value, new_slope, new_curvature = density.at(v.value + way)
                back = (way + e * new_slope / new_curvature) / width
                gain = new_value - value + (z * z - back * back * new_curvature) / 2
                ratio = (new_curvature / curvature).intrinsic("sqrt")
                with when(noise.uniform[step] < gain.intrinsic("exp") * ratio):
                    v.value += way
                    for old, x in zip(here, there, strict=True):
                        old.value = x
        used.value += n_steps + 1
        apply(state, moves, move, v.value, scratch)


def write_priors(state: Array, moves: Moves, own: Array) -> None:
    """Make ``own`` the state of independent moves that only ADD, each at v = 0."""
    for move in loop(moves.jacobian.shape[0]):
        density = Density(state, moves, move)
        own[REAL, move] = 0
        own[MEAN, move] = density.pull[ADD] / density.stiffness[ADD]
        own[WEIGHT, move] = density.stiffness[ADD].intrinsic("sqrt")


def apply_each(state: Array, moves: Moves, own: Array, scratch: Array) -> None:
    """Make those moves, by the v that ``own`` has come to."""
    for move in loop(moves.jacobian.shape[0]):
        apply(state, moves, move, own[REAL, move], scratch)

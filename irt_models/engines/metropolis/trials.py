"""Moves that change the cells' predictors, and so are tried on the likelihood.

Each costs a pass over the cells that it changes. The likelihood of each of the
abilities' sides lies before the state, in one buffer, so a refusal restores both.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from irt_models.engines.kernels import lanes
from irt_models.engines.kernels.lanes import LANES, Array, Value, loop, total, when
from irt_models.engines.kernels.noise import Noise
from irt_models.engines.kernels.state import WEIGHT, Space
from irt_models.engines.metropolis import correlations, moves
from irt_models.engines.metropolis.moves import Changes, Moves
from irt_models.engines.metropolis.proposals import ADAPTING

# What a chain keeps for a trial: this turn's signed step and the log of its ratio less
# the likelihood's, the usual and the longest step, and the centred move's shortest.
NOW, GAIN, STEP, LONGEST, CENTRED = range(5)
_ACCEPTANCE = 0.5


class Trial(NamedTuple):
    """Moves that take turns, and share a step.

    They are the non-centred kind of a move that changes the prior of the ``described``
    entries, if any: their spread if it ``stretches``, or else their mean.
    """

    changes: Changes
    described: np.ndarray
    stretches: bool


class Attempts(NamedTuple):
    """The ``function`` that makes a trial's moves, with ``each`` one's arguments."""

    function: Callable[..., None]
    each: list[Any]
    changed: np.ndarray
    centred_step: float
    longest_step: float


def attempts(
    space: Space, state: np.ndarray, trials: list[tuple[Trial, Moves]]
) -> Iterator[Attempts]:
    """Those of the trials, and of each dimension's correlations."""
    for (_, described, stretches), table in trials:
        scratch, n_moves = table.scratch(), len(table.jacobian)
        each: list[Any] = [(table, which, scratch) for which in range(n_moves)]
        changed = table.effects.entry[table.effects.entry < space.width]
        squares = (
            2 / n_moves if stretches else state[WEIGHT, described] ** 2 / described.size
        )
        precision = np.broadcast_to(squares, described.shape).sum() or np.inf
        yield Attempts(move, each, changed, precision**-0.5, 3 if stretches else np.inf)
    if c := correlations.correlated(space):
        for d, changed in enumerate(space.entries["ability"].T):
            each = [(c, d, lengthen, c.scratch()) for lengthen in range(2)]
            yield Attempts(correlations.propose, each, changed, c.n**-0.5, 1.5)


def move(
    state: Array, own: Array, noise: Noise, table: Moves, which: Value, scratch: Array
) -> None:
    """Make one of the table's moves."""
    own[GAIN] += moves.Density(state, table, which).at(own[NOW])[0]
    moves.apply(state, table, which, own[NOW], scratch)


def _copy(source: Array, to: Array) -> None:
    for k in loop(to.shape[0], LANES):
        to[k:] = source[k:]


def begin(buffers: tuple[Array, Array], own: Array, noise: Noise) -> None:
    """Keep the first buffer in the second, and draw the step."""
    _copy(*buffers)
    # A funnel's neck takes longer steps than its mouth. One near 0 would waste a pass.
    size = own[STEP] * (1.4 * noise.uniform[0] - 0.7).intrinsic("exp")
    own[NOW] = lanes.where(own[NOW] > 0, size, -size)
    own[GAIN] = -noise.uniform[1].intrinsic("log")


def decide(buffers: Any, n_sides: Value, own: Array, phase: Array) -> None:
    """Accept the move or undo it, once its likelihood is known.

    The steps keep their direction until one is refused (Gustafson 1998).
    """
    new, old = buffers
    accepted = own[GAIN] + total(new[k] - old[k] for k in loop(n_sides)) > 0
    with when(accepted ^ 1):
        _copy(old, new)
        own[NOW] = -own[NOW]
    with when(phase[0].equals(ADAPTING)):
        factor = lanes.where(
            accepted, *(math.exp(0.15 * (x - _ACCEPTANCE)) for x in (1, 0))
        )
        own[STEP] = lanes.minimum(own[STEP] * factor, own[LONGEST])

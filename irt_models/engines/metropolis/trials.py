"""Moves that change the cells' predictors, and so are tried on the likelihood.

Each costs a pass over the cells that it changes. The likelihood of each of the
abilities' sides lies before the state, in one buffer, so a refusal restores both.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from irt_models.engines.kernels import lanes
from irt_models.engines.kernels.lanes import LANES, Array, Value, loop, total, when
from irt_models.engines.kernels.noise import Noise
from irt_models.engines.kernels.state import WEIGHT
from irt_models.engines.metropolis import moves
from irt_models.engines.metropolis.moves import Changes, Moves
from irt_models.engines.metropolis.proposals import ADAPTING

STEP, LONGEST, GAIN = range(3)  # the numbers that a chain keeps for a trial
_ACCEPTANCE = 0.35


@dataclass(frozen=True)
class Trial:
    """Moves that take turns, and share a step.

    They are the non-centred kind of a move that changes the prior of the ``described``
    entries, if any: their spread if it ``stretches``, or else their mean.
    """

    changes: Changes
    described: np.ndarray
    stretches: bool

    def centred_step(self, state: np.ndarray) -> float:
        """How far that move goes."""
        if not self.described.size:
            return 0.0
        if self.stretches:
            return math.sqrt((self.changes.move.max() + 1) / (2 * self.described.size))
        return (state[WEIGHT, self.described] ** 2).mean() ** -0.5


def move(
    state: Array, step: Value, noise: Noise, table: Moves, which: Value, scratch: Array
) -> Value:
    """Make one of the table's moves at random; return the log of the priors' ratio."""
    v = step * noise.normal[0]
    gain = moves.Density(state, table, which).at(v)[0]
    moves.apply(state, table, which, v, scratch)
    return gain


@dataclass(frozen=True, repr=False)
class Proposal:
    """A traced function like ``move``, as an argument of a call."""

    function: Callable[..., Value]

    def __repr__(self) -> str:
        return f"{self.function.__module__}.{self.function.__name__}"


def _copy(source: Array, to: Array) -> None:
    for k in loop(to.shape[0], LANES):
        to[k:] = source[k:]


def propose(
    proposal: Proposal,
    arguments: Any,
    state: Array,
    buffers: tuple[Array, Array],
    own: Array,
    noise: Noise,
) -> None:
    """Keep the buffer in the second one, and move."""
    _copy(*buffers)
    # A range of sizes: a funnel's neck takes longer steps than its mouth.
    step = own[STEP] * (1.4 * noise.uniform[0] - 0.7).intrinsic("exp")
    gain = proposal.function(state, step, noise, *arguments)
    own[GAIN] = gain - noise.uniform[1].intrinsic("log")


def decide(
    buffers: tuple[Array, Array], n_sides: Value, own: Array, phase: Array
) -> None:
    """Accept the move or undo it, once its likelihood is known."""
    new, old = buffers
    accepted = own[GAIN] + total(new[k] - old[k] for k in loop(n_sides)) > 0
    with when(accepted ^ 1):
        _copy(old, new)
    with when(phase[0].equals(ADAPTING)):
        up, down = (math.exp(0.15 * (x - _ACCEPTANCE)) for x in (1, 0))
        own[STEP] = lanes.minimum(
            own[STEP] * lanes.where(accepted, up, down), own[LONGEST]
        )

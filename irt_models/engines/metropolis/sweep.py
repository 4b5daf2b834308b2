"""The one sweep: the moves that a model calls for, and the loop that runs them.

Each piece of code is compiled apart, when a model first needs it, and serves every
other that does. A sweep is a table of calls to those pieces.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from irt_models.engines.kernels import blocks
from irt_models.engines.kernels.compiled import Call, run_call
from irt_models.engines.kernels.lanes import INT64, Array, Value, loop, when
from irt_models.engines.kernels.state import CORRELATION, REAL, Space
from irt_models.engines.metropolis.hyperpriors import Direction, offsetting, prior_moves
from irt_models.engines.metropolis.moves import Changes, in_turn, tabulate
from irt_models.engines.metropolis.ridges import ridges
from irt_models.engines.metropolis.trials import Trial
from irt_models.model.problem import Problem


class Sweep:
    """A model's moves, as its chains share them."""

    def __init__(self, problem: Problem) -> None:
        self.space = space = Space(problem)
        others, self.abilities = blocks.sides(space)
        self.sides = others + self.abilities
        found = list(ridges(space)), list(prior_moves(space))
        ridge, centred = ([x for x in each if isinstance(x, Changes)] for each in found)
        joint = [not x.move.any() and self.is_joint(x.entry) for x in ridge]
        apart = [x for x, is_joint in zip(ridge, joint, strict=True) if not is_joint]
        self.ridges, self.centred, self.joint = (
            tabulate(space, in_turn(x)) if x else None
            for x in (apart, centred, list(itertools.compress(ridge, joint)))
        )
        self.trials, self.directions = [], []
        self.offsetting = offsetting(space)
        for move in found[0] + found[1]:
            if isinstance(move, Trial):
                self.trials.append((move, tabulate(space, move.changes)))
            elif isinstance(move, Direction):
                side = blocks.along(space, *move)
                self.directions.append((side, tabulate(space, move.changes)))

    def is_joint(self, changed: np.ndarray) -> bool:
        """Whether these entries hold the abilities of all correlated dimensions."""
        own = self.space.entries["ability"]
        return CORRELATION in self.space.entries and bool(np.isin(own, changed).all())


class Turn(NamedTuple):
    """Calls that are made in the sweeps that are ``first`` in each ``period``.

    A period in an array is read as the sweeps go.
    """

    calls: Sequence[Call]
    period: int | np.ndarray = 1
    first: int = 0


class Program:
    """The calls of a sweep."""

    def __init__(
        self, turns: Sequence[Turn], state: np.ndarray, clock: np.ndarray
    ) -> None:
        self._turns, self._state, self._clock = turns, state, clock
        self._periods = [np.asarray(turn.period, np.int64) for turn in turns]
        rows = [
            (call.address, call.words.ctypes.data, period.ctypes.data, first)
            for (calls, _, first), period in zip(turns, self._periods, strict=True)
            for call in calls
        ]
        self._table = np.array(rows, np.int64)

    def run(self, n_draws: int, thin: int) -> np.ndarray:
        """The state's REAL row after every ``thin`` sweeps."""
        record = np.empty((n_draws, self._state.shape[1]))
        Call(_run, self._table, self._clock, thin, self._state, record)()
        return record


def _run(table: Array, clock: Array, thin: Value, state: Array, record: Array) -> None:
    for draw in loop(record.shape[0]):
        for _ in loop(thin):
            for k in loop(table.shape[0]):
                period = Array.at(table[k, 2], INT64, [1])[0]
                with when((clock[0] % period).equals(table[k, 3])):
                    run_call(table[k, 0], table[k, 1])
            clock[0] += 1
        for entry in loop(record.shape[1]):
            record[draw, entry] = state[REAL, entry]

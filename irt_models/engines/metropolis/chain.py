"""The tuned blocked Metropolis-Hastings sampler: one chain, and its warm-up."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from irt_models.engines.driver import run_chains
from irt_models.engines.kernels.blocks import Blocks
from irt_models.engines.kernels.compiled import Call
from irt_models.engines.kernels.conditionals import Work
from irt_models.engines.kernels.lanes import LANES
from irt_models.engines.kernels.noise import Streams
from irt_models.engines.kernels.state import MEAN, N_ROWS, SIGN, WEIGHT
from irt_models.engines.metropolis import correlations, moves, trials, tuning
from irt_models.engines.metropolis.hyperpriors import leanings
from irt_models.engines.metropolis.proposals import (
    ADAPTING,
    CLIMBING,
    N_UNIFORM,
    SAMPLING,
    Plan,
    update_blocks,
)
from irt_models.engines.metropolis.sweep import Program, Sweep, Turn
from irt_models.engines.metropolis.trials import STEP, Proposal
from irt_models.engines.run import Outcome, Settings
from irt_models.engines.stopping import StoppingRule
from irt_models.model.problem import Problem

DEFAULT_TUNE = 200
# The priors' own parameters settle, and their steps adapt, more slowly.
_HIERARCHICAL_TUNE = 300
# Shares of the warm-up: climbing, settling, and three rounds of learning. Newton's
# steps alone miss a skewed block's tail, so each round proposes from the last's draws.
_STAGES = (0.1, 0.1, 0.15, 0.25, 0.4)
_REMEMBERED = 0.3  # the weight of a round's draws in the next round
_FEWEST_TO_LEARN_FROM = 60
# A trial that goes less far than its centred move adds little, and is made this rarely.
_RARELY = {ADAPTING: 4, SAMPLING: 20}


def sample(problem: Problem, settings: Settings, rule: StoppingRule) -> Outcome:
    """Run the chains."""
    tune = _HIERARCHICAL_TUNE if problem.is_hierarchical else DEFAULT_TUNE
    start = MetropolisChain.factory(problem, rule)
    return run_chains(start, problem, settings, rule, tune)


class MetropolisChain:
    """One chain. Its calls read ``state`` where it lies, so change that in place."""

    @classmethod
    def factory(
        cls, problem: Problem, rule: StoppingRule | None = None
    ) -> Callable[[np.random.Generator], MetropolisChain]:
        """Prepare what the chains share, and return what starts one."""
        # A slow item's further steps do little for the abilities.
        most_steps = 6 if rule is None or rule.checks_items(problem.dims) else 2
        return functools.partial(cls, Sweep(problem), most_steps)

    def __init__(self, sweep: Sweep, most_steps: int, rng: np.random.Generator) -> None:
        self.sweep, self.space, self.rng = sweep, sweep.space, rng
        self._most_steps, self._streams = most_steps, Streams(rng)
        self._phase, self._clock = np.zeros((2, 1), np.int64)
        # The likelihood of each of the abilities' sides, one spare, and the state.
        n_totals, width = len(sweep.abilities) + 1, self.space.width
        buffer = np.zeros(n_totals + N_ROWS * width)
        self._totals, self.state = (
            buffer[:n_totals],
            buffer[n_totals:].reshape(-1, width),
        )
        self.state[:] = self.space.state_at(self.space.start(rng), rng)
        changing = buffer[: math.ceil((n_totals + SIGN * width) / LANES) * LANES]
        self._buffers = changing, np.empty_like(changing)
        every = [*sweep.sides, *(side for side, _ in sweep.directions)]
        # A table is written before each use, so all can lie in one place.
        self._room = max((side.table() for side in every), key=np.size).ravel()
        self._correlated = correlations.correlated(self.space)
        self.trials = list(sweep.trials)
        self.steps: dict[Any, np.ndarray] = {}
        self.follow([tuning.first_plan(x.n_cells, x.side.size) for x in sweep.sides])

    def draw(self, n_draws: int, thin: int) -> dict[str, np.ndarray]:
        """The posterior's variables at the next draws, ``thin`` sweeps apart."""
        return self.space.values_at(self.advance(n_draws, thin))

    def advance(self, n_draws: int, thin: int) -> np.ndarray:
        """The same, as the state's REAL row."""
        return self._program.run(n_draws, thin)

    def warm_up(self, n_sweeps: int, batch: int = 10) -> Iterator[int]:
        """Climb to the posterior, learn its shape, then try the proposals.

        Yields the number of sweeps run since it last did.
        """
        ends = np.round(np.cumsum(_STAGES) * n_sweeps).astype(int)
        n_cells = [side.n_cells for side in self.sweep.sides]
        learns, plans = n_sweeps >= _FEWEST_TO_LEARN_FROM, self.plans
        seen: list[Any] = [0] * len(plans)
        for stage, length in enumerate(np.diff(ends, prepend=0).tolist()):
            if learns and stage > 2:
                self._lean()
                plans = list(map(tuning.trial_plan, n_cells, seen))
            for plan in plans:
                plan.products[:] = 0
            self.follow(plans, ADAPTING if stage else CLIMBING)
            for done in range(0, length, batch):
                self.advance(1, count := min(batch, length - done))
                yield count
            if stage > 1:
                seen = [
                    _REMEMBERED * earlier + tuning.seen(plan, plan.products)
                    for earlier, plan in zip(seen, plans, strict=True)
                ]
        if learns:
            sides = zip(n_cells, seen, plans, strict=True)
            plans = [tuning.final_plan(*side, self._most_steps) for side in sides]
        self.follow(plans)

    def _lean(self) -> None:
        """Let the trials of items' priors carry the items' other numbers along."""
        for side, plan in zip(self.sweep.sides, self.plans, strict=True):
            entries, matrix = side.cells.entries, None
            for k, (trial, _) in enumerate(
                self.sweep.trials if len(entries) > 1 else ()
            ):
                if np.isin(trial.described[:1], entries).any():
                    if matrix is None:
                        information = tuning.seen(plan, plan.information)
                        matrix = leanings(self.space, entries, information)
                    made = moves.together(trial.changes, trial.changes.through(matrix))
                    self.trials[k] = trial, moves.tabulate(self.space, made)

    def follow(self, plans: Sequence[Plan], phase: int = SAMPLING) -> None:
        """Sweep by these plans from now on, one for each side."""
        sweep, state, streams = self.sweep, self.state, self._streams
        self.plans, self._phase[0] = plans, phase
        n_others = len(plans) - len(sweep.abilities)
        calls = list(self.space.mixing_calls(state, streams))
        for side, plan in zip(sweep.sides[:n_others], plans, strict=False):
            calls += self._update(side, plan, self._totals[-1:])[0]
        for side, table in sweep.directions:
            own = np.zeros((N_ROWS, len(side.n_cells)))
            plan = tuning.direction_plan(side.n_cells)
            calls.append(Call(moves.write_priors, state, table, own))
            calls += self._update(side, plan, self._totals[-1:], own)[0]
            calls.append(Call(moves.apply_each, state, table, own, table.scratch()))
        # The abilities come last, so that the trials start from their likelihood.
        self._evaluations = []
        for d, side in enumerate(sweep.abilities):
            update, evaluate = self._update(
                side, plans[n_others + d], self._totals[d:], d=d
            )
            calls += update
            self._evaluations.append(evaluate)
        for table in sweep.ridges:
            calls += moves.calls(table, state, streams)
        turns = [Turn(calls)]
        if phase != CLIMBING:  # far from the posterior, a spread could collapse
            turns += [Turn(moves.calls(x, state, streams)) for x in sweep.centred]
            if self._correlated:
                turns.append(Turn(correlations.calls(self._correlated, state, streams)))
            turns += self._trial_turns(_RARELY[phase])
        self._program = Program(turns, state, self._clock)

    def log_likelihood(self) -> float:
        """That of the state, up to a constant."""
        for calls in self._evaluations:
            for call in calls:
                call()
        return self._totals[:-1].sum()

    def _update(
        self,
        side: Blocks,
        plan: Plan,
        total: np.ndarray,
        own: Any = None,
        d: Any = None,
    ) -> tuple[list[Call], list[Call]]:
        """Calls that update a side, and calls that only write its likelihood.

        Its numbers lie in the state, or in one of its ``own``. ``d`` is its dimension.
        """
        state = self.state if own is None else own
        table = self._room[: math.prod(side.table_shape)].reshape(side.table_shape)
        work = Work(side.side, side.cells, table, state, state[MEAN : WEIGHT + 1])
        calls, share = [], side.share(table, self.state)
        if self._correlated and d is not None:
            work = work._replace(prior=self._conditionals)
            given = state, self._correlated, d, work.prior
            calls.append(Call(correlations.write_conditionals, *given))
        n_steps = LANES * plan.n_steps[::LANES].sum()
        fill, noise = self._streams.noise(N_UNIFORM * n_steps, side.side.size * n_steps)
        update, evaluate = (
            Call(update_blocks, work, plan, noise, moving, self._phase, total)
            for moving in (1, 0)
        )
        calls += share, fill, update
        if own is None:
            calls += self.space.natural_calls(state, side.cells.entries)
        return calls, [share, evaluate]

    @functools.cached_property
    def _conditionals(self) -> np.ndarray:
        return np.zeros((2, self.space.width))

    def _trial_turns(self, rarely: int) -> Iterator[Turn]:
        for k, (trial, table) in enumerate(self.trials):
            scratch, n_moves = table.scratch(), len(table.jacobian)
            changed = table.effects.entry[table.effects.entry < self.space.width]
            steps = trial.centred_step(self.state), 3 if trial.stretches else np.inf
            each: list[Any] = [(table, which, scratch) for which in range(n_moves)]
            yield from self._turns(k, trials.move, each, changed, *steps, rarely, 1)
        if c := self._correlated:
            for d, lengthen in np.ndindex(c.size, 2):
                each = [(c, d, lengthen, c.scratch())]
                changed, steps = self.space.entries["ability"][:, d], (c.n**-0.5, 1.5)
                given = correlations.propose, each, changed, *steps, rarely, 2
                yield from self._turns((d, lengthen), *given)

    def _turns(
        self,
        key: Any,
        function: Callable[..., Any],
        each: list[Any],
        changed: np.ndarray,
        centred_step: float,
        longest: float,
        rarely: int,
        period: int,
    ) -> Iterator[Turn]:
        """A trial's turns: ``function`` with ``each`` of the arguments, one a sweep."""
        first = min(2 * centred_step or 0.1, longest)
        own = self.steps.setdefault(key, np.array([first, longest, 0.0]))
        period *= len(each) * (1 if own[STEP] >= centred_step else rarely)
        after = list(self.space.natural_calls(self.state, changed))
        mask = np.zeros(self.space.width, bool)
        mask[changed] = True
        for side, evaluate in zip(self.sweep.abilities, self._evaluations, strict=True):
            after += evaluate if side.reads(mask) else []
        n_sides = len(self._evaluations)
        after.append(Call(trials.decide, self._buffers, n_sides, own, self._phase))
        fill, noise = self._streams.noise(2, 2 * self.space.columns("ability").shape[1])
        for turn, arguments in enumerate(each):
            given = Proposal(function), arguments, self.state, self._buffers, own, noise
            yield Turn([fill, Call(trials.propose, *given), *after], period, turn)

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
from irt_models.engines.kernels.conditionals import Work, write_likelihood
from irt_models.engines.kernels.lanes import LANES
from irt_models.engines.kernels.noise import Streams
from irt_models.engines.kernels.state import LEAN, MEAN, N_ROWS, SIGN, WEIGHT
from irt_models.engines.metropolis import correlations, moves, slides, trials, tuning
from irt_models.engines.metropolis.hyperpriors import guided, leanings
from irt_models.engines.metropolis.proposals import (
    ADAPTING,
    CLIMBING,
    N_UNIFORM,
    SAMPLING,
    Plan,
    update_blocks,
)
from irt_models.engines.metropolis.sweep import Program, Sweep, Turn
from irt_models.engines.metropolis.trials import CENTRED, STEP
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
# A prior's parameters and what they describe lean on each other (see proposals.NEWTON).
_OVERSHOOT = 1.6
# A trial that goes less far than its centred move adds little, and may be this rare.
_RAREST = {ADAPTING: 4, SAMPLING: 20}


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
        self._totals = buffer[:n_totals]
        self.state = buffer[n_totals:].reshape(N_ROWS, width)
        self.state[:] = self.space.state_at(self.space.start(rng), rng)
        changing = buffer[: math.ceil((n_totals + SIGN * width) / LANES) * LANES]
        self._buffers = changing, np.empty_like(changing)
        every = [*sweep.sides, *(side for side, _ in sweep.directions)]
        # A table is written before each use, so all can lie in one place.
        self._room = max((side.table() for side in every), key=np.size).ravel()
        self._correlated = correlations.correlated(self.space)
        self._conditionals = np.zeros((2, width))
        self.trials = list(sweep.trials)
        self.steps: dict[int, np.ndarray] = {}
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
        learns = n_sweeps >= _FEWEST_TO_LEARN_FROM
        seen: list[Any] = [0] * len(n_cells)
        moments = np.zeros((3, self.space.width))
        for stage, length in enumerate(np.diff(ends, prepend=0).tolist()):
            if learns and stage > 2:
                self._guide_trials(moments)
                self.follow(list(map(tuning.trial_plan, n_cells, seen)), ADAPTING)
            else:
                self._enter(ADAPTING if stage else CLIMBING)
            if learns and stage == 2:
                for side, plan in zip(self.sweep.sides, self.plans, strict=True):
                    self.state[LEAN, side.cells.entries] += tuning.leans(plan)
            moments *= _REMEMBERED * (stage > 2)
            for done in range(0, length, batch):
                count = min(batch, length - done)
                if self.trials:
                    for real in self.advance(count, 1):
                        moments += np.ones_like(real), real, real * real
                else:
                    self.advance(1, count)
                yield count
            for k, plan in enumerate(self.plans):
                seen[k] = _REMEMBERED * (stage > 2) * seen[k] + tuning.seen(
                    plan, plan.products
                )
                plan.products[:] = 0
        if learns:
            self._guide_trials(moments)
        sides = zip(n_cells, seen, self.plans, strict=True)
        ability, structure = (
            self.space.variables["ability"],
            self.space.problem.structure,
        )
        steady = not (ability.mean or ability.spread or structure.has_loadings)
        final = (tuning.final_plan(*side, self._most_steps, steady) for side in sides)
        self.follow(list(final if learns else self.plans))

    def _guide_trials(self, moments: np.ndarray) -> None:
        """Let the trials of priors carry things along as the warm-up suggests."""
        for k, (trial, _) in enumerate(self.sweep.trials):
            made = guided(self.space, trial, moments, self.sweep.offsetting)
            for side, plan in zip(self.sweep.sides, self.plans, strict=True):
                entries = side.cells.entries
                if len(entries) > 1 and np.isin(trial.described[:1], entries).any():
                    information = tuning.seen(plan, plan.information)
                    matrix = leanings(self.space, entries, information)
                    made = moves.together(made, made.through(matrix))
            self.trials[k] = trial, moves.tabulate(self.space, made)

    def follow(self, plans: Sequence[Plan], phase: int = SAMPLING) -> None:
        """Sweep by these plans from now on, one for each side."""
        sweep, state, streams = self.sweep, self.state, self._streams
        self.plans = plans
        self._to_evaluate: list[tuple[Call, Any]] = []
        vars(self).pop("_evaluations", None)
        calls = list(self.space.mixing_calls(state, streams))
        joint = moves.calls(sweep.joint, state, streams)
        for side, table in sweep.directions:
            own = np.zeros((N_ROWS, len(side.n_cells)))
            among = joint if sweep.is_joint(table.effects.entry) else calls
            among.append(Call(moves.write_priors, state, table, own))
            among += self._update(side, tuning.direction_plan(side.n_cells), own)
            among.append(Call(moves.apply_each, state, table, own, table.scratch()))
        # The abilities come last, so that the trials start from their likelihood.
        first = len(sweep.abilities) - len(plans)
        for d, (side, plan) in enumerate(zip(sweep.sides, plans, strict=True), first):
            calls += self._update(side, plan, state, max(d, -1))
            calls += self.space.natural_calls(state, side.cells.entries)
        self._always = [Turn(calls + moves.calls(sweep.ridges, state, streams))]
        if self._correlated:
            period = np.ones(1, np.int64)
            timing = Call(correlations.write_period, state, self._correlated, period)
            self._always[:0] = Turn([timing]), Turn(joint, period)
        self._enter(phase)

    def _slides(self, centred: list[Call]) -> Iterator[Turn]:
        """Each renews the guessing, so that a learned prior can take another step."""
        for side in self.sweep.sides:
            if slides.can_slide(side.side):
                share, work = self._work(side, self.state)
                is_learned = self.space.spreads[side.cells.entries[-1]].nnz > 0
                count = self._most_steps + 2 if is_learned else self._most_steps // 2
                rounds = slides.rounds(work, self._streams, count)
                calls = [call for each in rounds for call in each + centred]
                natural = self.space.natural_calls(self.state, side.cells.entries)
                yield Turn([share, *calls, *natural])

    def _enter(self, phase: int) -> None:
        self._phase[0], turns = phase, list(self._always)
        given = self.state, self._streams
        if phase != CLIMBING:  # far from the posterior, a spread could collapse
            relaxation = _OVERSHOOT if phase == SAMPLING else 1.0
            centred = moves.calls(self.sweep.centred, *given, relaxation)
            turns = [*self._slides(centred), *turns, Turn(centred)]
            if self._correlated:
                turns.append(Turn(correlations.calls(self._correlated, *given)))
            for k, each in enumerate(
                trials.attempts(self.space, self.state, self.trials)
            ):
                turns += self._turns(k, each, _RAREST[phase])
        self._program = Program(turns, self.state, self._clock)

    @functools.cached_property
    def _evaluations(self) -> list[list[Call]]:
        """For each of the abilities' sides, calls that only write its likelihood."""
        return [[share, Call(write_likelihood, *x)] for share, x in self._to_evaluate]

    def log_likelihood(self) -> float:
        """That of the state, up to a constant."""
        for calls in self._evaluations:
            for call in calls:
                call()
        return self._totals[:-1].sum()

    def _work(self, side: Blocks, state: np.ndarray) -> tuple[Call, Work]:
        """The call that writes a side's table, and what reads it."""
        table = self._room[: math.prod(side.table_shape)].reshape(side.table_shape)
        work = Work(side.side, side.cells, table, state, state[MEAN : WEIGHT + 1])
        return side.share(table, self.state), work

    def _update(
        self, side: Blocks, plan: Plan, state: np.ndarray, d: int = -1
    ) -> list[Call]:
        """Calls that update a side. ``d`` counts those of the abilities."""
        share, work = self._work(side, state)
        calls = [share]
        if self._correlated and d >= 0:
            work = work._replace(prior=self._conditionals)
            given = state, self._correlated, d, work.prior
            calls.append(Call(correlations.write_conditionals, *given))
        n_steps = LANES * plan.n_steps[::LANES].sum()
        fill, noise = self._streams.noise(N_UNIFORM * n_steps, side.side.size * n_steps)
        out = self._totals[d:]
        if d >= 0:
            self._to_evaluate.append((share, (work, plan.blocks, out)))
        return [*calls, fill, Call(update_blocks, work, plan, noise, self._phase, out)]

    def _turns(self, key: int, trial: trials.Attempts, rarest: int) -> Iterator[Turn]:
        """One of a trial's moves in each sweep, or fewer if they add little."""
        function, each, changed, centred, longest = trial
        way, step = self.rng.choice([-1, 1]), min(2 * centred or 0.1, longest)
        first = [way, 0, step, longest, centred]
        own = self.steps.setdefault(key, np.array(first, float))
        own[CENTRED] = min(own[CENTRED], centred)
        # A step's worth goes as its square, and the centred move's costs no pass.
        rarity = np.clip(4 * (own[CENTRED] / own[STEP]) ** 2, 1, rarest).astype(int)
        after = list(self.space.natural_calls(self.state, changed))
        mask = np.bincount(changed, minlength=self.space.width) > 0
        for side, evaluate in zip(self.sweep.abilities, self._evaluations, strict=True):
            after += evaluate * side.reads(mask)
        n_sides = len(self._evaluations)
        after.append(Call(trials.decide, self._buffers, n_sides, own, self._phase))
        fill, noise = self._streams.noise(2, 2 * n_sides)
        before = [fill, Call(trials.begin, self._buffers, own, noise)]
        for turn, arguments in enumerate(each):
            move = Call(function, self.state, own, noise, *arguments)
            yield Turn([*before, move, *after], len(each) * rarity, turn)

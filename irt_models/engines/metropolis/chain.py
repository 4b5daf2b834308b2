"""The tuned blocked Metropolis-Hastings sampler: a chain and its warm-up."""

import functools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from irt_models.engines.driver import run_chains
from irt_models.engines.kernels import state as states
from irt_models.engines.kernels.conditionals import make_table
from irt_models.engines.kernels.lanes import LANES
from irt_models.engines.kernels.sides import Items, Respondents
from irt_models.engines.kernels.state import DIFFICULTY, LOG_SLOPE, Layout, State
from irt_models.engines.metropolis import tuning
from irt_models.engines.metropolis.proposals import N_UNIFORM, Plan
from irt_models.engines.metropolis.sweep import Work, compile_sweeps
from irt_models.engines.run import Outcome, Settings
from irt_models.problem import Problem
from irt_models.stopping import StoppingRule

DEFAULT_TUNE = 200
# Shares of the warm-up: climbing, settling, and three rounds of learning. Newton's
# steps alone miss a skewed block's tail, so each round proposes from the last's draws.
_STAGES = (0.1, 0.1, 0.15, 0.25, 0.4)
_BATCH = 10  # sweeps between adaptations
_FEWEST_TO_LEARN_FROM = 60


def sample(problem: Problem, settings: Settings, rule: StoppingRule) -> Outcome:
    """Run the chains."""
    start = MetropolisChain.factory(problem, rule)
    return run_chains(start, problem, settings, rule, DEFAULT_TUNE)


def most_steps(problem: Problem, rule: StoppingRule | None) -> int:
    """A slow item's further steps do little for the abilities."""
    return 6 if rule is None or rule.checks_items(problem.dims) else 2


def sides_of(problem: Problem) -> tuple[Items, Respondents]:
    """The two sides, in the precision that the family allows."""
    single = problem.variant.family.single_precision
    return Items(problem.variant, single), Respondents(problem.variant, single)


class MetropolisChain:
    """One chain. Its pairs hold the items first, then the respondents."""

    @classmethod
    def factory(
        cls, problem: Problem, rule: StoppingRule | None = None
    ) -> Callable[[np.random.Generator], "MetropolisChain"]:
        """Prepare what the chains share, and return what starts one."""
        layouts = [
            states.make_layout(problem, s.dim, s.dtype) for s in sides_of(problem)
        ]
        return functools.partial(cls, problem, layouts, most_steps(problem, rule))

    def __init__(
        self,
        problem: Problem,
        layouts: Sequence[Layout],
        most_steps: int,
        rng: np.random.Generator,
    ) -> None:
        self._most_steps = most_steps
        self.target = target = states.make_target(problem)
        self.sides, self.layouts, self.rng = sides_of(problem), layouts, rng
        self.state = states.dispersed_start(problem, rng)
        self.stretch_step = 0.2
        self._sweeps = compile_sweeps(
            *self.sides, math.isfinite(target.ability_nu), target.spread_sigma > 0
        )
        self._item_rows = list(states.item_rows(problem.variant))
        self._n_cells = [np.diff(cells.start) for cells in layouts]
        self._tables = list(map(make_table, self.sides, layouts, problem.cells.shape))
        sizes = [side.size for side in self.sides]
        self.follow(list(map(tuning.first_plan, self._n_cells, sizes)))

    def follow(self, plans: Sequence[Plan]) -> None:
        """Update the blocks by these plans from now on."""
        self.plans = plans
        noise = [
            np.empty((plan.n_steps[::LANES].sum(), N_UNIFORM + side.size, LANES))
            for side, plan in zip(self.sides, plans, strict=True)
        ]
        self._work = list(map(Work, self.layouts, self._tables, plans, noise))

    def advance(self, n_draws: int, thin: int) -> State:
        """Return the next draws, ``thin`` sweeps apart."""
        return self.run(n_draws, thin, climbing=False)[0]

    def warm_up(self, n_sweeps: int, batch: int = _BATCH) -> Iterator[int]:
        """Climb to the posterior, learn its shape, then try the proposals.

        Yields the number of sweeps run since it last did.
        """
        ends = np.round(np.cumsum(_STAGES) * n_sweeps).astype(int)
        n_climbing, n_settling, *rounds = np.diff(ends, prepend=0).tolist()
        moments = [
            tuning.Moments(len(n_cells), side.size)
            for n_cells, side in zip(self._n_cells, self.sides, strict=True)
        ]
        learns = n_sweeps >= _FEWEST_TO_LEARN_FROM
        yield from self._adapt(n_climbing, batch, climbing=True)
        yield from self._adapt(n_settling, batch)
        for k, length in enumerate(rounds):
            if learns and k:
                self.follow(list(map(tuning.trial_plan, self._n_cells, moments)))
                for side in moments:
                    side.discount()
            yield from self._adapt(length, batch, moments)
        if learns:
            self.follow(
                [
                    tuning.final_plan(*side, self._most_steps)
                    for side in zip(self._n_cells, moments, self.plans, strict=True)
                ]
            )

    def _adapt(
        self,
        n_sweeps: int,
        batch: int,
        moments: Sequence[tuning.Moments] = (),
        climbing: bool = False,
    ) -> Iterator[int]:
        for done in range(0, n_sweeps, batch):
            count = min(batch, n_sweeps - done)
            record, acceptance = self.run(count, 1, climbing)
            self.stretch_step *= math.exp((acceptance - 0.4) * count / _BATCH)
            if moments:
                # The items' positions, as sides.Items defines them.
                centre = record.ability.mean(axis=1, keepdims=True)
                items = record.items
                items[:, DIFFICULTY] -= np.exp(items[:, LOG_SLOPE]) * centre
                moments[0].add(items[:, self._item_rows])
                moments[1].add(record.ability[:, np.newaxis])
            yield count

    def run(self, n_draws: int, thin: int, climbing: bool) -> tuple[State, float]:
        """The next draws, and the acceptance rate of the non-centred move."""
        state, record = self.state, states.empty_record(self.state, n_draws)
        trial = State(*map(np.empty_like, state[:3]), state.mixing)
        acceptance = self._sweeps(
            thin,
            self.target,
            *self._work,
            state,
            trial,
            self.stretch_step,
            climbing,
            record,
            self.rng,
        )
        return record, acceptance

"""The tuned blocked Metropolis-Hastings sampler: a chain of the plain model."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from irt_models.engines.driver import run_chains
from irt_models.engines.kernels import state as states
from irt_models.engines.kernels.conditionals import make_table
from irt_models.engines.kernels.lanes import LANES
from irt_models.engines.kernels.sides import Items, Respondents, Side
from irt_models.engines.kernels.state import DIFFICULTY, LOG_SLOPE, Layout, State
from irt_models.engines.metropolis.proposals import N_UNIFORM, Plan
from irt_models.engines.metropolis.sweep import Work, compile_sweeps
from irt_models.engines.metropolis.warm_up import BATCH, TunedChain, most_steps
from irt_models.engines.run import Outcome, Settings
from irt_models.engines.stopping import StoppingRule
from irt_models.model.problem import Problem

DEFAULT_TUNE = 200


def sample(problem: Problem, settings: Settings, rule: StoppingRule) -> Outcome:
    """Run the chains."""
    start = MetropolisChain.factory(problem, rule)
    return run_chains(start, problem, settings, rule, DEFAULT_TUNE)


def sides_of(problem: Problem) -> tuple[Items, Respondents]:
    """The two sides, in the precision that the family allows."""
    single = problem.variant.family.single_precision
    return Items(problem.variant, single), Respondents(problem.variant, single)


class MetropolisChain(TunedChain):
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
        self.problem = problem
        self.target = target = states.make_target(problem)
        self.items, self.respondents = sides_of(problem)
        self.sides: list[Side] = [self.items, self.respondents]
        self.layouts, self.rng = layouts, rng
        self.state = states.make_state(problem, states.start_values(problem, rng))
        self.stretch_step = 0.2
        self._sweeps = compile_sweeps(
            self.items,
            self.respondents,
            math.isfinite(target.ability_nu),
            target.spread_sigma > 0,
        )
        self._item_rows = list(states.item_rows(problem.variant))
        self._tables = list(map(make_table, self.sides, layouts, problem.cells.shape))
        n_cells = [np.diff(cells.start) for cells in layouts]
        super().__init__(n_cells, [side.size for side in self.sides], most_steps)

    def follow(self, plans: Sequence[Plan]) -> None:
        self.plans = plans
        noise = [
            np.empty((N_UNIFORM + side.size, plan.n_steps[::LANES].sum(), LANES))
            for side, plan in zip(self.sides, plans, strict=True)
        ]
        self._work = list(map(Work, self.layouts, self._tables, plans, noise))

    def advance(self, n_draws: int, thin: int) -> State:
        """Return the next draws, ``thin`` sweeps apart."""
        return self.run(n_draws, thin, climbing=False)[0]

    def draw(self, n_draws: int, thin: int) -> dict[str, np.ndarray]:
        return states.to_parameters(self.problem, self.advance(n_draws, thin))

    def adapt(self, n_sweeps: int, climbing: bool) -> list[np.ndarray]:
        record, acceptance = self.run(n_sweeps, 1, climbing)
        self.stretch_step *= math.exp((acceptance - 0.4) * n_sweeps / BATCH)
        # The items' positions, as sides.Items defines them.
        centre, items = record.ability.mean(axis=1, keepdims=True), record.items
        items[:, DIFFICULTY] -= np.exp(items[:, LOG_SLOPE]) * centre
        return [items[:, self._item_rows], record.ability[:, np.newaxis]]

    def run(self, n_draws: int, thin: int, climbing: bool) -> tuple[State, float]:
        """The next draws, and the acceptance rate of the non-centred move."""
        state, record = self.state, states.empty_record(self.state, n_draws)
        trial = State._make([*map(np.empty_like, state[:3]), state.mixing])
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

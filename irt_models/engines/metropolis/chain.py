"""The tuned blocked Metropolis-Hastings sampler: a chain and its warm-up."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from irt_models.engines.driver import run_chains
from irt_models.engines.kernels.state import (
    DIFFICULTY,
    LOG_SLOPE,
    Layout,
    State,
    dispersed_start,
    empty_record,
    make_layout,
    make_target,
)
from irt_models.engines.metropolis import tuning
from irt_models.engines.metropolis.sweep import run_sweeps
from irt_models.engines.run import Outcome, Settings
from irt_models.problem import Problem
from irt_models.stopping import StoppingRule

DEFAULT_TUNE = 200
_BATCH = 10  # sweeps between adaptations
_FEWEST_TO_LEARN_FROM = 60


def sample(problem: Problem, settings: Settings, rule: StoppingRule) -> Outcome:
    """Run the chains."""
    return run_chains(chain_factory(problem), problem, settings, rule, DEFAULT_TUNE)


def chain_factory(
    problem: Problem,
) -> Callable[[np.random.Generator], "MetropolisChain"]:
    """Prepare what the chains share, and return what starts one."""
    layouts = make_layout(problem, "item"), make_layout(problem, "respondent")
    return lambda rng: MetropolisChain(problem, layouts, rng)


class MetropolisChain:
    """One chain. Its pairs hold the items first, then the respondents."""

    def __init__(
        self, problem: Problem, layouts: tuple[Layout, Layout], rng: np.random.Generator
    ) -> None:
        self.target = make_target(problem)
        self.layouts = layouts
        self.rng = rng
        self.state = dispersed_start(problem, rng)
        n, m = problem.cells.shape
        self.tunings = tuning.initial_tuning(m), tuning.initial_tuning(n)
        self.stretch_step = 0.2

    def advance(self, n_draws: int, thin: int) -> State:
        """Return the next draws, ``thin`` sweeps apart."""
        return self._run(n_draws, thin, climbing=False)[0]

    def warm_up(self, n_sweeps: int, batch: int = _BATCH) -> Iterator[int]:
        """Climb to the posterior, learn its shape, then try the proposals.

        Yields the number of sweeps run since it last did.
        """
        n_climbing, n_settling, n_learning = (
            round(share * n_sweeps) for share in (0.1, 0.1, 0.35)
        )
        n_trying = n_sweeps - n_climbing - n_settling - n_learning
        moments = (
            tuning.Moments(len(self.state.items), self.target.n_item_parameters),
            tuning.Moments(len(self.state.ability), 1),
        )
        learns = n_sweeps >= _FEWEST_TO_LEARN_FROM
        yield from self._adapt(n_climbing, batch, climbing=True)
        yield from self._adapt(n_settling, batch)
        yield from self._adapt(n_learning, batch, moments)
        if learns:
            self.tunings = (
                tuning.trial_tuning(moments[0]),
                tuning.trial_tuning(moments[1]),
            )
        yield from self._adapt(n_trying, batch, moments)
        if learns:
            items, respondents = map(tuning.final_tuning, self.tunings, moments)
            self.tunings = items, respondents

    def _adapt(
        self,
        n_sweeps: int,
        batch: int,
        moments: tuple[tuning.Moments, tuning.Moments] | None = None,
        climbing: bool = False,
    ) -> Iterator[int]:
        for done in range(0, n_sweeps, batch):
            count = min(batch, n_sweeps - done)
            record, acceptance = self._run(count, 1, climbing)
            self.stretch_step *= math.exp((acceptance - 0.4) * count / _BATCH)
            if moments is not None:
                # The items' positions, as conditionals.py defines them.
                centre = record.ability.mean(axis=1, keepdims=True)
                items = record.items
                items[..., DIFFICULTY] -= np.exp(items[..., LOG_SLOPE]) * centre
                moments[0].add(items[..., : self.target.n_item_parameters])
                moments[1].add(record.ability[..., np.newaxis])
            yield count

    def _run(self, n_rows: int, thin: int, climbing: bool) -> tuple[State, float]:
        record = empty_record(self.state, n_rows)
        acceptance = run_sweeps(
            thin,
            self.target,
            self.layouts,
            self.tunings,
            self.state,
            self.stretch_step,
            climbing,
            record,
            self.rng,
        )
        return record, acceptance

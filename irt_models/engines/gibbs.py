"""Chen and Ahn's Model 2: Gibbs sampling with latent normal responses.

The paper's item means M_j are integrated out of the prior (see ``PRESETS``), so their
step is not needed. The ridge moves leave every predictor as it was, and so stay exact.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from irt_models.engines.driver import run_chains
from irt_models.engines.kernels import state as states
from irt_models.engines.kernels.compiled import inlined, kernel
from irt_models.engines.kernels.state import (
    DIFFICULTY,
    LOG_SLOPE,
    THIRD_PARAMETER,
    Layout,
    State,
    Target,
    store,
)
from irt_models.engines.metropolis.ridges import (
    rescale,
    shift,
    update_mixing,
    update_spread,
)
from irt_models.engines.run import Outcome, Settings
from irt_models.problem import Problem
from irt_models.stopping import StoppingRule

DEFAULT_TUNE = 1000
_BATCH = 10


def sample(problem: Problem, settings: Settings, rule: StoppingRule) -> Outcome:
    """Run the chains."""
    return run_chains(chain_factory(problem), problem, settings, rule, DEFAULT_TUNE)


def chain_factory(problem: Problem) -> Callable[[np.random.Generator], "GibbsChain"]:
    """Prepare what the chains share, and return what starts one."""
    by_item = states.make_layout(problem, "item")
    return lambda rng: GibbsChain(problem, by_item, rng)


class GibbsChain:
    """One chain; there is nothing to adapt."""

    def __init__(
        self, problem: Problem, by_item: Layout, rng: np.random.Generator
    ) -> None:
        self.target = states.make_target(problem)
        self.by_item = by_item
        self.rng = rng
        self.state = states.dispersed_start(problem, rng)
        self.latent = np.empty(len(by_item.other))

    def advance(self, n_draws: int, thin: int) -> State:
        """Return the next draws, ``thin`` sweeps apart."""
        record = states.empty_record(self.state, n_draws)
        run_sweeps(
            thin, self.target, self.by_item, self.state, self.latent, record, self.rng
        )
        return record

    def warm_up(self, n_sweeps: int) -> Iterator[int]:
        """Run and discard sweeps, and yield how many."""
        for done in range(0, n_sweeps, _BATCH):
            count = min(_BATCH, n_sweeps - done)
            self.advance(1, count)
            yield count


@kernel
def normal_excess(bound: float, rng: np.random.Generator) -> float:
    """z - bound, for a standard normal z that exceeds ``bound``; safe in the tail."""
    if bound < 0.3:
        while True:
            excess = rng.standard_normal() - bound
            if excess > 0:
                return excess
    # Rejection from the best exponential (Robert 1995). A NaN bound returns NaN.
    rate = (bound + math.sqrt(bound * bound + 4)) / 2
    while True:
        excess = rng.standard_exponential() / rate
        if not rng.standard_exponential() < (bound + excess - rate) ** 2 / 2:
            return excess


@inlined
def _latent_when_right(eta: float, guess: float, rng: np.random.Generator) -> float:
    """Z given a right answer. W is [Z >= 0], so a negative Z is a lucky guess."""
    if eta > -0.3:
        while True:
            z = eta + rng.standard_normal()
            if z > 0 or (guess > 0 and rng.random() < guess):
                return z
    if guess > 0:
        known = math.erfc(-eta / math.sqrt(2)) / 2
        if rng.random() * (guess + (1 - guess) * known) >= known:
            return -normal_excess(eta, rng)
    return normal_excess(-eta, rng)


@kernel
def update_latents_and_abilities(
    target: Target,
    cells: Layout,
    state: State,
    latent: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Steps 1 to 3 of the paper, and its step 6, which needs only W."""
    n, guesses = len(state.ability), target.n_item_parameters == 3
    precision, pull = np.empty(n), np.empty(n)
    for i in range(n):
        precision[i] = state.mixing[i] / (target.ability_sigma * state.spread[0]) ** 2
        pull[i] = precision[i] * target.ability_mu
    for j in range(len(state.items)):
        difficulty, slope = (
            state.items[j, DIFFICULTY],
            math.exp(state.items[j, LOG_SLOPE]),
        )
        guess = 1 / (1 + math.exp(-state.items[j, THIRD_PARAMETER])) if guesses else 0.0
        n_lucky = n_wrong = 0
        for k in range(np.uint64(cells.start[j]), np.uint64(cells.start[j + 1])):
            i = cells.other[k]
            eta = slope * state.ability[i] - difficulty
            if cells.response[0, k] > 0:
                latent[k] = _latent_when_right(eta, guess, rng)
                n_lucky += latent[k] < 0
            else:
                latent[k] = -normal_excess(eta, rng)
                n_wrong += 1
            precision[i] += slope * slope
            pull[i] += slope * (latent[k] + difficulty)
        if guesses:
            # The logit of a Beta variate is the log of a ratio of Gamma variates.
            lucky = rng.standard_gamma(target.third_first + n_lucky)
            unlucky = rng.standard_gamma(target.third_second + n_wrong)
            state.items[j, THIRD_PARAMETER] = math.log(lucky / unlucky)
    for i in range(n):
        noise = rng.standard_normal() / math.sqrt(precision[i])
        state.ability[i] = pull[i] / precision[i] + noise


@kernel
def update_items(
    target: Target,
    cells: Layout,
    state: State,
    latent: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Step 4: regress each item's Z on (ability, -1), with a positive slope."""
    for j in range(len(state.items)):
        sx = sxx = sz = sxz = 0.0
        for k in range(np.uint64(cells.start[j]), np.uint64(cells.start[j + 1])):
            x = state.ability[cells.other[k]]
            sx += x
            sxx += x * x
            sz += latent[k]
            sxz += x * latent[k]
        precision = cells.start[j + 1] - cells.start[j] + target.difficulty_sigma**-2
        pull = target.difficulty_mu[j] / target.difficulty_sigma**2 - sz
        slope = 1.0
        if target.n_item_parameters > 1:
            # The discrimination's marginal, then the difficulty given it.
            marginal = sxx + target.slope_sigma**-2 - sx * sx / precision
            mean = sxz + target.slope_mu / target.slope_sigma**2 + sx * pull / precision
            root = math.sqrt(marginal)
            slope = normal_excess(-mean / root, rng) / root
            state.items[j, LOG_SLOPE] = math.log(slope)
        noise = rng.standard_normal() / math.sqrt(precision)
        state.items[j, DIFFICULTY] = (pull + slope * sx) / precision + noise


@kernel
def run_sweeps(
    n_sweeps: int,
    target: Target,
    by_item: Layout,
    state: State,
    latent: np.ndarray,
    record: State,
    rng: np.random.Generator,
) -> None:
    """Run ``n_sweeps`` for each row of ``record``, and store the state there."""
    for row in range(len(record.ability)):
        for _ in range(n_sweeps):
            update_mixing(target, state, rng)
            update_latents_and_abilities(target, by_item, state, latent, rng)
            update_items(target, by_item, state, latent, rng)
            update_spread(target, state, rng)
            shift(target, state, rng)
            rescale(target, state, rng)
        store(state, record, row)

"""The paper's sweep: latent normal responses make every conditional conjugate.

The paper's item means M_j are integrated out of the prior (see ``PRESETS``), so their
step is not needed.
"""

import math

import numpy as np

from irt_models.engines.kernels.compiled import inlined, kernel
from irt_models.engines.kernels.state import (
    DIFFICULTY,
    FIRST,
    FIRST_OWN,
    LOG_SLOPE,
    SECOND,
    Layout,
    State,
    Target,
)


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
    n, guesses = len(state.ability), len(state.items) > FIRST_OWN
    precision, pull = np.empty(n), np.empty(n)
    for i in range(n):
        precision[i] = state.mixing[i] / (target.ability_sigma * state.spread[0]) ** 2
        pull[i] = precision[i] * target.ability_mu
    for j in range(len(target.difficulty_mu)):
        difficulty, slope = (
            state.items[DIFFICULTY, j],
            math.exp(state.items[LOG_SLOPE, j]),
        )
        guess = 1 / (1 + math.exp(-state.items[FIRST_OWN, j])) if guesses else 0.0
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
            lucky = rng.standard_gamma(target.item_priors[FIRST_OWN, FIRST] + n_lucky)
            unlucky = rng.standard_gamma(
                target.item_priors[FIRST_OWN, SECOND] + n_wrong
            )
            state.items[FIRST_OWN, j] = math.log(lucky / unlucky)
    for i in range(n):
        noise = rng.standard_normal() / math.sqrt(precision[i])
        state.ability[i] = pull[i] / precision[i] + noise


@kernel
def update_items(
    target: Target,
    cells: Layout,
    state: State,
    latent: np.ndarray,
    discriminates: bool,
    rng: np.random.Generator,
) -> None:
    """Step 4: regress each item's Z on (ability, -1), with a positive slope."""
    difficulty_precision = 1 / target.item_priors[DIFFICULTY, SECOND] ** 2
    slope_mu = target.item_priors[LOG_SLOPE, FIRST]
    slope_precision = 1 / target.item_priors[LOG_SLOPE, SECOND] ** 2
    for j in range(len(target.difficulty_mu)):
        sx = sxx = sz = sxz = 0.0
        for k in range(np.uint64(cells.start[j]), np.uint64(cells.start[j + 1])):
            x = state.ability[cells.other[k]]
            sx += x
            sxx += x * x
            sz += latent[k]
            sxz += x * latent[k]
        precision = cells.start[j + 1] - cells.start[j] + difficulty_precision
        pull = target.difficulty_mu[j] * difficulty_precision - sz
        slope = 1.0
        if discriminates:
            # The discrimination's marginal, then the difficulty given it.
            marginal = sxx + slope_precision - sx * sx / precision
            mean = sxz + slope_mu * slope_precision + sx * pull / precision
            root = math.sqrt(marginal)
            slope = normal_excess(-mean / root, rng) / root
            state.items[LOG_SLOPE, j] = math.log(slope)
        noise = rng.standard_normal() / math.sqrt(precision)
        state.items[DIFFICULTY, j] = (pull + slope * sx) / precision + noise

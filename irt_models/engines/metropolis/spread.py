"""Moves for the abilities' prior: its heavy tails, and a learned spread."""

import math

import numpy as np

from irt_models.engines.kernels.compiled import inlined
from irt_models.engines.kernels.state import (
    DIFFICULTY,
    LOG_SLOPE,
    SECOND,
    State,
    Target,
)
from irt_models.engines.metropolis.ridges import N_STEPS, ability_sums, spread_log_prior


@inlined
def update_mixing(target: Target, state: State, rng: np.random.Generator) -> None:
    """Draw the latent precisions of Student's t abilities from their conditional."""
    nu = target.ability_nu
    for i, ability in enumerate(state.ability):
        z = (ability - target.ability_mu) / (target.ability_sigma * state.spread[0])
        state.mixing[i] = rng.standard_gamma((nu + 1) / 2) * 2 / (nu + z * z)


@inlined
def update_spread(target: Target, state: State, rng: np.random.Generator) -> None:
    """The centred move: random-walk steps on log spread, with the abilities held."""
    n, mu, start = len(state.ability), target.ability_mu, state.spread[0]
    s0, s1, s2 = ability_sums(target, state)
    squares = s2 - 2 * mu * s1 + mu * mu * s0
    u, current = 0.0, spread_log_prior(target, start) - squares / 2
    for _ in range(N_STEPS):
        v = u + 2.4 / math.sqrt(2 * n) * rng.standard_normal()
        k = math.exp(v)
        value = spread_log_prior(target, k * start) - n * v - squares / (2 * k * k)
        if rng.random() < math.exp(value - current):
            u, current = v, value
    state.spread[0] = start * math.exp(u)


@inlined
def copy_state(source: State, to: State) -> None:
    """Copy a position; the two share their ``mixing``."""
    for i in range(len(source.ability)):
        to.ability[i] = source.ability[i]
    for row in range(source.items.shape[0]):
        for j in range(source.items.shape[1]):
            to.items[row, j] = source.items[row, j]
    to.spread[0] = source.spread[0]


@inlined
def stretch(
    target: Target, state: State, trial: State, step: float, rng: np.random.Generator
) -> float:
    """Propose the non-centred move: scale the spread and the abilities' deviations.

    Where respondents are alike, the spread and the abilities form a funnel that the
    centred move descends only slowly. Returns the log of the acceptance ratio, less
    the change in the respondents' log-densities.
    """
    # A range of step sizes: the funnel's neck takes longer ones than its mouth.
    k = math.exp(step * math.exp(rng.random() * 1.4 - 0.7) * rng.standard_normal())
    copy_state(state, trial)
    trial.spread[0] *= k
    # The Jacobian k^n cancels the change in the ability prior's constant.
    gain = spread_log_prior(target, trial.spread[0])
    gain -= spread_log_prior(target, state.spread[0])
    n, drift = len(state.ability), 0.0
    for i in range(n):
        change = (k - 1) * (state.ability[i] - target.ability_mu)
        trial.ability[i] += change
        drift += change / n
    # The difficulties follow the mean ability, so that the mean predictor stays.
    precision = 1 / target.item_priors[DIFFICULTY, SECOND] ** 2
    for j in range(len(target.difficulty_mu)):
        gap = state.items[DIFFICULTY, j] - target.difficulty_mu[j]
        change = math.exp(state.items[LOG_SLOPE, j]) * drift
        trial.items[DIFFICULTY, j] += change
        gain -= change * (gap + change / 2) * precision
    return gain

"""Moves that need the priors alone, and so cost nothing per cell.

The likelihood is the same at (ability + c, difficulty + discrimination * c) and at
(k * ability, discrimination / k). One block at a time crawls along those ridges; these
moves cross them in a step.
"""

import math

import numpy as np

from irt_models.engines.kernels.compiled import inlined
from irt_models.engines.kernels.state import (
    DIFFICULTY,
    FIRST,
    IS_NORMAL,
    LOG_SLOPE,
    SECOND,
    State,
    Target,
)

N_STEPS = 6  # Metropolis steps on one number, each of constant cost


@inlined
def ability_sums(target: Target, state: State) -> tuple[float, float, float]:
    """The sums of precision, precision * ability and precision * ability^2."""
    s0 = s1 = s2 = 0.0
    for i, ability in enumerate(state.ability):
        s0 += state.mixing[i]
        s1 += state.mixing[i] * ability
        s2 += state.mixing[i] * ability * ability
    unit = 1 / (target.ability_sigma * state.spread[0]) ** 2
    return s0 * unit, s1 * unit, s2 * unit


@inlined
def shift(target: Target, state: State, rng: np.random.Generator) -> None:
    """Draw c from its normal conditional."""
    precision, s1, _ = ability_sums(target, state)
    pull = precision * target.ability_mu - s1
    unit = 1 / target.item_priors[DIFFICULTY, SECOND] ** 2
    for j in range(len(target.difficulty_mu)):
        slope = math.exp(state.items[LOG_SLOPE, j])
        gap = state.items[DIFFICULTY, j] - target.difficulty_mu[j]
        precision += slope * slope * unit
        pull -= slope * gap * unit
    c = pull / precision + rng.standard_normal() / math.sqrt(precision)
    for i in range(len(state.ability)):
        state.ability[i] += c
    for j in range(len(target.difficulty_mu)):
        state.items[DIFFICULTY, j] += math.exp(state.items[LOG_SLOPE, j]) * c


@inlined
def spread_log_prior(target: Target, spread: float) -> float:
    """The half-normal prior, as a density of log spread."""
    return math.log(spread) - (spread / target.spread_sigma) ** 2 / 2


@inlined
def rescale(target: Target, state: State, rng: np.random.Generator) -> None:
    """Random-walk steps on u = log k. A learned spread is multiplied by k as well."""
    n, m, mu = len(state.ability), len(target.difficulty_mu), target.ability_mu
    slope_mu = target.item_priors[LOG_SLOPE, FIRST]
    slope_precision = 1 / target.item_priors[LOG_SLOPE, SECOND] ** 2
    is_lognormal = target.item_priors[LOG_SLOPE, IS_NORMAL] > 0
    learned = target.spread_sigma > 0
    s0, s1, s2 = ability_sums(target, state)
    t1 = t2 = 0.0  # sums of the quantity whose prior is normal, and of its square
    for j in range(m):
        x = state.items[LOG_SLOPE, j]
        x = x if is_lognormal else math.exp(x)
        t1 += x
        t2 += x * x
    # The step must be the same all along the ridge, so it ignores the position.
    step = 2.4 / math.sqrt((1 if learned else 2 * n) + m * (1 + slope_precision))

    u, current = 0.0, -math.inf
    for attempt in range(N_STEPS + 1):
        v = u + step * rng.standard_normal() if attempt else 0.0
        k = math.exp(v)
        squares = k * k * s2 - 2 * k * mu * s1 + mu * mu * s0
        jacobian = n * v
        if learned:
            value = spread_log_prior(target, k * state.spread[0])
            value += jacobian - n * v - squares / (2 * k * k)
        else:
            value = jacobian - squares / 2
        if is_lognormal:
            centre = v + slope_mu
            value -= (m * centre - 2 * t1) * centre * slope_precision / 2
        else:
            value -= (t2 / k - 2 * slope_mu * t1) / k * slope_precision / 2
            value -= m * v
        if rng.random() < math.exp(value - current):
            u, current = v, value

    k = math.exp(u)
    for i in range(n):
        state.ability[i] *= k
    for j in range(m):
        state.items[LOG_SLOPE, j] -= u
    if learned:
        state.spread[0] *= k

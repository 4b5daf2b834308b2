"""Moves that need the priors alone, and so cost nothing per cell.

The likelihood is the same at (ability + c, difficulty + discrimination * c) and at
(k * ability, discrimination / k). One block at a time crawls along those ridges; these
moves cross them in a step.
"""

import math

import numpy as np

from irt_models.engines.kernels.compiled import inlined, kernel
from irt_models.engines.kernels.state import DIFFICULTY, LOG_SLOPE, State, Target

_STEPS = 6  # Metropolis steps on one number, each of constant cost


@kernel
def update_mixing(target: Target, state: State, rng: np.random.Generator) -> None:
    """Draw the latent precisions of Student's t abilities from their conditional."""
    nu = target.ability_nu
    if math.isfinite(nu):
        for i, ability in enumerate(state.ability):
            z = (ability - target.ability_mu) / (target.ability_sigma * state.spread[0])
            state.mixing[i] = rng.standard_gamma((nu + 1) / 2) * 2 / (nu + z * z)


@inlined
def _ability_sums(target: Target, state: State) -> tuple[float, float, float]:
    """The sums of precision, precision * ability and precision * ability^2."""
    s0 = s1 = s2 = 0.0
    for i, ability in enumerate(state.ability):
        s0 += state.mixing[i]
        s1 += state.mixing[i] * ability
        s2 += state.mixing[i] * ability * ability
    unit = 1 / (target.ability_sigma * state.spread[0]) ** 2
    return s0 * unit, s1 * unit, s2 * unit


@kernel
def shift(target: Target, state: State, rng: np.random.Generator) -> None:
    """Draw c from its normal conditional."""
    precision, s1, _ = _ability_sums(target, state)
    pull = precision * target.ability_mu - s1
    slopes = np.empty(len(state.items))
    for j in range(len(slopes)):
        slopes[j] = math.exp(state.items[j, LOG_SLOPE])
        gap = state.items[j, DIFFICULTY] - target.difficulty_mu[j]
        precision += (slopes[j] / target.difficulty_sigma) ** 2
        pull -= slopes[j] * gap / target.difficulty_sigma**2
    c = pull / precision + rng.standard_normal() / math.sqrt(precision)
    for i in range(len(state.ability)):
        state.ability[i] += c
    for j in range(len(slopes)):
        state.items[j, DIFFICULTY] += slopes[j] * c


@inlined
def spread_log_prior(target: Target, spread: float) -> float:
    """The half-normal prior, as a density of log spread."""
    return math.log(spread) - (spread / target.spread_sigma) ** 2 / 2


@kernel
def rescale(target: Target, state: State, rng: np.random.Generator) -> None:
    """Random-walk steps on u = log k. A learned spread is multiplied by k as well."""
    if target.n_item_parameters < 2:
        return
    n, m, mu = len(state.ability), len(state.items), target.ability_mu
    learned = target.spread_sigma > 0
    s0, s1, s2 = _ability_sums(target, state)
    t1 = t2 = 0.0  # sums of the quantity whose prior is normal, and of its square
    for j in range(m):
        x = state.items[j, LOG_SLOPE]
        x = x if target.slope_is_lognormal else math.exp(x)
        t1 += x
        t2 += x * x
    # The step must be the same all along the ridge, so it ignores the position.
    step = 2.4 / math.sqrt((1 if learned else 2 * n) + m * (1 + target.slope_sigma**-2))

    u, current = 0.0, -math.inf
    for attempt in range(_STEPS + 1):
        v = u + step * rng.standard_normal() if attempt else 0.0
        k = math.exp(v)
        squares = k * k * s2 - 2 * k * mu * s1 + mu * mu * s0
        jacobian = n * v
        if learned:
            value = spread_log_prior(target, k * state.spread[0])
            value += jacobian - n * v - squares / (2 * k * k)
        else:
            value = jacobian - squares / 2
        if target.slope_is_lognormal:
            centre = v + target.slope_mu
            value -= (m * centre - 2 * t1) * centre / (2 * target.slope_sigma**2)
        else:
            value -= (
                (t2 / k - 2 * target.slope_mu * t1) / k / (2 * target.slope_sigma**2)
            )
            value -= m * v
        if rng.random() < math.exp(value - current):
            u, current = v, value

    k = math.exp(u)
    for i in range(n):
        state.ability[i] *= k
    for j in range(m):
        state.items[j, LOG_SLOPE] -= u
    if learned:
        state.spread[0] *= k


@kernel
def update_spread(target: Target, state: State, rng: np.random.Generator) -> None:
    """The centred move: random-walk steps on log spread, with the abilities held."""
    if target.spread_sigma == 0:
        return
    n, mu, start = len(state.ability), target.ability_mu, state.spread[0]
    s0, s1, s2 = _ability_sums(target, state)
    squares = s2 - 2 * mu * s1 + mu * mu * s0
    u, current = 0.0, spread_log_prior(target, start) - squares / 2
    for _ in range(_STEPS):
        v = u + 2.4 / math.sqrt(2 * n) * rng.standard_normal()
        k = math.exp(v)
        value = spread_log_prior(target, k * start) - n * v - squares / (2 * k * k)
        if rng.random() < math.exp(value - current):
            u, current = v, value
    state.spread[0] = start * math.exp(u)

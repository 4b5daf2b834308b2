"""The paper's sweep: latent normal responses make every conditional conjugate.

The paper's item means M_j are integrated out of the prior (see ``PRESETS``), so their
step is not needed.
"""

import math
from typing import NamedTuple

import numpy as np

from irt_models.engines.kernels.compiled import inlined, kernel
from irt_models.engines.kernels.state import MEAN, REAL, SIGN, WEIGHT


class Plain(NamedTuple):
    """Columns of a state with no structure. What the variant lacks has none."""

    ability: np.ndarray
    difficulty: np.ndarray
    discrimination: np.ndarray
    guessing: np.ndarray


class Answers(NamedTuple):
    """Item j has the cells from ``start[j]`` to ``start[j + 1]``."""

    start: np.ndarray
    respondent: np.ndarray
    right: np.ndarray


@inlined
def item_at(at: Plain, j: int) -> tuple[float, float, float]:
    """An item's difficulty, discrimination and guessing."""
    slope, guess = 1.0, 0.0
    if at.discrimination.size:
        slope = at.discrimination[SIGN, j] * math.exp(at.discrimination[REAL, j])
    if at.guessing.size:
        guess = 1 / (1 + math.exp(-at.guessing[REAL, j]))
    return at.difficulty[REAL, j], slope, guess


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
    at: Plain, cells: Answers, latent: np.ndarray, rng: np.random.Generator
) -> None:
    """Steps 1 to 3 of the paper, and its step 6, which needs only W."""
    ability = at.ability
    n = ability.shape[1]
    precision, pull = np.empty(n), np.empty(n)
    for i in range(n):
        precision[i] = ability[WEIGHT, i] ** 2
        pull[i] = precision[i] * ability[MEAN, i]
    for j in range(len(cells.start) - 1):
        difficulty, slope, guess = item_at(at, j)
        n_lucky = n_wrong = 0
        for k in range(np.uint64(cells.start[j]), np.uint64(cells.start[j + 1])):
            i = cells.respondent[k]
            eta = slope * ability[REAL, i] - difficulty
            if cells.right[k]:
                latent[k] = _latent_when_right(eta, guess, rng)
                n_lucky += latent[k] < 0
            else:
                latent[k] = -normal_excess(eta, rng)
                n_wrong += 1
            precision[i] += slope * slope
            pull[i] += slope * (latent[k] + difficulty)
        if at.guessing.size:
            # The logit of a Beta variate is the log of a ratio of Gamma variates.
            lucky = rng.standard_gamma(at.guessing[MEAN, j] + n_lucky)
            unlucky = rng.standard_gamma(at.guessing[WEIGHT, j] + n_wrong)
            at.guessing[REAL, j] = math.log(lucky / unlucky)
    for i in range(n):
        noise = rng.standard_normal() / math.sqrt(precision[i])
        ability[REAL, i] = pull[i] / precision[i] + noise


@kernel
def update_items(
    at: Plain, cells: Answers, latent: np.ndarray, rng: np.random.Generator
) -> None:
    """Step 4: regress each item's Z on (ability, -1), with a slope of known sign."""
    ability, difficulty, slopes, _ = at
    for j in range(len(cells.start) - 1):
        sx = sxx = sz = sxz = 0.0
        for k in range(np.uint64(cells.start[j]), np.uint64(cells.start[j + 1])):
            x = ability[REAL, cells.respondent[k]]
            sx += x
            sxx += x * x
            sz += latent[k]
            sxz += x * latent[k]
        precision = cells.start[j + 1] - cells.start[j] + difficulty[WEIGHT, j] ** 2
        pull = difficulty[MEAN, j] * difficulty[WEIGHT, j] ** 2 - sz
        slope = 1.0
        if slopes.size:
            # The discrimination's marginal, then the difficulty given it.
            marginal = sxx + slopes[WEIGHT, j] ** 2 - sx * sx / precision
            mean = (
                sxz + slopes[MEAN, j] * slopes[WEIGHT, j] ** 2 + sx * pull / precision
            )
            root = math.sqrt(marginal)
            size = normal_excess(-slopes[SIGN, j] * mean / root, rng) / root
            slope, slopes[REAL, j] = slopes[SIGN, j] * size, math.log(size)
        noise = rng.standard_normal() / math.sqrt(precision)
        difficulty[REAL, j] = (pull + slope * sx) / precision + noise

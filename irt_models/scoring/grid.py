"""One ability under any prior, drawn by inverting its distribution on a grid."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy.interpolate import CubicSpline

from irt_models.data.cells import Cells
from irt_models.model.families.base import Parameters
from irt_models.model.priors import Priors
from irt_models.scoring.bank import Bank, some_respondents
from irt_models.scoring.curves import Kinds

# Abilities whose density is below exp(-14) of the peak are left off the grid.
_NEGLIGIBLE = 14.0
_N_SCOUTS = 25
# Newcomers scored together; bounds the (respondent, grid point) arrays.
_BLOCK = 2_000

# From parameters shaped (point, asked item) to the log-likelihood (respondent, point).
Summed = Callable[[Parameters], np.ndarray]


def draw_on_grid(
    bank: Bank, answers: Cells, asked: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Abilities shaped (draw, respondent). ``asked`` holds every answered item."""
    priors, spread = bank.problem.priors, np.ones(bank.n_draws)
    if priors.ability_spread is not None:
        spread = bank.values.get("ability_spread", spread)
    prior = _AbilityPrior(priors, rng)
    ability = np.empty((bank.n_draws, len(answers.respondents)))
    for start in range(0, ability.shape[1], _BLOCK):
        block = slice(start, start + _BLOCK)
        summed = _summed(bank, some_respondents(answers, block), asked)
        for k in range(bank.n_draws):
            ability[k, block] = _draw_abilities(
                summed, bank.at_items(k, asked), prior, float(spread[k]), rng
            )
    return ability


def _summed(bank: Bank, answers: Cells, asked: np.ndarray) -> Summed:
    family, n = bank.family_of(answers), len(answers.respondents)
    place = np.zeros(len(answers.items), int)
    place[asked] = np.arange(len(asked))
    columns = place[answers.item_index]
    if answers.trials is None and not bank.problem.known:
        values = np.full((n, len(asked)), np.nan)
        values[answers.respondent_index, columns] = answers.response
        return family.summed_log_density(values)
    kinds = Kinds(family, answers, answers.respondent_index, n)
    own = columns[kinds.first]
    return lambda given: kinds.summed(
        kinds.log_density(
            {k: x if k == "ability" else x[own] for k, x in given.items()}
        )
    )


class _AbilityPrior:
    """The ability prior as a table, since a PyMC density is slow to call per draw.

    Positions u stand for centre + spread * scale * sinh(u): even near the centre and
    ever wider in the tails, so that one grid serves a normal and a Cauchy.
    """

    def __init__(self, priors: Priors, rng: np.random.Generator) -> None:
        sample = priors.ability.draw(4000, rng)
        low, self._centre, high = np.quantile(sample, [0.16, 0.5, 0.84])
        if priors.ability_spread is not None:  # it stretches the prior about mu
            self._centre = priors.ability.arguments.get("mu", 0.0)
        self._scale = high - low
        # Wide enough for answers that place someone far outside the fitted group.
        reach = np.arcsinh(5 * abs(sample - self._centre).max() / self._scale)
        self._positions = np.linspace(-reach, reach, 20_001)
        density = priors.ability.log_density(self.ability(self._positions, 1.0))
        possible = np.isfinite(density)
        self._positions = self._positions[possible]
        # cosh(u) is the Jacobian of the map.
        self._log_density = density[possible] + np.log(np.cosh(self._positions))
        self.scouts = np.linspace(self._positions[0], self._positions[-1], _N_SCOUTS)

    def ability(self, position: np.ndarray, spread: float) -> np.ndarray:
        return self._centre + spread * self._scale * np.sinh(position)

    def log_density(self, position: np.ndarray) -> np.ndarray:
        return np.interp(position, self._positions, self._log_density)


def _draw_abilities(
    summed: Summed,
    items: Parameters,
    prior: _AbilityPrior,
    spread: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """One ability for each newcomer, given one draw of the items."""

    def log_likelihood(position: np.ndarray) -> np.ndarray:
        return summed({**items, "ability": prior.ability(position, spread)[:, None]})

    scouts, steepest = prior.scouts, np.max(items.get("discrimination", 1.0), initial=0)
    height = log_likelihood(scouts) + prior.log_density(scouts)
    live = np.flatnonzero((height >= height.max(axis=1)[:, None] - _NEGLIGIBLE).any(0))
    ends = scouts[np.clip([live[0] - 1, live[-1] + 1], 0, len(scouts) - 1)]

    # However many items sharpen the posterior, the log-likelihood only bends on the
    # scale 1 / discrimination. So a spline through a few costly values is enough.
    width = np.ptp(prior.ability(ends, spread))
    knots = np.linspace(ends[0], ends[1], int(np.clip(width * steepest, 16, 100)))
    at_knots = log_likelihood(knots)
    spline = CubicSpline(prior.ability(knots, spread), at_knots, axis=1)

    # Three grid steps to the standard deviation of the sharpest posterior.
    height = at_knots + prior.log_density(knots)
    peak = height[:, 1:-1].argmax(axis=1)
    bend = -np.diff(height, n=2)[np.arange(len(peak)), peak]
    n_steps = int(np.clip(3 * len(knots) * np.sqrt(max(bend.max(), 0)), 128, 8192))
    step = np.ptp(ends) / n_steps
    grid = ends[0] + step * (np.arange(n_steps) + 0.5)
    height = spline(prior.ability(grid, spread)) + prior.log_density(grid)
    mass = np.exp(height - height.max(axis=1)[:, None]).cumsum(axis=1)
    chosen = (mass < rng.random((len(mass), 1)) * mass[:, -1:]).sum(axis=1)
    return prior.ability(grid[chosen] + step * (rng.random(len(mass)) - 0.5), spread)

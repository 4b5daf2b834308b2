"""Move the items with the abilities summed out on a grid.

Where few items tell respondents apart, the abilities follow whichever items are steep,
and hold them steep. Bagged trees have several such sets of items, and a chain that
updates one side at a time takes thousands of sweeps to pass from one to another.

The surrogate is the posterior with each ability's density interpolated linearly
between the grid's nodes, so that its integral is their sum. Reversible steps move the
items under that marginal, the abilities are drawn afresh, and the whole is accepted by
the ratio of the posterior to the surrogate (Liu 2001, section 9.4.3). So it is exact.
"""

import math
from collections.abc import Callable

import numpy as np

from irt_models.engines.gibbs.latents import Answers, Plain, item_at
from irt_models.engines.kernels.compiled import inlined, kernel
from irt_models.engines.kernels.state import MEAN, MIXING, REAL, SIGN, WEIGHT

_N_NODES, _REACH = 96, 5.0  # the grid reaches this many of the prior's sigma
_STEPS_AN_ITEM, _MOST_STEPS = 4, 120
_FLOOR = 1e-12  # keeps the surrogate's ratios within single precision
_TINY = np.float32(1e-24)  # a smaller density could turn subnormal, which is slow


def move(
    at: Plain,
    cells: Answers,
    log_likelihood: Callable[[], float],
    rng: np.random.Generator,
) -> bool:
    """Move the items and the abilities together; return whether that is accepted."""
    n_cells = np.diff(cells.start)
    n_right = np.diff(np.r_[0, cells.right.cumsum()][cells.start])
    # An item is picked as often as its rarer answer is given.
    odds = 2 * np.minimum(n_right, n_cells - n_right) + 0.1
    n_steps = min(_STEPS_AN_ITEM * len(odds), _MOST_STEPS)
    picked = rng.choice(len(odds), n_steps, p=odds / odds.sum())
    ability = at.ability
    z = np.linspace(-_REACH, _REACH, _N_NODES)
    nodes = ability[MEAN, 0] + z * ability[MIXING, 0] / ability[WEIGHT, 0]

    logs = np.outer(ability[MIXING] ** 2, -z * z / 2).astype(np.float32)
    _add_answers(logs, nodes, at, cells)
    peak = logs.max(axis=1)
    density = np.exp(np.maximum(logs - peak[:, None], np.log(_TINY)))
    log_scale = peak.astype(float)

    def excess() -> float:
        """log posterior - log surrogate, up to a constant."""
        place = (ability[REAL] - nodes[0]) / (nodes[1] - nodes[0])
        if not 0 <= place.min() <= place.max() < _N_NODES - 1:
            return math.nan
        rows, left, share = np.arange(len(place)), place.astype(int), place % 1
        height = density[rows, left] * (1 - share) + density[rows, left + 1] * share
        prior = -(((ability[REAL] - ability[MEAN]) * ability[WEIGHT]) ** 2) / 2
        return log_likelihood() + (prior - log_scale - np.log(height)).sum()

    before = excess()
    _walk(density, log_scale, nodes, at, cells, picked, rng)
    return -rng.standard_exponential() < excess() - before


@inlined
def _chances(
    out: np.ndarray, nodes: np.ndarray, beta: float, slope: float, guess: float
) -> None:
    """The chance of a wrong answer (row 0) and of a right one, at each node."""
    for q in range(len(nodes)):
        wrong = (1 - guess) * math.erfc((slope * nodes[q] - beta) / math.sqrt(2)) / 2
        out[0, q], out[1, q] = wrong + _FLOOR, 1 - wrong + _FLOOR


@kernel
def _add_answers(
    logs: np.ndarray, nodes: np.ndarray, at: Plain, cells: Answers
) -> None:
    table = np.empty((2, _N_NODES), np.float32)
    for j in range(len(cells.start) - 1):
        _chances(table, nodes, *item_at(at, j))
        for y in range(2):
            for q in range(_N_NODES):
                table[y, q] = math.log(table[y, q])
        for k in range(cells.start[j], cells.start[j + 1]):
            i, y = cells.respondent[k], cells.right[k]
            for q in range(_N_NODES):
                logs[i, q] += table[y, q]


@inlined
def _log_prior(at: Plain, j: int, beta: float, slope: float) -> float:
    """As a density of the slope and of beta / sqrt(1 + slope^2)."""
    a = (slope - at.discrimination[MEAN, j]) * at.discrimination[WEIGHT, j]
    b = (beta - at.difficulty[MEAN, j]) * at.difficulty[WEIGHT, j]
    jacobian = math.log1p(slope * slope) / 2
    return jacobian - (a * a + b * b) / 2


@kernel
def _walk(
    density: np.ndarray,
    log_scale: np.ndarray,
    nodes: np.ndarray,
    at: Plain,
    cells: Answers,
    picked: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Step the picked items, then draw the abilities; all under the surrogate."""
    n = len(density)
    mass, new_mass = np.empty(n), np.empty(n)
    for i in range(n):
        mass[i] = density[i].sum()
    old, ratio = (
        np.empty((2, _N_NODES), np.float32),
        np.empty((2, _N_NODES), np.float32),
    )
    for j in picked:
        beta, slope, guess = item_at(at, j)
        # The share of right answers follows beta / sqrt(1 + slope^2), so hold that.
        new_slope = abs(slope + 0.15 * 12 ** rng.random() * rng.standard_normal())
        new_slope *= at.discrimination[SIGN, j]
        place = beta / math.sqrt(1 + slope**2) + rng.standard_normal() / math.sqrt(n)
        new_beta = place * math.sqrt(1 + new_slope**2)
        _chances(old, nodes, beta, slope, guess)
        _chances(ratio, nodes, new_beta, new_slope, guess)
        for y in range(2):
            for q in range(_N_NODES):
                ratio[y, q] /= old[y, q]
        gain = _log_prior(at, j, new_beta, new_slope)
        gain -= _log_prior(at, j, beta, slope)
        product = 1.0
        for k in range(cells.start[j], cells.start[j + 1]):
            i, y = cells.respondent[k], cells.right[k]
            total = np.float32(0)
            for q in range(_N_NODES):
                total += density[i, q] * ratio[y, q]
            new_mass[i] = total
            product *= total / mass[i]
            if not 1e-200 < product < 1e200:
                gain, product = gain + math.log(product), 1.0
        if not -rng.standard_exponential() < gain + math.log(product):
            continue
        at.difficulty[REAL, j] = new_beta
        at.discrimination[REAL, j] = math.log(abs(new_slope))
        for k in range(cells.start[j], cells.start[j + 1]):
            i, y = cells.respondent[k], cells.right[k]
            mass[i], unit = new_mass[i], np.float32(1)
            if not 1e-3 < mass[i] < 1e3:
                log_scale[i] += math.log(mass[i])
                mass[i], unit = 1.0, np.float32(1 / mass[i])
            for q in range(_N_NODES):
                density[i, q] = max(density[i, q] * ratio[y, q] * unit, _TINY)
    for i in range(n):
        q, left = 0, mass[i] * rng.random() - density[i, 0]
        while left > 0 and q < _N_NODES - 1:
            q += 1
            left -= density[i, q]
        # The interpolant is a sum of triangles, one on each node.
        noise = rng.random() - rng.random()
        at.ability[REAL, i] = nodes[q] + noise * (nodes[1] - nodes[0])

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

import numpy as np

from irt_models.engines.kernels.compiled import inlined, kernel
from irt_models.engines.kernels.conditionals import block_terms
from irt_models.engines.kernels.sides import Respondents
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

_N_NODES, _REACH = 96, 5.0  # the grid reaches this many of the prior's sigma
_STEPS_AN_ITEM, _MOST_STEPS = 4, 120
_FLOOR = 1e-12  # keeps the surrogate's ratios within single precision
_TINY = np.float32(1e-24)  # a smaller density could turn subnormal, which is slow


def move(
    side: Respondents,
    target: Target,
    by_item: Layout,
    by_respondent: Layout,
    state: State,
    rng: np.random.Generator,
) -> None:
    """Propose new items and abilities together, and accept or refuse them all."""
    n_cells = np.diff(by_item.start)
    signs = np.r_[0, by_item.response[0].cumsum(dtype=float)][by_item.start]
    # An item is picked as often as its rarer answer is given.
    odds = n_cells - abs(np.diff(signs)) + 0.1
    n_steps = min(_STEPS_AN_ITEM * len(odds), _MOST_STEPS)
    picked = rng.choice(len(odds), n_steps, p=odds / odds.sum())
    sigma = target.ability_sigma * state.spread[0]
    z = np.linspace(-_REACH, _REACH, _N_NODES)
    nodes = target.ability_mu + sigma * z

    logs = np.outer(state.mixing, -z * z / 2).astype(np.float32)
    _add_answers(logs, nodes, by_respondent, state.items)
    peak = logs.max(axis=1)
    density = np.exp(np.maximum(logs - peak[:, None], np.log(_TINY)))
    log_scale = peak.astype(float)

    def excess(at: State) -> float:
        """log posterior - log surrogate, up to a constant."""
        place = (at.ability - nodes[0]) / (nodes[1] - nodes[0])
        if not 0 <= place.min() <= place.max() < _N_NODES - 1:
            return math.nan
        rows, left, share = np.arange(len(place)), place.astype(int), place % 1
        height = density[rows, left] * (1 - share) + density[rows, left + 1] * share
        exact = block_terms(side, target, by_respondent, at).value
        return float((exact - log_scale - np.log(height)).sum())

    before = excess(state)
    trial = state._replace(ability=state.ability.copy(), items=state.items.copy())
    _walk(density, log_scale, nodes, target, by_item, trial, picked, rng)
    if -rng.standard_exponential() < excess(trial) - before:
        state.ability[:], state.items[:] = trial.ability, trial.items


@inlined
def _chances(
    out: np.ndarray, nodes: np.ndarray, items: np.ndarray, j: int, beta: float, a: float
) -> None:
    """The chance of a wrong answer (row 0) and of a right one, at each node."""
    guess = 1 / (1 + math.exp(-items[FIRST_OWN, j])) if len(items) > FIRST_OWN else 0.0
    for q in range(len(nodes)):
        wrong = (1 - guess) * math.erfc((a * nodes[q] - beta) / math.sqrt(2)) / 2
        out[0, q], out[1, q] = wrong + _FLOOR, 1 - wrong + _FLOOR


@kernel
def _add_answers(
    logs: np.ndarray, nodes: np.ndarray, cells: Layout, items: np.ndarray
) -> None:
    table = np.empty((items.shape[1], 2, _N_NODES), np.float32)
    for j in range(len(table)):
        slope = math.exp(items[LOG_SLOPE, j])
        _chances(table[j], nodes, items, j, items[DIFFICULTY, j], slope)
        for y in range(2):
            for q in range(_N_NODES):
                table[j, y, q] = math.log(table[j, y, q])
    for i in range(len(logs)):
        for k in range(cells.start[i], cells.start[i + 1]):
            j, y = cells.other[k], int(cells.response[0, k] > 0)
            for q in range(_N_NODES):
                logs[i, q] += table[j, y, q]


@inlined
def _log_prior(target: Target, j: int, beta: float, slope: float) -> float:
    """As a density of the slope and of beta / sqrt(1 + slope^2)."""
    priors = target.item_priors
    a = (slope - priors[LOG_SLOPE, FIRST]) / priors[LOG_SLOPE, SECOND]
    b = (beta - target.difficulty_mu[j]) / priors[DIFFICULTY, SECOND]
    jacobian = math.log1p(slope * slope) / 2
    return jacobian - (a * a + b * b) / 2


@kernel
def _walk(
    density: np.ndarray,
    log_scale: np.ndarray,
    nodes: np.ndarray,
    target: Target,
    cells: Layout,
    state: State,
    picked: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Step the picked items, then draw the abilities; all under the surrogate."""
    n, items = len(density), state.items
    mass, new_mass = np.empty(n), np.empty(n)
    for i in range(n):
        mass[i] = density[i].sum()
    old, ratio = (
        np.empty((2, _N_NODES), np.float32),
        np.empty((2, _N_NODES), np.float32),
    )
    for j in picked:
        beta, slope = items[DIFFICULTY, j], math.exp(items[LOG_SLOPE, j])
        # The share of right answers follows beta / sqrt(1 + slope^2), so hold that.
        new_slope = abs(slope + 0.15 * 12 ** rng.random() * rng.standard_normal())
        place = beta / math.sqrt(1 + slope**2) + rng.standard_normal() / math.sqrt(n)
        new_beta = place * math.sqrt(1 + new_slope**2)
        _chances(old, nodes, items, j, beta, slope)
        _chances(ratio, nodes, items, j, new_beta, new_slope)
        for y in range(2):
            for q in range(_N_NODES):
                ratio[y, q] /= old[y, q]
        gain = _log_prior(target, j, new_beta, new_slope)
        gain -= _log_prior(target, j, beta, slope)
        product = 1.0
        for k in range(cells.start[j], cells.start[j + 1]):
            i, y = cells.other[k], int(cells.response[0, k] > 0)
            total = np.float32(0)
            for q in range(_N_NODES):
                total += density[i, q] * ratio[y, q]
            new_mass[i] = total
            product *= total / mass[i]
            if not 1e-200 < product < 1e200:
                gain, product = gain + math.log(product), 1.0
        if not -rng.standard_exponential() < gain + math.log(product):
            continue
        items[DIFFICULTY, j], items[LOG_SLOPE, j] = new_beta, math.log(new_slope)
        for k in range(cells.start[j], cells.start[j + 1]):
            i, y = cells.other[k], int(cells.response[0, k] > 0)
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
        state.ability[i] = nodes[q] + noise * (nodes[1] - nodes[0])

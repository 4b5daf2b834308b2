"""Log-density, gradient and information of each item and of each respondent.

Given the abilities the items are independent, and the other way round. Each such
*block* has a position of up to three numbers and one row of ``terms``.

An item's position is (difficulty - discrimination * centre, log discrimination, third
parameter), where ``centre`` is the mean ability. The change has Jacobian 1, and it
straightens the curved ridge that the first two form when the abilities are far from 0.
"""

import math

import numpy as np

from irt_models.engines.kernels import cell_terms as cell
from irt_models.engines.kernels.compiled import avoid_gathers, inlined, kernel
from irt_models.engines.kernels.link_table import log_link
from irt_models.engines.kernels.state import (
    DIFFICULTY,
    LOG_SLOPE,
    THIRD_PARAMETER,
    Layout,
    State,
    Target,
)

# The columns of terms: log-density, gradient, and the information's lower triangle.
VALUE, G0, G1, G2, I00, I10, I11, I20, I21, I22, N_TERMS = range(11)


@inlined
def _third_as_used(family: int, third: float) -> float:
    return third if family == cell.BETA else 1 / (1 + math.exp(-third))


@inlined
def _plain_item_sums(
    probit: bool,
    cells: Layout,
    j: int,
    ability: np.ndarray,
    slope: float,
    offset: float,
) -> tuple[float, float, float, float, float, float]:
    value = g = gx = w = wx = wxx = 0.0
    for k in range(np.uint64(cells.start[j]), np.uint64(cells.start[j + 1])):
        x, sign = ability[cells.other[k]], cells.response[0, k]
        log_chance, r, weight = log_link(probit, sign * (slope * x - offset))
        value += log_chance
        g += sign * r
        gx += sign * r * x
        w += weight
        wx += weight * x
        wxx += weight * x * x
    return value, g, gx, w, wx, wxx


@inlined
def _plain_respondent_sums(
    probit: bool, cells: Layout, i: int, items: np.ndarray, ability: float
) -> tuple[float, float, float]:
    value = g = w = 0.0
    for k in range(np.uint64(cells.start[i]), np.uint64(cells.start[i + 1])):
        j, sign = cells.other[k], cells.response[0, k]
        slope = items[j, LOG_SLOPE]
        eta = slope * ability - items[j, DIFFICULTY]
        log_chance, r, weight = log_link(probit, sign * eta)
        value += log_chance
        g += sign * r * slope
        w += weight * slope * slope
    return value, g, w


@kernel
def item_terms(
    target: Target,
    cells: Layout,
    state: State,
    blocks: np.ndarray,
    position: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Fill the rows ``blocks`` of ``terms`` for items at ``position``."""
    avoid_gathers()
    centre = state.ability.mean()
    ability = state.ability - centre
    work = np.zeros(cell.SCRATCH)
    for j in blocks:
        offset, log_slope, third = position[j, 0], position[j, 1], position[j, 2]
        slope = math.exp(log_slope)
        # Sums over cells; x is the centred ability and t the third parameter.
        value = g = gx = w = wx = wxx = gt = wt = wtx = wtt = 0.0
        if target.family == cell.PROBIT:
            value, g, gx, w, wx, wxx = _plain_item_sums(
                True, cells, j, ability, slope, offset
            )
        elif target.family == cell.LOGIT:
            value, g, gx, w, wx, wxx = _plain_item_sums(
                False, cells, j, ability, slope, offset
            )
        if target.family > cell.LOGIT or math.isnan(value):
            value = g = gx = w = wx = wxx = 0.0
            used = _third_as_used(target.family, third)
            for start in range(cells.start[j], cells.start[j + 1], cell.CHUNK):
                stop = min(start + cell.CHUNK, cells.start[j + 1])
                for k in range(stop - start):
                    x = ability[cells.other[np.uint64(start + k)]]
                    work[cell.FACTOR + k] = x
                    work[cell.ETA + k] = slope * x - offset
                    work[cell.THIRD + k] = used
                cell.fill_terms(target.family, cells.response, start, stop, work)
                for k in range(stop - start):
                    x = work[cell.FACTOR + k]
                    value += work[cell.VALUE + k]
                    g += work[cell.SLOPE + k]
                    gx += work[cell.SLOPE + k] * x
                    w += work[cell.WEIGHT + k]
                    wx += work[cell.WEIGHT + k] * x
                    wxx += work[cell.WEIGHT + k] * x * x
                    gt += work[cell.THIRD_SLOPE + k]
                    wt += work[cell.CROSS + k]
                    wtx += work[cell.CROSS + k] * x
                    wtt += work[cell.THIRD_WEIGHT + k]

        # Information is prior precision plus sum(w J J'), with J the gradient of eta.
        # Unlike the Hessian it is never indefinite.
        lean = slope * centre
        precision = 1 / target.difficulty_sigma**2
        gap = offset + lean - target.difficulty_mu[j]
        slope_prior = _slope_prior(target, log_slope, slope)
        third_prior = _third_prior(target, third)
        terms[j, VALUE] = (
            value - precision * gap * gap / 2 + slope_prior[0] + third_prior[0]
        )
        terms[j, G0] = -g - precision * gap
        terms[j, G1] = slope * gx - precision * gap * lean + slope_prior[1]
        terms[j, G2] = gt + third_prior[1]
        terms[j, I00] = w + precision
        terms[j, I10] = -slope * wx + precision * lean
        terms[j, I11] = slope * slope * wxx + precision * lean * lean + slope_prior[2]
        terms[j, I20] = -wt
        terms[j, I21] = slope * wtx
        terms[j, I22] = wtt + third_prior[2]


@inlined
def _slope_prior(
    target: Target, log_slope: float, slope: float
) -> tuple[float, float, float]:
    """Log-density, slope and information of the prior on log discrimination."""
    if target.n_item_parameters < 2:
        return 0.0, 0.0, 1.0
    precision = 1 / target.slope_sigma**2
    if target.slope_is_lognormal:
        gap = log_slope - target.slope_mu
        return -precision * gap * gap / 2, -precision * gap, precision
    gap = slope - target.slope_mu
    value = log_slope - precision * gap * gap / 2
    return value, 1 - precision * gap * slope, 1 + precision * slope * slope


@inlined
def _third_prior(target: Target, third: float) -> tuple[float, float, float]:
    """The same for log-precision, or for logit guessing."""
    if target.n_item_parameters < 3:
        return 0.0, 0.0, 1.0
    if target.family == cell.BETA:
        precision, gap = 1 / target.third_second**2, third - target.third_first
        return -precision * gap * gap / 2, -precision * gap, precision
    a, total = target.third_first, target.third_first + target.third_second
    odds = math.exp(third)
    guess = odds / (1 + odds)
    # The curvature vanishes as guessing nears 0; half that at the mode bounds the step.
    floor = a * target.third_second / total / 2
    value = a * third - total * math.log1p(odds)
    return value, a - total * guess, max(total * guess * (1 - guess), floor)


@kernel
def respondent_terms(
    target: Target,
    cells: Layout,
    state: State,
    blocks: np.ndarray,
    position: np.ndarray,
    terms: np.ndarray,
) -> None:
    """Fill VALUE, G0 and I00 of the rows ``blocks``, at abilities position[:, 0]."""
    avoid_gathers()
    items = np.zeros((len(state.items), 3))
    for j in range(len(items)):
        items[j, DIFFICULTY] = state.items[j, DIFFICULTY]
        items[j, LOG_SLOPE] = math.exp(state.items[j, LOG_SLOPE])
        if target.family > cell.LOGIT:
            third = state.items[j, THIRD_PARAMETER]
            items[j, THIRD_PARAMETER] = _third_as_used(target.family, third)
    unit_precision = 1 / (target.ability_sigma * state.spread[0]) ** 2
    work = np.zeros(cell.SCRATCH)
    for i in blocks:
        ability = position[i, 0]
        value = g = w = 0.0
        if target.family == cell.PROBIT:
            value, g, w = _plain_respondent_sums(True, cells, i, items, ability)
        elif target.family == cell.LOGIT:
            value, g, w = _plain_respondent_sums(False, cells, i, items, ability)
        if target.family > cell.LOGIT or math.isnan(value):
            value = g = w = 0.0
            for start in range(cells.start[i], cells.start[i + 1], cell.CHUNK):
                stop = min(start + cell.CHUNK, cells.start[i + 1])
                for k in range(stop - start):
                    item = cells.other[np.uint64(start + k)]
                    slope = items[item, LOG_SLOPE]
                    work[cell.FACTOR + k] = slope
                    work[cell.ETA + k] = slope * ability - items[item, DIFFICULTY]
                    work[cell.THIRD + k] = items[item, THIRD_PARAMETER]
                cell.fill_terms(target.family, cells.response, start, stop, work)
                for k in range(stop - start):
                    slope = work[cell.FACTOR + k]
                    value += work[cell.VALUE + k]
                    g += work[cell.SLOPE + k] * slope
                    w += work[cell.WEIGHT + k] * slope * slope
        precision, gap = state.mixing[i] * unit_precision, ability - target.ability_mu
        terms[i, VALUE] = value - precision * gap * gap / 2
        terms[i, G0] = g - precision * gap
        terms[i, I00] = w + precision

"""How much the items tell of an ability, alone and together."""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri

from diagnostics.draws import Parameters, group_means, spaced
from diagnostics.names import positions
from irt_models.interface import Fitted, keep_freed_memory

N_ABILITY_POINTS = 25
_LEVELS = (np.arange(N_ABILITY_POINTS) + 0.5) / N_ABILITY_POINTS


def ability_points(fit: Fitted) -> np.ndarray:
    """Equally likely abilities of the fitted, shaped (point, dimension, subset)."""
    subsets = fit.links.respondents
    points = np.full((len(_LEVELS), subsets.shape[1], subsets.max() + 1), np.nan)
    for code, subset in enumerate(subsets.T):
        found = pd.Series(fit.abilities[:, code]).groupby(subset).quantile(_LEVELS)
        points[:, code, : subset.max() + 1] = found.unstack().T
    return points


def item_draws(fit: Fitted, n_draws: int, items: np.ndarray | slice) -> Parameters:
    """What the family needs of some items, shaped (draw, item), and any "dif".

    Their one estimate stands for the draws if none were kept.
    """
    fit.check_likelihood("compute the items' curves from that model.")

    def of(name: str) -> np.ndarray:
        if fit.has_item_draws:
            return spaced(fit.draws(name)[:, items], n_draws)
        return fit.estimate(name).to_numpy()[np.newaxis, items]

    problem = fit.problem
    found = problem.at_items(
        {name: of(name) for name in problem.variant.item_parameters}
    )
    for name, values in problem.constants.items():
        found[name] = np.broadcast_to(values[items], found["difficulty"].shape)
    return found | ({"dif": of("dif")} if problem.design.group else {})


def information_draws(
    fit: Fitted,
    ability: np.ndarray,
    items: np.ndarray | slice = np.s_[:],
) -> Iterator[np.ndarray]:
    """Each item's information under a hundred draws, shaped (point, item).

    ``ability`` broadcasts to that shape. An item has its mean number of trials.
    """
    curves, cells = fit.problem.tabulated, fit.problem.cells
    draws = item_draws(fit, 100, items)
    constant, trials = fit.constant[items], None
    if cells.trials is not None:
        trials = group_means(cells.item_index, cells.trials, len(cells.items))
        trials = np.nan_to_num(trials, nan=1)[items]
    keep_freed_memory()
    for k in range(len(draws["difficulty"])):
        at = {name: values[k] for name, values in draws.items()}
        information = curves.information(at | {"ability": ability})
        yield np.where(
            constant, 0, information if trials is None else trials * information
        )


def item_information(fit: Fitted) -> np.ndarray:
    """Posterior mean information at ``ability_points``, shaped (point, item)."""
    codes = fit.problem.design.dimension.codes
    ability = ability_points(fit)[:, codes, fit.links.items]
    if fit.has_loadings:  # in any direction, abilities are nearly as their prior says
        ability = np.broadcast_to(ndtri(_LEVELS)[:, None], ability.shape)
    total, count = np.zeros(1), 0
    for information in information_draws(fit, ability):
        total, count = total + information, count + 1
    return total / count


def luck_spread(fit: Fitted) -> float:
    """The standard deviation of a respondent's luck in a cluster; 0 without any."""
    if not fit.problem.design.cluster:
        return 0.0
    return float(fit.estimate("cluster_spread"))


def despite_luck(information: np.ndarray, spread: float) -> np.ndarray:
    """What a cluster's summed information tells of the ability.

    Its items measure ability plus luck, so the luck's variance adds to their error.
    """
    return information / (1 + spread**2 * information)


def items_of_test(
    fit: Fitted, items: Iterable[Hashable] | None, dimension: Hashable
) -> np.ndarray:
    """The positions of the named items, or else of the answered ones, that measure a
    dimension and are in the largest subset among them.
    """
    names, subset = fit.cells.items, fit.links.items
    named = names[fit.links.asked] if items is None else items
    chosen = pd.unique(positions(names, named, "item"))
    chosen = chosen[(fit.items_of(dimension) & ~fit.constant)[chosen]]
    return chosen[subset[chosen] == subset[chosen].min(initial=len(names))]


def information_curves(
    fit: Fitted, grid: np.ndarray, items: np.ndarray, code: int
) -> np.ndarray:
    """What some items tell together of dimension ``code``, shaped (draw, grid).

    Other abilities that they load on are at 0, and known by these items and the prior.
    """
    spread, curves = luck_spread(fit), []
    clusters, axes = fit.problem.design.cluster.codes[items], fit.directions[items]
    others = np.diag(np.where(np.arange(axes.shape[1]) == code, 1e-12, 1))
    for each in information_draws(fit, np.outer(grid, axes[:, code]), items):
        if spread:
            totals = np.array([np.bincount(clusters, row) for row in each])
            each = despite_luck(totals, spread)
        if fit.has_loadings:
            joint = (axes.T * each[:, None]) @ axes + others
            each = 1 / np.linalg.inv(joint)[:, code, [code]]
        curves.append(each.sum(axis=1))
    return np.array(curves)

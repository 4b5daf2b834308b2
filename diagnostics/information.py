"""How much the items tell of an ability, alone and together."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from diagnostics import curves
from diagnostics.abilities import all_abilities
from diagnostics.draws import (
    Parameters,
    constant_items,
    estimate_of,
    flat_draws,
    group_means,
    has_item_draws,
    spaced,
)
from irt_models.engines.mixing import keep_freed_memory
from irt_models.model.edits import check_likelihood
from irt_models.model.hierarchy import CLUSTER_SPREAD, DIF
from irt_models.model.parts.parameters import ABILITY, DIFFICULTY
from irt_models.model.problem import Problem

N_ABILITY_POINTS = 25


def ability_points(result: xr.DataTree) -> np.ndarray:
    """Equally likely abilities of the fitted respondents, shaped (point, dimension)."""
    levels = (np.arange(N_ABILITY_POINTS) + 0.5) / N_ABILITY_POINTS
    return np.quantile(all_abilities(result), levels, axis=0)


def for_items(problem: Problem, values: np.ndarray) -> np.ndarray:
    """Values shaped (..., dimension), made to broadcast to (..., item)."""
    dimension = problem.design.dimension
    return values[..., dimension.codes] if dimension else values


def item_draws(
    result: xr.DataTree, problem: Problem, n_draws: int, items: np.ndarray | slice
) -> Parameters:
    """What the family needs of some items, shaped (draw, item), and any "dif".

    Their one estimate stands for the draws if none were kept.
    """
    check_likelihood(result, "compute the items' curves from that model.")

    def of(name: str) -> np.ndarray:
        if has_item_draws(result):
            return spaced(flat_draws(result, name)[:, items], n_draws)
        return estimate_of(result, name).to_numpy()[np.newaxis, items]

    found = problem.at_items(
        {name: of(name) for name in problem.variant.item_parameters}
    )
    for name, values in problem.constants.items():
        found[name] = np.broadcast_to(values[items], found[DIFFICULTY.name].shape)
    return found | ({DIF.name: of(DIF.name)} if problem.design.group else {})


def information_draws(
    result: xr.DataTree,
    problem: Problem,
    ability: np.ndarray,
    items: np.ndarray | slice = np.s_[:],
) -> Iterator[np.ndarray]:
    """Each item's information under a hundred draws, shaped (point, item).

    ``ability`` broadcasts to that shape. An item has its mean number of trials.
    """
    family, cells = problem.variant.family, problem.cells
    draws = item_draws(result, problem, 100, items)
    constant, trials = constant_items(result)[items], None
    if cells.trials is not None:
        trials = group_means(cells.item_index, cells.trials, len(cells.items))
        trials = np.nan_to_num(trials, nan=1)[items]
    keep_freed_memory()
    for k in range(len(draws[DIFFICULTY.name])):
        at = {name: values[k] for name, values in draws.items()}
        information = curves.information(family, at | {ABILITY.name: ability})
        yield np.where(
            constant, 0, information if trials is None else trials * information
        )


def item_information(result: xr.DataTree, problem: Problem) -> np.ndarray:
    """Posterior mean information at ``ability_points``, shaped (point, item)."""
    ability = for_items(problem, ability_points(result))
    total, count = np.zeros(1), 0
    for information in information_draws(result, problem, ability):
        total, count = total + information, count + 1
    return total / count


def luck_spread(result: xr.DataTree, problem: Problem) -> float:
    """The standard deviation of a respondent's luck in a cluster; 0 without any."""
    if not problem.design.cluster:
        return 0.0
    return float(estimate_of(result, CLUSTER_SPREAD.name))


def despite_luck(information: np.ndarray, spread: float) -> np.ndarray:
    """What a cluster's summed information tells of the ability.

    Its items measure ability plus luck, so the luck's variance adds to their error.
    """
    return information / (1 + spread**2 * information)


def summed_information(
    information: np.ndarray, clusters: np.ndarray, spread: float
) -> np.ndarray:
    """From (point, item) to what the items tell together, given each one's cluster."""
    if not spread:
        return information.sum(axis=1)
    totals = np.array([np.bincount(clusters, row) for row in information])
    return despite_luck(totals, spread).sum(axis=1)

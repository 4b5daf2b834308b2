"""Score fits on cells that their refits did not see."""

import json
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import irt_models
from diagnostics.draws import Seed, per_trial
from diagnostics.loo import Likelihood
from irt_models import Cells, DataWarning
from irt_models.exceptions import unspoken
from irt_models.interface import Fitted, Problem, thresholds_of


def cross_validate(
    fits: Mapping[Hashable, Fitted],
    orders: Mapping[Hashable, np.ndarray],
    folds: int,
    options: Mapping[str, Any],
    seed: Seed,
) -> tuple[np.ndarray, list[str]]:
    """Held-out scores shaped (fit, cell), on shared folds, and each fit's verdict.

    ``orders`` says where each cell of the first fit stands in each fit.
    """
    if edited := [name for name, fit in fits.items() if fit.result.attrs.get("edited")]:
        raise ValueError(
            f"{edited[0]!r} came from sample_model, and a refit would lose its edits; "
            "compare with method='loo'."
        )
    cells, rng = next(iter(fits.values())).problem.cells, np.random.default_rng(seed)
    fold = _deal(cells, folds, rng)
    options = {"seed": int(rng.integers(2**31)), **options}
    scores, statuses = [], []
    for name, fit in fits.items():
        elpd, status = _held_out(fit, fold[orders[name].argsort()], options)
        scores.append(elpd[orders[name]])
        statuses.append(status)
    return np.array(scores), statuses


def _deal(cells: Cells, folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each cell, with every item's cells spread evenly over the folds."""
    if folds > (size := len(cells.response)):
        raise ValueError(f"folds is {folds}, but there are {size} cells; lower folds.")
    by_item = np.lexsort((rng.random(size), cells.item_index))
    return by_item.argsort() % folds


def _held_out(
    fit: Fitted, fold: np.ndarray, options: Mapping[str, Any]
) -> tuple[np.ndarray, str]:
    """Each cell's log predictive density under a refit that did not see it."""
    problem, result = fit.problem, fit.result
    groups: Any = problem.structure.population or False  # no fold may find other forms
    settings = {
        "structure": replace(problem.structure, groups=groups),
        "fixed": _fixed_items(fit) if problem.fixed else None,
        "priors": problem.priors,
        "reverse": problem.reversed_items,
        "sampler": result.attrs["sampler"],
        "converge_on": json.loads(result.attrs["converge_on"]),
        "thresholds": thresholds_of(result),
        "progress": False,
        **options,
    }
    elpd, statuses = np.empty(len(fold)), set()
    for held in (fold == k for k in np.unique(fold)):
        with unspoken(DataWarning):  # the gaps are of our making
            cells = _with_room_for(held, problem)
            refit = irt_models.fit(cells.take(~held), problem.variant.name, **settings)
        statuses.add(refit.attrs["convergence"])
        elpd[held] = log_predictive_density(refit, cells.take(held))
    return elpd, min(statuses, key=["failed", "not-assessable", "passed"].index)


def _fixed_items(fit: Fitted) -> pd.DataFrame:
    """The table that the fit was given as ``fixed``."""
    table = pd.DataFrame(index=fit.cells.items)
    for name, x in fit.item_estimates.items():
        cuts = [f"{name}_{k + 1}" for k in range(x.shape[-1])]
        table[cuts if x.ndim > 1 else name] = x
    return table[fit.problem.held]


def _with_room_for(held: np.ndarray, problem: Problem) -> Cells:
    """The cells, with their levels listed if a refit would rule a held-out one out."""
    cells, family = problem.cells, problem.variant.family
    cells = family.for_refits(cells)
    constants = family.constants(cells.take(~held))
    least, most = replace(problem, constants=constants).bounds
    y, j = per_trial(cells, cells.response), cells.item_index
    if ((least[j] <= y) & (y <= most[j])).all():
        return cells
    levels = tuple(range(int(y.min()), int(y.max()) + 1))
    return replace(cells, response=y - levels[0], levels=levels)


def log_predictive_density(result: xr.DataTree, cells: Cells) -> np.ndarray:
    """That of each of some further cells, of the fit's own respondents and items."""
    fit = Fitted(result)
    problem = fit.problem
    if fit.has_draws("ability"):
        draws = fit.parameter_draws()
    else:
        draws = {
            n: fit.estimate(n).to_numpy()[None] for n in problem.variant.parameters
        }
    if problem.design.cluster:
        draws["cluster_spread"] = fit.draws("cluster_spread")
    return Likelihood(problem, draws, cells).log_mean()

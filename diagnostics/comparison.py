"""Which fit predicts unseen responses best."""

import json
import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import irt_models
from diagnostics.draws import (
    Seed,
    has_item_draws,
    parameter_draws,
    variant_of,
)
from diagnostics.loo import Likelihood, pointwise_loo
from irt_models.data.cells import Cells
from irt_models.exceptions import DataWarning, check_choice, check_count, unspoken
from irt_models.results import estimates, observed_cells
from irt_models.stopping import thresholds_of

# "auto" gives up on LOO when more than this share of a fit's cells is unreliable.
MAX_UNRELIABLE_SHARE = 0.01


def compare_variants(
    results: Mapping[Hashable, xr.DataTree] | Sequence[xr.DataTree],
    *,
    method: str = "auto",
    folds: int = 5,
    fit_options: Mapping[str, Any] | None = None,
    seed: Seed = 0,
) -> pd.DataFrame:
    """Rank fits of the same data by how well they predict unseen responses.

    Parameters
    ----------
    results : dict of DataTree, or list of DataTree
        Two or more fits; their variants, priors and samplers may differ. A list is
        named by variant.
    method : {"auto", "loo", "holdout"}
        "loo" uses :func:`pointwise_loo`, and warns of unreliable cells. "holdout"
        deals the cells into folds and refits each model without each fold. "auto"
        is "loo", but turns to "holdout", with a warning, when a fit lacks item
        draws or over 1% of its cells are unreliable.
    folds : int
        The number of folds, and so of refits per model.
    fit_options : dict, optional
        Passed to ``irt_models.fit`` for the refits, such as ``{"n_jobs": 4}``.
    seed : int, Generator or None
        Seeds the folds and the refits.

    Returns
    -------
    DataFrame indexed by name, best first
        ``elpd`` and its ``se``; ``elpd_diff``, the shortfall from the best, and its
        ``diff_se``; for LOO, the effective number of parameters ``p_loo`` and the
        count of ``unreliable`` cells; ``method``; and the ``convergence`` of the
        fit, or the worst of its refits. A shortfall under two ``diff_se`` is no
        evidence.

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 30, 10, difficulty=0, seed=0).responses
    >>> fits = [fit(responses, v, seed=0, progress=False) for v in ("1pno", "1pl")]
    >>> sorted(compare_variants(fits).index)
    ['1pl', '1pno']
    """
    check_choice("method", method, ("auto", "loo", "holdout"))
    check_count("folds", folds, 2)
    fits = _named(results)
    orders = _common_order(fits)
    loo = None if method == "holdout" else _try_loo(fits, insist=method == "loo")
    if loo is None:
        pointwise, statuses = _cross_validate(fits, folds, fit_options or {}, seed)
        p_loo = unreliable = [np.nan] * len(fits)
    else:
        pointwise = np.array([loo[n]["elpd"].to_numpy()[orders[n]] for n in fits])
        statuses = [result.attrs.get("convergence", "") for result in fits.values()]
        p_loo = [cells["p_loo"].sum() for cells in loo.values()]
        unreliable = [cells["unreliable"].sum() for cells in loo.values()]
    shortfall = pointwise[pointwise.sum(axis=1).argmax()] - pointwise
    root_n = np.sqrt(pointwise.shape[1])
    columns = {
        "elpd": pointwise.sum(axis=1),
        "se": root_n * pointwise.std(axis=1),
        "elpd_diff": shortfall.sum(axis=1),
        "diff_se": root_n * shortfall.std(axis=1),
        "p_loo": p_loo,
        "unreliable": unreliable,
        "method": "holdout" if loo is None else "loo",
        "convergence": statuses,
    }
    names = pd.Index(list(fits), name="model", tupleize_cols=False)
    return pd.DataFrame(columns, names).sort_values(
        "elpd", ascending=False, kind="stable"
    )


def _named(results: Any) -> dict[Hashable, xr.DataTree]:
    if isinstance(results, xr.DataTree) or len(results) < 2:
        raise ValueError("A comparison needs two or more fits; pass a list or a dict.")
    if isinstance(results, Mapping):
        return dict(results)
    names = [variant_of(result).name for result in results]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(
            f"Several fits are of variant {repeated[0]!r}; name them in a dict."
        )
    return dict(zip(names, results, strict=True))


def _common_order(fits: Mapping[Hashable, xr.DataTree]) -> dict[Hashable, np.ndarray]:
    """Where each cell of the first fit stands in each fit; other data are refused."""
    first_name, first_fit = next(iter(fits.items()))
    first, orders = observed_cells(first_fit), {}

    def keys(cells: Cells) -> pd.MultiIndex:
        return pd.MultiIndex.from_arrays(
            [cells.respondents[cells.respondent_index], cells.items[cells.item_index]]
        )

    for name, result in fits.items():
        cells = observed_cells(result)
        orders[name] = order = keys(cells).get_indexer(keys(first))
        if len(cells.response) != len(order) or (order < 0).any():
            difference = "they answer different cells"
        elif changed := (cells.response[order] != first.response).sum():
            difference = f"{changed:,} responses differ"
        else:
            continue
        raise ValueError(
            f"{first_name!r} and {name!r} were fitted to different data "
            f"({difference}), "
            "so their scores are not comparable; fit both to the same responses."
        )
    return orders


def _try_loo(
    fits: Mapping[Hashable, xr.DataTree], insist: bool
) -> dict[Hashable, pd.DataFrame] | None:
    """Each fit's pointwise LOO, or None where held-out cells should be used."""
    refitting = "comparing on held-out cells instead, which refits every model."
    lacking = [name for name, fit in fits.items() if not has_item_draws(fit)]
    if lacking and not insist:
        warnings.warn(f"{lacking[0]!r} has no item draws; {refitting}", stacklevel=3)
        return None
    loo = {}
    for name, result in fits.items():
        loo[name] = cells = pointwise_loo(result)
        unreliable = cells["unreliable"]
        problem = (
            f"LOO is unreliable for {unreliable.sum():,} of the {len(cells):,} cells "
            f"of {name!r} (Pareto k up to {cells['pareto_k'].max():.2f})"
        )
        if not insist and unreliable.mean() > MAX_UNRELIABLE_SHARE:
            warnings.warn(f"{problem}; {refitting}", stacklevel=3)
            return None
        if unreliable.any():
            warnings.warn(
                f"{problem}; confirm a close result with method='holdout'.",
                stacklevel=3,
            )
    return loo


def _cross_validate(
    fits: Mapping[Hashable, xr.DataTree],
    folds: int,
    options: Mapping[str, Any],
    seed: Seed,
) -> tuple[np.ndarray, list[str]]:
    """Held-out scores shaped (fit, cell), on shared folds, and each fit's verdict."""
    if edited := [name for name, fit in fits.items() if fit.attrs.get("edited")]:
        raise ValueError(
            f"{edited[0]!r} came from sample_model, and a refit would lose its edits; "
            "compare with method='loo'."
        )
    cells, rng = observed_cells(next(iter(fits.values()))), np.random.default_rng(seed)
    fold = _deal(cells, folds, rng)
    options = {"seed": int(rng.integers(2**31)), **options}
    scored = [_held_out(result, cells, fold, options) for result in fits.values()]
    return np.array([elpd for elpd, _ in scored]), [status for _, status in scored]


def _deal(cells: Cells, folds: int, rng: np.random.Generator) -> np.ndarray:
    """A fold for each cell, with every item's cells spread evenly over the folds."""
    if folds > (size := len(cells.response)):
        raise ValueError(f"folds is {folds}, but there are {size} cells; lower folds.")
    by_item = np.lexsort((rng.random(size), cells.item_index))
    return by_item.argsort() % folds


def _held_out(
    result: xr.DataTree, cells: Cells, fold: np.ndarray, options: Mapping[str, Any]
) -> tuple[np.ndarray, str]:
    """Each cell's log predictive density under a refit that did not see it."""
    settings = {
        "priors": irt_models.get_priors(result),
        "sampler": result.attrs["sampler"],
        "converge_on": json.loads(result.attrs["converge_on"]),
        "thresholds": thresholds_of(result),
        "progress": False,
        **options,
    }
    elpd, statuses = np.empty(len(fold)), set()
    for held in (fold == k for k in np.unique(fold)):
        seen = cells.take(~held)
        with unspoken(DataWarning):  # the gaps are of our making
            refit = irt_models.fit(seen, variant_of(result).name, **settings)
        statuses.add(refit.attrs["convergence"])
        if "posterior" in refit.children:
            draws = parameter_draws(refit)
        else:
            draws = {str(k): v.to_numpy()[None] for k, v in estimates(refit).items()}
        family = variant_of(refit).family
        elpd[held] = Likelihood(family, draws, cells.take(held)).log_mean()
    return elpd, min(statuses, key=["failed", "not-assessable", "passed"].index)

"""Which fit predicts unseen responses best."""

import json
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

import irt_models
from diagnostics.draws import (
    Parameters,
    Seed,
    as_given,
    at_cells,
    has_draws,
    parameter_draws,
    variant_of,
)
from irt_models import compat
from irt_models.data.cells import Cells
from irt_models.exceptions import DataWarning, check_choice, check_count
from irt_models.results import estimates, observed_cells
from irt_models.stopping import thresholds_of

# Log-likelihood values held at once: 8 MB, whatever the size of the data.
CHUNK_VALUES = 1_000_000
# "auto" gives up on LOO when more than this share of a fit's cells is unreliable.
MAX_UNRELIABLE_SHARE = 0.01
MIN_LOO_DRAWS = 100
# k ignores scale: it is often large for a response that is all but certain under every
# draw, where the weights are equal to many digits and cannot move the estimate.
MIN_P_LOO = 1e-3


def pointwise_loo(result: xr.DataTree) -> pd.DataFrame:
    """Estimate how well each response is predicted from all the others.

    This is PSIS-LOO (Vehtari, Gelman and Gabry 2017) with ArviZ's smoothing, at a
    relative efficiency of 1. Cells are taken in chunks, so the pointwise
    log-likelihood is never held whole.

    Parameters
    ----------
    result : DataTree
        A fit with draws of the item parameters.

    Returns
    -------
    DataFrame with a row per observed cell
        ``respondent``, ``item``, ``response``, ``elpd`` (log predictive density),
        ``p_loo`` (what leaving the cell out costs), ``pareto_k``, and ``unreliable``:
        k is above ``min(0.7, 1 - 1 / log10(draws))`` and ``p_loo`` above 0.001.

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 20, 10, seed=0).responses
    >>> cells = pointwise_loo(fit(responses, "1pno", seed=0, progress=False))
    >>> len(cells), bool((cells["elpd"] < 0).all())
    (200, True)
    """
    draws, cells = parameter_draws(result), observed_cells(result)
    n_draws = len(draws["ability"])
    if n_draws < MIN_LOO_DRAWS:
        raise ValueError(
            f"The fit has {n_draws} draws, too few for LOO; refit with at least "
            f"{MIN_LOO_DRAWS}."
        )
    parts = []
    for values in _log_likelihood_chunks(result, draws, cells):
        log_weights, k = _smooth(-values)
        elpd = logsumexp(values + log_weights, axis=1)
        parts.append((elpd, logsumexp(values, axis=1, b=1 / n_draws) - elpd, k))
    elpd, p_loo, k = np.concatenate(parts, axis=1)
    return pd.DataFrame(
        {
            "respondent": cells.respondents[cells.respondent_index],
            "item": cells.items[cells.item_index],
            "response": as_given(result, cells.response),
            "elpd": elpd,
            "p_loo": p_loo,
            "pareto_k": k,
            "unreliable": (k > min(0.7, 1 - 1 / np.log10(n_draws)))
            & (p_loo > MIN_P_LOO),
        }
    )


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
    lacking = [name for name, fit in fits.items() if not has_draws(fit, "difficulty")]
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


def _smooth(log_ratios: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """PSIS, but for cells so certain that all the draws weigh the same."""
    log_weights = np.full(log_ratios.shape, -np.log(log_ratios.shape[1]))
    k = np.full(len(log_ratios), -np.inf)
    varies = np.ptp(log_ratios, axis=1) > 1e-6
    if varies.any():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # overflow in the tail fit
            log_weights[varies], k[varies] = compat.psis_log_weights(log_ratios[varies])
    return log_weights, k


def _log_likelihood_chunks(
    result: xr.DataTree, draws: Parameters, cells: Cells
) -> Iterator[np.ndarray]:
    """The log-likelihood in blocks shaped (cell, draw)."""
    variant, step = variant_of(result), max(CHUNK_VALUES // len(draws["ability"]), 1)
    for start in range(0, len(cells.response), step):
        chosen = slice(start, start + step)
        parameters = at_cells(draws, cells, chosen)
        yield np.ascontiguousarray(
            variant.family.log_density(parameters, cells.response[chosen]).T
        )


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
        seen = _subset(cells, ~held)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DataWarning)  # the gaps are of our making
            refit = irt_models.fit(seen, variant_of(result).name, **settings)
        statuses.add(refit.attrs["convergence"])
        if "posterior" in refit.children:
            draws = parameter_draws(refit)
        else:
            draws = {str(k): v.to_numpy()[None] for k, v in estimates(refit).items()}
        chunks = _log_likelihood_chunks(refit, draws, _subset(cells, held))
        elpd[held] = np.concatenate(
            [logsumexp(values, axis=1, b=1 / values.shape[1]) for values in chunks]
        )
    return elpd, min(statuses, key=["failed", "not-assessable", "passed"].index)


def _subset(cells: Cells, chosen: np.ndarray) -> Cells:
    return replace(
        cells,
        respondent_index=cells.respondent_index[chosen],
        item_index=cells.item_index[chosen],
        response=cells.response[chosen],
    )

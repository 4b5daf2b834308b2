"""How well a fit recovers the parameters that simulated its data."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from diagnostics.draws import quantiles, tail_probabilities
from diagnostics.names import matching_rows
from irt_models.interface import Fitted, Problem, nearest_turn, parameter_labels
from irt_models.io import as_pandas, row_labels


def recovery_measures(estimate: ArrayLike, truth: ArrayLike) -> dict[str, float]:
    """Compare estimates with the truth by the measures of Chen and Ahn (2019).

    Parameters
    ----------
    estimate, truth : array, Series or DataArray of shape (n,)
        Matched by label if both have labels, and otherwise by position.

    Returns
    -------
    dict
        ``correlation`` (Pearson's), ``mse``, ``mae`` and ``variance_ratio``,
        var(estimate) / var(truth). A measure that a constant input leaves undefined
        is NaN.

    Examples
    --------
    >>> recovery_measures([-1, 1], [-2, 2])
    {'correlation': 1.0, 'mse': 1.0, 'mae': 1.0, 'variance_ratio': 0.25}
    """
    found, true = (np.asarray(as_pandas(x), dtype=float) for x in (estimate, truth))
    rows = matching_rows(truth, "truth", row_labels(estimate), "estimate")
    true = true if rows is None else true[rows]
    if found.ndim != 1 or found.shape != true.shape or not found.size:
        raise ValueError(
            f"estimate has shape {found.shape} and truth {true.shape}; pass two "
            "vectors of the same length."
        )
    found_variance, true_variance = (
        values.var() if np.ptp(values) else np.nan for values in (found, true)
    )
    covariance = np.mean((found - found.mean()) * (true - true.mean()))
    return {
        "correlation": float(covariance / np.sqrt(found_variance * true_variance)),
        "mse": float(np.mean((found - true) ** 2)),
        "mae": float(np.mean(abs(found - true))),
        "variance_ratio": float(found.var() / true_variance),
    }


def parameter_recovery(
    result: xr.DataTree, truth: xr.Dataset, *, prob: float = 0.9
) -> pd.DataFrame:
    """Measure how well a fit recovers simulated parameters.

    Nothing is rescaled: logistic estimates are about 1.7 times probit ones. True
    factors are first turned to lie nearest to the fit's.

    Parameters
    ----------
    result : DataTree
        A fit.
    truth : Dataset
        What ``irt_models.simulate`` returned; matched by respondent and item names.
    prob : float
        Mass of the equal-tailed intervals whose coverage is counted.

    Returns
    -------
    DataFrame indexed by parameter
        The columns of :func:`recovery_measures`, and ``coverage``: the share of
        intervals that hold the truth (NaN without draws). All the elements of a
        parameter count together, such as the abilities of every dimension.

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> truth = simulate("1pno", 30, 20, seed=0)
    >>> result = fit(truth.responses, "1pno", seed=0, progress=False)
    >>> parameter_recovery(result, truth).index.tolist()
    ['ability', 'difficulty']
    """
    tails, fit = tail_probabilities(prob), Fitted(result)
    problem = fit.problem
    parameters = problem.variant.parameters
    if problem.is_hierarchical:
        parameters = tuple(name for name in problem.dims if name != "cluster_luck")
    if not isinstance(truth, xr.Dataset) or not set(parameters) & set(truth):
        raise ValueError(
            f"truth holds none of {list(parameters)}; pass the whole Dataset that "
            "irt_models.simulate returned."
        )
    if fit.has_loadings and "loading" in truth:
        truth = _turned_as(fit, truth)
    rows = {}
    for name in filter(truth.__contains__, parameters):
        estimate = fit.estimate(name)
        true = _true_values(truth[name], estimate)
        if "cut" in estimate.dims:
            true = _own_cuts(truth, name, problem).ravel()
        if "option" in estimate.dims:  # the sum to zero is over those that the fit has
            own = np.where(np.isnan(estimate), np.nan, true.reshape(estimate.shape))
            true = (own - np.nanmean(own, axis=1, keepdims=True)).ravel()
        # A correlation's diagonal is fixed, and an item may lack the last cuts.
        drawn = estimate.expand_dims(["chain", "draw"])
        free = parameter_labels(drawn, name).index.to_numpy()
        free = free[~np.isnan(true[free])]
        true = true[free]
        rows[name] = recovery_measures(np.ravel(estimate)[free], true)
        rows[name]["coverage"] = np.nan
        if fit.has_draws(name):
            draws = fit.draws(name)
            lower, upper = quantiles(draws.reshape(len(draws), -1), tails)[:, free]
            rows[name]["coverage"] = np.mean((lower <= true) & (true <= upper))
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("parameter")


def _turned_as(fit: Fitted, truth: xr.Dataset) -> xr.Dataset:
    """The truth, in the rotation or with the signs nearest to those of the fit."""
    estimate = fit.estimate("loading")
    true = _true_values(truth["loading"], estimate).reshape(estimate.shape)
    turn = nearest_turn(fit.problem, true, estimate.to_numpy())
    truth = truth.sel(dimension=estimate["dimension"]).transpose(..., "dimension")
    turning = [name for name in truth if "dimension" in truth[name].dims]
    turned = {n: truth[n].copy(data=truth[n].to_numpy() @ turn) for n in turning}
    return truth.assign(turned).drop_vars("loading_spread", errors="ignore")


def _own_cuts(truth: xr.Dataset, name: str, problem: Problem) -> np.ndarray:
    """The true thresholds from each item's lowest level that the fit knows of."""
    first = problem.constants["lowest"] - problem.cells.response.min()
    first = first + float(truth["responses"].min() if "responses" in truth else 0)
    cuts = first.astype(int)[:, np.newaxis] + problem.coords["cut"].to_numpy()
    every = {"item": problem.cells.items, "cut": np.arange(cuts.max() + 1)}
    true = truth[name].reindex(every).transpose(*every).to_numpy()
    true = np.take_along_axis(true, cuts, axis=1)
    is_own = problem.coords["cut"].to_numpy() <= problem.constants["n_cuts"][:, None]
    return np.where(is_own, true, np.nan)


def _true_values(truth: xr.DataArray, estimate: xr.DataArray) -> np.ndarray:
    """The truth, flat and in the order of the estimate."""
    if set(truth.dims) != set(estimate.dims):
        raise ValueError(
            f"truth has {truth.name} along {truth.dims}, and the fit along "
            f"{estimate.dims}; pass a simulation with the structure that was fitted."
        )
    names = {dim: estimate.get_index(dim) for dim in estimate.dims}
    true = truth.reindex(names).transpose(*names)
    for dim, labels in names.items():
        lacking = true.isnull().all([other for other in names if other != dim])
        if lacking.any():
            raise ValueError(
                f"truth has no {truth.name} for {dim} "
                f"{labels.tolist()[lacking.to_numpy().argmax()]!r}; pass the "
                "simulation that was fitted."
            )
    return np.ravel(true)

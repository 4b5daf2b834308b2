"""How well a fit recovers the parameters that simulated its data."""

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike

from diagnostics.draws import flat_draws, has_draws, tail_probabilities, variant_of
from diagnostics.names import matching_rows
from irt_models.io.frames import as_pandas, row_labels
from irt_models.results import estimates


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

    Nothing is rescaled: logistic estimates are about 1.7 times probit ones.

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
        intervals that hold the truth (NaN without draws).

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> truth = simulate("1pno", 30, 20, seed=0)
    >>> result = fit(truth.responses, "1pno", seed=0, progress=False)
    >>> parameter_recovery(result, truth).index.tolist()
    ['ability', 'difficulty']
    """
    tails, point = tail_probabilities(prob), estimates(result)
    parameters = variant_of(result).parameters
    if not isinstance(truth, xr.Dataset) or not set(parameters) & set(truth):
        raise ValueError(
            f"truth holds none of {list(parameters)}; pass the whole Dataset that "
            "irt_models.simulate returned."
        )
    rows = {}
    for name in filter(truth.__contains__, parameters):
        (dim,) = point[name].dims
        true = truth[name].reindex({dim: point[dim]}).to_numpy()
        if np.isnan(true).any():
            absent = point.get_index(dim).tolist()[np.isnan(true).argmax()]
            raise ValueError(
                f"truth has no {name} for {dim} {absent!r}; pass the simulation "
                "that was fitted."
            )
        rows[name] = recovery_measures(point[name], true) | {"coverage": np.nan}
        if has_draws(result, name):
            lower, upper = np.quantile(flat_draws(result, name), tails, axis=0)
            rows[name]["coverage"] = np.mean((lower <= true) & (true <= upper))
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("parameter")

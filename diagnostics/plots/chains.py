"""Plots of the chains: their traces and their ranks."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from diagnostics.names import positions
from diagnostics.plots import style
from irt_models import Thresholds
from irt_models.exceptions import check_count
from irt_models.interface import Fitted, mixing_table, parameter_labels

SHOWN = {"respondent": "ability", "item": "difficulty"}  # unless others are asked for
MAX_PANELS = 60
N_RANK_BINS = 20
Names = Iterable[Hashable] | None


def plot_traces(
    result: xr.DataTree,
    var_names: Iterable[str] | None = None,
    *,
    worst: int = 3,
    respondents: Names = None,
    items: Names = None,
    ax: Any = None,
) -> np.ndarray:
    """Draw each chain's path, by default for the parameters that mix worst.

    Parameters
    ----------
    result : DataTree
        A fit with posterior draws.
    var_names : list of str, optional
        By default ability and, if its draws were kept, difficulty.
    worst : int
        How many of each variable to show, chosen by R-hat and effective sample size.
    respondents, items : list of names, optional
        Show these instead.
    ax : array of Axes, optional
        One for each panel.

    Returns
    -------
    array of Axes of shape (panel,)

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 8, 5, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> plot_traces(result, worst=2).shape
    (4,)
    """
    table = _mixing_of_chosen(result, var_names, worst, respondents, items)
    return draw_traces(result, table, ax)


def plot_ranks(
    result: xr.DataTree,
    var_names: Iterable[str] | None = None,
    *,
    worst: int = 3,
    respondents: Names = None,
    items: Names = None,
    ax: Any = None,
) -> np.ndarray:
    """Draw a histogram of each chain's ranks among all draws (Vehtari et al. 2021).

    Chains that agree have flat histograms, level with the dashed lines.

    Parameters
    ----------
    result, var_names, worst, respondents, items, ax
        As in :func:`plot_traces`.

    Returns
    -------
    array of Axes of shape (panel,)

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 8, 5, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> plot_ranks(result, items=[0, 3]).shape
    (2,)
    """
    table = _mixing_of_chosen(result, var_names, worst, respondents, items)
    return draw_ranks(result, table, ax)


def worst_mixing(table: pd.DataFrame, n: int) -> pd.DataFrame:
    """Each variable's `n` rows of a mixing table that are furthest from passing."""
    limits = Thresholds()
    shortfalls = [
        (table["rhat"] - 1) / (limits.rhat - 1),
        limits.ess_bulk / table["ess_bulk"],
        limits.ess_tail / table["ess_tail"],
    ]
    badness = pd.concat(shortfalls, axis=1).max(axis=1).mask(table["stuck"])
    order = pd.DataFrame(
        {"variable": pd.factorize(table["variable"])[0], "goodness": -badness}
    ).sort_values(["variable", "goodness"], na_position="first")
    return table.loc[order.groupby("variable").head(n).index]


def draw_traces(result: xr.DataTree, table: pd.DataFrame, ax: Any = None) -> np.ndarray:
    """A trace for each row of a mixing table."""
    axes, draws = _titled_panels(result, table, ax)
    for panel, chains in zip(axes, draws, strict=True):
        for k, chain in enumerate(chains):
            panel.plot(chain, color=style.colour(k), lw=0.5, alpha=0.7, rasterized=True)
        panel.set_xlabel("Draw")
        panel.locator_params(nbins=3)
    return axes


def draw_ranks(result: xr.DataTree, table: pd.DataFrame, ax: Any = None) -> np.ndarray:
    """A rank plot for each row of a mixing table."""
    axes, draws = _titled_panels(result, table, ax)
    edges = np.linspace(0, 1, N_RANK_BINS + 1)
    for panel, chains in zip(axes, draws, strict=True):
        ranks = pd.Series(chains.ravel()).rank().to_numpy().reshape(chains.shape)
        ranks = (ranks - 0.5) / chains.size
        counts = np.array([np.histogram(chain, edges)[0] for chain in ranks])
        unit = 0.9 / max(counts.max(), 1)
        for k, count in enumerate(counts):
            panel.stairs(
                k + unit * count, edges, baseline=k, fill=True, color=style.colour(k)
            )
        level = np.arange(len(chains)) + unit * chains.shape[1] / N_RANK_BINS
        panel.hlines(level, 0, 1, color=style.INK, lw=0.7, ls="--")
        panel.set_yticks(level, map(str, range(len(chains))))
        panel.set(xlabel="Rank among all draws", xticks=[0, 1], ylabel="Chain")
    return axes


def _mixing_of_chosen(
    result: xr.DataTree,
    var_names: Iterable[str] | None,
    worst: int,
    respondents: Names,
    items: Names,
) -> pd.DataFrame:
    check_count("worst", worst)
    fit = Fitted(result)
    posterior = fit.posterior
    wanted = {"respondent": respondents, "item": items}
    named = {dim: names for dim, names in wanted.items() if names is not None}
    if var_names is None:
        kept = [dim for dim, name in SHOWN.items() if name in posterior]
        var_names = [SHOWN[dim] for dim in named or kept]
    parts = []
    for name in [var_names] if isinstance(var_names, str) else var_names:
        fit.draws(name)  # says why a variable is absent
        variable = posterior[[name]]
        if dim := next((d for d in named if d in posterior[name].dims), None):
            chosen = positions(variable.get_index(dim), named[dim], dim)
            parts.append(mixing_table(variable.isel({dim: chosen}), [name]))
        else:
            parts.append(worst_mixing(mixing_table(variable, [name]), worst))
    if not 0 < (n := sum(map(len, parts))) <= MAX_PANELS:
        raise ValueError(f"That makes {n} panels; ask for 1 to {MAX_PANELS}.")
    return pd.concat(parts)


def _titled_panels(
    result: xr.DataTree, table: pd.DataFrame, ax: Any
) -> tuple[np.ndarray, list[np.ndarray]]:
    """A panel and the (chain, draw) values for each row of a mixing table."""
    axes, draws = style.panels(ax, len(table)), []
    short: dict[Hashable, np.ndarray] = {}
    for panel, row in zip(axes, table.itertuples(), strict=True):
        variable = result["posterior"][row.variable].transpose("chain", "draw", ...)
        dims = variable.dims[2:]
        at = _position(variable, row.variable, row.label)
        draws.append(variable.to_numpy()[:, :, *at])
        title = style.labels([row.variable])[0]
        for dim in dims:
            if dim not in short:
                short[dim] = style.labels(variable.get_index(dim), 26)
        if dims:
            names = (short[dim][k] for dim, k in zip(dims, at, strict=True))
            title += f"[{', '.join(names)}]"
        mixing = f"R-hat {row.rhat:.3f}, bulk ESS {row.ess_bulk:,.0f}"
        panel.set_title(f"{title}\n{mixing}", fontsize=9)
    return axes, draws


def _position(variable: xr.DataArray, name: str, label: Hashable) -> tuple[Any, ...]:
    """Where a mixing table's label stands along the axes after chain and draw."""
    dims = variable.dims[2:]
    if len(dims) < 2:
        return tuple(variable.get_index(dim).get_loc(label) for dim in dims)
    labels = parameter_labels(variable, name)["label"]
    return np.unravel_index((labels == label).idxmax(), variable.shape[2:])

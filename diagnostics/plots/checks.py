"""Plots that judge a fit: traces, rank plots and predictive checks."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from scipy.stats import rankdata

from diagnostics.draws import flat_draws, positions
from diagnostics.plots import style
from diagnostics.predictive.checks import PredictiveCheck, posterior_predictive_check
from irt_models.exceptions import check_count
from irt_models.results import posterior_draws
from irt_models.stopping import Thresholds, mixing_table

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


def plot_predictive(
    result: xr.DataTree | PredictiveCheck, *, ax: Any = None
) -> np.ndarray:
    """Draw a predictive check: respondent scores, item scores and pairs of items.

    The first two panels set the data's histogram against the replicates' 90% band.
    The third sets each pair's covariance against its expected value; pairs far above
    the diagonal share something that the ability does not explain. A prior expects the
    same of every pair, so for a prior check the third panel is a histogram.

    Parameters
    ----------
    result : PredictiveCheck or DataTree
        A prior or posterior check, or a fit, whose posterior is then checked.
    ax : array of three Axes, optional

    Returns
    -------
    array of Axes of shape (3,)

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 8, 5, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> plot_predictive(result).shape
    (3,)
    """
    check = result
    if not isinstance(check, PredictiveCheck):
        check = posterior_predictive_check(check)
    axes = style.panels(ax, 3, size=(3.2, 3.1))
    for panel, dim in zip(axes, ("respondent", "item"), strict=False):
        name = f"{dim}_score"
        _histograms(
            panel,
            check.observed[name].to_numpy(),
            check.replicated[name].to_numpy(),
            check.kind,
        )
        panel.set(xlabel=f"Mean response of {dim}", ylabel=f"Number of {dim}s")
    if check.pairs.empty:
        axes[2].text(0.5, 0.5, "No pair of items", ha="center")
        axes[2].set_axis_off()
    elif check.kind == "prior":
        _pair_histogram(axes[2], check.pairs)
    else:
        _pair_scatter(axes[2], check.pairs)
    return axes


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
    return axes


def draw_ranks(result: xr.DataTree, table: pd.DataFrame, ax: Any = None) -> np.ndarray:
    """A rank plot for each row of a mixing table."""
    axes, draws = _titled_panels(result, table, ax)
    edges = np.linspace(0, 1, N_RANK_BINS + 1)
    for panel, chains in zip(axes, draws, strict=True):
        ranks = (rankdata(chains).reshape(chains.shape) - 0.5) / chains.size
        counts = np.array([np.histogram(chain, edges)[0] for chain in ranks])
        unit = 0.9 / max(counts.max(), 1)
        for k, count in enumerate(counts):
            panel.stairs(
                k + unit * count, edges, baseline=k, fill=True, color=style.colour(k)
            )
        level = np.arange(len(chains)) + unit * chains.shape[1] / N_RANK_BINS
        panel.hlines(level, 0, 1, color=style.INK, lw=0.7, ls="--")
        panel.set_yticks(level, map(str, range(len(chains))))
        panel.set(xlabel="Rank among all draws", ylabel="Chain")
    return axes


def _mixing_of_chosen(
    result: xr.DataTree,
    var_names: Iterable[str] | None,
    worst: int,
    respondents: Names,
    items: Names,
) -> pd.DataFrame:
    check_count("worst", worst)
    posterior = posterior_draws(result)
    wanted = {"respondent": respondents, "item": items}
    named = {dim: names for dim, names in wanted.items() if names is not None}
    if var_names is None:
        defaults = {"respondent": "ability", "item": "difficulty"}
        kept = [dim for dim, name in defaults.items() if name in posterior]
        var_names = [defaults[dim] for dim in named or kept]
    parts = []
    for name in [var_names] if isinstance(var_names, str) else var_names:
        flat_draws(result, name)  # says why a variable is absent
        variable, dim = posterior[[name]], str(posterior[name].dims[-1])
        if dim in named:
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
    for panel, row in zip(axes, table.itertuples(), strict=True):
        variable = result["posterior"][row.variable].transpose("chain", "draw", ...)
        dims = variable.dims[2:]
        if len(dims) > 1:
            raise ValueError(
                f"{row.variable} has dimensions {dims}; plot it with ArviZ instead."
            )
        draws.append(variable.sel(dict.fromkeys(dims, row.label)).to_numpy())
        title = style.labels([row.variable])[0]
        for names in map(variable.get_index, dims):
            title += f"[{style.labels(names, 26)[names.get_loc(row.label)]}]"
        mixing = f"R-hat {row.rhat:.3f}, bulk ESS {row.ess_bulk:,.0f}"
        panel.set_title(f"{title}\n{mixing}", fontsize=9)
    return axes, draws


def _histograms(
    ax: Axes, observed: np.ndarray, replicated: np.ndarray, kind: str
) -> None:
    scores = np.vstack([observed, replicated])[:, ~np.isnan(observed)]
    most = int(np.clip(1.5 * np.sqrt(scores.shape[1]), 5, 20))
    # Scores of 0/1 data lie on a lattice; bins must hold equally many of its points.
    levels = np.unique(scores.round(12))
    step = np.diff(levels).min() if len(levels) > 1 else 0.1
    span = np.ptp(levels) + step
    width = step * np.ceil(span / step / most)
    edges = levels[0] - step / 2 + width * np.arange(np.ceil(span / width - 1e-6) + 1)
    counts = np.array([np.histogram(row, edges)[0] for row in scores])
    lower, upper = np.quantile(counts[1:], [0.05, 0.95], axis=0)
    ax.stairs(
        upper,
        edges,
        baseline=lower,
        fill=True,
        color=style.BLUE,
        alpha=0.3,
        label=f"{kind} 90%",
    )
    ax.plot(
        (edges[1:] + edges[:-1]) / 2,
        counts[0],
        "o-",
        color=style.INK,
        ms=3,
        lw=1,
        label="observed",
    )
    ax.locator_params(axis="y", integer=True)
    ax.set_ylim(0, 1.05 * max(upper.max(), counts[0].max()))
    style.legend_above(ax)


def _pair_histogram(ax: Axes, pairs: pd.DataFrame) -> None:
    ax.hist(pairs["observed"].astype(float), 20, color=style.GREY, label="observed")
    ax.axvline(pairs["expected"].mean(), color=style.BLUE, label="prior mean")
    ax.set(xlabel="Covariance of pair", ylabel="Number of pairs")
    style.legend_above(ax)


def _pair_scatter(ax: Axes, pairs: pd.DataFrame) -> None:
    ax.set(xlabel="Expected covariance of pair", ylabel="Observed covariance")
    ax.plot(
        pairs["expected"],
        pairs["observed"],
        ".",
        color=style.BLUE,
        ms=float(np.clip(300 / np.sqrt(len(pairs)), 1.5, 7)),
        alpha=float(np.clip(30 / np.sqrt(len(pairs)), 0.15, 0.8)),
        mew=0,
        rasterized=True,
    )
    top = pairs.head(1)
    ax.plot(
        top["expected"],
        top["observed"],
        "^",
        color=style.ORANGE,
        label="strongest pair",
    )
    middle = float(pairs["expected"].mean())
    ax.axline((middle, middle), slope=1, color=style.INK, lw=0.8, label="equal")
    ax.locator_params(axis="x", nbins=4)
    style.legend_above(ax)

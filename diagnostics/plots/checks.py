"""The plot of a predictive check."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from diagnostics.plots import style
from diagnostics.predictive.checks import PredictiveCheck, posterior_predictive_check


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
    bins = (edges.searchsorted(scores, "right") - 1).clip(0, len(edges) - 2)
    counts = np.array([np.bincount(row, minlength=len(edges) - 1) for row in bins])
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

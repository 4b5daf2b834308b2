"""Plots of vote weights and of pruning. They take arrays, and know no estimator."""

from collections.abc import Hashable, Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from diagnostics.names import is_default
from diagnostics.plots import style
from irt_models.io import as_pandas, row_labels

Weights: TypeAlias = ArrayLike | pd.Series | pd.DataFrame | xr.DataArray | xr.Dataset
Accuracy: TypeAlias = ArrayLike | Mapping[Hashable, ArrayLike] | pd.DataFrame


def plot_weights(weights: Weights, *, ax: Axes | None = None) -> Axes:
    """Draw vote weights, largest first, against the weight of an equal vote.

    Parameters
    ----------
    weights : array, Series or dict of shape (member,), or DataFrame
        A DataFrame has a row for each member, a column ``weight`` and, for intervals,
        ``lower`` and ``upper``, as ``ensemble.weight_intervals`` returns. Without an
        index, its one column of text names the members.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = plot_weights(pd.Series({"stump": 0.2, "forest": 0.8}))
    >>> [label.get_text() for label in ax.get_yticklabels()]
    ['forest', 'stump']
    """
    table = weight_table(weights)
    ax = style.forest(ax, table.index, *table.to_numpy().T)
    ax.axvline(
        table["weight"].mean(), color=style.ORANGE, ls="--", lw=1, label="equal votes"
    )
    intervals = " and credible interval" if table["lower"].notna().any() else ""
    ax.set(xlabel=f"Vote weight{intervals}", xlim=(0, None))
    ax.locator_params(axis="x", nbins=6)
    style.legend_above(ax)
    return ax


def plot_pruning_curve(
    accuracy: Accuracy,
    *,
    baseline: float | None = None,
    size: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw accuracy along a pruning order, against equal votes of the whole pool.

    Parameters
    ----------
    accuracy : array of shape (size,), or dict or DataFrame of such arrays
        Entry k - 1 is the accuracy of the first k members. Measure it on samples that
        did not choose the order. An index of sizes is heeded: one that rises from 1
        or more, holds 1 to n in any order, or is named "size".
    baseline : float, optional
        The accuracy of the whole pool with equal votes.
    size : int, optional
        The size that was kept, to be marked.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> ax = plot_pruning_curve([0.80, 0.80, 0.86, 0.85], baseline=0.85, size=3)
    >>> ax.lines[0].get_xdata().tolist()
    [1, 2, 3, 4]
    """
    accuracy = as_pandas(accuracy)
    if not isinstance(accuracy, Mapping | pd.DataFrame):
        accuracy = {"pruned": accuracy}
    curves = {name: np.asarray(curve, dtype=float) for name, curve in accuracy.items()}
    shapes = [curve.shape for curve in curves.values()]
    if not shapes or any(len(shape) != 1 or not shape[0] for shape in shapes):
        raise ValueError(
            f"accuracy holds arrays of shapes {shapes}; pass one accuracy for each "
            f"size."
        )
    ax = style.one_axes(ax, (7, 3.8))
    names = list(style.labels(curves, 30))
    for k, (name, curve) in enumerate(curves.items()):
        sizes = _sizes(row_labels(accuracy[name]), len(curve))
        ax.plot(
            np.sort(sizes),
            curve[np.argsort(sizes)],
            color=style.colour(k),
            marker=style.MARKERS[k % len(style.MARKERS)],
            ms=4,
            markevery=len(curve) // 30 + 1,
        )
    if baseline is not None:
        ax.axhline(baseline, color=style.INK, ls="--", lw=1)
        names.append("whole pool, equal votes")
    if size is not None:
        ax.axvline(size, color=style.GREY, ls=":")
        names.append(f"kept: {size}")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Members kept", ylabel="Accuracy")
    style.legend_above(ax, ax.lines[-len(names) :], names)
    return ax


def _sizes(labels: pd.Index | None, n: int) -> np.ndarray:
    """The size at each entry of a curve. Other labels may name the member added."""
    in_turn = np.arange(1, n + 1)
    if labels is None or labels.dtype.kind not in "iu" or labels.min() < 1:
        return in_turn
    ordinal = labels.is_monotonic_increasing or labels.max() == n
    are_sizes = labels.is_unique and (ordinal or labels.name == "size")
    return labels.to_numpy() if are_sizes else in_turn


def weight_table(weights: Weights) -> pd.DataFrame:
    """Any accepted form of weights as weight, lower and upper, largest first."""
    if isinstance(weights, xr.Dataset | xr.DataArray):
        weights = weights.to_pandas()
    weights = pd.Series(weights) if isinstance(weights, Mapping) else as_pandas(weights)
    if not isinstance(weights, pd.DataFrame) and np.ndim(weights) == 1:
        weights = pd.Series(weights, dtype=float).to_frame("weight")
    if (
        not isinstance(weights, pd.DataFrame)
        or "weight" not in weights
        or weights.empty
    ):
        raise ValueError(
            f"weights has shape {np.shape(weights)}; pass one weight for each member, "
            "or a DataFrame with the columns weight, lower and upper."
        )
    texts = [
        name
        for name in weights.drop(columns="weight")
        if pd.api.types.is_string_dtype(weights[name])
    ]
    if is_default(weights.index) and len(texts) == 1:  # as in a frame without an index
        weights = weights.set_index(texts[0])
    table = weights.reindex(columns=["weight", "lower", "upper"]).astype(float)
    if len(bad := table["weight"][~table["weight"].between(0, np.inf, "left")]):
        raise ValueError(
            f"The weight of {bad.index.tolist()[0]!r} is {bad.iloc[0]}; pass finite "
            "weights of at least 0."
        )
    return table.sort_values("weight", ascending=False, kind="stable")

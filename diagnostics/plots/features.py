"""Where the hard samples lie among their features."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from diagnostics.names import is_default, matching_rows
from diagnostics.plots import style
from irt_models.interface import Fitted
from irt_models.io import as_pandas, column_labels, row_labels


def plot_difficulty_map(
    result: xr.DataTree | ArrayLike,
    features: ArrayLike | pd.DataFrame,
    *,
    labels: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Scatter the samples over two features, the hard ones large and dark.

    Parameters
    ----------
    result : DataTree, or array or Series of shape (item,)
        A fit, or the difficulties themselves. Of subsets that share no item, the
        largest is shown.
    features : array or DataFrame of shape (item, 2)
        One row for each item. Labelled rows are matched to the items by name, and
        may include others. Arrays go by position.
    labels : array of shape (n rows of features,), optional
        Each sample's class, shown by the marker; at most 10 classes. A Series is
        matched by its index.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 8, 5, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> plot_difficulty_map(result, np.eye(5, 2)).get_xlabel()
    'Feature 1'
    """
    fit = Fitted(result) if isinstance(result, xr.DataTree) else None
    if fit:
        shown = ~fit.constant & (fit.links.items == 0)
        fit.check_key("option_table")
        result = fit.estimate("difficulty").where(shown)
    difficulty, items = np.ravel(as_pandas(result)).astype(float), row_labels(result)
    frame = pd.DataFrame(as_pandas(features), row_labels(features))
    rows = matching_rows(features, "features", items, "the items")
    rows = np.arange(len(frame)) if rows is None else rows
    if (len(rows), frame.shape[1]) != (len(difficulty), 2):
        raise ValueError(
            f"features has shape {frame.shape}; pass two columns, with a row for each "
            f"of the {len(difficulty)} items."
        )
    classes = np.zeros(len(frame)) if labels is None else np.ravel(as_pandas(labels))
    codes, kinds = pd.factorize(classes, sort=True, use_na_sentinel=False)
    if is_default(frame.index) and len(rows) == len(frame) and items is not None:
        of_labels = matching_rows(labels, "labels", items, "the items")
    else:
        of_labels = matching_rows(labels, "labels", row_labels(features), "features")
        of_labels = None if of_labels is None else of_labels[rows]
    if (of_labels is None and len(codes) != len(frame)) or len(kinds) > len(
        style.MARKERS
    ):
        raise ValueError(
            f"labels has {len(codes)} entries of {len(kinds)} classes; pass "
            f"{len(frame)} entries of at most {len(style.MARKERS)}, or none."
        )
    known = ~np.isnan(difficulty)
    values, points = difficulty[known], frame.to_numpy(dtype=float)[rows[known]]
    codes = codes[rows if of_labels is None else of_labels][known]
    sizes = 8 + 70 * ((values - values.min()) / (np.ptp(values) or 1)) ** 2
    hardest_last = np.argsort(values)
    ax = style.one_axes(ax, (6.2, 5))
    for code in np.unique(codes):
        own = hardest_last[codes[hardest_last] == code]
        dots = ax.scatter(
            points[own, 0],
            points[own, 1],
            s=sizes[own],
            c=values[own],
            cmap="viridis_r",
            vmin=values.min(),
            vmax=values.max(),
            marker=style.MARKERS[code],
            edgecolors="#00000055",
            linewidths=0.3,
        )
    ax.figure.colorbar(dots, ax=ax, label="Difficulty", shrink=0.8)
    columns = column_labels(features)
    columns = ("Feature 1", "Feature 2") if columns is None else columns
    ax.set(**dict(zip(("xlabel", "ylabel"), style.labels(columns), strict=True)))
    if fit and fit.links.several:
        style.note_subset(ax, 1)
    if labels is not None:
        keys = [
            Line2D([], [], color=style.GREY, marker=m, ls="") for m in style.MARKERS
        ]
        style.legend_above(
            ax, keys[: len(kinds)], list(style.labels(kinds, 18)), columns=4
        )
    return ax

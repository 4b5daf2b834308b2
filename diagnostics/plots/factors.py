"""A plot of the loadings."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from diagnostics.plots import style
from diagnostics.tables.factors import loadings
from irt_models.interface import Fitted

_MOST_WRITTEN, _MOST_COLUMNS_WRITTEN = 40, 12  # with more, the numbers do not fit
_FAINT = 0.2


def plot_loadings(
    result: xr.DataTree, *, rotate: str | None = "oblimin", ax: Axes | None = None
) -> Axes:
    """Draw the table of :func:`loadings`, with the items sorted by their main factor.

    Parameters
    ----------
    result, rotate
        As in :func:`loadings`.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from irt_models import Structure, fit, simulate
    >>> structure, truth = Structure(factors=2), [[2, 0]] * 4 + [[0, 2]] * 4
    >>> data = simulate("2pl", 300, 8, structure=structure, loading=truth, seed=0,
    ...                 difficulty=0)
    >>> result = fit(data.responses, "2pl", structure=structure, seed=0, progress=False)
    >>> plot_loadings(result).images[0].get_array().shape
    (8, 2)
    """
    table = loadings(result, rotate=rotate).dropna()
    (m, k), size = table.shape, table.abs().to_numpy()
    if not Fitted(result).problem.design.rotates:
        size = size[:, 1:]  # all load on the general factor
    order = np.lexsort((-size.max(axis=1), size.argmax(axis=1)))
    values, names = table.to_numpy()[order], style.labels(table.index, 30)[order]
    ax = style.one_axes(ax, (np.clip(3 + 0.6 * k, 5, 9), np.clip(1.4 + 0.2 * m, 3, 8)))
    image = ax.imshow(
        values, cmap="RdBu", vmin=-1, vmax=1, aspect="auto", interpolation="auto"
    )
    named = style.spread_rows(m, _MOST_WRITTEN)
    ax.set_yticks(named, names[named], fontsize=8)
    columns = style.labels(table.columns, 14)
    is_long = k * max(map(len, columns)) > 40
    ax.set_xticks(range(k), columns, fontsize=9, rotation=90 * is_long)
    ax.set(
        xlabel="Standardised loading on each factor",
        ylabel=f"{m:,} items, by their main factor",
    )
    if m <= _MOST_WRITTEN and k <= _MOST_COLUMNS_WRITTEN:
        for row, column in np.argwhere(abs(values) >= _FAINT):
            x = values[row, column]
            colour = "white" if abs(x) > 0.6 else "black"
            ax.text(column, row, f"{x:.2f}", ha="center", va="center", c=colour, size=8)
    ax.figure.colorbar(image, ax=ax, shrink=0.6, pad=0.02, ticks=[-1, 0, 1])
    return ax

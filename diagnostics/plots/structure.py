"""Plots of what a structure adds: effects, DIF and correlations."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from diagnostics.plots import style
from diagnostics.tables.structure import (
    CORRELATION,
    correlation_table,
    dif_table,
    effect_table,
    most_notable_first,
)
from irt_models.interface import Fitted

_BLANKS = "\nWhat is blank would compare subsets that share no item"


def plot_effects(
    result: xr.DataTree, *, prob: float = 0.9, ax: Axes | None = None
) -> Axes:
    """Draw the rows of :func:`effect_table` as a forest plot.

    Parameters
    ----------
    result : DataTree
        A fit whose structure has ``difficulty_on``, ``ability_on`` or ``dif``.
    prob : float
        Mass of the equal-tailed intervals.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from irt_models import Structure, fit, simulate
    >>> structure = Structure(difficulty_on="kind")
    >>> data = simulate("1pl", 60, 20, structure=structure, difficulty_effect=2,
    ...                 item_data={"kind": ["add", "divide"] * 10}, seed=0)
    >>> result = fit(data.responses, "1pl", structure=structure, seed=0, progress=False)
    >>> plot_effects(result).get_yticklabels()[0].get_text()
    'kind[divide] on difficulty'
    """
    table = effect_table(result, prob=prob)
    on = table["on"]
    if "dimension" in table:
        on = on.mask(on == "ability", "ability: " + table["dimension"].astype(str))
    names = [f"{term} on {what}" for term, what in on.items()]
    label = f"Effect (mean and {prob:.0%} interval); positive is harder or abler"
    return _around_zero(ax, names, table, "effect", label)


def plot_dif(result: xr.DataTree, *, prob: float = 0.9, ax: Axes | None = None) -> Axes:
    """Draw the rows of :func:`dif_table`, hardest first, and mark the flagged ones.

    Of more than 30 rows it shows 30: the flagged ones, and then the largest.

    Parameters
    ----------
    result : DataTree
        A fit whose structure has ``dif``, with draws of the item parameters.
    prob : float
        Mass of the equal-tailed intervals.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from irt_models import Structure, fit, simulate
    >>> structure = Structure(dif="form")
    >>> data = simulate("1pl", 400, 6, structure=structure, dif=[2, 0, 0, 0, 0, 0],
    ...                 respondent_data={"form": ["a", "b"] * 200}, difficulty=0,
    ...                 ability_effect=0, ability_spread=1, seed=0)
    >>> result = fit(data.responses, "1pl", structure=structure, seed=0, progress=False)
    >>> plot_dif(result).get_yticklabels()[0].get_text()
    '0'
    """
    table = dif_table(result, prob=prob)
    shown = most_notable_first(table).head(style.MAX_NAMED_ROWS)
    shown = shown.sort_values("dif", ascending=False)
    first, *others = style.labels(Fitted(result).problem.design.group.names, 20)
    names = [
        f"{item}" + f", {group}" * (len(others) > 1) for item, group in shown.index
    ]
    who = f"group {others[0]}" if len(others) == 1 else "the group"
    label = f"Harder for {who} than for {first} (mean and {prob:.0%} interval)"
    ax = _around_zero(ax, names, shown, "dif", label)
    if (flagged := np.flatnonzero(shown["flag"])).size:
        at = shown["dif"].iloc[flagged]
        ax.plot(at, flagged, "D", color=style.ORANGE, ms=6, label="flagged")
        style.legend_above(ax)
    if len(shown) < len(table):
        ax.set_ylabel(f"{len(shown)} most notable of {len(table):,}")
    return ax


def plot_correlations(
    result: xr.DataTree, *, prob: float = 0.9, ax: Axes | None = None
) -> Axes:
    """Draw the correlation of each pair of dimensions, with its interval.

    More than eight dimensions are drawn as a matrix of posterior means.

    Parameters
    ----------
    result : DataTree
        A fit whose structure has ``dimensions``.
    prob : float
        Mass of the equal-tailed intervals.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from irt_models import Structure, fit, simulate
    >>> structure = Structure(dimensions="skill")
    >>> data = simulate("1pl", 80, 12, structure=structure, ability_spread=1.5,
    ...                 item_data={"skill": ["read", "add"] * 6}, difficulty=0,
    ...                 ability_correlation=0.5, seed=0)
    >>> result = fit(data.responses, "1pl", structure=structure, seed=0, progress=False)
    >>> plot_correlations(result).get_yticklabels()[0].get_text()
    'add with read'
    """
    table = correlation_table(fit := Fitted(result), prob)
    if len(table) > style.MAX_NAMED_ROWS:
        return _matrix(fit.estimate(CORRELATION).where(~fit.links.unrelated), ax)
    names = [f"{first} with {second}" for first, second in table.index]
    label = f"Correlation of the abilities (mean and {prob:.0%} interval)"
    ax = _around_zero(ax, names, table, "correlation", label)
    ax.set_xlim(np.fmin(table["lower"].min(), 0) - 0.05, 1)
    return ax


def _around_zero(
    ax: Axes | None, names: list[str], table: pd.DataFrame, centre: str, label: str
) -> Axes:
    ax = style.forest(ax, names, *table[[centre, "lower", "upper"]].to_numpy().T)
    ax.axvline(0, color=style.INK, lw=0.8)
    ax.set_xlabel(label + _BLANKS * table[centre].hasnans)
    return ax


def _matrix(correlation: xr.DataArray, ax: Axes | None) -> Axes:
    ax, n = style.one_axes(ax, (7.5, 5.5)), len(correlation)
    image = ax.imshow(correlation, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
    names = style.labels(correlation.get_index("dimension"), 30)
    named = style.spread_rows(n)
    ax.set_yticks(named, [f"{names[k]}  ({k + 1})" for k in named], fontsize=8)
    ax.set_xticks(named, map(str, named + 1), fontsize=8)
    blanks = _BLANKS * bool(correlation.isnull().any())
    ax.set_xlabel(f"Correlation of the abilities (posterior mean){blanks}")
    ax.figure.colorbar(image, ax=ax, shrink=0.6, pad=0.02, ticks=[-1, 0, 1])
    return ax

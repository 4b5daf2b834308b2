"""Plots of the respondents: their abilities, and what they answered."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from diagnostics.draws import group_means, per_trial
from diagnostics.names import positions
from diagnostics.plots import style
from diagnostics.tables.items import (
    check_one_dimension_each,
    cut_locations,
    item_locations,
)
from diagnostics.tables.standings import Standings
from irt_models.interface import Fitted

MAX_NAMED_ITEMS = 40
# Larger matrices are averaged in blocks down to this many rows or columns.
MAX_PIXELS = 600
# Wrong, right and unanswered differ in lightness, so hue is not needed.
_WRONG_TO_RIGHT = LinearSegmentedColormap.from_list(
    "responses", ["#00224E", "#E69F00"]
).with_extremes(bad="white")


def plot_abilities(
    result: xr.DataTree,
    respondents: Iterable[Hashable] | None = None,
    *,
    dimension: Hashable = None,
    prob: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """Draw a forest plot of the abilities, best first, with the scores beside them.

    Those whom someone lower down clearly beats in points are marked.

    Parameters
    ----------
    result : DataTree
        A fit. Point estimates are drawn without intervals.
    respondents : list of names, optional
        Whom to show; everyone by default. Of more than 30, only 30 are named. Of
        subsets that share no item, the largest among them is shown.
    dimension : name, optional
        Which ability, in a fit that has several.
    prob : float
        Mass of the equal-tailed intervals.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 8, 5, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> len(plot_abilities(result).get_yticks())
    8
    """
    standings = Standings(Fitted(result), dimension, "ability", prob)
    rows = standings.order
    if respondents is not None:
        names = standings.fit.cells.respondents
        rows = rows[np.isin(rows, positions(names, respondents, "respondent"))]
    return draw_board(standings, rows, ax)


def draw_board(own: Standings, rows: np.ndarray, ax: Axes | None = None) -> Axes:
    """The forest plot of those ranked ``rows`` that are in the first one's subset."""
    subset = own.subset[rows[0]]
    rows = rows[own.subset[rows] == subset]
    board = own.table.loc[own.fit.cells.respondents[rows]]
    centre, lower, upper = board[[own.by, "lower", "upper"]].to_numpy().T
    ax = style.forest(ax, board.index, centre, lower, upper)
    pattern = own.fit.problem.variant.family.score_format
    if own.by == "score":
        ax.set_xlabel(f"Score ({own.prob:.0%} interval for further items of this kind)")
        if pattern.endswith("%"):
            ax.xaxis.set_major_formatter(PercentFormatter(1))
    else:
        drawn = f"mean and {own.prob:.0%} interval"
        ax.set_xlabel(
            f"Ability ({drawn if board['sd'].notna().any() else 'point estimate'})"
        )
        _add_scores(ax, own, rows, pattern)
    if own.subset.any():
        style.note_subset(ax, subset + 1)
    return ax


def _add_scores(ax: Axes, own: Standings, rows: np.ndarray, pattern: str) -> None:
    """Write the named rows' scores at the right edge, and mark the outscored."""
    if not own.points:
        return
    score = pd.Series(own.points.score, own.points.rows).reindex(rows).to_numpy()
    outscored, (low, high) = own.outscored[rows], ax.get_xlim()
    ax.set_xlim(low, high + 0.1 * (high - low))
    edge: Any = {"transform": ax.get_yaxis_transform(), "ha": "right", "size": 8}
    ax.text(1, ax.get_ylim()[1], "score", va="bottom", **edge)
    for k in style.spread_rows(len(rows)):
        if not np.isnan(score[k]):
            colour = style.ORANGE if outscored[k] else style.INK
            ax.text(1, k, format(score[k], pattern), va="center", color=colour, **edge)
    if outscored.any():
        label = "Lead not settled: someone lower down clearly scores more"
        at = own.ability[rows[outscored]], np.flatnonzero(outscored)
        ax.plot(*at, "X", color=style.ORANGE, ms=7, label=label)
        style.legend_above(ax)


def plot_person_item_map(
    result: xr.DataTree,
    items: Iterable[Hashable] | None = None,
    *,
    dimension: Hashable = None,
    ax: Axes | None = None,
) -> Axes:
    """Set the respondents' abilities against the items' locations, on one scale.

    Where there are respondents but no items, the test cannot tell them apart. An item
    of ordered answers stands at each of its thresholds. Of subsets that share no item,
    the largest is shown.

    Parameters
    ----------
    result : DataTree
        A fit.
    items : list of names, optional
        By default all. Up to 40 each get a named row, and more a histogram.
    dimension : name, optional
        Which ability, in a fit that has several.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 8, 5, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> plot_person_item_map(result).get_legend_handles_labels()[1][0]
    '8 respondents'
    """
    fit = Fitted(result)
    check_one_dimension_each(fit, "plot_loadings")
    fit.check_key("plot_category_curves")
    code, links = fit.dimension_code(dimension), fit.links
    ability = fit.abilities[links.respondents[:, code] == 0, code]
    names = fit.cells.items
    is_shown = fit.items_of(dimension) & (links.items == 0) & ~fit.constant
    chosen = pd.unique(positions(names, names if items is None else items, "item"))
    if not len(chosen := chosen[is_shown[chosen]]):
        raise ValueError(
            "None of these items has a place on this ability's scale; name others."
        )
    cuts = cut_locations(fit)[chosen]
    location = cuts[~np.isnan(cuts)]
    # An item with hardly any discrimination lies absurdly far out.
    first, third = np.quantile(location, [0.25, 0.75])
    reach = 2 * max(third - first, np.ptp(ability), 0.5)
    ends, is_named = (first - reach, third + reach), len(chosen) <= MAX_NAMED_ITEMS
    shown = location.clip(*ends)
    edges = np.histogram_bin_edges(np.r_[ability, shown], 40)
    label = f"{len(location):,} {'thresholds' if cuts.shape[1] > 1 else 'items'}"
    if outside := (shown != location).sum():
        label += f" ({outside:,} further out, drawn at the ends)"
    ax = style.one_axes(ax, (7, 2.4 + 0.17 * len(chosen) if is_named else 3.6))
    share = np.histogram(ability, edges)[0] / len(ability)
    people = f"{len(ability):,} respondents"
    ax.stairs(share, edges, fill=True, color=style.BLUE, label=people)
    if is_named:
        order = np.argsort(item_locations(fit)[chosen], kind="stable")
        marks = np.where(fit.problem.signs < 0, ", reversed", "")
        texts = style.labels(names, 28) + marks
        rows = -np.arange(1, len(chosen) + 1) * share.max() / 9
        _item_rows(ax, cuts[order].clip(*ends), rows, texts[chosen[order]], label)
    else:
        share = np.histogram(shown, edges)[0] / len(shown)
        ax.stairs(-share, edges, fill=True, color=style.ORANGE, label=label)
        ax.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
        ax.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{abs(y):.0%}"))
        ax.set_ylabel("Share")
    ax.use_sticky_edges = False
    ax.axhline(0, color=style.INK, lw=0.8)
    ax.set_xlabel("Ability (above) and item location (below)")
    if links.respondents[:, code].any():
        style.note_subset(ax, 1)
    style.legend_above(ax)
    return ax


def _item_rows(
    ax: Axes, cuts: np.ndarray, rows: np.ndarray, names: np.ndarray, label: str
) -> None:
    """A named row for each item, with a point at each of its cuts."""
    ax.hlines(rows, np.nanmin(cuts, 1), np.nanmax(cuts, 1), style.ORANGE, lw=1)
    heights = rows.repeat(cuts.shape[1])
    ax.plot(cuts.ravel(), heights, "o", color=style.ORANGE, ms=4, label=label)
    ax.set_yticks(rows, list(names), fontsize=8)
    ax.grid(axis="y", color="#eeeeee")
    ax.set_axisbelow(True)


def plot_responses(result: xr.DataTree, *, ax: Axes | None = None) -> Axes:
    """Show the response matrix, ablest respondent on top and easiest item on the left.

    One ability gives a clean diagonal border. Cells without an answer are white. With
    several dimensions, respondents are sorted by the mean of their abilities. Subsets
    that share no item are sorted apart.

    Parameters
    ----------
    result : DataTree
        A fit.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 8, 5, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> plot_responses(result).images[0].get_array().shape
    (8, 5)
    """
    fit = Fitted(result)
    fit.check_key("option_table")
    cells, links, ability = fit.cells, fit.links, fit.abilities.mean(axis=1)
    (n, m), response = cells.shape, per_trial(cells, cells.response)
    least, most = fit.problem.bounds.min(), fit.problem.bounds.max()
    family, turned = fit.problem.variant.family, len(fit.problem.reversed_items)
    response = fit.problem.turned(response, cells.item_index)
    ends = ["0 wrong", "1 right"]
    if levels := family.levels(fit.problem.constants):
        ends = list(style.labels(cells.levels or levels, 14)[[0, -1]])
    best_first = np.lexsort((-ability, *links.respondents.T[::-1]))
    scores = group_means(cells.item_index, response, m)
    easiest_first = np.lexsort((item_locations(fit), -scores, links.items))
    height, width = min(n, MAX_PIXELS), min(m, MAX_PIXELS)
    row = (best_first.argsort() * height // n)[cells.respondent_index]
    column = (easiest_first.argsort() * width // m)[cells.item_index]
    pixels = group_means(row * width + column, response, height * width)
    ax = style.one_axes(ax, (8.5, 4.6))
    image = ax.imshow(
        pixels.reshape(height, width),
        cmap=_WRONG_TO_RIGHT,
        vmin=least,
        vmax=most,
        aspect="auto",
        interpolation="none",
        extent=(0.5, m + 0.5, n - 0.5, -0.5),
    )
    named = style.spread_rows(n, 20)
    ax.set_yticks(named, style.labels(cells.respondents, 36)[best_first[named]], size=8)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(
        xlabel=f"Items, {family.words.easiest} first",
        ylabel=f"{n:,} respondents, ablest first",
    )
    if turned:
        ax.set_xlabel(f"{ax.get_xlabel()}; {turned:,} reversed, and shown turned round")
    if links.several:
        note = "Both are sorted within subsets, which share no item, and so no scale"
        ax.set_xlabel(f"{ax.get_xlabel()}\n{note}")
    bar = ax.figure.colorbar(image, ax=ax, shrink=0.6, pad=0.02)
    bar.set_ticks([least, most], labels=ends)
    return ax

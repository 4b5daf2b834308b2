"""Plots of the items: their curves and their information."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from diagnostics.draws import tail_probabilities
from diagnostics.fisher import information_curves, items_of_test
from diagnostics.plots import style
from diagnostics.plots.curves import ItemCurves, ability_grid, curve_with_band, grouped
from diagnostics.plots.options import draw_options
from irt_models.interface import Fitted


def plot_item_curves(
    result: xr.DataTree,
    items: Iterable[Hashable] | None = None,
    *,
    prob: float = 0.9,
    ax: Any = None,
) -> np.ndarray:
    """Draw item characteristic curves, with credible bands and the observed rates.

    Each point is the mean response of a group of respondents of like ability. With
    trials the curve is that of one trial, and with clusters it is averaged over the
    luck. With DIF each of up to seven groups has a curve.

    Parameters
    ----------
    result : DataTree
        A fit. Without draws of the items there are no bands.
    items : list of names, optional
        By default six items, from easy to hard, of the largest subset.
    prob : float
        Mass of the bands.
    ax : array of Axes, optional
        One for each item.

    Returns
    -------
    array of Axes of shape (item,)

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 8, 5, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> [ax.get_title() for ax in plot_item_curves(result, [0, 3])]
    ['0', '3']
    """
    tails, model = tail_probabilities(prob), ItemCurves(result, items)
    model.fit.check_key("plot_category_curves")
    axes, group = model.panels(ax), model.problem.design.group
    least, most = model.problem.bounds
    column = model.problem.structure.dif
    n_groups = min(group.size, len(style.COLOURS))
    names = style.labels((f"{column} {name}" for name in group.names), 20)
    for panel, j in zip(axes, model.chosen, strict=True):
        for g in range(n_groups):
            if model.constant[j]:
                panel.title.set_text(
                    f"{panel.get_title()}\nconstant, so no curve was fitted"
                )
            else:
                curves = model.problem.as_given(model.at(j, model.family.mean, g))
                curve_with_band(panel, model.grid(j), curves, tails, style.colour(g))
            colour = style.colour(g) if group else style.INK
            panel.plot(*grouped(*model.answers(j, g)), "o", color=colour, ms=4)
        span = most[j] - least[j]
        panel.set_ylim(least[j] - 0.05 * span, most[j] + 0.05 * span)
        panel.set_yticks(np.linspace(least[j], most[j], max(int(span) + 1, 3)))
    for panel in axes[::3]:
        panel.set_ylabel("Expected response")
    if group:
        keys = [Line2D([], [], color=style.colour(g)) for g in range(n_groups)]
        axes[0].legend(keys, list(names[:n_groups]), frameon=False, fontsize=8)
    return axes


def plot_category_curves(
    result: xr.DataTree,
    items: Iterable[Hashable] | None = None,
    *,
    prob: float = 0.9,
    ax: Any = None,
) -> np.ndarray:
    """Draw the chance of each level of ordered answers, with credible bands.

    A level whose curve is never the highest could be merged with a neighbour. With
    clusters the curves are averaged over the luck; with DIF they are the first group's.
    Under a key, each option's curve joins its shares in groups of like ability, and the
    key's is bold. Under ``"nominal"`` the curves are the model's, and those shares are
    points.

    Parameters
    ----------
    result : DataTree
        A fit of ordered answers, or of options with a key. Without draws of the items
        there are no bands.
    items, prob, ax
        As in :func:`plot_item_curves`.

    Returns
    -------
    array of Axes of shape (item,)

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("graded", 60, 4, threshold=[-1, 1], seed=0).responses
    >>> result = fit(responses, "graded", seed=0, progress=False)
    >>> [label.get_text() for label in plot_category_curves(result)[0].texts]
    ['0', '1', '2']
    """
    tails, model = tail_probabilities(prob), ItemCurves(result, items)
    if model.problem.cells.key is not None:
        return draw_options(model, tails, ax)
    if not (levels := model.family.levels(model.problem.constants)):
        raise ValueError(
            f"Variant {model.problem.variant.name!r} has no ordered levels; use "
            "plot_item_curves, or refit with 'graded' or 'partial-credit'."
        )
    least, most = model.problem.bounds.astype(int)
    names = style.labels(
        model.problem.cells.levels or levels, max(32 // len(levels), 3)
    )
    colours: Any = style.COLOURS
    if len(levels) > len(colours):
        colours = colormaps["viridis"](np.linspace(0, 0.75, len(levels)))
    axes = model.panels(ax)
    for panel, j in zip(axes, model.chosen, strict=True):
        grid = model.grid(j)
        for level in range(least[j], most[j] + 1):
            k = levels.index(level)
            chance = model.at(j, partial(model.chance, level))
            curve_with_band(panel, grid, chance, tails, colours[k])
            # The names stand in a row above the curves, in their colours.
            panel.text(
                (k + 0.5) / len(levels),
                0.99,
                names[k],
                color=colours[k],
                transform=panel.transAxes,
                ha="center",
                va="top",
                fontsize=8,
                fontweight="bold",
            )
        panel.set(ylim=(0, 1.15), yticks=[0, 0.5, 1])
    for panel in axes[::3]:
        panel.set_ylabel("Chance of level")
    return axes


def plot_information(
    result: xr.DataTree,
    items: Iterable[Hashable] | None = None,
    *,
    dimension: Hashable = None,
    prob: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """Draw the test information: how precisely each level of ability is measured.

    The curve is that of :func:`information`.

    Parameters
    ----------
    result : DataTree
        A fit. Without draws of the items there is no band.
    items : list of names, optional
        The items that make up the test, such as those of ``select_items``; all by
        default. Of subsets that share no item, the largest among them is shown.
    dimension : name, optional
        Which ability, in a fit that has several. By default the first seven.
    prob : float
        Mass of the band.
    ax : Axes, optional

    Returns
    -------
    Axes

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 8, 5, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> plot_information(result, [0, 1]).get_ylabel()
    'Test information'
    """
    ax, _ = _plot_precision(result, items, dimension, prob, ax, np.asarray)
    ax.set(ylabel="Test information", ylim=(0, None))
    return ax


def plot_standard_error(
    result: xr.DataTree,
    items: Iterable[Hashable] | None = None,
    *,
    dimension: Hashable = None,
    prob: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """Draw the standard error with which each level of ability is measured.

    The curve is that of :func:`information`. It leaves out the prior, which is all
    that bounds an ability where the curve runs off the top.

    Parameters
    ----------
    result, items, dimension, prob, ax
        As in :func:`plot_information`.

    Returns
    -------
    Axes

    Examples
    --------
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 8, 5, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> plot_standard_error(result).get_ylabel()
    'Standard error of ability'
    """
    ax, errors = _plot_precision(
        result, items, dimension, prob, ax, lambda x: np.maximum(x, 1e-12) ** -0.5
    )
    # Far from the items the error grows without bound.
    top = min(1.1 * errors.max(), 5 * errors.min(axis=1).max())
    ax.set(ylabel="Standard error of ability", ylim=(0, top))
    return ax


def _plot_precision(
    result: xr.DataTree,
    items: Iterable[Hashable] | None,
    dimension: Hashable,
    prob: float,
    ax: Axes | None,
    measure: Callable[[np.ndarray], np.ndarray],
) -> tuple[Axes, np.ndarray]:
    """Curves of a function of the information; also their means, by dimension."""
    fit, tails = Fitted(result), tail_probabilities(prob)
    design, links = fit.problem.design, fit.links
    chosen = items_of_test(fit, items, dimension)
    subset = links.items[chosen[0]] if len(chosen) else 0
    shown = range(min(design.dimension.size, len(style.COLOURS)))
    if dimension is not None:
        shown = range(code := fit.dimension_code(dimension), code + 1)
    ability = fit.abilities[:, shown][links.respondents[:, shown] == subset]
    grid, ax = ability_grid(ability), style.one_axes(ax, (7, 3.6))
    titles, means = style.labels(fit.dimensions, 20), []
    for code in shown:
        own = chosen[fit.items_of(fit.dimensions[code])[chosen]]
        curves = measure(information_curves(fit, grid, own, code))
        means += [curves.mean(axis=0)] * bool(len(own))
        label = f"{len(own):,} items"
        if design.rotates:
            label = f"factor {titles[code]}"
        elif design.dimension:
            label += f" of {titles[code]}"
        elif len(curves) > 1:
            label += f", with {prob:.0%} band"
        curve_with_band(ax, grid, curves, tails, style.colour(code), label)
    rug = np.sort(ability)[style.spread_rows(len(ability), 500)]
    ax.plot(
        rug,
        np.full(len(rug), 0.025),
        "|",
        color=style.INK,
        alpha=0.5,
        transform=ax.get_xaxis_transform(),
        label="respondents",
    )
    ax.set_xlabel("Ability")
    if 1 < len(shown) < design.dimension.size:
        ax.set_xlabel(f"Ability, in {len(shown)} of {design.dimension.size} dimensions")
    if links.several:
        style.note_subset(ax, subset + 1)
    style.legend_above(ax)
    return ax, np.array(means or [[1.0]])

"""Plots of the items: their curves and their information."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from diagnostics.draws import (
    abilities,
    as_given,
    constant_items,
    estimate_of,
    group_means,
    tail_probabilities,
    variant_of,
)
from diagnostics.names import positions
from diagnostics.plots import style

# It was released from this module.
from diagnostics.plots.features import plot_difficulty_map  # noqa: F401
from diagnostics.tables.items import information_draws, item_draws
from irt_models.parameters import ABILITY, DIFFICULTY
from irt_models.results import given_cells

MAX_CURVES = 60


def plot_item_curves(
    result: xr.DataTree,
    items: Iterable[Hashable] | None = None,
    *,
    prob: float = 0.9,
    ax: Any = None,
) -> np.ndarray:
    """Draw item characteristic curves, with credible bands and the observed rates.

    Each point is the mean response of a group of respondents of like ability.

    Parameters
    ----------
    result : DataTree
        A fit. Without draws of the items there are no bands.
    items : list of names, optional
        By default six items, from easy to hard.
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
    cells, tails = given_cells(result), tail_probabilities(prob)
    constant = constant_items(result)
    if items is None:
        easiest_first = np.argsort(estimate_of(result, DIFFICULTY.name).to_numpy())
        easiest_first = easiest_first[~constant[easiest_first]]
        n = min(len(easiest_first), 6)
        chosen = easiest_first[(2 * np.arange(n) + 1) * len(easiest_first) // (2 * n)]
    else:
        chosen = positions(cells.items, items, "item")
    if len(chosen) > MAX_CURVES:
        raise ValueError(f"{len(chosen)} items were named; name at most {MAX_CURVES}.")
    ability, sets = abilities(result).to_numpy(), item_draws(result, 400)
    grid, axes = _ability_grid(ability), style.panels(ax, len(chosen))
    names = style.labels(cells.items, 32)[chosen]
    for panel, j, name in zip(axes, chosen, names, strict=True):
        if constant[j]:
            name += "\nconstant, so no curve was fitted"
        else:
            draws = {key: values[:, j, None] for key, values in sets.items()}
            curves = variant_of(result).family.mean({**draws, ABILITY.name: grid})
            _curve_with_band(panel, grid, as_given(result, curves), tails)
        own = cells.item_index == j
        points = _grouped(ability[cells.respondent_index[own]], cells.response[own])
        panel.plot(*points, "o", color=style.INK, ms=4)
        panel.set_title(name, fontsize=9)
        panel.set(xlabel="Ability", ylim=(-0.05, 1.05), yticks=[0, 0.5, 1])
        panel.locator_params(axis="x", nbins=4)
    for panel in axes[::3]:
        panel.set_ylabel("Expected response")
    return axes


def plot_information(
    result: xr.DataTree,
    items: Iterable[Hashable] | None = None,
    *,
    prob: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """Draw the test information: how precisely each level of ability is measured.

    The standard error of an ability is about ``1 / sqrt(information)``.

    Parameters
    ----------
    result : DataTree
        A fit. Without draws of the items there is no band.
    items : list of names, optional
        The items that make up the test, such as those of ``select_items``; all by
        default.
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
    ability, tails = abilities(result).to_numpy(), tail_probabilities(prob)
    names = result["observed_data"]["item"].to_index()
    chosen = positions(names, names if items is None else items, "item")
    chosen = chosen[~constant_items(result)[chosen]]
    grid = _ability_grid(ability)
    curves = [each.sum(axis=1) for each in information_draws(result, grid, chosen)]
    ax = style.one_axes(ax, (7, 3.6))
    band = f", with {prob:.0%} band" if len(curves) > 1 else ""
    _curve_with_band(ax, grid, np.array(curves), tails, f"{len(chosen):,} items{band}")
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
    ax.set(xlabel="Ability", ylabel="Test information", ylim=(0, None))
    style.legend_above(ax)
    return ax


def _ability_grid(ability: np.ndarray) -> np.ndarray:
    margin = max(0.15 * np.ptp(ability), 0.5)
    return np.linspace(ability.min() - margin, ability.max() + margin, 50)


def _curve_with_band(
    ax: Axes,
    grid: np.ndarray,
    curves: np.ndarray,
    tails: tuple[float, float],
    label: str | None = None,
) -> None:
    """The mean of (draw, grid) curves, and their band if there are several."""
    ax.plot(grid, curves.mean(axis=0), color=style.BLUE, label=label)
    if len(curves) > 1:
        lower, upper = np.quantile(curves, tails, axis=0)
        ax.fill_between(grid, lower, upper, color=style.BLUE, alpha=0.2, lw=0)


def _grouped(ability: np.ndarray, response: np.ndarray) -> list[np.ndarray]:
    """Mean ability and mean response in up to eight groups of equal size."""
    n = len(ability)
    groups = min(n, int(np.clip(n // 10, 3, 8)))
    group = ability.argsort().argsort() * groups // max(n, 1)
    return [group_means(group, values, groups) for values in (ability, response)]

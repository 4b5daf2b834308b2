"""What the plots of single items share: their choice, their panels and curves."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from numpy.polynomial.hermite_e import hermegauss

from diagnostics.draws import Parameters, group_means, per_trial
from diagnostics.fisher import item_draws, luck_spread
from diagnostics.names import positions
from diagnostics.plots import style
from irt_models.interface import Fitted

MAX_CURVES = 60
N_LUCK_POINTS = 15


class ItemCurves:
    """The items to draw, by default six from easy to hard, and their curves."""

    def __init__(self, result: xr.DataTree, items: Iterable[Hashable] | None) -> None:
        fit = Fitted(result)
        self.problem, self._cells = fit.problem, fit.cells
        self.family, self.constant = self.problem.variant.family, fit.constant
        if items is None:
            order = np.argsort(fit.estimate("difficulty").to_numpy())
            order = order[(~self.constant & (fit.links.items == 0))[order]]
            n = min(len(order), 6)
            self.chosen = order[(2 * np.arange(n) + 1) * len(order) // (2 * n)]
        else:
            self.chosen = positions(self._cells.items, items, "item")
        if (n := len(self.chosen)) > MAX_CURVES:
            raise ValueError(f"{n} items were named; name at most {MAX_CURVES}.")
        self.fit = fit
        self._draws = item_draws(fit, 400, self.chosen)
        self._spread = luck_spread(fit)

    def panels(self, ax: Any) -> np.ndarray:
        """A titled panel for each chosen item."""
        axes = style.panels(ax, len(self.chosen))
        names = style.labels(self._cells.items, 32)
        dimension = self.problem.design.dimension
        abilities = style.labels(dimension.names, 24)
        for panel, j in zip(axes, self.chosen, strict=True):
            panel.set_title(names[j], fontsize=9)
            which = f": {abilities[dimension.codes[j]]}" if dimension else ""
            which = ", along its loadings" if self.fit.has_loadings else which
            panel.set_xlabel(f"Ability{which}")
            panel.locator_params(axis="x", nbins=4)
        return axes

    def grid(self, j: int) -> np.ndarray:
        """Abilities that span those of the respondents, in the item's dimension."""
        return ability_grid(self.ability_for(j))

    def at(
        self, j: int, function: Callable[[Parameters], np.ndarray], group: int = 0
    ) -> np.ndarray:
        """A function of an item's parameters, shaped (draw, grid); luck is averaged."""
        k = np.argmax(self.chosen == j)
        at = {name: values[:, k, np.newaxis] for name, values in self._draws.items()}
        if group:
            at["difficulty"] = at["difficulty"] + at["dif"][..., group - 1]
        luck, weights = hermegauss(N_LUCK_POINTS if self._spread else 1)
        grid = self.grid(j)
        curves = [function(at | {"ability": grid + self._spread * z}) for z in luck]
        return np.average(curves, axis=0, weights=weights)

    def chance(self, outcome: int, at: Parameters) -> np.ndarray:
        """That of a level, or of the option at this position."""
        return np.exp(self.family.log_density(at, outcome))

    def answers(self, j: int, group: int) -> tuple[np.ndarray, np.ndarray]:
        """The abilities and the responses, for one trial, of a group on an item."""
        own = self._cells.take(self._cells.item_index == j)
        own = own.take(self.problem.design.group.codes[own.respondent_index] == group)
        return self.ability_for(j)[own.respondent_index], per_trial(own, own.response)

    def ability_for(self, j: int) -> np.ndarray:
        return self.fit.ability_for(np.s_[:], j)


def ability_grid(ability: np.ndarray) -> np.ndarray:
    """Evenly spaced abilities that reach a little beyond these."""
    margin = max(0.15 * np.ptp(ability), 0.5)
    return np.linspace(ability.min() - margin, ability.max() + margin, 50)


def curve_with_band(
    ax: Axes,
    grid: np.ndarray,
    curves: np.ndarray,
    tails: tuple[float, float],
    colour: Any,
    label: str | None = None,
) -> None:
    """The mean of (draw, grid) curves, and their band if there are several."""
    ax.plot(grid, curves.mean(axis=0), color=colour, label=label)
    if len(curves) > 1:
        lower, upper = np.quantile(curves, tails, axis=0)
        ax.fill_between(grid, lower, upper, color=colour, alpha=0.2, lw=0)


def grouped(ability: np.ndarray, response: np.ndarray) -> list[np.ndarray]:
    """Mean ability and mean response in up to eight groups of equal size."""
    n = len(ability)
    groups = min(n, int(np.clip(n // 10, 3, 8)))
    group = ability.argsort().argsort() * groups // max(n, 1)
    return [group_means(group, values, groups) for values in (ability, response)]

"""A fit as a bank of items: some of its draws, as arrays with one leading axis."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from irt_models.data.cells import Cells
from irt_models.model.families.base import Family, slope
from irt_models.model.fitted import Fitted
from irt_models.model.problem import Problem
from irt_models.model.results import joint_draws
from irt_models.model.terms import Lookup

REFIT = "add the newcomers to the responses, and sample the edited model again."
_CHUNK = 2_000_000  # values in an array that is made for several draws at once


@dataclass(frozen=True, eq=False)
class Bank:
    """``values`` are the posterior's variables at the chains and draws of ``coords``.

    ``items`` are what the family needs of the items, each shaped (draw, item).
    ``axes`` are the directions of ability that items measure, shaped (draw or 1, axis,
    dimension): each dimension, or with loadings each item's own.
    """

    fit: Fitted
    values: dict[str, np.ndarray]
    coords: dict[str, np.ndarray]
    items: dict[str, np.ndarray]
    axes: np.ndarray

    @property
    def problem(self) -> Problem:
        return self.fit.problem

    @property
    def n_draws(self) -> int:
        return len(self.values["difficulty"])

    @property
    def ability(self) -> np.ndarray:
        """The fitted abilities, shaped (draw, respondent, dimension)."""
        return np.atleast_3d(self.values["ability"])

    @cached_property
    def luck(self) -> Lookup | None:
        """What a respondent has only in those clusters of items that they met."""
        sides = (term.respondent for term in self.problem.terms)
        return next((side for side in sides if side and side.keys is not None), None)

    @cached_property
    def luck_spread(self) -> np.ndarray:
        """Its spread in each draw; 0 where there is none."""
        if self.luck is None:
            return np.zeros(self.n_draws)
        return self.problem.variables[self.luck.name].given(self.values)["sigma"]

    @cached_property
    def usual_luck_spread(self) -> float:
        return float(np.sqrt(np.mean(self.luck_spread**2)))

    @cached_property
    def settled(self) -> np.ndarray:
        """Everyone's answer to each item that the fit left out; NaN for the others."""
        settled, given = np.full(len(self.fit.constant), np.nan), self.fit.cells
        if self.fit.constant.any():
            settled[given.item_index] = given.response
        return np.where(self.fit.constant, settled, np.nan)

    @cached_property
    def measured(self) -> np.ndarray:
        """Which of the fitted respondents answered anything."""
        return self.problem.cells.totals("respondent")[1] > 0

    def steepness(self, columns: Any = slice(None)) -> float:
        """A discrimination that few of these items exceed."""
        slopes = np.broadcast_to(slope(self.items), self.items["difficulty"].shape)
        slopes = abs(slopes[:32, columns])
        return float(np.quantile(slopes, 0.95)) if slopes.size else 1.0

    @cached_property
    def estimates(self) -> dict[str, np.ndarray]:
        return {name: x.mean(axis=0) for name, x in self.values.items()}

    def points(self, cells: Cells) -> np.ndarray:
        """The points of one trial of each cell."""
        return self.problem.turned(shares(cells), cells.item_index)

    def expected(self, values: dict[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
        """Some fitted respondents' mean points on every item, given one draw."""
        problem, columns = self.problem, np.arange(len(self.settled))
        mean = problem.variant.family.mean(
            problem.at_cells(values, rows[:, None], columns)
        )
        mean = np.where(np.isnan(self.settled), problem.as_given(mean), self.settled)
        return problem.turned(mean, columns)

    def answers_of(self, rows: np.ndarray) -> np.ndarray:
        """Their points on one trial of every item; NaN where they gave no answer."""
        cells = some_respondents(self.fit.cells, rows)
        grid = np.full(cells.shape, np.nan)
        grid[cells.respondent_index, cells.item_index] = self.points(cells)
        return grid

    def family_of(self, cells: Cells) -> Family:
        """The family of these answers, which may have trials where the fit had none."""
        variant = self.problem.variant
        return variant.family.for_cells(cells, variant.name)

    def seen_by(self, rows: np.ndarray) -> Bank:
        """The items as a fitted respondent meets them, with one row for each draw."""
        difficulty, (n, m) = self.items["difficulty"], self.items["difficulty"].shape
        for term in self.problem.terms:
            if term.item and term.item.rows is not None:
                at = term.item.positions(rows[:, None], np.arange(m))
                drawn = self.values[term.item.name].reshape(n, -1)
                drawn = np.take_along_axis(drawn, at, axis=1) * (at >= 0)
                difficulty = difficulty - term.weight * drawn
        return replace(self, items=self.items | {"difficulty": difficulty})


def open_bank(result: xr.DataTree, max_draws: int) -> Bank:
    posterior, fit = joint_draws(result), Fitted(result)
    fit.check_likelihood(REFIT)
    problem = fit.problem
    values, coords = spaced_draws(posterior, problem, problem.dims, max_draws)
    items = {
        name: np.broadcast_to(x, values["difficulty"].shape)
        for name, x in problem.at_items(values).items()
    }
    axes = np.eye(problem.design.dimension.size)[None]
    if fit.has_loadings:
        axes = values["loading"] / items["discrimination"][..., None]
    return Bank(fit, values, coords, items, axes)


def axis_of_items(problem: Problem) -> np.ndarray:
    """Each item's position among a bank's ``axes``."""
    codes = problem.design.dimension.codes
    return np.arange(len(codes)) if problem.structure.has_loadings else codes


def spaced_draws(
    posterior: xr.Dataset, problem: Problem, names: Iterable[str], max_draws: int
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Some variables at evenly spaced draws, at least one of each chain; and the
    coordinates of those draws.
    """
    n_chains, length = posterior.sizes["chain"], posterior.sizes["draw"]
    spaced = np.linspace(0, length - 1, np.clip(max_draws // n_chains, 1, length))
    kept, values = spaced.round().astype(int), {}
    for name in filter(posterior.__contains__, names):
        dims = "chain", "draw", *problem.dims[name]
        array = posterior[name].variable.transpose(*dims).values[:, kept]
        values[name] = array.reshape(n_chains * len(kept), *array.shape[2:])
    chain, draw = (posterior[dim].to_numpy() for dim in ("chain", "draw"))
    return values, {"chain": chain, "draw": draw[kept]}


def some_respondents(cells: Cells, rows: Any) -> Cells:
    """The cells of a slice or a sorted array of respondents, numbered from 0."""
    names = cells.respondents[rows]
    if len(names) == len(cells.respondents):
        return cells
    number = np.full(len(cells.respondents), -1)
    number[rows] = np.arange(len(names))
    cells = cells.take(number[cells.respondent_index] >= 0)
    index = number[cells.respondent_index]
    return replace(cells, respondent_index=index, respondents=names)


def shares(cells: Cells) -> np.ndarray:
    return cells.response if cells.trials is None else cells.response / cells.trials


def chunks(length: int, size_of_each: int) -> Iterator[slice]:
    """Slices that cover ``length``, each of them small enough to hold in memory."""
    step = max(_CHUNK // max(size_of_each, 1), 1)
    return (slice(k, min(k + step, length)) for k in range(0, length, step))

"""A fit as a bank of items: some of its draws, as arrays with one leading axis."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from irt_models.data.cells import Cells
from irt_models.model.families.base import Family
from irt_models.model.fitted import Fitted
from irt_models.model.hierarchy import CLUSTER_SPREAD, DIF
from irt_models.model.problem import Problem
from irt_models.model.results import joint_draws

REFIT = "add the newcomers to the responses, and sample the edited model again."
_CHUNK = 2_000_000  # values in an array that is made for several draws at once


@dataclass(frozen=True, eq=False)
class Latents:
    """Draws of what the model does not observe of some respondents.

    ``ability`` is (draw, respondent, dimension). ``luck`` is (draw, pair), with
    ``pairs`` as in ``Design``.
    """

    ability: np.ndarray
    pairs: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    luck: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Bank:
    """``values`` are the posterior's variables at the chains and draws of ``coords``.

    ``items`` are what the family needs of the items, each shaped (draw, item).
    """

    fit: Fitted
    values: dict[str, np.ndarray]
    coords: dict[str, np.ndarray]
    items: dict[str, np.ndarray]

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
    def luck_spread(self) -> np.ndarray:
        """The spread of luck in each draw; 0 where there are no clusters."""
        return self.values.get(CLUSTER_SPREAD.name, np.zeros(self.n_draws))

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

    @property
    def stretch(self) -> float:
        """A difference of responses as given, over one as the likelihood read it."""
        n = max(len(self.problem.cells.respondents), 2)
        return n / (n - 1) if self.problem.squeezed else 1.0

    def steepness(self, columns: Any = slice(None)) -> float:
        """A discrimination that few of these items exceed."""
        slopes = self.items.get("discrimination", np.ones((1, len(self.settled))))
        slopes = abs(slopes[:32, columns])
        return float(np.quantile(slopes, 0.95)) if slopes.size else 1.0

    @cached_property
    def estimates(self) -> dict[str, np.ndarray]:
        return {name: x.mean(axis=0) for name, x in self.values.items()}

    def expected(self, values: dict[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
        """Some fitted respondents' mean response to every item, given one draw."""
        grid = self.problem.at_cells(
            values, rows[:, None], np.arange(len(self.settled))
        )
        mean = self.problem.as_given(self.problem.variant.family.mean(grid))
        return np.where(np.isnan(self.settled), mean, self.settled)

    def answers_of(self, rows: np.ndarray) -> np.ndarray:
        """Their responses to one trial of every item; NaN where they gave none."""
        cells = some_respondents(self.problem.cells, rows)
        grid = np.full(cells.shape, np.nan)
        grid[cells.respondent_index, cells.item_index] = self.problem.as_given(
            shares(cells)
        )
        return grid

    def family_of(self, cells: Cells) -> Family:
        """The family of these answers, which may have trials where the fit had none."""
        variant = self.problem.variant
        return variant.family.for_cells(cells, variant.name)

    def at_items(self, draws: Any, columns: Any, group: Any = None) -> dict[str, Any]:
        """The family's parameters but the ability, shaped (draw, *columns.shape).

        With DIF, ``group`` broadcasts with that; None is the first group.
        """
        found = {name: x[draws][..., columns] for name, x in self.items.items()}
        if group is not None:
            dif = self.values[DIF.name][draws]
            each = np.arange(len(dif)).reshape(-1, *[1] * np.ndim(columns))
            harder = dif[each, columns, group - 1] * (group > 0)
            found["difficulty"] = found["difficulty"] + harder
        return found


def open_bank(result: xr.DataTree, max_draws: int) -> Bank:
    posterior, fit = joint_draws(result), Fitted(result)
    fit.check_likelihood(REFIT)
    problem = fit.problem
    values, coords = spaced_draws(posterior, problem.dims, max_draws)
    items = {
        name: np.broadcast_to(x, values["difficulty"].shape)
        for name, x in problem.at_items(values).items()
    }
    return Bank(fit, values, coords, items)


def spaced_draws(
    posterior: xr.Dataset, dims: dict[str, tuple[str, ...]], max_draws: int
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Some variables at evenly spaced draws, at least one of each chain; and the
    coordinates of those draws.
    """
    n_chains, length = posterior.sizes["chain"], posterior.sizes["draw"]
    spaced = np.linspace(0, length - 1, np.clip(max_draws // n_chains, 1, length))
    kept, values = spaced.round().astype(int), {}
    for name in filter(posterior.__contains__, dims):
        variable = posterior[name].variable.transpose("chain", "draw", *dims[name])
        array = variable.values[:, kept]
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

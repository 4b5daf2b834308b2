"""A fit as a bank of items: some of its draws, as arrays with one leading axis."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from irt_models.data.cells import Cells
from irt_models.edits import check_likelihood
from irt_models.families.base import Family
from irt_models.hierarchy import CLUSTER_SPREAD, DIF
from irt_models.problem import Problem
from irt_models.results import fitted_problem, given_cells, joint_draws, left_out_items

REFIT = "add the newcomers to the responses, and sample the edited model again."
_CHUNK = 2_000_000  # values in an array that is made for several draws at once


@dataclass(frozen=True, eq=False)
class Latents:
    """Draws of what the model does not observe of some respondents.

    ``ability`` is (draw, respondent, dimension), and with DIF ``group`` is (draw,
    respondent). ``luck`` is (draw, pair), with ``pairs`` as in ``Design``.
    """

    ability: np.ndarray
    group: np.ndarray | None = None
    pairs: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    luck: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Bank:
    """``values`` are the posterior's variables at the chains and draws of ``coords``."""

    result: xr.DataTree
    problem: Problem
    values: dict[str, np.ndarray]
    coords: dict[str, np.ndarray]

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
        settled = np.full(len(self.problem.cells.items), np.nan)
        if (left_out := left_out_items(self.result)).any():
            given = given_cells(self.result)
            settled[given.item_index] = given.response
        return np.where(left_out, settled, np.nan)

    @cached_property
    def _items(self) -> dict[str, np.ndarray]:
        shape = self.values["difficulty"].shape
        items = self.problem.at_items(self.values)
        return {name: np.broadcast_to(x, shape) for name, x in items.items()}

    def family_of(self, cells: Cells) -> Family:
        """The family of these answers, which may have trials where the fit had none."""
        variant = self.problem.variant
        return variant.family.for_cells(cells, variant.name)

    def at_items(self, draws: Any, columns: Any, group: Any = None) -> dict[str, Any]:
        """The family's parameters but the ability, shaped (draw, *columns.shape).

        With DIF, ``group`` broadcasts with that; None is the first group.
        """
        found = {name: x[draws][..., columns] for name, x in self._items.items()}
        if group is not None:
            dif = self.values[DIF.name][draws]
            each = np.arange(len(dif)).reshape(-1, *[1] * np.ndim(columns))
            harder = dif[each, columns, group - 1] * (group > 0)
            found["difficulty"] = found["difficulty"] + harder
        return found

    def ability_at(
        self, who: Latents, draws: slice, rows: Any, columns: Any, rng: Any
    ) -> np.ndarray:
        """The ability with which respondents meet items, luck included.

        ``rows`` and ``columns`` are positions that broadcast, with as many axes each.
        In a cluster with no answers, luck is drawn afresh.
        """
        design = self.problem.design
        ability = who.ability[draws][:, rows, design.dimension.codes[columns]]
        if not design.cluster:
            return ability
        size = who.ability.shape[1] * design.cluster.size
        luck = rng.standard_normal((len(ability), size)) * self.luck_spread[draws, None]
        if who.luck is not None:
            luck[:, who.pairs] = who.luck[draws]
        first = np.asarray(rows, np.int64) * design.cluster.size
        return ability + luck[:, first + design.cluster.codes[columns]]

    def at_cells(
        self, who: Latents, draws: slice, rows: Any, columns: Any, rng: Any
    ) -> dict[str, Any]:
        """All the family's parameters at those cells, for one trial."""
        group = None if who.group is None else who.group[draws][:, rows]
        ability = self.ability_at(who, draws, rows, columns, rng)
        return self.at_items(draws, columns, group) | {"ability": ability}


def open_bank(result: xr.DataTree, max_draws: int) -> Bank:
    """At most so many draws, evenly spaced, and at least one of each chain."""
    posterior = joint_draws(result)
    check_likelihood(result, REFIT)
    problem = fitted_problem(result)
    n_chains, length = posterior.sizes["chain"], posterior.sizes["draw"]
    kept = np.linspace(0, length - 1, np.clip(max_draws // n_chains, 1, length))
    posterior = posterior.isel(draw=kept.round().astype(int))
    values = {}
    for name, dims in problem.dims.items():
        if name in posterior:
            array = posterior[name].variable.transpose("chain", "draw", *dims).values
            values[name] = array.reshape(n_chains * len(kept), *array.shape[2:])
    coords = {dim: posterior[dim].to_numpy() for dim in ("chain", "draw")}
    return Bank(result, problem, values, coords)


def chunks(length: int, size_of_each: int) -> Iterator[slice]:
    """Slices that cover ``length``, each of them small enough to hold in memory."""
    step = max(_CHUNK // max(size_of_each, 1), 1)
    return (slice(k, min(k + step, length)) for k in range(0, length, step))

"""Sets of blocks that are independent given the rest, and their updates.

A cell's predictor is slope[column] * level[unit] - offset[column]. A *unit* is a
respondent on one dimension and in one cluster, and a *column* an item as one group
meets it. Whatever enters that linearly (an ability, a luck, a DIF) is then a scalar
block with a weight in each cell, and one kernel updates them all.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from irt_models.engines.hierarchical.position import Model, Position
from irt_models.engines.kernels.compiled import kernel
from irt_models.engines.kernels.conditionals import make_table
from irt_models.engines.kernels.lanes import LANES
from irt_models.engines.kernels.sides import LinkedItems, Scalars, ScalarState
from irt_models.engines.kernels.state import DIFFICULTY, FIRST_OWN, Layout
from irt_models.engines.metropolis import tuning
from irt_models.engines.metropolis.proposals import N_UNIFORM, Plan, update_blocks


class Grouped(NamedTuple):
    """Cells sorted by block, as in a ``Layout``."""

    start: np.ndarray
    unit: np.ndarray
    column: np.ndarray
    encoded: np.ndarray


class Predictor:
    """Each cell's unit and column, and their values at a position."""

    def __init__(self, model: Model) -> None:
        problem, design, self.model = model.problem, model.design, model
        self.rows = problem.cells.respondent_index.astype(np.int64)
        self.items = problem.cells.item_index.astype(np.int64)
        self.dimension = design.dimension.codes[self.items]
        self.group = design.group.codes[self.rows]
        self.column = self.items * model.n_groups + self.group
        self.unit = self.rows * model.n_dimensions + self.dimension
        if design.cluster:
            self.pair = design.pair_of(self.rows, self.items)[0]
            key = self.pair * model.n_dimensions + self.dimension
            _, first, unit = np.unique(key, return_index=True, return_inverse=True)
            self._ability, self._luck = self.unit[first], self.pair[first]
            self.unit = unit
        family = problem.variant.family
        self.side = Scalars(problem.variant, family.single_precision)
        self._encoded = family.encode(problem.cells.response, **problem.known)

    def grouped(self, block: np.ndarray, n_blocks: int, chosen: Any = True) -> Grouped:
        """The chosen cells, sorted by their block."""
        cells = np.flatnonzero(np.broadcast_to(chosen, block.shape))
        counts = np.bincount(block[cells], minlength=n_blocks)
        order = np.pad(cells[np.argsort(block[cells], kind="stable")], (0, LANES))
        return Grouped(
            np.r_[0, counts.cumsum()],
            self.unit[order].astype(np.uint32),
            self.column[order].astype(np.uint32),
            self._encoded[:, order].astype(self.side.dtype),
        )

    def levels(self, at: Position) -> np.ndarray:
        """Each unit's ability, with its luck."""
        if not self.model.design.cluster:
            return at.ability.ravel()
        return at.ability.take(self._ability) + at.luck.take(self._luck)

    def columns(self, at: Position) -> np.ndarray:
        """The slope, the offset and the family's own parameters, by column."""
        own = self.side.variant.family.own_parameters
        table = np.empty((2 + len(own), self.model.m, self.model.n_groups))
        table[0] = at.slope()[:, None]
        np.add(at.items[DIFFICULTY, :, None], at.dif, out=table[1])
        for k, row in enumerate(own):
            table[2 + k] = row.scale.from_real(at.items[FIRST_OWN + k])[:, None]
        return table.reshape(len(table), -1)


@kernel
def _link_scalars(
    cells: Grouped,
    levels: np.ndarray,
    columns: np.ndarray,
    weights: np.ndarray,
    value: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write each cell's weight, the rest of its predictor, and its own parameters."""
    for block in range(len(value)):
        for k in range(
            np.uint64(cells.start[block]), np.uint64(cells.start[block + 1])
        ):
            j = cells.column[k]
            eta = columns[0, j] * levels[cells.unit[k]] - columns[1, j]
            out[0, k], out[1, k] = weights[j], eta - weights[j] * value[block]
    for row in range(2, len(columns)):
        for k in range(len(cells.column)):
            out[row, k] = columns[row, cells.column[k]]


@kernel
def _link_items(
    cells: Grouped, levels: np.ndarray, dif: np.ndarray, out: np.ndarray
) -> None:
    for k in range(len(cells.unit)):
        out[0, k], out[1, k] = levels[cells.unit[k]], dif[cells.column[k]]


@functools.cache
def _update_kernel(side: Scalars | LinkedItems) -> Callable[..., float]:
    key = side.key

    def update(arguments: Any) -> float:
        return update_blocks(key, arguments)

    return kernel(update)


class Blocks:
    """One chain's means of updating a set of blocks."""

    def __init__(self, side: Scalars | LinkedItems, cells: Grouped) -> None:
        self.side, self.cells, self.n_cells = side, cells, np.diff(cells.start)
        rows = np.pad(cells.encoded, ((0, side.n_per_cell), (0, 0)))
        self._layout = Layout(cells.start, cells.column, np.ascontiguousarray(rows))
        self._links = self._layout.response[len(cells.encoded) :]
        self._table = make_table(side, self._layout, n_others=0)
        self._kernel = _update_kernel(side)
        self.follow(tuning.first_plan(self.n_cells, side.size))
        #: The blocks' positions after their last update, which the warm-up learns from.
        self.latest = np.zeros((side.size, len(self.n_cells)))

    def follow(self, plan: Plan) -> None:
        """Update the blocks by this plan from now on."""
        self.plan, n_steps = plan, plan.n_steps[::LANES].sum()
        self._noise = np.zeros((N_UNIFORM + self.side.size, n_steps, LANES))

    def _run(
        self, target: Any, state: Any, rng: np.random.Generator | None, climbing: bool
    ) -> float:
        if rng is not None:
            rng.random(out=self._noise[:N_UNIFORM])
            rng.standard_normal(out=self._noise[N_UNIFORM:])
        n_steps = 0 if rng is None else self._noise.shape[1]
        given = self._layout, self._table, self.plan, self._noise, n_steps, climbing
        return self._kernel((target, state, *given))

    def update_items(
        self,
        target: Any,
        state: Any,
        levels: np.ndarray,
        dif: np.ndarray,
        rng: np.random.Generator,
        climbing: bool,
    ) -> None:
        """Move ``state.items``; ``state.ability`` holds just the mean ability."""
        _link_items(self.cells, levels - state.ability, dif.ravel(), self._links)
        self._run(target, state, rng, climbing)

    def update(
        self,
        tables: tuple[np.ndarray, np.ndarray],
        weights: np.ndarray,
        prior: tuple[Any, Any, Any],
        rng: np.random.Generator,
        climbing: bool,
    ) -> np.ndarray:
        """The change in each scalar, given its (value, prior mean, prior precision).

        ``tables`` are the levels and the columns, and ``weights`` is by column.
        """
        state = ScalarState(*np.empty((3, len(self.n_cells))))
        for array, given in zip(state, prior, strict=True):
            array[:] = given
        _link_scalars(self.cells, *tables, weights, state.value, self._links)
        self._run(0.0, state, rng, climbing)
        self.latest = state.value[np.newaxis]
        return state.value - prior[0]

    def log_likelihood(self, levels: np.ndarray, columns: np.ndarray) -> float:
        """That of all the cells, up to a constant."""
        state = ScalarState(*np.zeros((3, len(self.n_cells))))
        _link_scalars(self.cells, levels, columns, columns[0], state.value, self._links)
        return self._run(0.0, state, None, False)

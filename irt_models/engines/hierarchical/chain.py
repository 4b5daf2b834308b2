"""A chain of the tuned sampler for a hierarchical model.

A sweep updates the blocks as the plain one does, then the priors' own parameters, then
crosses the ridges. Only the work on cells is compiled, once for each family, so one
kernel serves every combination of parts.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from irt_models.engines.driver import run_chains
from irt_models.engines.hierarchical import noncentred, position, scaling, shifts
from irt_models.engines.hierarchical.blocks import Blocks, Grouped, Predictor
from irt_models.engines.hierarchical.correlations import update_correlations
from irt_models.engines.hierarchical.position import Model, Position
from irt_models.engines.kernels.sides import LinkedItems
from irt_models.engines.kernels.state import DIFFICULTY, FIRST, SECOND, State, item_rows
from irt_models.engines.metropolis.proposals import Plan
from irt_models.engines.metropolis.warm_up import TunedChain, most_steps
from irt_models.engines.run import Outcome, Settings
from irt_models.engines.stopping import StoppingRule
from irt_models.model.hierarchy import DIF
from irt_models.model.problem import Problem

# The priors' own parameters settle, and their steps adapt, more slowly.
DEFAULT_TUNE = 300
# A non-centred move with a shorter step adds little to the centred one, and is rare.
_USEFUL_STEP, _RARELY, _RARELY_WHILE_ADAPTING = 1.0, 0.05, 0.25
_ACCEPTANCE = 0.35


def sample(problem: Problem, settings: Settings, rule: StoppingRule) -> Outcome:
    """Run the chains."""
    start = HierarchicalChain.factory(problem, rule)
    return run_chains(start, problem, settings, rule, DEFAULT_TUNE)


def group_cells(model: Model, cells: Predictor) -> dict[Any, Grouped]:
    """The cells of each set of blocks, and of each dimension as a whole."""
    found: dict[Any, Grouped] = {"items": cells.grouped(cells.items, model.m)}
    for d in range(model.n_dimensions):
        found[d] = cells.grouped(cells.rows, model.n, cells.dimension == d)
        found["whole", d] = cells.grouped(0 * cells.rows, 1, cells.dimension == d)
    if model.n_dimensions > 1:
        found["general"] = cells.grouped(cells.rows, model.n)
    if model.design.cluster:
        found["luck"] = cells.grouped(cells.pair, len(model.design.pairs))
    if model.design.group:
        block, first = cells.column - cells.items - 1, cells.group == 0
        found["dif"] = cells.grouped(block, model.m * (model.n_groups - 1), ~first)
        found["first group"] = cells.grouped(cells.items, model.m, first)
    return found


class HierarchicalChain(TunedChain):
    """One chain."""

    @classmethod
    def factory(
        cls, problem: Problem, rule: StoppingRule | None = None
    ) -> Callable[[np.random.Generator], HierarchicalChain]:
        """Prepare what the chains share, and return what starts one."""
        cells = Predictor(model := Model(problem))
        grouped = group_cells(model, cells)
        return functools.partial(cls, cells, grouped, most_steps(problem, rule))

    def __init__(
        self,
        cells: Predictor,
        grouped: dict[Any, Grouped],
        most_steps: int,
        rng: np.random.Generator,
    ) -> None:
        self.model = model = cells.model
        self.cells, self.rng = cells, rng
        self.at = position.dispersed_start(model, rng)
        items = LinkedItems(cells.side.variant, cells.side.single_precision)
        self.blocks = {
            name: Blocks(items if name == "items" else cells.side, own)
            for name, own in grouped.items()
        }
        self.wholes = [self.blocks.pop(("whole", d)) for d in range(model.n_dimensions)]
        self.moves = list(noncentred.moves_of(model))
        self._shift = shifts.JointShift(model)
        self._luck_shifts = shifts.LuckShifts(model)
        self._item_rows = list(item_rows(items.variant))
        sets = self.blocks.values()
        super().__init__(
            [b.n_cells for b in sets], [b.side.size for b in sets], most_steps
        )

    def follow(self, plans: Sequence[Plan]) -> None:
        self.plans = plans
        for blocks, plan in zip(self.blocks.values(), plans, strict=True):
            blocks.follow(plan)

    def adapt(self, n_sweeps: int, climbing: bool) -> list[np.ndarray]:
        seen = []
        for _ in range(n_sweeps):
            self.sweep(climbing, adapting=True)
            seen.append([blocks.latest for blocks in self.blocks.values()])
        return list(map(np.stack, zip(*seen, strict=True)))

    def draw(self, n_draws: int, thin: int) -> dict[str, np.ndarray]:
        record = {
            name: np.empty((n_draws, *np.shape(x))) for name, x in vars(self.at).items()
        }
        for draw in range(n_draws):
            for _ in range(thin):
                self.sweep()
            for name, stored in record.items():
                stored[draw] = getattr(self.at, name)
        return position.to_parameters(self.model, self.at.but(**record))

    def sweep(self, climbing: bool = False, adapting: bool = False) -> None:
        """Update everything once."""
        model, rng = self.model, self.rng
        self.update_items(climbing)
        self.update_respondents(climbing)
        dif_precision = self.update_dif(climbing)
        if not climbing:  # far from the posterior, a spread could collapse
            self.update_priors()
            self.try_noncentred(adapting)
        self._shift(self.at, dif_precision, rng)
        if model.design.cluster:
            self._luck_shifts(self.at, rng)
        if model.discriminates:
            scaling.rescale_dimensions(model, self.at, rng)
            if model.design.cluster and model.pair_dimension is not None:
                scaling.rescale_clusters(model, self.at, rng)

    def update_items(self, climbing: bool) -> None:
        """Each item's parameters together."""
        model, at, blocks = self.model, self.at, self.blocks["items"]
        priors = model.target.item_priors.copy()
        priors[:, FIRST], priors[:, SECOND] = at.mean, at.item_spread
        mean = at.item_mean(model, DIFFICULTY)
        target = model.target._replace(difficulty_mu=mean, item_priors=priors)
        centre = at.ability.mean(keepdims=True).ravel()
        state, levels = State(centre, at.items, centre, centre), self.cells.levels(at)
        blocks.update_items(target, state, levels, at.dif, self.rng, climbing)
        blocks.latest = at.items[self._item_rows]
        blocks.latest[0] -= at.slope() * centre

    def update_respondents(self, climbing: bool) -> None:
        """Each dimension's abilities, each respondent's all together, and the luck."""
        model, at = self.model, self.at
        columns, precision = self.cells.columns(at), at.precision(model)

        def update(name: Any, weights: np.ndarray, *prior: Any) -> np.ndarray:
            tables = self.cells.levels(at), columns
            return self.blocks[name].update(tables, weights, prior, self.rng, climbing)

        def along(name: Any, way: np.ndarray, value: np.ndarray, weights: Any) -> None:
            pull = precision @ way
            mean = value - at.residual(model) @ pull / (way @ pull)
            at.ability += update(name, weights, value, mean, way @ pull)[:, None] * way

        for d, way in enumerate(np.eye(model.n_dimensions)):
            along(d, way, at.ability[:, d], columns[0])
        if model.n_dimensions > 1:
            # Where correlations are near 1, each dimension alone can hardly move.
            way = at.sigma(model)
            weights = columns[0] * way[model.design.dimension.codes].repeat(
                model.n_groups
            )
            along("general", way, at.ability @ (1 / way) / len(way), weights)
        if model.design.cluster:
            at.luck += update("luck", columns[0], at.luck, 0, at.cluster_spread**-2)

    def update_dif(self, climbing: bool) -> np.ndarray:
        """Returns the precisions that write its Student's t as a mixture of normals."""
        model, at = self.model, self.at
        dif, prior = at.dif[:, 1:], DIF.prior.arguments
        if not dif.size:
            return dif
        nu, sigma = prior["nu"], prior["sigma"]
        precision = self.rng.standard_gamma((nu + 1) / 2, dif.shape)
        precision *= 2 / (nu * sigma**2 + dif**2)
        levels, weights = self.cells.levels(at), np.full(at.dif.size, -1.0)

        def update(name: str, *prior: Any) -> np.ndarray:
            tables = levels, self.cells.columns(at)
            return self.blocks[name].update(tables, weights, prior, self.rng, climbing)

        dif += update("dif", dif.ravel(), 0, precision.ravel()).reshape(dif.shape)
        # The first group's difficulty alone: the others' DIF makes up for it.
        value, unit = at.items[DIFFICULTY], at.item_spread[DIFFICULTY] ** -2
        total = unit + precision.sum(axis=1)
        pull = unit * (at.item_mean(model, DIFFICULTY) - value)
        pull += (precision * dif).sum(axis=1)
        change = update("first group", value, value + pull / total, total)
        value += change
        dif -= change[:, None]
        return precision

    def update_priors(self) -> None:
        """The centred moves: each prior's parameters, given what it describes."""
        model, at, rng = self.model, self.at, self.rng
        for row, pool in model.pools.items():
            if row != DIFFICULTY:  # whose mean is drawn with the shifts
                prior, unit = pool.mean.prior.arguments, at.item_spread[row] ** -2
                own = prior["sigma"] ** -2
                pull = own * prior["mu"] + unit * at.items[row].sum()
                at.mean[row] = shifts.normal(own + unit * model.m, pull, rng)
            gaps = at.items[row] - at.item_mean(model, row)
            sigma = pool.spread.prior.arguments["sigma"]
            (at.item_spread[row],) = scaling.new_spread(
                at.item_spread[row], gaps @ gaps, model.m, sigma, rng
            )
        if model.design.cluster:
            squares, sigma = at.luck @ at.luck, scaling.CLUSTER_SIGMA
            (at.cluster_spread,) = scaling.new_spread(
                at.cluster_spread, squares, len(at.luck), sigma, rng
            )
        if model.learns_spread:
            scaling.update_ability_spreads(model, at, rng)
        if model.n_dimensions > 1:
            update_correlations(model, at, rng)

    @np.errstate(all="ignore")  # a proposal that overflows is refused
    def try_noncentred(self, adapting: bool) -> None:
        """Each costs a pass over the cells that it changes."""
        rng, rarely = self.rng, _RARELY_WHILE_ADAPTING if adapting else _RARELY
        current: dict[int, float] = {}

        def log_likelihoods(
            at: Position, dimensions: Sequence[int]
        ) -> dict[int, float]:
            tables = self.cells.levels(at), self.cells.columns(at)
            return {d: self.wholes[d].log_likelihood(*tables) for d in dimensions}

        for move in self.moves:
            if rng.random() > (move.chance if move.step >= _USEFUL_STEP else rarely):
                continue
            changed = [
                d for d in range(len(self.wholes)) if move.dimension in (d, None)
            ]
            if unknown := [d for d in changed if d not in current]:
                current |= log_likelihoods(self.at, unknown)
            # A range of sizes: a funnel's neck takes longer steps than its mouth.
            step = move.step * math.exp(1.4 * rng.random() - 0.7)
            trial, gain = move.propose(self.model, self.at, step, rng)
            new = log_likelihoods(trial, changed)
            gain += sum(new[d] - current[d] for d in changed)
            if accepted := gain > -rng.standard_exponential():
                self.at = trial
                current |= new
            if adapting:
                move.step *= math.exp(0.15 * (accepted - _ACCEPTANCE))

"""A chain's position in a hierarchical model, and what that model is, as arrays."""

from __future__ import annotations

import copy
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from irt_models.engines.kernels import state as states
from irt_models.engines.kernels.state import DIFFICULTY, FIRST, LOG_SLOPE, SECOND
from irt_models.model.hierarchy import CLUSTER_SPREAD, DIF, LUCK
from irt_models.model.problem import Problem


class Model:
    """What the moves need to know of a problem. It is shared by the chains."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.design = problem, problem.design
        design, self.target = problem.design, states.make_target(problem)
        self.n, self.m = problem.cells.shape
        self.n_dimensions, self.n_groups = design.dimension.size, design.group.size
        self.discriminates = problem.variant.discriminates
        self.learns_spread = self.target.spread_sigma > 0
        #: The pool of each row of the items whose prior is learned.
        self.pools = {
            row: problem.pools[parameter]
            for row, parameter in states.item_rows(problem.variant).items()
            if parameter in problem.pools
        }
        self.z, self.x = design.respondent_terms.matrix, design.item_terms.matrix
        self.pair_respondent, self.pair_cluster = np.divmod(
            design.pairs, design.cluster.size
        )
        #: Whether each dimension has items in each cluster.
        self.meets = np.zeros((self.n_dimensions, design.cluster.size), bool)
        self.meets[design.dimension.codes, design.cluster.codes] = True
        #: Each pair's dimension, if every cluster lies within one.
        self.pair_dimension = None
        if (self.meets.sum(axis=0) == 1).all():
            self.pair_dimension = self.meets.argmax(axis=0)[self.pair_cluster]


@dataclass
class Position:
    """What a model lacks is here all the same: one dimension, no pairs, no terms.

    ``items``, ``mean`` and ``item_spread`` have the rows of ``State.items``; where a
    prior is not learned, the last two stay at its arguments.
    """

    ability: np.ndarray  # (respondent, dimension)
    ability_effect: np.ndarray  # (term, dimension)
    spread: np.ndarray  # (dimension,)
    correlation: np.ndarray
    items: np.ndarray
    mean: np.ndarray
    item_spread: np.ndarray
    difficulty_effect: np.ndarray
    luck: np.ndarray  # (pair,)
    cluster_spread: float
    dif: np.ndarray  # (item, group), with 0 for the first group

    def but(self, **changes: Any) -> Position:
        """Another position, which shares the arrays that are not replaced."""
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    def slope(self) -> np.ndarray:
        return np.exp(self.items[LOG_SLOPE])

    def sigma(self, model: Model) -> np.ndarray:
        """The residual standard deviation of each dimension."""
        return model.target.ability_sigma * self.spread

    def residual(self, model: Model) -> np.ndarray:
        """The abilities less their prior means."""
        if not model.z.size:
            return self.ability
        return self.ability - model.z @ self.ability_effect

    def precision(self, model: Model) -> np.ndarray:
        """That of one respondent's residuals."""
        sigma = self.sigma(model)
        if model.n_dimensions == 1:
            return sigma[None] ** -2
        return np.linalg.inv(self.correlation) / sigma / sigma[:, None]

    def item_mean(self, model: Model, row: int) -> Any:
        """The prior mean of each item in a row."""
        if row != DIFFICULTY:
            return self.mean[row]
        if row not in model.pools:
            return model.target.difficulty_mu
        return self.mean[row] + model.x @ self.difficulty_effect


def make_position(model: Model, values: Mapping[str, Any]) -> Position:
    """The position at given values of the PyMC model's variables."""
    problem, size = model.problem, model.n_dimensions

    def shaped(name: str, default: Any, *shape: int) -> np.ndarray:
        given = values.get(name, np.broadcast_to(default, shape))
        return np.array(given, float).reshape(shape)

    mean, spread = model.target.item_priors[:, [FIRST, SECOND]].T.copy()
    for parameter, pool in problem.pools.items():
        rows = states.rows_of(problem.variant, parameter)
        mean[rows], spread[rows] = (values[p.name] for p in pool)
    dif = shaped(DIF.name, 0, model.m, model.n_groups - 1)
    return Position(
        shaped("ability", math.nan, model.n, size),
        shaped("ability_effect", 0, model.z.shape[1], size),
        shaped("ability_spread", 1, size),
        shaped("ability_correlation", np.eye(size), size, size),
        states.items_of(problem, values),
        mean,
        spread,
        shaped("difficulty_effect", 0, model.x.shape[1]),
        shaped(LUCK, 0, len(model.design.pairs)),
        float(values.get(CLUSTER_SPREAD.name, 1)),
        np.pad(dif, ((0, 0), (1, 0))),
    )


def to_parameters(model: Model, record: Position) -> dict[str, np.ndarray]:
    """The variables of the posterior, from positions stacked along a first axis."""
    problem = model.problem
    found: dict[str, Any] = {
        **states.item_parameters(problem, record.items),
        "ability": record.ability,
        "ability_effect": record.ability_effect,
        "ability_spread": record.spread,
        "ability_correlation": record.correlation,
        "difficulty_effect": record.difficulty_effect,
        LUCK: record.luck,
        CLUSTER_SPREAD.name: record.cluster_spread,
        DIF.name: record.dif[..., 1:],
    }
    for parameter, pool in problem.pools.items():
        rows = states.rows_of(problem.variant, parameter)
        found[pool.mean.name] = record.mean[:, rows]
        found[pool.spread.name] = record.item_spread[:, rows]
    return {
        name: np.reshape(found[name], (len(record.ability), *shape))
        for name, shape in problem.shapes.items()
    }


def dispersed_start(model: Model, rng: np.random.Generator) -> Position:
    """The plain sampler's start, with wide and unequal spreads."""
    problem = model.problem
    values: dict[str, Any] = states.start_values(problem, rng)
    noise = rng.uniform(-0.5, 0.5, (model.n, model.n_dimensions))
    values["ability"] = values["ability"][:, None] + noise
    values["ability_spread"] = np.exp(
        rng.uniform(-0.5, 0.5, model.n_dimensions) * model.learns_spread
    )
    values[CLUSTER_SPREAD.name] = spread = rng.uniform(0.2, 1)
    values[LUCK] = rng.normal(0, spread, len(model.design.pairs))
    for parameter, pool in problem.pools.items():
        real = parameter.scale.to_real(values[parameter.name])
        values[pool.mean.name] = real.mean(axis=0)
        values[pool.spread.name] = real.std(axis=0) + rng.uniform(0.1, 0.5)
    return make_position(model, values)

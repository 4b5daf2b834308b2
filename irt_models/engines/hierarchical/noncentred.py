"""Proposals that move a prior's parameter, and with it all that the prior describes.

Where the data say little of each respondent or item, a spread and its deviations form
a funnel that the centred moves descend only slowly. Alternating the two kinds mixes
well at both extremes (Yu and Meng 2011). Each proposal takes its size in standard
deviations of the centred move, and returns the new position with the log of its prior
ratio: the Jacobian cancels the change in the deviations' own density.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from irt_models.engines.hierarchical.correlations import Row
from irt_models.engines.hierarchical.position import Model, Position
from irt_models.engines.hierarchical.scaling import CLUSTER_SIGMA
from irt_models.engines.kernels.state import DIFFICULTY

Proposed = tuple[Position, float]


@dataclass
class Move:
    """``dimension`` is the only one whose cells it changes, if there is such a one."""

    propose: Callable[[Model, Position, float, Generator], Proposed]
    dimension: int | None = None
    chance: float = 1.0  # of being tried in a sweep
    step: float = 2.0


def _gain(old: Any, new: Any, sigma: Any) -> float:
    """The log of the ratio of normal densities with mean 0."""
    return float(np.sum((old**2 - new**2) / sigma**2)) / 2


def _stretch(
    spread: float, count: int, sigma: float, step: float, rng: Generator
) -> tuple[float, float]:
    v = min(step / math.sqrt(2 * count), 3) * rng.standard_normal()
    return math.exp(v), v + _gain(spread, math.exp(v) * spread, sigma)


def _luck(model: Model, at: Position, step: float, rng: Generator) -> Proposed:
    k, gain = _stretch(at.cluster_spread, len(at.luck), CLUSTER_SIGMA, step, rng)
    return at.but(luck=k * at.luck, cluster_spread=k * at.cluster_spread), gain


def _ability_spread(
    d: int, model: Model, at: Position, step: float, rng: Generator
) -> Proposed:
    k, gain = _stretch(at.spread[d], model.n, model.target.spread_sigma, step, rng)
    new = at.but(ability=at.ability.copy(), spread=at.spread.copy())
    new.ability[:, d] += (k - 1) * at.residual(model)[:, d]
    new.spread[d] *= k
    return new, gain


def _ability_effect(
    root: np.ndarray, model: Model, at: Position, step: float, rng: Generator
) -> Proposed:
    old, sigma = at.ability_effect, model.design.respondent_terms.sigma[:, None]
    noise = rng.standard_normal(old.shape) * (step / math.sqrt(old.size))
    change = root @ noise * at.sigma(model)
    new = at.but(ability=at.ability + model.z @ change, ability_effect=old + change)
    return new, _gain(old, new.ability_effect, sigma)


def _correlation(
    d: int, lengthen: bool, model: Model, at: Position, step: float, rng: Generator
) -> Proposed:
    row, gain = Row(model, at, d), 0.0
    step, size = min(step / math.sqrt(model.n), 1.5), len(row.v)
    if lengthen:
        log_k = step * rng.standard_normal()
        v, gain = row.v * math.exp(log_k), size * log_k
    else:
        v = row.v + step * rng.standard_normal(size) / math.sqrt(size)
    new = at.but(ability=at.ability.copy(), correlation=row.correlation(v))
    new.ability[:, d] += row.change(v) * at.sigma(model)[d]
    return new, gain + row.log_prior(v) - row.log_prior(row.v)


def _item_spread(
    row: int, model: Model, at: Position, step: float, rng: Generator
) -> Proposed:
    sigma = model.pools[row].spread.prior.arguments["sigma"]
    k, gain = _stretch(at.item_spread[row], model.m, sigma, step, rng)
    new = at.but(items=at.items.copy(), item_spread=at.item_spread.copy())
    new.items[row] += (k - 1) * (at.items[row] - at.item_mean(model, row))
    new.item_spread[row] *= k
    return new, gain


def _item_mean(
    row: int, model: Model, at: Position, step: float, rng: Generator
) -> Proposed:
    prior = model.pools[row].mean.prior.arguments
    change = step * at.item_spread[row] / math.sqrt(model.m) * rng.standard_normal()
    new = at.but(items=at.items.copy(), mean=at.mean.copy())
    new.items[row] += change
    new.mean[row] += change
    old = at.mean[row] - prior["mu"]
    return new, _gain(old, old + change, prior["sigma"])


def _difficulty_effect(
    root: np.ndarray, model: Model, at: Position, step: float, rng: Generator
) -> Proposed:
    old, step = at.difficulty_effect, step * at.item_spread[DIFFICULTY]
    change = root @ rng.standard_normal(len(old)) * (step / math.sqrt(len(old)))
    new = at.but(items=at.items.copy(), difficulty_effect=old + change)
    new.items[DIFFICULTY] += model.x @ change
    return new, _gain(old, old + change, model.design.item_terms.sigma)


def moves_of(model: Model) -> Iterator[Move]:
    """The proposals that a model has use for."""
    if model.design.cluster:
        yield Move(_luck)
    for d in range(model.n_dimensions):
        if model.learns_spread:
            yield Move(partial(_ability_spread, d), d)
        if model.n_dimensions > 1:
            yield Move(partial(_correlation, d, True), d, 0.5)
            yield Move(partial(_correlation, d, False), d, 0.5)
    for row in model.pools:
        yield Move(partial(_item_spread, row))
        yield Move(partial(_item_mean, row))
    for matrix, propose in ((model.z, _ability_effect), (model.x, _difficulty_effect)):
        if matrix.size:
            yield Move(partial(propose, np.linalg.inv(np.linalg.qr(matrix, mode="r"))))

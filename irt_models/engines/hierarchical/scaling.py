"""Moves that multiply some parameters by k, under priors that make k's density simple.

With v = log k, each normal or half-normal prior adds a few of the terms k^2, k, 1/k,
1/k^2, v and v^2 to the log-density, and each scaled parameter adds v as its Jacobian.
So after one pass to sum the coefficients, a step on v costs next to nothing.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from irt_models.engines.hierarchical.position import Model, Position
from irt_models.engines.kernels.compiled import kernel
from irt_models.engines.kernels.state import IS_NORMAL, LOG_SLOPE
from irt_models.model.hierarchy import CLUSTER_SPREAD

K2, K1, OVER_K, OVER_K2, V, V2, STIFFNESS, N_TERMS = range(8)
_N_STEPS = 8
CLUSTER_SIGMA = CLUSTER_SPREAD.prior.arguments["sigma"]


@kernel
def _walk(terms: np.ndarray, normal: np.ndarray, excess: np.ndarray) -> np.ndarray:
    found = np.zeros(terms.shape[1])
    for c in range(len(found)):
        current = terms[K2, c] + terms[K1, c] + terms[OVER_K, c] + terms[OVER_K2, c]
        for step in range(len(normal)):
            v = found[c] + 2.4 * normal[step, c] / math.sqrt(terms[STIFFNESS, c])
            k = math.exp(v)
            value = (terms[K2, c] * k + terms[K1, c]) * k
            value += (terms[OVER_K2, c] / k + terms[OVER_K, c]) / k
            value += (terms[V2, c] * v + terms[V, c]) * v
            if value - current > -excess[step, c]:
                found[c], current = v, value
    return found


class Scaling:
    """The density of several independent log k.

    STIFFNESS is roughly its curvature. It sets the step, so it must not depend on k.
    """

    def __init__(self, size: int = 1) -> None:
        self.terms = np.zeros((N_TERMS, size))

    def add_scaled(self, squares: Any, count: Any) -> None:
        """Parameters with mean 0 become k times as large; ``squares`` sums z^2."""
        self.terms[K2] -= squares / 2
        self.terms[V] += count
        self.terms[STIFFNESS] += 2 * count

    def add_widened(self, squares: Any, count: Any) -> None:
        """Parameters stay, and their prior's sigma becomes k times as large."""
        self.terms[OVER_K2] -= squares / 2
        self.terms[V] -= count
        self.terms[STIFFNESS] += 2 * count

    def add_lowered(self, gaps: Any, count: Any, sigma: float) -> None:
        """v is taken from normal parameters; ``gaps`` sums their excess over mu."""
        self.terms[V] += gaps / sigma**2
        self.terms[V2] -= count / (2 * sigma**2)
        self.terms[STIFFNESS] += count / sigma**2

    def add_slopes(self, model: Model, at: Position, owner: np.ndarray) -> None:
        """Each item's slope is divided by the k of its owner, if it has one."""
        size = self.terms.shape[1]

        def total(x: np.ndarray | None) -> np.ndarray:
            return np.bincount(owner, x, size + 1)[:size]

        mu, sigma = at.mean[LOG_SLOPE], at.item_spread[LOG_SLOPE]
        count = total(None)
        if model.target.item_priors[LOG_SLOPE, IS_NORMAL]:
            self.add_lowered(total(at.items[LOG_SLOPE] - mu), count, sigma)
        else:
            slope = at.slope()
            self.add_widened(total(slope * slope) / sigma**2, count)
            self.terms[OVER_K] += mu * total(slope) / sigma**2

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """log k, after random-walk steps from 0."""
        shape = (_N_STEPS, self.terms.shape[1])
        noise = rng.standard_normal(shape), rng.standard_exponential(shape)
        return _walk(self.terms, *noise)


def new_spread(
    spread: Any, squares: Any, count: Any, sigma: Any, rng: np.random.Generator
) -> np.ndarray:
    """Update spreads with half-normal priors, given their deviations' ``squares``."""
    scaling = Scaling(np.size(spread))
    scaling.add_widened(squares / spread**2, count)
    scaling.add_scaled((spread / sigma) ** 2, 1)
    return spread * np.exp(scaling.draw(rng))


def _dimension_sets(model: Model) -> list[np.ndarray]:
    """All the dimensions together, then each alone."""
    size = model.n_dimensions
    return [np.ones(size, bool), *np.eye(size, dtype=bool)[: size * (size > 1)]]


def _ability_squares(model: Model, at: Position) -> np.ndarray:
    """The terms of the abilities' quadratic form, by pair of dimensions."""
    residual = at.residual(model)
    return residual.T @ residual * at.precision(model)


def update_ability_spreads(
    model: Model, at: Position, rng: np.random.Generator
) -> None:
    """The centred move: the abilities stay."""
    squares = _ability_squares(model, at)
    for chosen in _dimension_sets(model):
        scaling, count, pull = Scaling(), chosen.sum(), chosen @ squares
        scaling.add_widened(pull @ chosen, model.n * count)
        scaling.terms[OVER_K] -= pull @ ~chosen
        scaling.add_scaled(at.spread**2 @ chosen / model.target.spread_sigma**2, count)
        k = np.exp(scaling.draw(rng) * chosen)
        at.spread *= k
        squares /= k * k[:, None]


def rescale_dimensions(model: Model, at: Position, rng: np.random.Generator) -> None:
    """The ridge (k * ability, discrimination / k), with all on ability's scale."""
    design, squares = model.design, _ability_squares(model, at)
    for chosen in _dimension_sets(model):
        count, pull = chosen.sum(), chosen @ squares
        whole, items = count == model.n_dimensions, chosen[design.dimension.codes]
        if not whole and model.pair_dimension is None:
            return  # one luck serves several dimensions
        scaling = Scaling()
        if model.learns_spread:
            sigma = model.target.spread_sigma
            scaling.add_scaled(at.spread**2 @ chosen / sigma**2, count)
        else:
            scaling.add_scaled(pull @ chosen, model.n * count)
            scaling.terms[K1] -= pull @ ~chosen
        if model.z.size:
            z = at.ability_effect[:, chosen] / design.respondent_terms.sigma[:, None]
            scaling.add_scaled((z * z).sum(), z.size)
        lucky = slice(None) if whole else chosen[model.pair_dimension]
        if design.cluster and whole:
            scaling.add_scaled((at.cluster_spread / CLUSTER_SIGMA) ** 2, 1)
        elif design.cluster:
            z = at.luck[lucky] / at.cluster_spread
            scaling.add_scaled(z @ z, z.size)
        carries_mean = whole and LOG_SLOPE in model.pools
        if carries_mean:
            prior = model.pools[LOG_SLOPE].mean.prior.arguments
            scaling.add_lowered(at.mean[LOG_SLOPE] - prior["mu"], 1, prior["sigma"])
        else:
            scaling.add_slopes(model, at, (~items).astype(np.intp))

        (v,) = scaling.draw(rng)
        k = np.exp(v * chosen)
        at.ability *= k
        at.ability_effect *= k
        at.luck[lucky] *= math.exp(v)
        at.cluster_spread *= math.exp(v * whole)
        at.items[LOG_SLOPE] -= v * items
        at.mean[LOG_SLOPE] -= v * carries_mean
        squares *= k * k[:, None]
        if model.learns_spread:
            at.spread *= k


def rescale_clusters(model: Model, at: Position, rng: np.random.Generator) -> None:
    """The ridge (k * (ability + luck), discrimination / k) within each cluster."""
    ability = at.ability[model.pair_respondent, model.pair_dimension]
    level, size = ability + at.luck, model.design.cluster.size

    def total(x: np.ndarray) -> np.ndarray:
        return np.bincount(model.pair_cluster, x, size) / at.cluster_spread**2

    scaling = Scaling(size)
    scaling.add_scaled(
        total(level * level), np.bincount(model.pair_cluster, None, size)
    )
    scaling.terms[K1] += total(level * ability)
    scaling.terms[STIFFNESS] += total(ability * ability)
    scaling.add_slopes(model, at, model.design.cluster.codes)
    v = scaling.draw(rng)
    at.luck = np.exp(v)[model.pair_cluster] * level - ability
    at.items[LOG_SLOPE] -= v[model.design.cluster.codes]

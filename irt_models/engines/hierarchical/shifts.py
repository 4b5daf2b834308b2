"""Moves that leave every predictor as it is, and whose conditional is normal."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs
from scipy.sparse.csgraph import connected_components

from irt_models.engines.hierarchical.position import Model, Position
from irt_models.engines.kernels.state import DIFFICULTY


def normal(precision: Any, pull: Any, rng: np.random.Generator) -> np.ndarray:
    """Independent normals with the means pull / precision."""
    return (pull + np.sqrt(precision) * rng.standard_normal(np.shape(pull))) / precision


class JointShift:
    """Draw the shift of each group on each dimension, and every effect, at once.

    The unknowns are the shifts (group, dimension), the changes of the abilities'
    effects (term, dimension), and those of the mean difficulty and its effects.
    Difficulties follow the first group's shift, and DIF makes up for the others'.
    """

    def __init__(self, model: Model) -> None:
        self.model, design, size = model, model.design, model.n_dimensions
        # What each unknown adds to the respondents' residuals, and to the items'.
        groups = np.eye(model.n_groups)[design.group.codes]
        self._by_respondent = np.hstack([groups, -model.z])
        self._gram = self._by_respondent.T @ self._by_respondent
        self._dimensions = np.eye(size)[design.dimension.codes]
        self._by_item = self._dimensions.copy()
        self._n_first = self._by_respondent.shape[1] * size
        sigma: list[Any] = [np.full(model.n_groups * size, np.inf)]
        sigma.append(design.respondent_terms.sigma.repeat(size))
        self._mu = 0.0
        if pool := model.pools.get(DIFFICULTY):
            self._by_item = np.hstack([self._by_item, -np.ones((model.m, 1)), -model.x])
            self._mu = pool.mean.prior.arguments["mu"]
            sigma += [[pool.mean.prior.arguments["sigma"]], design.item_terms.sigma]
        self._prior = np.concatenate(sigma) ** -2.0
        self._of_items = np.r_[:size, self._n_first : len(self._prior)]
        self._item_block = np.ix_(self._of_items, self._of_items)

    def __call__(
        self, at: Position, dif_precision: np.ndarray, rng: np.random.Generator
    ) -> None:
        model, first, size = self.model, self._n_first, self.model.n_dimensions
        n_shifts, pooled = model.n_groups * size, DIFFICULTY in model.pools
        now = [np.zeros(n_shifts), at.ability_effect.ravel()]
        now += [at.mean[:1] - self._mu, at.difficulty_effect] * pooled
        precision, pull = np.diag(self._prior), -self._prior * np.concatenate(now)

        own = at.precision(model)
        crossed = self._gram[:, None, :, None] * own[:, None]
        precision[:first, :first] += crossed.reshape(first, first)
        pull[:first] -= (self._by_respondent.T @ at.residual(model) @ own).ravel()

        slopes, by_item = self._dimensions * at.slope()[:, None], self._by_item.copy()
        by_item[:, :size] = slopes
        gaps = at.items[DIFFICULTY] - at.item_mean(model, DIFFICULTY)
        unit = at.item_spread[DIFFICULTY] ** -2
        precision[self._item_block] += unit * (by_item.T @ by_item)
        pull[self._of_items] -= unit * (gaps @ by_item)

        if model.n_groups > 1:
            stiffness = (dif_precision.T @ slopes**2).ravel()
            force = ((dif_precision * at.dif[:, 1:]).T @ slopes).ravel()
            relative = np.eye(n_shifts)[size:]
            relative[np.arange(len(relative)), np.arange(len(relative)) % size] = -1
            precision[:n_shifts, :n_shifts] += relative.T * stiffness @ relative
            pull[:n_shifts] -= force @ relative

        root = dpotrf(precision, lower=1)[0]
        whitened = dtrtrs(root, pull, lower=1)[0] + rng.standard_normal(len(pull))
        change = dtrtrs(root, whitened, lower=1, trans=1)[0]
        shifts = change[:n_shifts].reshape(-1, size)
        at.ability += shifts[model.design.group.codes]
        at.ability_effect += change[n_shifts:first].reshape(-1, size)
        at.items[DIFFICULTY] += slopes @ shifts[0]
        at.dif += slopes @ (shifts - shifts[0]).T
        if pooled:
            at.mean[DIFFICULTY] += change[first]
            at.difficulty_effect += change[first + 1 :]


class LuckShifts:
    """Trade luck against each respondent's ability, and each cluster's difficulty."""

    def __init__(self, model: Model) -> None:
        self.model = model
        # Dimensions that share a cluster can only move together.
        count, part = connected_components(model.meets @ model.meets.T)
        of_pair = part[model.meets.argmax(axis=0)][model.pair_cluster]
        self._parts = [(part == k, np.flatnonzero(of_pair == k)) for k in range(count)]

    def __call__(self, at: Position, rng: np.random.Generator) -> None:
        model, unit = self.model, at.cluster_spread**-2
        own = at.precision(model)
        for chosen, pairs in self._parts:
            owner, along = model.pair_respondent[pairs], own @ chosen
            precision = along @ chosen + unit * np.bincount(owner, None, model.n)
            pull = unit * np.bincount(owner, at.luck[pairs], model.n)
            shift = normal(precision, pull - at.residual(model) @ along, rng)
            at.ability += shift[:, None] * chosen
            at.luck[pairs] -= shift[owner]

        cluster, size = model.design.cluster.codes, model.design.cluster.size
        sigma = at.item_spread[DIFFICULTY]
        gaps = (at.items[DIFFICULTY] - at.item_mean(model, DIFFICULTY)) / sigma
        slope = at.slope()
        precision = unit * np.bincount(model.pair_cluster, None, size)
        precision += np.bincount(cluster, (slope / sigma) ** 2, size)
        pull = unit * np.bincount(model.pair_cluster, at.luck, size)
        pull += np.bincount(cluster, gaps * slope / sigma, size)
        shift = normal(precision, -pull, rng)
        at.luck += shift[model.pair_cluster]
        at.items[DIFFICULTY] += slope * shift[cluster]

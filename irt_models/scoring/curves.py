"""The log-likelihood of newcomers' answers, as curves in the ability.

The items of one dimension and one cluster are a *strand*: a respondent meets them all
with the same ability plus luck. However many answers there are, a strand's curve bends
on the scale 1 / discrimination, so a spline through a few values stands for it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from irt_models.data.cells import Cells
from irt_models.model.design import Design
from irt_models.model.families.base import Family, Parameters
from irt_models.scoring.bank import Bank, chunks

_MOST_KNOTS = 600
_MARGIN = 2  # knots at each end that only shape the spline


@dataclass(frozen=True, eq=False)
class Strands:
    """The dimension and the cluster of each strand, sorted by cluster.

    ``cluster`` counts within ``clusters``, which are those that occur. ``of_item`` is
    each item's strand, and ``item`` is one item of each strand.
    """

    dimension: np.ndarray
    cluster: np.ndarray
    clusters: np.ndarray
    of_item: np.ndarray
    item: np.ndarray

    def __len__(self) -> int:
        return len(self.dimension)

    def by_cluster(self, values: np.ndarray) -> np.ndarray:
        """Sum (draw, respondent, strand, ...) within each cluster."""
        starts = np.searchsorted(self.cluster, np.arange(len(self.clusters)))
        return np.add.reduceat(values, starts, axis=2)


def strands_of(design: Design, columns: np.ndarray) -> Strands:
    """The strands in which these items lie; with no items, the first item's."""
    columns = columns if len(columns) else np.zeros(1, int)
    keys = design.cluster.codes * design.dimension.size + design.dimension.codes
    present, first = np.unique(keys[columns], return_index=True)
    cluster, dimension = np.divmod(present, design.dimension.size)
    clusters, cluster = np.unique(cluster, return_inverse=True)
    of_item = np.searchsorted(present, keys)
    return Strands(dimension, cluster, clusters, of_item, columns[first])


class Kinds:
    """Equal answers to an item have one density, which is computed once.

    ``first`` is one cell of each kind. Each cell has an owner, whose densities add up.
    """

    def __init__(
        self, family: Family, answers: Cells, owner: Any, n_owners: int, group: Any = 0
    ) -> None:
        trials = 1 if answers.trials is None else answers.trials
        keys = np.broadcast_arrays(answers.item_index, answers.response, trials, group)
        _, first, kind = np.unique(keys, axis=1, return_index=True, return_inverse=True)
        self.first, self._family, self._cells = first, family, answers.take(first)
        self._counts = sparse.csr_array(
            (np.ones(len(owner)), (owner, kind.ravel())), shape=(n_owners, len(first))
        )

    def log_density(self, parameters: Parameters) -> np.ndarray:
        """That of each kind, from parameters shaped (..., kind)."""
        if self._cells.trials is not None:
            parameters = {**parameters, "trials": self._cells.trials}
        with np.errstate(all="ignore"):  # far out, any huge value rules a point out
            terms = self._family.log_density(parameters, self._cells.response)
        return np.fmax(terms, -1e200)

    def summed(self, terms: np.ndarray) -> np.ndarray:
        """From (..., kind) to (owner, ...)."""
        shape = terms.shape[:-1]
        return (self._counts @ terms.reshape(np.prod(shape), -1).T).reshape(-1, *shape)


@dataclass(frozen=True, eq=False)
class Curves:
    """Cubic splines (draw, respondent, strand, knot), straight beyond their ends.

    ``bends`` are the second derivatives in units of a step. One draw serves many.
    """

    knots: np.ndarray
    values: np.ndarray
    bends: np.ndarray

    def _locate(self, ability: np.ndarray) -> tuple[np.ndarray, ...]:
        size = len(self.knots)
        position = (ability - self.knots[0]) / (self.knots[1] - self.knots[0])
        left = position.clip(0, size - 2).astype(np.int64)
        at = np.arange(0, self.values.size, size).reshape(self.values.shape[:-1])
        at = at + left
        ends = (x.take(at + k) for x in (self.values, self.bends) for k in (0, 1))
        return position - left, *ends

    def __call__(self, ability: np.ndarray) -> np.ndarray:
        share, low, high, bend, next_bend = self._locate(ability)
        t = share.clip(0, 1)
        sag = t * (1 - t) / 6 * ((2 - t) * bend + (1 + t) * next_bend)
        return low + share * (high - low) - sag

    def derivatives(self, ability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The slope, and the curvature where that is downwards."""
        share, low, high, bend, next_bend = self._locate(ability)
        t, step = share.clip(0, 1), self.knots[1] - self.knots[0]
        tilt = (3 * t**2 - 1) * next_bend - (3 * (1 - t) ** 2 - 1) * bend
        curvature = np.maximum(-(1 - t) * bend - t * next_bend, 0)
        return (high - low + tilt / 6) / step, curvature / step**2


def knots_for(bank: Bank, answers: Cells, low: float, high: float) -> np.ndarray:
    """Knots so close that a spline's error is small beside the posterior's width."""
    steepest = bank.steepness(np.unique(answers.item_index))
    # The error in a slope goes as answers * step^3, the width as 1 / sqrt(answers).
    most = answers.totals("respondent")[1].max(initial=1)
    per_unit = steepest * max(1, most ** (1 / 6) / 2.2)
    return np.linspace(
        low, high, int(np.clip((high - low) * per_unit, 20, _MOST_KNOTS))
    )


def tabulate(
    bank: Bank,
    draws: slice | None,
    answers: Cells,
    group: np.ndarray | None,
    strands: Strands,
    knots: np.ndarray,
) -> Curves:
    """The curves of these draws, in which the respondents are of the ``group``s.

    With None there is one set of curves, of each answer's mean density over the draws.
    """
    rows, n = answers.respondent_index, len(answers.respondents)
    owner = rows.astype(np.int64) * len(strands) + strands.of_item[answers.item_index]
    # Respondents whose groups agree in every draw can share their densities.
    alike = 0 if group is None else np.unique(group, axis=1, return_inverse=True)[1]
    alike = np.broadcast_to(np.ravel(alike), n)[rows]
    kinds = Kinds(bank.family_of(answers), answers, owner, n * len(strands), alike)
    groups = None if group is None else group[:, rows[kinds.first]]
    items = bank.at_items(draws or slice(None), answers.item_index[kinds.first], groups)
    steps = np.arange(-_MARGIN, len(knots) + _MARGIN)
    ability = {"ability": (knots[0] + steps * (knots[1] - knots[0]))[:, None]}

    def log_density(part: slice) -> np.ndarray:
        return kinds.log_density({k: x[part, None] for k, x in items.items()} | ability)

    if draws is None:
        parts = chunks(bank.n_draws, len(steps) * len(kinds.first))
        terms = reduce(np.logaddexp, (_log_sum(log_density(part)) for part in parts))
    else:
        terms = log_density(slice(None))
    values = kinds.summed(terms).reshape(n, len(strands), -1, len(steps))
    values = np.moveaxis(values, 2, 0)
    # A spline's second derivatives, to fourth order, with no system to solve.
    second = np.diff(values, 2)
    bends = second[..., 1:-1] - np.diff(second, 2) / 6
    inner = values[..., _MARGIN:-_MARGIN]
    return Curves(knots, np.ascontiguousarray(inner), np.ascontiguousarray(bends))


def _log_sum(logs: np.ndarray) -> np.ndarray:
    """``scipy.special.logsumexp`` over the first axis, at a third of its cost."""
    top = logs.max(axis=0, keepdims=True)
    return top + np.log(np.exp(logs - top).sum(axis=0))

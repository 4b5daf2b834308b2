"""The log-likelihood of newcomers' answers, as curves in the ability.

Items whose terms read the same values of a respondent are a *strand*: all are met with
one ability plus luck. However many answers there are, a strand's curve bends on the
scale 1 / discrimination, so a spline through a few values stands for it.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
from scipy import sparse

from irt_models.data.cells import Cells
from irt_models.model.problem import Problem
from irt_models.scoring.bank import Bank, axis_of_items, chunks
from irt_models.scoring.population import Belief

_MOST_KNOTS = 600
_MARGIN = 2  # knots at each end that only shape the spline


@dataclass(frozen=True, eq=False)
class Strands:
    """The bank's axis and the cluster of each strand, sorted by cluster.

    ``cluster`` counts within ``clusters``, which are those that occur. ``of_item`` is
    each item's strand.
    """

    axis: np.ndarray
    cluster: np.ndarray
    clusters: np.ndarray
    of_item: np.ndarray

    def __len__(self) -> int:
        return len(self.axis)

    def by_cluster(self, values: np.ndarray) -> np.ndarray:
        """Sum (draw, respondent, strand, ...) within each cluster."""
        starts = np.searchsorted(self.cluster, np.arange(len(self.clusters)))
        return np.add.reduceat(values, starts, axis=2)


def strands_of(problem: Problem, columns: np.ndarray) -> Strands:
    """The strands in which these items lie; with no items, the first item's."""
    axis = axis_of_items(problem)
    keys = problem.design.cluster.codes * (size := axis.max() + 1) + axis
    present = np.unique(keys[columns] if len(columns) else keys[:1])
    clusters, cluster = np.unique(present // size, return_inverse=True)
    return Strands(present % size, cluster, clusters, np.searchsorted(present, keys))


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


class Likelihood:
    """Some newcomers' answers, laid out so that equal ones share a density."""

    def __init__(self, bank: Bank, answers: Cells) -> None:
        self.bank, self.family = bank, bank.family_of(answers)
        self.asked, item = np.unique(answers.item_index, return_inverse=True)
        self.strands = strands_of(bank.problem, self.asked)
        trials = 1 if answers.trials is None else answers.trials
        size = len(self.asked)
        # Each distinct answer to an item has a slot, in arrays shaped (slot, item).
        outcomes = self.family.outcomes(answers)
        distinct = pd.factorize(outcomes + 1j * trials)[0]
        kind, keys = pd.factorize(distinct * size + item)
        slot = pd.Series(keys).groupby(keys % size).cumcount().to_numpy()[kind]
        self.given = np.ones((2, slot.max(initial=0) + 1, size))
        self.given[:, slot, item] = np.broadcast_arrays(outcomes, trials)
        owner = answers.respondent_index * np.int64(len(self.strands))
        owner += self.strands.of_item[answers.item_index]
        self.counts = sparse.csr_array(
            (np.ones(len(owner)), (owner, slot * size + item)),
            (len(answers.respondents) * len(self.strands), self.given[0].size),
        )
        # A slope's error goes as answers * step^3, a posterior's width as answers^-1/2.
        most = answers.totals("respondent")[1].max(initial=1)
        self._per_unit = bank.steepness(self.asked) * max(1, most ** (1 / 6) / 2.2)

    def _log_density(self, draws: slice, ability: np.ndarray) -> np.ndarray:
        """That of each slot, shaped (draw, knot, slot, item)."""
        items = self.bank.items.items()
        at = {name: x[draws, None, None, self.asked] for name, x in items}
        at |= {"ability": ability[..., None], "trials": self.given[1]}
        with np.errstate(all="ignore"):  # far out, any huge value rules a point out
            return np.fmax(self.family.log_density(at, self.given[0]), -1e200)

    def curves(
        self, draws: slice | None, prior: Belief, low: float, high: float
    ) -> Curves:
        """The curves of some draws; with None, of each answer's mean density."""
        fewest = 20 if prior.quantiles is None else 120  # heavy tails stretch the steps
        size = int(np.clip((high - low) * self._per_unit, fewest, _MOST_KNOTS))
        knots = low + np.arange(-_MARGIN, size + _MARGIN) * (high - low) / (size - 1)
        parts = chunks(self.bank.n_draws, len(knots) * self.given[0].size)
        logs = (
            self._log_density(part, prior.ability(knots[:, None], part))
            for part in ([draws] if draws else parts)
        )
        terms = next(logs) if draws else reduce(np.logaddexp, map(_log_sum, logs))
        values = self.counts @ terms.reshape(len(terms) * len(knots), -1).T
        values = values.reshape(-1, len(self.strands), len(terms), len(knots))
        values, inner = np.moveaxis(values, 2, 0), slice(_MARGIN, -_MARGIN)
        # A spline's second derivatives, to fourth order, with no system to solve.
        second = np.diff(values, 2)
        bends = np.ascontiguousarray(second[..., 1:-1] - np.diff(second, 2) / 6)
        return Curves(knots[inner], np.ascontiguousarray(values[..., inner]), bends)


def _log_sum(logs: np.ndarray) -> np.ndarray:
    """``scipy.special.logsumexp`` over the first axis, at a third of its cost."""
    top = logs.max(axis=0, keepdims=True)
    return top + np.log(np.exp(logs - top).sum(axis=0))

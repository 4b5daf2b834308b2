"""Weights by member and class, shrunk towards what the members' merit says.

The vote is a conditional logit: class c scores the sum over the members m of
vote_mc (w_m + u_mc). The prior mean of w is a regression on merit, and that of u is 0.
The fits under a grid of shrinkages are averaged by their cross-validated likelihood.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy import optimize, special

from ensemble.pool.threads import one_thread
from ensemble.votes.grades import N_PARTS, Grades, part_of_sample
from ensemble.votes.metric import class_shares
from ensemble.weighting.constant import learn_constant
from ensemble.weighting.merit import Merit
from ensemble.weighting.method import Evidence, WeightMethod, Weights
from ensemble.weighting.posterior_mean import POSTERIOR_MEAN

N_FOLDS = N_PARTS // 2
# Prior standard deviations, in logits: of a term of the regression, whose size over
# all the members is 1; of w about the regression; and of u.
REGRESSION_SD = 4.0
MEMBER_SDS = (0.0, 0.2, 1.0)
CLASS_SDS = (0.0, 0.2, 0.6, 2.0)


@dataclass(frozen=True, eq=False)
class _Samples:
    """`votes` shaped (class, sample, member), with each sample's class and weight."""

    votes: np.ndarray
    truth: np.ndarray
    weights: np.ndarray

    def part(self, rows: np.ndarray) -> "_Samples":
        votes = np.ascontiguousarray(self.votes[:, rows])
        return _Samples(votes, self.truth[rows], self.weights[rows])

    def logits(self, table: np.ndarray) -> np.ndarray:
        """The score of each class under a `table` (member, class): (class, sample)."""
        return np.matmul(self.votes, table.T[..., None])[..., 0]

    def loss(self, table: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log-likelihood of a table, and its gradient."""
        logits, own = self.logits(table), (self.truth, np.arange(len(self.truth)))
        logits -= logits.max(axis=0)
        slopes = np.exp(logits)
        totals = slopes.sum(axis=0)
        slopes /= totals
        slopes[own] -= 1
        gradient = np.matmul((slopes * self.weights)[:, None], self.votes)[:, 0].T
        return float(self.weights @ (np.log(totals) - logits[own])), gradient


def fit_stack(grades: Grades, terms: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights (member, class), and the cross-validated vote.

    `terms` holds the regressors of w, shaped (member, term): those for all the samples,
    then those without each fold. A member whose terms are all zero gets no weight.
    """
    useful: Any = terms[0].any(axis=1)
    counted = grades.judged & useful
    votes = grades.votes * _as_if_all_voted(counted, useful)[..., None]
    weights = grades.importance * counted.any(axis=1)
    samples = _Samples(np.moveaxis(votes, 2, 0).copy(), grades.truth, weights)
    # Answers that each sample numbers for itself are no classes to be good at.
    grid = list(product(MEMBER_SDS, (0.0,) if grades.classes is None else CLASS_SDS))

    folds = part_of_sample(len(weights)) % N_FOLDS
    fold_tables, losses = [], np.zeros(len(grid))
    with one_thread():
        tables = [_fit_table(samples, terms[0], *sds) for sds in grid]
        for k in range(N_FOLDS):
            train, test = samples.part(folds != k), samples.part(folds == k)
            fold_tables.append([_fit_table(train, terms[k + 1], *sds) for sds in grid])
            losses += [test.loss(table)[0] for table in fold_tables[-1]]
    belief = special.softmax(-losses)

    logits = np.empty(samples.votes.shape[:2])
    for k, fitted in enumerate(fold_tables):
        table = np.tensordot(belief, fitted, 1)
        logits[:, folds == k] = samples.part(folds == k).logits(table)
    return np.tensordot(belief, tables, 1), special.softmax(logits.T, axis=1)


def stacked_shares(table: np.ndarray, votes: Iterable[np.ndarray]) -> np.ndarray:
    """The probabilities (sample, class) that each member's votes in turn amount to."""
    logits: Any = 0.0
    voters: Any = 0.0
    for row, cast in zip(table, votes, strict=True):
        # A class that is new since the fit has the member's usual weight.
        logits += cast * np.pad(row, (0, cast.shape[1] - len(row)), mode="mean")
        voters += cast.any(axis=1, keepdims=True) * row.any()
    scale = table.any(axis=1).sum() / np.maximum(voters, 1)
    return special.softmax(logits * scale, axis=1)


def _as_if_all_voted(counted: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Scale each sample's votes up by the share of the members that is missing."""
    return counted * members.sum() / np.maximum(counted.sum(axis=1, keepdims=True), 1)


def _fit_table(
    samples: _Samples, terms: np.ndarray, member_sd: float, class_sd: float
) -> np.ndarray:
    """The posterior mode, sought in coordinates whose prior is standard normal."""
    shape = (len(terms), len(samples.votes))
    ends = np.cumsum([terms.shape[1], shape[0]])

    def table_at(point: np.ndarray) -> np.ndarray:
        effects, own, by_class = np.split(point, ends)
        by_member = REGRESSION_SD * terms @ effects + member_sd * own
        return by_member[:, None] + class_sd * by_class.reshape(shape)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        loss, by_cell = samples.loss(table_at(point))
        by_member = by_cell.sum(axis=1)
        slopes = (
            REGRESSION_SD * by_member @ terms,
            member_sd * by_member,
            class_sd * by_cell.ravel(),
        )
        return loss + point @ point / 2, np.concatenate(slopes) + point

    start = np.zeros(ends[-1] + shape[0] * shape[1])
    found = optimize.minimize(
        objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-6}
    )
    return table_at(found.x)


def _terms(draws: np.ndarray, useful: np.ndarray, temperature: float) -> np.ndarray:
    """A constant, the mean merit, and the weights that merit alone would give."""
    merit = np.zeros(len(useful))
    merit[useful] = draws[:, useful].mean(axis=0) - draws[:, useful].mean()
    return np.column_stack(
        [
            useful / useful.sum(),
            merit / max(np.abs(merit).sum(), 1e-12),
            POSTERIOR_MEAN.weights(draws, temperature),
        ]
    )


def _learn(evidence: Evidence) -> Weights:
    """The weights by member are the shares of the positive mean weights."""
    grades, merit = evidence.grades, evidence.merit
    constant = learn_constant("posterior-mean", evidence)
    draws, useful = POSTERIOR_MEAN.few_draws(merit.draws), merit.useful
    # A fold is two parts, and to first order their shifts add up.
    shifts = merit.shifts.reshape(2, N_FOLDS, -1).sum(axis=0)
    terms = [_terms(draws + s, useful, constant.temperature) for s in (0, *shifts)]
    table, held_out = fit_stack(grades, terms)
    positive = np.maximum(table @ class_shares(grades), 0)
    by_member = positive / positive.sum() if positive.any() else constant.by_member
    if grades.classes is None:
        table = table[:, :1]
    return constant._replace(by_member=by_member, model=table, held_out=held_out)


def _vote(
    weights: Weights, merit: Merit, votes: Iterable[np.ndarray], X: Any
) -> np.ndarray:
    return stacked_shares(weights.model, votes)


STACKED = WeightMethod(_learn, _vote, attribute="stacked_weights_")

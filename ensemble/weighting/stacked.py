"""Weights by member and class, shrunk towards what the members' merit says.

The vote is a conditional logit: class c scores the sum over the members m of
vote_mc (w_m + u_mc) + sum over k of vote_mk v_mkc. The prior mean of w is a regression
on merit. That of u is 0, as is that of the confusions v, by which a vote for k speaks
for c. The fits under a grid of shrinkages are averaged by their cross-validated
likelihood.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any, TypedDict

import numpy as np
from scipy import optimize, special

from ensemble.threads import one_thread
from ensemble.votes.metric import class_shares, is_clear_gain
from ensemble.votes.votes import N_PARTS, Votes, part_of_sample
from ensemble.weighting import constant
from ensemble.weighting.evidence import Evidence, Weights
from ensemble.weighting.weights import SUMMARIES

N_FOLDS = N_PARTS // 2
POSTERIOR_MEAN = SUMMARIES["posterior-mean"]
# Prior standard deviations, in logits. First of a term of the regression, whose size
# over all the members is 1; then the grids for w about the regression, u and v.
REGRESSION_SD = 4.0
BY_MEMBER = [(w, 0.0, 0.0) for w in (0.0, 0.2, 1.0)]
BY_CLASS = [(w, u, 0.0) for w, u in product((0.0, 0.2, 1.0), (0.2, 0.6, 2.0))]
BY_CONFUSION = [(0.1, 0.1, 0.1), (0.2, 0.2, 0.2), (0.2, 0.6, 0.6), (0.2, 0.6, 2.0)]
# Confusions grow with the square of the classes, and of two say nothing that u cannot.
CONFUSED_CLASSES = range(3, 31)
# By how many standard errors the stacked vote must lead, where nobody asked for it.
CLEAR_LEAD = 2.0


class Stack(TypedDict):
    """w + u as `weights` (member, class), and any v (member, class voted, class)."""

    weights: np.ndarray
    confusions: np.ndarray | None


@dataclass(frozen=True, eq=False)
class _Samples:
    """`votes` shaped (class, sample, member), with each sample's class and weight.

    A table is shaped (member, class, 1 + class): the weights, and then the confusions,
    which may be left off.
    """

    votes: np.ndarray
    truth: np.ndarray
    weights: np.ndarray

    def part(self, rows: np.ndarray) -> "_Samples":
        votes = np.ascontiguousarray(self.votes[:, rows])
        return _Samples(votes, self.truth[rows], self.weights[rows])

    def logits(self, table: np.ndarray) -> np.ndarray:
        """The score of each class, shaped (class, sample)."""
        scores = np.matmul(self.votes, table.swapaxes(0, 1))
        logits = scores[..., 0]
        return logits + scores[..., 1:].sum(axis=0).T if table.shape[2] > 1 else logits

    def loss(self, table: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log-likelihood of a table, and its gradient."""
        logits, own = self.logits(table), (self.truth, np.arange(len(self.truth)))
        logits -= logits.max(axis=0)
        slopes = np.exp(logits)
        totals = slopes.sum(axis=0)
        slopes /= totals
        slopes[own] -= 1
        slopes *= self.weights
        gradient = np.empty_like(table)
        gradient[..., 0] = np.matmul(slopes[:, None], self.votes)[:, 0].T
        if table.shape[2] > 1:
            gradient[..., 1:] = np.matmul(slopes, self.votes).transpose(2, 0, 1)
        return float(self.weights @ (np.log(totals) - logits[own])), gradient


def fit_stack(votes: Votes, terms: list[np.ndarray]) -> tuple[Stack, np.ndarray]:
    """Return the averaged fit, and the cross-validated vote.

    `terms` holds the regressors of w, shaped (member, term): those for all the samples,
    then those without each fold. A member whose terms are all zero gets no weight.
    """
    useful: Any = terms[0].any(axis=1)
    counted = votes.judged & useful
    cast = votes.cast * _as_if_all_voted(counted, useful)[..., None]
    weights = votes.importance * counted.any(axis=1)
    samples = _Samples(np.moveaxis(cast, 2, 0).copy(), votes.truth, weights)
    grid = BY_MEMBER
    # Answers that each sample numbers for itself are no classes to be good at.
    if not votes.free:
        grid = grid + BY_CLASS + BY_CONFUSION * (len(votes.classes) in CONFUSED_CLASSES)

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
        table = _average(fitted, belief)
        logits[:, folds == k] = samples.part(folds == k).logits(table)
    table = _average(tables, belief)
    stack = Stack(
        weights=table[:, : 1 if votes.free else None, 0],
        confusions=table[..., 1:] if table.shape[2] > 1 else None,
    )
    return stack, special.softmax(logits.T, axis=1)


def stacked_shares(stack: Stack, votes: Iterable[np.ndarray]) -> np.ndarray:
    """The probabilities (sample, class) that each member's votes in turn amount to."""
    weights, confusions = stack["weights"], stack["confusions"]
    n_known = weights.shape[1]
    logits: Any = 0.0
    voters: Any = 0.0
    for member, (row, cast) in enumerate(zip(weights, votes, strict=True)):
        # A class that is new since the fit has the member's usual weight.
        logits += cast * np.pad(row, (0, cast.shape[1] - n_known), mode="mean")
        if confusions is not None:
            logits[:, :n_known] += cast[:, :n_known] @ confusions[member]
        voters += cast.any(axis=1, keepdims=True) * row.any()
    scale = weights.any(axis=1).sum() / np.maximum(voters, 1)
    return special.softmax(logits * scale, axis=1)


def _average(tables: list[np.ndarray], belief: np.ndarray) -> np.ndarray:
    total = np.zeros(max(table.shape for table in tables))
    for table, share in zip(tables, belief, strict=True):
        total[..., : table.shape[2]] += share * table
    return total


def _as_if_all_voted(counted: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Scale each sample's votes up by the share of the members that is missing."""
    return counted * members.sum() / np.maximum(counted.sum(axis=1, keepdims=True), 1)


def _fit_table(
    samples: _Samples,
    terms: np.ndarray,
    member_sd: float,
    class_sd: float,
    confusion_sd: float,
) -> np.ndarray:
    """The posterior mode, sought in coordinates whose prior is standard normal."""
    n_classes = len(samples.votes)
    cell_sds = np.array([class_sd] + [confusion_sd] * n_classes * (confusion_sd > 0))
    shape = (len(terms), n_classes, len(cell_sds))
    ends = np.cumsum([terms.shape[1], shape[0]])

    def table_at(point: np.ndarray) -> np.ndarray:
        effects, own, cells = np.split(point, ends)
        table = cell_sds * cells.reshape(shape)
        table[..., 0] += (REGRESSION_SD * terms @ effects + member_sd * own)[:, None]
        return table

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        loss, by_cell = samples.loss(table_at(point))
        by_member = by_cell[..., 0].sum(axis=1)
        slopes = (
            REGRESSION_SD * by_member @ terms,
            member_sd * by_member,
            (cell_sds * by_cell).ravel(),
        )
        return loss + point @ point / 2, np.concatenate(slopes) + point

    start = np.zeros(ends[-1] + np.prod(shape))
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


def learn(evidence: Evidence) -> Weights:
    """The weights by member are the shares of the positive mean weights."""
    found = _stacked(evidence, constant.learn("posterior-mean", evidence))
    mean = (found.model["weights"] * class_shares(evidence.votes)).sum(axis=1)
    positive = np.maximum(mean, 0)
    return (
        found._replace(by_member=positive / positive.sum()) if positive.any() else found
    )


def clearly_better(evidence: Evidence, plain: Weights) -> Weights | None:
    """The `plain` weights with the stacked vote, if that is clearly the better."""
    votes, metric = evidence.votes, evidence.metric
    if votes.free or len(votes.truth) < N_PARTS:
        return None
    found, rows = _stacked(evidence, plain), votes.judged_rows
    ours, theirs = (
        metric.jackknife(votes, metric.at_best(votes, shares, rows)[0], rows)
        for shares in (found.held_out, plain.held_out)
        if shares is not None
    )
    return found if is_clear_gain(ours - theirs, CLEAR_LEAD) else None


def _stacked(evidence: Evidence, plain: Weights) -> Weights:
    votes, merit = evidence.votes, evidence.merit
    draws, useful = POSTERIOR_MEAN.few_draws(merit.draws), merit.useful
    # A fold is two parts, and to first order their shifts add up.
    shifts = merit.shifts.reshape(2, N_FOLDS, -1).sum(axis=0)
    terms = [_terms(draws + s, useful, plain.temperature) for s in (0, *shifts)]
    stack, held_out = fit_stack(votes, terms)
    return plain._replace(model=stack, held_out=held_out)


def vote(weights: Weights, cast: Iterable[np.ndarray], X: Any) -> np.ndarray:
    """The probabilities under the stack."""
    return stacked_shares(weights.model, cast)

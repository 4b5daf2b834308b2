"""Scores in points, and how they would differ on further items of the same kind.

A score is a mean over items, so its error is a sum with a term for each item, or for
each cluster of items. Respondents' terms are paired, which is why the gap between two
near-copies is known better than either score (Miller 2024, "Adding Error Bars to
Evals"). No model enters unless some cells must be predicted.
"""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse, special

from diagnostics.draws import per_trial
from irt_models import ConvergenceWarning
from irt_models.exceptions import unspoken
from irt_models.interface import Fitted, blocks, fitted_responses, some_respondents

MAX_CELLS = 50_000_000
_MOST_DRAWS, _FEWEST_DRAWS, _MOST_PAIRED = 10_000, 1_000, 2_000
# That of an ability in logits, where a right-or-wrong answer adds p (1 - p).
_PRIOR_PRECISION = 0.35
# About so many parameters follow a respondent's answers. It was chosen on the settings
# of benchmarks/measurement/gaps.py, with other seeds.
_N_FITTED = 5


@dataclass(frozen=True, eq=False)
class Points:
    """The ``score`` of some sorted ``rows``; those of one ``subset`` share their items.

    The scores' covariance is ``terms @ terms.T + diag(own)``, with ``freedom`` degrees.
    No standard error is below ``step``, the change that one answer can make: to win
    three items of three is no certainty.
    """

    rows: np.ndarray
    subset: np.ndarray
    score: np.ndarray
    answered: np.ndarray
    terms: np.ndarray
    own: np.ndarray
    step: np.ndarray
    freedom: np.ndarray
    span: float  # from the lowest answer to the highest

    @property
    def sd(self) -> np.ndarray:
        return np.maximum(np.sqrt((self.terms**2).sum(axis=1) + self.own), self.step)

    def reach(self, prob: float) -> np.ndarray:
        """Half the width of an interval, in standard errors."""
        return special.stdtrit(self.freedom, (1 + prob) / 2)

    def gaps(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Row less column, its standard error, and the chance that it is above 0."""
        at = self.rows.searchsorted(rows)
        score, step, subset = self.score[at], self.step[at], self.subset[at]
        sd = np.sqrt(_variances(self.terms[at], self.own[at]).clip(1e-300))
        sd = np.maximum(sd, np.maximum(step[:, None], step))
        gap = np.where(subset[:, None] == subset, score[:, None] - score, np.nan)
        return gap, sd, special.stdtr(self.freedom[at, None], gap / sd)

    def gap(self, pair: np.ndarray, prob: float) -> pd.Series:
        """What ``score_gap`` says of two rows."""
        gap, sd, chance = (x[0, 1] for x in self.gaps(pair))
        half = sd * self.reach(prob)[self.rows.searchsorted(pair[0])]
        lower, upper = np.clip([gap - half, gap + half], -self.span, self.span)
        return pd.Series(
            {"gap": gap, "lower": lower, "upper": upper, "p_better": chance}
        )

    def draws(self) -> np.ndarray:
        """Draws from the scores' joint t distribution, shaped (draw, row).

        Whoever is within a step of another gets the rest of it, so copies rank alike.
        """
        terms, n = self.terms, len(self.rows)
        if terms.shape[1] > n:
            terms = np.transpose(np.linalg.qr(terms.T, mode="r"))
        rng = np.random.default_rng(0)
        length = np.clip(MAX_CELLS // 5 // n, _FEWEST_DRAWS, _MOST_DRAWS)
        freedom, kind = np.unique(np.nan_to_num(self.freedom, nan=1), False, True)
        spread = np.sqrt(freedom / special.chdtri(freedom, rng.random((length, 1))))
        nearest = np.zeros(n)  # as it is in a crowd
        if n <= _MOST_PAIRED:
            nearest = (_variances(terms, self.own) + np.diag([np.inf] * n)).min(axis=1)
        own = np.sqrt(self.own + (self.step**2 - nearest).clip(1e-24) / 2)
        draws = rng.standard_normal((length, terms.shape[1])) @ terms.T
        for at in blocks((1, n, length)):
            noise = own * rng.standard_normal(draws[at].shape)
            draws[at] = self.score + (draws[at] + noise) * spread[at, kind]
        return draws


def _variances(terms: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Those of the differences between each two rows."""
    covariance = terms @ terms.T
    each = covariance.diagonal() + own
    return each[:, None] + each - 2 * covariance


def subsets_of(fit: Fitted, dimension: Hashable) -> np.ndarray:
    """Each respondent's subset in a dimension or, with None, in all of them at once."""
    if dimension is not None:
        return fit.links.respondents[:, fit.dimension_code(dimension)]
    return np.unique(fit.links.respondents, axis=0, return_inverse=True)[1].ravel()


def why_no_points(fit: Fitted, n_rows: int) -> str:
    """The reason that so many respondents cannot be scored, if there is one."""
    cells, (n, m) = fit.cells, fit.cells.shape
    if n_rows * m > max(MAX_CELLS, 2 * cells.response.size):
        return (
            f"{n_rows:,} respondents by {m:,} items are past the limit of "
            f"{MAX_CELLS:,} cells to score; name fewer in compare_respondents, or use "
            "score_gap."
        )
    if fit.edited_likelihood and cells.response.size < n * m:
        return (
            "Unanswered cells cannot be predicted, since the likelihood was edited in "
            "the PyMC model; pass by='ability', or fit the responses without the edit."
        )
    return ""


def find_points(fit: Fitted, rows: np.ndarray, dimension: Hashable) -> Points:
    """Score some respondents on all the items, or a dimension's, of their subsets."""
    fit.check_key("the abilities of the leaderboard")
    rows, cells = np.unique(rows), fit.cells
    if reason := why_no_points(fit, len(rows)):
        raise ValueError(reason)
    asked = fit.items_of(dimension) & (cells.totals("item")[1] > 0)
    subset = subsets_of(fit, dimension)[rows]
    groups = pd.Series(subset).groupby(subset).indices.values()
    given = some_respondents(cells, rows)
    values, is_open = np.zeros(given.shape), np.ones(given.shape, bool)
    values[given.respondent_index, given.item_index] = per_trial(given, given.response)
    is_open[given.respondent_index, given.item_index] = False
    scored = np.zeros(given.shape, bool)
    for group in groups:
        scored[group] = asked & fit.links.reach(fit.links.respondents[rows[group[0]]])
    is_open &= scored
    size = scored.sum(axis=1).clip(1)
    values = fit.problem.turned(values, np.s_[:]) * (scored & ~is_open)
    total, own, answered = values.sum(axis=1), np.zeros(len(rows)), scored & ~is_open
    if (k := is_open.any(axis=1)).any():
        found = _predicted(fit, rows[k], values[k], answered[k], is_open[k])
        values[k], total[k], own[k] = found
    values -= values.sum(axis=1, keepdims=True) / size[:, None]
    values *= scored
    terms, freedom = _by_cluster(fit, values) / size[:, None], np.empty(len(rows))
    for group in groups:
        share = _by_cluster(fit, scored[group[:1]] / size[group[0]])[0]
        scale, freedom[group] = _small_sample(share)
        terms[group] *= scale
    trials = 1 if cells.trials is None else cells.trials.max()
    step = (fit.problem.variant.family.dtype is int) / trials
    # With gaps and under four answers, the prior has more say than one of them.
    count, span = answered.sum(axis=1), np.ptp(fit.problem.bounds)
    step /= count.clip(np.where(k, 4, 1))
    return Points(
        rows, subset, total / size, count, terms, own / size**2, step, freedom, span
    )


def _by_cluster(fit: Fitted, values: np.ndarray) -> np.ndarray:
    """Sum (row, item) within each cluster. Without clusters, each item is one."""
    if not (cluster := fit.problem.design.cluster):
        return values
    m = len(cluster.codes)
    return values @ sparse.csr_array((np.ones(m), (np.arange(m), cluster.codes)))


def _small_sample(share: np.ndarray) -> tuple[np.ndarray, float]:
    """The factor on each cluster's term, and the degrees of freedom, from the clusters'
    shares of the items (Bell and McCaffrey 2002). Equal shares give Student's own.
    """
    if np.count_nonzero(share) < 2:
        return np.zeros(len(share)), np.nan
    pull = share**2 / (1 - share)
    return (1 - share) ** -0.5, 1 / (share @ share + pull.sum() ** 2 - pull @ pull)


def _predicted(
    fit: Fitted,
    rows: np.ndarray,
    values: np.ndarray,
    answered: np.ndarray,
    is_open: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each item's part in a total that has gaps; the total; and its further variance.

    An answer also moves the prediction of the open cells. So its residual counts again,
    by the ratio of open to answered information, as a sampled unit's does in a survey.
    """
    cells, (least, most) = fit.cells, fit.problem.bounds
    dimension = fit.problem.design.dimension  # with loadings, all items count as one
    member = np.eye(dimension.size)[:, dimension.codes]
    plain = _at_estimates(fit, rows, 0)
    slope = (plain - least) * (most - plain) / (most - least).clip(1e-9) ** 2
    slope = slope.clip(1e-9) * ~fit.constant
    known = (slope * answered) @ member.T + _PRIOR_PRECISION  # (row, dimension)

    def ratio(amounts: np.ndarray) -> np.ndarray:
        return (amounts @ member.T / known) @ member

    # One Newton step, since the curves at the estimates are not the mean curves.
    plain = (plain + slope * ratio((values - plain) * answered)).clip(least, most)
    expected = plain
    if fit.has_item_draws:
        with unspoken(ConvergenceWarning):
            expected = np.nan_to_num(fitted_responses(fit.result, rows))
        expected = fit.problem.turned(expected, np.s_[:])
    # A cluster with no answers rests on the others' luck too, which ``plain`` lacks.
    is_far = np.zeros_like(is_open)
    if cluster := fit.problem.design.cluster:
        is_far = is_open & (_by_cluster(fit, 1.0 * answered) == 0)[:, cluster.codes]
    is_near, pattern = is_open & ~is_far, expected - plain
    # What patterns and luck explain is not in doubt, so far as they reach the open
    # cells: a near-copy's answers tell nothing of the items that both lack.
    there, here = (
        (pattern**2 * x).sum(axis=1) / x.sum(axis=1).clip(1)
        for x in (is_near, answered)
    )
    explained = pattern * (np.minimum(there, here) / here.clip(1e-300))[:, None]
    again = (values - plain - explained) * ratio(slope * is_near)
    again += (values - plain) * ratio(slope * is_far)
    # Residuals are too small by what was fitted to them, by item and by respondent.
    again *= 1 + 1 / np.bincount(cells.item_index, minlength=cells.shape[1]).clip(1)
    again *= answered * (1 + _N_FITTED / answered.sum(axis=1)[:, None].clip(_N_FITTED))
    # Residuals cannot show what rests on the prior, such as a task that was never run.
    swing = (_at_estimates(fit, rows, 1) - _at_estimates(fit, rows, -1)) / 2 * is_open
    own = ((swing @ member.T) ** 2 * _PRIOR_PRECISION / known).sum(axis=1)
    filled = np.where(is_open, expected, values)
    return filled + again, filled.sum(axis=1), own


def _at_estimates(fit: Fitted, rows: np.ndarray, shift: int) -> np.ndarray:
    """Mean responses with no luck, with abilities shifted by so many deviations."""
    problem, cells = fit.problem, fit.cells
    at = fit.item_estimates | {
        "ability": fit.abilities.reshape(problem.shapes["ability"]).copy()
    }
    if "dif" in problem.dims:
        at["dif"] = fit.estimate("dif").to_numpy()
    if shift:
        drawn = fit.has_draws("ability")
        among = fit.draws("ability")[:, rows] if drawn else at["ability"]
        at["ability"][rows] += shift * among.std(axis=0)
    grid = problem.at_cells(at, rows[:, None], np.arange(cells.shape[1]))
    expected = problem.as_given(problem.variant.family.mean(grid))
    settled = cells.take(fit.constant[cells.item_index])
    expected[:, settled.item_index] = settled.response
    return problem.turned(expected, np.s_[:])

"""Choose how sharply the weights follow merit, by the held-out vote."""

from collections.abc import Callable

import numpy as np

from ensemble.votes.metric import Metric, is_clear_gain, smoothed_best
from ensemble.votes.votes import Votes, part_of_sample
from ensemble.weighting.calibration import at_best_power
from ensemble.weighting.weights import SUMMARIES

# As multiples of the abilities' spread, from equal votes to nearly a single member.
RELATIVE_TEMPERATURES = np.append(np.inf, 2.0 ** np.arange(3, -4.5, -0.5))
# One dreadful log loss can make up most of the spread of a scorer's scores.
SCORER_TEMPERATURES = np.append(np.inf, 2.0 ** np.arange(2, -7.5, -0.75))
# Three rather than two, because the best of many temperatures is tested.
CAUTIOUS_STANDARD_ERRORS = 3.0
# A normal prior on log2 of the relative temperature, without which the search fits
# noise on few samples. Equal votes count as one doubling past the highest.
PRIOR_MEAN, PRIOR_SD = 0.5, 1.0

WeightsAt = Callable[[float], np.ndarray]
"""Gives the weights, shaped (sample, member), at a temperature."""


def choose_temperature(
    votes: Votes,
    weights_at: WeightsAt,
    spread: float,
    *,
    cautious: bool = False,
    metric: Metric | None = None,
    calibrated: bool = False,
) -> float:
    """Return the temperature whose vote does best on the held-out cells.

    That is by the `metric`'s scorer, or else by the Brier score and a prior.
    A `cautious` search leaves equal votes only for a gain that is too large to be luck.
    A vote that will be `calibrated` is judged as that would leave it, or an accurate
    but timid member would lose its weight to bold ones.
    """
    if not spread > 0:
        return np.inf
    rows = votes.judged_rows
    if metric is not None and metric.scorer is not None:
        candidates = spread * SCORER_TEMPERATURES
        return _by_scorer(votes, weights_at, candidates, metric, cautious)
    truth = votes.truth[rows, None] == np.arange(len(votes.classes))
    importance = votes.importance[rows]

    def brier_scores(temperature: float) -> np.ndarray:
        shares = votes.shares(weights_at(temperature))[rows]
        if calibrated:
            shares = at_best_power(shares, truth, importance)
        return importance * ((shares - truth) ** 2).sum(axis=1)

    candidates = spread * RELATIVE_TEMPERATURES
    scores = np.array([brier_scores(temperature) for temperature in candidates])
    return float(
        candidates[_clear_gain(scores) if cautious else _most_probable(scores)]
    )


def _most_probable(scores: np.ndarray) -> int:
    """The posterior mode, given Brier scores shaped (temperature, sample).

    They count as squared normal errors of unknown size. One error is added, so that a
    vote without any is not infinitely better.
    """
    likelihood = -scores.shape[1] / 2 * np.log1p(scores.sum(axis=1))
    doublings = np.log2(RELATIVE_TEMPERATURES.clip(max=2 * RELATIVE_TEMPERATURES[1]))
    return int(np.argmax(likelihood - ((doublings - PRIOR_MEAN) / PRIOR_SD) ** 2 / 2))


def _clear_gain(scores: np.ndarray) -> int:
    """The temperature that surely gains most over equal votes; the highest if tied."""
    gains = scores[0] - scores
    error = gains.std(axis=1) / np.sqrt(scores.shape[1])
    gain = gains.mean(axis=1) - CAUTIOUS_STANDARD_ERRORS * error
    return int(np.argmax(gain >= gain.max() - 1e-9))


def cross_fitted_weights(
    n_samples: int, draws: np.ndarray, shifts: np.ndarray, method: str
) -> WeightsAt:
    """Weights for each sample that the sample itself did not help to set.

    Otherwise the members that were lucky on these samples would look worth trusting.
    `draws` is (draw, member), and `shifts` (part, member) says how they move when a
    part of the samples is left out.
    """
    summary = SUMMARIES[method]
    draws, parts = summary.few_draws(draws), part_of_sample(n_samples)

    def weights_at(temperature: float) -> np.ndarray:
        by_part = [summary.weights(draws + shift, temperature) for shift in shifts]
        return np.array(by_part)[parts]

    return weights_at


def _by_scorer(
    votes: Votes,
    weights_at: WeightsAt,
    candidates: np.ndarray,
    metric: Metric,
    cautious: bool,
) -> float:
    rows = votes.judged_rows

    def vote(temperature: float) -> tuple[np.ndarray, float]:
        return metric.at_best(votes, votes.shares(weights_at(temperature)), rows)

    best = float(candidates[smoothed_best([vote(t)[1] for t in candidates])])
    if not cautious:
        return best
    chosen, equal = (metric.jackknife(votes, vote(t)[0], rows) for t in (best, np.inf))
    return best if is_clear_gain(chosen - equal, CAUTIOUS_STANDARD_ERRORS) else np.inf

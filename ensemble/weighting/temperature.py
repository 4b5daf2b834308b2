"""Choose how sharply the weights follow merit, by the held-out vote."""

from collections.abc import Callable

import numpy as np

from ensemble.votes.grades import Grades, part_of_sample
from ensemble.votes.metric import Metric, is_clear_gain, smoothed_best
from ensemble.weighting.calibration import at_best_power
from ensemble.weighting.weights import SUMMARIES

# As multiples of the abilities' spread, from equal votes to nearly a single member.
RELATIVE_TEMPERATURES = np.append(np.inf, 2.0 ** np.arange(3, -4.5, -0.5))
# One dreadful log loss can make up most of the spread of a scorer's scores.
SCORER_TEMPERATURES = np.append(np.inf, 2.0 ** np.arange(2, -7.5, -0.75))
# Three rather than two, because the best of many temperatures is tested.
CAUTIOUS_STANDARD_ERRORS = 3.0
# With fewer samples, a search of temperature and calibration together fits noise.
SAMPLES_FOR_JOINT_SEARCH = 1_500

WeightsAt = Callable[[float], np.ndarray]
"""Gives the weights, shaped (sample, member), at a temperature."""


def choose_temperature(
    grades: Grades,
    weights_at: WeightsAt,
    spread: float,
    *,
    cautious: bool = False,
    metric: Metric | None = None,
    calibrated: bool = False,
) -> float:
    """Return the temperature whose vote does best, the highest if tied.

    That is by the `metric`'s scorer, or else by the Brier score. Only held-out cells
    vote. A `cautious` search leaves equal votes only for a gain that is too large to
    be luck. A vote that will be `calibrated` is judged as that would leave it, or an
    accurate but timid member would lose its weight to bold ones.
    """
    if not spread > 0:
        return np.inf
    rows = grades.judged_rows
    if metric is not None and metric.scorer is not None:
        candidates = spread * SCORER_TEMPERATURES
        return _by_scorer(grades, weights_at, candidates, metric, cautious)
    truth = grades.truth[rows, None] == np.arange(grades.votes.shape[2])
    importance = grades.importance[rows]

    def brier_scores(temperature: float) -> np.ndarray:
        shares = grades.shares(weights_at(temperature))[rows]
        if calibrated and len(shares) >= SAMPLES_FOR_JOINT_SEARCH:
            shares = at_best_power(shares, truth, importance)
        return importance * ((shares - truth) ** 2).sum(axis=1)

    candidates = spread * RELATIVE_TEMPERATURES
    scores = np.array([brier_scores(temperature) for temperature in candidates])
    gains = scores[0] - scores
    gain = gains.mean(axis=1)
    if cautious:
        gain -= CAUTIOUS_STANDARD_ERRORS * gains.std(axis=1) / np.sqrt(rows.sum())
    return float(candidates[np.argmax(gain >= gain.max() - 1e-9)])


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
    grades: Grades,
    weights_at: WeightsAt,
    candidates: np.ndarray,
    metric: Metric,
    cautious: bool,
) -> float:
    rows = grades.judged_rows

    def vote(temperature: float) -> tuple[np.ndarray, float]:
        return metric.at_best(grades, grades.shares(weights_at(temperature)), rows)

    best = float(candidates[smoothed_best([vote(t)[1] for t in candidates])])
    if not cautious:
        return best
    chosen, equal = (metric.jackknife(grades, vote(t)[0], rows) for t in (best, np.inf))
    return best if is_clear_gain(chosen - equal, CAUTIOUS_STANDARD_ERRORS) else np.inf

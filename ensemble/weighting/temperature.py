"""Choose how sharply the weights follow ability, by the Brier score of the vote."""

from collections.abc import Callable

import numpy as np

from ensemble.votes.grades import Grades
from ensemble.weighting.weights import SUMMARIES

N_PARTS = 10
# As multiples of the abilities' spread, from equal votes to nearly a single member.
RELATIVE_TEMPERATURES = np.append(np.inf, 2.0 ** np.arange(3, -4.5, -0.5))
# Three rather than two, because the best of many temperatures is tested.
CAUTIOUS_STANDARD_ERRORS = 3.0


def choose_temperature(
    grades: Grades,
    weights_at: Callable[[float], np.ndarray],
    spread: float,
    *,
    cautious: bool = False,
) -> float:
    """Return the temperature whose vote has the least Brier score, the highest if tied.

    `weights_at` gives weights shaped (sample, member). Only held-out cells vote. A
    `cautious` search leaves equal votes only for a gain that is too large to be luck.
    """
    if not spread > 0:
        return np.inf
    rows = grades.held_out.any(axis=1)
    truth = grades.truth[rows, None] == np.arange(grades.votes.shape[2])

    def brier_scores(temperature: float) -> np.ndarray:
        # The floor lets a sample be scored even if its few voters all underflow.
        weights = np.maximum(weights_at(temperature), 1e-30) * grades.held_out
        shares = np.einsum("sm,smc->sc", weights, grades.votes)[rows]
        shares /= weights[rows].sum(axis=1, keepdims=True)
        return ((shares - truth) ** 2).sum(axis=1)

    candidates = spread * RELATIVE_TEMPERATURES
    scores = np.array([brier_scores(temperature) for temperature in candidates])
    gains = scores[0] - scores
    gain = gains.mean(axis=1)
    if cautious:
        gain -= CAUTIOUS_STANDARD_ERRORS * gains.std(axis=1) / np.sqrt(rows.sum())
    return float(candidates[np.argmax(gain >= gain.max() - 1e-9)])


def cross_fitted_temperature(
    grades: Grades,
    draws: np.ndarray,
    shifts: np.ndarray,
    method: str,
    *,
    cautious: bool = False,
) -> float:
    """Choose the temperature with no sample helping to set the weights that judge it.

    Otherwise the members that were lucky on these samples would look worth trusting.
    `draws` is (draw, member), and `shifts` (part, member) says how the abilities move
    when a part of the samples is left out.
    """
    spread = float(draws.mean(axis=0).std())
    summary = SUMMARIES[method]
    draws = summary.few_draws(draws)
    parts = part_of_sample(len(grades.truth))

    def weights_at(temperature: float) -> np.ndarray:
        by_part = [summary.weights(draws + s, temperature) for s in shifts]
        return np.array(by_part)[parts]

    return choose_temperature(grades, weights_at, spread, cautious=cautious)


def part_of_sample(n_samples: int) -> np.ndarray:
    """Deal the samples round `N_PARTS` parts."""
    return np.arange(n_samples) % N_PARTS

"""Other ways to combine a graded pool; each returns its probabilities on the test."""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from benchmarks.accuracy.pools import TrainedPool
from ensemble.votes.votes import N_PARTS, Votes, part_of_sample
from ensemble.weighting.calibration import choose_calibration, finish
from ensemble.weighting.temperature import (
    RELATIVE_TEMPERATURES,
    choose_temperature,
    cross_fitted_weights,
)
from ensemble.weighting.weights import softmax

GREEDY_STEPS = 50


def vote(pool: TrainedPool, weights: np.ndarray) -> np.ndarray:
    return np.einsum("m,smc->sc", weights / weights.sum(), pool.test_votes)


def equal_hard_votes(pool: TrainedPool) -> np.ndarray:
    favoured = pool.test_votes.argmax(axis=2)
    return (favoured[..., None] == np.arange(len(pool.classes))).mean(axis=1)


def equal_soft_votes(pool: TrainedPool) -> np.ndarray:
    return pool.test_votes.mean(axis=1)


def best_member(pool: TrainedPool) -> np.ndarray:
    """The most accurate member in cross-validation; the Brier score settles ties."""
    accuracy, brier = (s.mean(axis=0) for s in _scores(pool.grades.cast, pool.grades))
    return pool.test_votes[:, np.lexsort((brier, -accuracy))[0]]


def stacking(pool: TrainedPool) -> np.ndarray:
    """Logistic regression on the probabilities, as StackingClassifier does."""
    columns = slice(1, None) if len(pool.classes) == 2 else slice(None)
    train, test = (
        votes[..., columns].reshape(len(votes), -1).astype(float)
        for votes in (pool.grades.cast, pool.test_votes)
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LogisticRegression().fit(train, pool.grades.truth).predict_proba(test)


def greedy_selection(pool: TrainedPool, by: str) -> np.ndarray:
    """Forward selection with replacement (Caruana et al. 2004), cut at its best."""
    votes = pool.grades.cast
    total, chosen, losses = np.zeros_like(votes[:, :1]), [], []
    for size in range(1, GREEDY_STEPS + 1):
        scores = _scores((total + votes) / size, pool.grades)
        accuracy, brier = (score.mean(axis=0) for score in scores)
        # Accuracy ties at most steps, and then the Brier score decides.
        loss = brier if by == "brier" else 1e-6 * brier - accuracy
        chosen.append(loss.argmin())
        losses.append(loss.min())
        total += votes[:, chosen[-1:]]
    best = chosen[: np.argmin(losses) + 1]
    return vote(pool, np.bincount(best, minlength=votes.shape[1]))


def softmax_of_score(pool: TrainedPool, by: str, plain: bool = False) -> np.ndarray:
    """The estimator's softmax, temperature search and calibration, on a plain score.

    A `plain` search takes the least Brier score, since our prior may not suit a rival.
    """
    right, brier = _scores(pool.grades.cast, pool.grades)
    scores = -brier if by == "brier" else right
    ability, parts = scores.mean(axis=0), part_of_sample(len(scores))
    shifts = np.array([scores[parts != k].mean(axis=0) for k in range(N_PARTS)])
    weights_at = cross_fitted_weights(
        len(parts), ability[None], shifts - ability, "plug-in"
    )
    grades = pool.grades
    temperature = choose_temperature(grades, weights_at, ability.std(), calibrated=True)
    if plain and ability.std() > 0:
        truth = grades.truth[:, None] == np.arange(grades.cast.shape[2])
        temperature = min(
            ability.std() * RELATIVE_TEMPERATURES,
            key=lambda t: ((grades.shares(weights_at(t)) - truth) ** 2).sum(),
        )
    calibration = choose_calibration(grades, grades.shares(weights_at(temperature)))
    with np.errstate(invalid="ignore"):  # a row without votes
        return finish(vote(pool, softmax(ability, temperature)), calibration, None)


def _scores(votes: np.ndarray, grades: Votes) -> tuple[np.ndarray, np.ndarray]:
    """Right or wrong, and the Brier score, each shaped (sample, member)."""
    truth = grades.truth[:, None, None] == np.arange(votes.shape[2])
    right = (votes.argmax(axis=2) == grades.truth[:, None]) & votes.any(axis=2)
    return right.astype(float), ((votes - truth) ** 2).sum(axis=2, dtype=float)


RIVALS: dict[str, Callable[[TrainedPool], np.ndarray]] = {
    "equal hard votes": equal_hard_votes,
    "equal soft votes": equal_soft_votes,
    "best single member": best_member,
    "stacking": stacking,
    "greedy selection by accuracy": partial(greedy_selection, by="accuracy"),
    "greedy selection by Brier": partial(greedy_selection, by="brier"),
    "softmax of accuracy": partial(softmax_of_score, by="accuracy"),
    "plain softmax of accuracy": partial(softmax_of_score, by="accuracy", plain=True),
    "softmax of Brier": partial(softmax_of_score, by="brier"),
}

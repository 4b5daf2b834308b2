"""What the user wants of the vote: a scorer, and weights of classes and samples."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from scipy import special
from sklearn.utils import _safe_indexing

from ensemble.votes.scorers import Scorer, call_scorer
from ensemble.votes.votes import N_PARTS, Votes, part_of_sample

# A vote is tried with the classes weighted by their rarity to these powers.
RARITY_POWERS = (0.0, 0.5, 1.0)


@dataclass(frozen=True, eq=False)
class Metric:
    """The user's `scorer` and `class_weights` (class,), either of which may be None."""

    scorer: Scorer | None = None
    class_weights: np.ndarray | None = None

    def is_plain(self, votes: Votes) -> bool:
        """Whether every right answer counts the same, as in the response model."""
        return all(x is None for x in (self.scorer, self.class_weights, votes.weights))

    def sample_weights(self, votes: Votes) -> np.ndarray:
        """The weight of each sample, times that of its class."""
        if self.class_weights is None:
            return votes.importance
        return votes.importance * self.class_weights[votes.truth]

    def factors_to_try(self, votes: Votes) -> list[np.ndarray]:
        """Factors for the classes' shares, under the best of which a vote is judged.

        Weights cannot move a threshold, so a vote must not lose for its threshold.
        """
        if self.class_weights is not None:
            return [self.class_weights]
        if self.scorer is None:
            return [np.ones(1)]
        return [rarity(votes) ** power for power in RARITY_POWERS]

    def score(self, votes: Votes, shares: np.ndarray, rows: np.ndarray) -> float:
        """The score of `shares` (sample, class) on the `rows` that are True."""
        truth = votes.truth[rows]
        if self.scorer is None:
            weights = self.sample_weights(votes)[rows]
            right = shares[rows].argmax(axis=1) == truth
            return weights @ right / weights.sum() if weights.any() else np.nan
        if len(np.unique(truth)) < 2:
            return np.nan
        counts = None if votes.weights is None else votes.weights[rows]
        picked = np.flatnonzero(rows)
        X = None if votes.X is None else _safe_indexing(votes.X, picked)
        given = shares[rows], votes.classes, truth, counts, X
        return call_scorer(self.scorer, *given, votes.asked_of(picked))

    def at_best(
        self, votes: Votes, shares: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, float]:
        """The shares times the best of `factors_to_try`, and their score."""
        tried = [shares * factors for factors in self.factors_to_try(votes)]
        scores = [self.score(votes, candidate, rows) for candidate in tried]
        best = int(np.nan_to_num(scores, nan=-np.inf).round(12).argmax())
        return tried[best], scores[best]

    def jackknife(
        self, votes: Votes, shares: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """The score, and then the score without each part of the samples."""
        whole = self.score(votes, shares, rows)
        parts = part_of_sample(len(rows))
        without = [
            self.score(votes, shares, rows & (parts != k)) for k in range(N_PARTS)
        ]
        return np.nan_to_num([whole, *without], nan=whole)


def standard_error(jackknife: np.ndarray) -> np.ndarray:
    """The standard error of a statistic from `Metric.jackknife`, along axis 0."""
    return np.sqrt((N_PARTS - 1) * jackknife[1:].var(axis=0))


def wilson_interval(share: Any, n: Any) -> tuple[Any, Any]:
    """The 90% interval of a share of `n` rows, where `n` need not be whole."""
    z = special.ndtri(0.95)
    centre = (n * share + z**2 / 2) / (n + z**2)
    reach = z * np.sqrt(n * share * (1 - share) + z**2 / 4) / (n + z**2)
    return np.clip(centre - reach, 0, share), np.clip(centre + reach, share, 1)


def is_clear_gain(jackknife: np.ndarray, standard_errors: float) -> Any:
    """Whether a difference of scores is positive by so many standard errors."""
    return jackknife[0] > standard_errors * standard_error(jackknife) + 1e-12


def class_shares(votes: Votes) -> np.ndarray:
    """Each class's share of the weight of the samples."""
    totals = np.bincount(votes.truth, votes.importance, len(votes.classes))
    return totals / totals.sum()


def rarity(votes: Votes) -> np.ndarray:
    """The factors that balance the classes; 1 for a class without samples."""
    shares = class_shares(votes)
    even = 1 / np.count_nonzero(shares)
    return even / np.where(shares > 0, shares, even)


def smoothed_best(scores: Any) -> int:
    """The peak of scores along a grid, each averaged with its neighbours.

    A score of labels moves in steps, and its very highest point is mostly luck.
    """
    scores = np.nan_to_num(scores, nan=-1e300, neginf=-1e300)
    smooth = np.convolve(np.pad(scores, 1, mode="edge"), [0.25, 0.5, 0.25], "valid")
    return int(np.argmax(smooth >= smooth.max() - 1e-12))


def check_class_weight(class_weight: Any, classes: np.ndarray) -> None:
    """Raise unless it is None, "balanced", or weights for some of the `classes`."""
    if class_weight is None or (
        isinstance(class_weight, str) and class_weight == "balanced"
    ):
        return
    if not isinstance(class_weight, Mapping):
        raise ValueError(
            f"class_weight is {class_weight!r}; pass 'balanced', or a dict from labels "
            "to weights."
        )
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    # A fold may lack a class, so a further label is a slip only if one goes unnamed.
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(
            f"class_weight names {unknown[0]!r}, but the classes are {labels[:10]}; "
            "spell the labels as in y."
        )
    weights = [class_weight.get(label, 1) for label in labels]
    if not all(
        isinstance(w, Real) and 0 <= float(w) < np.inf for w in weights
    ) or not any(weights):
        raise ValueError(
            f"class_weight is {class_weight!r}; pass finite weights that are not "
            "negative, and not all zero."
        )


def class_weights(class_weight: Any, votes: Votes) -> np.ndarray | None:
    """A checked `class_weight` as a factor for each class."""
    if class_weight is None:
        return None
    if isinstance(class_weight, str):
        return rarity(votes)
    weights = np.array([class_weight.get(c, 1) for c in votes.classes.tolist()], float)
    # A row on which every member names a class of weight zero still needs an answer.
    return np.maximum(weights, 1e-12 * weights.max())

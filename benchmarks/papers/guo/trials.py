"""One repetition of the thirds protocol of Guo et al. (2016)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier

from benchmarks.datasets import Dataset, encode
from ensemble import pruning_curve, pruning_order, weighted_vote

MEASURES = ("MM", "CON", "COM", "UWA")
DIRECTIONS = ("forward", "backward")
BAGGING = "Bagging"
RANDOM = "Random subset"
TWO_THIRDS = "Bagging on two thirds"


def mm_by_own_label(
    candidates: np.ndarray, votes: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """MM where a wrong vote on a sample that S gets right is weighed by its own class.

    The margin is then the true class's lead over the class voted for, and not over the
    strongest rival.
    """
    samples = np.arange(len(y))
    leads = votes[samples, y][:, None] - votes
    lead = np.where(np.arange(votes.shape[1]) == y[:, None], np.inf, leads).min(axis=1)
    rewards = -1 / (np.where(lead[:, None] > 0, leads, -lead[:, None]) + 1)
    rewards[samples, y] = 1 / (np.abs(lead) + 1)
    return np.take_along_axis(rewards, candidates, axis=1).sum(axis=0)


def mm_against_the_rest(
    candidates: np.ndarray, votes: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """MM where the margin is right votes less all wrong votes, as with two classes."""
    lead = 2 * votes[np.arange(len(y)), y] - votes.sum(axis=1)
    return (1 / (np.abs(lead) + 1)) @ np.where(candidates == y[:, None], 1.0, -1.0)


SEARCHES: dict[str, dict[str, Any]] = {
    f"{measure} {direction}": {"measure": measure.lower(), "direction": direction}
    for direction in DIRECTIONS
    for measure in MEASURES
}
# Other readings of the paper. They are scored at one size only.
READINGS: dict[str, dict[str, Any]] = {
    **{f"MM forward, constant {c}": {"mm_constant": c} for c in (0.001, 0.1, 1, 10)},
    "MM forward, margin over the label voted for": {"measure": mm_by_own_label},
    "MM forward, margin over all wrong votes": {"measure": mm_against_the_rest},
    "MM backward, constant 1": {"direction": "backward", "mm_constant": 1},
    **{
        f"{measure} backward, inclusive": {
            **SEARCHES[f"{measure} backward"],
            "inclusive": True,
        }
        for measure in MEASURES
    },
}


def thirds_trial(
    dataset: Dataset, repetition: int, n_trees: int, size: int
) -> Iterator[dict[str, Any]]:
    """Split into thirds, and score every method under all six assignments of roles.

    The two assignments with the same training third share their trees.
    """
    y, thirds, rng = _split(dataset, repetition)
    for first, train in enumerate(thirds):
        _, X = encode(dataset.X.iloc[train], dataset.X)
        predictions = _bagged_predictions(X, y, train, n_trees, rng)
        for shift in (1, 2):
            prune, test = thirds[(first + shift) % 3], thirds[(first - shift) % 3]
            for row in _score(predictions, y, prune, test, size):
                yield {"roles": 2 * first + shift, **row}


def two_thirds_trial(
    dataset: Dataset, repetition: int, size: int
) -> Iterator[dict[str, Any]]:
    """A control that the paper lacks: train on the pruning third too, and keep all."""
    y, thirds, rng = _split(dataset, repetition)
    for last, test in enumerate(thirds):
        train = np.setdiff1d(np.arange(len(y)), test)
        _, X = encode(dataset.X.iloc[train], dataset.X)
        predictions = _bagged_predictions(X, y, train, size, rng)
        accuracy = np.mean(weighted_vote(predictions[test]) == y[test])
        for shift in (1, 2):
            roles = 2 * ((last + shift) % 3) + shift
            yield {"roles": roles, "method": TWO_THIRDS, "accuracy": accuracy}


def _split(
    dataset: Dataset, repetition: int
) -> tuple[np.ndarray, list[np.ndarray], np.random.Generator]:
    """Return class codes, the rows of each third, and the generator for the trees."""
    rng = np.random.default_rng(repetition)
    y = np.unique(dataset.y, return_inverse=True)[1]
    return y, np.array_split(rng.permutation(len(y)), 3), rng


def _bagged_predictions(
    X: np.ndarray,
    y: np.ndarray,
    train: np.ndarray,
    n_trees: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return (sample, tree) predictions of unpruned entropy trees on bootstraps."""
    # Skipping scikit-learn's checks matters: they cost more than these small trees.
    X = np.ascontiguousarray(X, dtype=np.float32)
    tree = DecisionTreeClassifier(
        criterion="entropy", random_state=np.random.RandomState(rng.integers(2**32))
    )
    predictions = np.empty((len(y), n_trees), int)
    with config_context(skip_parameter_validation=True):
        for member in range(n_trees):
            bag = rng.choice(train, len(train))
            tree.fit(X[bag], y[bag], check_input=False)
            predictions[:, member] = tree.predict(X, check_input=False)
    return predictions


def _score(
    predictions: np.ndarray,
    y: np.ndarray,
    prune: np.ndarray,
    test: np.ndarray,
    size: int,
) -> Iterator[dict[str, Any]]:
    pruning_set, test_set = ((predictions[rows], y[rows]) for rows in (prune, test))

    # The trees are exchangeable, so the first of them are a random subset.
    curve = pruning_curve(*test_set, np.arange(predictions.shape[1]))
    yield {"method": BAGGING, "accuracy": curve[-1], "curve": curve.round(4)}
    yield {"method": RANDOM, "accuracy": curve[size - 1]}
    for method, options in SEARCHES.items():
        curve = pruning_curve(*test_set, pruning_order(*pruning_set, **options))
        yield {"method": method, "accuracy": curve[size - 1], "curve": curve.round(4)}
    for method, options in READINGS.items():
        order = pruning_order(*pruning_set, size=size, **options)
        yield {"method": method, "accuracy": pruning_curve(*test_set, order)[-1]}

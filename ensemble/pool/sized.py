"""Built-in members whose settings follow the size of the table."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier

from ensemble.data.encoding import MAX_DENSE_COLUMNS
from ensemble.pool.routing import fit_weighted, repeated_for

# From here on a tenth of the rows is enough to say when training should stop.
ROWS_TO_STOP_EARLY = 2_400
# A round grows a tree for each class, so many classes get fewer, longer steps.
MOST_TREES, FEWEST_ROUNDS, MOST_ROUNDS = 1_000, 30, 500
# A network passes over about this many rows in all.
ROWS_IN_ALL_EPOCHS, FEWEST_EPOCHS, MOST_EPOCHS = 600_000, 5, 60
# A search compares with every stored value, so more would make it quadratic.
MOST_STORED_VALUES = 500_000
FEWEST_STORED_ROWS = 5_000


def sample_of_rows(y: np.ndarray, most: int, seed: Any) -> Any:
    """All the rows, or a random `most` of them and the first of each class."""
    if len(y) <= most:
        return slice(None)
    drawn = np.random.default_rng(seed).choice(len(y), most, replace=False)
    return np.union1d(drawn, np.unique(y, return_index=True)[1])


def _can_stop_early(y: np.ndarray) -> bool:
    """The rows that stop training are drawn by class, which needs a few of each."""
    counts = np.unique(y, return_counts=True)[1]
    return bool(counts.min() > 1 and len(counts) < len(y) / 10)


class _Sized(ClassifierMixin, BaseEstimator):
    """Answers with the `model_` that `fit` has chosen."""

    model_: Any

    @property
    def classes_(self) -> np.ndarray:
        """The labels that were seen in training."""
        return self.model_.classes_

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return class probabilities, shaped (sample, class)."""
        return self.model_.predict_proba(X)

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row."""
        return self.model_.predict(X)


class Boosting(_Sized):
    """Gradient boosting: a few small trees, or on a large table as many as help."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> Self:
        """Choose the settings, and train."""
        model = HistGradientBoostingClassifier(
            learning_rate=0.2,
            max_iter=40,
            max_leaf_nodes=8,
            min_samples_leaf=5,
            l2_regularization=1.0,
            max_features=0.5,
            max_bins=64,
            early_stopping=False,
            random_state=self.random_state,
        )
        if len(y) >= ROWS_TO_STOP_EARLY:
            n_classes, can_stop = len(np.unique(y)), _can_stop_early(y)
            trees_in_round = 1 if n_classes == 2 else n_classes
            rounds = min(max(MOST_TREES // trees_in_round, FEWEST_ROUNDS), MOST_ROUNDS)
            model.set_params(
                learning_rate=min(max(20 / rounds, 0.1), 0.3),
                max_iter=rounds if can_stop else min(rounds, 100),
                max_leaf_nodes=31,
                min_samples_leaf=20,
                max_bins=255,
                early_stopping=can_stop,
                tol=1e-4,
            )
        self.model_ = model.fit(X, y, sample_weight=sample_weight)
        return self


class Network(_Sized):
    """A small neural network, or on a large table a deeper one trained in batches."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> Self:
        """Choose the settings, and train."""
        model = MLPClassifier((48,), solver="lbfgs", alpha=1.0, max_iter=80)
        # Each batch updates every weight, however few of the columns it touches.
        if len(y) >= ROWS_TO_STOP_EARLY and X.shape[1] <= MAX_DENSE_COLUMNS:
            epochs = max(ROWS_IN_ALL_EPOCHS // len(y), FEWEST_EPOCHS)
            model = MLPClassifier(
                (128, 128),
                alpha=0.01,
                learning_rate_init=0.003,
                max_iter=min(epochs, MOST_EPOCHS),
            )
            X = X.astype(np.float32)
        # Before scikit-learn 1.7 a network takes no weights. Its rows are then
        # repeated, so none can be held out to say when to stop.
        X, y, weights, _ = repeated_for(model, X, np.asarray(y), sample_weight, None)
        is_repeated = weights is not sample_weight
        stops = model.solver == "adam" and not is_repeated and _can_stop_early(y)
        model.set_params(early_stopping=stops, random_state=self.random_state)
        self.model_ = fit_weighted(model, X, y, weights, None)
        return self


class Neighbours(_Sized):
    """The nearest `n_neighbors` by Manhattan distance, among a limited number."""

    def __init__(self, n_neighbors: int = 5, random_state: int | None = None) -> None:
        self.n_neighbors = n_neighbors
        self.random_state = random_state

    def fit(self, X: Any, y: np.ndarray) -> Self:
        """Store the rows, or a sample of them that holds every class."""
        values_in_row = max(X.size // len(y), 1)
        most = max(MOST_STORED_VALUES // values_in_row, FEWEST_STORED_ROWS)
        rows = sample_of_rows(y, most, self.random_state)
        # Brute force keeps no search tree, which would double the saved size.
        self.model_ = KNeighborsClassifier(
            min(self.n_neighbors, len(y)),
            weights="distance",
            algorithm="brute",
            metric="manhattan",
        ).fit(X[rows], np.asarray(y)[rows])
        return self

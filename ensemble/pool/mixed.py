"""The built-in pool of unlike classifiers."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    ExtraTreesClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import gen_batches

# Kernel machines cost the square of their rows, so they see a sample of a large table.
MAX_KERNEL_ROWS = 5_000
# There is a decision value for each row and pair of classes; this many at a time.
BLOCK_VALUES = 1_000_000
# A sample on the margin, at decision value 1, wins its pair with probability 0.92.
MARGIN_SLOPE = 2.5

# These need dense input, and the discriminant a matrix of features by features.
NARROW_ONLY = ("boosting", "discriminant", "naive_bayes")


def mixed_members(n_rows: int) -> dict[str, BaseEstimator]:
    """Return the unfitted members by name, for training sets of at least `n_rows`.

    Each family is the best on some kinds of table and poor on others, and comes at a
    few settings so that the weights do the work of a hyperparameter search. The order
    alternates families: the first few are a small mixed pool of their own.
    """

    def neighbours(k: int) -> KNeighborsClassifier:
        # Brute force keeps no search tree, which would double the saved size.
        return KNeighborsClassifier(
            min(k, n_rows), weights="distance", algorithm="brute", metric="manhattan"
        )

    return {
        "logistic": LogisticRegression(C=1.0),
        "svm": KernelMachine(C=10.0),
        "tree": DecisionTreeClassifier(criterion="entropy"),
        "neighbours_5": neighbours(5),
        "extra_trees": ExtraTreesClassifier(60),
        "boosting": HistGradientBoostingClassifier(
            learning_rate=0.2,
            max_iter=40,
            max_leaf_nodes=8,
            min_samples_leaf=5,
            l2_regularization=1.0,
            max_features=0.5,
            max_bins=64,
            early_stopping=False,
        ),
        "network": MLPClassifier((48,), solver="lbfgs", alpha=1.0, max_iter=80),
        "forest": RandomForestClassifier(60),
        "discriminant": LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1),
        "svm_quadratic": KernelMachine(C=30.0, kernel="poly"),
        "extra_trees_greedy": ExtraTreesClassifier(40, max_features=0.7),
        "naive_bayes": GaussianNB(var_smoothing=0.01),
        "svm_smooth": KernelMachine(C=1.0),
        "logistic_shrunk": LogisticRegression(C=0.05),
        "logistic_loose": LogisticRegression(C=100.0),
        "tree_shallow": DecisionTreeClassifier(max_depth=3, min_samples_leaf=2),
        "neighbours_1": neighbours(1),
        "neighbours_15": neighbours(15),
    }


class KernelMachine(ClassifierMixin, BaseEstimator):
    """A support vector machine that gives probabilities without an inner validation.

    Platt scaling trains the machine six times and fails on classes of one row. Here
    each pairwise decision value goes through one fixed sigmoid, and the pairs are
    coupled in closed form (Price, Knerr, Personnaz and Dreyfus 1995).
    """

    def __init__(
        self, C: float = 1.0, kernel: str = "rbf", random_state: int | None = None
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.random_state = random_state

    def fit(self, X: Any, y: np.ndarray) -> Self:
        """Train on the rows, or on a sample of them that holds every class."""
        if len(y) > MAX_KERNEL_ROWS:
            rng = np.random.default_rng(self.random_state)
            rows = np.union1d(
                rng.choice(len(y), MAX_KERNEL_ROWS, replace=False),
                np.unique(y, return_index=True)[1],
            )
            X, y = X[rows], y[rows]
        self.machine_ = SVC(
            C=self.C,
            kernel=self.kernel,
            degree=2,
            coef0=1.0,
            decision_function_shape="ovo",
            max_iter=200_000,
            random_state=self.random_state,
        ).fit(X, y)
        self.classes_ = self.machine_.classes_
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return class probabilities, shaped (sample, class)."""
        step = max(2 * BLOCK_VALUES // len(self.classes_) ** 2, 1)
        blocks = gen_batches(X.shape[0], step)
        return np.concatenate([self._coupled(X[rows]) for rows in blocks])

    def _coupled(self, X: Any) -> np.ndarray:
        decision = self.machine_.decision_function(X)
        if decision.ndim == 1:  # scikit-learn flips the sign for two classes
            decision = -decision[:, None]
        odds = np.exp(np.clip(MARGIN_SLOPE * decision, -30, 30))
        # 1 / p_i = 1 + sum over j of p_j / p_i, and `odds` estimates p_first / p_second
        inverse, end = np.ones((len(odds), len(self.classes_))), 0
        for first in range(len(self.classes_) - 1):
            start, end = end, end + len(self.classes_) - first - 1
            inverse[:, first] += (1 / odds[:, start:end]).sum(axis=1)
            inverse[:, first + 1 :] += odds[:, start:end]
        return (1 / inverse) / (1 / inverse).sum(axis=1, keepdims=True)

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

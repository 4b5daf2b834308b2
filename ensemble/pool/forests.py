"""A forest for a fold, which is graded and then thrown away.

On a small table, scikit-learn's forests spend half their time cloning, seeding and
dispatching their trees. This grows the same trees in a plain loop.
"""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier


def for_a_fold(member: Any, X: Any, weights: np.ndarray | None) -> Any:
    """A `FoldForest` if that would vote as the member does; otherwise the member."""
    is_plain = (
        type(member) in (RandomForestClassifier, ExtraTreesClassifier)
        and isinstance(member.random_state, int)
        and member.class_weight is member.max_samples is member.n_jobs is None
    )
    is_dense = isinstance(X, np.ndarray)
    return FoldForest(member) if is_plain and is_dense and weights is None else member


class FoldForest(ClassifierMixin, BaseEstimator):
    """The trees of an unfitted `forest`, for finite arrays, which it does not check."""

    def __init__(self, forest: Any) -> None:
        self.forest = forest

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Grow the trees from the seeds and the rows that the forest would draw."""
        forest, X, n = self.forest, X.astype(np.float32), len(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        # Seeding a generator again is ten times as fast as making one.
        rng = np.random.RandomState(forest.random_state)
        settings = {name: getattr(forest, name) for name in forest.estimator_params}
        settings["random_state"], counts, self.trees_ = rng, None, []
        for seed in rng.randint(2**31 - 1, size=forest.n_estimators):
            if forest.bootstrap:
                rng.seed(seed)
                counts = np.bincount(rng.randint(n, size=n), minlength=n)
            rng.seed(seed)
            tree = type(forest.estimator)(**settings)
            self.trees_.append(tree.fit(X, codes, counts, check_input=False))
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """Return class probabilities, shaped (sample, class)."""
        X = X.astype(np.float32)
        total: Any = sum(t.predict_proba(X, check_input=False) for t in self.trees_)
        return total / len(self.trees_)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the most probable class of each row."""
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

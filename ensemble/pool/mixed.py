"""The built-in pool of unlike classifiers."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import gen_batches

from ensemble.data.encoding import TableEncoder
from ensemble.pool.members import with_encoder
from ensemble.pool.sized import Boosting, Neighbours, Network, sample_of_rows
from irt_models.exceptions import check_count

# Kernel machines cost the square of their rows, so they see a sample of a large table.
MAX_KERNEL_ROWS = 5_000
# There is a decision value for each row and pair of classes; this many at a time.
BLOCK_VALUES = 1_000_000
# A sample on the margin, at decision value 1, wins its pair with probability 0.92.
MARGIN_SLOPE = 2.5

# These need dense input, and the discriminant a matrix of features by features.
NARROW_ONLY = ("boosting", "discriminant", "naive_bayes")


def mixed_pool(n_estimators: int | None = None) -> list[tuple[str, Any]]:
    """Return the members of the default pool, to add your own to.

    Parameters
    ----------
    n_estimators : int, optional
        Only the first so many of the 18, which alternate families.

    Returns
    -------
    list of (str, Pipeline)
        Named, unfitted classifiers. Each takes text columns and missing values.

    Examples
    --------
    >>> from sklearn.ensemble import AdaBoostClassifier
    >>> pool = [*mixed_pool(3), ("adaptive", AdaBoostClassifier())]
    >>> [name for name, _ in pool]
    ['logistic', 'svm', 'tree', 'adaptive']
    """
    models = _models()
    if n_estimators is not None:
        check_count("n_estimators", n_estimators)
        if n_estimators > len(models):
            raise ValueError(
                f"n_estimators is {n_estimators} but the 'mixed' pool has "
                f"{len(models)} members; leave n_estimators out, or pass pool='trees'."
            )
    pairs = [(name, with_encoder(m, TableEncoder())) for name, m in models.items()]
    return pairs[:n_estimators]


def word_member() -> Any:
    """The member that joins the pool if the table has free text."""
    return with_encoder(_logistic(C=30.0), TableEncoder(words=True))


def _logistic(C: float) -> LogisticRegression:
    # scikit-learn 1.10 replaces C by its inverse.
    has_alpha = "alpha" in LogisticRegression().get_params()
    return LogisticRegression(**({"alpha": 1 / C} if has_alpha else {"C": C}))


def _models() -> dict[str, BaseEstimator]:
    """The unfitted models by name.

    Each family is the best on some kinds of table and poor on others, and comes at a
    few settings so that the weights do the work of a hyperparameter search. The order
    alternates families: the first few are a small mixed pool of their own.
    """
    return {
        "logistic": _logistic(C=1.0),
        "svm": KernelMachine(C=10.0),
        "tree": DecisionTreeClassifier(criterion="entropy"),
        "neighbours_5": Neighbours(5),
        "extra_trees": ExtraTreesClassifier(60),
        "boosting": Boosting(),
        "network": Network(),
        "forest": RandomForestClassifier(60),
        "discriminant": LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1),
        "svm_quadratic": KernelMachine(C=30.0, kernel="poly"),
        "extra_trees_greedy": ExtraTreesClassifier(40, max_features=0.7),
        "naive_bayes": GaussianNB(var_smoothing=0.01),
        "svm_smooth": KernelMachine(C=1.0),
        "logistic_shrunk": _logistic(C=0.05),
        "logistic_loose": _logistic(C=100.0),
        "tree_shallow": DecisionTreeClassifier(max_depth=3, min_samples_leaf=2),
        "neighbours_1": Neighbours(1),
        "neighbours_15": Neighbours(15),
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

    def fit(self, X: Any, y: np.ndarray, sample_weight: Any = None) -> Self:
        """Train on the rows, or on a sample of them that holds every class."""
        rows = sample_of_rows(y, MAX_KERNEL_ROWS, self.random_state)
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        self.machine_ = SVC(
            C=self.C,
            kernel=self.kernel,
            degree=2,
            coef0=1.0,
            decision_function_shape="ovo",
            max_iter=200_000,
            random_state=self.random_state,
        ).fit(X[rows], np.asarray(y)[rows], sample_weight=weights)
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

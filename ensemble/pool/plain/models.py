"""The plain models other than trees, and the two parts of the encoder."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils import gen_batches
from sklearn.utils.extmath import safe_sparse_dot

from ensemble.pool.plain.base import (
    BLOCK_VALUES,
    Plain,
    PlainClassifier,
    from_logits,
)

KERNELS = ("linear", "poly", "rbf", "sigmoid")
ACTIVATIONS: dict[str, Any] = {
    "identity": lambda values: values,
    "logistic": special.expit,
    "tanh": np.tanh,
    "relu": lambda values: np.maximum(values, 0, out=values),
}


@dataclass(eq=False, repr=False, kw_only=True)
class PlainLayers(PlainClassifier):
    """A neural network or, with a single layer, a linear model."""

    weights: list[np.ndarray]
    biases: list[np.ndarray]
    activation: str = "identity"

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return class probabilities, shaped (sample, class)."""
        values = self._rows(X)
        for layer, weights in enumerate(self.weights):
            values = (
                ACTIVATIONS[self.activation](values) if layer else values
            ) @ weights
            values += self.biases[layer]
        return from_logits(values)


@dataclass(eq=False, repr=False, kw_only=True)
class PlainBayes(PlainClassifier):
    """Independent normal features; `means` and `variances` are (class, feature)."""

    priors: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return class probabilities, shaped (sample, class)."""
        X = self._rows(X)
        misfits = [
            ((X - mean) ** 2 / variance).sum(axis=1) + np.log(variance).sum()
            for mean, variance in zip(self.means, self.variances, strict=True)
        ]
        with np.errstate(divide="ignore"):
            logits = np.log(self.priors) - np.column_stack(misfits) / 2
        return special.softmax(logits, axis=1)


@dataclass(eq=False, repr=False, kw_only=True)
class PlainNeighbours(PlainClassifier):
    """The training `rows`, and the position of each one's class.

    Training only stores them, so it is done again. Which of several equally near rows
    count is then scikit-learn's choice, as it was before.
    """

    rows: Any
    positions: np.ndarray

    def __post_init__(self) -> None:
        # Training just any estimator that a file names could read or write other files.
        if type(self.unfitted) is not KNeighborsClassifier:
            raise ValueError(f"{self.unfitted!r} is no search for neighbours")
        self._search = clone(self.unfitted).fit(self.rows, self.positions)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return class probabilities, shaped (sample, class)."""
        return self._search.predict_proba(self._rows(X))


@dataclass(eq=False, repr=False, kw_only=True)
class PlainConstant(PlainClassifier):
    """The same `shares` for every row, whatever it holds."""

    shares: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return class probabilities, shaped (sample, class)."""
        return np.tile(self.shares, (X.shape[0] if hasattr(X, "shape") else len(X), 1))


@dataclass(eq=False, repr=False, kw_only=True)
class PlainBag(PlainClassifier):
    """The mean of `estimators_`, each on its own columns and its own classes."""

    estimators_: list[PlainClassifier]
    estimators_features_: list[np.ndarray]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return class probabilities, shaped (sample, class)."""
        X = self._rows(X, None, False)
        totals = np.zeros((X.shape[0], len(self.classes_)))
        for model, own in zip(self.estimators_, self.estimators_features_, strict=True):
            totals[:, model.classes_] += model.predict_proba(X[:, own])
        return totals / len(self.estimators_)


@dataclass(eq=False, repr=False, kw_only=True)
class PlainMachine(Plain):
    """A support vector machine for each pair of classes, laid out as by LIBSVM.

    The `vectors` are sorted by class, with `counts` of each. A vector's column of
    `coefficients` has an entry for every class but its own.
    """

    classes_: np.ndarray
    kernel: dict[str, Any]
    vectors: Any
    counts: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the values of `SVC` with ``decision_function_shape="ovo"``."""
        X, step = self._rows(X, np.float64), BLOCK_VALUES // self.vectors.shape[0] + 1
        blocks = [self._decide(X[rows]) for rows in gen_batches(X.shape[0], step)]
        decisions = np.concatenate(blocks) + self.intercepts
        return decisions if len(self.classes_) > 2 else decisions[:, 0]

    def _decide(self, X: Any) -> np.ndarray:
        shape = self.kernel
        products = safe_sparse_dot(X, self.vectors.T, dense_output=True)
        if shape["metric"] == "rbf":
            distances = _squares(X)[:, None] - 2 * products + _squares(self.vectors)
            kernel = np.exp(-shape["gamma"] * distances)
        elif shape["metric"] == "poly":
            kernel = (shape["gamma"] * products + shape["coef0"]) ** shape["degree"]
        elif shape["metric"] == "sigmoid":
            kernel = np.tanh(shape["gamma"] * products + shape["coef0"])
        else:
            kernel = products
        ends = np.cumsum(self.counts)
        # What each class's vectors add against each other class: (row, own, other).
        pulls = np.stack(
            [
                kernel[:, own] @ self.coefficients[:, own].T
                for own in map(slice, ends - self.counts, ends)
            ],
            axis=1,
        )
        first, second = np.triu_indices(len(self.classes_), k=1)
        return pulls[:, first, second - 1] + pulls[:, second, first]


@dataclass(eq=False, repr=False, kw_only=True)
class PlainOneHot(Plain):
    """For each column of words, the place of each word among that column's outputs."""

    places: list[dict[str, int]]

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the indicators; an unknown word has none."""
        widths = [max(places.values()) + 1 for places in self.places]
        encoded, start = np.zeros((len(X), sum(widths))), 0
        for words, places, width in zip(X.T, self.places, widths, strict=True):
            found = np.array([places.get(word, -1) for word in words])
            encoded[found >= 0, start + found[found >= 0]] = 1
            start += width
        return encoded


@dataclass(eq=False, repr=False, kw_only=True)
class PlainScaler(Plain):
    """Divides each column of a sparse matrix by its `scale`."""

    scale: np.ndarray

    def transform(self, X: Any) -> Any:
        """Return a scaled copy."""
        X = self._rows(X).copy()
        X.data *= (1 / self.scale)[X.indices]
        return X


def _squares(rows: Any) -> np.ndarray:
    """The squared length of each row."""
    if sparse.issparse(rows):
        return np.ravel(rows.power(2).sum(axis=1))
    return np.einsum("ij,ij->i", rows, rows)

"""Decision trees, alone, in forests and boosted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import isnan
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import RegressorMixin

from ensemble.pool.plain.base import (
    BLOCK_VALUES,
    Plain,
    PlainClassifier,
    dense,
    from_logits,
)

# This many pairs of a row and a tree descend together; more would leave the cache.
PAIRS = 16_384
# The pairs that have reached a leaf are set aside after so many steps.
STEPS = 4
# For one tree and so few rows, a loop in Python is quicker than NumPy's calls.
FEW_ROWS = 8


@dataclass(eq=False, repr=False, kw_only=True)
class Trees(Plain):
    """The nodes of several trees, end to end, each tree from its entry in `roots`.

    A row goes to the second of a node's `children` if its `feature` is above the
    `threshold`, or if that is missing and `gaps_go_right`. A leaf is its own child,
    and has a row of `values`.
    """

    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    gaps_go_right: np.ndarray
    values: np.ndarray

    def __post_init__(self) -> None:
        own = np.arange(len(self.values))[:, None]
        by_node = (self.feature, self.threshold, self.gaps_go_right, self.values[:, 0])
        if {part.shape for part in by_node} != {self.children.shape[:-1]}:
            raise ValueError("a tree has the wrong number of nodes")
        # Children come after their parent, so every descent ends.
        goes_on = (self.children > own) & (self.children < len(own))
        is_sound = goes_on.all(axis=1) | (self.children == own).all(axis=1)
        if not (is_sound.all() and _within(self.roots, len(own))):
            raise ValueError("a tree points to a node that it does not have")
        if not _within(self.feature, self.n_features_in_):
            raise ValueError("a tree points to a feature that it does not have")

    def _totals(self, X: Any, n_groups: int = 1) -> np.ndarray:
        """The sums of the leaves' values, with the trees dealt round the groups."""
        totals = np.zeros((n_groups, X.shape[0], self.values.shape[1]))
        feature = self.feature
        if sparse.issparse(X):  # only the columns in use are made dense
            used, feature = np.unique(feature, return_inverse=True)
            X = X[:, used]
        step = max(min(BLOCK_VALUES // X.shape[1], PAIRS // 4), 1)
        for start in range(0, X.shape[0], step):
            rows = slice(start, start + step)
            # Tree by tree, as scikit-learn adds them, so that ties stay ties.
            for tree, leaves in enumerate(self._leaves(dense(X[rows]), feature)):
                totals[tree % n_groups, rows] += self.values.take(leaves, axis=0)
        return np.hstack(list(totals))

    def _leaves(self, X: np.ndarray, feature: np.ndarray) -> Iterator[Any]:
        """Yield each tree's leaf for every row."""
        cells, has_gaps = X.ravel(), np.isnan(X).any()
        n_trees = PAIRS // len(X)
        for first in range(0, len(self.roots), n_trees):
            roots = self.roots[first : first + n_trees]
            leaves = node = roots.repeat(len(X))
            start = np.tile(np.arange(0, X.size, X.shape[1]), len(roots))
            pairs = np.arange(len(node))
            while len(pairs):
                for _ in range(STEPS):
                    value = cells.take(start + feature.take(node))
                    right = value > self.threshold.take(node)
                    if has_gaps:
                        right |= np.isnan(value) & self.gaps_go_right.take(node)
                    node = self.children.take(2 * node + right)
                leaves[pairs] = node
                going = np.flatnonzero(self.children.take(2 * node) != node)
                pairs, node, start = pairs[going], node[going], start[going]
            yield from leaves.reshape(len(roots), -1)

    def _leaf(self, row: np.ndarray) -> int:
        """The leaf of one row in the first tree."""
        node = self.roots.item(0)
        while True:
            value, threshold = (
                row.item(self.feature.item(node)),
                self.threshold.item(node),
            )
            right = self.gaps_go_right[node] if isnan(value) else value > threshold
            if (child := self.children.item(node, int(right))) == node:
                return node
            node = child

    def _mean(self, X: Any) -> np.ndarray:
        # scikit-learn's trees round a row to single precision, and no threshold.
        X = self._rows(X, np.float32, "allow-nan")
        if len(self.roots) == 1 and type(X) is np.ndarray and len(X) <= FEW_ROWS:
            return self.values.take([self._leaf(row) for row in X], axis=0)
        return self._totals(X) / len(self.roots)


@dataclass(eq=False, repr=False, kw_only=True)
class PlainForest(PlainClassifier, Trees):
    """A forest or a single tree, whose leaves hold the shares of the classes."""

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return class probabilities, shaped (sample, class)."""
        return self._mean(X)

    @property
    def estimators_(self) -> list["PlainForest"]:
        """Each tree, which predicts positions in `classes_` as a forest's own do."""
        ends = [*self.roots[1:], len(self.values)]
        return [
            replace(
                self,
                classes_=np.arange(len(self.classes_)),
                feature_names_in_=(),
                roots=np.zeros(1, np.intp),
                children=self.children[root:end] - root,
                feature=self.feature[root:end],
                threshold=self.threshold[root:end],
                gaps_go_right=self.gaps_go_right[root:end],
                values=self.values[root:end],
            )
            for root, end in zip(self.roots, ends, strict=True)
        ]


@dataclass(eq=False, repr=False, kw_only=True)
class PlainRegressionForest(RegressorMixin, Trees):
    """A forest whose leaves hold a value for each target."""

    def predict(self, X: Any) -> np.ndarray:
        """Return the means, shaped (sample, target), or (sample,) for one target."""
        means = self._mean(X)
        return means if means.shape[1] > 1 else means[:, 0]


@dataclass(eq=False, repr=False, kw_only=True)
class PlainBoosting(PlainClassifier, Trees):
    """Boosted trees, which add to each logit of the `baseline` in turn."""

    baseline: np.ndarray

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return class probabilities, shaped (sample, class)."""
        totals = self._totals(self._rows(X, np.float64, False), len(self.baseline))
        return from_logits(self.baseline + totals)


def _within(indices: np.ndarray, size: int) -> bool:
    is_index = indices.dtype.kind == "i" and indices.size > 0
    return bool(is_index and indices.min() >= 0 and indices.max() < size)

"""One respondent's responses as a linear model, about the posterior of their ability.

    response = mean + slope * (change of ability + change of luck) + pattern + noise

The ability's own posterior is exact elsewhere. This gives what patterns add to it, and
what another answer would tell.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from irt_models.model.design import Design


class Linear:
    """The posterior of the unknowns: the abilities, then the weights of the patterns.

    ``loadings`` is (unknown, item), and includes the way in which luck follows the
    unknowns. Given those, each cluster's luck has the ``luck_variance``.
    """

    def __init__(
        self,
        design: Design,
        directions: np.ndarray,
        slope: np.ndarray,
        variance: np.ndarray,
        patterns: np.ndarray,
        answered: np.ndarray,
        prior_covariance: np.ndarray,
        luck_spread: float,
    ) -> None:
        self.slope, self.cluster = slope, design.cluster.codes
        self._size, self._weight = design.dimension.size, 1 / variance[answered]
        self.loadings = np.vstack([directions.T * slope, patterns])
        self.luck_variance = np.zeros(design.cluster.size)
        seen = self.loadings[:, answered]
        self._patterns_seen = seen[self._size :]
        if luck_spread:
            where = self.cluster[answered], range(len(answered))
            by_cluster = sparse.csr_array(
                (slope[answered] * self._weight, where),
                shape=(design.cluster.size, len(answered)),
            )
            self.luck_variance = 1 / (luck_spread**-2 + by_cluster @ slope[answered])
            luck = (by_cluster @ seen.T).T * self.luck_variance
            self.loadings -= luck[:, self.cluster] * slope
        precision = (seen * self._weight) @ self.loadings[:, answered].T
        prior = np.eye(len(precision))
        prior[: self._size, : self._size] = np.linalg.inv(prior_covariance)
        self._precision = precision + prior
        self.covariance = np.linalg.inv(self._precision)

    def correction(self, residuals: np.ndarray) -> np.ndarray:
        """The change in each item's mean, from the answers' residuals."""
        # At their posterior means, the answers' pull on ability and luck is spent.
        pull = np.zeros(len(self.loadings))
        pull[self._size :] = self._patterns_seen @ (residuals * self._weight)
        return pull @ self.covariance @ self.loadings

    def variance_of_sum(self, chosen: np.ndarray) -> float:
        """That of the sum of some items' means."""
        total = self.loadings @ chosen
        luck = np.bincount(self.cluster, self.slope * chosen)
        return total @ self.covariance @ total + luck**2 @ self.luck_variance

    def added_variance(self, totals: np.ndarray) -> np.ndarray:
        """What patterns add to the variance of sums, with loadings (sum, unknown)."""
        own = totals[:, : self._size]
        plain = np.linalg.inv(self._precision[: self._size, : self._size])
        whole = (totals @ self.covariance * totals).sum(axis=1)
        return np.maximum(whole - (own @ plain * own).sum(axis=1), 0)

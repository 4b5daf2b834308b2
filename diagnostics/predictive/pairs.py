"""Association between pairs of items, in the data and in replicates of it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse.linalg import eigsh

from irt_models.data.cells import Cells

# Bounds the dense block of answers from which the pairs are computed.
MAX_RESPONDENTS = 5_000


class Residuals(NamedTuple):
    """For each cell: the response, and the mean and variance it is judged against."""

    response: np.ndarray
    mean: np.ndarray
    variance: np.ndarray


class PairTally:
    """Running totals over replicates, each pair taken over those who answered both."""

    def __init__(self, cells: Cells, max_items: int, rng: np.random.Generator) -> None:
        n, m = cells.shape
        rows = np.sort(rng.permutation(n)[:MAX_RESPONDENTS])
        items = np.sort(rng.permutation(m)[:max_items])
        row = pd.Index(rows).get_indexer(cells.respondent_index)
        column = pd.Index(items).get_indexer(cells.item_index)
        self._kept = np.flatnonzero((row >= 0) & (column >= 0))
        self._at, self._shape = (
            (row[self._kept], column[self._kept]),
            (len(rows), len(items)),
        )
        self._names = cells.items[items]
        self._answered = self._dense(np.ones(len(cells.response)))
        shared = self._answered.T @ self._answered
        self._valid = (shared >= 2) & ~np.eye(len(items), dtype=bool)
        self._shared = np.maximum(shared, 1)
        self._observed = self._covariance(cells.response)
        self._expected, self._excess, self._exceeded = np.zeros((3, *shared.shape))
        self._count = 0

    def add(self, data: Residuals, replicate: Residuals) -> dict[str, list[float]]:
        """Count one replicate; return each overall statistic of the data and of it."""
        if not self._valid.any():
            return {}
        both = self._association(data), self._association(replicate)
        self._expected += self._covariance(replicate.response)
        self._excess += both[0] - both[1]
        self._exceeded += both[1] >= both[0]
        self._count += 1
        return {
            # A second dimension adds a matrix of rank one to the associations.
            "pair association": [_largest_eigenvalue(matrix) for matrix in both],
            "strongest pair": [float(matrix.max()) for matrix in both],
        }

    def table(self) -> pd.DataFrame:
        """A row per pair, the largest excess first."""
        pairs = np.nonzero(np.triu(self._valid))
        columns = {
            "item_1": self._names[pairs[0]],
            "item_2": self._names[pairs[1]],
            "observed": self._observed[pairs],
            "expected": self._expected[pairs] / self._count,
            "excess": self._excess[pairs] / self._count,
            "p_value": (self._exceeded[pairs] + 1) / (self._count + 1),
        }
        return pd.DataFrame(columns).sort_values(
            "excess", ascending=False, ignore_index=True
        )

    def _dense(self, values: np.ndarray) -> np.ndarray:
        matrix = np.zeros(self._shape, dtype=np.float32)
        matrix[self._at] = values[self._kept]
        return matrix

    def _covariance(self, response: np.ndarray) -> np.ndarray:
        values = self._dense(response)
        means = values.T @ self._answered / self._shared
        return values.T @ values / self._shared - means * means.T

    def _association(self, cells: Residuals) -> np.ndarray:
        """Summed products of residuals, in standard errors (after Yen's Q3).

        A share of the typical variance is added to each pair's own, or a coincidence
        between two items that almost nobody solves would top the list.
        """
        residual = self._dense(cells.response - cells.mean)
        # Variances this small change nothing, but subnormal products are slow.
        variance = self._dense(np.maximum(cells.variance, 1e-9))
        residual[abs(residual) < 1e-9] = 0
        spread = variance.T @ variance
        spread += spread.mean() / 2
        return self._valid * (residual.T @ residual) / np.sqrt(spread)


def _largest_eigenvalue(matrix: np.ndarray) -> float:
    if len(matrix) < 100 or not matrix.any():
        return float(np.linalg.eigvalsh(matrix)[-1])
    start = np.linspace(1, 2, len(matrix))  # fixed, or the result would not repeat
    return float(eigsh(matrix, 1, which="LA", v0=start, tol=1e-3)[0][0])

"""Association between pairs of items, in the data and in replicates of it.

The matrices of pairs are symmetric, so only their upper triangles are computed.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.linalg import blas
from scipy.sparse.linalg import LinearOperator, eigsh

from irt_models.data.cells import Cells

# Bounds the dense block of answers from which the pairs are computed.
MAX_RESPONDENTS = 5_000
# Values this small change nothing, but subnormal products are slow.
_NEGLIGIBLE = np.float32(1e-9)


class PairTally:
    """Running totals over replicates, each pair taken over those who answered both."""

    def __init__(self, cells: Cells, max_items: int, rng: np.random.Generator) -> None:
        n, m = cells.shape
        rows, items = rng.permutation(n), rng.permutation(m)
        # In sparse data, a random choice would share next to no answers.
        items = _most_frequent(items, cells.item_index, max_items, 1)
        answering = cells.respondent_index[np.isin(cells.item_index, items)]
        rows = _most_frequent(rows, answering, MAX_RESPONDENTS, 2)
        row = pd.Index(rows).get_indexer(cells.respondent_index)
        column = pd.Index(items).get_indexer(cells.item_index)
        kept = np.flatnonzero((row >= 0) & (column >= 0))
        self._cell = np.full((len(rows), len(items)), -1)
        self._cell[row[kept], column[kept]] = kept
        self._answered = (self._cell >= 0).astype(np.float32)
        self._full = bool(self._answered.all())
        self._in_order = np.array_equal(self._cell.ravel(), np.arange(len(row)))
        self._names = cells.items[items]
        shared = (self._answered.T @ self._answered).T
        self._valid = np.asfortranarray(np.triu(shared >= 2, 1), dtype=np.float32)
        self._shared = np.maximum(shared, 1)
        self._count, self._direction = 0, _start(len(items))
        self._excess, self._exceeded = np.zeros_like(shared), np.zeros_like(shared)
        self._products, self._of_means = np.zeros_like(shared), np.zeros_like(shared)
        self._has_pairs = bool(self._valid.any())
        self._observed = np.zeros_like(shared)
        if self._has_pairs:
            self._add_moments(cells.response)
            self._observed = self._products / self._shared - self._of_means
            self._products[:] = self._of_means[:] = 0

    def add(
        self,
        response: np.ndarray,
        residuals: Sequence[np.ndarray],
        variances: Sequence[np.ndarray],
    ) -> dict[str, list[float]]:
        """Count one replicate; return each overall statistic of the data and of it.

        ``residuals`` are the data's and the replicate's, and so are ``variances``,
        unless one array serves both.
        """
        if not self._has_pairs:
            return {}
        self._add_moments(response)
        scales = [self._scale(variance) for variance in variances]
        data = self._association(residuals[0], scales[0])
        replicate = self._association(residuals[1], scales[-1])
        # A second dimension adds a matrix of rank one to the associations. In the data
        # its direction changes little from draw to draw.
        observed, self._direction = _largest_eigenpair(data, self._direction)
        replicated, _ = _largest_eigenpair(replicate, _start(len(data)))
        strongest = [float(data.max()), float(replicate.max())]
        data -= replicate
        self._excess += data
        self._exceeded += data <= 0
        self._count += 1
        return {"pair association": [observed, replicated], "strongest pair": strongest}

    def table(self) -> pd.DataFrame:
        """A row per pair, the largest excess first."""
        pairs = np.nonzero(self._valid)
        order = np.argsort(-self._excess[pairs])
        pairs = pairs[0][order], pairs[1][order]
        expected = self._products / self._shared - self._of_means
        columns = {
            "item_1": self._names[pairs[0]],
            "item_2": self._names[pairs[1]],
            "observed": self._observed[pairs],
            "expected": expected[pairs].astype(float) / self._count,
            "excess": self._excess[pairs].astype(float) / self._count,
            "p_value": (self._exceeded[pairs].astype(float) + 1) / (self._count + 1),
        }
        return pd.DataFrame(columns)

    def _dense(self, values: np.ndarray) -> np.ndarray:
        """The chosen cells' values as (respondent, item), with 0 in the gaps."""
        if self._in_order:
            return values.astype(np.float32).reshape(self._cell.shape)
        return values.take(self._cell).astype(np.float32) * self._answered

    def _add_moments(self, response: np.ndarray) -> None:
        """Add each pair's summed products, and the product of its two means."""
        values = self._dense(response)
        values -= self._answered / 2  # centred, so that less is lost in rounding
        blas.ssyrk(1, values.T, 1, self._products, overwrite_c=True)
        if self._full:
            blas.ssyr(1, values.mean(axis=0), a=self._of_means, overwrite_a=True)
        else:
            means = (self._answered.T @ values).T / self._shared
            self._of_means += means * means.T

    def _scale(self, variance: np.ndarray) -> np.ndarray:
        """One over the standard error of each pair's summed products.

        A share of the typical variance is added to each pair's own, or a coincidence
        between two items that almost nobody solves would top the list.
        """
        values = self._dense(variance)
        np.maximum(values, _NEGLIGIBLE, out=values)
        spread = blas.ssyrk(1, values.T)
        spread += np.square(values.mean(axis=1)).sum() / 2
        return np.divide(self._valid, np.sqrt(spread, out=spread), out=spread)

    def _association(self, residual: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """Summed products of residuals, in standard errors (after Yen's Q3)."""
        values = self._dense(residual)
        values *= abs(values) >= _NEGLIGIBLE
        products = blas.ssyrk(1, values.T)
        products *= scale
        return products


def _most_frequent(
    order: np.ndarray, index: np.ndarray, most: int, least: int
) -> np.ndarray:
    """The `most` commonest values that occur `least` times; `order` settles ties."""
    counts = np.bincount(index, minlength=len(order))
    chosen = order[np.argsort(-counts[order], kind="stable")[:most]]
    return np.sort(chosen[counts[chosen] >= least])


def _start(size: int) -> np.ndarray:
    return np.linspace(1, 2, size, dtype=np.float32)  # fixed, so that results repeat


def _largest_eigenpair(
    upper: np.ndarray, start: np.ndarray
) -> tuple[float, np.ndarray]:
    if len(upper) < 100:
        return float(np.linalg.eigvalsh(upper, "U")[-1]), start
    if not blas.ssymv(1, upper, start).any():
        return 0.0, start
    matrix = LinearOperator(upper.shape, lambda v: blas.ssymv(1, upper, v), dtype="f")
    value, vector = eigsh(matrix, 1, which="LA", v0=start, tol=1e-3, ncv=12)
    return float(value[0]), vector[:, 0]

"""Association between pairs of items, in the data and in replicates of it.

The matrices of pairs are symmetric, so only their upper triangles are computed.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.linalg import blas, lapack

from irt_models import Cells

# Bounds the dense block of answers from which the pairs are computed.
MAX_RESPONDENTS = 5_000
# Values this small change nothing, but subnormal products are slow.
_NEGLIGIBLE = np.float32(1e-9)
# Of an eigenvector's residual; the eigenvalue's error is about its square.
_TOLERANCE = 1e-3
_MAX_STEPS = 96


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
        self._items, self._names = items, cells.items[items]
        shared = (self._answered.T @ self._answered).T
        self._valid = np.asfortranarray(np.triu(shared >= 2, 1), dtype=np.float32)
        self._shared = np.maximum(shared, 1)
        self._count, self._direction = 0, _start(len(items))
        self._excess, self._exceeded = np.zeros_like(shared), np.zeros_like(shared)
        self._products, self._of_means = np.zeros_like(shared), np.zeros_like(shared)
        self._has_pairs = bool(self._valid.any())
        self._response = cells.response
        self._residuals = np.zeros_like(self._answered)
        self._of_posterior = False

    def add(
        self, residuals: Sequence[np.ndarray], variances: Sequence[np.ndarray]
    ) -> dict[str, list[float]]:
        """Count one replicate; return each overall statistic of the data and of it.

        ``residuals`` are the data's and the replicate's, each from its own item means
        and with its own ``variances``; or both from the means of a posterior draw,
        with that draw's one array of variances.
        """
        if not self._has_pairs:
            return {}
        values = [self._dense(residual) for residual in residuals]
        for each in values:
            each *= abs(each) >= _NEGLIGIBLE
        data, replicate = (blas.ssyrk(1, each.T) for each in values)
        self._of_posterior = len(variances) == 1
        if self._of_posterior:
            self._add_moments(values[0], data)
        else:
            self._add_moments(values[1], replicate)
        # Summed products of residuals, in standard errors (after Yen's Q3).
        scales = [self._scale(variance) for variance in variances]
        data *= scales[0]
        replicate *= scales[-1]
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
        observed, expected = self._covariances()
        columns = {
            "item_1": self._names[pairs[0]],
            "item_2": self._names[pairs[1]],
            "observed": observed[pairs],
            "expected": expected[pairs].astype(float),
            "excess": self._excess[pairs].astype(float) / self._count,
            "p_value": (self._exceeded[pairs].astype(float) + 1) / (self._count + 1),
        }
        return pd.DataFrame(columns)

    def excess(self) -> tuple[np.ndarray, np.ndarray]:
        """The chosen items' positions, and each pair's excess; NaN if unknown."""
        valid, mean = self._valid + self._valid.T, self._excess / self._count
        return self._items, np.where(valid, mean + mean.T, np.nan)

    def _dense(self, values: np.ndarray) -> np.ndarray:
        """The chosen cells' values as (respondent, item), with 0 in the gaps."""
        if self._in_order:
            return values.astype(np.float32).reshape(self._cell.shape)
        return values.take(self._cell).astype(np.float32) * self._answered

    def _add_moments(self, values: np.ndarray, products: np.ndarray) -> None:
        """Add each pair's summed products, and the product of its two means."""
        self._residuals += values
        self._products += products
        if self._full:
            blas.ssyr(1, values.mean(axis=0), a=self._of_means, overwrite_a=True)
        else:
            means = self._means(values)
            self._of_means += means * means.T

    def _means(self, values: np.ndarray) -> np.ndarray:
        """The mean of the row's item among those who answered the column's too."""
        return (self._answered.T @ values).T / self._shared

    def _covariances(self) -> tuple[np.ndarray, np.ndarray]:
        """Each pair's covariance in the data, and its mean in replicates."""
        y = self._dense(self._response - self._response.mean())

        def with_data(values: np.ndarray) -> np.ndarray:
            return y.T @ values / self._shared - self._means(y) * self._means(values).T

        observed, count = with_data(y), max(self._count, 1)
        expected = (self._products / self._shared - self._of_means) / count
        if self._of_posterior:
            # Given a draw, two items covary as their means y - e do, and the products
            # of the data's residuals e were at hand.
            cross = with_data(self._residuals / count)
            expected += observed - cross - cross.T
        return observed, expected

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
    # Lanczos steps. ARPACK takes the same, with more overhead than arithmetic.
    basis = np.empty((_MAX_STEPS + 1, len(upper)), np.float32)
    basis[0] = start / blas.snrm2(start)
    diagonal, beside = np.empty((2, _MAX_STEPS))
    for n in range(1, _MAX_STEPS + 1):
        product = blas.ssymv(1, upper, basis[n - 1])
        along = basis[:n] @ product
        product -= along @ basis[:n]
        diagonal[n - 1], beside[n - 1] = along[-1], blas.snrm2(product)
        spent = beside[n - 1] <= 1e-5 * abs(along[-1])
        if spent or n % 4 == 0:
            values, vectors, _ = lapack.dstev(diagonal[:n], beside[: max(n - 1, 1)])
            residual = beside[n - 1] * abs(vectors[-1, -1])
            if spent or residual <= _TOLERANCE * abs(values[-1]):
                break
        basis[n] = product / beside[n - 1]
    return float(values[-1]), vectors[:, -1].astype(np.float32) @ basis[:n]

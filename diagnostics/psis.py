"""Pareto-smoothed importance sampling (Vehtari et al. 2024) for many cells at once.

ArviZ defines it, and the tests hold ours equal to the installed version's. Leaving a
cell out weighs each draw by one over the cell's likelihood, so the largest weights,
which are the ones smoothed, belong to the lowest log-likelihoods.
"""

import math
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

# ArviZ 0.23 rounds the length of the tail up, and keeps draws that tie with the cutoff
# out of it. ArviZ 1 rounds down, and gives up where a quarter of the tail ties.
_ARVIZ_0 = version("arviz").startswith("0.")
_LEAST_RANGE = 1e-6  # within this, all the draws weigh the same and k means nothing
_PRIOR_K, _PRIOR_DRAWS = 0.5, 10


class Digest(NamedTuple):
    """All that PSIS needs of each cell's log-likelihoods."""

    lowest: np.ndarray  # (cell, tail + 1), sorted: the tail, then the cutoff
    rest: np.ndarray  # the other draws' summed weight, where the largest of all is 1
    highest: np.ndarray
    log_mean: np.ndarray  # the log of the mean likelihood

    def near_ties(self) -> np.ndarray:
        """The cells in which a rounding error could move a draw into the tail."""
        first, last, cutoff = self.lowest[:, [0, -2, -1]].T
        close = ~(cutoff - last > 1e-8 * abs(cutoff) + 1e-14 * abs(first))
        return close & (self.highest - first > _LEAST_RANGE)


def digest(values: np.ndarray) -> Digest:
    """Reduce log-likelihoods shaped (cell, draw), which are overwritten."""
    n = values.shape[1]
    tail = (math.ceil if _ARVIZ_0 else math.floor)(min(n / 5, 3 * math.sqrt(n)))
    at, lowest = _lowest(values, tail + 1)
    highest = values.max(axis=1)
    with np.errstate(invalid="ignore"):
        scratch = values - highest[:, None]
        log_mean = highest + np.log(np.exp(scratch, out=scratch) @ np.ones(n) / n)
        np.subtract(lowest[:, :1], values, out=values)
        rest = np.exp(lowest[:, :1] - lowest[:, tail:]).sum(axis=1)
    np.exp(values, out=values).put(at, 0)
    return Digest(lowest[:, : tail + 1], rest + values @ np.ones(n), highest, log_mean)


def _lowest(values: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """At least the `k` lowest of each row: their flat positions, and the values sorted
    and padded with infinity. This takes under half the time of ``np.partition``.
    """
    size, n = values.shape
    # Among the minima of groups, the k-th lowest bounds k values, and seldom many more.
    group = max(n // (3 * k), 1)
    minima = values[:, : n - n % group].reshape(size, group, -1).min(axis=1)
    minima.partition(k - 1)
    at = np.flatnonzero(~(values > minima[:, k - 1, None]))
    counts = np.diff(at.searchsorted(n * np.arange(size + 1)))
    lowest = np.full((size, counts.max()), np.inf)
    lowest[np.arange(counts.max()) < counts[:, None]] = values.take(at)
    lowest.sort()
    return at, lowest


def leave_one_out(cells: Digest, n_draws: int) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's log predictive density given the others, and Pareto's k."""
    with np.errstate(all="ignore"):
        log_weights = (cells.lowest[:, :1] - cells.lowest)[:, ::-1]
        cutoff, raw = log_weights[:, 0], np.ascontiguousarray(log_weights[:, 1:])
        lengths = np.full(len(raw), raw.shape[1])
        if _ARVIZ_0:
            cutoff = np.maximum(cutoff, np.log(np.finfo(float).tiny))
            lengths = (raw > cutoff[:, None]).sum(axis=1)
        flat = cells.highest - cells.lowest[:, 0] <= _LEAST_RANGE
        smooth, k = raw.copy(), np.where(flat, -np.inf, np.inf)
        for n in np.unique(lengths[(lengths > 4) & ~flat]):
            rows = (lengths == n) & ~flat
            smooth[rows, -n:], k[rows] = _smooth(raw[rows, -n:], cutoff[rows, None])
        # Weight times likelihood is the same in every draw that was not smoothed.
        change = smooth - raw
        top = change.max(axis=1, initial=0)
        changed = np.exp(change - top[:, None]).sum(axis=1)
        products = changed + (n_draws - raw.shape[1]) * np.exp(-top)
        weights = cells.rest + np.exp(smooth).sum(axis=1)
        elpd = cells.lowest[:, 0] + top + np.log(products / weights)
    return np.where(flat, cells.log_mean, elpd), k


def _smooth(tail: np.ndarray, cutoff: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted log weights replaced by quantiles of their Pareto fit, and its shape."""
    n, floor = tail.shape[1], np.exp(cutoff)
    k, sigma = _fit_pareto(np.exp(tail) - floor)
    hazard = -np.log1p(-np.arange(0.5, n) / n)
    quantiles = np.expm1(k[:, None] * hazard) * (sigma / k)[:, None]
    smooth = np.minimum(np.log(quantiles + floor), 0)
    return np.where(np.isfinite(k)[:, None], smooth, tail), k


def _fit_pareto(excess: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The shape and scale of each sorted row, by Zhang and Stephens (2009)."""
    n = excess.shape[1]
    size = 30 + int(math.sqrt(n))
    quartile, largest = excess[:, int(n / 4 + 0.5) - 1], excess[:, -1]
    spacing = 1 - np.sqrt(size / np.arange(0.5, size))
    grid = spacing[:, None] / (3 * quartile) + 1 / largest
    by_draw = excess.T.copy()
    scratch, products = np.empty_like(by_draw), np.empty_like(grid)
    for b, product in zip(grid, products, strict=True):
        np.multiply(by_draw, b, out=scratch)
        np.subtract(1, scratch, out=scratch).prod(axis=0, out=product)
    # One logarithm serves a whole tail, unless its product is out of range.
    shapes = np.log(products) / n
    at, cell = np.nonzero(~(abs(shapes) < 600 / n))
    shapes[at, cell] = np.log1p(-grid[at, cell, None] * excess[cell]).mean(axis=1)
    profile = n * (np.log(-grid / shapes) - shapes - 1)
    weights = np.exp(profile - profile.max(axis=0))
    b = (grid * weights).sum(axis=0) / weights.sum(axis=0)
    k = np.log1p(-b[:, None] * excess).mean(axis=1)
    shrunk = (n * k + _PRIOR_DRAWS * _PRIOR_K) / (n + _PRIOR_DRAWS)
    if not _ARVIZ_0:
        shrunk[np.isnan(shrunk)] = np.inf
        shrunk[quartile <= excess[:, 0]] = np.nan
    return shrunk, -k / b

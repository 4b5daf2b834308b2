"""How far a vote hangs on the weights: each posterior draw casts a vote of its own."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import xarray as xr
from sklearn.utils import _safe_indexing

from ensemble.weighting.method import WeightMethod, Weights
from ensemble.weighting.weights import ability_draws, require_draws

# The most values of (sample, draw, class or member) that are held at once.
BLOCK_VALUES = 4_000_000


def vote_draws(
    method: WeightMethod,
    weights: Weights,
    result: xr.DataTree,
    votes: Iterable[np.ndarray],
    X: Any,
) -> Iterator[np.ndarray]:
    """Yield the vote under each draw, in blocks of (sample, draw, class)."""
    draws, _ = ability_draws(result)
    require_draws(draws)
    table = np.stack(list(votes), axis=1)
    step = max(BLOCK_VALUES // (len(draws) * max(table.shape[1:])), 1)
    for start in range(0, len(table), step):
        rows = np.arange(start, min(start + step, len(table)))
        features = _safe_indexing(X, rows) if method.needs_features else None
        yield method.vote_draws(weights, result, table[rows].astype(float), features)


def vote_interval(
    blocks: Iterable[np.ndarray], tails: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray]:
    """The quantiles `tails` of each class's share, each shaped (sample, class)."""
    ends = [np.quantile(shares, tails, axis=1) for shares in blocks]
    lower, upper = np.concatenate(ends, axis=1)
    return lower, upper


def win_probability(blocks: Iterable[np.ndarray], predicted: np.ndarray) -> np.ndarray:
    """The share of the draws under which each sample's `predicted` class leads."""
    start, won = 0, []
    for shares in blocks:
        block = predicted[start : start + len(shares), None, None]
        own = np.take_along_axis(shares, block, axis=2)[..., 0]
        won.append((own >= shares.max(axis=2) - 1e-12).mean(axis=1))
        start += len(shares)
    return np.concatenate(won)

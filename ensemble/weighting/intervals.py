"""How far a vote hangs on the weights: each posterior draw casts a vote of its own."""

from collections.abc import Iterable

import numpy as np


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

"""Summaries of arrays of draws and of cells, which the tables and checks share."""

from collections.abc import Callable

import numpy as np

from irt_models import Cells
from irt_models.interface import blocks, keep_freed_memory

Parameters = dict[str, np.ndarray]
Seed = int | np.random.Generator | None


def spaced(draws: np.ndarray, n: int) -> np.ndarray:
    """At most `n` rows, evenly spaced from the first to the last."""
    return draws[np.linspace(0, len(draws) - 1, min(n, len(draws))).round().astype(int)]


def by_columns(summary: Callable[..., np.ndarray], *draws: np.ndarray) -> np.ndarray:
    """Summarise (draw, parameter) arrays in blocks, so that none is copied whole."""
    keep_freed_memory()
    pieces = blocks((1, *draws[0].shape))
    return np.hstack([summary(*(each[:, at] for each in draws)) for at in pieces])


def quantiles(draws: np.ndarray, levels: tuple[float, ...]) -> np.ndarray:
    """``np.quantile`` of each column, by a sort, which is the faster."""
    ordered = draws.T.copy()
    ordered.sort()
    at = np.multiply(levels, len(draws) - 1)
    below, above = (ordered[:, end(at).astype(int)] for end in (np.floor, np.ceil))
    found = below + (above - below) * (at % 1)
    return np.where(np.isnan(ordered[:, -1:]), np.nan, found).T


def group_means(index: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """The mean of `values` in each of `size` groups; NaN for an empty group."""
    with np.errstate(invalid="ignore"):
        return np.bincount(index, values, size) / np.bincount(index, minlength=size)


def per_trial(cells: Cells, values: np.ndarray) -> np.ndarray:
    """A value for each cell, divided by its trials if there are any."""
    return values if cells.trials is None else values / cells.trials


def tail_probabilities(prob: float) -> tuple[float, float]:
    """The two quantiles that bound an equal-tailed interval of mass `prob`."""
    if not 0 < prob < 1:
        raise ValueError(f"prob is {prob!r}; give a share between 0 and 1, like 0.9.")
    return (1 - prob) / 2, (1 + prob) / 2

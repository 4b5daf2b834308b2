"""Which levels each item of ordered answers has."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from irt_models.data.ranges import MAX_LEVELS
from irt_models.exceptions import DataWarning, warn
from irt_models.io import listing

if TYPE_CHECKING:
    from irt_models.data.cells import Cells

# An item whose answers stop short of the others' has fewer levels, unless nearly all
# items go that far and few answers lie at its own end. Then nobody chose the rest.
_NEARLY_ALL, _FEW = 0.9, 30


def item_levels(cells: Cells) -> dict[str, np.ndarray]:
    """Each item's "lowest" answer, and its "n_cuts" between one level and the next."""
    first, last = cells.response.min(), cells.response.max()
    if cells.levels is not None:
        first, last = 0, len(cells.levels) - 1
    if not 2 <= last - first + 1 <= MAX_LEVELS:
        raise ValueError(_range_fault(cells, first, last))
    n_levels, m = int(last - first + 1), len(cells.items)
    slots = cells.item_index.astype(np.int64) * n_levels
    slots += (cells.response - first).astype(np.int64)
    counts = np.bincount(slots, minlength=m * n_levels).reshape(m, n_levels)
    low = high = np.zeros(m, np.int64)
    if cells.levels is None:
        low, high = _levels_lacking(counts), _levels_lacking(counts[:, ::-1])
        low = _shared_start(counts, low, high, int(first))
    _mention_unchosen(cells, counts, low, high, int(first))
    return {"lowest": low + int(first), "n_cuts": n_levels - 1 - low - high}


def planned_levels(n_items: int, levels: Any, threshold: Any) -> dict[str, np.ndarray]:
    """The same of items to simulate, whose answers run from 0."""
    if threshold is not None and levels is None:
        levels = 1 + np.isfinite(np.array(threshold, float, ndmin=1)).sum(axis=-1)
    counts = np.asarray(4 if levels is None else levels)
    if (
        counts.shape not in ((), (n_items,))
        or not np.isin(counts, range(2, MAX_LEVELS + 1)).all()
    ):
        raise ValueError(
            f"levels is {levels!r}; pass a number from 2 to {MAX_LEVELS}, or one "
            f"for each of the {n_items} items."
        )
    n_cuts = np.broadcast_to(counts, n_items).astype(int) - 1
    return {"lowest": 0 * n_cuts, "n_cuts": n_cuts}


def _levels_lacking(counts: np.ndarray) -> np.ndarray:
    """How many of the first levels each item does not have."""
    start, varies = (counts > 0).argmax(axis=1), (counts > 0).sum(axis=1) > 1
    at_start = counts[np.arange(len(counts)), start]
    one_scale = (start[varies] == 0).sum() >= _NEARLY_ALL * varies.sum()
    # A handful of answers, as in sparse data, miss a level by chance.
    shown = (at_start >= _FEW) | (~one_scale & (counts.sum(axis=1) >= _FEW))
    return np.where(varies & shown, start, 0)


def _shared_start(
    counts: np.ndarray, low: np.ndarray, high: np.ndarray, first: int
) -> np.ndarray:
    """Let the items of one scale start together, so that their cuts mean the same.

    An item starts late only on a scale of its own, as 1 to 5 is beside 0 or 1: it
    starts at 0 or 1, and no item that ends where it does starts lower.
    """
    start = pd.Series((counts > 0).argmax(axis=1)).where((counts > 0).sum(axis=1) > 1)
    low = np.fmin(low, start.groupby(high).transform("min").to_numpy()).astype(int)
    starts = np.unique([0, *low[np.isin(low + first, (0, 1))]])
    return starts[np.searchsorted(starts, low, side="right") - 1]


def _range_fault(cells: Cells, first: float, last: float) -> str:
    if first == last:
        return f"Every response is {first:g}; ordered answers need two levels or more."
    k = np.argmax(abs(cells.response - np.median(cells.response)))
    return (
        f"The responses run from {first:g} to {last:g}, past the limit of {MAX_LEVELS} "
        f"levels; item {str(cells.items[cells.item_index[k]])!r} has "
        f"{cells.response[k]:g}. If that means no answer, pass it to as_cells as "
        "missing=; if the levels are not consecutive, list them as levels=. Otherwise "
        "merge levels, or give the full score as maximum= (--maximum) and use variant "
        "'beta'."
    )


def _mention_unchosen(
    cells: Cells, counts: np.ndarray, low: np.ndarray, high: np.ndarray, first: int
) -> None:
    level = np.arange(counts.shape[1])
    own = (level >= low[:, None]) & (level[::-1] >= high[:, None])
    unchosen = own & (counts == 0) & counts.any(axis=1, keepdims=True)
    labels = cells.levels or (level + first).tolist()
    found = [
        f"{labels[k]!r} on item {listing(cells.items[unchosen[:, k]], 3)}"
        for k in np.flatnonzero(unchosen.any(axis=0))
    ]
    advice = ""
    if cells.levels is None and not (used := counts.any(axis=0)).all():
        chosen = (level + first)[used].tolist()
        advice = f" If the scale has only {chosen}, give those as levels= (--levels)."
    if found:
        warn(
            f"Nobody chose level {'; or '.join(found)}. Each is kept as a rare level, "
            f"whose threshold leans on the prior.{advice}",
            DataWarning,
        )

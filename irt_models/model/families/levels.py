"""Which levels each item of ordered answers has."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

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
    _mention_unchosen(cells, counts, low, high, int(first))
    return {"lowest": low + int(first), "n_cuts": n_levels - 1 - low - high}


def _levels_lacking(counts: np.ndarray) -> np.ndarray:
    """How many of the first levels each item does not have."""
    start, varies = (counts > 0).argmax(axis=1), (counts > 0).sum(axis=1) > 1
    at_start = counts[np.arange(len(counts)), start]
    one_scale = (start[varies] == 0).sum() >= _NEARLY_ALL * varies.sum()
    # A handful of answers, as in sparse data, miss a level by chance.
    shown = (at_start >= _FEW) | (~one_scale & (counts.sum(axis=1) >= _FEW))
    return np.where(varies & shown, start, 0)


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

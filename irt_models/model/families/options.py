"""Which options each item of unordered answers has, and which one is its key."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from irt_models.data.cells import OMITTED, Cells
from irt_models.data.keys import with_key
from irt_models.data.ranges import MAX_LEVELS
from irt_models.data.unkeyed import TOP_OPTIONS
from irt_models.io import listing

# The draws have a column for every name, whichever items have it.
_MOST_NAMES = 60
_FEW = 30  # answers, which miss an option by chance


def keyed_cells(cells: Cells) -> Cells:
    """The cells, scored by their key or else by their reference options."""
    if cells.key is None or (cells.key_is_found and "key" in cells.item_data):
        is_scored = cells.levels is None and {*np.unique(cells.response)} == {0, 1}
        unstated = [1] * len(cells.items) if is_scored else TOP_OPTIONS
        cells = with_key(cells, cells.item_data.get("key", unstated))
    _offered(cells)  # refuses before anything warns
    return cells


def item_options(cells: Cells) -> dict[str, np.ndarray]:
    """Each item's "key", and its options in order as "offered_0" and so on.

    All are positions among the options of the test; -1 is past an item's last.
    """
    return _constants(_offered(cells), _keys(cells))


def planned_options(n_items: int, levels: Any, truth: Any) -> dict[str, np.ndarray]:
    """The same of items to simulate. The key has the greatest of the true values."""
    if truth is None:
        counts = np.asarray(4 if levels is None else levels)
        if counts.shape in ((), (n_items,)) and np.isin(counts, _COUNTS).all():
            counts = np.broadcast_to(counts, n_items)
            offered = np.arange(counts.max()) < counts[:, np.newaxis]
            return _constants(offered, np.zeros(n_items, np.int64))
        raise ValueError(
            f"levels is {levels!r}; pass a number of options from 2 to {MAX_LEVELS}, "
            f"or one for each of the {n_items} items."
        )
    values = np.array(truth, float, ndmin=2)
    counts = np.isfinite(values).sum(axis=-1)
    if (
        counts.shape not in ((1,), (n_items,))
        or not np.isin(counts, _COUNTS).all()
        or (levels is not None and np.any(counts != levels))
    ):
        raise ValueError(
            f"The options' parameters have the shape {np.shape(truth)}; pass 2 to "
            f"{MAX_LEVELS} numbers, as many as any levels= says, or such a row for "
            f"each of the {n_items} items."
        )
    values = np.broadcast_to(values, (n_items, values.shape[1]))
    return _constants(np.isfinite(values), np.nanargmax(values, axis=1))


def with_same_options(cells: Cells) -> Cells:
    """Cells of which any part has the options and the key of the whole."""
    assert cells.key is not None
    key = cells.key.copy()
    key.attrs = {"offered": _offered(cells).tolist()}
    return replace(cells, key=key)


_COUNTS = range(2, MAX_LEVELS + 1)


def _constants(offered: np.ndarray, key: np.ndarray) -> dict[str, np.ndarray]:
    order = np.argsort(~offered, axis=1, kind="stable")[:, : offered.sum(axis=1).max()]
    order = np.where(np.take_along_axis(offered, order, axis=1), order, -1)
    return {"key": key} | {f"offered_{k}": x for k, x in enumerate(order.T)}


def _keys(cells: Cells) -> np.ndarray:
    assert cells.choices is not None and cells.key is not None
    return cells.choices.categories.get_indexer(cells.key)


def _offered(cells: Cells) -> np.ndarray:
    """Each item's key and the options that somebody chose, shaped (item, option)."""
    assert cells.choices is not None and cells.key is not None
    if "offered" in cells.key.attrs:
        return np.array(cells.key.attrs["offered"])
    names, m = cells.choices.categories, len(cells.items)
    if not 2 <= len(names) <= _MOST_NAMES:
        raise ValueError(
            f"The answers have {len(names):,} different value(s), such as "
            f"{listing(names, 4)}, and variant 'nominal' takes 2 to {_MOST_NAMES}. "
            "Call each item's options A, B, C and so on, and leave out any column that "
            "is no item."
        )
    slots = cells.item_index * np.int64(len(names)) + cells.choices.codes
    counts = np.bincount(slots, minlength=m * len(names)).reshape(m, -1)
    offered = counts > 0
    offered[np.arange(m), _keys(cells)] = True
    usual = (offered.mean(axis=0) > 0.5) & (names != OMITTED)
    offered[counts.sum(axis=1) < _FEW] |= usual
    # An item that everyone got right could still have been got wrong.
    lone = np.flatnonzero(offered.sum(axis=1) < 2)
    offered[lone, np.where(offered[lone], -1, offered.sum(axis=0)).argmax(axis=1)] = 1
    if (size := offered.sum(axis=1)).max() > MAX_LEVELS:
        raise ValueError(
            f"Item {listing(cells.items[size > MAX_LEVELS], 3)} has up to {size.max()} "
            f"options, and the limit is {MAX_LEVELS}; merge the rare ones, or leave "
            "out a column that is no item."
        )
    return offered

"""Options chosen, where nobody has said which are right."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from irt_models.data.cells import OMITTED, Cells
from irt_models.io import loose_numbers

#: As ``key``, it takes each item's top option as a reference, which orients the scale.
TOP_OPTIONS: Any = object()
_STEPS = 200
# An option counts as chosen by so many more of average standing. Otherwise the axis
# might only set apart the two who share a rare option.
_BALLAST = 5


def read_options(read: Callable[[Any], Cells]) -> Cells:
    """``read(key)`` without a key, where the answers may be letters or words."""
    try:
        return read(None)  # numbers are screened as those of any other table
    except ValueError:
        with suppress(ValueError):
            cells = read(TOP_OPTIONS)
            assert cells.choices is not None
            are_words = np.isnan(loose_numbers(cells.choices.categories))
            if are_words[cells.choices.codes].mean() > 0.5:
                return cells
        raise


def top_options(cells: Cells, codes: np.ndarray, labels: list[str]) -> np.ndarray:
    """For each item, the option whose choosers most clearly stand highest.

    They stand on the first axis of a correspondence analysis, by reciprocal averaging.
    It points to the end at which the more popular options are chosen.
    """
    (n, m), i, j = cells.shape, cells.respondent_index, cells.item_index
    pairs, option = np.unique(j * np.int64(len(labels)) + codes, return_inverse=True)
    item, code = np.divmod(pairs, len(labels))
    count, answers = np.bincount(option), np.bincount(j, minlength=m).clip(1)
    taken = np.bincount(i, minlength=n).clip(1)
    graph = sparse.coo_array((np.ones(len(i)), (i, n + j)), (n + m, n + m))
    subset = connected_components(graph, directed=False)[1]  # each has its own axis

    standing = np.random.default_rng(0).standard_normal(n)
    for _ in range(_STEPS):
        own, last = standing[i], standing
        total = np.bincount(option, own - (np.bincount(j, own, m) / answers)[j])
        score = (total / (count + _BALLAST))[option]
        score -= (np.bincount(j, score, m) / answers)[j]
        standing = np.bincount(i, score, n) / taken
        standing /= np.sqrt(np.bincount(subset[:n], standing**2))[subset[:n]] + 1e-300
        if np.allclose(standing, last, 0, 1e-6):
            break
    lean = np.bincount(subset[n + item], total * count / answers[item])
    merit = np.where(lean[subset[n + item]] < 0, -total, total) / np.sqrt(count)
    offered = np.array(labels) != OMITTED
    # Where nothing tells the options apart, the most popular is on top.
    order = np.lexsort((count, merit.round(9), item))
    order = order[offered[code[order]]]
    top = np.full(m, offered.argmax())
    last = np.diff(item[order], append=m) > 0
    top[item[order[last]]] = code[order[last]]
    return top

"""Turn labels into small integer codes, a block at a time."""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from ensemble.data.columns import find_values

ABSTAIN = -1
"""The code of a cell that holds no vote."""

BLOCK_CELLS = 2**16
"""Large tables are worked through in blocks that fit the processor's cache."""

Encoded = tuple[np.ndarray, np.ndarray, np.ndarray]


def row_blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Yield slices that cut a table into blocks of about ``BLOCK_CELLS`` cells."""
    step = max(1, BLOCK_CELLS // width)
    for start in range(0, n_rows, step):
        yield slice(start, start + step)


def renumber_within_rows(codes: np.ndarray) -> np.ndarray:
    """Number each row's labels 0, 1, ... in order, leaving ``ABSTAIN`` as it is."""
    ranks = np.empty_like(codes)
    for rows in row_blocks(*codes.shape):
        order = np.argsort(codes[rows], axis=1)
        ascending = np.take_along_axis(codes[rows], order, axis=1)
        is_new = np.diff(ascending, axis=1, prepend=ABSTAIN) > 0
        np.put_along_axis(ranks[rows], order, is_new.cumsum(axis=1) - 1, axis=1)
    return ranks


def encode_labels(
    labels: np.ndarray, known: np.ndarray, counted: np.ndarray | None
) -> Encoded:
    """The codes of `labels` (sample, member), the sorted classes, and those of `known`.

    A label is spelled as its look-alike among the `known` ones. A cell that is empty
    or not `counted` is ``ABSTAIN``. Codes have the smallest signed type that fits.
    """
    if counted is None and (encoded := _encode_consecutive(labels, known)):
        return encoded
    seen: dict[Any, int] = {}

    def encode(values: np.ndarray) -> np.ndarray:
        try:
            local, found = pd.factorize(values)
        except TypeError as error:
            raise ValueError(
                f"A label is not a single value ({error}); use numbers or strings."
            ) from error
        # NumPy would list a date as a number.
        listed = (pd.Index(found) if found.dtype.kind in "mM" else found).tolist()
        lookup = [seen.setdefault(label, len(seen)) for label in listed]
        # factorize marks a missing value with -1, which picks the last entry.
        return np.array([*lookup, ABSTAIN], _code_type(len(seen)))[local]

    known_codes = encode(known)
    n_known, blocks = len(seen), []
    for rows in row_blocks(*labels.shape):
        where = np.ones(labels[rows].shape, bool) if counted is None else counted[rows]
        found = encode(labels[rows][where])
        blocks.append(np.full(where.shape, ABSTAIN, found.dtype))
        blocks[-1][where] = found
    codes, names = np.concatenate(blocks), list(seen)
    del blocks

    if n_known:
        names = _spelled_as_known(codes, names, n_known)
    try:
        order = sorted(range(len(names)), key=names.__getitem__)
    except TypeError:
        order = sorted(range(len(names)), key=lambda code: repr(names[code]))
    rank = _recode(codes, np.argsort(order))
    dtype = object if n_known else labels.dtype
    classes = np.fromiter((names[code] for code in order), dtype, len(names))
    return codes, classes, rank[known_codes]


def _code_type(n_classes: int) -> np.dtype:
    return np.min_scalar_type(-n_classes - 1)


def _recode(codes: np.ndarray, new_codes: np.ndarray) -> np.ndarray:
    """Replace the codes in place; return the table that does it."""
    lookup = np.append(new_codes, ABSTAIN).astype(codes.dtype)
    for rows in row_blocks(*codes.shape):
        codes[rows] = lookup[codes[rows]]
    return lookup


def _encode_consecutive(labels: np.ndarray, known: np.ndarray) -> Encoded | None:
    """Encode by subtraction where `known` holds every integer in the labels' range."""
    if labels.dtype.kind != "i" or known.dtype.kind != "i" or known.size == 0:
        return None
    classes = np.unique(known).astype(np.int64)
    low, high = int(classes[0]), int(classes[-1])
    if high - low + 1 != len(classes):
        return None
    codes = np.empty(labels.shape, _code_type(len(classes)))
    for rows in row_blocks(*labels.shape):
        block = labels[rows]
        if block.min() < low or block.max() > high:
            return None
        codes[rows] = block - classes[0] if low else block
    return codes, classes, (known - classes[0]).astype(codes.dtype)


def _spelled_as_known(codes: np.ndarray, names: list[Any], n_known: int) -> list[Any]:
    """Recode "CAT" as the known "cat", or "1" as 1; return the names that are left."""
    known, others = names[:n_known], names[n_known:]
    places = find_values(others, known) if others else np.empty(0, int)
    if not (is_new := places < 0).all():
        places[is_new] = n_known + np.arange(is_new.sum())
        _recode(codes, np.r_[:n_known, places])
        others = list(compress(others, is_new))
    for label in others:
        if isinstance(label, float) and not label.is_integer():
            raise ValueError(
                f"predictions holds {label!r}, which is none of the labels; pass "
                "predicted labels, not probabilities or scores."
            )
    if others and not ((codes != ABSTAIN) & (codes < n_known)).any():
        raise ValueError(
            f"predictions ({others[:5]}) and the true labels ({known[:5]}) have no "
            "label in common; pass the same labels in both."
        )
    return [*known, *others]

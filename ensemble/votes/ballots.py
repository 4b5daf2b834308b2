"""Turn a table of predicted labels into small integer codes, checking it on the way."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ensemble.data.alignment import Rows, agreement, align_cells
from ensemble.data.columns import find_values
from irt_models.io.frames import as_pandas

ABSTAIN = -1
"""The code of a cell that does not count."""

BLOCK_CELLS = 2**16
"""Large tables are worked through in blocks that fit the processor's cache."""


@dataclass(frozen=True)
class Ballots:
    """Predictions as indices into the sorted labels.

    Attributes
    ----------
    codes : ndarray of shape (sample, member)
        The smallest signed integer type that fits; ``ABSTAIN`` where masked.
    classes : ndarray of shape (class,)
        The labels, sorted.
    truth : ndarray of shape (sample,)
        The codes of the true labels; empty if none were given.
    """

    codes: np.ndarray
    classes: np.ndarray
    truth: np.ndarray


def row_blocks(n_rows: int, width: int) -> Iterator[slice]:
    """Yield slices that cut a table into blocks of about ``BLOCK_CELLS`` cells."""
    step = max(1, BLOCK_CELLS // width)
    for start in range(0, n_rows, step):
        yield slice(start, start + step)


def read_ballots(
    predictions: ArrayLike,
    y: ArrayLike | None = None,
    mask: ArrayLike | None = None,
    rows: Rows | None = None,
) -> Ballots:
    """Check and encode predictions (sample, member), true labels and a mask."""
    labels = _as_array(as_pandas(predictions), "predictions")
    if labels.ndim != 2 or labels.size == 0:
        raise ValueError(
            f"predictions has shape {labels.shape}; pass predicted labels with a row "
            "per sample and a column per member, and at least one of each."
        )
    rows, truth, counted = rows or Rows(predictions, "predictions"), labels[:0, 0], None
    if y is not None:
        y = rows.align(y, "y", partial(agreement, labels))
        truth = _read_truth(y, labels.shape)
    if mask is not None:
        counted = read_mask(mask, predictions, rows, labels.shape)

    if counted is None and (ballots := _encode_consecutive(labels, truth)):
        return ballots
    return _encode_any(labels, truth, counted)


def renumber_within_rows(codes: np.ndarray) -> np.ndarray:
    """Number each row's labels 0, 1, ... in order, leaving ``ABSTAIN`` as it is.

    A vote compares labels only within a sample, so this keeps a vote table no wider
    than the pool even if every sample has its own answers, as with free text.
    """
    ranks = np.empty_like(codes)
    for rows in row_blocks(*codes.shape):
        order = np.argsort(codes[rows], axis=1)
        ascending = np.take_along_axis(codes[rows], order, axis=1)
        is_new = np.diff(ascending, axis=1, prepend=ABSTAIN) > 0
        np.put_along_axis(ranks[rows], order, is_new.cumsum(axis=1) - 1, axis=1)
    return ranks


def _as_array(values: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(
            f"{what} has rows of different lengths; pass a rectangular table."
        ) from error
    if array.dtype.kind == "U" and not hasattr(values, "dtype"):
        # NumPy turns a NaN or a number in a list of strings into a string.
        cells = np.asarray(values, dtype=object)
        if pd.api.types.infer_dtype(cells.ravel(), skipna=False) != "string":
            return cells
    return array


def read_mask(
    mask: Any, predictions: Any, rows: Rows, shape: tuple[int, ...]
) -> np.ndarray:
    """Check a mask, and line it up with the predictions."""
    counted = np.asarray(as_pandas(mask))
    if sorted(counted.shape) == sorted(shape):
        counted = align_cells(mask, predictions, rows, "mask")
    if counted.shape != shape:
        raise ValueError(
            f"mask has shape {counted.shape} but predictions has shape {shape}; "
            "pass one True or False per prediction."
        )
    if counted.dtype != bool:
        invalid = pd.isna(counted)
        if not invalid.any():
            invalid = (counted != 0) & (counted != 1)
        if invalid.any():
            raise ValueError(
                f"mask holds {counted[invalid].tolist()[0]!r}; use True where a "
                "prediction counts and False elsewhere."
            )
        counted = counted.astype(bool)
    if not counted.any():
        raise ValueError("mask is False everywhere; set it True where a cell counts.")
    return counted


def _read_truth(y: Any, shape: tuple[int, ...]) -> np.ndarray:
    truth = _as_array(y, "y")
    if truth.ndim == 2 and truth.shape[1] == 1:
        truth = truth[:, 0]
    if truth.shape != shape[:1]:
        hint = " (transpose predictions)" if truth.shape == shape[1:] else ""
        raise ValueError(
            f"y has shape {truth.shape} but predictions has {shape[0]} rows; pass "
            f"one label per sample, and predictions as (sample, member){hint}."
        )
    if (missing := pd.isna(truth)).any():
        raise ValueError(
            f"y has no label in row {missing.argmax()}; drop the unlabelled samples."
        )
    return truth


def _code_type(n_classes: int) -> np.dtype:
    return np.min_scalar_type(-n_classes - 1)


def _encode_consecutive(labels: np.ndarray, truth: np.ndarray) -> Ballots | None:
    """Encode by subtraction where y holds every integer in the labels' range."""
    if labels.dtype.kind != "i" or truth.dtype.kind != "i" or truth.size == 0:
        return None
    classes = np.unique(truth).astype(np.int64)
    low, high = int(classes[0]), int(classes[-1])
    if high - low + 1 != len(classes):
        return None
    codes = np.empty(labels.shape, _code_type(len(classes)))
    for rows in row_blocks(*labels.shape):
        block = labels[rows]
        if block.min() < low or block.max() > high:
            return None
        codes[rows] = block - classes[0] if low else block
    return Ballots(codes, classes, (truth - classes[0]).astype(codes.dtype))


def _encode_any(
    labels: np.ndarray, truth: np.ndarray, counted: np.ndarray | None
) -> Ballots:
    """Number the labels as they appear, a block at a time, then sort them."""
    seen: dict[Any, int] = {}

    def encode(values: np.ndarray) -> np.ndarray:
        try:
            local, found = pd.factorize(values)
        except TypeError as error:
            raise ValueError(
                f"A label is not a single value ({error}); use numbers or strings."
            ) from error
        lookup = [seen.setdefault(label, len(seen)) for label in found.tolist()]
        # factorize marks a missing value with -1, which picks the last entry.
        return np.array([*lookup, ABSTAIN], _code_type(len(seen)))[local]

    true_codes = encode(truth)
    n_true_classes = len(seen)
    blocks = []
    for rows in row_blocks(*labels.shape):
        where = np.ones(labels[rows].shape, bool) if counted is None else counted[rows]
        found = encode(labels[rows][where])
        block = np.full(where.shape, ABSTAIN, found.dtype)
        block[where] = found
        if (found == ABSTAIN).any():
            row, member = np.argwhere(where & (block == ABSTAIN))[0]
            raise ValueError(
                f"predictions has no label in row {rows.start + row}, column {member}; "
                "fill it, or leave it out with mask=pandas.notna(predictions)."
            )
        blocks.append(block)
    codes = np.concatenate(blocks)
    del blocks

    names = list(seen)
    if truth.size:
        names = _spelled_as_in_y(codes, names, n_true_classes)
        _check_comparable(codes, names[:n_true_classes], names[n_true_classes:])
    try:
        order = sorted(range(len(names)), key=names.__getitem__)
    except TypeError:
        order = sorted(range(len(names)), key=lambda code: repr(names[code]))
    rank = np.append(np.argsort(order), ABSTAIN).astype(codes.dtype)
    for rows in row_blocks(*codes.shape):
        codes[rows] = rank[codes[rows]]
    dtype = labels.dtype if truth.size == 0 else object
    classes = np.fromiter((names[code] for code in order), dtype, len(names))
    return Ballots(codes, classes, rank[true_codes])


def _spelled_as_in_y(codes: np.ndarray, names: list[Any], n_in_y: int) -> list[Any]:
    """Recode "CAT" as y's "cat", or "1" as its 1; return the names that are left."""
    others = names[n_in_y:]
    places = find_values(others, names[:n_in_y]) if others else np.empty(0, int)
    if (is_new := places < 0).all():
        return names
    places[is_new] = n_in_y + np.arange(is_new.sum())
    lookup = np.r_[:n_in_y, places, ABSTAIN].astype(codes.dtype)
    for rows in row_blocks(*codes.shape):
        codes[rows] = lookup[codes[rows]]
    return [*names[:n_in_y], *compress(others, is_new)]


def _check_comparable(codes: np.ndarray, in_y: list[Any], others: list[Any]) -> None:
    """Refuse predictions that cannot be labels of the same task as y."""
    for label in others:
        if isinstance(label, float) and not label.is_integer():
            raise ValueError(
                f"predictions holds {label!r}, which is not a label in y; pass "
                "predicted labels, not probabilities or scores."
            )
    if not ((codes != ABSTAIN) & (codes < len(in_y))).any():
        raise ValueError(
            f"predictions (labels {others[:5]}) and y (labels {in_y[:5]}) have no "
            "label in common; encode both in the same way."
        )

"""Weighted plurality voting on a table of predicted labels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ensemble.data.alignment import Rows, align_cells
from ensemble.data.columns import plain_spelling
from ensemble.votes.codes import ABSTAIN, renumber_within_rows, row_blocks
from ensemble.votes.reading import as_one_table, read_votes
from ensemble.votes.votes import Votes

# Totals this close, relative to the winner's, are a tie: 0.1 + 0.2 must not beat 0.3.
TIE_TOLERANCE = 1e-12
MOST_LABELS_COMPARED = 1_000


def weighted_vote(
    predictions: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    mask: ArrayLike | None = None,
) -> Any:
    """Return, for each sample, the label with the greatest total weight.

    Parameters
    ----------
    predictions : array, data frame or DataArray of shape (sample, member)
        Predicted labels of any type. An empty cell casts no vote.
    weights : array-like of shape (member,) or (sample, member), optional
        Non-negative, on any scale; equal by default. Labelled weights and masks are
        matched to labelled predictions by the names of their columns and rows.
    mask : array-like of bool, shape (sample, member), optional
        True where a prediction counts. Other cells may hold anything.

    Returns
    -------
    ndarray, Series or DataArray of shape (sample,)
        The winning labels, labelled like the rows of ``predictions``. A tie goes to
        the label that sorts first.

    Examples
    --------
    >>> predictions = [["cat", "dog", "dog"], ["cat", "cat", "dog"]]
    >>> weighted_vote(predictions).tolist()
    ['dog', 'cat']
    >>> weighted_vote(predictions, [0.6, 0.2, 0.2]).tolist()
    ['cat', 'cat']
    """
    predictions = as_one_table(predictions)
    samples = Rows(predictions, "predictions")
    votes = read_votes(predictions, mask=mask, rows=samples)
    codes = votes.codes
    strength = _read_weights(weights, predictions, samples, codes.shape)
    check_spellings(votes)

    winners = np.empty(len(codes), np.intp)
    for rows in row_blocks(*codes.shape):
        cast = np.where(codes[rows] == ABSTAIN, 0.0, strength[rows])
        heaviest = cast.max(axis=1, keepdims=True)
        if not heaviest.all():
            raise ValueError(
                f"No member votes on row {rows.start + heaviest.argmin()}: all are "
                "empty, masked or of weight 0. Give one a vote, or drop the row."
            )
        winners[rows] = _plurality(codes[rows], cast / heaviest)
    labels = votes.classes[winners]

    if isinstance(predictions, pd.DataFrame):
        return pd.Series(labels, index=predictions.index, name="prediction")
    if hasattr(predictions, "dims"):
        table: Any = predictions
        column = table.isel({table.dims[1]: 0}, drop=True)
        return column.copy(data=labels).rename("prediction")
    return labels


def add_votes(weights: np.ndarray, votes: Iterable[np.ndarray]) -> np.ndarray:
    """Sum each member's (sample, class), weighted by (member,) or (sample, member)."""
    totals: Any = 0.0
    for member, cast in enumerate(votes):
        totals += weights[..., member, None] * cast
    return totals


def check_spellings(votes: Votes) -> None:
    """Refuse a label that some members spell one way, and the rest another."""
    first: dict[str, int] = {}
    labels = votes.classes[:MOST_LABELS_COMPARED].tolist()
    for code, label in enumerate(labels):
        if (other := first.setdefault(plain_spelling(label), code)) != code:
            users = [(votes.codes == k).any(axis=0) for k in (other, code)]
            if not (users[0] & users[1]).any():
                raise ValueError(
                    f"Some members vote {labels[other]!r} and others {label!r}. If "
                    "these are one label, spell them alike; if they are two, pass the "
                    "labels as numbers."
                )
            return


def _plurality(codes: np.ndarray, cast: np.ndarray) -> np.ndarray:
    """Return the winning code of each row; both arrays are (sample, member)."""
    n_samples, n_members = codes.shape
    slots = renumber_within_rows(codes) if codes.max() >= n_members else codes
    width = int(slots.max()) + 1
    samples = np.arange(n_samples)
    cells = samples[:, None] * width + np.maximum(slots, 0)
    sums = np.bincount(cells.ravel(), cast.ravel(), n_samples * width)
    totals = sums.reshape(n_samples, width)
    leading = totals >= totals.max(axis=1, keepdims=True) * (1 - TIE_TOLERANCE)
    backer = (slots == leading.argmax(axis=1)[:, None]).argmax(axis=1)
    return codes[samples, backer]


def _read_weights(
    weights: Any, predictions: Any, rows: Rows, shape: tuple[int, ...]
) -> np.ndarray:
    if weights is None:
        return np.broadcast_to(1.0, shape)
    aligned = align_cells(weights, predictions, rows, "weights")
    if aligned.shape not in (shape[1:], shape):
        raise ValueError(
            f"weights has shape {aligned.shape} but predictions has {shape[1]} members "
            f"(shape {shape}); pass one weight per column, or one per cell."
        )
    try:
        strength = aligned.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"weights must be numbers ({error}).") from error
    if (invalid := ~np.isfinite(strength) | (strength < 0)).any():
        raise ValueError(
            f"weights holds {strength[invalid][0]}; use finite, non-negative weights. "
            "vote_weights turns abilities into weights."
        )
    return np.broadcast_to(strength, shape)

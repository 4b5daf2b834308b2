"""Ensemble pruning by directed hill climbing (Guo et al. 2016)."""

from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ensemble.data.sample_weights import relative, resampled_rows
from ensemble.pruning.measures import MEASURES, margin
from ensemble.pruning.scores import VoteTable, custom_scores
from ensemble.votes.codes import ABSTAIN
from ensemble.votes.reading import read_votes
from irt_models.exceptions import check_choice

DIRECTIONS = ("forward", "backward")
# Scores closer than this are tied, and the tie goes to the lowest index.
SCORE_TOLERANCE = 1e-9

Scorer = Callable[[VoteTable, np.ndarray], np.ndarray]


def pruning_order(
    predictions: ArrayLike,
    y: ArrayLike,
    *,
    measure: str | Callable[..., ArrayLike] = "mm",
    direction: str = "forward",
    size: int | Literal["auto"] | None = None,
    mask: ArrayLike | None = None,
    inclusive: bool = False,
    mm_constant: float | None = None,
    sample_weight: ArrayLike | None = None,
) -> np.ndarray:
    """Order the members of an ensemble, best first, by greedy search.

    Parameters
    ----------
    predictions : array-like of shape (sample, member)
        Labels of any type, predicted for samples that the members were not trained on.
    y : array-like of shape (sample,)
        The true labels, matched to the rows by index if both have one.
    measure : {"mm", "com", "con", "uwa", "acc"} or callable, default "mm"
        How a candidate is rated: by margin, complementariness, concurrency,
        uncertainty weighted accuracy or gain in accuracy. A function is called as
        ``measure(candidates, votes, y)`` and returns a score per candidate, higher
        being better. ``candidates`` (sample, candidate) and ``y`` (sample,) hold
        indices into the sorted labels, with -1 in masked cells; ``votes``
        (sample, class) counts the votes of the current subensemble.
    direction : {"forward", "backward"}, default "forward"
        Start from the most accurate member and add the best candidate, or start from
        the whole pool and remove the worst.
    size : int, "auto" or None, default None
        How many members to return; all by default. ``"auto"`` is the smallest size
        at which `pruning_curve` peaks.
    mask : array-like of bool, shape (sample, member), optional
        True where a prediction counts (out of bag, say). Other cells, and empty ones,
        neither vote nor score.
    inclusive : bool, default False
        In a backward search, leave a member's own vote in the subensemble against
        which it is rated. Not defined for ``"acc"``.
    mm_constant : float, optional
        The positive constant c in MM's weight ``1 / (|margin| + c)``. By default one
        over the size of the current subensemble.
    sample_weight : array-like of shape (sample,), optional
        How much each sample counts. A `measure` of your own gets samples that are
        repeated in proportion.

    Returns
    -------
    ndarray of int, shape (size,)
        Column positions. In both directions ``order[:k]`` is the subensemble of size k.

    Examples
    --------
    >>> y = ["a", "b", "b", "a"]
    >>> predictions = [
    ...     ["b", "a", "a", "a"],
    ...     ["a", "b", "b", "a"],
    ...     ["a", "b", "b", "b"],
    ...     ["b", "b", "b", "a"],
    ... ]
    >>> pruning_order(predictions, y).tolist()
    [1, 2, 3, 0]
    >>> pruning_order(predictions, y, measure="com", size=2).tolist()
    [1, 3]
    """
    score = _scorer(measure, direction, inclusive, mm_constant)
    cells = _read(predictions, y, mask, sample_weight, keep_classes=callable(measure))
    codes, truth, weights = cells
    n_wanted = _read_size(size, codes.shape[1])
    if callable(measure) and weights is not None:
        rows = resampled_rows(weights)
        codes, truth, weights = codes[rows], truth[rows], None

    if direction == "forward":
        order = _forward(VoteTable(codes, truth, weights), score, n_wanted)
    else:
        order = _backward(VoteTable(codes, truth, weights), score)
    if size == "auto":
        n_wanted = first_best(_accuracies(VoteTable(*cells), order)) + 1
    return order[:n_wanted]


def pruning_curve(
    predictions: ArrayLike,
    y: ArrayLike,
    order: ArrayLike,
    *,
    mask: ArrayLike | None = None,
    sample_weight: ArrayLike | None = None,
) -> np.ndarray:
    """Return the accuracy of the first k members of ``order``, for every k.

    Members vote with equal weights, and ties are settled as in `weighted_vote`. On the
    samples that chose the order the curve is optimistic; pass test samples to estimate
    accuracy.

    Parameters
    ----------
    predictions : array-like of shape (sample, member)
        Predicted labels of any type.
    y : array-like of shape (sample,)
        The true labels, matched to the rows by index if both have one.
    order : array-like of int, shape (size,)
        Column positions, as `pruning_order` returns them.
    mask : array-like of bool, shape (sample, member), optional
        True where a prediction counts. Every size is judged on the same samples, those
        with any cell that counts; one on which no chosen member votes is an error.
    sample_weight : array-like of shape (sample,), optional
        How much each sample counts.

    Returns
    -------
    ndarray of shape (size,)
        Entry ``k - 1`` is the accuracy of ``order[:k]``.

    Examples
    --------
    >>> predictions = [[0, 1, 1], [1, 1, 0], [0, 0, 1], [1, 1, 1]]
    >>> pruning_curve(predictions, [1, 1, 0, 1], [0, 1, 2]).tolist()
    [0.75, 0.75, 1.0]
    """
    table = VoteTable(*_read(predictions, y, mask, sample_weight, keep_classes=False))
    return _accuracies(table, _read_order(order, len(table.chosen)))


def _forward(table: VoteTable, score: Scorer, size: int) -> np.ndarray:
    order = [first_best(table.member_accuracy())]
    while len(order) < size:
        table.add(order[-1])
        candidates = np.flatnonzero(~table.chosen)
        order.append(candidates[first_best(score(table, candidates))])
    return np.array(order, np.intp)


def _backward(table: VoteTable, score: Scorer) -> np.ndarray:
    for member in range(len(table.chosen)):
        table.add(member)
    removed = []
    while len(candidates := np.flatnonzero(table.chosen)) > 1:
        removed.append(candidates[first_best(-score(table, candidates))])
        table.remove(removed[-1])
    return np.array([*candidates, *reversed(removed)], np.intp)


def first_best(scores: np.ndarray) -> int:
    """The position of the first score that is tied with the highest."""
    return int((scores >= scores.max() - SCORE_TOLERANCE).argmax())


def _accuracies(table: VoteTable, order: np.ndarray) -> np.ndarray:
    n_won = []
    for member in order:
        table.add(member)
        n_won.append(table.n_won())
    return np.array(n_won) / (table.weights @ (table.codes.max(axis=1) != ABSTAIN))


def _read(
    predictions: Any, y: Any, mask: Any, sample_weight: Any, *, keep_classes: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
    if y is None:
        raise ValueError("y is None; pass the true label of each sample.")
    votes = read_votes(predictions, y, mask=mask, sample_weight=sample_weight)
    if not keep_classes and len(votes.classes) > len(votes.members) + 1:
        votes = votes.by_row()
    return votes.codes, votes.truth, relative(votes.weights)


def _scorer(
    measure: Any, direction: str, inclusive: bool, mm_constant: float | None
) -> Scorer:
    if not callable(measure):
        check_choice("measure", measure, MEASURES)
    check_choice("direction", direction, DIRECTIONS)
    if inclusive and direction == "forward":
        raise ValueError(
            "inclusive=True applies only to a backward search; drop it or pass "
            "direction='backward'."
        )
    if inclusive and measure == "acc":
        raise ValueError(
            "inclusive=True is not defined for measure='acc', which compares the "
            "subensemble with and without the member; drop it."
        )
    if mm_constant is not None:
        if measure != "mm":
            raise ValueError(
                f"mm_constant={mm_constant!r} applies only to measure='mm', not "
                f"{measure!r}; drop it."
            )
        if not (isinstance(mm_constant, Real) and 0 < mm_constant < np.inf):
            raise ValueError(
                f"mm_constant is {mm_constant!r}; pass a positive number, or None."
            )

    without = direction == "backward" and not inclusive
    if callable(measure):
        return lambda table, members: custom_scores(
            table, measure, members, without=without
        )
    rate = partial(margin, constant=mm_constant) if mm_constant else MEASURES[measure]
    if without:
        return lambda table, members: table.scores_without(rate)[members]
    return lambda table, members: table.scores(rate)[members]


def _read_size(size: Any, n_members: int) -> int:
    if size is None or (isinstance(size, str) and size == "auto"):
        return n_members
    is_count = isinstance(size, Integral) and not isinstance(size, bool)
    if not (is_count and 1 <= size <= n_members):
        raise ValueError(
            f"size is {size!r} for a pool of {n_members} members; pass a whole number "
            f"from 1 to {n_members}, 'auto' or None."
        )
    return int(size)


def _read_order(order: ArrayLike, n_members: int) -> np.ndarray:
    members = np.asarray(order)
    if members.ndim != 1 or members.size == 0 or members.dtype.kind not in "iu":
        raise ValueError(
            f"order has shape {members.shape} and dtype {members.dtype}; pass a list "
            "of column positions, as pruning_order returns."
        )
    if (outside := (members < 0) | (members >= n_members)).any():
        raise ValueError(
            f"order holds {members[outside][0]} but predictions has {n_members} "
            f"columns; use positions from 0 to {n_members - 1}."
        )
    if (repeats := np.bincount(members.astype(np.intp))).max() > 1:
        raise ValueError(
            f"order holds member {repeats.argmax()} more than once; list each once."
        )
    return members

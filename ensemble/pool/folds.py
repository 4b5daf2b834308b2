"""Split the samples into those that train a member and those that grade it."""

from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv

from ensemble.data.copies import first_rows
from ensemble.data.seeds import MAX_SEED
from irt_models.exceptions import check_count

Split = tuple[np.ndarray, np.ndarray]


def make_splits(
    cv: Any,
    X: Any,
    y: np.ndarray,
    groups: Any,
    rng: np.random.Generator,
    copies: np.ndarray | None = None,
) -> list[Split]:
    """Return (training rows, grading rows) for each split of `cv`.

    A number means that many shuffled folds: whole groups if there are `groups`, else
    stratified by class, with the `copies` of a row in one fold.
    """
    if isinstance(cv, str) or not (hasattr(cv, "split") or np.iterable(cv)):
        n_folds: Any = cv
        check_count("cv", n_folds, minimum=2)
        if groups is None:
            copies = np.arange(len(y)) if copies is None else copies
            fold = _stratified(y[first_rows(copies)], n_folds, rng)[copies]
            return [
                (np.flatnonzero(fold != k), np.flatnonzero(fold == k))
                for k in np.unique(fold)
            ]
        if (n_groups := len(np.unique(groups))) < 2:
            raise ValueError("groups has one value only; pass at least two groups.")
        seed = int(rng.integers(MAX_SEED))
        cv = GroupKFold(min(n_folds, n_groups), shuffle=True, random_state=seed)

    rows = np.arange(len(y))
    splits = [(rows[a], rows[b]) for a, b in check_cv(cv).split(X, y, groups)]
    if not splits or not all(len(a) and len(b) for a, b in splits):
        raise ValueError(
            f"cv={cv!r} gave no splits, or an empty one; pass a splitter, or a list "
            "of (train, test) indices."
        )
    if any(np.isin(test, train).any() for train, test in splits):
        raise ValueError(
            "cv grades on samples that it also trains on; pass splits that do not "
            "overlap, or ask for responses='train'."
        )
    return splits


def _stratified(y: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Deal each class round the folds; StratifiedKFold refuses very small classes."""
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    order = np.lexsort((rng.random(len(y)), codes))
    fold = np.empty(len(y), dtype=int)
    fold[order] = np.arange(len(y)) % n_folds
    # The first split is the holdout, whose members are kept: let them see every class.
    alone = (counts[codes] == 1) & (fold == 0)
    if alone.sum() < (fold == 0).sum():
        fold[alone] = 1
    return fold

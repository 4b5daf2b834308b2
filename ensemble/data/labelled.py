"""Check the arguments of `fit`, and line them up with the rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import _safe_indexing, check_array

from ensemble.data.alignment import Rows
from ensemble.data.association import association
from ensemble.data.labels import as_labels, sample_names
from ensemble.data.sample_weights import as_sample_weights
from ensemble.data.serials import warn_of_serials
from irt_models.io.frames import as_pandas


@dataclass(frozen=True, eq=False)
class Labelled:
    """The checked arguments of `fit`, less the samples of weight zero.

    `metadata` holds `groups`, `sample_weight` and whatever else was given, and `cv`
    splits the samples that remain. If `X` was square, as a precomputed kernel is,
    `columns` are those of the samples that remain.
    """

    X: Any
    y: np.ndarray
    names: pd.Index
    cv: Any
    weights: np.ndarray | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    columns: np.ndarray | None = None

    @property
    def groups(self) -> Any:
        """The group of each sample, if there are any."""
        return self.metadata.get("groups")


def read_labelled(X: Any, y: Any, pool: Any, cv: Any, **given: Any) -> Labelled:
    """Check the arguments of `fit`, and line them up with the rows of `X`."""
    features = as_features(X, pool)
    n_samples = features.shape[0]
    metadata = {name: value for name, value in given.items() if value is not None}
    by_row = {
        k: v for k, v in metadata.items() if is_per_sample(as_pandas(v), n_samples)
    }
    y, *aligned = beside_rows(X, y, **by_row)
    metadata.update(zip(by_row, aligned, strict=True))
    y, names = as_labels(y, n_samples), sample_names(features, n_samples)
    if len(groups := metadata.get("groups", y)) != n_samples:
        raise ValueError(
            f"There are {n_samples} samples but {len(groups)} groups; pass one group "
            "for each sample."
        )
    weights = as_sample_weights(metadata.get("sample_weight"), n_samples)
    if weights is not None:
        metadata["sample_weight"] = weights
    rows, is_square = np.arange(n_samples), features.shape == (n_samples, n_samples)
    if weights is not None and not weights.all():
        rows = np.flatnonzero(weights)
        features, y, names = _safe_indexing(features, rows), y[rows], names[rows]
        metadata = rows_of_params(metadata, rows, n_samples)
        cv, weights = _without_rows(cv, weights == 0), weights[rows]
        weights = as_sample_weights(weights, len(rows))
    warn_of_serials(features)
    return Labelled(
        features, y, names, cv, weights, metadata, rows if is_square else None
    )


def _without_rows(cv: Any, gone: np.ndarray) -> Any:
    """Renumber splits that name their rows; any other `cv` will split what remains."""
    if isinstance(cv, PredefinedSplit):
        cv = cv.split()
    if hasattr(cv, "split") or not np.iterable(cv):
        return cv
    places = np.where(gone, -1, np.cumsum(~gone) - 1)
    splits = [[places[rows][places[rows] >= 0] for rows in split] for split in cv]
    return [(train, test) for train, test in splits if len(test)]


def as_features(X: Any, pool: Any) -> Any:
    """Return `X` in a container whose rows can be picked, with its values untouched.

    The members check the values. A user's own may take anything, such as a
    list of documents; built-in pools and bags take a table.
    """
    if sparse.issparse(X):
        return check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
    X = as_pandas(X)
    if isinstance(X, list | tuple):
        X = _listed_rows(X)
    listed = isinstance(pool, list | tuple)
    if isinstance(X, pd.DataFrame | pd.Series) and X.size and (listed or X.ndim == 2):
        return X
    return check_array(
        X, dtype=None, ensure_all_finite=False, ensure_2d=not listed, allow_nd=listed
    )


def _listed_rows(rows: Any) -> Any:
    cells = np.fromiter(rows, dtype=object, count=len(rows))
    if all(isinstance(row, str) for row in cells):
        return cells
    try:
        array = np.asarray(rows)
    except ValueError:  # of different lengths, such as lists of words
        return cells
    # NumPy would turn the numbers beside a text into text.
    return np.array(rows, dtype=object) if array.dtype.kind == "U" else rows


def beside_rows(X: Any, y: Any, **others: Any) -> list[Any]:
    """Return `y` and the other values of each sample in the order of `X`'s rows."""
    rows = Rows(X, "X")
    y = rows.align(y, "y", partial(association, X))
    return [y, *(rows.align(values, name) for name, values in others.items())]


def rows_of_params(
    params: Mapping[str, Any], rows: np.ndarray, n_samples: int
) -> dict[str, Any]:
    """Pick `rows` of the arguments that have a value for each sample."""
    return {
        name: _safe_indexing(value, rows) if is_per_sample(value, n_samples) else value
        for name, value in params.items()
    }


def is_per_sample(value: Any, n_samples: int) -> bool:
    """Whether an argument of `fit` goes with the rows, by scikit-learn's rule."""
    if isinstance(value, list | tuple | range):
        return len(value) == n_samples
    return tuple(getattr(value, "shape", ()))[:1] == (n_samples,)

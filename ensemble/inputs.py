"""Checks of the features, labels and seed that the estimators share."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from ensemble.data.alignment import Rows
from ensemble.data.association import association
from ensemble.pool.pools import MAX_SEED
from irt_models.io.frames import as_pandas, row_labels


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


def as_labels(y: Any, n_samples: int) -> np.ndarray:
    """Return `y` as a flat array of labels, one for each sample."""
    if y is None:
        raise ValueError("Grading requires y to be passed, but the target y is None.")
    given, y = y, np.asarray(y)
    # Numbers may come as objects, and NumPy turns a mixed list into text.
    if y.dtype == object or (y.dtype.kind == "U" and isinstance(given, list | tuple)):
        cells = np.asarray(given, dtype=object)
        if pd.api.types.infer_dtype(cells.ravel(), skipna=False) != "string":
            inferred = pd.Series(cells.ravel(), dtype=object).infer_objects()
            y = inferred.to_numpy().reshape(cells.shape)
    y = column_or_1d(y, warn=True)
    if len(y) != n_samples:
        raise ValueError(
            f"There are {n_samples} samples but {len(y)} labels in y; pass one label "
            "for each sample."
        )
    unusable = ~np.isfinite(y) if y.dtype.kind == "f" else pd.isna(y)
    if unusable.any():
        raise ValueError(
            f"y has {unusable.sum()} missing labels (NaN or infinity), the first at "
            f"position {unusable.argmax()}; drop those samples."
        )
    if y.dtype == object and len(kinds := {type(label).__name__ for label in y}) > 1:
        raise ValueError(
            f"y mixes labels of the types {sorted(kinds)}; convert them to one type."
        )
    check_classification_targets(y)
    return y


def sample_names(X: Any, n_samples: int) -> pd.Index:
    """Name the samples by an index that can tell them apart, else by position."""
    index = row_labels(X)
    if index is not None and index.nlevels == 1 and index.is_unique:
        return index
    return pd.RangeIndex(n_samples)


def as_generator(random_state: Any) -> np.random.Generator:
    """Accept what scikit-learn accepts as `random_state`, and a NumPy generator."""
    if isinstance(random_state, np.random.Generator):
        return random_state
    return np.random.default_rng(check_random_state(random_state).randint(MAX_SEED))

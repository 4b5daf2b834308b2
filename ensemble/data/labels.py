"""Check the labels of the samples, and name the samples."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from irt_models.io import listing, row_labels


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
    if y.dtype == object and len(kinds := {type(label) for label in y}) > 1:
        if not all(issubclass(kind, str) for kind in kinds):
            raise ValueError(
                f"y mixes labels of the types {sorted(k.__name__ for k in kinds)}; "
                "convert them to one type."
            )
        y = np.array([str.__str__(label) for label in y], dtype=object)
    check_classification_targets(y)
    return y


def sample_names(X: Any, n_samples: int) -> pd.Index:
    """Name the samples by an index that can tell them apart, else by position."""
    index = row_labels(X)
    if index is not None and index.nlevels == 1 and index.is_unique:
        return index
    return pd.RangeIndex(n_samples)


def label_positions(labels: Any, classes: np.ndarray) -> np.ndarray:
    """Return the position of each label in `classes`."""
    labels = np.asarray(labels)
    # As objects, so that True finds 1 and 4.0 finds 4.
    positions = pd.Index(classes, dtype=object).get_indexer(labels.astype(object))
    if (positions < 0).any():
        raise ValueError(
            f"The labels {listing(pd.unique(labels[positions < 0]))} are not among "
            f"the classes {listing(classes)}; use the same labels throughout."
        )
    return positions

"""Members that take a precomputed kernel or distances: a column for each sample."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import _safe_indexing, get_tags

from ensemble.pool.members import train_member
from ensemble.pool.routing import repeated_for


def is_pairwise(member: Any) -> bool:
    """Whether a member is yet to be trained on a square matrix of its samples."""
    has_tags = hasattr(member, "__sklearn_tags__")
    is_open = has_tags and not isinstance(member, FrozenEstimator)
    return is_open and get_tags(member).input_tags.pairwise


def train_pairwise(
    member: Any,
    columns: np.ndarray,
    X: Any,
    y: np.ndarray,
    weights: np.ndarray | None,
    routed: Mapping[str, Any] | None,
) -> Any:
    """Train on the rows' own `columns`; the result picks them out of whole rows."""
    # A member that takes no weights is resampled, and then its columns must be too.
    rows = np.arange(len(y))
    rows, y, weights, routed = repeated_for(member, rows, y, weights, routed)
    if np.array_equal(columns[rows], np.arange(X.shape[1])):
        return train_member(member, X, y, weights, routed)
    own = FunctionTransformer(pick_columns, kw_args={"columns": columns[rows]})
    square = pick_columns(_safe_indexing(X, rows), columns[rows])
    model = train_member(member, square, y, weights, routed)
    return Pipeline(
        [("columns", own.set_output(transform="default")), ("model", model)]
    )


def pick_columns(X: Any, columns: np.ndarray) -> Any:
    """The columns by position, without a frame's labels, which may now repeat."""
    return (X.to_numpy() if hasattr(X, "to_numpy") else X)[:, columns]

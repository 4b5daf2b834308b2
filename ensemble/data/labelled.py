"""Check the arguments of `fit`, and line them up with the rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import PredefinedSplit
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_array

from ensemble.data.alignment import Rows
from ensemble.data.columns import as_table
from ensemble.data.encoding import TableEncoder
from ensemble.data.identifiers import find_identifiers
from ensemble.data.labels import as_labels, sample_names
from ensemble.data.reading import (
    Reading,
    is_read,
    read_features,
    readings_of,
    with_columns,
    with_readings,
)
from ensemble.data.sample_weights import as_sample_weights
from ensemble.data.schema import Column, describe
from irt_models.exceptions import DataWarning, warn
from irt_models.io import as_pandas, listing, log

_GROUP_OR_FEATURE = (
    "If rows that share a value belong together, as a patient's visits do, pass "
    "groups=X[{0}]. If it describes the rows, rename it; otherwise drop it."
)


@dataclass(frozen=True, eq=False)
class Labelled:
    """The checked arguments of `fit`, less the samples of weight zero.

    `metadata` holds `groups`, `sample_weight` and whatever else was given, and `cv`
    splits the samples that remain. If `X` was square, as a precomputed kernel is,
    `columns` are those of the samples that remain. `schema` describes a table.
    """

    X: Any
    y: np.ndarray
    names: pd.Index
    cv: Any
    weights: np.ndarray | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    columns: np.ndarray | None = None
    schema: list[Column] | None = None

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
    if (absent := pd.isna(np.asarray(groups))).any():
        raise ValueError(
            f"groups is missing at position {absent.argmax()}; give every sample one."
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
    features, schema = _read_table(features, pool, metadata.get("groups"))
    columns = rows if is_square else None
    return Labelled(features, y, names, cv, weights, metadata, columns, schema)


def _read_table(X: Any, pool: Any, groups: Any) -> tuple[Any, list[Column] | None]:
    """The features as the members get them, and their schema.

    A user's own members get the table as it came, but for identifiers. Those are
    zeroed, not dropped, since a member may pick its columns by name or position.
    """
    if (table := as_table(X)) is None or is_read(table):
        return X, describe(X, readings_of(X))
    entries = pool if isinstance(pool, list | tuple) else [pool]
    members = [e[-1] if isinstance(e, list | tuple) and e else e for e in entries]
    # Frozen members learn nothing here, and need their columns as they are.
    is_frozen = all(isinstance(member, FrozenEstimator) for member in members)
    naming = [] if is_frozen else find_identifiers(table, groups, _GROUP_OR_FEATURE)
    if naming and len(naming) == table.shape[1]:
        raise ValueError(
            f"X has no features beside the identifiers {listing(table.columns)}; "
            "rename any that describes the rows."
        )
    table = with_columns(table, dict.fromkeys(naming, np.zeros(len(table), dtype=int)))
    readings = [(j, Reading(kind="identifier")) for j in naming]
    note = (
        f"Column(s) {listing(table.columns[naming])} name the rows, and are no features"
    )
    if all(map(_is_ours, members)):
        table = read_features(table)
        table = with_readings(table, readings := [*readings_of(table), *readings])
        if naming:
            log.info("%s.", note)
    elif naming:
        warn(
            f"{note}: the members get zeros in their place. Drop them from X, or "
            "rename one that a member needs.",
            DataWarning,
        )
    return table if isinstance(X, pd.DataFrame) else X, describe(table, readings)


def _is_ours(member: Any) -> bool:
    """Whether a pool or a member has our encoder before it."""
    is_pipeline = isinstance(member, Pipeline) and len(member) > 0
    return isinstance(member, str) or (
        is_pipeline and isinstance(member[0], TableEncoder)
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
    return [rows.align(values, name) for name, values in {"y": y, **others}.items()]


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

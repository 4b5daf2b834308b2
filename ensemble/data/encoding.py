"""Turn a table with text and gaps into the numbers that the built-in pools need."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder
from sklearn.utils import check_array

from ensemble.data.columns import (
    MAX_CATEGORIES,
    is_free_text,
    is_text,
    spelling,
    time_kind,
)
from ensemble.data.reading import (
    as_numbers,
    is_read,
    read_again,
    read_features,
    readings_of,
    with_columns,
)
from ensemble.data.text import TextFeatures
from irt_models.io import TableOptions

# A sparse matrix within both limits is made dense, which every member accepts.
MAX_DENSE_COLUMNS = 2_000
MAX_DENSE_CELLS = 50_000_000


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encode text, fill gaps and standardise, finding the columns by position.

    Strings that spell numbers or dates are read as such, and identifiers left out.
    Text and categorical columns are one-hot encoded, with missing as a value of its
    own. Numeric gaps get the median and an indicator column. Numbers are standardised,
    except 0/1 columns: scaling a rare indicator would let it dominate every distance.
    A large sparse matrix stays sparse and is only scaled to [-1, 1].

    Free text becomes a few dense topics. With `words` it becomes a column for each
    word instead, and the output is sparse.
    """

    def __init__(self, words: bool = False) -> None:
        self.words = words

    def fit(self, X: Any, y: Any = None, *, rows: Any = slice(None)) -> Self:
        """Learn the categories, medians and scales from `rows`.

        Which columns are text is read from all of `X`, so that every fold agrees.
        """
        self.sparse_scaler_ = None
        if stays_sparse(X):
            self.sparse_scaler_ = MaxAbsScaler().fit(_as_sparse(X)[rows])
            return self

        table = read_features(_as_table(X))
        self.readings_ = readings_of(table)
        table = self._as_read(table)
        self.is_text_ = np.array([is_text(column) for _, column in table.items()])
        free = np.flatnonzero([is_free_text(column) for _, column in table.items()])
        table = table.iloc[rows]
        self.free_texts_ = [
            (j, TextFeatures(not self.words).fit(_words(table.iloc[:, j])))
            for j in free.tolist()
        ]
        self.one_hot_ = OneHotEncoder(
            handle_unknown="ignore", max_categories=MAX_CATEGORIES, sparse_output=False
        )
        if self._is_category.any():
            self.one_hot_.fit(_words(_picked(table, self._is_category)))

        numbers = _numbers(_picked(table, ~self.is_text_))
        gaps = np.isnan(numbers)
        self.has_gaps_ = gaps.any(axis=0)
        self.median_ = pd.DataFrame(numbers).median().fillna(0.0).to_numpy(float)
        filled = np.where(gaps, self.median_, numbers)
        indicator = np.isin(filled, (0.0, 1.0)).all(axis=0)
        constant = np.ptp(filled, axis=0) == 0
        self.centre_ = np.where(indicator, 0.0, filled.mean(axis=0))
        self.scale_ = np.where(indicator | constant, 1.0, filled.std(axis=0))
        return self

    def transform(self, X: Any) -> Any:
        """Return the encoded rows, shaped (sample, encoded feature)."""
        with config_context(transform_output="default"):
            return self._transform(X)

    @property
    def _is_category(self) -> np.ndarray:
        is_category = self.is_text_.copy()
        is_category[[j for j, _ in self.free_texts_]] = False
        return is_category

    def _as_read(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.readings_ and not is_read(table):
            table = with_columns(table, read_again(table, self.readings_))
        names = {j for j, reading in self.readings_ if reading["kind"] == "identifier"}
        used = [j for j in range(table.shape[1]) if j not in names]
        return table.take(used, axis=1) if names else table

    def _transform(self, X: Any) -> Any:
        if self.sparse_scaler_ is not None:
            return self.sparse_scaler_.transform(_as_sparse(X))
        table = self._as_read(_as_table(X))
        numbers = _numbers(_picked(table, ~self.is_text_))
        gaps = np.isnan(numbers)
        filled = np.where(gaps, self.median_, numbers)
        blocks = [(filled - self.centre_) / self.scale_, gaps[:, self.has_gaps_]]
        if (is_category := self._is_category).any():
            blocks.append(self.one_hot_.transform(_words(_picked(table, is_category))))
        blocks += [f.transform(_words(table.iloc[:, j])) for j, f in self.free_texts_]
        if self.words:
            parts = [sparse.csr_array(block, dtype=float) for block in blocks]
            return _as_sparse(sparse.hstack(parts))
        # One memory layout, so that rounding does not depend on the container.
        return np.ascontiguousarray(np.hstack(blocks))


def stays_sparse(X: Any) -> bool:
    """Say whether `X` is a sparse matrix that is too large to make dense."""
    return sparse.issparse(X) and (
        X.shape[1] > MAX_DENSE_COLUMNS or X.shape[0] * X.shape[1] > MAX_DENSE_CELLS
    )


def _as_sparse(X: Any) -> sparse.csr_array:
    X = sparse.csr_array(check_array(X, accept_sparse="csr", dtype=float))
    # Trees and kernel machines refuse the 64-bit indices that SciPy often makes.
    if max(X.nnz, *X.shape) > np.iinfo(np.int32).max:
        return X
    indices = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return sparse.csr_array((X.data, *indices), shape=X.shape)


def _as_table(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    if sparse.issparse(X):
        X = X.toarray()
    return pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False))


def _picked(table: pd.DataFrame, wanted: np.ndarray) -> pd.DataFrame:
    return table if wanted.all() else table.take(np.flatnonzero(wanted), axis=1)


def _words(table: pd.DataFrame | pd.Series) -> np.ndarray:
    """Spell every cell as a string, and a missing one as the empty string."""
    cells = table.to_numpy(dtype=object)
    cells = np.where(pd.isna(cells), "", cells)
    return np.frompyfunc(spelling, 1, 1)(cells)


def _numbers(table: pd.DataFrame) -> np.ndarray:
    is_plain = np.array([dtype.kind in "biuf" for dtype in table.dtypes], dtype=bool)
    numbers = _picked(table, is_plain).to_numpy(dtype=float, na_value=np.nan)
    if not is_plain.all():
        plain, numbers = numbers, np.empty(table.shape, order="F")
        numbers[:, is_plain] = plain
        for j in np.flatnonzero(~is_plain):
            numbers[:, j] = _as_number(table.iloc[:, j])
    if (infinite := np.isinf(numbers).any(axis=0)).any():
        raise ValueError(
            f"Column {table.columns[infinite][0]!r} holds infinity; replace it with "
            "a finite number, or with NaN if the value is unknown."
        )
    return numbers


def _as_number(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "c":
        raise ValueError(
            f"Complex data not supported; split column {column.name!r} into its real "
            "and imaginary parts."
        )
    if column.dtype == object and time_kind(column) == "dates":
        # One by one, since a nanosecond array cannot hold the year 9999.
        column = column.map(lambda d: pd.Timestamp(d).timestamp(), na_action="ignore")
    if column.dtype.kind == "M":
        since = column.to_numpy("datetime64[us]") - np.datetime64(0, "us")
        return since / np.timedelta64(1, "s")
    if time_kind(column) == "durations":
        column = pd.to_timedelta(column).dt.total_seconds()
    return as_numbers(column, TableOptions(), is_known=True)

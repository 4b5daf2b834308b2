"""Take any data frame, through narwhals, and read the labels of its axes."""

from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd


def as_pandas(values: Any) -> Any:
    """Convert another library's frame or series; anything else comes back as it is.

    Column by column, because narwhals' own conversion needs pyarrow.
    """
    if isinstance(values, pd.DataFrame | pd.Series | np.ndarray | list | tuple):
        return values
    table = nw.from_native(values, pass_through=True, allow_series=True)
    if isinstance(table, nw.LazyFrame):
        table = table.collect()
    if isinstance(table, nw.Series):
        return _column(table)
    if isinstance(table, nw.DataFrame):
        return pd.DataFrame({c.name: _column(c) for c in table.iter_columns()})
    return values


def row_labels(values: Any) -> pd.Index | None:
    """The labels of the first axis. Only pandas and xarray have any."""
    if isinstance(values, pd.Series | pd.DataFrame):
        return values.index
    if getattr(values, "dims", None):
        return values.indexes.get(values.dims[0])
    return None


def column_labels(values: Any) -> pd.Index | None:
    """The labels of the last axis, if it has any."""
    if isinstance(values, pd.Series | pd.DataFrame):
        return values.axes[-1]
    if getattr(values, "dims", None):
        return values.indexes.get(values.dims[-1])
    table = nw.from_native(values, pass_through=True)
    if not isinstance(table, nw.DataFrame | nw.LazyFrame):
        return None
    names = table.collect_schema().names()
    # What polars calls the columns of an array.
    unnamed = names == [f"column_{j}" for j in range(len(names))]
    return None if unnamed else pd.Index(names)


def counts_from_zero(labels: pd.Index) -> bool:
    """Whether the labels are 0, 1, 2, ..., which is what an array is given."""
    return labels.equals(pd.RangeIndex(len(labels)))


def _column(column: nw.Series[Any]) -> pd.Series:
    values: Any
    # to_numpy would turn a null in one of pyarrow's dictionaries into a category.
    if isinstance(column.dtype, nw.Enum):
        values = pd.Categorical(column.to_list(), column.dtype.categories)
    elif isinstance(column.dtype, nw.Categorical):
        values = pd.Categorical(column.to_list())
    else:
        values = column.to_numpy()
    return pd.Series(values, name=column.name)

"""Take any data frame, through narwhals, and read the labels of its axes."""

import re
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from irt_models.io.messages import listing

_LIBRARY = "irt_ensemble_library"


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
        frame = pd.DataFrame({c.name: _column(c) for c in table.iter_columns()})
        if stored := _stored_index(values):
            frame = frame.set_index(stored).rename_axis([None] * len(stored))
        frame.attrs[_LIBRARY] = table.implementation.value
        return frame
    return values


def library_of(X: Any) -> str | None:
    """The library whose frame `as_pandas` converted to give these rows, if any."""
    return X.attrs.get(_LIBRARY) if isinstance(X, pd.DataFrame) else None


def in_library(X: Any, library: Any) -> Any:
    """Undo `as_pandas`."""
    columns = {
        name: column.to_numpy()
        if column.dtype.kind != "O"
        else column.astype(object).where(column.notna(), None).tolist()
        for name, column in pd.DataFrame(X).items()
    }
    return nw.from_dict(columns, backend=library).to_native()


def _stored_index(values: Any) -> list[str]:
    """The columns in which pyarrow keeps the unnamed index of a pandas frame."""
    names = values.column_names if nw.dependencies.is_pyarrow_table(values) else ()
    return [name for name in names if re.fullmatch(r"__index_level_\d+__", name)]


def row_labels(values: Any) -> pd.Index | None:
    """The labels of the first axis. Only pandas and xarray have any of their own."""
    if stored := _stored_index(values):
        values = as_pandas(values.select(stored))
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
    stored = _stored_index(values)
    names = [name for name in table.collect_schema().names() if name not in stored]
    # What polars calls the columns of an array.
    unnamed = names == [f"column_{j}" for j in range(len(names))]
    return None if unnamed else pd.Index(names)


def counts_from_zero(labels: pd.Index) -> bool:
    """Whether the labels are 0, 1, 2, ..., which is what an array is given."""
    return labels.equals(pd.RangeIndex(len(labels)))


def row_order(given: pd.Index, name: str, wanted: pd.Index, owner: str) -> Any:
    """Where each wanted row is among those given, or None to go by position."""
    unlike = given.inferred_type != wanted.inferred_type
    was_reset = counts_from_zero(given) or counts_from_zero(wanted)
    if unlike and not given.isin(wanted).any():
        given, wanted = (pd.Index(map(str, labels)) for labels in (given, wanted))
    shared = given.isin(wanted)
    if shared.all() and given.is_unique and wanted.is_unique:
        return None if given.equals(wanted) else given.get_indexer(wanted)
    # Such labels say nothing about each other: a fresh frame beside a split, say.
    if was_reset or (unlike and not shared.any()) or given.equals(wanted):
        return None
    reason = (
        "some labels repeat or are left out"
        if shared.all()
        else f"only {name} has {listing(given[~shared], 5)}"
    )
    raise ValueError(
        f"The rows of {name} and {owner} cannot be matched by their index: {reason}. "
        f"Give both one index, or pass {name} as a plain array to go by position."
    )


def _column(column: nw.Series[Any]) -> pd.Series:
    values: Any
    # to_numpy would turn a null in one of pyarrow's dictionaries into a category.
    if isinstance(column.dtype, nw.Enum):
        values = pd.Categorical(column.to_list(), column.dtype.categories, True)
    elif column.implementation.is_pyarrow() and nw.is_ordered_categorical(column):
        values = column.to_native().to_pandas().array
    elif isinstance(column.dtype, nw.Categorical):
        values = pd.Categorical(column.to_list())
    else:
        values = column.to_numpy()
    return pd.Series(values, name=column.name)

"""Bring responses into the one shape that the models take."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from irt_models.data.layouts import (
    Layout,
    has_role,
    holds_names,
    read_cells,
    response_frame,
)
from irt_models.io.table import (
    Table,
    TableOptions,
    as_text,
    as_word,
    check_grid,
    listing,
    option,
    quoted,
)
from irt_models.io.values import first_cell, loose_number

DIMS = ("respondent", "item")

_ABSENT = {"missing": np.nan, "wrong": 0.0}
# A netCDF file cannot hold NUL or half of a surrogate pair.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def as_responses(
    data: Any, *, missing: Any = (), absent: str | None = None
) -> xr.DataArray:
    """Check responses and label them by respondent and item.

    Parameters
    ----------
    data : array, DataFrame, DataArray or sparse matrix of shape (respondent, item)
        Numbers from 0 (wrong) to 1 (right), or truth values. NaN, None and masked
        cells were not answered. A DataFrame may keep its names in a column such as
        ``id``, or be long, with the columns that `read_responses` recognises.
    missing : value or list of values, optional
        Further codes for "not answered", such as -9.
    absent : {"missing", "wrong"}, optional
        What the cells that a sparse matrix does not store mean. Required for one.

    Returns
    -------
    DataArray of shape (respondent, item)
        A float64 copy with NaN where nothing was answered. Names are integers or
        text; where there were none, they count from 0.

    Examples
    --------
    >>> responses = as_responses([[1, 0, -9], [1, 1, 0]], missing=-9)
    >>> responses.dims
    ('respondent', 'item')
    >>> responses.values.tolist()
    [[1.0, 0.0, nan], [1.0, 1.0, 0.0]]
    """
    codes = as_list(missing)
    if sparse.issparse(data):
        data = _densify(data, absent)
    elif absent is not None:
        raise ValueError(
            f"absent={absent!r} is for sparse matrices only; leave it out, and mark "
            "unanswered cells with NaN."
        )
    frame = _as_frame(data)
    if not frame.size:
        raise ValueError(
            f"Responses have shape {frame.shape}; at least one respondent and one "
            "item are needed."
        )
    check_grid(*frame.shape)
    if not _is_plain(frame):
        frame = _interpret(frame, TableOptions(missing=codes))
    values = frame.to_numpy(dtype=float, na_value=np.nan)
    values = np.array(values, order="C")
    for code in codes:
        values[values == loose_number(as_word(code))] = np.nan
    responses = label_responses(values, frame.index, frame.columns)
    _check_range(responses)
    return responses


def label_responses(
    values: np.ndarray, respondents: pd.Index, items: pd.Index
) -> xr.DataArray:
    """Attach checked names to a matrix, without copying it."""
    coords = {
        "respondent": _names(respondents, "respondent"),
        "item": _names(items, "item"),
    }
    return xr.DataArray(values, coords, DIMS, name="response")


def as_list(value: Any) -> list[Any]:
    """One value, or several, as a list."""
    if value is None:
        return []
    several = isinstance(value, Iterable) and not isinstance(value, str | bytes)
    return list(value) if several else [value]


def _densify(matrix: Any, absent: str | None) -> np.ndarray:
    if absent not in _ABSENT:
        raise ValueError(
            "Say what the cells absent from a sparse matrix mean, with "
            f"{option('absent', 'missing')} or {option('absent', 'wrong')}"
            + ("." if absent is None else f", not {absent!r}.")
        )
    _check_matrix(matrix.shape)
    check_grid(*matrix.shape)
    stored = sparse.coo_array(matrix, copy=True)
    n_stored = stored.nnz
    stored.sum_duplicates()
    if stored.nnz < n_stored:
        original = sparse.coo_array(matrix)
        cells = pd.MultiIndex.from_arrays(original.coords)
        i, j = cells[cells.duplicated()][0]
        raise ValueError(
            f"The sparse matrix stores row {i}, column {j} more than once; keep one "
            "answer for each cell."
        )
    if absent == "missing" and n_stored and (stored.data == 1).all():
        raise ValueError(
            "The sparse matrix stores only right answers, so its zeros seem to have "
            f"been dropped; store them explicitly, or use {option('absent', 'wrong')}."
        )
    values = np.full(matrix.shape, _ABSENT[absent])
    values[stored.coords] = stored.data
    return values


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data.T if (data.columns.name, data.index.name) == DIMS else data
    if isinstance(data, xr.Dataset):
        raise ValueError(
            f"Got a Dataset of {listing(data.data_vars)}; pass the one variable that "
            "holds the responses."
        )
    if isinstance(data, str | bytes) or hasattr(data, "__fspath__"):
        raise ValueError(f"Got the path {data!r}; read the file with read_responses.")
    if isinstance(data, xr.DataArray):
        _check_matrix(data.shape)
        swapped = data.dims[0] == "item" or data.dims[1] == "respondent"
        data = data.T if swapped else data
        index, columns = (data.get_index(dim) for dim in data.dims)
        return pd.DataFrame(data.to_numpy(), index, columns, copy=False).rename_axis(
            index="respondent"
        )
    if isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float), np.nan)
    try:
        array = np.asarray(data)
    except ValueError:
        raise ValueError(
            "The rows of responses differ in length; give every respondent a value "
            "for every item, with NaN where there is no answer."
        ) from None
    _check_matrix(array.shape)
    return pd.DataFrame(array, copy=False).rename_axis(index="respondent")


def _check_matrix(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"Responses have shape {shape}; pass a matrix with a row for each "
            "respondent and a column for each item."
        )


def _has_own_names(frame: pd.DataFrame) -> bool:
    return frame.index.name is not None or frame.index.dtype.kind not in "iu"


def _is_plain(frame: pd.DataFrame) -> bool:
    """Whether every column is an item, and holds numbers."""
    if any(dtype.kind not in "biuf" for dtype in set(frame.dtypes)):
        return False
    return _has_own_names(frame) or not (
        holds_names(frame.columns[0])
        or any(has_role(name, "respondent") for name in frame.columns)
    )


def _interpret(frame: pd.DataFrame, options: TableOptions) -> pd.DataFrame:
    """Read a frame with text, or with names among its columns, as a file is read."""
    rows = [quoted(name) for name in frame.index]
    table = Table.from_frame(frame, "The responses", rows)
    if _has_own_names(frame):
        values = read_cells(table, options)
        return pd.DataFrame(values, frame.index, frame.columns, copy=False)
    read = response_frame(table, Layout(), options)
    if isinstance(read.index, pd.RangeIndex):  # no column held names
        read.index = frame.index
    return read


def _names(index: pd.Index, dim: str) -> np.ndarray:
    """Names as integers or as text: what a netCDF file can give back."""
    index = index.to_flat_index()
    if index.hasnans:
        raise ValueError(
            f"The {dim} at position {index.isna().argmax()} has no name; give it one."
        )
    if index.inferred_type == "integer" and np.abs(index.to_numpy()).max() < 2**63:
        names = index.to_numpy(dtype=np.int64)
    else:
        names = np.array([_name(name, dim) for name in index], dtype=object)
    if (repeats := pd.Index(names).duplicated()).any():
        raise ValueError(
            f"There are duplicate {dim} names: {listing(pd.unique(names[repeats]))}. "
            "Give each its own name."
        )
    return names


def _name(name: Any, dim: str) -> str:
    if isinstance(name, tuple):
        name = "/".join(map(str, name))
    text = str(name) if isinstance(name, str) else as_text(as_word(name))
    if _UNSTORABLE.search(text):
        raise ValueError(
            f"The {dim} name {text!r} has a character that no file can hold; remove it."
        )
    return text


def _check_range(responses: xr.DataArray) -> None:
    values = responses.to_numpy()
    if (bad := (values < 0) | (values > 1)).any():
        i, j = first_cell(bad)
        respondent, item = (
            responses.get_index("respondent")[i],
            responses.get_index("item")[j],
        )
        value = as_text(float(values[i, j]))
        raise ValueError(
            f"{value} in row {quoted(respondent)}, column {quoted(item)} is not a "
            f"response from 0 to 1. If it means 'not answered', pass the responses "
            f"through as_responses(..., missing={value})."
        )

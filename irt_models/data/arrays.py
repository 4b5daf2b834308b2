"""Bring responses into the one shape that the models take."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from irt_models.data.cells import DIMS, Cells
from irt_models.data.layouts import read_scores, table_cells
from irt_models.data.roles import Options, has_role, holds_names
from irt_models.data.screening import Origin, check_range, screen
from irt_models.io.table import (
    Table,
    as_text,
    as_word,
    listing,
    option,
    quoted,
)
from irt_models.io.values import loose_number
from irt_models.limits import check_grid

_SOURCE = "The responses"
# A netCDF file cannot hold NUL or half of a surrogate pair.
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def as_responses(
    data: Any, *, missing: Any = (), absent: str | None = None
) -> xr.DataArray:
    """Check responses and label them by respondent and item.

    Parameters
    ----------
    data : Cells, or array, data frame, DataArray or sparse matrix (respondent, item)
        Numbers from 0 (wrong) to 1 (right), or truth values. NaN, None and masked
        cells were not answered. A DataFrame may keep its names in a column such as
        ``id``, or be long, with the columns that `read_responses` recognises. It may
        be of pandas, polars or pyarrow, and as in a file, its totals and means are
        left out with a `DataWarning`.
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
    return response_cells(data, Options(missing=missing, absent=absent)).to_matrix()


def as_cells(
    data: Any,
    *,
    respondent: str | None = None,
    item: str | None = None,
    response: str | None = None,
    missing: Any = None,
    absent: str | None = None,
) -> Cells:
    """Check responses, and collect those that were given.

    A long table or a sparse matrix never becomes a grid, so it may have very many
    respondents and items.

    Parameters
    ----------
    data : Cells, or array, data frame, DataArray or sparse matrix (respondent, item)
        As for `as_responses`. A long table has at most one row for each cell.
    respondent : str, optional
        The column that names the rows of a wide table, or the respondents of a
        long one.
    item, response : str, optional
        The item and response columns of a long table.
    missing : value or list of values, optional
        Further codes for "not answered", such as -9.
    absent : {"missing", "wrong"}, optional
        What the cells that a sparse matrix does not store mean. Required for one.

    Returns
    -------
    Cells

    Examples
    --------
    >>> runs = pd.DataFrame({"llm": ["a", "b"], "bug": ["x", "y"], "fixed": [1, 0]})
    >>> as_cells(runs, respondent="llm", item="bug", response="fixed")
    <Cells: 2 answers by 2 respondents to 2 items>
    """
    roles: dict[str, Any] = {
        "respondent": respondent,
        "item": item,
        "response": response,
    }
    options = Options(**roles, missing=missing, absent=absent, merge_repeats=False)
    return response_cells(data, options)


def response_cells(data: Any, options: Options | None = None) -> Cells:
    """The cells of `as_responses`: the way in for every function that takes data."""
    options = options or Options()
    data = _as_pandas(data)
    if options.named and not isinstance(data, pd.DataFrame):
        raise ValueError(
            f"{listing(options.named)} must name columns of a data frame, but the data "
            f"is of type {type(data).__name__}; leave them out."
        )
    if options.absent is not None and not sparse.issparse(data):
        raise ValueError(
            f"absent={options.absent!r} is for sparse matrices only; leave it out, and "
            "mark unanswered cells with NaN."
        )
    if isinstance(data, Cells):
        return _without_codes(data, options.missing)
    if sparse.issparse(data):
        cells = _without_codes(_sparse_cells(data, options.absent), options.missing)
        check_range(cells, _origin(cells))
        return with_checked_names(cells)
    # Only a table is searched for summaries. An array is what its maker says it is.
    is_table = isinstance(data, pd.DataFrame)
    return with_checked_names(_frame_cells(_as_frame(data), options, is_table))


def with_checked_names(cells: Cells) -> Cells:
    """The same cells, with names that are unique and can be saved."""
    respondents, items = (
        pd.Index(_names(names, dim), name=dim) for dim, names in cells.coords.items()
    )
    return Cells(
        cells.respondent_index, cells.item_index, cells.response, respondents, items
    )


def _without_codes(cells: Cells, codes: Sequence[Any]) -> Cells:
    numbers = [loose_number(as_word(code)) for code in codes]
    return cells.take(~np.isin(cells.response, numbers)) if codes else cells


def _sparse_cells(matrix: Any, absent: str | None) -> Cells:
    if absent not in ("missing", "wrong"):
        raise ValueError(
            "Say what the cells absent from a sparse matrix mean, with "
            f"{option('absent', 'missing')} or {option('absent', 'wrong')}"
            + ("." if absent is None else f", not {absent!r}.")
        )
    _check_matrix(matrix.shape)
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
    names = map(pd.RangeIndex, matrix.shape)
    if absent == "wrong":
        check_grid(*matrix.shape)
        return Cells.from_grid(stored.toarray(), *names)
    rows, columns = (index.astype(np.int32) for index in stored.coords)
    cells = Cells(rows, columns, stored.data.astype(float), *names)
    order = np.lexsort((columns, rows))
    return cells.take(order[~np.isnan(cells.response[order])])


def _as_pandas(data: Any) -> Any:
    """A data frame of any library as one of pandas, and anything else as it is."""
    if isinstance(data, pd.DataFrame):
        return data
    frame = nw.from_native(data, pass_through=True)
    frame = frame.collect() if isinstance(frame, nw.LazyFrame) else frame
    if not isinstance(frame, nw.DataFrame):
        return data
    if frame.implementation.is_polars():  # whose own conversion needs pyarrow
        return pd.DataFrame({c.name: c.to_numpy() for c in frame.iter_columns()})
    return frame.to_pandas()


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
    if 0 in shape:
        raise ValueError(
            f"Responses have shape {shape}; at least one respondent and one item are "
            "needed."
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


def _frame_cells(frame: pd.DataFrame, options: Options, is_table: bool) -> Cells:
    """Read a frame with text, or with names among its columns, as a file is read."""
    _check_matrix(frame.shape)
    check_grid(*frame.shape)
    if not options.named and _is_plain(frame):
        values = frame.to_numpy(dtype=float, na_value=np.nan)
    else:
        if levels := [n for n in options.named.values() if n in frame.index.names]:
            frame = frame.reset_index([n for n in levels if n not in frame.columns])
        index = frame.index
        rows = index if index.dtype.kind in "iu" else [*map(quoted, index)]
        table = Table.from_frame(frame, _SOURCE, rows)
        if options.named or not _has_own_names(frame):
            return table_cells(table, options, index)
        values = read_scores(table, options)
    cells = Cells.from_grid(values, frame.index, frame.columns)
    cells = _without_codes(cells, options.missing)
    if is_table:
        return screen(cells, _origin(cells, frame))[0]
    check_range(cells, _origin(cells, frame))
    return cells


def _origin(cells: Cells, frame: pd.DataFrame | None = None) -> Origin:
    def locate(k: int) -> tuple[str, str]:
        i, j = cells.respondent_index[k], cells.item_index[k]
        word = as_word(cells.response[k] if frame is None else frame.iat[i, j])
        shown = quoted(word) if isinstance(word, str) else as_text(word)
        place = f"row {quoted(cells.respondents[i])}, column {quoted(cells.items[j])}"
        return as_text(word), f"{shown} in {place}"

    return Origin(_SOURCE, locate, "item")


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

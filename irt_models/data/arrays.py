"""Bring responses into the one shape that the models take."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from irt_models.data.cells import DIMS, Cells
from irt_models.data.known import warn_of_missing_codes, with_given_data
from irt_models.data.layouts import beside_columns, table_cells
from irt_models.data.levels import has_word_levels, read_scores, with_own_levels
from irt_models.data.options import Options, Origin
from irt_models.data.ranges import checked
from irt_models.data.roles import has_role, holds_names
from irt_models.data.screening import screen
from irt_models.data.trials import with_trials
from irt_models.io.frames import as_pandas
from irt_models.io.table import (
    Table,
    as_text,
    as_word,
    listing,
    option,
    quoted,
)
from irt_models.io.values import loose_number
from irt_models.limits import check_grid, check_observed_cells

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
    trials: Any = None,
    levels: Sequence[Any] | None = None,
    respondent_data: Any = None,
    item_data: Any = None,
    missing: Any = None,
    absent: str | None = None,
) -> Cells:
    """Check responses, and collect those that were given.

    A long table or a sparse matrix never becomes a grid, so it may have very many
    respondents and items.

    Parameters
    ----------
    data : Cells, or array, data frame, DataArray or sparse matrix (respondent, item)
        As for `as_responses`, or whole numbers of any size: ordered answers or counts.
        A long table's further columns become respondent or item data where they are
        constant for each, and so do a DataArray's further coordinates.
    respondent : str, optional
        The column that names the rows of a wide table, or the respondents of a
        long one.
    item, response : str, optional
        The item and response columns of a long table.
    trials : str, int, matrix or False, optional
        The attempts, of which the response counts the successes: a long table's
        column, one number, or a matrix like the responses. Repeated rows of 0 and 1
        are trials too, with a `DataWarning` that ``"rows"`` silences. With False, a
        repeated row counts once, as in `as_responses`.
    levels : list, optional
        The answers from low to high, such as ``["no", "perhaps", "yes"]``. Whole
        numbers and ordered categoricals need none.
    respondent_data, item_data : data frame, path or list of str, optional
        What else is known. A table has the names in its index or in a column, and is
        matched by them. A list names columns of ``data`` that are not responses.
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
    >>> survey = pd.DataFrame({"age": [31, 64], "a": ["no", "yes"], "b": "so-so"})
    >>> cells = as_cells(survey, levels=["no", "so-so", "yes"], respondent_data=["age"])
    >>> cells.response.tolist(), cells.respondent_data["age"].tolist()
    ([0.0, 1.0, 2.0, 1.0], [31, 64])
    """
    given = dict(locals())
    return response_cells(given.pop("data"), Options(**given, for_matrix=False))


def response_cells(data: Any, options: Options | None = None) -> Cells:
    """The checked cells of anything but a file."""
    options = options or Options()
    data = as_pandas(data)
    columns = [*options.named, *(["trials"] if options.trials_column else [])]
    columns += [f"{dim}_data" for dim in DIMS if options.data_columns(dim)]
    if columns and not isinstance(data, pd.DataFrame):
        raise ValueError(
            f"{listing(columns)} must name columns of a data frame, but the data "
            f"is of type {type(data).__name__}; leave them out."
        )
    if options.absent is not None and not sparse.issparse(data):
        raise ValueError(
            f"absent={options.absent!r} is for sparse matrices only; leave it out, and "
            "mark unanswered cells with NaN."
        )
    if isinstance(data, Cells):
        cells = _cells_again(data, options)
    elif sparse.issparse(data):
        cells = _checked_numbers(_sparse_cells(data, options.absent), options)
    else:
        # Only a table is searched for summaries. An array is what its maker says it is.
        cells = _frame_cells(_as_frame(data), options, isinstance(data, pd.DataFrame))
    if isinstance(data, xr.DataArray) and not options.for_matrix:
        cells = _with_coordinates(cells, _oriented(data))
    return finished(cells, options)


def finished(cells: Cells, options: Options) -> Cells:
    """The cells with names that are unique and can be saved, and the data given."""
    if not options.for_matrix:
        check_observed_cells(cells.response.size)
    changes: dict[str, Any] = {}
    for dim, names in cells.coords.items():
        # The name of the column that held them helps to find them in the data given.
        index = pd.Index(_names(names, dim), name=names.name)
        changes[f"{dim}s"] = index
        changes[f"{dim}_data"] = getattr(cells, f"{dim}_data").set_axis(index)
    cells = with_given_data(replace(cells, **changes), options)
    warn_of_missing_codes(cells, options)
    return replace(
        cells,
        respondents=cells.respondents.rename("respondent"),
        items=cells.items.rename("item"),
        trials=None
        if cells.trials is None or (cells.trials == 1).all()
        else cells.trials,
    )


def _cells_again(cells: Cells, options: Options) -> Cells:
    """Cells were checked once, so only what is new is."""
    if cells.levels is not None and options.levels not in (None, cells.levels):
        raise ValueError(
            f"These cells have the levels {listing(cells.levels)} already; leave "
            "levels out, or read the responses again."
        )
    has_new_levels = options.levels is not None and cells.levels is None
    if has_new_levels or with_trials(cells, options.trials) is not cells:
        return _checked_numbers(
            cells, replace(options, levels=options.levels if has_new_levels else None)
        )
    return cells if cells.levels else _without_codes(cells, options.missing)


def _checked_numbers(cells: Cells, options: Options) -> Cells:
    if has_word_levels(options):
        raise ValueError(
            f"The levels {listing(options.levels)} are words, but the responses are "
            "numbers; list those, or leave levels out."
        )
    cells = with_trials(_without_codes(cells, options.missing), options.trials)
    return checked(cells, _origin(cells), options)


def _with_coordinates(cells: Cells, data: xr.DataArray) -> Cells:
    changes: dict[str, Any] = {}
    for (dim, names), own in zip(cells.coords.items(), data.dims, strict=True):
        along = (c for c in data.coords.values() if c.dims == (own,) and c.name != own)
        changes[f"{dim}_data"] = pd.DataFrame({c.name: c.values for c in along}, names)
    return replace(cells, **changes)


def _oriented(data: xr.DataArray) -> xr.DataArray:
    return data.T if data.dims[0] == "item" or data.dims[1] == "respondent" else data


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


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data.T if (data.columns.name, data.index.name) == DIMS else data
    if isinstance(data, xr.Dataset):
        raise ValueError(
            f"Got a Dataset of {listing(data.data_vars)}; pass the one variable that "
            "holds the responses."
        )
    if isinstance(data, str | bytes) or hasattr(data, "__fspath__"):
        raise ValueError(
            f"Got the path {data!r}; read it with read_cells or read_responses."
        )
    if isinstance(data, xr.DataArray):
        _check_matrix(data.shape)
        data = _oriented(data)
        index, columns = (data.get_index(dim).to_flat_index() for dim in data.dims)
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
    by_column = bool(options.named or options.trials_column)
    beside = [*options.data_columns("respondent"), *options.data_columns("item")]
    known = pd.DataFrame()
    if not by_column and _has_own_names(frame) and beside:
        # Finding them in a table gives the same error for a name that is not there.
        header = Table.from_frame(frame.iloc[:1], _SOURCE)
        is_beside = np.isin(
            range(frame.shape[1]),
            [*map(header.find, beside_columns(options, "respondent"))],
        )
        frame, known, beside = frame.loc[:, ~is_beside], frame.loc[:, is_beside], []
        _check_matrix(frame.shape)
    if not (by_column or beside or has_word_levels(options)) and _is_plain(frame):
        values = frame.to_numpy(dtype=float, na_value=np.nan)
    else:
        if levels := [n for n in options.named.values() if n in frame.index.names]:
            frame = frame.reset_index([n for n in levels if n not in frame.columns])
        index = frame.index
        rows = index if index.dtype.kind in "iu" else [*map(quoted, index)]
        table = Table.from_frame(frame, _SOURCE, rows)
        if by_column or not _has_own_names(frame):
            return table_cells(table, options, index)
        options = with_own_levels(table, options)
        values = read_scores(table, options)
    cells = Cells.from_grid(values, frame.index, frame.columns)
    if not has_word_levels(options):
        cells = _without_codes(cells, options.missing)
    if not is_table:
        return checked(
            with_trials(cells, options.trials), _origin(cells, frame), options
        )
    cells, kept = screen(cells, _origin(cells, frame), options)
    known = known.iloc[kept["respondent"]].rename(columns=str) if known.size else known
    return replace(cells, respondent_data=known)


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

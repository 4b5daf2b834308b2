"""Bring responses into the one shape that the models take."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from irt_models.data.cells import DIMS, Cells, oriented
from irt_models.data.draft import Draft
from irt_models.data.layouts import grid_draft
from irt_models.data.levels import are_words
from irt_models.data.names import name_text
from irt_models.data.options import Options
from irt_models.data.ranges import check_scores
from irt_models.data.reader import Adjust, finish, tables_cells
from irt_models.data.roles import has_role
from irt_models.data.screening import screen
from irt_models.io import as_pandas, listing, loose_numbers, option
from irt_models.limits import check_grid

_SOURCE = "The responses"


def as_responses(
    data: Any,
    *,
    missing: Any = (),
    absent: str | None = None,
    keep: Any = None,
    maximum: float | None = None,
    **options: Any,
) -> xr.DataArray:
    """Read scores from 0 to 1 as `as_cells` does, and give them as a matrix.

    Parameters
    ----------
    data : Cells, or array, data frame, DataArray or sparse matrix (respondent, item)
        Numbers from 0 (wrong) to 1 (right), or truth values.
    missing, absent, keep, maximum, **options
        As for `as_cells`.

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
    cells = as_cells(
        data, missing=missing, absent=absent, keep=keep, maximum=maximum, **options
    )
    if not isinstance(data, Cells):
        check_scores(cells)
    return cells.to_matrix()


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
    layout: str = "auto",
    transpose: bool = False,
    ignore: Any = None,
    key: Any = None,
    keep: Any = None,
    maximum: float | None = None,
) -> Cells:
    """Check responses, and collect those that were given.

    A long table or a sparse matrix never becomes a grid, so it may have very many
    respondents and items.

    Parameters
    ----------
    data : Cells, or array, data frame, DataArray or sparse matrix (respondent, item)
        Scores from 0 to 1, truth values, or whole numbers: ordered answers or counts.
        NaN, None and masked cells were not answered. A data frame of pandas, polars or
        pyarrow is read as a file is: it may be wide or long, and what is certainly a
        sum or mean is left out with a `DataWarning`. A long table's further columns
        become respondent or item data where they are constant for each, and so do a
        DataArray's further coordinates.
    respondent : str, optional
        The column that names the rows of a wide table, or the respondents of a
        long one.
    item, response : str, optional
        The item and response columns of a long table. Several columns may name an item
        or a respondent together, as in ``"task,rater"``.
    trials : str, int or matrix, optional
        The attempts, of which the response counts the successes: a long table's
        column, one number, or a matrix like the responses. ``"rows"`` adds up the rows
        that repeat a cell, and ``"runs,rows"`` does so with the column ``runs``.
        Otherwise repeats must all agree, and count once.
    levels : list, optional
        The answers from low to high, such as ``["no", "perhaps", "yes"]``. Whole
        numbers and ordered categoricals need none. Under a key, all the options.
    respondent_data, item_data : data frame, path or list of str, optional
        What else is known. A table has the names in its index or in a column, and is
        matched by them. A list names columns of ``data`` that are not responses.
    missing : value or list of values, optional
        Further codes for "not answered", such as -9.
    absent : {"missing", "wrong"}, optional
        What the cells that a sparse matrix does not store mean. Required for one.
        Under a key, what empty cells mean; by default, not answered.
    layout : {"auto", "wide", "long"}
        A wide table has a row for each respondent, and a long one for each answer.
    transpose : bool
        Swap respondents and items.
    ignore : name or list of names, optional
        Columns, respondents or items to leave out.
    key : mapping, Series, list, str or path, optional
        The right option of each item, where the responses are the options chosen: by
        item, in the items' order as in ``"BADC"``, or as a table of items and options.
    keep : name or list of names, optional
        Columns or rows that are what they seem, whatever the reader suspects.
    maximum : float, optional
        The full score, by which the responses are divided: 100 for percentages.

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
    return data_cells(given.pop("data"), Options(**given))


def data_cells(data: Any, options: Options, adjust: Adjust | None = None) -> Cells:
    if isinstance(data := as_pandas(data), pd.DataFrame):
        return tables_cells([_as_table(data, options)], options, _SOURCE, adjust)
    columns = [*options.named, *(["trials"] if options.trials_column else [])]
    columns += [f"{dim}_data" for dim in DIMS if options.data_columns(dim)]
    if columns:
        raise ValueError(
            f"{listing(columns)} must name columns of a data frame, but the data "
            f"is of type {type(data).__name__}; leave them out."
        )
    if sparse.issparse(data):
        cells = _sparse_cells(data.T if options.transpose else data, options.absent)
        return _finish_numbers(cells, options)
    options.check_not_sparse(_SOURCE)
    if isinstance(data, Cells):
        return _cells_again(data, options)
    frame = _as_frame(data)
    frame.attrs["source"] = _SOURCE
    if isinstance(data, xr.DataArray):
        data = oriented(data)
        if options.trials is None and "trials" in data.coords:
            trials = data["trials"].broadcast_like(data).transpose(*data.dims).values
            options = replace(options, trials=trials.T if options.transpose else trials)
            data = data.drop_vars("trials")
    draft, kept = grid_draft(frame, frame.index, options, is_table=False)
    if isinstance(data, xr.DataArray):
        draft = _with_coordinates(draft, data.T if options.transpose else data, kept)
        draft = draft.with_cells(_logs=data.attrs.get("logs"))
    return finish(draft, options)


@contextmanager
def naming_as_cells(data: Any) -> Iterator[None]:
    """For functions without the reader's options: say where advice on those applies."""
    try:
        yield
    except ValueError as error:
        if isinstance(data, Cells) or "(--" not in str(error):
            raise
        raise ValueError(
            f"{error} Such options go to as_cells, whose result takes the place of the "
            "responses."
        ) from None


def _as_table(frame: pd.DataFrame, options: Options) -> pd.DataFrame:
    """The frame with the columns and the marks that a file's table has."""
    _check_matrix(frame.shape)
    check_grid(*frame.shape)
    table = oriented(frame)
    wanted = [part for name in options.named.values() for part in str(name).split(",")]
    levels = [name for name in table.index.names if name and name not in table.columns]
    # A long table's index may hold some of its columns.
    if table.index.nlevels > 1 and any(has_role(name, "item") for name in levels):
        wanted += levels if table.shape[1] == 1 else []
    elif not table.index.is_unique and any(has_role(c, "item") for c in table.columns):
        wanted += levels
    if levels := [name for name in levels if name in wanted]:
        table = table.reset_index(levels)
    labels = [c if isinstance(c, int) else name_text(c) for c in table.columns.tolist()]
    table = table.copy(deep=False)
    table.columns = pd.Index(labels, dtype=object)
    table.attrs = {"source": _SOURCE, "label": 0, "is_frame": True}
    return table


def _cells_again(cells: Cells, options: Options) -> Cells:
    """Cells were checked once, so the user vouches for all of them."""
    if options.transpose:
        raise ValueError("Cells cannot be transposed; read the responses again.")
    if cells.levels is not None and options.levels not in (None, cells.levels):
        raise ValueError(
            f"These cells have the levels {listing(cells.levels)} already; leave "
            "levels out, or read the responses again."
        )
    if cells.levels is not None:
        options = replace(options, levels=None, missing=())
    return _finish_numbers(cells, replace(options, keep=cells.items))


def _finish_numbers(cells: Cells, options: Options) -> Cells:
    if options.key is not None and (options.levels or options.absent == "wrong"):
        raise ValueError(
            "Under a key, levels and absent='wrong' need a table or a dense array; "
            "pass one, or leave them out."
        )
    if are_words(options.levels):
        raise ValueError(
            f"The levels {listing(options.levels)} are words, but the responses are "
            "numbers; list those, or leave levels out."
        )
    if options.missing:
        cells = cells.take(~np.isin(cells.response, loose_numbers(options.missing)))
    return finish(screen(Draft.of(cells, _SOURCE), options)[0], options)


def _with_coordinates(
    draft: Draft, data: xr.DataArray, kept: dict[str, np.ndarray]
) -> Draft:
    changes = {}
    for (dim, names), own in zip(draft.cells.coords.items(), data.dims, strict=True):
        along = (c for c in data.coords.values() if c.dims == (own,) and c.name != own)
        columns = {c.name: c.values[kept[dim]] for c in along}
        changes[f"{dim}_data"] = pd.DataFrame(columns, names)
    return draft.with_cells(**changes)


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
        data = oriented(data)
        index, columns = (data.get_index(dim).to_flat_index() for dim in data.dims)
        return pd.DataFrame(data.to_numpy(), index, columns, copy=False)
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
    return pd.DataFrame(array, copy=False)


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

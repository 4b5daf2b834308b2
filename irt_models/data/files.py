"""Read responses from a file."""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
from scipy import sparse

from irt_models.data import harness
from irt_models.data.arrays import finished, response_cells
from irt_models.data.cells import Cells
from irt_models.data.layouts import long_cells, table_cells
from irt_models.data.merging import list_files, tables_cells, with_file_names
from irt_models.data.options import Options
from irt_models.data.roles import is_header
from irt_models.exceptions import DataWarning, check_choice, warn
from irt_models.io.atomic import PathLike
from irt_models.io.binary import unless_damaged
from irt_models.io.files import File, open_file, read_table
from irt_models.io.table import Table, listing, log, option

_FOR_CELLS = ("trials", "levels", "respondent_data", "item_data", "metric")


def read_responses(
    path: PathLike,
    *,
    layout: str = "auto",
    respondent: str | None = None,
    item: str | None = None,
    response: str | None = None,
    transpose: bool = False,
    missing: Any = (),
    ignore: str | Sequence[str] = (),
    absent: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_row: int | None = None,
    sheet: str | None = None,
) -> xr.DataArray:
    """Read responses from CSV, TSV, xlsx, Parquet, JSON Lines or a sparse ``.npz``.

    The format, compression, encoding, separator, decimal mark, header and layout
    are recognised from the content. Where a file allows two readings, the error
    names the option that decides. What was recognised is logged to
    ``irt_models.reading`` at the level INFO. A row or column that is the sum or mean
    of the others is left out, with a `DataWarning`.

    Parameters
    ----------
    path : str or path
        The file, which may be compressed with gzip, bzip2, xz or zip.
    layout : {"auto", "wide", "long"}
        A wide table has a row for each respondent and a column for each item. A
        long one has a row for each answer.
    respondent : str, optional
        The column that names the rows of a wide table, or the respondents of a
        long one.
    item, response : str, optional
        The item and response columns of a long table.
    transpose : bool
        Swap respondents and items, for a file with a row for each item.
    missing : value or list of values
        Codes for "not answered", besides empty cells, ``NA`` and the like.
    ignore : str or list of str
        Columns to leave out.
    absent : {"missing", "wrong"}, optional
        What the cells that a sparse matrix does not store mean.
    separator, decimal, encoding : str, optional
        The character between fields, ``"."`` or ``","``, and a codec's name.
    header_row : int, optional
        The row of column names, counted from 1, or 0 if there is none.
    sheet : str, optional
        The name of a workbook's sheet.

    Returns
    -------
    DataArray of shape (respondent, item)
        As from `as_responses`. Names are text, as written in the file.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "exam.csv")
    ...     _ = path.write_text("id;q1;q2\\n007;yes;0,5\\n008;no;-9\\n")
    ...     responses = read_responses(path, missing=-9)
    >>> responses.sel(respondent="007").values.tolist()
    [1.0, 0.5]
    """
    given = dict(locals())
    return _file_cells(open_file(given.pop("path")), Options(**given)).to_matrix()


def read_cells(path_or_paths: PathLike | Iterable[PathLike], **options: Any) -> Cells:
    """Read the responses that were given, without making a grid of a long table.

    Parameters
    ----------
    path_or_paths : str or path, or a list of them
        A file as for `read_responses`, several, or a folder. They make one table,
        matched by name. Among the logs that lm-evaluation-harness writes with
        ``--log_samples``, each model is a respondent and ``task`` is item data.
    **options
        Those of `read_responses` and of `as_cells`. For the harness's logs,
        ``metric`` chooses among several, as in ``"acc"`` or
        ``"exact_match,strict-match"``; given a list, each task takes the first that
        it has.

    Returns
    -------
    Cells

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "runs.csv")
    ...     _ = path.write_text("model,task,correct\\na,x,1\\nb,y,0\\n")
    ...     read_cells(path)
    <Cells: 2 answers by 2 respondents to 2 items>
    """
    for name in options:
        check_choice(
            "option", name, [*(read_responses.__kwdefaults__ or ()), *_FOR_CELLS]
        )
    options.setdefault("trials", None)
    if isinstance(path_or_paths, str | os.PathLike):
        path_or_paths = [path_or_paths]
    return files_cells(list(path_or_paths), Options(**options, for_matrix=False))


def files_cells(given: Sequence[PathLike], chosen: Options) -> Cells:
    """The checked cells of files and folders."""
    paths = list_files(given, chosen)
    source = str(given[0]) + (f" and {len(given) - 1} more" if len(given) > 1 else "")
    # With their own names for the columns, users read a log as any other table.
    may_be_logs = chosen.respondent is None and chosen.item is None
    if may_be_logs and (logs := [*filter(harness.is_log, paths)]):
        return _log_cells(logs, paths, chosen, source)
    if chosen.metric is not None:
        raise ValueError(
            f"{source}: metric is for the logs of lm-evaluation-harness, and there are "
            f"none; choose a table's column with {option('response', ...)}."
        )
    if len(paths) == 1:
        return _file_cells(open_file(paths[0]), chosen)
    log.info("Read %d files as one table.", len(paths))
    tables = [_table(open_file(file), chosen) for file in paths]
    return _finished(tables_cells(tables, chosen, source), chosen, source)


def _file_cells(file: File, options: Options) -> Cells:
    if file.kind == "sparse":
        with unless_damaged(file.source, "npz"):
            matrix = sparse.load_npz(io.BytesIO(file.content))
        return response_cells(matrix.T if options.transpose else matrix, options)
    table = _table(file, options)
    # One newcomer's answers need no column of names, as a fit's would.
    if options.fitted_items is not None:
        (table,), options = with_file_names([table], options) or ([table], options)
    return _finished(table_cells(table, options), options, file.source)


def _log_cells(
    logs: list[Path], paths: list[Path], options: Options, source: str
) -> Cells:
    # The harness saves its aggregated results beside the logs, as .json.
    if others := sorted(str(p) for p in {*paths} - {*logs} if p.suffix != ".json"):
        warn(
            f"{source}: left out {listing(others, 3)}, since only the logs of "
            "lm-evaluation-harness were read.",
            DataWarning,
        )
    table, marks = harness.logs_table(logs, options.metric or options.response, source)
    options = replace(options, respondent="model", item="item", response="score")
    cells = replace(long_cells(table, options), _logs=marks)
    # With one task, that column is constant for each model too.
    return _finished(replace(cells, respondent_data=pd.DataFrame()), options, source)


def _table(file: File, options: Options) -> Table:
    return read_table(
        file, options, partial(is_header, options=options, source=file.source)
    )


def _finished(cells: Cells, options: Options, source: str) -> Cells:
    try:
        return finished(cells, options)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from None

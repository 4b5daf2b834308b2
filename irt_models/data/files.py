"""Read responses from a file."""

from __future__ import annotations

import io
from collections.abc import Sequence
from functools import partial
from typing import Any

import xarray as xr
from scipy import sparse

from irt_models.data.arrays import response_cells, with_checked_names
from irt_models.data.cells import Cells
from irt_models.data.layouts import table_cells
from irt_models.data.roles import Options, is_header
from irt_models.exceptions import check_choice
from irt_models.io.atomic import PathLike
from irt_models.io.binary import unless_damaged
from irt_models.io.files import open_file, read_table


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
    return file_cells(**locals()).to_matrix()


def read_cells(path: PathLike, **options: Any) -> Cells:
    """Read the responses that were given, without making a grid of a long table.

    Parameters
    ----------
    path : str or path
        A file as for `read_responses`. A long one has at most one row for each cell.
    **options
        Those of `read_responses`, which include those of `as_cells`.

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
        check_choice("option", name, read_responses.__kwdefaults__ or ())
    return file_cells(path, merge_repeats=False, **options)


def file_cells(path: PathLike, **given: Any) -> Cells:
    """The cells of `read_responses`."""
    options = Options(**given)
    file = open_file(path)
    if file.kind == "sparse":
        with unless_damaged(path, "npz"):
            matrix = sparse.load_npz(io.BytesIO(file.content))
        return response_cells(matrix.T if options.transpose else matrix, options)
    test = partial(is_header, options=options, source=file.source)
    cells = table_cells(read_table(file, options, test), options)
    try:
        return with_checked_names(cells)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None

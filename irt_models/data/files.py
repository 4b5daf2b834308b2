"""Read responses from a file."""

from __future__ import annotations

import io
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from irt_models.data.arrays import as_list, as_responses, label_responses
from irt_models.data.layouts import Layout, is_header, response_frame
from irt_models.io.atomic import PathLike
from irt_models.io.binary import unless_damaged
from irt_models.io.files import open_file, read_table
from irt_models.io.table import TableOptions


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
    ``irt_models.data.files`` at the level INFO.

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
    arrangement = Layout(
        layout=layout,
        respondent=respondent,
        item=item,
        response=response,
        transpose=transpose,
    )
    options = TableOptions(
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        header_row=header_row,
        sheet=sheet,
        missing=as_list(missing),
        ignore=as_list(ignore),
    )
    file = open_file(path)
    if file.kind == "sparse":
        with unless_damaged(path, "npz"):
            matrix = sparse.load_npz(io.BytesIO(file.content))
        matrix = matrix.T if transpose else matrix
        return as_responses(matrix, missing=missing, absent=absent)
    if absent is not None:
        raise ValueError(
            f"{path}: absent={absent!r} is for sparse matrices, and this is a table; "
            "leave it out."
        )
    test = partial(is_header, options=options, source=file.source)
    frame = response_frame(read_table(file, options, test), arrangement, options)
    values, axes = frame.to_numpy(), frame.axes
    if transpose:
        values, axes = values.T, axes[::-1]
    try:
        return label_responses(np.require(values, requirements=["C", "W"]), *axes)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None

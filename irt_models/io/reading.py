"""A file of any supported kind as a data frame."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from irt_models.io.atomic import PathLike
from irt_models.io.binary import parquet_table, workbook_rows
from irt_models.io.columns import find_column, without_columns
from irt_models.io.files import File, open_file
from irt_models.io.grid import HeaderTest, rows_table, without_total_rows
from irt_models.io.json_lines import is_json, json_records, json_table
from irt_models.io.messages import table_error
from irt_models.io.options import NO_OPTIONS, TableOptions
from irt_models.io.text import decode, delimited_rows
from irt_models.io.words import check_calculated


def read_table(
    file: PathLike | File,
    options: TableOptions = NO_OPTIONS,
    is_header: HeaderTest | None = None,
    *,
    keep_totals: bool = False,
) -> pd.DataFrame:
    """The table in a file, without the columns that the user said to ignore.

    The columns are the header's texts, which may repeat or be empty, and the index
    holds the file's row numbers. Delimited text and workbooks give trimmed cells that
    are not yet interpreted, with NaN for an empty one; other files keep their types.
    ``attrs`` has the ``source``, the ``separator``, and whether the file is ``typed``.
    """
    source, content, kind = file if isinstance(file, File) else open_file(file)
    if kind == "sparse":
        raise ValueError(f"{source}: this is a sparse matrix, not a table.")
    if options.sheet is not None and kind != "xlsx":
        raise ValueError(f"{source}: this is not a workbook; leave out the sheet.")
    if kind == "parquet":
        table = parquet_table(content, source)
    elif kind == "xlsx":
        cells = workbook_rows(content, options.sheet, source)
        table = rows_table(cells, source, None, options.header_row, is_header)
    elif is_json(text := decode(content, options.encoding, source), source):
        table = json_table(text, source)
    else:
        rows, separator = delimited_rows(text, options.separator, source)
        del text
        table = rows_table(rows, source, separator, options.header_row, is_header)
    if table.empty:
        raise table_error(table, "the table has no rows of data.")
    check_calculated(table.columns, table)
    table = table if keep_totals else without_total_rows(table)
    return without_columns(table, [find_column(table, name) for name in options.ignore])


def read_records(path: PathLike) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each record of a JSON Lines file, with the number of its line."""
    return json_records(decode(open_file(path).content, None, str(path)), str(path))

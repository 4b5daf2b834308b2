"""Name the columns of a table, and find them by name."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from irt_models.io.messages import listing, table_error
from irt_models.io.words import as_text

# What pandas, Parquet and R's readr call a column that had no name.
_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+")


def as_table(frame: pd.DataFrame, source: str, rows: Any = None) -> pd.DataFrame:
    """The same cells, labelled as `read_table` does; rows by default count from 1."""
    table = frame.copy(deep=False)
    table.columns = pd.Index([*map(as_text, frame.columns)], dtype=object)
    table.index = pd.RangeIndex(1, len(frame) + 1) if rows is None else pd.Index(rows)
    table.attrs = {"source": source, "separator": None, "typed": True}
    return table


def is_unnamed(column: str) -> bool:
    """Whether a column has no name, or one that a library made up."""
    return _UNNAMED.fullmatch(column) is not None


def match_columns(table: pd.DataFrame, name: Any) -> list[int]:
    """The columns with this name, or failing that, with it in another case."""
    name, columns = as_text(name), [*map(str, table.columns.tolist())]
    exact = [j for j, column in enumerate(columns) if column == name]
    folded = enumerate(map(str.casefold, columns))
    return exact or [j for j, column in folded if column == name.casefold()]


def find_column(table: pd.DataFrame, name: Any) -> int:
    matches = match_columns(table, name)
    if len(matches) > 1:
        raise table_error(
            table, f"{len(matches)} columns are named {name!r}; rename them."
        )
    if not matches:
        close = difflib.get_close_matches(str(name), map(str, table.columns), n=1)
        guess = f" Did you mean {close[0]!r}?" if close else ""
        raise table_error(
            table,
            f"there is no column {name!r}; the columns are "
            f"{listing(table.columns)}.{guess}",
        )
    return matches[0]


def without_columns(table: pd.DataFrame, positions: Iterable[int]) -> pd.DataFrame:
    kept = np.delete(np.arange(table.shape[1]), np.fromiter(positions, int))
    # A run of columns, such as all but the first, needs no copy of the cells.
    is_run = kept.size and kept[-1] - kept[0] == kept.size - 1
    return table.iloc[:, slice(kept[0], kept[-1] + 1) if is_run else kept]

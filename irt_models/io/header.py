"""Find the table within a grid of cells: below any title, above any totals."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from irt_models.exceptions import DataWarning, warn
from irt_models.io.table import Table, listing, log, option, quoted
from irt_models.io.values import loose_number

# Decides from the cells of the first row whether they are column names.
HeaderTest = Callable[[list[str]], bool]

_MOST_TITLE_ROWS = 100
# Under a header, a row of these is a ruled line or says "no unit".
_DASHES = re.compile(r":?-+:?")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|avg):?", re.IGNORECASE)
# What pandas, Parquet and R's readr call a column that had no name.
_UNNAMED = re.compile(r"|Unnamed: \d+(\.\d+)?|__index_level_\d+__|\.\.\.\d+")


def is_unnamed(column: str) -> bool:
    """Whether a column has no name, or one that a library made up."""
    return _UNNAMED.fullmatch(column) is not None


def split_header(
    grid: Table,
    widths: np.ndarray | None,
    header_row: int | None,
    is_header: HeaderTest | None = None,
) -> Table:
    """Turn a grid into a table with named columns and only rows of data.

    ``widths`` is the number of fields in each row, where rows can differ in it.
    Without a header, columns are named by their position, from 0.
    """
    grid = _without_comments(grid, widths) if header_row is None else grid
    grid = grid.take(rows=grid.filled.any(axis=1))
    if not len(grid.rows):
        raise grid.error("the file is empty.")
    if header_row and header_row not in grid.rows:
        raise grid.error(f"row {header_row} is empty, so it cannot be the header.")
    if header_row is None:
        top = _first_table_row(grid)
        if top:
            title = next(filter(None, grid.row(0)))
            log.info(
                "Skipped the title above row %d: %s.", grid.rows[top], quoted(title)
            )
    else:
        top = int(np.searchsorted(grid.rows, header_row))
    grid = grid.take(rows=slice(top, None))
    names = grid.row(0)
    used = grid.filled.any(axis=0)

    has_header = header_row != 0
    if header_row is None and is_header is not None:
        has_header = is_header([names[j] for j in np.flatnonzero(used)])
    if not has_header:
        log.info("There is no header; columns are numbered from 0.")
        _check_widths(grid, widths)
        return replace(grid, columns=list(map(str, range(len(names))))).take(
            columns=slice(*np.flatnonzero(used)[[0, -1]] + [0, 1])
        )
    if len(grid.rows) == 1:
        raise grid.error(f"there is a header ({listing(names)}) but no rows of data.")
    if _has_row_names(grid, widths):
        names = ["", *names[:-1]]
    else:
        _check_widths(grid, widths)
    below = [cell for cell in grid.row(1) if cell]
    is_rule = len(below) > 1 and all(map(_DASHES.fullmatch, below))
    table = replace(grid, columns=names).take(rows=slice(1 + is_rule, None))
    keep = table.filled.any(axis=0) | (np.array(names, dtype=object) != "")
    return table.take(columns=keep)


def without_summary_rows(table: Table) -> Table:
    """Drop last rows that are called a total or a mean of the others, and are."""
    while len(table.rows) > 2:
        label = next(filter(None, table.row(-1)), "")
        if not _summarises(label, table.words, table.codes):
            break
        _warn_of_summary(table, f"row {table.rows[-1]}", label)
        table = table.take(rows=slice(-1))
    return table


def without_summary_columns(table: Table) -> Table:
    """Drop last columns that are called a total or a mean of the others, and are."""
    while len(table.columns) > 2:
        if not _summarises(table.columns[-1], table.words, table.codes.T):
            break
        _warn_of_summary(table, "the last column", table.columns[-1])
        table = table.take(columns=slice(-1))
    return table


def _warn_of_summary(table: Table, place: str, label: str) -> None:
    warn(
        f"{table.source}: left out {place} ({label!r}), which sums up the others.",
        DataWarning,
    )


def _summarises(label: str, words: np.ndarray, codes: np.ndarray) -> bool:
    """Whether the last row of ``codes`` holds the sums or means of those above."""
    if not _SUMMARY.fullmatch(label):
        return False
    values = np.array([loose_number(word) for word in words])[codes]
    stated = np.isfinite(values[-1])
    above, last = values[:-1, stated], values[-1, stated]
    expected = np.nansum(above, axis=0)
    if not re.search("total|sum", label, re.IGNORECASE):
        expected /= np.maximum(np.isfinite(above).sum(axis=0), 1)
    # Summaries are often rounded to two decimals.
    return bool(stated.any()) and np.allclose(last, expected, atol=0.0051)


def _without_comments(grid: Table, widths: np.ndarray | None) -> Table:
    """Drop leading lines that start with '#', unless they are as wide as the table."""
    if widths is None:
        return grid
    usual, top = _usual_width(widths), 0
    while top < min(len(widths) - 1, _MOST_TITLE_ROWS) and (
        widths[top] == 0 or (grid.row(top)[0].startswith("#") and widths[top] != usual)
    ):
        top += 1
    return grid.take(rows=slice(top, None))


def _first_table_row(grid: Table) -> int:
    """Skip rows that fill at most half of the columns, as titles do."""
    filled = grid.filled[:, grid.filled.any(axis=0)]
    filled = filled[:_MOST_TITLE_ROWS]
    # A header may lack the name of its first column.
    top = int(((filled.mean(axis=1) > 0.5) | filled[:, 1:].all(axis=1)).argmax())
    # Rows of few answers look like titles too, in a table that has no header.
    if any(map(_has_number, map(grid.row, range(top)))) and _has_number(grid.row(top)):
        return 0
    # A row of group names has gaps, and the column names right below it have none.
    groups = not filled[top, 1:].all() and filled[top + 1 : top + 2].all(axis=1).any()
    return top + 1 if groups and not _has_number(grid.row(top + 1)) else top


def _has_number(cells: list[str]) -> bool:
    return any(not math.isnan(loose_number(cell)) for cell in cells)


def _usual_width(widths: np.ndarray) -> int:
    return int(np.bincount(widths[widths > 0], minlength=1).argmax())


def _has_row_names(grid: Table, widths: np.ndarray | None) -> bool:
    """Whether the header is one name short, as R's write.table leaves it."""
    if widths is None:
        return False
    header, body = widths[grid.rows[0] - 1], widths[grid.rows[1:] - 1]
    if not (body == header + 1).all() or not grid.filled[1:, header].any():
        return False
    return len(np.unique(grid.codes[1:, 0])) == len(body)


def _check_widths(grid: Table, widths: np.ndarray | None) -> None:
    """Refuse rows with too few or too many fields: their cells may have shifted."""
    if widths is None:
        return
    widths = widths[grid.rows - 1]
    expected = widths[0]
    last_used = np.flatnonzero(grid.filled[:, :expected].any(axis=0))[-1]
    wrong = (widths <= last_used) | grid.filled[:, expected:].any(axis=1)
    if wrong.any():
        i = int(wrong.argmax())
        raise grid.error(
            f"row {grid.rows[i]} has {widths[i]} field(s) but row {grid.rows[0]} has "
            f"{expected}, split at {grid.separator!r}. Mend the row, or correct "
            f"{option('separator', ...)} or {option('header_row', ...)}."
        )

"""Find the table within a grid of cells: below any title, above any totals."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from irt_models.io.table import Table, listing, log, option, quoted
from irt_models.io.values import loose_numbers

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
    grid: Table, header_row: int | None, is_header: HeaderTest | None = None
) -> Table:
    """Turn a grid into a table with named columns and only rows of data.

    Without a header, columns are named by their position, from 0.
    """
    grid = _without_comments(grid) if header_row is None else grid
    grid = grid.take(rows=grid.filled.any(axis=1))
    if not len(grid.rows):
        raise grid.error("the file is empty.")
    if header_row and header_row not in grid.rows:
        raise grid.error(f"row {header_row} is empty, so it cannot be the header.")
    if header_row is not None:
        top = int(np.searchsorted(grid.rows, header_row))
    elif top := _first_table_row(grid):
        title = next(filter(None, grid.row(0)))
        log.info("Skipped the title above row %d: %s.", grid.rows[top], quoted(title))
    grid = grid.take(rows=slice(top, None))
    names, used = grid.row(0), np.flatnonzero(grid.filled.any(axis=0))
    tested = header_row is None and is_header
    if header_row == 0 or (tested and not tested([names[j] for j in used])):
        log.info("There is no header; columns are numbered from 0.")
        _check_widths(grid)
        numbered = replace(grid, columns=list(map(str, range(len(names)))))
        return numbered.take(columns=slice(used[0], used[-1] + 1))
    if len(grid.rows) == 1:
        raise grid.error(f"there is a header ({listing(names)}) but no rows of data.")
    if _has_row_names(grid):
        names = ["", *names[:-1]]
    else:
        _check_widths(grid)
    below = [cell for cell in grid.row(1) if cell]
    is_rule = len(below) > 1 and all(map(_DASHES.fullmatch, below))
    table = replace(grid, columns=names).take(rows=slice(1 + is_rule, None))
    return table.take(columns=table.filled.any(axis=0) | (np.array(names) != ""))


def is_called_total(label: str) -> bool:
    """Whether a label says "total" or "mean". That alone never leaves anything out."""
    return _SUMMARY.fullmatch(label) is not None


def without_total_rows(table: Table) -> Table:
    """Drop last rows that are called a total or a mean of the others, and are."""
    while len(table.rows) > 2:
        label = next(filter(None, table.row(-1)), "")
        if not is_called_total(label) or not _is_total(label, table):
            break
        table.warn(
            f"left out row {table.rows[-1]} ({label!r}), which sums up the others."
        )
        table = table.take(rows=slice(-1))
    return table


def _is_total(label: str, table: Table) -> bool:
    """Whether the last row sums or averages those above, as its label says."""
    values = loose_numbers(table.words)[table.codes]
    values = np.ma.masked_invalid(values[:, np.isfinite(values[-1])])
    summary = np.sum if re.search("(?i)total|sum", label) else np.mean
    expected = summary(values[:-1], axis=0).filled(0)
    # Summaries are often rounded to two decimals.
    return bool(values.size) and np.allclose(values[-1], expected, atol=0.0051)


def _without_comments(grid: Table) -> Table:
    """Drop leading lines that start with '#', unless they are as wide as the table."""
    widths, top = grid.widths, 0
    usual = np.bincount(widths[widths > 0], minlength=1).argmax()
    while top < min(len(widths) - 1, _MOST_TITLE_ROWS) and (
        widths[top] == 0 or (grid.row(top)[0].startswith("#") and widths[top] != usual)
    ):
        top += 1
    return grid.take(rows=slice(top, None))


def _first_table_row(grid: Table) -> int:
    """Skip rows that fill at most half of the columns, as titles do."""

    def has_number(i: int) -> bool:
        return not np.isnan(loose_numbers(grid.row(i))).all()

    filled = grid.filled[:_MOST_TITLE_ROWS, grid.filled.any(axis=0)]
    # A header may lack the name of its first column.
    top = int(((filled.mean(axis=1) > 0.5) | filled[:, 1:].all(axis=1)).argmax())
    # Rows of few answers look like titles too, in a table that has no header.
    if any(map(has_number, range(top))) and has_number(top):
        return 0
    # A row of group names has gaps, and the column names right below it have none.
    groups = not filled[top, 1:].all() and filled[top + 1 : top + 2].all(axis=1).any()
    return top + 1 if groups and not has_number(top + 1) else top


def _has_row_names(grid: Table) -> bool:
    """Whether the header is one name short, as R's write.table leaves it."""
    header, body = grid.widths[0], grid.widths[1:]
    is_short = (body == header + 1).all() and grid.filled[1:, header].any()
    return bool(is_short) and len(np.unique(grid.codes[1:, 0])) == len(body)


def _check_widths(grid: Table) -> None:
    """Refuse rows with too few or too many fields: their cells may have shifted."""
    expected = grid.widths[0]
    last_used = np.flatnonzero(grid.filled[:, :expected].any(axis=0))[-1]
    wrong = (grid.widths <= last_used) | grid.filled[:, expected:].any(axis=1)
    if wrong.any():
        i = int(wrong.argmax())
        raise grid.error(
            f"row {grid.rows[i]} has {grid.widths[i]} field(s) but row {grid.rows[0]} "
            f"has {expected}, split at {grid.separator!r}. Mend the row, or correct "
            f"{option('separator', ...)} or {option('header_row', ...)}."
        )

"""Find the table within a grid of cells: below any title, above any totals."""

import re
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from irt_models.exceptions import DataWarning, warn
from irt_models.io.columns import without_columns
from irt_models.io.messages import listing, log, option, quoted, table_error
from irt_models.io.numbers import loose_numbers
from irt_models.io.words import as_text, as_word
from irt_models.limits import check_grid

# Decides from the cells of the first row whether they are column names.
HeaderTest = Callable[[list[str]], bool]

_MOST_TITLE_ROWS = 100
# Under a header, a row of these is a ruled line or says "no unit".
_DASHES = re.compile(r":?-+:?")
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average|avg):?", re.IGNORECASE)


class _Trimmed(dict):
    """Trims each distinct cell once, so that its repeats share one object."""

    def __missing__(self, cell: Any) -> Any:
        word = as_word(cell)
        return self.setdefault(cell, np.nan if word == "" else word)


def rows_table(
    rows: Iterable[Sequence[Any]],
    source: str,
    separator: str | None,
    header_row: int | None,
    is_header: HeaderTest | None,
) -> pd.DataFrame:
    """Turn rows of cells into a table with named columns and only rows of data.

    Without a header, columns are named by their position, from 0.
    """
    grid, widths = _padded(rows)
    grid.attrs = {"source": source, "separator": separator, "typed": False}
    if separator is None:  # only delimited text has short rows
        widths[:] = grid.shape[1]
    filled = grid.notna().to_numpy()
    start = _comment_rows(grid, widths) if header_row is None else 0
    kept = start + np.flatnonzero(filled[start:].any(axis=1))
    if not kept.size:
        raise table_error(grid, "the file is empty.")
    if header_row and header_row - 1 not in kept:
        raise table_error(
            grid, f"row {header_row} is empty, so it cannot be the header."
        )
    if header_row is not None:
        kept = kept[kept >= header_row - 1]
    elif top := _title_rows(grid.iloc[kept[:_MOST_TITLE_ROWS]], filled[kept]):
        title = next(filter(None, _row(grid, kept[0])))
        log.info("Skipped the title above row %d: %s.", kept[top] + 1, quoted(title))
        kept = kept[top:]
    is_run = kept[-1] - kept[0] == kept.size - 1  # which needs no copy
    taken = slice(kept[0], kept[-1] + 1) if is_run else kept
    grid, filled, widths = grid.iloc[taken], filled[taken], widths[taken]
    names, used = _row(grid, 0), np.flatnonzero(filled.any(axis=0))
    tested = header_row is None and is_header
    if header_row == 0 or (tested and not tested([names[j] for j in used])):
        log.info("There is no header; columns are numbered from 0.")
        _check_widths(grid, filled, widths)
        grid.columns = pd.Index([*map(str, range(len(names)))], dtype=object)
        return grid.iloc[:, used[0] : used[-1] + 1]
    return _below_header(grid, filled, widths)


def _padded(rows: Iterable[Sequence[Any]]) -> tuple[pd.DataFrame, np.ndarray]:
    """All cells, with empty ones after the short rows, and each row's own number."""
    lengths = array("i")

    def measured() -> Iterator[Sequence[Any]]:
        for row in rows:
            lengths.append(len(row))
            yield row

    flat = np.fromiter(
        map(_Trimmed().__getitem__, chain.from_iterable(measured())), object
    )
    widths = np.array(lengths)
    n, m = len(widths), widths.max(initial=0)
    check_grid(n, m)
    if flat.size == n * int(m):
        cells = flat.reshape(n, m)
    else:
        cells = np.empty((n, m), dtype=object)
        cells.fill(np.nan)
        cells[np.arange(m) < widths[:, None]] = flat
    return pd.DataFrame(
        cells, pd.RangeIndex(1, n + 1), dtype=object, copy=False
    ), widths


def _below_header(
    grid: pd.DataFrame, filled: np.ndarray, widths: np.ndarray
) -> pd.DataFrame:
    names = _row(grid, 0)
    if len(grid) == 1:
        raise table_error(
            grid, f"there is a header ({listing(names)}) but no rows of data."
        )
    # R's write.table leaves the header one name short.
    is_short = (widths[1:] == widths[0] + 1).all() and filled[1:, widths[0]].any()
    if is_short and grid.iloc[1:, 0].is_unique:
        names = ["", *names[:-1]]
    else:
        _check_widths(grid, filled, widths)
    below = [cell for cell in _row(grid, 1) if cell]
    top = 2 if len(below) > 1 and all(map(_DASHES.fullmatch, below)) else 1
    grid.columns = pd.Index(names, dtype=object)
    is_void = ~filled[top:].any(axis=0) & (grid.columns == "")
    return without_columns(grid.iloc[top:], np.flatnonzero(is_void))


def _row(table: pd.DataFrame, i: int) -> list[str]:
    row = table.iloc[i].to_numpy(object)
    cells = np.where(pd.isna(row), "", row)
    return [cell if isinstance(cell, str) else as_text(cell) for cell in cells]


def _comment_rows(grid: pd.DataFrame, widths: np.ndarray) -> int:
    """Count leading lines that start with '#', unless they are as wide as the table."""
    usual, top = np.bincount(widths[widths > 0], minlength=1).argmax(), 0
    while top < min(len(widths) - 1, _MOST_TITLE_ROWS) and (
        widths[top] == 0
        or (widths[top] != usual and _row(grid, top)[0].startswith("#"))
    ):
        top += 1
    return top


def _title_rows(head: pd.DataFrame, filled: np.ndarray) -> int:
    """Count the first rows that fill at most half of the columns, as titles do."""

    def has_number(rows: Any) -> bool:
        return not np.isnan(loose_numbers(head.iloc[rows])).all()

    filled = filled[: len(head), filled.any(axis=0)]
    # A header may lack the name of its first column.
    top = int(((filled.mean(axis=1) > 0.5) | filled[:, 1:].all(axis=1)).argmax())
    # Rows of few answers look like titles too, in a table that has no header.
    if top and has_number(slice(top)) and has_number(top):
        return 0
    # A row of group names has gaps, and the column names right below it have none.
    groups = not filled[top, 1:].all() and filled[top + 1 : top + 2].all(axis=1).any()
    return top + 1 if groups and not has_number(top + 1) else top


def _check_widths(grid: pd.DataFrame, filled: np.ndarray, widths: np.ndarray) -> None:
    """Refuse rows with too few or too many fields: their cells may have shifted."""
    last_used = np.flatnonzero(filled[:, : widths[0]].any(axis=0))[-1]
    wrong = (widths <= last_used) | filled[:, widths[0] :].any(axis=1)
    if wrong.any():
        i = int(wrong.argmax())
        raise table_error(
            grid,
            f"row {grid.index[i]} has {widths[i]} field(s) but row {grid.index[0]} has "
            f"{widths[0]}, split at {grid.attrs['separator']!r}. Mend the row, or "
            f"correct {option('separator', ...)} or {option('header_row', ...)}.",
        )


def without_total_rows(table: pd.DataFrame) -> pd.DataFrame:
    """Drop last rows that are called a total or a mean of the others, and are."""
    while len(table) > 2:
        label = next(filter(None, _row(table, -1)), "")
        if not _SUMMARY.fullmatch(label) or not _is_total(label, table):
            break
        warn(
            f"{table.attrs['source']}: left out row {table.index[-1]} ({label!r}), "
            "which sums up the others.",
            DataWarning,
        )
        table = table.iloc[:-1]
    return table


def _is_total(label: str, table: pd.DataFrame) -> bool:
    """Whether the last row sums or averages those above, as its label says."""
    values = loose_numbers(table)
    values = np.ma.masked_invalid(values[:, np.isfinite(values[-1])])
    summary = np.sum if re.search("(?i)total|sum", label) else np.mean
    expected = summary(values[:-1], axis=0).filled(0)
    # Summaries are often rounded to two decimals.
    return bool(values.size) and np.allclose(values[-1], expected, atol=0.0051)

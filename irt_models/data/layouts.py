"""Turn a wide or a long table into cells."""

from __future__ import annotations

import numpy as np
import pandas as pd

from irt_models.data.cells import Cells
from irt_models.data.roles import Options, has_role, is_long, long_columns, names_column
from irt_models.data.screening import Origin, screen
from irt_models.io.header import is_unnamed
from irt_models.io.table import (
    Table,
    as_text,
    listing,
    log,
    option,
    quoted,
    warn_of_look_alikes,
)
from irt_models.io.values import first_cell, loose_numbers, read_numbers


def table_cells(table: Table, options: Options, index: pd.Index | None = None) -> Cells:
    """The responses in a table. ``index`` is that of a data frame; a file has none."""
    if options.absent is not None:
        raise table.error(
            f"absent={options.absent!r} is for sparse matrices; leave it out."
        )
    return (_from_long if is_long(table, options) else _from_wide)(
        table, options, index
    )


def read_scores(table: Table, options: Options) -> np.ndarray:
    """Every cell as a number: NaN if it is missing, and infinity if it is text."""
    values, is_text = read_numbers(table, options)
    values[is_text] = np.inf
    return values


def _from_wide(table: Table, options: Options, index: pd.Index | None) -> Cells:
    whole = table = _without_row_counters(table, options)
    chosen = options.respondent
    j = names_column(table, options) if chosen is None else table.find(chosen)
    if j is None:
        log.info("No column holds names; rows are numbered from 0.")
        names = pd.RangeIndex(len(table.rows)) if index is None else index
    else:
        names, table = pd.Index(table.text(j)), table.without([j])
    if not table.columns:
        raise table.error(
            f"there are names but no responses; check {option('separator', ...)}."
        )
    items = pd.RangeIndex(len(table.columns))
    items = items if table.columns == list(map(str, items)) else pd.Index(table.columns)
    values, step = read_scores(table, options), -1 if options.transpose else 1
    raw = Cells.from_grid(values.T if step < 0 else values, *(names, items)[::step])

    def locate(k: int) -> tuple[str, str]:
        row, column = (raw.respondent_index[k], raw.item_index[k])[::step]
        owner = "" if j is None else f" (for {quoted(names[row])})"
        return as_text(table.words[table.codes[row, column]]), table.describe(
            row, column
        ) + owner

    if j is not None:  # a long table has repeats, and they say more than its values
        _check_repeats(whole.take(rows=whole.filled[:, j]), j)
    along_rows, along_header = ("respondent", "item")[::step]
    cells, kept = screen(raw, Origin(table.source, locate, along_header, index is None))
    # Only now, since a summary needs no name.
    if j is not None:
        _name_levels(whole.take(rows=kept[along_rows], columns=[j]), 0)
        _note_names(whole, j, options.transpose)
    if "" in cells.coords[along_header]:
        table = table.take(columns=kept[along_header])
        example = first_cell(table.filled & (np.array(table.columns) == ""))
        raise table.error(
            f"a column has no name ({table.describe(*example)}); name it, or correct "
            f"{option('header_row', ...)}."
        )
    return cells


def _without_row_counters(table: Table, options: Options) -> Table:
    """Drop the unnamed index that pandas and R write, unless it is the only name."""
    for j in reversed(range(len(table.columns))):
        if len(table.columns) > 1 and is_unnamed(table.columns[j]):
            labels = loose_numbers(table.text(j))
            rest = table.without([j])
            if np.array_equal(labels, np.arange(len(labels))) or (
                all(map(is_unnamed, table.columns[:j]))
                and np.isfinite(labels).all()
                and labels.max() > 1
                and names_column(rest, options) is not None
            ):
                log.info("Left out an unnamed column of row numbers.")
                table = rest
    return table


def _check_repeats(table: Table, j: int) -> None:
    levels, codes = table.levels(j)
    if (repeated := np.flatnonzero(np.bincount(codes) > 1)).size:
        rows = table.rows[codes == repeated[0]]
        raise table.error(
            f"column {quoted(table.columns[j])} has duplicate names: "
            f"{listing(levels[repeated])} (the first in rows {rows[0]} and {rows[1]}). "
            f"Rename them; if each row is an answer, use {option('layout', 'long')}."
        )


def _note_names(table: Table, j: int, transpose: bool) -> None:
    column = table.columns[j]
    place = f"column {quoted(column)}" if column else "the unnamed first column"
    log.info("The %s' names are in %s.", "items" if transpose else "respondents", place)
    if has_role(column, "item") and not transpose:
        table.warn(
            f"rows were read as respondents, though their names are in {place}; if "
            f"they are items, use {option('transpose', True)}."
        )


def _name_levels(table: Table, j: int) -> tuple[np.ndarray, np.ndarray]:
    if not (named := table.filled[:, j]).all():
        raise table.error(
            f"row {table.rows[named.argmin()]} has no name in column "
            f"{quoted(table.columns[j])}; fill it in, or delete the row."
        )
    return table.levels(j)


def _from_long(table: Table, options: Options, index: pd.Index | None) -> Cells:
    who, what, score = long_columns(table, options)
    who, what = (what, who) if options.transpose else (who, what)
    log.info(
        "Long layout: respondents in column %s, items in %s, responses in %s.",
        *(quoted(table.columns[j]) for j in (who, what, score)),
    )
    respondents, row = _name_levels(table, who)
    items, column = _name_levels(table, what)
    warn_of_look_alikes(respondents, table.columns[who], table.source)
    warn_of_look_alikes(items, table.columns[what], table.source)
    scores = read_scores(table.take(columns=[score]), options)[:, 0]

    def whose(k: int) -> str:
        return f"{quoted(respondents[row[k]])} on item {quoted(items[column[k]])}"

    def locate(k: int) -> tuple[str, str]:
        i = given[k]
        return table.row(i)[score], f"{table.describe(i, score)} (for {whose(i)})"

    given = np.flatnonzero(~np.isnan(scores))
    place = row[given].astype(np.int64) * len(items) + column[given]
    order = np.argsort(place, kind="stable")
    given, again = given[order], np.flatnonzero(np.diff(place[order]) == 0)
    first, second = given[again], given[again + 1]
    if again.size and not options.merge_repeats:
        raise table.error(
            f"rows {table.rows[first[0]]} and {table.rows[second[0]]} both answer for "
            f"{whose(first[0])}, and {again.size:,} row(s) in all repeat a cell. Keep "
            "one row for each respondent and item, for example with their mean."
        )
    if (differ := scores[first] != scores[second]).any():
        k, other = first[differ][0], second[differ][0]
        raise table.error(
            f"respondent {quoted(respondents[row[k]])} has two answers to item "
            f"{quoted(items[column[k]])}: {table.row(k)[score]} in row "
            f"{table.rows[k]} and {table.row(other)[score]} in row "
            f"{table.rows[other]}. Keep one of them."
        )
    if again.size:
        log.info("%d row(s) repeat an answer, which counts once.", again.size)
    given = np.delete(given, again)
    indices = row[given].astype(np.int32), column[given].astype(np.int32)
    cells = Cells(*indices, scores[given], pd.Index(respondents), pd.Index(items))
    return screen(cells, Origin(table.source, locate, None, index is None))[0]

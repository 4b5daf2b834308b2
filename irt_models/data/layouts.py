"""Turn a wide or a long table into cells."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from irt_models.data.cells import DIMS, Cells
from irt_models.data.known import constant_columns, positions
from irt_models.data.levels import read_scores, with_own_levels
from irt_models.data.options import Options, Origin
from irt_models.data.ranges import checked
from irt_models.data.roles import (
    has_role,
    is_long,
    long_columns,
    names_column,
    trials_column,
)
from irt_models.data.screening import screen
from irt_models.data.trials import (
    repeated,
    repeats_as_trials,
    with_trials,
    without_repeats,
)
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
from irt_models.io.values import first_cell, loose_numbers, read_column, read_numbers


def table_cells(table: Table, options: Options, index: pd.Index | None = None) -> Cells:
    """The responses in a table. ``index`` is that of a data frame; a file has none."""
    if options.absent is not None:
        raise table.error(
            f"absent={options.absent!r} is for sparse matrices; leave it out."
        )
    return (long_cells if is_long(table, options) else _from_wide)(
        table, options, index
    )


def _from_wide(table: Table, options: Options, index: pd.Index | None) -> Cells:
    along_rows, along_header = DIMS[:: -1 if options.transpose else 1]
    beside = beside_columns(options, along_rows)
    known = table.take(columns=[*dict.fromkeys(map(table.find, beside))])
    whole = table = _without_row_counters(
        table.without(map(table.find, beside)), options
    )
    chosen = options.respondent
    j = names_column(table, options) if chosen is None else table.find(chosen)
    if j is None:
        log.info("No column holds names; rows are numbered from 0.")
        names = pd.RangeIndex(len(table.rows)) if index is None else index
    else:
        names, table = (
            pd.Index(table.text(j), name=table.columns[j]),
            table.without([j]),
        )
    if not table.columns:
        raise table.error(
            f"there are names but no responses; check {option('separator', ...)}."
        )
    if j is not None and _rows_are_fitted_items(names, table.columns, options):
        log.info("The rows are items of the fit, so each column is a respondent.")
        return _from_wide(whole, replace(options, transpose=True), index)
    items = pd.RangeIndex(len(table.columns))
    items = items if table.columns == list(map(str, items)) else pd.Index(table.columns)
    options = with_own_levels(table, options)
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
    origin = Origin(table.source, locate, along_header, index is None)
    cells, kept = screen(raw, origin, options)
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
    known = known.take(rows=kept[along_rows])
    columns = {n: read_column(known, k, options) for k, n in enumerate(known.columns)}
    data = pd.DataFrame(columns, range(len(known.rows))).set_axis(
        cells.coords[along_rows]
    )
    changes: dict[str, Any] = {f"{along_rows}_data": data}
    return replace(cells, **changes)


def _rows_are_fitted_items(
    rows: pd.Index, columns: list[str], options: Options
) -> bool:
    if options.fitted_items is None or options.transpose:
        return False
    by_row, by_column = (
        (positions(options.fitted_items, pd.Index(names)) >= 0).any()
        for names in (rows, columns)
    )
    return (by_row or has_role(rows.name, "item")) and not by_column


def beside_columns(options: Options, along_rows: str) -> list[Any]:
    """The columns of a wide table that describe its rows."""
    other = DIMS[along_rows == "respondent"]
    if names := options.data_columns(other):
        raise ValueError(
            f"{other}_data is {listing(names)}, which is no file, and a wide table's "
            f"columns can only describe its {along_rows}s; pass a data frame or a file "
            f"with a row for each {other}."
        )
    return options.data_columns(along_rows)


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


def long_cells(table: Table, options: Options, index: pd.Index | None = None) -> Cells:
    """The responses in a table with a row for each answer."""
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
    answers = table.take(columns=[score])
    options = with_own_levels(answers, options)
    scores = read_scores(answers, options)[:, 0]
    given = np.flatnonzero(~np.isnan(scores))
    given = given[np.lexsort((column[given], row[given]))]
    cells = Cells(
        row[given].astype(np.int32),
        column[given].astype(np.int32),
        scores[given],
        pd.Index(respondents, name=table.columns[who]),
        pd.Index(items, name=table.columns[what]),
    )
    named = options.trials_column
    counts = table.find(named) if named else trials_column(table, score, options)
    if counts is not None:
        log.info("The trials are in column %s.", quoted(table.columns[counts]))
        trials, is_text = read_numbers(
            table.take(columns=[counts]), replace(options, missing=())
        )
        trials[is_text] = np.inf
        cells = replace(cells, trials=trials[given, 0])

    def place(k: int) -> str:
        return f"{table.row(given[k])[score]} in row {table.rows[given[k]]}"

    def locate(k: int) -> tuple[str, str]:
        i = given[k]
        whose = f"{quoted(respondents[row[i]])} on item {quoted(items[column[i]])}"
        if counts is not None:
            count, name = table.row(i)[counts], table.columns[counts]
            whose += f", with {quoted(count)} in {quoted(name)}"
        return table.row(i)[score], f"{table.describe(i, score)} (for {whose})"

    origin = Origin(table.source, locate, None, index is None)
    if options.trials is False:
        once = without_repeats(cells, table.source, place)
        cells, given = cells.take(once), given[once]
    if repeated(cells).size:
        # Each row is checked by itself, and those with no trial at all drop out.
        cells = with_trials(cells, options.trials)
        tried = slice(None) if cells.trials is None else cells.trials != 0
        cells, given = checked(cells, origin, options), given[tried]
        cells = repeats_as_trials(cells, options, table.source, place)
    else:
        cells = screen(cells, origin, options)[0]
    if options.for_matrix:
        return cells
    rest = table.without(j for j in (who, what, score, counts) if j is not None)
    # A summary's rows need say nothing of the respondent or item.
    i, j = (
        cells.respondents.get_indexer(respondents)[row],
        cells.items.get_indexer(items)[column],
    )
    if not (stay := (i >= 0) & (j >= 0)).all():
        rest, i, j = rest.take(rows=stay), i[stay], j[stay]
    return replace(
        cells,
        respondent_data=constant_columns(
            rest, i, cells.respondents, "respondent", options
        ),
        item_data=constant_columns(rest, j, cells.items, "item", options),
    )

"""Find the answers and the names in a wide or a long table."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from irt_models.data.cells import DIMS, Cells
from irt_models.data.draft import Draft, owners
from irt_models.data.known import constant_columns
from irt_models.data.levels import read_scores, with_own_levels
from irt_models.data.options import Options, is_among
from irt_models.data.roles import (
    described_columns,
    has_own_names,
    has_role,
    long_columns,
    n_distinct,
    names_column,
)
from irt_models.data.screening import screen
from irt_models.exceptions import DataWarning, warn
from irt_models.io import (
    as_texts,
    describe_cell,
    find_column,
    is_unnamed,
    listing,
    log,
    loose_numbers,
    option,
    quoted,
    read_column,
    read_numbers,
    table_error,
    text_levels,
    without_columns,
)

_FOOTER = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?")


def wide_draft(table: pd.DataFrame, options: Options) -> Draft:
    """The responses in a table with a row for each respondent, or for each item."""
    along_rows, along_header = DIMS[:: -1 if options.transpose else 1]
    if names := options.data_columns(along_header):
        raise table_error(
            table,
            f"{along_header}_data is {listing(names)}, which is no file, and a wide "
            f"table's columns can only describe its {along_rows}s; pass a data frame "
            f"or a file with a row for each {along_header}.",
        )
    beside = described_columns(table, along_rows, options)
    rows, answers = row_names(without_columns(table, beside), options)
    if not answers.shape[1]:
        advice = f"check {option('separator', ...)}"
        raise table_error(table, f"there are names but no responses; {advice}.")
    in_index = has_own_names(table)
    if rows.name is not None and not in_index:
        _check_unique(table, rows, options)
    if has_role(rows.name, "item") and not (options.transpose or options.respondent):
        raise table_error(
            table,
            f"the rows are named by {quoted(rows.name)}. If they are items, say "
            f"{option('transpose', True)}; if respondents, "
            f"{option('respondent', rows.name)}.",
        )
    draft, kept = grid_draft(answers, rows, options)
    # Only now, since a summary needs no name.
    if rows.name is not None and not in_index:
        _check_named(table, (rows == "") & kept[along_rows], rows.name)
        place = f"column {quoted(rows.name)}" if rows.name else "the first column"
        log.info("The %ss' names are in %s.", along_rows, place)
    if (unnamed := (answers.columns == "") & kept[along_header]).any():
        raise table_error(
            table,
            f"a column has no name ({describe_cell(answers, 0, unnamed.argmax())}); "
            f"name it, or correct {option('header_row', ...)}.",
        )
    known = table.iloc[kept[along_rows], beside]
    columns = {str(n): read_column(c, options).array for n, c in known.items()}
    data = pd.DataFrame(columns, draft.cells.coords[along_rows])
    return draft.with_cells(**{f"{along_rows}_data": data})


def grid_draft(
    answers: pd.DataFrame, rows: pd.Index, options: Options, is_table: bool = True
) -> tuple[Draft, dict[str, np.ndarray]]:
    """Screened cells of a frame that holds only answers, and which names remain."""
    header = answers.columns.infer_objects()
    if is_table and header.tolist() == [*map(str, range(len(header)))]:
        header = pd.RangeIndex(len(header))
    options = with_own_levels(answers, options)
    values, step = read_scores(answers, options), -1 if options.transpose else 1
    cells = Cells.from_grid(values.T if step < 0 else values, *(rows, header)[::step])

    def locate(k: int) -> tuple[str, str]:
        i, j = (cells.respondent_index[k], cells.item_index[k])[::step]
        is_plain = rows.name is None or has_own_names(answers)
        owner = "" if is_plain else f" (for {quoted(rows[i])})"
        word = as_texts(answers.iloc[[i], j])[0]
        shown = quoted(word) if isinstance(answers.iat[i, j], str) else word
        place = f"row {quoted(answers.index[i])}, column {quoted(answers.columns[j])}"
        return word, f"{shown} in {place}{owner}"

    source, along_header = answers.attrs["source"], DIMS[::step][1]
    return screen(Draft(cells, source, locate, along_header, is_table), options)


def row_names(table: pd.DataFrame, options: Options) -> tuple[pd.Index, pd.DataFrame]:
    """The names of a wide table's rows, and its other columns."""
    j: int | None
    if options.respondent is not None:
        table = _without_row_counters(table, options)
        j = find_column(table, options.respondent)
    elif has_own_names(table):
        return table.index, table
    else:
        table = _without_row_counters(table, options)
        j = names_column(table, options)
    if j is None:
        is_file = not table.attrs.get("is_frame")
        return (pd.RangeIndex(len(table)) if is_file else table.index), table
    names = pd.Index(as_texts(table.iloc[:, j]), name=table.columns[j])
    return names, without_columns(table, [j])


def _without_row_counters(table: pd.DataFrame, options: Options) -> pd.DataFrame:
    """Drop the unnamed index that pandas and R write, unless it is the only name."""
    unnamed = [is_unnamed(str(name)) for name in table.columns.tolist()]
    for j in reversed(np.flatnonzero(unnamed) if table.shape[1] > 1 else []):
        labels, rest = loose_numbers(table.iloc[:, j]), without_columns(table, [j])
        if np.array_equal(labels, np.arange(len(labels))) or (
            all(unnamed[:j])
            and np.isfinite(labels).all()
            and labels.max() > 1
            and names_column(rest, options) is not None
        ):
            log.info("Left out an unnamed column of row numbers.")
            table = rest
    return table


def _check_unique(table: pd.DataFrame, names: pd.Index, options: Options) -> None:
    """A long table has repeats, and they say more than its values."""
    again = names.duplicated() & (names != "") & ~is_among(names, options.ignore)
    if again.any():
        rows = table.index[names == names[again][0]]
        raise table_error(
            table,
            f"column {quoted(names.name)} has duplicate names: "
            f"{listing(names[again].unique())} (the first in rows {rows[0]} and "
            f"{rows[1]}). Rename them; if each row is an answer, use "
            f"{option('layout', 'long')}; if they are options chosen, give "
            f"{option('key', ...)}.",
        )


def _check_named(table: pd.DataFrame, is_blank: np.ndarray, column: object) -> None:
    if is_blank.any():
        raise table_error(
            table,
            f"row {table.index[is_blank.argmax()]} has no name in column "
            f"{quoted(column)}; fill it in, or delete the row.",
        )


def long_draft(table: pd.DataFrame, options: Options) -> Draft:
    chosen = long_columns(table, options)
    said = (f"{role} in {quoted(table.columns[j])}" for role, j in chosen.items())
    log.info("Long layout: %s.", ", ".join(said))
    table = _without_footer(table, [chosen[dim] for dim in DIMS if dim in chosen])
    names, owner = [], []
    for role in DIMS[:: -1 if options.transpose else 1]:
        if role in chosen:
            levels, codes = text_levels(column := table.iloc[:, chosen[role]])
            _check_named(table, (levels == "")[codes], column.name)
            names.append(pd.Index(levels, name=column.name))
        else:
            names.append(pd.Index([table.attrs["owner"][role]]))
            codes = np.zeros(len(table))
        owner.append(codes.astype(np.int32))
    answers = table.iloc[:, [chosen["response"]]]
    options = with_own_levels(answers, options)
    scores = read_scores(answers, options)[:, 0]
    given = np.flatnonzero(~np.isnan(scores))
    given = given[np.lexsort((owner[1][given], owner[0][given]))]
    cells = Cells(owner[0][given], owner[1][given], scores[given], *names)
    if (counts := chosen.get("trials")) is not None:
        trials, is_text = read_numbers(
            table.iloc[:, counts], replace(options, missing=())
        )
        cells = replace(cells, trials=np.where(is_text, np.inf, trials)[given])
    rest = without_columns(table, chosen.values())

    def locate(k: int) -> tuple[str, str]:
        whose, i = owners(cells, k), given[k]
        if counts is not None:
            count = as_texts(table.iloc[[i], counts])[0]
            whose += f", with {quoted(count)} in {quoted(table.columns[counts])}"
        word = as_texts(answers.iloc[[i], 0])[0]
        return word, f"{describe_cell(answers, i)} (for {whose})"

    def repeat_key() -> str | None:
        others = {str(name): text_levels(c)[1] for name, c in rest.items() if name}
        keys = [n for n, c in others.items() if n_distinct(*owner, c) == len(table)]
        keys = [name for name in keys if others[name].max() < len(table) / 2]
        return min(keys, key=lambda name: others[name].max(), default=None)

    source = table.attrs["source"]
    draft, kept = screen(Draft(cells, source, locate, repeat_key=repeat_key), options)
    # A summary's rows need say nothing of the respondent or item.
    stay = kept["respondent"][owner[0]] & kept["item"][owner[1]]
    known = rest if stay.all() else rest[stay]
    return draft.with_cells(
        **{
            f"{dim}_data": constant_columns(known, codes[stay], labels, dim, options)
            for dim, codes, labels in zip(DIMS, owner, names, strict=True)
        }
    )


def _without_footer(table: pd.DataFrame, name_columns: list[int]) -> pd.DataFrame:
    """Drop the last rows that say "Total" and name no cell."""
    label = "".join(labels := as_texts(table.iloc[-1:, name_columns])[0])
    if len(table) < 2 or "" not in labels or not _FOOTER.fullmatch(label):
        return table
    place = f"{table.attrs['source']}: left out row {table.index[-1]}"
    warn(f"{place} ({label!r}), which is no answer.", DataWarning)
    return _without_footer(table.iloc[:-1], name_columns)

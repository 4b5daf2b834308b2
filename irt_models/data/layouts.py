"""Turn a wide or a long table into cells."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irt_models.data.cells import Cells
from irt_models.exceptions import check_choice
from irt_models.io.header import is_total, is_unnamed
from irt_models.io.table import (
    Table,
    TableOptions,
    listing,
    log,
    option,
    quoted,
    warn_of_look_alikes,
)
from irt_models.io.values import first_cell, is_missing, loose_numbers, read_numbers

# Column names that give away a column's role. The first of each role are the
# package's own and the Item Response Warehouse's; they beat the others.
_SUFFIX = r"s?([ _.]?(id|name))?"
_WHO = (
    "respondent|subject|person|participant|student|examinee|user|model|classifier|agent"
)
_ROLES = {
    "respondent": ("respondent|id", rf"({_WHO}){_SUFFIX}|name|index|#"),
    "item": ("item", rf"(item|question|task|problem|sample){_SUFFIX}"),
    "response": ("response|resp", r"(is_)?correct|score|answer|outcome|result|value"),
}
_IDENTIFIER = re.compile(r"respondent|.*id", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class Options(TableOptions):
    """What the user says about responses; see `read_responses`."""

    layout: str = "auto"
    respondent: str | None = None
    item: str | None = None
    response: str | None = None
    transpose: bool = False
    absent: str | None = None
    # The released functions count a repeated row once. To `as_cells` it is an error.
    merge_repeats: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("layout", self.layout, ("auto", "wide", "long"))
        if self.layout == "wide" and (self.item or self.response):
            raise ValueError(
                "Only a long table has an item and a response column; leave them out, "
                f"or use {option('layout', 'long')}."
            )

    @property
    def named(self) -> dict[str, str]:
        """The column that the user chose for each role."""
        return {r: name for r in _ROLES if (name := getattr(self, r)) is not None}


def has_role(column: Any, role: str) -> bool:
    """Whether a column's name says that it holds respondents, items or responses."""
    return re.fullmatch("|".join(_ROLES[role]), str(column), re.IGNORECASE) is not None


def holds_names(column: Any) -> bool:
    """Whether a column's name says that it labels the rows of a wide table."""
    is_called = has_role(column, "respondent") or has_role(column, "item")
    return is_called or is_unnamed(str(column))


def is_header(cells: list[str], options: Options, source: str) -> bool:
    """Whether the first row of a response table holds names and not responses."""
    answers = _could_be_responses(np.array(cells, dtype=object), options)
    if not answers[1:].all() or (cells[0] and holds_names(cells[0])):
        return True
    if len(cells) == 1 and not answers[0]:
        return True
    # pandas calls two columns 0 and 1, and continuous scores could be names.
    numbered = cells in (["0", "1"], ["", "0", "1"], ["", "0"])
    if numbered or (not answers[0] and len(set(cells)) == len(cells)):
        raise ValueError(
            f"{source}: the first row ({listing(cells)}) may be a header or responses; "
            f"say which with {option('header_row', 1)} or {option('header_row', 0)}."
        )
    return False


def table_cells(table: Table, options: Options) -> Cells:
    """The responses in a table, whose names are not yet checked."""
    if options.absent is not None:
        raise table.error(
            f"absent={options.absent!r} is for sparse matrices; leave it out."
        )
    is_long = options.layout == "long" or bool(options.item or options.response)
    if options.layout == "auto" and not is_long:
        who, what, score = (_columns_for(table, role) for role in _ROLES)
        only_a_third_column = len(who) == len(what) == 1 and len(table.columns) == 3
        is_long = bool(what and score) or only_a_third_column
    return (_from_long if is_long else _from_wide)(table, options)


def _columns_for(table: Table, role: str) -> list[int]:
    """The columns whose names fit a role best."""
    for pattern in _ROLES[role]:
        fits = re.compile(pattern, re.IGNORECASE).fullmatch
        if found := [j for j, name in enumerate(table.columns) if fits(name)]:
            return found
    return []


def _could_be_responses(words: np.ndarray, options: Options) -> np.ndarray:
    values = loose_numbers(words)
    return ((values >= 0) & (values <= 1)) | is_missing(words, options.missing)


def _from_wide(table: Table, options: Options) -> Cells:
    table = _without_row_counters(table, options)
    chosen = options.respondent
    j = _names_column(table, options) if chosen is None else table.find(chosen)
    names = pd.RangeIndex(len(table.rows))
    if j is None:
        log.info("No column holds names; rows are numbered from 0.")
    else:
        names, table = _row_names(table, j, options.transpose), table.without([j])
    if not table.columns:
        raise table.error(
            f"there are names but no responses; check {option('separator', ...)}."
        )
    if "" in table.columns:
        example = first_cell(table.filled & (np.array(table.columns) == ""))
        raise table.error(
            f"a column has no name ({table.describe(*example)}); name it, or correct "
            f"{option('header_row', ...)}."
        )
    while len(table.columns) > 2 and is_total(
        last := table.columns[-1], table.words, table.codes.T
    ):
        table.warn(f"left out the last column ({last!r}), which sums up the others.")
        table = table.take(columns=slice(-1))
    values = read_scores(
        table, options, None if j is None else lambda i: quoted(names[i])
    )
    items = pd.RangeIndex(len(table.columns))
    items = items if table.columns == list(map(str, items)) else pd.Index(table.columns)
    if options.transpose:
        return Cells.from_grid(values.T, items, names)
    return Cells.from_grid(values, names, items)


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
                and _names_column(rest, options) is not None
            ):
                log.info("Left out an unnamed column of row numbers.")
                table = rest
    return table


def _names_column(table: Table, options: Options) -> int | None:
    """The column of names: one that is called so, or a first that cannot be an item."""
    called = [j for j, name in enumerate(table.columns) if has_role(name, "respondent")]
    for j in dict.fromkeys([0, *called] if table.columns else []):
        levels, codes = table.levels(j)
        valid = _could_be_responses(levels, options)
        if holds_names(name := table.columns[j]):
            # An item may be called "name" or "sample", though hardly "id".
            is_empty = not table.filled[:, j].any()
            is_sure = _IDENTIFIER.fullmatch(name) or is_unnamed(name)
            if is_sure or is_empty or not valid.all():
                return j
        elif not called:
            numbers = loose_numbers(levels)[codes]
            if (np.isnan(numbers) & ~valid[codes]).mean() > 0.5 or _are_ids(numbers):
                return j
    return None


def _are_ids(numbers: np.ndarray) -> bool:
    """Whether numbers identify rows. A stray 99 must not turn an item into names."""
    distinct = np.unique(numbers[(numbers >= 0) & (numbers == numbers.round())])
    if len(distinct) < len(numbers):
        return False
    return len(numbers) >= 6 or (len(numbers) >= 3 and (np.diff(distinct) == 1).all())


def _row_names(table: Table, j: int, transpose: bool) -> pd.Index:
    (levels, codes), column = _name_levels(table, j), table.columns[j]
    if (repeated := np.flatnonzero(np.bincount(codes) > 1)).size:
        rows = table.rows[codes == repeated[0]]
        raise table.error(
            f"column {quoted(column)} has duplicate names: "
            f"{listing(levels[repeated])} (the first in rows {rows[0]} and {rows[1]}). "
            f"Rename them; if each row is an answer, use {option('layout', 'long')}."
        )
    place = f"column {quoted(column)}" if column else "the unnamed first column"
    log.info("The %s' names are in %s.", "items" if transpose else "respondents", place)
    if has_role(column, "item") and not transpose:
        table.warn(
            f"rows were read as respondents, though their names are in {place}; if "
            f"they are items, use {option('transpose', True)}."
        )
    return pd.Index(levels)


def _name_levels(table: Table, j: int) -> tuple[np.ndarray, np.ndarray]:
    if not (named := table.filled[:, j]).all():
        raise table.error(
            f"row {table.rows[named.argmin()]} has no name in column "
            f"{quoted(table.columns[j])}; fill it in, or delete the row."
        )
    return table.levels(j)


def _from_long(table: Table, options: Options) -> Cells:
    who, what, score = _long_columns(table, options)
    if options.transpose:
        who, what = what, who
    log.info(
        "Long layout: respondents in column %s, items in %s, responses in %s.",
        *(quoted(table.columns[j]) for j in (who, what, score)),
    )
    respondents, row = _name_levels(table, who)
    items, column = _name_levels(table, what)
    warn_of_look_alikes(respondents, table.columns[who], table.source)
    warn_of_look_alikes(items, table.columns[what], table.source)

    def whose(k: int) -> str:
        return f"{quoted(respondents[row[k]])} on item {quoted(items[column[k]])}"

    scores = read_scores(table.take(columns=[score]), options, whose)[:, 0]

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
            f"{quoted(items[column[k]])}: {scores[k]:g} in row {table.rows[k]} and "
            f"{scores[other]:g} in row {table.rows[other]}. Keep one of them."
        )
    if again.size:
        log.info("%d row(s) repeat an answer, which counts once.", again.size)
    indices = row.astype(np.int32), column.astype(np.int32)
    cells = Cells(*indices, scores, pd.Index(respondents), pd.Index(items))
    return cells.take(np.delete(given, again))


def _long_columns(table: Table, options: Options) -> list[int]:
    """The positions of the respondent, item and response columns."""
    chosen = {role: table.find(name) for role, name in options.named.items()}
    if len(set(chosen.values())) < len(chosen):
        raise table.error("respondent, item and response must be different columns.")
    for role in _ROLES:
        if role not in chosen:
            found = [j for j in _columns_for(table, role) if j not in chosen.values()]
            if len(found) == 1:
                chosen[role] = found[0]
    # Three columns leave no choice, or only that of the usual order.
    spare = [
        j
        for j, name in enumerate(table.columns)
        if j not in chosen.values() and not is_unnamed(name)
    ]
    open_roles = [role for role in _ROLES if role not in chosen]
    if open_roles and len(spare) != len(open_roles):
        raise table.error(
            f"cannot tell which of {listing(table.columns)} is the {open_roles[0]} "
            f"column; name it with {option(open_roles[0], ...)}."
        )
    chosen.update(zip(open_roles, spare, strict=False))
    return [chosen[role] for role in _ROLES]


def read_scores(
    table: Table, options: Options, whose: Callable[[int], str] | None = None
) -> np.ndarray:
    """Every cell as a number in [0, 1], or NaN. ``whose`` names a row in an error."""
    numbers = read_numbers(table, options)
    bad = numbers.is_text | (numbers.values < 0) | (numbers.values > 1)
    if not bad.any():
        return numbers.values
    i, j = first_cell(bad)
    owner = f" (for {whose(i)})" if whose else ""
    others = f", nor are {n:,} other cell(s)" if (n := bad.sum() - 1) else ""
    word = table.row(i)[j]
    advice = f"If it means 'not answered', use {option('missing', word)}."
    if min(bad.shape) > 1 and bad[:, j].sum() > table.filled[:, j].sum() / 2:
        column = table.columns[j]
        advice = (
            f"If the column is not an item, use {option('ignore', column)}, or for "
            f"names {option('respondent', column)}. {advice}"
        )
    raise table.error(
        f"{table.describe(i, j)}{owner} is not a response from 0 to 1{others}. {advice}"
    )

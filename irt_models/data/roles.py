"""A table's layout, and which column is which.

The user's options decide, and then the columns' names. Where the contents contradict a
name, the reader asks.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from irt_models.data.cells import DIMS
from irt_models.data.levels import are_words, level_codes
from irt_models.data.options import Options
from irt_models.io import (
    as_text,
    distinct,
    find_column,
    is_filled,
    is_missing,
    is_unnamed,
    listing,
    loose_numbers,
    match_columns,
    option,
    quoted,
    table_error,
    text_levels,
    without_columns,
)

# Column names that give away a column's role. The first of each role are the
# package's own and the Item Response Warehouse's; they beat the others.
_SUFFIX = r"s?([ _.]?(id|name))?"
_WHO = (
    "respondent|subject|person|participant|student|examinee|user|model|classifier|agent"
)
_SUCCESSES = r"(n_|num_)?successes"
_ROLES = {
    "respondent": ("respondent|id", rf"({_WHO}){_SUFFIX}|name|index|#"),
    "item": ("item", rf"(item|question|task|problem|sample){_SUFFIX}"),
    "response": (
        "response|resp",
        r"(is_)?correct|score|answer|outcome|result|value",
        _SUCCESSES,
    ),
    "trials": (r"(n_|num_)?trials",),
}
_LONG = (*DIMS, "response")
# An item may be called "name" or "sample", though hardly this.
_IDENTIFIER = re.compile(r"respondent|.*id", re.IGNORECASE)
# Such a column may hold the option that was picked, and not whether it was right.
_CHOICE = re.compile(r"response|answer|value", re.IGNORECASE)
_OPTION = re.compile(r"[A-Za-z]|\d(\.0)?")


def has_role(column: Any, role: str) -> bool:
    """Whether a column's name says that it holds respondents, items or responses."""
    return re.fullmatch("|".join(_ROLES[role]), str(column), re.IGNORECASE) is not None


def columns_for(table: pd.DataFrame, role: str) -> list[int]:
    names = [*map(str, table.columns.tolist())]
    for pattern in _ROLES[role]:
        fits = re.compile(pattern, re.IGNORECASE).fullmatch
        if found := [j for j, name in enumerate(names) if fits(name)]:
            return found
    return []


def described_columns(table: pd.DataFrame, dim: str, options: Options) -> list[int]:
    """The columns that the user, or a structure, calls data of respondents or items."""
    given = [find_column(table, name) for name in options.data_columns(dim)]
    for name in options.covariates.get(dim, ()):
        given += match_columns(table, name)
    return [*dict.fromkeys(given)]


def has_own_names(table: pd.DataFrame) -> bool:
    """Whether a data frame's index does more than number its rows."""
    return table.index.name is not None or table.index.dtype.kind not in "iu"


def _holds_names(column: Any) -> bool:
    return any(has_role(column, dim) for dim in DIMS) or is_unnamed(str(column))


def is_header(cells: list[str], options: Options, source: str) -> bool:
    """Whether the first row of a response table holds names and not responses."""
    numbers = loose_numbers(cells)
    # Rising numbers only count the columns.
    is_rising = (np.diff(numbers[~np.isnan(numbers)]) > 0).all()
    ratings = np.isin(numbers, range(2, 11))
    answers = _could_be_scores(cells, options) | (ratings & ~is_rising)
    # Names do not repeat, as the letters of options do.
    if len(set(cells)) < len(cells) and all(
        map(_OPTION.fullmatch, filter(None, cells[1:]))
    ):
        answers |= np.array([bool(_OPTION.fullmatch(cell)) for cell in cells])
    if not answers[1:].all() or (cells[0] and _holds_names(cells[0])):
        return True
    if len(cells) == 1 and not answers[0]:
        return True
    # pandas calls two columns 0 and 1, and continuous scores could be names.
    numbered = cells in (["0", "1"], ["", "0", "1"], ["", "0"])
    may_name = ratings.any() or ~answers[0] or options.key is not None
    if numbered or (len(set(cells)) == len(cells) and may_name):
        raise ValueError(
            f"{source}: the first row ({listing(cells)}) may be a header or responses; "
            f"say which with {option('header_row', 1)} or {option('header_row', 0)}."
        )
    return False


def names_column(table: pd.DataFrame, options: Options) -> int | None:
    """A wide table's names: a column called so, or a first that is unlike answers."""
    called = [j for j, name in enumerate(table.columns) if has_role(name, "respondent")]
    for j in dict.fromkeys([0, *called] if table.shape[1] else []):
        name, column = table.columns[j], table.iloc[:, j]
        if _holds_names(name) and (_IDENTIFIER.fullmatch(name) or is_unnamed(name)):
            return j
        if not isinstance(name, str) or options.keeps([name])[0]:
            continue
        if _holds_names(name):
            if not is_filled(column).any() or not _scored(column, options):
                return j
        elif not called and _starts_with_names(table, options):
            return j
    return None


def _starts_with_names(table: pd.DataFrame, options: Options) -> bool:
    first, others = table.iloc[:, 0], without_columns(table.iloc[:200], [0])
    if options.key is not None and first.duplicated().mean() > 0.1:
        return False
    numbers = loose_numbers(first)
    if (np.isnan(numbers) & ~_could_be_scores(first, options)).mean() > 0.5:
        return first.isin(distinct(others)[0]).mean() < 0.5  # options such as A to E
    if np.isnan(numbers).sum() <= 3:  # the labels of summary rows
        numbers = numbers[~np.isnan(numbers)]
    ids = np.unique(numbers[(numbers >= 0) & (numbers == numbers.round())])
    is_run = len(ids) >= 3 and ids[-1] - ids[0] == len(ids) - 1
    # A stray 99 must not turn an item into names.
    if len(ids) < len(numbers) or not (is_run or len(ids) >= 6):
        return False
    tops = np.nan_to_num(loose_numbers(others)).max(axis=0, initial=0)
    top = options.maximum or (np.median(tops) if tops.size else 0)
    if top <= 1 or ids[-1] > max(top + 1, 1.5 * top * (top > 12)):
        return True
    if is_run and len(ids) < 8 and (np.diff(numbers) == 1).all():
        name = table.columns[0]
        raise table_error(
            table,
            f"column {quoted(name)} counts up, and may number the rows or hold "
            f"answers; say {option('respondent', name)} or {option('keep', name)}.",
        )
    return bool(is_run and len(ids) >= 8)


def is_long(table: pd.DataFrame, options: Options) -> bool:
    said = options.item or options.response or options.trials_column
    if said or options.layout != "auto":
        return options.layout != "wide"
    who, what, score = (columns_for(table, role) for role in _LONG)
    is_triple = len(who) == len(what) == 1 and table.shape[1] == 3
    if not ((what and score) or is_triple) or has_own_names(table):
        return False
    # Items may be called "task" and "result". Then they hold scores, not names, and
    # no respondent comes twice.
    if len(table) < 3 or not all(_scored(table.iloc[:, j], options) for j in what):
        return True
    for j, (name, column) in enumerate(table.items()):
        may_name = j in who or name == options.respondent
        if (may_name or not _scored(column, options)) and column.duplicated().any():
            return True
    raise table_error(
        table,
        f"column {quoted(table.columns[what[0]])} is named as a long table's items "
        f"are, but holds scores. If each column is an item, say "
        f"{option('layout', 'wide')}; if each row is an answer, "
        f"{option('layout', 'long')}.",
    )


def long_columns(table: pd.DataFrame, options: Options) -> dict[str, int]:
    """The position of each role's column, except that of the table's owner."""
    named = options.named | ({"trials": n} if (n := options.trials_column) else {})
    chosen = {role: find_column(table, name) for role, name in named.items()}
    if len(set(chosen.values())) < len(chosen):
        raise table_error(table, f"{listing(named)} must be different columns.")
    taken = [j for dim in DIMS for j in described_columns(table, dim, options)]
    roles = [role for role in _LONG if role not in table.attrs.get("owner", {})]

    def spare() -> list[int]:
        named = (j for j, c in enumerate(table.columns) if not is_unnamed(str(c)))
        return [j for j in named if j not in (*chosen.values(), *taken)]

    for role in roles:
        found = [j for j in columns_for(table, role) if j in spare()]
        if role not in chosen and len(found) == 1:
            chosen[role] = found[0]
    if "trials" not in chosen and options.trials is None and options.levels is None:
        called = [j for j in columns_for(table, "trials") if j in spare()]
        if len(called) == 1 and _are_counts(table, chosen.get("response")):
            chosen["trials"] = called[0]
    # Three columns leave no choice, or only that of the usual order.
    open_roles = [role for role in roles if role not in chosen]
    if open_roles and len(spare()) != len(open_roles):
        raise table_error(
            table,
            f"cannot tell which of {listing(table.columns)} is the {open_roles[0]} "
            f"column; name it with {option(open_roles[0], ...)}, or if each column is "
            f"an item, use {option('layout', 'wide')}.",
        )
    chosen.update(zip(open_roles, spare(), strict=False))
    if spare():
        codes = {d: _codes(table, chosen[d]) for d in DIMS if d in chosen}
        for dim in codes if len(codes) == 2 else ():
            if dim not in named:
                _check_no_counter(table, dim, chosen[dim], codes, spare())
        if options.response is None and options.levels is None:
            _check_no_rival(table, chosen["response"], codes, spare(), options)
    return chosen


def _are_counts(table: pd.DataFrame, j: int | None) -> bool:
    return j is not None and bool(
        re.fullmatch(_SUCCESSES, str(table.columns[j]), re.IGNORECASE)
        or (loose_numbers(table.iloc[:, j]) > 1).any()
    )


def _check_no_counter(
    table: pd.DataFrame, dim: str, j: int, codes: dict[str, Any], spare: list[int]
) -> None:
    """Ask if column j has one answer to a name, as a row number does."""
    own, other = codes[dim], codes[DIMS[dim == "respondent"]]
    if not 1 < n_distinct(other) < len(table) or varies(other, own):
        return
    if crossed := [table.columns[k] for k in spare if varies(other, _codes(table, k))]:
        raise table_error(
            table,
            f"each name in column {quoted(table.columns[j])} has one answer, so it may "
            f"only number the rows. Say whether it or one of {listing(crossed)} names "
            f"the {dim}s, as in {option(dim, crossed[0])}.",
        )


def _check_no_rival(
    table: pd.DataFrame, j: int, codes: dict[str, Any], spare: list[int], opts: Options
) -> None:
    """Ask if a column beside the responses holds other scores."""
    names, may_be_choices = table.columns, _CHOICE.fullmatch(str(table.columns[j]))
    for k in spare:
        is_called = has_role(names[k], "response")
        if not (is_called or may_be_choices) or not _scored(table.iloc[:, k], opts):
            continue
        own, scores = (loose_numbers(table.iloc[:, c]) for c in (j, k))
        known = ~np.isnan(scores)
        if (own == scores)[known].all():
            continue
        # What is constant for a respondent or an item describes them.
        if is_called or (
            np.isin(scores[known], (0, 1)).all()
            and all(varies(_codes(table, k), owner) for owner in codes.values())
        ):
            raise table_error(
                table,
                f"the responses could be in {listing(names[[j, k]])}; say which holds "
                f"the scores, as in {option('response', names[k])}.",
            )


def n_distinct(*codes: np.ndarray) -> int:
    """How many different values some codes have, or how many combinations."""
    keys = np.zeros(len(codes[0]), dtype=np.int64)
    for part in codes:
        keys = pd.factorize(keys * (part.max() + 1) + part)[0]
    return int(keys.max()) + 1


def varies(codes: np.ndarray, owner: np.ndarray) -> bool:
    return n_distinct(owner, codes) > owner.max() + 1


def _codes(table: pd.DataFrame, j: int) -> np.ndarray:
    return text_levels(table.iloc[:, j])[1]


def _scored(column: pd.Series, options: Options) -> bool:
    """Whether a whole column could be scores. Most that cannot show it at once."""
    return all(_could_be_scores(part, options).all() for part in (column[:9], column))


def _could_be_scores(data: Any, options: Options) -> np.ndarray:
    words, codes = distinct(data)
    values = loose_numbers(words)
    if are_words(options.levels):
        values[np.isfinite(level_codes(words, options.levels))] = 0
    if options.key is not None:
        values[[bool(_OPTION.fullmatch(as_text(word))) for word in words]] = 0
    return (((values >= 0) & (values <= 1)) | is_missing(words, options.missing))[codes]

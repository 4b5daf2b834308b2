"""A table's layout, and which column is which: by names, checked on the data."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import pandas as pd

from irt_models.data.levels import has_word_levels, level_codes
from irt_models.data.options import Options
from irt_models.io.header import is_unnamed
from irt_models.io.table import Table, listing, option, quoted
from irt_models.io.values import is_missing, loose_numbers

# Column names that give away a column's role. The first of each role are the
# package's own and the Item Response Warehouse's; they beat the others.
_SUFFIX = r"s?([ _.]?(id|name))?"
_WHO = (
    "respondent|subject|person|participant|student|examinee|user|model|classifier|agent"
)
_SUCCESSES = r"(n_|num_)?successes"
_TRIALS = r"(n_|num_)?trials"
_ROLES = {
    "respondent": ("respondent|id", rf"({_WHO}){_SUFFIX}|name|index|#"),
    "item": ("item", rf"(item|question|task|problem|sample){_SUFFIX}"),
    "response": (
        "response|resp",
        r"(is_)?correct|score|answer|outcome|result|value",
        _SUCCESSES,
    ),
}
_IDENTIFIER = re.compile(r"respondent|.*id", re.IGNORECASE)

# These may hold the option that was picked, and these say whether it was right.
_CHOICE = re.compile(r"response|answer|value", re.IGNORECASE)
_CORRECT = re.compile(r"(is_)?correct|score", re.IGNORECASE)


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
    if options.takes_whole_numbers and not answers.all():
        answers |= _small_numbers(cells)
    if not answers[1:].all() or (cells[0] and holds_names(cells[0])):
        return True
    if len(cells) == 1 and not answers[0]:
        return True
    # pandas calls two columns 0 and 1, and continuous scores could be names.
    numbered = cells in (["0", "1"], ["", "0", "1"], ["", "0"])
    numbered |= len(set(cells)) == len(cells) > 1 and any(_small_numbers(cells))
    if numbered or (not answers[0] and len(set(cells)) == len(cells)):
        raise ValueError(
            f"{source}: the first row ({listing(cells)}) may be a header or responses; "
            f"say which with {option('header_row', 1)} or {option('header_row', 0)}."
        )
    return False


def _small_numbers(cells: list[str]) -> np.ndarray:
    """Which cells could be ratings above 1, unless they just number the columns."""
    numbers = loose_numbers(cells)
    is_rising = (np.diff(numbers[~np.isnan(numbers)]) > 0).all()
    return np.isin(numbers, range(2, 11)) & ~is_rising


def names_column(table: Table, options: Options) -> int | None:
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
            if (np.isnan(numbers) & ~valid[codes]).mean() > 0.5 or (
                _are_ids(numbers) and not _are_ratings(numbers, table, options)
            ):
                return j
    return None


def _are_ids(numbers: np.ndarray) -> bool:
    """Whether numbers identify rows. A stray 99 must not turn an item into names."""
    if 0 < np.isnan(numbers).sum() <= 3:  # the labels of summary rows
        numbers = numbers[~np.isnan(numbers)]
    distinct = np.unique(numbers[(numbers >= 0) & (numbers == numbers.round())])
    if len(distinct) < len(numbers):
        return False
    return len(numbers) >= 6 or (len(numbers) >= 3 and (np.diff(distinct) == 1).all())


def _are_ratings(first: np.ndarray, table: Table, options: Options) -> bool:
    """Whether the first column's numbers are like the others', and do not count up."""
    counts_up = (np.diff(first) == 1).all()
    if not options.takes_whole_numbers or len(table.columns) < 2 or counts_up:
        return False
    others = np.nan_to_num(loose_numbers(table.words))[table.codes[:, 1:]]
    return bool(1 < np.median(others.max(axis=0)) >= np.nanmax(first) - 1)


def trials_column(table: Table, score: int, options: Options) -> int | None:
    """A column called "trials" beside counts, if the user said nothing of either."""
    called = [
        j for j, name in enumerate(table.columns) if re.fullmatch(_TRIALS, name, re.I)
    ]
    is_open = options.trials is None or options.scores_only
    if not is_open or options.levels is not None or len(called) != 1:
        return None
    is_called = re.fullmatch(_SUCCESSES, table.columns[score], re.IGNORECASE)
    is_large = (loose_numbers(table.levels(score)[0]) > 1).any()
    is_count = is_called or is_large or options.fitted_trials
    return called[0] if is_count and called[0] != score else None


def is_long(table: Table, options: Options) -> bool:
    """Whether each row is one answer."""
    if (
        options.layout != "auto"
        or options.item
        or options.response
        or options.trials_column
    ):
        return options.layout != "wide"
    who, what, score = (_columns_for(table, role) for role in _ROLES)
    if not (what and score) and not (
        len(who) == len(what) == 1 and len(table.columns) == 3
    ):
        return False
    # Items may be called "task" and "result". Then they hold scores, not names, and
    # no respondent comes twice.
    n = len(table.rows)
    if n < 3 or not all(_scores(table, j, options) is not None for j in what):
        return True
    if options.respondent is not None:
        who = [table.find(options.respondent)]
    every = range(len(table.columns))
    if any(_n_levels(table, j) < n for j in who):
        return True
    if any(
        _n_levels(table, j) < n and _scores(table, j, options) is None for j in every
    ):
        return True
    table.warn(
        f"column {quoted(table.columns[what[0]])} holds scores and no respondent comes "
        f"twice, so each column was read as an item. Confirm it with "
        f"{option('layout', 'wide')}, or use {option('layout', 'long')}."
    )
    return False


def long_columns(table: Table, options: Options) -> list[int]:
    """The positions of the respondent, item and response columns."""
    chosen = {role: table.find(name) for role, name in options.named.items()}
    if len(set(chosen.values())) < len(chosen):
        raise table.error("respondent, item and response must be different columns.")
    others = [*options.data_columns("respondent"), *options.data_columns("item")]
    taken = [*map(table.find, [*others, *filter(None, [options.trials_column])])]

    def spare() -> list[int]:
        named = (j for j, name in enumerate(table.columns) if not is_unnamed(name))
        return [j for j in named if j not in (*chosen.values(), *taken)]

    for role in _ROLES:
        found = [j for j in _columns_for(table, role) if j in spare()]
        if role not in chosen and len(found) == 1:
            chosen[role] = found[0]
    # Three columns leave no choice, or only that of the usual order.
    open_roles = [role for role in _ROLES if role not in chosen]
    if open_roles and len(spare()) != len(open_roles):
        raise table.error(
            f"cannot tell which of {listing(table.columns)} is the {open_roles[0]} "
            f"column; name it with {option(open_roles[0], ...)}, or if each column is "
            f"an item, use {option('layout', 'wide')}."
        )
    chosen.update(zip(open_roles, spare(), strict=False))
    if open_roles == ["respondent"]:
        _doubt_respondents(table, chosen["respondent"], chosen["item"])
    for role, other in (("respondent", "item"), ("item", "respondent")):
        if role not in options.named and spare():
            chosen[role] = _crossed(
                table, role, chosen[role], chosen[other], spare(), options
            )
    if options.response is None and options.levels is None and spare():
        chosen["response"] = _score_column(table, chosen, spare(), options)
    return [chosen[role] for role in _ROLES]


def _doubt_respondents(table: Table, j: int, item: int) -> None:
    """Warn if column j, being the one left over, splits what may be one's answers."""
    if _n_levels(table, item) == len(table.rows) > 2 and _n_levels(table, j) > 1:
        table.warn(
            f"the respondents were taken from column {quoted(table.columns[j])}, "
            "though no item comes twice. Confirm it with "
            f"{option('respondent', table.columns[j])}, or if the answers are all one "
            "respondent's, drop that column."
        )


def _crossed(
    table: Table, role: str, j: int, other: int, spare: list[int], options: Options
) -> int:
    """Column j, unless it has one answer to a name, as a row number does."""
    n, name = len(table.rows), quoted(table.columns[j])
    if _n_levels(table, other) == n or _n_levels(table, j, other) > _n_levels(table, j):
        return j
    scored = [k for k in spare if _scores(table, k, options) is not None]
    repeating = [k for k in spare if _n_levels(table, k) < _n_levels(table, k, other)]
    fitting = [
        k
        for k in repeating
        if _n_levels(table, k, other) == n and 1 < _n_levels(table, k) <= 0.75 * n
    ]
    fitting = [k for k in fitting if has_role(table.columns[k], role)] or fitting
    said = f"each name in column {name} has one answer"
    if len(fitting) > 1:
        raise table.error(
            f"{said}, and {listing(table.columns[k] for k in fitting)} could all name "
            f"the {role}s; choose with {option(role, ...)}."
        )
    if fitting:
        better = table.columns[fitting[0]]
        table.warn(
            f"{said}, so it was left out, and the {role}s were taken from column "
            f"{quoted(better)}. Confirm it with {option(role, better)}."
        )
        return fitting[0]
    if role == "respondent" and len(scored) > 1 and options.layout == "auto":
        table.warn(
            f"{said}. If {listing(table.columns[k] for k in scored)} are items, use "
            f"{option('layout', 'wide')}; if not, {option('layout', 'long')}."
        )
    elif repeating and _n_levels(table, other) > 1:
        table.warn(
            f"{said}. If it only numbers the rows, choose among "
            f"{listing(table.columns[k] for k in repeating)} with {option(role, ...)}."
        )
    return j


def _score_column(
    table: Table, chosen: dict[str, int], spare: list[int], options: Options
) -> int:
    """The chosen response column, unless it holds the options that were picked."""
    j, names = chosen["response"], table.columns
    may_be_choices = _CHOICE.fullmatch(names[j])
    candidates = [k for k in spare if may_be_choices or has_role(names[k], "response")]
    own = _scores(table, j, options) if candidates else None
    rivals = []
    for k in candidates:
        scores = _scores(table, k, options)
        if scores is None or np.isnan(scores).all():
            continue
        if own is not None and not (np.abs(own - scores) > 0).any():
            continue
        # What is constant for a respondent or an item describes them.
        if has_role(names[k], "response") or (
            (own is None or _is_binary(scores))
            and all(
                _n_levels(table, k, chosen[dim]) > _n_levels(table, chosen[dim])
                for dim in ("respondent", "item")
            )
        ):
            rivals.append(k)
    if not rivals:
        return j
    both = listing(names[k] for k in (j, *rivals))
    called = [k for k in rivals if _CORRECT.fullmatch(names[k])]
    if len(called) == 1 and (own is None or (may_be_choices and _is_binary(own))):
        j = called[0]
    elif own is None and (
        not options.takes_whole_numbers
        or np.isnan(loose_numbers(table.levels(j)[0])).all()
    ):
        raise table.error(
            f"column {quoted(names[j])} does not hold scores from 0 to 1, but "
            f"{quoted(names[rivals[0]])} does; if they are the responses, use "
            f"{option('response', names[rivals[0]])}."
        )
    table.warn(
        f"the responses could be in any of {both}, and were taken from "
        f"{quoted(names[j])}. Confirm or change it with {option('response', ...)}."
    )
    return j


def _scores(table: Table, j: int, options: Options) -> np.ndarray | None:
    """A column as numbers, if all of it could be responses."""
    codes, used = pd.factorize(table.codes[:, j])
    words = table.words[used]
    if not all(_could_be_responses(part, options).all() for part in (words[:9], words)):
        return None
    return np.where(is_missing(words, options.missing), np.nan, loose_numbers(words))[
        codes
    ]


def _is_binary(scores: np.ndarray) -> bool:
    return not ((scores > 0) & (scores < 1)).any()


def _n_levels(table: Table, *columns: int) -> int:
    """How many different values a column has, or how many pairs two have."""
    keys = np.zeros(len(table.rows), dtype=np.int64)
    for j in columns:
        keys = keys * (len(table.words) + 1) + table.codes[:, j]
    return len(pd.unique(keys))


def _columns_for(table: Table, role: str) -> list[int]:
    """The columns whose names fit a role best."""
    for pattern in _ROLES[role]:
        fits = re.compile(pattern, re.IGNORECASE).fullmatch
        if found := [j for j, name in enumerate(table.columns) if fits(name)]:
            return found
    return []


def _could_be_responses(words: np.ndarray, options: Options) -> np.ndarray:
    values = loose_numbers(words)
    if has_word_levels(options):
        values[np.isfinite(level_codes(words, options.levels))] = 0
    return ((values >= 0) & (values <= 1)) | is_missing(words, options.missing)

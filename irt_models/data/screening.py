"""Tell responses from what else a table holds, once, as the data enters."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt_models.data.cells import Cells
from irt_models.data.summaries import Summary, find_summaries
from irt_models.exceptions import DataWarning, warn
from irt_models.io.table import as_text, listing, option, quoted
from irt_models.io.values import TRUTH_VALUES

# What the names in a table tend to share: a digit, a space, a capital at the start.
_NAME_TRAITS = (
    re.compile(r"\d").search,
    re.compile(r"\s").search,
    lambda s: s[:1].isupper(),
)


class Origin(NamedTuple):
    """Where cells came from, for messages. In them, text is infinite.

    ``locate`` takes a cell's position, and gives its value as written and its place.
    ``columns`` is the dimension that runs along the header of a wide table.
    """

    source: str
    locate: Callable[[int], tuple[str, str]]
    columns: str | None
    is_file: bool = False


def screen(cells: Cells, origin: Origin) -> tuple[Cells, dict[str, np.ndarray]]:
    """The cells without summaries, and the positions of the names that remain."""
    found = find_summaries(cells)
    kept = {dim: np.ones(len(names), bool) for dim, names in cells.coords.items()}
    messages = []
    for dim, summaries in found.items():
        kept[dim][[summary.line for summary in summaries if summary.sure]] = False
        messages += _accounts(summaries, cells.coords[dim], _noun(dim, origin))
    rows, columns = kept.values()
    if rows.all() and columns.all():
        check_range(cells, origin)
    else:
        stay = np.flatnonzero(rows[cells.respondent_index] & columns[cells.item_index])
        cells = cells.take(stay)
        check_range(cells, origin._replace(locate=lambda k: origin.locate(stay[k])))
        cells = Cells(
            (rows.cumsum(dtype=np.int32) - 1)[cells.respondent_index],
            (columns.cumsum(dtype=np.int32) - 1)[cells.item_index],
            cells.response,
            cells.respondents[rows],
            cells.items[columns],
        )
    for message in (*messages, *_doubts_of_full_marks(cells)):
        warn(f"{origin.source}: {message}", DataWarning)
    return cells, {dim: np.flatnonzero(mask) for dim, mask in kept.items()}


def check_range(cells: Cells, origin: Origin) -> None:
    """Refuse what is not a number from 0 to 1, and say what it seems to be."""
    bad = (cells.response < 0) | (cells.response > 1)
    if bad.any():
        others = f", nor are {n:,} other cell(s)" if (n := bad.sum() - 1) else ""
        raise ValueError(
            f"{origin.source}: {origin.locate(int(bad.argmax()))[1]} is not a response "
            f"from 0 to 1{others}. {_advice_on_lines(cells, bad, origin)}"
            f"{_advice_on_values(cells.response, bad, origin)}"
        )


def _accounts(summaries: list[Summary], names: pd.Index, noun: str) -> Iterator[str]:
    for summary in summaries:
        name = f"{noun} {quoted(names[summary.line])}"
        message = (
            f"left out {name}, which is the {summary.kind} of the others."
            if summary.sure
            else f"{name} equals the {summary.kind} of the others. It was kept, since "
            "in so small a table that may be chance; if it is a summary, remove it."
        )
        if passed := sorted(summary.skipped - {other.line for other in summaries}):
            message += (
                f" It does not count {listing(names[passed])}; remove that too if it "
                "holds no answers."
            )
        yield message


def _noun(dim: str, origin: Origin) -> str:
    return (
        dim if origin.columns is None else "column" if dim == origin.columns else "row"
    )


def _advice_on_lines(cells: Cells, bad: np.ndarray, origin: Origin) -> str:
    """Advice where a few columns or one row hold all that is wrong."""
    if origin.columns is None or min(cells.shape) < 2:
        return ""
    for dim in sorted(cells.coords, key=lambda dim: dim != origin.columns):
        n_bad, answers = cells.take(bad).totals(dim)[1], cells.totals(dim)[1]
        worst = np.argsort(-n_bad, kind="stable")[: np.count_nonzero(n_bad)]
        names = cells.coords[dim][worst].tolist()
        if n_bad[worst[0]] <= max(answers[worst[0]] / 2, 1) or n_bad.all():
            continue
        if dim != origin.columns and len(names) == 1:
            return f"If row {quoted(names[0])} holds no answers, remove it. "
        stand_apart = len(names) <= len(n_bad) / 2 or (n_bad == answers)[worst].all()
        if dim == origin.columns and stand_apart:
            leave = f"use {option('ignore', names[0])}" if origin.is_file else "drop it"
            return (
                f"Only column(s) {listing(names)} hold such values. For one that is "
                f"not an item, {leave}; for names, {option('respondent', names[0])}; "
                f"and if each row is one answer, {option('item', ...)} too. "
            )
    return ""


def _advice_on_values(response: np.ndarray, bad: np.ndarray, origin: Origin) -> str:
    """Advise calling a value missing only where it cannot well be an answer."""

    def words(mask: np.ndarray) -> list[str]:
        cells = np.flatnonzero(mask)
        return [
            *dict.fromkeys(origin.locate(k)[0] for k in cells[:: len(cells) // 200 + 1])
        ]

    word, first = origin.locate(int(bad.argmax()))[0], response[bad.argmax()]
    code = (
        option("missing", word)
        if origin.is_file or np.isinf(first)
        else f"missing={word} in as_responses"
    )
    as_code = f"If it means 'not answered', use {code}."
    if bad.sum() == 1 and (first != 2 or (response == 0).any()):
        return as_code
    if np.isinf(first):
        texts, valid = words(np.isinf(response)), words(~bad)
        has_numerals = any(text.lower() not in TRUTH_VALUES for text in valid)
        if has_numerals and (len(texts) == 1 or bad.mean() < 0.5):
            return as_code if len(texts) < 4 else ""
        return (
            f"The words {listing(texts + valid)} look like ordered answers or chosen "
            "options; score them first, as 1 for right or agreed and 0 for the rest."
        )
    levels = np.unique(response[np.isfinite(response)])
    outside, (low, high) = levels[(levels < 0) | (levels > 1)], levels[[0, -1]]
    shown = [as_text(float(level)) for level in (low, high)]
    if len(levels) == 2 and (low >= 0 or low == -high):
        return (
            f"The values look like a {shown[0]}/{shown[1]} coding; recode them as 0 "
            "for wrong and 1 for right."
        )
    stand_apart = ((outside < 0) | (outside >= 7)) & (outside % 1 == 0)
    if len(outside) <= 3 and stand_apart.all() and ((levels > 0) & (levels <= 1)).any():
        return as_code + (
            " If it means 'wrong', recode it as 0." if first == -1 else ""
        )
    return (
        f"Values from {shown[0]} to {shown[1]} look like ordered answers, counts or "
        "percentages. Recode them as 0 and 1 at a cut of your choice, or rescale them "
        "to run from 0 to 1 and fit the variant 'beta'."
    )


def _doubts_of_full_marks(cells: Cells) -> Iterator[str]:
    """Point out a perfect respondent that is more likely the points possible.

    A perfect score alone is no news. The name must be unlike all the others, or the
    row must stand first or last and be out of everyone's reach.
    """
    (n, m), names = cells.shape, cells.respondents
    if n < 5 or m < 3 or names.inferred_type != "string":
        return
    total, answers = cells.totals("respondent")
    if not (perfect := np.flatnonzero(total == m)).size:
        return
    traits = pd.DataFrame(
        [[bool(has(name)) for name in names] for has in _NAME_TRAITS]
    ).T
    alike = np.where(traits, traits.sum(), n - traits.sum())
    n_odd = (alike == 1).sum(axis=1)
    repeats = ((total + 1) / (answers + 2)) ** m  # each one's chance of full marks
    for i in perfect:
        is_outer = i in (0, n - 1)
        if n_odd[i] + is_outer > 1 or (is_outer and repeats.sum() - repeats[i] < 0.01):
            yield (
                f"{quoted(names[i])} has full marks on every item, and is unlike the "
                "other respondents. It was kept; if it gives the points possible or "
                "the key, remove it."
            )

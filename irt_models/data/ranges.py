"""Refuse values that are no responses, with advice that discards no real answer."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from irt_models.data.cells import Cells
from irt_models.data.levels import with_level_codes
from irt_models.data.options import Options, Origin
from irt_models.data.trials import checked_counts
from irt_models.exceptions import DataWarning, warn
from irt_models.io.table import as_text, listing, option, quoted
from irt_models.io.values import TRUTH_VALUES
from irt_models.model.families.levels import MAX_LEVELS


def checked(cells: Cells, origin: Origin, options: Options) -> Cells:
    """Cells that hold scores from 0 to 1, or whole numbers where those are allowed."""
    if options.levels is not None:
        if cells.trials is not None:
            raise ValueError(
                "With trials the responses count successes, which have no levels; "
                "leave out trials or levels."
            )
        cells = with_level_codes(cells, options)
        if (bad := np.isinf(cells.response)).any():
            raise origin.error(
                bad.argmax(),
                f"is not among the levels {listing(options.levels)}{_others(bad)}. "
                f"{_advice_on_lines(cells, bad, origin, options)}Correct it, or add it "
                "to the levels, or if it means 'not answered', use "
                f"{option('missing', origin.locate(int(bad.argmax()))[0])}.",
            )
        return cells
    if cells.trials is not None:
        return checked_counts(cells, origin)
    response = cells.response
    bad, expected = (response < 0) | (response > 1), "a response from 0 to 1"
    if not bad.any():
        return cells
    if options.takes_whole_numbers:
        broken = np.isinf(response) | (response != response.round())
        if not broken.any():
            for doubt in _doubts_of_whole_numbers(cells, origin):
                warn(f"{origin.source}: {doubt}", DataWarning)
            return cells
        # The minority is at fault: 2.5 among ratings, or 7 among scores.
        are_ratings = np.median(_by_line(cells, origin).max()) > 1
        if are_ratings and (response[~broken] > 1).any() and broken.sum() < bad.sum():
            bad, expected = broken, "a whole number, as other responses are"
    advice = _advice_on_lines(cells, bad, origin, options)
    # Where a few columns stand apart, their values say nothing of the answers.
    spoilt = _by_line(replace(cells, response=bad), origin).any()
    if not (advice and (options.takes_whole_numbers or spoilt.mean() < 0.5)):
        advice += _advice_on_values(response, bad, origin, options)
    raise origin.error(
        bad.argmax(), f"is not {expected}{_others(bad)}. {advice}".strip()
    )


def _others(bad: np.ndarray) -> str:
    return f", nor are {n:,} other cell(s)" if (n := bad.sum() - 1) else ""


def _by_line(cells: Cells, origin: Origin) -> Any:
    """The responses by a wide table's columns, or by a long one's items."""
    index = (
        cells.respondent_index if origin.columns == "respondent" else cells.item_index
    )
    return pd.Series(cells.response).groupby(index)


def _doubts_of_whole_numbers(cells: Cells, origin: Origin) -> Iterator[str]:
    """Point out an age among ratings, and a code such as 99 or -9."""
    by_line = _by_line(cells, origin)
    top, usual = by_line.max().quantile(0.5, "lower"), by_line.median()
    if origin.columns and (apart := usual.index[usual > max(2 * top, 10)]).size:
        names = cells.coords[origin.columns][apart].tolist()
        yield (
            f"column(s) {listing(names)} hold far larger numbers than the others, and "
            f"were kept. If they are not answers, use {_as_data(names, origin)}; if "
            f"each row is one answer, name the columns with {option('respondent', ...)}"
            f", {option('item', ...)} and {option('response', ...)}."
        )
        return
    values, counts = np.unique(cells.response, return_counts=True)
    breaks = (np.diff(values) > 2) | ((values[:-1] < 0) & (values[1:] == 1))
    run = np.r_[0, breaks.cumsum()]
    is_main = run == np.bincount(run, counts).argmax()
    codes = values[~is_main & ((values < 0) | (values >= 7))]
    if is_main.sum() > 1 and 0 < len(codes) <= 3:
        whole, (low, high) = [*map(int, codes)], values[is_main][[0, -1]]
        yield (
            f"the value(s) {listing(whole)} lie apart from the others, which run from "
            f"{low:g} to {high:g}, and were kept as answers. If they mean 'not "
            f"answered', use missing={whole} (--missing); if not, list all answers in "
            f"{option('levels', ...)}."
        )


def _as_data(names: list[str], origin: Origin) -> str:
    dim = "respondent" if origin.columns == "item" else "item"
    return f"{dim}_data=[{listing(names, 12)}] (--{dim}-data)"


def _advice_on_lines(
    cells: Cells, bad: np.ndarray, origin: Origin, options: Options
) -> str:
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
            if not options.for_matrix:
                leave += f", or keep them all with {_as_data(names, origin)}"
            return (
                f"Only column(s) {listing(names)} hold such values. For one that is "
                f"not an item, {leave}; for names, {option('respondent', names[0])}; "
                f"and if each row is one answer, {option('item', ...)} too. "
            )
    return ""


def _advice_on_values(
    response: np.ndarray, bad: np.ndarray, origin: Origin, options: Options
) -> str:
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
    if np.isfinite(first) and (response[~bad] > 1).any():
        return "Round or correct such values, or rescale all to run from 0 to 1."
    if bad.sum() == 1 and (first != 2 or (response == 0).any()):
        return as_code
    if np.isinf(first):
        texts, valid = words(np.isinf(response)), words(~bad)
        has_numerals = any(text.lower() not in TRUTH_VALUES for text in valid)
        if has_numerals and (len(texts) == 1 or bad.mean() < 0.5):
            return as_code if len(texts) < 4 else ""
        if len(texts) > MAX_LEVELS:
            return ""
        return (
            f"The words {listing(texts + valid)} look like ordered answers or chosen "
            "options. Give their order from low to high with "
            f"{option('levels', ...)} in as_cells or read_cells, or score them as 1 "
            "for right and 0 for wrong."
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
    first_step = "turn to read_cells or as_cells, and " if options.for_matrix else ""
    return (
        f"Values from {shown[0]} to {shown[1]} look like ordered answers, counts or "
        f"percentages. For ordered answers, {first_step}"
        f"use variant 'graded'; for counts, {option('trials', ...)} in as_cells or "
        "read_cells; or rescale the values to run from 0 to 1 and use variant 'beta'."
    )

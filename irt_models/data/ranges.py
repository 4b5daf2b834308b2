"""Refuse values that are no responses, with advice that discards no real answer."""

from __future__ import annotations

import numpy as np
import pandas as pd

from irt_models.data.cells import Cells
from irt_models.data.draft import Draft
from irt_models.data.options import Options
from irt_models.data.screening import as_data_option
from irt_models.data.trials import checked_counts
from irt_models.io import TRUTH_VALUES, as_text, listing, option

MAX_LEVELS = 12  # the compiled code grows with the cube of an item's parameters
_SCORE_THEM = (
    f"If they are options chosen, give the right ones as {option('key', ...)}."
)


def checked_values(draft: Draft, options: Options) -> Draft:
    """Scores from 0 to 1, whole numbers, positions among levels, or successes."""
    cells, response = draft.cells, draft.cells.response
    scales = {
        "trials": cells.trials,
        "levels": cells.levels,
        "maximum": options.maximum,
    }
    if len(given := [name for name, x in scales.items() if x is not None]) > 1:
        raise draft.error(
            f"{given[0]} and {given[1]} each say what the responses are; leave out "
            f"{given[0]} or {given[1]}."
        )
    if cells.trials is not None:
        return checked_counts(draft)
    if cells.levels is not None:
        if (bad := np.isinf(response)).any():
            advice = (
                _advice_on_lines(draft, bad) + "Correct it, or add it to the levels."
            )
            expected = f"among the levels {listing(cells.levels)}"
            raise _refusal(draft, bad, expected, f"{advice} {_as_code(draft, bad)}")
        return draft
    top = options.maximum or 1
    if (bad := (response < 0) | (response > top)).any():
        expected = f"a response from 0 to {top:g}"
        broken = np.isinf(response) | (response != response.round())
        if options.maximum is None and not broken.any():
            _check_no_codes(draft, options)
            return draft
        # The minority is at fault: 2.5 among ratings, or 7 among scores.
        by_item = pd.Series(response).groupby(cells.index(draft.header or "item"))
        are_ratings = by_item.max().median() > 1 and (response[~broken] > 1).any()
        if options.maximum is None and are_ratings and broken.sum() < bad.sum():
            bad, expected = broken, "a whole number, as other responses are"
        advice = _advice_on_lines(draft, bad) or _advice_on_values(draft, bad)
        raise _refusal(draft, bad, expected, advice)
    if options.maximum is None or not response.size:
        return draft
    if "%" in draft.locate(int(response.argmax()))[0]:
        raise draft.error("is a share already; leave out maximum.", response.argmax())
    return draft.with_cells(response=response / top)


def check_scores(cells: Cells, source: str = "The responses") -> None:
    """Refuse whole numbers where only scores from 0 to 1 will do."""
    draft, bad = Draft.of(cells, source), (cells.response < 0) | (cells.response > 1)
    if cells.trials is not None:
        raise draft.error(
            "these are counts of successes in trials, which a matrix of scores cannot "
            "hold; use read_cells or as_cells."
        )
    if bad.any():
        advice = _advice_on_values(draft, bad)
        if cells.levels:
            advice = "For ordered answers, use variant 'graded' on the cells."
        raise _refusal(draft, bad, "a response from 0 to 1", advice)


def _refusal(draft: Draft, bad: np.ndarray, expected: str, advice: str) -> ValueError:
    others = f", nor are {n:,} other cell(s)" if (n := bad.sum() - 1) else ""
    return draft.error(f"is not {expected}{others}. {advice}", bad.argmax())


def _as_code(draft: Draft, bad: np.ndarray) -> str:
    word = draft.locate(int(bad.argmax()))[0]
    return f"If it means 'not answered', use {option('missing', word)}."


def _check_no_codes(draft: Draft, options: Options) -> None:
    """Ask about whole numbers that lie apart from a run of the others, as 9 does."""
    cells = draft.cells
    response = cells.response
    for dim, names in cells.coords.items() if options.keep else ():
        response = np.where(options.keeps(names)[cells.index(dim)], np.nan, response)
    counts = pd.Series(response).value_counts().sort_index()
    values, steps = counts.index.to_numpy(), pd.Series(np.diff(counts.index))
    if len(values) < 3:
        return
    runs = np.split(values, np.flatnonzero(steps != (step := steps.mode()[0])) + 1)
    main = max(runs, key=lambda run: (len(run), counts[run].sum()))
    apart = [run for run in runs if run is not main]
    lacks_middle = [*map(len, apart)] == [len(main)] and steps.max() == 2 * step
    if len(values) - len(main) > 4 or len(main) > MAX_LEVELS or lacks_middle:
        return
    if main[0] == -1 and main[-1] > 1:  # no scale runs from -1 to 4
        apart, main = [main[:1], *apart], main[1:]
    # Few answers skip a level by chance, and nobody takes a small number for a code.
    ends = [run for run in apart if len(run) == 1 and run[0] in values[[0, -1]]]
    codes = [run for run in apart if run[-1] < 0 or run[0] >= 7]
    codes += [run for run in ends if counts[run[0]] >= 5]
    if codes:
        whole = np.unique(np.concatenate(codes)).astype(int).tolist()
        every = ",".join(map(as_text, values))
        raise draft.error(
            f"lies apart from the other answers, which run from {main[0]:g} to "
            f"{main[-1]:g}. If it means 'not answered', use missing={whole} "
            f"(--missing); if it is an answer, levels=[{every}] (--levels {every})."
            f" {_advice_on_lines(draft, np.isin(response, whole))}",
            np.isin(response, whole).argmax(),
        )


def _advice_on_lines(draft: Draft, bad: np.ndarray) -> str:
    """Advice where a few columns or one row hold all that is wrong."""
    cells = draft.cells
    if draft.header is None or min(cells.shape) < 2:
        return ""
    for dim in sorted(cells.coords, key=lambda dim: dim != draft.header):
        n_bad, answers = cells.take(bad).totals(dim)[1], cells.totals(dim)[1]
        worst = np.argsort(-n_bad, kind="stable")[: np.count_nonzero(n_bad)]
        names = cells.coords[dim][worst].tolist()
        if n_bad[worst[0]] <= max(answers[worst[0]] / 2, 1) or n_bad.all():
            continue
        ignore = option("ignore", names[0])
        if dim != draft.header and len(names) == 1:
            return f"If {draft.line(dim, worst[0])} holds no answers, use {ignore}. "
        stand_apart = len(names) <= len(n_bad) / 2 or (n_bad == answers)[worst].all()
        if dim == draft.header and stand_apart:
            return (
                f"Only column(s) {listing(names)} hold such values. For one that is "
                f"not an item, use {ignore}, or keep them all with "
                f"{as_data_option(names, dim)}; for names, "
                f"{option('respondent', names[0])}; and if each row is one answer, "
                f"{option('item', ...)} too. "
            )
    return ""


def _advice_on_values(draft: Draft, bad: np.ndarray) -> str:
    """Advise calling a value missing only where it cannot well be an answer."""
    response = draft.cells.response
    first, levels = response[bad.argmax()], np.unique(response[np.isfinite(response)])
    if np.isinf(first):
        return _advice_on_words(draft, bad)
    low, high = map(as_text, levels[[0, -1]])
    percent = f"{option('maximum', 100 if 12 < levels[-1] <= 100 else ...)}"
    shares = f"give the full score with {percent}, and use variant 'beta'"
    if first % 1 and (response[~bad] > 1).any():
        return f"Correct it, or if the responses are points or percentages, {shares}."
    outside = levels[(levels < 0) | (levels > 1)]
    are_codes = ((outside < 0) | (outside >= 7)) & (outside % 1 == 0)
    is_single = bad.sum() == 1 and (first != 2 or (response == 0).any())
    if len(levels) == 2 and levels[0] in (0, 1, -levels[1]) and not is_single:
        return (
            f"The values look like a {low}/{high} coding; say that {high} is right "
            f"with levels=[{low},{high}] (--levels {low},{high}), or recode them."
        )
    has_scores = ((levels > 0) & (levels <= 1)).any()
    if is_single or (len(outside) <= 3 and are_codes.all() and has_scores):
        recode = " If it means 'wrong', recode it as 0." * bool(first == -1)
        return _as_code(draft, bad) + recode
    if (levels % 1).any() or np.ptp(levels) >= MAX_LEVELS:
        return (
            f"Values from {low} to {high} look like percentages, points or counts. For "
            f"the first two, {shares}; for counts, use {option('trials', ...)}."
        )
    return (
        f"Values from {low} to {high} look like ordered answers, options or counts. "
        f"{_SCORE_THEM} If they are ordered, use variant 'graded'; for counts, "
        f"{option('trials', ...)} in as_cells or read_cells; for points, {percent}."
    )


def _advice_on_words(draft: Draft, bad: np.ndarray) -> str:
    def words(mask: np.ndarray) -> list[str]:
        some = np.flatnonzero(mask)[:: mask.sum() // 100 + 1]
        return [*dict.fromkeys(draft.locate(k)[0] for k in some)]

    texts, valid = words(np.isinf(draft.cells.response)), words(~bad)
    has_numerals = any(text.lower() not in TRUTH_VALUES for text in valid)
    if bad.sum() == 1 or (has_numerals and (len(texts) == 1 or bad.mean() < 0.5)):
        return _as_code(draft, bad) if len(texts) < 4 else ""
    if len(texts) > MAX_LEVELS:
        return ""
    return (
        f"The words {listing(texts + valid)} look like chosen options or ordered "
        f"answers. {_SCORE_THEM} If they are ordered, list them from low to high with "
        f"{option('levels', ...)} in as_cells or read_cells."
    )

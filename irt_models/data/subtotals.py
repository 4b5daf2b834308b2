"""Know a subscale's score, or a weighted total, by its arithmetic.

Beside whole answers, only a line with fractions or with larger values is tried, so most
tables cost no search. Among shares, any line may be the mean of its neighbours.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from irt_models.data.cells import Cells
from irt_models.data.summaries import (
    EXACT,
    SAMPLE,
    UNLIKELY,
    is_called_summary,
    rounding_of,
)

_MOST_LINES = 1_000  # the runs number half the square of the lines
_MOST_SUSPECTS = 30
_MOST_SHARES = 100
_FEWEST_TELLING = 6  # a match at fewer places is not worth a question


class Subtotal(NamedTuple):
    """A line that equals the ``kind`` of the lines from ``first`` to ``last``.

    With no ``kind`` it is a weighted sum, in which those two weigh most. If it is not
    ``sure``, the table is too small to tell it from real answers.
    """

    line: int
    kind: str | None
    first: int
    last: int
    sure: bool


def find_subtotals(
    cells: Cells, dim: str, kept: dict[str, np.ndarray]
) -> Iterator[Subtotal]:
    """The subtotals along ``dim``, among the respondents and items that are kept."""
    order = slice(None, None, 1 if dim == "respondent" else -1)
    line, place = (cells.respondent_index, cells.item_index)[order]
    is_line, is_place = (kept["respondent"], kept["item"])[order]
    if not 4 <= is_line.sum() <= _MOST_LINES or not is_place.any():
        return
    stride = len(is_place) // SAMPLE + 1
    used = (is_place & (np.arange(len(is_place)) % stride == 0))[place]
    used &= is_line[line] & (np.abs(cells.response) < 1e100)
    grid = np.full((len(is_line), len(is_place) // stride + 1), np.nan)
    grid[line[used], place[used] // stride] = cells.response[used]

    filled = np.nan_to_num(grid)
    top = filled.max(axis=1)
    is_odd = (filled % 1 != 0).any(axis=1) | (top > 1.5 * np.median(top[is_line]))
    plain = np.flatnonzero(is_line & ~is_odd)
    are_few = is_odd.sum() <= min(_MOST_SUSPECTS, len(plain) / 1.5)
    if not are_few and is_line.sum() > _MOST_SHARES:
        return
    suspects = np.flatnonzero(is_odd).tolist()
    # A total may span parts, which the caller takes out of `kept` in the first turn.
    for j in suspects if are_few else suspects * 2:
        if not are_few:
            plain = np.flatnonzero(is_line & (np.arange(len(is_line)) != j))
        is_same = (filled[plain] == filled[j]) | np.isnan(grid[j])
        # Beside its copy, a line is a sum with zeros and a mean with further copies.
        if not is_line[j] or is_same.all(axis=1).any():
            continue
        if run := _matching_run(grid[j], grid[plain]):
            kind, start, stop, chance = run
            is_called = is_called_summary(str(cells.coords[dim][j]))
            sure = chance < UNLIKELY or is_called
            yield Subtotal(j, kind, int(plain[start]), int(plain[stop - 1]), sure)
        # A formula counts a gap as 0, or else is only known where there is none.
        elif are_few and (
            terms := _heaviest_terms(grid[j], filled[plain])
            or _heaviest_terms(grid[j], grid[plain])
        ):
            yield Subtotal(j, None, int(plain[terms[0]]), int(plain[terms[1]]), True)


def _matching_run(
    stated: np.ndarray, lines: np.ndarray
) -> tuple[str, int, int, float] | None:
    """The formula and the run of lines that give ``stated``, and how likely that is."""
    at = np.flatnonzero(~np.isnan(stated))
    totals, counts = (
        np.pad(x.cumsum(axis=0), ((1, 0), (0, 0)))
        for x in (np.nan_to_num(lines), ~np.isnan(lines))
    )
    runs = np.array(np.triu_indices(len(totals), 2))
    half = rounding_of(stated[at])[0]
    # Real answers match a formula at most half of the time, apart from their usual one.
    n_telling = len(at) - np.unique(stated[at], return_counts=True)[1].max()
    each = 0.5 if half > 0.005 else min(0.5, 20 * half / (np.ptp(stated[at]) + EXACT))
    chance = runs.shape[1] * each**n_telling
    if n_telling < (_FEWEST_TELLING if chance > UNLIKELY else 3):
        return None
    for kind, scale, tolerance in (
        ("sum", 0, 0),
        ("mean", 1, min(half, 0.05)),
        ("percentage", 100, half),
    ):
        start, stop = runs
        for k in at:
            value = totals[stop, k] - totals[start, k]
            if scale:
                value *= scale / np.maximum(counts[stop, k] - counts[start, k], 1)
            fits = np.abs(value - stated[k]) <= tolerance + EXACT
            start, stop = start[fits], stop[fits]
            if not len(start):
                break
        else:
            shortest = np.argmin(stop - start)
            return kind, start[shortest], stop[shortest], chance
    return None


def _heaviest_terms(stated: np.ndarray, lines: np.ndarray) -> list[int]:
    """The two main lines of a + sum of w * line, if that gives ``stated``; else none.

    This covers scattered and reversed items, weights, and the share of wrong answers.
    """
    at = ~np.isnan(stated) & ~np.isnan(lines).any(axis=0)
    stated, design = stated[at], np.c_[lines[:, at].T, np.ones(at.sum())]
    # Each term can match one place at will, and the usual value says little.
    n_free = len(stated) - design.shape[1]
    n_usual = np.unique(stated, return_counts=True)[1].max(initial=0)
    if n_free <= n_usual or 0.5 ** (n_free - n_usual) > UNLIKELY:
        return []
    weights = np.linalg.lstsq(design, stated, rcond=None)[0]
    error = np.sqrt(((design @ weights - stated) ** 2).sum() / n_free)
    # Rounding errs by half / sqrt(3). If coarse, it would let real answers through:
    # many items predict any score that follows the ability closely.
    half = min(rounding_of(stated)[0], np.ptp(np.quantile(stated, [0.25, 0.75])) / 50)
    sizes = np.abs(weights[:-1]) * design[:, :-1].std(axis=0)
    second, first = np.argsort(sizes)[-2:]
    is_sum = error <= 0.75 * half + EXACT and sizes[second] > sizes[first] / 10
    return sorted((first, second)) if is_sum else []

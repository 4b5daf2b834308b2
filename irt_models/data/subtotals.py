"""Know a subscale's score, or a weighted total, by its arithmetic.

Only a line that is unlike the answers is tried: one with fractions among whole numbers,
or with larger values. So most tables cost no search.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from irt_models.data.cells import Cells
from irt_models.data.summaries import EXACT, SAMPLE, UNLIKELY, rounding_of

_MOST_LINES = 1_000  # the runs number half the square of the lines
_MOST_SUSPECTS = 30


class Subtotal(NamedTuple):
    """A line that equals the ``kind`` of the lines from ``first`` to ``last``.

    With no ``kind`` it is a weighted sum, in which those two weigh most.
    """

    line: int
    kind: str | None
    first: int
    last: int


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
    if not 0 < is_odd.sum() <= min(_MOST_SUSPECTS, len(plain) / 2):
        return
    totals, counts = (
        np.pad(x[plain].cumsum(axis=0), ((1, 0), (0, 0)))
        for x in (filled, ~np.isnan(grid))
    )
    for j in np.flatnonzero(is_odd):
        if run := _matching_run(grid[j], totals, counts):
            kind, start, stop = run
            yield Subtotal(int(j), kind, int(plain[start]), int(plain[stop - 1]))
        # A formula counts a gap as 0, or else is only known where there is none.
        elif terms := _heaviest_terms(grid[j], filled[plain]) or _heaviest_terms(
            grid[j], grid[plain]
        ):
            yield Subtotal(int(j), None, *plain[terms].tolist())


def _matching_run(
    stated: np.ndarray, totals: np.ndarray, counts: np.ndarray
) -> tuple[str, int, int] | None:
    """The formula and the run that give ``stated``, from sums up to each line."""
    at = np.flatnonzero(~np.isnan(stated))
    runs = np.array(np.triu_indices(len(totals), 2))
    # Real answers match a formula at most half of the time, apart from their usual one.
    n_telling = len(at) - np.unique(stated[at], return_counts=True)[1].max()
    if runs.shape[1] * 0.5**n_telling > UNLIKELY:
        return None
    half = rounding_of(stated[at])[0]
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
        if len(start):
            shortest = np.argmin(stop - start)
            return kind, start[shortest], stop[shortest]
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

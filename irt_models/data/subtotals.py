"""Know the sum or mean of a run of neighbours, such as a subscale's, by its arithmetic.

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
    """A line that equals the ``kind`` of the lines from ``first`` to ``last``."""

    line: int
    kind: str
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

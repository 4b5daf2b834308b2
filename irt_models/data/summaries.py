"""Know totals and means among the responses by their arithmetic.

A *line* is a respondent or an item. A few lines are shortlisted, and each is compared
with the sums and means of the rest. A match counts by how unlikely it is for a line of
real answers.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt_models.data.cells import DIMS, Cells

# A line is a summary if real answers would match so well less often than this.
UNLIKELY = 1e-3
# Past this, a few cells that were corrected by hand do not save it.
_IMPOSSIBLE = 1e-12
# Where a summary row crosses a summary column, the cell may follow either rule.
_MOST_MISSES = 3
# And it is worth a question if less often than this.
_DOUBTFUL = 0.05
SAMPLE = 200
EXACT = 1e-6  # float32 and "%f" keep this much
_CALLED = re.compile(
    r"(?i)(.*[\W_])?(sub)?(totals?|sum|mean|average|avg|overall)([\W_].*|score)?"
    r"|all|score|accuracy|grade|percent(age)?|pct|%|(part|section)[\W_]?\w"
)


def is_called_summary(name: str) -> bool:
    """Whether a name says "total" or the like. That alone leaves nothing out."""
    return _CALLED.fullmatch(name) is not None


class Summary(NamedTuple):
    """A line that equals the ``kind`` of the others, apart from those in ``skipped``.

    ``misses`` are the places along it that differ. If it is not ``sure``, the table
    is too small to tell it from real answers. ``closeness`` ranks a line's matches.
    """

    line: int
    kind: str
    skipped: frozenset[int]
    misses: frozenset[int]
    sure: bool
    closeness: float


class _Lines(NamedTuple):
    """Cell k has ``value[k]`` at ``place[k]`` along ``line[k]``."""

    line: np.ndarray
    place: np.ndarray
    value: np.ndarray
    n_lines: int
    n_places: int

    def take(self, cells: np.ndarray) -> _Lines:
        return _Lines(self.line[cells], self.place[cells], self.value[cells], *self[3:])

    def sample(self, cells: np.ndarray) -> _Lines:
        """Those of these cells that lie at a few evenly spaced places."""
        stride = self.n_places // SAMPLE + 1
        part = self.take(cells & (np.arange(self.n_places) % stride == 0)[self.place])
        return part._replace(
            place=part.place // stride, n_places=-(-self.n_places // stride)
        )

    def by_line(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.line, weights, self.n_lines)

    def by_place(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.place, weights, self.n_places)

    def moments(self) -> np.ndarray:
        """The count, the sum and the sum of squares at each place."""
        return np.array([self.by_place(self.value**k) for k in range(3)], dtype=float)


def find_summaries(cells: Cells) -> dict[str, list[Summary]]:
    """The respondents and the items that sum up the others. Text is infinite here."""
    usable = np.abs(cells.response) < 1e100
    rows, columns = cells.respondent_index, cells.item_index
    lines = {
        "respondent": _Lines(rows, columns, cells.response, *cells.shape),
        "item": _Lines(columns, rows, cells.response, *cells.shape[::-1]),
    }
    found: dict[str, list[Summary]] = {}
    asides: dict[str, list[int]] = {}
    # Sound tables, however large, cost only this look at some of the places.
    for dim, names in cells.coords.items():
        found[dim], asides[dim] = _search(lines[dim].sample(usable), names, None)
    # A column of totals makes each row look like a mean, and the other way round. So
    # each side is judged again without the other's suspects, and at last in full.
    for is_last in (False, True):
        for dim, other in (DIMS, DIMS[::-1]):
            if any(found.values()):
                suspects = [summary.line for summary in found[other]]
                rest = usable & ~np.isin(lines[dim].place, suspects)
                part = lines[dim].take(rest) if is_last else lines[dim].sample(rest)
                excused = asides[other] if is_last else None
                found[dim] = _search(part, cells.coords[dim], excused)[0]
    return found


def _search(
    lines: _Lines, names: pd.Index, excused: list[int] | None
) -> tuple[list[Summary], list[int]]:
    """The summaries that miss only where ``excused``, and what they may pass over."""
    if lines.n_lines < 3 or not lines.value.size:
        return [], []
    shortlist, aside = _shortlist(lines)
    called = [j for j in shortlist if is_called_summary(str(names[j]))]
    matches = [
        match
        for match in _matches(lines, shortlist, called)
        if excused is None or match.misses <= set(excused)
    ]
    for _ in shortlist:  # a summary passes over no real answers
        known = {*aside, *(match.line for match in matches)}
        matches = [match for match in matches if match.skipped <= known]
    matches.sort(key=lambda match: (match.sure, match.closeness, -len(match.skipped)))
    best = sorted({match.line: match for match in matches}.values())
    if len(best) > lines.n_lines - 2:  # they only explain one another
        best = [match._replace(sure=False) for match in best]
    return best, aside


def _shortlist(lines: _Lines) -> tuple[list[int], list[int]]:
    """The lines worth a test, and those among them that a summary may pass over."""
    value, answers = lines.value, np.maximum(lines.by_line(), 1)
    n_large = lines.by_line(value > 1)
    large = np.argsort(-n_large, kind="stable")[:4]
    large = large[n_large[large] > np.quantile(n_large, 0.5, method="lower")]
    # Among ratings all lines hold large values, and a sum holds far larger ones.
    level = lines.by_line(value) / answers
    if (usual := np.quantile(level, 0.5, method="lower")) > 1:
        large = np.argsort(-level, kind="stable")[:4]
        large = large[level[large] > 1.7 * usual]
    # A mean is also the mean of all lines with itself, and a sum is half of their sum.
    count, total, _ = lines.take(~np.isin(lines.line, large)).moments()
    guesses = (
        total / np.maximum(count, 1),
        total / max(lines.n_lines - len(large), 1),
        total / 2,
    )
    gaps = [np.minimum(np.abs(value - guess[lines.place]), 1) for guess in guesses]
    distance = (np.min([lines.by_line(gap) for gap in gaps], axis=0) + 1) / answers
    distance[large] = np.inf
    # A standard deviation beside 0/1 answers, and the points possible.
    fractional = np.flatnonzero(lines.by_line(value % 1 != 0) > answers / 2)
    full = np.flatnonzero(lines.by_line(value == 1) == lines.n_places)
    outermost = full[np.argsort(np.minimum(full, lines.n_lines - 1 - full))[:1]]
    is_few = len(fractional) <= min(3, lines.n_lines / 2)
    aside = [*(fractional if is_few else ()), *outermost]
    shortlist = {*large, *np.argsort(distance, kind="stable")[:3], *aside}
    return sorted(map(int, shortlist)), list(map(int, aside))


def _matches(
    lines: _Lines, shortlist: list[int], called: list[int]
) -> Iterator[Summary]:
    """Every way in which a shortlisted line sums up the others, or all but a few."""
    own = {j: lines.take(lines.line == j).moments() for j in shortlist}
    binary = lines.by_line((lines.value != 0) & (lines.value != 1)) == 0
    everything = lines.moments()
    for j in shortlist:
        at = np.flatnonzero(own[j][0])
        if len(at) <= np.count_nonzero(everything[0]) / 2:
            continue
        stated, n_alike = own[j][1, at], np.count_nonzero(binary == binary[j])
        # 0 or 1 for the rounded mean is a majority vote, which is a respondent.
        rounding = np.zeros(2) if binary[j] else rounding_of(stated)
        others = [k for k in shortlist if k != j and not (binary[j] and binary[k])]
        sizes = range(min(len(others), lines.n_lines - 3, 4) + 1)
        for skipped in chain.from_iterable(combinations(others, k) for k in sizes):
            moments = (everything - sum(own[k] for k in (j, *skipped)))[:, at]
            n_rest = lines.n_lines - 1 - len(skipped)
            for fit in _fits(stated, rounding, moments, n_rest):
                rest = lines.take(~np.isin(lines.line, (j, *skipped)))
                chance = n_alike * _chance(fit, stated, at, rest)
                sure = _verdict(fit, stated, chance, j in called)
                misses = frozenset(() if chance < _IMPOSSIBLE else at[~fit.hits])
                closeness = fit.hits.sum() - fit.is_loose / 2
                if sure is not None:
                    yield Summary(
                        j, fit.kind, frozenset(skipped), misses, sure, closeness
                    )


def rounding_of(values: np.ndarray) -> np.ndarray:
    """Half of the last decimal: of the longest value, and of the usual one."""
    decimals = np.sum([np.abs(values - values.round(d)) > EXACT for d in range(6)], 0)
    lengths = np.quantile(decimals, [1, 0.5], method="higher")
    return 0.5 * 10.0 ** -lengths.clip(int(values.max() <= 1))


class _Fit(NamedTuple):
    """Where a line is within ``tolerance`` of a formula."""

    kind: str
    hits: np.ndarray
    tolerance: np.ndarray
    reach: np.ndarray  # the width of the range that the formula could have given
    is_loose: bool  # further off than rounding explains
    is_exact: bool
    stands_out: bool  # the other lines are responses, and this one cannot be


def _fits(
    stated: np.ndarray, rounding: np.ndarray, moments: np.ndarray, n_rest: int
) -> Iterator[_Fit]:
    """The formulas that give a line's values, from the moments of the other lines."""
    count, total, squares = np.maximum(moments[0], 1), moments[1], moments[2]
    spread = 2 * np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0))
    # A mean leaves the gaps out, or counts them as wrong.
    means = [1 / count, np.full(len(count), 1 / n_rest)]
    formulas = [("sum", np.ones(len(count))), *(("mean", mean) for mean in means)]
    formulas += [("percentage", 100 * mean) for mean in means if stated.max() > 1]
    # Answers that are not whole may have been rounded, like the line, after the sum.
    drift = min(rounding[0], 0.005) * np.sqrt(2 * count) * (total - squares > EXACT)
    for kind, factor in formulas:
        error = np.abs(stated - factor * total) - EXACT
        near, far = rounding.clip(max=0.05 if kind == "mean" else 0.5)
        if np.count_nonzero(error > 2 * far + factor * drift) > _MOST_MISSES:
            continue
        cut_off = [max(2 * half - 2 * EXACT, 0) for half in (near, far)]
        tolerances = near, near + factor * drift, far, *cut_off
        for k, tolerance in enumerate(tolerances):
            hits = error <= tolerance
            if (~hits).sum() > min(_MOST_MISSES, hits.sum() - 1):
                continue
            is_scored = np.mean(squares[hits] <= total[hits] + EXACT) > 0.5
            yield _Fit(
                kind,
                hits,
                np.broadcast_to(tolerance + EXACT, hits.shape),
                np.where(spread > 1e-4, spread * factor * count, 0),
                is_loose=k > 0,
                is_exact=bool((error[hits] <= 0).all()),
                stands_out=bool(is_scored and (stated[hits] > 1).sum() > 2 * (k > 0)),
            )
            if hits.all():
                break


def _telling(fit: _Fit, stated: np.ndarray) -> np.ndarray:
    """The hits that say something: any line matches where the others all agree."""
    is_bound = (stated == 0) | ((stated == 1) & (fit.kind == "mean"))
    return fit.hits & (fit.reach > 0) & ~is_bound


def _chance(fit: _Fit, stated: np.ndarray, at: np.ndarray, rest: _Lines) -> float:
    """Roughly how often a line of real answers would match as well; NaN for a copy."""
    along = np.full(rest.n_places, np.nan)
    along[at] = stated
    if (rest.by_line(rest.value == along[rest.place]) == len(at)).any():
        return np.nan
    telling = _telling(fit, stated)
    value, tolerance = stated[telling], fit.tolerance[telling]
    if np.isin(stated, (0, 1)).all():  # 0/1 answers go together far beyond chance
        return 0.7 ** len(value)
    # The share of all answers that lie as near, or of the range at this place.
    pool = np.sort(rest.value[:: len(rest.value) // 10_000 + 1])
    near = pool.searchsorted(value + tolerance) - pool.searchsorted(value - tolerance)
    each = np.maximum(near / max(len(pool), 1), 2 * tolerance / fit.reach[telling])
    chance = float(np.exp(np.log(each.clip(max=1)).sum()))
    # One value throughout may be a baseline's, however near the means lie.
    return max(chance, 0.01) if np.ptp(stated) == 0 and not fit.is_exact else chance


def _verdict(
    fit: _Fit, stated: np.ndarray, chance: float, is_called: bool
) -> bool | None:
    """True for a summary, False for what may be one, and None for real answers."""
    if chance < UNLIKELY or fit.stands_out:
        return True
    if fit.is_loose:
        return None
    if is_called:
        return not np.isin(stated, (0, 1)).all()
    return False if chance < _DOUBTFUL and (stated % 1).any() else None

"""Know totals and means among the responses by their arithmetic.

A *line* is a respondent or an item, and its *places* are those on the other side.
A match counts by how seldom a line of real answers would match as well.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from irt_models.data.cells import DIMS, Cells
from irt_models.io import quoted

# Below the first chance a line is a total, and below the second it is worth a question.
_UNLIKELY, _DOUBTFUL = 1e-3, 0.05
# A cell may be corrected by hand, and where two totals cross it may follow either.
_MOST_MISSES = 3
_SAMPLE = 200  # places, so that a large table costs little
_EXACT = 1e-6  # float32 and "%f" keep this much
_MOST_LINES = 1_000  # the runs number half the square of the lines
_MOST_SUSPECTS, _MOST_SHARES = 30, 100
_FEWEST_TELLING = 6  # a run that matches at fewer places is not worth a question
_CALLED = re.compile(
    r"(?i)(.*[\W_])?(sub)?(totals?|sum|mean|average|avg|overall)([\W_].*|score)?"
    r"|all|score|accuracy|grade|percent(age)?|pct|%|(part|section)[\W_]?\w"
)


class Total(NamedTuple):
    """A line that is what ``reason`` says, unless by this ``chance``."""

    chance: float
    dim: str
    line: int
    reason: str

    @property
    def sure(self) -> bool:
        return self.chance < _UNLIKELY


# A row of the grid, the reason, and the chance.
_Matches = Iterator[tuple[int, str, float]]


def is_called_summary(name: object) -> bool:
    """Whether a name says "total" or the like. That alone leaves nothing out."""
    return _CALLED.fullmatch(str(name)) is not None


def find_totals(cells: Cells, vouched: dict[str, np.ndarray]) -> list[Total]:
    """The lines that are, or may be, calculated from others. Text is infinite here."""
    if np.isin(cells.response, (0, 1)).all():
        return []
    kept = {dim: np.ones(len(names), bool) for dim, names in cells.coords.items()}
    totals: dict[tuple[str, int], Total] = {}
    for search in (_of_all, _of_some):
        # One total hides another, so the search goes on without those that are sure.
        while True:
            found = []
            for dim, names in cells.coords.items():
                lines, grid = _sample(cells, dim, kept)
                for k, reason, chance in search(grid, names[lines]):
                    if not vouched[dim][lines[k]]:
                        found.append(Total(chance, dim, lines[k], reason))
            sure = [t for t in found if t.sure and t.dim == min(found).dim]
            # What was passed over is seen only beside the total that does not count it.
            lasting = [t for t in found if t.chance == 1] + sure if sure else found
            totals |= {(total.dim, total.line): total for total in lasting}
            if not sure:
                break
            kept[sure[0].dim][[total.line for total in sure]] = False
    return [totals[key] for key in sorted(totals)]


def _sample(
    cells: Cells, dim: str, kept: dict[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The lines with answers at some evenly spaced places, and a grid of those."""
    other = DIMS[dim == "respondent"]
    line, place = cells.index(dim), cells.index(other)
    chosen = np.flatnonzero(kept[other])
    most = np.clip(2_000_000 // max(len(kept[dim]), 1), 20, _SAMPLE)
    chosen = chosen[:: len(chosen) // (most + 1) + 1]
    used = np.flatnonzero(np.isin(np.arange(len(kept[other])), chosen)[place])
    used = used[kept[dim][line[used]] & (np.abs(cells.response[used]) < 1e100)]
    rows, lines = pd.factorize(line[used], sort=True)
    columns, places = pd.factorize(place[used], sort=True)
    grid = np.full((len(lines), len(places)), np.nan)
    grid[rows, columns] = cells.response[used]
    return lines, grid


def _of_all(grid: np.ndarray, names: pd.Index) -> _Matches:
    """The sums, means and percentages of all the other lines, or of all but a few."""
    if len(grid) < 3:
        return
    given, filled = ~np.isnan(grid), np.nan_to_num(grid)
    answers, tops, n = given.sum(axis=1), filled.max(axis=1), len(grid)
    high = np.argsort(-filled.sum(axis=1) / answers, kind="stable")[: min(4, n - 2)]
    high = high[tops[high] > 1].tolist()
    # A mean passes over a standard deviation beside it, and over the points possible.
    is_fractional = (filled % 1 != 0).sum(axis=1) > answers / 2
    odd = np.flatnonzero(is_fractional & (is_fractional.sum() <= min(3, n / 2)))
    full = np.flatnonzero((grid == 1).all(axis=1))
    full = full[np.argsort(np.minimum(full, n - 1 - full))[:1]]
    asides = [{*a, *b} for a, b in product([odd[:0], odd], [full[:0], full])]
    skips = {frozenset({*high[:k], *aside}) for k in range(5) for aside in asides}
    # A mean of the others is also the mean of all lines with itself.
    total, count = filled.sum(axis=0), given.sum(axis=0)
    low, n_low = total - filled[high].sum(axis=0), count - given[high].sum(axis=0)
    means = low / np.maximum(n_low, 1), low / (n - len(high))
    gaps = [np.nansum(np.abs(grid - mean).clip(max=1), axis=1) for mean in means]
    central = np.argsort((np.minimum(*gaps) + 1) / answers, kind="stable")[:3]
    # 0 or 1 for the rounded mean is a majority vote, which is a respondent.
    may_be = ((filled != 0) & (filled != 1)).sum(axis=1) > 0
    for j in {*high, *odd, *central}:
        if not may_be[j] or answers[j] <= grid.shape[1] / 2:
            continue
        stands_out = (filled[j] % 1).any() or (tops >= tops[j]).sum() == 1
        matches, halves = [], _halves(grid[j, given[j]])
        for out in sorted({(*sorted({j, *skip}),) for skip in skips}, key=len):
            sums = total - filled[out, :].sum(axis=0), count - given[out, :].sum(axis=0)
            for kind, chance, is_close in _formulas(grid, j, out, halves, *sums):
                chance *= may_be.sum() * len(out)
                if is_close and is_called_summary(names[j]):
                    chance = min(chance, _UNLIKELY / 2)
                if chance < (_DOUBTFUL if is_close and stands_out else _UNLIKELY):
                    matches.append((not is_close, chance, len(out), kind, out))
        if matches:
            _, chance, _, kind, out = min(matches)
            yield j, f"the {kind} of the others", chance
            name = quoted(names[j])
            for k in {*out} & {*odd, *full} - {j} if chance < _UNLIKELY else ():
                yield k, f"a statistic, since the {kind} {name} does not count it", 1


def _formulas(
    grid: np.ndarray,
    j: int,
    out: tuple[int, ...],
    halves: np.ndarray,
    total: np.ndarray,
    count: np.ndarray,
) -> Iterator[tuple[str, float, bool]]:
    """Each formula that gives line j from the ``total`` of the lines that are not
    ``out``; its chance; and whether plain rounding explains every place.
    """
    at, n_rest = ~np.isnan(grid[j]), len(grid) - len(out)
    stated, total, count = grid[j, at], total[at], np.maximum(count[at], 1)
    # A mean leaves the gaps out, or counts them as wrong.
    means = [1 / count, np.full(len(count), 1 / max(n_rest, 1))]
    formulas = [("sum", np.ones(len(count))), *(("mean", mean) for mean in means)]
    formulas += [("percentage", 100 * mean) for mean in means if stated.max() > 1]
    # Answers that are not whole may have been rounded, like the line, after the sum.
    drift = min(halves[0], 0.005) * np.sqrt(2 * count) * (total % 1 != 0)
    for kind, factor in formulas if n_rest > 1 else ():
        finest, half = halves.clip(max=0.05 if kind == "mean" else 0.5)
        error = factor * total - stated
        rounded = np.abs(error) <= half + factor * drift + _EXACT
        cut_off = (error > -_EXACT) & (error < 2 * half - _EXACT)
        hits = max(rounded, cut_off, key=np.count_nonzero)
        if (misses := np.count_nonzero(~hits)) > min(_MOST_MISSES, len(hits) / 4):
            continue
        rest = np.delete(grid[:, at], out, axis=0)
        if kind == "sum" and (rest == stated).all(axis=1).any():
            continue  # beside its copy, a line is a sum with zeros
        width = max(np.abs(error[hits]).max(), finest) + _EXACT
        reach = (np.nanmax(grid[:, at]) if kind != "mean" else 1) or 1
        chance = _chance(stated[hits], rest[:, hits], width, abs(4 * width / reach))
        is_close = bool((np.abs(error) <= finest + _EXACT).all())
        yield kind, chance * (10 * len(hits)) ** misses, is_close


def _chance(stated: np.ndarray, rest: np.ndarray, width: float, least: float) -> float:
    """How often real answers lie within ``width`` of all these values, going by the
    ``rest``: at the same place, or anywhere.
    """
    pool = rest[~np.isnan(rest)]
    pool = np.sort(pool[:: len(pool) // 10_000 + 1])
    near = pool.searchsorted(stated + width) - pool.searchsorted(stated - width)
    beside = (np.abs(rest - stated) <= width).sum(axis=0)
    beside = beside / np.maximum((~np.isnan(rest)).sum(axis=0), 1)
    each = np.maximum(near / max(len(pool), 1), beside).clip(min(least, 0.1))
    # Any line matches where all are 0, and one value throughout may be a baseline's.
    chance = float(np.exp(np.log(each[stated != 0]).sum()))
    return chance if np.ptp(stated) else max(chance, 0.01)


def _halves(values: np.ndarray) -> np.ndarray:
    """Half of the last decimal: of the longest value, and of the usual one."""
    decimals = np.sum([np.abs(values - values.round(d)) > _EXACT for d in range(6)], 0)
    lengths = np.quantile(decimals, [1, 0.5], method="higher")
    return 0.5 * 10.0 ** -lengths.clip(int(values.max() <= 1))


def _of_some(grid: np.ndarray, names: pd.Index) -> _Matches:
    """Subscales' scores, and weighted totals.

    Beside whole answers, only a line with fractions or with larger values is tried.
    Among shares, any line may be the mean of its neighbours.
    """
    if not 4 <= len(grid) <= _MOST_LINES:
        return
    filled = np.nan_to_num(grid)
    top = filled.max(axis=1)
    is_odd = (filled % 1 != 0).any(axis=1) | (top > 1.5 * np.median(top))
    are_few = is_odd.sum() <= min(_MOST_SUSPECTS, (~is_odd).sum() / 1.5)
    for j in np.flatnonzero(is_odd & (are_few or len(grid) <= _MOST_SHARES)).tolist():
        plain = np.flatnonzero(~is_odd if are_few else np.arange(len(grid)) != j)
        # Beside its copy, a line is a sum with zeros and a mean with further copies.
        if ((filled[plain] == filled[j]) | np.isnan(grid[j])).all(axis=1).any():
            continue
        if run := _matching_run(grid[j], grid[plain]):
            kind, start, stop, chance = run
            first, last = map(quoted, names[plain[[start, stop - 1]]])
            chance = 0 if is_called_summary(names[j]) else min(chance, 0.5)
            yield j, f"the {kind} of {first} to {last}", chance
        # A formula counts a gap as 0, or else is only known where there is none.
        elif are_few and (
            terms := _heaviest_terms(grid[j], filled[plain])
            or _heaviest_terms(grid[j], grid[plain])
        ):
            first, last = map(quoted, names[plain[terms]])
            yield j, f"calculated from others, such as {first} and {last}", 0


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
    half = _halves(stated[at])[0]
    # Real answers match a formula at most half of the time, apart from their usual one.
    n_telling = len(at) - np.unique(stated[at], return_counts=True)[1].max()
    each = 0.5 if half > 0.005 else min(0.5, 20 * half / (np.ptp(stated[at]) + _EXACT))
    chance = runs.shape[1] * each**n_telling
    if n_telling < (_FEWEST_TELLING if chance > _UNLIKELY else 3):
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
            fits = np.abs(value - stated[k]) <= tolerance + _EXACT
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
    if n_free <= n_usual or 0.5 ** (n_free - n_usual) > _UNLIKELY:
        return []
    weights = np.linalg.lstsq(design, stated, rcond=None)[0]
    error = np.sqrt(((design @ weights - stated) ** 2).sum() / n_free)
    # Rounding errs by half / sqrt(3). If coarse, it would let real answers through:
    # many items predict any score that follows the ability closely.
    half = min(_halves(stated)[0], np.ptp(np.quantile(stated, [0.25, 0.75])) / 50)
    sizes = np.abs(weights[:-1]) * design[:, :-1].std(axis=0)
    second, first = np.argsort(sizes)[-2:]
    is_sum = error <= 0.75 * half + _EXACT and sizes[second] > sizes[first] / 10
    return sorted((first, second)) if is_sum else []

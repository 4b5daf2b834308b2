"""The ridges of the likelihood, read off the predictor's terms.

The likelihood is the same at (ability + c, difficulty + discrimination * c) and at
(k * ability, discrimination / k), and each further term adds more such ridges. One
block at a time crawls along them; these moves cross them in a step, and need the priors
alone. Where fixed items hold a ridge, all the rest is tried along it.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from irt_models.engines.kernels.state import ONE, SIGN, Space
from irt_models.engines.metropolis.hyperpriors import Direction, Regression, column_sets
from irt_models.engines.metropolis.moves import GROW, SHRINK, Changes, changes, together
from irt_models.engines.metropolis.trials import Trial
from irt_models.model.terms import Lookup, Term

_Found = Iterator[Changes | Trial | Direction]


class _Level:
    """A term with a respondent's side, which is a table of respondents by columns.

    Each of its ``entries`` has a ``respondent`` and a ``column``. Each item ``reads``
    one column, or -1, and has the entry of its ``slope``. Its row of ``slopes`` is
    that, or else holds those of the family's lines.
    """

    def __init__(self, space: Space, term: Term, lookup: Lookup) -> None:
        items = np.arange(space.problem.cells.shape[1])
        self.term, self.variable = term, space.variables[lookup.name]
        self.entries = space.entries[lookup.name].ravel()
        # The first respondent's keys are the columns.
        self.reads = replace(lookup, keys=None).positions(0 * items, items)
        keys, self.width = (
            np.arange(len(self.entries)),
            space.columns(lookup.name).shape[1],
        )
        if lookup.keys is not None:
            keys, self.width = lookup.keys, self.reads.max() + 1
        self.respondent, self.column = np.divmod(keys, self.width)
        self.is_sparse, self.slope = lookup.keys is not None, items * 0 + ONE
        if term.item:
            self.slope = space.entries[term.item.name].flat[
                term.item.positions(0, items)
            ]
        lines = [space.columns(x.name) for x, _ in space.problem.variant.family.lines]
        self.slopes = np.hstack(lines or [self.slope[:, np.newaxis]])
        self.columns = np.unique(self.reads[self.reads >= 0])

    def sets(self) -> list[np.ndarray]:
        """The sets of columns that move together."""
        sets = column_sets(len(self.columns), self.variable.correlated)
        return [self.columns[chosen] for chosen in sets]


def ridges(space: Space) -> _Found:
    """All that a model has."""
    terms = space.problem.terms
    levels = [_Level(space, t, t.respondent) for t in terms if t.respondent]
    offsets = {t.item: t.weight for t in terms if t.item and not t.respondent}
    difficulty = next((x for x in offsets if x.rows is None), None)
    raised = {x.name: 1.0 for _, x in space.problem.variant.family.lines}
    raised |= {difficulty.name: offsets[difficulty]} if difficulty else {}
    for level in levels:
        yield from _shifts(space, level, raised)
        if level.variable.correlated:  # all of a respondent's abilities at once
            way: Any = ONE
            for part in level.variable.spread:
                if part.codes is None:
                    way = space.value[space.entries[part.name]][level.column]
            yield Direction(changes(level.entries, way, move=level.respondent))
    for dif in (x for x in offsets if x is not difficulty):
        assert difficulty
        yield from _of_dif(space, levels[0], dif, difficulty, offsets)
    for slope in dict.fromkeys(level.term.item for level in levels):
        yield from _of_one_slope(space, [x for x in levels if x.term.item is slope])
    for a, b in itertools.permutations(levels, 2):
        if a.term.item is not b.term.item and (b.reads == b.reads[0]).all():
            yield _shears(space, a, b)


def _unless_held(space: Space, made: Changes, tried: bool = True) -> _Found:
    free = space.free[made.entry]
    if free.all() or made.move.any():
        yield made.take(~np.isin(made.move, made.move[~free]))
    elif tried and space.free[space.entries["difficulty"]].any():
        yield Trial(made.take(free), np.arange(0), bool(made.kind.any()))


def _shifts(space: Space, level: _Level, offsets: dict[str, float]) -> _Found:
    """Raise a column, and the difficulty or intercepts of the items that read it."""
    offset, entries = next(iter(offsets)), np.hstack([*map(space.columns, offsets)])
    rate = -level.term.weight / offsets[offset]
    shifts = together(
        changes(level.entries, move=level.column),
        changes(entries, space.value[level.slopes], rate, move=level.reads[:, None]),
    )
    if level.is_sparse:
        yield from _unless_held(space, shifts, tried=False)
        return
    own, of_items = (
        Regression(space, x) for x in (level.variable, space.variables[offset])
    )
    for columns in level.sets():
        shift = shifts.take(np.isin(shifts.move, columns))
        shift, ones = shift._replace(move=0 * shift.move), np.ones(len(own.free))
        followed = together(shift, own.following(ones, columns))
        yield from _unless_held(space, followed)
        for nests in own.nests_following(ones, columns):
            yield from _unless_held(space, together(shift, nests), tried=False)
        if of_items.effects.size:  # as if every slope were 1
            change = (
                rate * space.blank[SIGN, level.slope] * np.isin(level.reads, columns)
            )
            followed = together(followed, of_items.following(change, np.arange(1)))
            yield from _unless_held(space, followed, tried=False)


def _of_dif(
    space: Space, level: _Level, dif: Lookup, offset: Lookup, weights: dict[Any, float]
) -> _Found:
    """Raise a group with its DIF; and the first group's difficulties alone."""
    entries, own = space.entries[dif.name], Regression(space, level.variable)
    group = np.asarray(dif.rows)  # negative for the first
    rate, n_groups = -level.term.weight / weights[dif], entries.shape[1]
    for groups, columns in itertools.product(
        column_sets(n_groups, n_groups > 1), level.sets()
    ):
        members, items = np.isin(group, groups), np.isin(level.reads, columns)
        yield together(
            changes(own.entries[members][:, columns]),
            own.following(members * 1.0, columns),
            changes(
                entries[items][:, groups], space.value[level.slope[items, None]], rate
            ),
        )
    difficulty = space.entries[offset.name]
    if (free := space.free[difficulty]).any():
        move, rate = np.arange(free.sum()), -weights[offset] / weights[dif]
        made = together(
            changes(difficulty[free], move=move),
            changes(entries[free], weight=rate, move=move[:, None]),
        )
        yield Direction(made, group[space.problem.cells.respondent_index] < 0)


def _of_one_slope(space: Space, levels: list[_Level]) -> _Found:
    """Terms with one slope, such as an ability and a luck, trade, and scale as one."""
    first, *others = levels
    # Columns that an item reads together can only move together: they form a part.
    starts = np.cumsum([0] + [level.width for level in levels])
    read = first.reads >= 0
    ends = [start + x.reads[read] for start, x in zip(starts, levels, strict=False)]
    links = np.tile(ends[0], len(levels)), np.concatenate(ends)
    graph = sparse.coo_array((np.ones(len(links[0])), links), (starts[-1],) * 2)
    n_parts, part = connected_components(graph, directed=False)
    parts = [part[start + x.column] for start, x in zip(starts, levels, strict=False)]
    for other, own in zip(others, parts[1:], strict=True):
        rate = -first.term.weight / other.term.weight
        yield together(
            changes(first.entries, move=first.respondent * n_parts + parts[0]),
            changes(other.entries, weight=rate, move=other.respondent * n_parts + own),
        )
    if (first.slopes == ONE).all():
        return
    used = np.unique(part[ends[0]])
    for chosen in column_sets(len(used), len(used) > 1 and first.variable.correlated):
        grown = [
            x.entries[np.isin(p, used[chosen])]
            for x, p in zip(levels, parts, strict=True)
        ]
        slopes = first.slopes[read & np.isin(part[first.reads], used[chosen])].ravel()
        made = (
            _scaled(space, np.concatenate(grown), GROW),
            _scaled(space, slopes, SHRINK),
        )
        yield from _unless_held(space, together(*made))
    for other in others:
        # Within a cluster, the luck can scale ability + luck, if that is one ability.
        column = np.zeros(other.width, int)
        column[other.reads] = first.reads
        if (column[other.reads] == first.reads).all():
            row = other.respondent * first.width
            beside = first.entries[row + column[other.column]]
            rate = first.term.weight / other.term.weight
            within = (
                changes(other.entries, other.entries, 1.0, GROW, other.column),
                changes(other.entries, beside, rate, GROW, other.column),
                *(
                    _times(space, x, SHRINK)._replace(move=other.reads)
                    for x in first.slopes.T
                ),
            )
            yield from _unless_held(space, together(*within), tried=False)


def _times(space: Space, entries: np.ndarray, kind: int) -> Changes:
    """Multiply by k or divide by it, entries that may be stored as logarithms."""
    if (space.value[entries] == entries).all():
        return changes(entries, entries, 1.0, kind)
    return changes(entries, weight=1.0 if kind == GROW else -1.0)


def _scaled(space: Space, entries: np.ndarray, kind: int) -> Changes:
    """``_times``, with the means and spreads of priors that describe nothing else."""
    chosen = np.zeros(space.width)
    chosen[entries] = 1

    def parents(links: sparse.csr_array) -> np.ndarray:
        if not links.nnz:
            return entries[:0]
        inside, outside = np.stack([chosen, 1 - chosen]) @ abs(links) > 0
        return np.flatnonzero(inside & ~outside)

    means = parents(space.means)
    made, chosen[means] = _times(space, np.append(entries, means), kind), 1
    spreads = parents(space.first_spreads) if made.kind.any() else means[:0]
    return together(made, _times(space, spreads, kind))


def _shears(space: Space, a: _Level, b: _Level) -> Changes:
    """Factors turn: a gains a multiple of b, whose loadings make up for it."""
    own, read = np.isin(a.column, a.columns), a.reads >= 0
    beside = b.entries[a.respondent[own] * b.width + b.reads[0]]
    rate = -a.term.weight / b.term.weight
    made = together(
        changes(a.entries[own], beside, move=a.column[own]),
        changes(b.slope[read], space.value[a.slope[read]], rate, move=a.reads[read]),
    )
    # A slope that is kept positive, or is known, cannot make up for anything.
    bound = (space.value[made.entry] != made.entry) | ~space.free[made.entry]
    return made.take(~np.isin(made.move, made.move[bound]))

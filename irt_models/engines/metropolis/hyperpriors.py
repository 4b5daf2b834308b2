"""The moves of the priors' own parameters, read off the model's variables.

A *centred* move holds what the prior describes, and a *non-centred* one carries it
along. Where the data say little of each respondent or item, a spread and its deviations
form a funnel that the first kind descends only slowly. Alternating the two mixes well
at both extremes (Yu and Meng 2011).
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from irt_models.engines.kernels.state import MEAN, ONE, WEIGHT, ZERO, Space
from irt_models.engines.metropolis.moves import (
    GROW,
    Changes,
    changes,
    residuals,
    together,
)
from irt_models.engines.metropolis.trials import Trial
from irt_models.model.terms import Variable

_LOOSE_SPREAD = 0.25  # the deviation of its log, from which nothing is learned of it


class Direction(NamedTuple):
    """Independent moves that only add, and the cells that they change.

    There are many, so they are updated as blocks are, and not tried one by one.
    """

    changes: Changes
    cells: Any = True


def column_sets(size: int, correlated: bool) -> list[np.ndarray]:
    """Each column. Near a correlation of 1, each alone can hardly move: so all, too."""
    return [*np.arange(size)[:, None], *[np.arange(size)] * correlated]


class Regression:
    """The parts of a variable's prior mean: a few effects, and any nested levels.

    The columns of ``root`` change the effects so that the means' changes are
    orthonormal. Moves along them are all but independent.
    """

    def __init__(self, space: Space, variable: Variable) -> None:
        self.entries = space.columns(variable.name)
        self.free = free = space.free[self.entries[:, 0]]
        matrices, effects = [np.zeros((free.sum(), 0))], [self.entries[:0]]
        self.nests = []
        for part in variable.mean:
            matrix, parents = space.part(variable, part)
            if part.codes is None:
                matrices.append(matrix.toarray()[free])
                effects.append(parents)
            else:
                self.nests.append((matrix.tocsr()[free], parents))
        self.matrix, self.effects = np.hstack(matrices), np.vstack(effects)
        self.root = np.zeros((0, 0))
        if self.effects.size:
            priors = np.diag(space.blank[WEIGHT, self.effects[:, 0]])
            stacked = np.vstack([self.matrix, priors])
            self.root = np.linalg.inv(np.linalg.qr(stacked, mode="r"))

    def following(self, change: np.ndarray, columns: np.ndarray) -> Changes:
        """The effects that come nearest to a change of the variable's rows."""
        fitted = self.root @ (self.root.T @ (change[self.free] @ self.matrix))
        return changes(self.effects[:, columns], weight=fitted[:, None])

    def nests_following(self, change: np.ndarray, columns: np.ndarray) -> list[Changes]:
        """The same of each set of nested levels, for a change of the free rows."""
        return [
            changes(
                levels[:, columns],
                weight=((change @ matrix) / matrix.sum(axis=0).clip(1))[:, None],
            )
            for matrix, levels in self.nests
        ]


def _carried(space: Space, made: Changes) -> Changes:
    """With all whose prior mean they change."""
    return together(made, made.through(space.means))


def prior_moves(space: Space) -> Iterator[Changes | Trial | Direction]:
    """Centred moves as their changes, and the non-centred ones."""
    for variable in space.variables.values():
        if variable.mean:
            yield from _of_means(space, variable)
        for part in variable.spread:
            spreads = space.part(variable, part)[1]
            for columns in column_sets(spreads.shape[1], variable.correlated):
                centred = changes(
                    spreads[:, columns], move=np.arange(len(spreads))[:, None]
                )
                yield centred
                if len(columns) == 1:
                    widened = centred.through(space.spreads)
                    grown = residuals(space, widened._replace(kind=widened.kind + GROW))
                    yield Trial(
                        together(centred, _carried(space, grown)), widened.entry, True
                    )


def _of_means(
    space: Space, variable: Variable
) -> Iterator[Changes | Trial | Direction]:
    on = Regression(space, variable)
    for columns in column_sets(on.entries.shape[1], variable.correlated):
        for _, levels in on.nests:
            centred = changes(levels[:, columns], move=np.arange(len(levels))[:, None])
            yield centred
            if len(columns) == 1:
                yield Direction(_carried(space, centred))
        if not on.effects.size:
            continue
        effects, move = on.effects[:, columns, None], np.arange(len(on.root))
        centred = changes(effects, weight=on.root[:, None], move=move)
        yield centred
        if len(columns) == 1:
            described = on.entries[on.free, columns]
            yield Trial(_carried(space, centred), described, False)
        # An effect that is the same throughout a school trades against the schools'.
        for way in on.root.T if on.nests else ():
            own = changes(on.effects[:, columns], weight=way[:, None])
            for nests in on.nests_following(-on.matrix @ way, columns):
                yield together(own, nests)


def guided(space: Space, trial: Trial, moments: np.ndarray, offsets: Any) -> Changes:
    """A trial's changes, with each number going as far as its conditional would.

    ``moments`` has the sums of the powers 0, 1 and 2 of the warm-up's REAL rows. Let a
    number lie m from its prior's mean, and keep the share w of its prior's variance.
    Then it follows that mean by w, and grows with the spread from -m (2 w - 1). Were
    all normal, the move would go 0.7 times as far as with the numbers summed out.
    """
    mean, square = moments[1:] / moments[0]
    state = space.state_of(mean)
    variance = square - mean**2
    kept = (variance * state[WEIGHT] ** 2).clip(0, 1)
    # What suits one spread would bar the way to a much smaller one.
    trust = (1 - space.spreads @ variance / _LOOSE_SPREAD**2).clip(0)
    own = trial.changes.take(np.isin(trial.changes.entry, trial.described))
    if trial.stretches:
        own = own.take(own.source == own.entry)
        pivot = (trust * (mean - state[MEAN]) * (2 * kept - 1))[own.entry]
        more = changes(own.entry, ONE, pivot, GROW, own.move)
    else:
        more = own._replace(weight=own.weight * (trust * (kept - 1))[own.entry])
    made = together(trial.changes, _carried(space, more))
    # That must not move what already moves, or two moves would not add up to one.
    back = made.through(offsets)
    return made if np.isin(back.entry, made.entry).any() else together(made, back)


def offsetting(space: Space) -> sparse.csr_array:
    """How far an ability or a difficulty goes to make up for a luck or a DIF, so that
    the mean of its cells' predictors stays.
    """
    cells, found = space.problem.cells, sparse.csr_array(space.means.shape)
    at = cells.respondent_index, cells.item_index
    for main, other in itertools.combinations(space.problem.terms, 2):
        differing = [x for x in main.factors if x not in other.factors]
        differing += [x for x in other.factors if x not in main.factors]
        if len(differing) == 2 and bool(main.respondent) == bool(other.respondent):
            row, column = (
                np.append(space.entries[x.name], ZERO)[x.positions(*at)]
                for x in differing
            )
            share = space.free[row] * space.free[column] / np.bincount(row)[row]
            share *= -other.weight / main.weight
            found += sparse.csr_array((share, (row, column)), found.shape)
    found.eliminate_zeros()
    return found


def leanings(space: Space, entries: np.ndarray, information: np.ndarray) -> Any:
    """How far each number of a block goes when another one does, as a sparse matrix.

    A non-centred move that carries guessing alone would be held back by the
    difficulties, which could have made up for it.
    """
    covariance = np.linalg.inv(information)
    slopes = covariance / np.diagonal(covariance, axis1=1, axis2=2)[:, None]
    slopes *= ~np.eye(len(entries), dtype=bool) & space.on_line[entries.T][..., None]
    places = map(
        np.ravel, np.broadcast_arrays(entries.T[..., None], entries.T[:, None])
    )
    return sparse.csr_array((slopes.ravel(), tuple(places)), space.means.shape)

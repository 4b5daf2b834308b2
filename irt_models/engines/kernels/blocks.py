"""The sides of a model, read off its predictor's terms, with their cells laid out.

An item's numbers form a block, and so do those that belong to a respondent alone. Each
element of anything else (an ability on one of several dimensions, a luck, a DIF) is a
block of its own. No two lookups may read the same element.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from irt_models.engines.kernels import conditionals
from irt_models.engines.kernels.compiled import Call
from irt_models.engines.kernels.conditionals import Layout, Side, Terms, Work
from irt_models.engines.kernels.lanes import LANES, Array, Value, loop
from irt_models.engines.kernels.state import MEAN, WEIGHT, ZERO, Space
from irt_models.model.parts.parameters import REAL
from irt_models.model.terms import Lookup

#: A weight times factors, each a lookup with the source of each of its positions.
_Product = tuple[float, list[tuple[Lookup, np.ndarray]]]


@dataclass(frozen=True)
class Blocks:
    """One side, as the chains share it.

    ``order`` has the problem's cells as they are laid out. Each of the table's ``rows``
    is a sum of products, given as a weight and the factors' sources for each column.
    """

    side: Side
    cells: Layout
    order: np.ndarray
    rows: list[list[tuple[float, list[np.ndarray]]]]

    @property
    def n_cells(self) -> np.ndarray:
        return np.diff(self.cells.start)

    @cached_property
    def table_shape(self) -> tuple[int, int]:
        """Room for the columns, and for a group's cells' copies of them."""
        side, cells = self.side, self.cells
        copied = np.sort(self.n_cells[cells.first_column < 0])[-LANES:].sum()
        width = max(copied, conditionals.LONGEST_ABREAST * LANES) + cells.n_columns
        return side.n_shared + len(cells.response), width + LANES

    def table(self) -> np.ndarray:
        return np.zeros(self.table_shape, self.cells.response.dtype)

    def share(self, table: np.ndarray, state: np.ndarray) -> Call:
        """The call that writes into the table what the cells need of other blocks."""
        return Call(_share, table, state, self.cells.n_columns, self.rows)

    def reads(self, changed: np.ndarray) -> bool:
        """Whether its cells depend on any entry of this mask."""
        read = [x for row in self.rows for _, factors in row for x in factors]
        read.append(self.cells.entries)
        return any(changed.take(x, mode="wrap").any() for x in read)

    def with_responses(self, encoded: np.ndarray, **changes: Any) -> Blocks:
        """These blocks with other responses, and changes to the side."""
        side = replace(self.side, **changes)
        response = _laid_out(side, encoded, self.order)
        return replace(self, side=side, cells=self.cells._replace(response=response))

    def terms(self, state: np.ndarray) -> Terms:
        """The terms of every block at a state, as arrays, with no centring."""
        side, table = replace(self.side, centred=False), self.table()
        out = np.empty((1 + side.size * (side.size + 3) // 2, len(self.n_cells)))
        work = Work(side, self.cells, table, state, state[MEAN : WEIGHT + 1])
        self.share(table, state)()
        Call(conditionals.write_terms, work, np.arange(out.shape[1]), out)()
        return Terms.of(list(out), side.size)


def _share(table: Array, state: Array, n_columns: Value, rows: Any) -> None:
    for column in loop(n_columns):
        for row, products in enumerate(rows):
            first, *others = (
                math.prod((state[0, x[column]] for x in factors), start=weight)
                for weight, factors in products
            )
            table[row, column] = sum(others, first)


def sides(space: Space) -> tuple[list[Blocks], list[Blocks]]:
    """All sides but the abilities', and then those, which have each cell once."""
    terms, cells = space.problem.terms, space.problem.cells
    lookups = list(dict.fromkeys(x for term in terms for x in term.factors))
    indices = cells.respondent_index, cells.item_index
    of_items = [x for x in lookups if x.rows is None]
    of_items.sort(key=lambda x: _constant(space, x) is None)  # for the centring
    of_respondents = [x for x in lookups if x.columns is None]
    found: dict[Any, list[Blocks]] = {"items": list(_joint(space, of_items, 1))}
    if of_respondents:
        found[of_respondents[0]] = list(_joint(space, of_respondents, 0))
    for lookup in (x for x in lookups if x not in of_items + of_respondents):
        entries, found[lookup] = space.columns(lookup.name), []
        left = space.free[entries]
        for other in (x for x in lookups if x.name == lookup.name and x is not lookup):
            read = other.positions(*indices)
            left.flat[read[read >= 0]] = False
        # Correlated abilities are independent only within a dimension.
        apart = entries.shape[1] if space.variables[lookup.name].correlated else 1
        for chosen in (left & part for part in np.eye(apart, dtype=bool)):
            block = _numbered(chosen)[lookup.positions(*indices)]
            found[lookup].append(
                _lay_out(space, [lookup], entries[chosen][None], block)
            )
    last = found.pop(next(term.respondent for term in terms if term.respondent))
    return [blocks for each in found.values() for blocks in each], last


def _own_lookups(space: Space) -> list[Lookup]:
    """Those of the family's own parameters."""
    return [
        Lookup(row.name, space.entries[row.name].shape, None, column)
        for row in dict.fromkeys(space.problem.variant.family.own_parameters)
        for column in space.columns(row.name).T - space.entries[row.name].flat[0]
    ]


def _numbered(chosen: np.ndarray) -> np.ndarray:
    """Each chosen element's rank; -1 for the others, and for a position of -1."""
    return np.append(np.where(chosen.ravel(), chosen.cumsum(), 0), 0) - 1


def _joint(space: Space, linear: list[Lookup], axis: int) -> Iterator[Blocks]:
    """A side for each pattern of free numbers among the respondents or the items."""
    cells, lookups = space.problem.cells, linear + _own_lookups(space) * axis
    each, owner = (
        np.arange(cells.shape[axis]),
        (cells.respondent_index, cells.item_index),
    )
    entries = np.array(
        [_sources(x, space.entries[x.name], each, each) for x in lookups]
    )
    left = space.free[entries].any(axis=0)
    while left.any():
        free = space.free[entries[:, left.argmax()]]
        chosen = (free == space.free[entries].T).all(axis=1)
        left &= ~chosen
        moving = list(itertools.compress(linear, free))
        block, owns = _numbered(chosen)[owner[axis]], free[len(linear) :].tolist()
        yield _lay_out(space, moving, entries[free][:, chosen], block, owns)


def _sources(lookup: Lookup, by_position: np.ndarray, *cells: np.ndarray) -> np.ndarray:
    return np.append(by_position, ZERO).astype(np.uint32)[lookup.positions(*cells)]


def _product(space: Space, weight: float, lookups: Iterable[Lookup]) -> _Product:
    return float(weight), [(x, space.value[space.entries[x.name]]) for x in lookups]


def _slope(space: Space, lookup: Lookup) -> list[_Product]:
    """The predictor's derivative in what a lookup reads."""
    terms = (term for term in space.problem.terms if lookup in term.factors)
    return [
        _product(space, term.weight, (x for x in term.factors if x is not lookup))
        for term in terms
    ]


def _constant(space: Space, lookup: Lookup) -> float | None:
    """That, if it is a number. Crossed blocks have none, so that they share code."""
    weights, factors = zip(*_slope(space, lookup), strict=True)
    is_crossed = lookup.rows is not None and lookup.columns is not None
    return None if is_crossed or any(factors) else sum(weights)


def along(space: Space, changes: Any, chosen: Any) -> Blocks:
    """A side whose blocks are the v of independent moves, in a state of their own.

    The moves' ``changes`` only add, with one weight for each variable, and they alter
    just the ``chosen`` cells.
    """
    cells = space.problem.cells
    source, owner = np.full(space.width, ZERO), np.full(space.width, -1)
    source[changes.entry], owner[changes.entry] = changes.source, changes.move
    slope, block = [], np.full(cells.response.size, -1)
    for lookup in dict.fromkeys(x for t in space.problem.terms for x in t.factors):
        own = space.entries[lookup.name].ravel()
        for weight in changes.weight[np.isin(changes.entry, own)][:1]:
            way = lookup, source[own]
            slope += [(weight * w, [*x, way]) for w, x in _slope(space, lookup)]
            positions = lookup.positions(cells.respondent_index, cells.item_index)
            block = np.maximum(block, np.append(owner[own], -1)[positions])
    entries = np.arange(changes.move.max() + 1)[None]
    return _lay_out(space, [], entries, np.where(chosen, block, -1), slope=slope)


def _lay_out(
    space: Space,
    linear: list[Lookup],
    entries: np.ndarray,
    block: np.ndarray,
    owns: Sequence[bool] = (),
    slope: list[_Product] | None = None,
) -> Blocks:
    """``block`` has each cell's, or -1. Its numbers are those that ``linear`` reads,
    or else one with this ``slope``, and the family's parameters that it ``owns``.
    """
    problem, own = space.problem, _own_lookups(space)
    cells, family = problem.cells, problem.variant.family
    weights = [_constant(space, x) for x in linear] + [None] * bool(slope)
    rows = [_slope(space, x) for x in linear if _constant(space, x) is None]
    others = [term for term in problem.terms if not set(term.factors) & set(linear)]
    rest = [_product(space, term.weight, term.factors) for term in others]
    moving = linear + list(itertools.compress(own, owns))
    rows += filter(None, [slope, rest])
    rows += [[_product(space, 1, [x])] for x in own if x not in moving]
    side = Side(
        family,
        tuple(space.variables[x.name].scale.normal for x in moving) or (REAL.normal,),
        tuple(weights),
        bool(rest),
        tuple(x in moving for x in own),
        centred=None in weights[1:] and weights[0] is not None,
        single_precision=family.single_precision,
    )

    order = np.flatnonzero(block >= 0)
    order = order[np.argsort(block[order], kind="stable")]
    lookups = [x for row in rows for _, factors in row for x, _ in factors]
    indices, block = (
        (cells.respondent_index[order], cells.item_index[order]),
        block[order],
    )
    column, examples = _columns(lookups, *indices)
    example = [index[examples] for index in indices]
    again = np.argsort(block * len(examples) + column, kind="stable")
    order, column = order[again], np.pad(column[again], (0, LANES))
    start = np.append(0, np.bincount(block, None, entries.shape[1]).cumsum())
    breaks = (np.diff(column[: len(order)]) != 1) & (np.diff(block) == 0)
    first_column = column[start[:-1]]
    first_column[block[1:][breaks]] = -1
    layout = Layout(
        np.ascontiguousarray(entries, np.uint32),
        space.on_line[entries[:, 0]] * 1.0,
        start,
        column.astype(np.uint32),
        len(examples),
        first_column,
        _laid_out(side, family.encode(family.outcomes(cells), **problem.known), order),
    )
    table = [
        [(weight, [_sources(*x, *example) for x in factors]) for weight, factors in row]
        for row in rows
    ]
    return Blocks(side, layout, order.astype(np.uint32), table)


def _laid_out(side: Side, encoded: np.ndarray, order: np.ndarray) -> np.ndarray:
    dtype = np.float32 if side.single_precision else float
    return encoded.astype(dtype).take(np.pad(order, (0, LANES)), axis=1)


def _columns(
    lookups: list[Lookup], rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Number the cells alike where all the lookups read alike, in the order in which
    they first come. Returns the numbers, and the first cell with each.
    """
    key = np.zeros(len(rows), np.int64)
    for index, name in ((rows, "rows"), (columns, "columns")):
        kind: Any = 0
        for x in (getattr(lookup, name) for lookup in lookups):
            if x is not None:
                kind = np.unique(kind + (x - x.min()) * len(x), return_inverse=True)[1]
        key = key * len(kind) + kind[index] if np.ndim(kind) else key
    if key.max(initial=0) > len(key):
        key = np.unique(key, return_inverse=True)[1]
    first = np.full(key.max(initial=0) + 1, len(key))
    np.minimum.at(first, key, np.arange(len(key)))
    ranked = np.argsort(first, kind="stable")
    return np.argsort(ranked)[key], first[ranked[: (first < len(key)).sum()]]

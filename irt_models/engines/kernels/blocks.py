"""The sides of a model, read off its predictor's terms, with their cells laid out.

An item's numbers form a block, and so do those that belong to a respondent alone. Each
element of anything else (an ability on one of several dimensions, a luck, a DIF) is a
block of its own. No two lookups may read the same element.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from irt_models.engines.kernels import conditionals
from irt_models.engines.kernels.compiled import Call
from irt_models.engines.kernels.conditionals import Layout, Side, Terms, Work
from irt_models.engines.kernels.lanes import LANES, Array, Value, loop
from irt_models.engines.kernels.state import MEAN, WEIGHT, ZERO, Space
from irt_models.model.parts.parameters import REAL
from irt_models.model.terms import Lookup


class Product(NamedTuple):
    """A weight times factors. Each is a lookup, with the source of each position."""

    weight: float
    factors: list[tuple[Lookup, np.ndarray]]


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
        return any(
            changed.take(x, mode="wrap").any() for x in [self.cells.entries, *read]
        )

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
    terms, (n, m) = space.problem.terms, space.problem.cells.shape
    lookups = list(dict.fromkeys(x for term in terms for x in term.factors))
    # An offset goes first, for the centring.
    offsets = [term.item for term in terms if term.respondent is None]
    of_items = sorted(
        (x for x in lookups if x.rows is None), key=lambda x: x not in offsets
    )
    of_respondents = [x for x in lookups if x.columns is None]
    crossed = [x for x in lookups if x not in of_items + of_respondents]
    cells = space.problem.cells.respondent_index, space.problem.cells.item_index
    found: dict[Any, list[Blocks]] = {
        None: list(_joint(space, of_items, _own_lookups(space), cells[1], m))
    }
    if of_respondents:
        joint = _joint(space, of_respondents, [], cells[0], n)
        found[of_respondents[0]] = list(joint)
    for lookup in crossed:
        entries = space.columns(lookup.name)
        left = space.free[entries]
        for other in lookups:
            if other.name == lookup.name and other is not lookup:
                read = other.positions(
                    *(cells if other in crossed else (np.arange(n), 0))
                )
                left.flat[read[read >= 0]] = False
        # Correlated abilities are independent only within a dimension.
        apart = entries.shape[1] if space.variables[lookup.name].correlated else 1
        positions, found[lookup] = lookup.positions(*cells), []
        for part in np.eye(apart, dtype=bool):
            chosen = left & part
            block, own = _numbered(chosen)[positions], entries[chosen][None]
            found[lookup].append(_blocks(space, [lookup], (), own, block))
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


def _joint(
    space: Space, linear: list[Lookup], own: list[Lookup], owner: np.ndarray, n: int
) -> Iterator[Blocks]:
    """A side for each pattern of free numbers among the respondents or the items."""
    everyone = np.arange(n)
    entries = np.array(
        [
            np.append(space.entries[x.name], ZERO)[x.positions(everyone, everyone)]
            for x in linear + own
        ]
    )
    left = space.free[entries].any(axis=0)
    while left.any():
        free = space.free[entries[:, left.argmax()]]
        chosen = (free == space.free[entries].T).all(axis=1)
        left &= ~chosen
        moving = [x for x, is_free in zip(linear, free, strict=False) if is_free]
        owns, block = free[len(linear) :].tolist(), _numbered(chosen)[owner]
        yield _blocks(space, moving, owns, entries[free][:, chosen], block)


def _read(space: Space, lookup: Lookup) -> tuple[Lookup, np.ndarray]:
    return lookup, space.value[space.entries[lookup.name]]


def _slope(space: Space, lookup: Lookup) -> list[Product]:
    """The predictor's derivative in what a lookup reads."""
    return [
        Product(term.weight, [_read(space, x) for x in term.factors if x is not lookup])
        for term in space.problem.terms
        if lookup in term.factors
    ]


def _blocks(
    space: Space,
    linear: list[Lookup],
    owns: Sequence[bool],
    entries: np.ndarray,
    block: np.ndarray,
) -> Blocks:
    rows, weights = [], []
    for lookup in linear:
        slope = _slope(space, lookup)
        # Crossed blocks all take a row, so that one compiled side serves them.
        is_crossed = lookup.rows is not None and lookup.columns is not None
        varies = is_crossed or any(product.factors for product in slope)
        weights.append(None if varies else float(sum(x.weight for x in slope)))
        rows += [slope] * varies
    return _lay_out(space, linear, rows, weights, owns, entries, block)


def along(
    space: Space,
    entries: np.ndarray,
    sources: np.ndarray,
    weights: np.ndarray,
    owners: np.ndarray,
    chosen: Any,
) -> Blocks:
    """A side whose block b adds its number times weight times source to the entries
    that it owns, and so moves the ``chosen`` cells. Its state is one of its own.
    """
    cells = space.problem.cells
    source, owner = np.full(space.width, ZERO), np.full(space.width, -1)
    source[entries], owner[entries] = sources, owners
    slope, block = [], np.full(cells.response.size, -1)
    for lookup in dict.fromkeys(x for t in space.problem.terms for x in t.factors):
        own = space.entries[lookup.name].ravel()
        for weight in np.unique(weights[np.isin(entries, own)]):
            way = lookup, source[own]
            slope += [
                Product(x.weight * weight, [*x.factors, way])
                for x in _slope(space, lookup)
            ]
            positions = lookup.positions(cells.respondent_index, cells.item_index)
            block = np.maximum(block, np.append(owner[own], -1)[positions])
    numbers = np.arange(owners.max() + 1)[None]
    return _lay_out(
        space, [], [slope], [None], (), numbers, np.where(chosen, block, -1)
    )


def _lay_out(
    space: Space,
    linear: list[Lookup],
    rows: list[list[Product]],
    weights: list[float | None],
    owns: Sequence[bool],
    entries: np.ndarray,
    block: np.ndarray,
) -> Blocks:
    """``block`` has each cell's, or -1."""
    problem, own = space.problem, _own_lookups(space)
    cells, family, owns = (
        problem.cells,
        problem.variant.family,
        owns or [False] * len(own),
    )
    rest = [
        Product(term.weight, [_read(space, x) for x in term.factors])
        for term in problem.terms
        if not set(term.factors) & set(linear)
    ]
    rows = rows + [rest] * bool(rest)
    rows += [
        [Product(1, [_read(space, x)])] for x, o in zip(own, owns, strict=True) if not o
    ]
    moving = linear + [x for x, owned in zip(own, owns, strict=True) if owned]
    variables = [space.variables[x.name] for x in moving]
    side = Side(
        family,
        tuple(x.scale.normal for x in variables) or (REAL.normal,),
        tuple(weights),
        bool(rest),
        tuple(owns),
        centred=None in weights[1:] and weights[0] is not None,
        single_precision=family.single_precision,
    )

    order = np.flatnonzero(block >= 0)
    order = order[np.argsort(block[order], kind="stable")]
    lookups = [x for row in rows for product in row for x, _ in product.factors]
    column, examples = _columns(
        lookups, cells.respondent_index[order], cells.item_index[order]
    )
    example = cells.respondent_index[order[examples]], cells.item_index[order[examples]]
    block = block[order]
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
        _laid_out(side, family.encode(cells.response, **problem.known), order),
    )

    def sources(lookup: Lookup, by_position: np.ndarray) -> np.ndarray:
        found = np.append(by_position, ZERO).astype(np.uint32)
        return found[lookup.positions(*example)]

    table = [
        [(float(weight), [sources(*x) for x in factors]) for weight, factors in row]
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

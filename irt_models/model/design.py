"""A structure as arrays, checked against the data that it names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from irt_models.data.cells import Cells
from irt_models.data.known import check_no_stray_word, known_column
from irt_models.data.names import look_alikes
from irt_models.io import listing
from irt_models.model.structure import Structure

# Each sweep solves a system in the terms, and one in each dimension's correlations.
MAX_TERMS, MAX_DIMENSIONS, MAX_GROUPS = 300, 64, 50
MAX_FACTORS = 10  # an item's loadings are one block, whose code grows as their cube
GENERAL = "general"
_EFFECT_SIGMA = 2.5  # of a contrast, and of one standard deviation of a number


@dataclass(frozen=True, eq=False)
class Factor:
    """The level of each respondent or item. With no names, all are at level 0."""

    codes: np.ndarray
    names: pd.Index

    def __bool__(self) -> bool:
        return self._n_names > 0

    @property
    def size(self) -> int:
        return max(self._n_names, 1)

    @cached_property
    def _n_names(self) -> int:  # every sweep asks, and an Index is slow to say
        return len(self.names)


@dataclass(frozen=True, eq=False)
class Terms:
    """The columns of a regression, less their ``means``, and each one's prior sigma.

    Those of a population are not centred, so that its first group is at 0.
    ``sources`` has each term's column, and its level or None for a number.
    ``baselines`` has the level that each column's others are set against.
    """

    sources: list[tuple[str, Any]]
    matrix: np.ndarray
    means: np.ndarray
    sigma: np.ndarray
    baselines: dict[str, Any]

    def __bool__(self) -> bool:
        return bool(self.sources)

    @property
    def names(self) -> pd.Index:
        named = [c if level is None else f"{c}[{level}]" for c, level in self.sources]
        return pd.Index(named, dtype=object)


@dataclass(frozen=True, eq=False)
class Design:
    """Items may differ by ``group``, and ability's distribution by ``population``.

    ``pairs`` holds respondent * clusters + cluster wherever there are answers. An
    item that ``loads`` on several dimensions, those of its row, has the code 0.
    """

    structure: Structure
    dimension: Factor
    cluster: Factor
    group: Factor
    population: Factor
    nest: Factor
    item_terms: Terms
    respondent_terms: Terms
    pairs: np.ndarray
    loads: np.ndarray | None

    @property
    def rotates(self) -> bool:
        """Whether the likelihood is the same when the dimensions turn."""
        return bool(self.structure.factors)

    @property
    def coords(self) -> dict[str, pd.Index]:
        """The names along each dimension that the structure adds."""
        coords = {
            "dimension": self.dimension.names,
            "dimension_2": self.dimension.names,
            "component": pd.RangeIndex(1, 1 + (self.structure.factors or 0)),
            "group": self.group.names[1:],
            "ability_group": self.population.names[1:],
            "nest": self.nest.names,
            "difficulty_term": self.item_terms.names,
            "ability_term": self.respondent_terms.names,
            "pair": pd.RangeIndex(len(self.pairs)),
        }
        return {dim: names for dim, names in coords.items() if len(names)}

    def pair_of(self, rows: Any, columns: Any) -> tuple[np.ndarray, np.ndarray]:
        """The position of each cell's pair, and whether there is one."""
        keys = np.asarray(rows, np.int64) * self.cluster.size
        keys = keys + self.cluster.codes[columns]
        found = np.searchsorted(self.pairs, keys).clip(max=len(self.pairs) - 1)
        return found, self.pairs[found] == keys


def make_design(structure: Structure, cells: Cells) -> Design:
    """Look up the structure's columns. Raises ValueError if they cannot be fitted."""
    dimension = _factor(cells, "item", structure.dimensions)
    cluster = _factor(cells, "item", structure.clusters)
    group = _factor(cells, "respondent", structure.dif)
    if dimension:
        _check_dimensions(dimension, structure.dimensions, cells)
    loads = None
    if structure.has_loadings:
        find = _factors if structure.factors else _bifactor
        names, loads = find(structure, cells)
        dimension = Factor(dimension.codes, names)
    pairs = np.zeros(0, np.int64)
    if cluster:
        _check_clusters(cluster, dimension, structure, cells)
        rows = cells.respondent_index.astype(np.int64)
        pairs = np.unique(rows * cluster.size + cluster.codes[cells.item_index])
    if group:
        _check_groups(group, structure, cells)
    population = _factor(cells, "respondent", structure.population)
    _check_count(population, structure.population, "groups", MAX_GROUPS)
    if nest := _factor(cells, "respondent", structure.nested_in):
        _check_nests(nest, structure)
    return Design(
        structure,
        dimension,
        cluster,
        group,
        population,
        nest,
        _terms(cells, "item", structure.difficulty_on),
        _terms(
            cells,
            "respondent",
            structure.regressors,
            as_levels=(structure.dif, structure.population),
            uncentred=structure.population,
        ),
        pairs,
        loads,
    )


def most_factors(cells: Cells) -> int:
    """No more loadings than correlations (Ledermann 1937), nor than the respondents."""
    n, m = cells.shape
    identified = int((2 * m + 1 - np.sqrt(8 * m + 1)) / 2)
    return max(min(identified, n - 1, MAX_FACTORS), 1)


def _factors(structure: Structure, cells: Cells) -> tuple[pd.Index, np.ndarray]:
    size, most, (n, m) = structure.factors or 1, most_factors(cells), cells.shape
    if size > most:
        reason = f"{m:,} items and {n:,} respondents can identify at most {most}"
        raise ValueError(
            f"factors is {size}, but "
            f"{f'the limit is {most}' if most == MAX_FACTORS else reason}; lower it."
        )
    return pd.Index(np.arange(1, size + 1)), np.ones((m, size), bool)


def _bifactor(structure: Structure, cells: Cells) -> tuple[pd.Index, np.ndarray]:
    narrow, name = _factor(cells, "item", structure.bifactor), structure.bifactor
    _check_dimensions(narrow, name, cells)
    if GENERAL in narrow.names:
        raise ValueError(
            f"Column {name!r} has the value {GENERAL!r}, which names the dimension of "
            "all the items; rename that value."
        )
    names = pd.Index([GENERAL, *map(str, narrow.names)], dtype=object)
    own = narrow.codes[:, None] == np.arange(narrow.size)
    return names, np.c_[np.ones(len(own), bool), own]


def check_spellings(structure: Structure, cells: Cells) -> None:
    """Raise ValueError at "Good" beside "good.", which may be one level or two."""
    for dim in cells.coords:
        for name in structure.columns(dim):
            if twins := look_alikes(known_column(cells, dim, name).unique()):
                raise ValueError(
                    f"The {dim}s have both {twins[0]!r} and {twins[1]!r} in column "
                    f"{name!r}. If these are one value, spell them alike; if they are "
                    "two, rename one."
                )


def _factor(cells: Cells, dim: str, name: str | None) -> Factor:
    if name is None:
        return Factor(np.zeros(len(cells.coords[dim]), np.int64), pd.Index([]))
    column = known_column(cells, dim, name).infer_objects()
    if not isinstance(column.dtype, pd.CategoricalDtype):
        column = column if types.is_numeric_dtype(column) else column.astype(str)
    levels = pd.Categorical(column).remove_unused_categories()
    names = levels.categories
    if types.is_float_dtype(names) and (names % 1 == 0).all():
        names = names.astype(np.int64)
    if not types.is_integer_dtype(names):
        names = pd.Index(names.map(str), dtype=object)
    return Factor(levels.codes.astype(np.int64), names)


def _check_count(factor: Factor, name: str | None, what: str, limit: int) -> None:
    if factor.size > limit:
        raise ValueError(
            f"Column {name!r} has {factor.size:,} values, such as "
            f"{listing(factor.names[:3])}, and the limit is {limit} {what}; merge "
            "some, or name another column."
        )


def _check_dimensions(dimension: Factor, name: str | None, cells: Cells) -> None:
    _check_count(dimension, name, "dimensions", MAX_DIMENSIONS)
    if (lone := np.bincount(dimension.codes)[dimension.codes] < 2).any():
        raise ValueError(
            f"Column {name!r} gives dimension "
            f"{listing(dimension.names[dimension.codes[lone]])} only one item "
            f"({listing(cells.items[lone])}), whose noise cannot be told from its "
            "ability; merge it with another dimension, or use clusters."
        )


def _check_clusters(
    cluster: Factor, dimension: Factor, structure: Structure, cells: Cells
) -> None:
    if cluster.size == len(cells.items) and cells.trials is None:
        raise ValueError(
            f"Column {structure.clusters!r} puts every item in a cluster of its own, "
            "so luck cannot be told from an answer's noise; name a column that items "
            "share."
        )
    crossed = np.unique(dimension.codes * cluster.size + cluster.codes)
    if len(crossed) == dimension.size:
        raise ValueError(
            f"Each dimension of {structure.dimensions!r} lies within one cluster of "
            f"{structure.clusters!r}, so luck cannot be told from ability; keep only "
            "one of dimensions and clusters."
        )


def _check_groups(group: Factor, structure: Structure, cells: Cells) -> None:
    _check_count(group, structure.dif, "groups", MAX_GROUPS)
    met = np.zeros((group.size, len(cells.items)), bool)
    met[group.codes[cells.respondent_index], cells.item_index] = True
    if (apart := (met & (met.sum(axis=0) > 1)).sum(axis=1) < 2).any():
        raise ValueError(
            f"Group {listing(group.names[apart])} of column {structure.dif!r} shares "
            "fewer than two items with the others, so a harder item cannot be told "
            "from a weaker group; add common items, or leave dif out."
        )


def _check_nests(nest: Factor, structure: Structure) -> None:
    if (name := structure.nested_in) in structure.regressors:
        raise ValueError(
            f"Column {name!r} is given both as nested_in and as a covariate or groups, "
            "whose effects cannot be told apart; keep one."
        )
    if nest.size == len(nest.codes):
        raise ValueError(
            f"Column {name!r} has another value for every respondent, so its effect "
            "cannot be told from their ability; name a column that they share."
        )


def _terms(
    cells: Cells,
    dim: str,
    names: Sequence[str],
    as_levels: Sequence[str | None] = (),
    uncentred: str | None = None,
) -> Terms:
    sources: list[tuple[str, Any]] = []
    columns, sigma, baselines = [], [], {}
    for name in names:
        column = known_column(cells, dim, name).infer_objects()
        if column.dtype.kind in "mM" and name not in as_levels:
            raise ValueError(
                f"Column {name!r} holds times, such as {column.iloc[0]}; turn them "
                "into numbers, in the unit that its effect should have."
            )
        if column.dtype.kind in "iuf" and name not in as_levels:
            sources.append((name, None))
            columns.append(column.to_numpy(float))
            sigma.append(_EFFECT_SIGMA / columns[-1].std())
            continue
        if name not in as_levels:
            check_no_stray_word(column, dim)
        factor = _factor(cells, dim, name)
        _check_count(factor, name, "terms in all", MAX_TERMS - len(sources) + 1)
        baselines[name] = factor.names[0]
        for code in range(1, factor.size):
            sources.append((name, factor.names[code]))
            columns.append(factor.codes == code)
            sigma.append(_EFFECT_SIGMA)
    matrix = np.array(columns, float).reshape(len(columns), len(cells.coords[dim])).T
    means = matrix.mean(axis=0) * [name != uncentred for name, _ in sources]
    terms = Terms(sources, matrix - means, means, np.array(sigma), baselines)
    if terms:
        _check_rank(terms, dim)
    return terms


def _check_rank(terms: Terms, dim: str) -> None:
    size, n_terms = terms.matrix.shape
    if n_terms + 1 >= size:
        columns = dict.fromkeys(column for column, _ in terms.sources)
        raise ValueError(
            f"Column {listing(columns)} makes {n_terms + 1} terms with the mean, "
            f"which leaves nothing of {size} {dim}s to learn their spread from; use "
            "fewer columns, or merge levels."
        )
    centred = terms.matrix - terms.matrix.mean(axis=0)
    unit = centred / np.linalg.norm(centred, axis=0)
    triangle = np.asarray(np.linalg.qr(unit, mode="r"))
    if (spanned := abs(np.diag(triangle)) < 1e-7).any():
        k = np.argmax(spanned)
        weights = np.linalg.solve(triangle[:k, :k], triangle[:k, k])
        others = terms.names[:k][abs(weights) > 1e-6]
        raise ValueError(
            f"Term {terms.names[k]!r} is collinear with {listing(others)}, so their "
            f"effects cannot be told apart; leave out column {terms.sources[k][0]!r}."
        )

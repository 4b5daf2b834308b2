"""A model as data: the terms of its predictor, and the variables that they read.

The PyMC model, NumPy evaluation, simulation and the tuned sampler loop over these, so a
new part of a structure is new rows in ``specification.py``.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from irt_models.model.parts.distributions import Prior
from irt_models.model.parts.parameters import REAL, Scale


@dataclass(frozen=True, eq=False)
class Lookup:
    """Which element of a variable each cell reads.

    Cell (i, j) has the key ``rows[i] + columns[j]``. That is its flat position, or, in
    a variable that has elements only for some ``keys``, is looked up among them. A cell
    whose key is negative or is not there reads 0.
    """

    name: str
    shape: tuple[int, ...]
    rows: np.ndarray | None = None
    columns: np.ndarray | None = None
    keys: np.ndarray | None = None

    @cached_property
    def _sides(self) -> dict[int, np.ndarray]:
        return {k: x for k, x in enumerate((self.rows, self.columns)) if x is not None}

    @cached_property
    def _is_direct(self) -> bool:
        """Whether it has one element for each respondent, or for each item."""
        first, *others = self._sides.values()
        is_vector = not others and len(self.shape) == 1
        return is_vector and np.array_equal(first, np.arange(self.shape[0]))

    def positions(self, rows: Any, columns: Any) -> np.ndarray:
        """Each cell's flat position; -1 where it has none."""
        cells = rows, columns
        key: Any = sum(side[cells[k]] for k, side in self._sides.items())
        if self.keys is None:
            return np.maximum(key, -1)
        found = np.searchsorted(self.keys, key).clip(max=len(self.keys) - 1)
        return np.where(self.keys[found] == key, found, -1)

    def read(self, values: Mapping[str, Any], rows: Any, columns: Any) -> Any:
        """Each cell's element, of arrays with any leading axes or of tensors."""
        variable = values[self.name]
        if self._is_direct:
            return variable[..., columns if self.rows is None else rows]
        positions = self.positions(rows, columns)
        found = variable[..., *np.unravel_index(positions.clip(0), self.shape)]
        return found * (positions >= 0) if (positions < 0).any() else found


@dataclass(frozen=True, eq=False)
class Term:
    """One addend of the predictor: weight * item * respondent. A missing side is 1."""

    item: Lookup | None
    respondent: Lookup | None
    weight: float = 1.0

    @property
    def factors(self) -> list[Lookup]:
        return [side for side in (self.item, self.respondent) if side]

    def at(self, values: Mapping[str, Any], rows: Any, columns: Any) -> Any:
        """Its value in each cell."""
        found: Any = self.weight
        for factor in self.factors:
            found = found * factor.read(values, rows, columns)
        return found


@dataclass(frozen=True, eq=False)
class Part:
    """What another variable gives to each row of a prior's mean or spread.

    That is ``matrix @ variable``, or ``variable[codes]`` with nothing where a code is
    -1, or else the variable itself.
    """

    name: str
    matrix: np.ndarray | None = None
    codes: np.ndarray | None = None

    def at(self, values: Mapping[str, Any], nothing: float) -> Any:
        """Its value, given one draw."""
        variable = values[self.name]
        if self.matrix is not None:
            return (variable.T @ self.matrix.T).T
        if self.codes is None:
            return variable
        return ((variable[self.codes] - nothing).T * (self.codes >= 0)).T + nothing


@dataclass(frozen=True, eq=False)
class Variable:
    """One variable of a model, with its prior.

    ``arguments`` are arrays that replace the prior's own. ``mean`` adds to its mu, and
    ``spread`` multiplies its sigma. A prior that is ``on_line`` describes the variable
    on the real line of its ``scale``. A ``correlated`` one is joint along the last
    axis. One that is ``standardised`` is sampled before its spread multiplies it.
    The prior describes the variable without its ``signs``, and only the elements at
    which ``fixed`` is NaN: the others are known.
    """

    name: str
    dims: tuple[str, ...]
    prior: Prior
    scale: Scale = REAL
    arguments: dict[str, Any] = field(default_factory=dict)
    mean: tuple[Part, ...] = ()
    spread: tuple[Part, ...] = ()
    on_line: bool = False
    correlated: bool = False
    standardised: bool = False
    signs: np.ndarray | None = None
    fixed: np.ndarray | None = None

    def given(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The prior's arguments, given one draw of the variables before this one."""
        found = self.prior.arguments | self.arguments
        for part in self.mean:
            found["mu"] = found["mu"] + part.at(values, 0)
        for part in self.spread:
            found["sigma"] = found["sigma"] * part.at(values, 1)
        return found

    @property
    def sampled(self) -> str:
        """The name of the PyMC model's free variable that makes this one."""
        if self.standardised:
            return f"{self.name}_z"
        return self.name + "_free" * (self.signs is not None or self.fixed is not None)

    @property
    def free(self) -> Any:
        """An index of the elements that are not fixed."""
        return slice(None) if self.fixed is None else np.nonzero(np.isnan(self.fixed))

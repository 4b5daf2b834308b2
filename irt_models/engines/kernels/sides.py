"""The two sides of the model, as traced code: what an item is, and a respondent.

Given the abilities the items are independent, and the other way round. Each such
*block* has a *position*: a few numbers on the real line. A side says how a block's
position is read and written, how it enters a cell's predictor, and what its prior is.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from irt_models.engines.kernels import lanes
from irt_models.engines.kernels import vector_math as xp
from irt_models.engines.kernels.compiled import key_of
from irt_models.engines.kernels.lanes import Array, Value
from irt_models.engines.kernels.scales import SCALES, normal_prior
from irt_models.engines.kernels.state import (
    DIFFICULTY,
    FIRST_OWN,
    LOG_SLOPE,
    SECOND,
    item_rows,
)
from irt_models.model.variants import Variant

Values = list[Any]


class Terms(NamedTuple):
    """A log-density, its gradient, and the lower triangle of its information."""

    value: Any
    gradient: Values
    information: list[Values]

    def flat(self) -> Values:
        """All the terms, in order."""
        return [self.value, *self.gradient, *(x for r in self.information for x in r)]

    def plus(self, flat: Sequence[Any]) -> Terms:
        """These terms with others added."""
        added = [a + b for a, b in zip(self.flat(), flat, strict=True)]
        return Terms.of(added, len(self.gradient))

    @classmethod
    def of(cls, flat: Sequence[Any], size: int) -> Terms:
        """Undo ``flat``, for a block of ``size`` parameters."""
        value, *rest = flat
        triangle = iter(rest[size:])
        information = [[next(triangle) for _ in range(r + 1)] for r in range(size)]
        return cls(value, rest[:size], information)


class Cell(NamedTuple):
    """A cell as its family sees it, and how each number of the position enters it.

    ``paths`` has, for each of those, the index of what it moves (0 for the predictor,
    then the family's own parameters) and the derivative.
    """

    eta: Value
    own: Values
    paths: list[tuple[int, Any]]


class Context(NamedTuple):
    """The traced Target and State, and the mean ability."""

    target: Any
    state: Any
    centre: Value


@dataclass(frozen=True)
class _Side:
    variant: Variant
    single_precision: bool

    @property
    def n_per_cell(self) -> int:
        """Rows that follow the family's in ``Layout.response``; ``cell`` gets them."""
        return 0

    @property
    def dtype(self) -> type:
        """The precision of the cells' terms. Log-densities are summed in double."""
        return np.float32 if self.single_precision else np.float64

    @property
    def key(self) -> int:
        """What kernels pass to traced functions for this side."""
        family = getattr(self.variant.family, "base", self.variant.family)
        return key_of(self, *type(family).__mro__[:-2])  # less ABC and object

    def centre(self, state: Any) -> Value:
        """The mean ability."""
        total, n = lanes.Variable(lanes.constant(0)), state.ability.shape[0]
        for i in lanes.loop(n):
            total.value += state.ability[i]
        return total.value / n.to(lanes.DOUBLE)

    def _own(self, real: Values) -> Values:
        rows = zip(self.variant.family.own_parameters, real, strict=True)
        return [SCALES[row.scale].from_real(x) for row, x in rows]


@dataclass(frozen=True)
class Items(_Side):
    """The position is that of ``State.items``, with the difficulty less
    discrimination * mean ability. The change has Jacobian 1, and it straightens the
    curved ridge that the two form when the abilities are far from 0.
    """

    dim = "item"
    n_shared = 1

    @property
    def size(self) -> int:
        return len(self.variant.item_rows)

    def share(self, at: Context, table: Array) -> None:
        """Write what a cell needs to know of each respondent."""
        for i in lanes.loop(at.state.ability.shape[0]):
            table[0, i] = at.state.ability[i] - at.centre

    def read(self, at: Context, j: Value) -> Values:
        """A block's rows of the state, then what its prior needs."""
        stored = [at.state.items[row, j] for row in item_rows(self.variant)]
        return [*stored, at.target.difficulty_mu[j]]

    def write(self, at: Context, j: Value, stored: Values) -> None:
        for row, x in zip(item_rows(self.variant), stored, strict=True):
            at.state.items[row, j] = x

    def recentred(self, at: Context, numbers: Values, sign: int) -> Values:
        """Stored numbers as a position (sign -1), or the other way round (sign 1)."""
        return [numbers[0] + sign * self._slope(numbers) * at.centre, *numbers[1:]]

    def _slope(self, position: Values) -> Any:
        return xp.exp(position[LOG_SLOPE]) if self.variant.discriminates else 1

    def natural(self, position: Values) -> Values:
        """What a cell needs to know of its block."""
        own = self._own(position[1 + self.variant.discriminates :])
        return [position[0], lanes.constant(self._slope(position)), *own]

    def cell(self, block: Values, shared: Values) -> Cell:
        offset, slope, *own = block
        reach = slope * shared[0] if self.variant.discriminates else shared[0]
        paths = [(0, -1), *[(0, reach)] * self.variant.discriminates]
        return Cell(reach - offset, own, paths + [(k + 1, 1) for k in range(len(own))])

    def add_prior(
        self, at: Context, position: Values, given: Values, to: Terms
    ) -> Terms:
        (value, gradient, information), (mu,) = to, given
        priors = at.target.item_priors
        for k, (row, parameter) in list(enumerate(item_rows(self.variant).items()))[1:]:
            arguments = [priors[row, column] for column in range(3)]
            terms = SCALES[parameter.scale].prior(position[k], *arguments)
            value += terms[0]
            gradient[k] += terms[1]
            information[k][k] += terms[2]
        lean, sigma = self._slope(position) * at.centre, priors[DIFFICULTY, SECOND]
        own, pull, precision = normal_prior(position[0] + lean, mu, 1 / (sigma * sigma))
        gradient[0] += pull
        information[0][0] += precision
        if self.variant.discriminates:
            gradient[1] += pull * lean
            information[1][0] += precision * lean
            information[1][1] += precision * lean * lean
        return Terms(value + own, gradient, information)


@dataclass(frozen=True)
class Respondents(_Side):
    """The position is the ability. The methods are those of ``Items``."""

    dim = "respondent"
    size = 1

    @property
    def n_shared(self) -> int:
        return len(self.variant.item_rows)

    def share(self, at: Context, table: Array) -> None:
        items = at.state.items
        n_own = len(self.variant.family.own_parameters)
        for j in lanes.loop(items.shape[1]):
            slope = [xp.exp(items[LOG_SLOPE, j])] * self.variant.discriminates
            own = self._own([items[FIRST_OWN + k, j] for k in range(n_own)])
            for row, x in enumerate([items[DIFFICULTY, j], *slope, *own]):
                table[row, j] = x

    def read(self, at: Context, i: Value) -> Values:
        return [at.state.ability[i], at.state.mixing[i]]

    def write(self, at: Context, i: Value, stored: Values) -> None:
        at.state.ability[i] = stored[0]

    def recentred(self, at: Context, numbers: Values, sign: int) -> Values:
        return numbers

    def natural(self, position: Values) -> Values:
        return position

    def cell(self, block: Values, shared: Values) -> Cell:
        difficulty, *own = shared
        slope = own.pop(0) if self.variant.discriminates else 1
        return Cell(slope * block[0] - difficulty, own, [(0, slope)])

    def add_prior(
        self, at: Context, position: Values, given: Values, to: Terms
    ) -> Terms:
        (mixing,) = given
        sigma = at.target.ability_sigma * at.state.spread[0]
        prior = normal_prior(
            position[0], at.target.ability_mu, mixing * (1 / (sigma * sigma))
        )
        return to.plus(prior)


@dataclass(frozen=True)
class LinkedItems(Items):
    """Items whose cells each bring an ability, less the mean, and a DIF."""

    n_shared = 0
    n_per_cell = 2

    def share(self, at: Context, table: Array) -> None:
        pass

    def cell(self, block: Values, shared: Values) -> Cell:
        cell = super().cell(block, shared)
        return cell._replace(eta=cell.eta - shared[1])


class ScalarState(NamedTuple):
    """Scalar blocks, each with a normal prior of its own."""

    value: np.ndarray
    mean: np.ndarray
    precision: np.ndarray


@dataclass(frozen=True)
class Scalars(Respondents):
    """Anything that enters the predictor linearly. Each cell brings its weight, the
    rest of its predictor and its item's own parameters.
    """

    n_shared = 0

    @property
    def n_per_cell(self) -> int:
        return 2 + len(self.variant.family.own_parameters)

    def centre(self, state: Any) -> Value:
        return lanes.constant(0)

    def share(self, at: Context, table: Array) -> None:
        pass

    def read(self, at: Context, i: Value) -> Values:
        return [array[i] for array in at.state]

    def write(self, at: Context, i: Value, stored: Values) -> None:
        at.state.value[i] = stored[0]

    def cell(self, block: Values, shared: Values) -> Cell:
        weight, rest, *own = shared
        return Cell(weight * block[0] + rest, own, [(0, weight)])

    def add_prior(
        self, at: Context, position: Values, given: Values, to: Terms
    ) -> Terms:
        return to.plus(normal_prior(position[0], *given))


Side = Items | Respondents

"""What the compiled engines work on: the data, the priors and a chain's position."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from irt_models.engines.kernels.compiled import inlined
from irt_models.engines.kernels.lanes import LANES
from irt_models.model.parts.parameters import ABILITY, ABILITY_SPREAD, Parameter
from irt_models.model.priors import priors_in_use
from irt_models.model.problem import Problem
from irt_models.model.variants import Variant

# The rows of State.items, on the real line. The log discrimination stays 0 where the
# variant fixes it, and the family's own parameters follow.
DIFFICULTY, LOG_SLOPE, FIRST_OWN = range(3)
# The columns of Target.item_priors: mu and sigma, or a Beta's shapes; and 1 for a
# prior that is normal on the real line.
FIRST, SECOND, IS_NORMAL = range(3)


class Layout(NamedTuple):
    """The cells grouped by item or by respondent.

    Block b owns cells ``start[b]`` to ``start[b + 1]``, in the order of ``other``, each
    cell's index on the other axis. ``response`` is as the family encodes it. Both have
    LANES further cells, which are read and ignored.
    """

    start: np.ndarray
    other: np.ndarray
    response: np.ndarray


class Target(NamedTuple):
    """The priors, as plain numbers."""

    ability_mu: float
    ability_sigma: float
    ability_nu: float  # infinite for a normal prior
    spread_sigma: float  # 0 where the spread is not learned
    difficulty_mu: np.ndarray
    item_priors: np.ndarray  # a row for each of State.items


class State(NamedTuple):
    """A chain's position; the kernels change the arrays in place.

    ``mixing`` writes Student's t as a scale mixture of normals: given it, ability i
    has precision ``mixing[i] / (ability_sigma * spread[0])**2``.
    """

    ability: np.ndarray
    items: np.ndarray
    spread: np.ndarray
    mixing: np.ndarray


def item_rows(variant: Variant) -> dict[int, Parameter]:
    """The rows of ``State.items`` that hold a parameter of the variant."""
    rows = list(range(FIRST_OWN + len(variant.family.own_parameters)))
    if not variant.discriminates:
        rows.remove(LOG_SLOPE)
    return dict(zip(rows, variant.item_rows, strict=True))


def rows_of(variant: Variant, parameter: Parameter) -> Any:
    """The row of a parameter, or the list of rows of a vector."""
    rows = [row for row, own in item_rows(variant).items() if own == parameter]
    return rows if len(parameter.dims) > 1 else rows[0]


def make_layout(problem: Problem, dim: str, dtype: type) -> Layout:
    """Group the cells by ``dim``."""
    cells = problem.cells
    own, other = cells.respondent_index, cells.item_index
    if dim == "item":
        own, other = other, own
    order = np.argsort(own.astype(np.int64) * max(cells.shape) + other, kind="stable")
    order = np.pad(order, (0, LANES))
    start = np.concatenate(
        [[0], np.bincount(own, None, len(cells.coords[dim])).cumsum()]
    )
    response = problem.variant.family.encode(cells.response, **problem.known)[:, order]
    return Layout(
        start, other[order].astype(np.uint32), np.ascontiguousarray(response, dtype)
    )


def make_target(problem: Problem) -> Target:
    """Flatten a problem whose priors are all served."""
    priors = priors_in_use(problem.variant, problem.priors)
    n_rows = FIRST_OWN + len(problem.variant.family.own_parameters)
    item_priors = np.tile([0.0, 1.0, 0.0], (n_rows, 1))
    for row, parameter in item_rows(problem.variant).items():
        given = priors[parameter].arguments
        item_priors[row] = (
            given.get("alpha", given.get("mu", 0)),
            given.get("beta", given.get("sigma")),
            priors[parameter].name == parameter.scale.normal
            or parameter in problem.pools,
        )
    ability, spread = priors[ABILITY].arguments, priors.get(ABILITY_SPREAD)
    return Target(
        ability["mu"],
        ability["sigma"],
        ability.get("nu", math.inf),
        spread.arguments["sigma"] if spread else 0.0,
        item_priors[DIFFICULTY, FIRST] + problem.difficulty_offset,
        item_priors,
    )


def items_of(problem: Problem, parameters: Mapping[str, np.ndarray]) -> np.ndarray:
    """``State.items`` at the given values of the parameters."""
    variant, m = problem.variant, len(problem.cells.items)
    items = np.zeros((FIRST_OWN + len(variant.family.own_parameters), m))
    for row in dict.fromkeys(variant.item_rows):
        items[rows_of(variant, row)] = row.scale.to_real(parameters[row.name]).T
    return items


def item_parameters(problem: Problem, items: np.ndarray) -> dict[str, np.ndarray]:
    """The items' variables of the posterior, for one position or a record of them."""
    variant, by_item = problem.variant, items.swapaxes(-1, -2)
    found = {
        row.name: row.scale.from_real(by_item[..., rows_of(variant, row)])
        for row in dict.fromkeys(variant.item_rows)
    }
    found |= variant.family.reported(found | problem.constants)
    return {name: found[name] for name in variant.item_parameters}


def make_state(problem: Problem, parameters: Mapping[str, np.ndarray]) -> State:
    """The position at the given values of the parameters."""
    ability = np.array(parameters["ability"], float)
    spread = np.full(1, parameters.get("ability_spread", 1.0), dtype=float)
    return State(ability, items_of(problem, parameters), spread, np.ones(len(ability)))


def to_parameters(problem: Problem, state: State) -> dict[str, np.ndarray]:
    """The variables of the posterior, for one position or for a record of them."""
    parameters = {"ability": state.ability, **item_parameters(problem, state.items)}
    if "ability_spread" in problem.dims:
        parameters["ability_spread"] = state.spread[..., 0]
    return parameters


def start_values(problem: Problem, rng: np.random.Generator) -> dict[str, np.ndarray]:
    """Raw scores plus noise, so that chains start further apart than they will end."""
    start = {
        row.name: row.scale.from_real(
            rng.uniform(*row.start, problem.shape_of(row.dims))
        )
        for row in priors_in_use(problem.variant, problem.priors)
    }
    scores = problem.probit_scores("respondent")
    level = rng.uniform(-0.5, 0.5)
    start["ability"] += level + scores - scores.mean()
    start["difficulty"] += level - problem.probit_scores("item")
    return start


def empty_record(state: State, n_rows: int) -> State:
    """Room for ``n_rows`` positions, along a new first axis."""
    ability, items, spread = (np.empty((n_rows, *array.shape)) for array in state[:3])
    return State(ability, items, spread, state.mixing)


@inlined
def store(state: State, record: State, draw: int) -> None:
    """Copy a position into a record."""
    for i in range(len(state.ability)):
        record.ability[draw, i] = state.ability[i]
    for row in range(state.items.shape[0]):
        for j in range(state.items.shape[1]):
            record.items[draw, row, j] = state.items[row, j]
    record.spread[draw, 0] = state.spread[0]

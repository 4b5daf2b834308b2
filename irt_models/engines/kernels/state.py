"""What the compiled engines work on: the data, the priors and a chain's position."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import special

from irt_models.engines.kernels.cell_terms import encode, family_of
from irt_models.engines.kernels.compiled import kernel
from irt_models.problem import Problem

# The columns of State.items, on unbounded scales: log discrimination, and as the third
# either logit guessing or log-precision. A column that the variant lacks stays 0.
DIFFICULTY, LOG_SLOPE, THIRD_PARAMETER = range(3)
_SCALES = {
    "difficulty": (np.asarray, np.asarray),
    "discrimination": (np.log, np.exp),
    "guessing": (special.logit, special.expit),
    "log_precision": (np.asarray, np.asarray),
}


class Layout(NamedTuple):
    """The cells grouped by item or by respondent.

    Group g owns cells ``start[g]`` to ``start[g + 1]``; ``other`` is each cell's index
    on the other axis.
    """

    start: np.ndarray
    other: np.ndarray
    response: np.ndarray


class Target(NamedTuple):
    """The response family and the priors, as plain numbers."""

    family: int
    n_item_parameters: int
    ability_mu: float
    ability_sigma: float
    ability_nu: float  # infinite for a normal prior
    spread_sigma: float  # 0 where the spread is not learned
    difficulty_mu: np.ndarray
    difficulty_sigma: float
    slope_is_lognormal: bool  # otherwise normal, truncated at 0
    slope_mu: float
    slope_sigma: float
    third_first: float  # alpha of guessing, or mu of log-precision
    third_second: float  # beta of guessing, or sigma of log-precision


class State(NamedTuple):
    """A chain's position; the kernels change the arrays in place.

    ``mixing`` writes Student's t as a scale mixture of normals: given it, ability i
    has precision ``mixing[i] / (ability_sigma * spread[0])**2``.
    """

    ability: np.ndarray
    items: np.ndarray
    spread: np.ndarray
    mixing: np.ndarray


def make_layout(problem: Problem, dim: str) -> Layout:
    """Group the cells by ``dim``."""
    cells = problem.cells
    own, other = cells.respondent_index, cells.item_index
    if dim == "item":
        own, other = other, own
    order = np.argsort(own, kind="stable")
    start = np.concatenate([[0], np.cumsum(cells.totals(dim)[1])]).astype(np.int64)
    response = encode(problem.variant, cells.response[order])
    return Layout(start, other[order].astype(np.uint32), response)


def make_target(problem: Problem) -> Target:
    """Flatten a problem whose priors are all served."""
    priors = problem.priors
    # The priors of parameters that the variant lacks can be anything, so skip them.
    used = {name: getattr(priors, name).arguments for name in problem.dims}
    ability, difficulty = used["ability"], used["difficulty"]
    slope = used.get("discrimination", {})
    if "guessing" in used:
        third = used["guessing"]["alpha"], used["guessing"]["beta"]
    elif "log_precision" in used:
        third = used["log_precision"]["mu"], used["log_precision"]["sigma"]
    else:
        third = 0.0, 1.0
    return Target(
        family_of(problem.variant),
        len(problem.variant.item_parameters),
        ability["mu"],
        ability["sigma"],
        ability.get("nu", math.inf),
        used.get("ability_spread", {}).get("sigma", 0.0),
        difficulty["mu"] + problem.difficulty_offset,
        difficulty["sigma"],
        priors.discrimination.name == "LogNormal",
        slope.get("mu", 0.0),
        slope.get("sigma", 1.0),
        *third,
    )


def make_state(problem: Problem, parameters: Mapping[str, np.ndarray]) -> State:
    """The position at the given values of the parameters."""
    n, m = problem.cells.shape
    items = np.zeros((m, 3))
    for column, name in enumerate(problem.variant.item_parameters):
        items[:, column] = _SCALES[name][0](parameters[name])
    spread = np.full(1, parameters.get("ability_spread", 1.0), dtype=float)
    return State(np.array(parameters["ability"], float), items, spread, np.ones(n))


def to_parameters(problem: Problem, state: State) -> dict[str, np.ndarray]:
    """Undo ``make_state``, for one position or for a record of them."""
    parameters = {"ability": state.ability}
    for column, name in enumerate(problem.variant.item_parameters):
        parameters[name] = _SCALES[name][1](state.items[..., column])
    if "ability_spread" in problem.dims:
        parameters["ability_spread"] = state.spread[..., 0]
    return parameters


def dispersed_start(problem: Problem, rng: np.random.Generator) -> State:
    """Raw scores plus noise, so that chains start further apart than they will end."""
    n, m = problem.cells.shape
    scores = problem.cells.probit_scores("respondent")
    level = rng.uniform(-0.5, 0.5)
    start = {
        "ability": level + scores - scores.mean() + rng.uniform(-1, 1, n),
        "difficulty": level
        - problem.cells.probit_scores("item")
        + rng.uniform(-1, 1, m),
        "discrimination": np.exp(rng.uniform(-0.7, 0.7, m)),
        "guessing": rng.uniform(0.01, 0.2, m),
        "log_precision": rng.uniform(-1, 3, m),
        "ability_spread": np.exp(rng.uniform(-1, 0.5, 1)),
    }
    return make_state(problem, {name: start[name] for name in problem.dims})


def empty_record(state: State, n_rows: int) -> State:
    """Room for ``n_rows`` positions, along a new first axis."""
    ability, items, spread = (np.empty((n_rows, *array.shape)) for array in state[:3])
    return State(ability, items, spread, state.mixing)


@kernel
def store(state: State, record: State, row: int) -> None:
    """Copy a position into a row of a record."""
    for i in range(len(state.ability)):
        record.ability[row, i] = state.ability[i]
    for j in range(len(state.items)):
        for column in range(3):
            record.items[row, j, column] = state.items[j, column]
    record.spread[row, 0] = state.spread[0]

"""Draw a model's parameters from its priors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from irt_models.model import hierarchy
from irt_models.model.problem import Problem


def draw_prior(
    problem: Problem, rng: np.random.Generator, fixed: Mapping[str, Any] | None = None
) -> dict[str, np.ndarray]:
    """One draw of every variable of the posterior, and of the PyMC model's others.

    A fixed value takes the place of a draw, and what depends on it follows it.
    """
    drawn: dict[str, Any] = {}

    def keep(name: str, value: Any) -> Any:
        return drawn.setdefault(name, (fixed or {}).get(name, value))

    # The abilities take their random numbers first, so that under one seed they are
    # alike whatever covariates or groups shift them.
    plain = {}
    variables = problem.variables
    for name in sorted(variables, key=lambda x: x not in ("ability_spread", "ability")):
        shape = problem.shape_of(variables[name].dims)
        plain[name] = variables[name].prior.draw(shape, rng)
        if variables[name].correlated:
            b = hierarchy.partial_shapes(shape[1])
            shares = keep("partial_correlation", rng.beta(b, b))
            root = hierarchy.correlation_root(np, shares, shape[1])
            keep("ability_correlation", root @ root.T)

    for name, variable in variables.items():
        value, own, given = plain[name], variable.prior.arguments, variable.given(drawn)
        if variable.standardised:
            value = keep(variable.sampled, value)
        deviation = value - own.get("mu", 0)
        if variable.correlated:
            deviation = deviation @ np.linalg.cholesky(drawn["ability_correlation"]).T
        stretch = given.get("sigma", 1) / own.get("sigma", 1)
        value = given.get("mu", 0) + stretch * deviation
        if variable.on_line:
            value = variable.scale.from_real(value)
        if variable.sampled not in (name, *drawn):
            keep(variable.sampled, value[variable.free])
        if variable.signs is not None:
            value = variable.signs * value
        if variable.fixed is not None:
            value = np.where(np.isnan(variable.fixed), value, variable.fixed)
        keep(name, value)
    return drawn | problem.variant.family.reported(drawn | problem.constants)

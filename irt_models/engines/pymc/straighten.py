"""The same posterior in coordinates that a generic sampler can move through.

The likelihood is flat along a shift and a scale. Each ridge involves hundreds of
variables at once, which a diagonal mass matrix cannot follow. Here each becomes a
single coordinate that the likelihood does not read:

    log discrimination = R a                    g = exp(mean(log discrimination))
    ability            = R t / g
    difficulty         = b + discrimination * mean(ability)

R is the reflection that takes the first axis to the diagonal, so t[0] and a[0] carry
the two means. Where few answers bear on each ability, it is written in its prior's
terms instead: the regression, plus R t times the correlations' root and the spread.
DIF is a sinh, which draws in tails too heavy for any one step size.

This is a change of variables with its Jacobian, so it holds for any priors and for
anything that has been added to the model.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.replace import graph_replace

from irt_models import compat
from irt_models.model.hierarchy import DIF, correlation_root
from irt_models.model.problem import Problem

if TYPE_CHECKING:
    from pymc import Model

pm = compat.pymc()

# With fewer answers each, abilities are fixed more by their prior than by the data.
# Dividing by g would then make a funnel, as would a small spread or a correlation near
# 1 unless the abilities move along with it.
_ANSWERS_THAT_FIX_AN_ABILITY = 30
_OF_THE_PRIOR = ("partial_correlation", "ability_spread", "ability_effect")


def straightened(model: Model, problem: Problem) -> Model:
    """An equivalent model, whose deterministics are the variables of ``model``."""
    if discrete := [value.name for value in model.discrete_value_vars]:
        raise ValueError(
            f"The model has the discrete variables {discrete}; integrate them out, or "
            "use pm.sample."
        )
    start = model.initial_point()
    values = {
        variable.name: model.rvs_to_values[variable] for variable in model.free_RVs
    }
    variables = model.free_RVs + model.deterministics
    # An ability or difficulty that is bounded, or no longer free, has no such ridges.
    has_ridges = {"ability", "difficulty"} <= start.keys()

    own = {*problem.dims, *problem.auxiliary}

    with pm.Model(model=None) as flat:
        new = {}
        for name, value in values.items():
            initial = start[value.name] * (not has_ridges or name not in own)
            new[value] = pm.Flat(f"free_{name}", shape=initial.shape, initval=initial)

        def rewritten(expression: Any) -> Any:
            return graph_replace(
                model.replace_rvs_by_values([expression])[0], new, strict=False
            )

        log_jacobian = pt.zeros(())
        if has_ridges:
            (n, m), n_dimensions = problem.cells.shape, problem.design.dimension.size
            slope = pt.ones(m)
            size = problem.variables.get("discrimination")
            if size and size.sampled in values:
                value = values[size.sampled]
                new[value] = _reflect(new[value], m)
                slope = rewritten(model["discrimination"])
            ability = _reflect(new[values["ability"]].T, n).T
            answers_each = problem.cells.response.size / (n * n_dimensions)
            if answers_each >= _ANSWERS_THAT_FIX_AN_ABILITY:
                log_scale = -pt.log(abs(slope)).mean()
                ability *= pt.exp(log_scale)
            else:
                learned = {k: rewritten(model[k]) for k in _OF_THE_PRIOR if k in values}
                ability, log_scale = _non_centred(ability, learned, problem)
            new[values["ability"]] = ability
            new[values["difficulty"]] += (
                slope
                * (ability.mean(axis=0).reshape((-1,))[problem.design.dimension.codes])
            )
            log_jacobian = n * (log_scale * pt.ones(n_dimensions)).sum()
        if problem.design.group and DIF.name in values:
            value, width = values[DIF.name], DIF.prior.arguments["sigma"]
            log_jacobian += pt.log(width * pt.cosh(new[value])).sum()
            new[value] = width * pt.sinh(new[value])

        logp, *outputs = graph_replace(
            [model.logp(), *model.replace_rvs_by_values(variables)], new, strict=False
        )
        pm.Potential("log_posterior", log_jacobian + logp)
        for variable, value in zip(variables, outputs, strict=True):
            pm.Deterministic(variable.name, value)
    return flat


def _non_centred(z: Any, learned: dict[str, Any], problem: Problem) -> tuple[Any, Any]:
    """Abilities from standard normals, and the log of each dimension's stretch."""
    design, log_scale = problem.design, pt.zeros(())
    if design.dimension and "partial_correlation" in learned:
        root = correlation_root(
            pt, learned["partial_correlation"], design.dimension.size
        )
        z, log_scale = z @ root.T, pt.log(pt.diagonal(root))
    if "ability_spread" in learned:
        z *= learned["ability_spread"]
        log_scale += pt.log(learned["ability_spread"])
    if design.respondent_terms and "ability_effect" in learned:
        z += pt.dot(design.respondent_terms.matrix, learned["ability_effect"])
    return z, log_scale


def _reflect(x: Any, size: int) -> Any:
    if size == 1:
        return x
    normal = np.eye(1, size)[0] - size**-0.5
    return x - normal * (
        2 * (normal * x).sum(axis=-1, keepdims=True) / (normal @ normal)
    )

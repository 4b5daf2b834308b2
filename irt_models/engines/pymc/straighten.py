"""The same posterior in coordinates that a generic sampler can move through.

The likelihood is flat along a shift and a scale. Each ridge involves hundreds of
variables at once, which a diagonal mass matrix cannot follow. Here each becomes a
single coordinate that the likelihood does not read:

    log discrimination = R a                    g = exp(mean(log discrimination))
    ability            = R t / g
    difficulty         = b + discrimination * mean(ability)

R is the reflection that takes the first axis to the diagonal, so t[0] and a[0] carry
the two means. Fixed items leave no such ridges.

A learned spread and its deviations form a funnel. So where few answers bear on each
ability, it is its prior's mean, plus R t times the correlations' root and the spread.
An item parameter with a learned prior is that prior's mean, plus a multiple of what its
posterior spread would roughly be: the prior's when that is small, and else a constant.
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
from irt_models.model.terms import Variable

if TYPE_CHECKING:
    from pymc import Model

pm = compat.pymc()

# With fewer answers each, abilities are fixed more by their prior than by the data.
# Dividing by g would then make a funnel, as would a small spread or a correlation near
# 1 unless the abilities move along with it.
_ANSWERS_THAT_FIX_AN_ABILITY = 30
# What an answer tells of an item's parameter, taken low: too high leaves some funnel.
_INFORMATION = 0.03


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
    own = {*problem.dims, *problem.auxiliary}

    with pm.Model(model=None) as flat:
        # An ability or difficulty that is bounded, or no longer free, is left as it is.
        as_built = all(
            x.sampled in start or not np.size(x.free)
            for x in map(problem.variables.get, ("ability", "difficulty"))
            if x
        )
        new = {}
        for name, value in values.items():
            initial = start[value.name] * (not as_built or name not in own)
            new[value] = pm.Flat(f"free_{name}", shape=initial.shape, initval=initial)

        log_jacobian = _straighten(new, model, problem) if as_built else pt.zeros(())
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


def _straighten(new: dict[Any, Any], model: Model, problem: Problem) -> Any:
    """Rewrite the values in ``new``, and return the log of the Jacobian."""
    (n, m), dimension = problem.cells.shape, problem.design.dimension
    value_of = {x.name: model.rvs_to_values[x] for x in model.free_RVs}
    has_ridges, log_jacobian = not problem.fixed, pt.zeros(())

    def now(name: str) -> Any:
        expression = model.replace_rvs_by_values([model[name]])[0]
        return graph_replace(expression, new, strict=False)

    def given(x: Variable) -> dict[str, Any]:
        return x.given({part.name: now(part.name) for part in (*x.mean, *x.spread)})

    slope, size = pt.ones(m), problem.variables.get("discrimination")
    if has_ridges and size and size.sampled in value_of:
        new[value_of[size.sampled]] = _reflect(new[value_of[size.sampled]], m)

    answers, from_data = problem.cells.totals("item")[1], {}
    for name, x in problem.variables.items():
        if x.on_line and x.sampled in value_of:
            prior, ones = given(x), np.ones(problem.shape_of(x.dims))
            ratio = (ones.T * answers * _INFORMATION).T * prior["sigma"] ** 2
            mu, width = prior["mu"] * ones, prior["sigma"] / pt.sqrt(1 + ratio)
            value = value_of[x.sampled]
            new[value] = mu[x.free] + width[x.free] * new[value]
            log_jacobian += pt.log(width[x.free]).sum()
            from_data[name] = ratio / (1 + ratio)
    if size:
        slope = now(size.name)

    ability = _reflect(new[value_of["ability"]].T, n).T
    if lines := problem.variant.family.lines:
        # Slopes of either sign have a mirror mode, which chains must start far from.
        scores = problem.probit_scores("respondent")
        ability = (ability.T + 2 * (scores - scores.mean())).T
        if (first := lines[0][0]).name in value_of:
            new[value_of[first.name]] += max(first.start)
    if answers.sum() < _ANSWERS_THAT_FIX_AN_ABILITY * n * dimension.size:
        x = problem.variables["ability"]
        if x.correlated and "partial_correlation" in value_of:
            root = correlation_root(pt, now("partial_correlation"), dimension.size)
            ability = ability @ root.T
            log_jacobian += n * pt.log(pt.diagonal(root)).sum()
        if x.spread:
            sigma = given(x)["sigma"] * np.ones(problem.shapes["ability"])
            ability *= sigma
            log_jacobian += pt.log(sigma).sum()
        if x.mean:
            ability += given(x)["mu"]
    elif has_ridges:
        log_scale = -pt.log(abs(slope)).mean()
        ability *= pt.exp(log_scale)
        log_jacobian += n * dimension.size * log_scale
    new[value_of["ability"]] = ability
    level = ability.mean(axis=0).reshape((-1,))[dimension.codes]
    if has_ridges and "difficulty" in value_of:
        shift = slope * level
        if "loading" in problem.variables:
            shift = now("loading") @ ability.mean(axis=0)
        new[value_of["difficulty"]] += shift * from_data.get("difficulty", 1)
    for rise, intercept in lines:
        if intercept.name in value_of:
            shift = (now(rise.name).T * level).T * from_data.get(intercept.name, 1)
            new[value_of[intercept.name]] -= shift
    return log_jacobian


def _reflect(x: Any, size: int) -> Any:
    if size == 1:
        return x
    normal = np.eye(1, size)[0] - size**-0.5
    return x - normal * (
        2 * (normal * x).sum(axis=-1, keepdims=True) / (normal @ normal)
    )

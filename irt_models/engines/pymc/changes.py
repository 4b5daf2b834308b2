"""How a model differs from the one that ``build_model`` declared.

Densities are compared by value, since PyMC's transformations copy and rewrite graphs.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors

from irt_models import compat
from irt_models.model.prior_draws import draw_prior
from irt_models.model.problem import Problem
from irt_models.model.pymc_model import declare
from irt_models.model.results import labelled

if TYPE_CHECKING:
    from pymc import Model

pm = compat.pymc()


@dataclass(frozen=True)
class Changes:
    """The parameters with another prior, and whether the likelihood is another.

    ``fixed`` holds the values of those among them that are no longer sampled.
    """

    priors: list[str]
    likelihood: bool
    fixed: dict[str, np.ndarray]

    @property
    def attrs(self) -> dict[str, Any]:
        """What a result keeps, for ``Fitted`` to read."""
        return {
            "edited_priors": json.dumps(self.priors),
            "edited_likelihood": int(self.likelihood),
        }

    def with_fixed(self, posterior: xr.Dataset, problem: Problem) -> xr.Dataset:
        """The draws, with each fixed parameter as a constant among them."""
        leading = {dim: posterior[dim].to_numpy() for dim in ("chain", "draw")}
        repeated = {
            name: np.tile(value, (*map(len, leading.values()), *[1] * value.ndim))
            for name, value in self.fixed.items()
        }
        return posterior.assign(labelled(problem, repeated, **leading))


def find_changes(model: Model, problem: Problem) -> Changes:
    """Compare a model with the problem that it was built for."""
    original = declare(problem)
    # pm.do(prune_vars=True) drops the spread of abilities that it fixed.
    free = [variable.name for variable in original.free_RVs]
    names = [name for name in free if name in model.named_vars]
    drawn = draw_prior(problem, np.random.default_rng(0))
    made = [x.name for x in original.deterministics]  # such as threshold
    point = {name: drawn[name] for name in (*free, *made)}

    def same_density(name: str) -> bool:
        ours, theirs = (_density(m, name, point) for m in (original, model))
        return theirs is not None and np.allclose(ours, theirs, 1e-9, equal_nan=True)

    def same_prior(name: str) -> bool:
        if model[name] not in model.free_RVs or f"do_{name}" in model.named_vars:
            return False
        # A transform such as `ordered` narrows the support; having none does not.
        ours, theirs = (m.rvs_to_transforms[m[name]] for m in (original, model))
        return (theirs is None or type(theirs) is type(ours)) and same_density(name)

    kept = set(filter(same_prior, names)) - _weighed(model, names)
    edited = {problem.auxiliary.get(name, name) for name in free if name not in kept}
    fixed = {}
    for name in filter(model.named_vars.__contains__, problem.dims):
        if model[name] in model.observed_RVs:
            fixed[name] = _value(model.rvs_to_values[model[name]])
        elif not _is_random(model, model[name]):
            fixed[name] = _value(model[name])
    family = problem.variant.family
    if fixed.keys() & family.reported_dims.keys():
        implied = family.unreported(fixed | problem.constants)
        fixed |= {name: x for name, x in implied.items() if name in problem.dims}
    # An original that is constant too, as when every item is fixed, is no edit.
    edited |= {
        name
        for name, x in fixed.items()
        if not np.allclose(x, drawn[name], equal_nan=True)
    }
    priors = [name for name in problem.dims if name in edited]
    return Changes(priors, not same_density("response"), fixed)


def _weighed(model: Model, names: list[str]) -> set[str]:
    """The parameters that a Potential or further observed data bear on."""
    own = {model[name]: name for name in names}
    terms = list(model.potentials)
    for variable in model.observed_RVs:
        if variable.name != "response":
            terms += variable.owner.inputs
    reached = ancestors(terms, blockers=[*own, *model.observed_RVs])
    return {own[variable] for variable in reached if variable in own}


def _density(model: Model, name: str, point: Mapping[str, Any]) -> Any:
    """A variable's log-density at the parameters; None if it depends on more."""
    given = {
        model[key]: model[key].type.filter_variable(np.asarray(value))
        for key, value in point.items()
        if key in model.named_vars
    }
    variable = model[name]
    value = given.pop(variable) if name in point else model.rvs_to_values[variable]
    density = pm.logp(variable, value, warn_rvs=False)
    read = set(ancestors([density], blockers=given))
    density = graph_replace(density, {x: given[x] for x in given if x in read})
    return None if _is_random(model, density) else _value(density)


def _is_random(model: Model, expression: Any) -> bool:
    return not set(model.basic_RVs).isdisjoint(ancestors([expression]))


def _value(expression: Any) -> np.ndarray:
    with np.errstate(all="ignore"):
        return np.asarray(expression.eval(mode="FAST_COMPILE"))

"""The PyMC models: the one definition of each posterior."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pytensor.tensor as pt

from irt_models import compat
from irt_models.model import hierarchy
from irt_models.model.direction import Reverse
from irt_models.model.priors import Priors
from irt_models.model.problem import Problem, make_problem
from irt_models.model.structure import Structure
from irt_models.model.terms import Variable
from irt_models.model.variants import UNSTATED_VARIANT

if TYPE_CHECKING:
    from pymc import Model

pm = compat.pymc()

from pymc.util import treelist  # noqa: E402


class _Observed(treelist):
    """A model's observed variables, which ``+=`` does not change in place.

    ``sample_posterior_predictive`` of PyMC 5.28 adds them to their own list once more,
    after which the model has no log-density.
    """

    def __iadd__(self, other: Any) -> Any:
        return list(dict.fromkeys([*self, *other]))


def build_model(
    responses: Any,
    variant: str = UNSTATED_VARIANT,
    priors: Priors | str | None = None,
    *,
    structure: Structure | None = None,
    reverse: Reverse = "auto",
    fixed: Any = None,
) -> Model:
    """Declare an item response model in PyMC.

    Parameters
    ----------
    responses, variant, priors, structure, reverse, fixed
        As in ``fit``.

    Returns
    -------
    pymc.Model
        Its free variables are ``ability`` (respondent), the variant's item parameters
        (item), and what the priors and the structure add. ``response`` (cell) holds the
        observed cells, row by row. Sample it with ``sample_model``, or with
        ``pm.sample(step=BlockedMetropolis())``: plain ``pm.sample`` is right too, but
        slow, since the likelihood is flat along a shift and a scale. ``from_pymc``
        turns what ``pm.sample`` returns into a result.

    Examples
    --------
    >>> model = build_model([[1, 0, 1], [0, float("nan"), 1]], "2pno")
    >>> [variable.name for variable in model.free_RVs]
    ['ability', 'difficulty', 'discrimination']
    """
    return declare(make_problem(responses, variant, priors, structure, reverse, fixed))


def declare(problem: Problem) -> Model:
    cells, family = problem.cells, problem.variant.family
    # model=None: inside a `with` block it would otherwise join the enclosing model.
    with pm.Model(coords=problem.coords, model=None) as model:
        model.add_coord("cell", np.arange(cells.response.size))
        values: dict[str, Any] = {}
        for name, variable in problem.variables.items():
            values[name] = _declared(variable, values, problem)
        for name, value in family.reported(values | problem.constants, pt).items():
            values[name] = pm.Deterministic(name, value, dims=problem.dims[name])
        # The responses read what is reported, so that pm.do can replace that.
        values |= family.unreported(values | problem.constants, pt)

        # Missing cells are left out by indexing; NaN would make PyMC impute them. A
        # full matrix is broadcast instead, which has the cheaper gradient.
        rows, columns = cells.respondent_index, cells.item_index
        keys = rows.astype(int) * cells.shape[1] + columns
        if np.array_equal(keys, np.arange(np.prod(cells.shape))):
            rows, columns = np.ogrid[: cells.shape[0], : cells.shape[1]]
        eta = pt.add(*(term.at(values, rows, columns) for term in problem.terms))
        if family.lines:  # no term is an item's
            eta = pt.broadcast_to(eta, np.broadcast_shapes(rows.shape, columns.shape))
        own = []
        for row in dict.fromkeys(family.own_parameters):
            x = values[row.name]
            elements = range(*problem.shape_of(row.dims[1:])) if x.ndim > 1 else ()
            own += [x[:, k] for k in elements] or [x]
        own = [pt.broadcast_to(x[columns], eta.shape).ravel() for x in own]
        family.observe(pm, family.outcomes(cells), eta.ravel(), *own, **problem.known)
    model.observed_RVs = _Observed(model.observed_RVs)
    # A variable's tag is kept when PyMC copies or transforms the model.
    model["response"].tag.irt_problem = problem
    return model


def problem_of(model: Model) -> Problem:
    response = getattr(model, "named_vars", {}).get("response")
    if not hasattr(getattr(response, "tag", None), "irt_problem"):
        raise ValueError(
            f"This {type(model).__name__} does not come from build_model; start from "
            "build_model(responses), or sample a model of your own with pm.sample."
        )
    problem = model["response"].tag.irt_problem
    # A copy of the model, as from pm.do, has a plain list, which may hold repeats.
    model.observed_RVs = _Observed(dict.fromkeys(model.observed_RVs))
    # pm.observe keeps the tag, but may have put other responses in its place.
    observed = model.rvs_to_values.get(model["response"])
    outcomes = problem.variant.family.outcomes(problem.cells)
    if not np.array_equal(getattr(observed, "data", ()), outcomes):
        raise ValueError(
            "The model's 'response' is no longer the data that it was built with; call "
            "build_model on the new responses."
        )
    return problem


def _declared(variable: Variable, values: dict[str, Any], problem: Problem) -> Any:
    name, dims, given = variable.name, variable.dims or None, variable.given(values)
    if variable.standardised:
        z = pm.Normal(variable.sampled, dims=dims)
        return pm.Deterministic(name, given["mu"] + given["sigma"] * z, dims=dims)
    if variable.correlated:
        root = _correlation_root(problem)
        mu, sigma = (
            given[key] * pt.ones(problem.shapes[name][1]) for key in ("mu", "sigma")
        )
        if sigma.ndim > 1:
            return _stretched_normal(name, mu, sigma, root, dims)
        return pm.MvNormal(name, mu, chol=sigma[:, None] * root, dims=dims)
    kind = variable.scale.normal if variable.on_line else variable.prior.name
    distribution = getattr(pm, kind)
    if kind == "LogitNormal":  # PyMC gives it no transform of its own
        logit = pm.distributions.transforms.logodds
        distribution = partial(distribution, default_transform=logit)
    signs = 1 if variable.signs is None else variable.signs
    if variable.fixed is None:
        drawn = distribution(variable.sampled, **given, dims=dims)
        if variable.signs is None:
            return drawn
        return pm.Deterministic(name, signs * drawn, dims=dims)
    free, value = variable.free, pt.as_tensor(variable.fixed) / signs
    if size := len(free[0]):
        shape = variable.fixed.shape
        given = {key: pt.broadcast_to(x, shape)[free] for key, x in given.items()}
        drawn = distribution(variable.sampled, **given, shape=size)
        value = pt.set_subtensor(value[free], drawn)
    return pm.Deterministic(name, signs * value, dims=dims)


def _stretched_normal(name: str, mu: Any, sigma: Any, root: Any, dims: Any) -> Any:
    """Rows with their own spreads. MvNormal would factorise a matrix for each."""

    def logp(x: Any, mu: Any, sigma: Any, root: Any) -> Any:
        root = root.reshape(root.shape[-2:], ndim=2)  # PyMC pads it with a batch axis
        z = pt.linalg.solve_triangular(root, ((x - mu) / sigma).T, lower=True).T
        terms = z**2 / 2 + pt.log(np.sqrt(2 * np.pi) * sigma * pt.diagonal(root))
        return -terms.sum(axis=-1)

    def random(
        mu: Any, sigma: Any, root: Any, rng: Any = None, size: Any = None
    ) -> Any:
        z = rng.standard_normal((*size, sigma.shape[-1]))
        return mu + sigma * (z @ root.reshape(root.shape[-2:]).T)

    return pm.CustomDist(
        name,
        mu,
        sigma,
        root,
        logp=logp,
        random=random,
        support_point=lambda rv, size, mu, sigma, root: mu * pt.ones_like(sigma),
        signature="(d),(d),(d,d)->(d)",
        class_name="StretchedNormal",
        dims=dims,
    )


def _correlation_root(problem: Problem) -> Any:
    """An LKJ prior, from its partial correlations: PyMC's differs between versions."""
    size, name = problem.design.dimension.size, "ability_correlation"
    b = hierarchy.partial_shapes(size)
    root = hierarchy.correlation_root(pt, pm.Beta("partial_correlation", b, b), size)
    pm.Deterministic(name, pt.dot(root, root.T), dims=problem.dims[name])
    return root

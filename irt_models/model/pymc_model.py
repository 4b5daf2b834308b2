"""The PyMC models: the one definition of each posterior."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pytensor.tensor as pt

from irt_models import compat
from irt_models.model import hierarchy
from irt_models.model.hierarchy import CLUSTER_SPREAD, DIF, LUCK
from irt_models.model.parts.parameters import DIFFICULTY
from irt_models.model.priors import Prior, Priors, priors_in_use
from irt_models.model.problem import Problem, make_problem
from irt_models.model.structure import Structure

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
    variant: str = "2pno",
    priors: Priors | str | None = None,
    *,
    structure: Structure | None = None,
) -> Model:
    """Declare an item response model in PyMC.

    Parameters
    ----------
    responses, variant, priors, structure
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
    >>> model = build_model([[1, 0, 1], [0, float("nan"), 1]], "3pno")
    >>> [variable.name for variable in model.free_RVs]
    ['ability', 'difficulty', 'discrimination', 'guessing']
    """
    return declare(make_problem(responses, variant, priors, structure))


def declare(problem: Problem) -> Model:
    cells, variant, design = problem.cells, problem.variant, problem.design
    # model=None: inside a `with` block it would otherwise join the enclosing model.
    with pm.Model(coords=problem.coords, model=None) as model:
        model.add_coord("cell", np.arange(cells.response.size))
        ability, items = _ability(problem), _items(problem)

        # Missing cells are left out by indexing; NaN would make PyMC impute them. A
        # full matrix is broadcast instead, which has the cheaper gradient.
        rows, columns = cells.respondent_index, cells.item_index
        if not problem.structure and np.array_equal(
            rows.astype(int) * cells.shape[1] + columns, np.arange(np.prod(cells.shape))
        ):
            rows, columns = np.s_[:, np.newaxis], np.s_[np.newaxis, :]  # type: ignore[assignment]
        if design.dimension:
            ability = ability[rows, design.dimension.codes[columns]]
        else:
            ability = ability[rows]
        difficulty = items["difficulty"][columns]
        if design.cluster:
            spread = _variable(CLUSTER_SPREAD.name, CLUSTER_SPREAD.prior, ())
            z = pm.Normal(f"{LUCK}_z", dims="pair")
            luck = pm.Deterministic(LUCK, spread * z, dims="pair")
            ability = ability + luck[design.pair_of(rows, columns)[0]]
        if design.group:
            dif, group = (
                _variable(DIF.name, DIF.prior, DIF.dims),
                design.group.codes[rows],
            )
            difficulty = difficulty + dif[columns, np.maximum(group - 1, 0)] * (
                group > 0
            )
        slope = items["discrimination"][columns] if variant.discriminates else 1
        eta = ability * slope - difficulty
        own = []
        for row in dict.fromkeys(variant.family.own_parameters):
            x = items[row.name]
            elements = range(*problem.shape_of(row.dims[1:])) if x.ndim > 1 else ()
            own += [x[:, k] for k in elements] or [x]
        own = [pt.broadcast_to(x[columns], eta.shape).ravel() for x in own]
        variant.family.observe(pm, cells.response, eta.ravel(), *own, **problem.known)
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
    if not np.array_equal(getattr(observed, "data", ()), problem.cells.response):
        raise ValueError(
            "The model's 'response' is no longer the data that it was built with; call "
            "build_model on the new responses."
        )
    return problem


def _variable(name: str, prior: Prior, dims: tuple[str, ...], **changes: Any) -> Any:
    return getattr(pm, prior.name)(
        name, **(prior.arguments | changes), dims=dims or None
    )


def _ability(problem: Problem) -> Any:
    priors, design, dims = problem.priors, problem.design, problem.dims
    given = priors.ability.arguments
    if priors.ability_spread is not None:
        spread = _variable("ability_spread", priors.ability_spread, dims["ability"][1:])
        given["sigma"] = given["sigma"] * spread
    if terms := design.respondent_terms:
        sigma = terms.sigma[:, None] if design.dimension else terms.sigma
        effect = pm.Normal("ability_effect", 0, sigma, dims=dims["ability_effect"])
        given["mu"] = given["mu"] + pt.dot(terms.matrix, effect)
    if not design.dimension:
        return _variable("ability", priors.ability, dims["ability"], **given)
    # An LKJ prior, from its partial correlations: PyMC's own differs between versions.
    size, b = design.dimension.size, hierarchy.partial_shapes(design.dimension.size)
    shares = pm.Beta("partial_correlation", b, b)
    root = hierarchy.correlation_root(pt, shares, size)
    name = "ability_correlation"
    pm.Deterministic(name, pt.dot(root, root.T), dims=dims[name])
    mu, sigma = (given[key] * pt.ones(size) for key in ("mu", "sigma"))
    return pm.MvNormal("ability", mu, chol=sigma[:, None] * root, dims=dims["ability"])


def _items(problem: Problem) -> dict[str, Any]:
    variant, in_use = problem.variant, priors_in_use(problem.variant, problem.priors)
    items = {}
    for row in dict.fromkeys(variant.item_rows):
        prior, changes = in_use[row], {}
        if row == DIFFICULTY and problem.priors.centre_on_data:
            changes["mu"] = prior.arguments["mu"] + problem.difficulty_offset
        if row not in problem.pools:
            items[row.name] = _variable(row.name, prior, row.dims, **changes)
            continue
        mean, spread = (_variable(p.name, p.prior, p.dims) for p in problem.pools[row])
        if row == DIFFICULTY and (terms := problem.design.item_terms):
            name = "difficulty_effect"
            effect = pm.Normal(name, 0, terms.sigma, dims=problem.dims[name])
            mean = mean + pt.dot(terms.matrix, effect)
        normal = getattr(pm, row.scale.normal)
        items[row.name] = normal(row.name, mean, spread, dims=row.dims)
    for name, value in variant.family.reported(items | problem.constants, pt).items():
        pm.Deterministic(name, value, dims=problem.dims[name])
    return items

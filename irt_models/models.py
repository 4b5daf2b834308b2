"""The PyMC models: the one definition of each posterior."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pytensor.tensor as pt

from irt_models import compat
from irt_models.priors import Prior, Priors, priors_in_use
from irt_models.problem import Problem, make_problem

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
    responses: Any, variant: str = "2pno", priors: Priors | str | None = None
) -> Model:
    """Declare an item response model in PyMC.

    Parameters
    ----------
    responses, variant, priors
        As in ``fit``.

    Returns
    -------
    pymc.Model
        Its free variables are ``ability`` (respondent), the variant's item parameters
        (item), and ``ability_spread`` if that is learned. ``response`` (cell) holds the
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
    return declare(make_problem(responses, variant, priors))


def declare(problem: Problem) -> Model:
    """The model of a checked problem."""
    cells, variant, priors = problem.cells, problem.variant, problem.priors
    # model=None: inside a `with` block it would otherwise join the enclosing model.
    with pm.Model(coords=cells.coords, model=None) as model:
        model.add_coord("cell", np.arange(cells.response.size))
        scaled = {}
        if priors.ability_spread is not None:
            spread = _variable("ability_spread", priors.ability_spread, None)
            scaled["sigma"] = priors.ability.arguments["sigma"] * spread
        ability = _variable("ability", priors.ability, "respondent", **scaled)
        centred = {}
        if priors.centre_on_data:
            centred["mu"] = (
                priors.difficulty.arguments["mu"] + problem.difficulty_offset
            )
        difficulty = _variable("difficulty", priors.difficulty, "item", **centred)
        others = {
            row.name: _variable(row.name, prior, "item")
            for row, prior in priors_in_use(variant, priors).items()
            if row in variant.item_rows[1:]
        }

        # Missing cells are left out by indexing; NaN would make PyMC impute them. A
        # full matrix is broadcast instead, which has the cheaper gradient.
        rows, columns = cells.respondent_index, cells.item_index
        if np.array_equal(
            rows.astype(int) * cells.shape[1] + columns, np.arange(np.prod(cells.shape))
        ):
            rows, columns = np.s_[:, np.newaxis], np.s_[np.newaxis, :]  # type: ignore[assignment]
        slope = others.pop("discrimination")[columns] if variant.discriminates else 1
        eta = ability[rows] * slope - difficulty[columns]
        own = [pt.broadcast_to(x[columns], eta.shape).ravel() for x in others.values()]
        variant.family.observe(pm, cells.response, eta.ravel(), *own)
    model.observed_RVs = _Observed(model.observed_RVs)
    # A variable's tag is kept when PyMC copies or transforms the model.
    model["response"].tag.irt_problem = problem
    return model


def problem_of(model: Model) -> Problem:
    """The problem that a model was built for."""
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


def _variable(name: str, prior: Prior, dim: str | None, **changes: Any) -> Any:
    return getattr(pm, prior.name)(name, **(prior.arguments | changes), dims=dim)

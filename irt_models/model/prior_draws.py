"""Draw a model's parameters from its priors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from irt_models.model import hierarchy
from irt_models.model.hierarchy import CLUSTER_SPREAD, DIF, LUCK
from irt_models.model.parts.distributions import Prior
from irt_models.model.parts.parameters import DIFFICULTY
from irt_models.model.priors import priors_in_use
from irt_models.model.problem import Problem


class _Drawn(dict[str, Any]):
    """A fixed value takes the place of a draw, and what depends on it follows it."""

    def __init__(self, fixed: Mapping[str, Any]) -> None:
        self.fixed = fixed

    def keep(self, name: str, value: Any) -> Any:
        self[name] = self.fixed.get(name, value)
        return self[name]


def draw_prior(
    problem: Problem, rng: np.random.Generator, fixed: Mapping[str, Any] | None = None
) -> dict[str, np.ndarray]:
    """One draw of every variable of the posterior, and of the PyMC model's others."""
    drawn, design = _Drawn(fixed or {}), problem.design
    _draw_abilities(problem, drawn, rng)
    in_use = priors_in_use(problem.variant, problem.priors)
    for row in dict.fromkeys(problem.variant.item_rows):
        shape, pool = problem.shape_of(row.dims), problem.pools.get(row)
        if pool is None:
            value = in_use[row].draw(shape, rng)
            offset = problem.difficulty_offset if row == DIFFICULTY else 0
            drawn.keep(row.name, value + offset)
            continue
        mean, spread = (drawn.keep(p.name, p.prior.draw(shape[1:], rng)) for p in pool)
        if row == DIFFICULTY and (terms := design.item_terms):
            effect = drawn.keep("difficulty_effect", rng.normal(0, terms.sigma))
            mean = mean + terms.matrix @ effect
        drawn.keep(row.name, row.scale.from_real(rng.normal(mean, spread, shape)))
    if design.cluster:
        spread = drawn.keep(CLUSTER_SPREAD.name, CLUSTER_SPREAD.prior.draw((), rng))
        z = drawn.keep(f"{LUCK}_z", rng.standard_normal(len(design.pairs)))
        drawn.keep(LUCK, spread * z)
    if design.group:
        drawn.keep(DIF.name, DIF.prior.draw(problem.shape_of(DIF.dims), rng))
    return drawn | problem.variant.family.reported(drawn | problem.constants)


def _draw_abilities(problem: Problem, drawn: _Drawn, rng: np.random.Generator) -> None:
    priors, design, shape = problem.priors, problem.design, problem.shapes["ability"]
    prior = priors.ability
    if priors.ability_spread is None and not design.structure:
        drawn.keep("ability", prior.draw(shape, rng))
        return
    standard = Prior(prior.name, **(prior.arguments | {"sigma": 1}))
    sigma, mu = prior.arguments["sigma"], prior.arguments.get("mu", 0)
    if priors.ability_spread is not None:
        sigma = sigma * drawn.keep(
            "ability_spread", priors.ability_spread.draw(shape[1:], rng)
        )
    deviation = standard.draw(shape, rng) - mu
    if design.dimension:
        b = hierarchy.partial_shapes(shape[1])
        shares = drawn.keep("partial_correlation", rng.beta(b, b))
        root = hierarchy.correlation_root(np, shares, shape[1])
        correlation = drawn.keep("ability_correlation", root @ root.T)
        deviation = deviation @ np.linalg.cholesky(correlation).T
    if terms := design.respondent_terms:
        effect = (rng.standard_normal((*shape[1:], len(terms.sigma))) * terms.sigma).T
        mu = mu + terms.matrix @ drawn.keep("ability_effect", effect)
    drawn.keep("ability", mu + sigma * deviation)

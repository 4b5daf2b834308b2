"""The parameters that a structure or learned priors add, with their priors."""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any, NamedTuple

import numpy as np

from irt_models.model.parts import parameters as rows
from irt_models.model.parts.distributions import Prior, is_standard
from irt_models.model.parts.parameters import POSITIVE, Parameter
from irt_models.model.priors import Priors
from irt_models.model.structure import Structure
from irt_models.model.variants import Variant

CLUSTER_SPREAD = Parameter("cluster_spread", (), Prior("HalfNormal"), POSITIVE)
# Most items work alike in all groups and a few do not. This narrow peak with heavy
# tails says so, and thereby tells a harder item from a weaker group.
DIF = Parameter("dif", ("item", "group"), Prior("StudentT", nu=2, sigma=0.15))
#: The spread of each group after the first, as a multiple of the first's.
GROUP_SPREAD = Parameter(
    "group_spread", ("ability_group",), Prior("LogNormal", sigma=0.5), POSITIVE
)
#: Where one group or fixed items set the scale, a fixed centre of the slopes' prior
#: would set it too, once for every item, and so bias the groups' spreads.
SLOPE_CENTRE = Parameter("log_discrimination_mean", (), Prior("Normal", sigma=0.5))
NEST_SPREAD = Parameter("nest_spread", (), Prior("HalfNormal"), POSITIVE)
#: That of each factor's loadings. A needless factor's shrinks towards 0.
LOADING_SPREAD = Parameter("loading_spread", (), Prior("HalfNormal"), POSITIVE)
#: It is in a model only where fixed items set the scale.
ABILITY_MEAN = Parameter("ability_mean", (), Prior("Normal", sigma=2.5))
#: Each respondent's luck in each cluster. A result keeps it apart, unchecked.
LUCK = "cluster_luck"
_FREE_SPREAD = Prior("HalfNormal", sigma=2.5)


class Pool(NamedTuple):
    """An item parameter that is normal on its real line, with both moments learned."""

    mean: Parameter
    spread: Parameter


def pools(
    variant: Variant, priors: Priors, structure: Structure, chance: float | None
) -> dict[Parameter, Pool]:
    """``chance`` is that of a blind guess, where a key shows the options."""
    pooled = {}
    for row in variant.item_rows:
        is_learned = priors.learns(row) and row != rows.LOADING  # which has no mean
        if is_learned or (row == rows.DIFFICULTY and structure.difficulty_on):
            mu, sigma, spread = row.pooled
            if row == rows.GUESSING and chance:
                mu = float(row.scale.to_real(chance))
            mean = Prior("Normal", mu=mu, sigma=sigma)
            name, dims = row.scale.prefix + row.name, row.dims[1:]
            pooled[row] = Pool(
                Parameter(
                    f"{name}_mean",
                    dims,
                    priors.difficulty if row == rows.DIFFICULTY else mean,
                ),
                Parameter(
                    f"{name}_spread", dims, Prior("HalfNormal", sigma=spread), POSITIVE
                ),
            )
    return pooled


def priors_for(
    variant: Variant, priors: Priors, structure: Structure, anchored: bool = False
) -> Priors:
    """The priors of a structured model. Raises ValueError if they cannot serve it."""
    parts = [part for part, given in asdict(structure).items() if given]
    variant.family.check_structure(parts, variant.name)
    if structure.has_loadings:
        _check_loadings(variant, priors, anchored)
    needed = {
        "ability": bool(structure) or anchored,
        "difficulty": bool(structure or priors.learned),
    }
    for name in filter(needed.get, needed):
        if not is_standard(prior := getattr(priors, name), "Normal"):
            raise ValueError(
                f"This model moves the mean or spread of a normal {name} prior, but "
                f"that is {prior!r}; use Prior('Normal', ...), or the default priors."
            )
    if priors.centre_on_data and structure.difficulty_on:
        raise ValueError(
            "centre_on_data and difficulty_on both set the mean of a difficulty; use "
            "priors without centre_on_data."
        )
    if priors.centre_on_data and anchored:
        raise ValueError(
            "centre_on_data takes the respondents' mean ability to be 0, but fixed "
            "items set the scale; use priors without centre_on_data."
        )
    # Nothing else could adapt to the scale, and every effect would be biased.
    rigid = anchored or (structure and not variant.discriminates)
    if rigid and priors.ability_spread is None:
        return replace(priors, ability_spread=_FREE_SPREAD)
    return priors


def _check_loadings(variant: Variant, priors: Priors, anchored: bool) -> None:
    if not variant.discriminates:
        advice = f"use {(variant.with_slopes or ['2pl'])[0]!r}."
        raise ValueError(
            f"Variant {variant.name!r} has no slope to load with; {advice}"
        )
    unserved = {
        "fixed items": anchored,
        "a prior of ability_spread": priors.ability_spread is not None,
        "a prior of discrimination": priors.discrimination != rows.DISCRIMINATION.prior,
        "a prior of ability that is off 0": priors.ability.arguments.get("mu"),
    }
    for what in filter(unserved.get, unserved):
        raise ValueError(
            f"factors and bifactor learn their loadings, and do not combine with "
            f"{what}; leave one out."
        )


def partial_shapes(n_dimensions: int) -> np.ndarray:
    """b of each partial correlation's Beta(b, b), under which all correlation matrices
    are equally likely (Lewandowski, Kurowicka and Joe 2009).
    """
    return (n_dimensions - np.tril_indices(n_dimensions, -1)[1]) / 2


def correlation_root(xp: Any, shares: Any, n_dimensions: int) -> Any:
    """The Cholesky factor, from those Beta variates. ``xp`` is NumPy or PyTensor's."""
    position = np.zeros((n_dimensions, n_dimensions), int)
    below = np.tri(n_dimensions, k=-1)
    position[below > 0] = np.arange(below.sum())
    partial = (2 * shares - 1)[position] * below
    left = xp.exp(xp.dot(xp.log1p(-(partial**2)), below.T) / 2)
    return (partial + np.eye(n_dimensions)) * left

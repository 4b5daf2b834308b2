"""The rows that make a model: the terms of its predictor, and its variables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from irt_models.model import hierarchy
from irt_models.model.design import Design
from irt_models.model.hierarchy import CLUSTER_SPREAD, DIF, GROUP_SPREAD, LUCK, Pool
from irt_models.model.parts.distributions import Prior
from irt_models.model.parts.parameters import (
    ABILITY,
    ABILITY_SPREAD,
    DIFFICULTY,
    DISCRIMINATION,
    LOADING,
    Parameter,
)
from irt_models.model.priors import Priors, priors_in_use
from irt_models.model.terms import Lookup, Part, Term, Variable
from irt_models.model.variants import Variant

_NORMAL = Prior("Normal")


def terms(variant: Variant, design: Design) -> Iterator[Term]:
    """eta = discrimination * (ability + luck) - difficulty - dif, or with loadings,
    eta = sum(loading * ability) - difficulty.
    """
    n, m = len(design.group.codes), len(design.dimension.codes)
    i, j = np.arange(n), np.arange(m)
    of_items = variant.predictor_rows
    slope = Lookup(DISCRIMINATION.name, (m,), None, j) if of_items[1:] else None
    if design.loads is not None:
        size = design.dimension.size
        for own in np.nonzero(design.loads)[1].reshape(m, -1).T:
            sides: Any = (i * size, own) if np.ptp(own) else (i * size + own[0], None)
            loading = Lookup(LOADING.name, (m, size), None, j * size + own)
            yield Term(loading, Lookup("ability", (n, size), *sides))
    elif dimension := design.dimension:
        shape = n, dimension.size
        yield Term(slope, Lookup("ability", shape, i * shape[1], dimension.codes))
    else:
        yield Term(slope, Lookup("ability", (n,), i))
    if cluster := design.cluster:
        where = i * cluster.size, cluster.codes, design.pairs
        yield Term(slope, Lookup(LUCK, design.pairs.shape, *where))
    if DIFFICULTY in of_items:
        yield Term(Lookup(DIFFICULTY.name, (m,), None, j), None, -1)
    if group := design.group:
        shape = m, group.size - 1
        rows = np.where(group.codes, group.codes - 1, -m * group.size)
        yield Term(Lookup(DIF.name, shape, rows, j * shape[1]), None, -1)


def _of(row: Parameter, each: tuple[str, ...] = ()) -> Variable:
    return Variable(row.name, (*row.dims, *each), row.prior, row.scale)


def respondent_variables(
    priors: Priors, design: Design, anchored: bool
) -> Iterator[Variable]:
    """The ability, after all that its prior depends on."""
    each = ("dimension",) * bool(design.dimension)
    mean: dict[Part, Variable] = {}
    spread: dict[Part, Variable] = {}
    if priors.ability_spread is not None:
        common = replace(_of(ABILITY_SPREAD, each), prior=priors.ability_spread)
        spread[Part(common.name)] = common
    if groups := design.population:
        spread[Part(GROUP_SPREAD.name, codes=groups.codes - 1)] = _of(
            GROUP_SPREAD, each
        )
    if anchored:
        mean[Part(hierarchy.ABILITY_MEAN.name)] = _of(hierarchy.ABILITY_MEAN, each)
    if on := design.respondent_terms:
        sigma = {"sigma": on.sigma[:, None] if each else on.sigma}
        dims = "ability_term", *each
        effect = Variable("ability_effect", dims, _NORMAL, arguments=sigma)
        mean[Part(effect.name, on.matrix)] = effect
    if design.nest:
        yield (among := _of(hierarchy.NEST_SPREAD, each))
        dims, parts = ("nest", *each), (Part(among.name),)
        effect = Variable("nest_effect", dims, _NORMAL, spread=parts, standardised=True)
        mean[Part(effect.name, codes=design.nest.codes)] = effect
    yield from (spread | mean).values()
    yield replace(
        _of(ABILITY, each),
        prior=priors.ability,
        mean=tuple(mean),
        spread=tuple(spread),
        correlated=bool(each) and design.loads is None,
    )


def item_variables(
    variant: Variant,
    priors: Priors,
    design: Design,
    pools: Mapping[Parameter, Pool],
    difficulty_offset: np.ndarray,
    held: np.ndarray,
) -> Iterator[Variable]:
    """Each parameter of the items, after those of its prior if that is learned."""
    in_use = priors_in_use(variant, priors)
    for row in dict.fromkeys(variant.item_rows):
        if row == LOADING:
            yield from _loadings(design)
            continue
        if row not in pools:
            plain = replace(_of(row), prior=in_use[row])
            if row == DIFFICULTY and priors.centre_on_data:
                mu = plain.prior.arguments["mu"] + difficulty_offset
                plain = replace(plain, arguments={"mu": mu})
            scale_is_set = (design.population or held.any()) and not held.all()
            if row == DISCRIMINATION and plain.prior == row.prior and scale_is_set:
                yield (centre := _of(hierarchy.SLOPE_CENTRE))
                normal, parts = (
                    Prior("Normal", **row.prior.arguments),
                    (Part(centre.name),),
                )
                plain = replace(plain, prior=normal, mean=parts, on_line=True)
            if row.spread:
                yield _of(row.spread)
                plain = replace(plain, spread=(Part(row.spread.name),), on_line=True)
            yield plain
            continue
        yield from map(_of, pools[row])
        mean, spread = ([Part(moment.name)] for moment in pools[row])
        if row == DIFFICULTY and (on := design.item_terms):
            name, sigma = "difficulty_effect", {"sigma": on.sigma}
            yield Variable(name, ("difficulty_term",), _NORMAL, arguments=sigma)
            mean.append(Part(name, on.matrix))
        yield replace(
            _of(row), prior=_NORMAL, mean=(*mean,), spread=(*spread,), on_line=True
        )


def _loadings(design: Design) -> Iterator[Variable]:
    each = "component" if design.rotates else "dimension"
    yield (spread := _of(hierarchy.LOADING_SPREAD, (each,)))
    assert design.loads is not None
    zeros = None if design.rotates else np.where(design.loads, np.nan, 0)
    yield replace(_of(LOADING), spread=(Part(spread.name),), on_line=True, fixed=zeros)


def crossed_variables(design: Design) -> Iterator[Variable]:
    """What belongs to respondents and items together."""
    if design.cluster:
        yield _of(CLUSTER_SPREAD)
        spread = (Part(CLUSTER_SPREAD.name),)
        yield Variable(LUCK, ("pair",), _NORMAL, spread=spread, standardised=True)
    if design.group:
        yield _of(DIF)

"""Abilities of new respondents, from the item parameters of an earlier fit.

For each posterior draw of the items, a newcomer's ability is drawn from its
conditional distribution. The newcomers' answers do not flow back into the items.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr

from irt_models.exceptions import check_choice, check_count
from irt_models.scoring.answers import (
    as_evidence,
    matched,
    mention_silent,
    read_answers,
)
from irt_models.scoring.bank import open_bank, some_respondents
from irt_models.scoring.conditional import draw_latents
from irt_models.scoring.population import PRIORS, cohorts
from irt_models.scoring.published import as_result, table_problem


def score_respondents(
    result: Any,
    responses: Any,
    *,
    variant: str | None = None,
    prior: str = "population",
    max_draws: int = 1000,
    seed: int | np.random.Generator | None = None,
) -> xr.DataArray:
    """Draw the abilities of new respondents on the scale of a fit, or of known items.

    Parameters
    ----------
    result : DataTree, data frame or path
        A fit with draws of the item parameters, whose uncertainty is carried over. Or
        a table by item with the columns of ``item_table``, taken as exact; the prior
        is then Normal(0, 1).
    responses : Cells, data frame of any library, DataArray, Series or array
        Answers shaped (respondent, item), or one respondent's as a Series. Items are
        matched by name, and may be any subset in any order; NaN is not answered. An
        array without names must hold all the items, in the order of the fit. Cells may
        have trials, and carry the ``respondent_data`` that the fit's structure names.
    variant : str, optional
        The model that a table's parameters are of.
    prior : {"population", "model"}
        A normal distribution with the mean and spread that the fitted respondents have
        in each draw, or the model's prior of ``ability``. Either follows the newcomer's
        group and covariates.
    max_draws : int
        Use at most this many of the fit's draws, evenly spaced, and at least one of
        each chain. A table gives one chain of this length.
    seed : int or Generator, optional

    Returns
    -------
    DataArray of shape (chain, draw, respondent)
        Its ``chain`` and ``draw`` coordinates are those of the draws used, so that
        subtracting a fitted ability compares the two draw by draw. A fit with
        dimensions adds ``dimension``. Luck in clusters is integrated out. Where the
        fit has subsets that share no item, the coordinate ``subset`` says on whose
        scale each newcomer is: that of most of their answers, which alone count.

    Raises
    ------
    ValueError
        Under ``prior="model"``, if the fit's model was edited in a way that bears on
        the prior of ``ability``. Edits to the items' priors are in their draws.

    Warns
    -----
    DataWarning
        If a newcomer lacks a column that the fit's structure names. It is then taken
        to vary as it does among the fitted respondents.

    Examples
    --------
    >>> import pandas as pd
    >>> from irt_models import fit, simulate
    >>> responses = simulate("1pno", 30, 8, seed=0).responses
    >>> result = fit(responses, "1pno", seed=0, progress=False)
    >>> newcomers = pd.DataFrame({2: [1, 0], 5: [1, 0]}, index=["new", "old"])
    >>> ability = score_respondents(result, newcomers, max_draws=200, seed=0)
    >>> ability.mean(("chain", "draw")).to_series().idxmax()
    'new'
    >>> table = pd.DataFrame({"discrimination": [1, -2], "difficulty": 0}, ["a", "b"])
    >>> ability = score_respondents(table, {"a": 1, "b": 0}, variant="2pl", seed=0)
    >>> round(float(ability.mean()), 1)
    0.8
    """
    check_count("max_draws", max_draws)
    check_choice("prior", prior, PRIORS)
    coords = {}
    if not isinstance(result, xr.DataTree):
        names = getattr(responses, "columns", ())
        problem, values = table_problem(result, variant, names)
        responses = read_answers(problem, responses)[0]
        result, prior = as_result(problem, values, responses), "model"
        coords["draw"] = np.arange(max_draws)
    bank = open_bank(result, max_draws)
    if variant not in (None, fitted := bank.problem.variant.name):
        raise ValueError(
            f"variant is {variant!r}, but the fit is of {fitted!r}; leave it out."
        )
    if prior == "model" and "ability" in bank.fit.edited_priors:
        raise ValueError(
            "This fit's model was edited, so its prior of ability is not known; pass "
            "prior='population', which is learned from the fitted respondents."
        )
    answers = matched(bank, responses)[0]
    links, rng = bank.fit.links, np.random.default_rng(seed)
    subsets = links.subsets_of(answers)
    evidence = as_evidence(bank, links.within(answers, subsets))
    mention_silent(evidence)
    coords = bank.coords | coords | {"respondent": answers.respondents.to_numpy()}
    ability = np.empty((len(coords["chain"]) * len(coords["draw"]), *subsets.shape))
    for rows, like, belief in cohorts(bank, evidence, prior, rng):
        own = some_respondents(evidence, rows)
        drawn = draw_latents(bank.seen_by(like), own, belief, len(ability), rng)
        ability[:, rows] = drawn.ability
    if dimension := bank.problem.design.dimension:
        coords["dimension"] = dimension.names.to_numpy()
    ability = ability.reshape([len(names) for names in coords.values()])
    scored = xr.DataArray(ability, coords, tuple(coords), name="ability")
    if links.several:
        links.mention("Each newcomer is on the scale of one subset.", strays=False)
        scored["subset"] = scored.dims[2:], subsets.reshape(scored.shape[2:]) + 1
    return scored

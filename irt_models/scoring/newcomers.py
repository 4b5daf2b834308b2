"""Abilities of new respondents, from the item parameters of an earlier fit.

For each posterior draw of the items, a newcomer's ability is drawn from its
conditional distribution. The newcomers' answers do not flow back into the items.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import xarray as xr

from irt_models.data.cells import Cells
from irt_models.exceptions import check_choice, check_count
from irt_models.scoring.answers import as_evidence, matched, mention_silent
from irt_models.scoring.bank import Bank, Latents, open_bank
from irt_models.scoring.conditional import draw_latents
from irt_models.scoring.grid import draw_on_grid
from irt_models.scoring.population import PRIORS, newcomers_prior


def score_respondents(
    result: xr.DataTree,
    responses: Any,
    *,
    prior: str = "model",
    max_draws: int = 1000,
    seed: int | np.random.Generator | None = None,
) -> xr.DataArray:
    """Draw the abilities of new respondents on the scale of a fit, with no refit.

    Parameters
    ----------
    result : DataTree
        A fit with draws of the item parameters, whose uncertainty is carried over.
    responses : Cells, data frame of any library, DataArray, Series or array
        Answers shaped (respondent, item), or one respondent's as a Series. Items are
        matched by name, and may be any subset in any order; NaN is not answered. An
        array without names must hold all the items, in the order of the fit. Cells may
        have trials, and carry the ``respondent_data`` that the fit's structure names.
    prior : {"model", "population"}
        The model's prior of ``ability``, or a normal distribution with the mean and
        spread that the fitted respondents have in each draw.
    max_draws : int
        Use at most this many of the fit's draws, evenly spaced, and at least one of
        each chain.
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
        If a newcomer lacks a column of ``ability_on`` or ``dif``. It is then taken to
        vary as it does among the fitted respondents.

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
    """
    check_count("max_draws", max_draws)
    bank = open_bank(result, max_draws)
    answers, asked = matched(bank, responses)
    links, rng = bank.fit.links, np.random.default_rng(seed)
    subsets = links.subsets_of(answers)
    answers = links.within(answers, subsets)
    ability = place(bank, as_evidence(bank, answers), asked, prior, rng).ability
    coords = bank.coords | {"respondent": answers.respondents.to_numpy()}
    if dimension := bank.problem.design.dimension:
        coords["dimension"] = dimension.names.to_numpy()
    ability = ability.reshape([len(names) for names in coords.values()])
    scored = xr.DataArray(ability, coords, tuple(coords), name="ability")
    if links.several:
        links.mention("Each newcomer is on the scale of one subset.", strays=False)
        scored["subset"] = scored.dims[2:], subsets.reshape(scored.shape[2:]) + 1
    return scored


def place(
    bank: Bank, evidence: Cells, asked: np.ndarray, prior: str, rng: np.random.Generator
) -> Latents:
    """Draw what is unknown of each newcomer, once for each draw of the items."""
    check_choice("prior", prior, PRIORS)
    mention_silent(evidence)
    if prior == "model" and "ability" in bank.fit.edited_priors:
        raise ValueError(
            "This fit's model was edited, so its prior of ability is not known; pass "
            "prior='population', which is learned from the fitted respondents."
        )
    if prior == "model" and not bank.problem.structure:  # it need not be normal
        return Latents(draw_on_grid(bank, evidence, asked, rng)[..., np.newaxis])
    return draw_latents(
        bank, evidence, newcomers_prior(bank, evidence, prior, rng), rng
    )

"""From graded votes to a `Weighing`: prune, fit the abilities, weigh, and calibrate."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from joblib import effective_n_jobs

from ensemble.exceptions import AlikeMembersWarning
from ensemble.pruning.selection import select_members
from ensemble.threads import hide_warnings
from ensemble.votes.metric import Metric, class_weights
from ensemble.votes.scorers import as_scorer
from ensemble.votes.votes import Votes
from ensemble.weighting.calibration import choose_calibration, choose_factors, finish
from ensemble.weighting.evidence import Evidence
from ensemble.weighting.merit import Merit, member_scores
from ensemble.weighting.methods import WEIGHT_METHODS
from ensemble.weighting.settings import Settings
from ensemble.weighting.stacked import clearly_better
from ensemble.weighting.weighing import Weighing
from irt_models import DataWarning, Structure, fit
from irt_models.exceptions import warn
from irt_models.interface import squeeze

# Past this many samples the items' draws would add 300 MB to a saved ensemble. Short of
# it, `fit` keeps them if memory allows.
MAX_ITEMS_WITH_DRAWS = 5_000


def weigh(
    votes: Votes, settings: Settings, seed: int, *, tries_stack: bool = False
) -> Weighing:
    """Weigh the members by their votes on samples whose class is known.

    With `tries_stack`, the stacked vote takes over where it is clearly better.
    """
    everyone, selection = votes.members, None
    factors = class_weights(settings.class_weight, votes)
    metric = Metric(as_scorer(settings.scoring), factors)
    if settings.prune_to is not None:
        cast, options = _as_cast(votes, settings), settings.pruning_options or {}
        selection = select_members(cast, settings.prune_to, options, metric)
        votes = votes.of_members(selection.selected)
    votes = votes.of_samples(np.flatnonzero(votes.given.any(axis=1)))

    result = fit_abilities(votes, settings, seed)
    weighing, _ = learn(votes, settings, metric, result, seed, tries_stack=tries_stack)
    if weighing.distinguishable is False and len(votes.members) > 1:
        warn(
            f"The posterior cannot tell the {len(votes.members)} members apart on "
            f"{len(votes.truth)} samples, so weights have little to gain over equal "
            "votes. Less alike members, or more samples, would change that.",
            AlikeMembersWarning,
        )
    weights = weighing.weights.reindex(everyone, fill_value=0.0)
    return replace(weighing, weights=weights, selection=selection)


def fit_abilities(votes: Votes, settings: Settings, seed: int) -> xr.DataTree:
    """Fit the response model, with the members as respondents."""
    options = {
        "converge_on": ["ability"],
        "item_draws": False if len(votes.truth) > MAX_ITEMS_WITH_DRAWS else None,
        "n_jobs": effective_n_jobs(settings.n_jobs),
        "progress": False,
        "structure": Structure(groups=False),
        "seed": seed,
        **(settings.fit_options or {}),
    }
    responses = votes.responses(binary=settings.grades_right_or_wrong)
    squeezed = None if settings.grades_right_or_wrong else _squeezed(responses)
    # That all members are equally sure of a sample is usual, and nothing to mend.
    with hide_warnings(DataWarning, "Everyone has the same score"):
        result = fit(
            responses if squeezed is None else squeezed,
            settings.variant,
            sampler=settings.sampler,
            priors=settings.model_priors,
            reverse=False,  # 1 means right
            **options,
        )
    result.attrs["squeezed"] = int(squeezed is not None)
    # Whoever called, a grid search say, must stop too, not go on with these draws.
    if result.attrs["interrupted"]:
        raise KeyboardInterrupt
    return result


def _squeezed(shares: xr.DataArray) -> xr.DataArray | None:
    """All the probabilities moved inwards, if some members are certain and some not.

    Their last decimals near 0 and 1 say little, and would decide a Beta likelihood.
    """
    alike = shares.min("respondent") == shares.max("respondent")
    left_out = alike & (shares.count("respondent") > 2)
    fitted = shares.where(~left_out)
    if not 0 < fitted.isin([0, 1]).sum() < fitted.count():
        return None
    return shares.where(left_out, squeeze(shares.to_numpy(), len(shares)))


def learn(
    votes: Votes,
    settings: Settings,
    metric: Metric,
    result: Any,
    seed: int,
    *,
    tries_stack: bool = False,
) -> tuple[Weighing, np.ndarray | None]:
    """Run the weight method, calibrate its vote, and weigh the classes.

    The held-out vote comes back too. With no `result`, scores stand in for abilities.
    """
    votes, factors = _as_cast(votes, settings), metric.class_weights
    temperature, scores = _fixed_temperature(votes, settings), None
    if result is None or not metric.is_plain(votes):
        has_aim = metric.scorer is not None or factors is not None
        scores = member_scores(votes, metric, cull=has_aim and temperature != np.inf)
    merit = Merit(result, scores)
    calibrated = settings.tries_calibration and not votes.free
    evidence = Evidence(
        votes, merit, metric, temperature, seed, settings.n_jobs, calibrated
    )
    method = settings.weight_method
    weights = WEIGHT_METHODS[method].learn(evidence)
    if tries_stack and (stack := clearly_better(evidence, weights)):
        method, weights = "stacked", stack
    calibration, finished = None, None
    if weights.held_out is not None:
        if calibrated:
            calibration = choose_calibration(votes, weights.held_out)
        finished = finish(weights.held_out + 1e-30, calibration, None)
        if metric.scorer is not None and factors is None:
            factors = choose_factors(votes, metric, finished)
    weighing = Weighing(
        pd.Series(weights.by_member, votes.members, name="weight"),
        None if votes.free else votes.classes,
        result=result,
        temperature=weights.temperature,
        distinguishable=merit.distinguishable,
        item_model=weights.model,
        weight_method=method,
        voting=settings.voting,
        calibration=calibration,
        class_factors=factors,
        member_scores=scores,
    )
    return weighing, finished


def _as_cast(votes: Votes, settings: Settings) -> Votes:
    return votes.hardened() if settings.voting == "hard" else votes


def _fixed_temperature(votes: Votes, settings: Settings) -> float | None:
    """The temperature, unless it is to be searched for, which takes held-out votes."""
    if not isinstance(settings.temperature, str):
        return float(settings.temperature)
    return None if votes.held_out.any() else 1.0

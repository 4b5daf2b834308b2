"""From graded votes to weights: prune, fit the abilities, choose the temperature."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from joblib import effective_n_jobs
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing

from ensemble.exceptions import AlikeMembersWarning
from ensemble.pruning.selection import Selection, check_pruning, select_members
from ensemble.votes.grades import Grades
from ensemble.weighting.per_sample import fit_item_model, log_chance
from ensemble.weighting.temperature import (
    choose_temperature,
    cross_fitted_temperature,
    leave_out_shifts,
    part_of_sample,
)
from ensemble.weighting.weights import (
    METHODS,
    ability_draws,
    check_temperature,
    softmax,
    summarised_softmax,
)
from irt_models.exceptions import check_choice
from irt_models.fitting import SAMPLERS, fit
from irt_models.priors import get_priors
from irt_models.variants import get_variant

DEFAULT_VARIANT = "2pno"
FIT_OPTIONS = [
    name
    for name in signature(fit).parameters
    if name not in ("responses", "variant", "priors", "sampler")
]
# Past this many samples a fit keeps item summaries only: the draws would pass 300 MB.
MAX_ITEMS_WITH_DRAWS = 5_000


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The arguments of `IRTEnsembleClassifier` that act once the pool is graded."""

    variant: str
    priors: Any
    sampler: str
    fit_options: Mapping[str, Any] | None
    voting: str
    temperature: float | str
    weight_method: str
    prune_to: int | str | None
    pruning_options: Mapping[str, Any] | None
    n_jobs: int | None

    def __post_init__(self) -> None:
        get_variant(self.variant)
        check_choice("voting", self.voting, ("soft", "hard"))
        check_choice("weight_method", self.weight_method, (*METHODS, "per-sample"))
        check_temperature(self.temperature, allow_auto=True)
        if self.prune_to is not None:
            check_pruning("prune_to", self.prune_to, self.pruning_options or {})
        # Checked here too, so that a slip does not cost the training of a pool.
        check_choice("sampler", self.sampler, ["auto", *SAMPLERS])
        get_priors(self.priors)
        for option in self.fit_options or {}:
            check_choice("key of fit_options", option, FIT_OPTIONS)

    @property
    def needs_probabilities(self) -> bool:
        """Whether the vote or the response model asks for more than labels."""
        return self.voting == "soft" or not get_variant(self.variant).binary


@dataclass(frozen=True, eq=False)
class Weighing:
    """Vote weights, and the fit behind them.

    Attributes
    ----------
    weights : Series of shape (member,)
        A weight for every member, in the order of the table; zero if pruned away.
    temperature : float
        The temperature of the softmax; ``inf`` for equal votes.
    result : DataTree
        The IRT fit of the members that were kept.
    distinguishable : bool or None
        Whether the posterior tells any member from the rest; None for point estimates.
    selection : Selection or None
        After pruning: ``selected`` and ``order`` as column positions, and ``curve``,
        the accuracy at each size.
    item_model : Pipeline or None
        For per-sample weights, predicts item parameters from features.
    """

    weights: pd.Series
    temperature: float
    result: xr.DataTree
    distinguishable: bool | None
    selection: Selection | None
    item_model: Pipeline | None


def weigh(grades: Grades, settings: Settings, seed: int, X: Any = None) -> Weighing:
    """Weigh graded members. `X`, their samples' features, serves per-sample weights."""
    everyone, selection = grades.members, None
    if settings.prune_to is not None:
        options = settings.pruning_options or {}
        selection = select_members(grades, settings.prune_to, options)
        grades = grades.of_members(selection.selected)
    rows = np.flatnonzero(grades.graded.any(axis=1))
    grades = grades.of_samples(rows)

    result = _fit_abilities(grades, settings, seed)
    draws, _ = ability_draws(result)
    distinguishable = tells_apart(draws)
    if distinguishable is False and len(grades.members) > 1:
        warnings.warn(
            f"The posterior cannot tell the {len(grades.members)} members apart on "
            f"{len(rows)} samples, so weights have little to gain over equal votes. "
            "Less alike members, or more samples, would change that.",
            AlikeMembersWarning,
            stacklevel=3,
        )

    if settings.weight_method == "per-sample":
        X = _safe_indexing(X, rows)
    weights, temperature, item_model = weights_from_fit(
        grades, settings, result, seed, X
    )
    table = pd.Series(weights, grades.members, name="weight")
    return Weighing(
        table.reindex(everyone, fill_value=0.0),
        temperature,
        result,
        distinguishable,
        selection,
        item_model,
    )


def weights_from_fit(
    grades: Grades, settings: Settings, result: xr.DataTree, seed: int, X: Any
) -> tuple[np.ndarray, float, Pipeline | None]:
    """Return the weights, their temperature, and any model of the item parameters."""
    if settings.voting == "hard":
        grades = grades.hardened()
    if settings.weight_method != "per-sample":
        return *_shared_weights(grades, settings, result), None
    item_model, items = fit_item_model(result, X, n_jobs=settings.n_jobs, seed=seed)
    return *_per_sample_weights(grades, settings, result, items), item_model


def tells_apart(draws: np.ndarray) -> bool | None:
    """Whether any member differs credibly from the mean ability of the pool.

    The 95% intervals hold jointly, so a large pool does not pass by chance.
    """
    if len(draws) < 2:
        return None
    contrast = draws - draws.mean(axis=1, keepdims=True)
    centre, sd = contrast.mean(axis=0), contrast.std(axis=0)
    if not sd.all():
        return False
    reach = np.quantile(np.abs((contrast - centre) / sd).max(axis=1), 0.95)
    return bool((np.abs(centre / sd) > reach).any())


def _fit_abilities(grades: Grades, settings: Settings, seed: int) -> xr.DataTree:
    options = {
        "converge_on": ["ability"],
        "item_draws": len(grades.truth) <= MAX_ITEMS_WITH_DRAWS,
        "n_jobs": effective_n_jobs(settings.n_jobs),
        "progress": False,
        "seed": seed,
        **(settings.fit_options or {}),
    }
    return fit(
        grades.responses(binary=get_variant(settings.variant).binary),
        settings.variant,
        sampler=settings.sampler,
        priors=settings.priors,
        **options,
    )


def _shared_weights(
    grades: Grades, settings: Settings, result: xr.DataTree
) -> tuple[np.ndarray, float]:
    draws, method = ability_draws(result)[0], settings.weight_method
    temperature = _fixed_temperature(grades, settings) or cross_fitted_temperature(
        grades, draws, leave_out_shifts(result), method, cautious=_alike(grades, draws)
    )
    return summarised_softmax(draws, temperature, method), temperature


def _per_sample_weights(
    grades: Grades, settings: Settings, result: xr.DataTree, items: np.ndarray
) -> tuple[np.ndarray, float]:
    """The temperature, and the weights that it gives on average over the samples."""
    draws, _ = ability_draws(result)
    variant, ability = result.attrs["variant"], draws.mean(axis=0)
    strength = log_chance(variant, ability, items)
    temperature = _fixed_temperature(grades, settings)
    if temperature is None:
        parts = part_of_sample(len(items))
        cross_fitted = np.empty_like(strength)
        for part, shift in enumerate(leave_out_shifts(result)[: len(items)]):
            rows = parts == part
            cross_fitted[rows] = log_chance(variant, ability + shift, items[rows])
        temperature = choose_temperature(
            grades,
            partial(softmax, cross_fitted),
            strength.std(axis=1).mean(),
            cautious=_alike(grades, draws),
        )
    return softmax(strength, temperature).mean(axis=0), temperature


def _alike(grades: Grades, draws: np.ndarray) -> bool:
    """Whether the members are alike, by construction or for all the posterior knows."""
    return grades.bagged or tells_apart(draws) is False


def _fixed_temperature(grades: Grades, settings: Settings) -> float | None:
    """The temperature, unless it is to be searched for."""
    if not isinstance(settings.temperature, str):
        return float(settings.temperature)
    if grades.held_out.any():
        return None
    warnings.warn(
        "With responses='train' no prediction is held out to choose a temperature, so "
        "it is 1; pass a number as temperature, or responses='auto'.",
        stacklevel=5,
    )
    return 1.0

"""From graded votes to weights: prune, fit the abilities, choose the temperature."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.utils import _safe_indexing

from ensemble.exceptions import AlikeMembersWarning
from ensemble.pruning.selection import Selection, select_members
from ensemble.votes.grades import Grades
from ensemble.weighting.abilities import fit_abilities, tells_apart
from ensemble.weighting.method import Evidence, Weights
from ensemble.weighting.methods import WEIGHT_METHODS
from ensemble.weighting.settings import Settings
from ensemble.weighting.weights import ability_draws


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
    item_model : object or None
        What the weight method learned besides a weight for each member.
    """

    weights: pd.Series
    temperature: float
    result: xr.DataTree
    distinguishable: bool | None
    selection: Selection | None
    item_model: Any


def weigh(grades: Grades, settings: Settings, seed: int, X: Any = None) -> Weighing:
    """Weigh graded members. `X`, their samples' features, serves per-sample weights."""
    everyone, selection = grades.members, None
    if settings.prune_to is not None:
        options = settings.pruning_options or {}
        selection = select_members(grades, settings.prune_to, options)
        grades = grades.of_members(selection.selected)
    rows = np.flatnonzero(grades.graded.any(axis=1))
    grades = grades.of_samples(rows)

    result = fit_abilities(grades, settings, seed)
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

    needs_features = WEIGHT_METHODS[settings.weight_method].needs_features
    X = _safe_indexing(X, rows) if needs_features else None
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
) -> Weights:
    """Run the weight method on the votes as they will be cast."""
    if settings.voting == "hard":
        grades = grades.hardened()
    temperature = _fixed_temperature(grades, settings)
    evidence = Evidence(grades, result, temperature, seed, settings.n_jobs, X)
    return WEIGHT_METHODS[settings.weight_method].learn(evidence)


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

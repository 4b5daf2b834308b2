"""Methods that give each member one weight, whatever the sample."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from ensemble.votes.voting import add_votes
from ensemble.weighting.abilities import are_alike, leave_out_shifts
from ensemble.weighting.method import Evidence, WeightMethod, Weights
from ensemble.weighting.softmax import softmax
from ensemble.weighting.temperature import cross_fitted_temperature
from ensemble.weighting.weights import SUMMARIES, ability_draws


def constant_method(summary: str) -> WeightMethod:
    """The method whose weights are those of ``vote_weights(method=summary)``."""
    return WeightMethod(partial(_learn, summary), _vote, _vote_draws)


def _learn(summary: str, evidence: Evidence) -> Weights:
    grades, (draws, _) = evidence.grades, ability_draws(evidence.result)
    temperature = evidence.temperature or cross_fitted_temperature(
        grades,
        draws,
        leave_out_shifts(evidence.result),
        summary,
        cautious=are_alike(grades, draws),
    )
    return Weights(SUMMARIES[summary].weights(draws, temperature), temperature)


def _vote(
    weights: Weights, result: xr.DataTree, votes: Iterable[np.ndarray], X: Any
) -> np.ndarray:
    return add_votes(weights.by_member, votes)


def _vote_draws(
    weights: Weights, result: xr.DataTree, votes: np.ndarray, X: Any
) -> np.ndarray:
    return softmax(ability_draws(result)[0], weights.temperature) @ votes

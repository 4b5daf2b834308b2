"""Methods that give each member one weight, whatever the sample."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from ensemble.votes.voting import add_votes
from ensemble.weighting.merit import Merit
from ensemble.weighting.methods.base import Evidence, WeightMethod, Weights
from ensemble.weighting.softmax import softmax
from ensemble.weighting.temperature import cross_fitted_weights
from ensemble.weighting.weights import SUMMARIES


def constant_method(summary: str) -> WeightMethod:
    """The method whose weights are those of ``vote_weights(method=summary)``."""
    return WeightMethod(partial(learn_constant, summary), _vote, _vote_draws)


def learn_constant(summary: str, evidence: Evidence) -> Weights:
    """The softmax of the members' merit, at the temperature given or the best."""
    grades, merit = evidence.grades, evidence.merit
    draws = merit.draws
    weights_at = cross_fitted_weights(len(grades.truth), draws, merit.shifts, summary)
    spread = float(draws[:, merit.useful].mean(axis=0).std())
    temperature = evidence.temperature_for(weights_at, spread)
    weights = SUMMARIES[summary].weights(draws, temperature)
    return Weights(weights, temperature, None, grades.shares(weights_at(temperature)))


def _vote(
    weights: Weights, merit: Merit, votes: Iterable[np.ndarray], X: Any
) -> np.ndarray:
    return add_votes(weights.by_member, votes)


def _vote_draws(
    weights: Weights, merit: Merit, votes: np.ndarray, X: Any
) -> np.ndarray:
    return softmax(merit.draws, weights.temperature) @ votes

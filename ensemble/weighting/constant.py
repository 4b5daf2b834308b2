"""Methods that give each member one weight, whatever the sample."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ensemble.votes.voting import add_votes
from ensemble.weighting.evidence import Evidence, Weights
from ensemble.weighting.merit import Merit
from ensemble.weighting.temperature import cross_fitted_weights
from ensemble.weighting.weights import SUMMARIES, softmax


def learn(summary: str, evidence: Evidence) -> Weights:
    """``vote_weights(method=summary)``, at the temperature given or the best."""
    votes, merit = evidence.votes, evidence.merit
    draws = merit.draws
    weights_at = cross_fitted_weights(len(votes.truth), draws, merit.shifts, summary)
    spread = float(draws[:, merit.useful].mean(axis=0).std())
    temperature = evidence.temperature_for(weights_at, spread)
    weights = SUMMARIES[summary].weights(draws, temperature)
    return Weights(weights, temperature, None, votes.shares(weights_at(temperature)))


def vote(weights: Weights, cast: Iterable[np.ndarray], X: Any) -> np.ndarray:
    """The weighted sum."""
    return add_votes(weights.by_member, cast)


def weight_draws(weights: Weights, merit: Merit, X: Any) -> np.ndarray:
    """The softmax of each draw."""
    return softmax(merit.draws, weights.temperature)

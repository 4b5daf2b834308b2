"""Weights that follow each member's chance of being right on a new sample."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.pipeline import Pipeline

from ensemble.data.encoding import TableEncoder
from ensemble.votes.votes import part_of_sample
from ensemble.votes.voting import add_votes
from ensemble.weighting.evidence import Evidence, Weights
from ensemble.weighting.merit import Merit
from ensemble.weighting.weights import softmax
from irt_models.interface import item_estimates, mean_response


def learn(evidence: Evidence) -> Weights:
    """The weights by member are the average over the graded samples."""
    votes, merit = evidence.votes, evidence.merit
    pipeline, items = _fit_item_model(evidence)
    model = item_model(pipeline, merit)
    ability = model["ability"]
    strength, parts = _strength(model, ability, items), part_of_sample(len(items))
    cross_fitted = np.empty_like(strength)
    for part, shift in enumerate(merit.shifts[: len(items)]):
        rows = parts == part
        cross_fitted[rows] = _strength(model, ability + shift, items[rows])
    temperature = evidence.temperature_for(
        partial(softmax, cross_fitted), strength[:, merit.useful].std(axis=1).mean()
    )
    held_out = votes.shares(softmax(cross_fitted, temperature))
    by_member = softmax(strength, temperature).mean(axis=0)
    return Weights(by_member, temperature, model, held_out)


def item_model(pipeline: Any, merit: Merit) -> dict[str, Any]:
    """All that a vote needs, so that it can do without the posterior."""
    variant, ability = merit.result.attrs["variant"], merit.draws.mean(axis=0)
    return {"pipeline": pipeline, "variant": variant, "ability": ability}


def vote(weights: Weights, cast: Iterable[np.ndarray], X: Any) -> np.ndarray:
    """The sum under each sample's own weights, at the mean abilities."""
    model = weights.model
    strength = _strength(model, model["ability"], model["pipeline"].predict(X))
    return add_votes(softmax(strength, weights.temperature), cast)


def weight_draws(weights: Weights, merit: Merit, X: Any) -> np.ndarray:
    """Each sample's weights under each draw."""
    model = weights.model
    strength = _strength(model, merit.draws, model["pipeline"].predict(X))
    return softmax(strength, weights.temperature)


def _fit_item_model(evidence: Evidence) -> tuple[Pipeline, np.ndarray]:
    """A model of the item parameters by the features, and its out-of-bag guesses."""
    targets = item_estimates(evidence.merit.result)
    forest = ExtraTreesRegressor(
        min_samples_leaf=5,
        max_features=0.5,
        bootstrap=True,
        oob_score=True,
        n_jobs=evidence.n_jobs,
        random_state=evidence.seed,
    )
    model = Pipeline([("encoder", TableEncoder()), ("model", forest)])
    model.fit(evidence.votes.X, targets if targets.shape[1] > 1 else targets[:, 0])
    # Threads would add up the trees in an order that varies from call to call.
    return model, forest.set_params(n_jobs=None).oob_prediction_


def _strength(
    model: dict[str, Any], ability: np.ndarray, items: np.ndarray
) -> np.ndarray:
    """The log of each member's chance of being right, shaped (sample, ..., member)."""
    variant, useful = model["variant"], np.isfinite(model["ability"])
    chance = mean_response(variant, np.where(useful, ability, 0.0), items)
    return np.where(useful, np.log(np.maximum(chance, np.finfo(float).tiny)), -np.inf)

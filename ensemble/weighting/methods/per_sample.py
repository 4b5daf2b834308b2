"""Weights that follow each member's chance of being right on a new sample."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import xarray as xr
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.pipeline import Pipeline

from ensemble.pool.encoding import TableEncoder
from ensemble.votes.grades import part_of_sample
from ensemble.votes.voting import add_votes
from ensemble.weighting.merit import Merit
from ensemble.weighting.methods.base import Evidence, WeightMethod, Weights
from ensemble.weighting.softmax import softmax
from irt_models.model.results import estimates
from irt_models.model.variants import get_variant


def fit_item_model(
    result: xr.DataTree, X: Any, *, n_jobs: int | None, seed: int
) -> tuple[Pipeline, np.ndarray]:
    """Learn to predict the item parameters from the features of the items.

    Returns the model and its out-of-bag predictions, shaped (item, parameter).
    """
    fitted = estimates(result)
    names = get_variant(result.attrs["variant"]).item_parameters
    targets = np.column_stack([fitted[name] for name in names])
    forest = ExtraTreesRegressor(
        min_samples_leaf=5,
        max_features=0.5,
        bootstrap=True,
        oob_score=True,
        n_jobs=n_jobs,
        random_state=seed,
    )
    model = Pipeline([("encoder", TableEncoder()), ("model", forest)])
    model.fit(X, targets if len(names) > 1 else targets[:, 0])
    # Threads would add up the trees in an order that varies from call to call.
    return model, forest.set_params(n_jobs=None).oob_prediction_


def log_chance(variant: str, ability: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The log of each member's chance of being right, shaped (sample, ..., member).

    `ability` is (..., member), and `items` (sample, parameter) comes from the model
    of `fit_item_model`.
    """
    names = get_variant(variant).item_parameters
    columns = items.reshape(len(items), -1).T.reshape(
        -1, len(items), *[1] * ability.ndim
    )
    parameters = {**dict(zip(names, columns, strict=True)), "ability": ability}
    chance = get_variant(variant).family.mean(parameters)
    return np.log(np.maximum(chance, np.finfo(float).tiny))


def _learn(evidence: Evidence) -> Weights:
    """The weights by member are the average over the graded samples."""
    grades, merit = evidence.grades, evidence.merit
    model, items = fit_item_model(
        merit.result, grades.X, n_jobs=evidence.n_jobs, seed=evidence.seed
    )
    ability = merit.draws.mean(axis=0)
    strength, parts = _strength(merit, ability, items), part_of_sample(len(items))
    cross_fitted = np.empty_like(strength)
    for part, shift in enumerate(merit.shifts[: len(items)]):
        rows = parts == part
        cross_fitted[rows] = _strength(merit, ability + shift, items[rows])
    temperature = evidence.temperature_for(
        partial(softmax, cross_fitted), strength[:, merit.useful].std(axis=1).mean()
    )
    held_out = grades.shares(softmax(cross_fitted, temperature))
    by_member = softmax(strength, temperature).mean(axis=0)
    return Weights(by_member, temperature, model, held_out)


def _vote(
    weights: Weights, merit: Merit, votes: Iterable[np.ndarray], X: Any
) -> np.ndarray:
    return add_votes(_local_weights(weights, merit, merit.draws.mean(axis=0), X), votes)


def _vote_draws(
    weights: Weights, merit: Merit, votes: np.ndarray, X: Any
) -> np.ndarray:
    return _local_weights(weights, merit, merit.draws, X) @ votes


def _local_weights(
    weights: Weights, merit: Merit, ability: np.ndarray, X: Any
) -> np.ndarray:
    strength = _strength(merit, ability, weights.model.predict(X))
    return softmax(strength, weights.temperature)


def _strength(merit: Merit, ability: np.ndarray, items: np.ndarray) -> np.ndarray:
    variant, useful = merit.result.attrs["variant"], merit.useful
    strength = log_chance(variant, np.where(useful, ability, 0.0), items)
    return np.where(useful, strength, -np.inf)


PER_SAMPLE = WeightMethod(
    _learn, _vote, _vote_draws, needs_features=True, attribute="item_model_"
)

"""Weights that follow each member's chance of being right on a new sample."""

from typing import Any

import numpy as np
import xarray as xr
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.pipeline import Pipeline

from ensemble.pool.encoding import TableEncoder
from irt_models.likelihood import expected_response
from irt_models.results import estimates
from irt_models.variants import get_variant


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
    chance = expected_response(variant, parameters)
    return np.log(np.maximum(chance, np.finfo(float).tiny))

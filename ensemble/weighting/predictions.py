"""Weights and a pruned subset from saved predictions, with no estimator at all."""

from collections.abc import Mapping
from typing import Any

from ensemble.inputs import as_generator
from ensemble.pool.pools import MAX_SEED
from ensemble.votes.saved import grade_predictions
from ensemble.weighting.methods import WEIGHT_METHODS
from ensemble.weighting.settings import DEFAULT_VARIANT, Settings
from ensemble.weighting.weighing import Weighing, weigh
from irt_models.exceptions import check_choice


def weigh_predictions(
    predictions: Any,
    y: Any,
    *,
    classes: Any = None,
    mask: Any = None,
    variant: str = DEFAULT_VARIANT,
    priors: Any = None,
    sampler: str = "auto",
    fit_options: Mapping[str, Any] | None = None,
    temperature: float | str = "auto",
    weight_method: str = "posterior-mean",
    prune_to: int | str | None = None,
    pruning_options: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
    seed: int | None = None,
) -> Weighing:
    """Weigh, and perhaps prune, models of any kind from what they predicted.

    Parameters
    ----------
    predictions : array-like of shape (sample, member), or dict
        Labels of any type, such as a DataFrame with a column for each model. Or class
        probabilities: a dict from each model's name to an array (sample, class), or one
        array (sample, member, class). The models must not have been trained on these
        samples.
    y : array-like of shape (sample,)
        The true labels, matched to the rows by index if both have one.
    classes : array-like of shape (class,), optional
        The label of each column of probabilities. By default the sorted labels of `y`.
        Columns that are named after the classes are matched by name.
    mask : array-like of bool, shape (sample, member), optional
        True where a prediction counts. Other cells may hold anything.
    variant, priors, sampler, fit_options, temperature, prune_to, pruning_options
        As for `IRTEnsembleClassifier`. The temperature is chosen for a hard vote of
        labels, or for a soft vote of probabilities.
    weight_method : {"posterior-mean", "plug-in"}, default "posterior-mean"
        The `method` of `vote_weights`.
    n_jobs : int, optional
        The number of chains to run side by side.
    seed : int, optional
        Seeds the sampler.

    Returns
    -------
    Weighing
        ``weights``, a Series with every model (zero if pruned away) that
        `weighted_vote` takes; ``temperature``; ``result``, the IRT fit of the models
        kept; ``distinguishable``; and after pruning ``selection``, with ``selected``,
        ``order`` and ``curve``.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=200)
    >>> error_rates = {"small": 0.4, "medium": 0.3, "large": 0.05}
    >>> table = pd.DataFrame(
    ...     {name: y ^ (rng.random(200) < rate) for name, rate in error_rates.items()}
    ... )
    >>> weigh_predictions(table, y, seed=0).weights.idxmax()
    'large'
    """
    served = [name for name, row in WEIGHT_METHODS.items() if not row.needs_features]
    check_choice("weight_method", weight_method, served)
    settings = Settings(
        variant=variant,
        priors=priors,
        sampler=sampler,
        fit_options=fit_options,
        voting="soft",  # labels are votes that are hard already
        temperature=temperature,
        weight_method=weight_method,
        prune_to=prune_to,
        pruning_options=pruning_options,
        n_jobs=n_jobs,
    )
    grades = grade_predictions(predictions, y, classes, mask)
    return weigh(grades, settings, int(as_generator(seed).integers(MAX_SEED)))

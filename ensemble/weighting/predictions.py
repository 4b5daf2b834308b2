"""Weights and a pruned subset from saved predictions, with no estimator at all."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ensemble.inputs import as_generator, as_labels, sample_names
from ensemble.pool.members import label_positions
from ensemble.pool.pools import MAX_SEED
from ensemble.votes.ballots import member_names, read_ballots, renumber_within_rows
from ensemble.votes.grades import Grades
from ensemble.weighting.methods import WEIGHT_METHODS
from ensemble.weighting.settings import DEFAULT_VARIANT, Settings
from ensemble.weighting.weighing import Weighing, weigh
from irt_models.exceptions import check_choice, name_some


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
        The true labels, in the order of the rows.
    classes : array-like of shape (class,), optional
        The label of each column of probabilities. By default the sorted labels of `y`.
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
    if isinstance(predictions, Mapping) or np.ndim(predictions) == 3:
        grades = _grade_probabilities(predictions, y, classes, mask)
    else:
        grades = _grade_labels(predictions, y, mask)
    if grades.members.has_duplicates:
        twice = grades.members[grades.members.duplicated()]
        raise ValueError(
            f"predictions names {name_some(twice)} twice; give each model its own name."
        )
    return weigh(grades, settings, int(as_generator(seed).integers(MAX_SEED)))


def _grade_labels(predictions: Any, y: Any, mask: Any) -> Grades:
    if y is None:
        raise ValueError("y is None; pass the true label of each sample.")
    ballots = read_ballots(predictions, y, mask)
    # Numbered within each sample, free-text answers need no more slots than members.
    slots = renumber_within_rows(np.column_stack([ballots.codes, ballots.truth]))
    codes, truth = slots[:, :-1], slots[:, -1]
    names = member_names(predictions)
    return Grades(
        codes[..., None] == np.arange(int(slots.max()) + 1),
        truth,
        codes >= 0,
        codes >= 0,
        sample_names(predictions, len(truth)),
        pd.RangeIndex(codes.shape[1]) if names is None else names,
    )


def _grade_probabilities(predictions: Any, y: Any, classes: Any, mask: Any) -> Grades:
    if isinstance(predictions, Mapping):
        names = pd.Index(list(predictions))
        shapes = {np.shape(table) for table in predictions.values()}
        if len(shapes) != 1 or len(min(shapes)) != 2:
            raise ValueError(
                f"The models' predictions have shapes {sorted(shapes)}; pass each "
                "one's probabilities as (sample, class), or labels as one DataFrame."
            )
        votes = np.stack(list(predictions.values()), axis=1).astype(float)
    else:
        votes = np.asarray(predictions, dtype=float)
        names = pd.RangeIndex(votes.shape[1])
        if hasattr(predictions, "dims"):
            names = predictions.get_index(predictions.dims[1])

    y = as_labels(y, len(votes))
    classes = np.unique(y) if classes is None else np.asarray(classes)
    if len(classes) != votes.shape[2] or len(set(classes)) != len(classes):
        raise ValueError(
            f"There are {votes.shape[2]} columns of probabilities for the classes "
            f"{name_some(classes)}; pass classes= with the label of each column."
        )
    # The table of favoured classes goes through the same checks as one of labels.
    favoured = pd.DataFrame(votes.argmax(axis=2), columns=names)
    counted = read_ballots(favoured, mask=mask).codes >= 0
    votes = np.where(counted[..., None], votes, 0.0)
    valid = (votes >= 0).all(axis=2) & (np.abs(votes.sum(axis=2) - 1) < 0.02)
    if (invalid := counted & ~valid).any():
        row, member = np.argwhere(invalid)[0]
        raise ValueError(
            f"Model {names[member]!r} gives {votes[row, member].tolist()} in row "
            f"{row}; pass probabilities that sum to one (apply a softmax to logits)."
        )
    truth = label_positions(y, classes)
    return Grades(votes, truth, counted, counted, pd.RangeIndex(len(y)), names)

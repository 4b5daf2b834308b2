"""Weights and a pruned subset from saved predictions, with no estimator at all."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ensemble.data.labels import sample_names
from ensemble.data.sample_weights import relative
from ensemble.data.seeds import MAX_SEED, as_generator
from ensemble.votes.ballots import as_votes, lacks_labels, long_columns, read_ballots
from ensemble.votes.metric import wilson_interval
from ensemble.votes.reading import distinct, plain_labels, read_votes
from ensemble.votes.scorers import asked_by_scorer
from ensemble.votes.votes import Votes
from ensemble.weighting.learning import weigh
from ensemble.weighting.methods import WEIGHT_METHODS
from ensemble.weighting.settings import DEFAULT_VARIANT, Settings
from ensemble.weighting.unlabelled import LEAST_FILLED, weigh_panel
from ensemble.weighting.weighing import Weighing
from ensemble.weighting.weights import check_linked
from irt_models.exceptions import check_choice

# More labels than this, or than half the samples, are answers rather than classes.
MOST_CLASSES = 1_000
MOST_CELLS = 200_000_000


def weigh_predictions(
    predictions: Any,
    y: Any = None,
    *,
    classes: Any = None,
    mask: Any = None,
    variant: str = DEFAULT_VARIANT,
    priors: Any = None,
    sampler: str = "auto",
    fit_options: Mapping[str, Any] | None = None,
    temperature: float | str = "auto",
    weight_method: str = "auto",
    prune_to: int | str | None = None,
    pruning_options: Mapping[str, Any] | None = None,
    n_jobs: int | None = None,
    seed: int | None = None,
    scoring: Any = None,
    class_weight: Any = None,
    calibrate: bool | str = "auto",
    sample_weight: Any = None,
) -> Weighing:
    """Weigh, and perhaps prune, models of any kind from what they predicted.

    Parameters
    ----------
    predictions : array-like of shape (sample, member), or dict
        Labels of any type, as a DataFrame or dict with a column for each model. Or
        class probabilities: a dict from each model's name to an array (sample, class),
        or one array (sample, member, class). The models must not have been trained on
        these samples. An empty cell is no vote, and neither right nor wrong. Or a long
        table, with a row for each vote and the columns ``item``, ``voter`` and
        ``label``.
    y : array-like of shape (sample,), optional
        The true labels, matched to the rows by index if both have one; for a long
        table, a Series or dict by item. If some or all are missing, the true class is
        a latent variable, and members are judged by their agreement as well. That
        cannot show mistakes that they share. It takes `sampler` ``"auto"`` or
        ``"nuts"``, and none of the other arguments that choose a model or a vote.
    classes : array-like of shape (class,), optional
        The label of each column of probabilities. By default the sorted labels of `y`.
        Columns that are named after the classes are matched by name.
    mask : array-like of bool, shape (sample, member), optional
        True where a prediction counts. Other cells may hold anything.
    variant, priors, sampler, fit_options, temperature, prune_to, pruning_options
        As for `IRTEnsembleClassifier`. The temperature is chosen for a hard vote of
        labels, or for a soft vote of probabilities.
    weight_method : {"auto", "posterior-mean", "plug-in", "stacked"}, default "auto"
        The `method` of `vote_weights`, or weights by model and class. ``"auto"``
        reports the posterior-mean weights, and votes by them unless the stacked vote
        is clearly better on held-out samples, or a `temperature` is given.
    n_jobs : int, optional
        The number of chains to run side by side.
    seed : int, optional
        Seeds the sampler.
    scoring, class_weight, calibrate
        As for `IRTEnsembleClassifier`.
    sample_weight : array-like of shape (sample,), optional
        How much each sample counts. One of weight zero is left out.

    Returns
    -------
    Weighing
        Its ``predict`` and ``predict_proba`` vote on new predictions. It holds
        ``weights``, a Series with every model (zero if pruned away); ``accuracy``;
        ``temperature``; ``result``, the fit of the models kept; ``distinguishable``;
        and after pruning ``selection``, with ``selected``, ``order`` and ``curve``.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=200)
    >>> error_rates = {"small": 0.4, "medium": 0.3, "large": 0.05}
    >>> table = pd.DataFrame(
    ...     {name: y ^ (rng.random(200) < rate) for name, rate in error_rates.items()}
    ... )
    >>> weighing = weigh_predictions(table, y, seed=0)
    >>> weighing.weights.idxmax()
    'large'
    >>> new = pd.DataFrame({"large": [1, None], "medium": [0, 0], "small": [0, 0]})
    >>> weighing.predict(new).tolist()
    [1, 0]

    Without labels, three or more voters show by their agreement who is right:

    >>> weigh_predictions(table, seed=0).accuracy["accuracy"].round(1).idxmin()
    'small'
    """
    served = [name for name, row in WEIGHT_METHODS.items() if not row.needs_features]
    check_choice("weight_method", weight_method, ["auto", *served])
    seed = int(as_generator(seed).integers(MAX_SEED))
    settings = Settings(
        variant=variant,
        priors=priors,
        sampler=sampler,
        fit_options=fit_options,
        voting="hard",
        temperature=temperature,
        weight_method="posterior-mean" if weight_method == "auto" else weight_method,
        prune_to=prune_to,
        pruning_options=pruning_options,
        n_jobs=n_jobs,
        scoring=scoring,
        class_weight=class_weight,
        calibrate=calibrate,
    )
    if long_columns(predictions) or lacks_labels(predictions, y):
        ballots = read_ballots(predictions, y, classes, mask)
        size = len(ballots.items), len(ballots.voters)
        is_sparse = len(ballots.item) < LEAST_FILLED * size[0] * size[1]
        if is_sparse or (ballots.truth < 0).any():
            _refuse_choices(
                variant=variant != DEFAULT_VARIANT,
                priors=priors is not None,
                temperature=temperature != "auto",
                weight_method=weight_method != "auto",
                prune_to=prune_to is not None,
                scoring=scoring is not None,
                class_weight=class_weight is not None,
                calibrate=calibrate != "auto",
                sample_weight=sample_weight is not None,
            )
            free = len(ballots.classes) > _most_classes(size[0], len(ballots.item))
            return weigh_panel(ballots, settings, seed, free)
        votes = as_votes(ballots, *map(np.arange, size))
        cells = pd.DataFrame(votes.classes[votes.codes], votes.samples, votes.members)
        predictions, y, mask = cells, votes.classes[votes.truth], votes.given

    votes = grade_predictions(predictions, y, classes, mask, sample_weight)
    are_labels = votes.probabilities is None
    settings = settings if are_labels else replace(settings, voting="soft")
    if not votes.free:
        asked = asked_by_scorer(scoring, {"sample_weight": votes.weights})
        votes, labels = replace(votes, asked=asked), votes.classes[votes.truth]
        settings.check_labels(labels, None, asked, soft=not are_labels)
    elif scoring is not None or class_weight is not None:
        raise ValueError(
            "The predictions hold too many different answers to be classes, so only "
            "right and wrong can count; leave scoring and class_weight out."
        )
    tries_stack = weight_method == "auto" and temperature == "auto"
    weighing = weigh(votes, settings, seed, tries_stack=tries_stack)
    check_linked(weighing.result)
    return replace(weighing, accuracy=_counted_accuracy(votes))


def _refuse_choices(**is_chosen: bool) -> None:
    for name in filter(is_chosen.get, is_chosen):
        raise ValueError(
            f"{name} needs a true label for every sample, and a wide table; leave it "
            "out, or pass only the labelled samples, with a column for each model."
        )


def _counted_accuracy(votes: Votes) -> pd.DataFrame:
    n = pd.Series(votes.given.sum(axis=0), votes.members)
    share = (votes.codes == votes.truth[:, None]).sum(axis=0) / n
    lower, upper = wilson_interval(share, n)
    return pd.DataFrame({"accuracy": share, "lower": lower, "upper": upper})


def grade_predictions(
    predictions: Any,
    y: Any,
    classes: Any = None,
    mask: Any = None,
    sample_weight: Any = None,
) -> Votes:
    """Read the arguments of `weigh_predictions`, less the samples of weight zero."""
    votes = read_votes(
        predictions, y, classes=classes, mask=mask, sample_weight=sample_weight
    )
    codes, names, n_samples = votes.codes, distinct(votes.members), len(votes.truth)
    votes = replace(votes, samples=sample_names(votes.samples.to_series(), n_samples))
    if votes.probabilities is None:
        target = getattr(y, "name", None)
        if target in names and (codes[:, names.get_loc(target)] == votes.truth).all():
            raise ValueError(f"Column {target!r} of predictions is y itself; drop it.")
        votes = _as_classes_or_answers(votes)
    if votes.weights is None:
        return votes
    votes = votes.of_samples(np.flatnonzero(votes.weights))
    return replace(votes, weights=relative(votes.weights))


def _most_classes(n_samples: int, n_cells: int) -> int:
    return max(min(MOST_CLASSES, max(n_samples // 2, 20), MOST_CELLS // n_cells), 2)


def _as_classes_or_answers(votes: Votes) -> Votes:
    """Too many labels are free answers, of which only right and wrong count."""
    n_samples, n_true = len(votes.truth), len(np.unique(votes.truth))
    most = _most_classes(n_samples, votes.codes.size)
    if len(votes.classes) <= most:
        return replace(votes, classes=plain_labels(votes.classes))
    if n_true <= min(most, n_samples / 5):
        n_labels = pd.DataFrame(votes.codes, columns=votes.members).nunique()
        if n_labels.max() == n_samples:
            raise ValueError(
                f"y has {n_true} classes, but column {n_labels.idxmax()!r} of "
                "predictions differs in every row, so it names none of them; drop it."
            )
    return votes.by_row()

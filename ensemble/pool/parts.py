"""Look inside a member: which parts split the data, and which can ask for weights."""

from collections.abc import Iterator, Mapping
from copy import copy
from inspect import signature
from typing import Any

from sklearn import config_context
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRouter, get_routing_for_object

from ensemble.votes.scorers import takes_weights

# Settings that hold rows out, with those of CatBoost, Keras and skorch.
_HOLDING_OUT = ("oob_score", "eval_fraction", "validation_split", "train_split")
# Of these the first that an estimator has says whether it stops early.
_STOPPING = ("early_stopping", "n_iter_no_change", "validation_fraction")
# Past this many rows scikit-learn's early_stopping="auto" is on.
_ROWS_TO_STOP_UNASKED = 10_000
_SCORE_NAMES: dict[Any, str] = {
    ClassifierMixin.score: "accuracy",
    RegressorMixin.score: "r2",
}


def all_parts(member: Any) -> Iterator[Any]:
    """The member and the estimators in it, at any depth, that are yet to be fitted."""
    if not isinstance(member, FrozenEstimator):
        yield member
        for part in _estimators(_settings(member)):
            yield from all_parts(part)


def classifiers_in(member: Any) -> list[Any]:
    """The classifiers that a member wraps, those in a search's grid too."""
    if isinstance(member, Pipeline):
        return [member.steps[-1][1]]
    return [part for part in _estimators(_settings(member)) if _predicts(part)]


def splitting_part(member: Any, n_rows: int) -> str | None:
    """The class of the first part that its settings show to hold rows out, if any."""
    for part in all_parts(member):
        settings = _settings(part)
        stops = next((settings[name] for name in _STOPPING if name in settings), False)
        if (
            not _is(settings.get("cv", "prefit"), "prefit")
            or (n_rows > _ROWS_TO_STOP_UNASKED if _is(stops, "auto") else stops)
            or settings.get("probability") is True
            or any(settings.get(name) for name in _HOLDING_OUT)
            or any(hasattr(value, "get_n_splits") for value in settings.values())
        ):
            return type(part).__name__
    return None


def can_ask_for_weights(member: Any) -> bool:
    """Whether metadata routing can bring weights to each classifier and scorer."""
    if isinstance(member, FrozenEstimator):
        return True
    try:
        routing = get_routing_for_object(member)
    except (NotImplementedError, RecursionError):  # AdaBoost; RidgeClassifierCV
        return False
    if not (classifiers := classifiers_in(member)):
        return _can_request(member, "fit")
    return (
        isinstance(routing, MetadataRouter)
        and all(map(can_ask_for_weights, classifiers))
        and all(map(_can_be_weighted, _scorers(member).values()))
    )


def ask_for_weights(member: Any, wanted: bool = True) -> None:
    """Have the classifiers and their scorers request weights, and transformers not."""
    if isinstance(member, FrozenEstimator):
        return
    with config_context(enable_metadata_routing=True):
        for method in ("fit", "score"):
            if _can_request(member, method):
                getattr(member, f"set_{method}_request")(sample_weight=wanted)
        scorers = {
            name: copy(scorer).set_score_request(sample_weight=wanted)
            for name, scorer in _scorers(member).items()
            if _can_be_weighted(scorer)
        }
    if scorers:
        member.set_params(scoring=scorers.get(None, scorers))
    classifiers = classifiers_in(member)
    for part in _estimators(_settings(member)):
        ask_for_weights(part, wanted and any(part is c for c in classifiers))


def _settings(member: Any) -> dict[str, Any]:
    is_open = hasattr(member, "get_params") and not isinstance(member, FrozenEstimator)
    return member.get_params(deep=False) if is_open else {}


def _estimators(value: Any) -> list[Any]:
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [part for entry in value for part in _estimators(entry)]
    return [value] if hasattr(type(value), "fit") else []


def _predicts(part: Any) -> bool:
    if isinstance(part, Pipeline):  # whose last step a search may have yet to fill
        return all(map(_predicts, _estimators(part.steps[-1])))
    return hasattr(type(part), "predict")


def _scorers(member: Any) -> dict[str | None, Any]:
    """The scorers of a search or the like by name; a lone one is under None."""
    scoring = _settings(member).get("scoring", {})
    if scoring is None or _is(scoring, "warn"):  # scikit-learn's word for a default
        scoring = _default_scoring(member)
    if isinstance(scoring, list | tuple | set):
        scoring = {name: name for name in scoring}
    named = scoring if isinstance(scoring, Mapping) else {None: scoring}
    # Other words, such as boosting's "loss", are the estimator's own.
    return {
        name: get_scorer(scorer)
        for name, scorer in named.items()
        if callable(scorer) or scorer in get_scorer_names()
    }


def _default_scoring(member: Any) -> str | None:
    """The name of the score that a search or the like uses unasked, if it has one.

    Routing does not reach the `score` method of every wrapper, as it does a scorer.
    """
    if isinstance(member, LogisticRegressionCV):
        return "accuracy"
    names = set()
    for part in classifiers_in(member):
        while isinstance(part, Pipeline):
            part = part.steps[-1][1]
        names.add(_SCORE_NAMES.get(getattr(type(part), "score", None)))
    return names.pop() if len(names) == 1 else None


def _can_be_weighted(scorer: Any) -> bool:
    return hasattr(scorer, "set_score_request") and takes_weights(scorer)


def _can_request(part: Any, method: str) -> bool:
    setter = getattr(part, f"set_{method}_request", None)
    return setter is not None and "sample_weight" in signature(setter).parameters


def _is(value: Any, word: str) -> bool:
    return isinstance(value, str) and value == word

"""Ask a scikit-learn scorer about a vote that has already been counted."""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from ensemble.data.sample_weights import resampled_rows
from ensemble.threads import hide_warnings
from irt_models.io import listing

Scorer = Callable[..., float]


class _Labels(ClassifierMixin, BaseEstimator):
    """Stands in for a classifier whose class `shares` for the rows of `X` are known."""

    def __init__(
        self, X: Any, shares: np.ndarray, labels: np.ndarray, seen: Any
    ) -> None:
        self.X = X
        self.shares = shares
        self.labels = labels
        self.seen = seen
        self.classes_ = labels[seen]

    def predict(self, X: Any) -> np.ndarray:
        return self.labels[self._shares_of(X).argmax(axis=1)]

    def _shares_of(self, X: Any) -> np.ndarray:
        """A scorer may ask about some of the rows, or in another order."""
        if X is self.X:
            return self.shares
        for by_index in (True, False):
            known, asked = (_row_keys(rows, by_index) for rows in (self.X, X))
            if known.equals(asked):
                return self.shares
            first = ~known.duplicated()
            if ((found := known[first].get_indexer(asked)) >= 0).all():
                return self.shares[first][found]
        raise ValueError(
            "it predicts other rows than those of its X, and only those have held-out "
            "votes."
        )


def _row_keys(X: Any, by_index: bool) -> pd.Index:
    table = pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
    return pd.Index(
        pd.util.hash_pandas_object(table, index=by_index and hasattr(X, "iloc"))
    )


class _Probabilities(_Labels):
    def predict_proba(self, X: Any) -> np.ndarray:
        # Scorers refuse a column for a class that none of the rows has.
        shares = np.maximum(self._shares_of(X)[:, self.seen], 1e-30, dtype=float)
        return shares / shares.sum(axis=1, keepdims=True)


def as_scorer(scoring: Any) -> Scorer | None:
    """Look a scorer up by name, or check that it is one."""
    if isinstance(scoring, str):
        if scoring not in (names := get_scorer_names()):
            near = get_close_matches(scoring, names, cutoff=0.3)
            raise ValueError(
                f"Unknown scoring {scoring!r}; choose one of "
                f"sklearn.metrics.get_scorer_names(), such as "
                f"{listing(near or ['balanced_accuracy'])}."
            )
    elif scoring is not None and not callable(scoring):
        raise ValueError(
            f"scoring is {scoring!r}; pass the name of one scorer, or a function of "
            "(estimator, X, y)."
        )
    return get_scorer(scoring)


def with_scorer(router: MetadataRouter, scoring: Any) -> MetadataRouter:
    """Have `fit` route to the scorer, as that of a search does."""
    fit_to_score = MethodMapping().add(caller="fit", callee="score")
    return router.add(scorer=as_scorer(scoring), method_mapping=fit_to_score)


def asked_by_scorer(scoring: Any, metadata: Mapping[str, Any]) -> dict[str, Any] | None:
    """What the scorer requests; None if routing is off or it is a bare function."""
    can_ask = hasattr(as_scorer(scoring), "get_metadata_routing")
    if not (can_ask and get_config()["enable_metadata_routing"]):
        return None
    router = with_scorer(MetadataRouter(owner="the ensemble"), scoring)
    return dict(router.route_params(caller="fit", params=metadata)["scorer"]["score"])


def call_scorer(
    scorer: Scorer,
    shares: np.ndarray,
    classes: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray | None,
    X: Any,
    asked: Mapping[str, Any] | None = None,
    stand_in: type[_Labels] = _Probabilities,
) -> float:
    """Score `shares` (sample, class) against `truth`, the positions in `classes`.

    A scorer that has `asked` for its metadata gets those in place of the `weights`.
    """
    options: dict[str, Any] = {}
    if asked is not None:
        options.update(asked)
    elif weights is not None and takes_weights(scorer):
        options["sample_weight"] = weights
    elif weights is not None:
        rows = resampled_rows(weights)
        shares, truth = shares[rows], truth[rows]
        X = None if X is None else _safe_indexing(X, rows)
    if len(seen := np.unique(truth)) < 2:
        seen = np.arange(len(classes))
    labels = np.array(classes.tolist()) if classes.dtype == object else classes
    X = shares if X is None else X
    voted = stand_in(X, shares, labels, seen)
    # A poor candidate makes precision undefined, say, which is the search's business.
    with hide_warnings(UserWarning):
        return float(scorer(voted, X, labels[truth], **options))


def check_scorer(
    scoring: Any,
    classes: np.ndarray,
    truth: np.ndarray,
    X: Any,
    asked: Mapping[str, Any] | None,
    *,
    soft: bool,
) -> None:
    """Try the scorer on a perfect vote; `soft` says that probabilities exist."""
    if (scorer := as_scorer(scoring)) is None:
        return
    perfect = (truth[:, None] == np.arange(len(classes))).astype(float)
    try:
        call_scorer(scorer, perfect, classes, truth, None, X, asked)
    except (AttributeError, TypeError, ValueError) as error:
        reason = str(error).replace(_Probabilities.__name__, "The ensemble")
        raise ValueError(
            f"scoring={scoring!r} cannot score the classes {listing(classes)}: "
            f"{reason} Pass a scorer that suits them, such as 'f1_macro', or one from "
            "make_scorer with pos_label=."
        ) from error
    try:
        if not soft:
            call_scorer(scorer, perfect, classes, truth, None, X, asked, _Labels)
    except AttributeError as error:
        raise ValueError(
            f"scoring={scoring!r} needs probabilities, and no member gives any; add "
            "one that does, or pass a scorer of labels such as 'balanced_accuracy'."
        ) from error


def takes_weights(scorer: Scorer) -> bool:
    """Whether the scorer has a use for `sample_weight`."""
    # A scorer from make_scorer passes them on to a metric, which may not take them.
    return (
        "sample_weight" in signature(getattr(scorer, "_score_func", scorer)).parameters
    )

"""Hand sample weights and other metadata to the members that take them.

A member that takes no weights gets its rows repeated, unless it splits its data: the
copies of a row would then fall on both sides, and reward memorising.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sklearn
from sklearn import config_context
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.validation import has_fit_parameter

from ensemble.data.labelled import rows_of_params
from ensemble.data.sample_weights import resampled_rows
from ensemble.pool.parts import (
    all_parts,
    ask_for_weights,
    can_ask_for_weights,
    classifiers_in,
    splitting_part,
)

Routed = Mapping[str, Any] | None
"""What a member asked for, or None if metadata routing is off."""

_SEARCHES = (GridSearchCV, RandomizedSearchCV)
# Even without routing these hand `sample_weight` to the classifiers in them.
_FORWARDERS = (*_SEARCHES, CalibratedClassifierCV, StackingClassifier, VotingClassifier)
# Before 1.7 a search weighs its scores only under routing.
_SEARCHES_NEED_ROUTING = sklearn.__version__.startswith("1.6.")


def check_bags(member: Any, n_rows: int, routed: Routed) -> None:
    """Refuse a member in which a bag would itself repeat rows for one that splits."""
    for bag in all_parts(member):
        if (
            isinstance(bag, BaggingClassifier)
            and bag.bootstrap
            and (part := splitting_part(bag.estimator, n_rows))
            and not has_fit_parameter(bag.estimator, "sample_weight")
            and not _follows_requests(bag.estimator, routed)
        ):
            raise ValueError(
                "Its BaggingClassifier repeats rows, which would leak across the "
                f"splits of its {part}. Pass the bag itself as the pool, or set "
                "bootstrap=False and max_samples=0.6."
            )


def repeated_for(
    member: Any, X: Any, y: np.ndarray, weights: np.ndarray | None, routed: Routed
) -> tuple[Any, np.ndarray, np.ndarray | None, Routed]:
    """The same arguments, or with repeated rows in place of the weights."""
    if (
        weights is None
        or can_be_weighted(member, routed)
        or splitting_part(member, len(y))
    ):
        return X, y, weights, routed
    rows = resampled_rows(weights)
    if routed is not None:
        routed = rows_of_params(routed, rows, len(y))
        if "sample_weight" in routed:  # for an earlier step, not to count it twice
            routed["sample_weight"] = np.ones(len(rows))
    return _safe_indexing(X, rows), y[rows], None, routed


def fit_weighted(
    member: Any, X: Any, y: np.ndarray, weights: np.ndarray | None, routed: Routed
) -> Any:
    """Fit `member` itself, on the rows as they are."""
    if weights is None or _follows_requests(member, routed):
        return member.fit(X, y, **(routed or {}))
    if not can_be_weighted(member, routed):
        raise ValueError(
            f"The weights cannot reach all of this {type(member).__name__}, and "
            f"repeated rows would leak across the splits of its "
            f"{splitting_part(member, len(y))}. Use classifiers and scorers that take "
            "sample_weight, or pass it fitted, in a FrozenEstimator. To weigh only the "
            "parts that ask, call sklearn.set_config(enable_metadata_routing=True)."
        )
    if routed is not None:
        return member.fit(X, y, **{**routed, "sample_weight": weights})
    name = _weights_argument(member)
    is_search = any(isinstance(part, _SEARCHES) for part in all_parts(member))
    prefers_routing = name is None or (_SEARCHES_NEED_ROUTING and is_search)
    if by_routing := prefers_routing and can_ask_for_weights(member):
        ask_for_weights(member)
        name = None
    with config_context(enable_metadata_routing=by_routing):
        return member.fit(X, y, **{name or "sample_weight": weights})


def can_be_weighted(member: Any, routed: Routed) -> bool:
    """Whether the member can be given the weights, or has declined them."""
    if routed is None:
        return _weights_argument(member) is not None or can_ask_for_weights(member)
    # One from another library may take them and know nothing of routing.
    is_direct = has_fit_parameter(member, "sample_weight")
    return is_direct or _follows_requests(member, routed)


def _follows_requests(member: Any, routed: Routed) -> bool:
    """Whether routing has given a classifier the weights, or it has declined them."""
    if routed is None:
        return False
    # A search whose scorer alone takes them does as it would outside the pool.
    if hasattr(member, "scoring") and "sample_weight" in routed:
        return True
    if has_fit_parameter(member, "sample_weight"):
        return hasattr(member, "set_fit_request")
    return any(_follows_requests(part, routed) for part in classifiers_in(member))


def _weights_argument(member: Any) -> str | None:
    """The argument of `fit` by which weights reach every classifier without routing."""
    if isinstance(member, Pipeline):
        step, last = member.steps[-1]
        name = _weights_argument(last)
        return name and f"{step}__{name}"
    if isinstance(member, _FORWARDERS):
        takes = all(map(_takes_directly, classifiers_in(member)))
        return "sample_weight" if takes else None
    return "sample_weight" if _takes_directly(member) else None


def _takes_directly(part: Any) -> bool:
    takes = has_fit_parameter(part, "sample_weight")
    return isinstance(part, FrozenEstimator) or (
        takes and not isinstance(part, _FORWARDERS)
    )

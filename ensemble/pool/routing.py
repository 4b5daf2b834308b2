"""Hand sample weights and other metadata to the members that take them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from ensemble.data.labelled import rows_of_params
from ensemble.data.sample_weights import resampled_rows


def with_weights(
    member: Any,
    X: Any,
    y: np.ndarray,
    weights: np.ndarray | None,
    routed: Mapping[str, Any] | None,
) -> tuple[Any, np.ndarray, dict[str, Any]]:
    """The arguments of the member's `fit`; resampled if it cannot take the weights.

    `routed` is what the member asked for, or None if metadata routing is off.
    """
    params, classifier, prefix = dict(routed or {}), member, ""
    while isinstance(classifier, Pipeline):
        name, classifier = classifier.steps[-1]
        prefix += f"{name}__"
    if weights is None or (routed is not None and _states_its_wish(classifier)):
        return X, y, params
    # With routing on, a pipeline no longer takes arguments by the name of a step.
    can_pass = routed is None or not prefix
    if can_pass and has_fit_parameter(classifier, "sample_weight"):
        return X, y, params | {f"{prefix}sample_weight": weights}
    rows = resampled_rows(weights)
    if "sample_weight" in params:  # for an earlier step, which must not count it twice
        params["sample_weight"] = np.ones(len(y))
    return _safe_indexing(X, rows), y[rows], rows_of_params(params, rows, len(y))


def _states_its_wish(classifier: Any) -> bool:
    """Whether routing has given it the weights, or it has declined them."""
    if has_fit_parameter(classifier, "sample_weight"):
        return hasattr(classifier, "set_fit_request")
    return bool(get_routing_for_object(classifier).consumes("fit", ["sample_weight"]))

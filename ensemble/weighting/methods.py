"""The table of weight methods."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ensemble.weighting import constant, per_sample, stacked
from ensemble.weighting.evidence import Evidence, Weights
from ensemble.weighting.merit import Merit


@dataclass(frozen=True)
class WeightMethod:
    """A way from graded votes to weights, and from weights to a vote.

    Attributes
    ----------
    learn : function of (evidence)
    vote : function of (weights, cast, X)
        The total for each class, shaped (sample, class). `cast` yields each member's
        (sample, class) in turn, with zeros where it gives no answer.
    weight_draws : function of (weights, merit, X), optional
        The weights under each draw of the merit, shaped ([sample,] draw, member).
    needs_features : bool
        Whether the weights depend on the sample's features `X`.
    """

    learn: Callable[[Evidence], Weights]
    vote: Callable[[Weights, Iterable[np.ndarray], Any], np.ndarray]
    weight_draws: Callable[[Weights, Merit, Any], np.ndarray] | None = None
    needs_features: bool = False


WEIGHT_METHODS = {
    "posterior-mean": WeightMethod(
        partial(constant.learn, "posterior-mean"), constant.vote, constant.weight_draws
    ),
    "plug-in": WeightMethod(
        partial(constant.learn, "plug-in"), constant.vote, constant.weight_draws
    ),
    "per-sample": WeightMethod(
        per_sample.learn, per_sample.vote, per_sample.weight_draws, needs_features=True
    ),
    "stacked": WeightMethod(stacked.learn, stacked.vote),
}

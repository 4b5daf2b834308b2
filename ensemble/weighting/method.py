"""What a weight method is given, and what it has to provide."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ensemble.votes.grades import Grades


@dataclass(frozen=True, eq=False)
class Evidence:
    """The graded votes as they will be cast, and the IRT fit of them.

    `temperature` is None if the method is to choose one. `X` holds the features of
    the graded samples, for a method that needs them.
    """

    grades: Grades
    result: xr.DataTree
    temperature: float | None
    seed: int
    n_jobs: int | None = None
    X: Any = None


class Weights(NamedTuple):
    """A weight for each member, and any `model` that the vote needs besides."""

    by_member: np.ndarray
    temperature: float
    model: Any = None


@dataclass(frozen=True)
class WeightMethod:
    """A way from graded votes to weights, and from weights to a vote.

    Attributes
    ----------
    learn : function of (evidence)
    vote : function of (weights, result, votes, X)
        The total for each class, shaped (sample, class). `votes` yields each member's
        (sample, class) in turn.
    vote_draws : function of (weights, result, votes, X)
        The same under each posterior draw, shaped (sample, draw, class). Here `votes`
        is an array (sample, member, class).
    needs_features : bool
        Whether the weights depend on the sample. `X` is otherwise None.
    attribute : str, optional
        The fitted attribute in which an estimator keeps `Weights.model`.
    """

    learn: Callable[[Evidence], Weights]
    vote: Callable[[Weights, xr.DataTree, Iterable[np.ndarray], Any], np.ndarray]
    vote_draws: Callable[[Weights, xr.DataTree, np.ndarray, Any], np.ndarray]
    needs_features: bool = False
    attribute: str | None = None

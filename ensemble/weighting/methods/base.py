"""What a weight method is given, and what it has to provide."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ensemble.votes.grades import Grades
from ensemble.votes.metric import Metric
from ensemble.weighting.abilities import tells_apart
from ensemble.weighting.merit import Merit
from ensemble.weighting.temperature import WeightsAt, choose_temperature


@dataclass(frozen=True, eq=False)
class Evidence:
    """The graded votes as they will be cast, and the members' merit by them.

    `temperature` is None if the method is to choose one. `calibrated` says that
    calibration will be tried on its vote.
    """

    grades: Grades
    merit: Merit
    metric: Metric
    temperature: float | None
    seed: int
    n_jobs: int | None = None
    calibrated: bool = False

    def temperature_for(self, weights_at: WeightsAt, spread: float) -> float:
        """The temperature that was asked for, or else the best one."""
        if self.temperature is not None:
            return self.temperature
        draws = self.merit.draws[:, self.merit.useful]
        # Alike by construction, or for all that the samples show.
        alike = self.grades.bagged or tells_apart(draws) is False
        return choose_temperature(
            self.grades,
            weights_at,
            spread,
            cautious=alike,
            metric=self.metric,
            calibrated=self.calibrated,
        )


class Weights(NamedTuple):
    """A weight for each member, and any `model` that the vote needs besides.

    `held_out` is the vote on the graded samples, shaped (sample, class), each under
    weights that were learned without it. A vote that lacks it is not calibrated.
    """

    by_member: np.ndarray
    temperature: float
    model: Any = None
    held_out: np.ndarray | None = None


@dataclass(frozen=True)
class WeightMethod:
    """A way from graded votes to weights, and from weights to a vote.

    Attributes
    ----------
    learn : function of (evidence)
    vote : function of (weights, merit, votes, X)
        The total for each class, shaped (sample, class). `votes` yields each member's
        (sample, class) in turn, with zeros where it gives no answer.
    vote_draws : function of (weights, merit, votes, X), optional
        The same under each draw of the merit, shaped (sample, draw, class). Here
        `votes` is an array (sample, member, class).
    needs_features : bool
        Whether the weights depend on the sample's features `X`.
    attribute : str, optional
        The fitted attribute in which an estimator keeps `Weights.model`.
    """

    learn: Callable[[Evidence], Weights]
    vote: Callable[[Weights, Merit, Iterable[np.ndarray], Any], np.ndarray]
    vote_draws: Callable[[Weights, Merit, np.ndarray, Any], np.ndarray] | None = None
    needs_features: bool = False
    attribute: str | None = None

"""What a weight method is given, and what it gives back."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ensemble.votes.metric import Metric
from ensemble.votes.votes import Votes
from ensemble.weighting.merit import Merit, tells_apart
from ensemble.weighting.temperature import WeightsAt, choose_temperature


@dataclass(frozen=True, eq=False)
class Evidence:
    """The graded votes as they will be cast, and the members' merit by them.

    `temperature` is None if the method is to choose one. `calibrated` says that
    calibration will be tried on its vote.
    """

    votes: Votes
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
        alike = self.votes.bagged or tells_apart(draws) is False
        return choose_temperature(
            self.votes,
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

"""The measures that rate a candidate for a subensemble S.

Each says what one vote is worth on each sample, given the votes of S. A candidate's
score is the sum of those rewards, so one matrix-vector product scores every candidate.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Tally(NamedTuple):
    """The votes of a subensemble; each field has shape (sample,)."""

    true: np.ndarray
    """Votes for the true class."""
    rival: np.ndarray
    """Votes for the strongest wrong class."""
    voters: np.ndarray
    """Votes cast: the size of S, less the members that are masked on the sample."""

    @property
    def lead(self) -> np.ndarray:
        """The margin in votes. S is right where it is positive; a tie is wrong."""
        return self.true - self.rival


class Rewards(NamedTuple):
    """What a candidate's vote adds to its score; each field has shape (sample,)."""

    right: np.ndarray
    wrong: np.ndarray
    rival: np.ndarray | None = None
    """Added to ``wrong`` if the vote goes to a strongest wrong class."""


def margin(tally: Tally, constant: float | None = None) -> Rewards:
    """MM, after Guo et al. (2016): votes count most where the margin is near zero.

    The reward is +-(1/|S|) / (|margin| + constant), with constant 1/|S| by default.
    The paper's equations were not available, so this form is a reconstruction.
    """
    guard = 1.0 if constant is None else constant * np.maximum(tally.voters, 1)
    weight = 1.0 / (np.abs(tally.lead) + guard)
    return Rewards(weight, -weight)


def complementariness(tally: Tally) -> Rewards:
    """COM: count the samples where the candidate is right and S is wrong."""
    missed = (tally.lead <= 0).astype(float)
    return Rewards(missed, np.zeros_like(missed))


def concurrency(tally: Tally) -> Rewards:
    """CON (Banfield et al. 2005): +2 or -2 where S is wrong, +1 or 0 elsewhere."""
    missed = tally.lead <= 0
    return Rewards(1.0 + missed, -2.0 * missed)


def uncertainty_weighted_accuracy(tally: Tally) -> Rewards:
    """UWA (Partalas et al. 2010).

    A vote is worth the share of wrong votes where S is right, and the share of right
    votes where S is wrong.
    """
    share_right = tally.true / np.maximum(tally.voters, 1)
    # |1 - share| or |0 - share|, which is quicker than choosing between the two.
    weight = np.abs((tally.lead > 0) - share_right)
    return Rewards(weight, -weight)


def accuracy_gain(tally: Tally) -> Rewards:
    """ACC, or reduce-error: the accuracy of S with the candidate less that of S."""
    lead = tally.lead
    share = 1.0 / len(lead)
    return Rewards((lead == 0) * share, np.zeros(len(lead)), (lead == 1) * -share)


MEASURES: dict[str, Callable[[Tally], Rewards]] = {
    "mm": margin,
    "com": complementariness,
    "con": concurrency,
    "uwa": uncertainty_weighted_accuracy,
    "acc": accuracy_gain,
}

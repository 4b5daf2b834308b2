"""The votes that members cast on labelled samples, and the responses they amount to."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.utils import _safe_indexing

N_PARTS = 10


@dataclass(frozen=True, eq=False)
class Grades:
    """Votes on samples whose class is known.

    `votes` is (sample, member, class) and `truth` (sample,) holds positions along its
    last axis. `graded` (sample, member) marks the cells that count as responses, and
    `held_out` those of them that the member was not trained on. `bagged` says that the
    members are random copies of one classifier.

    `classes` labels the last axis, or is None if each sample has answers of its own.
    The samples may have `weights`, of mean about 1, and features `X`.
    """

    votes: np.ndarray
    truth: np.ndarray
    graded: np.ndarray
    held_out: np.ndarray
    samples: pd.Index
    members: pd.Index
    bagged: bool = False
    classes: np.ndarray | None = None
    weights: np.ndarray | None = None
    X: Any = None

    @property
    def judged(self) -> np.ndarray:
        """The cells to judge a vote by: the held-out ones, if there are any."""
        return self.held_out if self.held_out.any() else self.graded

    @property
    def judged_rows(self) -> np.ndarray:
        """Which samples have such a cell."""
        return np.asarray(self.judged.any(axis=1))

    @property
    def importance(self) -> np.ndarray:
        """The weight of each sample, or ones."""
        return np.ones(len(self.truth)) if self.weights is None else self.weights

    def shares(self, weights: np.ndarray) -> np.ndarray:
        """The vote of the judged cells, by weights (member,) or (sample, member).

        It is shaped (sample, class), with zeros for a sample that has no such cell.
        """
        # The floor lets a sample be scored even if its few voters all underflow.
        weights = np.maximum(weights, 1e-30) * self.judged
        totals = np.einsum("sm,smc->sc", weights, self.votes)
        return totals / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)

    @property
    def predicted(self) -> np.ndarray:
        """The class that each member favours, shaped (sample, member)."""
        return self.votes.argmax(axis=2)

    def of_members(self, positions: np.ndarray) -> "Grades":
        """Keep some of the members, in the order given."""
        return replace(
            self,
            votes=self.votes[:, positions],
            graded=self.graded[:, positions],
            held_out=self.held_out[:, positions],
            members=self.members[positions],
        )

    def of_samples(self, rows: np.ndarray) -> "Grades":
        """Keep some of the samples, given in order."""
        if len(rows) == len(self.truth):
            return self
        return replace(
            self,
            votes=self.votes[rows],
            truth=self.truth[rows],
            graded=self.graded[rows],
            held_out=self.held_out[rows],
            samples=self.samples[rows],
            weights=None if self.weights is None else self.weights[rows],
            X=None if self.X is None else _safe_indexing(self.X, rows),
        )

    def hardened(self) -> "Grades":
        """Give each member's whole vote to the class that it favours."""
        if self.votes.dtype == bool:
            return self
        classes = np.arange(self.votes.shape[2])
        return replace(self, votes=self.predicted[..., None] == classes)

    def responses(self, *, binary: bool) -> xr.DataArray:
        """Right or wrong, or else the true class's probability; NaN where ungraded."""
        if binary:
            scores = self.predicted == self.truth[:, None]
        else:
            true_class = self.votes[np.arange(len(self.truth)), :, self.truth]
            scores = np.clip(true_class.astype(float), 0.0, 1.0)
        return xr.DataArray(
            np.where(self.graded, scores, np.nan).T,
            {"respondent": self.members.to_numpy(), "item": self.samples.to_numpy()},
            ("respondent", "item"),
            name="response",
        )


def part_of_sample(n_samples: int) -> np.ndarray:
    """Deal the samples round `N_PARTS` parts, to be left out in turn."""
    return np.arange(n_samples) % N_PARTS

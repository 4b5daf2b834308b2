"""The votes that members cast on labelled samples, and the responses they amount to."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import xarray as xr


@dataclass(frozen=True, eq=False)
class Grades:
    """Votes on samples whose class is known.

    `votes` is (sample, member, class) and `truth` (sample,) holds positions along its
    last axis. `graded` (sample, member) marks the cells that count as responses, and
    `held_out` those of them that the member was not trained on. `bagged` says that the
    members are random copies of one classifier.
    """

    votes: np.ndarray
    truth: np.ndarray
    graded: np.ndarray
    held_out: np.ndarray
    samples: pd.Index
    members: pd.Index
    bagged: bool = False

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
        """Keep some of the samples."""
        return replace(
            self,
            votes=self.votes[rows],
            truth=self.truth[rows],
            graded=self.graded[rows],
            held_out=self.held_out[rows],
            samples=self.samples[rows],
        )

    def hardened(self) -> "Grades":
        """Give each member's whole vote to the class that it favours."""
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

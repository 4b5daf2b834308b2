"""Votes as a list, so that a sparse table stays sparse."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

# With more classes a voter has one skill for all, and a mistake has this many forms.
MOST_PANEL_CLASSES = 30


@dataclass(frozen=True, eq=False)
class Ballots:
    """Each vote's `item`, `voter` and `label`, as positions among their names.

    `truth` is the position of each item's class, and -1 where it is not known.
    `free` says that each item numbers its answers for itself.
    """

    item: np.ndarray
    voter: np.ndarray
    label: np.ndarray
    items: pd.Index
    voters: pd.Index
    classes: np.ndarray
    truth: np.ndarray
    free: bool = False

    def by_item(self, values: np.ndarray | None = None) -> np.ndarray:
        """The sum of a value over each item's votes, or their number."""
        return np.bincount(self.item, values, len(self.items))

    def by_voter(self, values: np.ndarray | None = None) -> np.ndarray:
        """The same over each voter's."""
        return np.bincount(self.voter, values, len(self.voters))

    def table(self, values: np.ndarray) -> sparse.csr_array:
        """A value for each vote, as (item, voter)."""
        shape = len(self.items), len(self.voters)
        return sparse.csr_array((values, (self.item, self.voter)), shape)

    def by_label(self, values: np.ndarray) -> sparse.csr_array:
        """The same as (item, voter * label)."""
        width = len(self.classes)
        shape = len(self.items), len(self.voters) * width
        columns = self.voter * width + self.label
        return sparse.csr_array((values, (self.item, columns)), shape)

    def tally(self, values: np.ndarray | None = None) -> np.ndarray:
        """The same as a dense (item, label)."""
        width = len(self.classes)
        totals = np.bincount(
            self.item * width + self.label, values, len(self.items) * width
        )
        return totals.reshape(-1, width)

    def numbered(self) -> tuple["Ballots", np.ndarray]:
        """Number each item's answers afresh, and give the label of each number.

        That is shaped (item, number), with -1 for an answer that nobody gave.
        """
        known, width = np.flatnonzero(self.truth >= 0), len(self.classes)
        given = np.r_[self.item * width + self.label, known * width + self.truth[known]]
        answers, places = np.unique(given, return_inverse=True)
        item, label = np.divmod(answers, width)
        number = np.arange(len(item)) - item.searchsorted(item)
        labels = np.full(
            (len(self.items), max(number.max(), MOST_PANEL_CLASSES) + 1), -1
        )
        labels[item, number] = label
        votes, truth = np.split(number[places], [len(self.item)])
        numbered = replace(
            self,
            label=votes,
            classes=np.arange(labels.shape[1]),
            truth=self.truth.copy(),
            free=True,
        )
        numbered.truth[known] = truth
        return numbered, labels

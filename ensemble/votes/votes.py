"""The one type of members' votes, whether a pool cast them or a user saved them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.utils import _safe_indexing

from ensemble.data.labelled import rows_of_params
from ensemble.votes.codes import ABSTAIN, renumber_within_rows

N_PARTS = 10


@dataclass(frozen=True, eq=False)
class Votes:
    """What each member says of each sample.

    Attributes
    ----------
    codes : ndarray of shape (sample, member)
        The position in `classes` that a member favours; ``ABSTAIN`` if it has no vote.
    classes, samples, members : ndarray, Index, Index
        Their labels and names.
    truth : ndarray of shape (sample,)
        The position of the true class; empty if that is not known.
    probabilities : ndarray of shape (sample, member, class), optional
    trained_on : ndarray of bool, shape (sample, member), optional
        The cells whose member has seen the sample.
    weights, X : optional
        The samples' weights, of mean about 1, and their features.
    asked : dict, optional
        With metadata routing on, what the user's scorer has requested of the samples.
    bagged : bool
        Whether the members are random copies of one classifier.
    free : bool
        Whether each sample numbers its answers for itself, so that they are no classes.
    """

    codes: np.ndarray
    classes: np.ndarray
    samples: pd.Index
    members: pd.Index
    truth: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    probabilities: np.ndarray | None = None
    trained_on: np.ndarray | None = None
    weights: np.ndarray | None = None
    X: Any = None
    asked: Mapping[str, Any] | None = None
    bagged: bool = False
    free: bool = False

    @cached_property
    def cast(self) -> np.ndarray:
        """The probabilities, or else the labels as 0 and 1: (sample, member, class)."""
        return self.of(slice(None))

    def of(self, member: int | slice) -> np.ndarray:
        """A part of `cast`, without making the whole."""
        if self.probabilities is not None:
            return self.probabilities[:, member]
        return self.codes[:, member, None] == np.arange(len(self.classes))

    @cached_property
    def given(self) -> np.ndarray:
        """The cells that hold a vote, shaped (sample, member)."""
        return self.codes != ABSTAIN

    @cached_property
    def held_out(self) -> np.ndarray:
        """Those of them that the member was not trained on."""
        return self.given if self.trained_on is None else self.given & ~self.trained_on

    @property
    def judged(self) -> np.ndarray:
        """The cells to judge a vote by: the held-out ones, if there are any."""
        return self.held_out if self.held_out.any() else self.given

    @property
    def judged_rows(self) -> np.ndarray:
        """Which samples have such a cell."""
        return np.asarray(self.judged.any(axis=1))

    @property
    def importance(self) -> np.ndarray:
        """The weight of each sample, or ones."""
        return np.ones(len(self.codes)) if self.weights is None else self.weights

    def shares(self, weights: np.ndarray) -> np.ndarray:
        """The vote of the judged cells, by weights (member,) or (sample, member).

        It is shaped (sample, class), with zeros for a sample that has no such cell.
        """
        # The floor lets a sample be scored even if its few voters all underflow.
        weights = np.maximum(weights, 1e-30) * self.judged
        totals = np.einsum("sm,smc->sc", weights, self.cast)
        return totals / np.maximum(weights.sum(axis=1, keepdims=True), 1e-300)

    def of_members(self, positions: np.ndarray) -> "Votes":
        """Keep some of the members, in the order given."""
        cells = self._picked(np.s_[:, positions], *_BY_CELL)
        return replace(self, members=self.members[positions], **cells)

    def of_samples(self, rows: np.ndarray) -> "Votes":
        """Keep some of the samples, given in order."""
        if len(rows) == len(self.codes):
            return self
        X = None if self.X is None else _safe_indexing(self.X, rows)
        picked = self._picked(rows, *_BY_CELL, "samples", "truth", "weights")
        return replace(self, X=X, asked=self.asked_of(rows), **picked)

    def asked_of(self, rows: np.ndarray) -> Mapping[str, Any] | None:
        """The part of `asked` that goes with the samples at these positions."""
        return self.asked and rows_of_params(self.asked, rows, len(self.codes))

    def hardened(self) -> "Votes":
        """Give each member's whole vote to the class that it favours."""
        return replace(self, probabilities=None)

    def by_row(self) -> "Votes":
        """Number each sample's answers afresh, which needs no more codes than members.

        A vote compares answers only within a sample, so it comes out the same.
        """
        n_members = len(self.members)
        known = [self.truth] if self.truth.size else []
        slots = renumber_within_rows(np.column_stack([self.codes, *known]))
        return replace(
            self.hardened(),
            codes=slots[:, :n_members],
            truth=slots[:, n_members:].ravel(),
            classes=np.arange(int(slots.max()) + 1),
            free=True,
        )

    def responses(self, *, binary: bool) -> xr.DataArray:
        """Right or wrong, or else the true class's probability; NaN without a vote."""
        if binary:
            scores = self.codes == self.truth[:, None]
        else:
            true_class = self.cast[np.arange(len(self.truth)), :, self.truth]
            scores = np.clip(true_class.astype(float), 0.0, 1.0)
        return xr.DataArray(
            np.where(self.given, scores, np.nan).T,
            {"respondent": self.members.to_numpy(), "item": self.samples.to_numpy()},
            ("respondent", "item"),
            name="response",
        )

    def _picked(self, index: Any, *names: str) -> dict[str, Any]:
        arrays = {name: getattr(self, name) for name in names}
        return {name: a[index] for name, a in arrays.items() if a is not None}


_BY_CELL = ("codes", "probabilities", "trained_on")


def part_of_sample(n_samples: int) -> np.ndarray:
    """Deal the samples round `N_PARTS` parts, to be left out in turn."""
    return np.arange(n_samples) % N_PARTS

"""Score every candidate of a pruning step at once, from a running vote table."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ensemble.pruning.measures import Rewards, Tally
from ensemble.votes.codes import ABSTAIN, row_blocks

# Up to this size a 0/1 table is kept as floats (64 MB) and handed straight to BLAS.
# A larger one is kept as bytes and widened a block at a time.
DENSE_CELLS = 2**23


class Indicator:
    """A 0/1 table (sample, member) that sums per-sample rewards for each member."""

    def __init__(self, cells: np.ndarray) -> None:
        self.cells = cells.astype(float) if cells.size <= DENSE_CELLS else cells

    def total(self, rewards: np.ndarray) -> np.ndarray:
        if self.cells.dtype == float:
            return rewards @ self.cells
        totals = np.zeros(self.cells.shape[1])
        for rows in row_blocks(*self.cells.shape):
            totals += rewards[rows] @ self.cells[rows].view(np.uint8).astype(float)
        return totals


class VoteTable:
    """The votes of a subensemble S, updated in O(sample) as members come and go.

    Parameters
    ----------
    codes : ndarray of shape (sample, member)
        Class codes of the whole pool, ``ABSTAIN`` where a cell does not count.
    truth : ndarray of shape (sample,)
        Codes of the true classes.
    weights : ndarray of shape (sample,), optional
        How much each sample counts.
    """

    def __init__(
        self, codes: np.ndarray, truth: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        n_samples, n_members = codes.shape
        n_classes = int(max(codes.max(), truth.max())) + 1
        self.codes = codes
        self.truth = truth
        self.weights = np.ones(n_samples) if weights is None else weights
        self.masked = bool(codes.min() == ABSTAIN)
        self.chosen = np.zeros(n_members, bool)
        self._samples = np.arange(n_samples)
        self._true = np.zeros(n_samples, np.int32)
        self._voters = np.zeros(n_samples, np.int32)
        # Wrong votes only, as (class, sample). ABSTAIN indexes the spare last row,
        # which stays zero.
        self._wrong = np.zeros((n_classes + 1, n_samples), np.int32)
        self._tracked_rival = np.full(n_samples, n_classes)

    def add(self, member: int) -> None:
        self._move(member, np.int32(1))

    def remove(self, member: int) -> None:
        self._move(member, np.int32(-1))

    def _move(self, member: int, step: np.int32) -> None:
        vote = self.codes[:, member].astype(np.intp)
        cast = (vote != ABSTAIN) * step
        right = (vote == self.truth) * step
        self._voters += cast
        self._true += right
        np.add.at(self._wrong.ravel(), vote * len(vote) + self._samples, cast - right)
        self.chosen[member] = step > 0

    def tally(self) -> Tally:
        return Tally(self._true, self._wrong.max(axis=0), self._voters)

    def counts(self) -> np.ndarray:
        """Return the votes as (sample, class)."""
        counts = self._wrong[:-1].T.astype(np.intp)
        counts[self._samples, self.truth] = self._true
        return counts

    def n_won(self) -> float:
        """Count the samples that S gets right if ties go to the lowest class."""
        true, rival, _ = self.tally()
        tied = np.flatnonzero((true == rival) & (true > 0))
        wins_tie = self.truth[tied] < self._wrong[:, tied].argmax(axis=0)
        return float(self.weights @ (true > rival) + self.weights[tied] @ wins_tie)

    def member_accuracy(self) -> np.ndarray:
        """Return each member's accuracy on the cells that count."""
        weights = self.weights
        n_cells = self._counted.total(weights) if self.masked else weights.sum()
        return self._right.total(weights) / np.where(n_cells > 0, n_cells, 1)

    def scores(self, measure: Callable[[Tally], Rewards]) -> np.ndarray:
        """Return score(h, S) for every member h of the pool."""
        tally = self.tally()
        rewards = measure(tally)
        scores = self._total(rewards.right, rewards.wrong)
        if rewards.rival is not None:
            at_stake = np.flatnonzero(rewards.rival)
            for block in row_blocks(len(at_stake), len(scores)):
                rows = at_stake[block]
                votes = self.codes[rows]
                backs_rival = (
                    (self._wrong[votes, rows[:, None]] == tally.rival[rows, None])
                    & (votes != self.truth[rows, None])
                    & (votes != ABSTAIN)
                )
                scores += (rewards.rival[rows] * self.weights[rows]) @ backs_rival
        return scores

    def scores_without(self, measure: Callable[[Tally], Rewards]) -> np.ndarray:
        """Return score(h, S less h) for every member h of S.

        Taking h's vote away leaves a sample in one of three states, whoever h is: the
        true class loses a vote, the sole strongest rival does, or neither.
        """
        true, rival, voters = self.tally()
        if_right = measure(Tally(np.maximum(true - 1, 0), rival, voters - 1)).right
        if_wrong = measure(Tally(true, rival, voters - 1)).wrong
        weakened = measure(Tally(true, np.maximum(rival - 1, 0), voters - 1))
        if_rival = weakened.wrong + (0 if weakened.rival is None else weakened.rival)

        sole_rival = (self._wrong == rival).sum(axis=0, dtype=np.int32) == 1
        extra = sole_rival * (if_rival - if_wrong)
        scores = self._total(if_right, if_wrong)
        if extra.any():
            # The strongest rival seldom changes, so only those rows are rewritten.
            tracked_votes = self._wrong[self._tracked_rival, self._samples]
            stale = np.flatnonzero(sole_rival & (tracked_votes != rival))
            rivals = self._wrong[:, stale].argmax(axis=0)
            self._tracked_rival[stale] = rivals
            self._backs_rival.cells[stale] = self.codes[stale] == rivals[:, None]
            scores += self._backs_rival.total(extra * self.weights)
        return scores

    def _total(self, if_right: np.ndarray, if_wrong: np.ndarray) -> np.ndarray:
        if_right, if_wrong = if_right * self.weights, if_wrong * self.weights
        base = self._counted.total(if_wrong) if self.masked else if_wrong.sum()
        return base + self._right.total(if_right - if_wrong)

    @cached_property
    def _right(self) -> Indicator:
        return Indicator(self.codes == self.truth[:, None])

    @cached_property
    def _counted(self) -> Indicator:
        return Indicator(self.codes != ABSTAIN)

    @cached_property
    def _backs_rival(self) -> Indicator:
        return Indicator(np.zeros(self.codes.shape, bool))


def custom_scores(
    table: VoteTable,
    measure: Callable[..., ArrayLike],
    candidates: np.ndarray,
    *,
    without: bool,
) -> np.ndarray:
    """Score ``candidates`` with a user's function, against S or S less each."""
    if not without:
        return _call(table, measure, candidates)
    scores = np.empty(len(candidates))
    for position, member in enumerate(candidates):
        table.remove(member)
        scores[position] = _call(table, measure, candidates[[position]])[0]
        table.add(member)
    return scores


def _call(
    table: VoteTable, measure: Callable[..., ArrayLike], candidates: np.ndarray
) -> np.ndarray:
    # The function gets copies, so it cannot corrupt the search.
    returned = measure(table.codes[:, candidates], table.counts(), table.truth.copy())
    scores = np.asarray(returned, dtype=float)
    if scores.shape != candidates.shape:
        raise ValueError(
            f"measure returned shape {scores.shape} for {len(candidates)} candidates; "
            "return one score per column of its first argument."
        )
    if (undefined := np.isnan(scores)).any():
        raise ValueError(
            f"measure returned NaN for member {candidates[undefined][0]}; return a "
            "number for every candidate (-inf rates it lowest)."
        )
    return scores

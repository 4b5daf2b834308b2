"""How far each two voters agree beyond chance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from irt_models.panel.ballots import Ballots

FEWEST_SHARED = 10
# A chance, and a number of standard errors, beyond which a finding is no accident.
FALSE_ALARM, SURE = 0.05, 2.0
# To bound the work, the dense tables have only the busiest voters.
MOST_COMPARED = 2_000


@dataclass(frozen=True, eq=False)
class Pairs:
    """Voters a and b, both ways round, who share n items; `luck` is chance's share."""

    a: np.ndarray
    b: np.ndarray
    n: np.ndarray
    agreed: np.ndarray
    luck: np.ndarray
    kappa: np.ndarray

    def tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The voters, and kappa and n as (voter, voter), with 0 for no pair."""
        busy = np.bincount(self.a, self.n)
        voters = np.sort(np.argsort(-busy, kind="stable")[:MOST_COMPARED])
        kappa, n = (
            sparse.csr_array((x, (self.a, self.b)))[voters][:, voters].toarray()
            for x in (self.kappa, self.n)
        )
        return voters, kappa, n


def compare(ballots: Ballots, counts: np.ndarray) -> Pairs:
    size, width = len(ballots.voters), len(ballots.classes)
    voted = ballots.table(counts)
    answer = np.unique(ballots.item * width + ballots.label, return_inverse=True)[1]
    said = sparse.csr_array((counts, (answer, ballots.voter)), (len(answer), size))
    pairs = sparse.coo_array(voted.T @ voted)
    kept = (pairs.row != pairs.col) & (pairs.data >= FEWEST_SHARED)
    a, b, n = pairs.row[kept], pairs.col[kept], pairs.data[kept].round()
    if not kept.any():
        return Pairs(a, b, n, n, n, n)
    agreed = sparse.csr_array(said.T @ said)[a, b] / n
    # Two who favour one class agree by chance, so kappa is a correlation.
    shares = counts / ballots.by_voter(counts)[ballots.voter]
    habits = sparse.csr_array((shares, (ballots.voter, ballots.label)), (size, width))
    luck = np.concatenate(
        [
            (habits[a[part]] * habits[b[part]]).sum(axis=1)
            for part in np.array_split(np.arange(len(a)), 1 + len(a) // 10_000)
        ]
    )
    spread = np.sqrt((1 - (habits * habits).sum(axis=1)).clip(1e-6))
    kappa = ((agreed - luck) / (spread[a] * spread[b])).clip(-1, 1)
    return Pairs(a, b, n, agreed, luck, kappa)


def at_least(kappa: Any, n: Any) -> np.ndarray:
    """A lower bound on a kappa of n items, with a made-up slip for when none shows."""
    n = np.maximum(n, 1)
    return kappa - SURE * np.sqrt((1 - kappa**2 + 2 / n) / n)

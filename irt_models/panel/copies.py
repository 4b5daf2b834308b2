"""Find voters who repeat each other's mistakes, so that they count about once.

Voters who err independently agree beyond chance by kappa_jk = r_j r_k, where r is how
reliable each is. The excess, (kappa_jk - r_j r_k) / (1 - r_j r_k), is their *likeness*:
1 for copies, and 0 for two who agree only because both are good. The others tell the
two cases apart, since r is fitted to the pairs that are not alike.
"""

import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from irt_models.panel.ballots import Ballots

# Numbers of items that two voters share.
FEWEST_SHARED, PLAINLY_SAME = 10, 100
# Good voters fail on the same hard items, which makes them a little alike. So likeness
# counts only within a family, which is joined by links stronger than this.
LEAST_LIKENESS, COPY_LIKENESS = 0.6, 0.99
# The chance that any pair of independent voters is taken to be alike.
FALSE_ALARM = 0.05
LEAST_CHI_SQUARE = 10
# So steep that a clique of near-copies cannot vouch for itself.
DISTRUST = 8
N_STEPS = 50
MOST_PRESUMED, MOST_RELIABLE = 0.9, 0.999


def find_likeness(ballots: Ballots) -> sparse.coo_array:
    """The likeness of the near-copies that are beyond doubt, as (voter, voter)."""
    ones, size = np.ones(len(ballots.item)), len(ballots.voters)
    width = len(ballots.classes)
    voted = ballots.table(ones)
    pairs = sparse.coo_array(voted.T @ voted)
    kept = (pairs.row != pairs.col) & (pairs.data >= FEWEST_SHARED)
    if not kept.any():
        return sparse.coo_array((size, size))
    a, b, shared = pairs.row[kept], pairs.col[kept], pairs.data[kept]
    said = sparse.csr_array(
        (ones, (ballots.item * width + ballots.label, ballots.voter))
    )
    agreed = sparse.csr_array(said.T @ said)[a, b]
    # Two who favour one class agree by chance, so kappa is a correlation.
    habits = ballots.by_label(ones).sum(axis=0).reshape(size, width)
    habits /= habits.sum(axis=1, keepdims=True).clip(1)
    spread = np.sqrt(1 - (habits**2).sum(axis=1))
    luck = sum(habit[a] * habit[b] for habit in habits.T)
    scale = (spread[a] * spread[b]).clip(1e-6)
    kappa = ((agreed / shared - luck) / scale).clip(-1, 1)

    # Plain copies are one witness, and leave the fit as it was without them.
    is_same = (agreed == shared) & (shared >= PLAINLY_SAME)  # constant voters too
    is_copy = is_same | (kappa > COPY_LIKENESS)
    source = np.arange(size)
    np.minimum.at(source, a[is_copy], b[is_copy])
    heard = (source[a] == a) & (source[b] == b)

    def fitted(distrust: int) -> np.ndarray:
        r = _reliability(
            a[heard], b[heard], kappa[heard], shared[heard], size, distrust
        )
        return r[source[a]] * r[source[b]]

    expected = fitted(DISTRUST)
    expected[is_copy] = expected[is_copy].clip(max=MOST_PRESUMED**2)
    likeness = ((kappa - expected) / (1 - expected)).clip(0, 1)
    chance = (luck + expected * scale).clip(1e-3, 1)
    sure = special.bdtrc(agreed - 1, shared.astype(int), chance) < FALSE_ALARM / len(a)
    close = sure & (likeness > LEAST_LIKENESS)
    graph = sparse.coo_array((likeness[close], (a[close], b[close])), (size, size))
    family = connected_components(graph)[1]
    akin = family[a] == family[b]

    # A family may just be the good voters, unless the other pairs say otherwise.
    gain = (kappa - fitted(0)) ** 2 - (kappa - expected) ** 2
    is_shown = (shared * gain)[heard & ~akin].sum() / 2 > LEAST_CHI_SQUARE
    sure &= akin if is_shown else is_copy
    sure[is_same], likeness[is_same] = True, 1
    return sparse.coo_array((likeness[sure], (a[sure], b[sure])), (size, size))


def _reliability(
    a: np.ndarray,
    b: np.ndarray,
    kappa: np.ndarray,
    n: np.ndarray,
    size: int,
    distrust: int,
) -> np.ndarray:
    """Each r by least squares, in which pairs that exceed it count for less."""
    if not len(a):
        return np.zeros(size)
    # One made-up item says that a voter is as reliable as the closest pair suggests.
    closest = np.zeros(size)
    np.maximum.at(closest, a, kappa)
    presumed = np.sqrt(closest).clip(max=MOST_PRESUMED)
    # Started low, so that a clique has to earn its reliability from the others.
    r = np.full(size, np.sqrt(np.quantile(kappa, 0.25).clip(0.01, MOST_RELIABLE**2)))
    for _ in range(N_STEPS):
        unlike = ((1 - kappa) / (1 - r[a] * r[b])).clip(0, 1)
        trust = n * unlike**distrust * r[b]
        fitted = np.bincount(a, trust * kappa, size) + presumed
        fitted /= np.bincount(a, trust * r[b], size) + 1
        r = ((r + fitted) / 2).clip(-MOST_RELIABLE, MOST_RELIABLE)
    return r


def vote_counts(ballots: Ballots, likeness: sparse.coo_array) -> np.ndarray:
    """How much each vote counts: 1 over the number like it on its item, itself too."""
    alike = likeness + sparse.eye_array(len(ballots.voters))
    present = sparse.csr_array(ballots.table(np.ones(len(ballots.item))) @ alike)
    present.sort_indices()
    return 1 / present[ballots.item.copy(), ballots.voter.copy()]

"""Find the voters who tell nothing new, above all copies and near-copies.

Voters who err independently agree beyond chance by kappa_jk = r_j r_k, where r is how
reliable each is. So close agreement may only mean that both are good. It takes other
voters, the *witnesses*, to show that a group is wrong together: they then agree with
each other more than they could if the group were right.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import squareform

from irt_models.panel.ballots import Ballots
from irt_models.panel.constant import are_constant, are_nearly_constant
from irt_models.panel.families import SILENT, merged
from irt_models.panel.pairs import FALSE_ALARM, SURE, Pairs, at_least, compare

# Two who agree on this many items are copies, however good they may be.
PLAINLY_SAME = 100
# The kappa of copies, and the least of near-copies.
SAME, NEAR = 0.99, 0.5
# Hard items make voters alike, so a family's likeness must be more than this. It takes
# more where even the witnesses give the group this r**2: good voters fail on little
# else, and are outvoted by worse ones if they are wrongly counted once.
LEAST_LIKENESS, LEAST_IF_GOOD, GOOD = 0.65, 0.8, 0.5
MOST_WITNESSES = 30


def find_families(ballots: Ballots) -> np.ndarray:
    """The number of each voter's family, or `SILENT` for one all but constant."""
    family = _without(are_constant(ballots))
    votes, counts = merged(ballots, family)
    pairs = compare(votes, counts)
    # The surest steps are first, and each sees the families so far as single voters.
    for step in (_copies, _heard, _offspring, _siblings):
        if (numbers := step(votes, pairs)).max() < family.max():
            family = np.where(family == SILENT, SILENT, numbers[family])
            votes, counts = merged(ballots, family)
            pairs = compare(votes, counts)
    return family


def _heard(votes: Ballots, pairs: Pairs) -> np.ndarray:
    """Like every step, this gives each of the families so far its new number."""
    return _without(are_nearly_constant(votes, pairs))


def _without(is_silent: np.ndarray) -> np.ndarray:
    return np.where(is_silent, SILENT, np.cumsum(~is_silent) - 1)


def _joined(votes: Ballots, groups: Iterable[np.ndarray]) -> np.ndarray:
    size = len(votes.voters)
    links = np.array([(g[0], j) for g in groups for j in g], int).reshape(-1, 2)
    graph = sparse.coo_array((np.ones(len(links)), tuple(links.T)), (size, size))
    return connected_components(graph)[1].astype(np.intp)


def _copies(votes: Ballots, pairs: Pairs) -> np.ndarray:
    """Pairs who all but never differ, on more items than two good voters would."""
    is_same = 1 - pairs.agreed <= (1 - SAME) * (1 - pairs.luck) + 1e-9
    if_good = (pairs.luck + 0.8 * (1 - pairs.luck)) ** pairs.n
    is_sure = (pairs.n >= PLAINLY_SAME) | (if_good * len(pairs.n) / 2 < FALSE_ALARM)
    return _joined(votes, np.c_[pairs.a, pairs.b][is_same & is_sure])


def _offspring(votes: Ballots, pairs: Pairs) -> np.ndarray:
    """A voter, and two or more who are that voter with noise.

    Given the source's vote, such a one's says nothing of any other voter's: the partial
    correlations vanish. A good voter's do not, for it sides with others where the
    source is wrong.
    """
    if not (pairs.kappa > NEAR).any():
        return _joined(votes, [])
    voters, kappa, n = pairs.tables()
    everyone, least = np.arange(len(voters)), at_least(kappa, n)
    source = least.argmax(axis=1)
    link, shared = kappa[everyone, source, None], np.minimum(n, n[source])
    unexplained = (1 - link**2) * (1 - kappa[source] ** 2)
    z = (kappa - link * kappa[source]) * np.sqrt(shared / unexplained.clip(1e-6))
    is_noisier = (shared * (kappa[source] - kappa)).sum(axis=1) > 0
    # One more standard error, since this is the largest of many.
    is_child = (least.max(axis=1) > NEAR) & is_noisier & (z.max(axis=1) < SURE + 1)
    sources = np.flatnonzero(np.bincount(source, is_child) >= 2)
    groups = [np.r_[j, everyone[is_child & (source == j)]] for j in sources]
    shown = [g for g in groups if _testimony(kappa, n, g, any_witness=True).z > SURE]
    return _joined(votes, [voters[g] for g in shown])


def _siblings(votes: Ballots, pairs: Pairs) -> np.ndarray:
    """Clusters that are far more alike than the witnesses can explain.

    Witnesses who agree as closely as the cluster may be the family themselves, and are
    not heard. Nor are a few against many: it takes three, and one for two members.
    """
    if not (pairs.kappa > NEAR).any():
        return _joined(votes, [])
    voters, kappa, n = pairs.tables()
    groups, shown = [np.array([j]) for j in range(len(voters))], []
    for x, y, gap, _ in linkage(squareform(1 - kappa, checks=False), "average"):
        if 1 - gap < NEAR:
            break
        groups.append(np.r_[groups[int(x)], groups[int(y)]])
        found = _testimony(kappa, n, groups[-1], any_witness=False)
        least = LEAST_IF_GOOD if found.explained > GOOD else LEAST_LIKENESS
        is_heard = found.n_witnesses >= max(3, len(groups[-1]) / 2)
        if is_heard and found.z > SURE and found.likeness > least:
            shown.append(voters[groups[-1]])
    return _joined(votes, shown)


class _Testimony(NamedTuple):
    """`z` is against the group being right; `likeness` is 0 if it is, 1 for copies.

    `explained` is the group's r**2, if the witnesses are independent.
    """

    z: float = 0.0
    likeness: float = 0.0
    n_witnesses: int = 0
    explained: float = 0.0


def _testimony(
    kappa: np.ndarray, n: np.ndarray, group: np.ndarray, *, any_witness: bool
) -> _Testimony:
    """Compare the group's kappa with r**2 = kappa_gb kappa_gc / kappa_bc.

    The likeness is the excess of its most central member's kappa, over 1 - r**2.
    """
    met = n[group].sum(axis=0)
    mean = (kappa[group] * n[group]).sum(axis=0) / met.clip(1)
    within = np.average(mean[group], weights=met[group])
    least = at_least(within, met[group].sum() / len(group))
    others = np.setdiff1d(np.flatnonzero(met), group)
    # The closest witnesses are the fairest.
    others = others[np.argsort(-mean[others])[:MOST_WITNESSES]]
    if len(others) < 2:
        return _Testimony()
    among, shared = (table[np.ix_(others, others)] for table in (kappa, n))
    # One who is plainly contrary is read the other way round.
    lead = (shared * among**2).sum(axis=0).argmax()
    sign = np.where(at_least(-among[lead], shared[lead]) > 0, -1, 1)
    among, link = among * np.outer(sign, sign), mean[others] * sign
    # A witness must agree with the group or with the rest.
    total = shared.sum(axis=0)
    is_fit = at_least((among * shared).sum(axis=0) / total.clip(1), total) > 0
    is_fit |= at_least(link, met[others] / len(group)) > 0
    through = np.outer(link, link)
    say = link.clip(0.1) * is_fit
    weight = np.outer(say, say) * shared * (any_witness | (among < least))
    if least <= 0 or not weight.any():
        return _Testimony()
    rest = (1 - link**2 / within).clip(0.05)
    variance = 2 * (weight**2 * np.outer(rest, rest) / shared.clip(1)).sum()
    explained = (weight * through).sum() / max((weight * among).sum(), 1e-9)
    centre = at_least(mean[group].max(), met[group].mean())
    return _Testimony(
        (weight * (among - through / least)).sum() / np.sqrt(variance),
        (centre - explained) / max(1 - explained, 1e-9),
        weight.any(axis=0).sum(),
        explained,
    )

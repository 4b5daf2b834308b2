"""Find voters who give one label whatever the item.

Several of them agree all the time, and would pass for the best voters of all.
"""

import numpy as np
from scipy import sparse, special

from irt_models.panel.ballots import Ballots
from irt_models.panel.pairs import FALSE_ALARM, FEWEST_SHARED, SURE, Pairs, at_least

N_STEPS = 30


def are_constant(ballots: Ballots) -> np.ndarray:
    """Who gives one label, although the others vary."""
    varies = ballots.by_voter(ballots.label != _favourites(ballots)[ballots.voter]) > 0
    return ~varies & _lean(ballots, 1.0 * varies)


def are_nearly_constant(ballots: Ballots, pairs: Pairs) -> np.ndarray:
    """Who mostly gives one label, and leaves it with no regard to the others.

    The others have their say by the leading eigenvector of the covariances (as in
    Parisi and others 2014), to which such voters add little even if they are alike.
    """
    size = len(ballots.voters)
    covariance = pairs.n * (pairs.agreed - pairs.luck).clip(0)
    say = np.ones(size)
    for _ in range(N_STEPS):
        backing = np.bincount(pairs.a, covariance * say[pairs.b], size)
        say = (say + backing / max(backing.max(), 1e-9)) / 2
    weight = pairs.n * say[pairs.b]
    total = np.bincount(pairs.a, weight, size)
    kappa = np.bincount(pairs.a, weight * pairs.kappa, size) / total.clip(1e-30)
    is_unrelated = (total > 0) & (at_least(kappa, ballots.by_voter()) <= 0)
    return is_unrelated & _lean(ballots, say * ~is_unrelated)


def _favourites(ballots: Ballots) -> np.ndarray:
    shape = len(ballots.voters), len(ballots.classes)
    ones = np.ones(len(ballots.item))
    habits = sparse.csr_array((ones, (ballots.voter, ballots.label)), shape)
    return np.ravel(habits.argmax(axis=1))


def _lean(ballots: Ballots, say: np.ndarray) -> np.ndarray:
    """Whose favourite label is past halfway from its usual share to all of the votes.

    A voter who speaks only where the others favour that label too is a specialist.
    """
    size, width = len(ballots.voters), len(ballots.classes)
    own, heard = _favourites(ballots), say[ballots.voter]
    if not heard.any():
        return np.zeros(size, bool)
    usual = np.bincount(ballots.label, heard, width)[own] / heard.sum()
    halfway = ((1 + usual) / 2).clip(max=1)
    is_own = ballots.label == own[ballots.voter]
    answer = np.unique(ballots.item * width + ballots.label, return_inverse=True)[1]
    present = ballots.by_item(heard)[ballots.item]
    backed = is_own * np.bincount(answer, heard)[answer] / present.clip(1e-30)
    n = ballots.by_voter(is_own & (present > 0)).astype(int)
    hits, answered = ballots.by_voter(backed), ballots.by_voter()
    is_blind = special.bdtr(np.ceil(hits).clip(max=n), n, halfway) < FALSE_ALARM / size
    is_blind &= hits <= n * usual + SURE * np.sqrt(n * usual * (1 - usual).clip(0))
    is_blind |= answered >= max(len(ballots.items), FEWEST_SHARED)
    return is_blind & (ballots.by_voter(is_own) > halfway * answered)

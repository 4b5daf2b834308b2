"""From the families' accuracy by agreement, to each voter's true accuracy."""

from typing import Any

import numpy as np
from scipy import special

from irt_models.panel.ballots import Ballots
from irt_models.panel.families import SILENT, merged

# Priors on how far agreement misjudges accuracy: that of all voters, and of each.
COMMON_ERROR_SD, OWN_ERROR_SD = 0.2, 0.05
# The same with no label to go by, in log odds. The common part can only flatter.
UNSEEN_COMMON_SD, UNSEEN_OWN_SD = 0.6, 0.3


def of_members(
    accuracy: np.ndarray,
    ballots: Ballots,
    family: np.ndarray,
    belief: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Turn draws by family into draws by voter; `belief` is shaped (item, class).

    A member gains or loses by the items on which it leaves its family. A constant voter
    is right as often as its class is the true one.
    """
    votes, counts = merged(ballots, family)
    theirs = votes.table(counts * belief[votes.item, votes.label])
    own = belief[ballots.item, ballots.label]
    lead = own - theirs[ballots.item.copy(), family[ballots.voter].clip(0)]
    n, right, silent = ballots.by_voter(), ballots.by_voter(own), family == SILENT
    found = accuracy[..., family] + ballots.by_voter(lead) / n.clip(1)
    found[..., silent] = rng.beta(
        1 + right[silent], 1 + (n - right)[silent], found[..., silent].shape
    )
    return found


def less_unseen_mistakes(
    accuracy: np.ndarray, heard: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draws of the true accuracy, given those that hold if voters err independently.

    Votes cannot show the mistakes that voters share, so this is a prior alone. Its
    scales are those of pools of classifiers on tables and texts whose labels we know.
    """
    common = np.abs(rng.normal(0, UNSEEN_COMMON_SD, (*accuracy.shape[:2], 1)))
    own = rng.normal(0, UNSEEN_OWN_SD, accuracy.shape)
    return special.expit(special.logit(accuracy) - common * heard + own)


def error_of_agreement(
    ballots: Ballots,
    heard: np.ndarray,
    belief: np.ndarray,
    shape: tuple[int, ...],
    rng: np.random.Generator,
) -> np.ndarray:
    """Draws of what to add to each accuracy, for the mistakes that voters share.

    Labelled items show how much less often a vote is right than the model believes.
    The mean of that, and each voter's own part, are shrunk as normal means, and apply
    to the voter's other items. A voter who is not `heard` shares no mistakes.
    """
    truth = ballots.truth[ballots.item]
    seen = 1.0 * (truth >= 0) * heard[ballots.voter]
    error = seen * ((ballots.label == truth) - belief[ballots.item, ballots.label])
    n_votes, n_seen = ballots.by_item(seen), ballots.by_voter(seen)
    common = ballots.by_item(error) / n_votes.clip(1)
    own = seen * (error - common[ballots.item])

    def drawn(total: Any, n: Any, variance: float, sd: float, size: Any) -> np.ndarray:
        precision = n / variance + sd**-2
        return rng.normal(total / variance / precision, precision**-0.5, size)

    # One made-up item with an error of 1/2, since a few labels may show none.
    common, n = common[n_votes > 0], np.count_nonzero(n_votes)
    between, within = common.var() + 0.25 / n, own @ own / seen.sum() + 0.25 / n
    shift = drawn(ballots.by_voter(own), n_seen, within, OWN_ERROR_SD, shape)
    shift += drawn(common.sum(), n, between, COMMON_ERROR_SD, (*shape[:2], 1))
    return shift * heard * (1 - n_seen / ballots.by_voter().clip(1))

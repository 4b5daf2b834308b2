"""What a fit keeps in order to count new votes. It needs no sampler."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from irt_models.panel.ballots import Ballots
from irt_models.panel.families import merged
from irt_models.panel.model import Parameters, Poll, log_confusions

# What labels choose among: powers of the odds, with a normal prior on their logs, and
# the share of the say that goes to another vote.
POWERS, LOG_POWER_SD = 2.0 ** (np.arange(-12, 13) / 4), 1.0
OTHER_SHARES = np.linspace(0, 1, 11)


@dataclass(frozen=True, eq=False)
class Panel:
    """The voters' parameters at the mode, and how far to believe them.

    The parameters are by `family`, which has a number for each voter. Voters also err
    together on hard items, so n votes weigh as n / (1 + dependence (n - 1)) would.
    `shares` is None for free answers.
    """

    parameters: Parameters
    shares: np.ndarray | None
    family: np.ndarray
    dependence: float = 0.5
    power: float = 1.0
    other_share: float = 0.0

    def probabilities(
        self, ballots: Ballots, other: np.ndarray | None = None
    ) -> np.ndarray:
        """Those of the classes, shaped (item, class); NaN for an item without votes.

        The fitted voters and classes come first. Any further voter is an average one.
        `other` is another vote to mix in, with NaN where it has none.
        """
        return _mixed(self._log_odds(ballots), self.power, other, self.other_share)

    def calibrated(self, ballots: Ballots, other: np.ndarray | None) -> "Panel":
        """Take the posterior means of `power` and `other_share`, by the known classes.

        `other` is a vote on the labelled items that did not see their labels.
        """
        rows = np.flatnonzero((ballots.truth >= 0) & (ballots.by_item() > 0))
        odds, own = (
            self._log_odds(ballots)[rows],
            (range(len(rows)), ballots.truth[rows]),
        )
        shares = OTHER_SHARES[: 1 if other is None else None]
        fit = [
            [np.log(_mixed(odds, p, other, s)[own] + 1e-12).sum() for s in shares]
            for p in POWERS
        ]
        belief = special.softmax(
            fit - (np.log(POWERS)[:, None] / LOG_POWER_SD) ** 2 / 2
        )
        power = float(np.exp(belief.sum(axis=1) @ np.log(POWERS)))
        return replace(
            self, power=power, other_share=float(belief.sum(axis=0) @ shares)
        )

    def _log_odds(self, ballots: Ballots) -> np.ndarray:
        width, n_new = len(ballots.classes), len(ballots.voters) - len(self.family)
        family = np.r_[self.family, self.family.max() + 1 + np.arange(n_new)]
        poll = Poll(*merged(ballots, family))
        parameters = {}
        for name, shape in poll.shapes.items():
            fitted, parameters[name] = self.parameters[name], np.zeros(shape)
            parameters[name][tuple(map(slice, np.shape(fitted)))] = fitted
        odds = poll.evidence(log_confusions(parameters, width))
        if self.shares is not None:
            n_known = len(self.shares)
            odds += np.log(np.pad(self.shares, (0, width - n_known), mode="minimum"))
            # A new class needs a vote on its item.
            odds[:, n_known:][ballots.tally()[:, n_known:] == 0] = -np.inf
        n = poll.ballots.by_item(poll.counts).clip(1)
        odds /= 1 + self.dependence * (n[:, None] - 1)
        return np.where(ballots.by_item()[:, None] > 0, odds, np.nan)


def _mixed(
    odds: np.ndarray, power: float, other: np.ndarray | None, share: float
) -> np.ndarray:
    own = special.softmax(power * odds, axis=1)
    if other is None:
        return own
    return np.where(np.isnan(other), own, (1 - share) * own + share * other)

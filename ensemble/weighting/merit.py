"""How good each member is, and how sure that is: by ability, or by the user's metric.

The response model counts every right answer the same. Under a scorer or weights the
members' own scores take the abilities' place, with a jackknife for the posterior.
"""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from ensemble.votes.metric import Metric, class_shares, is_clear_gain
from ensemble.votes.votes import N_PARTS, Votes
from ensemble.weighting.weights import ability_draws
from irt_models.interface import leave_out_shifts

N_DRAWS = 400
# By how many standard errors a member must beat the vote that ignores the features.
USEFUL_LEAD = 2.0


@dataclass(frozen=True, eq=False)
class Merit:
    """The abilities of an IRT `result`, unless there are `scores`.

    `scores` is shaped (1 + part, member): on all the samples, then without each part.
    A member that is to get no weight scores minus infinity.
    """

    result: xr.DataTree
    scores: np.ndarray | None = None

    @property
    def draws(self) -> np.ndarray:
        """Shaped (draw, member). Scores are standardised over the members."""
        if self.scores is None:
            return ability_draws(self.result)[0]
        scores = self._standardised()
        # Normal draws with the jackknife's covariance, in pairs that keep the mean.
        noise = np.random.default_rng(0).standard_normal((N_DRAWS // 2, N_PARTS))
        noise *= np.sqrt((N_PARTS - 1) / N_PARTS)
        errors = np.vstack([noise, -noise]) @ (scores[1:] - scores[1:].mean(axis=0))
        return np.where(self.useful, scores[0] + errors, -np.inf)

    @property
    def shifts(self) -> np.ndarray:
        """How the draws move without each part of the samples: (part, member)."""
        if self.scores is None:
            return leave_out_shifts(self.result, N_PARTS)
        scores = self._standardised()
        return scores[1:] - scores[0]

    @property
    def useful(self) -> np.ndarray:
        """Which members may have a weight."""
        if self.scores is None:
            return np.ones(self.draws.shape[1], bool)
        return np.isfinite(self.scores[0])

    @property
    def distinguishable(self) -> bool | None:
        """Whether any member credibly differs from the rest."""
        return tells_apart(self.draws) if self.useful.all() else True

    def _standardised(self) -> np.ndarray:
        assert self.scores is not None
        finite = self.scores[0, self.useful]
        scores = np.where(self.useful, self.scores - finite.mean(), 0.0)
        return scores / (finite.std() if finite.std() > 1e-12 else 1.0)


def tells_apart(draws: np.ndarray) -> bool | None:
    """Whether any member differs credibly from the mean ability of the pool.

    The 95% intervals hold jointly, so a large pool does not pass by chance.
    """
    if len(draws) < 2:
        return None
    contrast = draws - draws.mean(axis=1, keepdims=True)
    centre, sd = contrast.mean(axis=0), contrast.std(axis=0)
    if not sd.all():
        return False
    reach = np.quantile(np.abs((contrast - centre) / sd).max(axis=1), 0.95)
    return bool((np.abs(centre / sd) > reach).any())


def member_scores(votes: Votes, metric: Metric, *, cull: bool) -> np.ndarray:
    """The `scores` of `Merit`. To `cull` is to rule out the members that know nothing.

    The temperature cannot be left to do that: a constant vote only moves the threshold,
    which the factors of the classes then move back.
    """
    judged = votes.judged

    def scored(shares: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return metric.jackknife(votes, metric.at_best(votes, shares, rows)[0], rows)

    members = range(judged.shape[1])
    scores = np.column_stack([scored(votes.cast[:, j], judged[:, j]) for j in members])
    useful = np.isfinite(scores).all(axis=0)
    if not useful.any():
        return np.zeros_like(scores)
    if cull:
        blind = np.tile(class_shares(votes), (len(judged), 1))
        lead = scores - scored(blind, votes.judged_rows)[:, None]
        if (clear := useful & is_clear_gain(lead, USEFUL_LEAD)).any():
            useful = clear
    return np.where(useful, scores, -np.inf)

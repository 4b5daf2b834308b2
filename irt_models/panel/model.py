"""The model of votes, in which the true class z of an item is summed out.

    P(voter j says l | z) = softmax over l of [l = z] skill_j + bias_jl + confusion_jlz
    P(an item's votes) = sum over z of share_z prod over j of P(l_j | z) ** count_j

This is Dawid and Skene's (1979) model, shrunk towards one skill for each voter. The
voters are those of `families.py`, and a count is 1 but for a split vote. Where z is
known, the sum has one term.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse, special

from irt_models import compat
from irt_models.panel.ballots import Ballots

# The prior standard deviations. All means are 0, but for `common_skill`.
PRIOR_SD = {"common_skill": 1.0, "own_skill": 1.0, "bias": 0.3, "confusion": 0.3}
# The log odds that a voter is right, before the data: voters mostly beat chance.
USUAL_LOG_ODDS = 1.0

Parameters = dict[str, Any]


def logits(parameters: Parameters, n_classes: int) -> Any:
    """Shaped (voter, label, true class), from arrays or from PyMC's variables."""
    skill = parameters["common_skill"] + parameters["own_skill"]
    skill = skill + USUAL_LOG_ODDS + np.log(n_classes - 1)
    table = skill[:, None, None] * np.eye(n_classes)
    if "bias" in parameters:
        table = table + parameters["bias"][:, :, None] + parameters["confusion"]
    return table


def log_confusions(parameters: Parameters, n_classes: int) -> np.ndarray:
    """log P(label | true class), shaped as `logits`."""
    return special.log_softmax(logits(parameters, n_classes), axis=1)


@dataclass(frozen=True, eq=False)
class Poll:
    """The ballots, and how much each vote counts."""

    ballots: Ballots
    counts: np.ndarray

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Those of the parameters. Free answers are no classes to be good at."""
        n, k = len(self.ballots.voters), len(self.ballots.classes)
        by_class = {} if self.ballots.free else {"bias": (n, k), "confusion": (n, k, k)}
        return {"common_skill": (), "own_skill": (n,), **by_class}

    @cached_property
    def votes(self) -> sparse.csr_array:
        return self.ballots.by_label(self.counts)

    @cached_property
    def shares(self) -> np.ndarray:
        """The classes' prior. Were it learned, it would soak up shared mistakes.

        It is halfway between their shares of the votes, which overstate a rare class,
        and of the items won, which overstate a favourite.
        """
        tally = self.ballots.tally(self.counts)
        if self.ballots.free:
            return np.full(tally.shape[1], 1 / tally.shape[1])
        tally = tally[tally.any(axis=1)]
        won = np.isclose(tally, tally.max(axis=1, keepdims=True))
        both = np.vstack([tally, won])
        totals = 1 + (both / both.sum(axis=1, keepdims=True)).sum(axis=0)
        return totals / totals.sum()

    @cached_property
    def log_prior(self) -> np.ndarray:
        """Shaped (item, class). A label rules the other classes out."""
        truth = self.ballots.truth[:, None]
        possible = (truth < 0) | (truth == np.arange(len(self.shares)))
        return np.where(possible, np.log(self.shares), -1e30)

    def evidence(self, log_table: np.ndarray) -> np.ndarray:
        """log P(an item's votes | z), shaped (item, class)."""
        return self.votes @ log_table.reshape(-1, log_table.shape[2])


def panel_model(poll: Poll) -> Any:
    """The PyMC model, which defines the posterior."""
    pm = compat.pymc()
    import pytensor.sparse as ps
    import pytensor.tensor as pt

    n_classes = len(poll.shares)
    with pm.Model() as model:
        parameters = {
            name: pm.Normal(name, 0, PRIOR_SD[name], shape=shape)
            for name, shape in poll.shapes.items()
        }
        table = pt.special.log_softmax(logits(parameters, n_classes), axis=1)
        votes = ps.as_sparse_variable(sparse.csr_matrix(poll.votes))
        evidence = ps.structured_dot(votes, table.reshape((-1, n_classes)))
        pm.Potential("votes", pt.logsumexp(evidence + poll.log_prior, axis=1).sum())
        right = (pt.exp(table) * np.diag(poll.shares)).sum(axis=(1, 2))
        pm.Deterministic("accuracy", right)
    return model

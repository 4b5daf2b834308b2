"""Ordered answers with log P(y = c) / P(y = c - 1) = slope * ability - threshold c.

The generalised partial credit model of Muraki (1992). The thresholds take any order.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from irt_models.model.families.base import CellTerms
from irt_models.model.families.ordered import FAR, Ordered, offsets
from irt_models.model.parts.distributions import Prior
from irt_models.model.parts.parameters import Parameter


def _logits(eta: Any, offsets: Sequence[Any]) -> list[Any]:
    return list(accumulate((eta - offset for offset in offsets), initial=0 * eta))


@dataclass(frozen=True)
class PartialCredit(Ordered):
    """A softmax over the levels."""

    gap = Parameter(
        "threshold_gap", ("item", "gap"), Prior("Normal", sigma=3), pooled=(0, 3, 2)
    )

    def log_chances(self, xp: Any, eta: Any, offsets: Sequence[Any]) -> list[Any]:
        logits = _logits(eta, offsets)
        peak = functools.reduce(xp.maximum, logits)
        total = peak + xp.log(sum(xp.exp(x - peak) for x in logits))
        return [x - total for x in logits]

    def scores(self, eta: Any, offsets: Sequence[Any]) -> list[Any]:
        return list(range(len(offsets) + 1))

    def cell_terms(
        self, xp: Any, encoded: Sequence[Any], eta: Any, *own: Any
    ) -> CellTerms:
        level, n_cuts = encoded
        logits = _logits(eta, offsets(own, n_cuts, lambda x: xp.maximum(x, 0)))
        logits = [xp.where(n_cuts >= c, x, -FAR) for c, x in enumerate(logits)]
        peak, chosen = functools.reduce(xp.maximum, logits), logits[0]
        for c, x in enumerate(logits):
            chosen = xp.where(level >= c, x, chosen)
        weights = [xp.exp(x - peak) for x in logits]
        total = sum(weights)
        inverse = 1 / total
        chances = [weight * inverse for weight in weights]
        shares = [xp.maximum(n_cuts - (k + 1), 0) / n_cuts for k in range(len(own))]

        def derivatives(c: Any) -> list[Any]:
            """Of level c's logit, in the predictor and in each gap."""
            past = (xp.maximum(c - (k + 1), 0) for k in range(len(own)))
            return [c, *(c * s - p for s, p in zip(shares, past, strict=True))]

        # An exponential family: the information is the covariance of those.
        table = [derivatives(xp.full_like(level, c)) for c in range(len(logits))]
        size, rows = range(len(own) + 1), list(zip(chances, table, strict=True))
        mean = [sum(p * d[r] for p, d in rows) for r in size]
        rows = [(p, [d[r] - mean[r] for r in size]) for p, d in rows]
        return CellTerms(
            chosen - peak,
            [d - m for d, m in zip(derivatives(level), mean, strict=True)],
            [
                [sum(p * d[r] * d[c] for p, d in rows) for c in range(r + 1)]
                for r in size
            ],
            inverse,
        )

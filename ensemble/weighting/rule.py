"""The fitted way from the members' votes to probabilities, and its uncertainty."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing

from ensemble.weighting.calibration import Calibration, finish
from ensemble.weighting.merit import Merit
from ensemble.weighting.methods.base import WeightMethod, Weights
from ensemble.weighting.weights import require_draws

# The most values of (sample, draw, class or member) that are held at once.
BLOCK_VALUES = 4_000_000


@dataclass(frozen=True, eq=False)
class Rule:
    """A weighted vote, then any calibration, then any factors for the classes."""

    method: WeightMethod
    weights: Weights
    merit: Merit
    calibration: Calibration | None = None
    class_factors: np.ndarray | None = None

    def probabilities(self, votes: Iterable[np.ndarray], X: Any = None) -> np.ndarray:
        """Count each member's (sample, class) in turn."""
        totals = self.method.vote(self.weights, self.merit, votes, X)
        return finish(totals, self.calibration, self.class_factors)

    def draws(self, votes: Iterable[np.ndarray], X: Any) -> Iterator[np.ndarray]:
        """Yield the same under each draw, in blocks of (sample, draw, class)."""
        if self.method.vote_draws is None:
            raise ValueError(
                "These weights are point estimates, and have no intervals; pass "
                "weight_method='posterior-mean'."
            )
        require_draws(draws := self.merit.draws)
        table = np.stack(list(votes), axis=1)
        step = max(BLOCK_VALUES // (len(draws) * max(table.shape[1:])), 1)
        for start in range(0, len(table), step):
            rows = np.arange(start, min(start + step, len(table)))
            features = _safe_indexing(X, rows) if self.method.needs_features else None
            totals = self.method.vote_draws(
                self.weights, self.merit, table[rows].astype(float), features
            )
            yield finish(totals, self.calibration, self.class_factors)

"""Ordered answers with P(y >= c) = logistic(slope * ability - threshold c).

The graded response model of Samejima (1969). The thresholds increase.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import expit

from irt_models.model.families.base import CellTerms, Parameters
from irt_models.model.families.ordered import FAR, Ordered, offsets
from irt_models.model.parts.distributions import Prior
from irt_models.model.parts.parameters import POSITIVE, Parameter


def _log_expit(xp: Any, x: Any) -> Any:
    return -xp.logaddexp(0, -x)


@dataclass(frozen=True)
class Graded(Ordered):
    """Between the thresholds l and u, the chance of a level is
    logistic(eta - l) * logistic(u - eta) * (1 - exp(l - u)).
    """

    gap = Parameter(
        "threshold_gap", ("item", "gap"), Prior("LogNormal"), POSITIVE, pooled=(0, 1, 1)
    )

    def log_chances(self, xp: Any, eta: Any, offsets: Sequence[Any]) -> list[Any]:
        between = [
            _log_expit(xp, eta - low)
            + _log_expit(xp, high - eta)
            + xp.log(-xp.expm1(low - high))
            for low, high in pairwise(offsets)
        ]
        ends = (_log_expit(xp, x) for x in (offsets[0] - eta, eta - offsets[-1]))
        return [next(ends), *between, next(ends)]

    def chances(self, parameters: Parameters) -> list[np.ndarray]:
        # Without logarithms this is several times as fast, and as exact.
        eta, spaced = self._arguments(parameters)
        with np.errstate(over="ignore", divide="ignore"):
            odds = [np.exp(eta - offset) for offset in spaced]
            above, below = [1 / (1 + 1 / x) for x in odds], [1 / (1 + x) for x in odds]
        between = [
            above[k] * below[k + 1] * -np.expm1(low - high)
            for k, (low, high) in enumerate(pairwise(spaced))
        ]
        return [below[0], *between, above[-1]]

    def log_density(self, parameters: Parameters, response: Any) -> np.ndarray:
        # Only the two thresholds around the answer are needed.
        eta, spaced = self._arguments(parameters)
        level = np.asarray(response - parameters["lowest"])
        at = [level == k for k in range(self.n_cuts + 1)]
        low = np.select(at, [-np.inf, *spaced], np.inf)
        high = np.select(at, [*spaced, np.inf], np.inf)
        above, below = eta - low, high - eta
        with np.errstate(invalid="ignore"):
            within = np.where(low == high, 1, -np.expm1(low - high))
        rest = within / ((1 + np.exp(-abs(above))) * (1 + np.exp(-abs(below))))
        return np.minimum(above, 0) + np.minimum(below, 0) + np.log(rest)

    def scores(self, eta: Any, offsets: Sequence[Any]) -> list[Any]:
        passed = [1, *(expit(eta - offset) for offset in offsets), 0]
        return [-low - high for low, high in pairwise(passed)]

    def cell_terms(
        self, xp: Any, encoded: Sequence[Any], eta: Any, *own: Any
    ) -> CellTerms:
        level, n_cuts = encoded
        zero, inverse = xp.full_like(level, 0), 1 / n_cuts
        low = high = offsets(own, n_cuts, lambda x: xp.maximum(x, 0))[0]
        # The derivatives of the two thresholds in each log gap, which sum to them.
        d_low, d_high = [], []
        for k, gap in enumerate(own):
            mean = gap * xp.maximum(n_cuts - (k + 1), 0) * inverse
            in_low, in_high = (xp.where(level > c, gap, zero) for c in (k + 1, k))
            low, high = low + in_low, high + in_high
            d_low.append(in_low - mean)
            d_high.append(in_high - mean)
        inner = (level > 0) & (level < n_cuts)
        widths = [xp.where(inner, b - a, 0) for a, b in zip(d_low, d_high, strict=True)]
        width = xp.where(inner, sum(widths, zero), FAR)
        beyond = xp.exp(-width)
        series = 1 - width / 2 * (1 - width / 3 * (1 - width / 4 * (1 - width / 5)))
        within = xp.where(width < 0.1, width * series, 1 - beyond)
        pull = beyond / within

        value, product = zero, within
        sides = []
        for z in (
            xp.where(level > 0, eta - low, FAR),
            xp.where(level < n_cuts, high - eta, FAR),
        ):
            e = xp.exp(-abs(z))
            q = 1 / (1 + e)
            value, product = value + xp.minimum(z, 0), product * q
            sides.append((xp.where(z < 0, q, e * q), e * q * q))
        # Three concave terms: each has a slope, a curvature and its derivatives.
        parts = [
            (*sides[0], [1, *(-d for d in d_low)]),
            (*sides[1], [-1, *d_high]),
            (pull, pull / within, [0, *widths]),
        ]
        size = range(len(own) + 1)
        return CellTerms(
            value + xp.log(product),
            [sum(rise * d[r] for rise, _, d in parts) for r in size],
            [
                [sum(bend * d[r] * d[c] for _, bend, d in parts) for c in range(r + 1)]
                for r in size
            ],
        )

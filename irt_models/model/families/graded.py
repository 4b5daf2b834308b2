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
from irt_models.model.families.ordered import FAR, Ordered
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

    def passed(self, parameters: Parameters) -> list[np.ndarray]:
        eta, spaced = self._arguments(parameters)
        with np.errstate(over="ignore"):  # a cut that an item lacks is infinitely high
            odds = np.exp(np.clip(eta, -700, 700))
            return [odds / (odds + np.exp(offset)) for offset in spaced]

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
        one, inverse = xp.full_like(level, 1), 1 / n_cuts
        # The derivatives of eta - l, and of u - l, in eta and each log gap.
        d_above: list[Any] = [1]
        d_width: list[Any] = [0]
        for k, gap in enumerate(own, 1):
            in_mean = xp.maximum(1 - k * inverse, 0)
            d_above.append(gap * (in_mean - xp.where(level > k, one, 0)))
            d_width.append(xp.where(level.equals(k), gap * one, 0))
        # Each is linear in the gaps, so those derivatives add up to it.
        above, width = sum(d_above[1:], eta), sum(d_width[1:], 0 * one)
        lowest, highest = level < 1, level >= n_cuts
        value, factor, parts = 0, 1, []
        for z in (xp.where(lowest, FAR, above), xp.where(highest, FAR, width - above)):
            e = xp.exp(-abs(z))
            q = 1 / (1 + e)
            value, factor = value + xp.minimum(z, 0), factor * q
            parts.append((xp.where(z < 0, q, e * q), e * q * q))
        width = xp.where(lowest | highest, FAR, width)
        beyond = xp.exp(-width)
        series = 1 - width * (1 / 2 - width * (1 / 6 - width * (1 / 24 - width / 120)))
        within = xp.where(width < 0.1, width * series, 1 - beyond)
        pull = beyond / within

        # Three concave terms, of eta - l, of u - l, and of their difference.
        (rise, bend), (rise_below, bend_below) = parts
        rise, rise_width = rise - rise_below, rise_below + pull
        bend, bend_width = bend + bend_below, bend_below + pull * (1 + pull)
        pairs = list(zip(d_above, d_width, strict=True))
        bent = [
            (bend * a - bend_below * w, bend_width * w - bend_below * a)
            for a, w in pairs
        ]
        return CellTerms(
            value,
            [rise * a + rise_width * w for a, w in pairs],
            [
                [x * a + y * w for a, w in pairs[: r + 1]]
                for r, (x, y) in enumerate(bent)
            ],
            factor * within,
        )

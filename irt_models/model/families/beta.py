"""A response between 0 and 1 (Noel & Dauvier 2007).

It is Beta(exp((tau + eta) / 2), exp((tau - eta) / 2)), with tau the log-precision.
That has no density at 0 or 1, so such a response is read a "margin" inside.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from irt_models.model.families.base import (
    CellTerms,
    Family,
    Parameters,
    predictor,
    refuse_response,
)
from irt_models.model.parts.parameters import LOG_PRECISION

if TYPE_CHECKING:
    from irt_models.data.cells import Cells

_MAX_LOG_SHAPE = 100.0  # the sixth power of a larger shape overflows
_FEWEST_TO_BE_CONSTANT = 3  # the prior holds the precision of fewer equal answers
_MARGIN = 0.005  # what rounds to 0 at two decimals


def _inside(response: Any, known: Parameters) -> np.ndarray:
    margin = known.get("margin", _MARGIN)
    return response + margin * (1.0 * (response == 0) - (response == 1))


def shapes(parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
    eta, tau = predictor(parameters), parameters["log_precision"]
    return np.exp((tau + eta) / 2), np.exp((tau - eta) / 2)


@dataclass(frozen=True)
class Beta(Family):
    """Scores, shares and probabilities, with the mean logistic(eta)."""

    own_parameters = (LOG_PRECISION,)
    dtype = float
    n_encoded = 2

    def check(self, cells: Cells, variant: str) -> None:
        outside = (cells.response < 0) | (cells.response > 1)
        advice = "rescale the responses, or use 'graded' for ordered answers."
        refuse_response(cells, outside, variant, "responses from 0 to 1", advice)

    def check_fittable(self, cells: Cells, variant: str) -> None:
        self.check(cells, variant)
        if np.isin(cells.response, (0, 1)).all():
            raise ValueError(
                f"Every response is 0 or 1, which variant {variant!r} cannot describe; "
                "use a binary variant such as '2pno'."
            )

    def uninformative_items(self, cells: Cells) -> np.ndarray:
        # The density of equal answers grows without bound in the precision.
        by_item = pd.Series(cells.response).groupby(cells.item_index)
        constant = by_item.min() == by_item.max()
        constant &= by_item.size() >= _FEWEST_TO_BE_CONSTANT
        return constant.reindex(range(len(cells.items)), fill_value=False).to_numpy()

    def constants(self, cells: Cells) -> dict[str, np.ndarray]:
        # Half a step of coarse scores, and always beyond the item's other responses.
        gap = np.minimum(cells.response, 1 - cells.response)
        nearest = np.full(len(cells.items), 0.5)
        np.minimum.at(nearest, cells.item_index[gap > 0], gap[gap > 0])
        margin = np.minimum(nearest / 2, max(nearest.min() / 2, _MARGIN))
        return {"margin": margin.clip(np.finfo(float).epsneg)}

    def observe(
        self, pm: Any, response: np.ndarray, eta: Any, *own: Any, **known: Any
    ) -> None:
        def logp(y: Any, a: Any, b: Any, margin: Any) -> Any:
            inwards = 1.0 * pm.math.eq(y, 0) - pm.math.eq(y, 1)
            return pm.logp(pm.Beta.dist(a, b), y + margin * inwards)

        pm.CustomDist(
            "response",
            *(pm.math.exp((own[0] + sign * eta) / 2) for sign in (1, -1)),
            known.get("margin", _MARGIN),
            logp=logp,
            dist=lambda a, b, margin, size: pm.Beta.dist(a, b, size=size),
            class_name="Beta",
            observed=response,
            dims="cell",
        )

    def log_density(self, parameters: Parameters, response: Any) -> np.ndarray:
        (a, b), response = shapes(parameters), _inside(response, parameters)
        kernel = (a - 1) * np.log(response) + (b - 1) * np.log1p(-response)
        return kernel - special.betaln(a, b)

    def mean(self, parameters: Parameters) -> np.ndarray:
        return special.expit(predictor(parameters))

    def variance(self, parameters: Parameters) -> np.ndarray:
        mean, (a, b) = self.mean(parameters), shapes(parameters)
        return mean * (1 - mean) / (a + b + 1)

    def information(self, parameters: Parameters) -> np.ndarray:
        a, b = shapes(parameters)
        in_a, in_b, in_sum = (special.polygamma(1, x) for x in (a, b, a + b))
        in_eta = (a**2 * in_a + b**2 * in_b - (a - b) ** 2 * in_sum) / 4
        return parameters.get("discrimination", 1.0) ** 2 * in_eta

    def draw(self, parameters: Parameters, rng: np.random.Generator) -> np.ndarray:
        # With a small shape a draw can round to 0 or 1, where there is no density.
        drawn = rng.beta(*shapes(parameters))
        return np.clip(drawn, np.finfo(float).tiny, 1 - np.finfo(float).epsneg)

    def encode(self, response: np.ndarray, **known: Any) -> np.ndarray:
        response = _inside(response, known)
        return np.stack([np.log(response), np.log1p(-response)])

    def cell_terms(
        self, xp: Any, encoded: Sequence[Any], eta: Any, *own: Any
    ) -> CellTerms:
        (log_x, log_rest), (tau,) = encoded, own
        a, b = xp.exp((tau + eta) / 2), xp.exp((tau - eta) / 2)
        gamma_a, psi_a, tri_a = xp.gamma_functions(a)
        gamma_b, psi_b, tri_b = xp.gamma_functions(b)
        gamma_sum, psi_sum, tri_sum = xp.gamma_functions(a + b)
        value = (a - 1) * log_x + (b - 1) * log_rest + gamma_sum - gamma_a - gamma_b
        # Slopes and expected information in (log a, log b), turned into (eta, tau).
        slope_a = a * (log_x - psi_a + psi_sum)
        slope_b = b * (log_rest - psi_b + psi_sum)
        aa, bb = a * a * (tri_a - tri_sum), b * b * (tri_b - tri_sum)
        ab = -a * b * tri_sum
        return CellTerms(
            xp.where(abs(eta) + abs(tau) < 2 * _MAX_LOG_SHAPE, value, -np.inf),
            [(slope_a - slope_b) / 2, (slope_a + slope_b) / 2],
            [[(aa + bb - 2 * ab) / 4], [(aa - bb) / 4, (aa + bb + 2 * ab) / 4]],
        )

    @property
    def has_latent_beta(self) -> bool:
        return True


@dataclass(frozen=True)
class LatentBeta(Beta):
    """The chance behind a logistic answer: log-precision 0. It is for EM's E-step."""

    own_parameters = ()  # type: ignore[assignment]

    def cell_terms(
        self, xp: Any, encoded: Sequence[Any], eta: Any, *own: Any
    ) -> CellTerms:
        return super().cell_terms(xp, encoded, eta, 0.0)

"""Successes in several trials, each of them right or wrong by a binary family."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import betaln

from irt_models.model.families.base import CellTerms, Family, Parameters

if TYPE_CHECKING:
    from irt_models.data.cells import Cells
    from irt_models.model.families.bernoulli import Bernoulli
    from irt_models.model.parts.parameters import Parameter


def _trials(parameters: Parameters) -> Any:
    return parameters.get("trials", 1)


@dataclass(frozen=True)
class Binomial(Family):
    """Where the parameters hold no "trials", there is one."""

    base: Bernoulli
    discrete = True
    single_precision = True
    n_encoded = 2

    @property
    def own_parameters(self) -> tuple[Parameter, ...]:
        return self.base.own_parameters

    def for_cells(self, cells: Cells, variant: str) -> Family:
        return self.base.for_cells(cells, variant)

    def check(self, cells: Cells, variant: str) -> None:
        """Cells hold no more successes than trials."""

    def bounds(self, parameters: Parameters) -> tuple[Any, Any]:
        return 0, _trials(parameters)

    def observe(
        self, pm: Any, response: np.ndarray, eta: Any, *own: Any, **known: Any
    ) -> None:
        def logp(k: Any, n: Any, *given: Any) -> Any:
            wrong, right = (self.base.pymc_logp(pm, y, *given) for y in (0, 1))
            ways = pm.distributions.dist_math.binomln(n, k)
            return ways + k * right + (n - k) * wrong

        pm.CustomDist(
            "response",
            known["trials"].astype(np.int64),
            eta,
            *own,
            logp=logp,
            dist=lambda n, *rest: pm.Binomial.dist(
                n, self.base.pymc_chance(pm, *rest[:-1]), size=rest[-1]
            ),
            class_name="Binomial",
            observed=response.astype(np.int64),
            dims="cell",
        )

    def log_density(self, parameters: Parameters, response: Any) -> np.ndarray:
        n, k = _trials(parameters), np.asarray(response, float)
        wrong, right = (self.base.log_density(parameters, y) for y in (0, 1))
        ways = -np.log(n + 1.0) - betaln(k + 1, n - k + 1)
        return ways + k * right + (n - k) * wrong

    def mean(self, parameters: Parameters) -> np.ndarray:
        return _trials(parameters) * self.base.mean(parameters)

    def variance(self, parameters: Parameters) -> np.ndarray:
        return _trials(parameters) * self.base.variance(parameters)

    def information(self, parameters: Parameters) -> np.ndarray:
        return _trials(parameters) * self.base.information(parameters)

    def draw(self, parameters: Parameters, rng: np.random.Generator) -> np.ndarray:
        n = np.asarray(_trials(parameters), np.int64)
        return np.asarray(rng.binomial(n, self.base.mean(parameters)), float)

    def encode(self, response: np.ndarray, **known: Any) -> np.ndarray:
        return np.stack([known["trials"] - response, response])

    def cell_terms(
        self, xp: Any, encoded: Sequence[Any], eta: Any, *own: Any
    ) -> CellTerms:
        one = xp.full_like(eta, 1)
        wrong, right = (self.base.cell_terms(xp, [s], eta, *own) for s in (-one, one))

        def counted(of_wrong: Any, of_right: Any) -> Any:
            if isinstance(of_wrong, list):
                return list(map(counted, of_wrong, of_right))
            return encoded[0] * of_wrong + encoded[1] * of_right

        return CellTerms(*map(counted, wrong, right))

"""Right or wrong, with the chance F(eta) of being right: once, or in trials."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import betaln

from irt_models.model.families.base import (
    CellTerms,
    Family,
    Parameters,
    predictor,
    refuse_response,
)
from irt_models.model.families.links import LOGIT, PROBIT, Link

if TYPE_CHECKING:
    from irt_models.data.cells import Cells
    from irt_models.model.parts.parameters import Parameter


@dataclass(frozen=True)
class Bernoulli(Family):
    """The one- and two-parameter normal ogive and logistic models."""

    link: Link
    single_precision = True

    def for_cells(self, cells: Cells, variant: str) -> Family:
        return self if cells.trials is None else Binomial(self)

    def check(self, cells: Cells, variant: str) -> None:
        faulty = (cells.response != 0) & (cells.response != 1)
        advice = "use variant 'beta' for responses between 0 and 1."
        if not (cells.response % 1).any():
            advice = "use 'graded' for ordered answers, or give as_cells the trials."
        refuse_response(cells, faulty, variant, "responses of 0 or 1", advice)

    def observe(
        self, pm: Any, response: np.ndarray, eta: Any, *own: Any, **known: Any
    ) -> None:
        # pm.Bernoulli(p=F(eta)) gives -inf and NaN gradients in the tails.
        pm.CustomDist(
            "response",
            eta,
            *own,
            logp=lambda *arguments: self.pymc_logp(pm, *arguments),
            dist=lambda *arguments: pm.Bernoulli.dist(
                self.pymc_chance(pm, *arguments[:-1]), size=arguments[-1]
            ),
            class_name="Bernoulli",
            observed=response.astype(np.int64),
            dims="cell",
        )

    def pymc_logp(self, pm: Any, response: Any, eta: Any, *own: Any) -> Any:
        return self.link.pymc_log_cdf(pm, (2 * response - 1) * eta)

    def pymc_chance(self, pm: Any, eta: Any, *own: Any) -> Any:
        return self.link.pymc_cdf(pm, eta)

    def log_density(self, parameters: Parameters, response: Any) -> np.ndarray:
        sign = 2.0 * np.asarray(response) - 1
        return self.link.log_cdf(sign * predictor(parameters))

    def mean(self, parameters: Parameters) -> np.ndarray:
        return self.link.cdf(predictor(parameters))

    def variance(self, parameters: Parameters) -> np.ndarray:
        return self.variance_given(self.mean(parameters), parameters)

    def variance_given(self, mean: np.ndarray, parameters: Parameters) -> np.ndarray:
        return mean * (1 - mean)

    def log_rise(self, parameters: Parameters) -> np.ndarray:
        """The log of the chance's derivative in the predictor."""
        return self.link.log_pdf(predictor(parameters))

    def information(self, parameters: Parameters) -> np.ndarray:
        # p'^2 / (p (1 - p)), on the log scale because all three vanish in the tails.
        log_variance = sum(self.log_density(parameters, y) for y in (0, 1))
        in_eta = np.exp(2 * self.log_rise(parameters) - log_variance)
        return parameters.get("discrimination", 1.0) ** 2 * in_eta

    def draw(self, parameters: Parameters, rng: np.random.Generator) -> np.ndarray:
        return self.draw_given(self.mean(parameters), parameters, rng)

    def draw_given(
        self, mean: np.ndarray, parameters: Parameters, rng: np.random.Generator
    ) -> np.ndarray:
        return (rng.random(np.shape(mean)) < mean).astype(float)

    def encode(self, response: np.ndarray, **known: Any) -> np.ndarray:
        return (2.0 * response - 1)[np.newaxis]

    def cell_terms(
        self, xp: Any, encoded: Sequence[Any], eta: Any, *own: Any
    ) -> CellTerms:
        (sign,) = encoded
        value, factor, slope, curvature = self.link.log_terms(xp, sign * eta)
        return CellTerms(value, [sign * slope], [[curvature]], factor)

    @property
    def noise_scale(self) -> float:
        return self.link.noise_scale

    @property
    def has_latent_normal(self) -> bool:
        return self.link == PROBIT

    @property
    def has_latent_beta(self) -> bool:
        return self.link == LOGIT and not self.own_parameters


def _trials(parameters: Parameters) -> Any:
    return parameters.get("trials", 1)


@dataclass(frozen=True)
class Binomial(Family):
    """Successes in trials. Where the parameters hold no "trials", there is one."""

    base: Bernoulli
    single_precision = True
    n_encoded = 2

    @property
    def own_parameters(self) -> tuple[Parameter, ...]:
        return self.base.own_parameters

    @property
    def noise_scale(self) -> float:
        return self.base.noise_scale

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
        both = (self.base.cell_terms(xp, [s], eta, *own) for s in (-one, one))
        wrong, right = (
            (x.value + (0 if x.factor is None else xp.log(x.factor)), *x[1:3])
            for x in both
        )

        def counted(of_wrong: Any, of_right: Any) -> Any:
            if isinstance(of_wrong, list):
                return list(map(counted, of_wrong, of_right))
            return encoded[0] * of_wrong + encoded[1] * of_right

        return CellTerms(*map(counted, wrong, right))

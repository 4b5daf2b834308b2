"""Right or wrong, with the chance g + (1 - g) F(eta) of being right."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from irt_models.model.families.base import CellTerms, Parameters
from irt_models.model.families.bernoulli import Bernoulli
from irt_models.model.parts.parameters import GUESSING


@dataclass(frozen=True)
class Guessing(Bernoulli):
    """The three-parameter models: who does not know the answer may still guess it."""

    own_parameters = (GUESSING,)

    def pymc_logp(self, pm: Any, response: Any, eta: Any, *own: Any) -> Any:
        value = super().pymc_logp(pm, response, eta) + pm.math.log(1 - own[0])
        return pm.math.switch(response, pm.math.log(own[0] + pm.math.exp(value)), value)

    def pymc_chance(self, pm: Any, eta: Any, *own: Any) -> Any:
        return own[0] + (1 - own[0]) * super().pymc_chance(pm, eta)

    def log_density(self, parameters: Parameters, response: Any) -> np.ndarray:
        guess = parameters["guessing"]
        value = super().log_density(parameters, response) + np.log1p(-guess)
        with np.errstate(divide="ignore"):  # guessing may be exactly 0
            lucky = np.log(guess)
        return np.where(np.asarray(response) == 1, np.logaddexp(lucky, value), value)

    def mean(self, parameters: Parameters) -> np.ndarray:
        guess = parameters["guessing"]
        return guess + (1 - guess) * super().mean(parameters)

    def log_rise(self, parameters: Parameters) -> np.ndarray:
        return super().log_rise(parameters) + np.log1p(-parameters["guessing"])

    def cell_terms(
        self, xp: Any, encoded: Sequence[Any], eta: Any, *own: Any
    ) -> CellTerms:
        (guess,), right, hard = own, encoded[0] > 0, eta < 0
        log_e, e, q, d = self.link.tail(xp, abs(eta))
        known = xp.where(hard, e * q, 1 - e * q)
        # Where eta > 0, e is kept out of 1 - F(eta), since it can underflow.
        scaled_unknown = xp.where(hard, 1 - e * q, q)
        hazard = xp.where(hard, e * d, d) / scaled_unknown
        p_right = guess + (1 - guess) * known
        p_wrong = (1 - guess) * xp.where(hard, scaled_unknown, e * q)
        inverse = 1 / p_right
        rise, luck = (1 - guess) * e * d * inverse, guess * p_wrong * inverse
        return CellTerms(
            xp.where(right | hard, 0, log_e),
            [xp.where(right, rise, -hazard), xp.where(right, luck, -guess)],
            # Expected information, because this likelihood is not log-concave.
            [[rise * hazard], [rise * guess, luck * guess]],
            xp.where(right, p_right, (1 - guess) * scaled_unknown),
        )

"""The symmetric distribution functions F that turn a predictor into a chance."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

_LOG_NORMAL_PEAK = -0.5 * math.log(2 * math.pi)


@dataclass(frozen=True)
class Probit:
    """The standard normal distribution."""

    noise_scale = 1.0
    cdf = staticmethod(special.ndtr)
    log_cdf = staticmethod(special.log_ndtr)

    def log_pdf(self, x: Any) -> np.ndarray:
        return _LOG_NORMAL_PEAK - x**2 / 2

    def pymc_cdf(self, pm: Any, x: Any) -> Any:
        return pm.math.invprobit(x)

    def pymc_log_cdf(self, pm: Any, x: Any) -> Any:
        return pm.logcdf(pm.Normal.dist(), x)

    def tail(self, xp: Any, a: Any) -> tuple[Any, Any, Any, Any]:
        """(log e, e, q, d) such that F(-a) = e q and F'(a) = e d, for a >= 0.

        Guessing needs F itself, which would cost ``log_terms`` a further exponential.
        """
        log_e = -0.5 * a * a
        peak = math.exp(_LOG_NORMAL_PEAK)
        return log_e, xp.exp(log_e), xp.scaled_normal_tail(a), peak

    def log_terms(self, xp: Any, z: Any) -> tuple[Any, Any, Any, Any]:
        """log F(z) as a value and any factor, its slope, and minus its curvature."""
        value, slope = xp.log_ndtr(z)
        return value, None, slope, xp.maximum(slope * (slope + z), 0)


@dataclass(frozen=True)
class Logit:
    """The logistic distribution; the methods are those of ``Probit``."""

    noise_scale = 1.702
    cdf = staticmethod(special.expit)
    log_cdf = staticmethod(special.log_expit)

    def log_pdf(self, x: Any) -> np.ndarray:
        return special.log_expit(x) + special.log_expit(-x)

    def pymc_cdf(self, pm: Any, x: Any) -> Any:
        return pm.math.sigmoid(x)

    def pymc_log_cdf(self, pm: Any, x: Any) -> Any:
        return -pm.math.log1pexp(-x)

    def tail(self, xp: Any, a: Any) -> tuple[Any, Any, Any, Any]:
        e = xp.exp(-a)
        q = 1 / (1 + e)
        return -a, e, q, q * q

    def log_terms(self, xp: Any, z: Any) -> tuple[Any, Any, Any, Any]:
        _, e, q, _ = self.tail(xp, abs(z))
        return xp.minimum(z, 0), q, xp.where(z < 0, q, e * q), e * q * q


Link = Probit | Logit
PROBIT, LOGIT = Probit(), Logit()

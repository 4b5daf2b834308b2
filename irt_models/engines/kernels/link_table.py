"""log F(z) of the probit and logit links, from cubic Hermite tables.

A lookup gives value, slope and curvature for less than one call of ``exp``. Values are
within 1e-9 of the exact ones and slopes within 1e-7.
"""

import math

import numpy as np
from scipy import special
from scipy.interpolate import CubicHermiteSpline

from irt_models.engines.kernels.compiled import inlined

_INTERVALS = 2048
_PROBIT_REACH, _LOGIT_REACH = 16.0, 32.0
_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


def _coefficients(reach: float, probit: bool) -> np.ndarray:
    """Each interval's cubic in the position within it (0 to 1), highest power first."""
    z = np.linspace(-reach, reach, _INTERVALS + 1)
    if probit:
        value = special.log_ndtr(z)
        slope = np.exp(-(z**2) / 2 - _HALF_LOG_2PI - value)
    else:
        value, slope = special.log_expit(z), special.expit(-z)
    spline = CubicHermiteSpline(np.arange(len(z)), value, slope * (z[1] - z[0]))
    return np.ascontiguousarray(spline.c.T)


_PROBIT = _coefficients(_PROBIT_REACH, probit=True)
_LOGIT = _coefficients(_LOGIT_REACH, probit=False)


@inlined
def log_link(probit: bool, z: float) -> tuple[float, float, float]:
    """log F(z), its slope r, and minus its curvature.

    Above the table, log F is 0 to within 1e-13. Below it the value is NaN, for the
    caller to compute another way: a branch here would keep its loop from vectorising.
    """
    reach = _PROBIT_REACH if probit else _LOGIT_REACH
    per_unit = _INTERVALS / (2 * reach)
    inside = z > -reach
    z = z if inside else -reach
    z = z if z < reach - 0.01 else reach - 0.01
    position = z * per_unit + _INTERVALS / 2
    t = position - np.floor(position)
    k = np.uint32(np.int32(position))  # unsigned: no test for a negative index
    table = _PROBIT if probit else _LOGIT
    a, b, c, d = table[k, 0], table[k, 1], table[k, 2], table[k, 3]
    # Horner's rule for the value, reused for the slope.
    inner = a * t + b
    outer = inner * t + c
    r = ((a * t + inner) * t + outer) * per_unit
    return outer * t + d if inside else np.nan, r, r * (r + z) if probit else r - r * r

"""log F(z) of the probit and logit links, from cubic Hermite tables.

A lookup gives value, slope and curvature for less than one call of ``exp``. Values are
within 1e-9 of the exact ones and slopes within 1e-7.
"""

import math

import numpy as np
from scipy import special
from scipy.interpolate import CubicHermiteSpline

from irt_models.engines.compiled import inlined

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
    """log F(z), its slope r, and minus its curvature."""
    reach = _PROBIT_REACH if probit else _LOGIT_REACH
    if abs(z) < reach - 1e-9:
        per_unit = _INTERVALS / (2 * reach)
        position = z * per_unit + _INTERVALS / 2
        k = np.uint64(np.int64(position))  # unsigned: no test for a negative index
        t = position - np.int64(position)
        if probit:
            a, b, c, d = _PROBIT[k, 0], _PROBIT[k, 1], _PROBIT[k, 2], _PROBIT[k, 3]
        else:
            a, b, c, d = _LOGIT[k, 0], _LOGIT[k, 1], _LOGIT[k, 2], _LOGIT[k, 3]
        # Horner's rule for the value, reused for the slope.
        inner = a * t + b
        outer = inner * t + c
        r = ((a * t + inner) * t + outer) * per_unit
        return outer * t + d, r, r * (r + z) if probit else r - r * r
    if z > 0:
        return 0.0, 0.0, 0.0
    if not probit:
        return z, 1.0, 0.0
    # Phi(z) = phi(z) / -z * (1 - 1/z^2 + 3/z^4 - ...)
    s = 1 / (z * z)
    r = -z / (1 - s * (1 - s * (3 - s * (15 - s * (105 - s * 945)))))
    return -z * z / 2 - _HALF_LOG_2PI - math.log(r), r, 1 - s

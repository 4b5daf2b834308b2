"""Special functions without branches or library calls, so that loops vectorise.

Each is a polynomial on a reduced range, fitted at import, with errors near 1e-11.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from irt_models.engines.kernels.compiled import inlined


def _fit(f: Callable[[Any], Any], low: float, high: float, degree: int) -> np.ndarray:
    return Chebyshev.interpolate(f, degree, (low, high)).convert(kind=Polynomial).coef


_LN2 = math.log(2)
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ONE_BITS = 1023 << 52
_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
_KNEE = 4.0


def _tail_ratio(u: np.ndarray) -> np.ndarray:
    t = u + 0.5
    return erfcx(_KNEE * (1 / t - 1) / math.sqrt(2)) / (2 * t)


_EXP = _fit(np.exp, -_LN2 / 2, _LN2 / 2, 9)
_LOG = _fit(lambda s2: 2 * np.arctanh(np.sqrt(s2)) / np.sqrt(s2), 0, 0.0295, 5)
_TAIL = _fit(_tail_ratio, -0.5, 0.5, 15)


def _bit_cast(source: Any, target: Any) -> Any:
    def emit(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(target))

    return intrinsic(lambda _context, _value: (target(source), emit))


_bits_of = _bit_cast(types.float64, types.int64)
_float_from = _bit_cast(types.int64, types.float64)


@inlined
def _polynomial(x: float, coefficients: np.ndarray, n_terms: int) -> float:
    """Horner's rule on the even and odd terms side by side, which halves the wait."""
    square = x * x
    even, odd = coefficients[n_terms - 2], coefficients[n_terms - 1]
    for k in range(n_terms - 4, -1, -2):
        even = even * square + coefficients[k]
        odd = odd * square + coefficients[k + 1]
    return even + x * odd


@inlined
def exp(x: float) -> float:
    """exp(x), with x held between -300 and 300 so that products stay normal floats."""
    x = -300.0 if x < -300.0 else (300.0 if x > 300.0 else x)
    power = np.floor(x * (1 / _LN2) + 0.5)
    scale = _float_from((np.int64(np.int32(power)) + 1023) << 52)
    return scale * _polynomial(x - power * _LN2, _EXP, 10)


@inlined
def log(x: float) -> float:
    """log(x) for a positive, normal float."""
    shifted = _bits_of(x) + (_ONE_BITS - _SQRT_HALF_BITS)
    power = np.float64(np.int32((shifted >> 52) - 1023))
    mantissa = _float_from((shifted & ((1 << 52) - 1)) + _SQRT_HALF_BITS)
    s = (mantissa - 1) / (mantissa + 1)
    return power * _LN2 + s * _polynomial(s * s, _LOG, 6)


@inlined
def scaled_normal_tail(a: float) -> float:
    """Phi(-a) * exp(a^2 / 2) for a >= 0."""
    t = _KNEE / (_KNEE + a)
    return t * _polynomial(t - 0.5, _TAIL, 16)


@inlined
def gamma_functions(x: float) -> tuple[float, float, float]:
    """log Gamma, digamma and trigamma, by Stirling's series at x + 6."""
    # The product x (x + 1) ... (x + 5), and its two derivatives.
    product, first, second = x, 1.0, 0.0
    for k in range(1, 6):
        second = second * (x + k) + 2 * first
        first = first * (x + k) + product
        product = product * (x + k)
    w = x + 6
    log_w, r, inverse = log(w), 1 / w, 1 / product
    s, reciprocals = r * r, first * inverse
    series = 1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s * (1 / 1188))))
    log_gamma = (w - 0.5) * log_w - w + _HALF_LOG_2PI + r * series - log(product)
    series = 1 / 12 - s * (1 / 120 - s * (1 / 252 - s * (1 / 240 - s * (1 / 132))))
    digamma = log_w - r / 2 - s * series - reciprocals
    trigamma = r + s / 2 + r * s * (1 / 6 - s * (1 / 30))
    return log_gamma, digamma, trigamma + reciprocals * reciprocals - second * inverse

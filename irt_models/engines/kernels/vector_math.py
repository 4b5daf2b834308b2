"""Special functions of traced values: the ``xp`` that a family's cell terms get.

Each is a polynomial on a reduced range, with no branch or library call. Errors are near
1e-11 in double precision, and near the rounding error in single precision.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy.special import erfcx

from irt_models.engines.kernels import lanes
from irt_models.engines.kernels.lanes import Value
from irt_models.engines.kernels.lanes import maximum as maximum
from irt_models.engines.kernels.lanes import minimum as minimum
from irt_models.engines.kernels.lanes import where as where

_LN2 = math.log(2)
_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)
_KNEE = 4.0
# By power of z, the coefficients of P, S and Q. With h = P / Q - z, log Phi(z) is
# -h^2 / 2 and its slope h S / Q. They are a minimax fit of both from -100 to the end,
# by Lawson's method. Past the end Phi is 1 in single precision.
_NORMAL_END = 5.3
_NORMAL = [
    (1.177409, 0.6776602, 1.0),
    (-0.93739575, -0.8757049, -1.0699193),
    (0.43005526, 0.52636075, 0.5941808),
    (-0.117636956, -0.19104166, -0.2047388),
    (0.021758787, 0.04544933, 0.047260255),
    (-0.002550867, -0.0072185355, -0.007356913),
    (0.00019010523, 0.0007489778, 0.00075498165),
    (-7.4177506e-06, -4.751691e-05, -4.7614343e-05),
    (1.2000474e-07, 1.5893321e-06, 1.5894251e-06),
    (-7.287108e-11, -1.8926599e-08, -1.8926647e-08),
]


class _Format(NamedTuple):
    """A floating-point format, and the degrees of the polynomials that it deserves."""

    integer: Any
    mantissa_bits: int
    bias: int
    widest_exponent: float  # products of a few such powers stay normal floats
    exp_degree: int
    log_degree: int
    tail_degree: int


_FORMATS = {
    lanes.SINGLE: _Format(lanes.INT32, 23, 127, 35, 5, 2, 9),
    lanes.DOUBLE: _Format(lanes.INT64, 52, 1023, 300, 9, 5, 15),
}


def _polynomial(
    f: Callable[[Any], Any], domain: tuple[float, float], degree: int, x: Value
) -> Value:
    """f's interpolant at x."""
    fitted = Chebyshev.interpolate(f, degree, domain).convert(kind=Polynomial)
    return _power_series(fitted.coef.tolist(), x)


def _power_series(terms: list[Any], x: Value) -> Value:
    """By Estrin's scheme, whose products can run side by side."""
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms = [a + b * x for a, b in pairs] + terms[len(terms) // 2 * 2 :]
        x = x * x
    return terms[0]


def full_like(x: Value, number: float) -> Value:
    """A constant in the lanes and precision of x."""
    return lanes.constant(number, x.kind).in_lanes()


def sqrt(x: Value) -> Value:
    """The square root."""
    return x.intrinsic("sqrt")


def exp(x: Value) -> Value:
    """exp(x), with x held within 300 of 0, or within 35 in single precision."""
    form = _FORMATS[x.kind]
    x = minimum(maximum(x, -form.widest_exponent), form.widest_exponent)
    # Adding this rounds to a whole number, and leaves the exponent in the last bits.
    shift = 1.5 * 2**form.mantissa_bits + form.bias
    rounded = x / _LN2 + shift
    scale = (rounded.view(form.integer) << form.mantissa_bits).view(x.kind)
    rest = x - (rounded - shift) * _LN2
    return scale * _polynomial(np.exp, (-_LN2 / 2, _LN2 / 2), form.exp_degree, rest)


def expit(x: Value) -> Value:
    """1 / (1 + exp(-x))."""
    return 1 / (1 + exp(-x))


def frexp(x: Value) -> tuple[Value, Value]:
    """A positive, normal float as a mantissa within sqrt(2) of 1, and a power of 2."""
    form = _FORMATS[x.kind]
    lowest = lanes.constant(math.sqrt(0.5), x.kind).view(form.integer)
    power = (x.view(form.integer) - lowest) >> form.mantissa_bits
    mantissa = (x.view(form.integer) - (power << form.mantissa_bits)).view(x.kind)
    return mantissa, power.to(lanes.INT32)


def log(x: Value) -> Value:
    """log(x) for a positive, normal float; NaN for NaN and infinity."""
    mantissa, power = frexp(x)
    s = (mantissa - 1) / (mantissa + 1)
    series = _polynomial(_log_series, (0, 0.0295), _FORMATS[x.kind].log_degree, s * s)
    return s * series + (power.to(x.kind) * _LN2 + 0 * x)


def _log_series(square: np.ndarray) -> np.ndarray:
    return 2 * np.arctanh(np.sqrt(square)) / np.sqrt(square)


def sin_pi(x: Value) -> Value:
    """sin(pi x), for x within 1/2 of 0."""
    return x * _polynomial(lambda s: np.pi * np.sinc(np.sqrt(s)), (0, 0.25), 6, x * x)


def scaled_normal_tail(a: Value) -> Value:
    """Phi(-a) * exp(a^2 / 2) for a >= 0."""
    t = _KNEE / (_KNEE + a)
    degree = _FORMATS[a.kind].tail_degree
    return t * _polynomial(_tail_ratio, (-0.5, 0.5), degree, t - 0.5)


def _tail_ratio(u: np.ndarray) -> np.ndarray:
    t = u + 0.5
    return erfcx(_KNEE * (1 / t - 1) / math.sqrt(2)) / (2 * t)


def log_ndtr(z: Value) -> tuple[Value, Value]:
    """log Phi(z) and its slope, to a few millionths of one plus their size."""
    z = minimum(z, _NORMAL_END)
    p, s, q = (_power_series(list(x), z) for x in zip(*_NORMAL, strict=True))
    inverse = 1 / q
    h = p * inverse - z
    return -0.5 * h * h, h * (s * inverse)


def gamma_functions(x: Value) -> tuple[Value, Value, Value]:
    """log Gamma, digamma and trigamma, by Stirling's series at x + 6."""
    # The product x (x + 1) ... (x + 5), and its two derivatives.
    product, first, second = x * (x + 1), 2 * x + 1, 2
    for k in range(2, 6):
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

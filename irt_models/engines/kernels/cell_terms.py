"""Log-likelihood, slopes and information of single cells, for each response family.

The loops work on one flat scratch array, cut into rows of ``CHUNK`` cells. It stays in
the processor's nearest cache, and its fixed offsets let the compiler vectorise.
"""

import math

import numpy as np

from irt_models.engines.kernels.compiled import inlined, kernel
from irt_models.engines.kernels.vector_math import (
    exp,
    gamma_functions,
    log,
    scaled_normal_tail,
)
from irt_models.variants import Variant

PROBIT, LOGIT, PROBIT_GUESSING, LOGIT_GUESSING, BETA = range(5)

CHUNK = 512
_ROW = CHUNK + 8  # rows a power of two apart would evict each other from the cache
# In: the predictor, the third item parameter (guessing or log-precision), and the
# predictor's derivative in the block's parameter. Out: the log-likelihood, then its
# slope and information in eta, and in the third parameter (guessing as its logit).
ETA, THIRD, FACTOR, VALUE, SLOPE, WEIGHT, THIRD_SLOPE, CROSS, THIRD_WEIGHT, SCRATCH = (
    row * _ROW for row in range(10)
)

_NORMAL_PEAK = 1 / math.sqrt(2 * math.pi)
_MAX_LOG_SHAPE = 100.0  # the sixth power of a larger Beta shape overflows


def family_of(variant: Variant) -> int:
    """The code of a variant's response family."""
    if not variant.binary:
        return BETA
    if "guessing" in variant.item_parameters:
        return PROBIT_GUESSING if variant.family.has_latent_normal else LOGIT_GUESSING
    return PROBIT if variant.family.has_latent_normal else LOGIT


def encode(variant: Variant, response: np.ndarray) -> np.ndarray:
    """Responses as the loops read them: a row of signs, or log x and log(1 - x)."""
    if variant.binary:
        return (2.0 * response - 1)[np.newaxis]
    return np.stack([np.log(response), np.log1p(-response)])


@inlined
def _tail(probit: bool, a: float) -> tuple[float, float, float, float]:
    """(log e, e, q, d) such that the link has F(-a) = e q and F'(a) = e d; a >= 0."""
    if probit:
        return -a * a / 2, exp(-a * a / 2), scaled_normal_tail(a), _NORMAL_PEAK
    e = exp(-a)
    q = 1 / (1 + e)
    return -a, e, q, q * q


@inlined
def _binary(probit: bool, signs: np.ndarray, work: np.ndarray) -> None:
    for k in range(len(signs)):
        z = signs[k] * work[ETA + k]
        log_e, e, q, d = _tail(probit, abs(z))
        # Where z < 0, e is kept out of F(z) and F'(z), since it can underflow.
        chance = q if z < 0 else 1 - e * q
        ratio = (d if z < 0 else e * d) / chance
        work[VALUE + k] = log(chance) + (log_e if z < 0 else 0.0)
        work[SLOPE + k] = signs[k] * ratio
        work[WEIGHT + k] = ratio * (ratio + z) if probit else e * d


@inlined
def _guessing(probit: bool, signs: np.ndarray, work: np.ndarray) -> None:
    for k in range(len(signs)):
        eta, guess, right = work[ETA + k], work[THIRD + k], signs[k] > 0
        log_e, e, q, d = _tail(probit, abs(eta))
        known = e * q if eta < 0 else 1 - e * q
        scaled_unknown = 1 - e * q if eta < 0 else q
        hazard = (e * d if eta < 0 else d) / scaled_unknown
        p_right = guess + (1 - guess) * known
        p_wrong = (1 - guess) * (scaled_unknown if eta < 0 else e * q)
        inverse = 1 / p_right
        rise, luck = (1 - guess) * e * d * inverse, guess * p_wrong * inverse
        work[VALUE + k] = log(p_right if right else (1 - guess) * scaled_unknown) + (
            0.0 if right | (eta < 0) else log_e
        )
        work[SLOPE + k] = rise if right else -hazard
        work[THIRD_SLOPE + k] = luck if right else -guess
        # Expected information, because this likelihood is not log-concave.
        work[WEIGHT + k] = rise * hazard
        work[CROSS + k] = rise * guess
        work[THIRD_WEIGHT + k] = luck * guess


@inlined
def _beta(log_x: np.ndarray, log_rest: np.ndarray, work: np.ndarray) -> None:
    for k in range(len(log_x)):
        eta, tau = work[ETA + k], work[THIRD + k]
        a, b = exp((tau + eta) / 2), exp((tau - eta) / 2)
        gamma_a, psi_a, tri_a = gamma_functions(a)
        gamma_b, psi_b, tri_b = gamma_functions(b)
        gamma_sum, psi_sum, tri_sum = gamma_functions(a + b)
        value = (a - 1) * log_x[k] + (b - 1) * log_rest[k]
        value += gamma_sum - gamma_a - gamma_b
        in_range = abs(eta) + abs(tau) < 2 * _MAX_LOG_SHAPE
        work[VALUE + k] = value if in_range else -np.inf
        # Slopes and expected information in (log a, log b), turned into (eta, tau).
        slope_a = a * (log_x[k] - psi_a + psi_sum)
        slope_b = b * (log_rest[k] - psi_b + psi_sum)
        aa, bb = a * a * (tri_a - tri_sum), b * b * (tri_b - tri_sum)
        ab = -a * b * tri_sum
        work[SLOPE + k] = (slope_a - slope_b) / 2
        work[THIRD_SLOPE + k] = (slope_a + slope_b) / 2
        work[WEIGHT + k] = (aa + bb - 2 * ab) / 4
        work[CROSS + k] = (aa - bb) / 4
        work[THIRD_WEIGHT + k] = (aa + bb + 2 * ab) / 4


@kernel
def fill_terms(
    family: int, response: np.ndarray, start: int, stop: int, work: np.ndarray
) -> None:
    """Fill the output rows of ``work`` for the cells ``start`` to ``stop``."""
    first = response[0, start:stop]
    if family in (PROBIT, LOGIT):  # only beyond the link tables, so speed is no matter
        _binary(family == PROBIT, first, work)
    elif family == PROBIT_GUESSING:
        _guessing(True, first, work)
    elif family == LOGIT_GUESSING:
        _guessing(False, first, work)
    else:
        _beta(first, response[1, start:stop], work)

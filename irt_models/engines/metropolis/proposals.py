"""Metropolis-Hastings proposals for a block of up to three parameters.

Each is a multivariate Student's t, whose tails reach the far side of a skewed
conditional. They differ in centre and precision:

- NEWTON: one Newton step from the current point, with the information as precision.
- DAMPED: a fraction e of that step, with the variance times 1 - (1 - e)^2.
- LEARNED: the mean and covariance of the block's warm-up draws, wherever the chain is.
  This suits an item that everyone gets right: its conditional is a flat stretch that
  ends at a wall, where curvature misleads, and it hardly depends on the abilities.
- WALK: that covariance around the current point. It is symmetric, so it always takes a
  step uphill, and frees a chain from a tail where the others are refused.
"""

import math
from typing import NamedTuple

import numpy as np

from irt_models.engines.kernels.compiled import inlined, kernel
from irt_models.engines.kernels.conditionals import (
    G0,
    G1,
    G2,
    I00,
    I10,
    I11,
    I20,
    I21,
    I22,
    VALUE,
)
from irt_models.engines.kernels.vector_math import log

NEWTON, DAMPED, LEARNED, WALK, N_KINDS = range(5)

_DAMPING = 0.3
_LONGEST_STEP = 4.0  # in standard deviations; far from the mode, Newton overshoots

# A centre, and the Cholesky factor of the precision by rows.
Shape = tuple[float, float, float, float, float, float, float, float, float]


class Tuning(NamedTuple):
    """What the warm-up learns about each block; fixed afterwards."""

    n_steps: np.ndarray  # (block,) steps in a sweep
    odds: np.ndarray  # (block, kind) cumulative chance of each kind
    learned: np.ndarray  # (block, 9) the Shape of LEARNED
    tried: np.ndarray  # (block, kind) counts, which only the warm-up reads
    accepted: np.ndarray


@inlined
def _back_substitute(
    shape: Shape, u0: float, u1: float, u2: float
) -> tuple[float, float, float]:
    """centre + inv(L') u."""
    c0, c1, c2, l00, l10, l11, l20, l21, l22 = shape
    v2 = u2 / l22
    v1 = (u1 - l21 * v2) / l11
    return c0 + (u0 - l10 * v1 - l20 * v2) / l00, c1 + v1, c2 + v2


@inlined
def _shape(
    size: int,
    kind: int,
    b: int,
    position: np.ndarray,
    terms: np.ndarray,
    learned: np.ndarray,
) -> Shape:
    """The proposal from ``position[b]``. Unused dimensions get the identity."""
    if kind >= LEARNED:
        c0, c1, c2 = learned[b, 0], learned[b, 1], learned[b, 2]
        if kind == WALK:
            c0, c1, c2 = position[b, 0], position[b, 1], position[b, 2]
        return (
            c0, c1, c2, learned[b, 3], learned[b, 4],
            learned[b, 5], learned[b, 6], learned[b, 7], learned[b, 8],
        )  # fmt: skip
    l10 = l20 = l21 = u1 = u2 = 0.0
    l00, l11, l22 = math.sqrt(terms[b, I00]), 1.0, 1.0
    u0 = terms[b, G0] / l00
    if size > 1:
        l10 = terms[b, I10] / l00
        l11 = math.sqrt(terms[b, I11] - l10 * l10)
        u1 = (terms[b, G1] - l10 * u0) / l11
    if size > 2:
        l20 = terms[b, I20] / l00
        l21 = (terms[b, I21] - l20 * l10) / l11
        l22 = math.sqrt(terms[b, I22] - l20 * l20 - l21 * l21)
        u2 = (terms[b, G2] - l20 * u0 - l21 * u1) / l22
    step, narrow = 1.0, 1.0
    if kind == DAMPED:
        step, narrow = _DAMPING, 1 / math.sqrt(1 - (1 - _DAMPING) ** 2)
    length = u0 * u0 + u1 * u1 + u2 * u2
    if length > _LONGEST_STEP**2:
        step *= _LONGEST_STEP / math.sqrt(length)
    here = (
        position[b, 0],
        position[b, 1],
        position[b, 2],
        l00,
        l10,
        l11,
        l20,
        l21,
        l22,
    )
    c0, c1, c2 = _back_substitute(here, step * u0, step * u1, step * u2)
    return (
        c0, c1, c2, narrow * l00, narrow * l10,
        narrow * l11, narrow * l20, narrow * l21, narrow * l22,
    )  # fmt: skip


@inlined
def _half_degrees(kind: int) -> int:
    """Half the degrees of freedom. LEARNED cannot leave a point that its tails miss."""
    return 1 if kind == LEARNED else 3


@inlined
def _density(
    size: int, kind: int, shape: Shape, x0: float, x1: float, x2: float
) -> float:
    """The proposal's density at x, up to a factor that depends only on its kind."""
    c0, c1, c2, l00, l10, l11, l20, l21, l22 = shape
    u0 = l00 * (x0 - c0) + l10 * (x1 - c1) + l20 * (x2 - c2)
    u1 = l11 * (x1 - c1) + l21 * (x2 - c2)
    u2 = l22 * (x2 - c2)
    half = _half_degrees(kind)
    base = 1 / (1 + (u0 * u0 + u1 * u1 + u2 * u2) / (2 * half))
    # base^((degrees + size) / 2), without the cost of pow
    density = l00 * l11 * l22 * (1.0 if size == 2 else math.sqrt(base))
    for _ in range(half + size // 2):
        density *= base
    return density


@inlined
def _t_scale(kind: int, rng: np.random.Generator) -> float:
    """sqrt(degrees / chi-squared), with a Gamma variate made from uniforms."""
    product = 1.0
    for _ in range(_half_degrees(kind)):
        product *= 1 - rng.random()
    return math.sqrt(-_half_degrees(kind) / log(product))


@kernel
def propose(
    size: int,
    blocks: np.ndarray,
    position: np.ndarray,
    terms: np.ndarray,
    tuning: Tuning,
    proposal: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Fill the rows ``blocks`` of ``proposal``; return their kinds and densities."""
    kinds, forward = np.empty(len(blocks), np.int64), np.empty(len(blocks))
    for k, b in enumerate(blocks):
        u = rng.random()
        kinds[k] = 0
        for kind in range(N_KINDS - 1):
            kinds[k] += u >= tuning.odds[b, kind]
        shape = _shape(size, kinds[k], b, position, terms, tuning.learned)
        scale = _t_scale(kinds[k], rng)
        u0 = scale * rng.standard_normal()
        u1 = scale * rng.standard_normal() if size > 1 else 0.0
        u2 = scale * rng.standard_normal() if size > 2 else 0.0
        x0, x1, x2 = _back_substitute(shape, u0, u1, u2)
        proposal[b, 0], proposal[b, 1], proposal[b, 2] = x0, x1, x2
        forward[k] = _density(size, kinds[k], shape, x0, x1, x2)
    return kinds, forward


@kernel
def accept(
    size: int,
    blocks: np.ndarray,
    position: np.ndarray,
    terms: np.ndarray,
    tuning: Tuning,
    proposal: np.ndarray,
    proposal_terms: np.ndarray,
    kinds: np.ndarray,
    forward: np.ndarray,
    climbing: bool,
    rng: np.random.Generator,
) -> None:
    """Move each block to its proposal, or not, by the Metropolis-Hastings ratio.

    ``climbing``, for the start of the warm-up, also takes every move uphill: from far
    out, the move back is so unlikely that the chain would never leave.
    """
    for k, b in enumerate(blocks):
        shape = _shape(size, kinds[k], b, proposal, proposal_terms, tuning.learned)
        backward = _density(
            size, kinds[k], shape, position[b, 0], position[b, 1], position[b, 2]
        )
        gain = proposal_terms[b, VALUE] - terms[b, VALUE]
        ratio = math.exp(gain) * backward / forward[k]
        tuning.tried[b, kinds[k]] += 1
        # Both comparisons are false for NaN.
        if rng.random() < ratio or (climbing and gain > 0 and backward >= 0):
            tuning.accepted[b, kinds[k]] += 1
            for column in range(3):
                position[b, column] = proposal[b, column]
            for column in range(terms.shape[1]):
                terms[b, column] = proposal_terms[b, column]

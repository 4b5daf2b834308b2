"""For each scale of a parameter: its traced map from the real line, and its priors."""

from collections.abc import Callable
from typing import NamedTuple

from irt_models.engines.kernels import vector_math as xp
from irt_models.engines.kernels.lanes import Value, maximum, where
from irt_models.model.parts.parameters import POSITIVE, REAL, UNIT

#: A log-density on the real line up to a constant, its slope, and its information.
PriorTerms = tuple[Value, Value, Value]


def normal_prior(x: Value, mu: Value, precision: Value) -> PriorTerms:
    """The terms of a normal density."""
    slope = precision * (mu - x)
    return slope * (x - mu) / 2, slope, precision


def _real(x: Value, mu: Value, sigma: Value, _: Value) -> PriorTerms:
    return normal_prior(x, mu, 1 / (sigma * sigma))


def _normal_or(
    other: PriorTerms, x: Value, mu: Value, sigma: Value, is_normal: Value
) -> PriorTerms:
    pairs = zip(_real(x, mu, sigma, is_normal), other, strict=True)
    value, slope, information = (where(is_normal > 0, *pair) for pair in pairs)
    return value, slope, information


def _positive(x: Value, mu: Value, sigma: Value, is_normal: Value) -> PriorTerms:
    """A log-normal prior, or a normal one that is truncated at 0."""
    precision, natural = 1 / (sigma * sigma), xp.exp(x)
    value, slope, _ = normal_prior(natural, mu, precision)
    truncated = value + x, slope * natural + 1, 1 + precision * natural * natural
    return _normal_or(truncated, x, mu, sigma, is_normal)


def _unit(x: Value, a: Value, b: Value, is_normal: Value) -> PriorTerms:
    """A Beta prior, or a logit-normal one."""
    total, share = a + b, xp.expit(x)
    softplus = maximum(x, 0) + xp.log(1 + xp.exp(-abs(x)))
    # The curvature vanishes at both ends; half that at the mode bounds the step.
    information = maximum(total * share * (1 - share), a * b / total / 2)
    beta = a * x - total * softplus, a - total * share, information
    return _normal_or(beta, x, a, b, is_normal)


class TracedScale(NamedTuple):
    """``prior`` takes the position and the columns of ``Target.item_priors``."""

    from_real: Callable[[Value], Value]
    prior: Callable[[Value, Value, Value, Value], PriorTerms]


SCALES = {
    REAL: TracedScale(lambda x: x, _real),
    POSITIVE: TracedScale(xp.exp, _positive),
    UNIT: TracedScale(xp.expit, _unit),
}

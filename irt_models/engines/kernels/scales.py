"""For each scale of a parameter: its traced map from the real line, and its priors."""

from collections.abc import Callable
from typing import NamedTuple

from irt_models.engines.kernels import vector_math as xp
from irt_models.engines.kernels.lanes import Value, maximum, where
from irt_models.model.parts.parameters import POSITIVE, REAL, UNIT

#: A log-density on the real line up to a constant, its slope, and its information.
PriorTerms = tuple[Value, Value, Value]


def normal_prior(x: Value, mu: Value, weight: Value) -> PriorTerms:
    """The terms of a normal density; ``weight`` is 1 / sigma."""
    precision = weight * weight
    slope = precision * (mu - x)
    return slope * (x - mu) / 2, slope, precision


def _truncated(x: Value, natural: Value, mu: Value, weight: Value) -> PriorTerms:
    value, slope, precision = normal_prior(natural, mu, weight)
    return value + x, slope * natural + 1, 1 + precision * natural * natural


def _beta(x: Value, share: Value, a: Value, b: Value) -> PriorTerms:
    total = a + b
    softplus = maximum(x, 0) + xp.log(1 + xp.exp(-abs(x)))
    # The curvature vanishes at both ends; half that at the mode bounds the step.
    information = maximum(total * share * (1 - share), a * b / total / 2)
    return a * x - total * softplus, a - total * share, information


class TracedScale(NamedTuple):
    """``other`` is the prior that is served beside one that is normal on the line."""

    from_real: Callable[[Value], Value]
    other: Callable[[Value, Value, Value, Value], PriorTerms] | None = None

    def prior(
        self, x: Value, natural: Value, mean: Value, weight: Value, on_line: Value
    ) -> PriorTerms:
        """The terms at x, given the rows of the state that hold the prior."""
        normal = normal_prior(x, mean, weight)
        if self.other is None:
            return normal
        pairs = zip(normal, self.other(x, natural, mean, weight), strict=True)
        value, slope, information = (where(on_line > 0, *pair) for pair in pairs)
        return value, slope, information


#: By the name of the distribution that is normal on the scale's line.
SCALES = {
    REAL.normal: TracedScale(lambda x: x),
    POSITIVE.normal: TracedScale(xp.exp, _truncated),
    UNIT.normal: TracedScale(xp.expit, _beta),
}

"""A family's functions of the predictor, read from tables where that is exact enough.

The checks take them for every cell under hundreds or thousands of draws, and SciPy's
normal and logistic functions cost several times as much as a look-up.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from irt_models.model.families.base import Family, Parameters, predictor, slope
from irt_models.model.families.bernoulli import Bernoulli

# A parabola for each step leaves a relative error under 1e-9 within five of zero, and
# under 1e-7 at the ends. Beyond them the family itself is asked.
_STEPS_PER_UNIT = 1024
_REACH = 16
_N_STEPS = 2 * _REACH * _STEPS_PER_UNIT


class Tabulated:
    """Three of a family's functions. Most families have no tables, and are asked."""

    def __init__(self, family: Family) -> None:
        self._family = family
        # All must depend on the predictor, and on which of two answers was given.
        self._has_tables = isinstance(family, Bernoulli) and not family.own_parameters

    def mean(self, parameters: Parameters) -> np.ndarray:
        if not self._has_tables:
            return self._family.mean(parameters)
        return _look_up(self._family.mean, predictor(parameters))

    def information(self, parameters: Parameters) -> np.ndarray:
        if not self._has_tables:
            return self._family.information(parameters)
        in_eta = _look_up(self._family.information, predictor(parameters))
        return slope(parameters) ** 2 * in_eta

    def log_density(self, parameters: Parameters, response: Any) -> np.ndarray:
        """This is fastest when all the responses are equal."""
        exact = self._family.log_density
        if not self._has_tables or np.ptp(response):
            return exact(parameters, response)
        return _look_up(exact, predictor(parameters), float(np.max(response)))


def _at(eta: np.ndarray) -> Parameters:
    return {"ability": eta, "difficulty": 0.0}


@functools.lru_cache(maxsize=8)
def _table(function: Callable[..., np.ndarray], *response: float) -> np.ndarray:
    """The three coefficients of each step, with a step of NaN at either end."""
    with np.errstate(all="ignore"):
        y = function(_at(np.linspace(-_REACH, _REACH, 2 * _N_STEPS + 1)), *response)
        rise, bend = y[2::2] - y[:-1:2], 2 * np.diff(y, 2)[::2]
        steps = [y[:-1:2], rise - bend, bend]
    return np.pad(steps, [(0, 0), (1, 1)], constant_values=np.nan)


def _look_up(
    function: Callable[..., np.ndarray], eta: np.ndarray, *response: float
) -> np.ndarray:
    level, rise, bend = _table(function, *response)
    with np.errstate(invalid="ignore", over="ignore"):
        x = eta * _STEPS_PER_UNIT
        x += _N_STEPS // 2 + 1
        whole = np.floor(x)
        x -= whole
        step = whole.astype(np.intp)
        values = bend.take(step, mode="clip")
        values *= x
        values += rise.take(step, mode="clip", out=whole)
        values *= x
        values += level.take(step, mode="clip", out=whole)
    if not (known := np.isfinite(values)).all():
        values[~known] = function(_at(eta[~known]), *response)
    return values

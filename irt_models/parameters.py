"""The table of parameters, and the scales on which the engines move them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from irt_models.distributions import Prior


@dataclass(frozen=True)
class Scale:
    """A map from a parameter's range to the real line. Each is PyMC's default too."""

    support: tuple[float, float]
    to_real: Callable[[Any], np.ndarray]
    from_real: Callable[[Any], np.ndarray]


REAL = Scale((-math.inf, math.inf), np.asarray, np.asarray)
POSITIVE = Scale((0, math.inf), np.log, np.exp)
UNIT = Scale((0, 1), special.logit, special.expit)


@dataclass(frozen=True)
class Parameter:
    """One variable of a posterior.

    ``prior`` is the default, which the field of ``Priors`` with this name overrides.
    Chains start within ``start`` on the real line, around any guess from the data.
    """

    name: str
    dims: tuple[str, ...]
    prior: Prior
    scale: Scale = REAL
    start: tuple[float, float] = (-1, 1)


ABILITY = Parameter("ability", ("respondent",), Prior("Normal"))
DIFFICULTY = Parameter("difficulty", ("item",), Prior("Normal", sigma=2))
DISCRIMINATION = Parameter(
    "discrimination", ("item",), Prior("LogNormal", sigma=0.5), POSITIVE, (-0.7, 0.7)
)
GUESSING = Parameter(
    "guessing", ("item",), Prior("Beta", alpha=1, beta=19), UNIT, (-4.5, -1.4)
)
LOG_PRECISION = Parameter(
    "log_precision", ("item",), Prior("Normal", sigma=3), REAL, (-1, 3)
)
# It is in the model only where Priors gives it a prior.
ABILITY_SPREAD = Parameter(
    "ability_spread", (), Prior("HalfNormal"), POSITIVE, (-1, 0.5)
)

PARAMETERS = {
    row.name: row
    for row in (
        ABILITY,
        DIFFICULTY,
        DISCRIMINATION,
        GUESSING,
        LOG_PRECISION,
        ABILITY_SPREAD,
    )
}

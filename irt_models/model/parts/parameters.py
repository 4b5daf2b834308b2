"""The table of parameters, and the scales on which the engines move them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from irt_models.model.parts.distributions import Prior


@dataclass(frozen=True)
class Scale:
    """A map from a parameter's range to the real line. Each is PyMC's default too.

    ``normal`` is the PyMC distribution that is normal on that line, and ``prefix``
    goes before the name of what lies on it.
    """

    support: tuple[float, float]
    to_real: Callable[[Any], np.ndarray]
    from_real: Callable[[Any], np.ndarray]
    normal: str = "Normal"
    prefix: str = ""


REAL = Scale((-math.inf, math.inf), np.asarray, np.asarray)
POSITIVE = Scale((0, math.inf), np.log, np.exp, "LogNormal", "log_")
UNIT = Scale((0, 1), special.logit, special.expit, "LogitNormal", "logit_")


@dataclass(frozen=True)
class Parameter:
    """One variable of a posterior.

    ``prior`` is the default, which the field of ``Priors`` with this name overrides.
    Chains start within ``start`` on the real line, around any guess from the data.
    Learned priors are normal on that line: ``pooled`` has the mu and sigma of the
    normal prior of their mean, and the sigma of the half-normal one of their spread.
    Otherwise any ``spread`` multiplies the sigma of ``prior``.
    """

    name: str
    dims: tuple[str, ...]
    prior: Prior
    scale: Scale = REAL
    start: tuple[float, float] = (-1, 1)
    pooled: tuple[float, float, float] = (0, 2, 2.5)
    spread: Parameter | None = None


ABILITY = Parameter("ability", ("respondent",), Prior("Normal"))
DIFFICULTY = Parameter("difficulty", ("item",), Prior("Normal", sigma=2))
DISCRIMINATION = Parameter(
    "discrimination",
    ("item",),
    Prior("LogNormal", sigma=0.5),
    POSITIVE,
    (-0.7, 0.7),
    (0, 1, 0.75),
)
# It stands in for the discrimination where an item measures several dimensions.
LOADING = Parameter(
    "loading", ("item", "dimension"), Prior("Normal"), REAL, (-0.5, 0.5)
)
GUESSING = Parameter(
    "guessing",
    ("item",),
    Prior("Beta", alpha=1, beta=19),
    UNIT,
    (-4.5, -1.4),
    (-2.5, 1, 1),
)
LOG_PRECISION = Parameter(
    "log_precision", ("item",), Prior("Normal", sigma=3), REAL, (-1, 3), (0, 3, 2)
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

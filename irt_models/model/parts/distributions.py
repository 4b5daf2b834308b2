"""One prior distribution, as data."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import scipy  # which loads its slow module stats only when that is used

from irt_models import compat

# The families that need no PyMC: their PyMC arguments with the defaults (None where
# required), and the same distribution in SciPy with its arguments. SciPy's frozen
# distributions are avoided because each takes a millisecond to make.
_STANDARD: dict[str, tuple[dict[str, float | None], Callable[..., Any]]] = {
    "Normal": ({"mu": 0, "sigma": 1}, lambda mu, sigma: ("norm", mu, sigma)),
    "StudentT": (
        {"nu": None, "mu": 0, "sigma": 1},
        lambda nu, mu, sigma: ("t", nu, mu, sigma),
    ),
    "LogNormal": (
        {"mu": 0, "sigma": 1},
        lambda mu, sigma: ("lognorm", sigma, 0, math.exp(mu)),
    ),
    "HalfNormal": ({"sigma": 1}, lambda sigma: ("halfnorm", 0, sigma)),
    "TruncatedNormal": (
        {"mu": 0, "sigma": 1, "lower": None},
        lambda mu, sigma, lower: (
            "truncnorm",
            (lower - mu) / sigma,
            np.inf,
            mu,
            sigma,
        ),
    ),
    "Beta": (
        {"alpha": None, "beta": None},
        lambda alpha, beta: ("beta", alpha, beta),
    ),
}
_SUPPORT = {"LogNormal": (0, math.inf), "HalfNormal": (0, math.inf), "Beta": (0, 1)}


@dataclass(frozen=True, init=False, repr=False)
class Prior:
    """A continuous PyMC distribution, given by its name and numeric arguments.

    Parameters
    ----------
    name : str
        The distribution's name in PyMC, such as ``"Normal"``.
    **arguments : float
        Its arguments, as PyMC names them.

    Examples
    --------
    >>> prior = Prior("Normal", sigma=2)
    >>> prior
    Prior('Normal', mu=0.0, sigma=2.0)
    >>> prior.arguments["sigma"]
    2.0
    """

    name: str
    _arguments: tuple[tuple[str, float], ...]

    def __init__(self, name: str, **arguments: float) -> None:
        for key, value in arguments.items():
            if not isinstance(value, Real) or not math.isfinite(value):
                raise ValueError(
                    f"{key} of the {name} prior is {value!r}; pass a finite number."
                )
            if key in ("sigma", "nu") and value <= 0:
                raise ValueError(
                    f"{key} of the {name} prior is {value!r}; pass a positive number."
                )
        if name in _STANDARD and arguments.keys() <= _STANDARD[name][0].keys():
            defaults = {k: v for k, v in _STANDARD[name][0].items() if v is not None}
            arguments = defaults | arguments
        stored = tuple(sorted((key, float(value)) for key, value in arguments.items()))
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "_arguments", stored)
        self._check_distribution()

    def __repr__(self) -> str:
        listed = "".join(f", {key}={value!r}" for key, value in self._arguments)
        return f"Prior({self.name!r}{listed})"

    @property
    def arguments(self) -> dict[str, float]:
        """The distribution's arguments, by name."""
        return dict(self._arguments)

    def draw(self, size: int | tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Draw an array of the given size."""
        if is_standard(self):
            return self._in_scipy("rvs", size=size, random_state=rng)
        return compat.pymc().draw(self._in_pymc(size=size), random_seed=rng)

    def log_density(self, x: Any) -> np.ndarray:
        """The log-density at each value of ``x``."""
        if is_standard(self):
            return self._in_scipy("logpdf", x)
        values = np.asarray(x, dtype=float)
        return compat.pymc().logp(self._in_pymc(), values).eval()

    def _in_scipy(self, method: str, *values: Any, **options: Any) -> Any:
        family, *arguments = _STANDARD[self.name][1](**self.arguments)
        function = getattr(getattr(scipy.stats, family), method)
        return function(*values, *arguments, **options)

    def _in_pymc(self, **shape: Any) -> Any:
        return getattr(compat.pymc(), self.name).dist(**self.arguments, **shape)

    def _check_distribution(self) -> None:
        advice = "pass a continuous PyMC distribution, like Prior('Normal', sigma=2)."
        try:
            if is_standard(self):
                valid = self.name != "Beta" or min(self.arguments.values()) > 0
            else:
                valid = self._in_pymc().dtype.startswith("float")
        except (AttributeError, TypeError, ValueError) as error:
            raise ValueError(f"{self!r} is not valid ({error}); {advice}") from error
        if not valid:
            raise ValueError(f"{self!r} is not valid; {advice}")


def allows(prior: Prior, values: list[float]) -> bool:
    """Whether any of the values is in a prior's support."""
    if not is_standard(prior):
        return bool(np.isfinite(prior.log_density(values)).any())
    lower = prior.arguments.get("lower", -math.inf)
    low, high = _SUPPORT.get(prior.name, (lower, math.inf))
    return any(low <= x <= high for x in values)


def is_standard(prior: Prior, *names: str) -> bool:
    """Whether a prior is in ``_STANDARD`` and, if names are given, one of them."""
    return (
        prior.name in (names or _STANDARD)
        and prior.arguments.keys() == _STANDARD[prior.name][0].keys()
    )

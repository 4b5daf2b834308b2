"""Priors as data: they can be changed, compared, stored and read back."""

from __future__ import annotations

import json
import math
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

import numpy as np
import xarray as xr
from scipy import stats

from irt_models import compat
from irt_models.exceptions import check_choice
from irt_models.variants import Variant, get_variant

# The families that need no PyMC: their PyMC arguments with the defaults (None where
# required), and the same distribution in SciPy with its arguments. SciPy's frozen
# distributions are avoided because each takes a millisecond to make.
_STANDARD: dict[str, tuple[dict[str, float | None], Callable[..., Any]]] = {
    "Normal": ({"mu": 0, "sigma": 1}, lambda mu, sigma: (stats.norm, mu, sigma)),
    "StudentT": (
        {"nu": None, "mu": 0, "sigma": 1},
        lambda nu, mu, sigma: (stats.t, nu, mu, sigma),
    ),
    "LogNormal": (
        {"mu": 0, "sigma": 1},
        lambda mu, sigma: (stats.lognorm, sigma, 0, math.exp(mu)),
    ),
    "HalfNormal": ({"sigma": 1}, lambda sigma: (stats.halfnorm, 0, sigma)),
    "TruncatedNormal": (
        {"mu": 0, "sigma": 1, "lower": None},
        lambda mu, sigma, lower: (
            stats.truncnorm,
            (lower - mu) / sigma,
            np.inf,
            mu,
            sigma,
        ),
    ),
    "Beta": (
        {"alpha": None, "beta": None},
        lambda alpha, beta: (stats.beta, alpha, beta),
    ),
}
_SUPPORT = {
    "discrimination": (0, math.inf),
    "guessing": (0, 1),
    "ability_spread": (0, math.inf),
}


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
        return getattr(family, method)(*values, *arguments, **options)

    def _in_pymc(self, **shape: Any) -> Any:
        return getattr(compat.pymc(), self.name).dist(**self.arguments, **shape)

    def _check_distribution(self) -> None:
        advice = "pass a continuous PyMC distribution, like Prior('Normal', sigma=2)."
        try:
            if is_standard(self):
                valid = not np.isnan(self._in_scipy("support")).any()
            else:
                valid = self._in_pymc().dtype.startswith("float")
        except (AttributeError, TypeError, ValueError) as error:
            raise ValueError(f"{self!r} is not valid ({error}); {advice}") from error
        if not valid:
            raise ValueError(f"{self!r} is not valid; {advice}")


def is_standard(prior: Prior, *names: str) -> bool:
    """Whether a prior is in ``_STANDARD`` and, if names are given, one of them."""
    return (
        prior.name in (names or _STANDARD)
        and prior.arguments.keys() == _STANDARD[prior.name][0].keys()
    )


@dataclass(frozen=True, kw_only=True)
class Priors:
    """The priors of a model. A variant ignores those of parameters that it lacks.

    Parameters
    ----------
    ability, difficulty, discrimination, guessing, log_precision : Prior
        Each respondent's or item's prior; all are independent.
    ability_spread : Prior, optional
        Learn the spread of the abilities: a factor with this prior multiplies the
        ``sigma`` of ``ability``.
    centre_on_data : bool
        Add ``-invPhi((total + 0.5) / (answers + 1))`` of each item to the ``mu`` of
        ``difficulty``, as in Chen and Ahn's Model 2. This uses the data twice.

    Examples
    --------
    >>> priors = Priors(ability_spread=Prior("HalfNormal", sigma=1))
    >>> priors.difficulty
    Prior('Normal', mu=0.0, sigma=2.0)
    """

    ability: Prior = Prior("Normal", mu=0, sigma=1)
    difficulty: Prior = Prior("Normal", mu=0, sigma=2)
    discrimination: Prior = Prior("LogNormal", mu=0, sigma=0.5)
    guessing: Prior = Prior("Beta", alpha=1, beta=19)
    log_precision: Prior = Prior("Normal", mu=0, sigma=3)
    ability_spread: Prior | None = None
    centre_on_data: bool = False

    def __post_init__(self) -> None:
        for name, prior in self._by_parameter().items():
            if not isinstance(prior, Prior):
                raise ValueError(
                    f"The prior of {name} is {prior!r}; "
                    "pass a Prior, like Prior('Normal', sigma=2)."
                )
            low, high = _SUPPORT.get(name, (-math.inf, math.inf))
            outside = [x for x in (low - 1e-9, high + 1e-9) if math.isfinite(x)]
            # A prior truncated to lie wholly above the range.
            outside += [x for x in [prior.arguments.get("lower", low)] if x >= high]
            if outside and np.isfinite(prior.log_density(outside)).any():
                example = getattr(Priors, name) or Prior("HalfNormal")
                raise ValueError(
                    f"{name} must lie between {low} and {high}, but {prior!r} allows "
                    f"other values; use a prior like {example!r}."
                )
        for option, parameter, argument in (
            ("ability_spread", "ability", "sigma"),
            ("centre_on_data", "difficulty", "mu"),
        ):
            prior = getattr(self, parameter)
            if getattr(self, option) and argument not in prior.arguments:
                raise ValueError(
                    f"{option} changes {argument} of the {parameter} prior, which "
                    f"{prior!r} lacks; use a prior like Prior('Normal')."
                )

    def _by_parameter(self) -> dict[str, Prior]:
        unset = {"centre_on_data"}
        if self.ability_spread is None:
            unset.add("ability_spread")
        names = [field.name for field in fields(self) if field.name not in unset]
        return {name: getattr(self, name) for name in names}

    def to_json(self) -> str:
        """The priors as JSON text."""
        priors = {
            name: {"name": prior.name, **prior.arguments}
            for name, prior in self._by_parameter().items()
        }
        return json.dumps({**priors, "centre_on_data": bool(self.centre_on_data)})

    @classmethod
    def from_json(cls, text: str) -> Priors:
        """Read what ``to_json`` wrote."""
        stored = json.loads(text)
        centre_on_data = stored.pop("centre_on_data", False)
        priors = {name: Prior(**prior) for name, prior in stored.items()}
        return cls(**priors, centre_on_data=centre_on_data)


PRESETS = {
    "default": Priors(),
    # theta ~ N(0, v) with v ~ InvGamma(3, 2) is Student's t once v is integrated out.
    "model-1": Priors(ability=Prior("StudentT", nu=6, sigma=math.sqrt(2 / 3))),
    # (alpha, beta) ~ N(M, diag(0.25, 1)) with M ~ N(T, I) integrated out, alpha > 0.
    "model-2": Priors(
        difficulty=Prior("Normal", sigma=math.sqrt(2)),
        discrimination=Prior("TruncatedNormal", mu=1, sigma=math.sqrt(1.25), lower=0),
        centre_on_data=True,
    ),
    "model-3": Priors(
        ability=Prior("Normal", sigma=3), difficulty=Prior("Normal", sigma=10)
    ),
}


def get_priors(priors: Priors | str | xr.DataTree | None = None) -> Priors:
    """Return the priors of a preset, or those that a fit used.

    Parameters
    ----------
    priors : str, Priors, DataTree or None
        ``"default"`` (or None), ``"model-1"``, ``"model-2"``, ``"model-3"``, or a fit.

    Examples
    --------
    >>> get_priors("model-3").ability
    Prior('Normal', mu=0.0, sigma=3.0)
    """
    if isinstance(priors, Priors):
        return priors
    if isinstance(priors, xr.DataTree):
        return Priors.from_json(priors.attrs["priors"])
    name = "default" if priors is None else priors
    if not isinstance(name, str):
        raise ValueError(
            f"priors is {priors!r}; pass Priors(...) or the name of a preset."
        )
    check_choice("priors preset", name, PRESETS)
    return PRESETS[name]


def draw_parameters(
    variant: str | Variant,
    priors: Priors,
    n_respondents: int,
    n_items: int,
    rng: np.random.Generator,
    *,
    difficulty_offset: np.ndarray | float = 0.0,
) -> dict[str, np.ndarray]:
    """Draw one set of a variant's parameters from the priors.

    ``difficulty_offset`` is what ``centre_on_data`` adds to the prior's ``mu``.
    """
    drawn = {}
    ability = priors.ability
    if priors.ability_spread is not None:
        drawn["ability_spread"] = spread = priors.ability_spread.draw(1, rng)[0]
        sigma = ability.arguments["sigma"] * spread
        ability = Prior(ability.name, **(ability.arguments | {"sigma": sigma}))
    drawn["ability"] = ability.draw(n_respondents, rng)
    for name in get_variant(variant).item_parameters:
        drawn[name] = getattr(priors, name).draw(n_items, rng)
    drawn["difficulty"] = drawn["difficulty"] + difficulty_offset
    return drawn

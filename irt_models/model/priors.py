"""Priors as data: they can be changed, compared, stored and read back."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass, fields
from typing import Any

import xarray as xr

from irt_models.exceptions import check_choice
from irt_models.io import listing
from irt_models.model.parts import parameters as rows
from irt_models.model.parts.distributions import Prior, allows
from irt_models.model.parts.parameters import PARAMETERS, Parameter
from irt_models.model.variants import Variant


@dataclass(frozen=True, kw_only=True)
class Priors:
    """The priors of a model. A variant ignores those of parameters that it lacks.

    Parameters
    ----------
    ability, difficulty, discrimination, log_precision : Prior
        Each respondent's or item's prior; all are independent. That of the
        discrimination is of its size, whatever its sign.
    guessing : Prior, optional
        The same. By default its mean and spread are learned from the items.
    ability_spread : Prior, optional
        Learn the spread of the abilities: a factor with this prior multiplies the
        ``sigma`` of ``ability``.
    centre_on_data : bool
        Add ``-invPhi((total + 0.5) / (answers + 1))`` of each item to the ``mu`` of
        ``difficulty``, as in Chen and Ahn's Model 2. This uses the data twice.
    learned : bool
        Learn the mean and spread of each item parameter from the items, in place of its
        prior. ``difficulty`` is then the prior of the mean difficulty.

    Examples
    --------
    >>> priors = Priors(ability_spread=Prior("HalfNormal", sigma=1))
    >>> priors.difficulty
    Prior('Normal', mu=0.0, sigma=2.0)
    """

    ability: Prior = rows.ABILITY.prior
    difficulty: Prior = rows.DIFFICULTY.prior
    discrimination: Prior = rows.DISCRIMINATION.prior
    guessing: Prior | None = None
    log_precision: Prior = rows.LOG_PRECISION.prior
    ability_spread: Prior | None = None
    centre_on_data: bool = False
    learned: bool = False

    def __post_init__(self) -> None:
        for name, prior in self._by_parameter().items():
            if not isinstance(prior, Prior):
                raise ValueError(
                    f"The prior of {name} is {prior!r}; "
                    "pass a Prior, like Prior('Normal', sigma=2)."
                )
            low, high = PARAMETERS[name].scale.support
            outside = [x for x in (low - 1e-9, high + 1e-9) if math.isfinite(x)]
            # A prior truncated to lie wholly above the range.
            outside += [x for x in [prior.arguments.get("lower", low)] if x >= high]
            if outside and allows(prior, outside):
                raise ValueError(
                    f"{name} must lie between {low} and {high}, but {prior!r} allows "
                    f"other values; use a prior like {PARAMETERS[name].prior!r}."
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
        if self.learned:
            fixed = [rows.DISCRIMINATION, rows.GUESSING, rows.LOG_PRECISION]
            unused = [row.name for row in fixed if self.of(row) != row.prior]
            if unused := unused + ["centre_on_data"] * self.centre_on_data:
                raise ValueError(
                    f"Learned priors would not use {listing(unused)}; leave out "
                    "that or learned=True."
                )

    def of(self, row: Parameter) -> Prior:
        """A parameter's prior, unless that is learned."""
        return getattr(self, row.name, None) or row.prior

    def learns(self, row: Parameter) -> bool:
        """Whether the items teach an item parameter's mean and spread."""
        return self.learned or (row == rows.GUESSING and self.guessing is None)

    def _by_parameter(self) -> dict[str, Prior]:
        unset = {"centre_on_data", "learned"}
        unset |= {n for n in ("guessing", "ability_spread") if getattr(self, n) is None}
        names = [field.name for field in fields(self) if field.name not in unset]
        return {name: getattr(self, name) for name in names}

    def to_json(self) -> str:
        """The priors as JSON text."""
        priors = {
            name: {"name": prior.name, **prior.arguments}
            for name, prior in self._by_parameter().items()
        }
        flags = {"centre_on_data": bool(self.centre_on_data)}
        return json.dumps(priors | flags | ({"learned": True} if self.learned else {}))

    @classmethod
    def from_json(cls, text: str) -> Priors:
        """Read what ``to_json`` wrote."""
        stored = json.loads(text)
        flags = {key: stored.pop(key, False) for key in ("centre_on_data", "learned")}
        priors: dict[str, Any] = {name: Prior(**row) for name, row in stored.items()}
        return cls(**priors, **flags)


PRESETS = {
    "default": Priors(),
    "learned": Priors(learned=True),
    # theta ~ N(0, v) with v ~ InvGamma(3, 2) is Student's t once v is integrated out.
    "model-1": Priors(
        ability=Prior("StudentT", nu=6, sigma=math.sqrt(2 / 3)),
        guessing=rows.GUESSING.prior,
    ),
    # (alpha, beta) ~ N(M, diag(0.25, 1)) with M ~ N(T, I) integrated out, alpha > 0.
    "model-2": Priors(
        difficulty=Prior("Normal", sigma=math.sqrt(2)),
        discrimination=Prior("TruncatedNormal", mu=1, sigma=math.sqrt(1.25), lower=0),
        guessing=rows.GUESSING.prior,
        centre_on_data=True,
    ),
    "model-3": Priors(
        ability=Prior("Normal", sigma=3),
        difficulty=Prior("Normal", sigma=10),
        guessing=rows.GUESSING.prior,
    ),
}


def get_priors(priors: Priors | str | xr.DataTree | None = None) -> Priors:
    """Return the priors of a preset, or those that a fit used.

    Parameters
    ----------
    priors : str, Priors, DataTree or None
        ``"default"`` (or None), ``"learned"``, ``"model-1"``, ``"model-2"``,
        ``"model-3"``, or a fit.

    Raises
    ------
    ValueError
        If the fit's model was edited in a way that bears on a prior, since only the
        model itself holds such priors.

    Examples
    --------
    >>> get_priors("model-3").ability
    Prior('Normal', mu=0.0, sigma=3.0)
    """
    if isinstance(priors, Priors):
        return priors
    if isinstance(priors, xr.DataTree):
        if edited := edited_priors(priors):
            raise ValueError(
                "This fit's model was edited, so only the model holds the priors of "
                f"{listing(edited, 9)}. Those that build_model was given are "
                "Priors.from_json(result.attrs['priors'])."
            )
        return Priors.from_json(priors.attrs["priors"])
    name = "default" if priors is None else priors
    if not isinstance(name, str):
        raise ValueError(
            f"priors is {priors!r}; pass Priors(...) or the name of a preset."
        )
    check_choice("priors preset", name, PRESETS)
    return PRESETS[name]


def edited_priors(result: xr.DataTree) -> list[str]:
    """The variables whose prior may not be the one recorded, as a model was edited."""
    return json.loads(result.attrs.get("edited_priors", "[]"))


def priors_in_use(variant: Variant, priors: Priors) -> dict[Parameter, Prior]:
    """Each variable of the posterior with its prior, in the order of the posterior."""
    used = [rows.ABILITY, *variant.item_rows]
    if priors.ability_spread is not None:
        used.append(rows.ABILITY_SPREAD)
    return {row: priors.of(row) for row in used}

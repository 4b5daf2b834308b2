"""What a result records of the edits to the PyMC model that it came from."""

from __future__ import annotations

import json

import xarray as xr

from irt_models.model.variants import get_variant


def edited_priors(result: xr.DataTree) -> list[str]:
    """The variables whose prior may not be the one recorded in the result."""
    if "edited_priors" in result.attrs:
        return json.loads(result.attrs["edited_priors"])
    if not result.attrs.get("edited"):
        return []
    # An earlier release recorded that a model was sampled, but not what was in it.
    spread = {"ability_spread"} & json.loads(result.attrs["priors"]).keys()
    return [*get_variant(result.attrs["variant"]).parameters, *spread]


def edited_likelihood(result: xr.DataTree) -> bool:
    """Whether the responses depend on the parameters otherwise than in the variant."""
    if "edited_likelihood" in result.attrs:
        return bool(result.attrs["edited_likelihood"])
    # In an earlier release's result, only pm.do's name for f(x) in place of x shows it.
    posterior = result.children.get("posterior", ())
    parameters = get_variant(result.attrs["variant"]).parameters
    return any(f"do_{name}" in posterior for name in parameters)


def check_likelihood(result: xr.DataTree, advice: str) -> None:
    """Raise unless the variant's likelihood is the one that the fit used."""
    if edited_likelihood(result):
        raise ValueError(
            "This fit's model was edited so that its likelihood is no longer that of "
            f"variant {result.attrs['variant']!r}, and a result does not hold its "
            f"model; {advice}"
        )

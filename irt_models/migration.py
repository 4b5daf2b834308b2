"""Bring a fit that an earlier release saved to the current format."""

import json

import xarray as xr

from irt_models.model.problem import unsqueeze
from irt_models.model.results import FORMAT_VERSION, observed_cells
from irt_models.model.variants import get_variant


def migrated(result: xr.DataTree) -> xr.DataTree:
    """The fit as this release would have laid it out. It may be changed in place."""
    if result.attrs["format_version"] == 1:
        _record_edits(result)
        _leave_out_constant_items(result)
    if result.attrs["format_version"] <= 2:
        _keep_one_population(result)
    result.attrs["format_version"] = FORMAT_VERSION
    return result


def _keep_one_population(result: xr.DataTree) -> None:
    """Before format 3, the groups of DIF differed in their means alone."""
    if (structure := json.loads(result.attrs.get("structure", "{}"))).get("dif"):
        result.attrs["structure"] = json.dumps(structure | {"groups": False})


def _record_edits(result: xr.DataTree) -> None:
    """Format 1 may say that a model was edited but not how, so any prior may be."""
    if not result.attrs.get("edited") or "edited_priors" in result.attrs:
        return
    names = get_variant(result.attrs["variant"]).parameters
    spread = {"ability_spread"} & json.loads(result.attrs["priors"]).keys()
    result.attrs["edited_priors"] = json.dumps([*names, *spread])
    # Only pm.do's name for f(x) in place of x shows another likelihood.
    replaced = any(f"do_{name}" in result["posterior"] for name in names)
    result.attrs["edited_likelihood"] = int(replaced)


def _leave_out_constant_items(result: xr.DataTree) -> None:
    """Format 1 may have fitted uninformative items, whose estimates mean nothing."""
    cells, family = observed_cells(result), get_variant(result.attrs["variant"]).family
    constant = family.uninformative_items(cells)[cells.item_index]
    if not constant.any() or constant.all():
        return
    observed = result["observed_data"].to_dataset()
    left_out = observed.isel(cell=constant)
    if result.attrs["squeezed"]:
        given = unsqueeze(cells.response[constant], len(cells.respondents))
        left_out["response"] = "cell", given
    result["observed_data"] = xr.DataTree(observed.isel(cell=~constant))
    result["left_out_data"] = xr.DataTree(left_out)

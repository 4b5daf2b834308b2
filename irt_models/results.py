"""The layout of a fit: how it is assembled, and how its parts are read."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

import numpy as np
import xarray as xr

from irt_models.data.cells import Cells
from irt_models.problem import Problem, unsqueeze

FORMAT_VERSION = 1


def assemble(
    problem: Problem,
    groups: Mapping[str, xr.Dataset],
    *,
    sampler: str,
    seed: int,
    converge_on: Sequence[str],
    **settings: int | str,
) -> xr.DataTree:
    """Put an engine's groups together with the data and the settings."""
    dtype = np.int8 if problem.variant.family.discrete else float
    data = {"observed_data": _as_group(problem.cells, dtype)}
    if problem.left_out is not None:
        data["left_out_data"] = _as_group(problem.left_out, dtype)
    # netCDF attributes hold text and numbers only.
    attrs = {
        "format_version": FORMAT_VERSION,
        "irt_ensemble_version": version("irt-ensemble"),
        "variant": problem.variant.name,
        "priors": problem.priors.to_json(),
        "squeezed": int(problem.squeezed),
        "sampler": sampler,
        "seed": seed,
        "converge_on": json.dumps(list(converge_on)),
        **settings,
    }
    root = {"/": xr.Dataset(attrs=attrs), **groups, **data}
    return xr.DataTree.from_dict(root)


def _as_group(cells: Cells, dtype: type) -> xr.Dataset:
    return xr.Dataset(
        {"response": ("cell", cells.response.astype(dtype))},
        coords={
            "respondent_index": ("cell", cells.respondent_index),
            "item_index": ("cell", cells.item_index),
        },
    ).assign_coords(_named(cells))


def labelled(
    problem: Problem, arrays: Mapping[str, np.ndarray], **leading: Any
) -> xr.Dataset:
    """Name the axes of parameters; ``leading`` gives the coordinates of the first."""
    dataset = xr.Dataset(
        {
            name: ((*leading, *problem.dims.get(name, ())), values)
            for name, values in arrays.items()
        },
        coords=leading,
    )
    return with_names(dataset, problem.cells)


def with_names(dataset: xr.Dataset, cells: Cells) -> xr.Dataset:
    """Attach the names of the respondents and items, where those dimensions occur."""
    names = _named(cells)
    return dataset.assign_coords({d: names[d] for d in names if d in dataset.dims})


def _named(cells: Cells) -> dict[str, tuple[str, np.ndarray]]:
    return {dim: (dim, names.to_numpy()) for dim, names in cells.coords.items()}


def check_result(result: Any) -> None:
    """Raise unless ``result`` is a fit."""
    if not isinstance(result, xr.DataTree) or "variant" not in result.attrs:
        raise ValueError(
            f"Expected a fit but got a {type(result).__name__} that is not one; pass "
            "what irt_models.fit, sample_model or load returns."
        )


def observed_cells(result: xr.DataTree) -> Cells:
    """The cells as the likelihood of a result read them."""
    check_result(result)
    return _as_cells(result["observed_data"].to_dataset())


def given_cells(result: xr.DataTree) -> Cells:
    """The cells as the user gave them: none squeezed, and none left out."""
    check_result(result)
    given = result["observed_data"].to_dataset()
    if result.attrs.get("squeezed"):
        original = unsqueeze(given["response"].to_numpy(), given.sizes["respondent"])
        given["response"] = "cell", original
    if "left_out_data" in result.children:
        given = xr.concat([given, result["left_out_data"].to_dataset()], "cell")
    return _as_cells(given)


def left_out_items(result: xr.DataTree) -> np.ndarray:
    """Which items had answers that the likelihood left out as uninformative."""
    mask = np.zeros(result["observed_data"].sizes["item"], dtype=bool)
    if "left_out_data" in result.children:
        mask[result["left_out_data"]["item_index"].to_numpy()] = True
    return mask


def _as_cells(observed: xr.Dataset) -> Cells:
    return Cells(
        observed["respondent_index"].to_numpy(),
        observed["item_index"].to_numpy(),
        observed["response"].to_numpy().astype(float),
        observed.get_index("respondent"),
        observed.get_index("item"),
    )


def posterior_draws(result: xr.DataTree) -> xr.Dataset:
    """The draws of a result; point estimates are refused."""
    check_result(result)
    if "posterior" not in result.children:
        raise ValueError(
            f"This fit (sampler {result.attrs['sampler']!r}) holds point estimates and "
            "no draws; refit with sampler='auto'."
        )
    return result["posterior"].to_dataset()


def joint_draws(result: xr.DataTree) -> xr.Dataset:
    """The draws of a result that kept those of the items too."""
    posterior = posterior_draws(result)
    if "difficulty" not in posterior:
        raise ValueError("This fit kept no item draws; refit with item_draws=True.")
    return posterior


def estimates(result: xr.DataTree) -> xr.Dataset:
    """The posterior mean, or the point estimate, of every parameter."""
    check_result(result)
    if "point_estimate" in result.children:
        return result["point_estimate"].to_dataset()
    means = posterior_draws(result).mean(("chain", "draw"))
    if "item_summary" in result.children:
        summary = result["item_summary"].to_dataset()
        means = means.merge(summary.sel(statistic="mean", drop=True))
    return means

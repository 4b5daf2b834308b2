"""The layout of a fit: how it is assembled, and how its parts are read."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from irt_models.data.cells import Cells
from irt_models.model import known_data
from irt_models.model.hierarchy import LUCK
from irt_models.model.priors import Priors
from irt_models.model.problem import Problem
from irt_models.model.structure import Structure
from irt_models.model.variants import get_variant

# Version 2 added trials, ordered answers, structures and learned priors.
# Version 3 added groups with their own spread, reversed items and fixed ones.
FORMAT_VERSION = 3
# The variant of a fit to votes whose true classes are not all known.
PANEL_VARIANT = "latent-label"
_FIXED = "fixed_"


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
    cells = problem.cells
    data = {"observed_data": _as_group(cells, problem)}
    if problem.left_out is not None:
        data["left_out_data"] = _as_group(problem.left_out, problem)
    constants: dict[str, Any] = {k: ("item", x) for k, x in problem.constants.items()}
    if (problem.signs < 0).any():
        constants["signs"] = "item", problem.signs
    for name, known in problem.fixed.items():
        constants[_FIXED + name] = problem.variables[name].dims, known
    if constants:
        data["constant_data"] = with_names(xr.Dataset(constants), problem)
    for dim in cells.coords:
        if (known := getattr(cells, f"{dim}_data")).size:
            data[f"{dim}_data"] = known_data.as_group(known, dim)
    if LUCK in groups.get("posterior", ()):
        data["latent"] = groups["posterior"][[LUCK]]
        data["posterior"] = groups["posterior"].drop_dims("pair")
    if problem.structure != Structure():
        settings["structure"] = problem.structure.to_json()
    if cells.levels is not None:
        settings["levels"] = json.dumps(
            np.array(cells.levels, object).tolist(), default=str
        )
    if cells.choices is not None and cells.key is not None:
        options = {"all": cells.choices.categories.tolist(), "key": cells.key.tolist()}
        found = {"found": True} if cells.key_is_found else {}
        settings["options"] = json.dumps(options | found)
    if cells._logs:
        settings["logs"] = cells._logs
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


def _as_group(cells: Cells, problem: Problem) -> xr.Dataset:
    dtype = problem.variant.family.dtype
    if dtype is int and abs(cells.response).max() < 128:
        dtype = np.int8
    coords = {
        "respondent_index": cells.respondent_index,
        "item_index": cells.item_index,
    }
    if cells.trials is not None:
        coords["trials"] = cells.trials.astype(np.int64)
    if cells.choices is not None:
        coords["choice"] = cells.choices.codes
    return xr.Dataset(
        {"response": ("cell", cells.response.astype(dtype))},
        coords={name: ("cell", values) for name, values in coords.items()},
    ).assign_coords(_named(cells.coords))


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
    return with_names(dataset, problem)


def with_names(dataset: xr.Dataset, problem: Problem) -> xr.Dataset:
    """Attach the names along those of the problem's dimensions that occur."""
    occurring = {d: x for d, x in problem.coords.items() if d in dataset.dims}
    named = _named(occurring)
    if problem.fixed and "item" in named:
        named["fixed"] = "item", problem.held
    return dataset.assign_coords(named)


def _named(coords: Mapping[str, pd.Index]) -> dict[str, tuple[str, np.ndarray]]:
    return {dim: (dim, names.to_numpy()) for dim, names in coords.items()}


def check_result(result: Any) -> None:
    """Raise unless ``result`` is a fit."""
    if not isinstance(result, xr.DataTree) or "variant" not in result.attrs:
        raise ValueError(
            f"Expected a fit but got a {type(result).__name__} that is not one; pass "
            "what irt_models.fit, sample_model, from_pymc or load returns."
        )


def is_panel(result: Any) -> bool:
    """Whether this is a fit to votes, which has abilities but no item parameters."""
    is_fit = isinstance(result, xr.DataTree)
    return is_fit and result.attrs.get("variant") == PANEL_VARIANT


def true_accuracy(panel: xr.DataTree) -> xr.DataArray:
    """A panel's draws of accuracy that allow for shared mistakes, as labels do."""
    posterior = panel["posterior"].to_dataset()
    return posterior.get("true_accuracy", posterior["accuracy"])


def observed_cells(result: xr.DataTree) -> Cells:
    """The cells as the likelihood of a result read them."""
    check_result(result)
    if is_panel(result):
        raise ValueError(
            "This is a fit to votes without labels, which has no right answers and no "
            "item parameters; use leaderboard, weight_intervals or write_report."
        )
    return as_cells(result["observed_data"].to_dataset(), result)


def fitted_problem(result: xr.DataTree) -> Problem:
    """The problem that a result is of, as it was before any edits to its model."""
    cells, variant = observed_cells(result), get_variant(result.attrs["variant"])
    stored = result.children.get("constant_data", xr.DataTree()).to_dataset()
    constants = {str(name): x.to_numpy() for name, x in stored.items()}
    signs = constants.pop("signs", np.ones(0))
    known = [name for name in constants if name.startswith(_FIXED)]
    fixed = {name.removeprefix(_FIXED): constants.pop(name) for name in known}
    family = variant.family.for_cells(cells, variant.name).with_constants(constants)
    return Problem(
        cells,
        replace(variant, family=family),
        Priors.from_json(result.attrs["priors"]),
        bool(result.attrs["squeezed"]),
        structure=Structure(**json.loads(result.attrs.get("structure", "{}"))),
        constants=constants,
        signs=signs,
        fixed=fixed,
    )


def as_cells(observed: xr.Dataset, result: xr.DataTree) -> Cells:
    """A group of responses as cells, with what the result knows of their owners."""
    further: dict[str, Any] = {
        group: known_data.as_frame(result[group].to_dataset(), dim)
        for dim in ("respondent", "item")
        if (group := f"{dim}_data") in result.children
    }
    if "trials" in observed.coords:
        further["trials"] = observed["trials"].to_numpy().astype(float)
    if "levels" in result.attrs:
        further["levels"] = tuple(json.loads(result.attrs["levels"]))
    if "choice" in observed.coords:
        options, codes = json.loads(result.attrs["options"]), observed["choice"].values
        further["choices"] = pd.Categorical.from_codes(codes, options["all"])
        further["key"] = pd.Series(
            options["key"], observed.get_index("item"), name="key"
        )
        further["key"].attrs["found"] = options.get("found", False)
    further["_logs"] = result.attrs.get("logs")
    return Cells(
        observed["respondent_index"].to_numpy(),
        observed["item_index"].to_numpy(),
        observed["response"].to_numpy().astype(float),
        observed.get_index("respondent"),
        observed.get_index("item"),
        **further,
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
    """The draws of a result that kept those of the items, with any clusters' luck."""
    posterior = posterior_draws(result)
    if "difficulty" not in posterior:
        raise ValueError(
            "This fit kept no item draws; refit with item_draws=True, and with fewer "
            "draws if memory is short."
        )
    if "latent" in result.children:
        return posterior.assign(result["latent"].to_dataset())
    return posterior


def estimates(result: xr.DataTree) -> xr.Dataset:
    """The posterior mean, or the point estimate, of every parameter."""
    check_result(result)
    if "point_estimate" in result.children:
        return result["point_estimate"].to_dataset()
    over: Any = {
        "dim": ("chain", "draw"),
        "skipna": False,
    }  # skipping would copy the draws
    means = posterior_draws(result).mean(**over)
    if "latent" in result.children:
        means = means.merge(result["latent"].to_dataset().mean(**over))
    if "item_summary" in result.children:
        summary = result["item_summary"].to_dataset()
        means = means.merge(summary.sel(statistic="mean", drop=True))
    return means

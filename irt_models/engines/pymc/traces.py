"""What PyMC's samplers and nutpie return, in the layout of a result."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from irt_models import compat
from irt_models.io import listing
from irt_models.model.parts.parameters import PARAMETERS
from irt_models.model.problem import Problem
from irt_models.model.results import with_names
from irt_models.model.rotation import Alignment

if TYPE_CHECKING:
    from pymc import Model

# The statistics that are kept: nutpie's name, and the one that PyMC and ArviZ use.
_STATS = {
    "diverging": "diverging",
    "energy": "energy",
    "depth": "tree_depth",
    "maxdepth_reached": "reached_max_treedepth",
    "n_steps": "n_steps",
    "step_size": "step_size",
    "logp": "lp",
}
_ADVICE = "pass the model that was sampled."


def nuts_statistics(stats: xr.Dataset) -> xr.Dataset:
    """Those statistics of NUTS that are there, one value for each draw."""
    kept = {}
    for nutpies, name in _STATS.items():
        found = stats.get(name, stats.get(nutpies))
        if found is None:
            continue
        # Each of several NUTS steps has its own, and only their alarms combine.
        steps = [dim for dim in found.dims if dim not in ("chain", "draw")]
        if not steps or found.dtype == bool:
            kept[name] = found.any(steps) if steps else found
    return xr.Dataset(kept)


def as_groups(
    posterior: xr.Dataset,
    stats: xr.Dataset,
    model: Model,
    problem: Problem,
    thin: int = 1,
) -> dict[str, xr.Dataset]:
    """Give the draws the model's names and dimensions, and cut off unfinished ones."""
    variables = [
        v
        for v in model.free_RVs + model.deterministics
        if v.name in posterior and v.name not in problem.auxiliary
    ]
    lengths = posterior[variables[0].name].notnull().to_numpy()
    lengths = (
        lengths.reshape(*lengths.shape[:2], -1 if lengths.size else 0).any(2).sum(1)
    )
    chains = np.flatnonzero(2 * lengths >= lengths.max())
    draws = np.arange(thin - 1, lengths[chains].min(), thin)
    coords = {"chain": np.arange(len(chains)), "draw": np.arange(len(draws))}

    def cut(variable: xr.DataArray) -> np.ndarray:
        return variable.transpose(*coords, ...).to_numpy()[np.ix_(chains, draws)]

    named = xr.Dataset(coords=coords)
    for variable in variables:
        name = variable.name
        dims = model.named_vars_to_dims.get(name) or [None] * variable.ndim
        dims = [dim or f"{name}_dim_{axis}" for axis, dim in enumerate(dims)]
        named[name] = ("chain", "draw", *dims), cut(posterior[name])
    for name, x in Alignment(problem)({str(n): named[n].values for n in named}).items():
        named[name].values = x
    added = {d: list(v) for d, v in model.coords.items() if d in named.dims and v}
    kept_stats = {
        name: (("chain", "draw"), cut(stats[name])) for name in stats.data_vars
    }
    return {
        "posterior": with_names(named.assign_coords(added), problem),
        "sample_stats": xr.Dataset(kept_stats, coords),
    }


def read_trace(
    trace: Any, model: Model, problem: Problem, sampled: list[str]
) -> tuple[xr.Dataset, xr.Dataset]:
    """The draws and statistics of a user's trace, checked to be those of ``model``.

    ``sampled`` names the parameters that it must hold.
    """
    pm = compat.pymc()
    if isinstance(trace, pm.backends.base.MultiTrace):
        trace = pm.to_inference_data(trace, model=model)
    is_trace = isinstance(trace, xr.DataTree) or hasattr(trace, "to_datatree")
    groups = compat.to_datatree(trace).children if is_trace else {}
    if "posterior" not in groups:
        raise ValueError(
            f"This {type(trace).__name__} has no group 'posterior'; pass what "
            "pm.sample returned, and then the model."
        )
    posterior = groups["posterior"].to_dataset()
    if foreign := [n for n in PARAMETERS if n in posterior and n not in model]:
        raise ValueError(f"The trace has {foreign}, which the model lacks; {_ADVICE}")
    if lacking := [name for name in sampled if name not in posterior]:
        raise ValueError(
            f"The trace has no draws of {lacking}; sample without var_names, and "
            + _ADVICE
        )
    if not (posterior.sizes.get("chain") and posterior.sizes.get("draw")):
        raise ValueError(
            f"The trace has the sizes {dict(posterior.sizes)}; pass one with at least "
            "one 'chain' and one 'draw'."
        )
    observed = groups.get("observed_data", xr.DataTree()).get("response")
    outcomes = problem.variant.family.outcomes(problem.cells)
    if observed is not None and not np.array_equal(observed, outcomes):
        raise ValueError(f"The trace is of other responses than the model; {_ADVICE}")
    stats = groups.get("sample_stats", xr.DataTree()).to_dataset()
    posterior = _in_the_models_order(posterior, model)
    return posterior.transpose("chain", "draw", ...), nuts_statistics(stats)


def _in_the_models_order(posterior: xr.Dataset, model: Model) -> xr.Dataset:
    for dim, labels in model.coords.items():
        if labels is None or dim not in posterior.dims:
            continue
        ours, theirs = (
            pd.Index(list(x)).map(str) for x in (labels, posterior.get_index(dim))
        )
        if ours.equals(theirs):
            continue
        if len(ours) != len(theirs) or len(ours.symmetric_difference(theirs)):
            raise ValueError(
                f"Along {dim!r} the trace has {listing(theirs, 3)}, and the model "
                f"{listing(ours, 3)}; pass the whole trace, and {_ADVICE}"
            )
        posterior = posterior.isel({dim: theirs.get_indexer(ours)})
    return posterior

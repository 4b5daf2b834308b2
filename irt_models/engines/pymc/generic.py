"""What NUTS and the random walk share: running a library's sampler until it converges.

Neither library can resume a chain, so a longer chain is run from the start, with the
same seed and the model compiled once.
"""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from irt_models.engines.run import Outcome, Settings
from irt_models.limits import check_memory
from irt_models.problem import Problem
from irt_models.results import labelled, with_names
from irt_models.stopping import StoppingRule

if TYPE_CHECKING:
    from pymc import Model

FIRST_DRAWS = 1000
DEFAULT_MAX_DRAWS = 8000

#: Given the sweeps of a chain, returns the posterior and the sampler's statistics.
Run = Callable[[int], tuple[xr.Dataset, xr.Dataset]]


def planned_draws(problem: Problem, settings: Settings) -> list[int]:
    """The chain lengths to try in turn. The first must fit in memory."""
    longest = settings.draws or settings.max_draws or DEFAULT_MAX_DRAWS
    plan = [settings.draws or min(FIRST_DRAWS, longest)]
    while plan[-1] < longest:
        plan.append(min(2 * plan[-1], longest))
    per_draw = (
        settings.chains * settings.thin * sum(map(math.prod, problem.shapes.values()))
    )
    for count, draws in enumerate(plan):
        try:
            check_memory(draws * per_draw, problem.cells.response.size)
        except ValueError as error:
            if count:
                return plan[:count]
            raise ValueError(
                f"{error} Only 'metropolis' and 'gibbs' thin and drop draws as they go."
            ) from None
    return plan


def run_until_converged(
    run: Run,
    plan: list[int],
    model: Model,
    problem: Problem,
    settings: Settings,
    rule: StoppingRule,
    tune: int,
) -> Outcome:
    """Try the planned lengths until ``rule`` is met."""
    outcome = None
    try:
        for draws in plan:
            posterior, stats = run(draws * settings.thin)
            groups = _groups(posterior, stats, model, problem, settings)
            size = _size(groups)
            interrupted = size < draws * settings.chains
            if size > (_size(outcome.groups) if outcome else 0):
                outcome = Outcome(groups, tune, settings.thin, interrupted)
            if interrupted:  # the libraries catch Ctrl-C, and return what they have
                raise KeyboardInterrupt
            if draws < plan[-1] and rule.is_met(groups["posterior"]):
                break
    except KeyboardInterrupt:
        if outcome is None:
            raise
        return dataclasses.replace(outcome, interrupted=True)
    assert outcome is not None
    return outcome


def _size(groups: dict[str, xr.Dataset]) -> int:
    return groups["posterior"].sizes["chain"] * groups["posterior"].sizes["draw"]


def _groups(
    posterior: xr.Dataset,
    stats: xr.Dataset,
    model: Model,
    problem: Problem,
    settings: Settings,
) -> dict[str, xr.Dataset]:
    """Give the draws the model's names and dimensions, and cut off unfinished ones."""
    lengths = posterior[model.free_RVs[0].name].notnull().to_numpy()
    lengths = (
        lengths.reshape(*lengths.shape[:2], -1 if lengths.size else 0).any(2).sum(1)
    )
    chains = np.flatnonzero(2 * lengths >= lengths.max())
    draws = np.arange(settings.thin - 1, lengths[chains].min(), settings.thin)
    coords = {"chain": np.arange(len(chains)), "draw": np.arange(len(draws))}

    def cut(variable: xr.DataArray) -> np.ndarray:
        return variable.to_numpy()[np.ix_(chains, draws)]

    named = xr.Dataset(coords=coords)
    for variable in model.free_RVs + model.deterministics:
        name = variable.name
        dims = model.named_vars_to_dims.get(name) or [None] * variable.ndim
        dims = [dim or f"{name}_dim_{axis}" for axis, dim in enumerate(dims)]
        named[name] = ("chain", "draw", *dims), cut(posterior[name])
    added = {d: list(v) for d, v in model.coords.items() if d in named.dims and v}
    named = with_names(named.assign_coords(added), problem.cells)
    kept_stats = {
        name: (("chain", "draw"), cut(stats[name])) for name in stats.data_vars
    }
    groups = {"posterior": named, "sample_stats": xr.Dataset(kept_stats, coords)}
    if dropped := [name for name in problem.dims if name not in settings.kept(problem)]:
        values = {name: named[name].to_numpy() for name in dropped}
        if len(draws):
            summary = {
                k: np.stack([v.mean((0, 1)), v.std((0, 1))]) for k, v in values.items()
            }
            groups["item_summary"] = labelled(
                problem, summary, statistic=["mean", "sd"]
            )
        groups["posterior"] = named.drop_dims("item")
    return groups

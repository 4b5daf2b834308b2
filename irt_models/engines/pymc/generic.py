"""What NUTS and the random walk share: running a library's sampler until it converges.

Neither library can resume a chain, so a longer chain is run from the start, with the
same seed and the model compiled once.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import xarray as xr

from irt_models.engines.memory import n_parameters, shortage
from irt_models.engines.pymc.traces import as_groups
from irt_models.engines.run import Outcome, Settings
from irt_models.engines.stopping import StoppingRule
from irt_models.model.problem import Problem
from irt_models.model.results import labelled

if TYPE_CHECKING:
    from pymc import Model

FIRST_DRAWS = 1000
DEFAULT_MAX_DRAWS = 8000
# The libraries hold every sweep, of the warm-up too, in the sampler's coordinates and
# in the model's, and copy all that into their trace.
_BYTES_PER_SWEPT_VALUE = 8 * 2 * 2
# nutpie reserves as many addresses again for growing buffers, and these for threads.
_LIBRARY_ADDRESSES = 320 * 2**20

#: Given the sweeps of a chain, returns the posterior and the sampler's statistics.
Run = Callable[[int], tuple[xr.Dataset, xr.Dataset]]


def planned_draws(problem: Problem, settings: Settings, tune: int) -> list[int]:
    """The chain lengths to try in turn. The first must fit in memory."""
    longest = settings.draws or settings.max_draws or DEFAULT_MAX_DRAWS
    plan = [settings.draws or min(FIRST_DRAWS, longest)]
    while plan[-1] < longest:
        plan.append(min(2 * plan[-1], longest))
    _check_memory(plan[0], problem, settings, tune)
    return plan


def _check_memory(draws: int, problem: Problem, settings: Settings, tune: int) -> None:
    if reason := _shortage(draws, problem, settings, tune):
        raise ValueError(
            f"{reason}; pass fewer draws, or sampler='metropolis', which thins and "
            "drops draws as it goes."
        )


def _shortage(draws: int, problem: Problem, settings: Settings, tune: int) -> str:
    swept = settings.chains * (tune + draws * settings.thin) * n_parameters(problem)
    whole = dataclasses.replace(settings, capacity=draws, item_draws=True)
    working = _BYTES_PER_SWEPT_VALUE * swept
    return shortage(problem, whole, working, working + _LIBRARY_ADDRESSES)


def run_until_converged(
    run: Run,
    plan: list[int],
    model: Model,
    problem: Problem,
    settings: Settings,
    rule: StoppingRule,
    tune: int,
) -> Outcome:
    """Try the planned lengths until ``rule`` is met, or the next would not fit."""
    _check_memory(plan[0], problem, settings, tune)  # again, now that it is compiled
    outcome = None
    try:
        for draws in plan:
            if outcome and _shortage(draws, problem, settings, tune):
                raise MemoryError
            groups = _groups(*run(draws * settings.thin), model, problem, settings)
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
    except MemoryError:
        if outcome is None:
            raise
        return dataclasses.replace(outcome, short_of_memory=True)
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
    """The groups of the result, with the items summarised if that was asked for."""
    groups = as_groups(posterior, stats, model, problem, settings.thin)
    named = groups["posterior"]
    if dropped := [name for name in problem.dims if name not in settings.kept(problem)]:
        values = {name: named[name].to_numpy() for name in dropped}
        if named.sizes["draw"]:
            summary = {
                k: np.stack([v.mean((0, 1)), v.std((0, 1))]) for k, v in values.items()
            }
            groups["item_summary"] = labelled(
                problem, summary, statistic=["mean", "sd"]
            )
        groups["posterior"] = named.drop_dims(["item", "pair"], errors="ignore")
    return groups

"""PyMC's random-walk Metropolis step on the PyMC model.

It evaluates the whole likelihood for every single parameter, so it suits small data.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from irt_models import compat
from irt_models.engines.pymc.generic import planned_draws, run_until_converged
from irt_models.engines.pymc.straighten import straightened
from irt_models.engines.run import Outcome, Settings, progress_bar
from irt_models.engines.stopping import StoppingRule
from irt_models.model.problem import Problem
from irt_models.model.pymc_model import declare

if TYPE_CHECKING:
    from pymc import Model

pm = compat.pymc()

DEFAULT_TUNE = 1000


def sample(
    problem: Problem, settings: Settings, rule: StoppingRule, model: Model | None = None
) -> Outcome:
    """Sample ``model``, which by default is the problem's own."""
    tune = DEFAULT_TUNE if settings.tune is None else settings.tune
    plan = planned_draws(problem, settings, tune)
    model = model or declare(problem)
    flat = straightened(model, problem)
    step = pm.step_methods.CompoundStep(
        [pm.Metropolis([value], model=flat) for value in flat.value_vars]
    )
    fresh = step.sampling_state
    # pm.sample disperses the starting points of NUTS only.
    rng, centre = np.random.default_rng(settings.seed), flat.initial_point()
    starts = [
        {
            name: value + rng.uniform(-1, 1, value.shape)
            for name, value in centre.items()
        }
        for _ in range(settings.chains)
    ]

    def run(draws: int) -> tuple[xr.Dataset, xr.Dataset]:
        step.sampling_state = fresh
        done = 0

        def count(draw: Any, **_: object) -> None:
            nonlocal done
            # On one core, PyMC answers Ctrl-C by going on to the next chain.
            if settings.n_threads == 1 and done < draw.chain * (tune + draws):
                raise KeyboardInterrupt
            done += 1
            show("Sampling", done // settings.chains, tune + draws)

        with progress_bar(settings.progress) as show:
            try:
                trace = pm.sample(
                    draws,
                    tune=tune,
                    chains=settings.chains,
                    cores=settings.n_threads,
                    step=step,
                    initvals=starts,
                    random_seed=settings.seed,
                    quiet=True,  # its list of steps names internal variables
                    callback=count,
                    compute_convergence_checks=False,
                    model=flat,
                )
            except ValueError as error:
                if "Not enough samples" in str(error):  # Ctrl-C during the warm-up
                    raise KeyboardInterrupt from None
                raise
        tree = compat.to_datatree(trace)
        accepted = tree["sample_stats"].to_dataset()["accepted"]
        rate = accepted.mean(accepted.dims[2:]).to_dataset(name="acceptance_rate")
        return tree["posterior"].to_dataset(), rate

    return run_until_converged(run, plan, model, problem, settings, rule, tune)

"""NUTS on the PyMC model, through nutpie."""

from __future__ import annotations

from typing import TYPE_CHECKING

import xarray as xr

from irt_models import compat
from irt_models.engines.pymc.generic import planned_draws, run_until_converged
from irt_models.engines.pymc.straighten import straightened
from irt_models.engines.pymc.traces import nuts_statistics
from irt_models.engines.run import Outcome, Settings
from irt_models.engines.stopping import StoppingRule
from irt_models.model.problem import Problem
from irt_models.model.pymc_model import declare

if TYPE_CHECKING:
    from pymc import Model

DEFAULT_TUNE = 500
# A run with divergent transitions is repeated with shorter steps.
_CAUTIOUS_TARGETS = (0.99, 0.998)


def sample(
    problem: Problem, settings: Settings, rule: StoppingRule, model: Model | None = None
) -> Outcome:
    """Sample ``model``, which by default is the problem's own."""
    import nutpie  # after irt_models.model.pymc_model, which imports ArviZ quietly

    tune = DEFAULT_TUNE if settings.tune is None else settings.tune
    if tune < 1:
        raise ValueError(f"tune is {tune}, but NUTS needs a warm-up; leave tune=None.")
    plan = planned_draws(problem, settings, tune)
    model = model or declare(problem)
    flat = straightened(model, problem)
    names = [variable.name for variable in flat.deterministics]
    compiled = nutpie.compile_pymc_model(flat, var_names=names)

    first = settings.target_accept
    targets = [first, *(target for target in _CAUTIOUS_TARGETS if target > first)]

    def run(draws: int) -> tuple[xr.Dataset, xr.Dataset]:
        trace = nutpie.sample(
            compiled,
            draws=draws,
            tune=tune,
            chains=settings.chains,
            cores=settings.n_threads,
            seed=settings.seed,
            target_accept=targets[0],
            save_warmup=False,
            progress_bar=settings.progress,
        )
        tree = compat.to_datatree(trace)
        if "posterior" not in tree.children:  # stopped during the warm-up
            raise KeyboardInterrupt
        stats = nuts_statistics(tree["sample_stats"].to_dataset())
        diverged = stats["diverging"].sum() > rule.thresholds.divergences
        whole = stats["energy"].count() == draws * settings.chains  # no Ctrl-C
        if diverged and whole and len(targets) > 1:
            del targets[0], trace, tree
            return run(draws)
        return tree["posterior"].to_dataset(), stats

    return run_until_converged(run, plan, model, problem, settings, rule, tune)

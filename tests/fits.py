"""Results for tests that are not about sampling."""

import warnings

import numpy as np

import irt_models
from irt_models.model.problem import make_problem
from irt_models.model.results import assemble, labelled


def quick_fit(responses, variant="2pno", **options):
    """A short fit, for tests that do not depend on its having converged."""
    settings = {"draws": 200, "tune": 150, "chains": 2, "seed": 0, "n_jobs": 1}
    if options.get("sampler") == "em":
        settings = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", irt_models.ConvergenceWarning)
        warnings.simplefilter("ignore", irt_models.DataWarning)
        return irt_models.fit(responses, variant, progress=False, **settings | options)


def result_from_draws(responses, variant="1pno", priors=None, structure=None, **draws):
    """A result that holds the given (chain, draw, ...) arrays as its posterior."""
    problem = make_problem(responses, variant, priors, structure)
    chains, length = draws["ability"].shape[:2]
    posterior = labelled(
        problem, draws, chain=np.arange(chains), draw=np.arange(length)
    )
    return assemble(
        problem,
        {"posterior": posterior},
        sampler="metropolis",
        seed=0,
        interrupted=0,
        convergence="passed",
        converge_on=[name for name in draws if name != "cluster_luck"],
    )

from dataclasses import replace

import numpy as np
import pytest

from irt_models.model.problem import make_problem
from irt_models.model.results import assemble, labelled


@pytest.fixture(scope="session")
def known_fit():
    """A result whose every draw is the truth of a simulation."""

    def known_fit(truth, structure=None, priors=None, length=500, responses=None):
        responses = truth.responses if responses is None else responses
        problem = make_problem(
            responses, truth.attrs["variant"], priors, structure, reverse=False
        )
        if "discrimination" in truth:
            problem = replace(problem, signs=np.sign(truth["discrimination"].values))
        draws = {
            name: np.broadcast_to(truth[name], (2, length, *truth[name].shape))
            for name in problem.dims
        }
        posterior = labelled(problem, draws, chain=[0, 1], draw=np.arange(length))
        result = assemble(
            problem, {"posterior": posterior}, sampler="nuts", seed=0, converge_on=draws
        )
        result.attrs["convergence"] = "passed"
        return result

    return known_fit

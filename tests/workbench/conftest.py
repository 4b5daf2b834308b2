import warnings

import numpy as np
import pytest

import irt_models
from irt_models.problem import make_problem
from irt_models.results import assemble, labelled
from irt_models.variants import VARIANTS


def quick_fit(responses, variant="2pno", **options):
    """A short fit, for tests that do not depend on its having converged."""
    settings = {"draws": 200, "tune": 150, "chains": 2, "seed": 0, "n_jobs": 1}
    if options.get("sampler") == "em":
        settings = {}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", irt_models.ConvergenceWarning)
        warnings.simplefilter("ignore", irt_models.DataWarning)
        return irt_models.fit(responses, variant, progress=False, **settings | options)


def result_from_draws(responses, variant="1pno", priors=None, **draws):
    """A result that holds the given (chain, draw, ...) arrays as its posterior."""
    problem = make_problem(responses, variant, priors)
    chains, length = draws["ability"].shape[:2]
    posterior = labelled(
        problem, draws, chain=np.arange(chains), draw=np.arange(length)
    )
    return assemble(
        problem,
        {"posterior": posterior},
        sampler="metropolis",
        seed=0,
        converge_on=draws,
    )


@pytest.fixture(scope="session", name="quick_fit")
def quick_fit_fixture():
    return quick_fit


@pytest.fixture(scope="session", name="result_from_draws")
def result_from_draws_fixture():
    return result_from_draws


@pytest.fixture(scope="session")
def awkward():
    """Responses with missing cells, constant rows and columns, and hostile names."""
    responses = irt_models.simulate("2pno", 24, 12, missing=0.1, seed=1).responses
    frame = responses.to_pandas().rename(index="r{}".format, columns="q{}".format)
    frame["q0"], frame["q1"] = 1.0, 0.0
    frame.iloc[0], frame.iloc[1] = 1.0, 0.0
    frame.loc["r0", "q1"] = frame.loc["r1", "q0"] = np.nan
    frame.iloc[2] = frame["q2"] = np.nan
    hostile = ["<script>document.title='ran'</script>", "$x^$", "_under", "模型\x07"]
    return frame.rename(
        index=dict(zip(frame.index[3:], hostile, strict=False)),
        columns=dict(zip(frame.columns[3:], hostile, strict=False)),
    )


@pytest.fixture(scope="session")
def fits(awkward):
    """The awkward responses, fitted in each way that gives another kind of result."""
    return {
        "draws": quick_fit(awkward),
        "no item draws": quick_fit(awkward, item_draws=False),
        "em": quick_fit(awkward, "bernoulli-beta", sampler="em", priors="model-3"),
    }


@pytest.fixture(scope="session", params=list(VARIANTS))
def simulated_fit(request):
    """The truth and a fit, for each variant."""
    truth = irt_models.simulate(request.param, 60, 15, missing=0.1, seed=2)
    return truth, quick_fit(truth.responses, request.param)

import numpy as np
import pytest

import irt_models
from irt_models.variants import VARIANTS
from tests.fits import quick_fit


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

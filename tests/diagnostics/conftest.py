import pytest

import irt_models
from irt_models.model.variants import VARIANTS
from tests.fits import quick_fit


@pytest.fixture(scope="session", params=VARIANTS)
def simulated_fit(request):
    """The truth and a fit, for each variant."""
    truth = irt_models.simulate(request.param, 60, 15, missing=0.1, seed=2)
    return truth, quick_fit(truth.responses, request.param)

import numpy as np
import pytest
from scipy import stats

import irt_models
from irt_models.model.variants import VARIANTS
from tests.fits import quick_fit


@pytest.fixture(scope="session", params=VARIANTS)
def simulated_fit(request):
    """The truth and a fit, for each variant."""
    # Drawn abilities would be off in mean and spread, and all be missed together.
    even = stats.norm.ppf((np.arange(60) + 0.5) / 60)
    truth = irt_models.simulate(
        request.param, 60, 15, ability=even, missing=0.1, seed=2
    )
    return truth, quick_fit(truth.responses, request.param)

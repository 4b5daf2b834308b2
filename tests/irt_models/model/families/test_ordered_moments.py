"""The checks' shortcuts for ordered answers, against sums over the levels."""

import numpy as np
import pytest

from irt_models.model.families.graded import Graded
from irt_models.model.families.ordered import FAR
from irt_models.model.families.partial_credit import PartialCredit

# The second item lacks the last level.
ITEMS = {
    "discrimination": np.array([1.5, -0.7]),
    "difficulty": np.array([0.4, -1.0]),
    "offset_0": np.array([-1.0, -0.5]),
    "offset_1": np.array([0.2, 0.5]),
    "offset_2": np.array([0.8, 3 * FAR]),
    "lowest": np.array([1, 0]),
    "n_cuts": np.array([3, 2]),
}


@pytest.mark.parametrize("family", [Graded(3), PartialCredit(3)])
def test_prepared_parameters_give_the_moments_of_the_density(family):
    at = ITEMS | {"ability": np.array([-600, -30, -2, 0, 1, 30, 600])[:, None]}
    levels = ITEMS["lowest"] + np.arange(4)[:, None, None]
    chances = np.exp([family.log_density(at, y) for y in levels])
    mean = (chances * levels).sum(axis=0)
    variance = (chances * (levels - mean) ** 2).sum(axis=0)

    prepared = family.prepared(at)
    np.testing.assert_allclose(family.mean(prepared), mean, atol=1e-12)
    found = family.variance_given(mean, prepared)
    np.testing.assert_allclose(found, variance, atol=1e-12)

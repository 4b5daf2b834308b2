"""NUTS's coordinates for a structure leave the posterior as it is."""

import numpy as np
import pytest
from scipy import special

from irt_models import build_model
from irt_models.engines.pymc.straighten import straightened
from irt_models.model.pymc_model import problem_of
from tests.irt_models import wider

UNBOUNDED = {"": np.asarray, "_log__": np.log, "_logodds__": special.logit}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::irt_models.DataWarning")
@pytest.mark.parametrize("name", ["ability_on", "learned", "all parts, fixed slopes"])
def test_the_density_is_the_models_times_a_jacobian_from_finite_differences(name):
    data, arguments = wider.case(name, 6, 6)
    model = build_model(data.responses, **arguments)
    flat = straightened(model, problem_of(model))
    outputs = flat.replace_rvs_by_values([flat[rv.name] for rv in model.free_RVs])
    to_model = flat.compile_fn(outputs, inputs=flat.value_vars, mode="FAST_COMPILE")
    start = flat.initial_point()
    cuts = np.cumsum([value.size for value in start.values()])

    def as_point(x):
        parts = zip(start.items(), np.split(x, cuts[:-1]), strict=True)
        return {key: part.reshape(value.shape) for (key, value), part in parts}

    def in_model(x):
        point = {}
        for rv, value in zip(model.free_RVs, to_model(as_point(x)), strict=True):
            key = model.rvs_to_values[rv].name
            point[key] = UNBOUNDED[key.removeprefix(rv.name)](value)
        return point

    def vector(x):
        return np.concatenate([np.ravel(value) for value in in_model(x).values()])

    x = np.random.default_rng(0).normal(size=cuts[-1]) / 2
    jacobian = [(vector(x + h) - vector(x - h)) / 2e-5 for h in 1e-5 * np.eye(len(x))]
    old = model.compile_logp(mode="FAST_COMPILE")(in_model(x))
    new = flat.compile_logp(mode="FAST_COMPILE")(as_point(x))
    assert new == pytest.approx(old + np.linalg.slogdet(jacobian)[1], abs=1e-5)

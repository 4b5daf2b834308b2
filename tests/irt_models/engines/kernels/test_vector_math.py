"""The traced special functions against SciPy, in both precisions."""

from unittest import mock

import numba
import numpy as np
import pytest
from scipy import special

from irt_models.engines.kernels import compiled, lanes
from irt_models.engines.kernels import vector_math as xp


def _apply(function, x, out):
    for k in lanes.loop(x.shape[0], lanes.LANES):
        out[k:] = function(x[k:])


def apply(function, x):
    out = np.empty_like(x)
    with mock.patch.object(compiled, "kernel", numba.njit):  # not for the disk's cache
        compiled.Call(_apply, function, x, out)()
    return out


def grid(low, high, dtype, space=np.linspace):
    return space(low, high, 100 * lanes.LANES).astype(dtype)


@pytest.mark.parametrize("dtype, error", [(np.float32, 1e-6), (np.float64, 1e-10)])
@pytest.mark.parametrize(
    "ours, theirs, low, high, space",
    [
        (xp.exp, np.exp, -35, 35, np.linspace),
        (xp.log, np.log, 1e-30, 1e30, np.geomspace),
        (xp.log, np.log, 0.3, 0.999, np.linspace),
        (
            xp.scaled_normal_tail,
            lambda a: special.erfcx(a / 2**0.5) / 2,
            0,
            60,
            np.linspace,
        ),
    ],
)
def test_functions_equal_scipy(ours, theirs, low, high, space, dtype, error):
    x = grid(low, high, dtype, space)
    np.testing.assert_allclose(apply(ours, x), theirs(x.astype(float)), rtol=error)


@pytest.mark.parametrize("low, high", [(-100, -8), (-8, 8), (8, 1e6)])
def test_log_ndtr_and_its_slope_equal_scipy(low, high):
    z = grid(low, high, np.float32)
    value, slope = (apply(lambda z, k=k: xp.log_ndtr(z)[k], z) for k in range(2))
    z = z.astype(float)
    np.testing.assert_allclose(value, special.log_ndtr(z), rtol=2e-6, atol=2e-6)
    expected = (2 / np.pi) ** 0.5 / special.erfcx(-z / 2**0.5)
    np.testing.assert_allclose(slope, expected, rtol=4e-6, atol=4e-6)


@pytest.mark.parametrize(
    "k, theirs, error",
    [
        (0, special.gammaln, 1e-10),
        (1, special.digamma, 1e-10),
        (2, lambda x: special.polygamma(1, x), 1e-6),
    ],
)
def test_gamma_functions_equal_scipy(k, theirs, error):
    x = grid(1e-6, 1e12, float, np.geomspace)
    ours = apply(lambda x: xp.gamma_functions(x)[k], x)
    np.testing.assert_allclose(ours, theirs(x), rtol=error, atol=error)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_nan_survives_so_that_a_proposal_is_refused(dtype):
    x = np.full(lanes.LANES, np.nan, dtype)
    assert np.isnan([apply(xp.exp, x), apply(xp.log, x)]).all()


def test_branching_on_a_traced_value_says_what_to_do():
    with pytest.raises(TypeError, match="choose with where"):
        apply(lambda x: x if x > 0 else -x, grid(0, 1, float))

import numpy as np
import pytest
from scipy.special import logsumexp

from diagnostics import pointwise_loo, psis
from irt_models import log_likelihood, simulate
from irt_models.model.families.tabulated import Tabulated
from irt_models.model.variants import VARIANTS
from tests.diagnostics.known import psis_log_weights

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:arviz")


def by_arviz(values):
    with np.errstate(all="ignore"):
        log_weights, k = psis_log_weights(-values)
    return logsumexp(values + log_weights, axis=1), k


def repeated(values, rng, moving):
    """As a Metropolis chain that moves in this share of its steps."""
    moves = np.where(rng.random(values.shape) < moving, np.arange(values.shape[1]), 0)
    return np.take_along_axis(values, np.maximum.accumulate(moves, axis=1), axis=1)


KINDS = {
    "light tails": lambda z, rng: -abs(z) / 10,
    "heavy tails": lambda z, rng: -3 * z**2,
    "weights that underflow": lambda z, rng: -200 * z**2,
    "nearly certain": lambda z, rng: -np.exp(2 * z - 12),
    "densities above one": lambda z, rng: 3 - z**2 / 4,
    "ties": lambda z, rng: repeated(-(z**2) / 3, rng, 0.5),
    "a stuck chain": lambda z, rng: np.where(
        np.arange(z.shape[1]) < z.shape[1] / 4, -2, -(z**2) / 2
    ),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_draws", [100, 203, 225, 1000, 3001])
def test_smoothing_equals_that_of_arviz(kind, n_draws):
    rng = np.random.default_rng(0)
    values = KINDS[kind](rng.normal(size=(12, n_draws)), rng)
    values[:, -1] = values.min(axis=1) * 1.01  # ArviZ 1 refuses a constant tail
    found = psis.digest(values.copy())
    elpd, k = psis.leave_one_out(found, n_draws)
    expected_elpd, expected_k = by_arviz(values)
    # ArviZ 1 gives NaN for some tails that underflow; there we leave the weights raw.
    known = ~np.isnan(expected_elpd)
    assert np.isfinite(elpd).all() and known.sum() > 10
    np.testing.assert_allclose(elpd[known], expected_elpd[known], 1e-9, atol=1e-12)
    np.testing.assert_allclose(k[known], expected_k[known], rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(found.log_mean, logsumexp(values, 1, 1 / n_draws))


def test_a_constant_likelihood_is_its_own_estimate():
    elpd, k = psis.leave_one_out(psis.digest(np.full((1, 400), -0.3)), 400)
    assert (elpd[0], k[0]) == (pytest.approx(-0.3), -np.inf)


@pytest.mark.parametrize("variant", ["2pno", "1pl", "3pno", "beta"])
def test_loo_of_sticky_chains_equals_that_of_arviz(result_from_draws, variant):
    rng = np.random.default_rng(0)
    truth = simulate(variant, 9, 7, difficulty=0, missing=0.2, seed=0)
    at = repeated(np.arange(600)[None], rng, 0.6)[0]
    draws = {}
    for name in VARIANTS[variant].parameters:
        noise = rng.normal(1, 0.1, (600, truth[name].size))[at]
        # A move along a ridge leaves the predictor as it was, but for rounding.
        noise *= 1 + 2e-16 * rng.integers(-1, 2, noise.shape)
        draws[name] = ((truth[name].values + 0.1) * noise).reshape(2, 300, -1)
    result = result_from_draws(truth.responses, variant, **draws)
    elpd, k = by_arviz(log_likelihood(result)["response"].values.reshape(600, -1).T)
    ours = pointwise_loo(result)
    np.testing.assert_allclose(ours["elpd"], elpd, atol=1e-10)
    np.testing.assert_allclose(ours["pareto_k"], k, atol=1e-6)


@pytest.mark.parametrize("variant", ["2pno", "2pl"])
def test_the_tables_agree_with_the_family_within_and_beyond_their_ends(variant):
    family, rng = VARIANTS[variant].family, np.random.default_rng(0)
    eta = np.r_[rng.uniform(-20, 20, 20_000), -16, 16, 0, -1e30, 1e30, np.nan]
    at = {"ability": eta / 2, "discrimination": 2.0, "difficulty": 0.0}
    for name, *response in [
        ("mean",),
        ("information",),
        ("log_density", 0),
        ("log_density", 1),
    ]:
        ours = getattr(Tabulated(family), name)(at, *response)
        exact, near = getattr(family, name)(at, *response), abs(eta) < 5
        np.testing.assert_allclose(ours, exact, rtol=1e-7)
        np.testing.assert_allclose(ours[near], exact[near], rtol=1e-9)

"""Groups, signs and fixed items, as rows of the model, against SciPy."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from irt_models import Prior, Priors, Structure, simulate
from irt_models.compat import pymc
from irt_models.model.prior_draws import draw_prior
from irt_models.model.problem import make_problem
from irt_models.model.pymc_model import declare
from tests.irt_models.model.test_wider_models import densities

GROUP = np.arange(9) % 3
KNOWN = {"respondent_data": {"g": GROUP}, "item_data": {"d": [0, 0, 1, 1]}}


def problem_with(priors=None, **parts):
    responses = simulate("2pl", 9, 4, seed=0, **KNOWN).responses
    return make_problem(responses, "2pl", priors, Structure(**parts))


def test_each_group_has_its_own_mean_and_spread_in_each_dimension():
    problem = problem_with(groups="g", dimensions="d")
    p = draw_prior(problem, np.random.default_rng(0))
    mean = np.vstack([[0, 0], p["ability_effect"]])[GROUP]
    spread = np.vstack([[1, 1], p["group_spread"]])[GROUP]
    expected = [
        stats.multivariate_normal(mu, np.outer(s, s) * p["ability_correlation"]).logpdf(
            x
        )
        for x, mu, s in zip(p["ability"], mean, spread, strict=True)
    ]
    np.testing.assert_allclose(densities(declare(problem), p)["ability"], expected)

    known = {k: p[k] for k in ("partial_correlation", "group_spread", "ability_effect")}
    model = pymc().do(declare(problem), known)
    drawn = pymc().draw(model["ability"], 300, random_seed=0, mode="FAST_COMPILE")
    covariance = np.cov(((drawn - mean) / spread).reshape(-1, 2).T)
    np.testing.assert_allclose(covariance, p["ability_correlation"], atol=0.11)


def test_the_prior_draws_of_a_group_have_its_moments():
    n, truth = 6000, {"ability_effect": [1, -2], "group_spread": [0.5, 2]}
    known = {"respondent_data": {"g": np.arange(n) % 3}, "seed": 0}
    data = simulate("2pl", n, 1, structure=Structure(groups="g"), **known, **truth)
    z = (data.ability.values.reshape(-1, 3) - [0, 1, -2]) / [1, 0.5, 2]
    assert min(stats.kstest(x, "norm").pvalue for x in z.T) > 0.001


@pytest.mark.parametrize("slopes", [[np.nan] * 4, [np.nan, -0.7, 2, np.nan]])
def test_signs_and_fixed_items_enter_the_likelihood_and_not_the_prior(slopes):
    slopes, signs = np.array(slopes), np.array([1.0, -1, 1, -1])
    free = np.isnan(slopes)
    fixed = {} if free.all() else {"discrimination": slopes, "difficulty": slopes / 2}
    problem = problem_with(Priors(ability_spread=Prior("HalfNormal")))
    problem = replace(problem, signs=signs, fixed=fixed)
    p = draw_prior(problem, np.random.default_rng(0))
    assert (np.sign(p["discrimination"]) == signs).all()
    np.testing.assert_array_equal(p["discrimination"][~free], slopes[~free])

    found = densities(declare(problem), p)
    chance = stats.logistic.cdf(
        np.outer(p["ability"], p["discrimination"]) - p["difficulty"]
    )
    expected = stats.bernoulli(chance.ravel()).logpmf(problem.cells.response)
    np.testing.assert_allclose(found["response"], expected)
    centre = np.exp(p.get("log_discrimination_mean", 0))
    size = stats.lognorm(0.5, 0, centre).logpdf(abs(p["discrimination"][free]))
    np.testing.assert_allclose(found["discrimination_free"], size)
    ability = stats.norm(p.get("ability_mean", 0), p["ability_spread"])
    np.testing.assert_allclose(found["ability"], ability.logpdf(p["ability"]))
    assert ("ability_mean" in p) == bool(fixed)

"""Priors as data, and simulation from them."""

import dataclasses
import pickle

import numpy as np
import pytest
from scipy import special, stats

from irt_models import Prior, Priors, get_priors, simulate
from irt_models.compat import pymc
from irt_models.model.variants import VARIANTS
from tests.irt_models import reference


@pytest.mark.parametrize("preset", ["default", "model-1", "model-2", "model-3"])
def test_priors_read_back(preset):
    priors = dataclasses.replace(get_priors(preset), ability_spread=Prior("HalfNormal"))
    assert Priors.from_json(priors.to_json()) == priors
    assert pickle.loads(pickle.dumps(priors)) == priors
    assert eval(repr(priors)) == priors


@pytest.mark.parametrize(
    "prior",
    [
        Prior("Normal", mu=1, sigma=2),
        Prior("StudentT", nu=4, mu=1, sigma=2),
        Prior("LogNormal", mu=0.3, sigma=0.5),
        Prior("HalfNormal", sigma=2),
        Prior("TruncatedNormal", mu=1, sigma=2, lower=0),
        Prior("Beta", alpha=2, beta=5),
    ],
    ids=lambda prior: prior.name,
)
def test_scipy_reads_a_prior_as_pymc_does(prior):
    x, pm = np.array([0.1, 0.7]), pymc()
    expected = pm.logp(getattr(pm, prior.name).dist(**prior.arguments), x)
    np.testing.assert_allclose(
        prior.log_density(x), expected.eval(mode="FAST_COMPILE"), rtol=1e-6
    )


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: Prior("Normal", sigma=-1), "sigma.*-1.*positive"),
        (lambda: Prior("Normal", mu="0"), "mu.*'0'.*number"),
        (lambda: Prior("Gauss"), "Gauss.*PyMC distribution"),
        (lambda: Prior("Poisson", mu=1), "Poisson.*continuous"),
        (lambda: Prior("Beta", alpha=-1, beta=1), "alpha=-1"),
        (
            lambda: Priors(discrimination=Prior("Normal")),
            "between 0 and inf.*LogNormal",
        ),
        (lambda: Priors(guessing=Prior("HalfNormal")), "between 0 and 1.*Beta"),
        (lambda: Priors(guessing=Prior("TruncatedNormal", lower=2)), "between 0 and 1"),
        (lambda: Priors(ability=1.0), "ability is 1.0.*Prior"),
        (
            lambda: Priors(
                ability=Prior("Laplace", mu=0, b=1), ability_spread=Prior("HalfNormal")
            ),
            "sigma.*Laplace",
        ),
        (lambda: simulate("1pno", 3, 2, difficulty=[1, 2, 3]), r"\(3,\).*or 2"),
        (lambda: simulate("1pno", 3, 2, guessing=0.1), "'guessing'.*'difficulty'"),
        (lambda: simulate("3pno", 3, 2, guessing=1.5), "1.5.*0 to below 1"),
        (lambda: simulate("1pno", 3, 2, missing=1), "missing is 1"),
    ],
)
def test_bad_input_names_the_value_and_the_fix(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_simulated_answers_have_the_stated_chances():
    n, truth = (
        20_000,
        {"ability": 0.5, "difficulty": [1.0, -1.0], "discrimination": 1.5},
    )
    eta = 0.75 - np.array(truth["difficulty"])
    data = simulate("3pno", n, 2, guessing=0.25, missing=0.2, seed=0, **truth).responses
    np.testing.assert_allclose(data.isnull().mean(), 0.2, atol=4 * 0.4 / np.sqrt(2 * n))
    np.testing.assert_allclose(
        data.mean("respondent"),
        0.25 + 0.75 * special.ndtr(eta),
        atol=4 * 0.5 / np.sqrt(0.8 * n),
    )
    data = simulate("beta", n, 2, log_precision=2, seed=0, **truth).responses
    expected = stats.beta(np.exp((2 + eta[0]) / 2), np.exp((2 - eta[0]) / 2))
    assert stats.kstest(data[:, 0], expected.cdf).pvalue > 0.001


@pytest.mark.parametrize("variant", reference.VARIANTS)
def test_variance_and_information_match_simulation(variant):
    data = simulate(variant, 1, 1, seed=5, ability=0.4, difficulty=0.7)
    p = {name: data[name].item() for name in data.data_vars if name != "responses"}
    p |= dict.fromkeys(p.keys() & {"log_precision"}, 2.0)
    y = VARIANTS[variant].family.draw(
        p | {"ability": np.full(50_000, 0.4)}, np.random.default_rng(0)
    )
    up, down = (
        VARIANTS[variant].family.log_density(p | {"ability": 0.4 + h}, y)
        for h in (1e-5, -1e-5)
    )
    for squares, expected in (
        (((up - down) / 2e-5) ** 2, VARIANTS[variant].family.information(p)),
        (
            (y - VARIANTS[variant].family.mean(p)) ** 2,
            VARIANTS[variant].family.variance(p),
        ),
    ):
        assert abs(squares.mean() - expected) < 4 * stats.sem(squares)

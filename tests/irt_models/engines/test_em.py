"""EM and the direct Beta fit against a constrained optimiser on SciPy's densities."""

import numpy as np
import pytest
from scipy import optimize

from irt_models import ConvergenceWarning, DataWarning, Prior, Priors, fit, simulate
from irt_models.engines import em
from irt_models.model.problem import make_problem
from irt_models.model.variants import get_variant
from tests.irt_models import reference

N, M = 12, 15
MILD = Priors(difficulty=Prior("Normal"), log_precision=Prior("Normal", mu=3))


def responses(variant):
    # A drawn precision can be so high that the objective has only spikes.
    truth = {"log_precision": 2} if variant == "beta" else {}
    data = simulate(variant, N, M, priors=MILD, missing=0.1, seed=3, **truth)
    y = data.responses.to_numpy()
    if variant != "beta":
        y[0] = 1  # a perfect score has no finite maximum-likelihood estimate
    return y


def maximise_directly(variant, y):
    names = get_variant(variant).item_parameters

    def unpack(x):
        p = dict(zip(names, x[N:].reshape(-1, M), strict=True)) | {"ability": x[:N]}
        return p | {k: np.exp(p[k]) for k in p.keys() & {"discrimination"}}

    def loss(x):
        p = unpack(x)
        penalty = (p["ability"] ** 2).sum() / 18 + (p["difficulty"] ** 2).sum() / 200
        penalty += 2 * np.sum(np.log(p.get("discrimination", 1)) ** 2)
        penalty += np.sum(np.square(p.get("log_precision", 0))) / 18
        return penalty - reference.log_likelihood(variant, y, p).sum()

    sums = {"type": "eq", "fun": lambda x: x[N:].reshape(-1, M)[:2].sum(axis=1)}
    start = np.zeros(N + M * len(names))
    options = {"ftol": 1e-11, "maxiter": 500}
    bounds = [(-10, 10)] * len(start)
    best = optimize.minimize(
        loss, start, method="SLSQP", bounds=bounds, constraints=sums, options=options
    )
    assert best.success
    return unpack(best.x)


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("variant", ["bernoulli-beta", "2pl", "beta"])
def test_ends_where_direct_maximisation_ends(variant):
    y = responses(variant)
    result = fit(y, variant, sampler="em", priors="model-3")
    assert "posterior" not in result.children
    assert result.attrs["optimiser_converged"] == 1
    assert result.attrs["convergence"] == "not-assessable"
    assert (np.diff(result["sample_stats"]["objective"]) >= 0).all()
    assert abs(result["point_estimate"]["difficulty"].sum()) < 1e-9
    for name, expected in maximise_directly(variant, y).items():
        np.testing.assert_allclose(result["point_estimate"][name], expected, atol=5e-3)


@pytest.mark.parametrize("variant", ["bernoulli-beta", "2pl"])
def test_q_has_the_gradient_of_the_logistic_likelihood(variant):
    objective, x = em.make_objective(
        make_problem(responses(variant), variant, "model-3")
    )
    x = x + np.random.default_rng(0).normal(size=len(x)) / 2
    np.testing.assert_allclose(objective.expected(x)(x)[1], objective(x)[1], atol=1e-6)


def test_em_steps_alone_climb_to_the_same_point():
    y = responses("bernoulli-beta")
    objective, x = em.make_objective(make_problem(y, "bernoulli-beta", "model-3"))
    values = [objective(x)[0]]
    for _ in range(600):
        x = em.em_step(objective, x)
        values.append(objective(x)[0])
    assert np.diff(values).min() > -1e-8  # the accuracy of the tabulated link
    expected = maximise_directly("bernoulli-beta", y)
    np.testing.assert_allclose(
        x, [*expected["ability"], *expected["difficulty"]], atol=5e-3
    )


def test_an_optimiser_that_is_cut_short_says_so():
    with pytest.warns(ConvergenceWarning, match="optimiser stopped"):
        result = fit(responses("1pl"), "1pl", sampler="em", max_draws=2)
    assert (result.attrs["optimiser_converged"], result.attrs["convergence"]) == (
        0,
        "failed",
    )


def test_a_beta_fit_that_copies_one_item_is_refused():
    y = simulate("beta", 12, 5, priors=MILD, missing=0.1, seed=3).responses
    with pytest.raises(ValueError, match=r"log-precision of item .*sampler='auto'"):
        fit(y, "beta", sampler="em")


def test_an_unanswered_item_changes_nothing_and_gets_its_prior():
    y = responses("2pl")
    plain = fit(y, "2pl", sampler="em")["point_estimate"]
    with pytest.warns(DataWarning, match="No answers"):
        padded = fit(np.c_[y, np.full(N, np.nan)], "2pl", sampler="em")[
            "point_estimate"
        ]
    np.testing.assert_allclose(padded["ability"], plain["ability"], atol=5e-3)
    np.testing.assert_allclose(
        padded["difficulty"], [*plain["difficulty"], 0], atol=5e-3
    )

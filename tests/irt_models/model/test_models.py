"""The PyMC models against SciPy, and the compiled kernels against the PyMC models."""

import functools

import numpy as np
import pandas as pd
import pytest
from scipy import special

from irt_models import (
    Prior,
    Priors,
    build_model,
    fit,
    for_arviz,
    log_likelihood,
    simulate,
)
from irt_models.compat import pymc, to_datatree
from irt_models.engines.kernels.blocks import sides
from irt_models.engines.kernels.noise import Streams
from irt_models.engines.kernels.state import MIXING, Space
from irt_models.engines.pymc.straighten import straightened
from irt_models.model.problem import make_problem
from irt_models.model.pymc_model import problem_of
from irt_models.model.variants import VARIANTS
from tests.irt_models import reference

pm = pymc()

CASES = [(variant, None, 0.2) for variant in reference.VARIANTS] + [
    ("3pno", "model-1", 0.0),
    ("3pno", "model-2", 0.2),
    ("bernoulli-beta", "model-3", 0.0),
    ("2pno", "spread", 0.0),
]
UNBOUNDED = {
    "discrimination": np.log,
    "guessing": special.logit,
    "ability_spread": np.log,
}


@functools.cache
def case(variant, preset, missing):
    priors = reference.LEARNED_SPREAD if preset == "spread" else preset
    priors = priors or Priors(guessing=Prior("Beta", alpha=1, beta=19))
    data = simulate(variant, 7, 5, priors=priors, missing=missing, seed=1)
    y = data.responses.to_numpy()
    y = y.clip(1e-4, 1 - 1e-4) if variant == "beta" else y
    model = build_model(y, variant, priors)
    # Interpreted, which for a few evaluations is quicker than compiled.
    outputs = [model.logp(jacobian=False), model.logp(), model.dlogp()]
    evaluate = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")
    truth = {
        name: data[name].to_numpy() for name in data.data_vars if name != "responses"
    }
    return y, model, evaluate, truth


def in_tails(truth, reach):
    """Predictors out to about +-reach, for right and for wrong answers."""
    changed = {
        "ability": np.linspace(-reach, reach, 7),
        "difficulty": np.linspace(-1, 1, 5),
    }
    if "discrimination" in truth:
        changed["discrimination"] = np.linspace(0.9, 1.0, 5)
    return truth | changed


def point_of(model, parameters):
    return {
        model.rvs_to_values[model[name]].name: UNBOUNDED.get(name, np.asarray)(value)
        for name, value in parameters.items()
    }


@pytest.mark.parametrize("reach", [None, 12, 40])
@pytest.mark.parametrize("variant, preset, missing", CASES)
def test_log_density_and_gradient_equal_scipy(variant, preset, missing, reach):
    y, model, evaluate, truth = case(variant, preset, missing)
    p = in_tails(truth, reach) if reach else truth

    def expected(p):
        return reference.log_likelihood(variant, y, p).sum() + reference.log_prior(
            y, p, preset
        )

    plain, _, gradient = evaluate(point_of(model, p))
    assert plain == pytest.approx(expected(p), rel=1e-6)
    assert np.isfinite(gradient).all()
    first = int("ability_spread" in p)
    for i, step in enumerate(1e-4 * np.eye(7)):
        up, down = (expected(p | {"ability": p["ability"] + s}) for s in (step, -step))
        # Rounding in the difference grows with the size of the log-density.
        noise = 1e-5 + 1e-10 * abs(plain)
        assert gradient[first + i] == pytest.approx(
            (up - down) / 2e-4, rel=1e-5, abs=noise
        )


def kernel_terms(problem, parameters, single=False):
    """At its conditional mean, the mixing gives Student's t's own slope."""
    space, y = Space(problem), problem.variant.family.encode(problem.cells.response)
    both = (x.with_responses(y, single_precision=single) for (x,) in sides(space)[::-1])
    return [side.terms(space.state_at(parameters)) for side in both]


@pytest.mark.slow
@pytest.mark.parametrize("reach", [None, 12, 40])
@pytest.mark.parametrize("variant, preset, missing", CASES)
def test_kernels_equal_the_model(variant, preset, missing, reach):
    """In the precision that the sampler uses."""
    _, model, evaluate, truth = case(variant, preset, missing)
    problem = problem_of(model)
    single = problem.variant.family.single_precision
    p = in_tails(truth, reach) if reach else truth
    _, logp, gradient = evaluate(point_of(model, p))
    rows, items = kernel_terms(problem, p, single)

    ours = np.concatenate(rows.gradient + items.gradient)
    np.testing.assert_allclose(ours, gradient[-len(ours) :], rtol=1e-5, atol=1e-5)

    # The kernels drop constants, so compare changes: of all items, then all abilities.
    moved = p | {name: p[name] * 0.8 for name in problem.variant.item_parameters}
    change = kernel_terms(problem, moved, single)[1].value.sum() - items.value.sum()
    expected = evaluate(point_of(model, moved))[1] - logp
    # Rounding grows with the size of the log-density, not with that of the change.
    noise = 1e-5 + single * np.finfo(np.float32).eps * abs(logp)
    assert change == pytest.approx(expected, rel=1e-6, abs=noise)
    if preset != "model-1":  # there the kernel's value is given the latent precisions
        moved = p | {"ability": p["ability"] * 0.8}
        change = kernel_terms(problem, moved, single)[0].value.sum() - rows.value.sum()
        expected = evaluate(point_of(model, moved))[1] - logp
        assert change == pytest.approx(expected, rel=1e-6, abs=noise)


@pytest.mark.parametrize("variant", ["2pno", "3pno", "2pl"])
def test_single_precision_serves_an_item_with_200_000_answers(variant):
    """The log of an acceptance ratio, over a step of about a standard deviation."""
    data = simulate(variant, 200_000, 2, difficulty=[0.3, -2], seed=0)
    y, problem = data.responses.values, make_problem(data.responses, variant, None)
    p = {name: data[name].values for name in problem.dims}
    moved = p | {"difficulty": p["difficulty"] + 0.005}
    ours, expected = np.diff(
        [
            [
                kernel_terms(problem, at, single=True)[1].value,
                reference.log_likelihood(variant, y, at).sum(0)
                - at["difficulty"] ** 2 / 8,
            ]
            for at in (p, moved)
        ],
        axis=0,
    )[0]
    np.testing.assert_allclose(ours, expected, atol=2e-3)


@pytest.mark.parametrize("variant", ["2pno", "3pno", "2pl", "beta"])
def test_kernel_information(variant):
    """Minus the curvature where the likelihood is log-concave, else Fisher's."""
    y, model, _, p = case(variant, None, 0.2)
    family = VARIANTS[variant].family
    rows = kernel_terms(problem_of(model), p, family.single_precision)[0]
    if family.own_parameters:
        each = family.information(p | {"ability": p["ability"][:, None]})
        expected = (each * ~np.isnan(y)).sum(axis=1)
    else:
        down, here, up = (
            reference.log_likelihood(variant, y, p | {"ability": p["ability"] + h})
            for h in (-1e-3, 0, 1e-3)
        )
        expected = (2 * here - up - down).sum(axis=1) / 1e-6
    np.testing.assert_allclose(rows.information[0][0] - 1, expected, rtol=1e-4)


def test_latent_precisions_have_their_conditional_mean():
    _, model, _, p = case("3pno", "model-1", 0.0)
    space, draws = Space(problem_of(model)), []
    state = space.state_at(p)
    fill, mix = space.mixing_calls(state, Streams(np.random.default_rng(0)))
    for _ in range(2000):
        fill()
        mix()
        draws.append(state[MIXING, space.entries["ability"]] ** 2 * 3 / 2)
    # 1 / v ~ Gamma(3 + 1/2, rate 2 + ability^2 / 2)
    rate = 2 + p["ability"] ** 2 / 2
    error = np.sqrt(3.5) / rate / np.sqrt(2000)
    assert (abs(np.mean(draws, axis=0) - 3.5 / rate) < 4 * error).all()


@pytest.mark.parametrize(
    "variant, priors, n_items",
    [
        ("2pno", None, 3),
        ("3pno", "model-2", 31),
        ("1pl", reference.LEARNED_SPREAD, 3),
        ("2pl", reference.LEARNED_SPREAD, 31),
    ],
)
def test_straightening_keeps_the_posterior(variant, priors, n_items):
    """The new density is the old one times a Jacobian found by finite differences."""
    model = build_model(
        simulate(variant, 3, n_items, seed=0).responses, variant, priors
    )
    flat = straightened(model, problem_of(model))
    outputs = [flat.logp(), *flat.replace_rvs_by_values(flat.deterministics)]
    new = flat.compile_fn(outputs, inputs=flat.value_vars, mode="FAST_COMPILE")
    shapes = {name: value.shape for name, value in flat.initial_point().items()}
    cuts = np.cumsum([np.prod(shape, dtype=int) for shape in shapes.values()])

    def mapped(x):
        parts = zip(shapes.items(), np.split(x, cuts[:-1]), strict=True)
        logp, *values = new(
            {name: part.reshape(shape) for (name, shape), part in parts}
        )
        names = [variable.name for variable in flat.deterministics]
        return logp, point_of(model, dict(zip(names, values, strict=True)))

    def vector(x):
        return np.concatenate([np.ravel(value) for value in mapped(x)[1].values()])

    x = np.random.default_rng(0).normal(size=cuts[-1])
    jacobian = [(vector(x + h) - vector(x - h)) / 2e-5 for h in 1e-5 * np.eye(len(x))]
    logp, point = mapped(x)
    old = model.compile_logp(mode="FAST_COMPILE")(point)
    assert logp == pytest.approx(old + np.linalg.slogdet(jacobian)[1], abs=1e-5)


def test_model_is_plain_and_named_and_imputes_nothing():
    table = pd.DataFrame([[1, 0, np.nan], [0, 1, 1]], ["ann", "bo"], ["q1", "q2", "q3"])
    model = build_model(table, "3pno")
    assert type(model) is pm.Model
    assert model.coords["respondent"] == ("ann", "bo")
    assert model.named_vars_to_dims["guessing"] == ("item",)
    assert not model.discrete_value_vars
    assert model.rvs_to_values[model["response"]].data.tolist() == [1, 0, 0, 1, 1]
    assert "ability -> response" in pm.model_to_graphviz(model).source
    assert problem_of(model.copy()).variant.name == "3pno"


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")
@pytest.mark.parametrize("variant", reference.VARIANTS)
def test_pymc_tools_work_on_a_fit(variant):
    model = build_model(y := case(variant, None, 0.2)[0], variant)
    result = fit(y, variant, draws=100, chains=2, seed=0, progress=False)
    posterior = result["posterior"].to_dataset()

    def quick():  # a new dictionary each time, because PyMC 5 writes to it
        return {"compile_kwargs": {"mode": "FAST_COMPILE"}, "model": model}

    prior = to_datatree(pm.sample_prior_predictive(5, random_seed=0, **quick()))
    assert prior["prior_predictive"]["response"].shape == (1, 5, (~np.isnan(y)).sum())

    drawn = pm.sample_posterior_predictive(
        posterior, random_seed=0, progressbar=False, **quick()
    )
    drawn = to_datatree(drawn)["posterior_predictive"]["response"].to_numpy()
    names = VARIANTS[variant].parameters
    p = {name: posterior[name].to_numpy()[:, :, None, :] for name in names}
    p["ability"] = p["ability"].swapaxes(2, 3)
    expected = VARIANTS[variant].family.mean(p)[:, :, ~np.isnan(y)]
    # A response in [0, 1] has a standard deviation of at most one half.
    assert abs((drawn - expected).mean(axis=(0, 1))).max() < 4.5 * 0.5 / np.sqrt(200)

    theirs = pm.compute_log_likelihood(
        for_arviz(result), extend_inferencedata=False, progressbar=False, **quick()
    )
    first = {name: value[0, 0].to_numpy() for name, value in posterior.items()}
    expected = reference.log_likelihood(variant, y, first)[~np.isnan(y)]
    np.testing.assert_allclose(theirs["response"][0, 0], expected, rtol=1e-6, atol=1e-9)
    np.testing.assert_allclose(
        log_likelihood(result)["response"][0, 0], expected, atol=1e-9
    )


def test_any_pymc_prior_can_be_declared():
    priors = Priors(discrimination=Prior("Gamma", alpha=4, beta=4))
    model = build_model([[1, 0], [1, 1]], "2pno", priors)
    assert model["discrimination"].owner.op.name == "gamma"

"""Every engine against the PyMC model, within Monte Carlo error."""

import dataclasses
import functools

import numpy as np
import pytest
import xarray as xr

from irt_models import (
    BlockedMetropolis,
    ConvergenceWarning,
    Prior,
    Priors,
    build_model,
    fit,
    from_pymc,
    get_priors,
    load,
    sample_model,
    save,
    simulate,
)
from irt_models.compat import pymc, to_datatree
from irt_models.engines.pymc import generic, nuts
from irt_models.engines.run import Settings
from irt_models.engines.stopping import StoppingRule, Thresholds
from irt_models.model.problem import make_problem
from irt_models.model.pymc_model import declare, problem_of
from tests.irt_models import reference

pm = pymc()
# Chains that have not converged agree or differ by chance, so every fit must pass.
pytestmark = pytest.mark.filterwarnings("error::irt_models.ConvergenceWarning")
QUIET = {"seed": 0, "progress": False, "n_jobs": 1}
MILD = Priors(difficulty=Prior("Normal"), log_precision=Prior("Normal", mu=3))


def assert_agree(first, second):
    z = reference.z_scores(first, second)
    assert len(z) >= 16
    assert abs(z).max() < reference.z_limit(len(z))


def by_nuts(*model):
    """One divergence fails the check, and short steps keep chance from bringing one."""
    return sample_model(build_model(*model), draws=1500, target_accept=0.99, **QUIET)


def side_by_side(variant):
    """A full matrix and one with missing cells, sharing no respondent and no item.

    Their posteriors are independent, so one compilation of NUTS serves both.
    """
    full, gaps = (
        simulate(variant, 8, 4, priors=MILD, missing=missing, seed=seed).responses
        for seed, missing in enumerate([0.0, 0.25])
    )
    both = np.full((16, 8), np.nan)
    both[:8, :4], both[8:, 4:] = full, gaps
    return both, full.values, gaps.values


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::irt_models.DataWarning")
@pytest.mark.parametrize("variant", reference.VARIANTS)
def test_metropolis_agrees_with_nuts(variant):
    both, full, gaps = side_by_side(variant)
    apart = Priors(guessing=Prior("Beta", alpha=1, beta=19))  # so they share no prior
    theirs = reference.converged(by_nuts(both, variant, apart))
    for y, rows, columns in (
        (full, slice(8), slice(4)),
        (gaps, slice(8, 16), slice(4, 8)),
    ):
        part = theirs.isel(respondent=rows, item=columns)
        part = part.assign_coords(respondent=np.arange(8), item=np.arange(4))
        ours = fit(y, variant, priors=apart, draws=1000, thin=4, **QUIET)
        assert_agree(ours, xr.DataTree.from_dict({"posterior": part}))


@pytest.mark.slow
def test_gibbs_and_metropolis_agree_with_nuts_on_model_2_with_a_learned_spread():
    priors = dataclasses.replace(
        get_priors("model-2"), ability_spread=Prior("HalfNormal")
    )
    y = simulate("3pno", 10, 6, seed=0).responses
    theirs = by_nuts(y, "3pno", priors)
    # A sweep of Gibbs holds two of the tuned sampler's.
    for sampler, thin in (("gibbs", 4), ("metropolis", 10)):
        ours = fit(
            y, "3pno", priors=priors, sampler=sampler, draws=1000, thin=thin, **QUIET
        )
        assert_agree(ours, theirs)


@functools.cache
def small():
    y = simulate("3pno", 5, 3, seed=2).responses
    return y, fit(y, "3pno", priors="model-1", draws=1000, thin=8, **QUIET)


@pytest.mark.slow
def test_random_walk_agrees():
    y, ours = small()
    theirs = fit(
        y,
        "3pno",
        priors="model-1",
        sampler="random-walk",
        draws=1000,
        thin=4,
        chains=2,
        **QUIET,
    )
    assert theirs["posterior"].sizes["draw"] == 1000
    assert_agree(ours, theirs)


def test_random_walk_repeats_with_its_seed_on_any_number_of_cores():
    options = {
        "sampler": "random-walk",
        "draws": 20,
        "tune": 120,
        "chains": 2,
        "seed": 3,
    }
    y = small()[0]
    with pytest.warns(ConvergenceWarning):
        one, two = (fit(y, "1pl", n_jobs=n, progress=n == 1, **options) for n in (1, 2))
    xr.testing.assert_identical(one, two)


def test_step_method_agrees():
    y, ours = small()
    with build_model(y, "3pno", "model-1") as model:
        step = BlockedMetropolis()
        options = {"tune": 200, "chains": 2, "random_seed": 0, "progressbar": False}
        options["compute_convergence_checks"] = False
        theirs = to_datatree(pm.sample(4000, step=step, cores=1, **options))
        again = to_datatree(pm.sample(50, step=step, cores=2, **options))
    assert_agree(ours, from_pymc(theirs, model))
    xr.testing.assert_equal(
        again["posterior"]["ability"], theirs["posterior"]["ability"][:, :50]
    )


def test_step_method_takes_ordered_answers_signs_and_learned_priors():
    data = simulate("graded", 60, 3, levels=3, seed=0)
    problem = make_problem(data.responses, "graded", "learned")
    with declare(dataclasses.replace(problem, signs=np.array([1.0, -1, 1]))) as model:
        step, point = BlockedMetropolis(), model.initial_point()
    step.rng, step.tune = np.random.default_rng(0), False
    moved, logp = point, model.compile_logp(mode="FAST_COMPILE")
    for _ in range(10):  # one sweep may refuse every proposal for a spread
        moved = step.step(moved)[0]
    assert {name for name in point if (moved[name] != point[name]).any()} == set(point)
    assert step._chain.log_likelihood() == pytest.approx(
        model.compile_logp(model.observed_RVs, mode="FAST_COMPILE")(moved), rel=1e-5
    )
    assert np.isfinite(logp(moved))


def test_step_method_refuses_a_changed_posterior():
    with build_model(small()[0]) as model:
        pm.Deterministic("best", model["ability"].max())
        BlockedMetropolis()
        pm.Normal("size", model["ability"], observed=np.zeros(5))
        with pytest.raises(ValueError, match=r"'size'.*sample_model"):
            BlockedMetropolis()


def test_an_edited_model_is_sampled_with_its_additions(tmp_path):
    y = small()[0]
    measured = np.array([2.0, -2, 1, -1, 0])
    with build_model(y, "1pl") as model:
        pm.Normal("measured", model["ability"], 0.05, observed=measured)
        pm.HalfNormal("extra", 2, shape=2)
        pm.Deterministic("top", model["ability"].max())
    result = sample_model(model, **QUIET)
    posterior = result["posterior"].to_dataset()
    assert result.attrs["convergence"] == "passed"
    assert {"diverging", "energy", "tree_depth"} <= set(
        result["sample_stats"].data_vars
    )
    # Three answers have slope at most 3, which moves a mean by 3 / 401 at most.
    means = posterior.mean(("chain", "draw"))
    np.testing.assert_allclose(means["ability"], measured * 400 / 401, atol=0.015)
    np.testing.assert_allclose(
        means["extra"], 2 * np.sqrt(2 / np.pi), atol=4 * 1.2 / np.sqrt(400)
    )
    np.testing.assert_array_equal(
        posterior["top"], posterior["ability"].max("respondent")
    )
    save(result, tmp_path / "edited.nc")
    xr.testing.assert_identical(load(tmp_path / "edited.nc"), result)


@pytest.mark.slow
def test_auto_falls_back_to_nuts_which_extends_and_repeats():
    priors = Priors(difficulty=Prior("Laplace", mu=0, b=1))
    options = QUIET | {
        "priors": priors,
        "chains": 2,
        "thresholds": Thresholds(ess_tail=2500),
    }
    grown = fit(small()[0], "1pl", **options)
    draws = grown["posterior"].sizes["draw"]
    assert (grown.attrs["sampler"], grown.attrs["convergence"]) == ("nuts", "passed")
    assert draws > 1000
    xr.testing.assert_identical(
        grown, fit(small()[0], "1pl", **options | {"draws": draws, "n_jobs": 2})
    )


def test_unfinished_library_chains_are_cut_to_one_length():
    """After Ctrl-C, nutpie pads the chains that had not finished with NaN."""
    model = build_model(small()[0], "1pl")
    values = np.random.default_rng(0).normal(size=(3, 100, 5))
    values[1, 70:] = values[2, 5:] = np.nan
    dims = ("chain", "draw")
    posterior = xr.Dataset(
        {
            "ability": ((*dims, "a"), values),
            "difficulty": ((*dims, "b"), values[..., :3]),
        }
    )
    settings = Settings(draws=100, tune=None, chains=3, **QUIET)
    outcome = generic.run_until_converged(
        lambda _: (posterior, xr.Dataset()),
        [100],
        model,
        problem_of(model),
        settings,
        StoppingRule(["ability"], None),
        nuts.DEFAULT_TUNE,
    )
    assert outcome.interrupted
    np.testing.assert_array_equal(
        outcome.groups["posterior"]["ability"], values[:2, :70]
    )


def test_sample_model_refuses_what_it_cannot_sample():
    with pytest.raises(ValueError, match="build_model"):
        sample_model(pm.Model())
    with build_model(small()[0]) as model:
        pm.Poisson("count", 2)
    with pytest.raises(ValueError, match=r"'count'.*pm\.sample"):
        sample_model(model)


def test_replaced_responses_are_refused():
    y = small()[0]
    flipped = pm.observe(
        build_model(y, "1pl"), {"response": 1 - y.values.astype(int).ravel()}
    )
    for use in (sample_model, BlockedMetropolis):
        with pytest.raises(ValueError, match="build_model on the new responses"):
            use(model=flipped)

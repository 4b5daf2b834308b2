"""What is known of the edits to a model, and what is done with that knowledge."""

import warnings

import numpy as np
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy import special

from irt_models import (
    Prior,
    Priors,
    build_model,
    get_priors,
    load,
    log_likelihood,
    sample_model,
    save,
    score_respondents,
    simulate,
)
from irt_models.compat import pymc
from irt_models.engines.pymc.changes import find_changes
from irt_models.model.priors import edited_priors
from irt_models.model.pymc_model import problem_of
from tests.irt_models import reference

pm = pymc()

Y = simulate("2pno", 6, 4, missing=0.1, seed=0).responses
SPREAD = Priors(ability_spread=Prior("HalfNormal"))
SLOPES = np.array([0.5, 1.0, 2.0, 3.0])


def derived(m):
    pm.Deterministic("best", m["ability"].max())


def unrelated(m):
    pm.Normal("x", pm.Normal("mean"), observed=[1.0])


def predicted(m):
    pm.Normal("future", m["ability"])


def potential(m):
    pm.Potential("pull", -pm.Deterministic("square", m["difficulty"] ** 2).sum())


def measured(m):
    pm.Normal("x", pm.Normal("latent", m["ability"]), observed=np.zeros(6))


def replaced(m):
    return pm.do(m, {"ability": 2 * pm.StudentT("theta", nu=3, dims="respondent")})


def replaced_spread(m):
    return pm.do(m, {"ability_spread": 1 + pm.Exponential("wide", 0.1)})


def fixed(m):
    return pm.do(m, {"discrimination": SLOPES})


def observed(m):
    return pm.observe(m, {"discrimination": SLOPES})


def pruned(m):
    return pm.do(m, {"ability": np.zeros(6)}, prune_vars=True)


def ordered(m):
    transforms = {"difficulty": pm.distributions.transforms.ordered}
    return pm.model.transform.conditioning.change_value_transforms(m, transforms)


def rewired(m):
    node = m["difficulty"].owner
    node.inputs[-1] = node.inputs[-1] * 5


def anchored(m):
    with pytest.warns(UserWarning, match="do_difficulty"):
        return pm.do(m, {"difficulty": pt.set_subtensor(m["difficulty"][0], 1.0)})


def copied(m):
    return m.copy()


@pytest.mark.parametrize(
    ("edit", "priors"),
    [
        (derived, []),
        (unrelated, []),
        (predicted, []),
        (copied, []),
        (potential, ["difficulty"]),
        (measured, ["ability"]),
        (replaced, ["ability"]),
        (replaced_spread, ["ability_spread"]),
        (fixed, ["discrimination"]),
        (observed, ["discrimination"]),
        (pruned, ["ability", "ability_spread"]),
        (ordered, ["difficulty"]),
        (rewired, ["difficulty"]),
        (anchored, ["difficulty"]),
    ],
)
def test_only_what_an_edit_touches_is_named(edit, priors):
    with build_model(Y, "2pno", SPREAD) as model:
        model = edit(model) or model
    changes = find_changes(model, problem_of(model))
    assert changes.priors == priors
    assert changes.likelihood == (edit is anchored)
    if edit in (fixed, observed):
        np.testing.assert_array_equal(changes.fixed["discrimination"], SLOPES)
    elif edit is not pruned:
        assert not changes.fixed


@pytest.mark.parametrize(
    ("variant", "priors"),
    [("3pl", "model-2"), ("beta", "model-3"), ("1pno", "model-1")],
)
def test_an_unedited_model_has_no_changes(variant, priors):
    model = build_model(simulate(variant, 6, 4, seed=0).responses, variant, priors)
    changes = find_changes(model, problem_of(model))
    assert (changes.priors, changes.likelihood, changes.fixed) == ([], False, {})


@pytest.fixture(scope="module")
def result(quick_fit):
    return quick_fit(Y, priors=SPREAD, draws=10)


def with_attrs(result, **attrs):
    edited = result.copy()
    edited.attrs.update(attrs, edited=1)
    return edited


def as_first_saved(result, folder):
    """The first format said only that a model was edited."""
    save(with_attrs(result, format_version=1), folder / "old.nc", force=True)
    return load(folder / "old.nc")


def test_a_fit_has_no_edits_and_the_first_format_may_have_any(result, tmp_path):
    assert edited_priors(result) == []
    names = list(result["posterior"].data_vars)
    assert edited_priors(as_first_saved(result, tmp_path)) == names


@pytest.mark.filterwarnings("error")
def test_newcomers_are_not_given_a_prior_that_was_edited(result):
    expected = score_respondents(result, Y, prior="model", seed=0)
    others = with_attrs(result, edited_priors='["difficulty", "ability_spread"]')
    xr.testing.assert_identical(
        score_respondents(others, Y, prior="model", seed=0), expected
    )
    edited = with_attrs(result, edited_priors='["ability"]')
    with pytest.raises(ValueError, match="pass prior='population'"):
        score_respondents(edited, Y, prior="model")
    xr.testing.assert_identical(
        *(score_respondents(r, Y, prior="population", seed=0) for r in (edited, result))
    )


def test_get_priors_names_those_that_it_cannot_know(result):
    assert get_priors(with_attrs(result, edited_priors="[]")) == SPREAD
    edited = with_attrs(result, edited_priors='["difficulty"]')
    with pytest.raises(ValueError, match=r"priors of 'difficulty'.*Priors\.from_json"):
        get_priors(edited)
    assert Priors.from_json(edited.attrs["priors"]) == SPREAD


def test_another_likelihood_is_refused(result, tmp_path):
    earlier = result.copy()
    earlier["posterior"]["do_difficulty"] = earlier["posterior"]["difficulty"]
    earlier = as_first_saved(earlier, tmp_path)
    for edited in (with_attrs(result, edited_likelihood=1), earlier):
        with pytest.raises(ValueError, match=r"no longer that of.*add the newcomers"):
            score_respondents(edited, Y)
        with pytest.raises(ValueError, match=r"pm\.compute_log_likelihood"):
            log_likelihood(edited)


@pytest.mark.slow
def test_a_fixed_parameter_is_used_at_its_value(tmp_path):
    sampled = sample_model(fixed(build_model(Y)), seed=0, progress=False)
    save(sampled, tmp_path / "fit.nc")
    result = load(tmp_path / "fit.nc")
    assert result.attrs["convergence"] == "passed"
    assert edited_priors(result) == ["discrimination"]
    first = {n: result["posterior"][n][0, 0].values for n in ("ability", "difficulty")}
    expected = reference.log_likelihood("2pno", Y, first | {"discrimination": SLOPES})
    np.testing.assert_allclose(
        log_likelihood(result)["response"][0, 0], expected[~np.isnan(Y)]
    )
    with warnings.catch_warnings(action="error"):
        score_respondents(result, Y, max_draws=8)


RATED = simulate("graded", 40, 4, threshold=[-1, 1], seed=0).responses
CUTS = np.array([[-1, 1], [-2, 0], [0, 0.5], [-1, 2]])


@pytest.mark.parametrize("prune", [False, True])
@pytest.mark.parametrize(
    "values, edited",
    [
        ({"threshold": CUTS}, ["difficulty", "threshold"]),
        ({"discrimination": SLOPES * [-1, 1, 1, 1]}, ["discrimination"]),
    ],
)
def test_what_the_model_derives_can_be_fixed_too(values, edited, prune):
    model = build_model(RATED, "graded", reverse=[0])
    changes = find_changes(pm.do(model, values, prune_vars=prune), problem_of(model))
    assert (changes.priors, changes.likelihood) == (edited, False)
    assert sorted(changes.fixed) == edited


@pytest.mark.slow
def test_fixed_thresholds_give_the_posterior_of_fixed_items():
    known = {"threshold": CUTS, "discrimination": SLOPES}
    model = pm.do(build_model(RATED, "graded", reverse=False), known)
    result = sample_model(model, seed=0, progress=False)
    assert result.attrs["convergence"] == "passed"
    posterior = result["posterior"]
    np.testing.assert_allclose(posterior["difficulty"][0, 0], CUTS.mean(axis=1))

    grid = np.linspace(-6, 6, 241)
    above = special.expit(grid[:, None, None] * SLOPES[:, None] - CUTS)
    chances = -np.diff(above, prepend=1, append=0)
    weights = chances[:, range(4), RATED.values.astype(int)].prod(axis=-1).T
    weights *= np.exp(-(grid**2) / 2)
    expected = weights @ grid / weights.sum(axis=1)
    # Four standard errors of a mean of 400 effective draws with an sd of 0.5.
    np.testing.assert_allclose(
        posterior["ability"].mean(("chain", "draw")), expected, atol=0.1
    )

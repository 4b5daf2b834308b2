"""The wider models' densities: SciPy's, PyMC's, NumPy's and the kernels' agree."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

from irt_models import DataWarning, as_cells, build_model, simulate
from irt_models.compat import pymc
from irt_models.engines.kernels.blocks import sides
from irt_models.engines.kernels.state import REAL, Space
from irt_models.model import hierarchy
from irt_models.model.prior_draws import draw_prior
from irt_models.model.problem import make_problem
from irt_models.model.pymc_model import problem_of
from tests.fits import quick_fit
from tests.irt_models import wider

pm = pymc()
ORDERED = ["graded", "partial-credit"]
quiet = pytest.mark.filterwarnings("ignore::irt_models.DataWarning")


def densities(model, values):
    """Each variable's log-density in the PyMC model, at given values."""
    free = model.free_RVs
    point = {
        model.rvs_to_values[v].name: (
            values[v.name]
            if model.rvs_to_transforms[v] is None
            else model.rvs_to_transforms[v]
            .forward(np.asarray(values[v.name]), *v.owner.inputs)
            .eval(mode="FAST_COMPILE")
        )
        for v in free
    }
    variables = [*free, model["response"]]
    terms = model.logp(variables, jacobian=False, sum=False)
    evaluate = model.compile_fn(terms, inputs=model.value_vars, mode="FAST_COMPILE")
    return {v.name: x for v, x in zip(variables, evaluate(point), strict=True)}


@quiet
@pytest.mark.parametrize("name", wider.CASES)
def test_numpy_equals_scipy_and_pymc_equals_numpy(name):
    spread = {}
    if wider.CASES[name][0] in ORDERED:  # so that every level occurs
        cuts = [[-1, 0, 1], [-0.5, 0.6, np.nan], [0.2, np.nan, np.nan]]
        spread = {"threshold": np.resize(cuts, (6, 3)), "discrimination": 0.4}
    data, arguments = wider.case(name, 50 if spread else 9, 6, **spread)
    model = build_model(data.responses, **arguments)
    problem = problem_of(model)
    family, y = problem.variant.family, problem.cells.response
    expected, luck = wider.log_likelihood(data, arguments)
    truth = {key: data[key].values for key in problem.dims} | {"cluster_luck": luck}
    found = family.log_density(problem.at_cells(truth), y)
    np.testing.assert_allclose(found, expected, 1e-6, 1e-9)

    drawn = draw_prior(problem, np.random.default_rng(0))
    np.testing.assert_allclose(
        densities(model, drawn)["response"],
        family.log_density(problem.at_cells(drawn), y),
        1e-6,
        1e-9,
    )


@quiet
def test_the_priors_of_every_part_equal_scipy():
    data, arguments = wider.case(
        "all parts, graded", 60, 6, threshold=[-1, 0, 1], levels=4
    )
    model = build_model(data.responses, **arguments)
    p = draw_prior(problem_of(model), np.random.default_rng(0))
    z = np.column_stack([data.age, data.school == 1, data.school == 2])
    x = np.column_stack([data.length, data.form == "b"])
    spread = np.vstack([np.ones(3), p["group_spread"]])[data.school]
    ability = p["ability"] - (z - z.mean(0) * [1, 0, 0]) @ p["ability_effect"]
    mean = p["difficulty_mean"] + (x - x.mean(0)) @ p["difficulty_effect"]
    expected = {
        "ability": stats.multivariate_normal(cov=p["ability_correlation"]).logpdf(
            ability / spread
        )
        - np.log(spread).sum(axis=1),
        "difficulty": stats.norm(mean, p["difficulty_spread"]).logpdf(p["difficulty"]),
    }
    for name in ("discrimination", "threshold_gap"):
        prior = stats.lognorm(p[f"log_{name}_spread"], 0, np.exp(p[f"log_{name}_mean"]))
        expected[name] = prior.logpdf(p[name])
    for name, prior in {
        "ability_effect": stats.norm(0, 2.5 / np.c_[[z[:, 0].std(), 1, 1]]),
        "difficulty_effect": stats.norm(0, 2.5 / np.r_[x[:, 0].std(), 1]),
        "difficulty_mean": stats.norm(0, 2),
        "difficulty_spread": stats.halfnorm(0, 2.5),
        "group_spread": stats.lognorm(0.5),
        "cluster_spread": stats.halfnorm(),
        "dif": stats.t(2, 0, 0.15),
    }.items():
        expected[name] = prior.logpdf(p[name])
    found = densities(model, p)
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value, 1e-6, err_msg=name)


def test_every_correlation_has_the_marginal_of_the_uniform_prior():
    rng, size = np.random.default_rng(0), 4
    b = hierarchy.partial_shapes(size)
    roots = [hierarchy.correlation_root(np, rng.beta(b, b), size) for _ in range(1500)]
    matrices = np.array([root @ root.T for root in roots])
    np.testing.assert_allclose(np.diagonal(matrices, axis1=1, axis2=2), 1)
    marginal = stats.beta(size / 2, size / 2, -1, 2)
    for pair in zip(*np.tril_indices(size, -1), strict=True):
        assert stats.kstest(matrices[:, *pair], marginal.cdf).pvalue > 0.001 / 6


@quiet
@pytest.mark.slow
@pytest.mark.parametrize("name", ["trials", "graded", "partial credit"])
def test_kernels_equal_numpy_far_into_the_tails(name):
    data, arguments = wider.case(name, 300, 6)
    problem = make_problem(data.responses, **arguments)
    space, cells = Space(problem), problem.cells
    ((side,), _), drawn = sides(space), draw_prior(problem, np.random.default_rng(1))

    def both(ability, step=0):
        state = space.state_at(drawn | {"ability": ability - ability.mean()})
        state[REAL, side.cells.entries] += step
        values = problem.at_cells(space.values_at(state[REAL]))
        by_cell = problem.variant.family.log_density(values, cells.response)
        return side.terms(state), np.bincount(cells.item_index, by_cell)

    # The kernels drop constants and add the priors, so compare changes.
    base, expected = both(drawn["ability"])
    for reach in (0.5, 15):
        terms, total = both(drawn["ability"] * reach)
        np.testing.assert_allclose(
            terms.value - base.value, total - expected, 1e-5, 1e-3
        )
    for row, slope in enumerate(base.gradient):
        step = 0.01 * np.eye(side.side.size)[row, :, None]
        up, down = (both(drawn["ability"], sign * step)[0].value for sign in (1, -1))
        np.testing.assert_allclose(slope, (up - down) / 0.02, 1e-3, 0.02)


@quiet
@pytest.mark.parametrize("name", ["trials", "graded", "partial credit"])
def test_draws_have_the_mean_variance_and_information(name):
    data, arguments = wider.case(name, 300, 6)
    problem, rng = make_problem(data.responses, **arguments), np.random.default_rng(0)
    family, n = problem.variant.family, 20_000
    p = problem.at_items(draw_prior(problem, rng)) | {"ability": 0.4, "trials": 3}
    y = family.draw(p | {"ability": np.full((n, 1), 0.4)}, rng)
    up, down = (family.log_density(p | {"ability": 0.4 + h}, y) for h in (1e-5, -1e-5))
    for sample, expected in (
        (y, family.mean(p)),
        ((y - family.mean(p)) ** 2, family.variance(p)),
        (((up - down) / 2e-5) ** 2, family.information(p)),
    ):
        error = sample.std(0) / n**0.5 + 1 / n  # an answer may never vary
        assert (abs(sample.mean(0) - expected) < 4.2 * error).all()


@quiet
@pytest.mark.parametrize("variant", ORDERED)
def test_two_levels_make_the_2pl(variant):
    y = simulate("2pl", 12, 5, missing=0.1, seed=0).responses
    plain, ordered = build_model(y, "2pl"), build_model(y + 1, variant)
    point = draw_prior(problem_of(plain), np.random.default_rng(0))
    expected, found = densities(plain, point), densities(ordered, point)
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        np.testing.assert_allclose(found[name], value)


@quiet
@pytest.mark.parametrize("name", ["trials", "all parts, graded"])
def test_pymc_draws_responses_from_the_model(name):
    data, arguments = wider.case(name, 60, 6)
    model = build_model(data.responses, **arguments)
    problem = problem_of(model)
    point = draw_prior(problem, np.random.default_rng(0))
    fixed = pm.do(model, {v.name: point[v.name] for v in model.free_RVs})
    drawn = pm.draw(fixed["response"], 20, random_seed=0, mode="FAST_COMPILE")
    at, family = problem.at_cells(point), problem.variant.family
    error = np.sqrt(family.variance(at).sum() / len(drawn))
    assert abs(drawn.mean(axis=0).sum() - family.mean(at).sum()) < 3.3 * error


def answers(**counts):
    """Each item's levels from 1, as often as given."""
    columns = {k: np.repeat(np.arange(1, len(n) + 1), n) for k, n in counts.items()}
    return pd.DataFrame({name: pd.Series(x) for name, x in columns.items()})


@pytest.mark.slow
def test_items_may_differ_in_their_levels():
    y = answers(long=[15] * 4, short=[30, 30], high=[20, 20, 20])
    result = quick_fit(y, "graded")
    threshold = result["posterior"]["threshold"]
    assert threshold.notnull().all(("chain", "draw")).sum("cut").values.tolist() == [
        3,
        1,
        2,
    ]
    xr.testing.assert_allclose(threshold.mean("cut"), result["posterior"]["difficulty"])
    assert not (threshold.diff("cut") <= 0).any()
    assert result["constant_data"]["lowest"].values.tolist() == [1, 1, 1]


def test_a_level_that_nobody_chose_is_kept_and_mentioned():
    y = answers(a=[20, 20, 20], b=[30, 0, 30])
    with pytest.warns(DataWarning, match="Nobody chose level 2 on item 'b'"):
        assert make_problem(y, "graded", None).constants["n_cuts"].tolist() == [2, 2]
    words = pd.DataFrame({"a": ["no", "maybe", "yes"] * 20, "b": ["no", "maybe"] * 30})
    cells = as_cells(words, levels=["no", "maybe", "yes"])
    with pytest.warns(DataWarning, match="Nobody chose level 'yes' on item 'b'"):
        assert make_problem(cells, "graded", None).constants["n_cuts"].tolist() == [
            2,
            2,
        ]


def test_one_item_of_many_that_stops_short_keeps_the_scale():
    y = answers(**{f"q{k}": [15] * 4 for k in range(10)}, poor=[35, 20, 5])
    with pytest.warns(DataWarning, match="level 4 on item 'poor'"):
        assert set(make_problem(y, "graded", None).constants["n_cuts"]) == {3}

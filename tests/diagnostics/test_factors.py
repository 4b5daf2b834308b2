"""Exploratory factors and bifactor models, from the fit to the report."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import diagnostics
import irt_models
from diagnostics import loadings
from irt_models import Priors, Structure, as_cells, fit, simulate
from irt_models.model.problem import make_problem
from irt_models.model.rotation import Alignment, oblimin, varimax
from tests.irt_models import reference

QUIET = {"seed": 0, "progress": False, "n_jobs": 1}
DRAWS = ("chain", "draw")
TWO, NARROW = Structure(factors=2), Structure(bifactor="scale")
# Two scales with a reverse-worded item each, and two items that measure both.
TRUTH = np.array(
    [[2.0, 0]] * 4 + [[-1.5, 0], [0, -1.5]] + [[0, 1.5]] * 4 + [[1, 1]] * 2
)
SCALES = {"scale": np.repeat(["a", "<b>", "$c^$"], 4)}
BIFACTOR = np.c_[
    np.resize([1.5, 1.5, 1.5, -1.5], 12), np.eye(3)[::-1].repeat(4, axis=0)
]


@pytest.fixture(scope="module")
def explored():
    truth = {"loading": TRUTH, "difficulty": np.linspace(-1, 1, 12)}
    data = simulate("2pl", 400, 12, structure=TWO, missing=0.1, seed=0, **truth)
    return data, fit(data.responses, "2pl", structure=TWO, **QUIET)


@pytest.fixture(scope="module")
def confirmed():
    truth = {"loading": BIFACTOR, "difficulty": np.linspace(-1, 1, 12), "trials": 3}
    data = simulate("2pl", 200, 12, structure=NARROW, item_data=SCALES, seed=0, **truth)
    return data, fit(data.responses, "2pl", structure=NARROW, **QUIET)


@pytest.fixture(params=["explored", "confirmed"])
def either(request):
    return request.getfixturevalue(request.param)


def turn(angle):
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def test_varimax_is_the_best_angle():
    loading = np.random.default_rng(0).normal(size=(9, 2))
    angles = np.linspace(0, np.pi / 2, 10_000)
    best = max(((loading @ turn(a)) ** 2).var(axis=0).sum() for a in angles)
    found = varimax(loading)
    np.testing.assert_allclose(found.T @ found, np.eye(2), atol=1e-12)
    assert ((loading @ found) ** 2).var(axis=0).sum() == pytest.approx(best, rel=1e-6)


def test_oblimin_finds_a_simple_pattern_and_its_correlations():
    pattern = np.kron(np.eye(3), [[0.8], [0.6], [-0.7]])
    correlation = np.array([[1, 0.5, -0.2], [0.5, 1, 0.3], [-0.2, 0.3, 1]])
    orthogonal = pattern @ np.linalg.cholesky(correlation)
    found = oblimin(orthogonal)
    np.testing.assert_allclose(found.T @ found, correlation, atol=1e-4)
    np.testing.assert_allclose(orthogonal @ np.linalg.inv(found).T, pattern, atol=1e-4)


def test_draws_that_differ_only_by_a_turn_become_one(explored):
    data, _ = explored
    turns = stats.ortho_group(2, seed=0).rvs(5)
    draws = {name: data[name].values @ turns for name in ("loading", "ability")}
    problem = make_problem(data.responses, "2pl", None, TWO)
    aligned = Alignment(problem)(draws | {"loading_spread": np.ones((5, 2))})
    assert np.ptp(aligned["loading"], axis=0).max() < 1e-9
    np.testing.assert_allclose(
        aligned["ability"] @ aligned["loading"].mT,
        draws["ability"] @ draws["loading"].mT,
        atol=1e-9,
    )


def test_the_fit_passes_and_covers_the_truth(either):
    data, result = either
    assert result.attrs["convergence"] == "passed"
    table = diagnostics.parameter_recovery(result, data)
    assert table.loc["loading", "correlation"] > 0.95
    assert table.loc["loading", "coverage"] >= stats.binom.ppf(0.001, 24, 0.9) / 24
    assert table.loc["ability", "coverage"] == pytest.approx(0.9, abs=0.04)


def test_a_bifactor_keeps_its_zeros_and_is_not_rotated(confirmed):
    table = loadings(confirmed[1])
    assert table.columns.tolist() == ["general", "$c^$", "<b>", "a"]
    np.testing.assert_array_equal(np.sign(table), np.sign(BIFACTOR))
    pd.testing.assert_frame_equal(table, loadings(confirmed[1], rotate=None))


def test_every_rotation_implies_the_same_correlations_of_items(explored):
    implied = []
    for rotate in ("oblimin", "varimax", None):
        table = loadings(explored[1], rotate=rotate)
        implied.append((table @ table.attrs["correlation"] @ table.T).to_numpy())
        with pd.option_context("display.max_rows", 4):
            assert "..." in repr(table)  # pandas compares the attrs to print this
    np.testing.assert_allclose(implied[:2], [implied[2]] * 2, atol=1e-9)


def test_the_summaries_of_dropped_item_draws_are_aligned_too(explored):
    data, whole = explored
    brief = fit(data.responses, "2pl", structure=TWO, item_draws=False, **QUIET)
    assert abs(loadings(brief) - loadings(whole)).max(axis=None) < 0.05


def on_a_grid(result, answers, prior):
    """A grid of both abilities, and the posterior's weights there in 200 draws."""
    grid = np.dstack(np.meshgrid(*[np.linspace(-9, 9, 73)] * 2)).reshape(-1, 2)
    some = result["posterior"].to_dataset().stack(k=DRAWS).transpose("k", ...)
    some = some.isel(k=np.linspace(0, some.sizes["k"] - 1, 200).astype(int))
    eta = grid @ some["loading"].values.mT - some["difficulty"].values[:, None]
    signs = 2 * answers.to_numpy() - 1
    log = special.log_expit(signs * eta[..., answers.index]).sum(axis=-1)
    return grid, special.softmax(log + prior.logpdf(grid), axis=1), eta


ANSWERS = pd.Series({0: 1, 1: 1, 4: 0, 6: 0, 7: 0, 10: 1})


def test_a_newcomer_is_scored_as_on_a_grid(explored):
    normal = stats.multivariate_normal([0, 0])
    grid, weights, _ = on_a_grid(explored[1], ANSWERS, normal)
    weights = weights.mean(axis=0)
    found = irt_models.score_respondents(explored[1], ANSWERS, prior="model", seed=0)
    found = found.values.reshape(-1, 2)
    covariance = np.cov(grid.T, aweights=weights, ddof=0)
    error = 4 * np.sqrt(covariance.max() / len(found))
    np.testing.assert_allclose(found.mean(axis=0), weights @ grid, atol=error)
    np.testing.assert_allclose(np.cov(found.T), covariance, atol=error)


def test_a_newcomers_responses_are_predicted_as_on_a_grid(explored):
    student = stats.multivariate_t([0, 0], df=4)  # the prior of predictions
    _, weights, eta = on_a_grid(explored[1], ANSWERS, student)
    expected = (weights[:, None] @ special.expit(eta)).mean(axis=0)[0]
    found = irt_models.predict_responses(explored[1], ANSWERS, seed=0).values[0]
    assert np.ptp(expected) > 0.6
    np.testing.assert_allclose(found, expected, atol=0.03)


def test_the_next_items_measure_what_is_not_yet_known(explored):
    answers = dict.fromkeys(range(3), 1) | {3: 0}  # all of the first scale
    assert set(irt_models.next_items(explored[1], answers, 2)) <= set(range(5, 12))


def test_information_allows_for_the_other_factor(explored):
    mean = explored[1]["posterior"].mean(DRAWS)
    loading, difficulty = mean["loading"].values, mean["difficulty"].values

    def cost(ability):  # of answers that are as expected at (1, 0)
        chance = special.expit(loading[:, 0] - difficulty)
        eta = loading @ ability - difficulty
        return np.sum(np.logaddexp(0, eta) - chance * eta) + ability[1] ** 2 / 2

    def profile(first):
        return optimize.minimize_scalar(lambda x: cost(np.array([first, x]))).fun

    curvature = (profile(1.01) - 2 * profile(1) + profile(0.99)) / 0.01**2
    found = diagnostics.information(explored[1], 1, dimension=1)["information"].item()
    assert found == pytest.approx(curvature, rel=0.05)


def test_ticking_everything_is_not_the_top_score(confirmed):
    data, result = confirmed
    turned = data.responses.where(BIFACTOR[:, 0] > 0 * data.item, 3 - data.responses)
    board = diagnostics.leaderboard(result, by="score").sort_index()
    np.testing.assert_allclose(board["score"], turned.mean("item") / 3)


@pytest.mark.filterwarnings("ignore:LOO is unreliable")
def test_one_ability_fails_the_check_that_factors_pass(explored):
    data, result = explored
    with pytest.warns(irt_models.DataWarning, match="runs against"):
        plain = fit(data.responses, "2pl", **QUIET)
    check = diagnostics.posterior_predictive_check(plain)
    assert "Structure(factors=2)" in check.advice[0]
    assert not diagnostics.posterior_predictive_check(result).summary["misfit"].any()
    table = diagnostics.compare_variants([plain, result], method="loo")
    assert table.index[0] == "2pl, factors=2"
    assert table["elpd_diff"].iloc[1] > 2 * table["diff_se"].iloc[1]


@pytest.mark.slow
def test_a_test_of_one_factor_prefers_one():
    responses = simulate("2pl", 300, 15, seed=0).responses
    fits = {
        k: fit(responses, "2pl", structure=Structure(factors=k), **QUIET)
        for k in (1, 2)
    }
    assert diagnostics.compare_variants(fits).index[0] == 1
    first, second = fits[2]["posterior"]["loading_spread"].mean(DRAWS)
    assert second < first / 3


def test_a_saved_fit_gets_its_report(either, tmp_path):
    irt_models.save(either[1], tmp_path / "fit.nc")
    result = irt_models.load(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(loadings(result), loadings(either[1]))
    page = diagnostics.write_report(result, tmp_path / "r.html").read_text("utf-8")
    assert "<h2>Factors</h2>" in page and "<b>" not in page and ">nan<" not in page


def test_the_shell_fits_factors_and_writes_their_loadings(explored, cli, tmp_path):
    source, out, table = (tmp_path / x for x in ("a.csv", "f.nc", "l.csv"))
    explored[0].responses.to_pandas().add_prefix("q").to_csv(source)
    options = ["--variant", "2pl", "--factors", 2, "--seed", 0, "--json"]
    run = cli("fit", source, "--out", out, "--loadings", table, *options)
    written = pd.read_csv(table, index_col=0)
    np.testing.assert_allclose(written, loadings(explored[1]), atol=0.02)
    assert len(json.loads(run.stdout)["loadings"]) == 12


@pytest.mark.parametrize(
    ("parts", "options", "words"),
    [
        ({"factors": 8}, {}, "12 items and 400 respondents can identify at most 7"),
        ({"factors": 0}, {}, "factors is 0"),
        ({"factors": 2.5}, {}, "factors is 2.5"),
        ({"factors": 2, "clusters": "scale"}, {}, "factors and clusters do not"),
        ({"factors": 2}, {"variant": "1pl"}, "no slope to load with; use '2pl'"),
        ({"factors": 2}, {"sampler": "gibbs"}, "fits no structure"),
        ({"factors": 2}, {"priors": "model-2"}, "a prior of discrimination"),
        ({"bifactor": "lone"}, {}, "'z' only one item"),
        ({"bifactor": "named"}, {}, "has the value 'general'"),
        ({"bifactor": "same"}, {}, "same"),
    ],
)
def test_what_cannot_be_fitted_is_refused(parts, options, words):
    columns = {"lone": [*"xxxxxxyyyyyz"], "named": ["general", "b"] * 6, "same": "x"}
    responses = simulate("2pl", 400, 12, seed=0).responses.to_pandas()
    cells = as_cells(responses, item_data=pd.DataFrame(SCALES | columns))
    with pytest.raises(ValueError, match=words):
        fit(cells, **{"variant": "2pl"} | options, structure=Structure(**parts))


def test_what_needs_one_scale_says_what_to_use(explored, fits):
    with pytest.raises(ValueError, match="next_items"):
        diagnostics.select_items(explored[1], 3)
    with pytest.raises(ValueError, match="plot_loadings"):
        diagnostics.plot_person_item_map(explored[1], dimension=1)
    with pytest.raises(ValueError, match=r"Structure\(factors"):
        loadings(fits["draws"])


@pytest.mark.slow
def test_covariates_turn_with_their_factors():
    structure, known = Structure(factors=2, ability_on="x"), {"x": [0, 1] * 200}
    truth = {"loading": TRUTH, "difficulty": 0, "ability_effect": [[1, -0.5]]}
    data = simulate(
        "2pl", 400, 12, structure=structure, respondent_data=known, seed=0, **truth
    )
    model = {"structure": structure, "priors": Priors(learned=True)}
    posterior = reference.converged(fit(data.responses, "2pl", **model, **QUIET))
    # What a covariate adds to an item's predictor is the same under every rotation.
    found = (posterior["ability_effect"] * posterior["loading"]).sum("dimension")
    z = (found.mean(DRAWS).values[0] - TRUTH @ [1, -0.5]) / found.std(DRAWS).values[0]
    assert abs(z).max() < reference.z_limit(12)


def bfi(shared_data, scales):
    table = pd.read_csv(shared_data / "responses" / "bfi.csv", index_col=0)
    items = [f"{scale}{k}" for scale in scales for k in range(1, 6)]
    known = pd.DataFrame({"scale": [item[0] for item in items]}, items)
    return as_cells(table[items], item_data=known)


@pytest.mark.slow
def test_two_scales_of_bfi_load_as_in_mirt(shared_data):
    result = fit(bfi(shared_data, "AN"), "graded", structure=TWO, **QUIET)
    assert result.attrs["convergence"] == "passed"
    mirt = [
        [0.086, 0.046, 0.047, -0.037, -0.114, 0.874, 0.863, 0.776, 0.583, 0.561],
        [-0.432, 0.743, 0.837, 0.521, 0.688, -0.023, -0.003, 0.046, -0.089, 0.066],
    ]
    table = loadings(result)
    np.testing.assert_allclose(table.T, mirt, atol=0.04)
    assert table.attrs["correlation"].loc[1, 2] == pytest.approx(-0.202, abs=0.04)


@pytest.mark.slow
def test_the_bifactor_of_bfi_has_the_slopes_of_mirt(shared_data):
    result = fit(bfi(shared_data, "AEC"), "graded", structure=NARROW, **QUIET)
    loading = reference.converged(result)["loading"]
    general = [-0.317, 1.368, 1.925, 0.934, 1.970, -0.928, -1.507, 1.602, 1.848, 1.123]
    mirt = {
        "general": (0, [*general, 0.592, 0.696, 0.560, -0.726, -0.783]),
        "A": (0, [-1.303, 1.541, 1.251, 0.499, 0.616]),
        "E": (5, [-1.598, -1.490, 0.419, 1.058, 0.472]),
        "C": (10, [1.307, 1.456, 1.178, -1.671, -1.170]),
    }
    for name, (first, slopes) in mirt.items():
        own = loading.sel(dimension=name)[..., first : first + len(slopes)]
        mean = own.mean(DRAWS).values
        mean *= np.sign(mean @ slopes)  # the sign of a whole factor is free
        assert (abs(mean - slopes) < 2 * own.std(DRAWS)).all()

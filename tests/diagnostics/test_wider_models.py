"""Checks, LOO and tables of trials, ordered answers and structure, by other routes."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logsumexp

import diagnostics
from diagnostics.holdout import log_predictive_density
from irt_models import Structure, as_cells, compat, log_likelihood, simulate
from tests.diagnostics.known import at_truth, known_case, psis_log_weights
from tests.irt_models import wider

pytestmark = [
    pytest.mark.filterwarnings("ignore::irt_models.DataWarning"),
    pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning:arviz"),
    pytest.mark.filterwarnings("ignore:LOO is unreliable"),
]
KINDS = ["trials", "partial credit", "all parts", "all parts, graded"]
SHORT = {"draws": 100, "tune": 100, "chains": 2, "n_jobs": 1}


def moments(data, variant):
    """Each cell's mean and variance in a model of dimensions alone, by definition."""
    ability = data.ability.sel(dimension=data.topic).values
    level = ability * data.discrimination.values
    mean, variance = np.empty((2, *level.shape))
    for i, j in np.ndindex(level.shape):
        p = wider.level_chances(variant, level[i, j], data.threshold.values[j])
        k = np.arange(len(p))
        mean[i, j], variance[i, j] = p @ k, p @ k**2 - (p @ k) ** 2
    return ability, mean, variance


def two_topics(variant, n, **truth):
    model = {"variant": variant, "structure": Structure(dimensions="topic")}
    data = simulate(
        n_respondents=n,
        n_items=6,
        item_data={"topic": list("xyxyxy")},
        seed=0,
        **model,
        **truth,
    )
    return data, at_truth(data, model | {"priors": None})


@pytest.mark.parametrize("name", KINDS)
def test_loo_equals_scipy_at_the_truth_and_arviz_around_it(name):
    data, model, result = known_case(name, 45)
    expected, _ = wider.log_likelihood(data, model)
    np.testing.assert_allclose(
        diagnostics.pointwise_loo(result)["elpd"], expected, 1e-6
    )

    result = at_truth(data, model, noise=0.1)
    values = log_likelihood(result)["response"].values.reshape(100, -1).T
    log_weights, _ = psis_log_weights(-values)
    np.testing.assert_allclose(
        diagnostics.pointwise_loo(result)["elpd"],
        logsumexp(values + log_weights, axis=1),
        atol=1e-7,
    )


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("variant", ["graded", "partial-credit"])
def test_fit_statistics_equal_their_definitions(variant, missing):
    data, result = two_topics(variant, 80, threshold=[-1, 0, 1], missing=missing)
    ability, mean, variance = moments(data, variant)
    residual = np.nan_to_num(data.responses.values - mean)
    variance *= data.responses.notnull().values
    infit = (residual**2).sum(axis=1) / variance.sum(axis=1)
    np.testing.assert_allclose(diagnostics.respondent_fit(result)["infit"], infit)
    quarter = (stats.rankdata(ability, axis=0) - 1) // 20
    chi_square = sum(
        (residual * (quarter == q)).sum(0) ** 2 / (variance * (quarter == q)).sum(0)
        for q in range(4)
    )
    np.testing.assert_allclose(diagnostics.item_fit(result)["chi_square"], chi_square)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("name", KINDS)
def test_p_values_are_uniform_at_the_truth(name, missing):
    mild = {"difficulty": 0, "discrimination": 0.8}
    if "levels" in wider.CASES[name][3]:
        mild = {}
    *_, result = known_case(name, 150, 60, missing=missing, **mild)
    for table in diagnostics.item_fit(result), diagnostics.respondent_fit(result):
        assert abs(table["p_value"].mean() - 0.5) < 3.5 / np.sqrt(12 * len(table))
    check = diagnostics.posterior_predictive_check(result)
    p_values = check.pairs["p_value"]
    assert abs(p_values.mean() - 0.5) < 3.5 / np.sqrt(12 * len(p_values)) + 0.01


def test_unequal_trials_are_scored_as_shares():
    trials = np.random.default_rng(0).integers(1, 9, (200, 6))
    data = simulate("2pl", 200, 6, trials=trials, seed=0)
    result = at_truth(data, {"variant": "2pl", "priors": None})
    shares = data.responses.values / trials
    a, b = data.discrimination.values, data.difficulty.values
    p = expit(a * data.ability.values[:, None] - b)
    table = diagnostics.item_table(result, check_fit=False)
    np.testing.assert_allclose(table["score"], shares.mean(axis=0))
    information = trials.mean(axis=0) * (a**2 * p * (1 - p)).mean(axis=0)
    np.testing.assert_allclose(table["information"], information, rtol=0.04)
    board = diagnostics.leaderboard(result).sort_index()
    np.testing.assert_allclose(board["score"], shares.mean(axis=1))
    assert ((board["flag"] == "all-right") == (shares == 1).all(axis=1)).all()

    check = diagnostics.posterior_predictive_check(result)
    np.testing.assert_allclose(check.observed["item_score"], shares.mean(axis=0))
    replicated = check.replicated["item_score"].mean("replicate")
    np.testing.assert_allclose(replicated, p.mean(axis=0), atol=4 * 0.5 / 20_000**0.5)
    squares = ((data.responses.values - trials * p) ** 2).sum()
    observed, expected = check.summary.loc["overdispersion", ["observed", "expected"]]
    assert observed == pytest.approx(squares / (trials * p * (1 - p)).sum())
    assert expected == pytest.approx(1, abs=0.02)


def test_the_item_table_has_each_threshold_and_keeps_to_a_dimension():
    # The two abilities are opposed, so a total score would make every item look bad.
    data, result = two_topics(
        "graded", 300, threshold=[-1, 1], discrimination=1.5, ability_correlation=-0.9
    )
    table, y = diagnostics.item_table(result), data.responses.values
    assert table["dimension"].tolist() == list("xyxyxy")
    for column in ("threshold_1", "threshold_1_lower", "threshold_1_upper"):
        np.testing.assert_allclose(table[column], -1)
    np.testing.assert_allclose(table["threshold_2"], 1)
    rest = [y[:, j % 2 :: 2].sum(axis=1) - y[:, j] for j in range(6)]
    correlations = [stats.pearsonr(*pair)[0] for pair in zip(y.T, rest, strict=True)]
    np.testing.assert_allclose(table["rest_correlation"], correlations)
    # Samejima's information, from the differences of the cumulative curves.
    passed = expit(1.5 * data.ability.values[..., None] - [-np.inf, -1, 1, np.inf])
    rise = np.diff(1.5 * passed * (1 - passed))
    information = (rise**2 / -np.diff(passed)).sum(axis=-1).mean(axis=0)
    np.testing.assert_allclose(table["information"], np.tile(information, 3), 0.01)


def test_each_dimension_has_its_leaderboard_and_its_short_test():
    data, result = two_topics("2pl", 40, discrimination=[3, 1] * 3, difficulty=0)
    board = diagnostics.leaderboard(result, dimension="y").sort_index()
    np.testing.assert_allclose(board["ability"], data.ability.sel(dimension="y"))
    np.testing.assert_allclose(board["score"], data.responses[:, 1::2].mean("item"))
    assert sorted(diagnostics.select_items(result, 3, dimension="y")) == [1, 3, 5]
    # The sharpest three all measure x, and would leave y unmeasured.
    assert {j % 2 for j in diagnostics.select_items(result, 3)} == {0, 1}
    with pytest.raises(ValueError, match="dimensions 'x', 'y'; choose one"):
        diagnostics.leaderboard(result)
    with pytest.raises(ValueError, match="none is 'z'"):
        diagnostics.select_items(result, 1, dimension="z")


@pytest.mark.parametrize(("spread", "passages"), [(1e-3, "aaa"), (1.5, "abc")])
def test_a_short_test_leaves_a_cluster_whose_luck_is_large(spread, passages):
    model = {"variant": "2pl", "structure": Structure(clusters="text"), "priors": None}
    data = simulate(
        n_respondents=50,
        n_items=7,
        item_data={"text": list("aaabbcc")},
        discrimination=[2, 2, 2, 1.6, 1.6, 1.5, 1.5],
        difficulty=0,
        cluster_spread=spread,
        seed=0,
        **model,
    )
    chosen = diagnostics.select_items(at_truth(data, model), 3)
    assert "".join(data.text.values[chosen]) == passages


def test_effects_and_dif_are_the_draws_quantiles_under_their_names():
    dif = np.zeros((6, 2))
    dif[1, 0], dif[4, 1], dif[5, 1] = 1, -0.8, 0.1
    *_, result = known_case("all parts", noise=0.1, dif=dif)
    posterior = result["posterior"]
    table = diagnostics.effect_table(result, prob=0.8)
    assert table.index[:3].tolist() == ["length", "form[b]", "age"]
    row = table.query("dimension == 'y'").loc["school[2]"]
    draws = posterior["ability_effect"].sel(ability_term="school[2]", dimension="y")
    expected = [draws.mean(), draws.std(), *draws.quantile([0.1, 0.9])]
    np.testing.assert_allclose(row["effect":].astype(float), expected)
    table = diagnostics.dif_table(result)
    upper = posterior["dif"].sel(item=4, group=2).quantile(0.95)
    assert table.loc[(4, 2), "upper"] == pytest.approx(upper)
    # The difference of 0.1 is certain, but too small to matter.
    assert table.query("flag").index.tolist() == [(1, 1), (4, 2)]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("effect_table", "no covariates"),
        ("plot_effects", "no covariates"),
        ("dif_table", "no groups"),
        ("plot_dif", "no groups"),
        ("plot_correlations", "one ability"),
        ("plot_category_curves", "no ordered levels"),
    ],
)
def test_what_needs_a_structure_says_so(name, words):
    with pytest.raises(ValueError, match=words):
        getattr(diagnostics, name)(known_case("trials")[2])


def test_convergence_is_checked_for_every_free_parameter():
    *_, result = known_case("all parts, graded", noise=0.1, n_draws=500)
    posterior = result["posterior"]
    posterior["threshold"].values[0, :, 1, 1] += 1
    report = diagnostics.check_convergence(result)
    counts = report.summary()["parameters"]
    assert counts[["ability", "threshold", "ability_correlation"]].tolist() == [
        180,
        12,
        3,
    ]
    assert set(counts.index) == set(posterior) and "threshold[1, 2]" in str(report)
    row = report.table.query("variable == 'threshold' and label == '1, 2'").iloc[0]
    expected = compat.arviz().rhat(posterior["threshold"].values[..., 1, 1])
    assert row["failed"] and row["rhat"] == pytest.approx(float(expected))


def test_recovery_covers_the_structure_and_aligns_the_cuts():
    data, _, result = known_case("all parts, graded", noise=0.01)
    table = diagnostics.parameter_recovery(result, data.isel(dimension=[2, 0, 1]))
    assert set(table.index) == set(result["posterior"]) and (table["mae"] < 0.02).all()
    assert (table["coverage"].drop("difficulty") == 1).all()
    with pytest.raises(ValueError, match="structure that was fitted"):
        diagnostics.parameter_recovery(result, simulate("graded", 60, 6))


def test_a_prior_check_takes_a_structure():
    data, model = wider.case("difficulty_on", 100, 12, difficulty_spread=0.1)
    plain = diagnostics.prior_predictive_check(data.responses, "1pl")
    check = diagnostics.prior_predictive_check(data.responses, **model)
    # A learned mean moves all the items together; independent ones average out.
    plain_range, wider_range = (
        np.ptp(c.summary.loc["mean response", ["lower", "upper"]])
        for c in (plain, check)
    )
    assert wider_range > 1.3 * plain_range and not check.advice
    for name in KINDS:
        data, model, _ = known_case(name)
        check = diagnostics.prior_predictive_check(data.responses, **model, n_draws=40)
        assert np.isfinite(check.summary["p_value"]).all()


def test_fits_are_named_by_structure_and_other_trials_are_refused():
    data, model, result = known_case("all parts")
    same = data.isel(dimension=0, drop=True)
    plain = at_truth(same, {"variant": "2pl", "priors": None})
    assert diagnostics.compare_variants([plain, result]).index.tolist() == [
        "2pl, dimensions=topic, clusters=passage, difficulty_on=length+form, "
        "ability_on=age, dif=school",
        "2pl",
    ]
    twice = same.assign_coords(trials=(2 + 0 * same.responses.fillna(0)).variable)
    model = {"variant": "2pl", "priors": None}
    with pytest.raises(ValueError, match=r"trials of \d+ cells differ"):
        diagnostics.compare_variants({"a": plain, "b": at_truth(twice, model)})


def test_an_unseen_clusters_luck_is_averaged_over():
    model = {"variant": "1pno", "structure": Structure(clusters="text"), "priors": None}
    known = {"ability": 2, "difficulty": 0, "cluster_spread": 2, "seed": 0}
    data = simulate(
        n_respondents=3, n_items=4, item_data={"text": list("aabb")}, **known, **model
    )
    data.responses[:] = 1
    cells = as_cells(data.responses)
    data.responses[0, 2:] = np.nan
    found = log_predictive_density(at_truth(data, model, n_draws=2000), cells)
    np.testing.assert_allclose(
        np.exp(found[2:4]), stats.norm.cdf(2 / 5**0.5), atol=0.02
    )
    np.testing.assert_allclose(found[0], stats.norm.logcdf(2 + data.cluster_luck[0]))


@pytest.mark.slow
def test_held_out_cells_prefer_the_true_structure_in_any_order(quick_fit):
    truth = {"ability_correlation": 0, "discrimination": 2, "difficulty": 0}
    data, model = wider.case("dimensions", 150, 18, **truth)
    backwards = data.responses.isel(item=slice(None, None, -1))
    fits = [quick_fit(data.responses, "2pl"), quick_fit(backwards, **model)]
    loo, held = (
        diagnostics.compare_variants(fits, method=method, fit_options=SHORT)
        for method in ("loo", "holdout")
    )
    assert held.index.tolist() == loo.index.tolist() == ["2pl, dimensions=topic", "2pl"]
    assert held.loc["2pl", "elpd_diff"] > 4 * held.loc["2pl", "diff_se"]
    assert held.loc["2pl", "diff_se"] == pytest.approx(loo.loc["2pl", "diff_se"], 0.2)


@pytest.mark.slow
def test_a_held_out_level_that_the_refit_never_saw_is_not_impossible(quick_fit):
    y = simulate("graded", 200, 4, threshold=[-1, 0, 1], seed=0).responses.to_pandas()
    y[0] = y[0].clip(upper=2).mask(y.index == 0, 3)
    fits = {
        "a": quick_fit(y + 1, "graded"),
        "b": quick_fit(pd.DataFrame(y + 1), "graded", seed=1),
    }
    table = diagnostics.compare_variants(fits, method="holdout", fit_options=SHORT)
    assert (table["elpd"] > 800 * np.log(1 / 4) - 50).all()

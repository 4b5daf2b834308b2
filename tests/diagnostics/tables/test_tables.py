import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import diagnostics
from diagnostics import (
    compare_respondents,
    item_table,
    leaderboard,
    parameter_recovery,
    recovery_measures,
    select_items,
)
from irt_models import simulate


def constant(values, shape=(2, 50)):
    return np.broadcast_to(np.asarray(values, float), (*shape, len(values))).copy()


def flagged(table, flag):
    return table.index[table["flag"].str.contains(flag)].tolist()


@pytest.fixture(scope="module")
def normal_abilities(result_from_draws):
    """Abilities N(0, 1), N(1, 1) and N(-9, 1), plus a shift that they all share."""
    rng = np.random.default_rng(0)
    shape = (4, 5000)
    shared = rng.normal(0, 3, (*shape, 1))
    responses = pd.DataFrame([[1, 0], [1, 1], [0, np.nan]], index=["b", "a", "c"])
    return result_from_draws(
        responses,
        ability=shared + rng.normal([0, 1, -9], 1, (*shape, 3)),
        difficulty=rng.normal(size=(*shape, 2)),
    )


def test_leaderboard_agrees_with_normal_theory(normal_abilities):
    board = leaderboard(normal_abilities, prob=0.8)
    assert board.index.tolist() == ["a", "b", "c"]
    lead = stats.norm.cdf(1 / np.sqrt(2))
    np.testing.assert_allclose(board["p_best"], [lead, 1 - lead, 0], atol=0.012)
    for column, level in (("lower", 0.1), ("ability", 0.5), ("upper", 0.9)):
        expected = stats.norm.ppf(level, [1, 0, -9], np.sqrt(10))
        np.testing.assert_allclose(board[column], expected, atol=0.15)
    ranks = board[["rank_lower", "rank", "rank_upper"]].to_numpy().tolist()
    assert ranks == [[1, 1, 2], [1, 2, 2], [3, 3, 3]]
    assert board["score"].tolist() == [1, 0.5, 0]
    assert board["answered"].tolist() == [2, 2, 1]


def test_pairwise_probabilities_cancel_the_shared_shift(normal_abilities):
    table = compare_respondents(normal_abilities)
    assert table.loc["a", "b"] == pytest.approx(stats.norm.cdf(0.5**0.5), abs=0.012)
    assert table.loc["a", "b"] + table.loc["b", "a"] == pytest.approx(1)
    assert compare_respondents(normal_abilities, ["c", "a"]).iloc[0, 1] == 0


@pytest.mark.parametrize("kind", ["draws", "no item draws", "em"])
def test_constant_and_unanswered_rows_are_kept_finite_and_flagged(fits, kind):
    board, items = leaderboard(fits[kind]), item_table(fits[kind])
    assert (
        np.isfinite(board["ability"]).all() and np.isfinite(items["difficulty"]).all()
    )
    for flag, respondent, item in (
        ("all-right", "r0", "q0"),
        ("all-wrong", "r1", "q1"),
        ("unanswered", "r2", "q2"),
    ):
        assert flagged(board, flag) == [respondent]
        assert flagged(items, flag) == [item]
    assert {"q0", "q1"} <= set(flagged(items, "uninformative"))
    assert "q2" not in select_items(fits[kind], 11)
    assert board["lower"].notna().all() == (kind != "em")
    assert items["difficulty_lower"].notna().all() == (kind == "draws")


def test_squeezed_constant_items_are_flagged(quick_fit):
    responses = simulate("beta", 20, 6, log_precision=4, seed=0).responses
    responses[:, 0], responses[:, 1] = 1, 0
    table = item_table(quick_fit(responses, "beta"), check_fit=False)
    assert (flagged(table, "all-right"), flagged(table, "all-wrong")) == ([0], [1])


@pytest.mark.parametrize(
    "name",
    ["item_fit", "respondent_fit", "posterior_predictive_check", "pointwise_loo"],
)
def test_checks_say_what_a_result_lacks(fits, name):
    with pytest.raises(ValueError, match="point estimates"):
        getattr(diagnostics, name)(fits["em"])
    with pytest.raises(ValueError, match="item_draws=True"):
        getattr(diagnostics, name)(fits["no item draws"])


def test_point_estimates_never_pass(fits):
    report = diagnostics.check_convergence(fits["em"])
    assert report.status == "not-assessable"
    assert report.to_dict()["variables"] == {}
    assert "Point estimates" in report._repr_html_()


def test_item_columns_equal_direct_computations(result_from_draws):
    truth = simulate("2pl", 200, 5, seed=0)
    a, b, y = (truth[n].values for n in ("discrimination", "difficulty", "responses"))
    draws = {n: constant(truth[n]) for n in ("ability", "difficulty", "discrimination")}
    table = item_table(result_from_draws(y, "2pl", **draws))
    np.testing.assert_allclose(table["location"], b / a)
    p = stats.logistic.cdf(a * truth["ability"].values[:, None] - b)
    exact = (a**2 * p * (1 - p)).mean(axis=0)
    np.testing.assert_allclose(table["information"], exact, rtol=0.03)
    rest = y.sum(axis=1, keepdims=True) - y
    correlations = [stats.pearsonr(*pair)[0] for pair in zip(y.T, rest.T, strict=True)]
    np.testing.assert_allclose(table["rest_correlation"], correlations)


def test_an_item_of_pure_noise_is_uninformative(quick_fit):
    slopes = np.r_[0, np.full(14, 1.5)]
    difficulty = np.r_[0, np.linspace(-1.5, 1.5, 14)]
    truth = simulate(
        "2pno", 400, 15, discrimination=slopes, difficulty=difficulty, seed=0
    )
    result = quick_fit(truth.responses, converge_on=["difficulty"])
    assert flagged(item_table(result, check_fit=False), "uninformative") == [0]


def test_a_short_test_covers_every_group_of_respondents(result_from_draws):
    # Three sharp items suit the larger group, one the smaller and one nobody.
    ability = np.repeat([-2.0, 2.0], [15, 10])
    location, slope = np.array([-2, -2.1, -1.9, 2, 9]), np.full(5, 2.0)
    result = result_from_draws(
        np.eye(25, 5),
        "2pl",
        ability=constant(ability),
        difficulty=constant(slope * location),
        discrimination=constant(slope),
    )

    def error_variance(items):
        p = stats.logistic.cdf(2 * (ability[:, None] - location[list(items)]))
        return np.mean(1 / (1 / ability.var() + (4 * p * (1 - p)).sum(axis=1)))

    best = min(itertools.combinations(range(5), 2), key=error_variance)
    assert select_items(result, 2).tolist() == list(best) == [0, 3]
    assert select_items(result, 5).tolist()[-1] == 4


def test_recovery_measures_match_the_published_table():
    # Chen and Ahn (2019): Model 3 in Table 2, and its measures in Table 1.
    truth = [-1.024, -0.934, -0.694, -0.464, 0.356, 0.336, 0.616, 0.806, -0.074, 1.076]
    found = [-1.107, -1.08, -0.869, -0.579, 0.503, 0.382, 0.722, 0.956, -0.172, 1.243]
    printed = {"correlation": 0.99, "mse": 0.016, "mae": 0.12, "variance_ratio": 1.36}
    assert recovery_measures(found, truth) == pytest.approx(printed, rel=0.05)
    assert np.isnan(recovery_measures([1, 2, 3], [0.1] * 3)["correlation"])


def test_every_variant_has_tables_and_checks(simulated_fit):
    truth, result = simulated_fit
    recovery = parameter_recovery(result, truth.isel(respondent=slice(None, None, -1)))
    assert set(recovery.index) == set(truth) - {"responses"}
    assert recovery.loc["ability", "correlation"] > 0.6
    assert recovery.loc["ability", "coverage"] > 0.75
    table = item_table(result)
    of_items = {name for name in recovery.index if "item" in truth[name].dims}
    shown = {c.removesuffix("_1") for c in table}
    if "option" in truth.dims:
        shown |= {f"option_{c}" for c in diagnostics.option_table(result)}
    assert of_items <= shown
    assert table[["information", "fit_p_value"]].notna().all(axis=None)
    misfit = diagnostics.respondent_fit(result)["misfit"]
    assert misfit.sum() <= stats.binom.isf(0.001, len(misfit), 0.05)
    check = diagnostics.posterior_predictive_check(result, n_draws=100)
    assert not check.summary.loc["mean response", "misfit"]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: leaderboard(fit, prob=90), "prob is 90"),
        (lambda fit: leaderboard(fit["posterior"]), "Expected a fit"),
        (lambda fit: item_table(np.eye(2)), "Expected a fit"),
        (lambda fit: select_items(fit, 12), "11 answered items"),
        (lambda fit: select_items(fit, 0), "k is 0"),
        (lambda fit: compare_respondents(fit, ["nobody"]), "'nobody'"),
        (lambda fit: parameter_recovery(fit, simulate("2pno", 3, 3)), "'r0'"),
        (lambda fit: recovery_measures([1, 2], [1]), "same length"),
    ],
)
def test_bad_input_is_named(fits, call, message):
    with pytest.raises(ValueError, match=message):
        call(fits["draws"])

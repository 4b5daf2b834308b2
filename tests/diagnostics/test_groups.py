"""Groups, forms and anchors, from the fit to the tables."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import diagnostics
from diagnostics import dif_table, group_table, item_table
from irt_models import (
    ConvergenceWarning,
    DataWarning,
    Structure,
    fit,
    load,
    read_cells,
    save,
    simulate,
)
from irt_models.exceptions import unspoken
from tests.fits import quick_fit, result_from_draws

QUIET = {"seed": 0, "progress": False, "n_jobs": 1}


def two_groups(n, m, mean, spread, variant="2pl"):
    group, rng = np.arange(n) % 2, np.random.default_rng(0)
    z = stats.zscore(rng.standard_normal((n // 2, 2))).ravel()
    truth = {
        "ability": np.take(mean, group) + np.take(spread, group) * z,
        "difficulty": rng.permutation(np.linspace(-1.5, 2, m)),
        "discrimination": rng.uniform(0.8, 2, m),
    }
    return simulate(variant, n, m, respondent_data={"g": group}, seed=1, **truth)


def covers(row, **truth):
    return all(row[f"{k}_lower"] < x < row[f"{k}_upper"] for k, x in truth.items())


def test_the_table_is_in_units_of_the_first_group():
    responses = two_groups(20, 4, [0, 0], [1, 1]).responses
    draws = {"ability_effect": [3], "group_spread": [0.5], "ability_spread": 2}
    draws |= {"ability": np.zeros(20), "difficulty": np.zeros(4)}
    draws = {k: np.broadcast_to(x, (2, 5, *np.shape(x))) for k, x in draws.items()}
    table = group_table(
        result_from_draws(responses, "1pl", None, Structure(groups="g"), **draws)
    )
    assert table[["mean", "spread", "respondents"]].values.tolist() == [
        [0, 1, 10],
        [1.5, 0.5, 10],
    ]
    with pytest.raises(ValueError, match="one population"):
        group_table(result_from_draws(responses, ability=draws["ability"]))


def marginal_estimate(y, group):
    """The second group's mean and spread, by maximum likelihood on a grid."""
    nodes, m = np.linspace(-5, 5, 61), y.shape[1]

    def loss(x):
        value, gradient = 0, np.zeros_like(x)
        for k, (mean, spread) in enumerate([(0, 1), x[:2]]):
            right, wrong = y[group == k] == 1, y[group == k] == 0
            ability, slope = mean + spread * nodes, x[2 : m + 2, None]
            p = special.expit(slope * ability - x[m + 2 :, None])
            joint = right @ np.log(p) + wrong @ np.log1p(-p) - nodes**2 / 2
            value += special.logsumexp(joint, axis=1).sum()
            weights = special.softmax(joint, axis=1)
            pull = right.T @ weights * (1 - p) - wrong.T @ weights * p
            own = k * (slope * pull).sum(axis=0)
            gradient += np.r_[own.sum(), own @ nodes, pull @ ability, -pull.sum(axis=1)]
        return -value / len(y), -gradient / len(y)

    start = np.r_[0, np.ones(m + 1), np.zeros(m)]
    return optimize.minimize(loss, start, jac=True).x[:2]


@pytest.mark.slow
def test_two_forms_are_put_on_one_scale_by_default():
    data = two_groups(1200, 34, [0, 0.94], [1, 1.34])
    given = (data.g == 0) & (data.item < 20) | (data.g == 1) & (data.item >= 14)
    y = data.responses.where(given).values
    with pytest.warns(DataWarning, match="2 different sets of items"):
        result = fit(y, "2pl", **QUIET)
    assert result.attrs["convergence"] == "passed"
    second = group_table(result, prob=0.99).loc[2]
    assert covers(second, mean=0.94, spread=1.34)
    expected = marginal_estimate(y, data.g.values)
    # Each has a posterior sd of 0.1.
    np.testing.assert_allclose(second[["mean", "spread"]], expected, atol=0.05)


@pytest.mark.slow
def test_unequal_spreads_are_no_dif_and_an_unseen_item_has_none():
    data = two_groups(2000, 11, [0, 0], [0.7, 1.4])
    responses = data.responses.where((data.g == 0) | (data.item < 10))
    result = fit(responses, "2pl", structure=Structure(dif="g"), **QUIET)
    assert result.attrs["convergence"] == "passed"
    table = dif_table(result)
    assert not table["flag"].any()
    assert table["dif"].isna().tolist() == [False] * 10 + [True]
    assert covers(group_table(result, prob=0.99).loc[1], mean=0, spread=2)


@pytest.mark.slow
def test_neuroticism_by_gender_is_as_in_mirt(shared_data):
    path = shared_data / "responses" / "bfi.csv"
    others = [c for c in pd.read_csv(path, nrows=1).columns[1:] if c[0] not in "Ng"]
    cells = read_cells(path, ignore=others, respondent_data=["gender"])
    result = fit(cells, "graded", structure=Structure(groups="gender"), **QUIET)
    assert result.attrs["convergence"] == "passed"
    women = group_table(result).loc[2]
    assert women["mean"] == pytest.approx(0.261, abs=0.02)
    assert women["spread"] ** 2 == pytest.approx(1.090, abs=0.03)


def known_items(data):
    return data[["difficulty", "discrimination"]].to_dataframe()


@pytest.mark.slow
def test_with_every_item_fixed_the_population_is_that_of_quadrature():
    data = two_groups(600, 12, [1, 1], [1.5, 1.5])
    result = fit(data.responses, "2pl", fixed=known_items(data), **QUIET)
    assert result.attrs["convergence"] == "passed"
    grid, sign = np.linspace(-8, 10, 181), 2 * data.responses.values - 1
    eta = np.outer(grid, data.discrimination) - data.difficulty.values
    likelihood = special.expit(sign[:, None] * eta).prod(axis=-1)
    best = optimize.minimize(
        lambda x: -np.log(likelihood @ stats.norm.pdf(grid, x[0], abs(x[1]))).sum(),
        [0, 1],
    )
    found = group_table(result).loc["all", ["mean", "spread"]]
    np.testing.assert_allclose(found, best.x, atol=0.025)  # a third of a posterior sd


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["2pl", "graded"])
def test_anchors_carry_the_scale_through_saving_and_every_check(variant, tmp_path):
    old = two_groups(300, 8, [0, 0], [1, 1], variant)
    table = item_table(quick_fit(old.responses, variant), check_fit=False)[:4]
    new = two_groups(200, 8, [1, 1], [1, 1], variant)
    fitted = fit(new.responses, variant, fixed=table, **QUIET)
    assert fitted.attrs["convergence"] == "passed"
    save(fitted, tmp_path / "fit.nc")
    result = load(tmp_path / "fit.nc")
    assert result.identical(fitted) and diagnostics.check_convergence(result).passed
    again, names = item_table(result, check_fit=False), ["difficulty", "discrimination"]
    pd.testing.assert_frame_equal(again[names][:4], table[names], atol=1e-5)
    # The anchors' own error moves the scale by about 0.1.
    assert group_table(result).loc["all", "mean"] == pytest.approx(1, abs=0.35)
    if variant == "2pl":
        diagnostics.write_report(result, tmp_path / "page.html")
        assert "4 of the 8 items were given" in (tmp_path / "page.html").read_text()
    short = {"draws": 20, "tune": 50, "chains": 2}
    both = {"anchored": result, "free": quick_fit(new.responses, variant)}
    with unspoken(ConvergenceWarning):
        held = diagnostics.compare_variants(
            both, method="holdout", folds=2, fit_options=short
        )
    assert np.isfinite(held["elpd"]).all()
    with pytest.raises(ValueError, match=f"comes from variant '{variant}'"):
        fit(new.responses > 0, fixed=table)

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

from benchmarks.measurement.faults import planted, trial
from diagnostics import (
    posterior_predictive_check,
    prior_predictive_check,
    respondent_fit,
)
from diagnostics.predictive.pairs import _largest_eigenpair
from irt_models import Prior, Priors, simulate


def rates(fault):
    """Other data sets than the benchmark's, and fewer."""
    return pd.DataFrame([trial(fault, seed) for seed in range(50, 55)]).mean()


@pytest.mark.slow
def test_sound_data_are_flagged_at_most_at_the_nominal_rate():
    flagged = rates("none")
    of_each = ["item flag: reversed", "item flag: misfit", "respondent misfit"]
    assert (flagged[of_each] <= 0.05).all()
    # A data set gives one verdict per global statistic, so these are pooled.
    assert flagged.drop(of_each).mean() <= 0.05


@pytest.mark.parametrize(
    "fault", ["reversed item", "random answerer", "two dimensions", "duplicate"]
)
def test_planted_faults_are_caught(fault):
    caught = rates(fault)
    assert len(caught) and (caught >= 0.8).all()


def test_the_duplicate_is_named_and_covariances_are_pairwise(quick_fit):
    rng = np.random.default_rng(0)
    responses = planted("duplicate", rng)
    responses[rng.random(responses.shape) < 0.2] = np.nan
    result = quick_fit(responses, converge_on=["difficulty"])
    check = posterior_predictive_check(result)
    assert check.pairs.loc[0, ["item_1", "item_2"]].tolist() == [0, 1]
    for pair in check.pairs[::50].itertuples():
        both = responses[:, [pair.item_1, pair.item_2]]
        both = both[~np.isnan(both).any(axis=1)]
        assert pair.observed == pytest.approx(np.cov(both.T, ddof=0)[0, 1], abs=1e-6)
    np.testing.assert_allclose(check.observed["item_score"], np.nanmean(responses, 0))
    assert check.replicated.sizes == {"replicate": 200, "respondent": 150, "item": 40}
    assert "strongest pair" in repr(check).split("\n")[0]
    assert "<table" in check._repr_html_()
    assert len(posterior_predictive_check(result, max_items=5).pairs) == 10


@pytest.mark.slow
def test_prior_checks_are_calibrated_and_reject_a_wrong_prior():
    # Data from the prior are exchangeable with its replicates: p-values are uniform.
    data = [simulate("2pno", 30, 10, seed=seed).responses for seed in range(60)]
    p_values = np.array(
        [
            prior_predictive_check(y, n_draws=40, seed=100 + k).summary["p_value"]
            for k, y in enumerate(data)
        ]
    )
    assert abs(p_values.mean(axis=0) - 0.5).max() < 4 / np.sqrt(12 * len(data))
    too_easy = Priors(difficulty=Prior("Normal", mu=-3, sigma=1))
    summary = prior_predictive_check(data[0], "2pno", too_easy).summary
    assert summary.loc["mean response", "misfit"]


@pytest.mark.slow
def test_an_erratic_continuous_respondent_is_caught(quick_fit):
    responses = simulate("beta", 40, 20, log_precision=5, seed=0).responses
    responses[0] = np.random.default_rng(0).random(20)
    table = respondent_fit(quick_fit(responses, "beta"))
    assert table["infit"].idxmax() == 0 and table.loc[0, "misfit"]


@pytest.mark.parametrize("shape", [(1, 6), (6, 1)])
def test_one_respondent_or_item_has_no_pairs(quick_fit, shape):
    check = posterior_predictive_check(quick_fit(np.resize([0, 1], shape), "1pno"))
    assert check.pairs.empty and len(check.summary) == 3


def test_too_few_replicates_are_refused(fits):
    with pytest.raises(ValueError, match="n_draws is 5"):
        posterior_predictive_check(fits["draws"], n_draws=5)


@pytest.mark.parametrize("missing", [0, 0.3])
def test_expected_covariances_are_those_of_the_draws_means(result_from_draws, missing):
    rng = np.random.default_rng(0)
    responses = simulate("1pno", 30, 4, missing=missing, seed=0).responses.values
    ability, difficulty = rng.normal(size=(1, 40, 30)), rng.normal(size=(1, 40, 4))
    result = result_from_draws(responses, ability=ability, difficulty=difficulty)
    means = ndtr(ability[0, :, :, None] - difficulty[0, :, None])
    for pair in posterior_predictive_check(result).pairs.itertuples():
        items = [pair.item_1, pair.item_2]
        both = ~np.isnan(responses[:, items]).any(axis=1)
        exact = np.mean([np.cov(m[both][:, items].T, ddof=0)[0, 1] for m in means])
        assert pair.expected == pytest.approx(exact, abs=1e-6)


def test_a_prior_expects_the_covariance_of_its_model():
    responses = simulate("1pno", 200, 3, seed=0).responses
    priors = Priors(difficulty=Prior("Normal", sigma=1e-3))
    pairs = prior_predictive_check(responses, "1pno", priors).pairs
    # Both chances are one uniform variate. The standard error is 0.24 / 200.
    np.testing.assert_allclose(pairs["expected"], 199 / 200 / 12, atol=0.005)


@pytest.mark.parametrize("kind", ["noise", "second dimension", "one pair", "zero"])
def test_the_largest_eigenvalue_equals_lapacks(kind):
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(300, 300)) * (kind in ("noise", "second dimension"))
    loading = rng.normal(size=300) * (kind == "second dimension")
    matrix[3, 7] += 5 * (kind == "one pair")
    upper = np.asfortranarray(np.triu(matrix + np.outer(loading, loading), 1), "f")
    found, direction = _largest_eigenpair(upper, np.linspace(1, 2, 300, dtype="f"))
    exact = np.linalg.eigvalsh(upper.astype(float), "U")[-1]
    assert found == pytest.approx(exact, rel=1e-3)
    assert _largest_eigenpair(upper, direction)[0] == pytest.approx(exact, rel=1e-3)

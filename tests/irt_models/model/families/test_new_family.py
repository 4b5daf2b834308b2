"""The test of the design: a family is one file and one row, and all else serves it."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import diagnostics
import irt_models
from ensemble import vote_weights
from irt_models.compat import arviz, pymc
from irt_models.model.variants import VARIANTS, Variant
from tests.irt_models import reference
from tests.irt_models.model.families.logit_normal import LogitNormal

NAME = "logit-normal"
QUIET = {"seed": 0, "progress": False, "n_jobs": 1}
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("the_row")]


@pytest.fixture(scope="module")
def the_row():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(VARIANTS, NAME, Variant(NAME, LogitNormal()))
        yield


@pytest.fixture(scope="module")
def truth(the_row):
    return irt_models.simulate(NAME, 40, 12, missing=0.1, seed=0)


@pytest.fixture(scope="module")
def result(truth):
    return irt_models.fit(truth.responses, NAME, **QUIET)


def test_it_is_simulated(truth):
    eta = truth.ability * truth.discrimination - truth.difficulty
    z = ((special.logit(truth.responses) - eta) / truth.noise).to_series().dropna()
    assert stats.kstest(z, "norm").pvalue > 0.001


def test_the_tuned_sampler_agrees_with_nuts(truth, result):
    assert result.attrs["sampler"] == "metropolis"
    assert diagnostics.check_convergence(result).status == "passed"
    model = irt_models.build_model(truth.responses, NAME)
    # The usual steps diverge near a small noise.
    nuts = irt_models.sample_model(model, target_accept=0.99, **QUIET)
    assert "noise" in reference.converged(nuts)
    z = reference.z_scores(result, nuts)
    assert abs(z).max() < reference.z_limit(len(z))


@pytest.mark.parametrize("sampler", ["gibbs", "em"])
def test_the_special_engines_say_why_not(truth, sampler):
    with pytest.raises(ValueError, match=f"not '{NAME}'; use sampler='auto'"):
        irt_models.fit(truth.responses, NAME, sampler=sampler)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_loo_equals_that_of_pymc_and_arviz(truth, result):
    few = result.isel(draw=slice(100))
    data = pymc().compute_log_likelihood(
        irt_models.for_arviz(few.copy()),
        model=irt_models.build_model(truth.responses, NAME),
        progressbar=False,
    )
    theirs = data["log_likelihood"]["response"]
    np.testing.assert_allclose(irt_models.log_likelihood(few)["response"], theirs)
    loo = arviz().loo(data, pointwise=True, reff=1.0)
    expected = loo.loo_i if hasattr(loo, "loo_i") else loo.elpd_i
    np.testing.assert_allclose(diagnostics.pointwise_loo(few)["elpd"], expected, 1e-3)


def test_the_checks_pass_it_and_find_a_planted_fault(truth, result, quick_fit):
    for check in (
        diagnostics.prior_predictive_check(truth.responses, NAME),
        diagnostics.posterior_predictive_check(result),
    ):
        assert check.summary["p_value"].min() > 0.01
    noisiest = int(truth.noise.argmax("item"))
    # An exact copy would be explained: the ability becomes that item, with no noise.
    copied = truth.responses.to_pandas()
    blur = np.random.default_rng(1).normal(0, 0.7, len(copied))  # 0 drew the abilities
    copied["copy"] = special.expit(special.logit(copied[noisiest]) + blur)
    pairs = diagnostics.posterior_predictive_check(quick_fit(copied, NAME)).pairs
    assert set(pairs.iloc[0][["item_1", "item_2"]]) == {str(noisiest), "copy"}


def test_it_is_tabulated(truth, result):
    draws = result["posterior"]
    items, board = diagnostics.item_table(result), diagnostics.leaderboard(result)
    np.testing.assert_allclose(items["noise"], draws["noise"].mean(("chain", "draw")))
    information = (draws["discrimination"] / draws["noise"]) ** 2
    expected = information.mean(("chain", "draw"))
    np.testing.assert_allclose(items["information"], expected, rtol=0.15)
    assert diagnostics.select_items(result, 1)[0] == expected.idxmax()
    scores = truth.responses.mean("item").to_series()
    np.testing.assert_allclose(board["score"], scores[board.index])
    assert vote_weights(result).idxmax() == board.index[0]
    assert "noise" in diagnostics.parameter_recovery(result, truth).index


def test_a_newcomer_is_asked_and_scored(truth, result):
    answers = truth.responses[0].to_pandas().dropna()
    asked = irt_models.next_items(result, answers[:3], 20)
    assert sorted([*answers.index[:3], *asked]) == list(range(12))
    row = diagnostics.predict_scores(result, answers[:3], items=answers.index).iloc[0]
    assert abs(row["score"] - answers.mean()) < row["upper"] - row["lower"] < 0.5


def test_a_newcomer_gets_the_conjugate_posterior(result):
    answers = pd.Series({0: 0.8, 3: 0.3, 5: 0.6})
    drawn = irt_models.score_respondents(result, answers, seed=0).squeeze(drop=True)
    at = result["posterior"].to_dataset().sel(draw=drawn["draw"], item=answers.index)
    y = xr.DataArray(special.logit(answers.to_numpy()), dims="item")
    weight = at["discrimination"] / at["noise"] ** 2
    precision = 1 + (weight * at["discrimination"]).sum("item")
    mean = (weight * (y + at["difficulty"])).sum("item") / precision
    z = ((drawn - mean) * np.sqrt(precision)).to_numpy().ravel()
    assert stats.kstest(z, "norm").pvalue > 0.001


def test_the_shell_fits_saves_and_reports_it(truth, cli, tmp_path):
    data, saved, page = (tmp_path / name for name in ("y.csv", "fit.nc", "page.html"))
    truth.responses.to_pandas().add_prefix("q").to_csv(data)
    cli("fit", data, "--variant", NAME, "--out", saved)
    assert "noise" in irt_models.load(saved)["posterior"]
    cli("report", saved, "--out", page)
    text = page.read_text("utf-8")
    assert NAME in text
    assert "prior of noise" in text
    assert "Curves of items" in text

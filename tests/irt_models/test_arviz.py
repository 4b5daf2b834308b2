"""A result goes to ArviZ in one call."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr
from scipy import special

from diagnostics import pointwise_loo
from irt_models import compat, for_arviz, simulate
from irt_models.model import likelihood

az = compat.arviz()
OLD = az.__version__.startswith("0.")
TRUTH = {"2pl": {}, "beta": {"log_precision": 3}}
BOTH = {"log_likelihood": True, "posterior_predictive": True, "seed": 0}

pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape parameter")


@pytest.fixture(scope="module", params=["2pl", "beta"])
def result(request, quick_fit):
    responses = simulate(
        request.param, 20, 8, missing=0.1, seed=0, **TRUTH[request.param]
    ).responses.to_pandas()
    named = responses.rename(index="r{}".format, columns="q{}".format)
    return quick_fit(named, request.param)


def test_arviz_loo_equals_ours(result):
    data = for_arviz(result, log_likelihood=True)
    ours = pointwise_loo(result)
    theirs = az.loo(data, pointwise=True, reff=1.0)
    np.testing.assert_allclose(theirs.loo_i if OLD else theirs.elpd_i, ours["elpd"])
    # ArviZ's own relative efficiency only moves where the smoothed tail begins.
    plain = az.loo(data)
    total = plain.elpd_loo if OLD else plain.elpd
    assert total == pytest.approx(ours["elpd"].sum(), abs=0.1 * plain.se)


def test_simulated_answers_have_the_models_mean(result):
    data = compat.to_datatree(for_arviz(result, posterior_predictive=True, seed=0))
    assert "log_likelihood" not in data.children
    p, cells = result["posterior"].to_dataset(), result["observed_data"].to_dataset()
    expected = special.expit(p["discrimination"] * p["ability"] - p["difficulty"])
    expected = expected.mean(("chain", "draw")).transpose("respondent", "item").values
    error = (
        data["posterior_predictive"]["response"].mean(("chain", "draw")).values
        - expected[cells["respondent_index"], cells["item_index"]]
    )
    # An answer in [0, 1] has a standard deviation of at most one half.
    assert abs(error).max() < 4 * 0.5 / np.sqrt(400)


def test_the_result_is_unchanged_and_the_seed_repeats(result):
    before = result.copy(deep=True)
    first, second = (compat.to_datatree(for_arviz(result, **BOTH)) for _ in range(2))
    xr.testing.assert_identical(result, before)
    xr.testing.assert_equal(first, second)


@pytest.mark.slow
def test_predictive_plots_draw(result):
    data = for_arviz(result, **BOTH)
    if OLD:
        plots = {"plot_ppc": {"num_pp_samples": 20}, "plot_bpv": {}}
        plots["plot_loo_pit"] = {"y": "response"}
    elif result.attrs["variant"] == "beta":
        plots = {"plot_ppc_dist": {}, "plot_ppc_tstat": {}, "plot_loo_pit": {}}
    else:
        plots = {"plot_ppc_pava": {}, "plot_ppc_rootogram": {}}
    for name, options in plots.items():
        getattr(az, name)(data, **options)
        assert any(axes.has_data() for axes in plt.gcf().axes)
        plt.close("all")


def test_too_much_is_refused_and_the_advice_works(result, monkeypatch):
    one_group = 8 * 400 * result["observed_data"].sizes["cell"]
    monkeypatch.setattr(likelihood, "available_memory", lambda: 2 * one_group)
    with pytest.raises(ValueError, match=r"GiB.*result\.isel") as refusal:
        for_arviz(result, **BOTH)
    fewer = eval(str(refusal.value).split("draws: ")[1].rstrip("."))
    assert "log_likelihood" in compat.to_datatree(for_arviz(fewer, **BOTH)).children


@pytest.mark.parametrize(
    ("kind", "message"), [("em", "point estimates"), ("no item draws", "item_draws")]
)
def test_a_fit_without_the_draws_is_refused(fits, kind, message):
    with pytest.raises(ValueError, match=message):
        for_arviz(fits[kind], posterior_predictive=True)

import tracemalloc
import warnings

import numpy as np
import pytest
import xarray as xr
from scipy import stats

from diagnostics import compare_variants, loo, pointwise_loo
from irt_models import compat, simulate

pytestmark = [
    pytest.mark.filterwarnings("ignore:LOO is unreliable"),
    pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning"),
]
SHORT = {"draws": 100, "tune": 100, "chains": 2, "n_jobs": 1}


@pytest.fixture(scope="module")
def rivals(quick_fit):
    """Two fits of 2PNO data whose discriminations run from 0.2 to 2.5."""
    slopes = np.geomspace(0.2, 2.5, 20)
    difficulty = np.tile([-1, 0, 0.5, 1], 5)
    truth = simulate(
        "2pno", 120, 20, discrimination=slopes, difficulty=difficulty, seed=0
    )
    options = {"draws": 500, "converge_on": ["difficulty"]}
    return {v: quick_fit(truth.responses, v, **options) for v in ("1pno", "2pno")}


@pytest.mark.parametrize("method", ["loo", "holdout"])
def test_2pno_is_preferred_on_2pno_data(rivals, method):
    table = compare_variants(list(rivals.values()), method=method, fit_options=SHORT)
    assert table.index.tolist() == ["2pno", "1pno"]
    assert (table["method"] == method).all()
    assert table.loc["1pno", "elpd_diff"] > 2 * table.loc["1pno", "diff_se"] > 0
    # Each cell is predicted from less than all the data, so no better than in the fit.
    within = pointwise_loo(rivals["2pno"]).eval("elpd + p_loo").sum()
    assert 1.25 * within < table.loc["2pno", "elpd"] < within - 50


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_chunked_loo_equals_arviz(quick_fit, monkeypatch):
    responses = simulate("2pno", 12, 8, difficulty=0, missing=0.1, seed=0).responses
    result = quick_fit(responses, draws=500)
    posterior = result["posterior"].to_dataset()
    i, j = np.nonzero(responses.notnull().values)
    a, theta, b = (
        posterior[n].values for n in ("discrimination", "ability", "difficulty")
    )
    sign = 2 * responses.values[i, j] - 1
    pointwise = stats.norm.logcdf(sign * (a[..., j] * theta[..., i] - b[..., j]))
    log_likelihood = xr.Dataset({"y": (("chain", "draw", "cell"), pointwise)})
    tree = xr.DataTree.from_dict(
        {"posterior": posterior, "log_likelihood": log_likelihood}
    )
    az = compat.arviz()
    data = az.from_datatree(tree) if az.__version__.startswith("0.") else tree
    reference = az.loo(data, pointwise=True, reff=1.0)
    elpd = reference.loo_i if hasattr(reference, "loo_i") else reference.elpd_i

    monkeypatch.setattr(loo, "CHUNK_VALUES", 7000)  # seven cells at a time
    ours = pointwise_loo(result)
    np.testing.assert_allclose(ours["elpd"], elpd, atol=1e-10)
    np.testing.assert_allclose(ours["pareto_k"], reference.pareto_k, atol=1e-8)
    table = compare_variants({"a": result, "b": result}, method="loo")
    assert table.loc["a", "se"] == pytest.approx(reference.se, rel=0.01)


def test_loo_never_holds_the_whole_log_likelihood(rivals):
    pointwise_loo(rivals["1pno"])  # so that imports are not counted
    tracemalloc.start()
    pointwise_loo(rivals["1pno"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120 * 20 * 1000 * 8 / 4


def test_other_data_are_refused_but_another_order_is_not(awkward, fits, quick_fit):
    changed, fewer = awkward.copy(), awkward.copy()
    changed.iloc[5, 0], fewer.iloc[5, 0] = 0, np.nan
    for other, words in ((changed, "1 responses differ"), (fewer, "different cells")):
        with pytest.raises(ValueError, match=words):
            compare_variants({"a": fits["draws"], "b": quick_fit(other)})
    backwards = quick_fit(awkward.iloc[::-1, ::-1])
    table = compare_variants({"a": fits["draws"], "b": backwards}, method="loo")
    assert table["diff_se"].max() < table["se"].min() / 3


def test_unreliable_loo_warns_and_auto_turns_to_held_out_cells(quick_fit):
    # With three items and wide priors, each answer moves its respondent's ability.
    responses = simulate("1pno", 20, 3, difficulty=0, seed=0).responses
    pair = [quick_fit(responses, v, priors="model-3") for v in ("1pno", "1pl")]
    with pytest.warns(UserWarning, match=r"Pareto k.*method='holdout'"):
        assert compare_variants(pair, method="loo").loc["1pno", "unreliable"] > 1
    with pytest.warns(UserWarning, match="held-out cells instead"):
        table = compare_variants(pair, folds=2, fit_options=SHORT)
    assert (table["method"] == "holdout").all()
    assert (table["convergence"] == "failed").all()  # 200 draws cannot reach ESS 400


def test_a_few_unreliable_cells_cause_refits_only_if_they_could_decide(
    rivals, monkeypatch
):
    def with_one_doubt(cost):
        def doubtful(result):
            cells = pointwise_loo(result).assign(unreliable=False)
            cells.loc[0, ["unreliable", "p_loo"]] = True, cost
            return cells

        monkeypatch.setattr("diagnostics.comparison.pointwise_loo", doubtful)
        return compare_variants(rivals, folds=2, fit_options=SHORT)

    with warnings.catch_warnings(action="error"):
        table = with_one_doubt(0.5)
    assert table["method"].eq("loo").all() and table["unreliable"].eq(1).all()
    with pytest.warns(UserWarning, match="held-out cells instead"):
        table = with_one_doubt(table["elpd_diff"].max() + table["diff_se"].max())
    assert table["method"].eq("holdout").all()


def test_fits_without_item_draws_are_compared_on_held_out_cells(fits):
    with pytest.warns(UserWarning, match="no item draws"):
        table = compare_variants(fits, folds=2)
    assert np.isfinite(table["elpd"]).all()
    assert table.loc["em", "convergence"] == "not-assessable"


def test_bad_comparisons_are_refused(fits):
    result = fits["draws"]
    edited = result.copy()
    edited.attrs["edited"] = 1
    for results, method, words in (
        ([result], "auto", "two or more"),
        ([result, result], "auto", "name them in a dict"),
        (fits, "waic", "'waic'"),
        (fits, "loo", "item_draws=True"),
        ({"a": result, "b": edited}, "holdout", "lose its edits"),
    ):
        with pytest.raises(ValueError, match=words):
            compare_variants(results, method=method)

"""PyMC's own tools on a model from build_model, and the way back to a result."""

from contextlib import nullcontext

import numpy as np
import pytest
import xarray as xr

import diagnostics
from irt_models import (
    BlockedMetropolis,
    ConvergenceWarning,
    build_model,
    fit,
    for_arviz,
    from_pymc,
    load,
    sample_model,
    save,
    simulate,
)
from irt_models.compat import pymc, to_datatree
from irt_models.engines.pymc import random_walk
from irt_models.model.priors import edited_priors

pm = pymc()

Y = simulate("2pl", 6, 4, missing=0.1, seed=0).responses.to_pandas()
Y = Y.rename(index="r{}".format, columns="q{}".format)
SAMPLE = {"chains": 2, "cores": 1, "random_seed": 0, "progressbar": False}
SAMPLE["compute_convergence_checks"] = False


def uncompiled():  # a new dictionary each time, because PyMC 5 writes to it
    return {"compile_kwargs": {"mode": "FAST_COMPILE"}}


@pytest.fixture(scope="module")
def model():
    return build_model(Y, "2pl")


@pytest.fixture
def trace():
    """Independent draws, which pass the check, with statistics as nutpie names them."""
    rng, lead = np.random.default_rng(0), ("chain", "draw")
    draws = {
        name: ((*lead, dim), rng.normal(size=(4, 1000, size)))
        for name, dim, size in [
            ("ability", "respondent", 6),
            ("difficulty", "item", 4),
            ("discrimination", "item", 4),
            ("discrimination_log__", "discrimination_log___dim_0", 4),
        ]
    }
    stats = {
        "diverging": (lead, np.zeros((4, 1000), bool)),
        "depth": (lead, np.full((4, 1000), 3)),
        "energy": (lead, rng.normal(size=(4, 1000))),
    }
    coords = {"respondent": list(Y.index), "item": list(Y.columns)}
    groups = {"posterior": xr.Dataset(draws, coords), "sample_stats": xr.Dataset(stats)}
    return xr.DataTree.from_dict(groups)


@pytest.mark.filterwarnings("error::irt_models.ConvergenceWarning")
def test_a_trace_is_aligned_by_label_and_left_as_it_is(trace, model):
    before = trace.copy(deep=True)
    with model:
        result = from_pymc(trace)
    xr.testing.assert_identical(trace, before)
    assert (result.attrs["convergence"], result.attrs["edited"]) == ("passed", 0)
    assert list(result["posterior"]) == ["ability", "difficulty", "discrimination"]
    assert set(result["sample_stats"]) == {"diverging", "tree_depth", "energy"}
    np.testing.assert_array_equal(
        result["posterior"]["ability"], trace["posterior"]["ability"]
    )
    shuffled = trace.isel(item=[2, 0, 3, 1], respondent=slice(None, None, -1))
    xr.testing.assert_identical(from_pymc(shuffled, model), result)


def test_divergences_of_any_step_fail_the_check(trace, model):
    diverging = np.zeros((4, 1000, 2), bool)
    diverging[0, :3, 1] = True
    trace["sample_stats"]["diverging"] = xr.Variable(
        ("chain", "draw", "step"), diverging
    )
    with pytest.warns(ConvergenceWarning, match="3 NUTS transitions diverged"):
        assert from_pymc(trace, model).attrs["convergence"] == "failed"


def test_unfinished_chains_are_cut(trace, model):
    trace["posterior"]["ability"][1, 900:] = np.nan
    with pytest.warns(ConvergenceWarning, match="interrupted"):
        assert from_pymc(trace, model)["posterior"].sizes["draw"] == 900


def test_the_edits_are_recorded(trace):
    with build_model(Y, "2pl") as model:
        pm.Potential("pull", -model["ability"].sum())
    result = from_pymc(trace, model)
    assert (result.attrs["edited"], edited_priors(result)) == (1, ["ability"])


def test_a_trace_of_another_model_is_refused(trace, model):
    trace["observed_data"] = xr.Dataset({"response": ("cell", Y.stack().dropna())})
    for given, other, message in [
        (trace, None, r"from_pymc\(trace, model\)"),
        (trace, pm.Model(), "does not come from build_model"),
        (Y, model, "DataFrame has no group 'posterior'"),
        (trace, build_model(Y, "1pl"), r"\['discrimination'\], which the model lacks"),
        (trace, build_model(Y, "3pl"), r"no draws of \['guessing'"),
        (trace, build_model(1 - Y, "2pl"), "other responses"),
        (trace, build_model(Y.add_prefix("x"), "2pl"), "'item' the trace has 'q0'"),
        (trace.isel(item=[0, 1]), model, "pass the whole trace"),
        (trace.isel(chain=0), model, "at least one 'chain'"),
    ]:
        with pytest.raises(ValueError, match=message):
            from_pymc(given, other)


def with_nutpie(model):
    import nutpie

    compiled = nutpie.compile_pymc_model(model)
    return nutpie.sample(compiled, chains=2, seed=0, progress_bar=False, **NUTS)


NUTS = {"draws": 1500, "tune": 300, "target_accept": 0.95}
SAMPLERS = {
    "nuts": lambda m: pm.sample(nuts_sampler="pymc", **NUTS, **SAMPLE),
    "nutpie in pymc": lambda m: pm.sample(nuts_sampler="nutpie", **NUTS, **SAMPLE),
    "nutpie": with_nutpie,
    "blocked": lambda m: pm.sample(1500, tune=200, step=BlockedMetropolis(), **SAMPLE),
    "slice": lambda m: pm.sample(
        1500, tune=100, step=pm.Slice(), return_inferencedata=False, **SAMPLE
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_each_samplers_output_serves_as_a_fit(sampler, model, tmp_path):
    with model:
        result = from_pymc(SAMPLERS[sampler](model), converge_on=["ability"])
    save(result, tmp_path / "fit.nc")
    xr.testing.assert_identical(load(tmp_path / "fit.nc"), result)
    report = diagnostics.check_convergence(result)
    assert report.status == result.attrs["convergence"] == "passed"
    if sampler.startswith("nut"):
        assert {"diverging", "energy", "tree_depth", "reached_max_treedepth"} <= set(
            result["sample_stats"]
        )
    ours = fit(Y, "2pl", seed=0, progress=False)
    assert ours.attrs["convergence"] == "passed"
    assert list(result["posterior"]) == list(ours["posterior"])
    xr.testing.assert_identical(result["observed_data"], ours["observed_data"])
    tables = [report.table, diagnostics.check_convergence(ours).table]
    error = np.hypot(*(t.query("variable == 'ability'")["mcse"] for t in tables))
    gap = diagnostics.leaderboard(result)["ability"]
    gap -= diagnostics.leaderboard(ours)["ability"]
    assert (gap[Y.index].abs().to_numpy() < 4 * error.to_numpy()).all()
    if sampler == "blocked":
        diagnostics.write_report(result, tmp_path / "report.html")
        assert "pymc" in (tmp_path / "report.html").read_text(encoding="utf-8")


def predict(result, model):
    return pm.sample_posterior_predictive(
        for_arviz(result), model=model, progressbar=False, **uncompiled()
    )


def test_predicting_leaves_the_model_as_it_was(quick_fit):
    model, result = build_model(Y, "2pl"), quick_fit(Y, "2pl", draws=5)
    for _ in range(2):
        drawn = to_datatree(predict(result, model))["posterior_predictive"]
        assert drawn["response"].shape == (2, 5, Y.count().sum())
    pm.sample_prior_predictive(2, model=model, **uncompiled())
    pm.compute_log_likelihood(
        for_arviz(result), model=model, progressbar=False, **uncompiled()
    )
    assert model.observed_RVs == [model["response"]]
    assert len(model.logp(sum=False)) == 4
    with model:
        pm.Normal("more", observed=0.0)
    assert [variable.name for variable in model.observed_RVs] == ["response", "more"]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")
def test_a_copied_model_is_sampled_after_predicting(quick_fit):
    model, result = build_model(Y, "2pl").copy(), quick_fit(Y, "2pl", draws=5)
    options = {"draws": 10, "tune": 10, "chains": 1, "seed": 0, "progress": False}
    predict(result, model)
    after = sample_model(model, sampler="random-walk", **options)
    assert edited_priors(after) == []
    predict(result, model)
    BlockedMetropolis(model=model)
    assert model.observed_RVs == [model["response"]]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The fit('s| has)")
def test_ctrl_c_ends_every_chain_of_the_random_walk(monkeypatch):
    """Each chain has 20 sweeps of warm-up and 100 draws, one after another."""
    sweeps = []

    def interrupted_at(sweep):
        def show(*_):
            sweeps.append(1)
            if len(sweeps) == sweep:
                raise KeyboardInterrupt

        sweeps.clear()

        monkeypatch.setattr(random_walk, "progress_bar", lambda _: nullcontext(show))
        return fit(Y, "1pl", sampler="random-walk", draws=100, tune=20, n_jobs=1)

    with pytest.warns(ConvergenceWarning, match="interrupted"):
        result = interrupted_at(120 + 20 + 90)
    assert result.attrs["interrupted"] == 1
    assert result["posterior"]["ability"].shape == (2, 90, 6)
    assert len(sweeps) == 230
    with pytest.raises(KeyboardInterrupt):
        interrupted_at(10)

"""What a fit keeps when memory is short, and that what it keeps is never lost."""

import json
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import diagnostics
from irt_models import ConvergenceWarning, Thresholds, fit, limits, load, simulate
from irt_models.engines import driver
from irt_models.engines.pymc import generic
from irt_models.engines.run import Settings
from irt_models.engines.stopping import StoppingRule
from irt_models.model.problem import make_problem
from irt_models.model.results import estimates

TALL = simulate("2pno", 40, 8, seed=0).responses
WIDE = simulate("2pno", 5, 40, seed=0).responses
QUIET = {"seed": 0, "progress": False}


@pytest.fixture
def free(monkeypatch):
    """Set the free memory."""
    return lambda n: monkeypatch.setattr(limits, "available_memory", lambda *_: n)


@pytest.fixture
def room(monkeypatch):
    """Leave room for so many numbers in each of 4 x 1,000 draws."""
    return lambda n: monkeypatch.setattr(limits, "MAX_DRAW_BYTES", 8 * 4000 * n)


def test_items_whose_draws_do_not_fit_are_summarised_and_said_to_be_unchecked(room):
    room(84)
    with pytest.warns(UserWarning, match="not fit in memory.*not checked"):
        result = fit(WIDE, **QUIET)
    assert result.identical(fit(WIDE, item_draws=False, **QUIET))
    report = diagnostics.check_convergence(result)
    assert "passed for ability:" in str(report)
    assert "Not checked: difficulty, discrimination." in str(report)


@pytest.mark.parametrize("asked", [{"item_draws": True}, {"converge_on": "difficulty"}])
def test_item_draws_that_were_asked_for_are_not_dropped(room, asked):
    room(84)
    with pytest.raises(ValueError, match=r"past the limit.*item_draws=False"):
        fit(WIDE, **asked, **QUIET)


def test_many_respondents_are_thinned_more_and_checked_as_ever(room):
    room(28)
    result = fit(TALL, **QUIET)
    assert result["posterior"].sizes["draw"] <= 500
    report = diagnostics.check_convergence(result)
    assert report.passed
    assert (report.unchecked, report.thresholds) == ((), Thresholds())
    with pytest.warns(ConvergenceWarning, match="not converged.*Memory held no more"):
        fit(TALL, thresholds=Thresholds(rhat=1), max_draws=600, **QUIET)


def test_a_fit_that_cannot_be_held_is_refused(free):
    free(2**20)
    with pytest.raises(ValueError, match=r"whole fit .* where 1 MiB are free"):
        fit(TALL, **QUIET)


def test_memory_that_runs_out_on_the_way_costs_no_draws(monkeypatch):
    append = driver.DrawStore.append

    def append_once(store, batches):
        if store.n_draws:
            raise MemoryError
        append(store, batches)

    monkeypatch.setattr(driver.DrawStore, "append", append_once)
    with pytest.warns(ConvergenceWarning, match="not converged.*Memory held no more"):
        result = fit(TALL, thresholds=Thresholds(rhat=1), **QUIET)
    same = fit(TALL, draws=500, thresholds=Thresholds(rhat=2, ess_bulk=0), **QUIET)
    xr.testing.assert_identical(result["posterior"], same["posterior"])


def test_a_library_s_chain_is_not_extended_past_free_memory(free, monkeypatch):
    problem, lengths = make_problem(TALL, "2pno", None, None), []
    settings = Settings(draws=None, tune=0, chains=4, n_jobs=1, **QUIET)
    rule = StoppingRule(["ability"], None)

    def run(draws):
        lengths.append(draws)
        free(2**20)
        stuck = np.zeros((4, draws, 1))
        return xr.Dataset({"ability": (("chain", "draw", "respondent"), stuck)}), None

    monkeypatch.setattr(generic, "_groups", lambda draws, *_: {"posterior": draws})
    plan = generic.planned_draws(problem, settings, 0)
    outcome = generic.run_until_converged(run, plan, None, problem, settings, rule, 0)
    assert (lengths, outcome.short_of_memory) == ([1000], True)


@pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")
def test_extending_checking_and_ranking_do_not_copy_the_draws(monkeypatch):
    responses = simulate("2pno", 1000, 3, seed=0).responses
    options = {"tune": 0, "thresholds": Thresholds(rhat=1), **QUIET}
    diagnostics.leaderboard(fit(responses, draws=4, **options))  # loads the code
    monkeypatch.setattr(driver, "_VALUES_PER_ROUND", 2**14)
    tracemalloc.start()
    try:
        result = fit(responses, max_draws=1400, converge_on="difficulty", **options)
        estimates(result)
        diagnostics.leaderboard(result)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result.attrs["thin"], result["posterior"].sizes["draw"]) == (2, 700)
    assert peak < 1.5 * 8 * 4 * 1000 * 1006


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on memory")
def test_the_shell_fits_and_saves_in_little_more_than_the_draws(python, tmp_path):
    code = """
        import resource, sys, pandas, psutil
        import irt_cli.fit, irt_models.engines.metropolis.chain
        from irt_cli.commands import main
        pandas.Index(["Arrow reserves its addresses at first use"])
        cap = psutil.Process().memory_info().vms + int(2.7 * 8 * 4 * 1000 * 5006)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        main(sys.argv[1:])
    """
    answers = np.random.default_rng(0).integers(2, size=(5000, 3))
    pd.DataFrame(answers, columns=list("abc")).to_csv(tmp_path / "a.csv", index=False)
    options = "--tune 0 --max-draws 1000 --converge-on difficulty --json --quiet"
    out = tmp_path / "fit.nc"
    run = python(code, "fit", tmp_path / "a.csv", "--out", out, *options.split())
    assert run.returncode in (0, 3), run.stderr
    assert len(json.loads(run.stdout)["leaderboard"]) == 5000
    assert load(out)["posterior"].sizes["draw"] >= 250


def test_the_shell_says_where_the_fit_is_if_memory_fails_later(cli, write, monkeypatch):
    def fail(result):
        raise MemoryError

    monkeypatch.setattr(diagnostics, "check_convergence", fail)
    source = write(TALL.to_pandas().add_prefix("q").to_csv(index=False))
    out = source.with_suffix(".nc")
    assert f"saved in '{out}'" in cli("fit", source, "--out", out, status=1).stderr
    assert load(out).attrs["convergence"] == "passed"

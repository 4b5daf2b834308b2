import json
import pickle

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from diagnostics import check_convergence
from irt_models import Thresholds, fit, simulate
from irt_models.interface import checking_once


@pytest.fixture
def result(result_from_draws):
    """Independent normal draws, which any sound check passes."""
    rng = np.random.default_rng(0)
    responses = pd.DataFrame(np.eye(3), index=["a", "<b>", "c"])
    return result_from_draws(
        responses,
        ability=rng.normal(0, 2, (4, 1000, 3)),
        difficulty=rng.normal(size=(4, 1000, 3)),
    )


def test_independent_draws_pass_with_the_textbook_mcse(result):
    report = check_convergence(result)
    assert report.status == "passed" and report.passed and report
    assert report.problems == ()
    expected = np.repeat([2, 1], 3) / np.sqrt(4000)
    np.testing.assert_allclose(report.table["mcse"], expected, rtol=0.1)


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda chain: chain + 3, "R-hat"),
        (lambda chain: 0 * chain, "never moved"),
        (lambda chain: np.r_[np.nan, chain[1:]], "not finite"),
        (np.sort, "effective draws"),
    ],
)
def test_a_spoiled_chain_fails_and_is_named(result, spoil, words):
    draws = result["posterior"]["ability"].values
    draws[0, :, 1] = spoil(draws[0, :, 1])
    report = check_convergence(result)
    assert report.status == "failed" and not report
    assert report.table.query("failed")["label"].tolist() == ["<b>"]
    assert words in str(report) and "ability[<b>]" in str(report)
    assert "Sample for longer" in str(report)
    assert "<b>" not in report._repr_html_()
    json.dumps(report.to_dict(), allow_nan=False)


@pytest.mark.parametrize("part", [{"chain": [0]}, {"draw": [0, 1]}])
def test_too_little_to_check_is_not_a_pass(result, part):
    result["posterior"] = result["posterior"].to_dataset().isel(part)
    report = check_convergence(result)
    assert report.status == "not-assessable" and not report
    assert "cannot be assessed" in str(report)


def test_variables_left_out_are_named(result):
    result["posterior"]["difficulty"].values[0] += 3
    assert check_convergence(result).status == "failed"
    report = check_convergence(result, ["ability"])
    assert report.passed and "Not checked: difficulty" in str(report)
    result.attrs["converge_on"] = '["ability"]'
    assert check_convergence(result).unchecked == ("difficulty",)


def test_thresholds_can_be_changed(result):
    report = check_convergence(result, thresholds=Thresholds(ess_bulk=10_000))
    assert report.summary()["failed"].tolist() == [3, 3]


def test_divergences_and_bfmi_are_reported(result):
    energy = np.random.default_rng(0).normal(size=(4, 1000)).cumsum(axis=1)
    diverging = np.arange(4000).reshape(4, 1000) < 7
    dims = ("chain", "draw")
    result["sample_stats"] = xr.Dataset(
        {"energy": (dims, energy), "diverging": (dims, diverging)}
    )
    report = check_convergence(result)
    assert (report.status, report.divergences) == ("failed", 7)
    bfmi = (np.diff(energy) ** 2).mean(axis=1) / energy.var(axis=1)
    assert report.bfmi == pytest.approx(bfmi.min(), rel=0.01)


def test_the_report_pickles(result):
    report = check_convergence(result)
    copy = pickle.loads(pickle.dumps(report))
    assert copy.to_dict() == report.to_dict()
    pd.testing.assert_frame_equal(copy.table, report.table)


def test_bad_arguments_are_named(result):
    with pytest.raises(ValueError, match=r"'skill'.*'ability'"):
        check_convergence(result, ["skill"])
    with pytest.raises(ValueError, match="Thresholds"):
        check_convergence(result, thresholds={"rhat": 1.1})
    with pytest.raises(ValueError, match="Expected a fit"):
        check_convergence(np.eye(2))


@pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")
@pytest.mark.parametrize("draws", [None, 20], ids=["passed", "failed"])
def test_a_command_reuses_the_check_that_the_fit_made(monkeypatch, draws):
    responses = simulate("1pno", 20, 10, seed=0).responses
    with checking_once():
        result, other = (
            fit(responses, "1pno", draws=draws, seed=seed, progress=False)
            for seed in (0, 1)
        )
        with monkeypatch.context() as patch:
            patch.delattr("irt_models.engines.mixing.statistics")
            reused = [check_convergence(each) for each in (result, other)]
        reused.append(check_convergence(result, ["ability"]))
    afresh = map(check_convergence, (result, other, result), (None, None, ["ability"]))
    for ours, theirs in zip(reused, afresh, strict=True):
        pd.testing.assert_frame_equal(ours.table, theirs.table)
        assert str(ours) == str(theirs)

"""Responses at the ends of a scale: exact 0 and 1, and a level that an item lacks."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from diagnostics import item_table
from irt_models import (
    DataWarning,
    build_model,
    fit,
    load,
    log_likelihood,
    save,
    simulate,
)
from irt_models.model.problem import make_problem


def test_an_exact_1_changes_only_its_own_cell(tmp_path):
    scores = simulate("beta", 3, 40, ability=[-1, 0, 2], log_precision=4, seed=0)
    scores = scores.responses.to_pandas()
    changed = scores.copy()
    changed.iloc[2, scores.iloc[2].argmax()] = 1
    before, after = (fit(y, "beta", seed=0, progress=False) for y in (scores, changed))
    save(after, tmp_path / "fit.nc")
    after = load(tmp_path / "fit.nc")
    assert (after["observed_data"]["response"] == changed.to_numpy().ravel()).all()
    assert np.isfinite(log_likelihood(after)["response"]).all()
    # The level is left to the prior, so the gaps show a change best.
    old, new = (r["posterior"]["ability"].diff("respondent") for r in (before, after))
    over = ("chain", "draw")
    assert (abs(new.mean(over) - old.mean(over)) < old.std(over)).all()


def test_an_end_is_read_beyond_the_items_other_responses():
    coarse = np.array([[0, 0.2], [0.1, 1], [0.5, 0.6]])
    fine = np.array([[0, 0.2], [0.001, 1], [0.5, 0.6]])
    for given, ends in ((coarse, [0.05, 0.95]), (fine, [0.0005, 0.995])):
        read = given.copy()
        read[[0, 1], [0, 1]] = ends
        model = build_model(given, "beta")
        point = {k: 0 * v for k, v in model.initial_point().items()}
        point["log_precision"] += 2
        density = model.logp(model["response"], sum=False)[0]
        found = model.compile_fn(
            density,
            inputs=model.value_vars,
            mode="FAST_COMPILE",
            on_unused_input="ignore",
        )(point)
        expected = stats.beta.logpdf(read.ravel(), np.e, np.e)
        np.testing.assert_allclose(found, expected)
        problem = make_problem(given, "beta", None)
        family, y = problem.variant.family, problem.cells.response
        at = {"ability": 0, "difficulty": 0, "log_precision": 2} | problem.known
        np.testing.assert_allclose(family.log_density(at, y), expected)
        np.testing.assert_allclose(family.encode(y, **at)[0], np.log(read.ravel()))


def test_a_threshold_is_the_same_cut_where_an_item_got_no_1():
    threshold = np.tile([-2.0, -1, 0, 1.5], (5, 1))
    threshold[0, 0] = -12
    truth = simulate("graded", 400, 5, threshold=threshold, discrimination=1.5, seed=0)
    with pytest.warns(DataWarning, match="Nobody chose level 1 on item 0"):
        result = fit(truth.responses + 1, "graded", seed=0, progress=False)
    table = item_table(result, prob=0.999, check_fit=False).loc[0]
    for k in (2, 3, 4):
        lower, upper = table[[f"threshold_{k}_lower", f"threshold_{k}_upper"]]
        assert lower < threshold[0, k - 1] < upper < lower + 1.5
    assert table["threshold_1"] < -4


@pytest.mark.filterwarnings("ignore:Nobody chose")
@pytest.mark.parametrize(
    ("spans", "lowest"),
    [
        ([(0, 4), (1, 4), (0, 4)], [0, 0, 0]),
        ([(1, 5), (2, 4), (1, 5)], [1, 1, 1]),
        ([(0, 1), (1, 5), (2, 5), (2, 4)], [0, 1, 1, 1]),
        ([(-2, 2), (0, 2), (0, 1)], [-2, -2, 0]),
    ],
)
def test_only_an_item_on_a_scale_of_its_own_starts_late(spans, lowest):
    y = pd.DataFrame([np.resize(range(a, b + 1), 240) for a, b in spans]).T
    assert make_problem(y, "graded", None).constants["lowest"].tolist() == lowest

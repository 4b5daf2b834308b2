"""Students in schools."""

import numpy as np
import pandas as pd
import pytest

import diagnostics
from irt_models import Structure, as_cells, fit, score_respondents, simulate
from tests.diagnostics.known import at_truth

NESTED = Structure(ability_on="treated", nested_in="school")


def trial(n, m, n_schools, **truth):
    school = np.arange(n) % n_schools
    known = {"respondent_data": {"school": school, "treated": school % 2}}
    truth = {"ability_effect": 0.3, "nest_spread": 1, "difficulty": 0} | truth
    return simulate(
        "1pl", n, m, structure=NESTED, ability_spread=1, seed=0, **known, **truth
    )


@pytest.mark.slow
def test_a_treatment_given_by_school_has_the_error_of_the_schools_means(tmp_path):
    data = trial(400, 20, 20)
    result = fit(data.responses, "1pl", structure=NESTED, seed=0, progress=False)
    assert result.attrs["convergence"] == "passed"
    means = data.ability.groupby("school").mean().values.reshape(10, 2)
    error = np.sqrt(means.var(axis=0, ddof=1).sum() / 10)
    found = diagnostics.effect_table(result).loc["treated"]
    assert found["effect"] == pytest.approx(np.diff(means.mean(axis=0))[0], abs=0.2)
    assert 0.85 < found["sd"] / error < 1.25  # ignoring the schools gives a third

    diagnostics.write_report(result, tmp_path / "page.html")
    assert "share an effect on ability" in (tmp_path / "page.html").read_text()


@pytest.mark.filterwarnings("ignore::irt_models.DataWarning")
def test_a_newcomer_has_the_effect_of_a_known_school_or_else_their_spread():
    data = trial(40, 4, 4, nest_effect=[0, 2, 0, 0], nest_spread=2, ability_effect=0)
    model = {"variant": "1pl", "structure": NESTED, "priors": None}
    known = pd.DataFrame({"school": [1, 9, None, 0], "treated": 1})
    blank = np.full((4, 4), np.nan)
    blank[3] = 0, 1, 0, 1
    answers = as_cells(blank, respondent_data=known)
    table = score_respondents(
        at_truth(data, model, n_draws=500), answers, prior="model", seed=0
    )
    table = table.to_series().groupby("respondent").agg(["mean", "std"])[:3]
    np.testing.assert_allclose(table["mean"], [2, 0, 0], atol=0.3)
    np.testing.assert_allclose(table["std"], [1, 5**0.5, 5**0.5], rtol=0.1)


@pytest.mark.parametrize(
    "school, parts, message",
    [
        ([1] * 6, {}, "is constant"),
        (range(6), {}, "another value for every respondent"),
        ([1, 2] * 3, {"groups": "school"}, "both as nested_in and"),
    ],
)
def test_schools_that_cannot_be_fitted_are_refused(school, parts, message):
    cells = as_cells(np.eye(6), respondent_data={"school": [*school]})
    with pytest.raises(ValueError, match=message):
        fit(cells, structure=Structure(nested_in="school", **parts))

"""Scores on a table of known item parameters, against mirt and against quadrature."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from diagnostics import item_table
from irt_models import as_cells, score_respondents, simulate

# The N scale of psych's bfi under mirt 1.46.1, whose d is minus a threshold.
D = [
    [2.544, 0.315, -1.040, -3.043, -5.330],
    [3.982, 1.630, 0.347, -1.853, -4.276],
    [2.423, 0.619, -0.233, -1.760, -3.568],
    [2.006, 0.462, -0.295, -1.573, -2.900],
    [1.450, 0.148, -0.541, -1.636, -2.806],
]
TABLE = -pd.DataFrame(D, [f"N{k}" for k in range(1, 6)], range(1, 6))
TABLE = TABLE.add_prefix("threshold_").rename_axis("item")
TABLE["discrimination"] = [3.116, 2.909, 2.035, 1.279, 1.115]
ANSWERS = pd.DataFrame([[1] * 5, [3, 4, 2, 2, 3], [6] * 5], list("abc"), [*TABLE.index])
MIRT = np.array([[-2.025, 0.544], [-0.045, 0.320], [2.451, 0.521]])


def moments(table, answers, variant="graded"):
    drawn = score_respondents(table, answers, variant=variant, seed=0)
    assert drawn.shape[:2] == (1, 1000)
    return np.transpose([drawn.mean(("chain", "draw")), drawn.std(("chain", "draw"))])


@pytest.mark.parametrize("lowest", [1, 0, 10])
def test_scores_are_those_of_mirt(lowest):
    np.testing.assert_allclose(moments(TABLE, ANSWERS - 1 + lowest), MIRT, atol=0.01)


def test_an_item_worded_the_other_way_tells_the_same():
    table = TABLE.copy()
    table.loc["N2"] = -table.loc["N2"].to_numpy()[[4, 3, 2, 1, 0, 5]]
    answers = ANSWERS.assign(N2=7 - ANSWERS["N2"])
    np.testing.assert_allclose(moments(table, answers), MIRT, atol=0.01)


def test_levels_are_decided_or_asked_for():
    np.testing.assert_allclose(moments(TABLE, ANSWERS.loc["c"]), MIRT[2:], atol=0.01)
    for unclear in (
        ANSWERS[1:2],
        ANSWERS.assign(N1=0),
        as_cells(ANSWERS[:2], levels=[1, 2, 3, 4]),
    ):
        with pytest.raises(ValueError, match="List the 6 levels with levels="):
            moments(TABLE, unclear)
    words = ANSWERS[1:2].map(" uvwxyz".__getitem__)
    for given, levels in ((ANSWERS[1:2], range(1, 7)), (words, "uvwxyz")):
        cells = as_cells(given, levels=list(levels))
        np.testing.assert_allclose(moments(TABLE, cells), MIRT[1:2], atol=0.01)


def test_right_or_wrong_from_a_file_equals_quadrature(tmp_path):
    table = pd.DataFrame(
        {"discrimination": [1, 2, -1.5], "location": [-1, 0.5, 0], "guessing": 0.2},
        pd.Index(["x", "y", "z"], name="item"),
    )
    table.to_csv(tmp_path / "items.csv")
    grid, (slope, location, _) = np.linspace(-8, 8, 2001), table.to_numpy().T
    chance = 0.2 + 0.8 * special.expit(slope * (grid[:, None] - location))
    weight = stats.norm.pdf(grid) * chance[:, 1] * (1 - chance[:, 2])
    mean = np.average(grid, weights=weight)
    sd = np.average((grid - mean) ** 2, weights=weight) ** 0.5
    found = moments(tmp_path / "items.csv", {"z": 0, "y": 1}, "3pl")
    np.testing.assert_allclose(found, [[mean, sd]], atol=0.01)


@pytest.mark.parametrize("variant", ["1pno", "beta", "partial-credit"])
def test_item_table_stands_for_a_fit_with_known_items(known_fit, variant):
    truth = simulate(variant, 200, 6, seed=0)
    result, answers = known_fit(truth), truth.responses[:30]
    drawn = score_respondents(result, answers, prior="model", seed=1)
    np.testing.assert_allclose(
        moments(item_table(result), answers, variant)[:, 0],
        drawn.mean(("chain", "draw")),
        atol=0.01,
    )


def test_bad_input_is_named(fits):
    for table, variant, message in (
        (TABLE, None, "name their model, as in variant='2pl'"),
        (TABLE, "2pl", "needs the column 'difficulty'"),
        (TABLE[1:], "graded", "no item 'N1'"),
        (TABLE.assign(dimension=list("aabbb")), "graded", "one at a time"),
        (fits["draws"], "graded", "but the fit is of"),
    ):
        with pytest.raises(ValueError, match=message):
            score_respondents(table, ANSWERS, variant=variant)

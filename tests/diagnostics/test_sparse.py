"""Tables, checks and the report work from the cells, and never need the grid."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import diagnostics
from irt_models import Cells, Structure
from irt_models.model.prior_draws import draw_prior
from irt_models.model.problem import make_problem

pytestmark = pytest.mark.filterwarnings("ignore::irt_models.DataWarning")


def sparse_fit(result_from_draws, n, popular=()):
    """n x n, with three answers each, and one more to every popular item."""
    rng = np.random.default_rng(0)
    ability, difficulty = rng.normal(size=(2, n))
    asked = np.c_[rng.integers(n, size=(n, 3)), np.tile(popular, (n, 1))].astype(int)
    rows, columns = np.divmod(np.unique(n * np.arange(n)[:, None] + asked), n)
    luck = rng.random(len(rows))
    shared = np.isin(columns, popular)
    luck[shared] = rng.random(n)[rows[shared]]
    response = (luck < ndtr(ability[rows] - difficulty[columns])).astype(float)
    cells = Cells(rows, columns, response, pd.RangeIndex(n), pd.RangeIndex(n))
    return cells, result_from_draws(
        cells,
        ability=rng.normal(ability, 0.1, (2, 20, n)),
        difficulty=rng.normal(difficulty, 0.1, (2, 20, n)),
    )


def test_pairs_are_sought_among_the_items_that_share_respondents(result_from_draws):
    _, result = sparse_fit(result_from_draws, 2_000, popular=(700, 1_900))
    check = diagnostics.posterior_predictive_check(result, max_items=20)
    assert check.pairs.loc[0, ["item_1", "item_2"]].tolist() == [700, 1_900]
    assert check.summary.loc["strongest pair", "misfit"]


@pytest.mark.slow
def test_a_grid_of_80_gigabytes_gets_its_tables_and_report(result_from_draws, tmp_path):
    cells, result = sparse_fit(result_from_draws, 100_000)
    board = diagnostics.leaderboard(result).sort_index()
    means = pd.Series(cells.response).groupby(cells.respondent_index).mean()
    np.testing.assert_allclose(board["score"], means)
    lower = np.quantile(result["posterior"]["ability"], 0.05, axis=(0, 1))
    np.testing.assert_allclose(board["lower"], lower, atol=1e-12)
    page = diagnostics.write_report(result, tmp_path / "r.html")
    assert "100,000 respondents and 100,000 items" in page.read_text("utf-8")
    assert page.stat().st_size < 5e6


@pytest.mark.slow
def test_no_part_of_a_structure_meets_the_grid(result_from_draws):
    n, rng = 8_000, np.random.default_rng(0)
    k = np.arange(n)
    cells = replace(
        sparse_fit(result_from_draws, n)[0],
        item_data=pd.DataFrame({"topic": k % 2, "text": k // 3, "size": np.cos(k)}),
        respondent_data=pd.DataFrame({"form": k % 2}),
    )
    cells = replace(cells, response=rng.integers(3, size=len(cells.response)) * 1.0)
    parts = {"dimensions": "topic", "clusters": "text", "dif": "form"}
    model = cells, "graded", None, Structure(**parts, difficulty_on="size")
    problem = make_problem(*model)
    drawn = [draw_prior(problem, rng) for _ in range(100)]
    draws = {name: np.array([[d[name] for d in drawn]]) for name in problem.dims}
    result = result_from_draws(*model, **draws)
    tracemalloc.start()
    assert len(diagnostics.pointwise_loo(result)) == len(cells.response)
    assert len(diagnostics.select_items(result, 3)) == 3
    assert len(diagnostics.dif_table(result)) == n
    assert len(diagnostics.item_fit(result, n_draws=40)) == n
    check = diagnostics.posterior_predictive_check(result, n_draws=40)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    means = pd.Series(cells.response).groupby(cells.respondent_index).mean()
    np.testing.assert_allclose(check.observed["respondent_score"], means)
    assert peak < 4 * n * n  # what one grid takes in single precision

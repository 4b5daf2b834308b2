"""Tables, checks and the report work from the cells, and never need the grid."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr

import diagnostics
from irt_models import Cells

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

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

from irt_models import as_cells, as_responses, read_cells

pytestmark = pytest.mark.filterwarnings("error")

WIDE = pd.DataFrame([[1, 0, np.nan], [0, 1, 1]], ["ann", "bob"], ["a", "b", "c"])
LONG = WIDE.rename_axis("llm").reset_index().melt("llm", var_name="bug")
ROLES = {"respondent": "llm", "item": "bug", "response": "value"}


def test_wide_and_long_tables_and_files_give_the_same_cells(write):
    for cells in (
        as_cells(WIDE),
        as_cells(WIDE.fillna(-9), missing=-9),
        as_cells(LONG, **ROLES),
        as_cells(LONG.set_index(["llm", "bug"]), **ROLES),
        read_cells(write(WIDE.to_csv())),
        read_cells(write(LONG.to_csv(index=False)), **ROLES),
    ):
        assert repr(cells) == "<Cells: 5 answers by 2 respondents to 3 items>"
        assert cells.respondent_index.tolist() == [0, 0, 1, 1, 1]
        assert cells.item_index.tolist() == [0, 1, 0, 1, 2]
        assert cells.response.tolist() == [1, 0, 0, 1, 1]
        assert cells.respondent_data.index.tolist() == ["ann", "bob"]
        assert cells.item_data.index.tolist() == ["a", "b", "c"]
        xr.testing.assert_identical(as_responses(cells), as_responses(WIDE))


def test_what_is_known_of_items_follows_their_names():
    known = pd.DataFrame({"lines": [3, 2, 1]}, ["c", "b", "a"])
    cells = replace(as_cells(WIDE), item_data=known)
    assert cells.item_data["lines"].to_dict() == {"a": 1, "b": 2, "c": 3}
    assert cells.item_data.index.equals(cells.items)
    assert replace(cells, response=1 - cells.response).item_data.equals(cells.item_data)


def test_long_and_sparse_data_never_meet_the_grid():
    k = np.arange(20_000)
    long = pd.DataFrame({"id": k.repeat(2), "item": np.c_[k, k + 1].ravel()})
    long["resp"] = long["item"] % 2
    matrix = sparse.coo_array((long["resp"], (long["id"], long["item"])))
    for cells in (as_cells(long), as_cells(matrix, absent="missing")):
        assert cells.shape == (20_000, 20_001)
        np.testing.assert_array_equal(cells.response, long["resp"])
        with pytest.raises(ValueError, match="past the limit"):
            cells.to_matrix()


def test_options_that_cannot_apply_are_named(write):
    with pytest.raises(ValueError, match=r"'item' must name columns.*ndarray"):
        as_cells(np.eye(2), item="bug")
    with pytest.raises(ValueError, match=r"option 'sep'.*'separator'"):
        read_cells(write(WIDE.to_csv()), sep=";")


def test_trials_and_levels_follow_the_cells():
    cells = as_cells([[1, 0], [1, 1]])
    cells = replace(cells, trials=np.array([2.0, 3, 4, 5]), levels=("no", "yes"))
    assert [part.tolist() for part in cells.totals("item")] == [[2, 1], [6, 8]]
    some = cells.take([1, 3])
    assert (some.trials.tolist(), some.levels) == ([3, 5], ("no", "yes"))

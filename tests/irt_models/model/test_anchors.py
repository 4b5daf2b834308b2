"""Tables of known items, and the models that hold them fixed."""

import numpy as np
import pandas as pd
import pytest

from irt_models import DataWarning, Structure, as_cells, build_model, fit, simulate
from irt_models.model.anchors import read_anchors
from irt_models.model.prior_draws import draw_prior
from irt_models.model.problem import make_problem
from irt_models.model.variants import get_variant

NAMES = pd.Index(["a", "b", "c"])
TABLE = pd.DataFrame({"discrimination": [2.0, -1], "difficulty": [1.0, 3]}, ["a", "b"])
RATED = TABLE.assign(threshold_1=[-1, 0.5], threshold_2=[2, np.nan])


def read(table, variant="2pl"):
    return read_anchors(table, get_variant(variant), NAMES)


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_a_file_is_read_as_its_frame(tmp_path, suffix):
    table = RATED.rename_axis("item").assign(flag="").reset_index()
    write = getattr(table, f"to_{suffix.replace('xlsx', 'excel')}")
    write(tmp_path / f"items.{suffix}", index=False)
    for given in (table, tmp_path / f"items.{suffix}"):
        anchors = read(given, "graded")
        assert anchors.items.tolist() == ["a", "b"]
        np.testing.assert_array_equal(anchors.values["difficulty"], [0.5, 0.5])
        np.testing.assert_array_equal(
            anchors.values["threshold"], [[-1, 2], [0.5, np.nan]]
        )


def test_a_location_serves_for_a_difficulty_and_an_empty_row_is_no_anchor():
    table = TABLE.rename(columns={"difficulty": "location"}).reindex(NAMES)
    assert read(table).values["difficulty"].tolist() == [2, -3]


@pytest.mark.parametrize(
    "table, variant, message",
    [
        (TABLE, "3pl", "needs the column 'guessing'"),
        (TABLE, "graded", "needs the column 'threshold_1'"),
        (TABLE, "1pl", "discrimination of item 'a' is 2.0"),
        (RATED, "2pl", "threshold_1 of item 'a'"),
        (TABLE.assign(difficulty=[1, np.nan]), "2pl", "item 'b' is nan.*or none"),
        (TABLE.assign(difficulty=[1, "hard"]), "2pl", "item 'b' is 'hard'"),
        (TABLE.assign(discrimination=[0, 1]), "2pl", "item 'a' is 0"),
        (TABLE.assign(guessing=[0, 25]), "3pl", "item 'b' is 25"),
        (TABLE.assign(subset=[1, 2]), "2pl", "several subsets"),
        (TABLE * np.nan, "2pl", "no item's parameters"),
        (RATED.assign(threshold_1=np.nan), "graded", "threshold_1 of item 'a' is nan"),
    ],
)
def test_a_faulty_table_is_refused(table, variant, message):
    with pytest.raises(ValueError, match=message):
        read(table, variant)


def test_the_link_of_a_table_is_not_guessed():
    answers = pd.DataFrame([[1, 0, 1], [0, 1, 0]], columns=NAMES)
    for function in (fit, build_model):
        with pytest.raises(ValueError, match="needs the variant that its numbers"):
            function(answers, fixed=TABLE)
    assert "difficulty" in build_model(answers, "2pno", fixed=TABLE)
    labelled = TABLE.copy()
    labelled.attrs["variant"] = "2pno"
    assert "difficulty" in build_model(answers, fixed=labelled)


def problem(rows, table=RATED, variant="graded", structure=None, **options):
    cells = as_cells(pd.DataFrame(rows * 20, columns=NAMES), **options)
    return make_problem(cells, variant, None, structure, False, table)


@pytest.mark.filterwarnings("ignore::irt_models.DataWarning")
def test_a_fixed_item_has_the_levels_of_its_thresholds():
    found = problem([[1, 1, 1], [2, 2, 4], [3, 1, 2], [1, 2, 3]])
    assert found.constants["n_cuts"].tolist() == [2, 1, 3]
    assert found.signs.tolist() == [1, -1, 1]
    drawn = draw_prior(found, np.random.default_rng(0))["threshold"]
    np.testing.assert_allclose(drawn[:2], [[-1, 2, np.nan], [0.5, np.nan, np.nan]])

    short = [[2, 2, 2], [3, 3, 3]]  # either end of the scale may be the unchosen one
    with pytest.raises(ValueError, match="3 levels, but the answers show only 2"):
        problem(short, RATED[:1])
    assert problem(short, RATED[:1], levels=[1, 2, 3]).constants["n_cuts"][0] == 2
    with pytest.raises(ValueError, match="'b' is fixed with 2 levels"):
        problem([[1, 1, 1], [2, 2, 2], [3, 3, 3]])
    with pytest.raises(ValueError, match="must increase"):
        problem([[1, 1, 1], [2, 2, 2], [3, 1, 3]], RATED.assign(threshold_2=[-2, None]))


def test_fixed_items_must_set_every_scale():
    rows = [[0, 1, 1], [1, 0, 0], [1, 1, 0]]
    with pytest.raises(ValueError, match="the same name in both"):
        problem(rows, TABLE.rename(index="q{}".format), "2pl")
    with pytest.raises(ValueError, match="Nobody answered a fixed item"):
        problem([[None, 1, 0], [None, 0, 1]], TABLE[:1], "2pl")
    data = simulate("2pl", 30, 4, item_data={"d": [*"xxyy"]}, seed=0).responses
    with pytest.raises(ValueError, match="fixed item of dimension 'y'"):
        table = TABLE.reset_index(drop=True)
        build_model(data, "2pl", structure=Structure(dimensions="d"), fixed=table)


def test_fixed_items_link_those_who_share_none():
    rows = [[0, None, None], [1, None, None], [None, 0, 1], [None, 1, 0]]
    assert not problem(rows, TABLE, "2pl").links.several
    with pytest.warns(DataWarning, match="share no item"):
        assert problem(rows, TABLE[:1], "2pl").links.several

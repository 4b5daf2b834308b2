"""The columns that a structure names, as people have them."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from irt_models import Structure, as_cells, read_cells
from irt_models.model.problem import make_problem

pytestmark = pytest.mark.filterwarnings("error")

NAMES = pd.Index([f"p{k}" for k in range(16)], name="id")
WIDE = pd.DataFrame(np.random.default_rng(0).integers(0, 2, (16, 6)), NAMES)
WIDE = WIDE.add_prefix("q")


def terms(column, **parts):
    cells = as_cells(WIDE, respondent_data=pd.DataFrame({"x": column}, NAMES))
    structure = Structure(**parts or {"ability_on": "x"})
    return make_problem(cells, "2pl", None, structure).coords["ability_term"].tolist()


@pytest.mark.parametrize("blank", ["", "  ", None])
def test_blank_text_is_a_gap(blank):
    with pytest.raises(ValueError, match=r"'x' has a missing.*respondent 'p15'"):
        terms(["f", "m", "m"] * 5 + [blank], dif="x")


def test_text_is_trimmed_and_look_alikes_are_asked_about():
    assert terms(["f", "m", "m ", " f"] * 4) == ["x[m]"]
    with pytest.raises(ValueError, match="'m' and 'M' in column 'x'"):
        terms(["f", "m", "m", "M"] * 4)


@pytest.mark.parametrize(
    ("numbers", "word"),
    [
        ([20, 30, 40, 50, 60] * 3, "unbekannt"),
        ([1.5, 1.7, 1.8] * 5, "#DIV/0!"),
        (range(15), "about 7"),
    ],
)
def test_a_stray_word_does_not_turn_numbers_into_categories(numbers, word):
    with pytest.raises(ValueError, match=f"'x' holds numbers, but '{word}'.*'p15'"):
        terms([*numbers, word])


def test_numbers_may_label_categories():
    assert terms([2, 3, 4, "5more"] * 4) == ["x[3]", "x[4]", "x[5more]"]
    assert len(terms(pd.Categorical([*"12345"] * 3 + ["other"]))) == 5


def test_a_code_for_missing_among_the_data_is_a_gap():
    ages = WIDE.assign(age=[*range(5, 20), -9])
    known = as_cells(ages, respondent_data=["age"], missing=[-9, 9]).respondent_data
    np.testing.assert_array_equal(known["age"], [*range(5, 20), np.nan])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_a_wide_tables_column_is_no_item_if_the_structure_names_it(convert):
    table = convert(WIDE.assign(treated=[0, 1] * 8).reset_index())
    problem = make_problem(table, "2pl", None, Structure(dif="treated"))
    assert problem.shapes["dif"] == (6, 1)


def test_a_wide_table_has_no_column_of_trials(write):
    with pytest.raises(ValueError, match=r"Only a long table.*'n'"):
        read_cells(write(WIDE.assign(n=5).to_csv()), trials="n", layout="wide")


def test_a_fit_without_a_structure_keeps_what_is_known():
    topics = list("aabbcc")
    matrix = as_cells(WIDE).to_matrix().assign_coords(topic=("item", topics))
    long = matrix.to_dataframe().reset_index().rename(columns={"response": "resp"})
    for responses in (matrix, long):
        cells = make_problem(responses, "2pl", None).cells
        assert cells.item_data["topic"].tolist() == topics

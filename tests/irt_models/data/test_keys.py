"""Options chosen, scored by a key."""

import numpy as np
import pandas as pd
import pytest

from irt_models import DataWarning, as_cells, load, read_cells, save
from irt_models.interface import Fitted
from irt_models.model.problem import make_problem

CHOSEN = pd.DataFrame(
    {"q1": ["A", "b", "A", "C"], "q2": ["B", "B", None, "A"], "q3": list("CDDD")},
    pd.Index(["ann", "bob", "cy", "di"], name="id"),
)
KEY = {"q1": "A", "q2": "B", "q3": "D"}
RIGHT = [[1, 1, 0], [0, 1, 1], [1, np.nan, 1], [0, 0, 1]]
NUMBERS = CHOSEN.map(lambda x: "ABCD".index(x.upper()) + 1, na_action="ignore")


def assert_scored(cells, options="ABCD"):
    matrix = cells.to_matrix()
    np.testing.assert_array_equal(matrix, RIGHT)
    assert "".join(cells.choices) == "ABCBBDADCAD".translate(
        str.maketrans("ABCD", options)
    )
    assert "".join(cells.key) == options[0] + options[1] + options[3]


def test_every_form_of_a_key(write):
    for key in (
        KEY | {"unused": "E"},
        pd.Series(KEY)[::-1],
        ["a", "b", "d"],
        np.array([*"ABD"]),
        "ABD",
        "A, B, D",
        pd.DataFrame({"topic": "x", "key": pd.Series(KEY)}),
        write("item;answer\nq3;D\nq1;A\nq2;B\n", "rows.csv"),
        str(write("q2,q1,q3\nB,A,D\n", "row.csv")),
    ):
        assert_scored(as_cells(CHOSEN, key=key))


def test_every_form_of_the_options(write, tmp_path):
    long = CHOSEN.reset_index().melt("id", var_name="item", value_name="answer")
    for data in (
        CHOSEN.reset_index(),
        CHOSEN.reset_index(drop=True),
        CHOSEN.values,
        long,
    ):
        assert_scored(as_cells(data, key="ABD"))
    for data in (NUMBERS, NUMBERS.values, as_cells(NUMBERS)):
        assert_scored(as_cells(data, key=[1, 2, 4.0]), "1234")
    for text in (CHOSEN.to_csv(), CHOSEN.to_csv(index=False), long.to_csv(index=False)):
        assert_scored(read_cells(write(text), key=KEY))
    assert_scored(read_cells(write(NUMBERS.to_csv()), key="124"), "1234")
    (folder := tmp_path / "class").mkdir()
    CHOSEN[:1].to_csv(folder / "a.csv")
    CHOSEN[1:].to_csv(folder / "b.csv")
    pd.DataFrame([KEY]).to_csv(folder / "key.csv", index=False)
    assert_scored(read_cells(folder, key=folder / "key.csv"))


def test_options_in_words_and_a_new_key():
    words = pd.DataFrame({"capital": ["Rome", "Paris", "Rome"], "sea": ["Red"] * 3})
    cells = as_cells(words, key=["Rome", "Red"])
    assert cells.response.tolist() == [1, 1, 0, 1, 1, 1]
    assert as_cells(cells, key=["Paris", "Red"]).response.tolist() == [0, 1, 1, 1, 0, 1]


def test_omissions_count_as_wrong_if_the_user_says_so():
    not_given = CHOSEN.assign(q3=["X", *"DDD"])
    cells = as_cells(not_given, key=KEY, absent="wrong", missing="X")
    np.testing.assert_array_equal(
        cells.to_matrix()[[0, 2]], [[1, 1, np.nan], [1, 0, 1]]
    )
    assert cells.choices.categories.tolist() == [*"ABCD", "(omitted)"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key": {"q1": "A", "q2": "B"}}, "no option for item 'q3'.*ignore='q3'"),
        ({"key": ["A", None, "D"]}, "no option for item 'q2'"),
        ({"key": "ABE"}, "key of item 'q3' is 'E', but the options are 'A', .*levels="),
        ({"key": [1, 2, 4]}, "key of item 'q1' is '1'"),
        ({"key": "AB"}, "2 option.*3 items"),
        ({"key": KEY | {"q1": ["A", "B"]}}, "give one option"),
        ({"key": pd.Series([*"ABD"], ["q1", "q1", "q3"])}, "'q1' twice"),
        ({"key": True}, "pass the right options"),
        ({"key": KEY, "trials": "rows"}, "leave out trials"),
        ({"key": "ABC", "levels": [*"ABC"]}, "'D' in row 'bob'.*not among the levels"),
    ],
)
def test_a_bad_key_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        as_cells(CHOSEN, **options)


def test_a_key_may_be_longer_than_a_files_name():
    assert as_cells(np.full((2, 300), "A"), key="A" * 300).response.all()


def test_levels_admit_a_key_that_nobody_chose():
    assert as_cells(CHOSEN, key="ABE", levels=[*"ABCDE"]).totals("item")[0][2] == 0


def test_a_row_that_holds_the_key_is_no_respondent():
    with pytest.warns(DataWarning, match="left out row 'Answer key'"):
        assert_scored(
            as_cells(pd.concat([CHOSEN, pd.DataFrame([KEY], ["Answer key"])]), key=KEY)
        )


def test_letters_with_no_header_ask_for_a_key(write):
    path = write("A,C,A,C\nB,C,A,D\nA,B,B,C\n")
    with pytest.raises(ValueError, match="key=") as error:
        read_cells(path)
    assert "uplicate" not in str(error.value)
    assert read_cells(path, key="ACAC").totals("respondent")[0].tolist() == [4, 2, 2]
    with pytest.raises(ValueError, match="may be a header or responses"):
        read_cells(write("A,B,C\nB,B,A\n"), key="BBA")


def test_the_chance_of_a_guess():
    rng = np.random.default_rng(0)
    few = pd.DataFrame(rng.choice([*"ABCD"], (5, 40), p=[0.55, 0.15, 0.15, 0.15]))
    few.iloc[0, :2] = "AB", None
    assert as_cells(few, key="A" * 40, absent="wrong").chance == 1 / 4
    words = pd.DataFrame({f"q{j}": [f"{x}{j}" for x in "xyzx"] for j in range(9)})
    assert as_cells(words, key=words.iloc[0]).chance == 1 / 3
    assert as_cells(NUMBERS).chance is None


def test_nothing_is_turned_under_a_key():
    rng = np.random.default_rng(0)
    signs = np.repeat([1, -1], [6, 4])
    right = 2 * rng.normal(size=(500, 1)) * signs > rng.logistic(size=(500, 10))
    with pytest.warns(DataWarning, match="runs against"):
        assert make_problem(right, "2pl", None).signs.tolist() == signs.tolist()
    cells = as_cells(np.where(right, "A", "B"), key="A" * 10)
    assert (make_problem(cells, "2pl", None).signs == 1).all()


def test_a_saved_fit_keeps_the_options(quick_fit, tmp_path):
    result = quick_fit(as_cells(CHOSEN, key=KEY), "bernoulli-beta", sampler="em")
    save(result, tmp_path / "fit.nc")
    assert_scored(Fitted(load(tmp_path / "fit.nc")).cells)


def test_sat12_is_scored_as_published(shared_data):
    folder, key = shared_data / "responses", "ADEBCABACABDBAECDDADCCDACEACAEDE"
    cells = read_cells(folder / "sat12_options.csv", key=key, absent="wrong")
    np.testing.assert_array_equal(
        cells.to_matrix(), read_cells(folder / "sat12.csv").to_matrix()
    )
    assert cells.chance == 1 / 5

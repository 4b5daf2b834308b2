import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

from irt_models import as_responses

pytestmark = pytest.mark.filterwarnings("error")

nan = np.nan
VALUES = np.array([[1, 0, nan], [0, 1, 1]])
NAMED = pd.DataFrame(VALUES, index=["ann", "bob"], columns=["a", "b", "c"])


@pytest.mark.parametrize(
    "data",
    [
        VALUES,
        VALUES.astype(np.float32),
        [[True, False, None], [False, True, True]],
        [["1", "no", ""], ["0", "yes", "TRUE"]],
        np.ma.masked_equal([[1, 0, 7], [0, 1, 1]], 7),
        pd.DataFrame(VALUES),
        pd.DataFrame(VALUES).astype("Int8"),
        pd.DataFrame(VALUES).astype("boolean"),
        pd.DataFrame(VALUES).astype("category"),
        xr.DataArray(VALUES),
        xr.DataArray(VALUES.T, dims=("item", "respondent")),
    ],
)
def test_every_container_gives_the_same_matrix(data):
    expected = xr.DataArray(
        VALUES, {"respondent": [0, 1], "item": [0, 1, 2]}, name="response"
    )
    read = as_responses(data)
    xr.testing.assert_identical(read, expected)
    assert read.dtype == np.float64


@pytest.mark.parametrize(
    "data",
    [
        NAMED,
        NAMED.astype(object),
        NAMED.rename_axis(index="respondent", columns="item").T,
        NAMED.reset_index(),
        NAMED.reset_index(names="who"),
        NAMED.stack().rename_axis(["id", "item"]).rename("resp").reset_index(),
        xr.DataArray(NAMED, dims=("model", "question")),
    ],
)
def test_names_become_coordinates(data):
    read = as_responses(data)
    assert read.respondent.values.tolist() == ["ann", "bob"]
    assert read["item"].values.tolist() == ["a", "b", "c"]
    np.testing.assert_array_equal(read, VALUES)
    xr.testing.assert_identical(as_responses(read), read)


def test_a_numeric_id_column_holds_names():
    read = as_responses(pd.DataFrame({"id": [1, 2, 3], "a": [1, 0, 1]}))
    assert read["item"].values.tolist() == ["a"]
    assert read.respondent.values.tolist() == ["1", "2", "3"]


def test_other_kinds_of_name_become_text():
    index = pd.MultiIndex.from_tuples([("gpt", 1), ("gpt", 2)])
    read = as_responses(pd.DataFrame(VALUES, index=index, columns=[0.5, "b", 3]))
    assert read.respondent.values.tolist() == ["gpt/1", "gpt/2"]
    assert read["item"].values.tolist() == ["0.5", "b", "3"]


def test_the_input_is_left_alone():
    values = np.array([[1.0, -9.0]])
    read = as_responses(values, missing=-9)
    read[0, 0] = 0
    assert values.tolist() == [[1, -9]]
    assert np.isnan(read[0, 1])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (NAMED.fillna(2), "2 .for 'ann' on item 'c'.*missing='2'"),
        (NAMED.fillna(-9), "-9 in row 'ann', column 'c'"),
        (NAMED.astype(object).fillna("x"), "'x' in row 'ann', column 'c'"),
        ([[0, np.inf]], "inf in row 0, column 1"),
        ([[0, 1j]], "1j|0j"),
        ([0, 1], r"shape \(2,\)"),
        ([[0, 1], [1]], "differ in length"),
        (np.empty((0, 3)), r"shape \(0, 3\)"),
        (NAMED.set_axis(["ann", "ann"]), "duplicate respondent names: 'ann'"),
        (NAMED.set_axis([1, "1", 2], axis=1), "duplicate item names: '1'"),
        (NAMED.set_axis(["ann", None]), "position 1 has no name"),
        (NAMED.set_axis(["ann", "b\0b"]), "no file can hold"),
        (xr.Dataset({"responses": xr.DataArray(VALUES)}), "Dataset of 'responses'"),
        ("exam.csv", "read_responses"),
    ],
)
def test_bad_input_is_named(data, message):
    with pytest.raises(ValueError, match=message):
        as_responses(data)


@pytest.mark.parametrize(
    "kind", [sparse.coo_array, sparse.csr_matrix, sparse.csc_array]
)
def test_absent_cells_of_a_sparse_matrix_mean_what_the_user_says(kind):
    matrix = kind(([1, 0], ([0, 1], [0, 1])))
    with pytest.raises(ValueError, match=r"absent='missing'.*absent='wrong'"):
        as_responses(matrix)
    np.testing.assert_array_equal(
        as_responses(matrix, absent="wrong"), [[1, 0], [0, 0]]
    )
    np.testing.assert_array_equal(
        as_responses(matrix, absent="missing"), [[1, nan], [nan, 0]]
    )


def test_sparse_matrices_that_lost_answers_are_refused():
    with pytest.raises(ValueError, match="zeros seem to have been dropped"):
        as_responses(sparse.csr_array(np.eye(2)), absent="missing")
    twice = sparse.coo_array(([1, 0], ([0, 0], [1, 1])))
    with pytest.raises(ValueError, match="row 0, column 1 more than once"):
        as_responses(twice, absent="missing")

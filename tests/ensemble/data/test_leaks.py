"""Serial numbers and copies of rows, which flatter a score."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.neighbors import KNeighborsClassifier

from ensemble import MarginPrunedClassifier, response_matrix
from ensemble.data.copies import find_copies
from ensemble.data.serials import serial_verdict
from irt_models import DataWarning

RNG = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("values", "verdict"),
    [
        (np.arange(20), "certain"),
        (np.arange(9000, 8000, -10), "certain"),
        (RNG.permutation(100) + 5001, "certain"),
        (RNG.choice(150, 100, replace=False), "certain"),
        (RNG.permutation([*range(50), *range(70_000, 70_050)]), "certain"),
        ([*range(99), 5], "certain"),
        ([*range(99), np.nan], "certain"),
        (RNG.integers(1, 900, 100).cumsum(), "likely"),
        (RNG.permutation(RNG.integers(1, 900, 200).cumsum()), "likely"),
        (np.where(RNG.random(100) < 0.2, np.nan, np.arange(100)), "certain"),
        (np.arange(10), None),
        (np.arange(100) // 5, None),
        (np.sort(RNG.normal(size=100)), None),
    ],
)
def test_a_serial_number_is_known_by_its_values(values, verdict):
    assert serial_verdict(np.array(values, dtype=float)) == verdict


def test_whole_measurements_are_no_serial_numbers():
    rng = np.random.default_rng(0)
    verdicts = [
        serial_verdict(rng.normal(0, spread * n, n).round())
        for n in (20, 30, 50, 100, 1000)
        for spread in (0.1, 0.3, 1, 3, 100)
        for _ in range(40)
    ]
    assert sum(verdict is not None for verdict in verdicts) <= len(verdicts) / 200


@pytest.mark.parametrize("container", [pd.DataFrame, pd.DataFrame.to_numpy])
def test_python_names_a_serial_number(frame, data, container):
    X = container(frame.assign(**{"번호": np.arange(150) + 700}))
    message = "Column ('번호'|6) looks like a serial number"
    with pytest.warns(DataWarning, match=message):
        MarginPrunedClassifier(n_estimators=2, size=1).fit(X, data[1])
    with pytest.warns(DataWarning, match=message):
        response_matrix("trees", X, data[1], n_estimators=2)


@pytest.mark.parametrize("responses", ["auto", "cv", "holdout", "oob"])
@pytest.mark.parametrize("container", [np.array, pd.DataFrame, sparse.csr_array])
def test_no_member_is_graded_on_a_copy_of_what_it_saw(container, responses):
    rng = np.random.default_rng(0)
    rows = rng.permutation(np.arange(600) % 200)
    X, y = container(rng.normal(size=(200, 3))[rows]), rng.integers(2, size=200)[rows]
    pool, size = ("trees", 12) if responses == "oob" else ([KNeighborsClassifier(1)], 1)
    options = {"responses": responses, "n_estimators": size, "random_state": 0}
    right = response_matrix(pool, X, y, **options)
    n_graded = right.notnull().any("respondent").sum().item() / 3
    assert right.mean() == pytest.approx(0.5, abs=3 * 0.5 / np.sqrt(n_graded))


def test_a_bag_is_cross_validated_when_copies_leave_little_out_of_bag(data):
    X, y = (np.repeat(part, 3, axis=0) for part in data)
    model = MarginPrunedClassifier(n_estimators=2, size=1, responses="auto")
    assert (model.fit(*data).responses_, model.fit(X, y).responses_) == ("oob", "cv")


def test_rows_that_recur_by_chance_are_no_copies():
    X = np.random.default_rng(0).integers(3, size=(200, 3))
    assert find_copies(X).tolist() == list(range(200))
    texts = pd.Series(["call me", "free prize", "call me", "see you"])
    assert find_copies(texts).tolist() == [0, 1, 0, 2]


def test_a_table_of_few_categories_that_is_there_several_times():
    X = np.random.default_rng(0).integers(2, size=(100, 8))
    copies = find_copies(np.tile(X, (3, 1)))
    assert (copies.reshape(3, -1) == copies[:100]).all()

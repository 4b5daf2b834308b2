"""Identifiers and copies of rows, which flatter a score."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from ensemble import MarginPrunedClassifier, response_matrix
from ensemble.data.copies import find_copies
from ensemble.data.identifiers import find_identifiers, is_in_order, named_identifiers
from irt_models import DataWarning

pytestmark = pytest.mark.filterwarnings("error::irt_models.DataWarning")

RNG = np.random.default_rng(0)
NOISE = pd.DataFrame(RNG.normal(size=(120, 3)), columns=list("abc"))
SORTED = np.repeat(["ill", "well"], 60)


def fit(X, pool="trees", **arguments):
    size = 3 if isinstance(pool, str) else len(pool)
    model = MarginPrunedClassifier(pool, n_estimators=size, size=size, voting="soft")
    return model.set_params(random_state=0).fit(X, SORTED, **arguments)


def test_an_identifier_is_known_by_its_name():
    names = ["id", "Patient ID", "CustomerId", "id_user", "rownames", "Unnamed: 0"]
    others = ["acid", "PAID", "idea", "rank", "price_index", 0]
    table = pd.DataFrame({name: [3, 4, 5] for name in names + others})
    table = table.assign(has_id=["yes", "no", "no"], index=[0.5, 1.5, 2.0])
    assert list(table.columns[named_identifiers(table)]) == names


@pytest.mark.parametrize(
    "ids", [range(120), [0, *range(119)], [f"P{i}" for i in range(120)]]
)
def test_a_column_that_names_the_rows_is_no_feature(ids):
    X = NOISE.assign(patient_id=ids)
    expected = fit(NOISE).predict_proba(NOISE)
    assert (fit(X).predict_proba(X) == expected).all()


def test_own_members_get_zeros_for_an_identifier():
    X = NOISE.assign(id=range(120))
    picking = make_column_transformer(("drop", ["id"]), remainder="passthrough")
    pool = [DecisionTreeClassifier(), make_pipeline(picking, DecisionTreeClassifier())]
    with pytest.warns(DataWarning, match="'id' name the rows.*rename"):
        right, model = response_matrix(pool, X, SORTED, random_state=0), fit(X, pool)
    assert (right.mean("item") < 0.5 + 3 * 0.5 / 120**0.5).all()
    assert (model._checked(X)["id"] == 0).all()
    frozen = FrozenEstimator(DecisionTreeClassifier().fit(X, SORTED))
    assert fit(X, [frozen]).score(X, SORTED) == 1
    with pytest.warns(DataWarning, match="'id' name the rows"):
        right = response_matrix([frozen, pool[0]], X, SORTED, random_state=0)
    assert right[1].mean() < 0.5 + 3 * 0.5 / 120**0.5


@pytest.mark.parametrize("pool", ["trees", [DecisionTreeClassifier()]])
@pytest.mark.parametrize("groups", [None, np.arange(120) % 5])
def test_a_repeating_identifier_is_asked_about(pool, groups):
    X = NOISE.assign(patient_id=np.arange(120) // 4)
    with pytest.raises(
        ValueError, match=r"30 values.*groups=X\['patient_id'\].*rename"
    ):
        fit(X, pool, groups=groups)


@pytest.mark.parametrize("size", [4, 12], ids=["the groups", "within the groups"])
def test_groups_settle_a_repeating_identifier(size):
    X, groups = NOISE.assign(patient_id=np.arange(120) // 4), np.arange(120) // size
    expected = fit(NOISE, groups=groups).predict_proba(NOISE)
    assert (fit(X, groups=groups).predict_proba(X) == expected).all()


@pytest.mark.parametrize("name", ["Subject", "patient", "participant_no"])
def test_a_column_named_for_people_is_asked_about_if_it_repeats(name):
    X = NOISE.assign(**{name: np.arange(120) // 4})
    with pytest.raises(ValueError, match=rf"groups=X\['{name}'\]"):
        fit(X)
    expected = fit(NOISE, groups=X[name]).predict_proba(NOISE)
    assert (fit(X, groups=X[name]).predict_proba(X) == expected).all()


@pytest.mark.parametrize(
    "values",
    [range(120), ["yes", "no"] * 60, [f"Re: your order {k % 90}" for k in range(120)]],
)
def test_another_subject_stays_a_feature(values):
    assert find_identifiers(NOISE.assign(subject=values), None, "") == []


def test_a_missing_group_is_refused():
    with pytest.raises(ValueError, match="groups is missing at position 2"):
        fit(NOISE, groups=["p", "q", None] * 40)


def test_no_column_is_left_out_for_its_values():
    X = NOISE.assign(rank=range(120))
    assert response_matrix("trees", X, SORTED, n_estimators=3).mean() > 0.9


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (RNG.integers(1, 900, 100).cumsum(), True),
        (np.arange(9000, 8000, -10), True),
        ([0, *range(98), np.nan], True),
        (RNG.permutation(100), False),
        (np.arange(10), False),
        (np.arange(100) // 5, False),
        (np.sort(RNG.normal(size=100)), False),
    ],
)
def test_numbers_in_order(values, expected):
    assert is_in_order(np.array(values, dtype=float)) == expected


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

"""A frame's strings are read as a file's cells are, in training and afterwards."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier

from ensemble import MarginPrunedClassifier, load_ensemble, mixed_pool, save_ensemble
from ensemble.data.reading import read_features

pytestmark = pytest.mark.filterwarnings("error::irt_models.DataWarning")

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "income": np.append(np.nan, RNG.normal(2000, 600, 79).round(1)),
        "day": pd.Timestamp("2023-06-01")
        + pd.to_timedelta(RNG.integers(200, size=80), "D"),
        "member": RNG.integers(2, size=80),
        "town": RNG.choice(np.array(["Ulm", "Bonn", np.nan], dtype=object), 80),
    }
)
Y = (CLEAN["income"] > 2000) ^ (CLEAN["day"] > "2023-09-01")
FORMATS = ["%Y-%m-%d", "%d %b %Y", "%d.%m.%Y", "%m/%d/%Y", "%B %d, %Y"]
SPELLED = {
    "?": pd.read_csv(io.StringIO(CLEAN.to_csv(index=False, na_rep="?"))),
    "strings": pd.read_csv(io.StringIO(CLEAN.to_csv(index=False)), dtype=str),
    "commas": CLEAN.assign(income=[f"{x}".replace(".", ",") for x in CLEAN["income"]]),
    "yes": CLEAN.assign(member=np.where(CLEAN["member"], "Yes", "no")),
    **{f: CLEAN.assign(day=CLEAN["day"].dt.strftime(f)) for f in FORMATS},
}


def fit(X, pool="trees"):
    size = 3 if isinstance(pool, str) else len(pool)
    model = MarginPrunedClassifier(pool, n_estimators=size, size=size, voting="soft")
    return model.set_params(random_state=0).fit(X, Y)


@pytest.fixture(scope="module")
def expected():
    return fit(CLEAN).predict_proba(CLEAN)


@pytest.mark.parametrize("X", SPELLED.values(), ids=SPELLED)
def test_any_spelling_trains_the_ensemble_of_the_clean_table(X, expected):
    before, model = X.copy(), fit(X)
    for rows in (X, CLEAN):
        assert (model.predict_proba(rows) == expected).all()
    member = model.estimators_[0]
    assert (member.predict(X) == member.predict(CLEAN)).all()
    assert X.equals(before) and X.attrs == {}


def test_an_array_of_objects_is_read_too(expected):
    X = SPELLED["?"].to_numpy()
    assert (fit(X).predict_proba(X) == expected).all()


@pytest.mark.parametrize(
    ("name", "row", "meant"),
    [
        ("%d.%m.%Y", {"day": "01.10.2023"}, {"day": pd.Timestamp("2023-10-01")}),
        ("%m/%d/%Y", {"day": "10/01/2023"}, {"day": pd.Timestamp("2023-10-01")}),
        ("commas", {"income": "2.500"}, {"income": 2500}),
    ],
)
def test_one_new_row_is_read_as_training_was(tmp_path, name, row, meant):
    save_ensemble(fit(SPELLED[name]), tmp_path)
    model = load_ensemble(tmp_path)
    given, plain = (model._checked(CLEAN[1:2].assign(**r)) for r in (row, meant))
    assert given.to_dict() == plain.to_dict()
    assert model.predict(CLEAN[1:2].assign(**row)) == model.predict(plain)


def test_own_members_get_the_frame_as_it_came_and_ours_beside_them_read_it():
    seen = []

    class Spy(DummyClassifier):
        def predict_proba(self, X):
            seen.append(X)
            return super().predict_proba(X)

    X, pool = SPELLED["?"], [*mixed_pool(1), ("spy", Spy())]
    model = fit(X, pool)
    model.predict(X)
    assert len(seen) > 1 and all(rows.equals(X.loc[rows.index]) for rows in seen)
    found, expected = (
        dict(zip(m.member_names_, m.estimators_, strict=True))["logistic"]
        for m in (model, fit(CLEAN, pool))
    )
    assert (found.predict_proba(X) == expected.predict_proba(CLEAN)).all()


@pytest.mark.parametrize(
    "cells",
    [
        pd.Categorical(["1", "2", "3"]),
        ["02134", "10115", "94110"],
        ["2", "3", "4", "5more", "5more"],
        ["yes", "no", "maybe"],
        ["NA", None, "EU"],
        [["a"], ["a", "b"], None],
    ],
)
def test_categories_stay_as_they_are(cells):
    X = pd.DataFrame({"x": cells})
    assert read_features(X).equals(X)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2", "about 5"], "'about 5' in row 2.*NaN.*dtype 'category'"),
        (["2023-06-16", "2023-06-17", "soon"], "'soon' in row 2.* not a date"),
        (["01/02/2023", "03/04/2023"], "cannot be told apart.*to_datetime"),
        (["1,234", "2,345"], "may start decimals.*thousands="),
        ([f"{i} kg" for i in range(30)], "numbers with a unit"),
    ],
)
def test_a_doubtful_column_is_refused_with_a_remedy_for_python(cells, message):
    with pytest.raises(ValueError, match=message) as caught:
        read_features(pd.DataFrame({"x": cells}))
    assert "--" not in str(caught.value)


def test_labels_may_mix_str_and_numpy_str():
    y = np.array([*np.array(["a", "b"] * 20), *["a", "b"] * 20], dtype=object)
    assert len({type(label) for label in y}) == 2
    model = MarginPrunedClassifier(n_estimators=2, size=1).fit(CLEAN, y)
    assert model.classes_.tolist() == ["a", "b"]

"""New rows are matched to those of training, or the difference is named."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from ensemble import MarginPrunedClassifier
from ensemble.data.schema import conform, describe
from irt_models import DataWarning

pytestmark = pytest.mark.filterwarnings("error::irt_models.DataWarning")

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "tarif": RNG.choice(["groß", "klein", "über alles"], 120),
        "stufe": RNG.choice(["1", "02", "3+"], 120),
        "betrag": RNG.normal(size=120).round(2),
        "tag": pd.Timestamp("2024-01-01")
        + pd.to_timedelta(RNG.integers(9, size=120), "D"),
    }
)
Y = (X["tarif"] == "groß") ^ (X["stufe"] == "1")
NEW = X[X["stufe"] != "3+"].head(20)


@pytest.fixture(scope="module", params=["built-in", "own"])
def model(request):
    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["tarif", "stufe"])
    )
    pool = [make_pipeline(encoder, DecisionTreeClassifier())] * 3
    pool = pool if request.param == "own" else "trees"
    return MarginPrunedClassifier(pool, n_estimators=3, size=3, random_state=0).fit(
        X, Y
    )


@pytest.mark.parametrize(
    "change",
    [
        {"tarif": NEW["tarif"].str.upper()},
        {"tarif": " " + NEW["tarif"].str.replace(" ", "\xa0")},
        {"tarif": NEW["tarif"].str.normalize("NFD").astype("category")},
        {"stufe": NEW["stufe"].astype(float)},
        {"stufe": NEW["stufe"].astype(int)},
        {"stufe": NEW["stufe"] + ".0"},
        {"betrag": NEW["betrag"].astype(str)},
        {"tag": NEW["tag"].astype(str)},
    ],
)
def test_another_spelling_predicts_the_same(model, change):
    rows = NEW.assign(**change)
    before = rows.copy()
    assert (model.predict_proba(rows) == model.predict_proba(NEW)).all()
    assert rows.equals(before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"tarif": ["neu"] * 3 + ["klein"] * 17},
            r"'tarif' holds 'neu' in 3 of 20 .*15%",
        ),
        ({"tarif": None}, "'tarif' is empty in 20 of 20 rows.*never in training"),
        ({"tarif": ""}, "'tarif' holds '' in 20 of 20"),
        ({"betrag": [np.nan] * 15 + [1] * 5}, r"'betrag' is empty in 15 of 20 .*75%"),
    ],
)
def test_what_cannot_be_matched_is_named(model, change, message):
    with pytest.warns(DataWarning, match=message) as caught:
        model.predict(NEW.assign(**change))
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"betrag": NEW["tag"]}, "'betrag' held numbers.*holds dates"),
        ({"tag": 20240101}, "'tag' held dates.*holds numbers"),
        ({"betrag": "viel"}, "'viel'.*not a finite number, as it was in training"),
    ],
)
def test_a_column_of_another_kind_is_refused(model, change, message):
    with pytest.raises(ValueError, match=message):
        model.predict(NEW.assign(**change))


def test_arrays_are_checked_by_position():
    schema = describe(X.to_numpy()[:, :3])
    rows = NEW.assign(tarif=NEW["tarif"].str.title()).to_numpy()[:, :3]
    assert (conform(rows, schema) == NEW.to_numpy()[:, :3]).all()
    with pytest.warns(DataWarning, match="Column 1 is empty"):
        conform(np.array([[1.0, np.nan]]), describe(np.eye(2)))
    with pytest.warns(DataWarning, match="Column 1 was empty in training"):
        conform(np.eye(2), describe(np.array([[1.0, np.nan]])))


@pytest.mark.parametrize("value", [1e6, "call back"])
def test_a_column_that_was_empty_in_training_is_not_used(value):
    schema = describe(X.assign(note=np.nan))
    with pytest.warns(DataWarning, match="'note' was empty in training.*not used"):
        assert conform(NEW.assign(note=value), schema)["note"].isna().all()


def test_a_word_for_a_gap_is_the_gap_of_training():
    schema = describe(pd.DataFrame({"town": ["Ulm", "NA", None] * 9}))
    rows = conform(pd.DataFrame({"town": ["?", "NA", "ulm", "n/a"]}, [7] * 4), schema)
    assert rows["town"].fillna("gap").tolist() == ["gap", "NA", "Ulm", "gap"]


def test_values_that_training_told_apart_are_not_merged():
    schema = describe(pd.DataFrame({"gene": ["Ab", "aB", "1.1", "1"] * 9}))
    rows = pd.DataFrame({"gene": ["aB", "AB", "1.10", "1,000"]})
    with pytest.warns(DataWarning, match="'AB', '1.10', '1,000' in 3 of 4"):
        assert conform(rows, schema).equals(rows)


def test_categories_keep_the_codes_of_training():
    sizes = pd.CategoricalDtype(["small", "medium", "large"], ordered=True)
    schema = describe(pd.DataFrame({"size": ["small", "large"] * 9}, dtype=sizes))
    rows = pd.DataFrame({"size": ["large", None, "MEDIUM", "small"]}, dtype="category")
    with pytest.warns(DataWarning, match="empty in 1 of 4"):
        assert conform(rows, schema)["size"].cat.codes.tolist() == [2, -1, 1, 0]


def test_everyday_differences_are_quiet():
    rows = pd.DataFrame(
        {
            "note": [f"message {i}" for i in range(400)],
            "town": [f"town {k}" for k in np.random.default_rng(0).zipf(1.7, 400)],
            "age": [np.nan, 30, 40, 50] * 100,
        }
    )
    schema = describe(rows[:300])
    assert set(rows["town"][300:]) - set(rows["town"][:300])
    for new in (rows[300:], rows[300:301]):
        assert conform(new, schema) is new

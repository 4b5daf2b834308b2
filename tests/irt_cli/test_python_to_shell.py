"""What Python trained, the shell predicts identically."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from ensemble import MarginPrunedClassifier, load_ensemble, save_ensemble
from ensemble.files.samples import read_training_data
from irt_models.io import TableOptions

pytestmark = pytest.mark.filterwarnings("error:.*empty in training")

COLUMNS = {
    "NA beside gaps": pd.Series(["NA", None, "EU"], dtype=object),
    "words for missing": pd.Series(["null", "?", "n/a"]),
    "spaces": pd.Series([" Private", " State", " ?"]),
    "empty text": pd.Series(["", "a", "b"]),
    "ordered": pd.Series(pd.Categorical(["lo", "hi", None], ["lo", "mid", "hi"], True)),
    "numbered categories": pd.Series([30, 10, 20], dtype="category"),
    "zeros": pd.Series(["007", "7", "1.0"]),
    "numbers as text": pd.Series(["1.5", "?", "3"]),
    "booleans": pd.Series([True, False, False]),
    "single precision": pd.Series([0.1, 0.2, 0.7], dtype="float32"),
}
ONE_HOT = make_column_transformer((OneHotEncoder(), ["x"]))


@pytest.fixture
def predict(cli, tmp_path):
    """Train in Python; return the probabilities from there and from the shell."""

    def predict(pool, X, y, *options, rows=None, suffix="csv", status=0):
        model = MarginPrunedClassifier(pool, n_estimators=1, size=1, voting="soft")
        save_ensemble(model.set_params(random_state=0).fit(X, y), tmp_path / "model")
        path = tmp_path / f"rows.{suffix}"
        getattr(X if rows is None else rows, f"to_{suffix}")(path, index=False)
        run = cli("predict", tmp_path / "model", path, *options, status=status)
        return model.predict_proba(X), run

    return predict


def table(column):
    X = pd.concat([column] * 30, ignore_index=True).to_frame("x")
    return X.assign(noise=np.random.default_rng(0).normal(size=90)), [0, 1, 2] * 30


def assert_same(expected, run):
    assert run.stderr == ""
    printed = pd.read_csv(io.StringIO(run.stdout)).filter(like="probability_")
    np.testing.assert_allclose(printed, expected, atol=1e-12)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize(
    "pool",
    ["mixed", [make_pipeline(ONE_HOT, LogisticRegression())]],
    ids=["ours", "own"],
)
@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_categories_survive_a_file(predict, column, pool, suffix):
    assert_same(*predict(pool, *table(column), suffix=suffix))


@pytest.mark.parametrize("name", ["ordered", "numbered categories"])
def test_a_member_may_rely_on_the_categorical_type(predict, name):
    pool = [HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=2)]
    assert_same(*predict(pool, *table(COLUMNS[name])))


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(pd.date_range("2024-03-30", periods=3, tz="Europe/Paris")),
        pd.Series(pd.to_timedelta([1, 2, 90], "h")),
        pd.Series(pd.cut([1, 5, 9], [0, 3, 6, 10])),
    ],
    ids=["dates", "durations", "intervals"],
)
def test_times_and_intervals_survive_a_file(predict, column):
    assert_same(*predict("mixed", *table(column)))


def test_values_that_a_file_merges_are_refused(predict):
    _, run = predict("mixed", *table(pd.Series(["a", " a", "b"])), status=2)
    assert "'x' held 'a', ' a' in training" in run.stderr


def test_the_shell_names_what_python_names(predict):
    X, y = table(pd.Series(["basic", "plus", "pro"]))
    _, run = predict("mixed", X, y, rows=X[:4].assign(x=["PRO", "new", "new", "plus"]))
    assert run.stderr.startswith("warning: Column 'x' holds 'new' in 2 of 4 rows (50%)")


def test_rows_that_the_users_member_refuses_are_bad_input(predict):
    X, y = table(pd.Series([1.0, 2.0, 3.0]))
    rows = X.assign(x=X["x"].mask(X.index == 0))
    _, run = predict([LogisticRegression()], X, y, rows=rows, status=2)
    assert run.stderr.startswith("error: A member cannot take these rows: Input")
    assert "contains NaN" in run.stderr


def test_a_file_needs_no_column_that_only_named_the_training_rows(predict):
    X, y = table(pd.Series(["16.06.2023", "01.07.2023", "02.06.2023"]))
    assert_same(*predict("mixed", X.assign(id=range(90)), y, rows=X))


def test_predict_remembers_the_order_of_dates_and_the_missing_codes(
    cli, write, tmp_path
):
    X, y = table(pd.Series(["16.06.2023", "01.07.2023", "02.06.2023"]))
    X["noise"] = X["noise"].mask(X.index % 3 == 1, -9)
    path, out = write(X.assign(y=y).to_csv(index=False)), tmp_path / "model"
    quick = "--n-estimators", 3, "--prune-to", 3, "--seed", 0, "--no-report"
    cli("train", path, "--target", "y", "--missing", -9, "--out", out, *quick)
    model = load_ensemble(out)
    meant = pd.DataFrame({"x": [pd.Timestamp("2023-07-01")], "noise": [np.nan]})
    expected = model.predict_proba(meant)
    assert (model.predict_proba(X[1:2]) == expected).all()
    assert_same(expected, cli("predict", out, write("x,noise\n01.07.2023,-9\n")))


def test_an_ensemble_without_a_schema_reads_its_dates(cli, write, tmp_path):
    X, y = table(pd.Series(pd.date_range("2024-03-30", periods=3)))
    model = MarginPrunedClassifier(n_estimators=1, size=1, voting="soft").fit(X, y)
    model.schema_ = None
    save_ensemble(model, tmp_path / "model")
    run = cli("predict", tmp_path / "model", write(X.to_csv(index=False)))
    assert_same(model.predict_proba(X), run)


def test_an_id_with_a_repeat_is_copied(predict):
    X, y = table(COLUMNS["spaces"])
    _, run = predict("mixed", X, y, "--json", rows=X[:3].assign(id=["p", "q", "p"]))
    assert [row["id"] for row in json.loads(run.stdout)["predictions"]] == list("pqp")


def test_the_advice_names_the_class_to_trust(predict, cli, tmp_path):
    pool = [make_pipeline(FunctionTransformer(pd.isna), LogisticRegression())]
    expected, run = predict(pool, *table(COLUMNS["booleans"]), status=2)
    name = f"{pd.isna.__module__}.isna"
    assert run.stderr.endswith(f"use --trust-class {name!r}.\n")
    paths = tmp_path / "model", tmp_path / "rows.csv"
    assert_same(expected, cli("predict", *paths, "--trust-class", name))


def test_training_tells_na_from_empty_cells(write):
    path = write("region,y\nNA,a\n,b\nEU,a\n")
    region = read_training_data(path, "y", TableOptions()).features["region"]
    assert region.isna().tolist() == [False, True, False]

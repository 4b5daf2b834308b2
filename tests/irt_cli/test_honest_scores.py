"""Nothing flatters the scores of `train` in silence."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score, recall_score

from ensemble import MarginPrunedClassifier, load_ensemble
from ensemble.files.samples import read_new_data, read_training_data
from ensemble.pool import grading, screening
from ensemble.trial.run import held_out_rows
from ensemble.votes.metric import wilson_interval
from irt_models import DataWarning
from irt_models.io import TableOptions

QUICK = ["--n-estimators", 3, "--cv", 2, "--seed", 0, "--no-report", "--quiet"]


def noise(n_rows, labels):
    X = np.random.default_rng(0).normal(size=(n_rows, 3)).round(2)
    return pd.DataFrame(X, columns=list("abc")).assign(y=labels)


@pytest.fixture
def train(cli, write, tmp_path):
    def train(table, *options, status=0):
        path, out = write(table.to_csv(index=False)), tmp_path / "model"
        options = *QUICK, "--force", *options
        run = cli("train", path, "--target", "y", "--out", out, *options, status=status)
        return run, status or json.loads((out / "summary.json").read_text())

    return train


@pytest.mark.parametrize(
    "ids", [[5001, *range(5001, 5120)], [f"K-{i}" for i in range(120)]]
)
def test_an_identifier_is_left_out_and_copied_to_predictions(train, cli, tmp_path, ids):
    table = noise(120, np.repeat(["stay", "leave"], 60))
    table.insert(2, "patient_id", ids)
    run, summary = train(table)
    assert "'patient_id' names the rows" in run.stdout and "patient" not in run.stderr
    assert list(summary["data"]["columns"]) == ["a", "b", "c"]
    assert max(row["accuracy"] for row in summary["accuracy"]) < 0.5 + 3 * 0.5 / 30**0.5
    table.iloc[[7, 7, 9]].to_csv(tmp_path / "new.csv", index=False)
    printed = cli("predict", tmp_path / "model", tmp_path / "new.csv", "--json").stdout
    copied = [row["patient_id"] for row in json.loads(printed)["predictions"]]
    assert copied == [str(ids[i]) for i in (7, 7, 9)]


def test_rising_numbers_are_asked_about_and_ranks_are_features(write):
    rng = np.random.default_rng(0)
    table = noise(40, [0, 1] * 20).assign(
        rank=rng.permutation(40), account=rng.integers(1, 900, 40).cumsum()
    )
    path = write(table.to_csv(index=False))
    with pytest.raises(ValueError, match=r"--ignore 'account'.*--feature 'account'"):
        read_training_data(path, "y", TableOptions())
    samples = read_training_data(path, "y", TableOptions(), wanted=["account"])
    assert list(samples.features) == ["a", "b", "c", "rank", "account"]


@pytest.fixture
def visits():
    """Four visits of each patient, nearly alike, and a label that nothing predicts."""
    table = noise(60, ["ill", "well"] * 30).rename_axis("patient_id")
    table = table.loc[table.index.repeat(4)].reset_index()
    return table.assign(a=table["a"] + np.arange(240) % 4 / 1000)


def test_a_repeating_identifier_is_asked_about(train, visits):
    run, _ = train(visits, status=2)
    for flag in ("--groups", "--feature", "--ignore"):
        assert f"{flag} 'patient_id'" in run.stderr
    both = "--groups", "patient_id", "--sample-weight", "patient_id"
    assert "cannot be both" in train(visits, *both, status=2)[0].stderr
    _, summary = train(visits, "--feature", "patient_id")
    assert list(summary["data"]["columns"]) == ["patient_id", "a", "b", "c"]


@pytest.mark.filterwarnings("ignore::ensemble.AlikeMembersWarning")
@pytest.mark.parametrize("pool", ["mixed", "trees"])
def test_groups_stay_on_one_side_of_every_split(train, visits, monkeypatch, pool):
    splits, train_pool = [], grading.train_pool

    def spy(pool, exam, given, *rest):
        splits.extend((exam.X.index[a], exam.X.index[b]) for a, b in given)
        return train_pool(pool, exam, given, *rest)

    monkeypatch.setattr(grading, "train_pool", spy)
    monkeypatch.setattr(screening, "train_pool", spy)
    monkeypatch.setattr(grading, "LARGE_ROWS", 100)
    run, summary = train(
        visits, "--groups", "patient_id", "--pool", pool, "--n-estimators", 6
    )
    assert "'patient_id' has 60 groups" in run.stdout
    assert list(summary["data"]["columns"]) == ["a", "b", "c"]
    patient = visits["patient_id"].set_axis(visits.index + 2)  # by row of the file
    *folds, (everything, _) = splits
    assert len(folds) == {"mixed": 3, "trees": 2}[pool]  # one is the screening
    for seen, graded in [*folds, (everything, patient.index.difference(everything))]:
        assert len(graded) and set(patient[seen]).isdisjoint(patient[graded])
    for row in summary["accuracy"]:
        assert row["lower"] < 0.5 + 0.5 / 15**0.5
        ends = wilson_interval(row["accuracy"], 15)
        assert (row["lower"], row["upper"]) == pytest.approx(ends)


def test_copies_stay_on_one_side_and_count_once(train):
    table = pd.concat([noise(80, ["x", "z"] * 40)] * 4).sample(frac=1, random_state=0)
    run, summary = train(table)
    assert "Copies of an earlier row: 240" in run.stdout
    assert summary["repeated"]["rows"] == 0
    for row in summary["accuracy"]:
        assert row["accuracy"] < 0.5 + 3 * 0.5 / 20**0.5
        ends = binomtest(round(row["accuracy"] * 20), 20).proportion_ci(0.9, "wilson")
        assert (row["lower"], row["upper"]) == pytest.approx(ends)


def test_rows_that_recur_by_chance_are_counted(train):
    X = np.random.default_rng(0).integers(4, size=(160, 3))
    table = pd.DataFrame(X, columns=list("abc")).assign(y=X.sum(axis=1) % 2)
    run, summary = train(table)
    test = held_out_rows(table["y"], 0.25, 0)
    seen = set(map(tuple, X[~test]))
    n_seen = sum(tuple(row) in seen for row in X[test])
    assert f"features of a training row: {n_seen}. On the others" in run.stdout
    assert summary["data"]["copied_rows"] == 0


def test_a_rare_class_shows_in_the_summary(train, cli, tmp_path):
    table = noise(300, ["fine"] * 288 + ["fraud"] * 12)
    run, summary = train(table)
    for text in ("always 'fine'", "balanced", "Recall", "not clearly more accurate"):
        assert text in run.stdout
    baseline = {"class": "fine", "accuracy": 0.96, "balanced_accuracy": 0.5}
    assert summary["baseline"] == baseline
    test = table[held_out_rows(table["y"], 0.25, 0)]
    predicted = load_ensemble(tmp_path / "model").predict(test[list("abc")])
    recall = [row["pruned, IRT weights"] for row in summary["recall"]]
    assert recall == pytest.approx(recall_score(test["y"], predicted, average=None))
    balanced = pytest.approx(balanced_accuracy_score(test["y"], predicted))
    assert summary["accuracy"][-1]["balanced_accuracy"] == balanced

    test.to_csv(tmp_path / "new.csv", index=False)
    printed = cli("predict", tmp_path / "model", tmp_path / "new.csv", "--json").stdout
    assert json.loads(printed)["balanced_accuracy"] == balanced


@pytest.mark.parametrize("n_right", [0, 3, 20])
def test_the_interval_is_wilsons(n_right):
    expected = binomtest(n_right, 20).proportion_ci(0.9, "wilson")
    assert wilson_interval(n_right / 20, 20) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("files", ["classification/*.csv", "large/*.csv.gz"])
def test_real_tables_train_and_predict_quietly(shared_data, files, tmp_path):
    named = {}
    for path in sorted(shared_data.glob(files)):
        with warnings.catch_warnings(record=True, action="always") as caught:
            samples = read_training_data(path, "target", TableOptions())
            X, y = samples.features, samples.labels
            test = held_out_rows(y, 0.25, 0)
            model = MarginPrunedClassifier(n_estimators=2, size=2, random_state=0)
            model.fit(X[~test], y[~test])
            pd.read_csv(path)[test].to_csv(new := tmp_path / "new.csv", index=False)
            columns = dict(zip(X, model.schema_, strict=True))
            rows = read_new_data(new, columns, TableOptions())
            assert (model.predict(rows.features) == model.predict(X[test])).all()
        assert X.shape[1] == pd.read_csv(path).shape[1] - 1
        if messages := {str(w.message) for w in caught if w.category is DataWarning}:
            named[path.stem] = messages
    assert named == {}

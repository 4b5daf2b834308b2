"""Weights from the shell, and the user's metric and weights in train."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

from ensemble import IRTEnsembleClassifier, load_ensemble, weigh_predictions
from ensemble.files.votes import read_predictions
from ensemble.trial.run import held_out_rows
from ensemble.weighting.methods import WEIGHT_METHODS
from irt_cli import options
from irt_models.io import TableOptions

MODELS = ["big", "mid", "small"]


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=120)
    votes = y[:, None] ^ (rng.random((120, 3)) < [0.1, 0.2, 0.3])
    table = pd.DataFrame(votes + 1, columns=MODELS).assign(truth=y + 1, topic="maths")
    table["mid"] = table["mid"].mask(table.index % 7 == 0)  # written as 1.0 and 2.0
    return table.rename_axis("sample").reset_index()


def test_the_methods_are_those_that_need_no_features():
    served = [name for name, row in WEIGHT_METHODS.items() if not row.needs_features]
    assert list(options.WEIGHT_METHODS) == ["auto", *served]


@pytest.mark.parametrize("method", ["posterior-mean", "stacked"])
def test_the_shell_weighs_and_predicts_as_python_does(
    cli, table, write, tmp_path, method
):
    out, votes = tmp_path / "weights", table[MODELS]
    arguments = ["--target", "truth", "--out", out, "--weight-method", method]
    run = cli("weigh", write(table.to_csv(index=False)), *arguments, "--seed", 0)
    assert "120 rows of 3 models" in run.stdout and "'topic' holds no" in run.stdout
    expected = weigh_predictions(
        votes, table["truth"], mask=votes.notna(), weight_method=method, seed=0
    )
    assert load_ensemble(out).weights.equals(expected.weights)

    new = write(table.iloc[:, ::-1].to_csv(index=False, sep=";"), "new.csv")
    printed = pd.read_csv(io.StringIO(cli("predict", out, new).stdout))
    assert list(printed) == ["sample", "prediction", "probability_1", "probability_2"]
    assert printed.values[:, 2:] == pytest.approx(expected.predict_proba(votes).values)
    summary = json.loads(cli("predict", out, new, "--json").stdout)
    assert summary["accuracy"] == np.mean(expected.predict(votes) == table["truth"])
    lacking = write(table.drop(columns="big").to_csv(index=False))
    assert "'big'" in cli("predict", out, lacking, status=2).stderr


def test_a_column_that_seldom_holds_a_label_is_asked_about(cli, write, tmp_path):
    y = pd.Series(["A", "B"] * 15)
    table = pd.DataFrame({"y": y, "good": y, "chatty": y.where(y.index < 9, "Hmm")})
    path = write(table.assign(p=np.arange(30) / 29).to_csv(index=False))
    arguments = ["weigh", path, "--target", "y", "--out", tmp_path / "w", "--seed", 0]
    asked = cli(*arguments, status=2).stderr
    assert "9 of 30 rows" in asked and "--keep 'chatty'; otherwise --ignore" in asked
    assert list(
        read_predictions(path, "y", TableOptions(ignore="chatty")).features
    ) == ["good"]
    cli(*arguments, "--keep", "chatty")
    expected = weigh_predictions(table[["good", "chatty"]], y, seed=0)
    assert load_ensemble(tmp_path / "w").weights.equals(expected.weights)


def test_free_answers_and_a_row_without_votes(cli, write, tmp_path):
    truth = [f"city {chr(65 + i % 26)}{chr(65 + i // 26)}" for i in range(60)]
    table = pd.DataFrame({"y": truth, "sure": truth, "vague": ["no"] * 40 + truth[40:]})
    cli(
        "weigh",
        write(table.to_csv()),
        "--target",
        "y",
        "--out",
        tmp_path / "w",
        "--seed",
        0,
    )
    run = cli("predict", tmp_path / "w", write("id,sure,vague\n1,Oslo,Rome\n2,,\n"))
    assert run.stdout.replace('"', "").splitlines() == ["id,prediction", "1,Oslo", "2,"]
    assert "No member votes on 1 of 2 rows" in run.stderr


@pytest.mark.parametrize(
    ("name", "n_models"),
    [("drift", 9), ("glue_sst2", 97), ("llmjudge", 33), ("mmlu_pro", 28)],
)
def test_real_pools_are_read_as_pandas_reads_them(shared_data, name, n_models):
    path = shared_data / "votes" / f"{name}.csv.gz"
    found = read_predictions(path, "truth", TableOptions()).features
    expected = pd.read_csv(path).iloc[:, -n_models:]
    assert list(found) == list(expected)
    assert ((found.values == expected.values) == expected.notna().values).all()


@pytest.mark.parametrize(
    ("text", "more", "message"),
    [
        ("y,p\na,0.2\nb,0.9\n", [], "no column holds the labels"),
        ("y,m\na,a\na,b\n", [], "is the same"),
        ("y,m,m\na,a,a\nb,b,a\n", [], "'m'"),
        ("y,m\na,a\nb,b\n", ["--scoring", "best"], "Unknown scoring 'best'"),
        ("y,m\na,a\nb,b\n", ["--scoring", "neg_log_loss"], "needs probabilities"),
        ("y,m,w\na,a,1\nb,b,-2\n", ["--sample-weight", "w"], "'-2' in row 3"),
        ("y,m,w\na,a,1\nb,b,\n", ["--sample-weight", "w"], "is no weight"),
        ("y,m\na,a\nb,b\n", ["--sample-weight", "y"], "both target and weight"),
    ],
)
def test_bad_tables_are_named(cli, write, tmp_path, text, more, message):
    out = tmp_path / "out"
    run = cli("weigh", write(text), "--target", "y", "--out", out, *more, status=2)
    assert message in run.stderr and not out.exists()


def test_train_takes_a_scorer_and_a_column_of_weights(cli, customers, write, tmp_path):
    table = customers.assign(w=np.arange(80) % 4)
    arguments = ["--target", "y", "--out", tmp_path / "m", "--seed", 1, "--no-report"]
    aim = ["--scoring", "balanced_accuracy", "--sample-weight", "w"]
    data = write(table.to_csv(index=False))
    run = cli("train", data, *arguments, *aim, "--n-estimators", 4)
    assert "weighted balanced_accuracy" in run.stdout and "20 row(s) of" in run.stdout

    table = table[table["w"] > 0]
    X, y, w = table.drop(columns=["y", "w"]), table["y"], table["w"]
    test = held_out_rows(y, 0.25, 1)
    model = IRTEnsembleClassifier(n_estimators=4, scoring=aim[1], random_state=1)
    predicted = model.fit(X[~test], y[~test], sample_weight=w[~test]).predict(X[test])
    summary = json.loads((tmp_path / "m" / "summary.json").read_text())
    assert list(summary["data"]["columns"]) == list(X)
    assert summary["accuracy"][1]["score"] == pytest.approx(
        balanced_accuracy_score(y[test], predicted, sample_weight=w[test])
    )


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize("n_labels", [0, 1, 20])
def test_votes_need_no_labels(cli, table, write, tmp_path, is_long, n_labels):
    table = table.assign(truth=table["truth"][:n_labels])
    table = table.assign(sample="<b>" + table["sample"].astype(str))
    expected = weigh_predictions(table[MODELS], table["truth"], seed=0)
    labels = expected.predict_proba(table[MODELS]).set_axis(table["sample"])
    if is_long:
        table = table.rename(columns={"sample": "item"})
        table = table.melt(["item", "truth"], MODELS, "voter", "label")
    table = table if n_labels else table.drop(columns="truth")
    path, out = write(table.to_csv(index=False)), tmp_path / "out"
    target = ["--target", "truth"] if n_labels else []
    run = cli("weigh", path, *target, "--out", out, "--seed", 0)
    found = load_ensemble(out).weights.to_numpy()
    assert found == pytest.approx(expected.weights, abs=1e-4)
    page = (out / "report.html").read_text()
    caveat = "only on those items" if n_labels else "share cannot be seen"
    assert caveat in run.stdout and caveat in page and "<b>" not in page
    doubtful = json.loads((out / "summary.json").read_text())["doubtful"]
    least = labels[n_labels:].max(axis=1)
    assert least[doubtful[0]["item"]] == pytest.approx(least.min(), abs=1e-3)
    assert doubtful[0]["item"].replace("<b>", "&lt;b&gt;") in page
    run = cli("predict", out, path)
    assert "Not used: 'truth'" not in run.stderr
    printed = pd.read_csv(io.StringIO(run.stdout))
    assert printed.values[:, -2:] == pytest.approx(labels.values, abs=1e-3)


def test_a_saved_panel_is_reported_again(cli, table, write, tmp_path):
    out, page, board = (tmp_path / name for name in ("out", "page.html", "board.csv"))
    cli("weigh", write(table[MODELS].to_csv(index=False)), "--out", out, "--seed", 0)
    run = cli("report", out, "--out", page, "--items", board, status=2)
    assert "leave --items out" in run.stderr
    cli("report", out, "--out", page, "--leaderboard", board)
    assert "Items most in doubt" in page.read_text("utf-8")
    assert sorted(pd.read_csv(board)["respondent"]) == sorted(MODELS)


def test_without_a_target_unclear_tables_are_asked_about(cli, table, write, tmp_path):
    def refusal(*columns):
        path = write(table[[*columns]].to_csv(index=False))
        return cli("weigh", path, "--out", tmp_path / "out", status=2).stderr

    assert "use --target 'truth'" in refusal("truth", *MODELS)
    assert "at least three voters" in refusal("sample", "big", "mid")
    assert "no two columns agree" in refusal("topic", "big")


def test_options_that_need_labels_leave_the_other_rows_out(cli, table, write, tmp_path):
    path = write(table.assign(truth=table["truth"][:100]).to_csv(index=False))
    arguments = ["--target", "truth", "--out", tmp_path / "out", "--prune-to", 2]
    assert "Left out 20 row(s)" in cli("weigh", path, *arguments, "--seed", 0).stdout

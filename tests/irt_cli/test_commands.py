import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest

import irt_models
from ensemble import IRTEnsembleClassifier, load_ensemble
from ensemble.pruning.measures import MEASURES
from ensemble.trial.run import held_out_rows
from irt_cli import options as cli_options
from irt_cli.commands import main
from irt_models.engines.table import ENGINES
from irt_models.model.variants import VARIANTS

EXAM = "id;q1;q2;q3;q4\n[b]Ann;1;1;1;0\n=1+1;1;0;-9;1\n\x1b[2Jx;0;0;1;0\n"
QUICK = ["--n-estimators", 4, "--prune-to", 2, "--seed", 3, "--no-report"]


@pytest.fixture(scope="module")
def trained(cli, customers, tmp_path_factory):
    """A folder with data.csv and the ensemble model/, and what train printed."""
    folder = tmp_path_factory.mktemp("trained")
    customers.rename_axis("id").to_csv(folder / "data.csv")
    arguments = [folder / "data.csv", "--target", "y", "--out", folder / "model"]
    return folder, json.loads(cli("train", *arguments, *QUICK, "--json").stdout)


def test_the_choices_are_those_of_the_library():
    assert set(cli_options.VARIANTS) == set(VARIANTS)
    assert set(cli_options.SAMPLERS) == {"auto", *ENGINES}
    assert set(cli_options.MEASURES) == set(MEASURES)


def test_help_loads_nothing_heavy(python):
    code = """
        import sys
        from irt_cli.commands import main
        try:
            main(["train", "--help"])
        finally:
            print(sorted({"numpy", "pandas", "sklearn"} & set(sys.modules)))
    """
    run = python(code)
    assert run.returncode == 0
    assert "--target COLUMN" in run.stdout
    assert run.stdout.endswith("[]\n")


def test_the_manual_names_every_option(request):
    manual = (request.config.rootpath / "docs/guide/command-line.md").read_text("utf-8")
    flags = {f for c in main.commands.values() for p in c.params for f in p.opts}
    assert [f for f in flags if f.startswith("--") and f"`{f}" not in manual] == []


def test_fit_says_what_it_read_and_report_follows(cli, write, tmp_path):
    out, board = tmp_path / "fit.nc", tmp_path / "board.csv"
    run = cli(
        "fit",
        write(EXAM),
        "--missing",
        -9,
        "--out",
        out,
        "--leaderboard",
        board,
        "--seed",
        1,
    )
    assert "3 respondents and 4 items" in run.stdout
    assert "8.3% of the responses are missing" in run.stdout
    assert "names are in column 'id'" in run.stdout
    assert "Convergence check passed" in run.stdout
    assert "[b]Ann" in run.stdout and "\\x1b[2Jx" in run.stdout
    assert "sweeps" in run.stderr and "sweeps" not in run.stdout
    assert "'=1+1" in pd.read_csv(board)["respondent"].tolist()
    assert irt_models.load(out).attrs["seed"] == 1

    page, items = tmp_path / "page.html", tmp_path / "items.xlsx"
    run = cli(
        "report", out, "--out", page, "--items", items, "--title", "Spring", "--json"
    )
    assert json.loads(run.stdout)["convergence"]["status"] == "passed"
    assert "Spring" in page.read_text("utf-8")
    assert pd.read_excel(items)["item"].tolist() == ["q1", "q2", "q3", "q4"]


@pytest.mark.parametrize(
    ("options", "status", "verdict"),
    [
        (["--draws", 20], 3, "failed"),
        (["--draws", 20, "--chains", 1], 3, "not-assessable"),
        (["--variant", "bernoulli-beta", "--sampler", "em"], 0, "not-assessable"),
    ],
)
def test_the_exit_status_follows_convergence_and_the_fit_is_written(
    cli, write, tmp_path, options, status, verdict
):
    arguments = [write(EXAM), "--missing=-9", "--transpose", "--out", tmp_path / "f.nc"]
    run = cli("fit", *arguments, *options, "--json", "--quiet", status=status)
    printed = json.loads(run.stdout, parse_constant=pytest.fail)
    assert printed["convergence"]["status"] == verdict
    assert (printed["data"]["respondents"], len(printed["leaderboard"])) == (4, 4)
    assert run.stderr.startswith("warning: ") if status else run.stderr == ""
    assert irt_models.load(tmp_path / "f.nc").attrs["seed"] == printed["seed"]


def test_priors_come_from_a_file(cli, write, tmp_path):
    priors = write('{"ability": {"name": "Normal", "sigma": 2}}', "priors.json")
    arguments = [write(EXAM), "--missing=-9", "--out", tmp_path / "f.nc", "--draws", 5]
    cli("fit", *arguments, "--priors", priors, "--no-item-draws", status=3)
    result = irt_models.load(tmp_path / "f.nc")
    assert irt_models.get_priors(result).ability.arguments["sigma"] == 2
    assert "item_summary" in result.children


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit data.csv --out new.nc", "'-9' in row 3, column 'q3'"),
        ("fit data.csv --out new.nc", "use --missing -9;"),
        ("fit nothing.csv --out new.nc", "no file 'nothing.csv'"),
        ("fit . --out new.nc --items i.csv", "would read it as responses"),
        ("fit data.csv", "Missing option '--out'"),
        ("fit data.csv --out new.nc --variant 4pl", "'4pl' is not one of"),
        ("fit data.csv --out new.nc --draws 0", "--draws"),
        ("fit data.csv --out new.nc --priors flat", "model-1"),
        ("fit data.csv --out new.nc --priors old.nc", "write priors as in"),
        ("fit data.csv --out new.nc --missing -9 --variant beta", "binary variant"),
        ("fit data.csv --out new.nc --missing -9 --sampler gibbs", "model-2"),
        # The data are bad too, so these show that outputs are checked first.
        ("fit data.csv --out old.nc", "replace it with --force."),
        ("fit data.csv --out nowhere/new.nc", "no folder 'nowhere'"),
        ("fit data.csv --out new.nc --items items.doc", "format of 'items.doc'"),
        ("fit data.csv --out data.csv --force", "named twice"),
        ("train data.csv --target y --out old.nc", "is a file"),
        ("train data.csv --target y --out . --force", "other files"),
        ("train data.csv --target y --out new --sampler gibbs", "model-2"),
        ("train data.csv --target y --out new", "no column 'y'"),
        ("train data.csv --target q1 --out new --prune-to 0", "--prune-to is '0'"),
        ("train data.csv --target q1 --out new --temperature hot", "'hot'"),
        ("train data.csv --target q1 --out new --test-size 25", "--test-size is 25"),
        ("train data.csv --target q1 --out new --jobs 0", "--jobs is 0"),
        ("report old.nc --out new.html", "not a saved fit"),
        ("report . --out new.html", "holds no fit"),
        ("predict . data.csv", "no saved ensemble"),
        ("trian", "No such command"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(
    cli, write, tmp_path, monkeypatch, line, message
):
    files = {write(EXAM): EXAM, write("old", "old.nc"): "old"}
    monkeypatch.chdir(tmp_path)
    run = cli(*line.split(), "--quiet", status=2)
    assert run.stderr.startswith("error: ") and run.stderr.count("\n") == 1
    assert message in run.stderr
    assert {path: path.read_text() for path in tmp_path.iterdir()} == files


@pytest.mark.filterwarnings("ignore::ensemble.AlikeMembersWarning")
def test_train_reports_what_the_estimators_give(trained, customers):
    folder, printed = trained
    X, y = customers.drop(columns="y"), customers["y"]
    test = held_out_rows(y, 0.25, 3)
    assert printed["data"]["held_out_rows"] == test.sum() == 20
    assert printed["data"]["columns"] == {
        "size": "number",
        "noise": "number",
        "region": "text",
    }
    settings = [{"temperature": np.inf}, {}, {"prune_to": 2}]
    for row, setting in zip(printed["accuracy"], settings, strict=True):
        model = IRTEnsembleClassifier(n_estimators=4, random_state=3, **setting)
        assert row["accuracy"] == model.fit(X[~test], y[~test]).score(X[test], y[test])
        assert row["lower"] < row["accuracy"] <= row["upper"]
    np.testing.assert_array_equal(
        load_ensemble(folder / "model").weights_, model.weights_
    )
    summary = json.loads((folder / "model" / "summary.json").read_text())
    assert summary["accuracy"] == printed["accuracy"]


def test_every_class_keeps_a_training_row():
    labels = pd.Series(["a"] * 20 + ["b"] * 2 + list("cdefgh"))
    for seed in range(5):
        test = held_out_rows(labels, 0.5, seed)
        assert set(labels[~test]) == set(labels)
        assert test[:20].sum() == 10


def test_an_unconverged_ensemble_is_still_saved(cli, trained, tmp_path):
    arguments = [trained[0] / "data.csv", "--target", "y", "--out", tmp_path, *QUICK]
    options = ["--pool", "trees", "--draws", 10, "--test-size", 0, "--save", "weighted"]
    run = cli("train", *arguments, *options, status=3)
    assert (
        "FAILED" in run.stdout
        and "no --draws" in run.stdout
        and "Accuracy" not in run.stdout
    )
    assert len(load_ensemble(tmp_path).estimators_) == 4


def test_predict_matches_columns_by_name(cli, trained, customers, write, tmp_path):
    model = load_ensemble(trained[0] / "model")
    # Only the region 007, so that a reader would take the column for numbers.
    rows = customers[customers["region"] == "007"]
    shuffled = rows.assign(note="x")[["region", "note", "y", "noise", "size"]]
    path = write(shuffled.rename_axis("id").to_csv(sep=";", decimal=","))
    printed = pd.read_csv(
        io.StringIO(cli("predict", trained[0] / "model", path).stdout)
    )
    features = rows.drop(columns="y")
    assert printed["id"].tolist() == rows.index.tolist()
    np.testing.assert_allclose(printed.iloc[:, 2:], model.predict_proba(features))

    out = tmp_path / "out.xlsx"
    run = cli("predict", trained[0] / "model", path, "--out", out, "--keep", "note")
    written = pd.read_excel(out)
    assert written["prediction"].tolist() == model.predict(features).tolist()
    assert list(written)[:3] == ["id", "note", "prediction"]
    assert f"{model.score(features, rows['y']):.1%}" in run.stdout
    lacking = cli("predict", trained[0] / "model", write("size\n1\n"), status=2)
    assert "'noise', 'region'" in lacking.stderr


def test_report_takes_the_folder_of_an_ensemble(cli, trained, tmp_path):
    page, board = tmp_path / "page.html", tmp_path / "board.csv"
    cli("report", trained[0] / "model", "--out", page, "--leaderboard", board)
    members = load_ensemble(trained[0] / "model").member_names_
    assert set(pd.read_csv(board)["respondent"]) == set(members)
    assert all(name in page.read_text("utf-8") for name in members)


def test_predict_does_not_mind_another_scikit_learn(cli, trained, tmp_path):
    folder = shutil.copytree(trained[0] / "model", tmp_path / "model")
    manifest = json.loads((folder / "ensemble.json").read_text())
    manifest["versions"]["scikit-learn"] = "0.1"
    (folder / "ensemble.json").write_text(json.dumps(manifest))
    run = cli("predict", folder, trained[0] / "data.csv", "--json")
    assert run.stderr == ""
    assert len(json.loads(run.stdout)["predictions"]) == 80


def test_demo_does_the_whole_job(cli, tmp_path):
    run = cli("demo", "--out", tmp_path)
    for text in ("check passed", "90% interval", "equal votes", "pruned, IRT weights"):
        assert text in run.stdout
    assert "Held-out accuracy" in (tmp_path / "report.html").read_text("utf-8")
    summary = json.loads((tmp_path / "summary.json").read_text())
    again = cli("predict", tmp_path, tmp_path / "demo_rows.csv", "--json")
    assert json.loads(again.stdout)["accuracy"] == summary["accuracy"][-1]["accuracy"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["vehicle", "horse_colic"])
def test_train_converges_on_real_data(cli, shared_data, tmp_path, name):
    path = shared_data / "classification" / f"{name}.csv"
    arguments = ["--target", "target", "--out", tmp_path, "--seed", 0, "--no-report"]
    printed = json.loads(cli("train", path, *arguments, "--json").stdout)
    for check in (printed["convergence"], printed["pruned_convergence"]):
        assert check["status"] == "passed"
        assert check["variables"]["ability"]["rhat"] <= 1.01
    commonest = max(printed["data"]["classes"].values()) / printed["data"]["rows"]
    assert all(row["lower"] > commonest for row in printed["accuracy"])

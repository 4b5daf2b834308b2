"""``score`` gives what the library gives, from whatever ``fit`` reads."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import irt_models
from diagnostics import predict_scores
from irt_models import Structure, as_cells, next_items, simulate
from tests.irt_models.scoring import test_published as published

NAMES = [f"arc/{k}" for k in range(12)]
ITEMS = pd.DataFrame({"topic": ["=x", "y"] * 6}, NAMES)
ANSWERS = pd.DataFrame([[1, 0, 1], [0, 0, 1]], ["=a", "b"], ["arc/7", "arc/2", "arc/4"])
WIDE = "model,arc/7,arc/2,arc/4\n=a,1,0,1\nb,0,0,1\n"


def saved(result, path, convergence="passed"):
    result.attrs["convergence"] = convergence
    irt_models.save(result, path)
    return path


@pytest.fixture(scope="module")
def result(quick_fit):
    responses = simulate("2pno", 40, 12, item_data=ITEMS, seed=0).responses
    return quick_fit(responses, draws=20, tune=40)


@pytest.fixture(scope="module")
def fit(result, tmp_path_factory):
    return saved(result, tmp_path_factory.mktemp("score") / "fit.nc")


def scores(cli, *arguments):
    return pd.DataFrame(json.loads(cli("score", *arguments, "--json").stdout)["scores"])


def test_scores_and_next_items_are_shown_and_written(cli, fit, result, write, tmp_path):
    out = tmp_path / "scores.csv"
    run = cli(
        "score", fit, write(WIDE), "--next", 2, "--exclude", "arc/0", "--out", out
    )
    expected, written = predict_scores(result, ANSWERS), pd.read_csv(out)
    np.testing.assert_allclose(written[list(expected)[:4]], expected.iloc[:, :4])
    chosen = next_items(result, ANSWERS.loc["b"], 2, exclude=["arc/0"]).tolist()
    assert written.loc[1, ["next_1", "next_2"]].tolist() == chosen
    assert written["respondent"].tolist() == ["'=a", "b"]
    assert f"{expected.loc['b', 'score']:.1%}" in run.stdout and not run.stderr
    assert f"b: {', '.join(chosen)}" in run.stdout
    assert "exists" in cli("score", fit, write(WIDE), "--out", out, status=2).stderr


@pytest.mark.parametrize(
    "text",
    [
        "id;item;correct\nb;arc/4;yes\nb;arc/7;no\nb;arc/2;no\n",
        "item,correct\narc/7,0\narc/2,0\narc/4,1\n",
        "correct,item\n0,arc/7\n0,arc/2\n1,arc/4\n",
        "model,arc/4,arc/2,arc/9,arc/7\nb,1,0,,0\n",
        "MODEL,ARC/4,ARC/2,Arc/7\nb,1,0,0\n",
        "item,b\narc/7,0\narc/2,0\narc/4,1\n",
        "Aufgabe;gelöst\narc/7;0\narc/2;0\narc/4;1\n",
        "item,correct\narc/7,0\narc/2,0\narc/4,1\narc/4,1\n",
        "item,correct,note\narc/7,0,slow\narc/2,0,\narc/4,1,guessed\n",
        "item,correct,note\narc/7,0,\narc/2,0,\narc/4,1,\n",
        "Dauer;item;correct\n12;arc/7;0\n31;arc/2;0\n8;arc/4;1\n",
        "item,run,correct,seconds\narc/7,x,0,3\narc/2,x,0,5\narc/4,x,1,3\n",
    ],
)
def test_any_layout_gives_the_same_score(cli, fit, result, write, text):
    expected = predict_scores(result, ANSWERS[1:])["score"].item()
    run = cli("score", fit, write(text), "--json")
    (row,) = json.loads(run.stdout)["scores"]
    assert row["score"] == pytest.approx(expected) and not run.stderr


@pytest.mark.parametrize(
    ("rows", "options", "names"),
    [
        ("arc/7,0,a\narc/2,1,a\n", [], ["a"]),
        ("arc/7,0,a\narc/7,1,b\n", [], ["a", "b"]),
        ("arc/7,0,a\narc/2,1,b\n", ["--respondent", "llm"], ["a", "b"]),
    ],
)
def test_a_further_column_may_name_the_newcomers(cli, fit, write, rows, options, names):
    table = scores(cli, fit, write(f"item,correct,llm\n{rows}"), *options)
    assert sorted(table["respondent"]) == names


def test_a_further_column_that_may_name_them_or_not_is_asked_about(cli, fit, write):
    path = write("item,correct,topic\narc/7,0,a\narc/2,1,b\n")
    run = cli("score", fit, path, status=2)
    assert "--respondent 'topic'" in run.stderr and "--ignore 'topic'" in run.stderr
    assert not cli("score", fit, path, "--ignore", "topic").stderr


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_python_takes_the_same_two_columns(result, library):
    given = {"correct": [0, 0, 1], "question": ["arc/7", "arc/2", "arc/4"]}
    expected = predict_scores(result, ANSWERS[1:])["score"].item()
    assert predict_scores(result, library(given))["score"].item() == expected
    timed = library(given | {"seconds": [3, 4, 9]})
    assert predict_scores(result, timed)["score"].item() == expected


def test_rows_of_items_name_their_newcomers(cli, fit, write):
    path = write("item,correct\narc/7,0\narc/2,0\n")
    assert scores(cli, fit, path)["respondent"].tolist() == [path.stem]
    path = write("item,a,b\narc/7,0,1\n")
    assert scores(cli, fit, path)["respondent"].tolist() == ["a", "b"]


def test_evaluation_logs(cli, fit, result, tmp_path):
    lines = (
        json.dumps(
            {
                "doc_id": int(item[4:]),
                "doc": {},
                "resps": [],
                "filtered_resps": [],
                "metrics": ["acc"],
                "acc": x,
            }
        )
        for item, x in ANSWERS.loc["b"].items()
    )
    (folder := tmp_path / "b").mkdir()
    (folder / "samples_arc_2025-01-01T10-00-00.5.jsonl").write_text("\n".join(lines))
    row = scores(cli, fit, tmp_path).iloc[0]
    expected = predict_scores(result, ANSWERS[1:])["score"].item()
    assert (row["respondent"], row["score"]) == ("b", pytest.approx(expected))


def test_by_a_column_of_the_fit_or_of_a_file(cli, fit, result, write):
    expected = predict_scores(result, ANSWERS, by="topic")["score"]
    table = write(ITEMS.rename(columns={"topic": "area"}).to_csv(), "items.csv")
    for options in (["--by", "topic"], ["--by", "area", "--item-data", table]):
        np.testing.assert_allclose(
            scores(cli, fit, write(WIDE), *options)["score"], expected
        )


def test_without_answers(cli, fit, result):
    document = json.loads(cli("score", fit, "--next", 99, "--json").stdout)
    assert document["next"] == {"newcomer": next_items(result, None, 12).tolist()}
    assert scores(cli, fit)["answered"].tolist() == [12] * 40


@pytest.mark.slow
def test_the_fits_levels_and_covariates_need_no_option(cli, quick_fit, write, tmp_path):
    levels = ["no", "so, so", "yes"]
    codes = simulate("graded", 40, 4, levels=3, seed=0).responses.to_pandas()
    frame = codes.astype(int).map(levels.__getitem__).set_axis(list("pqrs"), axis=1)
    cells = as_cells(
        frame.assign(age=range(40)), levels=levels, respondent_data=["age"]
    )
    result = quick_fit(cells, "graded", structure=Structure(ability_on="age"), draws=20)
    fit = saved(result, tmp_path / "fit.nc")
    new = pd.DataFrame({"q": ["so, so"], "age": [30], "s": ["yes"]}, ["a"])
    row = scores(cli, fit, write(new.to_csv())).iloc[0]
    assert row["score"] == pytest.approx(predict_scores(result, new)["score"].item())
    run = cli("score", fit, write("id,q\na,yes\n"), "--next", 1)
    assert run.stderr.count("'age' is not known") == 1
    assert "'never'" in cli("score", fit, write("id,q\na,never\n"), status=2).stderr


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("id,arc/1,q9\na,1,0\n", [], "no item 'q9'"),
        ("item,correct\narc/1,1\nq9,0\n", [], "no item 'q9'"),
        ("item,correct\nq8,1\nq9,0\n", [], "no item 'q8', 'q9'"),
        ("item,correct\narc/1,1\narc/2,oops\n", [], "'oops' in row 3"),
        ("item,correct\narc/1,1\narc/1,0\n", [], "two answers to item 'arc/1'"),
        ("id,arc/1,arc/2\na,1,7\n", [], "7"),
        ("id,arc/1,arc/2\na,1,0.5\n", [], "responses of 0 or 1"),
        (WIDE, ["--by", "area"], "no item column 'area'; it has 'topic'"),
        (WIDE, ["--next", 1, "--exclude", "q9"], "out of --exclude"),
        (WIDE, ["--exclude", "arc/1"], "add --next"),
    ],
)
def test_bad_input(cli, fit, write, text, options, words):
    assert words in cli("score", fit, write(text), *options, status=2).stderr


def test_fits_that_cannot_serve_say_so(cli, fits, result, write, tmp_path):
    irt_models.save(fits["no item draws"], path := tmp_path / "lean.nc")
    assert "without --no-item-draws" in cli("score", path, write(WIDE), status=2).stderr
    path = saved(result.copy(), tmp_path / "short.nc", "failed")
    run = cli("score", path, write(WIDE), "--next", 1, status=3)
    assert run.stderr.count("has not converged") == 1 and "Ask next" in run.stdout


def test_a_newcomers_logs_are_held_against_the_fits(cli, quick_fit, tmp_path):
    def logs(folder, answers, version=1):
        (tmp_path / folder).mkdir(parents=True)
        lines = (
            {
                "doc_id": j,
                "doc": {"q": [j, version]},
                "resps": [],
                "acc": x,
                "f1": 1 - x,
            }
            for j, x in enumerate(answers)
        )
        text = "\n".join(map(json.dumps, lines))
        (tmp_path / folder / "samples_arc.jsonl").write_text(text)
        return tmp_path / folder

    for name, answers in {"a": [1, 1, 0], "b": [0, 1, 0], "c": [1, 0, 1]}.items():
        logs(f"past/{name}", answers)
    cells = irt_models.read_cells(tmp_path / "past", metric="acc")
    fit = saved(quick_fit(cells, draws=20, tune=40), tmp_path / "fit.nc")
    same, revised = logs("same", [1, 0]), logs("revised", [1, 0], version=2)
    assert not cli("score", fit, same, "--metric", "acc").stderr
    other = cli("score", fit, same, "--metric", "f1", status=2)
    assert "in the fit by 'acc'" in other.stderr
    refusal = cli("score", fit, revised, "--metric", "acc", status=2)
    assert "different document" in refusal.stderr


@pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")
def test_counts_of_0_and_1_keep_their_trials(cli, quick_fit, write, tmp_path):
    result = quick_fit(simulate("2pl", 30, 4, trials=5, seed=0).responses, "2pl")
    new = pd.DataFrame({"id": "n", "item": range(4), "resp": [1, 0] * 2, "trials": 5})
    assert predict_scores(result, new)["score"].item() == pytest.approx(0.1)
    fit = saved(result, tmp_path / "fit.nc")
    shell = scores(cli, fit, write(new.to_csv(index=False)))
    assert shell["score"].item() == pytest.approx(0.1)


@pytest.mark.filterwarnings("ignore::irt_models.ConvergenceWarning")
def test_levels_meet_a_fit_of_plain_ratings(quick_fit):
    ratings = np.random.default_rng(0).integers(1, 5, size=(40, 3))
    result, new = quick_fit(ratings, "graded", draws=20), pd.DataFrame([[1, 3, 2]])
    words = new.map(lambda k: "wxyz"[k - 1])
    for table, levels in ((new, [1, 2, 3, 4]), (new, range(6)), (words, [*"wxyz"])):
        assert (
            predict_scores(result, as_cells(table, levels=levels))["score"].item() == 2
        )
    with pytest.raises(ValueError, match="the numbers 1 to 4"):
        predict_scores(result, as_cells(words, levels=[*"wxy"]))


def test_a_table_of_parameters_gives_abilities(cli, fit, tmp_path):
    table, answers, out = (tmp_path / f"{name}.csv" for name in ("n", "people", "out"))
    published.TABLE.to_csv(table)
    published.ANSWERS.rename_axis("person").to_csv(answers)
    graded = "--variant", "graded"
    found = scores(cli, table, answers, *graded, "--out", out)
    np.testing.assert_allclose(found[["ability", "sd"]], published.MIRT, atol=0.01)
    pd.testing.assert_frame_equal(pd.read_csv(out), found)
    assert "2.45" in cli("score", table, answers, *graded).stdout
    for arguments, message in (
        ((table, answers), "as in --variant 2pl"),
        ((table, *graded), "from a file of answers"),
        ((table, answers, *graded, "--next", "2"), "leave out --next"),
        ((fit, answers, *graded), "leave out --variant"),
    ):
        assert message in cli("score", *arguments, status=2).stderr

"""``fit`` on several files, trials, levels and a structure."""

import json

import numpy as np
import pandas as pd
import pytest

import diagnostics
import irt_models
from irt_models.model.fitted import Fitted

SHORT = ["--draws", 5, "--tune", 5, "--chains", 2, "--seed", 0, "--quiet"]
FILES = {
    "counts.csv": "agent,task,successes,trials\na,x,4,5\na,y,0,3\nb,x,5,5\nb,y,2,4\n",
    "solved.csv": "agent,x,y\na,4,0\nb,5,2\n",
    "tried.csv": "agent,y,x\nb,4,5\na,3,5\n",
    "rows.csv": "id,item,resp\na,x,1\na,x,0\na,y,0\nb,x,1\nb,y,1\nb,y,1\n",
    "copies.csv": "id,item,resp\na,x,1\na,x,1\na,y,0\nb,x,1\nb,y,1\n",
    "words.csv": 'id,p,q\na,no,"so, so"\nb,yes,no\nc,"so, so",yes\n',
    "stars.csv": "id,p,q\na,1,2\nb,3,1\nc,2,3\n",
    "groups.csv": "id,p,q,r,age\na,1,0,1,31\nb,0,0,1,45\nc,1,1,0,\nd,0,1,1,52\n",
    "topics.csv": "item,topic\nx,sums\nz,sums\n",
}


@pytest.fixture
def fit(cli, write, tmp_path, monkeypatch):
    """Run a fit far too short to converge; give what it printed, and its cells."""
    for name, text in FILES.items():
        write(text, name)
    monkeypatch.chdir(tmp_path)

    def fit(*arguments, status=3):
        run = cli("fit", *arguments, "--out", "f.nc", *SHORT, status=status)
        return run, status == 3 and Fitted(irt_models.load("f.nc")).cells

    return fit


@pytest.mark.parametrize(
    ("line", "successes", "trials"),
    [
        ("counts.csv", [4, 0, 5, 2], [5, 3, 5, 4]),
        ("counts.csv --trials trials", [4, 0, 5, 2], [5, 3, 5, 4]),
        ("solved.csv --trials tried.csv", [4, 0, 5, 2], [5, 3, 5, 4]),
        ("solved.csv --trials 6", [4, 0, 5, 2], [6] * 4),
        ("rows.csv --trials rows", [1, 0, 1, 2], [2, 1, 1, 2]),
        ("copies.csv", [1, 0, 1, 1], None),
    ],
)
def test_trials(fit, line, successes, trials):
    run, cells = fit(*line.split(), "--variant", "2pl")
    assert cells.response.tolist() == successes
    assert (None if cells.trials is None else cells.trials.tolist()) == trials
    assert run.stderr.count("warning") == 1  # of convergence


@pytest.mark.slow
def test_levels_choose_the_graded_model(fit):
    run, cells = fit("words.csv", "--levels", 'no, "so, so",yes')
    assert "Fitted graded" in run.stdout and "1.50" in run.stdout
    assert cells.levels == ("no", "so, so", "yes")
    assert cells.response.tolist() == [0, 1, 2, 0, 1, 2]


@pytest.mark.slow
def test_codes_get_contrasts(fit, write):
    rows = (f"p{k},{k % 2},{k // 3 % 2},{10 * (k % 3)}\n" for k in range(12))
    write("id,x,y,dept\n" + "".join(rows))
    run, cells = fit("data.csv", "--ability-on=dept", "--text=dept", "--variant=1pl")
    assert cells.shape == (12, 2) and "dept[20]" in run.stdout


def test_a_folder_and_a_file_make_one_table(fit, write, tmp_path):
    (tmp_path / "runs").mkdir()
    for name, scores in (("runs/a.csv", "10"), ("runs/b.csv", "01"), ("c.csv", "11")):
        write("question,correct\nx,{}\ny,{}\n".format(*scores), name)
    run, cells = fit("runs", "c.csv")
    assert "3 respondents and 2 items from runs and 1 more" in run.stdout
    assert cells.response.tolist() == [1, 0, 0, 1, 1, 1]


def test_evaluation_logs(fit, tmp_path):
    for model, right in (("org__small", 1), ("org__large", 3)):
        (folder := tmp_path / "logs" / model).mkdir(parents=True)
        lines = [
            {"doc_id": k, "doc_hash": f"h{k}", "acc": int(k < right), "acc_norm": 0}
            for k in range(4)
        ]
        path = folder / "samples_arc_2025-01-01T10-00-00.5.jsonl"
        path.write_text("\n".join(map(json.dumps, lines)))
    assert "as in --metric 'acc'" in fit("logs", status=2)[0].stderr
    cells = fit("logs", "--metric", "acc")[1]
    totals = cells.to_matrix().sum("item").to_series().to_dict()
    assert totals == {"org__large": 3, "org__small": 1}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("stars.csv", "use --variant graded; for counts, --trials; for points"),
        ("words.csv", "from low to high with --levels"),
        ("words.csv --levels no,yes", "'so, so' in row 2, column 'q'"),
        ("rows.csv", "count them with --trials 'rows'."),
        ("solved.csv --trials 4", "is more successes than its 4"),
        ("counts.csv --variant graded --trials trials", "use a binary variant"),
        ("groups.csv", "keep them all with --respondent-data 'age'"),
        ("groups.csv --ability-on age", "value for respondent 'c'"),
        ("groups.csv --dif sex", "no column 'sex'"),
        ("copies.csv --text id", "no column of the respondents or of the items"),
        ("copies.csv --clusters topic", "no column 'topic'"),
        ("copies.csv --item-data topics.csv", "no row for item 'y'"),
        ("copies.csv --item-data topcs.csv", "no file 'topcs.csv'"),
        ("copies.csv --item-data topics.csv --item-data a", "give one file"),
        ("copies.csv --item-data topics.csv --items topics.csv --force", "twice"),
        ("copies.csv --effects e.csv", "needs a fit with --difficulty-on"),
        ("copies.csv --dif-table d.csv", "needs a fit with --dif"),
        ("nothing.csv --clusters topic --sampler em", "fits no structure"),
    ],
)
def test_bad_input_names_the_cause_in_the_shells_words(fit, line, message):
    stderr = fit(*line.split(), status=2)[0].stderr
    assert message in stderr and stderr.count("\n") == 1


@pytest.mark.slow
def test_every_part_is_shown_and_written_as_python_gives_it(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    people = pd.DataFrame(
        {"form": ["a", "b"] * 150, "coached": rng.integers(0, 2, 300)}
    )
    items = pd.DataFrame(
        {"skill": ["read", "sum"] * 6, "page": np.arange(12) // 3, "words": range(12)}
    )
    structure = irt_models.Structure(
        dimensions="skill",
        clusters="page",
        difficulty_on="words",
        ability_on="coached",
        dif="form",
    )
    data = irt_models.simulate(
        "1pl",
        300,
        12,
        structure=structure,
        respondent_data=people,
        item_data=items,
        difficulty=np.linspace(-1, 1, 12),
        dif=[3] + [0] * 11,
        ability_effect=0,
        ability_spread=1,
        cluster_spread=0.5,
        seed=0,
    )
    wide = data.responses.to_pandas().add_prefix("q").join(people)
    wide.rename_axis("id").to_csv("wide.csv")
    items.rename("q{}".format).rename_axis("item")[::-1].to_csv("items.csv")
    line = (
        "fit wide.csv --item-data items.csv --variant 1pl --dimensions skill "
        "--clusters page --difficulty-on words --ability-on coached --dif form "
        "--priors learned --out f.nc --draws 100 --tune 200 --chains 2 --seed 0 --force"
    )
    exports = ["--leaderboard=b.csv", "--effects=e.csv", "--dif-table=d.csv"]
    printed = cli(*line.split(), *exports, status=3).stdout
    for text in ("12 items", "Leaderboard of sum", "form[b]", "q0 ", "cluster_spread"):
        assert text in printed

    result = irt_models.load("f.nc")
    board = pd.read_csv("b.csv").query("dimension == 'sum'")
    expected = diagnostics.leaderboard(result, dimension="sum")
    np.testing.assert_allclose(board["ability"], expected["ability"])
    effects = diagnostics.effect_table(result)["effect"]
    np.testing.assert_allclose(pd.read_csv("e.csv")["effect"], effects)
    assert pd.read_csv("d.csv").query("flag")["item"].tolist() == ["q0"]

    document = json.loads(cli(*line.split(), "--json", status=3).stdout)
    assert document["structure"]["ability_on"] == ["coached"]
    assert [row["effect"] for row in document["effects"]] == effects.tolist()
    (pair,) = document["correlations"]
    draws = result["posterior"]["ability_correlation"][..., 0, 1]
    assert pair["correlation"] == pytest.approx(float(draws.mean()))
    assert len(document["leaderboard"]) == 600 and len(document["dif"]) == 12


def test_groups_and_fixed_items_from_the_shell(fit):
    answers = irt_models.simulate("2pl", 40, 4, seed=0).responses.to_pandas()
    answers = answers.astype(int).add_prefix("q").assign(year=[3, 5] * 20)
    answers.rename("p{}".format).to_csv("years.csv")
    line = ["years.csv", "--variant=2pl", "--groups=year", "--group-table=g.csv"]
    run, _ = fit(*line, "--items=bank.csv")
    assert "The spread of ability in each group" in run.stdout
    assert pd.read_csv("g.csv")[["group", "mean"]].iloc[0].tolist() == [3, 0]

    fit(*line, "--fixed=bank.csv", "--items=again.csv", "--force")
    bank, again = (pd.read_csv(name) for name in ("bank.csv", "again.csv"))
    np.testing.assert_allclose(again["difficulty"], bank["difficulty"], rtol=1e-6)
    assert again["fixed"].all() and pd.read_csv("g.csv")["mean"].all()
    for options, message in (
        (["--fixed=bank.csv"], "needs the --variant"),
        (["--groups=year", "--no-groups"], "contradict"),
    ):
        assert message in fit("years.csv", *options, "--force", status=2)[0].stderr

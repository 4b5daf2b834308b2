"""Several files as one table, and the logs of lm-evaluation-harness."""

import json

import numpy as np
import pytest

from irt_models import as_cells, fit, load, read_cells, save
from irt_models.interface import Fitted

pytestmark = pytest.mark.filterwarnings("error")

EXPECTED = {"ann": {"1": 1, "2": 0}, "bob": {"1": 0, "2": 1}}


@pytest.fixture
def folder(tmp_path):
    def folder(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return tmp_path

    return folder


def answers(cells):
    return cells.to_matrix().to_pandas().to_dict("index")


@pytest.mark.parametrize(
    "files",
    [
        {
            "a.csv": "model,task,correct\nann,1,1\nann,2,0\n",
            "b.tsv": "Correct\tTask\tModel\n0\t1.0\tbob\n1\t2.0\tbob\n",
        },
        {
            "a.csv": "llm,task,correct\nann,1,1\nann,2,0\n",
            "b.csv": "llm,task,correct\nbob,1,0\nbob,2,1\n",
        },
        {"a.csv": "id,1,2\nann,1,0\n", "b.csv": "id,2.0,1.0\nbob,1,0\n"},
        {"a.csv": "id,1,2\nann,1,0\n", "b.csv": "id;2,0;1,0\nbob;1;0\n"},
        {"a.csv": "id,1\nann,1\nbob,0\n", "b.csv": "id,2\nbob,1\nann,0\n"},
        {
            "a.csv": "id,1,2\nann,1,0\n",
            "b.jsonl": '{"subject_id": "bob", "responses": {"1": 0, "2": 1}}',
        },
        {"ann.csv": "task,correct\n1,1\n2,0\n", "bob.csv": "task,correct\n2,1\n1,0\n"},
        {
            "ann/out.csv": "task,correct,seconds\n1,1,8\n2,0,9\n",
            "bob/out.csv": "task,correct,seconds\n2,1,3\n1,0,4\n",
        },
        {
            "1.csv": "student,score\nann,1\nbob,0\n",
            "2.csv": "student,score\nann,0\nbob,1\n",
        },
    ],
)
def test_files_and_folders_make_one_table(folder, files):
    path = folder({**files, "README.md": "Notes", ".hidden.csv": "", "~$a.xlsx": ""})
    assert answers(read_cells(path_or_paths=path)) == EXPECTED
    assert answers(read_cells([path / name for name in [*files, *files]])) == EXPECTED


def test_a_file_for_each_respondent_takes_the_score_and_not_the_option(folder):
    files = {
        "ann.csv": "item,response,correct\n1,0,1\n2,0,0\n",
        "bob.csv": "item,response,correct\n1,1,0\n2,1,1\n",
    }
    with pytest.raises(ValueError, match="response='correct'"):
        read_cells(folder(files))
    assert answers(read_cells(folder(files), response="correct")) == EXPECTED


def test_a_column_called_id_may_name_either_side(folder):
    files = {"ann.csv": "id,correct\n1,1\n2,0\n", "bob.csv": "id,correct\n1,0\n2,1\n"}
    with pytest.raises(ValueError, match=r"item='id'.*respondent='id'"):
        read_cells(path := folder(files))
    assert answers(read_cells(path, item="id")) == EXPECTED
    assert read_cells(path, respondent="id").items.tolist() == ["ann", "bob"]


def test_data_are_constant_across_all_the_files(folder):
    head = "model,task,correct,size,topic"
    path = folder(
        {
            "a.csv": f"{head}\nann,1,1,7,x\nann,2,0,7,y\n",
            "b.csv": f"{head}\nbob,1,0,70,x\nbob,2,1,70,y\n",
            "c.csv": f"{head},note\ncy,1,0,3,x,\n",
            "items.csv": "task,lines\n2,20\n1,10\n",
        }
    )
    cells = read_cells(path, item_data=path / "items.csv")
    assert cells.respondent_data["size"].tolist() == [7, 70, 3]
    assert "size" not in cells.item_data
    assert cells.item_data[["topic", "lines"]].values.tolist() == [["x", 10], ["y", 20]]


def test_an_id_that_lost_its_zeros_is_named(folder):
    path = folder({"a.csv": "id,p\n007,1\n", "b.csv": "id,q\n7,0\n"})
    with pytest.raises(ValueError, match=r"'007' and '7'.*keep='id'"):
        read_cells(path)
    assert read_cells(path, keep="id").shape == (2, 2)


def test_files_that_repeat_cells_are_trials(folder):
    path = folder({"a.csv": "id,p,q\nann,1,0\n", "b.csv": "id,q,p\nann,1,1\nbob,0,0\n"})
    with pytest.raises(ValueError, match=r"a\.csv and '1' in .*b\.csv.*trials='rows'"):
        read_cells(path)
    cells = read_cells(path, trials="rows")
    assert cells.response.tolist() == [2, 1, 0, 0]
    assert cells.trials.tolist() == [2, 2, 1, 1]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.md": ""}, "holds no CSV"),
        (
            {"a.csv": "p,q\n1,0\n", "b.csv": "p,q\n0,0\n"},
            r"a\.csv: its rows have no names",
        ),
        (
            {"a.csv": "id,item,resp\nx,p,1\n", "b.csv": "id,item,resp\ny,p,oops\n"},
            r"'oops' in row 2 of .*b\.csv",
        ),
    ],
)
def test_an_error_names_the_file(folder, files, message):
    with pytest.raises(ValueError, match=message):
        read_cells(folder(files))


def run(
    model, task, metrics, *, day=1, arguments="", where="", documents="pq", old=False
):
    """The files of one run. ``metrics`` has a list of scores by filter and metric."""
    date, place = f"2025-01-0{day}T10-00-00.123456", where + model.replace("/", "__")
    lines = []
    for name, scores in metrics.items():
        for k, document in enumerate(documents):
            record = {"doc_id": k, "doc": {"question": document}, "target": "0"}
            record |= {"arguments": {}, "resps": [[["-1.5"]]], "filtered_resps": ["0"]}
            record |= {} if old else {"filter": name, "metrics": list(scores)}
            record |= {"doc_hash": document, "prompt_hash": model, "target_hash": "0"}
            lines.append(record | {key: values[k] for key, values in scores.items()})
    config = {"model_args": f"pretrained={model}{arguments}"}
    return {
        f"{place}/samples_{task}_{date}.jsonl": "\n".join(map(json.dumps, lines)),
        f"{place}/results_{date}.json": json.dumps(
            {"model_name": model, "config": config}, indent=2
        ),
    }


def acc(*scores):
    return {"none": {"acc": scores}}


@pytest.mark.parametrize("old", [False, True])
def test_the_harness_logs(folder, old):
    other = {
        "none": {"perplexity": [-3.5, -0.2], "acc": [True, True], "bleu": [[], []]}
    }
    path = folder(
        run("org/a", "arc_easy", acc(1.0, 0.0), old=old)
        | run("org/a", "lambada", other, old=old)
        | run("b", "arc_easy", acc(0.0, 0.0), day=2, old=old)
    )
    cells = read_cells(path)
    assert cells.respondents.tolist() == ["b", "org/a"]
    assert cells.items.tolist() == [
        "arc_easy/0",
        "arc_easy/1",
        "lambada/0",
        "lambada/1",
    ]
    assert cells.item_data["task"].tolist() == ["arc_easy"] * 2 + ["lambada"] * 2
    np.testing.assert_array_equal(
        cells.to_matrix(), [[0, 0, np.nan, np.nan], [1, 0, 1, 1]]
    )
    for results in path.rglob("*.json"):
        results.unlink()
    assert read_cells(path.rglob("*arc*")).respondents.isin(["b", "org__a"]).all()


def test_several_metrics_or_filters_ask_which(folder):
    filters = {"strict": {"exact_match": [0, 0]}, "flexible": {"exact_match": [0, 1]}}
    path = folder(
        run("a", "arc", {"none": {"acc": [1, 0], "acc_norm": [1, 1]}})
        | run("a", "gsm8k", filters)
    )
    for metric, message in [
        (None, "'arc' has the metrics 'acc', 'acc_norm'.*metric="),
        ("acc", "'gsm8k' has the metrics.*and not 'acc'"),
        (["acc", "exact_match"], "'exact_match,strict', 'exact_match,flexible'"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_cells(path, metric=metric)
    cells = read_cells(path, metric=["acc_norm", "exact_match,flexible"])
    assert cells.response.tolist() == [1, 1, 0, 1]


def test_other_documents_under_one_id_are_not_merged(folder):
    path = folder(
        run("a", "arc", acc(1, 0)) | run("b", "arc", acc(1, 0), documents="pz")
    )
    with pytest.raises(ValueError, match=r"doc_id 1 of task 'arc'.*different document"):
        read_cells(path)


def test_checkpoints_are_respondents_and_reruns_are_trials(folder):
    path = folder(
        run("a", "arc", acc(0, 0), arguments=",revision=1", where="early/")
        | run("a", "arc", acc(1, 0), arguments=",revision=2", where="late/")
        | run("a", "arc", acc(1, 1), arguments=",revision=2", where="late/", day=2)
    )
    with pytest.raises(ValueError, match="trials='rows'"):
        read_cells(path)
    cells = read_cells(path, trials="rows")
    assert cells.respondents.tolist() == ["a (revision=1)", "a (revision=2)"]
    assert (cells.response.tolist(), cells.trials.tolist()) == (
        [0, 0, 2, 1],
        [1, 1, 2, 2],
    )


def test_checkpoints_stay_apart_on_different_tasks(folder):
    path = folder(
        run("a", "arc", acc(0, 0), arguments=",revision=1,batch_size=8")
        | run("a", "gsm8k", acc(1, 0), day=2)
    )
    assert read_cells(path).respondents.tolist() == ["a (revision=1)", "a"]


def test_no_secret_becomes_part_of_a_name(folder):
    path = folder(
        run("a", "arc", acc(0, 0), arguments=",api_key=old,temperature=0")
        | run("a", "arc", acc(1, 0), arguments=",api_key=new,temperature=1", day=2)
    )
    names = read_cells(path).respondents.tolist()
    assert names == ["a (temperature=0)", "a (temperature=1)"]


def test_scores_that_the_harness_wrote_as_text_count(folder):
    path = folder(run("a", "t", acc("True", "False")) | run("b", "t", acc(0.0, "0.5")))
    assert read_cells(path).response.tolist() == [1, 0, 0, 0.5]


def test_cells_and_their_saved_fit_know_that_they_come_from_logs(folder):
    path = folder(run("a", "t", acc(1, 0)) | run("b", "t", acc(0, 1)))
    cells = as_cells(read_cells(path))
    save(fit(cells, "bernoulli-beta", sampler="em", progress=False), path / "fit.nc")
    assert Fitted(load(path / "fit.nc")).cells.from_logs
    assert not as_cells(cells.to_matrix()).from_logs

"""The logs of lm-evaluation-harness, and through them what all formats share."""

import json
import shlex
from itertools import count

import numpy as np
import pandas as pd
import pytest

from irt_models import as_cells, fit, load, read_cells, save, score_respondents
from irt_models.interface import Fitted

pytestmark = pytest.mark.filterwarnings("error::irt_models.DataWarning")


@pytest.fixture
def folder(tmp_path):
    """Write files into a new folder each time."""
    numbers = count()

    def folder(files):
        root = tmp_path / f"logs{next(numbers)}"
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(text)
        return root

    return folder


def run(
    model, task, metrics, *, day=1, arguments="", where="", documents="pq", old=False,
    ids=None, changes=None, config=None, **results,
):  # fmt: skip
    """The files of one run. ``metrics`` has a list of scores by filter and metric."""
    date, place = f"2025-01-{day:02}T10-00-00.123456", where + model.replace("/", "__")
    lines = []
    for name, scores in metrics.items():
        for k, document in enumerate(documents):
            record = {"doc_id": ids[k] if ids else k, "doc": {"question": document}}
            record |= {"arguments": {}, "resps": [[["-1.5"]]], "filtered_resps": ["0"]}
            record |= {} if old else {"filter": name, "metrics": list(scores)}
            record |= {"doc_hash": document, "prompt_hash": model}
            record |= {"target": "0", "target_hash": document[0], **(changes or {})}
            lines.append(record | {key: values[k] for key, values in scores.items()})
    results["config"] = {
        "model_args": f"pretrained={model}{arguments}",
        **(config or {}),
    }
    return {
        f"{place}/samples_{task}_{date}.jsonl": "\n".join(map(json.dumps, lines)),
        f"{place}/results_{date}.json": json.dumps({"model_name": model, **results}),
    }


def by_name(cells):
    return cells.to_matrix().to_pandas().to_dict("index")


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
    assert as_cells(cells.to_matrix()[:1]).from_logs
    assert not as_cells(cells.to_matrix().values).from_logs


def test_ten_instructions_are_ten_respondents(folder):
    files = {}
    for k in range(10):
        text = f"You are a careful assistant, and answer in the style number {k}."
        files |= run("m", "t", acc(k % 2, 1), day=k + 1, system_instruction=text)
    for trials in (None, "rows"):
        cells = read_cells(folder(files), trials=trials)
        assert cells.totals("respondent")[0].tolist() == [1, 2] * 5
        assert cells.respondents.str.fullmatch(r"m \(system_instruction=#\w{4}\)").all()


@pytest.mark.parametrize(
    ("change", "label"),
    [
        ({"system_instruction": "Be brief."}, 'system_instruction="Be brief."'),
        ({"n-shot": {"t": 5}}, "num_fewshot=5"),
        ({"chat_template": "{{ x }}"}, "apply_chat_template=True"),
        ({"config": {"gen_kwargs": "temperature=0.7,top_p=0.9"}}, "temperature=0.7"),
        ({"configs": {"t": {"generation_kwargs": {"top_k": 5}}}}, "top_k=5"),
        ({"arguments": ",add_bos_token=True,batch_size=4"}, "add_bos_token=True"),
        ({"arguments": ",dtype=float16"}, "dtype=float16"),
        ({"config": {"model": "vllm"}, "arguments": ",dtype=auto"}, "backend=vllm"),
    ],
)
def test_runs_that_differ_have_names_that_say_how(folder, change, label):
    files = run("m", "t", acc(0, 0)) | run("m", "t", acc(1, 0), day=2, **change)
    assert read_cells(folder(files)).respondents.tolist() == ["m", f"m ({label})"]


def test_what_cannot_change_an_answer_makes_no_respondent(folder):
    same = {"pretrained": "m", "temperature": 0.0, "revision": "main", "device": "cpu"}
    files = run("m", "t", acc(0, 0), arguments=",temperature=0,batch_size=8,seed=1")
    files |= run("m", "t", acc(1, 0), day=2, config={"model_args": same})
    with pytest.raises(ValueError, match=r"01T10.*02T10.*trials='rows'.*names="):
        read_cells(folder(files))
    assert read_cells(folder(files), trials="rows").trials.tolist() == [2, 2]


def test_each_task_may_have_its_own_shots(folder):
    def shots(day, **by_task):
        each = (run("m", t, acc(1, 0), day=day, **{"n-shot": by_task}) for t in by_task)
        return {name: text for files in each for name, text in files.items()}

    apart = shots(1, arc=25) | shots(2, gsm=5)
    assert read_cells(folder(apart)).respondents.tolist() == ["m"]
    cells = read_cells(folder(shots(1, arc=0, gsm=5) | shots(2, arc=2, gsm=2)))
    assert cells.respondents.tolist() == ["m (num_fewshot=0/5)", "m (num_fewshot=2)"]
    assert cells.response.size == 8


@pytest.mark.parametrize(
    ("argument", "n_respondents"),
    [
        ("base_url=https://me:hunter{}@host/v1", 1),
        ("base_url=https://host/v1?api-key=hunter{}&v=2", 1),
        ("base_url=https://me:hunter{0}@host{0}/v1?api-key=hunter", 2),
        ("base_url=https://host/v1/hunter{}/chat", 2),
        ("base_url=https://host/v1?sig=hunter{}", 2),
        ("base_url=https://hunter:hunter/,hunter{}@host", 2),
        ("base_url=host/v1?code=hunter{}", 2),
        ('header={{"Authorization": "Bearer hunter{0}", "x-id": "hunter{0}"}}', 1),
        ("hf_token=hunter{}", 1),
        ("pw=hunter{}", 2),
    ],
)
def test_no_secret_reaches_a_name(folder, argument, n_respondents):
    files = {}
    for day in (1, 2):
        files |= run("m", "t", acc(1, 0), day=day, arguments=f",{argument.format(day)}")
    names = read_cells(folder(files)).respondents
    assert len(names) == n_respondents
    assert not names.str.contains("hunter").any()


def test_no_secret_reaches_a_saved_fit(folder):
    url = "https://me:hunter2@host/model?api-key=hunter2"
    files = run("a", "t", acc(1, 0), system_instruction="The password is hunter.")
    files |= run("a", "t", acc(0, 1), day=2, model_name=None, system_instruction="Hi")
    files |= run("b", "t", acc(1, 1), model_name=url)
    files |= dict(
        [*run("https__me__hunter2@other__api-key=hunter2", "t", acc(0, 0)).items()][:1]
    )
    cells = read_cells(path := folder(files))
    assert {"https://host/model", 'a (system_instruction="Hi")'} < {*cells.respondents}
    save(fit(cells, "bernoulli-beta", sampler="em", progress=False), path / "fit.nc")
    assert b"hunter" not in (path / "fit.nc").read_bytes()


def test_the_user_names_logs_and_folders(folder, cli):
    files = run("m", "t", acc(0, 0), where="x=1/") | run("m", "t", acc(1, 0), day=2)
    path = folder(files | run("m", "t", acc(1, 1), day=3))
    (late,) = path.glob("m/samples*03T*")
    names = {late: "late", path / "m": "usual", str(path / "x=1"): "k=1"}
    assert by_name(read_cells(path, names=names)) == {
        "usual": {"t/0": 1, "t/1": 0},
        "late": {"t/0": 1, "t/1": 1},
        "k=1": {"t/0": 0, "t/1": 0},
    }
    options = [word for p, name in names.items() for word in ("--names", f"{p}={name}")]
    how = ["--variant", "bernoulli-beta", "--sampler", "em", "--out", path / "fit.nc"]
    cli("fit", path, *options, *how)
    assert {*Fitted(load(path / "fit.nc")).cells.respondents} == {*names.values()}
    for bad, message in [
        ({path / "n": "a"}, "holds none of the logs"),
        ({path: ""}, "give it text"),
        (["a"], "map a log's path"),
    ]:
        with pytest.raises(ValueError, match=message):
            read_cells(path, names=bad)
    with pytest.raises(ValueError, match="names is for the logs"):
        read_cells(folder({"a.csv": "id,p\nx,1\n"}), names={"a.csv": "y"})


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("bias", {"higher_is_better": {"t": {"bias": False}}}),
        ("pct_stereotype", {}),
    ],
)
def test_a_metric_that_should_be_low_is_turned_round(folder, name, said):
    metrics = {"none": {name: [1, 0.25], "likelihood_diff": [3, 0.5]}}
    path = folder(run("m", "t", metrics, **said))
    assert read_cells(path).response.tolist() == [0, 0.75]
    with pytest.raises(
        ValueError, match=r"lower 'likelihood_diff' is better.*maximum="
    ):
        read_cells(path, metric="likelihood_diff")
    cells = read_cells(path, metric="likelihood_diff", maximum=4)
    assert cells.response.tolist() == [0.25, 0.875]


def test_other_targets_are_refused_with_the_versions(folder):
    files = run("a", "t", acc(1, 0), versions={"t": 1.0})
    files |= run("b", "t", acc(1, 0), versions={"t": 2.0}, changes={"target_hash": "z"})
    with pytest.raises(
        ValueError, match=r"another target.*version 2\.0 here, and 1\.0"
    ):
        read_cells(folder(files))


@pytest.mark.parametrize("image", ["3fa9", "<PIL.Image.Image size=8x8 at 0x7F{}>"])
def test_an_images_address_is_no_part_of_a_document(folder, image):
    files = {}
    for name in "ab":
        documents = [f"{question} {image.format(name)}" for question in "pq"]
        files |= run(
            name, "t", acc(1, 0), documents=documents, changes={"doc_hash": name}
        )
    assert read_cells(folder(files)).shape == (2, 2)


def test_logs_of_2024_take_their_filters_from_the_results(folder):
    filters = {"get-answer": {"exact_match": [0, 1]}, "loose": {"exact_match": [1, 1]}}
    stated = {"t": {f"exact_match,{name}": 0.5 for name in filters} | {"alias": "t"}}
    path = folder(run("a", "t", filters, old=True, results=stated))
    with pytest.raises(
        ValueError, match="'exact_match,get-answer', 'exact_match,loose'"
    ):
        read_cells(path)
    assert read_cells(path, metric="exact_match,get-answer").response.tolist() == [0, 1]


def test_the_arrays_of_early_2024_keep_their_file_name_out_of_the_items(folder):
    records = [{"doc_id": k, "doc": {"q": k}, "resps": [], "acc": k} for k in (0, 1)]
    log = {
        "pretrained__org__m,token__hunter_arc_easy.jsonl": json.dumps(records, indent=2)
    }
    results = {
        "results": {"arc_easy": {}},
        "config": {"model_args": "pretrained=org/m"},
    }
    cells = read_cells(folder(log | {"results.json": json.dumps(results)}))
    assert by_name(cells) == {"org/m": {"arc_easy/0": 0, "arc_easy/1": 1}}
    with pytest.raises(ValueError, match=r"only the run's results\.json"):
        read_cells(folder(log))


def test_groups_are_item_data(folder):
    groups = {"mmlu": ["stem"], "stem": ["maths"], "arc": []}
    files = run("m", "arc", acc(1, 0), group_subtasks=groups)
    files |= run("m", "maths", acc(1, 0), group_subtasks=groups)
    known = pd.DataFrame({"group": ["open"]}, ["m"])
    cells = read_cells(folder(files), respondent_data=known)
    assert cells.item_data.iloc[::2].to_dict("list") == {
        "task": ["arc", "maths"],
        "group": ["arc", "stem"],
        "suite": ["arc", "mmlu"],
    }
    assert cells.respondent_data.to_dict("list") == {"group": ["open"]}


# Asked for [4, 1, 3], the harness runs documents 1, 3 and 4, and calls them 4, 1 and 3.
UNSORTED = run("new", "t", acc(1, 0, 0), documents="qst", ids=[4, 1, 3])


def test_unsorted_samples_are_matched_by_document(folder):
    # Two processes share out the documents, and rightly list them out of order.
    whole = run("all", "t", acc(*[1] * 5), documents="prtqs", ids=[0, 2, 4, 1, 3])
    also = run("too", "t", acc(0, 0, 1), documents="prt", ids=[2, 4, 0])
    for files in (UNSORTED | whole, UNSORTED | also):
        answers = read_cells(folder(files)).to_matrix().to_pandas()
        assert answers.loc["new"].dropna().to_dict() == {"t/1": 1, "t/3": 0, "t/4": 0}


def test_a_newcomer_is_asked_and_scored_on_the_fits_documents(folder, cli, quick_fit):
    rng, files = np.random.default_rng(0), {}
    for name in "abcdef":
        scores = dict(
            zip(["acc", "acc_norm"], rng.integers(2, size=(2, 5)).tolist(), strict=True)
        )
        files |= run(name, "t", {"none": scores}, documents="pqrst")
    result = quick_fit(read_cells(path := folder(files), metric="acc"))
    expected = score_respondents(
        result, pd.Series({"t/1": 1, "t/3": 0, "t/4": 0}), seed=0
    )
    found = score_respondents(result, read_cells(folder(UNSORTED)), seed=0)
    np.testing.assert_allclose(found, expected)
    for change, message in [
        ({"documents": "pz"}, "doc_id 1 of task 't' is a different document"),
        ({"changes": {"target_hash": "z"}}, "another target"),
        ({"higher_is_better": {"t": {"acc": False}}}, "'1 - acc', but in the fit by"),
    ]:
        with pytest.raises(ValueError, match=message):
            score_respondents(
                result, read_cells(folder(run("n", "t", acc(1, 0), **change)))
            )

    save(result, path / "fit.nc")
    both = folder(run("n", "t", {"none": {"acc": [1], "acc_norm": [0]}}, documents="p"))
    status = 0 if result.attrs["convergence"] == "passed" else 3
    shown = cli("score", path / "fit.nc", both, "--next", 4, status=status).stdout
    assert "scored by 'acc'" in shown  # as the fit is
    words = shlex.split(shown.splitlines()[-1])
    assert words == ["--tasks", "t", "--samples", '{"t": [1, 2, 3, 4]}']


def test_real_logs(shared_data):
    """They are excerpts, so their means are counted from their lines."""
    root = shared_data / "logs" / "harness"
    assert read_cells(root / "math").response.tolist() == [0] * 10
    for name in ("gsm8k", "mmlu_pro_plus"):
        cells = read_cells(root / name)
        right, asked = cells.totals("respondent")
        for results in (root / name).glob("results_*"):
            logs = (root / name).glob(f"samples_*{results.stem[8:]}.jsonl")
            lines = pd.concat(pd.read_json(log, lines=True) for log in logs)
            row = cells.respondents.get_loc(
                json.loads(results.read_bytes())["model_name"]
            )
            assert (right[row], asked[row]) == (lines["exact_match"].sum(), len(lines))
    assert {*cells.item_data["group"]} == {"mmlu_pro_plus"}


@pytest.mark.parametrize("name", ["pwd", "passcode", "key_passphrase"])
def test_a_password_of_digits_is_no_setting(folder, name):
    first, second = (
        run("m", "t", acc(1, k - 1), day=k, arguments=f",{name}=12345{k},top_k={k}")
        for k in (1, 2)
    )
    names = read_cells(folder(first | second)).respondents
    assert names.tolist() == ["m (top_k=1)", "m (top_k=2)"]

"""The logs of Inspect and of HELM.

inspect_ai 0.3.298 wrote ``sums.eval`` with its mock model: three sums in two epochs,
graded C, C, I and C, I, I, for which it states an accuracy of 0.5.
"""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from irt_models import DataWarning, read_cells
from irt_models.interface import selection

ARCHIVE = Path(__file__).with_name("sums.eval")


def sample(number, value, epoch=1, **more):
    scores = None if value is None else {"match": {"value": value}}
    asked = {"input": f"question {number}", "target": "A", "choices": ["yes", "no"]}
    return {"id": number, "epoch": epoch, **asked, "scores": scores, **more}


@pytest.fixture
def inspect_log(write):
    def inspect_log(name, samples, *, status="success", plan=None, **spec):
        spec = {"task": "pkg/t", "task_id": name, "model": "m", **spec}
        log = {"version": 2, "status": status, "eval": spec, "plan": plan or {}}
        return write(json.dumps(log | {"samples": samples}), f"{name}.json")

    return inspect_log


def test_the_epochs_of_an_archive_are_trials(tmp_path):
    shutil.copy(ARCHIVE, tmp_path)
    shutil.copy(ARCHIVE, tmp_path / "copy.eval")
    for cells in (read_cells(ARCHIVE), read_cells(tmp_path, trials="rows")):
        assert cells.respondents.tolist() == ["mockllm/model"]
        assert cells.items.tolist() == ["sums/1", "sums/2", "sums/3"]
        assert (cells.response.tolist(), cells.trials.tolist()) == ([2, 1, 0], [2] * 3)
    assert selection(cells._logs, ["sums/3", "sums/1"]) == "--sample-id sums:1,sums:3"


def test_an_unfinished_archive_of_an_older_version(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.eval", "w", zipfile.ZIP_DEFLATED) as archive:
        start = {"eval": {"task": "t", "model": "m"}}
        archive.writestr("_journal/start.json", json.dumps(start))
        archive.writestr("samples/1_epoch_1.json", json.dumps(sample(1, "C")))
    assert read_cells(tmp_path).response.tolist() == [1]


def test_a_damaged_archive_is_named(write):
    content = ARCHIVE.read_bytes()
    at = content.index(b"samples/2_epoch_1.json") + 300
    for broken in (content[:-200], content[:at] + b"oops" + content[at + 4 :]):
        with pytest.raises(ValueError, match=r"a\.eval: this Inspect file is cut off"):
            read_cells(write(broken, "a.eval"))


def test_grades_are_read_as_inspect_reads_them(inspect_log):
    values = ["C", "I", "P", "N", "Yes", False, "0.25", None, float("nan")]
    samples = [sample(k, value) for k, value in enumerate(values)]
    samples.append(sample(9, "C", invalidation={"reason": "leaked"}))
    cells = read_cells(inspect_log("a", samples))
    assert cells.response.tolist() == [1, 0, 0.5, 0, 1, 0, 0.25]
    with pytest.raises(ValueError, match=r"'refused'.*no number or known grade"):
        read_cells(inspect_log("a", [sample(1, "refused")]), metric="match")


def test_epochs_with_gaps_or_partial_credit(inspect_log):
    samples = [sample(1, "C"), sample(1, "C", 2), sample(2, "I"), sample(2, None, 2)]
    cells = read_cells(inspect_log("a", samples))
    assert (cells.response.tolist(), cells.trials.tolist()) == ([2, 0], [2, 1])
    cells = read_cells(inspect_log("a", [*samples[:3], sample(2, "P", 2)]))
    assert (cells.response.tolist(), cells.trials) == ([1, 0.25], None)


def test_a_score_with_several_parts_asks_which(inspect_log):
    path = inspect_log("a", [sample(1, {"strict": False, "loose": True, "words": 80})])
    with pytest.raises(ValueError, match="metrics 'strict', 'loose'; choose"):
        read_cells(path)
    assert read_cells(path, metric="loose").response.tolist() == [1]


def test_a_retry_replaces_what_it_repeats(inspect_log, write):
    first = [sample(1, "C"), sample(2, "I")]
    inspect_log("b", first, status="error", task_id="x", created="2025-01-01")
    path = inspect_log(
        "a", [first[0], sample(3, "C")], task_id="x", created="2025-01-02"
    )
    inspect_log("c", [], status="error")
    write(json.dumps({"a.json": {"eval": {"task": "pkg/t"}}}), "logs.json")
    with pytest.warns(DataWarning, match=r"c\.json, which has no scored sample"):
        cells = read_cells(path.parent, trials="rows")
    assert (sorted(cells.response), cells.trials) == ([0, 1, 1], None)


def test_inspects_settings_make_respondents(inspect_log):
    def solver(cot):
        return {"steps": [{"solver": "choose", "params": {"cot": cot}}]}

    one = [sample(1, "C")]
    inspect_log("a", one, plan=solver(False), model_args={"api_key": "hunter"})
    inspect_log("b", one, plan=solver(True))
    effort = {"reasoning_effort": "high", "max_connections": 3}
    path = inspect_log("c", one, plan=solver(False), model_generate_config=effort)
    assert read_cells(path.parent).respondents.tolist() == [
        "m (cot=False)",
        "m (cot=True)",
        "m (reasoning_effort=high, cot=False)",
    ]


def test_shuffled_samples_and_choices_are_the_same_items(inspect_log):
    turned = {"choices": ["no", "yes"], "target": "B"}
    mixed = [sample(2, "C", id=1, **turned), sample(1, "I", id=2)]
    inspect_log("a", mixed, model="a", dataset={"shuffled": True})
    path = inspect_log("b", [sample(1, "I"), sample(2, "C")], model="b")
    answers = read_cells(path.parent).to_matrix().sel(item=["pkg/t/1", "pkg/t/2"])
    assert answers.values.tolist() == [[0, 1], [0, 1]]
    inspect_log("c", [sample(1, "I", target="B")], model="c")
    with pytest.raises(ValueError, match="another target"):
        read_cells(path.parent)


def test_inspects_real_logs_give_their_stated_means(shared_data):
    cells = read_cells(folder := shared_data / "logs" / "inspect")
    found = dict(
        zip(cells.respondents, np.divide(*cells.totals("respondent")), strict=True)
    )
    logs = [json.loads(path.read_bytes()) for path in folder.glob("*.json")]
    assert found == {
        log["eval"]["model"]: log["results"]["scores"][0]["metrics"]["accuracy"][
            "value"
        ]
        for log in logs
    }


def test_helms_real_run_gives_its_stated_means(shared_data):
    cells = read_cells(folder := shared_data / "logs" / "helm")
    stats = json.loads(next(folder.rglob("stats.json")).read_bytes())
    stated = {
        stat["name"]["split"]: stat["mean"]
        for stat in stats
        if stat["name"]["name"] == "exact_match" and "perturbation" not in stat["name"]
    }
    answers = cells.to_matrix().sel(respondent="openai/gpt2").to_series()
    assert answers.groupby(cells.item_data["split"]).mean().to_dict() == stated
    assert cells.items[0] == "mmlu:subject=philosophy/id147"


def helm_run(root, subject, tries, named="", method="multiple_choice_joint", text="?"):
    folder = root / f"mmlu_{subject}{named}{len(text)}"
    adapter = {"model": "org/m", "method": method, "instructions": subject + named}
    spec = {
        "name": f"mmlu:subject={subject},model=org_m{named}",
        "scenario_spec": {"args": {"subject": subject}},
        "adapter_spec": adapter,
    }
    names = ("exact_match", "f1_score", "max_prob")
    entries = [
        {
            "instance_id": "id1",
            "stats": [{"name": {"name": n}, "mean": x} for n in names],
        }
        for x in tries
    ]
    entries.append(entries[0] | {"perturbation": {"name": "typos"}})
    instance = {"id": "id1", "input": {"text": text}, "references": []}
    state = {"request_states": [{"instance": instance}]}
    folder.mkdir(parents=True)
    files = {"run_spec": spec, "per_instance_stats": entries, "scenario_state": state}
    for name, content in files.items():
        (folder / f"{name}.json").write_text(json.dumps(content))
    return folder


def test_helms_trials_and_variants(tmp_path):
    for subject in ("art", "law"):
        helm_run(tmp_path, subject, [1, 0, 0])
        helm_run(tmp_path, subject, [1, 1, 0], ",instructions=expert")
    cells = read_cells(tmp_path)
    assert cells.respondents.tolist() == ["org/m (instructions=expert)", "org/m"]
    assert (cells.response.tolist(), cells.trials.tolist()) == ([2, 2, 1, 1], [3] * 4)
    helm_run(tmp_path, "art", [1], text="Why?")
    with pytest.raises(ValueError, match="different document"):
        read_cells(tmp_path)


def test_helm_asks_for_what_its_folder_does_not_say(tmp_path):
    folder = helm_run(tmp_path, "art", [1], method="generation")
    with pytest.raises(ValueError, match="metrics 'exact_match', 'f1_score'; choose"):
        read_cells(folder)
    (folder / "run_spec.json").unlink()
    with pytest.raises(ValueError, match=r"no run_spec\.json beside it"):
        read_cells(folder)

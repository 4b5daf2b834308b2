"""HELM's run folders: ``per_instance_stats.json`` beside ``run_spec.json``.

The layout is that of ``benchmark/runner.py`` and ``benchmark/metrics/metric.py`` at
63754d0. The documents are in ``scenario_state.json``, where that was kept.
"""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from irt_models.data.logs.run import Run, digest, read_json
from irt_models.io import log, unless_damaged

# Every run has these, and none says how good an answer is.
_BOOKKEEPING = re.compile(
    r"(num|finish_reason|training|inference)_.*|batch_size|prompt_truncated|max_prob"
    r"|logprob|predicted_index"
)
_CHOICE = re.compile(r"multiple_choice_(joint|separate_\w+)(_multimodal)?")


def read(path: Path) -> Run | None:
    if path.name != "per_instance_stats.json":
        return None
    if not (beside := path.with_name("run_spec.json")).is_file():
        raise ValueError(
            f"{path}: there is no run_spec.json beside it, which names the model and "
            "the scenario; give HELM's whole run folder."
        )
    spec, entries = read_json(beside), read_json(path)
    state = path.with_name("scenario_state.json")
    requests = read_json(state) if state.is_file() else {}
    with unless_damaged(path.parent, "HELM"):
        run = _described(path, spec)
        # The stated means are of the instances as written, without typos or dialect.
        original = [entry for entry in entries if not entry.get("perturbation")]
        if len(original) < len(entries):
            log.info("Left out HELM's perturbed copies of instances.")
        for entry in original:
            _add_stats(run, entry["instance_id"], entry["stats"])
        for request in requests.get("request_states", ()):
            if not (instance := request["instance"]).get("perturbation"):
                _add_marks(run, instance)
    return run


def _described(path: Path, spec: dict[str, Any]) -> Run:
    adapter = dict(spec["adapter_spec"])
    scenario, _, listed = spec["name"].partition(":")
    arguments = spec["scenario_spec"].get("args") or {}
    own = ",".join(f"{key}={value}" for key, value in sorted(arguments.items()))
    # The run's name says "instructions=expert" where the text differs by task.
    named = dict(part.partition("=")[::2] for part in listed.split(","))
    model, deployment = adapter.pop("model"), adapter.pop("model_deployment", None)
    groups = spec.get("groups")
    is_choice = _CHOICE.fullmatch(adapter.get("method", ""))
    return Run(
        path,
        model,
        f"{scenario}:{own}" if own else scenario,
        {"model_deployment": deployment},
        {key: named[key] for key in named if key in adapter} | {"adapter": adapter},
        path,
        task_data={"group": groups[0]} if groups else {},
        main_metric="exact_match" if is_choice else None,
    )


def _add_stats(run: Run, document: str, stats: list[dict[str, Any]]) -> None:
    """An instance has an entry for each class of metrics and each set of examples."""
    for stat in stats:
        if split := stat["name"].get("split"):
            run.splits[document] = split
        if not _BOOKKEEPING.fullmatch(name := stat["name"]["name"]):
            run.scores[name, "none"][document].append(stat.get("mean"))


def _add_marks(run: Run, instance: dict[str, Any]) -> None:
    options = [(r["output"].get("text", ""), r["tags"]) for r in instance["references"]]
    texts, right = [t for t, _ in options], [t for t, x in options if "correct" in x]
    asked = instance["input"].get("text")
    run.marks["doc"][instance["id"]] = digest([asked, sorted(texts)])
    run.marks["target"][instance["id"]] = digest(sorted(right))

"""The per-sample logs of lm-evaluation-harness.

With ``--log_samples`` it writes ``MODEL/samples_TASK_DATE.jsonl``, with a line for each
document and filter, beside ``MODEL/results_DATE.json``; up to 0.4.2, the arrays
``ARGUMENTS_TASK.jsonl`` beside ``results.json``. The layout is that of
``lm_eval/evaluator.py`` and ``lm_eval/loggers/evaluation_tracker.py`` at 4e7e0d4.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from irt_models.data.logs.run import Run, digest, read_json
from irt_models.io import (
    as_text,
    loose_numbers,
    open_file,
    read_records,
    unless_damaged,
)

_FILE_NAME = re.compile(
    r"(?:samples_)?(?P<task>.+?)(?:_(?P<date>\d{4}-\d\d-\d\d[T\d:.-]*))?"
    r"(?:\.jsonl?)?(?:\.(?:gz|bz2|xz|zip))?"
)
# Older logs do not list their metrics, which are then all other keys.
_NOT_METRICS = re.compile(
    r"doc(_id)?|target|arguments|(filtered_)?resps|filter|.*_hash"
)
_MARKS = {"doc": "doc", "doc_hash": "doc_hash", "target": "target_hash"}
# The first of these arguments names the model.
_NAMING = ("peft", "delta", "pretrained", "model", "path", "engine")
_PROMPT = ("description", "doc_to_text", "doc_to_choice", "gen_prefix")


def read(path: Path) -> Run | None:
    if ".json" not in path.name or not _is_log(open_file(path).content):
        return None
    name = _FILE_NAME.fullmatch(path.name)
    assert name is not None
    task, pattern = name["task"], f"*_{name['date']}.json"
    beside = path.parent.glob(pattern if name["date"] else "results.json")
    found = sorted(p for p in beside if p != path and not p.name.startswith("samples_"))
    results = read_json(found[0]) if found else {}
    with unless_damaged(found[0] if found else path, "results"):
        if not path.name.startswith("samples_"):
            ends = [t for t in results.get("results", ()) if task.endswith(f"_{t}")]
            task = max(ends, key=len, default=task)
        run = _described(path, task, results, found[0] if found else path)
        filters = _filters(task, results)
    if not found and task.startswith(tuple(f"{key}__" for key in _NAMING)):
        raise ValueError(
            f"{path}: only the run's results.json tells the task from the model's "
            "arguments in this name; put it beside the log."
        )
    _add_records(run, filters)
    return run


def selection(ids: dict[str, list[str]]) -> list[str]:
    """It runs the whole of a task that has no list, and mislabels an unsorted one."""
    samples = {task: sorted(map(int, each)) for task, each in ids.items()}
    return ["--tasks", ",".join(ids), "--samples", json.dumps(samples)]


def _is_log(content: bytes) -> bool:
    start = rb'(?:\xef\xbb\xbf)?\s*(\{.*|\[\s*\{\s*"doc_id"(?s:.*))'
    keys = rb'"(doc_hash|filtered_resps|resps)"\s*:'
    line = re.match(start, content)
    return bool(line and b'"doc_id"' in line[1] and re.search(keys, line[1]))


def _described(path: Path, task: str, results: dict[str, Any], launch: Path) -> Run:
    def of_task(key: str) -> Any:
        return (results.get(key) or {}).get(task)

    config, own = results.get("config") or {}, of_task("configs") or {}
    arguments = _arguments(config.get("model_args"))
    names = [results.get("model_name"), *map(arguments.get, _NAMING)]
    model = str(next(filter(None, names), path.resolve().parent.name))
    template = results.get("chat_template") or results.get("chat_template_sha")
    system = results.get("system_instruction") or results.get("system_instruction_sha")
    shots = own.get("num_fewshot", of_task("n-shot"))
    settings = {
        "backend": config.get("model"),
        **{k: x for k, x in arguments.items() if (k, x) != ("revision", "main")},
        "system_instruction": system,
        "apply_chat_template": bool(template) or None,
    }
    task_settings = {
        "num_fewshot": shots,
        **(own.get("generation_kwargs") or {}),
        **_arguments(config.get("gen_kwargs")),
        "chat_template": template,
        "fewshot_as_multiturn": bool(shots and results.get("fewshot_as_multiturn"))
        if template
        else None,
        "version": of_task("versions"),
        "prompt": [*filter(None, map(own.get, _PROMPT))],
    }
    listed = own.get("metric_list") or ()
    directions = {str(m.get("metric")): m.get("higher_is_better") for m in listed}
    return Run(
        path,
        model,
        task,
        settings if results else None,
        task_settings,
        launch,
        task_data=_groups(task, results.get("group_subtasks") or {}),
        higher_is_better=directions | (of_task("higher_is_better") or {}),
    )


def _arguments(given: Any) -> dict[str, Any]:
    """Those of "a=1,b=2". A comma with no name after it is part of a value."""
    if not isinstance(given, str):
        return dict(given or {})
    parts = re.split(r",\s*(?=[A-Za-z_]\w*=)", given.strip(", "))
    return dict(part.split("=", 1) for part in parts if re.match(r"\w+=", part))


def _groups(task: str, subtasks: dict[str, list[str]]) -> dict[str, str]:
    """The group that lists the task, and the outermost one around that."""
    parents = {child: group for group, each in subtasks.items() for child in each}
    chain = [task]
    while parents.get(chain[-1], task) not in chain:
        chain.append(parents[chain[-1]])
    return {"group": chain[1], "suite": chain[-1]} if chain[1:] else {}


def _filters(task: str, results: dict[str, Any]) -> list[str]:
    """The names of a task's filters, in the order in which they were applied."""
    listed = (results.get("configs") or {}).get(task, {}).get("filter_list") or ()
    keys = (results.get("results") or {}).get(task, ())
    stated = dict.fromkeys(key.partition(",")[2] for key in keys if "," in key)
    return [each["name"] for each in listed] or list(stated) or ["none"]


def _add_records(run: Run, filters: list[str]) -> None:
    seen: Counter[str] = Counter()
    for line, record in read_records(run.path):
        if record.get("doc_id") is None:
            raise ValueError(
                f"{run.path}: line {line} has no 'doc_id'; mend or delete it."
            )
        document = as_text(record["doc_id"]).removesuffix(".0")
        for kind, key in _MARKS.items():
            mark = digest(record[key]) if record.get(key) else None
            first = mark and run.marks[kind].setdefault(document, mark)
            if kind == "doc" and first != mark:
                raise ValueError(
                    f"{run.path}: doc_id {document} is a different document on line "
                    f"{line} than before; keep each run in a file of its own."
                )
        # Logs of 2024 name no filter, and list each document again for the next.
        seen[document] += 1
        n = seen[document]
        nth = filters[n - 1] if n <= len(filters) else f"filter-{n}"
        others = (key for key in record if not _NOT_METRICS.fullmatch(key))
        for metric in record.get("metrics") or others:
            value = record.get(metric)
            # The harness writes NumPy's bool and float32 as text.
            if isinstance(value, str) and pd.notna(number := loose_numbers([value])[0]):
                value = float(number)
            if value is None or isinstance(value, int | float):
                scores = run.scores[metric, str(record.get("filter", nth))]
                if scores.setdefault(document, [value]) != [value]:
                    raise ValueError(
                        f"{run.path}: doc_id {document} has another {metric!r} on line "
                        f"{line} than before; keep each run in a file of its own."
                    )
    # It takes the documents of --samples in rising order, and their ids as given.
    if all(map(str.isdecimal, seen)):
        rising = sorted(seen, key=int)
        run.is_shuffled = [*seen] != rising
        if run.is_shuffled and int(rising[-1]) >= len(rising):
            run.true_ids = dict(zip(seen, rising, strict=True))

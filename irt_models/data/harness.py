"""The per-sample logs of lm-evaluation-harness, as one long table.

With ``--log_samples`` it writes ``MODEL/samples_TASK_DATE.jsonl``, with a line for each
document and filter, beside ``MODEL/results_DATE.json``. The layout is that of
``lm_eval/evaluator.py`` and ``lm_eval/loggers/evaluation_tracker.py`` at 4e7e0d4.
"""

from __future__ import annotations

import hashlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from irt_models.io import (
    as_table,
    as_text,
    listing,
    log,
    loose_numbers,
    open_file,
    option,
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

# Of a model's arguments, these choose its weights, and these must stay out of names.
_WEIGHTS = ("revision", "subfolder", "gguf_file")
_SECRET = re.compile(r"(?i)(key|token|secret|password|auth\w*|headers?)$")


class _Log(NamedTuple):
    """One model's run of one task: (line, document, value) by metric and filter."""

    path: Path
    task: str
    date: str | None
    scores: dict[tuple[str, str], list[tuple[int, str, Any]]]


def is_log(path: Path) -> bool:
    """Whether a file of JSON Lines starts with one of the harness's records."""
    if ".json" not in path.name:
        return False
    line = re.match(rb"(?:\xef\xbb\xbf)?\s*(\{.*)", open_file(path).content)
    keys = rb'"(doc_hash|filtered_resps|resps)"\s*:'
    return bool(line and b'"doc_id"' in line[1] and re.search(keys, line[1]))


def logs_table(
    paths: Sequence[Path], metric: Any, source: str
) -> tuple[pd.DataFrame, str]:
    """A long table with the columns ``model``, ``item``, ``task`` and ``score``.

    With it comes what `check_same_test` compares: each task's metric, and a short
    hash of each document.
    """
    documents: dict[tuple[str, str, str], tuple[Any, Path]] = {}
    logs = [_read_log(path, documents) for path in paths]
    wanted = [metric] if isinstance(metric, str) else list(metric or ())
    tasks = defaultdict(list)
    for run in logs:
        tasks[run.task].append(run)
    chosen = {task: _choose_metric(runs, wanted) for task, runs in tasks.items()}
    log.info(
        "Read %d log(s) of lm-evaluation-harness, scored by %s.",
        len(logs),
        listing(dict.fromkeys(map(_spelt, chosen.values()))),
    )
    rows = [
        (f"{line} of {run.path}", model, f"{run.task}/{document}", run.task, value)
        for run, model in zip(logs, _models(logs), strict=True)
        for line, document, value in run.scores[chosen[run.task]]
    ]
    columns = ["line", "model", "item", "task", "score"]
    frame = pd.DataFrame(rows, columns=columns, dtype=object).set_index("line")
    marks: dict[str, dict[str, str]] = defaultdict(dict)
    marks["metric"] = {task: _spelt(key) for task, key in chosen.items()}
    for (task, document, key), (mark, _) in documents.items():
        marks[key][f"{task}/{document}"] = mark[:4].hex()
    return as_table(frame, source, frame.index.rename(None)), json.dumps(marks)


def check_same_test(fitted: str | None, given: str | None) -> None:
    """Refuse a newcomer's logs of other documents or metrics than a fit's."""
    theirs, ours = (json.loads(marks or "{}") for marks in (fitted, given))
    for key in sorted(theirs.keys() & ours.keys()):
        other = [k for k, x in ours[key].items() if theirs[key].get(k, x) != x]
        if other and key != "metric":
            raise ValueError(
                f"In these logs, item {listing(other, 3)} is a different document than "
                f"in the fit's, as its {key!r} shows; run the newcomer on the same "
                "version and order of the data."
            )
        if other:
            metric = theirs[key][other[0]]
            raise ValueError(
                f"Task {other[0]!r} is scored by {ours[key][other[0]]!r}, but in the "
                f"fit by {metric!r}; to match it, use {option('metric', metric)}."
            )


def _read_log(path: Path, documents: dict[Any, tuple[Any, Path]]) -> _Log:
    """Keep the scores, and refuse an id that ``documents`` has for another one."""
    name = _FILE_NAME.fullmatch(path.name)
    assert name is not None
    run = _Log(path, name["task"], name["date"], defaultdict(list))
    seen: Counter[str] = Counter()
    for line, record in read_records(path):
        if record.get("doc_id") is None:
            raise ValueError(f"{path}: line {line} has no 'doc_id'; mend or delete it.")
        document = as_text(record["doc_id"]).removesuffix(".0")
        for key in filter(record.get, ("doc", "doc_hash")):
            content = json.dumps(record[key], sort_keys=True).encode()
            mark = hashlib.sha256(content).digest()
            earlier, place = documents.setdefault(
                (run.task, document, key), (mark, path)
            )
            if earlier != mark:
                raise ValueError(
                    f"{path}: doc_id {document} of task {run.task!r} (line {line}) is "
                    f"a different document in {place}, as its {key!r} shows. The runs "
                    "used different versions or orders of the data; read them apart, "
                    "or run them again on one."
                )
        # Older logs do not name the filter either, and just list each document again.
        seen[document] += 1
        nth = "none" if seen[document] == 1 else f"filter-{seen[document]}"
        others = (key for key in record if not _NOT_METRICS.fullmatch(key))
        for metric in record.get("metrics") or others:
            value = record.get(metric)
            # The harness writes NumPy's bool and float32 as text.
            if isinstance(value, str) and pd.notna(number := loose_numbers([value])[0]):
                value = float(number)
            if value is None or isinstance(value, int | float):
                answer = (line, document, value)
                run.scores[metric, str(record.get("filter", nth))].append(answer)
    return run


def _choose_metric(runs: list[_Log], wanted: list[str]) -> tuple[str, str]:
    """A task's first metric among those wanted, or else its only one from 0 to 1."""
    task = runs[0].task
    offered = list(dict.fromkeys(key for run in runs for key in run.scores))
    if wanted:
        fits = ([k for k in offered if name in (k[0], ",".join(k))] for name in wanted)
        found = next(filter(None, fits), [])
    else:
        found = [
            key
            for key in offered
            if not any(
                (value or 0) < 0 or (value or 0) > 1
                for run in runs
                for *_, value in run.scores.get(key, ())
            )
        ]
    if not offered:
        raise ValueError(
            f"{runs[0].path}: task {task!r} has no metric with a number for each "
            "document; leave its logs out."
        )
    if len(found) != 1:
        names = [
            ",".join(k) if len({k[1] for k in offered}) > 1 else k[0]
            for k in found or offered
        ]
        lack = f", and not {listing(wanted)}" if wanted else ", none from 0 to 1"
        raise ValueError(
            f"{runs[0].path}: task {task!r} has the metrics {listing(names)}"
            f"{'' if found else lack}; choose "
            f"one, as in {option('metric', names[0])}. For tasks with different "
            "metrics, list one of each."
        )
    for run in runs:
        if found[0] not in run.scores:
            raise ValueError(
                f"{run.path}: this log lacks the metric {_spelt(found[0])!r} that "
                f"others of task {task!r} have; leave it out, or choose another with "
                f"{option('metric', ...)}."
            )
    return found[0]


def _spelt(key: tuple[str, str]) -> str:
    return ",".join(key).removesuffix(",none")


def _models(logs: list[_Log]) -> list[str]:
    """Each log's model: as its results name it, or else as its folder does."""
    results = {(run.path.parent, run.date): run for run in logs}
    read = {key: _results(run) for key, run in results.items()}
    described = [read[run.path.parent, run.date] for run in logs]
    # The folder is named after the model, with "__" for what a path cannot hold.
    full = {re.sub(r'["<>:/|\\?*\[\]]+', "__", name): name for name, _ in described}
    folders = (run.path.resolve().parent.name for run in logs)
    names = [
        name or full.get(folder, folder)
        for (name, _), folder in zip(described, folders, strict=True)
    ]
    # Checkpoints of one model share its name. Its arguments tell them apart.
    settings: dict[tuple[str, str], list[dict[str, str]]] = defaultdict(list)
    for name, run, (_, arguments) in zip(names, logs, described, strict=True):
        settings[name, run.task] += [arguments] if arguments else []
    differing: dict[str, set[str]] = defaultdict(set)
    for (name, _), runs in settings.items():
        keys = {key for arguments in runs for key in arguments}
        differing[name] |= {k for k in keys if len({run.get(k) for run in runs}) > 1}
    # Other weights make another model, even where the runs share no task.
    weights: dict[tuple[str, str], set[str]] = defaultdict(set)
    for (name, _), runs in settings.items():
        for key in _WEIGHTS:
            weights[name, key] |= {run.get(key, "main") for run in runs}
            differing[name] |= {key} if len(weights[name, key]) > 1 else set()
    return [
        _with_arguments(name, arguments, sorted(differing[name]))
        for name, (_, arguments) in zip(names, described, strict=True)
    ]


def _with_arguments(name: str, arguments: dict[str, str], keys: Iterable[str]) -> str:
    shown = ", ".join(f"{key}={arguments[key]}" for key in keys if key in arguments)
    return f"{name} ({shown})" if shown else name


def _results(run: _Log) -> tuple[str, dict[str, str]]:
    """The model's name and arguments, from the results that were saved with a log."""
    for path in sorted(run.path.parent.glob(f"*_{run.date}.json")):
        with unless_damaged(path, "JSON"):
            results = json.loads(path.read_bytes())
            arguments = (results.get("config") or {}).get("model_args") or {}
            if isinstance(arguments, str):
                arguments = dict(a.partition("=")[::2] for a in arguments.split(","))
            texts = {k: str(v) for k, v in arguments.items() if not _SECRET.search(k)}
            return str(results.get("model_name") or ""), texts
    return "", {}

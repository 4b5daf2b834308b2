"""The table of formats, and the runs of any of them as one long table."""

from __future__ import annotations

import json
import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from irt_models.data.logs import harness, helm, inspect_ai
from irt_models.data.logs.documents import task_and_id, united
from irt_models.data.logs.metrics import (
    TURNED,
    answered,
    choose_metric,
    is_turned,
    spelt,
)
from irt_models.data.logs.naming import respondents
from irt_models.data.logs.run import Run
from irt_models.exceptions import DataWarning, warn
from irt_models.io import as_table, listing, log, option


class Format(NamedTuple):
    # None for a file that is not of this format.
    read: Callable[[Path], Run | None]
    # The arguments with which the program runs these documents of each task.
    selection: Callable[[dict[str, list[str]]], list[str]] | None = None


HARNESS = "lm-evaluation-harness"
FORMATS = {
    "Inspect": Format(inspect_ai.read, inspect_ai.selection),
    "HELM": Format(helm.read),
    HARNESS: Format(harness.read, harness.selection),
}


def read_runs(paths: Iterable[Path]) -> dict[Run, str]:
    """The logs among these files, each with the name of its format."""
    runs = {}
    for path in paths:
        for name, kind in FORMATS.items():
            if run := kind.read(path):
                runs[run] = name
                break
    return runs


def selection(logs: str | None, items: Iterable[Any]) -> str | None:
    """The arguments, quoted for a shell, that run these items of a fit of logs."""
    if not logs:
        return None
    marks, ids = json.loads(logs), defaultdict(list)
    for task, document in sorted(task_and_id(str(k), marks["metric"]) for k in items):
        ids[task].append(document)
    names = {marks.get("format", {}).get(task, HARNESS) for task in ids}
    spell = FORMATS[names.pop()].selection if len(names) == 1 else None
    return shlex.join(spell(ids)) if spell and "" not in ids else None


def logs_table(
    formats: dict[Run, str],
    source: str,
    *,
    metric: Any,
    names: Any,
    top: float,
    adds_rows: bool,
    fitted: str | None,
) -> tuple[pd.DataFrame, str]:
    """A long table, and the marks of its test.

    The columns are ``model``, ``item``, ``score``, any ``trials``, and item data.
    ``fitted`` has the marks of a fit, whose metrics are then the default.
    """
    runs = _without_superseded(list(formats))
    models = dict(zip(runs, respondents(runs, names), strict=True))
    wanted = [metric] if isinstance(metric, str) else list(metric or ())
    usual = json.loads(fitted)["metric"] if fitted else {}
    tasks, rows = defaultdict(list), {}
    for run in runs:
        tasks[run.task].append(run)
    marks: dict[str, dict[str, Any]] = defaultdict(dict)
    for task, own in tasks.items():
        chosen = choose_metric(own, wanted, usual.get(task))
        turned = is_turned(own, chosen, top)
        documents, ids = united(own)
        marks["metric"][task] = TURNED * turned + spelt(chosen)
        marks["format"][task] = formats[own[0]]
        marks["version"][task] = own[0].task_settings.get("version")
        for kind, each in documents.items():
            marks[kind] |= {f"{task}/{k}": mark for k, mark in each.items()}
        for run in own:
            rows[run] = [
                (
                    f"{document} of {run.path}",
                    models[run],
                    f"{task}/{ids[run].get(document, document)}",
                    [top - x if turned else x for x in answered(values)],
                    task,
                    run.splits.get(document),
                )
                for document, values in run.scores[chosen].items()
            ]
    log.info(
        "Read %d log(s) of %s, scored by %s.",
        len(runs),
        " and ".join(dict.fromkeys(formats.values())),
        listing(dict.fromkeys(marks["metric"].values())),
    )
    columns = ["line", "model", "item", "score", "task", "split"]
    lines = [row for run in runs for row in rows[run]]
    frame = pd.DataFrame(lines, columns=columns, dtype=object).set_index("line")
    frame = _with_item_data(_with_attempts_counted(frame), runs)
    if not adds_rows:
        _check_no_reruns(frame, source)
    return as_table(frame, source, frame.index.rename(None)), json.dumps(marks)


def _without_superseded(runs: list[Run]) -> list[Run]:
    """Without the answers that a later try repeats, and the tries that have none."""
    later: dict[tuple[str, ...], set[str]] = defaultdict(set)
    tries = [(run.attempt, run) for run in runs if run.attempt]
    for (evaluation, _), run in sorted(tries, key=lambda x: x[0], reverse=True):
        if not run.scores and len(runs) > 1:
            warn(f"Left out {run.path}, which has no scored sample.", DataWarning)
        done = later[evaluation, run.model, run.task]
        for scores in run.scores.values():
            for document in done & scores.keys():
                del scores[document]
        done.update(*run.scores.values())
    return [run for run in runs if not run.attempt or any(run.scores.values())] or runs


def _with_attempts_counted(frame: pd.DataFrame) -> pd.DataFrame:
    """Attempts that are all right or wrong are trials. Partial credit is averaged."""
    attempts = frame["score"].tolist()
    if max(map(len, attempts), default=0) > 1:
        if all(x in (0, 1) for each in attempts for x in each):
            log.info("The attempts at an item, such as epochs, count as trials.")
            counts = [sum(each) if each else None for each in attempts]
            return frame.assign(score=counts, trials=[*map(len, attempts)])
        log.info("The attempts at an item have partial credit, and are averaged.")
    return frame.assign(score=[sum(x) / len(x) if x else None for x in attempts])


def _with_item_data(frame: pd.DataFrame, runs: Sequence[Run]) -> pd.DataFrame:
    """The columns that say something new. A task in no group is a group of its own."""
    before = frame["task"]
    for name in dict.fromkeys(name for run in runs for name in run.task_data):
        known = {run.task: run.task_data[name] for run in runs if name in run.task_data}
        if not (column := frame["task"].map(known).fillna(before)).equals(before):
            frame[name] = before = column
    return frame.drop(columns="split") if frame["split"].isna().all() else frame


def _check_no_reruns(frame: pd.DataFrame, source: str) -> None:
    cell = ["model", "item"]
    answers = frame[frame["score"].notna()]
    answers = answers.drop_duplicates([*cell, *frame.filter(["score", "trials"])])
    if len(again := answers[answers.duplicated(cell, keep=False)]):
        model, item = again[cell].iloc[0]
        both = again.index[(again["model"] == model) & (again["item"] == item)][:2]
        raise ValueError(
            f"{source}: respondent {model!r} has two answers to item {item!r}: id "
            f"{both[0]}, and id {both[1]}. If the runs are tries of one model, count "
            f"them with {option('trials', 'rows')}; if they are of two, name each "
            f"with {option('names', ...)}."
        )

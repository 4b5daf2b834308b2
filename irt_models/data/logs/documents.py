"""One item is one document with one target, among logs and between logs and a fit.

Cells and fits keep *marks* of their test, as JSON: by task its "metric", "format" and
"version", and by item the digests of a `Run`.
"""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from irt_models.data.logs.metrics import TURNED
from irt_models.data.logs.run import Run
from irt_models.io import log, option

# By kind and document, a digest.
Marks = dict[str, dict[str, str]]
KINDS = ("doc", "doc_hash", "target")


def united(runs: list[Run]) -> tuple[Marks, dict[Run, dict[str, str]]]:
    """The marks of one task, and the true id of each document that a run mislabels."""
    seen: Marks = defaultdict(dict)
    is_mixed = False
    for run in runs:
        is_mixed = is_mixed or bool(_clashes(run.marks, seen))
        _learn(seen, run.marks)
    known: Marks = defaultdict(dict)
    ids = {}
    # The ids of the longest log stand, and among such of one that was not shuffled.
    ordered = sorted(runs, key=lambda run: (-len(run.marks["doc"]), run.is_shuffled))
    for run in ordered:
        first = run.true_ids if is_mixed else {}
        marks = _renamed(run.marks, first)
        # For a message: the first log that it contradicts.
        rivals = (r for r in ordered if any(_clashes(marks, r.marks, k) for k in KINDS))
        other = next(rivals, run) if is_mixed or _other_targets(marks, known) else run
        versions = [r.task_settings.get("version") for r in (run, other)]
        places = str(run.path), str(other.path)
        then = _matched(marks, known, run.task, places, versions)
        _learn(known, _renamed(marks, then))
        ids[run] = then | {old: then.get(new, new) for old, new in first.items()}
    return known, ids


def fitted_names(fitted: str | None, given: str | None) -> dict[str, str]:
    """The fit's names for the items that a newcomer's logs call otherwise.

    Refuses logs of other documents, targets or metrics than the fit's.
    """
    if not (fitted and given):
        return {}
    theirs, ours = json.loads(fitted), json.loads(given)
    known, marks, names = _by_task(theirs), _by_task(ours), dict[str, str]()
    for task, metric in ours["metric"].items():
        if (used := theirs["metric"].get(task, metric)) != metric:
            raise ValueError(
                f"Task {task!r} is scored by {metric!r}, but in the fit by {used!r}; "
                f"to match it, use {option('metric', used.removeprefix(TURNED))}, or "
                "else fit the earlier logs again."
            )
        versions = [each.get("version", {}).get(task) for each in (ours, theirs)]
        places = ("These logs", "the fit's")
        ids = _matched(marks[task], known[task], task, places, versions)
        names |= {f"{task}/{old}": f"{task}/{new}" for old, new in ids.items()}
    return names


def task_and_id(item: str, tasks: Iterable[str]) -> tuple[str, str]:
    """Either part of an item's name may hold a slash."""
    task = item.rpartition("/")[0]
    while task and task not in tasks:
        task = task.rpartition("/")[0]
    return task, item[len(task) + 1 :]


def _by_task(saved: dict[str, Any]) -> dict[str, Marks]:
    marks: dict[str, Marks] = defaultdict(lambda: defaultdict(dict))
    for kind in KINDS:
        for item, mark in saved.get(kind, {}).items():
            task, document = task_and_id(item, saved["metric"])
            marks[task][kind][document] = mark
    return marks


def _matched(
    marks: Marks, known: Marks, task: str, places: tuple[str, str], versions: list[Any]
) -> dict[str, str]:
    """The ids under which the documents are known, where a log has them mixed up."""

    def refusal(document: str, fault: str) -> ValueError:
        cause = "The runs used different versions of the data"
        if None not in versions and versions[0] != versions[1]:
            cause = (
                f"The task is at version {versions[0]} here, and {versions[1]} there"
            )
        return ValueError(
            f"{places[0]}: doc_id {document} of task {task!r} {fault} than in "
            f"{places[1]}. {cause}; read them apart, or run them again on one version."
        )

    ids: dict[str, str] = {}
    if _clashes(marks, known):
        kind = _kind(marks, known)
        ours, theirs = marks[kind], known[kind]
        spare: dict[str, list[str]] = defaultdict(list)
        for document, mark in theirs.items():
            spare[mark] += [document] if ours.get(document) != mark else []
        for document, mark in ours.items():
            if theirs.get(document) != mark and spare[mark]:
                ids[document] = spare[mark].pop(0)
            elif theirs.get(document, mark) != mark:
                raise refusal(document, "is a different document")
        log.info("%s: matched %d id(s) of %s by document.", places[0], len(ids), task)
    if other := _other_targets(_renamed(marks, ids), known):
        raise refusal(other[0], "has another target ('target_hash')")
    return ids


def _kind(marks: Marks, known: Marks) -> str:
    """The content comes first: the harness's own hash takes in an image's address."""
    return "doc" if marks.get("doc") and known.get("doc") else "doc_hash"


def _clashes(marks: Marks, known: Marks, kind: str | None = None) -> list[str]:
    kind = kind or _kind(marks, known)
    theirs = known.get(kind, {})
    return [k for k, x in marks.get(kind, {}).items() if theirs.get(k, x) != x]


def _other_targets(marks: Marks, known: Marks) -> list[str]:
    return _clashes(marks, known, "target")


def _learn(known: Marks, marks: Marks) -> None:
    for kind, each in marks.items():
        known[kind] = each | known[kind]


def _renamed(marks: Marks, ids: dict[str, str]) -> Marks:
    return {
        kind: {ids.get(k, k): x for k, x in each.items()}
        for kind, each in marks.items()
    }

"""What every format's reader gives: one model's run of one task."""

from __future__ import annotations

import hashlib
import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from irt_models.io import open_file, unless_damaged

# A metric's name, and its filter or scorer; "none" where it has neither.
Metric = tuple[str, str]
# Python prints an image or a function with its place in memory.
_ADDRESS = re.compile(r" at 0x[0-9A-Fa-f]+>")


@dataclass(eq=False)
class Run:
    """Documents go by their ids in the log, as text."""

    path: Path
    model: str
    task: str
    # What can change the answers. Those of a task, such as its number of shots, are
    # compared only among its own runs. None where the log does not say.
    settings: dict[str, Any] | None
    task_settings: dict[str, Any]
    # The file that describes the command, which may have run other tasks too.
    launch: Path
    # By metric and document, the value of each attempt.
    scores: dict[Metric, dict[str, list[Any]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(list))
    )
    # By kind ("doc", "doc_hash" or "target") and document, a `digest`.
    marks: dict[str, dict[str, str]] = field(default_factory=lambda: defaultdict(dict))
    # Item data: columns that the task's documents share, and the split of each.
    task_data: dict[str, str] = field(default_factory=dict)
    splits: dict[str, str] = field(default_factory=dict)
    higher_is_better: dict[str, Any] = field(default_factory=dict)
    main_metric: str | None = None
    # Whether the ids may be mixed up, and the true ones should that prove so.
    is_shuffled: bool = False
    true_ids: dict[str, str] = field(default_factory=dict)
    # The evaluation and the time. A later try at it replaces an earlier one's answers.
    attempt: tuple[str, str] | None = None


def plain(value: Any) -> str:
    """A value as text that is the same in every process."""
    return _ADDRESS.sub(">", json.dumps(value, sort_keys=True))


def digest(value: Any) -> str:
    """Saved fits hold these, so the recipe must stay."""
    return hashlib.sha256(plain(value).encode()).hexdigest()[:8]


def read_json(path: Path) -> Any:
    content = open_file(path).content
    with unless_damaged(path, "JSON"):
        return json.loads(content)

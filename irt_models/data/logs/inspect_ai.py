"""The logs of Inspect: one JSON document, or an ``.eval`` archive of its parts.

The layout is that of ``log/_log.py`` and ``log/_recorders/eval.py`` in inspect_ai
0.3.298, and the scores' values are those of its ``value_to_float``.
"""

from __future__ import annotations

import copy
import json
import re
import zipfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from irt_models.data.logs.run import Run, digest
from irt_models.io import as_text, log, open_file, require, unless_damaged
from irt_models.limits import check_file_size

_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_LIMITS = ("message", "token", "turn", "time", "working", "cost")
_ZSTANDARD = 93  # zip's number for it


def read(path: Path) -> Run | None:
    if path.suffix == ".eval":
        with unless_damaged(path, "Inspect"), zipfile.ZipFile(path) as archive:
            # A sample that was run again is stored again, and the last one counts.
            names = dict.fromkeys(archive.namelist())
            header = "header.json" if "header.json" in names else "_journal/start.json"
            samples = (n for n in names if re.fullmatch(r"samples/.*\.json", n))
            members = (_member(archive, name) for name in samples)
            return _run(path, _member(archive, header), members)
    if not re.search(r"(?i)\.json(\.\w+)?$", path.name):
        return None
    content = open_file(path).content
    start = rb'(\xef\xbb\xbf)?\s*\{\s*"(version|status|eval|samples|reductions)"'
    if not (re.match(start, content) and re.search(rb'"eval"\s*:\s*\{', content)):
        return None
    with unless_damaged(path, "Inspect"):
        whole = json.loads(content)
        return _run(path, whole, whole.get("samples") or ())


def selection(ids: dict[str, list[str]]) -> list[str]:
    named = (f"{task}:{one}" for task, each in ids.items() for one in each)
    return ["--sample-id", ",".join(named)]


def _member(archive: zipfile.ZipFile, name: str) -> Any:
    info = archive.getinfo(name)
    check_file_size(info.file_size, name)
    if info.compress_type != _ZSTANDARD:
        return json.loads(archive.read(info))
    # Before Python 3.14 zipfile lacks this method, so take the bytes as they are.
    packed = copy.copy(info)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, info.compress_size
    del packed.CRC
    unpack = require("pyarrow").decompress
    content = unpack(archive.read(packed), info.file_size, "zstd", asbytes=True)
    if zlib.crc32(content) != info.CRC:
        raise zipfile.BadZipFile(f"wrong checksum for {name}")
    return json.loads(content)


def _run(path: Path, header: dict[str, Any], samples: Iterable[Any]) -> Run:
    spec, plan = header["eval"], header.get("plan") or {}
    steps, config = plan.get("steps") or (), spec.get("config") or {}
    settings = {
        **(spec.get("model_args") or {}),
        **(spec.get("model_generate_config") or {}),
        "base_url": spec.get("model_base_url"),
    }
    task_settings = {
        **(plan.get("config") or {}),
        **(spec.get("task_args") or {}),
        "solver": "+".join(step["solver"] for step in steps),
        **{step["solver"]: step.get("params") for step in steps},
        **{f"{kind}_limit": config.get(f"{kind}_limit") for kind in _LIMITS},
        "model_roles": spec.get("model_roles"),
        "version": spec.get("task_version"),
        "plan": [step.get("params") for step in steps],  # a solver may come twice
    }
    run = Run(path, spec["model"], spec["task"], settings, task_settings, path)
    run.attempt = spec.get("task_id", str(path)), spec.get("created", "")
    run.is_shuffled = bool((spec.get("dataset") or {}).get("shuffled"))
    for sample in samples:
        _add_sample(run, sample)
    if header.get("status") != "success":
        log.info("The run in %s did not finish; its scored samples count.", path)
    return run


def _add_sample(run: Run, sample: dict[str, Any]) -> None:
    document = as_text(sample["id"])
    asked, target = sample.get("input"), sample.get("target")
    if isinstance(asked, list):  # messages, each with a random id
        asked = [(message.get("role"), message.get("content")) for message in asked]
    # A run may shuffle the choices, and with them the target's letter.
    choices = sample.get("choices") or []
    meaning = {chr(ord("A") + k): choice for k, choice in enumerate(choices)}
    targets = map(str, target if isinstance(target, list) else [target])
    run.marks["doc"][document] = digest([asked, sorted(choices)])
    run.marks["target"][document] = digest(
        sorted(str(meaning.get(each, each)) for each in targets)
    )
    scores = {} if sample.get("invalidation") else sample.get("scores") or {}
    for scorer, score in scores.items():
        if isinstance(value := score.get("value"), dict):
            for key, part in value.items():
                run.scores[key, scorer][document].append(_number(part))
        else:
            run.scores[scorer, "none"][document].append(_number(value))


def _number(value: Any) -> Any:
    """Text that is no known grade stays text, where Inspect would count it as 0."""
    if not isinstance(value, str):
        return value
    try:
        return float(_GRADES.get(value, _WORDS.get(value.lower(), value)))
    except ValueError:
        return value

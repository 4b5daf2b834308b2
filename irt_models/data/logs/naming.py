"""Which runs are one respondent, and a short name for each that holds no secret."""

from __future__ import annotations

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from irt_models.data.logs.run import Run, plain
from irt_models.io import log

# These change how fast or how many questions are answered, or only the luck of a try.
_NEUTRAL = re.compile(
    r"(max_)?batch(_size)?|device(_map)?|gpus|gpu_memory_utilization|\w+_parallel_size"
    r"|parallelize|trust_remote_code|num_concurrent|max_(retries|num_seqs)|(\w+_)?seed"
    r"|(\w+_)?timeout|\w+_connections|cache(_dir|_prompt)?|max_(cpu_)?memory\w*|random"
    r"|max_eval_instances|num_(train_)?trials|eval_splits"
)
# A new key or password makes no new respondent.
_SECRET = re.compile(
    r"(?i)(key|secret|pwd|pass(w(or)?d|phrase|code)|credentials?|auth\w*|headers?"
    r"|(?<![be]os_)(?<!pad_)(?<!end_)(?<!per_)token)$"
)
_URL = re.compile(r"\w+://(?:[^/?#]*@)?([\w.-]+(?::\d+)?)((?:/[^@?]*)?)(?:\?([^@]*))?")
# No list of secrets is complete. So a name shows only numbers, the text of these
# settings, a URL's host and a short instruction in plain words; else a fingerprint.
_SHOWN = re.compile(
    r"revision|subfolder|gguf_file|pretrained|peft|delta|tokenizer|backend|\w*dtype"
    r"|quantization|(\w+_)?effort|verbosity|solver|method|model_deployment|version"
    r"|instructions"
)
_PROSE = re.compile(
    r"(?i)(?!.*(key|secret|pass|token))([a-z']{1,14}[ ,.!]+)*[a-z]{,14}"
)
_NUMBER = re.compile(r"-?\d{1,7}(\.\d+)?(e-\d+)?")
_LONGEST = 40


def respondents(runs: Sequence[Run], names: Any) -> list[str]:
    """Each run's respondent: the user's name for it, or the model and its settings."""
    # Without its results, a log's model is its folder, with "__" for "/".
    described = (run.model for run in runs if run.settings is not None)
    full = {re.sub(r'["<>:/|\\?*\[\]]+', "__", model): model for model in described}
    by_model = defaultdict(list)
    for run in runs:
        model = full.get(run.model, run.model) if run.settings is None else run.model
        # It may be a URL, or a folder named after one, with a password or a query.
        model = re.sub(r"(?<=://).*@|(?<=^http__).*@|(?<=^https__).*@", "", model)
        by_model[re.sub(r"(?:[?&]|__)[\w-]+=.*", "", model)].append(run)
    found = {}
    for model, own in by_model.items():
        for run, label in _labels(own).items():
            found[run] = f"{model} ({label})" if label else model
    found |= _chosen(runs, names)
    for name, run in {name: run for run, name in found.items()}.items():
        if "=#" in name:
            log.info("%s is the run in %s.", name, run.launch)
    return [found[run] for run in runs]


def _chosen(runs: Sequence[Run], names: Any) -> dict[Run, str]:
    if not isinstance(names, Mapping | None):
        raise ValueError(
            f"names is {names!r}; map a log's path or folder to its respondent, as in "
            "{'runs/terse': 'terse'}."
        )
    chosen: dict[Run, str] = {}
    places = {Path(p).expanduser().resolve(): (p, x) for p, x in (names or {}).items()}
    for place in sorted(places):  # a folder comes before what is in it
        given, name = places[place]
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"names gives '{given}' the name {name!r}; give it text.")
        within = [
            run
            for run in runs
            if any(p.resolve().is_relative_to(place) for p in (run.path, run.launch))
        ]
        if not within:
            raise ValueError(
                f"names has the path '{given}', which holds none of the logs that were "
                f"read. Give one of them, such as '{runs[0].path}', or its folder."
            )
        chosen |= dict.fromkeys(within, name)
    return chosen


def _labels(runs: list[Run]) -> dict[Run, str]:
    """The settings that tell one model's runs apart, and no more of them."""
    known = [run for run in runs if run.settings is not None]
    wide = {run: dict(_flat(run.settings)) for run in known}
    every = {run: wide[run] | dict(_flat(run.task_settings)) for run in known}
    labels: dict[Run, tuple[str, ...]] = dict.fromkeys(runs, ())
    order = [key for each in (wide, every) for run in known for key in each[run]]
    for key in dict.fromkeys(order):
        value = {run: every[run].get(key) for run in known}
        if _contested(known, labels, {run: wide[run].get(key) for run in known}, False):
            values = value
        elif tasks := _contested(known, labels, value, True):
            values = _by_launch(known, value, tasks)
        else:
            continue
        shown = _shown(key.rpartition(".")[2], {*filter(None, values.values())})
        for run, text in values.items():
            labels[run] += (f"{key.rpartition('.')[2]}={shown[text]}",) if text else ()
    return {run: ", ".join(label) for run, label in labels.items()}


def _contested(
    runs: list[Run], labels: dict[Run, Any], value: dict[Run, Any], by_task: bool
) -> set[str]:
    """The tasks of the runs that have one label so far, and differ in this value."""
    alike = defaultdict(list)
    for run in runs:
        alike[labels[run], by_task and run.task].append(run)
    mixed = (each for each in alike.values() if len({*map(value.get, each)}) > 1)
    return {run.task for each in mixed for run in each}


def _by_launch(
    runs: list[Run], value: dict[Run, str | None], tasks: set[str]
) -> dict[Run, str | None]:
    """One value for all that a command ran, as "0/5" where its tasks' shots differ."""
    launches = defaultdict(list)
    for run in sorted(runs, key=lambda run: run.task):
        launches[run.launch].append(run)
    rivals = {value[run] for run in runs if run.task in tasks}
    joint: dict[Run, str | None] = {}
    for each in launches.values():
        texts = [value[run] for run in each if run.task in tasks]
        texts = texts or [value[run] for run in each if value[run] in rivals] or [None]
        text = texts[0] if len({*texts}) == 1 else "/".join(t or "" for t in texts)
        joint |= dict.fromkeys(each, text)
    return joint


def _flat(settings: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Those that count, as text that is the same for 1, 1.0 and "1"."""
    for key, value in settings.items():
        text = value if isinstance(value, str) else plain(value)
        is_truth = text.lower() in ("true", "false")
        if _NEUTRAL.fullmatch(key) or (_SECRET.search(key) and not is_truth):
            continue
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        elif is_truth:
            yield prefix + key, text.title()
        elif _NUMBER.fullmatch(text):
            yield prefix + key, text.removesuffix(".0")
        elif url := _URL.fullmatch(text):
            query = (url[3] or "").split("&")
            kept = [q for q in query if not _SECRET.search(q.partition("=")[0])]
            yield prefix + key, f"url://{url[1]}{url[2]}?{'&'.join(kept)}"
        elif text not in ("", "None", "null", "[]"):
            yield prefix + key, text


def _shown(key: str, texts: set[str]) -> dict[str, str]:
    """For each of a setting's values, a short word that is safe and its own."""

    def word(text: str) -> str | None:
        if url := _URL.fullmatch(text):
            return url[1]
        if all(
            re.fullmatch(f"{_NUMBER.pattern}|True|False", t) for t in text.split("/")
        ):
            return text
        if _SHOWN.fullmatch(key) and re.fullmatch(r"[\w./+-]+", text):
            return text
        is_prose = key.startswith("system_") and _PROSE.fullmatch(text[: _LONGEST + 1])
        return f'"{text}"' if is_prose else None

    words = {text: word(text) or "" for text in texts}
    hashes = {t: hashlib.sha256(t.encode(errors="replace")).hexdigest() for t in texts}
    n = next(
        n for n in (4, 8, 64) if len({h[:n] for h in hashes.values()}) == len(texts)
    )
    taken = [*words.values()]
    return {
        text: w
        if 0 < len(w) <= _LONGEST and taken.count(w) == 1
        else f"#{hashes[text][:n]}"
        for text, w in words.items()
    }

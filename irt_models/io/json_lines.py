"""JSON Lines: a record for each row, or py-irt's record for each respondent."""

from __future__ import annotations

import json
import re
import statistics
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pandas as pd

from irt_models.io.columns import as_table
from irt_models.io.words import as_text
from irt_models.limits import check_grid


def is_json(text: str, source: str) -> bool:
    """Whether text starts as records do, or its file's name says that it holds them."""
    is_named = re.search(r"(?i)\.(nd)?json(l|lines)?(\.\w+)?$", source)
    return bool(is_named or re.match(r'\s*(\[\s*)?\{\s*["}]', text))


def json_table(text: str, source: str) -> pd.DataFrame:
    """Read records; py-irt's become a long table of respondent, item and response."""
    records = dict(json_records(text, source))
    if any(isinstance(record.get("responses"), dict) for record in records.values()):
        return _py_irt_table(records, source)
    check_grid(len(records), len(set().union(*records.values())))
    frame = pd.DataFrame(list(records.values()), dtype=object)
    return as_table(frame, source, list(records))


def json_records(text: str, source: str) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each record with its number: the entries of an array, or one on each line."""
    if text.lstrip().startswith("["):
        records: Any = enumerate(_parse(text, f"{source}: an entry"), start=1)
    else:
        lines = enumerate(text.split("\n"), start=1)
        records = ((n, _parse(s, f"{source}: line {n}")) for n, s in lines if s.strip())
    for number, record in records:
        if not isinstance(record, dict):
            raise ValueError(f"{source}: record {number} is not an object in braces.")
        yield number, record


def _parse(text: str, place: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_with_each_key_once)
    except (ValueError, RecursionError) as error:
        raise ValueError(
            f"{place} is not a valid JSON record ({error}); write one object on each "
            "line, with each key once."
        ) from None


def _with_each_key_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """pandas' own JSON reader keeps the last of two equal keys without a word."""
    record = {sys.intern(key): value for key, value in pairs}
    if len(record) < len(pairs):
        raise ValueError(f"{statistics.mode(key for key, _ in pairs)!r} repeats")
    return record


def _py_irt_table(records: dict[int, dict[str, Any]], source: str) -> pd.DataFrame:
    earlier: dict[str, tuple[int, set[str]]] = {}
    for line, record in records.items():
        name, responses = record.get("subject_id"), record.get("responses")
        if name is None or not isinstance(responses, dict):
            raise ValueError(
                f"{source}: line {line} needs a 'subject_id', and 'responses' that "
                "maps items to scores."
            )
        # A subject may go on in a later line, but one with no new item is another run.
        first, seen = earlier.setdefault(as_text(name), (line, set()))
        if responses and seen.issuperset(responses):
            raise ValueError(
                f"{source}: the subject_id {name!r} is on lines {first} and {line} "
                "with the same items; keep one of the lines, or rename one."
            )
        seen.update(responses)
    # Who answered nothing is kept, by an empty answer to the first item.
    items = (item for record in records.values() for item in record["responses"])
    nothing = dict.fromkeys(islice(items, 1))
    answers = (
        (line, record["subject_id"], *answer)
        for line, record in records.items()
        for answer in (record["responses"] or nothing).items()
    )
    columns = ["line", "subject_id", "item", "response"]
    frame = pd.DataFrame(answers, columns=columns, dtype=object).set_index("line")
    return as_table(frame, source, frame.index.astype(int).rename(None))

"""JSON Lines: a record for each row, or py-irt's record for each respondent."""

from __future__ import annotations

import json
import re
from collections import Counter
from typing import Any

import pandas as pd

from irt_models.io.table import Table, as_text, as_word, listing
from irt_models.limits import check_grid

_START = re.compile(rb'\s*(\[\s*)?\{\s*["}]')


def is_json(content: bytes) -> bool:
    """Whether text starts as JSON Lines, or as an array of records, does."""
    return _START.match(content) is not None


def json_table(content: bytes, source: str) -> Table:
    """Read records; py-irt's become a long table of respondent, item and response."""
    records = _records(content, source)
    if not records:
        raise ValueError(f"{source}: the file holds no records.")
    if any(isinstance(record.get("responses"), dict) for record in records.values()):
        return _py_irt_table(records, source)
    check_grid(len(records), len(set().union(*records.values())))
    frame = pd.DataFrame(list(records.values()), dtype=object)
    return Table.from_frame(frame, source, list(records))


def _records(content: bytes, source: str) -> dict[int, dict[str, Any]]:
    """The records by line number, or by position in an array."""
    # pandas' own JSON reader keeps the last of two equal keys without a word.
    names: dict[str, str] = {}

    def checked(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        record = {names.setdefault(key, key): value for key, value in pairs}
        if len(record) < len(pairs):
            counts = Counter(key for key, _ in pairs)
            raise ValueError(f"{listing(k for k in counts if counts[k] > 1)} repeats")
        return record

    def parse(text: bytes, place: str) -> Any:
        try:
            return json.loads(text, object_pairs_hook=checked)
        except (ValueError, RecursionError) as error:
            raise ValueError(
                f"{source}: {place} is not a valid JSON record ({error}); write one "
                "object on each line, with each key once."
            ) from None

    if content.lstrip().startswith(b"["):
        records = dict(enumerate(parse(content, "an entry"), start=1))
    else:
        lines = enumerate(content.split(b"\n"), start=1)
        records = {n: parse(line, f"line {n}") for n, line in lines if line.strip()}
    for number, record in records.items():
        if not isinstance(record, dict):
            raise ValueError(f"{source}: record {number} is not an object in braces.")
    return records


def _py_irt_table(records: dict[int, dict[str, Any]], source: str) -> Table:
    answered = (
        r["responses"] for r in records.values() if isinstance(r.get("responses"), dict)
    )
    any_item = next((item for responses in answered for item in responses), None)
    if any_item is None:
        raise ValueError(f"{source}: no record has any responses.")
    lines: list[int] = []
    columns: dict[str, list[Any]] = {"subject_id": [], "item": [], "response": []}
    first_line: dict[str, int] = {}
    for line, record in records.items():
        name, responses = record.get("subject_id"), record.get("responses")
        if name is None or not isinstance(responses, dict):
            raise ValueError(
                f"{source}: line {line} needs a 'subject_id', and 'responses' that "
                "maps items to scores."
            )
        name = as_text(as_word(name))
        if first_line.setdefault(name, line) != line:
            raise ValueError(
                f"{source}: the subject_id {name!r} is on lines {first_line[name]} and "
                f"{line}; merge the lines, or rename one."
            )
        responses = responses or {any_item: None}  # keeps one who answered nothing
        lines += [line] * len(responses)
        columns["subject_id"] += [name] * len(responses)
        columns["item"] += responses.keys()
        columns["response"] += responses.values()
    return Table.from_frame(pd.DataFrame(columns, dtype=object), source, lines)

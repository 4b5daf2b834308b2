"""Delimited text: its encoding, its separator and its grid of cells."""

from __future__ import annotations

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import pandas as pd

from irt_models.io.table import Table, log, option
from irt_models.limits import check_grid

# On a tie the first wins: in "0,5;0,25" the comma is not the separator.
_SEPARATORS = ("\t", ";", ",", "|")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16, whose mark starts it
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_SAMPLE_ROWS = 200


def to_utf8(content: bytes, encoding: str | None, source: str) -> bytes:
    """Recode text as UTF-8 with one kind of line end and no wrapping."""
    chosen = encoding or _guess_encoding(content, source)
    try:
        text = content.decode(chosen)
    except LookupError:
        raise ValueError(
            f"Unknown encoding {encoding!r}; use a name such as 'utf-8' or 'cp1252'."
        ) from None
    except UnicodeError as error:
        raise ValueError(
            f"{source}: this is not {chosen} text ({error}); name the right "
            f"encoding with {option('encoding', ...)}."
        ) from None
    text = text.strip("\ufeff\x1a")  # a byte-order mark, and DOS's end of file
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        text = re.sub(r'\0+(?=[\t;,|"\n]|\Z)', "", text)  # fixed-width padding
        if "\0" in text:
            raise _not_text(source)
    if text.startswith("```"):  # pasted with a Markdown code fence
        text = re.sub(r"^```\w*$", "", text, flags=re.MULTILINE)
    return text.encode()


def text_grid(
    content: bytes, separator: str | None, source: str
) -> tuple[Table, np.ndarray]:
    """Split UTF-8 text into cells; also return the number of fields in each row."""
    # Excel's hint. Its line is left blank, so that the rows keep their numbers.
    if hint := re.match(rb"sep=([ -~\t])\n", content, flags=re.IGNORECASE):
        separator = separator or hint[1].decode()
        content = content[hint.end() - 1 :]
    separator = _checked(separator) if separator else _guess_separator(content)
    widths = _row_widths(content, separator, source)
    check_grid(len(widths), widths.max())
    frame = pd.read_csv(
        io.BytesIO(content),
        sep=separator,
        header=None,
        names=range(widths.max()),
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    return replace(Table.from_frame(frame, source), separator=separator), widths


def _guess_encoding(content: bytes, source: str) -> str:
    for mark, encoding in _BYTE_ORDER_MARKS.items():
        if content.startswith(mark):
            return encoding
    # Without a mark, UTF-16 shows as a zero in every other byte.
    head = content[:4096]
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 4 and min(even, odd) < len(head) / 20:
        return "utf-16-be" if even > odd else "utf-16-le"
    try:
        content.decode()
    except UnicodeDecodeError as error:
        if re.search(rb"[\0-\x08]", head):
            raise _not_text(source) from None
        # Western words have an accent here and there; other scripts have runs.
        if re.search(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]", content):
            line = content.count(b"\n", 0, error.start) + 1
            raise ValueError(
                f"{source}: line {line} is neither UTF-8 nor Western European text; "
                f"name the encoding, as in {option('encoding', 'cp1251')}."
            ) from None
        log.info("The text is not UTF-8, and was read as Windows-1252.")
        return "cp1252"
    return "utf-8"


def _not_text(source: str) -> ValueError:
    return ValueError(
        f"{source}: this is binary data or damaged text; save the table as CSV, "
        "xlsx, Parquet or JSON Lines."
    )


def _checked(separator: str) -> str:
    character = _SEPARATOR_NAMES.get(separator, separator)
    if len(character) != 1 or not character.isascii() or character in '"\r\n':
        raise ValueError(
            f"The separator is {separator!r}; give one character, 'tab' or 'space'."
        )
    return character


def _guess_separator(content: bytes) -> str:
    """The separator that cuts the most rows into the same number of fields."""
    agreement = {mark: _agreement(content, mark) for mark in _SEPARATORS}
    best = max(agreement, key=agreement.__getitem__)
    # Names hold spaces too, so they separate only where nothing else does.
    if agreement[best] < 0.5 and _agreement(content, " ") > 0.5:
        return " "
    return best if agreement[best] else ","


def _agreement(content: bytes, separator: str) -> float:
    """The share of the first rows that have the commonest width above one."""
    try:
        rows = list(islice(filter(None, _records(content, separator)), _SAMPLE_ROWS))
    except csv.Error:
        return 0.0
    counts = Counter(len(row) for row in rows if len(row) > 1)
    return max(counts.values(), default=0) / max(len(rows), 1)


def _records(content: bytes, separator: str) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _row_widths(content: bytes, separator: str, source: str) -> np.ndarray:
    """Count each row's fields: pandas pads short rows without saying so."""
    widths: list[int] = []
    # A sentinel row is swallowed if, and only if, a quotation mark is left open.
    ending = b"" if content.endswith(b"\n") else b"\n"
    record: list[str] = []
    try:
        for record in _records(content + ending + b"end\n", separator):
            widths.append(len(record))
    except csv.Error:  # a field of over 128 KiB
        widths.append(0)
        record = []
    if record != ["end"]:
        raise ValueError(
            f"{source}: a field in row {len(widths)} never ends; close its quotation "
            "mark, or check that the file is complete."
        )
    return np.array(widths[:-1])

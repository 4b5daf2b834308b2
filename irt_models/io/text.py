"""Delimited text: its encoding, its separator and its grid of cells."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from bs4.dammit import UnicodeDammit

from irt_models.exceptions import DataWarning, warn
from irt_models.io.table import Table, log, option

# On a tie the first wins: in "0,5;0,25" the comma is not the separator.
_SEPARATORS = ("\t", ";", ",", "|")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
# Control characters, or letters in runs: Western words have an accent here and there.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\x81\x8d\x8f\x90\x9d]")
# A word with a byte that is another letter in Central Europe, Turkey or on an old Mac.
_DOUBTFUL = re.compile(
    r"[a-zA-Z]{0,20}[^\0-\x7fäëöüÄÖÜßáéíóúÉ€°\xa0\u2013\u2014]\w{0,20}"
)
# A Markdown code fence, and the NULs that pad a field of fixed width.
_WRAPPING = {"```": r"(?m)^```\w*$", "\0": r'\0+(?=[\t;,|"\n]|\Z)'}
_BINARY = "this is binary data or damaged text; save the table as CSV or xlsx."


def decode(content: bytes, encoding: str | None, source: str) -> str:
    """The text of a file, with one kind of line end and no wrapping."""
    if re.fullmatch(rb"[\s\0\xef\xbb\xbf\xfe\xff]*", content):
        raise ValueError(f"{source}: the file is empty.")
    try:
        text = content.decode(encoding) if encoding else _unlabelled(content, source)
    except (LookupError, UnicodeError) as error:
        raise ValueError(
            f"{source}: this cannot be read as {encoding!r} ({error}); name the right "
            f"encoding, as in {option('encoding', 'cp1252')}."
        ) from None
    text = text.strip("\ufeff\x1a")  # a byte-order mark, and DOS's end of file
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    for sign, pattern in _WRAPPING.items():
        text = re.sub(pattern, "", text) if sign in text else text
    if "\0" in text:
        raise ValueError(f"{source}: {_BINARY}")
    return text


def _unlabelled(content: bytes, source: str) -> str:
    """Decode by the byte-order mark, and then as UTF-8 or as Windows-1252."""
    # Without a mark, UTF-16 shows as a zero in every other byte.
    head = content[:4096]
    zeros = {"utf-16-be": head[::2].count(0), "utf-16-le": head[1::2].count(0)}
    enough = max(len(head) / 4, 0.8 * head.count(0))
    wide = [name for name, n in zeros.items() if n > enough]
    # Latin-1 reads any bytes, so that no statistical guesser is ever asked.
    read = UnicodeDammit(content, user_encodings=[*wide, "utf-8", "cp1252", "latin-1"])
    text = read.unicode_markup or ""
    if str(read.original_encoding).startswith("utf"):
        return text
    if re.search(rb"[\0-\x08]", head):
        raise ValueError(f"{source}: {_BINARY}")
    if found := _NOT_WESTERN.search(content):
        line = content.count(b"\n", 0, found.start()) + 1
        raise ValueError(
            f"{source}: line {line} is neither UTF-8 nor Western European text; name "
            f"the encoding, as in {option('encoding', 'cp1251')}."
        )
    if word := _DOUBTFUL.search(text):
        warn(
            f"{source}: the file is not Unicode, and was read as Windows-1252. If "
            f"{word[0]!r} is misspelt, name the encoding, as in "
            f"{option('encoding', 'cp1250')}; 'cp1252' confirms it.",
            DataWarning,
        )
    else:
        log.info("The text is not UTF-8, and was read as Windows-1252.")
    return text


def text_grid(text: str, separator: str | None, source: str) -> Table:
    """Split text into cells."""
    # Excel's hint. Its line is left blank, so that the rows keep their numbers.
    if hint := re.match(r"sep=([ -~\t])\n", text, flags=re.IGNORECASE):
        separator, text = separator or hint[1], text[hint.end() - 1 :]
    content = text.encode()  # a StringIO would take four bytes for each character
    mark = _SEPARATOR_NAMES.get(separator or "", separator) or _guess_separator(content)
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n':
        raise ValueError(
            f"The separator is {separator!r}; give one character, 'tab' or 'space'."
        )
    return Table.from_rows(_records(content, mark, source), source, mark)


def _records(content: bytes, separator: str, source: str = "") -> Iterator[list[str]]:
    """The fields of each row. pandas would pad a short row without saying so."""
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    # This last line is swallowed if, and only if, a quotation mark is left open.
    rows = csv.reader(chain(lines, ["\0"]), delimiter=separator, skipinitialspace=True)
    n_rows = 0
    with suppress(csv.Error):  # a field of over 128 KiB
        for row in rows:
            if row == ["\0"]:
                return
            n_rows += 1
            yield row
        n_rows -= 1
    raise ValueError(
        f"{source}: a field in row {n_rows + 1} never ends; close its quotation mark, "
        "or check that the file is complete."
    )


def _guess_separator(content: bytes) -> str:
    """The separator that cuts the most rows into the same number of fields."""
    agreement = {}
    for mark in (*_SEPARATORS, " "):
        widths: list[int] = []
        with suppress(ValueError):  # the row is named once a separator is chosen
            widths += map(len, islice(filter(None, _records(content, mark)), 200))
        counts = Counter(width for width in widths if width > 1)
        agreement[mark] = max(counts.values(), default=0) / max(len(widths), 1)
    best = max(_SEPARATORS, key=agreement.__getitem__)
    # Names hold spaces too, so they separate only where nothing else does.
    if agreement[best] < 0.5 < agreement[" "]:
        return " "
    return best if agreement[best] else ","

"""Delimited text: its encoding, its separator and its rows."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from irt_models.exceptions import DataWarning, warn
from irt_models.io.messages import listing, option

# On a tie the first wins: in "0,5;0,25" the comma is not the separator.
_SEPARATORS = ("\t", ";", ",", "|")
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}
# A Markdown code fence, and the NULs that pad a field of fixed width.
_WRAPPING = {"```": r"(?m)^```\w*$", "\0": r'\0+(?=[\t;,|"\n]|\Z)'}


def decode(content: bytes, encoding: str | None, source: str) -> str:
    """The text of a file, with one kind of line end and no wrapping."""
    if re.fullmatch(rb"[\s\0\xef\xbb\xbf\xfe\xff]*", content):
        raise ValueError(f"{source}: the file is empty.")
    try:
        text, found = (content.decode(encoding), None) if encoding else _sniff(content)
    except (LookupError, UnicodeError) as error:
        raise ValueError(
            f"{source}: this cannot be read as {encoding!r} ({error}); name the right "
            f"encoding, as in {option('encoding', 'cp1252')}."
        ) from None
    text = text.strip("\ufeff\x1a")  # a byte-order mark, and DOS's end of file
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    for sign, pattern in _WRAPPING.items():
        text = re.sub(pattern, "", text) if sign in text else text
    if "\0" in text or found == "latin-1":
        raise ValueError(
            f"{source}: this is binary data, or text that does not state its encoding; "
            "save the table as CSV in UTF-8, or name the encoding, as in "
            f"{option('encoding', 'utf-16-le')}."
        )
    if found == "cp1252":
        words = dict.fromkeys(re.findall(r"\b\w*[^\W\0-\x7f]\w*|[^\0-\x7f]\w*", text))
        warn(
            f"{source}: the file is not Unicode, and was read as Windows-1252. If that "
            f"misspells {listing(words, 3)}, name the encoding, as in "
            f"{option('encoding', 'cp1250')}; 'cp1252' confirms it.",
            DataWarning,
        )
    return text


def _sniff(content: bytes) -> tuple[str, str | None]:
    """The text and its encoding: that of the byte-order mark, or the first to fit."""
    with suppress(UnicodeError):  # no other encoding's mark is valid UTF-8
        return content.decode(), "utf-8"
    from bs4.dammit import UnicodeDammit  # slow to load, and seldom needed

    # Latin-1 fits any bytes, so no statistical guesser is asked even if one is
    # installed. They misread a fifth or more of small Western European tables.
    read = UnicodeDammit(content, user_encodings=["utf-8", "cp1252", "latin-1"])
    return read.unicode_markup or "", read.original_encoding


def delimited_rows(
    text: str, separator: str | None, source: str
) -> tuple[Iterator[list[str]], str]:
    # Excel's hint. Its line is left blank, so that the rows keep their numbers.
    if hint := re.match(r"sep=([ -~\t])\n", text, flags=re.IGNORECASE):
        separator, text = separator or hint[1], text[hint.end() - 1 :]
    content = text.encode()  # a StringIO would take four bytes for each character
    mark = _SEPARATOR_NAMES.get(separator or "", separator) or _guess_separator(content)
    if len(mark) != 1 or not mark.isascii() or mark in '"\r\n':
        raise ValueError(
            f"The separator is {separator!r}; give one character, 'tab' or 'space'."
        )
    return _records(content, mark, source), mark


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

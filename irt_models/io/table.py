"""A table whose cells are not yet interpreted, and the options for reading one."""

from __future__ import annotations

import difflib
import logging
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from irt_models.exceptions import DataWarning, warn

# What a reader decided on its own is logged here, at the level INFO.
log = logging.getLogger("irt_models.reading")

# No-break spaces become spaces; zero-width spaces and stray byte-order marks go.
_INVISIBLE = {0xA0: " ", 0x202F: " ", 0x200B: None, 0xFEFF: None}


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """What the user says about a file; see `read_responses` for the fields."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header_row: int | None = None
    sheet: str | None = None
    missing: Sequence[Any] = ()
    ignore: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal is {self.decimal!r}; choose '.' or ','.")
        if self.header_row is not None and self.header_row < 0:
            raise ValueError(
                f"header_row is {self.header_row}; count rows from 1, or give 0 for a "
                "table with no header."
            )


@dataclass(frozen=True, eq=False)
class Table:
    """The cell in row i and column j is ``words[codes[i, j]]``.

    A word is trimmed text (empty for an empty cell), or a number where the file
    stores typed values. Real tables repeat few words many times, so each is
    interpreted once and the answer is looked up through ``codes``. ``rows`` labels
    the rows in messages: for a file, as a spreadsheet numbers them.
    """

    codes: np.ndarray
    words: np.ndarray
    columns: list[str]
    rows: np.ndarray
    source: str
    separator: str | None = None

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, source: str, rows: Any = None) -> Table:
        """Encode a data frame, whose rows are by default numbered from 1."""
        cells = frame.to_numpy(dtype=object, copy=True)
        for j in np.flatnonzero([dtype.kind in "bO" for dtype in frame.dtypes]):
            cells[:, j] = _hashable(cells[:, j])
        codes, distinct = pd.factorize(cells.ravel("F"))
        # Missing values get the code -1, which is the empty word at the end.
        words = np.array([*map(as_word, distinct), ""], dtype=object)
        return cls(
            codes.astype(np.int32).reshape(cells.shape, order="F"),
            words,
            [as_text(as_word(name)) for name in frame.columns],
            np.arange(1, len(frame) + 1) if rows is None else np.asarray(rows),
            source,
        )

    @cached_property
    def filled(self) -> np.ndarray:
        """Which cells are not empty."""
        return (self.words != "")[self.codes]

    def take(self, rows: Any = slice(None), columns: Any = slice(None)) -> Table:
        """The given rows and columns, by position or by mask."""
        return replace(
            self,
            codes=self.codes[rows][:, columns],
            rows=self.rows[rows],
            columns=np.array(self.columns, dtype=object)[columns].tolist(),
        )

    def without(self, columns: Iterable[int]) -> Table:
        """All but the columns at these positions."""
        keep = np.ones(len(self.columns), dtype=bool)
        keep[list(columns)] = False
        return self.take(columns=keep)

    def row(self, i: int) -> list[str]:
        """The cells of a row as text."""
        return [as_text(word) for word in self.words[self.codes[i]]]

    def levels(self, j: int) -> tuple[np.ndarray, np.ndarray]:
        """The distinct texts of a column in order of appearance, and each row's."""
        first_codes, used = pd.factorize(self.codes[:, j])
        # Words that differed only before trimming are one level.
        texts = np.array([as_text(word) for word in self.words[used]], dtype=object)
        second_codes, levels = pd.factorize(texts)
        return levels, second_codes[first_codes]

    def text(self, j: int) -> np.ndarray:
        """The cells of a column as text."""
        levels, codes = self.levels(j)
        return levels[codes]

    def describe(self, i: int, j: int) -> str:
        """Name a cell's value and place, for a message."""
        word = as_text(self.words[self.codes[i, j]])
        return f"{quoted(word)} in row {self.rows[i]}, column {quoted(self.columns[j])}"

    def match(self, name: str) -> list[int]:
        """The columns with this name, or failing that, with it in another case."""
        name = clean_text(str(name))
        exact = [j for j, column in enumerate(self.columns) if column == name]
        return exact or [
            j
            for j, column in enumerate(self.columns)
            if column.casefold() == name.casefold()
        ]

    def find(self, name: str) -> int:
        """The position of the one column with this name."""
        matches = self.match(name)
        if len(matches) > 1:
            raise self.error(f"{len(matches)} columns are named {name!r}; rename them.")
        if not matches:
            close = difflib.get_close_matches(str(name), self.columns, n=1)
            guess = f" Did you mean {close[0]!r}?" if close else ""
            raise self.error(
                f"there is no column {name!r}; the columns are "
                f"{listing(self.columns)}.{guess}"
            )
        return matches[0]

    def error(self, message: str) -> ValueError:
        """An error about this table."""
        return ValueError(f"{self.source}: {message}")


def warn_of_look_alikes(levels: Iterable[Any], column: str, source: str) -> None:
    """Warn of "Good" beside "good.", which may be one value or two."""
    seen: dict[str, str] = {}
    for level in map(str, levels):
        key = " ".join(unicodedata.normalize("NFKC", level).casefold().split())
        key = key.removesuffix(".0").rstrip(".")
        if (twin := seen.setdefault(key, level)) != level:
            warn(
                f"{source}: {twin!r} and {level!r} in column {column!r} count as "
                "different values; if they are one, spell them alike.",
                DataWarning,
            )
            return


def clean_text(text: str) -> str:
    """Trim text, and spell in one way what looks the same on a screen."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return text.strip().strip("\0")


def as_word(value: Any) -> str | int | float:
    """A cell as trimmed text, or as the number that it is."""
    if isinstance(value, str):
        return clean_text(value)
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return int(value)
    if isinstance(value, bytes):
        return clean_text(value.decode(errors="backslashreplace"))
    return str(value)


def as_text(word: str | int | float) -> str:
    """A word as text; a stored 3.0 is "3", as a spreadsheet shows it."""
    return repr(word).removesuffix(".0") if isinstance(word, float) else str(word)


def quoted(value: Any) -> str:
    """A name or value for a message: on one line, and not endless."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str) and len(value) > 60:
        value = value[:57] + "..."
    return repr(value)


def listing(values: Iterable[Any], most: int = 8) -> str:
    """The first few values, quoted, and how many more there are."""
    values = list(values)
    more = f" and {len(values) - most:,} more" if len(values) > most else ""
    return ", ".join(map(quoted, values[:most])) + more


def option(name: str, value: Any) -> str:
    """Spell an option for Python and for the command line, for a message."""
    flag = f"--{name.replace('_', '-')}"
    if value is True:
        return f"{name}=True ({flag})"
    if value is ...:
        return f"{name}=... ({flag})"
    return f"{name}={quoted(value)} ({flag} {quoted(value)})"


def _hashable(column: np.ndarray) -> np.ndarray:
    """Spell out truth values, which would hash as 0 and 1, and nested values."""
    if pd.api.types.infer_dtype(column) == "string":
        return column
    odd = bool | np.bool_ | list | dict | set | tuple | np.ndarray
    return np.array([str(v) if isinstance(v, odd) else v for v in column], dtype=object)

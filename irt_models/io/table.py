"""A table whose cells are not yet interpreted, and the options for reading one."""

from __future__ import annotations

import difflib
import logging
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from irt_models.exceptions import DataWarning, warn
from irt_models.io.options import TableOptions as TableOptions
from irt_models.limits import check_grid

# What a reader decided on its own is logged here, at the level INFO.
log = logging.getLogger("irt_models.reading")

# Starts the word for a formula without a result, which is an error only where used.
UNCALCULATED = "#UNCALCULATED "

# No-break spaces become spaces; zero-width spaces and stray byte-order marks go.
_INVISIBLE = {0xA0: " ", 0x202F: " ", 0x200B: None, 0xFEFF: None}


@dataclass(frozen=True, eq=False)
class Table:
    """The cell in row i and column j is ``words[codes[i, j]]``.

    A word is trimmed text (empty for an empty cell), or a number where the file
    stores typed values. Real tables repeat few words many times, so each is
    interpreted once and the answer is looked up through ``codes``. ``rows`` labels
    the rows in messages: for a file, as a spreadsheet numbers them. ``widths``
    counts each row's fields, which differ only in delimited text. ``frame`` has the
    same cells with their types, if they came from a data frame.
    """

    codes: np.ndarray
    words: np.ndarray
    columns: list[str]
    rows: np.ndarray
    widths: np.ndarray
    source: str
    separator: str | None = None
    frame: pd.DataFrame | None = None

    @classmethod
    def from_rows(
        cls, rows: Iterable[Sequence[Any]], source: str, separator: str | None = None
    ) -> Table:
        """Encode rows as they come, with empty cells after the short ones."""
        known: dict[Any, int] = defaultdict(count(1).__next__, {"": 0})
        flat, lengths = array("i"), array("i")
        for row in rows:
            flat.extend(map(known.__getitem__, row))
            lengths.append(len(row))
        widths = np.array(lengths)
        n, m = len(widths), widths.max(initial=0)
        check_grid(n, m)
        codes = np.zeros((n, m), dtype=np.int32)
        codes[np.arange(m) < widths[:, None]] = flat
        words = np.array([*map(as_word, known)], dtype=object)
        widths = widths if separator else np.full(n, m)
        return cls(codes, words, [""] * m, np.arange(n) + 1, widths, source, separator)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, source: str, rows: Any = None) -> Table:
        """Encode a data frame, whose rows are by default numbered from 1."""
        cells = frame.to_numpy(dtype=object, copy=True)
        for j in np.flatnonzero([dtype.kind in "bO" for dtype in frame.dtypes]):
            cells[:, j] = _hashable(cells[:, j])
        codes, distinct = pd.factorize(cells.ravel("F"))
        return cls(
            codes.astype(np.int32).reshape(cells.shape, order="F"),
            # Missing values have the code -1, which is the empty word at the end.
            np.array([*map(as_word, distinct), ""], dtype=object),
            [as_text(as_word(name)) for name in frame.columns],
            np.arange(len(frame)) + 1 if rows is None else np.asarray(rows),
            np.full(len(frame), frame.shape[1]),
            source,
            frame=frame,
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
            widths=self.widths[rows],
            columns=np.array(self.columns, dtype=object)[columns].tolist(),
            frame=None
            if self.frame is None
            else self.frame.iloc[rows].iloc[:, columns],
        )

    def without(self, columns: Iterable[int]) -> Table:
        """All but the columns at these positions."""
        return self.take(columns=~np.isin(range(len(self.columns)), list(columns)))

    def row(self, i: int) -> list[str]:
        """The cells of a row as text."""
        return [as_text(word) for word in self.words[self.codes[i]]]

    def levels(self, j: int) -> tuple[np.ndarray, np.ndarray]:
        """The distinct texts of a column in order of appearance, and each row's."""
        first_codes, used = pd.factorize(self.codes[:, j])
        self.check_calculated(self.words[used])
        # Words that differed only before trimming are one level.
        texts = np.array([as_text(word) for word in self.words[used]], dtype=object)
        second_codes, levels = pd.factorize(texts)
        return levels, second_codes[first_codes]

    def text(self, j: int) -> np.ndarray:
        """The cells of a column as text."""
        levels, codes = self.levels(j)
        return levels[codes]

    def check_calculated(self, words: Iterable[Any]) -> None:
        """Refuse these words if one stands for a formula without a result."""
        for word in words:
            if isinstance(word, str) and word.startswith(UNCALCULATED):
                raise self.error(
                    f"the formula in cell {word.removeprefix(UNCALCULATED)} was never "
                    "calculated; open the workbook in a spreadsheet program, "
                    "recalculate it and save it again."
                )

    def describe(self, i: int, j: int) -> str:
        """Name a cell's value and place, for a message."""
        word = as_text(self.words[self.codes[i, j]])
        return f"{quoted(word)} in row {self.rows[i]}, column {quoted(self.columns[j])}"

    def match(self, name: str) -> list[int]:
        """The columns with this name, or failing that, with it in another case."""
        name = str(as_word(str(name)))
        exact = [j for j, column in enumerate(self.columns) if column == name]
        folded = enumerate(map(str.casefold, self.columns))
        return exact or [j for j, column in folded if column == name.casefold()]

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

    def warn(self, message: str) -> None:
        """Warn about this table."""
        warn(f"{self.source}: {message}", DataWarning)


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


def as_word(value: Any) -> str | int | float:
    """A cell as the number that it is, or as trimmed text in one spelling."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        if not value.isascii():
            value = unicodedata.normalize("NFC", value.translate(_INVISIBLE))
        return value.strip().strip("\0")
    if isinstance(value, float | np.floating):
        return float(value)
    is_whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    return int(value) if is_whole else str(value)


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

"""The cells of any frame, column or array as words: trimmed text, or numbers.

Real tables repeat few words many times, so each is interpreted once.
"""

import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from irt_models.io.messages import quoted, table_error

# Compared in lower case. Among words, only the first set means "missing".
MISSING_TEXT = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"})
MISSING_NUMBER = MISSING_TEXT | {"none", "n.a.", ".", "-", "\N{EN DASH}", "\N{EM DASH}"}
# Starts the word for a formula without a result, which is an error only where used.
UNCALCULATED = "#UNCALCULATED "

# No-break spaces become spaces; zero-width spaces and stray byte-order marks go.
_INVISIBLE = {0xA0: " ", 0x202F: " ", 0x200B: None, 0xFEFF: None}
# Truth values would hash as 0 and 1, and nested values not at all.
_SPELLED_OUT = (bool, np.bool_, list, dict, set, np.ndarray)


def as_word(value: Any) -> str | int | float:
    """A cell as the number that it is, or as trimmed text in one spelling."""
    if isinstance(value, str):
        if not value.isascii():
            value = unicodedata.normalize("NFC", value.translate(_INVISIBLE))
        return value.strip().strip("\0")
    if isinstance(value, bytes):
        return as_word(value.decode(errors="backslashreplace"))
    if isinstance(value, float | np.floating):
        return float(value)
    is_whole = isinstance(value, int | np.integer) and not isinstance(value, bool)
    return int(value) if is_whole and abs(value) < sys.float_info.max else str(value)


def as_text(value: Any) -> str:
    """A cell as text; a stored 3.0 is "3", as a spreadsheet shows it."""
    word = as_word(value)
    return repr(word).removesuffix(".0") if isinstance(word, float) else str(word)


def distinct(data: Any) -> tuple[np.ndarray, np.ndarray]:
    """Words, and codes of the shape of ``data``: its cells are ``words[codes]``.

    A gap is "". Cells that differ only before trimming have a word each.
    """
    if isinstance(data, pd.Series) and data.dtype != object:
        codes, values = pd.factorize(data, use_na_sentinel=False)
    else:
        is_frame = isinstance(data, pd.DataFrame)
        cells = data.to_numpy(object) if is_frame else np.asarray(data, dtype=object)
        keys: Iterable[Any] = cells.flat
        if pd.api.types.infer_dtype(cells.ravel("K")) != "string":
            keys = (str(v) if isinstance(v, _SPELLED_OUT) else v for v in keys)
        codes, values = _factorize(keys)
        codes = codes.reshape(cells.shape)
    words = np.fromiter(map(as_word, values.tolist()), object)
    words[pd.isna(values)] = ""
    return words, codes


def _factorize(cells: Iterable[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Unlike pandas' own, this needs no copy of the cells and no wide codes."""
    known: dict[Any, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(known.__getitem__, cells), np.int32)
    return codes, np.fromiter(known, object)


def as_texts(data: Any) -> np.ndarray:
    """The cells as text, with "" for a gap."""
    texts, codes = _distinct_texts(data)
    return texts[codes]


def text_levels(column: Any) -> tuple[np.ndarray, np.ndarray]:
    """The distinct texts of a column in order of appearance, and each row's."""
    texts, codes = _distinct_texts(column)
    merged, levels = pd.factorize(texts)
    return levels, merged[codes]


def _distinct_texts(data: Any) -> tuple[np.ndarray, np.ndarray]:
    words, codes = distinct(data)
    check_calculated(words, data)
    texts = (word if isinstance(word, str) else as_text(word) for word in words)
    return np.fromiter(texts, object), codes


def is_filled(data: Any) -> np.ndarray:
    """Which cells hold more than blank text."""
    words, codes = distinct(data)
    return (words != "")[codes]


def is_missing(
    data: Any, declared: Sequence[Any] = (), markers: frozenset[str] = MISSING_NUMBER
) -> np.ndarray:
    """Which cells are one of the markers, or one of the user's codes for missing."""
    words, codes = distinct(data)
    texts = markers | {as_text(code).lower() for code in declared}
    return np.array([as_text(word).lower() in texts for word in words], bool)[codes]


def check_calculated(words: Iterable[Any], data: Any) -> None:
    """Refuse these words of a table if one stands for a formula without a result."""
    for word in words:
        if isinstance(word, str) and word.startswith(UNCALCULATED):
            raise table_error(
                data,
                f"the formula in cell {word.removeprefix(UNCALCULATED)} was never "
                "calculated; open the workbook in a spreadsheet program, recalculate "
                "it and save it again.",
            )


def describe_cell(data: Any, i: int, j: int = 0) -> str:
    """The value and place of the cell at this position, for a message."""
    table = pd.DataFrame(data)
    table.attrs = getattr(data, "attrs", {})
    text = as_texts(table.iloc[[i], j])[0]
    return f"{quoted(text)} in row {table.index[i]}, column {quoted(table.columns[j])}"

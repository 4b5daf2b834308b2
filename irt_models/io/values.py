"""Read the cells of a table as numbers, in whichever way they were spelled."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irt_models.io.table import Table, TableOptions, as_text, as_word, log, option

# Compared in lower case. Among words, only the first set means "missing".
MISSING_TEXT = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"})
MISSING_NUMBER = MISSING_TEXT | {"none", "n.a.", ".", "-", "\N{EN DASH}", "\N{EM DASH}"}
TRUTH_VALUES = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

# The decimal mark, and the spelling of a number with it: sign, digits, unit.
_NUMBER = {
    mark: re.compile(
        rf"([-+]?)[$€£¥]?((?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?) ?(%|[$€£¥])?"
    )
    for mark, group in (".,", ",.")
}
_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_TYPOGRAPHY = str.maketrans("\u2212\uff0d\uff0e\u2009", "--. ")


class Numbers(NamedTuple):
    """A table as floats: NaN where a cell is missing, and where it is other text."""

    values: np.ndarray
    is_text: np.ndarray


def parse_number(word: str | float, decimal: str = ".") -> float:
    """The number that a word spells with this decimal mark, or NaN."""
    if not isinstance(word, str):
        return float(word) if abs(word) < 1e308 else math.inf
    if decimal == "." and word.replace(".", "", 1).isdecimal():  # most, and quickly
        return float(word)
    if match := _NUMBER[decimal].fullmatch(word.translate(_TYPOGRAPHY)):
        sign, digits, unit = match.groups()
        return float(sign + digits.translate(_PLAIN[decimal])) / (
            100 if unit == "%" else 1
        )
    is_infinite = word.lower().lstrip("+-\u2212") in ("inf", "infinity")
    return math.inf if is_infinite else TRUTH_VALUES.get(word.lower(), math.nan)


def loose_number(word: str | float) -> float:
    """The number that a word spells with either decimal mark, or NaN."""
    value = parse_number(word, ".")
    return parse_number(word, ",") if math.isnan(value) else value


def loose_numbers(words: Iterable[Any]) -> np.ndarray:
    """`loose_number` of each word."""
    return np.fromiter(map(loose_number, words), float)


def is_missing(
    words: np.ndarray, declared: Sequence[Any], markers: frozenset[str] = MISSING_NUMBER
) -> np.ndarray:
    """Which words are one of the markers, or one of the user's codes for missing."""
    texts = markers | {as_text(as_word(code)).lower() for code in declared}
    return np.array([as_text(word).lower() in texts for word in words], dtype=bool)


def read_numbers(table: Table, options: TableOptions) -> Numbers:
    """Read every cell as a number, with one decimal mark for the whole table."""
    used = np.zeros(len(table.words), dtype=bool)
    used[table.codes] = True
    values = np.full(len(table.words), np.nan)
    decimal = options.decimal or _decimal_mark(table, used)
    values[used] = [parse_number(word, decimal) for word in table.words[used]]
    is_text = used & np.isnan(values)
    table.check_calculated(table.words[is_text])
    is_text[is_text] = ~is_missing(table.words[is_text], options.missing)
    # A code is matched by value too, so that -9 covers "-9.0".
    for code in map(as_word, options.missing):
        values[values == parse_number(code, decimal)] = np.nan
    return Numbers(values[table.codes], is_text[table.codes])


def read_column(table: Table, j: int, options: TableOptions) -> pd.Series:
    """A column in its own type; failing that as numbers, if all are, or as text."""
    if table.frame is not None and table.frame.dtypes.iloc[j] != np.dtype(object):
        return table.frame.iloc[:, j].reset_index(drop=True)
    levels, codes = table.levels(j)
    if table.frame is None:  # "007" is a code, and "yes" is a word
        is_text = any(re.match(r"0\d", s) or s.lower() in TRUTH_VALUES for s in levels)
        gaps = is_missing(levels, (), MISSING_TEXT)
    else:
        words = table.words[np.unique(table.codes[:, j])]
        is_text, gaps = any(isinstance(w, str) and w for w in words), levels == ""
    if not is_text:
        column, decimal = table.take(columns=[j]), options.decimal
        numbers = read_numbers(column, TableOptions(decimal=decimal))
        if not numbers.is_text.any():
            values = numbers.values[:, 0]
            is_whole = ((np.abs(values) < 2**53) & (values == values.round())).all()
            return pd.Series(values.astype(np.int64) if is_whole else values)
    return pd.Series(levels[codes]).mask(gaps[codes])


def first_cell(mask: np.ndarray) -> tuple[int, int]:
    """The row and column of the first true cell, in reading order."""
    i = int(mask.any(axis=1).argmax())
    return i, int(mask[i].argmax())


def _decimal_mark(table: Table, used: np.ndarray) -> str:
    """Tell a decimal point from a decimal comma by the numbers that allow only one."""
    # The first word that needs ".", that needs ",", and that reads both ways.
    examples: dict[str, Any] = {}
    for code, word in zip(np.flatnonzero(used), table.words[used], strict=True):
        if isinstance(word, str) and (
            "," in word or ("." not in examples and "." in word)
        ):
            marks = [mark for mark in ".," if not math.isnan(parse_number(word, mark))]
            either = "1,234" if "," in word else "1.234"
            examples.setdefault(either if len(marks) == 2 else "".join(marks), code)

    def where(kind: str) -> str:
        return table.describe(*first_cell(table.codes == examples[kind]))

    choice = f"say which with {option('decimal', '.')} or {option('decimal', ',')}."
    if "." in examples and "," in examples:
        raise table.error(
            f"{where('.')} has a decimal point but {where(',')} has a decimal comma. "
            f"Correct one of them, or {choice}"
        )
    if "," in examples:
        log.info("Numbers have decimal commas.")
        return ","
    # Semicolons separate the fields where the comma is the decimal mark, so there
    # 1.234 is as doubtful as 1,234 is anywhere.
    for kind in ("1,234", "1.234") if table.separator == ";" else ("1,234",):
        if kind in examples and "." not in examples:
            raise table.error(
                f"the mark in {where(kind)} may start decimals or group thousands. "
                f"For the decimal mark, {choice}"
            )
    return "."

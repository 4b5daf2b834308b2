"""Read the cells of a table as numbers, in whichever way they were spelled."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from irt_models.io.table import Table, TableOptions, as_text, as_word, log, option

# Compared in lower case. Among words, only the first set means "missing".
MISSING_TEXT = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "?"})
MISSING_NUMBER = MISSING_TEXT | {"none", "n.a.", ".", "-", "\N{EN DASH}", "\N{EM DASH}"}
TRUTH_VALUES = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

_TYPOGRAPHY = str.maketrans(
    {
        "\N{MINUS SIGN}": "-",
        "\N{FULLWIDTH HYPHEN-MINUS}": "-",
        "\N{FULLWIDTH FULL STOP}": ".",
        "\N{THIN SPACE}": " ",
    }
)


def _number_pattern(mark: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)"
    digits = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)"
    return re.compile(rf"([-+]?)[$€£¥]?({digits}(?:[eE][-+]?\d+)?) ?(%|[$€£¥])?")


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_PLAIN_DIGITS = {
    ".": str.maketrans("", "", ", '"),
    ",": str.maketrans(",", ".", ". '"),
}


@dataclass(frozen=True, eq=False)
class Numbers:
    """A table as floats: NaN where a cell is missing, and where it is other text."""

    values: np.ndarray
    is_text: np.ndarray


def parse_number(word: str | float, decimal: str = ".") -> float:
    """The number that a word spells with this decimal mark, or NaN."""
    if not isinstance(word, str):
        return float(word) if abs(word) < 1e308 else math.inf
    if decimal == "." and word.replace(".", "", 1).isdecimal():  # most, and quickly
        return float(word)
    if not word.isascii():
        word = word.translate(_TYPOGRAPHY)
    if not (match := _NUMBER[decimal].fullmatch(word)):
        if word.lower().lstrip("+-") in ("inf", "infinity"):
            return math.inf
        return TRUTH_VALUES.get(word.lower(), math.nan)
    sign, digits, unit = match.groups()
    value = float(sign + digits.translate(_PLAIN_DIGITS[decimal]))
    return value / 100 if unit == "%" else value


def loose_number(word: str | float) -> float:
    """The number that a word spells with either decimal mark, or NaN."""
    value = parse_number(word, ".")
    return parse_number(word, ",") if math.isnan(value) else value


def is_missing(
    words: np.ndarray, declared: Sequence[Any], markers: frozenset[str]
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
    values[used] = np.fromiter(
        (parse_number(word, decimal) for word in table.words[used]), float
    )
    is_text = used & np.isnan(values)
    is_text[is_text] = ~is_missing(
        table.words[is_text], options.missing, MISSING_NUMBER
    )
    # A code is matched by value too, so that -9 covers "-9.0".
    for code in map(as_word, options.missing):
        values[values == parse_number(code, decimal)] = np.nan
    return Numbers(values[table.codes], is_text[table.codes])


def first_cell(mask: np.ndarray) -> tuple[int, int]:
    """The row and column of the first true cell, in reading order."""
    i = int(mask.any(axis=1).argmax())
    return i, int(mask[i].argmax())


def _decimal_mark(table: Table, used: np.ndarray) -> str:
    """Tell a decimal point from a decimal comma by the numbers that allow only one."""
    examples = _decimal_examples(table.words, np.flatnonzero(used))

    def where(kind: str) -> str:
        codes = table.codes % len(table.words)
        return table.describe(*first_cell(codes == examples[kind]))

    choice = f"say which with {option('decimal', '.')} or {option('decimal', ',')}."
    if "." in examples and "," in examples:
        raise table.error(
            f"{where('.')} has a decimal point but {where(',')} has a decimal comma. "
            f"Correct one of them, or {choice}"
        )
    if "," in examples:
        log.info("Numbers have decimal commas.")
        return ","
    if "." not in examples:
        # Semicolons separate the fields where the comma is the decimal mark, so
        # there 1.234 is as doubtful as 1,234 is anywhere.
        for kind in ("1,234", "1.234") if table.separator == ";" else ("1,234",):
            if kind in examples:
                raise table.error(
                    f"the mark in {where(kind)} may start decimals or group "
                    f"thousands. For the decimal mark, {choice}"
                )
    return "."


def _decimal_examples(words: np.ndarray, used: np.ndarray) -> dict[str, int]:
    """A word that needs ".", one that needs ",", and any that read both ways."""
    examples: dict[str, int] = {}
    for code in used:
        word = words[code]
        if not isinstance(word, str):
            continue
        if "," in word or ("." not in examples and "." in word):
            point, comma = (not math.isnan(parse_number(word, mark)) for mark in ".,")
            if point and comma:
                examples.setdefault("1,234" if "," in word else "1.234", code)
            elif point or comma:
                examples.setdefault("." if point else ",", code)
    return examples

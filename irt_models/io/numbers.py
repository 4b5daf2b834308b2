"""Read cells as numbers, in whichever way they were spelled."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irt_models.io.messages import log, option, table_error
from irt_models.io.options import NO_OPTIONS, TableOptions
from irt_models.io.words import (
    MISSING_TEXT,
    as_word,
    check_calculated,
    describe_cell,
    distinct,
    is_missing,
    text_levels,
)

TRUTH_VALUES = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

# The decimal mark, and the spelling of a number with it: sign, digits, unit.
_NUMBER = {
    mark: re.compile(
        rf"([-+]?)[$€£¥]?((?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+)"
        rf"(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?|inf|infinity) ?[%$€£¥]?"
    )
    for mark, group in (".,", ",.")
}
_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_TYPOGRAPHY = str.maketrans("\u2212\uff0d\uff0e\u2009\u2019", "--. '")


class Numbers(NamedTuple):
    """Cells as floats: NaN where a cell is missing, and where it is other text."""

    values: np.ndarray
    is_text: np.ndarray


def read_numbers(data: Any, options: TableOptions = NO_OPTIONS) -> Numbers:
    """Read every cell of a frame or column as a number, with one decimal mark."""
    table = pd.DataFrame(data)
    table.attrs = getattr(data, "attrs", {})
    typed = np.array([dtype.kind in "biuf" for dtype in table.dtypes], dtype=bool)
    spelled = table.loc[:, ~typed] if typed.any() else table
    words, codes = distinct(spelled)
    decimal = options.decimal or _decimal_mark(spelled, words, codes)
    parsed = _parse(words, decimal)
    is_text = np.isnan(parsed)
    check_calculated(words[is_text], table)
    is_text[is_text] = ~is_missing(words[is_text], options.missing)
    if typed.any():
        numbers = Numbers(np.empty(table.shape), np.zeros(table.shape, dtype=bool))
        numbers.values[:, typed] = table.loc[:, typed].to_numpy(float, na_value=np.nan)
        numbers.values[:, ~typed] = parsed[codes]
        numbers.is_text[:, ~typed] = is_text[codes]
    else:
        numbers = Numbers(parsed[codes], is_text[codes])
    # A code is matched by value too, so that -9 covers "-9.0".
    for code in _parse([*map(as_word, options.missing)], decimal):
        numbers.values[numbers.values == code] = np.nan
    return Numbers(*(part.reshape(np.shape(data)) for part in numbers))


def loose_numbers(data: Any) -> np.ndarray:
    """The number that each cell spells with either decimal mark, or NaN."""
    words, codes = distinct(data)
    values = _parse(words, ".")
    values[np.isnan(values)] = _parse(words[np.isnan(values)], ",")
    return values[codes]


def read_column(column: pd.Series, options: TableOptions = NO_OPTIONS) -> pd.Series:
    """A column in its own type; failing that as numbers, if all are, or as text."""
    typed = column.attrs.get("typed", True)
    if typed and column.dtype != object:
        return pd.Series(column.array, name=column.name, copy=True)
    levels, codes = text_levels(column)
    if typed:
        is_text = any(isinstance(word, str) and word for word in distinct(column)[0])
        gaps = levels == ""
    else:  # "007" is a code, and "yes" is a word
        is_text = any(re.match(r"0\d", s) or s.lower() in TRUTH_VALUES for s in levels)
        gaps = is_missing(levels, (), MISSING_TEXT)
    if not is_text:
        values, words = read_numbers(column, TableOptions(decimal=options.decimal))
        if not words.any():
            is_whole = ((np.abs(values) < 2**53) & (values == values.round())).all()
            return pd.Series(values.astype(np.int64) if is_whole else values)
    return pd.Series(levels[codes]).mask(gaps[codes])


def _parse(words: Any, decimal: str) -> np.ndarray:
    """The number that each word spells with this decimal mark, or NaN."""
    # Not to_numeric, which in pandas 2 is often off in the last digit.
    plain = pd.Series([_plain(word, decimal) for word in words], dtype=object)
    per_cent = [isinstance(word, str) and word.endswith("%") for word in words]
    return plain.astype(float).to_numpy() / np.where(per_cent, 100, 1)


def _plain(word: Any, decimal: str) -> Any:
    """A number with a decimal point, and without thousands marks or a unit."""
    if not isinstance(word, str) or word.replace(".", "", decimal == ".").isdecimal():
        return word
    word = word.lower().translate(_TYPOGRAPHY)
    if match := _NUMBER[decimal].fullmatch(word):
        return match[1] + match[2].translate(_PLAIN[decimal])
    return TRUTH_VALUES.get(word, np.nan)


def _decimal_mark(table: pd.DataFrame, words: np.ndarray, codes: np.ndarray) -> str:
    """Tell a decimal point from a decimal comma by the numbers that allow only one."""

    def has(mark: str) -> np.ndarray:
        return np.array(
            [isinstance(word, str) and mark in word for word in words], bool
        )

    def where(kind: np.ndarray) -> str:
        return describe_cell(table, *divmod(int(kind[codes].argmax()), table.shape[1]))

    # Semicolons separate the fields where the comma is the decimal mark, so there
    # 1.234 is as doubtful as 1,234 is anywhere.
    doubtful = has(",") | (has(".") if table.attrs.get("separator") == ";" else False)
    if not doubtful.any():
        return "."
    marked = np.where(has(",") | has("."), words, "")
    point, comma = (~np.isnan(_parse(marked, mark)) for mark in ".,")
    point, comma, either = point & ~comma, comma & ~point, point & comma & doubtful
    choice = f"say which with {option('decimal', '.')} or {option('decimal', ',')}."
    if point.any() and comma.any():
        raise table_error(
            table,
            f"{where(point)} has a decimal point but {where(comma)} has a decimal "
            f"comma. Correct one of them, or {choice}",
        )
    if comma.any():
        log.info("Numbers have decimal commas.")
        return ","
    if either.any() and not point.any():
        raise table_error(
            table,
            f"the mark in {where(either)} may start decimals or group thousands. For "
            f"the decimal mark, {choice}",
        )
    return "."

"""Read the columns of a training table: numbers, dates, categories and their gaps.

A file and a user's frame are read by the same rules, and new rows as training was.
"""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, NotRequired, TypedDict

import numpy as np
import pandas as pd

from ensemble.data.columns import find_values, is_text, rows_of, time_kind
from irt_models.io import (
    MISSING_TEXT,
    TRUTH_VALUES,
    TableOptions,
    as_texts,
    describe_cell,
    is_missing,
    listing,
    log,
    looks_like_date,
    loose_numbers,
    option,
    quoted,
    read_dates,
    read_numbers,
    table_error,
    text_levels,
)

# Up to this many whole numbers beside repeated words are codes: 2, 3, 4, "5more".
MOST_CODES = 12

_PADDED = re.compile(r"0\d+")
_QUANTITY = r"^[-+]?\d[\d.,]* ?([^\d\s.,]\D{0,9})$"
_READINGS = "irt_ensemble_readings"


class Reading(TypedDict):
    """How a column was read in training, in the types of JSON.

    `kind` is "numbers", "dates", "text" or "identifier". `missing` lists the codes
    for a gap, beside those that numbers and dates always have.
    """

    kind: str
    missing: NotRequired[list[Any]]
    decimal: NotRequired[str]
    day_first: NotRequired[bool | None]


Readings = list[tuple[int, Reading]]
"""By position, the columns that were not taken as they came."""


def read_features(
    table: pd.DataFrame, options: TableOptions | None = None, text: Collection[int] = ()
) -> pd.DataFrame:
    """Give each column the type that its cells spell; `readings_of` tells how.

    Without the `options` of a file, only columns of strings are read. Categorical
    columns, and those at the positions `text`, are categories whatever they hold.
    """
    if is_read(table):
        return table
    is_file, options = options is not None, options or TableOptions()
    unread = [
        j
        for j, dtype in enumerate(table.dtypes)
        if j in text or _is_unread(table, j, dtype, is_file)
    ]
    if not unread:
        return with_readings(table, [])
    cells = table.iloc[:, unread]
    numbers = loose_numbers(cells)
    is_word = np.isnan(numbers) & ~is_missing(cells, options.missing)
    kinds = {
        j: "text"
        if j in text
        else _kind(cells.iloc[:, k], numbers[:, k], is_word[:, k])
        for k, j in enumerate(unread)
    }

    columns: dict[int, Any] = {}
    readings: Readings = []
    declared = list(options.missing)
    # One decimal mark serves all the numbers, and "1,2" among words has no say in it.
    numeric = [j for j in unread if kinds[j] == "numbers"]
    values = as_numbers(table.iloc[:, numeric], options, is_known=False)
    decimal = None if is_file else _decimal_mark(table.iloc[:, numeric], values)
    columns |= zip(numeric, values.T, strict=True)
    for j, kind in kinds.items():
        reading = Reading(kind=kind, missing=declared)
        if kind == "dates":
            columns[j], reading["day_first"] = _as_dates(table.iloc[:, j], options)
        elif kind == "text":
            column = table.iloc[:, j]
            reading["missing"] = [*declared, *_words_for_gaps(column)]
            if is_file:  # a workbook has numbers among its words
                column = pd.Series(as_texts(column), column.index, dtype="str")
            columns[j] = _masked(column, reading)
        elif decimal:  # not of a file, since the next may have another mark
            reading["decimal"] = decimal
        if reading["missing"] or len(reading) > 2:
            readings.append((j, reading))
    return with_readings(with_columns(table, columns), readings)


def is_read(table: pd.DataFrame) -> bool:
    """Whether `read_features` gave this table, or the one that these rows are from."""
    return _READINGS in table.attrs


def readings_of(table: Any) -> Readings:
    """How the table was read, if it `is_read`."""
    stored = getattr(table, "attrs", {}).get(_READINGS, "[]")
    return [(j, reading) for j, reading in json.loads(stored)]


def with_readings(table: pd.DataFrame, readings: Readings) -> pd.DataFrame:
    """Mark a table as read, so that no part of it is read in another way."""
    table = table.copy(deep=False)
    # As text, since pandas copies attrs deeply at every step.
    table.attrs = {**table.attrs, _READINGS: json.dumps(readings)}
    return table


def with_columns(table: pd.DataFrame, columns: dict[int, Any]) -> pd.DataFrame:
    """The table with other cells at some positions. It is not changed itself."""
    if not columns:
        return table
    if len(columns) == table.shape[1]:
        changed = pd.DataFrame(dict(sorted(columns.items())), table.index)
        changed.columns, changed.attrs = table.columns, table.attrs
        return changed
    table = table.copy(deep=False)
    for j, column in columns.items():
        table.isetitem(j, column)
    return table


def read_again(
    table: pd.DataFrame, readings: Readings, file: TableOptions | None = None
) -> dict[int, Any]:
    """By position, the columns of new rows that change if read as in training.

    Unless they are of a `file`, with its own decimal mark, those that have their
    type stay.
    """
    dtypes, columns = table.dtypes.tolist(), dict[int, Any]()
    numeric: list[int] = []
    for j, reading in readings:
        kind, missing = reading["kind"], reading.get("missing", [])
        if kind == "identifier" or not (file or missing or dtypes[j].kind == "O"):
            continue
        column, given = (
            table.iloc[:, j],
            file or TableOptions(decimal=reading.get("decimal")),
        )
        options = replace(given, missing=(*given.missing, *missing))
        is_spelled = file or is_text(column)
        if kind == "text" and (masked := _masked(column, reading)) is not column:
            columns[j] = masked
        elif kind == "numbers" and (is_spelled or (missing and not time_kind(column))):
            if not numeric or len(reading) > 1:  # they are the same for all of a table
                for_numbers = options
            numeric.append(j)
        elif kind == "dates" and is_spelled:
            columns[j] = _as_dates(column, options, reading)[0]
        elif kind == "durations" and is_spelled:
            columns[j] = pd.to_timedelta(as_texts(column), errors="coerce")
            if (bad := columns[j].isna() & ~is_missing(column, options.missing)).any():
                _refuse(column, bad, "a duration", is_known=True)
    if numeric:
        values = as_numbers(table.take(numeric, axis=1), for_numbers, is_known=True)
        columns |= zip(numeric, values.T, strict=True)
    return columns


def as_numbers(cells: Any, options: TableOptions, *, is_known: bool) -> np.ndarray:
    """The numbers of a column or a table. A cell that is none is refused."""
    with _advising(cells, "to numbers, as the decimal= and thousands= of read_csv do"):
        numbers = read_numbers(cells, options)
    if (bad := numbers.is_text | np.isinf(numbers.values)).any():
        _refuse(cells, bad, "a finite number", is_known=is_known)
    return numbers.values


def _as_dates(
    column: pd.Series, options: TableOptions, trained: Reading | None = None
) -> tuple[np.ndarray, bool | None]:
    """The dates of a column, and whether the day comes before the month."""
    if trained is not None and not options.missing:
        with suppress(ValueError, TypeError):  # the usual spelling, and much quicker
            times = pd.to_datetime(as_texts(column), format="ISO8601", utc=True)
            return times.tz_localize(None).to_numpy(), None
    with _advising(column, "with pandas.to_datetime, which takes format="):
        dates = read_dates(
            column, options, trained.get("day_first") if trained else None
        )
    if dates.is_text.any():
        _refuse(column, dates.is_text, "a date", is_known=trained is not None)
    return dates.values, dates.day_first


def as_categories(
    column: pd.Series, options: TableOptions, known: Sequence[Any]
) -> pd.Series:
    """A file's column as text, where a word for "missing" is a gap unless `known`."""
    levels, codes = text_levels(column)
    absent = is_missing(levels, (), MISSING_TEXT)
    absent[absent] = find_values(levels[absent], known) < 0
    absent |= is_missing(levels, options.missing, frozenset())
    return pd.Series(levels[codes], column.index, dtype="str").mask(absent[codes])


@contextmanager
def _advising(cells: Any, conversion: str) -> Iterator[None]:
    """End a refusal with advice for a frame, in place of a file's options."""
    try:
        yield
    except ValueError as error:
        if "source" in cells.attrs:
            raise
        cause = str(error).rpartition(". ")[0]
        raise ValueError(f"{cause}. Convert the column {conversion}.") from None


def _decimal_mark(cells: pd.DataFrame, values: np.ndarray) -> str:
    with_point = read_numbers(cells, TableOptions(decimal=".")).values
    return "." if np.array_equal(with_point, values, equal_nan=True) else ","


def _is_unread(table: pd.DataFrame, j: int, dtype: Any, is_file: bool) -> bool:
    if isinstance(dtype, pd.CategoricalDtype) or dtype.kind in "mM":
        return False
    if is_file or dtype.kind != "O":
        return is_file or dtype.kind in "US"
    column = table.iloc[:, j]
    return is_text(column) and any(isinstance(cell, str) for cell in column)


def _kind(column: pd.Series, numbers: np.ndarray, is_word: np.ndarray) -> str:
    """What most cells are. A stray one is refused when they are read."""
    if not is_word.any():
        whole = numbers == numbers.round()
        cells = pd.unique(column.to_numpy()[whole]) if column.dtype.kind == "O" else ()
        padded = [
            c for c in cells if isinstance(c, str) and _PADDED.fullmatch(c.strip())
        ]
        return _codes(column, padded) if padded else "numbers"
    texts = pd.Series(as_texts(column), dtype=object)
    words = texts[is_word].value_counts()
    # Beside other words, "yes" and "no" are words too.
    numbers = numbers[~np.isnan(numbers) & ~texts.str.lower().isin(TRUTH_VALUES)]
    if len(numbers) < words.sum():
        if words[looks_like_date(words.index.to_numpy())].sum() > words.sum() / 2:
            return "dates"
        _refuse_quantities(column, words.index)
        return "text"
    distinct = np.unique(numbers)
    are_few = len(distinct) <= MOST_CODES and (distinct == distinct.round()).all()
    # A spreadsheet's errors start with "#".
    if are_few and words.min() > 1 and not words.index.str.startswith("#").any():
        return _codes(column, words.index)
    return "numbers"


def _codes(column: pd.Series, examples: Any) -> str:
    log.info(
        "Column %s holds codes such as %s, so its values are categories.",
        quoted(column.name),
        quoted(examples[0]),
    )
    return "text"


def _words_for_gaps(column: pd.Series) -> list[str]:
    levels = text_levels(column.dropna())[0]
    words = levels[is_missing(levels, (), MISSING_TEXT)].tolist()
    # A table that leaves its gaps empty means something else by NA.
    if "NA" in words and ("" in words or column.hasnans):
        log.info(
            "Column %s has empty cells, so 'NA' in it is a value.", quoted(column.name)
        )
        words = [word for word in words if word.upper() != "NA"]
    return words


def _masked(column: pd.Series, reading: Reading) -> pd.Series:
    absent = is_missing(column.array, reading["missing"], frozenset({""}))
    return column.mask(absent) if absent.any() else column


def _refuse_quantities(column: pd.Series, words: pd.Index) -> None:
    """As categories, "71 kg" and "72 kg" would have nothing to do with each other."""
    if len(words) <= MOST_CODES or not re.match(_QUANTITY, words[0]):
        return
    units = words.str.extract(_QUANTITY, expand=False)
    if units.nunique(dropna=False) == 1:
        raise table_error(
            column,
            f"column {quoted(column.name)} holds numbers with a unit "
            f"({listing(words, 2)}). Write plain numbers, or for categories "
            f"{_how_to_say_text(column)}.",
        )


def _refuse(cells: Any, bad: np.ndarray, what: str, *, is_known: bool) -> None:
    """Name the first of the `bad` cells, and the ways on."""
    if bad.ndim == 2:
        j = int(bad.any(axis=0).argmax())
        cells, bad = cells.iloc[:, j], bad[:, j]
    i = int(bad.argmax())
    fixes = "Correct it, or for 'unknown' write NaN"
    if "source" in cells.attrs:
        code = as_texts(cells)[i]
        fixes = f"Correct it, or for 'unknown' use {option('missing', code)}"
    if not is_known:
        fixes += f", or for categories {_how_to_say_text(cells)}"
    others = "was in training" if is_known else "is in other rows"
    share = f" That goes for {rows_of(bad.sum(), len(bad))}." if bad.sum() > 1 else ""
    raise table_error(
        cells,
        f"{describe_cell(cells, i)} is not {what}, as it {others}.{share} {fixes}.",
    )


def _how_to_say_text(column: pd.Series) -> str:
    if "source" in column.attrs:
        return f"use --text {quoted(column.name)}"
    return "give the column the dtype 'category'"

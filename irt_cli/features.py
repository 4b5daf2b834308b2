"""Read the columns of a table as numbers, dates or categories."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ensemble.data.columns import find_values
from ensemble.data.schema import rows_of
from irt_models.io.table import Table, TableOptions, listing, log, option, quoted
from irt_models.io.values import MISSING_TEXT, TRUTH_VALUES, is_missing, read_numbers

_ISO_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d([T ]\d\d:\d\d.*)?")
_OTHER_DATE = re.compile(
    r"(\d\d?[-/. ](\d\d?|[^\W\d]{3,9})[-/. ]|[^\W\d]{3,9} \d\d?, )\d{4}( .*)?"
    r"|\d\d?/\d\d?/\d\d"
)
WHOLE_NUMBER = re.compile(r"(0|-?[1-9]\d{0,14})([.,]0+)?")
_FRACTION = re.compile(r"-?\d*[.,]\d+")
# Up to this many whole numbers beside repeated words are codes: 2, 3, 4, "5more".
MOST_CODES = 12


def read_features(
    table: Table,
    kinds: Mapping[str, str | None],
    options: TableOptions,
    known: Mapping[str, Sequence[Any]] | None = None,
) -> pd.DataFrame:
    """Each column as its kind; a kind that is not given is told from the cells.

    `known` holds the categories of training, if there has been any.
    """
    # Text is kept out of the numbers, so that "1,2" in it sets no decimal mark.
    numeric = [j for j, name in enumerate(table.columns) if kinds.get(name) != "text"]
    numbers = read_numbers(table.take(columns=numeric), options)
    among_numbers = {j: k for k, j in enumerate(numeric)}
    columns = {}
    for j, name in enumerate(table.columns):
        kind = kinds.get(name)
        if kind == "text":
            seen = None if known is None else known.get(name, ())
            columns[name] = read_categories(table, j, options, seen)
            continue
        values = numbers.values[:, among_numbers[j]]
        is_text = numbers.is_text[:, among_numbers[j]]
        kind = kind or _kind(table, j, values, is_text)
        if kind == "number":
            _check_numbers(table, j, values, is_text, is_known=bool(kinds.get(name)))
            columns[name] = pd.Series(values)
        elif kind == "date":
            columns[name] = _dates(table, j, is_text | ~np.isnan(values))
        else:
            columns[name] = read_categories(
                table, j, options, None if known is None else ()
            )
    return pd.DataFrame(columns)


def _kind(table: Table, j: int, values: np.ndarray, is_text: np.ndarray) -> str:
    if not is_text.any():
        return "number"
    texts = pd.Series(table.text(j)[is_text]).value_counts()
    # Beside other words, "yes" and "no" are words too.
    is_truth = pd.Series(table.text(j)).str.lower().isin(TRUTH_VALUES).to_numpy()
    numbers = values[~np.isnan(values) & ~is_truth]
    if len(numbers) < texts.sum():
        dated = [
            bool(_ISO_DATE.fullmatch(t) or _OTHER_DATE.fullmatch(t))
            for t in texts.index
        ]
        return "date" if texts[dated].sum() > texts.sum() / 2 else "text"
    distinct = np.unique(numbers)
    are_codes = len(distinct) <= MOST_CODES and (distinct == distinct.round()).all()
    if (
        are_codes
        and texts.min() > 1
        and not any(t.startswith("#") for t in texts.index)
    ):
        log.info(
            "Column %s holds %s beside numbers, so its values are categories.",
            quoted(table.columns[j]),
            listing(texts.index, 3),
        )
        return "text"
    return "number"


def _check_numbers(
    table: Table, j: int, values: np.ndarray, is_text: np.ndarray, *, is_known: bool
) -> None:
    if (bad := is_text | np.isinf(values)).any():
        i = int(bad.argmax())
        fixes = f"Correct it, or for 'unknown' use {option('missing', table.row(i)[j])}"
        if not is_known:
            fixes += f", or for categories {option('text', table.columns[j])}"
        others = "was in training" if is_known else "is in other rows"
        n_bad = int(bad.sum())
        share = f" That goes for {rows_of(n_bad, len(bad))}." if n_bad > 1 else ""
        raise table.error(
            f"{table.describe(i, j)} is not a finite number, as it {others}.{share} "
            f"{fixes}."
        )


def _dates(table: Table, j: int, present: np.ndarray) -> pd.Series:
    texts = pd.Series(table.text(j), dtype=object).where(present)
    is_iso = texts.map(lambda text: bool(_ISO_DATE.fullmatch(str(text))))
    dates = pd.to_datetime(
        texts.where(is_iso), format="ISO8601", errors="coerce", utc=True
    )
    if (bad := present & dates.isna().to_numpy()).any():
        raise table.error(
            f"{table.describe(int(bad.argmax()), j)} is not a date like 2024-01-31, "
            "the one order that cannot be misread. Rewrite the dates, or leave the "
            f"column out of training with {option('ignore', table.columns[j])}."
        )
    return dates.dt.tz_localize(None)


def read_categories(
    table: Table, j: int, options: TableOptions, known: Sequence[Any] | None = None
) -> pd.Series:
    """A column as text, where a word for "missing" is a gap unless it is `known`."""
    levels, codes = table.levels(j)
    # In training, a file that leaves its gaps empty means something else by NA.
    if known is None and (known := ["NA"] if {"", "NA"} <= set(levels) else []):
        log.info(
            "Column %s has empty cells, so 'NA' in it is a value.",
            quoted(table.columns[j]),
        )
    absent = is_missing(levels, (), MISSING_TEXT)
    absent[absent] = find_values(levels[absent], known) < 0
    absent |= is_missing(levels, options.missing, frozenset())
    return pd.Series(levels[codes], dtype="str").mask(absent[codes])


def column_kinds(features: pd.DataFrame) -> dict[str, str]:
    """Whether each column is a "number", a "date" or "text"."""
    kinds = {"f": "number", "M": "date"}
    return {name: kinds.get(t.kind, "text") for name, t in features.dtypes.items()}


def is_measurement(text: str) -> bool:
    return bool(_FRACTION.fullmatch(text)) and not WHOLE_NUMBER.fullmatch(text)

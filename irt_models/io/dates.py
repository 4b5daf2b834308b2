"""Read cells as dates, with one order of day and month for the whole column."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irt_models.io.messages import option, table_error
from irt_models.io.options import NO_OPTIONS, TableOptions
from irt_models.io.words import (
    describe_cell,
    distinct,
    is_missing,
    text_levels,
)

_DAY, _MONTH = r"\d\d?(?:st|nd|rd|th)?", r"(?:0?\d|1[0-2])"
_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<day>"
    rf"\d{{4}}[-/.]{_MONTH}[-/.]\d\d?"
    # A month in another language cannot be read, but must not pass for a category.
    rf"|{_DAY}[-/. ]+(?:\d\d?|[^\W\d]{{3,9}}\.?)[-/., ]+\d{{4}}"
    rf"|{_NAME}[- ]+{_DAY}[-, ]+\d{{4}}"
    # With a year of two digits, only what is unlike a version or a code.
    rf"|(?:\d\d?/\d\d?/|[0-3]\d\.[01]\d\.|\d\d?[- ]{_NAME}[- ])\d\d"
    r")(?:(?:T|,? +(?:at )?)(?P<time>\d\d?:\d\d.*))?",
    re.IGNORECASE,
)
# A zone must be an offset: a name such as CST stands for several.
_TIME = r"[\d:.,]+ ?(?:[AaPp][Mm])? ?(?:Z|[-+][\d:]+)?"
# What stands between day, month and year, with the "th" of 13th and the "t" of Sept.
_BETWEEN = re.compile(r"(?i)(?:(?<=\d)(?:st|nd|rd|th)|(?<=sep)t)?[-/., ]+")
_NAMED = ("%d %b %Y", "%b %d %Y", "%d %b %y")
_CERTAIN = ("%Y %m %d", *_NAMED, *(short.replace("b", "B") for short in _NAMED))
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")


class Dates(NamedTuple):
    """Cells as times in UTC: NaT where a cell is missing, and where it is other text.

    ``day_first`` is the order of dates such as 05.06.2023, if there were any.
    """

    values: np.ndarray
    is_text: np.ndarray
    day_first: bool | None


def looks_like_date(data: Any) -> np.ndarray:
    """Which cells have the shape of a date, whether or not there is such a day."""
    words, codes = distinct(data)
    return np.array([bool(_DATE.fullmatch(str(word))) for word in words], bool)[codes]


def read_dates(
    column: pd.Series, options: TableOptions = NO_OPTIONS, day_first: bool | None = None
) -> Dates:
    """Read a column as dates. ``day_first`` decides where its own cells do not."""
    if column.dtype.kind == "M" and not options.missing:
        return Dates(_in_utc(column), np.zeros(len(column), dtype=bool), day_first)
    levels, codes = text_levels(column)
    absent = is_missing(levels, options.missing)
    parts = pd.Series(np.where(absent, "", levels), dtype=object).str.extract(
        f"^{_DATE.pattern}$", flags=_DATE.flags
    )
    day_codes, days = pd.factorize(parts["day"].fillna(""))
    days, day_first = _iso_days(pd.Series(days), column, day_codes[codes], day_first)
    times = parts["time"].fillna("00:00").str.replace("GMT|UTC", "", regex=True)
    readable = (days[day_codes] != "") & times.str.fullmatch(_TIME).to_numpy(bool)
    spelled = days[day_codes] + " " + times.to_numpy(object)
    values = _in_utc(np.where(readable, spelled, ""))
    return Dates(values[codes], (np.isnat(values) & ~absent)[codes], day_first)


def _iso_days(
    days: pd.Series, column: pd.Series, codes: np.ndarray, day_first: bool | None
) -> tuple[np.ndarray, bool | None]:
    """The days like 2023-06-16, or "" where there is none, and the order found."""
    days = days.astype(str).str.replace(_BETWEEN, " ", regex=True)

    def read(formats: tuple[str, ...]) -> np.ndarray:
        tries = [pd.to_datetime(days, format=f, errors="coerce") for f in formats]
        found = np.fmax.reduce([dates.to_numpy("datetime64[D]") for dates in tries])
        return np.where(np.isnat(found), "", found.astype(str)).astype(object)

    def where(kind: np.ndarray) -> str:
        return describe_cell(column, int(kind[codes].argmax()))

    certain = read(_CERTAIN)
    by_day = np.where(certain == "", read(_DAY_FIRST), certain)
    by_month = np.where(certain == "", read(_MONTH_FIRST), certain)
    needs_day = (by_day != "") & (by_month == "")
    needs_month = (by_month != "") & (by_day == "")
    advice = (
        "Write the dates like 2023-06-16, or leave the column out with "
        f"{option('ignore', column.name)}."
    )
    # Spreadsheets take these years for 1930 to 1968, and pandas for 2030 to 2068.
    short = days.str.fullmatch(r"\d\d? \w+ ([3-5]\d|6[0-8])").to_numpy(bool)
    if (short := short & ((by_day != "") | needs_month)).any():
        raise table_error(column, f"the century of {where(short)} is unclear. {advice}")
    if needs_day.any() and needs_month.any():
        raise table_error(
            column,
            f"{where(needs_day)} has the day first, but {where(needs_month)} has the "
            f"month first. {advice}",
        )
    if needs_day.any() or needs_month.any():
        day_first = bool(needs_day.any())
    if day_first is None and (by_day != by_month).any():
        raise table_error(
            column,
            f"day and month cannot be told apart in {where(by_day != by_month)}, nor "
            f"by any other row. {advice}",
        )
    return by_day if day_first else by_month, day_first


def _in_utc(times: Any) -> np.ndarray:
    parsed = pd.to_datetime(times, format="mixed", errors="coerce", utc=True)
    return pd.DatetimeIndex(parsed).tz_localize(None).to_numpy("datetime64[us]")

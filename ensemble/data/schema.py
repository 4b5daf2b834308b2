"""Remember what each column held in training, and hold new rows against it."""

from dataclasses import replace
from typing import Any, NotRequired, TypedDict

import numpy as np
import pandas as pd
from scipy import special

from ensemble.data.columns import (
    as_table,
    find_values,
    is_free_text,
    is_text,
    rows_of,
    spelling,
    time_kind,
    value_codes,
)
from ensemble.data.reading import (
    Reading,
    Readings,
    as_categories,
    as_dates,
    as_numbers,
    read_again,
    with_columns,
    with_readings,
)
from irt_models.exceptions import DataWarning, warn
from irt_models.io import TableOptions, listing, quoted, table_error

# A text column with more values than this is not taken for categories.
MOST_VALUES = 10_000
# Gaps or new values are named if the training rows give them less than this chance.
UNLIKELY = 1e-3
# Fewer new gaps than this share of the rows are everyday missing values.
MANY_GAPS = 0.25
MANY_COLUMNS = 3
MOST_FINDINGS = 5

_DTYPE_KINDS = {"numbers": "biuf", "dates": "M", "durations": "m"}


class Column(TypedDict):
    """One training column, in the types of JSON.

    `kind` is "numbers", "dates", "durations", "text" or "identifier", and `missing`
    the share of gaps. Categories have `values`, which are `spelled` as text if JSON
    cannot hold them, and `novel`, the share of new rows that should bring a new one.
    scikit-learn's encoders tell None from NaN, hence `gaps_are_none`. There is a
    `reading` unless the column was taken as it came.
    """

    kind: str
    dtype: str
    missing: float
    values: NotRequired[list[Any]]
    spelled: NotRequired[bool]
    ordered: NotRequired[bool]
    novel: NotRequired[float]
    gaps_are_none: NotRequired[bool]
    reading: NotRequired[Reading]


def describe(X: Any, readings: Readings | None = None) -> list[Column] | None:
    """The schema of a table, by position; None for other kinds of features."""
    if (table := as_table(X)) is None:
        return None
    schema = []
    for j, (dtype, gaps) in enumerate(
        zip(table.dtypes, table.isna().mean(), strict=True)
    ):
        column = Column(kind="numbers", dtype=str(dtype), missing=float(gaps))
        if dtype.kind not in "biuf":
            column["kind"] = _kind(table.iloc[:, j])
        if column["kind"] == "text":
            _note_values(table.iloc[:, j], column)
        schema.append(column)
    for j, reading in readings or ():
        schema[j]["kind"], schema[j]["reading"] = reading["kind"], reading
    return schema


def conform(X: Any, schema: list[Column] | None) -> Any:
    """Read and respell `X` as the training rows were, and warn of what is new in it."""
    if schema is None or (table := as_table(X)) is None:
        return X
    findings, changed = [], dict[int, Any]()
    readings = [(j, c["reading"]) for j, c in enumerate(schema) if "reading" in c]
    as_given, table = table, read_again(table, readings)
    # Where many columns have values that were seen once, one more such is no news.
    n_spared = int(
        sum(bool(trained.get("novel")) for trained in schema) >= MANY_COLUMNS
    )
    n_gaps = table.isna().to_numpy().sum(axis=0)
    for j, (dtype, trained) in enumerate(zip(table.dtypes, schema, strict=True)):
        kind, unseen = trained["kind"], None
        if kind == "identifier":
            changed[j] = np.zeros(len(table), dtype=int)
            continue
        if dtype.kind not in _DTYPE_KINDS.get(kind, ""):
            given = table.iloc[:, j]
            if kind != "text":
                column = _match_kind(given, trained)
            else:
                column, unseen = _match_values(given, trained, n_spared)
            if column is not given:
                changed[j], n_gaps[j] = column, pd.isna(column.array).sum()
        if finding := _gaps(n_gaps[j], len(table), trained["missing"]) or unseen:
            findings.append(f"Column {table.columns[j]!r} {finding}.")
    if findings:
        shown = findings[:MOST_FINDINGS]
        if n_more := len(findings) - len(shown):
            shown.append(f"{n_more} more columns differ from training.")
        advice = "Correct those rows, or train again on rows like them."
        warn(" ".join([*shown, advice]), DataWarning)
    table = with_columns(table, changed)
    if not isinstance(X, pd.DataFrame):
        return X if table is as_given else table.to_numpy(dtype=object)
    # Our encoder need not read it again. Only identifiers are read for other members.
    is_ours = any(reading["kind"] != "identifier" for _, reading in readings)
    return with_readings(table, readings) if is_ours else table


def _kind(column: pd.Series) -> str:
    return "text" if is_text(column) else time_kind(column) or "numbers"


def _note_values(column: pd.Series, entry: Column) -> None:
    codes, values = value_codes(column)
    entry["gaps_are_none"] = any(gap is None for gap in column[codes < 0][:1])
    # Good and Turing: new values are as common as values that were seen once.
    novel = float((np.bincount(codes[codes >= 0]) == 1).sum() / len(codes))
    if isinstance(column.dtype, pd.CategoricalDtype):
        values, entry["ordered"] = column.cat.categories.tolist(), column.cat.ordered
    elif len(values) > MOST_VALUES or (novel > 0.5 and len(values) > 20):
        return  # names
    elif is_free_text(column):
        return
    entry["spelled"] = not all(isinstance(v, str | int | float) for v in values)
    entry["values"] = list(map(spelling, values)) if entry["spelled"] else values
    entry["novel"] = novel


def _is_unlikely(count: int, n_rows: int, rate: float) -> bool:
    """Whether `count` or more of the rows would hardly come about at this rate."""
    return bool(count and special.bdtrc(count - 1, n_rows, rate) < UNLIKELY)


def _gaps(n_gaps: int, n_rows: int, rate: float) -> str | None:
    if rate == 1 and n_gaps < n_rows:
        filled = rows_of(n_rows - n_gaps, n_rows)
        return f"was empty in training, and has a value in {filled}"
    many = n_gaps == n_rows or n_gaps / n_rows >= rate + MANY_GAPS
    if many and _is_unlikely(n_gaps, n_rows, rate):
        before = f"in {rate:.1%} of the training rows" if rate else "never in training"
        return f"is empty in {rows_of(n_gaps, n_rows)}, but {before}"
    return None


def _match_values(
    column: pd.Series, trained: Column, n_spared: int
) -> tuple[pd.Series, str | None]:
    if "values" not in trained:
        return column, None
    known, (codes, given) = trained["values"], value_codes(column)
    places = find_values(given, known)
    unseen = [value for value, k in zip(given, places, strict=True) if k < 0]
    n_unseen, finding = int(np.append(places < 0, False)[codes].sum()), None
    if n_unseen > n_spared and _is_unlikely(n_unseen, len(codes), trained["novel"]):
        finding = (
            f"holds {listing(unseen, 5)} in {rows_of(n_unseen, len(codes))}, where "
            f"training had {listing(known, 5)}"
        )
    if trained["spelled"]:
        return column, finding

    matched = [v if k < 0 else known[k] for v, k in zip(given, places, strict=True)]
    is_category = trained["dtype"] == "category"
    is_same = repr(matched) == repr(given) and column.dtype.name != "category"
    if is_same and not is_category:
        return column, finding
    gap = None if trained.get("gaps_are_none") else np.nan
    cells = pd.Series([*matched, gap], dtype=object).iloc[codes]
    if is_category:
        # Members may go by the codes, so those of training come first.
        cells = cells.astype(pd.CategoricalDtype(known + unseen, trained["ordered"]))
    return cells.set_axis(column.index), finding


def _match_kind(column: pd.Series, trained: Column) -> pd.Series:
    """Read text as the numbers or times that it spells; refuse any other change."""
    kind, found = trained["kind"], _kind(column)
    if found == kind or trained["missing"] == 1 or column.isna().all():
        return column
    if found == "text" and kind != "durations":
        read = read_again(column.to_frame(), [(0, Reading(kind=kind))]).iloc[:, 0]
        return _in_zone(read, trained) if kind == "dates" else read
    if found == "text":
        durations = pd.to_timedelta(column.astype(object), errors="coerce")
        if durations.count() == column.count():
            return durations
        column = column[durations.isna()]
    raise ValueError(
        f"Column {column.name!r} held {kind} in training, but holds {found} such as "
        f"{str(column.dropna().iloc[0])!r}; pass {kind}, or NaN if they are unknown."
    )


def _in_zone(dates: pd.Series, trained: Column) -> pd.Series:
    zone = getattr(pd.api.types.pandas_dtype(trained["dtype"]), "tz", None)
    return dates if zone is None else dates.dt.tz_localize("UTC").dt.tz_convert(zone)


def read_as_trained(
    table: pd.DataFrame, schema: list[Column], options: TableOptions
) -> pd.DataFrame:
    """Give the columns of a file, in the order of `schema`, their types of training."""
    columns: dict[int, Any] = {}
    numeric = [j for j, trained in enumerate(schema) if trained["kind"] == "numbers"]
    codes = [
        c for j in numeric for c in schema[j].get("reading", {}).get("missing", ())
    ]
    for_numbers = replace(options, missing=[*options.missing, *dict.fromkeys(codes)])
    values = as_numbers(table.iloc[:, numeric], for_numbers, is_known=True)
    for j, numbers in zip(numeric, values.T, strict=True):
        columns[j] = _narrowed(pd.Series(numbers, table.index), schema[j]["dtype"])
    for j, trained in enumerate(schema):
        reading = trained.get("reading", Reading(kind=trained["kind"]))
        if trained["kind"] == "dates":
            own = replace(
                options, missing=[*options.missing, *reading.get("missing", ())]
            )
            dates = as_dates(table.iloc[:, j], own, reading)[0]
            columns[j] = _in_zone(pd.Series(dates, table.index), trained)
        elif j not in columns:
            cells = as_categories(table.iloc[:, j], options, _known(table, j, trained))
            if trained.get("gaps_are_none"):
                cells = cells.astype(object).where(cells.notna(), None)
            columns[j] = cells
    return with_columns(table, columns)


def _narrowed(numbers: pd.Series, dtype: str) -> pd.Series:
    """Floats in the type of training, if it holds them."""
    try:
        with np.errstate(all="ignore"):
            typed = numbers.astype(dtype)
    except (TypeError, ValueError):  # a gap or a fraction among whole numbers
        return numbers
    is_same = np.allclose(typed.astype(float), numbers, 1e-6, 0, equal_nan=True)
    return typed if is_same else numbers


def _known(table: pd.DataFrame, j: int, trained: Column) -> list[Any]:
    """The categories of training that a cell of a file can stand for."""
    values = trained.get("values", [])
    texts = pd.Series([v for v in values if isinstance(v, str)], dtype=object)
    if (twins := texts[texts.str.strip().duplicated(keep=False)]).size:
        raise table_error(
            table,
            f"column {quoted(table.columns[j])} held {listing(twins, 4)} in training, "
            "which a file cannot tell apart; predict from Python, or strip the spaces "
            "and train again.",
        )
    # An empty cell is a gap, if training had any.
    return [v for v in values if not (trained["missing"] and str(v).strip() == "")]

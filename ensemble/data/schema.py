"""Remember what each column held in training, and hold new rows against it."""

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
    read_again,
    with_columns,
    with_readings,
)
from irt_models.exceptions import DataWarning, warn
from irt_models.io import (
    MISSING_TEXT,
    TableOptions,
    is_missing,
    listing,
    quoted,
    table_error,
)

# A text column with more values than this is not taken for categories.
MOST_VALUES = 10_000
# Gaps or new values are named if the training rows give them less than this chance.
UNLIKELY = 1e-3
# Fewer new gaps than this share of the rows are everyday missing values.
MANY_GAPS = 0.25
MANY_COLUMNS = 3
MOST_FINDINGS = 5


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


def read_as_trained(
    table: pd.DataFrame, schema: list[Column], file: TableOptions | None = None
) -> pd.DataFrame:
    """Give the columns of a frame or a `file` the types that they had in training."""
    texts, readings = {}, []
    for j, trained in enumerate(schema):
        if trained["kind"] != "text" and trained["missing"] < 1:
            readings.append((j, trained.get("reading", Reading(kind=trained["kind"]))))
        elif file:
            texts[j] = _categories_of_file(table.iloc[:, j], trained, file)
        elif trained["missing"] < 1 and "reading" in trained:
            readings.append((j, trained["reading"]))
    columns = {
        j: _typed(pd.Series(cells, table.index), schema[j])
        for j, cells in read_again(table, readings, file).items()
    }
    return with_columns(table, columns | texts)


def conform(X: Any, schema: list[Column] | None) -> Any:
    """Read and respell `X` as the training rows were, and warn of what is new in it."""
    if schema is None or (as_given := as_table(X)) is None:
        return X
    table, findings, changed = read_as_trained(as_given, schema), [], dict[int, Any]()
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
        if trained["missing"] == 1:  # nothing was learned of its values
            if n_gaps[j] < len(table) or str(dtype) != trained["dtype"]:
                codes = trained.get("reading", {}).get("missing", ())
                n_gaps[j] = is_missing(table.iloc[:, j], codes).sum()
                changed[j] = pd.Series(index=table.index, dtype=trained["dtype"])
        elif kind == "text":
            column, unseen = _match_values(given := table.iloc[:, j], trained, n_spared)
            if column is not given:
                changed[j], n_gaps[j] = column, pd.isna(column.array).sum()
        elif kind != "numbers" or dtype.kind not in "biuf":
            _check_kind(table.iloc[:, j], kind)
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
        return X if table is as_given else table.to_numpy()
    readings = [(j, c["reading"]) for j, c in enumerate(schema) if "reading" in c]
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
        return f"was empty in training, so its value in {filled} is not used"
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
    gap = None if trained.get("gaps_are_none") else np.nan
    words = [v for v in unseen if str(v).strip().lower() in MISSING_TEXT]
    if words and trained["missing"]:  # the members know gaps, however they are spelled
        cells = column.astype(object).copy()
        cells[column.isin(words).to_numpy()] = gap
        return _match_values(cells, trained, n_spared)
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
    cells = pd.Series([*matched, gap], dtype=object).iloc[codes]
    if is_category:
        # Members may go by the codes, so those of training come first.
        cells = cells.astype(pd.CategoricalDtype(known + unseen, trained["ordered"]))
    return cells.set_axis(column.index), finding


def _check_kind(column: pd.Series, kind: str) -> None:
    if (found := _kind(column)) != kind and column.notna().any():
        raise ValueError(
            f"Column {column.name!r} held {kind} in training, but holds {found} such "
            f"as {str(column.dropna().iloc[0])!r}; pass {kind}, or NaN if they are "
            "unknown."
        )


def _typed(column: pd.Series, trained: Column) -> pd.Series:
    """Dates in the zone of training, and floats in its type if that holds them."""
    if trained["kind"] == "dates":
        zone = getattr(pd.api.types.pandas_dtype(trained["dtype"]), "tz", None)
        return column.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else column
    if trained["kind"] != "numbers" or trained["dtype"] == "float64":
        return column
    try:
        with np.errstate(all="ignore"):
            typed = column.astype(trained["dtype"])
    except (TypeError, ValueError):  # a gap or a fraction among whole numbers
        return column
    is_same = np.allclose(typed.astype(float), column, 1e-6, 0, equal_nan=True)
    return typed if is_same else column


def _categories_of_file(
    column: pd.Series, trained: Column, file: TableOptions
) -> pd.Series:
    values = trained.get("values", [])
    texts = pd.Series([v for v in values if isinstance(v, str)], dtype=object)
    if (twins := texts[texts.str.strip().duplicated(keep=False)]).size:
        raise table_error(
            column,
            f"column {quoted(column.name)} held {listing(twins, 4)} in training, "
            "which a file cannot tell apart; predict from Python, or strip the spaces "
            "and train again.",
        )
    # An empty cell is a gap, if training had any.
    known = [v for v in values if not (trained["missing"] and str(v).strip() == "")]
    cells = as_categories(column, file, known)
    if trained.get("gaps_are_none"):
        return cells.astype(object).where(cells.notna(), None)
    return cells

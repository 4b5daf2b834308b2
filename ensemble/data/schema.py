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
    spelling,
    time_kind,
    value_codes,
)
from irt_models.exceptions import DataWarning, name_some, warn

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

    `kind` is "numbers", "dates", "durations" or "text", and `missing` the share of
    gaps. Categories have `values`, which are `spelled` as text if JSON cannot hold
    them, and `novel`, the share of new rows that should bring a new one. scikit-learn's
    encoders tell None from NaN, hence `gaps_are_none`.
    """

    kind: str
    dtype: str
    missing: float
    values: NotRequired[list[Any]]
    spelled: NotRequired[bool]
    ordered: NotRequired[bool]
    novel: NotRequired[float]
    gaps_are_none: NotRequired[bool]


def describe(X: Any) -> list[Column] | None:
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
    return schema


def conform(X: Any, schema: list[Column] | None) -> Any:
    """Respell `X` as the training rows were spelled, and warn of what still differs."""
    if schema is None or (table := as_table(X)) is None:
        return X
    findings, changed = [], {}
    # Where many columns have values that were seen once, one more such is no news.
    n_spared = int(
        sum(bool(trained.get("novel")) for trained in schema) >= MANY_COLUMNS
    )
    n_gaps = table.isna().sum().to_numpy()
    for j, (dtype, trained) in enumerate(zip(table.dtypes, schema, strict=True)):
        finding = _gaps(n_gaps[j], len(table), trained["missing"])
        if not (trained["kind"] == "numbers" and dtype.kind in "biuf"):
            given = table.iloc[:, j]
            if trained["kind"] == "text":
                column, mismatch = _match_values(given, trained, n_spared)
            else:
                column, mismatch = _match_kind(given, trained)
            finding = finding or mismatch
            if column is not given:
                changed[j] = column
        if finding:
            findings.append(f"Column {table.columns[j]!r} {finding}.")
    if findings:
        shown = findings[:MOST_FINDINGS]
        if n_more := len(findings) - len(shown):
            shown.append(f"{n_more} more columns differ from training.")
        advice = "Correct those rows, or train again on rows like them."
        warn(" ".join([*shown, advice]), DataWarning)
    if not changed:
        return X
    table = table.copy()
    for j, column in changed.items():
        table.isetitem(j, column)
    return table if isinstance(X, pd.DataFrame) else table.to_numpy(dtype=object)


def rows_of(count: int, n_rows: int) -> str:
    """As in "3 of 20 rows (15%)"."""
    share = count / n_rows
    return f"{count:,} of {n_rows:,} rows ({share:.{0 if share >= 0.01 else 2}%})"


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
            f"holds {name_some(unseen)} in {rows_of(n_unseen, len(codes))}, where "
            f"training had {name_some(known)}"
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


def _match_kind(column: pd.Series, trained: Column) -> tuple[pd.Series, str | None]:
    """Read text as the numbers or times that it spells; name any other change."""
    kind, found = trained["kind"], _kind(column)
    present = column.notna()
    if found == kind or not present.any():
        return column, None
    if found == "text":
        cells = column.astype(object)
        if kind == "numbers":
            read = pd.to_numeric(cells, errors="coerce")
        elif kind == "durations":
            read = pd.to_timedelta(cells, errors="coerce")
        else:
            read = pd.to_datetime(cells, errors="coerce", format="ISO8601", utc=True)
            read = read.dt.tz_convert(getattr(_dtype(trained), "tz", None))
        if not (present := present & read.isna()).any():
            return read, None
    return column, (
        f"held {kind} in training, but holds {found} such as "
        f"{str(column[present].iloc[0])!r} in {rows_of(present.sum(), len(column))}"
    )


def _dtype(trained: Column) -> Any:
    return pd.api.types.pandas_dtype(trained["dtype"])


def with_trained_types(table: pd.DataFrame, schema: list[Column]) -> pd.DataFrame:
    """Give columns that were read from a file their types of training."""
    table = table.copy()
    for j, trained in enumerate(schema):
        column = table.iloc[:, j]
        if trained.get("gaps_are_none"):
            table.isetitem(j, column.astype(object).where(column.notna(), None))
        elif trained["kind"] == "dates" and column.dtype.kind == "M":
            zone = getattr(_dtype(trained), "tz", None)
            table.isetitem(j, column.dt.tz_localize("UTC").dt.tz_convert(zone))
        elif trained["kind"] == "numbers" and column.dtype.kind == "f":
            try:
                with np.errstate(all="ignore"):
                    typed = column.astype(trained["dtype"])
            except (TypeError, ValueError):  # a gap or a fraction among whole numbers
                continue
            if np.allclose(typed.astype(float), column, 1e-6, 0, equal_nan=True):
                table.isetitem(j, typed)
    return table

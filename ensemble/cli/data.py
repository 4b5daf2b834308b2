"""Read the tables that ensembles train on and predict for."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from irt_models.exceptions import DataWarning, warn
from irt_models.io.atomic import PathLike
from irt_models.io.files import open_file, read_table
from irt_models.io.header import is_unnamed
from irt_models.io.table import (
    Table,
    TableOptions,
    listing,
    log,
    option,
    quoted,
    warn_of_look_alikes,
)
from irt_models.io.values import (
    MISSING_TEXT,
    TRUTH_VALUES,
    is_missing,
    read_numbers,
)

_IDENTIFIER = re.compile(r"(.*[ _.]|row|sample|case)?id|index|#", re.IGNORECASE)
_ISO_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d([T ]\d\d:\d\d.*)?")
_OTHER_DATE = re.compile(
    r"(\d\d?[-/. ](\d\d?|[^\W\d]{3,9})[-/. ]|[^\W\d]{3,9} \d\d?, )\d{4}( .*)?"
    r"|\d\d?/\d\d?/\d\d"
)
_WHOLE_NUMBER = re.compile(r"(0|-?[1-9]\d{0,14})([.,]0+)?")
_FRACTION = re.compile(r"-?\d*[.,]\d+")
# Up to this many whole numbers beside repeated words are codes: 2, 3, 4, "5more".
_MOST_CODES = 12
# From this many rows on, a column whose texts are nearly all different is suspect.
_MANY_ROWS = 20


@dataclass(frozen=True, eq=False)
class Samples:
    """Feature columns, with the labels or the identifying columns beside them."""

    features: pd.DataFrame
    labels: pd.Series | None = None
    identifiers: pd.DataFrame | None = None


def read_training_data(
    path: PathLike, target: str, options: TableOptions, text: Sequence[str] = ()
) -> Samples:
    """Read labelled rows, telling columns of numbers, dates and text apart.

    The index holds an identifying column's names if there is one, and otherwise the
    row numbers of the file. Columns in ``text`` are categories whatever they hold.
    """
    if target in options.ignore:
        raise ValueError(f"The column {target!r} is the target, so do not ignore it.")
    table = read_table(open_file(path), options)
    table = _labelled_rows(table, table.find(target), options)
    label = table.find(target)
    forced = {table.find(name) for name in text}
    identifiers = [j for j in _identifier_columns(table) if j not in {label, *forced}]
    index = pd.Index(table.rows, name="row")
    for j in identifiers:
        log.info(
            "Column %s names the rows, and is no feature.", quoted(table.columns[j])
        )
        index = pd.Index(table.text(j), name=table.columns[j])
    labels = pd.Series(_labels(table, label), index, name=table.columns[label])
    kinds = {table.columns[j]: "text" for j in forced}
    table = table.without([label, *identifiers])
    if not table.columns:
        raise table.error("there are no feature columns besides the target.")
    for j, name in enumerate(table.columns):
        if not name:
            example = table.describe(int(table.filled[:, j].argmax()), j)
            raise table.error(f"a column has no name ({example}); give it one.")
    if (repeats := pd.Index(table.columns).duplicated()).any():
        table.find(table.columns[repeats.argmax()])  # raises
    features = _features(table, kinds, options).set_axis(index)
    _warn_of_odd_text(features, table.source)
    return Samples(features, labels)


def read_new_data(
    path: PathLike,
    columns: Mapping[str, str | None],
    options: TableOptions,
    keep: Sequence[str] = (),
    target: str | None = None,
) -> Samples:
    """Read the named columns, each as the kind that it was in training.

    Identifying columns, and those in ``keep``, come back as they were written. So do
    the labels, if the table has the column ``target``.
    """
    table = read_table(open_file(path), options)
    if lacking := [name for name in columns if not table.match(name)]:
        raise table.error(
            f"the ensemble needs the column(s) {listing(lacking)}, but the table has "
            f"{listing(table.columns)}; add or rename them."
        )
    positions = [table.find(name) for name in columns]
    kept = [j for j in _identifier_columns(table) if j not in positions]
    kept = list(dict.fromkeys([*kept, *map(table.find, keep)]))
    identifiers = pd.DataFrame(
        {table.columns[j] or "name": table.text(j) for j in kept}
    )
    labelled = [j for j in table.match(target) if j not in positions] if target else []
    labels = _written_labels(table, labelled[0], options) if labelled else None
    if unused := table.without([*positions, *kept, *labelled]).columns:
        log.info("Not used: %s.", listing(unused))
    if skipped := table.rows[-1] - table.rows[0] + 1 - len(table.rows):
        warn(f"{path}: {skipped:,} blank row(s) get no prediction.", DataWarning)
    table = table.take(columns=positions)
    kinds = dict(zip(table.columns, columns.values(), strict=True))
    features = _features(table, kinds, options).set_axis(list(columns), axis=1)
    return Samples(features, labels, identifiers)


def column_kinds(features: pd.DataFrame) -> dict[str, str]:
    """Whether each column is a "number", a "date" or "text"."""
    kinds = {"f": "number", "M": "date"}
    return {name: kinds.get(t.kind, "text") for name, t in features.dtypes.items()}


def _identifier_columns(table: Table) -> list[int]:
    """Unnamed index columns and columns called ``id`` whose cells all differ."""
    return [
        j
        for j, name in enumerate(table.columns)
        if (_IDENTIFIER.fullmatch(name) or (is_unnamed(name) and (name or j == 0)))
        and len(levels := table.levels(j)[0]) == len(table.rows)
        and not any(map(_is_measurement, levels))
    ]


def _is_measurement(text: str) -> bool:
    return bool(_FRACTION.fullmatch(text)) and not _WHOLE_NUMBER.fullmatch(text)


def _labelled_rows(table: Table, j: int, options: TableOptions) -> Table:
    levels, codes = table.levels(j)
    absent = is_missing(levels, options.missing, frozenset({"", "?"}))
    markers = is_missing(levels, (), MISSING_TEXT) & ~absent
    if all(map(_WHOLE_NUMBER.fullmatch, levels[~absent & ~markers])):
        absent |= markers
    elif markers.any():  # among words, NA may well be a class
        marker = levels[markers][0]
        warn(
            f"{table.source}: the label {marker!r} counts as a class; if it marks rows "
            f"without a label, use {option('missing', marker)}.",
            DataWarning,
        )
    unlabelled = absent[codes]
    if unlabelled.all():
        raise table.error(f"column {quoted(table.columns[j])} holds no labels.")
    if unlabelled.any():
        warn(
            f"{table.source}: left out {unlabelled.sum():,} row(s) without a label, "
            f"the first of them row {table.rows[unlabelled][0]}.",
            DataWarning,
        )
    return table.take(rows=~unlabelled)


def _labels(table: Table, j: int) -> np.ndarray:
    """Labels as written; as integers if all of them are, so that 1.0 is 1."""
    levels, codes = table.levels(j)
    name = quoted(table.columns[j])
    whole = [_WHOLE_NUMBER.fullmatch(level) for level in levels]
    if all(whole):
        levels = np.array([int(match[1]) for match in whole if match])
    elif sum(map(_is_measurement, levels)) > _MOST_CODES:
        raise table.error(
            f"the target {name} holds measurements ({listing(levels, 3)}), not "
            "classes; choose another column, or group its values."
        )
    if len(set(levels)) < 2:
        raise table.error(
            f"every label in column {name} is {quoted(levels[0])}; a classifier "
            "needs two classes at least."
        )
    if len(codes) >= _MANY_ROWS and len(levels) > len(codes) / 2:
        raise table.error(
            f"the target {name} has {len(levels):,} different labels in {len(codes):,} "
            "rows, too many to be classes; choose another column, or group its values."
        )
    warn_of_look_alikes(levels, table.columns[j], table.source)
    return levels[codes]


def _written_labels(table: Table, j: int, options: TableOptions) -> pd.Series:
    """Labels as text that compares with the classes; NaN where there is none."""
    labels = _categories(table, j, options)
    if labels.dropna().str.fullmatch(_WHOLE_NUMBER.pattern).all():
        return labels.str.replace(r"[.,]0+$", "", regex=True)
    return labels


def _features(
    table: Table, kinds: Mapping[str, str | None], options: TableOptions
) -> pd.DataFrame:
    """Each column as its kind; a kind that is not given is told from the cells."""
    # Text is kept out of the numbers, so that "1,2" in it sets no decimal mark.
    numeric = [j for j, name in enumerate(table.columns) if kinds.get(name) != "text"]
    numbers = read_numbers(table.take(columns=numeric), options)
    among_numbers = {j: k for k, j in enumerate(numeric)}
    columns = {}
    for j, name in enumerate(table.columns):
        kind = kinds.get(name)
        if kind == "text":
            columns[name] = _categories(table, j, options)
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
            columns[name] = _categories(table, j, options)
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
    are_codes = len(distinct) <= _MOST_CODES and (distinct == distinct.round()).all()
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
        raise table.error(
            f"{table.describe(i, j)} is not a finite number, as it {others}. {fixes}."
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


def _categories(table: Table, j: int, options: TableOptions) -> pd.Series:
    levels, codes = table.levels(j)
    absent = is_missing(levels, options.missing, MISSING_TEXT)
    return pd.Series(levels[codes], dtype="str").mask(absent[codes])


def _warn_of_odd_text(features: pd.DataFrame, source: str) -> None:
    for name, column in features.select_dtypes("str").items():
        levels, n_present = column.dropna().unique(), column.count()
        if n_present >= _MANY_ROWS and len(levels) > n_present / 2:
            warn(
                f"{source}: column {name!r} was read as categories, but most of its "
                f"values differ ({listing(levels, 2)}). Write plain numbers if it "
                f"holds measurements, or leave it out with {option('ignore', name)}.",
                DataWarning,
            )
        else:
            warn_of_look_alikes(levels, name, source)

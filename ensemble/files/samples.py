"""Give the columns of a file their roles: target, weight, group, name or feature."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ensemble.data.columns import is_free_text, plain_spelling
from ensemble.data.identifiers import find_identifiers, is_in_order, named_identifiers
from ensemble.data.reading import MOST_CODES, as_categories, read_features
from ensemble.data.schema import Column, read_as_trained
from irt_models.exceptions import DataWarning, warn
from irt_models.io import (
    MISSING_TEXT,
    PathLike,
    TableOptions,
    as_texts,
    describe_cell,
    find_column,
    is_filled,
    is_missing,
    listing,
    log,
    looks_like_date,
    loose_numbers,
    match_columns,
    option,
    quoted,
    read_numbers,
    read_table,
    table_error,
    text_levels,
    without_columns,
)

WHOLE_NUMBER = re.compile(r"(0|-?[1-9]\d{0,14})([.,]0+)?")
# From this many rows on, a column whose texts nearly all differ holds no classes.
MANY_ROWS = 20
_KINDS = {"number": "numbers", "text": "text", "date": "dates", None: "unknown"}

_GROUP_OR_FEATURE = (
    "If rows that share a value belong together, as a patient's visits do, use "
    "--groups {0}. If it describes the rows, use --feature {0}; otherwise --ignore {0}."
)


@dataclass(frozen=True, eq=False)
class Samples:
    """Feature columns, with the labels and the identifying columns beside them."""

    features: pd.DataFrame
    labels: pd.Series
    identifiers: pd.DataFrame = field(default_factory=pd.DataFrame)
    weights: np.ndarray | None = None
    groups: pd.Series | None = None


def read_training_data(
    path: PathLike,
    target: str,
    options: TableOptions,
    text: Sequence[str] = (),
    wanted: Sequence[str] = (),
    weight: str | None = None,
    group: str | None = None,
) -> Samples:
    """Read labelled rows, named by an identifying column or else by their numbers.

    Columns in ``text`` are categories whatever they hold. They, and those that are
    ``wanted``, are never taken for identifiers. The column ``weight`` says how much
    each row counts, and ``group`` which rows belong together.
    """
    table, label, weights, is_settled = read_labelled_rows(
        path, target, options, text, weight
    )
    labels = read_labels(table.iloc[:, label], is_settled=is_settled)
    if not is_settled:
        _check_classes(labels)
    used = {find_column(table, name) for name in (*text, *wanted)}
    groups, apart = None, [label]
    if group is not None:
        apart.append(find_column(table, group))
        groups = _read_groups(table.iloc[:, apart[1]], labels, options)
    exempt = {*used, *apart}
    naming = find_identifiers(table, groups, _GROUP_OR_FEATURE, exempt)
    for name in table.columns[naming]:
        log.info("Column %s names the rows, and is no feature.", quoted(name))
    naming += [j for j in apart[1:] if j not in used]
    names = _as_written(table, naming)

    cells = without_columns(table, [label, *naming])
    _check_names(cells)
    forced = np.flatnonzero(cells.columns.isin(table.columns[list(used)]))
    as_text = [j for name in text for j in match_columns(cells, name)]
    features = read_features(cells, options, as_text)
    for j, (_, column) in enumerate(features.items()):
        _check_feature(column, is_wanted=j in forced)
    index = table.index.rename("row")
    for name, column in names.items():
        index = pd.Index(column, name=name) if column.is_unique else index
    return Samples(
        features.set_axis(index), labels.set_axis(index), names, weights, groups
    )


def expected_columns(
    kinds: Mapping[str, str | None], schema: list[Column] | None, labels: list[Any]
) -> dict[str, Column]:
    """What each column of a manifest holds. Votes have no schema, but `labels`."""
    # Any of them may have gaps.
    schema = schema or [
        Column(kind=_KINDS[kind], dtype="float64", missing=0.5, values=labels)
        for kind in kinds.values()
    ]
    return dict(zip(kinds, schema, strict=True))


def read_new_data(
    path: PathLike,
    columns: Mapping[str, Column],
    options: TableOptions,
    keep: Sequence[str] = (),
    target: str | None = None,
    *,
    classes: Sequence[Any] = (),
    identifiers: Sequence[str] = (),
) -> Samples:
    """Read the named columns, each as it was read in training.

    Identifying columns, those that were ``identifiers`` in training and those in
    ``keep`` come back as they were written. So do the labels, if the table has the
    column ``target``.
    """
    table = read_table(path, options)
    needed = {n: c for n, c in columns.items() if c["kind"] != "identifier"}
    if lacking := [name for name in needed if not match_columns(table, name)]:
        raise table_error(
            table,
            f"the ensemble needs the column(s) {listing(lacking)}, but the table has "
            f"{listing(table.columns)}; add or rename them.",
        )
    positions = [find_column(table, name) for name in needed]
    labelled = match_columns(table, target) if target else []
    labelled = [j for j in labelled if j not in positions]
    found = named_identifiers(table)
    found += [j for n in filter(None, identifiers) for j in match_columns(table, n)]
    others = np.setdiff1d(range(table.shape[1]), [*positions, *labelled]).tolist()
    kept = [
        j for j in others if j in found or is_in_order(loose_numbers(table.iloc[:, j]))
    ]
    kept = list(dict.fromkeys([*kept, *(find_column(table, name) for name in keep)]))
    if unused := [table.columns[j] for j in others if j not in kept]:
        log.info("Not used: %s.", listing(unused))
    if skipped := table.index[-1] - table.index[0] + 1 - len(table):
        warn(f"{path}: {skipped:,} blank row(s) get no prediction.", DataWarning)
    labels = pd.Series()
    if labelled:
        labels = as_categories(table.iloc[:, labelled[0]], options, classes)
    schema = [column.copy() for column in needed.values()]
    for j, column in zip(positions, schema, strict=True):
        if column["kind"] == "unknown":
            is_date = looks_like_date(table.iloc[:, j]).any()
            column["kind"] = "dates" if is_date else "numbers"
    features = read_as_trained(table.iloc[:, positions], schema, options)
    features = features.set_axis(list(needed), axis=1).reset_index(drop=True)
    return Samples(
        features.reindex(columns=list(columns)),
        labels,
        _as_written(table, kept).rename(columns={"": "name"}),
    )


def read_labelled_rows(
    path: PathLike,
    target: str,
    options: TableOptions,
    text: Sequence[str],
    weight: str | None,
    *,
    keep_unlabelled: bool = False,
) -> tuple[pd.DataFrame, int, np.ndarray | None, bool]:
    """The rows that have a label and a weight, the target's position, and the weights.

    The last says whether `text` settles that every label is a class, even NA.
    """
    table = read_table(path, options)
    if target in options.ignore:
        raise ValueError(f"The column {target!r} is the target, so do not ignore it.")
    label = find_column(table, target)
    is_settled = label in [find_column(table, name) for name in text]
    labelled, weights = _has_label(table.iloc[:, label], options, is_settled), None
    if keep_unlabelled:
        table = table.copy()
        table.isetitem(label, table.iloc[:, label].astype(object).where(labelled))
    elif not labelled.all():
        log.info(
            "Left out %s row(s) without a label, the first of them row %s.",
            f"{(~labelled).sum():,}",
            table.index[~labelled][0],
        )
        table = table[labelled]
    if weight is not None:
        if (j := find_column(table, weight)) == label:
            raise table_error(
                table, f"column {quoted(weight)} cannot be both target and weight."
            )
        weights = _read_weights(table.iloc[:, j], options)
        table, weights = without_columns(table, [j])[weights > 0], weights[weights > 0]
    return table, find_column(table, target), weights, is_settled


def _has_label(
    column: pd.Series, options: TableOptions, is_settled: bool
) -> np.ndarray:
    levels, codes = text_levels(column)
    absent = is_missing(levels, options.missing, frozenset({"", "?"}))
    markers = is_missing(levels, (), MISSING_TEXT) & ~absent
    if not np.isnan(loose_numbers(levels[~absent & ~markers])).any():
        absent |= markers
    elif markers.any() and not is_settled:  # NA is North America, too
        marker, name = levels[markers][0], quoted(column.name)
        raise table_error(
            column,
            f"the label {marker!r} in column {name} may be a class, or mark a row that "
            f"has none. To leave such rows out, use {option('missing', marker)}; for a "
            f"class, --text {name}.",
        )
    unlabelled = absent[codes]
    if unlabelled.all():
        raise table_error(column, f"column {quoted(column.name)} holds no labels.")
    return ~unlabelled


def _read_weights(column: pd.Series, options: TableOptions) -> np.ndarray:
    weights, name = read_numbers(column, options).values, quoted(column.name)
    if (bad := ~np.isfinite(weights) | (weights < 0)).any():
        raise table_error(
            column,
            f"{describe_cell(column, int(bad.argmax()))} is no weight; give every "
            "row a number that is not negative, and 0 to leave it out.",
        )
    if not weights.any():
        raise table_error(column, f"every weight in column {name} is 0.")
    log.info("Column %s weighs the rows.", name)
    if n_zero := int((weights == 0).sum()):
        log.info("Left out %s row(s) of weight 0.", f"{n_zero:,}")
    return weights


def read_labels(column: pd.Series, *, is_settled: bool) -> pd.Series:
    """Labels as written; as integers if all of them are, so that 1.0 is 1.

    Unless it `is_settled` that they are classes, two may not differ in case alone.
    """
    levels, codes = text_levels(column)
    name = quoted(column.name)
    whole = [WHOLE_NUMBER.fullmatch(level) for level in levels]
    if all(whole):
        levels = np.array([int(match[1]) for match in whole if match])
    if len(set(levels)) < 2:
        raise table_error(
            column,
            f"every label in column {name} is the same, {quoted(levels[0])}; there "
            "must be two classes at least.",
        )
    if not is_settled and (twins := _look_alikes(levels)):
        raise table_error(
            column,
            f"the labels {listing(twins)} in column {name} look alike. Spell each "
            f"class in one way, or if they are different classes, use --text {name}.",
        )
    labels = pd.Series(levels[codes], column.index, name=column.name)
    labels.attrs = column.attrs
    return labels


def _look_alikes(levels: Any) -> list[str]:
    """The first words that differ only in case, spacing or a final full stop."""
    words = pd.Series(
        [w for w in levels if re.search(r"[^\W\d]", str(w))], dtype=object
    )
    plain = words.map(lambda word: plain_spelling(word).rstrip("."))
    repeated = plain[plain.duplicated()]
    return words[plain.isin(repeated[:1])].tolist()


def _check_classes(labels: pd.Series) -> None:
    """Ask about a target that may be a count, a measurement or a name."""
    counts = labels.value_counts(sort=False)
    numbers = np.sort(loose_numbers(counts.index.to_numpy()))
    are_codes = counts.min() > 1 and numbers[0] in (0, 1) and {*np.diff(numbers)} == {1}
    if len(labels) >= MANY_ROWS and len(counts) > len(labels) / 2:
        doubt = "too many to be classes"
    elif np.isfinite(numbers).sum() > MOST_CODES and not are_codes:
        doubt = "which look like counts or measurements"
    else:
        return
    name = quoted(labels.name)
    raise table_error(
        labels,
        f"the target {name} has {len(counts):,} different values in {len(labels):,} "
        f"rows ({listing(counts.index, 3)}), {doubt}. Choose another column, or bin "
        f"its values; if each is a class, use --text {name}.",
    )


def _read_groups(
    column: pd.Series, labels: pd.Series, options: TableOptions
) -> pd.Series:
    """Each row's group, as a number from 0."""
    name = quoted(column.name)
    if column.name == labels.name:
        raise table_error(column, f"column {name} cannot be both target and groups.")
    if (absent := is_missing(column, options.missing, MISSING_TEXT)).any():
        raise table_error(
            column,
            f"{describe_cell(column, int(absent.argmax()))} names no group; give "
            "every row one.",
        )
    codes, groups = pd.factorize(pd.Series(as_texts(column)).map(plain_spelling))
    if len(groups) < 3:
        raise table_error(
            column,
            f"column {name} has {len(groups)} group(s), but training, grading and the "
            "test need one each.",
        )
    return pd.Series(codes, name=column.name)


def _check_names(features: pd.DataFrame) -> None:
    if not features.shape[1]:
        raise table_error(features, "there are no feature columns besides the target.")
    for j in np.flatnonzero(features.columns == ""):
        column = features.iloc[:, j]
        example = describe_cell(column, int(is_filled(column).argmax()))
        raise table_error(features, f"a column has no name ({example}); give it one.")
    for name in features.columns[features.columns.duplicated()]:
        find_column(features, name)  # raises


def _check_feature(column: pd.Series, *, is_wanted: bool) -> None:
    """Ask about a serial number, and say what is notable about a column of text."""
    name = quoted(column.name)
    if column.dtype.kind == "f" and not is_wanted and is_in_order(column.to_numpy()):
        raise table_error(
            column,
            f"the whole numbers in column {name} run in order, as serial numbers do, "
            f"and may give the class away. If they name the rows, use --ignore {name}; "
            f"if they describe them, --feature {name}.",
        )
    if column.dtype.kind != "O":
        return
    if is_free_text(column):
        log.info("Column %s is free text, and is read by its words.", name)
    elif column.count() >= MANY_ROWS and column.nunique() > column.count() / 2:
        log.info("Column %s is read as categories, most of them of one row.", name)
    elif twins := _look_alikes(column.dropna().unique()):
        log.info("In column %s, %s are different categories.", name, listing(twins))


def _as_written(table: pd.DataFrame, positions: list[int]) -> pd.DataFrame:
    return pd.DataFrame(
        {table.columns[j]: as_texts(table.iloc[:, j]) for j in positions}
    )

"""Read the tables that ensembles train on and predict for."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ensemble.data.columns import is_free_text
from ensemble.data.schema import Column, with_trained_types
from irt_cli.features import (
    MOST_CODES,
    WHOLE_NUMBER,
    is_measurement,
    read_categories,
    read_features,
)
from irt_cli.identifiers import column_verdict, named_identifiers, serial_columns
from irt_models.exceptions import DataWarning, warn
from irt_models.io.atomic import PathLike
from irt_models.io.files import open_file, read_table
from irt_models.io.table import (
    Table,
    TableOptions,
    listing,
    log,
    option,
    quoted,
    warn_of_look_alikes,
)
from irt_models.io.values import MISSING_TEXT, is_missing, read_numbers

# From this many rows on, a column whose texts are nearly all different is suspect.
_MANY_ROWS = 20


@dataclass(frozen=True, eq=False)
class Samples:
    """Feature columns, with the labels or the identifying columns beside them."""

    features: pd.DataFrame
    labels: pd.Series | None = None
    identifiers: pd.DataFrame | None = None
    weights: np.ndarray | None = None


def read_training_data(
    path: PathLike,
    target: str,
    options: TableOptions,
    text: Sequence[str] = (),
    wanted: Sequence[str] = (),
    weight: str | None = None,
) -> Samples:
    """Read labelled rows, telling columns of numbers, dates and text apart.

    The index holds an identifying column's names if there is one, and otherwise the
    row numbers of the file. Columns in ``text`` are categories whatever they hold.
    They, and those that are ``wanted``, are never taken for identifiers. The column
    ``weight`` says how much each row counts.
    """
    table = labelled_rows(read_table(open_file(path), options), target, options)
    table, weights = weighted_rows(table, weight, target, options)
    label = table.find(target)
    forced = {table.find(name) for name in text}
    used = {*forced, *map(table.find, wanted)}
    used_names = [table.columns[j] for j in used]
    named = named_identifiers(table, distinct=True)
    identifiers = [j for j in named if j not in {label, *used}]
    names = {table.columns[j]: table.text(j) for j in identifiers}
    index = pd.Index(table.rows, name="row")
    for j in identifiers:
        log.info(
            "Column %s names the rows, and is no feature.", quoted(table.columns[j])
        )
    labels = pd.Series(_labels(table, label), name=table.columns[label])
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
    features = read_features(table, kinds, options)
    for name in serial_columns(features, used_names, table.source):
        names[name] = table.text(table.find(name))
        del features[name]
    _warn_of_odd_text(features, table.source)
    for name, cells in names.items():
        if len(set(cells)) == len(cells):
            index = pd.Index(cells, name=name)
    return Samples(
        features.set_axis(index), labels.set_axis(index), pd.DataFrame(names), weights
    )


def read_new_data(
    path: PathLike,
    columns: Mapping[str, str | None],
    options: TableOptions,
    keep: Sequence[str] = (),
    target: str | None = None,
    *,
    classes: Sequence[Any] = (),
    identifiers: Sequence[str] = (),
    schema: list[Column] | None = None,
) -> Samples:
    """Read the named columns, each as the kind that it was in training.

    Identifying columns, those that were ``identifiers`` in training and those in
    ``keep`` come back as they were written. So do the labels, if the table has the
    column ``target``.
    """
    table = read_table(open_file(path), options)
    if lacking := [name for name in columns if not table.match(name)]:
        raise table.error(
            f"the ensemble needs the column(s) {listing(lacking)}, but the table has "
            f"{listing(table.columns)}; add or rename them."
        )
    positions = [table.find(name) for name in columns]
    labelled = [j for j in table.match(target) if j not in positions] if target else []
    used, found = {*positions, *labelled}, named_identifiers(table, distinct=False)
    found += [j for name in filter(None, identifiers) for j in table.match(name)]
    kept = [
        j
        for j in range(len(table.columns))
        if j not in used
        and (j in found or column_verdict(pd.Series(table.text(j))) == "certain")
    ]
    kept = list(dict.fromkeys([*kept, *map(table.find, keep)]))
    copied = pd.DataFrame({table.columns[j] or "name": table.text(j) for j in kept})
    labels = read_categories(table, labelled[0], options, classes) if labelled else None
    if unused := table.without([*positions, *kept, *labelled]).columns:
        log.info("Not used: %s.", listing(unused))
    if skipped := table.rows[-1] - table.rows[0] + 1 - len(table.rows):
        warn(f"{path}: {skipped:,} blank row(s) get no prediction.", DataWarning)
    table = table.take(columns=positions)
    kinds = dict(zip(table.columns, columns.values(), strict=True))
    known = {
        name: _known_values(column, name, table.source)
        for name, column in zip(table.columns, schema or (), strict=False)
    }
    features = read_features(table, kinds, options, known)
    if schema is not None:
        features = with_trained_types(features, schema)
    return Samples(features.set_axis(list(columns), axis=1), labels, copied)


def _known_values(column: Column, name: str, source: str) -> list[Any]:
    """The categories of training that a cell of a file can stand for."""
    values = column.get("values", [])
    texts = pd.Series(
        [value for value in values if isinstance(value, str)], dtype=object
    )
    if (twins := texts[texts.str.strip().duplicated(keep=False)]).size:
        warn(
            f"{source}: column {quoted(name)} held {listing(twins, 4)} in training, "
            "which a file cannot tell apart; strip the spaces and train again.",
            DataWarning,
        )
    # An empty cell is a gap, if training had any.
    return [v for v in values if not (column["missing"] and str(v).strip() == "")]


def weighted_rows(
    table: Table, weight: str | None, target: str, options: TableOptions
) -> tuple[Table, np.ndarray | None]:
    """Take the column of weights out of the table, and the rows of weight zero."""
    if weight is None:
        return table, None
    if (j := table.find(weight)) == table.find(target):
        raise table.error(f"column {quoted(weight)} cannot be both target and weight.")
    weights = read_numbers(table.take(columns=[j]), options).values[:, 0]
    if (bad := ~np.isfinite(weights) | (weights < 0)).any():
        raise table.error(
            f"{table.describe(int(bad.argmax()), j)} is no weight; give every row a "
            "number that is not negative, and 0 to leave it out."
        )
    if not weights.any():
        raise table.error(f"every weight in column {quoted(weight)} is 0.")
    log.info("Column %s weighs the rows.", quoted(table.columns[j]))
    if n_zero := int((weights == 0).sum()):
        log.info("Left out %s row(s) of weight 0.", f"{n_zero:,}")
    return table.without([j]).take(rows=weights > 0), weights[weights > 0]


def labelled_rows(table: Table, target: str, options: TableOptions) -> Table:
    """The rows that have a label in the column `target`."""
    if target in options.ignore:
        raise ValueError(f"The column {target!r} is the target, so do not ignore it.")
    j = table.find(target)
    levels, codes = table.levels(j)
    absent = is_missing(levels, options.missing, frozenset({"", "?"}))
    markers = is_missing(levels, (), MISSING_TEXT) & ~absent
    if all(map(WHOLE_NUMBER.fullmatch, levels[~absent & ~markers])):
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
    whole = [WHOLE_NUMBER.fullmatch(level) for level in levels]
    if all(whole):
        levels = np.array([int(match[1]) for match in whole if match])
    elif sum(map(is_measurement, levels)) > MOST_CODES:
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


def _warn_of_odd_text(features: pd.DataFrame, source: str) -> None:
    for name, column in features.select_dtypes(exclude=["number", "datetime"]).items():
        levels, n_present = column.dropna().unique(), column.count()
        if is_free_text(column):
            log.info("Column %s is free text, and is read by its words.", quoted(name))
        elif n_present >= _MANY_ROWS and len(levels) > n_present / 2:
            warn(
                f"{source}: column {name!r} was read as categories, but most of its "
                f"values differ ({listing(levels, 2)}). Write plain numbers if it "
                f"holds measurements, or leave it out with {option('ignore', name)}.",
                DataWarning,
            )
        else:
            warn_of_look_alikes(levels, name, source)

"""Grade predictions that were made elsewhere: labels, or class probabilities."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ensemble.data.alignment import Rows, agreement, class_columns
from ensemble.inputs import as_labels, sample_names
from ensemble.pool.members import label_positions
from ensemble.votes.ballots import read_ballots, read_mask, renumber_within_rows
from ensemble.votes.grades import Grades
from irt_models.exceptions import name_some
from irt_models.io.frames import as_pandas, column_labels, counts_from_zero, row_labels


def grade_predictions(predictions: Any, y: Any, classes: Any, mask: Any) -> Grades:
    """Take the arguments of `weigh_predictions`."""
    if y is None:
        raise ValueError("y is None; pass the true label of each sample.")
    if isinstance(predictions, Mapping):
        names, tables = pd.Index(list(predictions)), list(predictions.values())
    elif np.ndim(as_pandas(predictions)) != 3:
        return grade_labels(predictions, y, mask)
    elif hasattr(predictions, "dims"):
        names = predictions.get_index(predictions.dims[1])
        tables = [predictions[:, j] for j in range(len(names))]
    else:
        tables = list(np.asarray(predictions, dtype=float).swapaxes(0, 1))
        names = pd.RangeIndex(len(tables))
    return _grade_probabilities(_distinct(names), tables, y, classes, mask)


def grade_labels(predictions: Any, y: Any, mask: Any) -> Grades:
    """Grade a table of labels, shaped (sample, member)."""
    ballots = read_ballots(predictions, y, mask)
    # Numbered within each sample, free-text answers need no more slots than members.
    slots = renumber_within_rows(np.column_stack([ballots.codes, ballots.truth]))
    codes, truth = slots[:, :-1], slots[:, -1]
    names = column_labels(predictions)
    return Grades(
        codes[..., None] == np.arange(int(slots.max()) + 1),
        truth,
        codes >= 0,
        codes >= 0,
        sample_names(predictions, len(truth)),
        pd.RangeIndex(codes.shape[1]) if names is None else _distinct(names),
    )


def _grade_probabilities(
    names: pd.Index, tables: list[Any], y: Any, classes: Any, mask: Any
) -> Grades:
    shapes = {np.shape(as_pandas(table)) for table in tables}
    if len(shapes) != 1 or len(min(shapes)) != 2:
        raise ValueError(
            f"The models' predictions have shapes {sorted(shapes)}; pass each "
            "one's probabilities as (sample, class), or labels as one DataFrame."
        )
    n_samples, n_columns = min(shapes)
    classes = _classes(classes, as_labels(as_pandas(y), n_samples), tables, n_columns)
    orders = _column_orders(names, tables, classes)

    def favoured(j: int, values: Any) -> np.ndarray:
        return classes[_numbers(values, names[j])[:, orders[j]].argmax(axis=1)]

    def support(j: int, values: np.ndarray) -> float:
        return agreement(favoured(j, values), y)

    first = int(np.argmax([_names_rows(table) for table in tables]))
    rows = Rows(tables[first], f"model {names[first]!r}")
    leader = favoured(first, as_pandas(tables[first]))
    y = as_labels(rows.align(y, "y", partial(agreement, leader)), n_samples)
    aligned = []
    for j, (name, table) in enumerate(zip(names, tables, strict=True)):
        table = rows.align(table, f"model {name!r}", partial(support, j))
        aligned.append(_numbers(table, name)[:, orders[j]])
    votes = np.stack(aligned, axis=1)

    counted = np.ones(votes.shape[:2], bool)
    if mask is not None:
        counted = read_mask(mask, pd.DataFrame(columns=names), rows, counted.shape)
    votes = np.where(counted[..., None], votes, 0.0)
    valid = (votes >= 0).all(axis=2) & (np.abs(votes.sum(axis=2) - 1) < 0.02)
    if (invalid := counted & ~valid).any():
        row, member = np.argwhere(invalid)[0]
        raise ValueError(
            f"Model {names[member]!r} gives {votes[row, member].tolist()} in row "
            f"{row}; pass probabilities that sum to one (apply a softmax to logits)."
        )
    samples = sample_names(tables[first], n_samples)
    return Grades(votes, label_positions(y, classes), counted, counted, samples, names)


def _classes(given: Any, y: np.ndarray, tables: list[Any], width: int) -> np.ndarray:
    """Those given, else the labels of `y`, else columns that name them and more."""
    classes = np.unique(y) if given is None else np.asarray(as_pandas(given))
    if given is None and len(classes) < width:
        for columns in map(column_labels, tables):
            if columns is None or counts_from_zero(columns):
                continue
            if set(classes.tolist()) <= set(columns):
                classes = np.sort(np.asarray(columns))
    if len(classes) != width or len(set(classes)) != width:
        raise ValueError(
            f"There are {width} columns of probabilities for the classes "
            f"{name_some(classes)}; pass classes= with the label of each column."
        )
    return classes


def _column_orders(
    names: pd.Index, tables: list[Any], classes: np.ndarray
) -> list[Any]:
    """For each model, the column of each class."""
    orders: list[Any] = []
    positional: dict[frozenset[Any], tuple[Any, pd.Index]] = {}
    for name, columns in zip(names, map(column_labels, tables), strict=True):
        order = None if columns is None else class_columns(columns, classes, name)
        if order is None and columns is not None:
            other, theirs = positional.setdefault(frozenset(columns), (name, columns))
            if not theirs.equals(columns):
                raise ValueError(
                    f"Models {other!r} and {name!r} have the columns "
                    f"{name_some(theirs)} in different orders, and those do not name "
                    f"the classes {name_some(classes)}; name each after its class."
                )
        orders.append(slice(None) if order is None else order)
    return orders


def _numbers(table: Any, model: Any) -> np.ndarray:
    try:
        return pd.DataFrame(np.asarray(table)).fillna(np.nan).to_numpy(dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The probabilities of model {model!r} must be numbers ({error})."
        ) from error


def _names_rows(table: Any) -> int:
    """2 for labels that tell rows apart from their positions, 1 for any labels."""
    labels = row_labels(table)
    return 0 if labels is None else 2 - counts_from_zero(labels)


def _distinct(names: pd.Index) -> pd.Index:
    if names.has_duplicates:
        raise ValueError(
            f"predictions names {name_some(names[names.duplicated()])} twice; give "
            "each model its own name."
        )
    return names

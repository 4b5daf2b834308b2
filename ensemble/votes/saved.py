"""Grade predictions that were made elsewhere: labels, or class probabilities."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ensemble.data.alignment import Rows, agreement, class_columns
from ensemble.data.sample_weights import as_sample_weights
from ensemble.inputs import as_labels, sample_names
from ensemble.pool.members import label_positions
from ensemble.votes.ballots import read_ballots, read_mask, renumber_within_rows
from ensemble.votes.grades import Grades
from irt_models.exceptions import DataWarning, name_some, warn
from irt_models.io.frames import as_pandas, column_labels, counts_from_zero, row_labels

# More labels than this, or than half the samples, are answers rather than classes.
MOST_CLASSES = 1_000
MOST_CELLS = 200_000_000


def grade_predictions(
    predictions: Any, y: Any, classes: Any, mask: Any, sample_weight: Any = None
) -> Grades:
    """Take the arguments of `weigh_predictions`."""
    if y is None:
        raise ValueError("y is None; pass the true label of each sample.")
    if (tables := probability_tables(predictions)) is None:
        return grade_labels(predictions, y, mask, sample_weight)
    return _grade_probabilities(tables, y, classes, mask, sample_weight)


def by_member(predictions: Any) -> Any:
    """Make one frame of a dict of each model's labels, and leave anything else."""
    if not isinstance(predictions, Mapping) or not predictions:
        return predictions
    columns = {name: as_pandas(labels) for name, labels in predictions.items()}
    if any(np.ndim(labels) != 1 for labels in columns.values()):
        return predictions
    columns = on_all_rows(columns)
    if len({len(labels) for labels in columns.values()}) > 1:
        raise _unlike_shapes(columns)
    first = max(columns, key=lambda name: names_rows(columns[name]))
    rows = Rows(columns[first], f"model {first!r}")
    aligned = {
        name: np.asarray(rows.align(labels, f"model {name!r}"), dtype=object)
        for name, labels in columns.items()
    }
    return pd.DataFrame(aligned, row_labels(columns[first])).infer_objects()


def on_all_rows(tables: dict[Any, Any]) -> dict[Any, Any]:
    """Give each model gaps in the rows that only others have, if labels tell which."""
    if not all(isinstance(t, pd.DataFrame | pd.Series) for t in tables.values()):
        return tables
    longest = max(tables.values(), key=len).index
    indexes = [longest, *(table.index for table in tables.values())]
    # A short index 0, 1, 2, ... may have been reset after the rows were dropped.
    if all(len(index) == len(longest) for index in indexes) or not all(
        index.is_unique and (len(index) == len(longest) or not counts_from_zero(index))
        for index in indexes
    ):
        return tables
    rows = longest.append(indexes).unique()
    return {name: table.reindex(rows) for name, table in tables.items()}


def probability_tables(predictions: Any) -> dict[Any, Any] | None:
    """Each model's table by name; None if `predictions` is a table of labels."""
    if isinstance(predictions, Mapping):
        return dict(predictions)
    if np.ndim(as_pandas(predictions)) != 3:
        return None
    if hasattr(predictions, "dims"):
        names = distinct(predictions.get_index(predictions.dims[1]))
        return {name: predictions[:, j] for j, name in enumerate(names)}
    return dict(enumerate(np.asarray(predictions, dtype=float).swapaxes(0, 1)))


def grade_labels(
    predictions: Any, y: Any, mask: Any, sample_weight: Any = None
) -> Grades:
    """Grade a table of labels, shaped (sample, member)."""
    rows = Rows(predictions, "predictions")
    ballots = read_ballots(predictions, y, mask, rows)
    codes, truth, classes = ballots.codes, ballots.truth, None
    names = column_labels(predictions)
    names = pd.RangeIndex(codes.shape[1]) if names is None else distinct(names)
    target = getattr(y, "name", None)
    if target in names and (codes[:, names.get_loc(target)] == truth).all():
        warn(
            f"Column {target!r} of predictions is y itself, and was weighed as a "
            "model; drop it.",
            DataWarning,
        )
    most = min(MOST_CLASSES, max(len(truth) // 2, 20), MOST_CELLS // codes.size)
    if len(ballots.classes) <= max(most, 2):
        classes = pd.Index(ballots.classes.tolist(), tupleize_cols=False).to_numpy()
        width = len(classes)
    else:
        _warn_of_strays(codes, truth, names, most)
        # Numbered within each sample, free text needs no more slots than members.
        slots = renumber_within_rows(np.column_stack([codes, truth]))
        codes, truth, width = slots[:, :-1], slots[:, -1], int(slots.max()) + 1
    return Grades(
        codes[..., None] == np.arange(width),
        truth,
        codes >= 0,
        codes >= 0,
        sample_names(predictions, len(truth)),
        names,
        classes=classes,
        weights=_weights(sample_weight, rows, len(truth)),
    )


def _warn_of_strays(
    codes: np.ndarray, truth: np.ndarray, names: pd.Index, most: int
) -> None:
    """Point out what hides the classes of `y`, such as a column that names the rows."""
    known = np.unique(truth)
    if len(known) <= min(most, len(truth) / 5):
        strays = [len(np.setdiff1d(column[column >= 0], known)) for column in codes.T]
        warn(
            f"y has {len(known)} classes, but predictions holds so many other labels "
            f"({max(strays):,} in column {name_some(names[[np.argmax(strays)]])}) that "
            "they count as free answers, with no weights by class and no calibration. "
            "Drop any column that is not a model, and mask cells that name no class.",
            DataWarning,
        )


def _weights(sample_weight: Any, rows: Rows, n_samples: int) -> np.ndarray | None:
    return as_sample_weights(rows.align(sample_weight, "sample_weight"), n_samples)


def table_shape(tables: Mapping[Any, Any]) -> tuple[int, ...]:
    """The shape (sample, class) that all the models' probabilities must have."""
    shapes = {np.shape(as_pandas(table)) for table in tables.values()}
    if len(shapes) != 1 or len(min(shapes)) != 2:
        raise _unlike_shapes(tables)
    return min(shapes)


def _unlike_shapes(tables: Mapping[Any, Any]) -> ValueError:
    owners = {
        np.shape(as_pandas(t)): name for name, t in reversed(dict(tables).items())
    }
    shapes = ", ".join(f"{shape} for {name!r}" for shape, name in owners.items())
    return ValueError(
        f"The models' predictions have shapes {shapes or '[]'}; pass for every model "
        "either its labels, or its probabilities as (sample, class)."
    )


def check_probabilities(votes: np.ndarray, counted: np.ndarray, names: Any) -> None:
    """Raise unless the `counted` cells of (sample, member, class) sum to one."""
    valid = (votes >= 0).all(axis=2) & (np.abs(votes.sum(axis=2) - 1) < 0.02)
    if (invalid := counted & ~valid).any():
        row, member = np.argwhere(invalid)[0]
        raise ValueError(
            f"Model {names[member]!r} gives {votes[row, member].tolist()} in row "
            f"{row}; pass probabilities that sum to one (apply a softmax to logits)."
        )


def _grade_probabilities(
    by_name: dict[Any, Any], y: Any, classes: Any, mask: Any, sample_weight: Any
) -> Grades:
    names, tables = pd.Index(list(by_name)), list(by_name.values())
    n_samples, n_columns = table_shape(by_name)
    classes = _classes(classes, as_labels(as_pandas(y), n_samples), tables, n_columns)
    orders = column_orders(names, tables, classes)

    def favoured(j: int, values: Any) -> np.ndarray:
        return classes[as_numbers(values, names[j])[:, orders[j]].argmax(axis=1)]

    def support(j: int, values: np.ndarray) -> float:
        return agreement(favoured(j, values), y)

    first = int(np.argmax([names_rows(table) for table in tables]))
    rows = Rows(tables[first], f"model {names[first]!r}")
    leader = favoured(first, as_pandas(tables[first]))
    y = as_labels(rows.align(y, "y", partial(agreement, leader)), n_samples)
    aligned = []
    for j, (name, table) in enumerate(zip(names, tables, strict=True)):
        table = rows.align(table, f"model {name!r}", partial(support, j))
        aligned.append(as_numbers(table, name)[:, orders[j]])
    votes = np.stack(aligned, axis=1)

    counted = np.ones(votes.shape[:2], bool)
    if mask is not None:
        counted = read_mask(mask, pd.DataFrame(columns=names), rows, counted.shape)
    votes = np.where(counted[..., None], votes, 0.0)
    check_probabilities(votes, counted, names)
    return Grades(
        votes,
        label_positions(y, classes),
        counted,
        counted,
        sample_names(tables[first], n_samples),
        names,
        classes=classes,
        weights=_weights(sample_weight, rows, n_samples),
    )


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


def column_orders(names: pd.Index, tables: list[Any], classes: np.ndarray) -> list[Any]:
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


def as_numbers(table: Any, model: Any) -> np.ndarray:
    """A model's probabilities as floats, with NaN in the gaps."""
    try:
        return pd.DataFrame(np.asarray(table)).fillna(np.nan).to_numpy(dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The probabilities of model {model!r} must be numbers ({error})."
        ) from error


def names_rows(table: Any) -> int:
    """2 for labels that tell rows apart from their positions, 1 for any labels."""
    labels = row_labels(table)
    return 0 if labels is None else 2 - counts_from_zero(labels)


def distinct(names: pd.Index) -> pd.Index:
    """Return the names of the models, unless one repeats."""
    if names.has_duplicates:
        raise ValueError(
            f"predictions names {name_some(names[names.duplicated()])} twice; give "
            "each model its own name."
        )
    return names

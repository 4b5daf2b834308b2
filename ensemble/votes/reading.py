"""The one reader of predictions that were made elsewhere: labels, or probabilities."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ensemble.data.alignment import Rows, align_cells, class_columns
from ensemble.data.labels import as_labels, label_positions
from ensemble.data.sample_weights import as_sample_weights
from ensemble.votes.codes import ABSTAIN, encode_labels
from ensemble.votes.votes import Votes
from irt_models.io import (
    as_pandas,
    column_labels,
    counts_from_zero,
    listing,
    row_labels,
)

Pick = Callable[[pd.Index | None, int], np.ndarray]
"""Gives the members to read, from the names of all (if they have any) and how many."""


def read_votes(
    predictions: Any,
    y: Any = None,
    *,
    classes: Any = None,
    mask: Any = None,
    sample_weight: Any = None,
    pick: Pick | None = None,
    rows: Rows | None = None,
) -> Votes:
    """Read what `weigh_predictions` takes. An empty or masked cell holds no vote.

    Without `y`, the `classes` come first and any further labels after them. `rows` is
    for a caller that has more to line up with the predictions.
    """
    predictions = as_one_table(predictions)
    if isinstance(predictions, Mapping):
        tables, names = list(predictions.values()), pd.Index(list(predictions))
    else:
        cells = _as_array(as_pandas(predictions), "predictions")
        if cells.ndim != 3:
            rows = rows or Rows(predictions, "predictions")
            votes = _read_labels(predictions, cells, y, classes, mask, pick, rows)
            return _weighted(votes, sample_weight, rows)
        cube: Any = predictions if hasattr(predictions, "dims") else cells
        tables = [cube[:, j] for j in range(cube.shape[1])]
        names = None if cube is cells else cube.get_index(cube.dims[1])

    members = pd.RangeIndex(len(tables)) if names is None else distinct(names)
    places = range(len(tables)) if pick is None else pick(names, len(tables))
    by_name = _on_all_rows({members[j]: tables[j] for j in places}, 2)
    votes, rows = _read_probabilities(by_name, y, classes, mask)
    return _weighted(votes, sample_weight, rows)


def as_one_table(predictions: Any) -> Any:
    """Make one frame of a dict of each model's labels, and leave anything else."""
    if not isinstance(predictions, Mapping) or not predictions:
        return predictions
    columns = {name: as_pandas(labels) for name, labels in predictions.items()}
    if any(np.ndim(labels) != 1 for labels in columns.values()):
        return predictions
    aligned, _, samples = _in_one_order(_on_all_rows(columns, 1))
    cells = {name: np.asarray(labels, dtype=object) for name, labels in aligned.items()}
    return pd.DataFrame(cells, samples).infer_objects()


def distinct(names: pd.Index) -> pd.Index:
    """Return the names of the models, unless one repeats."""
    if names.has_duplicates:
        raise ValueError(
            f"predictions names {listing(names[names.duplicated()])} twice; give "
            "each model its own name."
        )
    return names


def _read_labels(
    table: Any,
    cells: np.ndarray,
    y: Any,
    classes: Any,
    mask: Any,
    pick: Pick | None,
    rows: Rows,
) -> Votes:
    if cells.ndim != 2 or cells.size == 0:
        raise ValueError(
            f"predictions has shape {cells.shape}; pass predicted labels with a row "
            "per sample and a column per member, and at least one of each."
        )
    known = cells[:0, 0] if classes is None else classes
    if y is not None:
        known = _read_truth(rows.align(y, "y"), cells.shape)
    counted = None if mask is None else _read_mask(mask, table, rows, cells.shape)
    names = column_labels(table)
    members = pd.RangeIndex(cells.shape[1]) if names is None else names
    if pick is not None:
        places = pick(names, len(members))
        cells, members = cells[:, places], members[places]
    codes, found, known_codes = encode_labels(cells, known, counted)
    if codes.max() == ABSTAIN:
        raise ValueError(f"The members {listing(members)} have no prediction at all.")
    if y is not None:
        return Votes(codes, found, _samples(table), members, known_codes)
    if classes is not None:
        order = np.r_[known_codes, np.setdiff1d(range(len(found)), known_codes)]
        codes = np.append(np.argsort(order), ABSTAIN)[codes]
        found = classes if len(order) == len(classes) else plain_labels(found[order])
    return Votes(codes, found, _samples(table), members)


def plain_labels(labels: np.ndarray) -> np.ndarray:
    """Labels that are held as objects, in the type that they have in common."""
    return pd.Index(labels.tolist(), tupleize_cols=False).to_numpy()


def _read_probabilities(
    tables: dict[Any, Any], y: Any, classes: Any, mask: Any
) -> tuple[Votes, Rows]:
    names, columns = pd.Index(list(tables)), list(map(column_labels, tables.values()))
    aligned, rows, samples = _in_one_order(tables)
    numbers = [_as_numbers(table, name) for name, table in aligned.items()]
    if y is not None:
        y = as_labels(rows.align(y, "y"), len(samples))
    classes = _classes(classes, y, columns, numbers[0].shape)
    orders = _column_orders(names, columns, classes)
    cast = np.stack([n[:, order] for n, order in zip(numbers, orders, strict=True)], 1)

    counted = ~np.isnan(cast).all(axis=2)
    if mask is not None:
        counted &= _read_mask(mask, pd.DataFrame(columns=names), rows, counted.shape)
    cast[~counted] = 0.0
    valid = (cast >= 0).all(axis=2) & (np.abs(cast.sum(axis=2) - 1) < 0.02)
    if (invalid := counted & ~valid).any():
        row, member = np.argwhere(invalid)[0]
        raise ValueError(
            f"Model {names[member]!r} gives {cast[row, member].tolist()} in row "
            f"{row}; pass probabilities that sum to one (apply a softmax to logits)."
        )
    codes = np.where(counted, cast.argmax(axis=2), ABSTAIN)
    truth = label_positions([] if y is None else y, classes)
    return Votes(codes, classes, samples, names, truth, cast), rows


def _weighted(votes: Votes, sample_weight: Any, rows: Rows) -> Votes:
    weights = rows.align(sample_weight, "sample_weight")
    return replace(votes, weights=as_sample_weights(weights, len(votes.codes)))


def _samples(table: Any) -> pd.Index:
    labels = row_labels(table)
    return pd.RangeIndex(len(as_pandas(table))) if labels is None else labels


def _as_array(values: Any, what: str) -> np.ndarray:
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(
            f"{what} has rows of different lengths; pass a rectangular table."
        ) from error
    if array.dtype.kind == "U" and not hasattr(values, "dtype"):
        # NumPy turns a NaN or a number in a list of strings into a string.
        cells = np.asarray(values, dtype=object)
        if pd.api.types.infer_dtype(cells.ravel(), skipna=False) != "string":
            return cells
    return array


def _as_numbers(table: Any, model: Any) -> np.ndarray:
    try:
        return pd.DataFrame(np.asarray(table)).fillna(np.nan).to_numpy(dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The probabilities of model {model!r} must be numbers ({error})."
        ) from error


def _read_truth(y: Any, shape: tuple[int, ...]) -> np.ndarray:
    truth = _as_array(y, "y")
    if truth.ndim == 2 and truth.shape[1] == 1:
        truth = truth[:, 0]
    if truth.shape != shape[:1]:
        hint = " (transpose predictions)" if truth.shape == shape[1:] else ""
        raise ValueError(
            f"y has shape {truth.shape} but predictions has {shape[0]} rows; pass "
            f"one label per sample, and predictions as (sample, member){hint}."
        )
    if (missing := pd.isna(truth)).any():
        raise ValueError(
            f"y has no label in row {missing.argmax()}; drop the unlabelled samples."
        )
    return truth


def _read_mask(mask: Any, table: Any, rows: Rows, shape: tuple[int, ...]) -> np.ndarray:
    counted = np.asarray(as_pandas(mask))
    if sorted(counted.shape) == sorted(shape):
        counted = align_cells(mask, table, rows, "mask")
    if counted.shape != shape:
        raise ValueError(
            f"mask has shape {counted.shape} but predictions has shape {shape}; "
            "pass one True or False per prediction."
        )
    if counted.dtype != bool:
        invalid = pd.isna(counted)
        if not invalid.any():
            invalid = (counted != 0) & (counted != 1)
        if invalid.any():
            raise ValueError(
                f"mask holds {counted[invalid].tolist()[0]!r}; use True where a "
                "prediction counts and False elsewhere."
            )
        counted = counted.astype(bool)
    if not counted.any():
        raise ValueError("mask is False everywhere; set it True where a cell counts.")
    return counted


def _on_all_rows(tables: dict[Any, Any], ndim: int) -> dict[Any, Any]:
    """Give all the models one shape, with gaps in the rows that only others have."""
    if tables and all(isinstance(t, pd.DataFrame | pd.Series) for t in tables.values()):
        longest = max(tables.values(), key=len).index
        indexes = [table.index for table in tables.values()]
        shorter = [index for index in indexes if len(index) < len(longest)]
        # A short index 0, 1, 2, ... may have been reset after the rows were dropped.
        are_named = shorter and not any(map(counts_from_zero, shorter))
        if are_named and all(index.is_unique for index in indexes):
            rows = longest.append(indexes).unique()
            tables = {name: table.reindex(rows) for name, table in tables.items()}
    owners = {np.shape(as_pandas(t)): name for name, t in reversed(tables.items())}
    if [len(shape) for shape in owners] != [ndim]:
        shapes = ", ".join(f"{shape} for {name!r}" for shape, name in owners.items())
        raise ValueError(
            f"The models' predictions have shapes {shapes or '[]'}; pass for every "
            "model either its labels, or its probabilities as (sample, class)."
        )
    return tables


def _in_one_order(tables: dict[Any, Any]) -> tuple[dict[Any, Any], Rows, pd.Index]:
    """Line the models' rows up with those of the first that best names its own."""

    def names_rows(name: Any) -> int:
        labels = row_labels(tables[name])
        return 0 if labels is None else 2 - counts_from_zero(labels)

    first = max(tables, key=names_rows)
    rows = Rows(tables[first], f"model {first!r}")
    aligned = {name: rows.align(t, f"model {name!r}") for name, t in tables.items()}
    return aligned, rows, _samples(tables[first])


def _classes(given: Any, y: Any, columns: list[Any], shape: Any) -> np.ndarray:
    """Those given, else the labels of `y`, else columns that name them and more."""
    if given is None and y is None:
        raise ValueError(
            f"predictions holds a table of shape {shape} for each model, but there are "
            "no classes to take it for probabilities of; pass the models' labels."
        )
    classes = np.unique(y) if given is None else np.asarray(as_pandas(given))
    if given is None and len(classes) < shape[1]:
        for names in columns:
            is_named = names is not None and not counts_from_zero(names)
            if is_named and set(classes.tolist()) <= set(names):
                classes = np.sort(np.asarray(names))
    if len(classes) != shape[1] or len(set(classes)) != shape[1]:
        fix = "one for each" if y is None else "classes= with the label of each column"
        raise ValueError(
            f"There are {shape[1]} columns of probabilities for the classes "
            f"{listing(classes)}; pass {fix}."
        )
    return classes


def _column_orders(models: pd.Index, columns: list[Any], classes: np.ndarray) -> Any:
    """For each model, the column of each class."""
    orders: list[Any] = []
    positional: dict[frozenset[Any], tuple[Any, pd.Index]] = {}
    for model, names in zip(models, columns, strict=True):
        order = None if names is None else class_columns(names, classes, model)
        if order is None and names is not None:
            other, theirs = positional.setdefault(frozenset(names), (model, names))
            if not theirs.equals(names):
                raise ValueError(
                    f"Models {other!r} and {model!r} have the columns "
                    f"{listing(theirs)} in different orders, and those do not name "
                    f"the classes {listing(classes)}; name each after its class."
                )
        orders.append(slice(None) if order is None else order)
    return orders

"""Read a table of saved predictions: the true labels, and a column for each model."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ensemble.data.columns import find_values
from ensemble.data.identifiers import is_in_order, named_identifiers
from ensemble.data.reading import as_categories
from ensemble.files.samples import (
    WHOLE_NUMBER,
    Samples,
    is_among,
    labelled_rows,
    read_labels,
    weighted_rows,
)
from irt_models.io import (
    PathLike,
    TableOptions,
    as_texts,
    find_column,
    listing,
    log,
    loose_numbers,
    quoted,
    read_table,
    table_error,
)

# Of classes, a model names one in most of its cells. Of free answers, in at least one.
FEWEST_KNOWN_LABELS = 0.5


def read_predictions(
    path: PathLike,
    target: str,
    options: TableOptions,
    weight: str | None = None,
    text: Sequence[str] = (),
) -> Samples:
    """Read each model's labels, spelled as in the column `target`; gaps are missing."""
    table = read_table(path, options)
    is_settled = is_among(table, target, text)
    table = labelled_rows(table, target, options, is_settled=is_settled)
    table, weights = weighted_rows(table, weight, target, options)
    label = find_column(table, target)
    are_classes = table.iloc[:, label].nunique() <= max(len(table) / 2, 20)
    labels = read_labels(table.iloc[:, label], is_settled=is_settled or not are_classes)
    truth, known = labels.to_numpy(dtype=object), labels.unique().tolist()
    are_whole = labels.dtype.kind == "i"

    named, models, names = named_identifiers(table), {}, {}
    for j, (name, column) in enumerate(table.items()):
        if j == label:
            continue
        if name:
            find_column(table, name)  # raises if the name repeats
        cells = _spelled_as(as_categories(column, options, known), known, are_whole)
        is_model = (
            cells.dropna().isin(known).mean() >= FEWEST_KNOWN_LABELS
            if are_classes
            else (cells == truth).any()
        )
        if (j in named and column.is_unique) or (
            (cells == truth).mean() < 0.5 and is_in_order(loose_numbers(column))
        ):
            log.info("Column %s names the rows.", quoted(name))
            names[name] = as_texts(column)
        elif is_model:
            models[name] = cells
        else:
            log.info(
                "Column %s holds no label in most rows: it is no model.",
                quoted(name),
            )
    if not models:
        raise table_error(
            table,
            f"no column holds the labels of {quoted(target)} ({listing(known, 4)}); "
            "give a column of predicted labels for each model. Probabilities can be "
            "weighed in Python, by weigh_predictions.",
        )
    index = table.index.rename("row")
    return Samples(
        pd.DataFrame(models).set_axis(index),
        labels.set_axis(index),
        pd.DataFrame(names),
        weights,
    )


def _spelled_as(cells: pd.Series, known: list[object], are_whole: bool) -> pd.Series:
    """Respell the cells that stand for a `known` label, such as 1.0 for 1."""
    codes, written = pd.factorize(cells)
    labels = []
    for text, k in zip(written, find_values(written, known), strict=True):
        whole = WHOLE_NUMBER.fullmatch(text) if are_whole else None
        labels.append(known[k] if k >= 0 else int(whole[1]) if whole else text)
    return pd.Series(np.array([*labels, None], dtype=object)[codes], dtype=object)

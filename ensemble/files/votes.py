"""Read a table of saved predictions: the true labels, and a column for each model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ensemble.data.columns import find_values, rows_of
from ensemble.data.identifiers import is_in_order, named_identifiers
from ensemble.data.reading import as_categories
from ensemble.files.samples import (
    WHOLE_NUMBER,
    Samples,
    read_labelled_rows,
    read_labels,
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
    table_error,
)


def read_predictions(
    path: PathLike,
    target: str,
    options: TableOptions,
    text: Sequence[str] = (),
    keep: Sequence[str] = (),
    weight: str | None = None,
) -> Samples:
    """Read each model's labels, spelled as in the column `target`; gaps are missing.

    The columns in `keep` are models, whatever they hold.
    """
    table, label, weights, is_settled = read_labelled_rows(
        path, target, options, text, weight
    )
    are_classes = table.iloc[:, label].nunique() <= max(len(table) / 2, 20)
    labels = read_labels(table.iloc[:, label], is_settled=is_settled or not are_classes)
    truth, known = labels.to_numpy(dtype=object), labels.unique().tolist()
    kept = [find_column(table, name) for name in keep]

    named, models, names = named_identifiers(table), {}, {}
    for j, (name, column) in enumerate(table.items()):
        if j == label:
            continue
        if name:
            find_column(table, name)  # raises if the name repeats
        cells = _spelled_as(as_categories(column, options, known), known)
        is_right, numbers = cells == truth, loose_numbers(column)
        # Of free answers, most wrong ones are no row's label.
        is_label = cells.dropna().isin(known) if are_classes else is_right
        is_model = is_label.mean() >= 0.5 if are_classes else is_label.any()
        is_name = (j in named and (column.is_unique or not is_model)) or (
            is_right.mean() < 0.5 and is_in_order(numbers)
        )
        if j in kept or (is_model and not is_name):
            models[name] = cells
        elif is_name:
            log.info("Column %s names the rows.", quoted(name))
            names[name] = as_texts(column)
        elif not is_label.any() or (numbers[np.isfinite(numbers)] % 1).any():
            log.info("Column %s holds no predicted labels.", quoted(name))
        else:
            raise table_error(
                table,
                f"column {quoted(name)} holds a label in only "
                f"{rows_of(is_label.sum(), len(is_label))}. If it is a model, use "
                f"--keep {quoted(name)}; otherwise --ignore {quoted(name)}.",
            )
    if not models:
        raise table_error(
            table,
            f"no column holds the labels of {quoted(target)} ({listing(known, 4)}); "
            "give a column of predicted labels for each model. Probabilities can be "
            "weighed in Python, by weigh_predictions.",
        )
    index = table.index.rename("row")
    votes = pd.DataFrame(models).set_axis(index)
    return Samples(votes, labels.set_axis(index), pd.DataFrame(names), weights)


def _spelled_as(cells: pd.Series, known: list[object]) -> pd.Series:
    """Respell the cells that stand for a `known` label, such as 1.0 for 1."""
    codes, written = pd.factorize(cells)
    labels = []
    for text, k in zip(written, find_values(written, known), strict=True):
        whole = isinstance(known[0], int) and WHOLE_NUMBER.fullmatch(text)
        labels.append(known[k] if k >= 0 else int(whole[1]) if whole else text)
    return pd.Series(np.array([*labels, None], dtype=object)[codes], dtype=object)

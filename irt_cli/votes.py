"""Read a table of saved predictions: the true labels, and a column for each model."""

from __future__ import annotations

import numpy as np
import pandas as pd

from ensemble.data.columns import find_values
from irt_cli.data import Samples, labelled_rows, weighted_rows
from irt_cli.features import WHOLE_NUMBER, read_categories
from irt_cli.identifiers import column_verdict, named_identifiers
from irt_models.io.atomic import PathLike
from irt_models.io.files import open_file, read_table
from irt_models.io.table import TableOptions, listing, log, quoted, warn_of_look_alikes

# Of classes, a model names one in most of its cells. Of free answers, in at least one.
FEWEST_KNOWN_LABELS = 0.5


def read_predictions(
    path: PathLike, target: str, options: TableOptions, weight: str | None = None
) -> Samples:
    """Read each model's labels, spelled as in the column `target`; gaps are missing."""
    table = labelled_rows(read_table(open_file(path), options), target, options)
    table, weights = weighted_rows(table, weight, target, options)
    label = table.find(target)
    levels, codes = table.levels(label)
    if are_whole := all(whole := [WHOLE_NUMBER.fullmatch(level) for level in levels]):
        levels = np.array([int(match[1]) for match in whole if match], dtype=object)
    warn_of_look_alikes(levels, table.columns[label], table.source)
    truth, known = levels[codes], pd.unique(levels).tolist()
    if len(known) < 2:
        raise table.error(f"every label in column {quoted(target)} is the same.")
    are_classes = len(known) <= max(len(truth) / 2, 20)

    named, models, names = named_identifiers(table, distinct=True), {}, {}
    for j, name in enumerate(table.columns):
        if j == label:
            continue
        if name:
            table.find(name)  # raises if the name repeats
        cells = _spelled_as(read_categories(table, j, options, known), known, are_whole)
        is_model = (
            cells.dropna().isin(known).mean() >= FEWEST_KNOWN_LABELS
            if are_classes
            else (cells == truth).any()
        )
        if j in named or (
            (cells == truth).mean() < 0.5
            and column_verdict(pd.Series(table.text(j))) == "certain"
        ):
            log.info("Column %s names the rows.", quoted(name))
            names[name] = table.text(j)
        elif is_model:
            models[name] = cells
        else:
            log.info("Column %s holds no labels, and is not a model.", quoted(name))
    if not models:
        raise table.error(
            f"no column holds the labels of {quoted(target)} ({listing(known, 4)}); "
            "give a column of predicted labels for each model. Probabilities can be "
            "weighed in Python, by weigh_predictions."
        )
    index = pd.Index(table.rows, name="row")
    return Samples(
        pd.DataFrame(models).set_axis(index),
        pd.Series(truth, index, name=table.columns[label]).infer_objects(),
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

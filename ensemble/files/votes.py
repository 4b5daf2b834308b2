"""Read a table of saved predictions: the true labels, and a column for each model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ensemble.data.columns import find_values, rows_of
from ensemble.data.identifiers import is_in_order, named_identifiers
from ensemble.data.reading import MOST_CODES, as_categories
from ensemble.files.samples import (
    WHOLE_NUMBER,
    Samples,
    read_labelled_rows,
    read_labels,
)
from ensemble.votes.ballots import long_columns
from irt_models.io import (
    PathLike,
    TableOptions,
    as_texts,
    find_column,
    listing,
    log,
    loose_numbers,
    match_columns,
    quoted,
    read_table,
    table_error,
    without_columns,
)

# A column of such a name is more likely the truth than a model.
_TRUTH_NAMES = ("truth", "target", "gold", "label", "answer", "y", "y_true")


def read_predictions(
    path: PathLike,
    target: str | None,
    options: TableOptions,
    text: Sequence[str] = (),
    keep: Sequence[str] = (),
    weight: str | None = None,
    *,
    keep_unlabelled: bool = True,
) -> Samples:
    """Read each model's labels, spelled as in the column `target`; gaps are missing.

    The columns in `keep` are models, whatever they hold. A long table stays long.
    """
    if target is None:
        if weight is not None:
            raise ValueError("--sample-weight needs true labels; give --target.")
        table, label, weights, is_settled = read_table(path, options), -1, None, False
        given = pd.Series(None, table.index, object)
    else:
        table, label, weights, is_settled = read_labelled_rows(
            path, target, options, text, weight, keep_unlabelled=keep_unlabelled
        )
        given = table.iloc[:, label]
    if long_columns(table):
        if target in long_columns(table) or weights is not None:
            raise table_error(
                table,
                "a long table takes no weights, and its true labels need a column of "
                "their own; leave the option out.",
            )
        return _read_long(table, given, options)
    for name in () if target else _TRUTH_NAMES:
        if match_columns(table, name) and name not in map(str.casefold, keep):
            name = quoted(table.columns[match_columns(table, name)[0]])
            raise table_error(
                table,
                f"column {name} may hold the true labels. If so, use --target {name} "
                f"or --ignore {name}; if it is a model, --keep {name}.",
            )

    # The columns' roles go by the true labels, or else by those most often given.
    filled = given if given.notna().all() else _agreed(table, given, options)
    are_classes = filled.nunique() <= max(len(table) / 2, 20)
    labels = read_labels(filled.dropna(), is_settled=is_settled or not are_classes)
    known = labels.unique().tolist()
    if given.hasnans:
        labels = labels.astype(object).reindex(table.index)
    truth, labels = labels.to_numpy(dtype=object), labels.where(given.notna())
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
        # Items that may yet be labelled need their names.
        is_name |= given.hasnans and column.is_unique and np.isnan(numbers).all()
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
            f"no column holds the labels of {quoted(target or 'the others')} "
            f"({listing(known, 4)}); "
            "give a column of predicted labels for each model. Probabilities can be "
            "weighed in Python, by weigh_predictions.",
        )
    index = table.index.rename("row")
    votes = pd.DataFrame(models).set_axis(index)
    return Samples(votes, labels.set_axis(index), pd.DataFrame(names), weights)


def read_long_votes(
    path: PathLike, options: TableOptions, target: str | None
) -> Samples | None:
    """A long table of new votes, with any labels by item; None if the table is wide."""
    if not long_columns(table := read_table(path, options)):
        return None
    given = pd.Series(None, table.index, object)
    for j in match_columns(table, target) if target else ():
        given = as_categories(table.iloc[:, j], options, ()).rename(table.columns[j])
    votes = _read_long(table, given, options)
    by_item = votes.labels.groupby(votes.features.iloc[:, 0], sort=False).first()
    names = by_item.index.to_frame(index=False)
    return Samples(votes.features, by_item.map(str, "ignore"), names)


def _read_long(table: pd.DataFrame, given: pd.Series, options: TableOptions) -> Samples:
    names = long_columns(table)
    if unused := [name for name in table if name not in (*names, given.name)]:
        log.info("Not used: %s.", listing(unused))
    item, voter, label = (table.iloc[:, find_column(table, name)] for name in names)
    label = as_categories(label, options, given.dropna().unique())
    both = pd.concat([label, given], ignore_index=True).astype(object).rename(names[2])
    both.attrs = table.attrs
    spelled = both.dropna()
    if spelled.nunique() > 1:
        spelled = read_labels(spelled, is_settled=spelled.nunique() > MOST_CODES)
    label, truth = np.split(spelled.astype(object).reindex(both.index).to_numpy(), 2)
    columns = [
        *(np.where(c.isna(), np.array(None), as_texts(c)) for c in (item, voter))
    ]
    votes = pd.DataFrame(dict(zip(names, [*columns, label], strict=True)), table.index)
    return Samples(votes, pd.Series(truth, table.index, name=given.name))


def _agreed(table: pd.DataFrame, given: pd.Series, options: TableOptions) -> pd.Series:
    """The `given` labels, and in their gaps any text on which most columns agree."""
    known = pd.unique(as_texts(given.dropna())).tolist()
    columns = [
        as_categories(column, options, known)
        for _, column in without_columns(table, named_identifiers(table)).items()
    ]
    cells = pd.concat(columns).dropna().astype(object)
    spelled = {text: WHOLE_NUMBER.fullmatch(text) for text in cells.unique()}
    cells = cells.map({t: whole[1] if whole else t for t, whole in spelled.items()})
    cells = _spelled_as(cells, known or [""]).set_axis(cells.index)
    counts = cells.groupby(level=0).value_counts()
    winners = (
        counts[counts > 1].reset_index(level=1).iloc[:, 0].groupby(level=0).first()
    )
    if winners.empty and given.isna().all():
        raise table_error(
            table,
            "no two columns agree on any row; give a column of labels for each of at "
            "least three models, or the columns item, voter and label.",
        )
    filled = given.astype(object).where(given.notna(), winners)
    filled.attrs = table.attrs
    return filled.rename(given.name or "votes")


def _spelled_as(cells: pd.Series, known: list[object]) -> pd.Series:
    """Respell the cells that stand for a `known` label, such as 1.0 for 1."""
    codes, written = pd.factorize(cells)
    labels = []
    for text, k in zip(written, find_values(written, known), strict=True):
        whole = isinstance(known[0], int) and WHOLE_NUMBER.fullmatch(text)
        labels.append(known[k] if k >= 0 else int(whole[1]) if whole else text)
    return pd.Series(np.array([*labels, None], dtype=object)[codes], dtype=object)

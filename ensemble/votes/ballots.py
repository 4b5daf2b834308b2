"""Read long tables of votes, and votes of which some or all lack a true label."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ensemble.data.alignment import Rows
from ensemble.data.labels import sample_names
from ensemble.votes.codes import ABSTAIN, encode_labels
from ensemble.votes.reading import as_one_table, distinct, plain_labels, read_votes
from ensemble.votes.votes import Votes
from ensemble.votes.voting import check_spellings
from irt_models.interface import Ballots
from irt_models.io import as_pandas, column_labels, counts_from_zero, listing

# The second are the names that crowd-kit uses.
LONG_COLUMNS = (("item", "voter", "label"), ("task", "worker", "label"))


def long_columns(table: Any) -> list[Any]:
    """The columns of item, voter and label, or none if the table is not long."""
    names = list(table) if isinstance(table, Mapping) else column_labels(table)
    found = {str(name).casefold(): name for name in ([] if names is None else names)}
    layouts = (names for names in LONG_COLUMNS if found.keys() >= set(names))
    return [found[name] for name in next(layouts, ())]


def read_long(table: Any, classes: Any = None) -> Ballots:
    """A row for each vote; an empty label is none. The `classes` come first."""
    names = long_columns(table)
    table = pd.DataFrame(as_pandas(table))[names]
    (item, items), (voter, voters), (label, found) = (
        pd.factorize(column.to_numpy()) for _, column in table.items()
    )
    if (unnamed := (item < 0) | (voter < 0)).any():
        raise ValueError(
            f"Row {table.index[unnamed][0]!r} of predictions has no {names[0]} or no "
            f"{names[1]}; name them, or drop the row."
        )
    if not (cast := label >= 0).any():
        raise ValueError(f"The column {names[2]!r} of predictions holds no vote.")
    spelled = read_votes(found[:, None], classes=classes)
    return Ballots(
        item[cast],
        voter[cast],
        spelled.codes[label[cast], 0].astype(np.intp),
        pd.Index(items, name=names[0]),
        pd.Index(voters),
        spelled.classes,
        np.full(len(items), ABSTAIN),
    )


def as_ballots(votes: Votes) -> Ballots:
    """The labels that the members favour, without the true ones."""
    item, voter = np.nonzero(votes.given)
    label, unknown = votes.codes[item, voter], np.full(len(votes.codes), ABSTAIN)
    names = votes.samples, votes.members, votes.classes
    return Ballots(item, voter, label.astype(np.intp), *names, unknown)


def as_votes(ballots: Ballots, items: np.ndarray, voters: np.ndarray) -> Votes:
    """The wide table of these positions. Of a repeated vote, the last stands."""
    row, column = (
        pd.Index(wanted).get_indexer(pd.Index(given))
        for wanted, given in ((items, ballots.item), (voters, ballots.voter))
    )
    kept = (row >= 0) & (column >= 0)
    dtype = np.min_scalar_type(-len(ballots.classes) - 1)
    codes = np.full((len(items), len(voters)), ABSTAIN, dtype)
    codes[row[kept], column[kept]] = ballots.label[kept]
    names = ballots.classes, ballots.items[items], ballots.voters[voters]
    return Votes(codes, *names, ballots.truth[items], free=ballots.free)


def lacks_labels(predictions: Any, y: Any) -> bool:
    """Whether `y` is absent, has gaps, or names only some rows of a wide table."""
    if y is None or pd.isna(np.asarray(as_pandas(y), dtype=object)).any():
        return True
    return _names_some_rows(y, getattr(as_one_table(predictions), "index", None))


def read_ballots(predictions: Any, y: Any, classes: Any, mask: Any) -> Ballots:
    """Read what `weigh_predictions` takes, with the labels that there are."""
    if names := long_columns(predictions):
        if mask is not None:
            raise ValueError("A long table takes no mask; drop the rows instead.")
        ballots = read_long(predictions)
        labels = _by_item(y, pd.DataFrame(as_pandas(predictions))[names[0]], ballots)
        return _with_labels(ballots, labels, classes)

    table = as_one_table(predictions)
    first = next(iter(table.values()), None) if isinstance(table, Mapping) else None
    columns = None
    if first is not None or getattr(table, "ndim", 2) == 3:
        columns = _columns_as_classes(table if first is None else first, y, classes)
    votes = read_votes(table, classes=columns, mask=mask)
    distinct(votes.members)
    labels = None
    if y is not None:
        y = y.reindex(votes.samples) if _names_some_rows(y, votes.samples) else y
        y = Rows(table if first is None else first, "predictions").align(y, "y")
        labels = np.asarray(y, dtype=object).ravel()
        if len(labels) != len(votes.codes):
            raise ValueError(
                f"y has {len(labels)} labels but predictions has {len(votes.codes)} "
                "rows; pass one for each row, and None where it is not known."
            )
    samples = sample_names(votes.samples.to_series(), len(votes.codes))
    ballots = replace(as_ballots(votes), items=samples)
    ballots = _with_labels(ballots, labels, classes)
    _check_columns(ballots, getattr(y, "name", None))
    return ballots


def _names_some_rows(y: Any, rows: Any) -> bool:
    # A short index 0, 1, 2, ... may have been reset after the rows were dropped.
    if not isinstance(y, pd.Series) or not isinstance(rows, pd.Index):
        return False
    is_named = y.index.is_unique and rows.is_unique and not counts_from_zero(y.index)
    return is_named and len(y) < len(rows) and bool(y.index.isin(rows).all())


def _columns_as_classes(probabilities: Any, y: Any, classes: Any) -> Any:
    if classes is not None:
        return classes
    names, width = column_labels(probabilities), np.shape(probabilities)[-1]
    if names is not None and not counts_from_zero(names):
        return names.to_numpy()
    seen = pd.Series(() if y is None else np.ravel(y), dtype=object).dropna().unique()
    are_numbers = set(seen) <= set(range(width))
    return np.arange(width) if are_numbers else np.unique(seen)


def _by_item(y: Any, items: pd.Series, ballots: Ballots) -> np.ndarray | None:
    """`y` is a column of the long table, or is indexed by item."""
    if y is None:
        return None
    y = pd.Series(y) if isinstance(y, Mapping) else as_pandas(y)
    if isinstance(y, pd.DataFrame) and items.name in y and y.shape[1] == 2:
        y = y.set_index(items.name).iloc[:, 0]
    index = y.index if isinstance(y, pd.Series) else items.index
    if np.shape(y) == items.shape and index.equals(items.index):
        y = pd.Series(np.asarray(y, dtype=object), items.to_numpy())
    elif not isinstance(y, pd.Series):
        raise ValueError(
            f"y has shape {np.shape(y)} and names no items; with a long table, pass a "
            "Series or dict by item, or a column of the table."
        )
    y = y.dropna().astype(object)
    if (n_labels := y.groupby(level=0, sort=False).nunique()).max() > 1:
        raise ValueError(
            f"y gives item {n_labels.idxmax()!r} several labels; give it one."
        )
    if len(y) and not y.index.isin(ballots.items).any():
        raise ValueError(
            f"y is indexed by {listing(y.index)} but the items are "
            f"{listing(ballots.items)}; index it by item."
        )
    return y[~y.index.duplicated()].reindex(ballots.items).to_numpy()


def _with_labels(ballots: Ballots, labels: np.ndarray | None, classes: Any) -> Ballots:
    """Spell the votes as the `labels` and `classes` do, and sort the classes."""
    labels = np.full(len(ballots.items), None) if labels is None else labels
    known = _whole([*labels, *(() if classes is None else classes)])
    voted = _whole(ballots.classes)
    for label in voted:
        if isinstance(label, float) and label not in known.tolist():
            raise ValueError(
                f"predictions holds {label!r}; pass predicted labels, not "
                "probabilities or scores. If it is a class, name it in classes."
            )
    codes, found, truth = encode_labels(voted[:, None], known, None)
    if len(found) < 2:
        raise ValueError(f"Every vote is {found[0]!r}; there must be two classes.")
    return replace(
        ballots,
        label=codes[ballots.label, 0].astype(np.intp),
        classes=plain_labels(found),
        truth=truth[: len(labels)].astype(np.intp),
    )


def _whole(labels: Any) -> np.ndarray:
    """As objects, with 1 for the 1.0 that a gap in its column makes of it."""
    plain = (x.item() if isinstance(x, np.number | np.str_) else x for x in labels)
    whole = (int(x) if isinstance(x, float) and x.is_integer() else x for x in plain)
    return np.fromiter(whole, object)


def _check_columns(ballots: Ballots, target: Any) -> None:
    """Refuse a column of a wide table that is no voter."""
    everyone = np.arange(len(ballots.items)), np.arange(len(ballots.voters))
    votes = as_votes(ballots, *everyone)
    check_spellings(votes)
    if target is not None and target in votes.members:
        own = votes.codes[:, votes.members.get_loc(target)]
        if (own == ballots.truth).all():
            raise ValueError(f"Column {target!r} of predictions is y itself; drop it.")
    width = len(ballots.classes)
    users = np.bincount(np.unique(ballots.voter * width + ballots.label) % width)
    is_usual = users[ballots.label] >= min(len(ballots.voters) / 2 + 0.5, 3)
    is_usual |= np.isin(ballots.label, ballots.truth)
    with np.errstate(invalid="ignore"):
        usual = ballots.by_voter(is_usual) / ballots.by_voter()
    if np.nanmedian(usual) > 0.9 and (odd := usual < 0.5).any():
        raise ValueError(
            f"Column {ballots.voters[odd][0]!r} of predictions mostly holds values "
            "that the other voters never give; drop it, or make it the index."
        )

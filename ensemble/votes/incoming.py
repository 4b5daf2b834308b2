"""Read new predictions of the members that a weighing knows, gaps and all."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ensemble.data.alignment import Rows
from ensemble.data.columns import find_values
from ensemble.votes.ballots import ABSTAIN, read_ballots, renumber_within_rows
from ensemble.votes.saved import (
    as_numbers,
    by_member,
    check_probabilities,
    column_orders,
    distinct,
    names_rows,
    on_all_rows,
    probability_tables,
    table_shape,
)
from irt_models.exceptions import DataWarning, name_some, warn
from irt_models.io.frames import as_pandas, column_labels, counts_from_zero, row_labels


@dataclass(frozen=True, eq=False)
class Incoming:
    """The `codes` (sample, member) of the favoured `classes`, and any `probabilities`.

    The classes that were known come first. A gap has the code ``ABSTAIN``.
    """

    codes: np.ndarray
    classes: np.ndarray
    index: pd.Index | None
    probabilities: np.ndarray | None = None

    def votes(self, *, soft: bool) -> Iterator[np.ndarray]:
        """Yield each member's (sample, class), with zeros in its gaps."""
        if soft and self.probabilities is not None:
            return iter(self.probabilities.swapaxes(0, 1))
        return (
            codes[:, None] == np.arange(len(self.classes)) for codes in self.codes.T
        )

    def by_row(self) -> tuple["Incoming", np.ndarray]:
        """Number each row's answers afresh; also give their codes, (sample, answer)."""
        slots = renumber_within_rows(self.codes)
        width = int(slots.max()) + 1
        codes = np.full((len(slots), width + 1), ABSTAIN)  # a gap fills the last column
        np.put_along_axis(codes, slots.astype(np.intp), self.codes, axis=1)
        return Incoming(slots, np.arange(width), self.index), codes[:, :width]


def read_incoming(
    predictions: Any, everyone: pd.Index, needed: pd.Index, classes: np.ndarray | None
) -> Incoming:
    """Read the `needed` members, of `everyone` that was weighed, in that order."""
    predictions = by_member(predictions)
    if (tables := probability_tables(predictions)) is None:
        return _read_labels(predictions, everyone, needed, classes)
    if classes is None:
        raise ValueError("These weights know no classes; pass the models' labels.")
    is_plain = isinstance(predictions, np.ndarray | list | tuple)
    names = pd.Index(list(tables))
    places = _places(None if is_plain else names, len(names), everyone, needed)
    chosen = {name: tables[names[j]] for name, j in zip(needed, places, strict=True)}
    return _read_probabilities(on_all_rows(chosen), classes)


def _places(
    names: pd.Index | None, width: int, everyone: pd.Index, needed: pd.Index
) -> np.ndarray:
    """The column of each needed member; by position if either side has no names."""
    if names is None and width != len(everyone):
        raise ValueError(
            f"predictions has {width} unnamed members but {len(everyone)} were weighed "
            f"({name_some(everyone)}); pass them all, or name the columns."
        )
    if names is None or (
        width == len(everyone)
        and (counts_from_zero(names) or counts_from_zero(everyone))
        and not names.map(str).isin(everyone.map(str)).any()
    ):
        names = everyone
    # A file spells the name 0 as "0".
    places = distinct(names.map(str)).get_indexer(needed.map(str))
    if (places < 0).any():
        raise ValueError(
            f"predictions lacks the member(s) {name_some(needed[places < 0])}; add "
            "them, with empty cells if they are to have no vote."
        )
    return places


def _read_labels(
    predictions: Any, everyone: pd.Index, needed: pd.Index, classes: np.ndarray | None
) -> Incoming:
    cells = np.asarray(as_pandas(predictions), dtype=object)
    if cells.ndim != 2 or not cells.size:
        raise ValueError(
            f"predictions has shape {cells.shape}; pass a row for each sample and a "
            "column for each member."
        )
    cells = cells[
        :, _places(column_labels(predictions), cells.shape[1], everyone, needed)
    ]
    if pd.isna(cells).all():
        raise ValueError(f"The members {name_some(needed)} have no prediction at all.")
    ballots = read_ballots(cells, mask=pd.notna(cells))
    if classes is None:
        return Incoming(ballots.codes, ballots.classes, row_labels(predictions))

    places = find_values(ballots.classes, classes.tolist())
    if (unknown := ballots.classes[places < 0]).size:
        facts = f"predictions holds {name_some(unknown)}, but the classes are "
        if (places < 0).all():
            raise ValueError(f"{facts}{name_some(classes)}; pass the same labels.")
        warn(f"{facts}{name_some(classes)}; each counts as a new class.", DataWarning)
        places[places < 0] = len(classes) + np.arange(len(unknown))
        classes = pd.Index([*classes.tolist(), *unknown.tolist()]).to_numpy()
    codes = np.append(places, ABSTAIN)[ballots.codes]
    return Incoming(codes, classes, row_labels(predictions))


def _read_probabilities(tables: dict[Any, Any], classes: np.ndarray) -> Incoming:
    if (width := table_shape(tables)[1]) != len(classes):
        raise ValueError(
            f"There are {width} columns of probabilities for the classes "
            f"{name_some(classes)}; pass one for each."
        )
    names = pd.Index(list(tables))
    orders = column_orders(names, list(tables.values()), classes)
    first = max(tables, key=lambda name: names_rows(tables[name]))
    rows = Rows(tables[first], f"model {first!r}")
    aligned = [
        as_numbers(rows.align(table, f"model {name!r}"), name)[:, order]
        for (name, table), order in zip(tables.items(), orders, strict=True)
    ]
    votes = np.stack(aligned, axis=1)
    counted = ~np.isnan(votes).all(axis=2)
    votes[~counted] = 0.0
    check_probabilities(votes, counted, names)
    codes = np.where(counted, votes.argmax(axis=2), ABSTAIN)
    return Incoming(codes, classes, row_labels(tables[first]), votes)

"""Match labelled rows, members and classes by label. Plain arrays go by position."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from irt_models.io import (
    as_pandas,
    column_labels,
    counts_from_zero,
    listing,
    row_labels,
    row_order,
)


class Rows:
    """Puts whatever goes with the rows of a table into the table's order."""

    def __init__(self, table: Any, name: str) -> None:
        labels = row_labels(table)
        # Every labelling that is known to be in the table's order, with its owner.
        self._known = [] if labels is None else [(labels, name)]

    def align(self, values: Any, name: str) -> Any:
        """Return `values` in the table's order. The caller checks their number."""
        labels, values = row_labels(values), as_pandas(values)
        if labels is None or any(labels.equals(known) for known, _ in self._known):
            return values
        if self._known:
            telling = [pair for pair in self._known if not counts_from_zero(pair[0])]
            wanted, owner = (telling or self._known)[0]
            if len(labels) != len(wanted):
                return values
            order = row_order(labels, name, wanted, owner)
            if order is not None:
                if counts_from_zero(labels) or counts_from_zero(wanted):
                    _refuse_reset(name, owner)
                labels, values = labels[order], getattr(values, "iloc", values)[order]
        self._known.append((labels, name))
        return values


def _refuse_reset(name: str, owner: str) -> NoReturn:
    """Either one table was shuffled, or both were and one then lost its index."""
    raise ValueError(
        f"The indexes of {name} and {owner} hold the same labels in another order, and "
        "one of them is 0, 1, 2, ..., as after a reset, so the rows may pair by "
        f"position or by label. For position, pass {name}.to_numpy(); for label, "
        f"{name}.loc[{owner}.index]."
    )


def align_members(values: Any, predictions: Any, what: str) -> np.ndarray:
    """Return ``values`` with its last axis in the order of the predictions' columns."""
    if isinstance(values, Mapping):
        values = pd.Series(values)
    array = np.asarray(as_pandas(values))
    given, wanted = column_labels(values), column_labels(predictions)
    if given is None:
        return array
    positions = pd.RangeIndex(len(given))
    are_positions = set(given) == set(positions)
    # Columns that have no names, or that cannot be numbered, are known by position.
    if wanted is None or (are_positions and _is_foreign(predictions)):
        if not are_positions:
            return array
        wanted = positions
    if given.equals(wanted) or (counts_from_zero(wanted) and _is_foreign(values)):
        return array
    for names, owner in ((given, what), (wanted, "predictions")):
        if names.has_duplicates:
            raise ValueError(
                f"{owner} names the member {names[names.duplicated()][0]!r} twice; "
                "give every member its own name."
            )
    missing = [name for name in wanted if name not in given]
    extra = [name for name in given if name not in wanted]
    if missing or extra:
        raise ValueError(
            f"{what} and predictions name different members (only in predictions: "
            f"{missing[:5]}; only in {what}: {extra[:5]}); select the same members "
            "in both, or pass a plain array to match them by position."
        )
    return array[..., given.get_indexer(wanted)]


def align_cells(values: Any, predictions: Any, rows: Rows, what: str) -> np.ndarray:
    """Line up (member,) or (sample, member) with both axes of the predictions."""
    dims = getattr(predictions, "dims", ())
    if dims and set(getattr(values, "dims", ())) == set(dims):
        values = values.transpose(*dims)
    if row_labels(values) is not None and values.ndim == 2:
        values = rows.align(values, what)
    return align_members(values, predictions, what)


def class_columns(columns: pd.Index, classes: np.ndarray, model: Any) -> Any:
    """Where each class is among the columns, or None if they do not name classes.

    A name may differ from its class in case and type, and by a prefix or suffix that
    all the names share, as in ``probability_cat``.
    """
    names = [str(name) for name in columns]
    numbers = [str(j) for j in range(len(names))]
    if names == numbers:
        return None
    for spell in (str, _folded):
        wanted = [spell(label) for label in classes.tolist()]
        for given in _without_affixes(names, max(map(len, wanted))):
            given = [spell(name) for name in given]
            if len(set(given)) == len(given) and set(given) == set(wanted):
                return [given.index(label) for label in wanted]
    if set(names) == set(numbers):
        return [names.index(number) for number in numbers]
    if set(names) & {str(label) for label in classes.tolist()}:
        raise ValueError(
            f"Model {model!r} has the columns {listing(names)} but the classes are "
            f"{listing(classes)}; name one column after each class, or pass a plain "
            "array."
        )
    return None


def _without_affixes(names: list[str], longest: int) -> list[list[str]]:
    """The names as they are, and less any part of what they start or end with."""
    start, end = _shared(names), _shared([name[::-1] for name in names])
    return [
        [name[i : len(name) - j] for name in names]
        for i in {0, *range(max(start - longest, 0), start + 1)}
        for j in {0, *range(max(end - longest, 0), end + 1)}
    ]


def _shared(names: list[str]) -> int:
    """The number of characters with which all the names start."""
    same = [len(set(letters)) == 1 for letters in zip(*names, strict=False)]
    return [*same, False].index(False)


def _folded(label: Any) -> str:
    return str(label).strip().casefold().removesuffix(".0")


def _is_foreign(table: Any) -> bool:
    return not isinstance(table, pd.DataFrame | pd.Series) and not hasattr(
        table, "dims"
    )

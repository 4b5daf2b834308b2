"""Match labelled rows, members and classes by label. Plain arrays go by position."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from irt_models.exceptions import DataWarning, name_some, warn
from irt_models.io.frames import (
    as_pandas,
    column_labels,
    counts_from_zero,
    row_labels,
    row_order,
)

# The lead, in standard errors, by which the data settle how two tables pair up.
CLEAR_LEAD = 4.0

Support = Callable[[np.ndarray], float]
"""How well values, in some order of their rows, go with a table; in standard errors."""


class Rows:
    """Puts whatever goes with the rows of a table into the table's order."""

    def __init__(self, table: Any, name: str) -> None:
        labels = row_labels(table)
        # Every labelling that is known to be in the table's order, with its owner.
        self._known = [] if labels is None else [(labels, name)]

    def align(self, values: Any, name: str, support: Support | None = None) -> Any:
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
            if order is not None and (
                not (counts_from_zero(labels) or counts_from_zero(wanted))
                or _means_labels(np.asarray(values), order, name, owner, support)
            ):
                labels, values = labels[order], getattr(values, "iloc", values)[order]
        self._known.append((labels, name))
        return values


def _means_labels(
    values: np.ndarray,
    order: np.ndarray,
    name: str,
    owner: str,
    support: Support | None,
) -> bool:
    """Decide between two readings of an index 0, 1, 2, ... beside a shuffled one.

    Either one table was shuffled, or both were and one then lost its index.
    """
    lead = support(values[order]) - support(values) if support else 0.0
    if lead > CLEAR_LEAD:
        return True
    facts = (
        f"The indexes of {name} and {owner} hold the same labels in another order, "
        "and one of them is 0, 1, 2, ..., as after a reset."
    )
    if lead < -CLEAR_LEAD:
        warn(
            f"{facts} The rows clearly belong together as they stand, and were matched "
            f"by position; pass {name} as a plain array to say so.",
            DataWarning,
        )
        return False
    warn(
        f"{facts} The rows were matched by label. Pass {name} as a plain array to go "
        "by position, or give both one order.",
        DataWarning,
    )
    return True


def agreement(predicted: Any, y: Any) -> float:
    """A `Support`: the share of labels (sample, ...) that equal `y`."""
    table, truth = (
        pd.DataFrame(np.reshape(np.asarray(v, dtype=object), (len(v), -1))).fillna(
            np.nan
        )
        for v in (predicted, y)
    )
    # A share has a standard error of at most 1 / (2 sqrt(n)).
    return 2 * np.sqrt(len(table)) * (table.values == truth.values[:, :1]).mean()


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
            f"Model {model!r} has the columns {name_some(names)} but the classes are "
            f"{name_some(classes)}; name one column after each class, or pass a plain "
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

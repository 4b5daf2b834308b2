"""Know a column that names rows, or groups of rows, by what it is called.

Where rows were collected or sorted class by class, it gives the class away.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from ensemble.data.columns import is_free_text, value_codes
from irt_models.io import is_missing, is_unnamed, loose_numbers, quoted, table_error

NEARLY_ALL = 0.9
# Fewer measurements than this may well have been typed in order.
FEWEST_IN_ORDER = 20

_NAME = re.compile(
    r"(?i:(.*[ _.-]|row|sample|case|subject|patient|person|customer|user|[ug]u)?id"
    r"|id[ _.-].*|row[ _.]?(names?|number)|index|#)|.*[a-z]I[dD]"
)
# Such a column may be a group if it repeats, and is otherwise a feature like any.
_GROUP_NAME = re.compile(
    r"(subj(ect)?|participant|patient|person|individual|respondent|customer|user)"
    r"([ _.-]?(no|nr|number|code))?",
    re.IGNORECASE,
)


def named_identifiers(table: pd.DataFrame) -> list[int]:
    """The columns called ``id`` or the like, unless they hold fractions or flags."""
    return [
        j
        for j, name in enumerate(table.columns)
        if isinstance(name, str)
        and (_NAME.fullmatch(name.strip()) or (is_unnamed(name) and (name or j == 0)))
        # R numbers the copies of row 7 as 7.1 and 7.2.
        and (name.startswith("row") or _can_identify(table.iloc[:, j]))
    ]


def _named_groups(table: pd.DataFrame) -> list[int]:
    """The columns called ``Subject`` or the like, unless they hold a mail's, say."""
    return [
        j
        for j, name in enumerate(table.columns)
        if _GROUP_NAME.fullmatch(str(name).strip())
        and _can_identify(table.iloc[:, j])
        and not is_free_text(table.iloc[:, j])
    ]


def _can_identify(column: pd.Series) -> bool:
    values = pd.Series(value_codes(column)[1], dtype=object)
    numbers = loose_numbers(values[~is_missing(values)])
    if np.isin(numbers, (0, 1)).all() and len(numbers) < len(column):
        return False  # has_id
    return not (np.isfinite(numbers) & (numbers != numbers.round())).any()


def find_identifiers(
    table: pd.DataFrame, groups: Any, remedy: str, exempt: Any = ()
) -> list[int]:
    """The columns that are no features, since they name rows or parts of `groups`.

    Raises with the `remedy`, a format of the column's name, for one that repeats
    otherwise: it may be a feature such as a shop, or a group such as a patient.
    """
    found, named = [], named_identifiers(table)
    for j in sorted({*named, *_named_groups(table)}):
        column = table.iloc[:, j]
        present = ~is_missing(column)
        codes, values = value_codes(column[present])
        repeats = len(values) < NEARLY_ALL * len(codes)
        if j in exempt or len(values) == 1 or not (repeats or j in named):
            continue
        if repeats and not (
            groups is not None and _lie_within(codes, np.asarray(groups)[present])
        ):
            name = quoted(column.name)
            raise table_error(
                table,
                f"column {name} is named like an identifier, and repeats: it has "
                f"{len(values):,} values in {len(codes):,} rows. {remedy.format(name)}",
            )
        found.append(j)
    return found


def _lie_within(codes: np.ndarray, groups: np.ndarray) -> bool:
    """Whether the rows of each code are all in one group."""
    return pd.Series(groups.ravel()).groupby(codes).nunique().max() <= 1


def is_in_order(numbers: np.ndarray) -> bool:
    """Whether whole numbers, nearly all distinct, only rise or only fall."""
    present = numbers[np.isfinite(numbers)]
    if len(present) < max(FEWEST_IN_ORDER, len(numbers) / 2):
        return False
    steps = np.diff(present)
    return bool(
        ((steps >= 0).all() or (steps <= 0).all())
        and (steps != 0).mean() >= NEARLY_ALL
        and (present == present.round()).all()
    )

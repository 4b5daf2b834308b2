"""Know a serial number by its values.

If the rows were collected or sorted class by class, it gives the class away.
"""

from typing import Any, Literal

import numpy as np
import pandas as pd

from ensemble.data.columns import as_table
from irt_models.exceptions import DataWarning, warn

FEWEST_ROWS = 20
# Measurements as close together as the column's would repeat at least this often.
TELLING_REPEATS = 7.0
# The mean step from one value to the next, if the numbers were handed out in turn.
WIDEST_STEP = 3.0
EVENNESS = 3.5  # in standard errors

Verdict = Literal["certain", "likely"] | None


def serial_verdict(values: np.ndarray) -> Verdict:
    """Whether numbers, in the order of the rows, look like serial numbers.

    "certain": whole numbers that lie close together and yet hardly repeat.
    "likely": those that lie further apart, at steps more even than chance leaves, or
    in order, as a sorted measurement could be too.
    """
    present = values[np.isfinite(values)]
    if len(present) < max(FEWEST_ROWS, len(values) / 2):
        return None
    if (present != present.round()).any() or np.abs(present).max() >= 2**62:
        return None
    n, distinct = len(present), np.unique(present).astype(np.int64)
    if len(distinct) < 0.9 * n:
        return None
    steps = np.sort(np.diff(distinct))
    # The longest steps are left out: numbers are often handed out in blocks.
    step = steps[: int(0.9 * len(steps))].mean() / np.gcd.reduce(steps)
    slots = step * len(distinct)
    by_chance = n - slots * (1 - (1 - 1 / slots) ** n)
    if by_chance >= TELLING_REPEATS and n - len(distinct) <= by_chance / 5:
        return "certain" if step <= WIDEST_STEP else "likely"
    # The steps between measurements are exponential, or vary even more.
    spacing = np.diff(np.sort(present))
    if spacing.std() < (1 - EVENNESS / np.sqrt(n)) * spacing.mean():
        return "likely"
    moves = np.diff(present)
    return "likely" if max((moves >= 0).mean(), (moves <= 0).mean()) >= 0.95 else None


def warn_of_serials(X: Any) -> None:
    """Name the columns of a table of features that look like serial numbers."""
    table = as_table(X)
    if table is None or len(table) < FEWEST_ROWS:
        return
    first_rows = table.iloc[:FEWEST_ROWS].infer_objects()
    numeric = np.flatnonzero([dtype.kind in "iuf" for dtype in first_rows.dtypes])
    start = first_rows.iloc[:, numeric].to_numpy(dtype=float, na_value=np.nan)
    # Most columns are ruled out by their first rows, which keeps wide tables quick.
    varied = (np.diff(np.sort(start, axis=0), axis=0) >= 1).mean(axis=0) > 0.25
    for j in numeric[varied]:
        numbers = pd.to_numeric(table.iloc[:, j], errors="coerce")
        if serial_verdict(numbers.to_numpy(dtype=float, na_value=np.nan)):
            warn(
                f"Column {table.columns[j]!r} looks like a serial number. A member "
                "that uses it can learn the order of the rows, which flatters its "
                "score; leave it out unless it is a measurement.",
                DataWarning,
            )

"""Find the columns that name the rows of a table, by their names or by their values."""

from __future__ import annotations

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from ensemble.data.serials import Verdict, serial_verdict
from irt_cli.features import is_measurement
from irt_models.exceptions import DataWarning, warn
from irt_models.io.header import is_unnamed
from irt_models.io.table import Table, option, quoted

_NAME = re.compile(r"(?i:(.*[ _.]|row|sample|case)?id|index|#)|.*[a-z]I[dD]")
_NUMBERED = r"^(\D*)(\d{1,15})$"


def named_identifiers(table: Table, *, distinct: bool) -> list[int]:
    """Unnamed index columns and columns called ``id``; perhaps only without repeats."""
    return [
        j
        for j, name in enumerate(table.columns)
        if (_NAME.fullmatch(name) or (is_unnamed(name) and (name or j == 0)))
        and (len(levels := table.levels(j)[0]) == len(table.rows) or not distinct)
        and not any(map(is_measurement, levels))
    ]


def column_verdict(column: pd.Series) -> Verdict:
    """Whether numbers, or text such as "C-1001", look like serial numbers."""
    if column.dtype.kind == "f":
        return serial_verdict(column.to_numpy())
    if column.dtype.kind != "O" or column.nunique() < len(column) / 2:
        return None
    parts = column.astype(object).str.extract(_NUMBERED)
    numbers = np.array([float(digits) for digits in parts[1]])
    return serial_verdict(numbers) if parts[0].nunique() == 1 else None


def serial_columns(
    features: pd.DataFrame, wanted: Collection[str], source: str
) -> list[str]:
    """Warn of serial numbers that are not `wanted`; return those to leave out."""
    verdicts = {n: column_verdict(c) for n, c in features.items() if n not in wanted}
    left_out = [name for name, verdict in verdicts.items() if verdict == "certain"]
    if len(left_out) == features.shape[1]:
        left_out = []
    for name in filter(verdicts.get, verdicts):
        start = f"{source}: column {quoted(name)} looks like a serial number"
        keep = f"If it is a measurement, say so with --feature {quoted(name)}."
        if name in left_out:
            warn(f"{start}, and is left out of training. {keep}", DataWarning)
        else:
            warn(
                f"{start}, which would flatter the accuracy; leave it out with "
                f"{option('ignore', name)}. {keep}",
                DataWarning,
            )
    return left_out

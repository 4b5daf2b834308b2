"""Find respondents and items by name, and pair labelled data by label."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from irt_models.io import as_pandas, counts_from_zero, row_labels, row_order


def positions(
    names: Iterable[Hashable], wanted: Iterable[Hashable] | str, kind: str
) -> np.ndarray:
    """Where each of the `wanted` respondents or items stands among `names`."""
    known = pd.Index(names)
    wanted = (
        wanted.values.tolist()
        if isinstance(wanted, xr.DataArray)
        else as_pandas(wanted)
    )
    chosen = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
    if not chosen:
        raise ValueError(f"No {kind} was named; name at least one.")
    found = known.get_indexer(chosen)
    if (found < 0).any():
        raise ValueError(
            f"The fit has no {kind} named {chosen[found.argmin()]!r}; "
            f"its names begin {known[:3].tolist()}."
        )
    return found


def matching_rows(
    values: Any, name: str, wanted: pd.Index | None, owner: str
) -> np.ndarray | None:
    """The row of `values` for each wanted label, or None where they pair by position.

    They do if either side has no labels, or labels that say nothing of the other's.
    The caller then checks their number.
    """
    given = row_labels(values)
    if given is None or wanted is None or given.equals(wanted):
        return None
    if len(given) != len(wanted):
        has_all = given.is_unique and wanted.isin(given).all()
        return given.get_indexer(wanted) if has_all and not is_default(wanted) else None
    rows = row_order(given, name, wanted, owner)
    if rows is not None and (is_default(given) or is_default(wanted)):
        raise ValueError(
            f"{name} and {owner} hold the same labels in another order, and one order "
            f"is 0, 1, 2, ..., as after a reset. Pass {name} as a plain array to go by "
            "position, or give both one order (sort_index) to go by label."
        )
    return rows


def is_default(labels: pd.Index) -> bool:
    """Whether these are the labels that pandas gives to rows that have none."""
    return labels.name is None and counts_from_zero(labels)

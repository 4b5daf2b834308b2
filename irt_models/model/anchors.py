"""Item parameters that are known, read from a table with the columns of item_table."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irt_models.data.cells import Cells
from irt_models.data.known import by_name
from irt_models.data.names import positions
from irt_models.io import listing, log, option, quoted
from irt_models.model.design import Factor
from irt_models.model.families.base import Family
from irt_models.model.variants import Variant

# What a variant that lacks a parameter takes it to be.
_IMPLIED = {"discrimination": 1, "guessing": 0, "log_precision": np.nan}
_IMPLIED |= {"threshold_1": np.nan}
_LEAST_GUESSING = 1e-12  # its logit must be finite


@dataclass(frozen=True, eq=False)
class Anchors:
    """The posterior's variables of some items, each with a row for each item."""

    items: pd.Index
    values: dict[str, np.ndarray]

    def among(self, cells: Cells) -> dict[str, np.ndarray]:
        """The same with a row for each item of the cells; NaN where none is known."""
        rows = positions(self.items, cells.items)
        if (rows < 0).all():
            raise ValueError(
                f"fixed has the items {listing(self.items, 3)}, and the responses "
                f"{listing(cells.items, 3)}; give the same item the same name in both."
            )
        log.info(
            "%d of the %d items are fixed, and set the scale.",
            (rows >= 0).sum(),
            len(rows),
        )
        return {
            name: np.where(rows >= 0, x[rows].T, np.nan).T
            for name, x in self.values.items()
        }


def read_anchors(
    given: Any, variant: Variant, names: pd.Index, argument: str = "fixed"
) -> Anchors:
    """Read a frame or a file. ``names`` are items that tell which column has the names.

    A row with no parameter at all is left out. Raises ValueError at any other gap.
    """
    if variant.family.reads_options:
        raise ValueError(
            f"Variant {variant.name!r} takes no table of known items; fit all the "
            "answers together, or score newcomers on a saved fit."
        )
    if (made_by := getattr(given, "attrs", {}).get("variant")) not in (
        None,
        variant.name,
    ):
        raise ValueError(
            f"{argument} comes from variant {made_by!r}, and its numbers mean "
            f"something else under {variant.name!r}; pass {option('variant', made_by)}."
        )
    table = by_name(given, names, "item", argument)[0]

    def column(name: str) -> np.ndarray:
        if name not in table:
            raise ValueError(
                f"Variant {variant.name!r} needs the column {name!r} in {argument}, "
                f"which has {listing(table.columns)}; name them as item_table does. "
                "The b of a * (ability - b) is 'location', and a * b is 'difficulty'."
            )
        numbers = pd.to_numeric(table[name], errors="coerce").to_numpy(
            float, na_value=np.nan
        )
        refuse(name, table[name].notna() & ~np.isfinite(numbers), "a finite number")
        return numbers

    def refuse(name: str, faulty: Any, needed: str) -> None:
        if faulty.any():
            k = np.argmax(faulty)
            raise ValueError(
                f"In {argument}, {name} of item {quoted(table.index[k])} is "
                f"{quoted(table[name].iloc[k])}; variant {variant.name!r} needs "
                f"{needed}."
            )

    values = {}
    for name in variant.item_parameters[1:]:
        if len(variant.family.reported_dims.get(name, ())) < 2:
            values[name] = column(name)
            continue
        further = (f"{name}_{k}" for k in itertools.count(2))
        own = [f"{name}_1", *itertools.takewhile(table.columns.__contains__, further)]
        values[name] = cuts = np.column_stack([*map(column, own)])
        for k, earlier in enumerate(own[:-1]):
            refuse(
                earlier, np.isnan(cuts[:, k]) & ~np.isnan(cuts[:, k + 1]), "a number"
            )
        values["difficulty"] = pd.DataFrame(cuts).mean(axis=1).to_numpy()
    if "difficulty" not in values:
        if "difficulty" not in table and "location" in table:
            values["difficulty"] = column("location") * values.get("discrimination", 1)
        else:
            values["difficulty"] = column("difficulty")
    for name, implied in _IMPLIED.items():
        if name in table and name.removesuffix("_1") not in values:
            stated = column(name)
            refuse(name, ~np.isnan(stated) & (stated != implied), "a table without it")

    firsts = {name: x.reshape(len(x), -1)[:, 0] for name, x in values.items()}
    known = ~np.isnan([*firsts.values()]).all(axis=0)
    for name, x in firsts.items():
        shown = next(
            c for c in (f"{name}_1", name, "location", "threshold_1") if c in table
        )
        refuse(shown, known & np.isnan(x), "all of an item's parameters, or none")
    if "discrimination" in values:
        refuse("discrimination", values["discrimination"] == 0, "another number")
    if (guessing := values.get("guessing")) is not None:
        refuse("guessing", (guessing < 0) | (guessing >= 1), "0, or a chance below 1")
        values["guessing"] = guessing.clip(_LEAST_GUESSING)
    if not known.any():
        raise ValueError(f"{argument} has no item's parameters; give it a row or more.")
    if "subset" in table and table["subset"][known].nunique() > 1:
        raise ValueError(
            f"{argument} has items of several subsets, which are on different scales; "
            "keep the rows of one."
        )
    return Anchors(table.index[known], {name: x[known] for name, x in values.items()})


def fixed_parameters(
    known: dict[str, np.ndarray], family: Family, constants: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """From ``Anchors.among`` to the parameters that a model would otherwise sample."""
    held, found = ~np.isnan(known["difficulty"]), dict(known)
    if "threshold" in found:
        cuts = pd.DataFrame(found.pop("threshold"))
        wide = cuts.reindex(columns=range(constants["n_cuts"].max())).to_numpy()
        found |= family.unreported(constants | {"threshold": wide})
    return {name: np.where(held, x.T, np.nan).T for name, x in found.items()}


def check_scale_is_set(difficulty: np.ndarray, cells: Cells, dimension: Factor) -> None:
    """Raise ValueError unless a fixed item was answered in every dimension."""
    answered = ~np.isnan(difficulty) & (cells.totals("item")[1] > 0)
    if (adrift := np.bincount(dimension.codes, answered) == 0).any():
        where = f" of dimension {listing(dimension.names[adrift])}" if dimension else ""
        raise ValueError(
            f"Nobody answered a fixed item{where}, so nothing sets its scale; add one "
            "to fixed."
        )


def with_known_levels(
    constants: dict[str, np.ndarray], known: dict[str, np.ndarray], cells: Cells
) -> dict[str, np.ndarray]:
    """Give each known item the levels of its thresholds, chosen here or not."""
    if "threshold" not in known:
        return constants
    n_cuts, lowest = np.isfinite(known["threshold"]).sum(axis=1), constants["lowest"]
    held, j = n_cuts > 0, cells.item_index
    if (beyond := held[j] & (cells.response > (lowest + n_cuts)[j])).any():
        k = j[beyond.argmax()]
        raise ValueError(
            f"Item {quoted(cells.items[k])} is fixed with {n_cuts[k] + 1} levels, but "
            "its answers span more; code them as they were when it was calibrated."
        )
    # The lowest answer is the lowest level if some known item's answers span them all.
    certain = lowest[held & (n_cuts == constants["n_cuts"])]
    if cells.levels is None and (unsure := held & ~np.isin(lowest, certain)).any():
        k = unsure.argmax()
        raise ValueError(
            f"Item {quoted(cells.items[k])} is fixed with {n_cuts[k] + 1} levels, but "
            f"the answers show only {constants['n_cuts'][k] + 1}; list them all with "
            f"{option('levels', ...)} in as_cells."
        )
    return constants | {"n_cuts": np.where(held, n_cuts, constants["n_cuts"])}

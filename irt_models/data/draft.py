"""Cells that are not yet checked, and that still know where they stood."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from irt_models.data.cells import DIMS, Cells
from irt_models.io import as_text, quoted


@dataclass(frozen=True)
class Draft:
    """In ``cells``, text is infinite, and a cell may come more than once.

    ``locate`` takes a cell's position, and gives its value as written, and that with
    its place. ``header`` is the dimension that runs along a wide table's header.
    Only a table is searched for summaries: an array is what its maker says it is.
    ``repeat_key`` finds a column that tells a long table's repeats apart.
    """

    cells: Cells
    source: str
    locate: Callable[[int], tuple[str, str]]
    header: str | None = None
    is_table: bool = True
    repeat_key: Callable[[], str | None] = lambda: None

    @classmethod
    def of(cls, cells: Cells, source: str) -> Draft:
        """Cells that came from no table, and are located by their names."""

        def locate(k: int) -> tuple[str, str]:
            word = as_text(cells.response[k])
            return word, f"{word} (for {owners(cells, k)})"

        return cls(cells, source, locate, is_table=False)

    def with_cells(self, **changes: Any) -> Draft:
        return replace(self, cells=replace(self.cells, **changes))

    def take(self, positions: np.ndarray) -> Draft:
        locate = self.locate
        return replace(
            self,
            cells=self.cells.take(positions),
            locate=lambda k: locate(positions[k]),
        )

    def only(self, kept: dict[str, np.ndarray]) -> Draft:
        if all(mask.all() for mask in kept.values()):
            return self
        stay = [kept[dim][self.cells.index(dim)] for dim in DIMS]
        draft, changes = self.take(np.flatnonzero(stay[0] & stay[1])), {}
        for dim, mask in kept.items():
            renumbered = mask.cumsum(dtype=np.int32) - 1
            changes[f"{dim}_index"] = renumbered[draft.cells.index(dim)]
            changes[f"{dim}s"] = self.cells.coords[dim][mask]
            changes[f"{dim}_data"] = getattr(self.cells, f"{dim}_data")[mask]
        return draft.with_cells(**changes)

    def is_first(self) -> np.ndarray:
        """Which of the sorted cells do not repeat the one before."""
        rows, columns = (np.diff(self.cells.index(dim), prepend=-1) for dim in DIMS)
        return (rows != 0) | (columns != 0)

    def line(self, dim: str, j: int) -> str:
        """A respondent or item for a message; in a wide table, a row or a column."""
        noun = dim if self.header is None else "column" if dim == self.header else "row"
        return f"{noun} {quoted(self.cells.coords[dim][j])}"

    def error(self, message: str, cell: Any = None) -> ValueError:
        """An error about the table, or one that starts with this cell and its place."""
        start = "" if cell is None else f"{self.locate(int(cell))[1]} "
        return ValueError(f"{self.source}: {start}{message}".strip())


def owners(cells: Cells, k: int) -> str:
    """Whose answer cell k is, and to which item."""
    who, what = (quoted(cells.coords[dim][cells.index(dim)[k]]) for dim in DIMS)
    return f"{who} on item {what}"

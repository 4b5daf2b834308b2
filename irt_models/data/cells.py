"""The observed cells of a response matrix, flat, so that missing ones cost nothing."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from irt_models.limits import check_grid

DIMS = ("respondent", "item")
# The option of an empty cell that counts as wrong.
OMITTED = "(omitted)"


def oriented(data: Any) -> Any:
    """A frame or DataArray, turned if its axes' names say that the rows are items."""
    if isinstance(data, pd.DataFrame):
        return data.T if (data.columns.name, data.index.name) == DIMS else data
    return data.T if data.dims[0] == "item" or data.dims[1] == "respondent" else data


@dataclass(frozen=True, eq=False, repr=False)
class Cells:
    """The answers that were given, one after another, with their owners' names.

    Make them with `as_cells` or `read_cells`, which check the data. Whatever takes
    responses takes cells, and an unanswered cell costs no memory.

    Attributes
    ----------
    respondent_index, item_index, response : ndarray of shape (cell,)
        ``response[k]`` is what ``respondents[respondent_index[k]]`` scored on
        ``items[item_index[k]]``. They are sorted by respondent, then by item.
    respondents, items : pandas.Index
        All the names, answered or not.
    respondent_data, item_data : pandas.DataFrame
        What else is known of each respondent or item, indexed by name.
    trials : ndarray of shape (cell,), or None
        The attempts at each cell, of which `response` counts the successes. None
        where every cell is one trial.
    levels : tuple or None
        The labels of ordered answers from low to high, where they were given.
        `response` then holds their positions, from 0.
    choices : pandas.Categorical of shape (cell,), or None
    key : pandas.Series by item, or None
        Under a key, the options that were chosen and the right ones, as text.
        `response` then says whether they agree.

    Examples
    --------
    >>> from irt_models import as_cells
    >>> answers = {"id": ["a", "a", "b"], "item": ["x", "y", "y"], "resp": [1, 0, 1]}
    >>> cells = as_cells(pd.DataFrame(answers))
    >>> cells
    <Cells: 3 answers by 2 respondents to 2 items>
    >>> cells.to_matrix().values.tolist()
    [[1.0, 0.0], [nan, 1.0]]
    """

    respondent_index: np.ndarray
    item_index: np.ndarray
    response: np.ndarray
    respondents: pd.Index
    items: pd.Index
    respondent_data: pd.DataFrame = field(default_factory=pd.DataFrame, kw_only=True)
    item_data: pd.DataFrame = field(default_factory=pd.DataFrame, kw_only=True)
    trials: np.ndarray | None = field(default=None, kw_only=True)
    levels: tuple[Any, ...] | None = field(default=None, kw_only=True)
    choices: pd.Categorical | None = field(default=None, kw_only=True)
    key: pd.Series | None = field(default=None, kw_only=True)
    # Of cells from evaluation logs: what tells their test from another version of it.
    _logs: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        for dim, names in self.coords.items():
            given = getattr(self, f"{dim}_data")
            aligned = given.reindex(names) if given.size else pd.DataFrame({}, names)
            aligned = aligned.rename_axis([dim, *[None] * (names.nlevels - 1)])
            aligned.attrs = given.attrs
            object.__setattr__(self, f"{dim}_data", aligned)

    def __repr__(self) -> str:
        counts = (self.response.size, *self.shape)
        answers, respondents, items = (
            f"{n:,} {noun}{'' if n == 1 else 's'}"
            for n, noun in zip(counts, ("answer", *DIMS), strict=True)
        )
        return f"<Cells: {answers} by {respondents} to {items}>"

    @classmethod
    def from_grid(
        cls, values: np.ndarray, respondents: pd.Index, items: pd.Index
    ) -> Cells:
        """Collect the cells of a (respondent, item) array that are not NaN."""
        observed = ~np.isnan(values)
        n, m = values.shape
        rows = np.arange(n, dtype=np.int32).repeat(observed.sum(axis=1))
        columns = np.broadcast_to(np.arange(m, dtype=np.int32), (n, m))[observed]
        response = values[observed].astype(float, copy=False)
        return cls(rows, columns, response, respondents, items)

    @classmethod
    def from_matrix(cls, responses: xr.DataArray) -> Cells:
        """Collect the cells of a labelled matrix that are not NaN."""
        return cls.from_grid(responses.to_numpy(), *map(responses.get_index, DIMS))

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of respondents and of items."""
        return len(self.respondents), len(self.items)

    @property
    def from_logs(self) -> bool:
        """Whether they were read from evaluation logs, where 1 always means right."""
        return self._logs is not None

    @property
    def key_is_found(self) -> bool:
        """Whether no key was given, so that `key` holds mere reference options.

        They orient the scale. `response` says who chose them, and is no score.
        """
        return self.key is not None and self.key.attrs.get("found", False)

    @property
    def chance(self) -> float | None:
        """Under a key, one over the number of options that an item usually has."""
        if self.choices is None:
            return None
        used = pd.DataFrame({"item": self.item_index, "option": self.choices})
        used = used[used["option"] != OMITTED].drop_duplicates()
        # Few respondents leave some options out, and a slip of the pen is none.
        is_common = used["option"].value_counts() > used["item"].nunique() / 4
        return 1 / max(2, is_common.sum(), used["item"].value_counts().median())

    @property
    def coords(self) -> dict[str, pd.Index]:
        """The names along each dimension."""
        return {"respondent": self.respondents, "item": self.items}

    def index(self, dim: str) -> np.ndarray:
        """Each cell's position among the respondents, or among the items."""
        return self.respondent_index if dim == "respondent" else self.item_index

    def to_matrix(self) -> xr.DataArray:
        """The (respondent, item) matrix, with NaN where nothing was answered."""
        check_grid(*self.shape, "use the cells, from read_cells or as_cells, or ")
        values = np.full(self.shape, np.nan)
        values[self.respondent_index, self.item_index] = self.response
        coords = {dim: names.to_numpy() for dim, names in self.coords.items()}
        attrs = {"logs": self._logs} if self.from_logs else {}
        return xr.DataArray(values, coords, DIMS, "response", attrs)

    def take(self, cells: Any) -> Cells:
        """Some of the cells, by position or by mask, with all the names."""
        return replace(
            self,
            respondent_index=self.respondent_index[cells],
            item_index=self.item_index[cells],
            response=self.response[cells],
            trials=None if self.trials is None else self.trials[cells],
            choices=None if self.choices is None else self.choices[cells],
        )

    def totals(self, dim: str) -> tuple[np.ndarray, np.ndarray]:
        """The summed responses and the number of trials, per respondent or item."""
        index, size = self.index(dim), len(self.coords[dim])
        trials = np.bincount(index, self.trials, size)
        return np.bincount(index, self.response, size), trials

    def probit_scores(self, dim: str) -> np.ndarray:
        """invPhi of each respondent's or item's success rate, kept finite."""
        total, answers = self.totals(dim)
        return ndtri((total + 0.5) / (answers + 1))

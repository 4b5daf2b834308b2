"""The observed cells of a response matrix, flat, so that missing ones cost nothing."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri


@dataclass(frozen=True, eq=False)
class Cells:
    """``response[k]`` is what ``respondent_index[k]`` scored on ``item_index[k]``.

    ``respondents`` and ``items`` hold all the names, answered or not.
    """

    respondent_index: np.ndarray
    item_index: np.ndarray
    response: np.ndarray
    respondents: pd.Index
    items: pd.Index

    @classmethod
    def from_matrix(cls, responses: xr.DataArray) -> Cells:
        """Collect the cells of a (respondent, item) matrix that are not NaN."""
        values = responses.to_numpy()
        observed = ~np.isnan(values)
        rows, columns = np.nonzero(observed)
        return cls(
            rows.astype(np.int32),
            columns.astype(np.int32),
            values[observed].astype(float, copy=False),
            responses.get_index("respondent"),
            responses.get_index("item"),
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of respondents and of items."""
        return len(self.respondents), len(self.items)

    @property
    def coords(self) -> dict[str, pd.Index]:
        """The names along each dimension."""
        return {"respondent": self.respondents, "item": self.items}

    def to_matrix(self) -> xr.DataArray:
        """The (respondent, item) matrix, with NaN where nothing was answered."""
        values = np.full(self.shape, np.nan)
        values[self.respondent_index, self.item_index] = self.response
        coords = {dim: names.rename(dim) for dim, names in self.coords.items()}
        return xr.DataArray(values, coords, tuple(coords), name="response")

    def totals(self, dim: str) -> tuple[np.ndarray, np.ndarray]:
        """The summed responses and the number of answers, per respondent or item."""
        index = self.respondent_index if dim == "respondent" else self.item_index
        size = len(self.coords[dim])
        return np.bincount(index, self.response, size), np.bincount(index, None, size)

    def probit_scores(self, dim: str) -> np.ndarray:
        """invPhi of each respondent's or item's success rate, kept finite."""
        total, answers = self.totals(dim)
        return ndtri((total + 0.5) / (answers + 1))

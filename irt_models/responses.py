"""Bring responses into the one shape that the models take."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

DIMS = ("respondent", "item")


def as_responses(data: Any) -> xr.DataArray:
    """Return a checked float64 matrix with dims (respondent, item)."""
    if isinstance(data, xr.DataArray):
        data = (
            data.transpose(*DIMS) if set(data.dims) == set(DIMS) else data
        ).to_pandas()
    if np.ndim(data) != 2:
        raise ValueError(f"Responses have shape {np.shape(data)}; pass a matrix.")
    frame = pd.DataFrame(data)
    values = frame.to_numpy(dtype=float, na_value=np.nan, copy=True)
    if (bad := np.argwhere((values < 0) | (values > 1))).size:
        i, j = bad[0]
        raise ValueError(
            f"Found {values[i, j]:g} in row {frame.index[i]!r}, column "
            f"{frame.columns[j]!r}; responses must lie in [0, 1]."
        )
    coords = {d: np.asarray(n) for d, n in zip(DIMS, frame.axes, strict=True)}
    return xr.DataArray(values, coords=coords, dims=DIMS, name="response")

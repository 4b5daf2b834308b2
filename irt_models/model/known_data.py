"""What is known of respondents or items, as a group of a result and back."""

import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr


def as_group(data: pd.DataFrame, dim: str) -> xr.Dataset:
    """Numbers and times stay as they are, and all else becomes text."""
    group = xr.Dataset(coords={dim: data.index.to_numpy()})
    for name, column in data.infer_objects().items():
        attrs: dict[str, Any] = {"column": _text(name)}
        if isinstance(column.dtype, pd.CategoricalDtype):
            levels = column.cat.categories.tolist()
            attrs["categories"] = json.dumps(levels, default=str)
            attrs["ordered"] = int(column.cat.ordered)
        if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufmM":
            values = column.to_numpy()
        elif column.dtype.kind in "iu" and not column.hasnans:
            values = column.to_numpy(column.dtype.numpy_dtype)
        elif column.dtype.kind == "f" or _fits_a_float(column):
            values = column.to_numpy(float, na_value=np.nan)
        else:
            values = np.array([_text(x) for x in column.astype(object)], object)
            values[column.isna().to_numpy()] = ""
        # netCDF takes only some names, and the dimension has its own.
        key = "".join(c if c.isalnum() else "_" for c in str(name)) or "_"
        while key in group.variables:
            key += "_"
        group[key] = xr.Variable(dim, values, attrs)
    return group


def _fits_a_float(column: pd.Series) -> bool:
    return column.dtype.kind in "iu" and not (column.abs() > 2**53).any()


def _text(value: Any) -> str:
    """netCDF holds neither NUL nor what UTF-8 cannot spell, so those are escaped."""
    return str(value).encode(errors="backslashreplace").decode().replace("\0", r"\x00")


def as_frame(group: xr.Dataset, dim: str) -> pd.DataFrame:
    """Undo ``as_group``."""
    columns = {}
    for variable in group.data_vars.values():
        column = pd.Series(variable.to_numpy(), group.get_index(dim))
        if variable.dtype.kind in "OUT":
            column = column.mask(column == "")
        if "categories" in variable.attrs:
            levels = json.loads(variable.attrs["categories"])
            kind = pd.CategoricalDtype(levels, bool(variable.attrs["ordered"]))
            column = column.map({_text(level): level for level in levels}).astype(kind)
        columns[variable.attrs["column"]] = column
    return pd.DataFrame(columns)

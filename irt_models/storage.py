"""Keep a fit as one netCDF file."""

from __future__ import annotations

from pathlib import Path

import xarray as xr

from irt_models.writing import PathLike, atomic_path


def save(result: xr.DataTree, path: PathLike, *, force: bool = False) -> None:
    """Write a fit to one netCDF file."""
    with atomic_path(path, force=force) as temporary:
        result.to_netcdf(temporary, engine="h5netcdf")


def load(path: PathLike) -> xr.DataTree:
    """Read a fit that `save` wrote."""
    with xr.open_datatree(Path(path).expanduser(), engine="h5netcdf") as tree:
        return tree.load()

"""Keep a fit as one netCDF file."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from irt_models import limits
from irt_models.io import (
    HDF5_SIGNATURE,
    PathLike,
    atomic_path,
    existing_file,
    piece_shape,
    unless_damaged,
    write_netcdf,
)
from irt_models.migration import migrated
from irt_models.model.results import FORMAT_VERSION, check_result

_TIME_UNITS = {"s": "", "ms": "milli", "us": "micro", "ns": "nano"}
# The coarsest unit that holds a file's dates. In nanoseconds they span 584 years.
_DATES = xr.coders.CFDatetimeCoder(time_unit="s")


def save(result: xr.DataTree, path: PathLike, *, force: bool = False) -> None:
    """Write a fit to one netCDF file, which plain xarray and ArviZ can open.

    The file appears whole or not at all: a kill or a full disk leaves what was at
    ``path`` as it was. The draws are not copied.

    Parameters
    ----------
    result : DataTree
        What `fit` returned, with any groups that were added since.
    path : str or path
        By convention it ends in ``.nc``.
    force : bool
        Replace an existing file. Without it, one raises `FileExistsError`.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from irt_models import fit
    >>> responses = [[1, 0, 1], [0, 0, 1], [1, 1, 0]]
    >>> result = fit(responses, "bernoulli-beta", sampler="em", progress=False)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(result, pathlib.Path(folder, "fit.nc"))
    ...     load(pathlib.Path(folder, "fit.nc")).attrs["variant"]
    'bernoulli-beta'
    """
    check_result(result)
    with atomic_path(path, force=force) as temporary:
        # A copy shares the arrays, but not their attributes.
        tree = result.copy().map_over_datasets(_with_counted_dates)
        for node in tree.subtree:
            node.attrs = _storable(node.attrs)
            node.encoding = {}
            for variable in node.variables.values():
                variable.attrs = _storable(variable.attrs)
                variable.encoding = _encoding(variable, node.name)
        write_netcdf(tree, temporary)


def load(path: PathLike) -> xr.DataTree:
    """Read a fit that `save` wrote, wholly into memory.

    Parameters
    ----------
    path : str or path
        The netCDF file. One that is cut off or damaged, is not a fit, or has a newer
        format version raises `ValueError`.

    Returns
    -------
    DataTree
        As `fit` returned it, in the current format. See `save` for an example.
    """
    file = existing_file(path)
    with file.open("rb") as handle:
        if handle.read(len(HDF5_SIGNATURE)) != HDF5_SIGNATURE:
            raise _not_a_fit(path)
    with unless_damaged(path, "netCDF"):
        tree = xr.open_datatree(file, engine="h5netcdf", decode_times=_DATES)
    with tree:
        if "format_version" not in tree.attrs or "variant" not in tree.attrs:
            raise _not_a_fit(path)
        for node in tree.subtree:
            node.attrs = {key: _plain(value) for key, value in node.attrs.items()}
        check_format_version(tree.attrs["format_version"], FORMAT_VERSION, path)
        if tree.nbytes > (available := limits.available_memory()):
            raise ValueError(
                f"{path}: the fit takes {tree.nbytes / 2**30:.1f} GiB and "
                f"{available / 2**30:.1f} GiB are free; open it lazily with "
                "xarray.open_datatree."
            )
        with unless_damaged(path, "netCDF"):
            return migrated(tree.load().map_over_datasets(_with_plain_names))


def check_format_version(found: Any, newest: int, path: PathLike) -> None:
    """Refuse a format version that this release does not know."""
    if not isinstance(found, int) or found < 1:
        raise ValueError(
            f"{path}: {found!r} is no format version; the file is damaged."
        )
    if found > newest:
        raise ValueError(
            f"{path}: this has format version {found}, and this release reads up to "
            f"version {newest}; upgrade irt-ensemble."
        )


def _not_a_fit(path: PathLike) -> ValueError:
    return ValueError(
        f"{path}: this is not a saved fit; give a file written by irt_models.save or "
        "irt-ensemble fit."
    )


def _encoding(variable: xr.Variable, group: str | None) -> dict[str, Any]:
    """Checksum every array of numbers. Cells compress well, and draws do not."""
    if variable.dtype.kind not in "biuf" or not variable.ndim or not variable.size:
        return {}
    packing = {"zlib": True, "complevel": 1} if group == "observed_data" else {}
    return {"fletcher32": True, "chunksizes": piece_shape(variable.shape), **packing}


def _storable(attrs: Mapping[Any, Any]) -> dict[Any, Any]:
    """Respell the attributes that other libraries add and netCDF cannot hold."""
    storable: dict[Any, Any] = {}
    for key, value in attrs.items():
        if isinstance(value, bool | np.bool_):
            storable[key] = int(value)
        elif isinstance(value, dict):
            storable[key] = json.dumps(value)
        elif value is not None:
            storable[key] = value
    return storable


def _with_counted_dates(dataset: xr.Dataset) -> xr.Dataset:
    """Spell dates as NumPy counts them, since xarray cannot write every year."""
    for name, dates in list(dataset.variables.items()):
        if dates.dtype.kind == "M":
            prefix = _TIME_UNITS[np.datetime_data(dates.dtype)[0]]
            attrs = dates.attrs | {
                "units": f"{prefix}seconds since 1970-01-01",
                "calendar": "proleptic_gregorian",
            }
            counts = dates.to_numpy().view(np.int64)
            dataset = dataset.assign({name: (dates.dims, counts, attrs)})
    return dataset


def _with_plain_names(dataset: xr.Dataset) -> xr.Dataset:
    """Give text coordinates the dtype that they had before saving."""
    text = {n: c.variable for n, c in dataset.coords.items() if c.dtype.kind == "U"}
    return dataset.assign_coords({n: c.astype(object) for n, c in text.items()})


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value

"""Everything that differs between PyMC 5 with ArviZ 0.23 and PyMC 6 with ArviZ 1."""

import functools
import warnings
from types import ModuleType
from typing import Any

import numpy as np
import xarray as xr


@functools.cache
def arviz() -> ModuleType:
    """ArviZ, imported without version 0.23's daily notice about version 1."""
    # The filter stays: catch_warnings would undo those of other threads too.
    warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
    import arviz

    return arviz


def pymc() -> ModuleType:
    """PyMC, whose version 5 imports ArviZ."""
    arviz()
    import pymc

    return pymc


def _is_old_stack() -> bool:
    return arviz().__version__.startswith("0.")


def to_datatree(trace: Any) -> xr.DataTree:
    """What a sampler returned, as a DataTree."""
    return trace if isinstance(trace, xr.DataTree) else trace.to_datatree()


def bfmi(energy: np.ndarray) -> np.ndarray:
    """The Bayesian fraction of missing information of each chain in (chain, draw)."""
    if _is_old_stack():
        return arviz().bfmi(energy)
    from arviz_stats.base import array_stats

    return array_stats.bfmi(energy)


def from_datatree(tree: xr.DataTree) -> Any:
    """A DataTree as the installed ArviZ takes it."""
    return arviz().from_datatree(tree) if _is_old_stack() else tree
